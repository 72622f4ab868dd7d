//! Workbooks. A sheet is written out as CSV, so that it is read by the same rules as text.

use std::io::{self, BufRead, BufReader, Read, Write};

use calamine::{Data, Reader, SheetVisible, Sheets};
use lineal::{Error, Result, words};
use quick_xml::events::{BytesStart, Event};

use crate::ReadOptions;
use crate::store::{Handle, Store};
use crate::text::TextFile;
use crate::write::push_cell;

/// The most bytes that a workbook may unpack to.
const MOST_UNPACKED: u64 = 1 << 30;
/// The most bytes in what is held whole: a sheet's text, and any file but the sheets of an xlsx.
const MOST_HELD: u64 = 1 << 28;
const LONGEST_RUN: u64 = 1 << 24;
/// The most cells, empty ones included, in an OpenDocument workbook, which is held whole.
const MOST_ODS_CELLS: u64 = 5_000_000;

type Workbook = Sheets<BufReader<Handle>>;

pub fn open(store: &Store, options: &ReadOptions) -> Result<TextFile> {
    let mut workbook = load(store)?;
    let visible = (workbook.sheets_metadata().iter()).filter(|sheet| {
        sheet.visible == SheetVisible::Visible && sheet.typ == calamine::SheetType::WorkSheet
    });
    let visible: Vec<String> = visible.map(|sheet| sheet.name.clone()).collect();
    let candidates = match &options.sheet {
        Some(wanted) => {
            vec![find(&workbook.sheet_names(), wanted).map_err(|error| error.at(store.place()))?]
        }
        None => visible.clone(),
    };
    // A sheet of notes may stand before the data.
    let mut chosen: Option<(String, Sheet)> = None;
    for name in candidates {
        let sheet = store.decoding("workbook", || Sheet::read(&mut workbook, &name))?;
        if sheet.is_too_large() {
            return Err(too_large(store, format!("{} MiB of text in a sheet", MOST_HELD >> 20)));
        }
        let is_table = sheet.rows_with_values > 1;
        if is_table || chosen.as_ref().is_none_or(|(_, best)| sheet.rows > best.rows) {
            chosen = Some((name, sheet));
        }
        if is_table {
            break;
        }
    }
    let (name, sheet) =
        chosen.ok_or_else(|| Error::data("the workbook has no sheets").at(store.place()))?;
    let csv = Store::memory(&format!("{}, sheet {name}", store.name), sheet.finish().into());
    let options =
        ReadOptions { separator: Some(",".to_owned()), encoding: None, ..options.clone() };
    let mut file = TextFile::open(csv, &[], &options, None)?;
    let others = visible.iter().filter(|other| **other != name);
    if let (None, 2.., Some(layout)) =
        (options.sheet, visible.len(), std::sync::Arc::get_mut(&mut file.layout))
    {
        layout
            .remarks
            .insert(0, format!("the sheet `{name}` (--sheet can choose {})", words::names(others)));
    }
    Ok(file)
}

fn find(names: &[String], wanted: &str) -> Result<String> {
    let by_number = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    let by_name =
        names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
    by_name.or_else(by_number).cloned().ok_or_else(|| {
        Error::data(format!("there is no sheet `{wanted}`"))
            .help(format!("the sheets are {}", words::names(names)))
    })
}

fn too_large(store: &Store, limit: String) -> Error {
    Error::data(format!("this workbook expands past the limit of {limit}"))
        .help("save the sheet as CSV, which may be of any size")
        .at(store.place())
}

/// Opens a workbook, once it is known not to expand without bound.
fn load(store: &Store) -> Result<Workbook> {
    let handle = store.open()?;
    let reader = BufReader::new(handle.clone());
    let mut magic = [0];
    handle.read_at(&mut magic, 0)?;
    if magic != *b"P" {
        return store.decoding("workbook", || calamine::Xls::new(reader).map(Sheets::Xls));
    }
    let mut archive =
        store.decoding("workbook", || zip::ZipArchive::new(BufReader::new(handle)))?;
    if let Some(limit) = store.decoding("workbook", || exceeded_limit(&mut archive))? {
        return Err(too_large(store, limit));
    }
    let has = |name| archive.index_for_name(name).is_some();
    if has("content.xml") {
        store.decoding("workbook", || calamine::Ods::new(reader).map(Sheets::Ods))
    } else if has("xl/workbook.bin") {
        store.decoding("workbook", || calamine::Xlsb::new(reader).map(Sheets::Xlsb))
    } else if has("[Content_Types].xml") || has("xl/workbook.xml") {
        store.decoding("workbook", || calamine::Xlsx::new(reader).map(Sheets::Xlsx))
    } else {
        Err(Error::data("this is a zip archive, not a workbook")
            .help("unzip it first")
            .at(store.place()))
    }
}

