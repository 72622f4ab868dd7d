//! Finds the table in a file: its separator, its header, and what stands above it.

use std::borrow::Cow;
use std::cmp::Ordering;

use lineal::source::{Dictionary, Levels, Place, distinct_names};
use lineal::{Error, Result, words};

use super::evidence::is_value;
use super::separator::Sample;
use super::{LONGEST_RECORD, PAD, cell, count_lines, is_line_end, too_long, unclosed_quote};
use crate::ReadOptions;
use crate::store::Store;

const MOST_COLUMNS: usize = 100_000;
/// How many records at the end of the sample show which columns hold values.
const BODY: usize = 20;
/// The name of a first column that has none.
const ROW_NAME: &str = "row_name";

pub struct Layout {
    /// A space stands for runs of spaces and tabs.
    pub separator: u8,
    pub names: Levels,
    pub has_header: bool,
    /// The columns that only name the rows, or have neither a name nor values.
    pub asides: Vec<usize>,
    /// The columns of a sheet that it shows as per cent.
    pub fractions: Vec<usize>,
    /// The text before the first row.
    pub start: Vec<u8>,
    /// What is unusual, each to follow the words `Read with`.
    pub remarks: Vec<String>,
}

impl Layout {
    /// Whether `head` has this layout's header, line end and all.
    pub fn begins(&self, head: &[u8]) -> bool {
        let rest = head.strip_prefix(&self.start[..]);
        rest.is_some_and(|rest| match self.start.last() {
            Some(b'\r') => !rest.starts_with(b"\n"),
            last => last == Some(&b'\n'),
        })
    }

    /// Infers the layout from the `head` of a file, which `is_whole` if nothing follows it.
    pub fn infer(
        store: &Store,
        head: &[u8],
        is_whole: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        refuse_other_formats(head).map_err(|error| error.at(store.place()))?;
        // The indexer wants a line end before the text, so positions here are one more than in it.
        let mut text = [b"\n", head, &b"\n"[..usize::from(is_whole)], &[0; PAD]].concat();
        let (start, declared) = preamble(&mut text, options.skip.unwrap_or(0));
        let sample = match options.separator_byte()?.or(declared) {
            Some(separator) => Sample::new(&text, start, separator),
            None => Sample::best(&text, start),
        };
        let place =
            |position: usize| Place { line: Some(count_lines(&text[..position])), ..store.place() };
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || b",;|\0".contains(byte);
        let content = text[start..].iter().position(|byte| !is_filler(byte));
        if sample.len() == 0 || content.is_none() {
            return Err(match content {
                None if options.skip.is_some_and(|lines| lines > 0) => {
                    Error::data("nothing is left after the lines to --skip").at(store.place())
                }
                None => Error::data(super::EMPTY).at(store.place()),
                Some(at) if head.len() > LONGEST_RECORD => too_long().at(place(start + at)),
                Some(at) => unclosed_quote().at(place(start + at)),
            });
        }
        let length = |record| sample.extent(record).1 - sample.extent(record).0;
        if let Some(long) = (0..sample.len()).find(|&record| length(record) > LONGEST_RECORD + 2) {
            return Err(too_long().at(place(sample.extent(long).0)));
        }
        if let Some(wide) = (0..sample.len()).find(|&record| sample.width(record) > MOST_COLUMNS) {
            let limit = words::count(MOST_COLUMNS as u64);
            let problem = format!("this row has more than the limit of {limit} columns");
            return Err(Error::data(problem).at(place(sample.extent(wide).0)));
        }

        let table = Table::new(&sample);
        let (first, has_header) = table.top(options);
        let (top, below) = sample.extent(first);
        let end = if has_header { below } else { top };
        let mut remarks: Vec<String> = separator_name(sample.separator).into_iter().collect();
        if first > 0 {
            let lines = words::counted(count_lines(&text[..top]) - 1, "line");
            remarks.push(format!("{lines} above the table skipped"));
        }
        let (names, asides) = table.names(first, has_header, &mut remarks);
        if names.len() == 1 && options.separator.is_none() {
            remarks.retain(|remark| Some(remark) != separator_name(sample.separator).as_ref());
        }
        if str::from_utf8(head).is_err_and(|error| error.error_len().is_some()) {
            remarks.push("the encoding Windows-1252".to_owned());
        }
        let start = head[..head.len().min(end - 1)].to_vec();
        Ok(Self {
            separator: sample.separator,
            names,
            has_header,
            asides,
            fractions: Vec::new(),
            start,
            remarks,
        })
    }
}

