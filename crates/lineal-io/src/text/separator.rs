//! Finds what separates the fields of a file.

use std::borrow::Cow;

use super::spelling::is_value;
use super::{PAD, Records, cell};

/// How many records are looked at.
const RECORDS: usize = 200;
/// How many fields of each of them are looked at to choose a separator.
const FIELDS: usize = 64;

/// The start of a file, split at one separator.
pub struct Sample<'a> {
    pub separator: u8,
    text: &'a [u8],
    /// Only those that have something in them.
    records: Records,
}

impl<'a> Sample<'a> {
    /// Splits `text[start..]`, which has [`PAD`] spare bytes at its end.
    pub fn new(text: &'a [u8], start: usize, separator: u8) -> Self {
        let mut records = Records::default();
        let (mut lines, mut from) = (Vec::new(), start);
        // Rows of bare separators may stand above the table, as many as they like.
        while lines.is_empty() && from < text.len() - PAD {
            from = records.index(text, from..text.len() - PAD, separator, RECORDS);
            lines = std::mem::take(&mut records.lines);
            lines.retain(|&line| {
                !records.fields(text, line).all(|field| matches!(field.trim_ascii(), b"" | b"\"\""))
            });
        }
        records.lines = lines;
        Self { separator, text, records }
    }

    /// Splits at the separator that gives the most regular table.
    pub fn best(text: &'a [u8], start: usize) -> Self {
        let present = |&separator: &u8| memchr::memchr(separator, &text[start..]).is_some();
        // In order of preference: a file that has tabs all through is not split at its commas.
        let mut samples: Vec<Self> = (b"\t;|, ".iter().copied().filter(present))
            .map(|separator| Self::new(text, start, separator))
            .filter(|sample| sample.usual_width().0 > 1 || sample.has_wide_header())
            .collect();
        if let [only] = &samples[..]
            && only.width(0) > 1
            && only.separator != b' '
        {
            return samples.remove(0);
        }
        let single = Self::new(text, start, if present(&b',') { b';' } else { b',' });
        if single.is_one_column() {
            return single;
        }
        let scored = samples.into_iter().filter_map(|sample| Some((sample.score()?, sample)));
        scored
            .reduce(|best, other| if other.0 > best.0 { other } else { best })
            .map_or(single, |best| best.1)
    }

    /// Whether the first record is split although the others are not, as in a ragged file.
    fn has_wide_header(&self) -> bool {
        self.len() > 0 && self.width(0) > 1 && self.separator != b' '
    }

    /// Whether this is one name above values such as `1,5` or `1 March 2024`.
    fn is_one_column(&self) -> bool {
        let first = self.cells(0).next().unwrap_or_default();
        let is_one_value = |record| {
            self.width(record) == 1
                && self.cells(record).all(|text| is_value(&text) || cell::is_marker(&text))
        };
        self.len() > 1
            && self.width(0) == 1
            && !first.contains([',', '\t', '|'])
            && !is_value(&first)
            && (1..self.len()).all(is_one_value)
    }

    /// How much this looks like a table: rows of one width, the first among them, with values.
    fn score(&self) -> Option<f64> {
        let (width, count) = self.usual_width();
        let usual = (0..self.len()).rev().filter(|&record| self.width(record) == width).take(32);
        let cells: Vec<_> = usual.flat_map(|record| self.cells(record).take(FIELDS)).collect();
        let values = cells.iter().filter(|text| is_value(text)).count() as f64 / cells.len() as f64;
        let regular = count as f64 / self.len() as f64;
        let first = if self.width(0) == width { 0.5 } else { 0.0 };
        // Other separators left inside the fields show that this one splits only their contents.
        let is_mixed = |text: &&Cow<'_, str>| text.contains(['\t', ';']) && self.separator != b' ';
        let mixed = cells.iter().filter(is_mixed).count() as f64 / cells.len() as f64;
        let score = regular + first + (values - mixed) / 2.0;
        match self.separator {
            b' ' => (values > 0.0 && regular > 0.5).then_some(score - 0.3),
            _ => Some(if width > 1 { score } else { 0.0 }),
        }
    }

    pub fn len(&self) -> usize {
        self.records.lines.len()
    }

    /// How many fields a record has. Spaces at the end of a line do not begin one.
    pub fn width(&self, record: usize) -> usize {
        let line = self.records.lines[record];
        let last = &self.text[self.records.span(line, line.width() - 1..line.width())];
        line.width() - usize::from(self.separator == b' ' && last.trim_ascii().is_empty())
    }

    /// The commonest width, the first of them on a tie, and how many records have it.
    pub fn usual_width(&self) -> (usize, usize) {
        let widths: Vec<usize> = (0..self.len()).map(|record| self.width(record)).collect();
        let mut distinct = widths.clone();
        distinct.dedup();
        let counted = |&width| (width, widths.iter().filter(|&&other| other == width).count());
        let counts = distinct.iter().rev().map(counted);
        counts.max_by_key(|&(width, count)| (count, width > 1)).unwrap_or((0, 0))
    }

    /// The trimmed text of a record's fields.
    pub fn cells(&self, record: usize) -> impl Iterator<Item = Cow<'_, str>> {
        (0..).map_while(move |column| self.cell(record, column))
    }

    pub fn cell(&self, record: usize, column: usize) -> Option<Cow<'_, str>> {
        let line = *self.records.lines.get(record).filter(|_| column < self.width(record))?;
        Some(cell::trimmed(&self.text[self.records.span(line, column..column + 1)]))
    }

    /// The fields of a record, as they stand in the file.
    pub fn fields(&self, record: usize) -> impl Iterator<Item = &[u8]> {
        self.records.fields(self.text, self.records.lines[record])
    }

    /// Whether there is such a record, and it starts with a quote.
    pub fn is_quoted(&self, record: usize) -> bool {
        record < self.len() && self.text[self.extent(record).0] == b'"'
    }

    /// Where a record starts, and where the line after it does.
    pub fn extent(&self, record: usize) -> (usize, usize) {
        let line = self.records.lines[record];
        let span = self.records.span(line, 0..line.width());
        (span.start, span.end + if self.text[span.end..].starts_with(b"\r\n") { 2 } else { 1 })
    }
}
