//! Delimited text.
//!
//! `layout` finds the separator and the header, `survey` what each column holds, and `outline` the
//! lines that are not rows. `parts` cuts the text between records, `index` finds their fields, and
//! `decode` reads them, through `digits` where they are plain.

mod aside;
#[cfg(target_arch = "x86_64")]
mod avx2;
pub mod cell;
mod census;
mod declared;
mod decode;
mod digits;
mod escapes;
mod evidence;
mod file;
mod header;
mod index;
mod layout;
mod markers;
mod outline;
mod parts;
mod pattern;
mod quotes;
mod remarks;
mod rows;
mod section;
mod separator;
mod spelling;
mod style;
mod survey;
mod totals;
mod words;

pub use decode::Decoder;
pub use digits::STRIPE_ROWS;
pub use file::TextFile;
pub use index::Records;
pub use markers::Markers;
pub use parts::{Buffer, Claim, Cursor};
pub use rows::Tile;
pub use spelling::{CLOCK, Spelling};
pub use style::Style;
pub use survey::Survey;

/// The problem of a file that has no text.
pub const EMPTY: &str = "the file is empty";

/// The most bytes in one record, and so in one field.
const LONGEST_RECORD: usize = 16 << 20;

/// Spare bytes on both sides of any text, so that vector loads near its ends stay in bounds.
const PAD: usize = 80;

fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// How many lines end in `text`, whether by LF, CRLF or CR.
fn count_lines(text: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', text).filter(|&at| text.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', text).count() + lone_returns.count()) as u64
}

fn too_long() -> lineal::Error {
    let limit = LONGEST_RECORD >> 20;
    lineal::Error::data(format!("this row is longer than the limit of {limit} MiB"))
        .help("look for a quote that is opened and never closed")
}

fn unclosed_quote() -> lineal::Error {
    lineal::Error::data("a quote is opened in this row and never closed")
        .help("close it; a quote inside a quoted field is written twice, as in \"5\"\" pipe\"")
}