fn refuse_other_formats(head: &[u8]) -> Result<()> {
    let start = &head[..head.len().min(4096)];
    let controls = start.iter().filter(|byte| matches!(byte, 0..9 | 14..26)).count();
    let format = match start.trim_ascii_start() {
        _ if controls > 1 + start.len() / 32 => {
            let help = "lineal reads CSV (plain, gzip or zstd), Parquet, Arrow and workbooks; \
                        for UTF-16 with no byte-order mark, pass --encoding utf-16le";
            return Err(Error::data("this is a binary file, not a table of text").help(help));
        }
        [b'{', b'"' | b'\n' | b'\r', ..] | [b'[', b'{' | b'\n' | b'\r', ..] => "JSON",
        [b'<', b'!' | b'?', ..] | [b'<', b'h', b't', b'm', b'l', ..] => "HTML or XML",
        _ => return Ok(()),
    };
    Err(Error::data(format!("this is {format}, not a table"))
        .help("export the data as CSV or Parquet"))
}

/// Passes over a byte-order mark, `skip` lines and Excel's `sep=` line. Returns where the rest
/// starts, and the separator declared.
fn preamble(text: &mut [u8], skip: usize) -> (usize, Option<u8>) {
    let (mut start, end) = (1, text.len() - PAD);
    if text[start..].starts_with("\u{FEFF}".as_bytes()) {
        text[1..4].copy_from_slice(b"  \n");
        text[0] = b' ';
        start = 4;
    }
    let next_line = |from: usize| {
        let stop = text[from..end].iter().position(|&byte| is_line_end(byte)).map(|at| from + at);
        stop.map_or(end, |stop| stop + if text[stop..].starts_with(b"\r\n") { 2 } else { 1 })
    };
    for _ in 0..skip.min(end) {
        start = next_line(start);
    }
    let line =
        text[start..next_line(start)].strip_prefix(b"\"").unwrap_or(&text[start..next_line(start)]);
    match line {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, rest @ ..]
            if !separator.is_ascii_alphanumeric()
                && separator.is_ascii()
                && !b"\"\r\n".contains(separator)
                && rest.iter().all(|byte| byte == separator || b"\"\r\n ".contains(byte)) =>
        {
            (next_line(start), Some(*separator))
        }
        _ => (start, None),
    }
}

fn separator_name(separator: u8) -> Option<String> {
    let name = match separator {
        b',' => return None,
        b';' => "semicolons".to_owned(),
        b'\t' => "tabs".to_owned(),
        b' ' => "spaces".to_owned(),
        other => format!("`{}`", char::from(other).escape_debug()),
    };
    Some(format!("{name} between fields"))
}

/// A sample, and what its last records show of its columns.
struct Table<'a> {
    sample: &'a Sample<'a>,
    width: usize,
    /// For each column, whether it holds numbers, dates or truth values.
    holds_values: Vec<bool>,
    /// How many columns have anything in them.
    used: usize,
}

/// How a record compares with the body of the table.
#[derive(Default)]
struct Shape {
    filled: usize,
    /// The values and the words that it has in columns of values.
    values: usize,
    words: usize,
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && !is_value(text) && !cell::is_marker(text)
}

impl<'a> Table<'a> {
    fn new(sample: &'a Sample<'a>) -> Self {
        let width = sample.usual_width().0;
        let mut counts = vec![(0, 0); width];
        let body = (0..sample.len()).rev().filter(|&record| sample.width(record) == width);
        for record in body.take(BODY) {
            for ((values, words), text) in counts.iter_mut().zip(sample.cells(record)) {
                if is_value(&text) {
                    *values += 1;
                } else if !text.is_empty() && !cell::is_marker(&text) {
                    *words += 1;
                }
            }
        }
        let holds_values =
            counts.iter().map(|&(values, words)| values > 0 && values >= words).collect();
        let used = counts.iter().filter(|&&counts| counts != (0, 0)).count();
        Self { sample, width, holds_values, used }
    }