/// Unpacks every file without keeping it, as the sizes that an archive declares may be false.
fn exceeded_limit(archive: &mut zip::ZipArchive<BufReader<Handle>>) -> io::Result<Option<String>> {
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
    let repeats = |tag: &BytesStart<'_>, name: &str| {
        let count = tag.try_get_attribute(name).ok().flatten();
        count.and_then(|count| count.value.parse::<u32>().ok()).map_or(1, u64::from)
    };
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

/// A sheet as CSV, with one line for each of its rows.
#[derive(Default)]
struct Sheet {
    csv: Vec<u8>,
    /// For each row that has cells: its number, where it ends in `csv`, and its last column.
    lines: Vec<(u32, usize, u32)>,
    columns: Option<(u32, u32)>,
    rows: usize,
    rows_with_values: usize,
    has_value: bool,
}

impl Sheet {
    fn read(workbook: &mut Workbook, name: &str) -> Result<Self, calamine::Error> {
        let mut sheet = Self::default();
        if let Sheets::Xlsx(workbook) = workbook {
            let mut cells = workbook.worksheet_cells_reader(name)?;
            while let Some(cell) = cells.next_cell()?.filter(|_| !sheet.is_too_large()) {
                sheet.add(cell.get_position(), &cell.get_value().clone().into())?;
            }
        } else {
            let range = workbook.worksheet_range(name)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                if !sheet.is_too_large() {
                    sheet.add((top + row as u32, left + column as u32), value)?;
                }
            }
        }
        Ok(sheet)
    }

    fn add(&mut self, (row, column): (u32, u32), value: &Data) -> Result<(), calamine::Error> {
        if matches!(value, Data::Empty) || matches!(value, Data::String(text) if text.is_empty()) {
            return Ok(());
        }
        let from = match self.lines.last() {
            _ if row >= 1 << 20 || column >= 1 << 14 => {
                return Err(
                    "a cell lies past the limit of 1,048,576 rows and 16,384 columns".into()
                );
            }
            Some(&(last_row, _, last)) if (last_row, last) >= (row, column) => {
                return Err("its cells are out of order".into());
            }
            Some(&(last_row, _, last)) if last_row == row => self.lines.pop().map_or(0, |_| last),
            _ => {
                (self.rows, self.has_value) = (self.rows + 1, false);
                0
            }
        };
        self.csv.extend(std::iter::repeat_n(b',', (column - from) as usize));
        write_value(value, &mut self.csv)?;
        self.lines.push((row, self.csv.len(), column));
        self.columns = Some(
            self.columns
                .map_or((column, column), |(low, high)| (low.min(column), high.max(column))),
        );
        let is_value = !matches!(value, Data::String(text) if text.trim().parse::<f64>().is_err());
        self.rows_with_values += usize::from(is_value && !self.has_value);
        self.has_value |= is_value;
        Ok(())
    }

    fn is_too_large(&self) -> bool {
        let width = self.columns.map_or(0, |(_, last)| u64::from(last));
        self.csv.len() as u64 + self.rows as u64 * width > MOST_HELD
    }

    /// The text, with every row as wide as the widest, and no empty columns on the left.
    fn finish(self) -> Vec<u8> {
        let (first, last) = self.columns.unwrap_or_default();
        let (mut text, mut start, mut lines) = (Vec::with_capacity(self.csv.len()), 0, 0);
        for (row, end, column) in self.lines {
            text.extend(std::iter::repeat_n(b'\n', (row - lines) as usize));
            text.extend_from_slice(&self.csv[start + first as usize..end]);
            text.extend(std::iter::repeat_n(b',', (last - column) as usize));
            (start, lines) = (end, row);
        }
        text
    }
}

fn write_value(value: &Data, csv: &mut Vec<u8>) -> io::Result<()> {
    match value {
        Data::String(text) => push_cell(text.as_bytes(), b',', csv),
        // A fourth decimal keeps 1.234 from being mistaken for thousands.
        Data::Float(number) => {
            let digits = number.to_string();
            let is_doubtful =
                digits.split_once('.').is_some_and(|(_, decimals)| decimals.len() == 3);
            write!(csv, "{digits}{}", if is_doubtful { "0" } else { "" })?;
        }
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            write!(csv, "{}", (time.as_f64() * 86_400_000.0).round() / 1000.0)?;
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            write!(csv, "{year:04}-{month:02}-{day:02}")?;
            if (hour, minute, second, milli) != (0, 0, 0, 0) {
                write!(csv, "T{hour:02}:{minute:02}:{second:02}")?;
            }
            if milli != 0 {
                write!(csv, ".{milli:03}")?;
            }
        }
        other => write!(csv, "{other}")?,
    }
    Ok(())
}
