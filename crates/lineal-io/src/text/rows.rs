//! Tells the rows of a part from its blank lines, its totals and its faults.

use std::ops::Range;
use std::sync::atomic::Ordering;

use lineal::source::Place;
use lineal::{Error, Result, words};

use super::digits::Stripe;
use super::file::Extent;
use super::index::Line;
use super::totals::Tail;
use super::{
    LONGEST_RECORD, Records, TextFile, cell, count_lines, is_line_end, quotes, too_long,
    unclosed_quote,
};

const ROWS_PER_TILE: usize = 256;

/// The records of one part.
pub struct Text<'a> {
    pub(super) file: &'a TextFile,
    pub(super) part: usize,
    pub(super) bytes: &'a [u8],
    pub(super) range: Range<usize>,
    pub(super) carried: usize,
    pub(super) is_last: bool,
    /// What is wrong with the record that follows them.
    pub(super) fault: Option<fn() -> Error>,
}

impl Text<'_> {
    /// Hands each tile of rows to `take` for as long as it returns true, and says if it always did.
    pub fn tiles(
        &self,
        records: &mut Records,
        mut take: impl FnMut(&Tile<'_>) -> Result<bool>,
    ) -> Result<bool> {
        let (mut at, mut rows, mut is_regular) = (self.range.start, 0, true);
        while at < self.range.end {
            let mut index = |rows| {
                records.index(self.bytes, at..self.range.end, self.file.layout.separator, rows)
            };
            let next = index(ROWS_PER_TILE);
            // Totals and the notes under them must come in one tile.
            let leaves_few =
                self.is_last && (1..(next - at) / 8).contains(&(self.range.end - next));
            at = if leaves_few && !self.only_blanks_from(next) {
                index(ROWS_PER_TILE / 2)
            } else {
                next
            };
            let found = records.lines.len();
            if self.is_last && self.only_blanks_from(at) {
                self.drop_totals(records, self.part == 0 && rows == 0);
            }
            let fault = self.keep_rows(records);
            is_regular &= records.lines.len() == found && !records.has_gaps && !records.has_breaks;
            if !records.lines.is_empty() && !take(&Tile { part: self, records, first_row: rows })? {
                return Ok(false);
            }
            fault?;
            rows += records.lines.len();
        }
        if let Some(fault) = self.fault {
            return Err(fault().at(self.place(self.range.end)));
        }
        self.record(is_regular.then_some(rows as u64));
        Ok(true)
    }

    /// Leaves the file what it needs to find lines. `rows` is given if each line holds one.
    pub(super) fn record(&self, rows: Option<u64>) {
        let lines = rows.unwrap_or_else(|| count_lines(&self.bytes[self.range.clone()]));
        let extent =
            Extent { carried: self.carried, lines, has_a_row_on_each_line: rows.is_some() };
        self.file.record(self.part, extent);
    }

    /// Drops blank records, and everything from the first faulty one on.
    fn keep_rows(&self, records: &mut Records) -> Result<()> {
        let width = self.file.layout.names.len();
        let is_suspect = records.has_breaks && records.has_odd_quotes;
        let is_plain = |line: &Line| {
            let first = records.marks[line.first as usize] as usize + 1;
            (line.width() == width) & self.has_content(&self.bytes[first..=first])
        };
        if !is_suspect && self.range.len() <= LONGEST_RECORD && records.lines.iter().all(is_plain) {
            return Ok(());
        }
        let mut lines = std::mem::take(&mut records.lines);
        let mut outcome = Ok(());
        lines.retain(|&line| {
            let span = records.span(line, 0..line.width());
            let is_usual = line.width() == width
                && span.len() <= LONGEST_RECORD
                && self.has_content(&self.bytes[span.clone()]);
            outcome.is_ok()
                && (is_usual && !is_suspect
                    || self.is_row(records, line).unwrap_or_else(|error| {
                        outcome = Err(error.at(self.place(span.start)));
                        false
                    }))
        });
        records.lines = lines;
        outcome
    }

    /// Whether a record plainly holds something. This looks no further than its first value.
    #[inline(always)]
    fn has_content(&self, record: &[u8]) -> bool {
        record.iter().any(|&byte| byte > b'"' && byte != self.file.layout.separator)
    }

    /// Whether an unusual record is a row, and not a blank line or one of bare separators.
    fn is_row(&self, records: &Records, line: Line) -> Result<bool> {
        let (layout, fields) = (&self.file.layout, || records.fields(self.bytes, line));
        let width = layout.names.len();
        if records.span(line, 0..line.width()).len() > LONGEST_RECORD {
            return Err(too_long());
        }
        // A quote left open swallows the rows up to the next quote, which then has text after it.
        let swallows = |(inner, rest): (&[u8], &[u8])| {
            !rest.trim_ascii().is_empty() && inner.iter().copied().any(is_line_end)
        };
        if records.has_breaks && fields().filter_map(quotes::split_quoted).any(swallows) {
            return Err(unclosed_quote());
        }
        // A lone `""` is how a table of one column writes a gap.
        let is_empty = |field: &[u8]| match field.trim_ascii() {
            b"" | b"\x1A" => true,
            other => other == b"\"\"" && line.width() > 1,
        };
        if fields().all(is_empty) {
            return Ok(false);
        }
        if line.width() >= width && fields().skip(width).all(cell::is_blank) {
            return Ok(true);
        }
        let standard = if layout.has_header { "the header" } else { "the first row" };
        let found = words::counted(line.width() as u64, "field");
        let help = match line.width() > width {
            true => "put quotes round any value that holds the separator, or set --separator",
            false => "complete or remove the row; a missing value is an empty field",
        };
        Err(Error::data(format!("this row has {found}, but {standard} has {width}")).help(help))
    }

    fn only_blanks_from(&self, position: usize) -> bool {
        let is_blank =
            |&byte: &u8| byte.is_ascii_whitespace() || byte == self.file.layout.separator;
        self.bytes[position..self.range.end].iter().all(is_blank)
    }

    fn drop_totals(&self, records: &mut Records, is_whole_file: bool) {
        let tail = Tail { bytes: self.bytes, records, is_whole_file };
        let first = match self.file.totals {
            Some(false) => None,
            Some(true) => tail.first_summary().or_else(|| tail.last_filled()),
            None => tail.first_summary(),
        };
        if let Some(first) = first {
            records.lines.truncate(first);
            self.file.has_totals.store(true, Ordering::Relaxed);
        }
    }

    fn place(&self, position: usize) -> Place {
        let within = count_lines(&self.bytes[self.range.start..position]);
        let line = self.file.first_line(self.part).ok().map(|first| first + within);
        Place { line, ..self.file.store.place() }
    }
}