    fn shape(&self, record: usize) -> Shape {
        // A header one name short stands over all the columns but that of the row names.
        let shift = usize::from(self.sample.width(record) + 1 == self.width);
        let mut shape = Shape::default();
        for (column, text) in
            self.sample.cells(record).enumerate().filter(|(_, text)| !text.is_empty())
        {
            let holds_values = |column| self.holds_values.get(column) == Some(&true);
            shape.filled += 1;
            shape.values += usize::from(holds_values(column) && is_value(&text));
            shape.words += usize::from(
                (holds_values(column) || holds_values(column + shift)) && is_word(&text),
            );
        }
        shape
    }

    /// The record at which the table starts, and whether it is a header.
    fn top(&self, options: &ReadOptions) -> (usize, bool) {
        let records = 0..self.sample.len();
        let fits = |record| self.sample.width(record) == self.width;
        let is_data = |&record: &usize| {
            let shape = self.shape(record);
            fits(record) && shape.values > 0 && shape.words == 0 && 4 * shape.filled > 3 * self.used
        };
        let data = records.clone().find(is_data);
        let above = 0..data.unwrap_or(records.end);
        let header = match self.holds_values.contains(&true) {
            true => self.likeliest(above.filter(|&record| self.may_be_header(record))),
            // In a table of text alone, the header is the first record that is no title.
            false => {
                let is_wide = |&record: &usize| self.shape(record).filled >= self.used.min(2);
                records.clone().filter(is_wide).find(|&record| self.nearly_fits(record)).or(Some(0))
            }
        };
        let has_values = |&record: &usize| fits(record) && self.shape(record).values > 0;
        let first_row = records.clone().find(has_values).unwrap_or(0);
        let (first, is_header) = match header {
            Some(header) => (header, true),
            None if first_row > 0
                && fits(first_row - 1)
                && self.shape(first_row - 1).filled > 1 =>
            {
                (0, self.sample.cells(0).all(|text| is_word(&text) || text.is_empty()))
            }
            None => (first_row, self.counts_up(first_row)),
        };
        match options.skip {
            Some(_) => (0, options.header.unwrap_or(is_header || first > 0)),
            None => (first, options.header.unwrap_or(is_header)),
        }
    }

    /// Whether a record above the first row of data has names for most columns.
    fn may_be_header(&self, record: usize) -> bool {
        let (shape, width) = (self.shape(record), self.sample.width(record));
        let is_title = shape.filled == 1 && self.used > 1;
        let has_index =
            width > 1 && self.sample.cells(record).next().is_some_and(|text| text.is_empty());
        match width == self.width {
            true if has_index => {
                shape.words > 0
                    || (shape.values == 0 && shape.filled + 1 == width && self.holds_values[0])
            }
            true => shape.words > 0 && !is_title,
            false => {
                shape.values == 0 && shape.words > 0 && (!is_title || self.has_row_names(record))
            }
        }
    }

    fn nearly_fits(&self, record: usize) -> bool {
        self.sample.width(record).abs_diff(self.width) <= 1
    }

    /// The fullest of `records` that has only names, and among equals the first of the last block.
    fn likeliest(&self, records: impl Iterator<Item = usize>) -> Option<usize> {
        let rank = |record: usize| {
            let is_comment = self.sample.cell(record, 0).is_some_and(|text| text.starts_with('#'));
            let shape = self.shape(record);
            let is_full = 2 * shape.filled > self.used;
            let filled = shape.filled.min(self.used);
            (self.nearly_fits(record), is_full, shape.values == 0, filled, !is_comment)
        };
        let follows_gap = |record| self.sample.extent(record - 1).1 < self.sample.extent(record).0;
        records.reduce(|best, record| {
            let is_better = match rank(record).cmp(&rank(best)) {
                Ordering::Equal => follows_gap(record) && self.shape(record).values == 0,
                order => order.is_gt(),
            };
            if is_better { record } else { best }
        })
    }

