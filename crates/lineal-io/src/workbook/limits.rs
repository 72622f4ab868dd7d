//! How far a workbook may expand. A small file can stand for gigabytes.

use std::io::{self, BufRead, BufReader, Read};

use lineal::{Error, words};
use quick_xml::events::{BytesStart, Event};

use super::Archive;
use super::xml::number;
use crate::store::Store;

/// The most bytes that a workbook may unpack to.
const MOST_UNPACKED: u64 = 1 << 30;
/// The most bytes in what is held whole: a sheet's text, and any file but the sheets of an xlsx.
pub const MOST_HELD: u64 = 1 << 28;
const LONGEST_RUN: u64 = 1 << 24;
/// The most cells, empty ones included, in an OpenDocument workbook, which is held whole.
const MOST_ODS_CELLS: u64 = 5_000_000;

/// The same for an xls file. A cell that is not empty takes at least six of its bytes.
pub fn most_xls_cells(store: &Store) -> u64 {
    2_000_000 + store.len / 4
}

pub fn too_large(store: &Store, limit: String) -> Error {
    Error::data(format!("this workbook expands past the limit of {limit}"))
        .help(
            "delete any stray cell far from the table, \
               or save the sheet as CSV, which may be of any size",
        )
        .at(store.place())
}

/// Unpacks every file without keeping it, as the sizes that an archive declares may be false.
pub fn exceeded_limit(archive: &mut Archive) -> io::Result<Option<String>> {
    let mut left = MOST_UNPACKED;
    for index in 0..archive.len() {
        let file = archive.by_index(index)?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        let is_streamed = name.starts_with("xl/worksheets/") && name.ends_with(".xml");
        let (allowed, limit) = match is_streamed || left < MOST_HELD {
            true => (left, format!("{} MiB", MOST_UNPACKED >> 20)),
            false => (MOST_HELD, format!("{} MiB in `{name}`", MOST_HELD >> 20)),
        };
        if file.size() >= allowed {
            return Ok(Some(limit));
        }
        let mut xml = BufReader::with_capacity(1 << 16, Runs { inner: file.take(allowed), run: 0 });
        if name == "content.xml" && ods_cells(&mut xml)? > MOST_ODS_CELLS {
            return Ok(Some(format!("{} cells", words::count(MOST_ODS_CELLS))));
        }
        io::copy(&mut xml, &mut io::sink())?;
        match xml.into_inner() {
            Runs { run, .. } if run > LONGEST_RUN && name.ends_with(".xml") => {
                return Ok(Some(format!("{} MiB in a cell", LONGEST_RUN >> 20)));
            }
            Runs { inner, .. } if inner.limit() == 0 => return Ok(Some(limit)),
            Runs { inner, .. } => left -= allowed - inner.limit(),
        }
    }
    Ok(None)
}

/// Ends a stream of XML at a long run of bytes without a tag, which a parser must hold whole.
struct Runs<R> {
    inner: R,
    run: u64,
}

impl<R: Read> Read for Runs<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = if self.run > LONGEST_RUN { 0 } else { self.inner.read(buffer)? };
        self.run = match memchr::memrchr(b'<', &buffer[..count]) {
            Some(tag) => (count - tag) as u64,
            None => self.run + count as u64,
        };
        Ok(count)
    }
}

/// How many cells the sheets of an OpenDocument file span, once repeats are written out. Repeated
/// text counts as the cells whose room it takes.
fn ods_cells(xml: impl BufRead) -> io::Result<u64> {
    let repeats = |tag: &BytesStart<'_>, name| u64::from(number(tag, name).unwrap_or(1));
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(xml), Vec::new());
    let (mut total, mut rows, mut columns, mut height, mut width) = (0_u64, 0, 0, 0_u64, 0);
    let (mut row_copies, mut copies) = (1, 1_u64);
    loop {
        buffer.clear();
        let tag = match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag) | Event::Empty(tag)) => tag,
            // The library that reads the cells will say what is wrong.
            Ok(Event::Eof) | Err(_) => {
                return Ok(total.saturating_add(height.saturating_mul(width)));
            }
            Ok(other) => {
                total = total.saturating_add((copies - 1).saturating_mul(other.len() as u64) / 32);
                continue;
            }
        };
        match tag.local_name().as_ref() {
            "table" => {
                total = total.saturating_add(height.saturating_mul(width));
                (rows, height, width) = (0, 0, 0);
            }
            "table-row" => {
                row_copies = repeats(&tag, "table:number-rows-repeated");
                (rows, columns) = (rows + row_copies, 0);
            }
            "table-cell" | "covered-table-cell" => {
                let across = repeats(&tag, "table:number-columns-repeated");
                (columns, copies) = (columns + across, 1);
                let is_content =
                    |name: &str| name.starts_with("office:") || name == "table:formula";
                if tag.attributes().flatten().any(|attribute| is_content(attribute.key.as_ref())) {
                    (height, width) = (rows, width.max(columns));
                    copies = (row_copies * across).max(1);
                }
            }
            _ => {}
        }
    }
}