/// Some consecutive rows, each with at least the file's columns.
pub struct Tile<'a> {
    part: &'a Text<'a>,
    pub records: &'a Records,
    /// The position of its first row in its part.
    pub first_row: usize,
}

impl<'a> Tile<'a> {
    pub fn rows(&self) -> usize {
        self.records.lines.len()
    }

    pub fn part(&self) -> usize {
        self.part.part
    }

    /// Some consecutive fields of a row, as they stand in the file.
    #[inline(always)]
    pub fn fields(&self, row: usize, columns: Range<usize>) -> &'a [u8] {
        &self.part.bytes[self.records.span(self.records.lines[row], columns)]
    }

    #[inline(always)]
    pub fn field(&self, row: usize, column: usize) -> &'a [u8] {
        self.fields(row, column..column + 1)
    }

    /// One column of up to a stripe's rows, whose decimal mark is `point`.
    pub(crate) fn stripe(&self, column: usize, rows: Range<usize>, point: u8) -> Stripe<'a> {
        let Records { marks, lines, .. } = self.records;
        Stripe { text: self.part.bytes, marks: &marks[column..], lines: &lines[rows], point }
    }

    pub fn is_utf8(&self) -> bool {
        let (first, last) = (self.records.lines[0], self.records.lines[self.rows() - 1]);
        let all =
            self.records.span(first, 0..1).start..self.records.span(last, 0..last.width()).end;
        str::from_utf8(&self.part.bytes[all]).is_ok()
    }

    pub fn place(&self, row: usize) -> Place {
        self.part.place(self.records.span(self.records.lines[row], 0..1).start)
    }
}