    /// Whether a record of numbers names the columns by year, or 0, 1, 2 as pandas does.
    fn counts_up(&self, record: usize) -> bool {
        let integers = |record| -> Vec<Option<i32>> {
            let values = self.sample.cells(record).filter(|text| is_value(text));
            values.map(|text| text.parse().ok()).collect()
        };
        let (names, below) = (integers(record), integers(record + 1));
        let is_run = |run: &[Option<i32>]| {
            run.windows(2).all(|pair| {
                pair[0]
                    .and_then(|first| first.checked_add(1))
                    .is_some_and(|next| pair[1] == Some(next))
            })
        };
        let has_index = self.sample.cells(record).next().is_some_and(|text| text.is_empty());
        is_run(&names)
            && match names[..] {
                [Some(1800..=2200), _, ..] => !matches!(below.first(), Some(Some(1800..=2200))),
                [Some(0), ..] if has_index => below.first() == Some(&Some(0)),
                [Some(0), _, _, ..] => below.iter().all(Option::is_none),
                _ => false,
            }
    }

    /// Whether the rows below `header` start with one more field, different in each, as R writes.
    fn has_row_names(&self, header: usize) -> bool {
        let rows = header + 1..self.sample.len();
        let names: Levels = rows.clone().filter_map(|row| self.sample.cells(row).next()).collect();
        self.sample.width(header) + 1 == self.width
            && names.len() == rows.len()
            // Between commas, the extra field could as well come from a decimal comma.
            && ((self.width > 2 && self.sample.separator != b',') || self.sample.is_quoted(header + 1))
            && rows.clone().all(|row| self.sample.width(row) >= self.width)
            && self.is_used(self.width - 1, header + 1)
    }

    fn is_used(&self, column: usize, from: usize) -> bool {
        let has_text =
            |record| self.sample.cell(record, column).is_some_and(|text| !text.is_empty());
        (from..self.sample.len()).any(has_text)
    }

    /// The names of the columns, and the columns that stand aside.
    fn names(
        &self,
        first: usize,
        has_header: bool,
        remarks: &mut Vec<String>,
    ) -> (Levels, Vec<usize>) {
        let mut given: Vec<Cow<'_, str>> = match has_header {
            true => self.sample.cells(first).collect(),
            false => vec!["".into(); self.sample.width(first)],
        };
        // NumPy writes its header as a comment.
        if self.sample.separator == b' ' && given.len() == self.width + 1 && given[0] == "#" {
            given.remove(0);
        } else if let Some(name) =
            given[0].strip_prefix("# ").filter(|_| self.holds_values.iter().all(|&v| v))
        {
            given[0] = name.to_owned().into();
        }
        if has_header && self.has_row_names(first) {
            given.insert(0, "".into());
        }
        let body = first + usize::from(has_header);
        let is_void = |column: usize, name: &str| name.is_empty() && !self.is_used(column, body);
        while given.len() > 1 && is_void(given.len() - 1, &given[given.len() - 1]) {
            given.pop();
        }
        let mut asides: Vec<usize> =
            (0..given.len()).filter(|&column| is_void(column, &given[column])).collect();
        if has_header
            && given.len() > 1
            && !asides.contains(&0)
            && ["", "Unnamed: 0"].contains(&&*given[0])
        {
            remarks.push("row names in the first column".to_owned());
            asides.push(0);
            if given[0].is_empty() {
                given[0] = ROW_NAME.into();
            }
        }
        let given: Vec<_> = given.iter().map(|name| Dictionary::canonical(name)).collect();
        let names = distinct_names(&given);
        let is_new = |&column: &usize| names[column] != given[column] && !asides.contains(&column);
        let renamed: Vec<&String> =
            (0..names.len()).filter(is_new).map(|column| &names[column]).collect();
        if !has_header {
            remarks.push("no header, so the columns are x1, x2, ...".to_owned());
        } else if !renamed.is_empty() {
            remarks.push(format!("blank or repeated names changed to {}", words::names(renamed)));
        }
        (names.iter().collect(), asides)
    }
}
