//! The marks of an xls sheet, from its records as [MS-XLS] lays them out.

use std::collections::HashMap;
use std::io::{BufReader, Read};

use super::{Marks, Outcome, is_percent};
use crate::store::Handle;

const FORMULA: u16 = 0x0006;
const END: u16 = 0x000A;
const SHEET: u16 = 0x0085;
const PACKED_NUMBERS: u16 = 0x00BD;
const STYLE: u16 = 0x00E0;
const NUMBER: u16 = 0x0203;
const ROW: u16 = 0x0208;
const PACKED_NUMBER: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const BEGIN: u16 = 0x0809;

/// Reads the sheet at `position` among the workbook's, all but its merged cells.
pub fn read(file: Handle, position: usize) -> Outcome<Marks> {
    let (mut file, mut stream) = (cfb::CompoundFile::open(BufReader::new(file))?, Vec::new());
    let name = if file.is_stream("Workbook") { "Workbook" } else { "Book" };
    file.open_stream(name)?.read_to_end(&mut stream)?;

    // The formats 9 and 10 are built in.
    let mut formats = HashMap::from([(9, true), (10, true)]);
    let (mut styles, mut starts) = (Vec::new(), Vec::new());
    for (kind, data) in records(&stream) {
        match (kind, data) {
            (FORMAT, [_, _, text @ ..]) => {
                // Of a string's length, flags and UTF-16, only the signs of ASCII matter here.
                let signs = text.iter().skip(1).filter(|byte| byte.is_ascii_graphic());
                let signs: String = signs.map(|&byte| char::from(byte)).collect();
                formats.insert(word(data, 0), is_percent(&signs));
            }
            (STYLE, _) => styles.push(word(data, 2)),
            (SHEET, _) => starts.push(word(data, 0) | word(data, 2) << 16),
            _ => {}
        }
    }
    let is_percent =
        |style: u32| styles.get(style as usize).is_some_and(|of| formats.get(of) == Some(&true));

    let sheet = starts.get(position).and_then(|&start| stream.get(start as usize..));
    let (mut marks, mut has_results) = (Marks::default(), false);
    for (kind, data) in records(sheet.unwrap_or_default()) {
        let (row, column) = (word(data, 0), word(data, 2));
        match (kind, data.get(6..14)) {
            (ROW, _) if word(data, 12) & 0x20 != 0 => marks.hidden_rows.push(row..row + 1),
            (FORMULA, Some([3, .., 0xFF, 0xFF])) => marks.uncomputed.push((row, column)),
            (FORMULA | NUMBER | PACKED_NUMBER, _) => {
                has_results |= kind == FORMULA;
                marks.count_numbers(column, 1, is_percent(word(data, 4)));
            }
            (PACKED_NUMBERS, _) => {
                for (cell, column) in
                    data.get(4..).unwrap_or_default().as_chunks::<6>().0.iter().zip(column..)
                {
                    marks.count_numbers(column, 1, is_percent(word(cell, 0)));
                }
            }
            _ => {}
        }
    }
    // Programs put empty text for every result. Among other results, it is one itself.
    if has_results {
        marks.uncomputed.clear();
    }
    Ok(marks)
}

/// Each record's kind and data, in the workbook's own part or in a sheet, up to any chart in it.
fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let next = move || {
        let (header, rest) = stream.split_at_checked(4)?;
        let data;
        (data, stream) = rest.split_at_checked(word(header, 2) as usize)?;
        Some((word(header, 0) as u16, data))
    };
    std::iter::from_fn(next).skip(1).take_while(|&(kind, _)| kind != END && kind != BEGIN)
}

/// The 16 bits at `offset`, or 0 past the end.
fn word(data: &[u8], offset: usize) -> u32 {
    let bytes = data.get(offset..).and_then(<[u8]>::first_chunk);
    bytes.map_or(0, |&bytes| u16::from_le_bytes(bytes).into())
}
