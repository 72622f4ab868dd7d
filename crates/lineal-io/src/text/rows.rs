//! Hands over the rows of a part, and stops at its first fault.

use std::ops::Range;

use lineal::message::option::{LAST_LINE, QUOTES, SEPARATOR, SUBHEADER};
use lineal::source::Place;
use lineal::{Error, Result, words};

use super::digits::Stripe;
use super::file::Extent;
use super::index::Line;
use super::outline::Outline;
use super::pattern::Record;
use super::{
    LONGEST_RECORD, Records, TextFile, count_lines, escapes, is_line_end, quotes, too_long,
    unclosed_quote,
};

const ROWS_PER_TILE: usize = 256;

/// The records of one part.
pub struct Text<'a> {
    pub(super) file: &'a TextFile,
    pub(super) part: usize,
    pub(super) bytes: &'a [u8],
    pub(super) range: Range<usize>,
    /// Where the start of the next record ends.
    pub(super) end: usize,
    /// Where in the file's text the first record starts.
    pub(super) first_offset: u64,
    /// The file's revisions when the reading began.
    pub(super) revisions: usize,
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
        // Sums without a label are looked for only in a short table, which is nearly always one part.
        let (layout, is_whole) = (&self.file.layout, self.part == 0 && self.is_last);
        let is_short = self.file.totals.is_none() && self.first_offset <= layout.short_end();
        if (is_short && !is_whole && self.file.part_bytes as u64 <= layout.short_end())
            || self.fault.is_some()
        {
            self.outline()?;
        }
        while at < self.range.end {
            let start = at;
            at = self.index(records, start);
            let found = records.lines.len();
            let mut fault = self.keep_rows(records, start..at)?;
            let is_all = is_short
                && rows == 0
                && (at == self.range.end || records.lines.len() < ROWS_PER_TILE);
            if is_all && layout.pattern.may_end_in_sums(self.bytes, records) {
                self.outline()?;
                fault = self.keep_rows(records, start..at)?.or(fault);
            }
            is_regular &= records.lines.len() == found && !records.has_gaps && !records.has_breaks;
            if !records.lines.is_empty() && !take(&Tile { part: self, records, first_row: rows })? {
                return Ok(false);
            }
            fault.map_or(Ok(()), Err)?;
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

    /// Finds the records of the tile that starts at `position`, and returns where the next does.
    pub(super) fn index(&self, records: &mut Records, position: usize) -> usize {
        let (range, separator) = (position..self.range.end, self.file.layout.separator);
        records.index(self.bytes, range, separator, ROWS_PER_TILE)
    }

    /// Where a position of the part is in the file's text.
    pub(super) fn offset(&self, position: usize) -> u64 {
        self.first_offset + (position - self.range.start) as u64
    }

    /// The file's outline, unless it overturns what this reading began with.
    fn outline(&self) -> Result<&Outline> {
        let outline = self.file.outline()?;
        if self.file.revisions() == self.revisions { Ok(outline) } else { Err(self.file.revised()) }
    }

    /// Drops the records of the tile `within` that are not rows, and everything from the first
    /// faulty one on. Returns that fault.
    fn keep_rows(&self, records: &mut Records, within: Range<usize>) -> Result<Option<Error>> {
        let (pattern, bytes) = (&self.file.layout.pattern, self.bytes);
        let has_escapes = records.has_odd_quotes && escapes::has_escape(&bytes[within.clone()]);
        let is_suspect = records.has_breaks || has_escapes || within.len() > LONGEST_RECORD;
        let record = |line| Record { text: bytes, records, line };
        let is_row = |&line: &Line| pattern.is_row(record(line));
        let offsets = self.offset(within.start)..self.offset(within.end);
        let has_others = self.file.known_outline().is_some_and(|of| of.leaves_out_any(offsets));
        if !is_suspect && !has_others && pattern.are_all_rows(bytes, records) {
            return Ok(None);
        }
        let is_usual = |&line: &Line| record(line).is_blank() || is_row(&line);
        let needs_outline = has_others || has_escapes || !records.lines.iter().all(is_usual);
        let outline = needs_outline.then(|| self.outline()).transpose()?;
        let (mut kept, mut fault) = (Vec::with_capacity(records.lines.len()), None);
        for record in records.lines.iter().map(|&line| record(line)) {
            let start = record.span().start;
            if record.is_blank() || outline.is_some_and(|of| of.leaves_out(self.offset(start))) {
                continue;
            }
            if let Err(error) = self.check_row(record) {
                fault = Some(error.at(self.place(start)));
                break;
            }
            kept.push(record.line);
        }
        records.lines = kept;
        Ok(fault)
    }

    fn check_row(&self, record: Record<'_>) -> Result<()> {
        let layout = &self.file.layout;
        let width = layout.names.len();
        if record.span().len() > LONGEST_RECORD {
            return Err(too_long());
        }
        // A quote left open runs on to the next quote, which then has text after it.
        let runs_on = |(inner, rest): (&[u8], &[u8])| {
            !rest.trim_ascii().is_empty() && inner.iter().copied().any(is_line_end)
        };
        if record.records.has_breaks
            && record.fields().filter_map(quotes::split_quoted).any(runs_on)
        {
            return Err(unclosed_quote());
        }
        if record.records.has_breaks
            && self.file.quotes.is_none()
            && layout.pattern.swallows_rows(record, layout.separator)
        {
            return Err(Error::data("a quote in this row closes only in a later one, and would swallow the rows between")
                .help(format!("write out the values that ditto marks stand for; if it is one field, pass {}", QUOTES.is("double"))));
        }
        if record.has_width(width) {
            return Ok(());
        }
        let standard = if layout.has_header { "the header" } else { "the first row" };
        let found = words::counted(record.line.width() as u64, "field");
        let help = match record.line.width() > width {
            true => {
                format!("put quotes round any value that holds the separator, or set {SEPARATOR}")
            }
            false => "complete or remove the row; a missing value is an empty field".to_owned(),
        };
        let help = format!("{help}{}", self.if_below_table(record.span().start));
        Err(Error::data(format!("this row has {found}, but {standard} has {width}")).help(help))
    }

    /// The way on if the line at `position` is the first below the table.
    fn if_below_table(&self, position: usize) -> String {
        let line = self.place(position).line.filter(|&line| line > 2);
        line.map(|line| format!("; if the table ends above it, pass {}", LAST_LINE.is(line - 1)))
            .unwrap_or_default()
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

    pub fn file(&self) -> &'a TextFile {
        self.part.file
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

    /// Brings some rows into the cache, if the tile is too wide to have stayed there. The processor
    /// foresees one sweep through them, but not a column's leaps from row to row.
    pub(super) fn fetch(&self, rows: Range<usize>) {
        const CACHE: usize = 256 << 10;
        let start = |row: usize| self.records.span(self.records.lines[row], 0..1).start;
        if self.text().len() > CACHE {
            let lines = self.part.bytes[start(rows.start)..start(rows.end - 1)].iter().step_by(64);
            std::hint::black_box(lines.fold(0, |all, byte| all ^ byte));
        }
    }

    fn text(&self) -> &'a [u8] {
        let (first, last) = (self.records.lines[0], self.records.lines[self.rows() - 1]);
        let end = self.records.span(last, 0..last.width()).end;
        &self.part.bytes[self.records.span(first, 0..1).start..end]
    }

    pub fn is_utf8(&self) -> bool {
        str::from_utf8(self.text()).is_ok()
    }

    /// Whether it may have a comma that separates no fields.
    pub(super) fn has_commas_in_fields(&self) -> bool {
        let between = self.records.lines.iter().map(|line| line.width() - 1);
        let expected = if self.file().layout.separator == b',' { between.sum() } else { 0 };
        memchr::memchr_iter(b',', self.text()).count() > expected
    }

    /// The way on if a row that has a word among its numbers is no data at all.
    pub(super) fn if_not_data(&self, row: usize) -> String {
        let (layout, line) = (&self.file().layout, self.records.lines[row]);
        let record = Record { text: self.part.bytes, records: self.records, line };
        match self.first_row + row {
            0 if self.part() == 0 && layout.has_header => {
                let rows = layout.subheaders.len() + 1;
                format!("; if this row gives units, pass {}", SUBHEADER.is(rows))
            }
            _ if layout.pattern.has_values(record) => String::new(),
            _ => self.part.if_below_table(record.span().start),
        }
    }

    pub fn place(&self, row: usize) -> Place {
        self.part.place(self.records.span(self.records.lines[row], 0..1).start)
    }
}
