//! What a row of a table looks like, so that other lines stand out from it.

use std::borrow::Cow;

use super::index::{Line, Records};
use super::spelling::{is_value, is_word};
use super::totals::{Claim, LABELS, Sums};
use super::{cell, is_line_end, quotes};

/// How a note may begin, in lower case.
const NOTES: &[&str] = &["#", "*", "source:", "sources:", "note:", "notes:"];

/// One record of some text.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub text: &'a [u8],
    pub records: &'a Records,
    pub line: Line,
}

impl<'a> Record<'a> {
    pub fn field(self, column: usize) -> &'a [u8] {
        &self.text[self.records.span(self.line, column..column + 1)]
    }

    pub fn fields(self) -> impl Iterator<Item = &'a [u8]> {
        self.records.fields(self.text, self.line)
    }

    pub fn span(self) -> std::ops::Range<usize> {
        self.records.span(self.line, 0..self.line.width())
    }

    pub fn cell(self, column: usize) -> Cow<'a, str> {
        cell::trimmed(self.field(column))
    }

    /// Its trimmed cells, up to the last that is not blank.
    pub fn cells(self) -> Vec<String> {
        without_last_blanks(self.fields().map(cell::trimmed))
    }

    /// Whether it is a blank line, or one of bare separators.
    pub fn is_blank(self) -> bool {
        // A lone `""` is how a table of one column writes a gap.
        self.fields().all(|field| match field.trim_ascii() {
            b"" | b"\x1A" => true,
            other => other == b"\"\"" && self.line.width() > 1,
        })
    }

    /// Whether it has this many fields, and at most some blank ones more.
    pub fn has_width(self, width: usize) -> bool {
        self.line.width() >= width && self.fields().skip(width).all(cell::is_blank)
    }

    /// Its first field that is not blank, without spaces or quotes.
    pub fn label(self) -> &'a [u8] {
        let bare = |field: &'a [u8]| quotes::split_quoted(field).map_or(field, |(inner, _)| inner);
        let mut fields = self.fields().map(|field| bare(field).trim_ascii());
        fields.find(|field| !field.is_empty()).unwrap_or_default()
    }

    pub fn starts_as_note(self) -> bool {
        let label = self.label();
        let starts = |start: &&str| {
            label.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()))
        };
        // A lone word such as `#12` or `#N/A` is a label or a value.
        let is_word = label.len() > 1 && !label.contains(&b' ') && !label.contains(&b':');
        NOTES.iter().any(starts) && !is_word
    }
}

/// The cells of a line as lines are compared. Joined files leave a byte-order mark in the first.
pub fn without_last_blanks<T: AsRef<str>>(cells: impl Iterator<Item = T>) -> Vec<String> {
    let plain = |text: T| match text.as_ref().strip_prefix('\u{FEFF}') {
        Some(marked) => marked.trim_matches('"').to_owned(),
        None => text.as_ref().to_owned(),
    };
    let mut cells: Vec<String> = cells.map(plain).collect();
    cells.truncate(cells.iter().rposition(|text| !text.is_empty()).map_or(0, |last| last + 1));
    cells
}

/// The places in the alphabet of a word's first three letters, whatever their case.
#[inline(always)]
fn letters(word: &[u8]) -> Option<[usize; 3]> {
    let &[a, b, c] = word.first_chunk()?;
    Some([usize::from(a % 32), usize::from(b % 32), usize::from(c % 32)])
}

pub struct Pattern {
    pub width: usize,
    /// The columns that hold numbers, dates or truth values.
    pub value_columns: Vec<usize>,
    /// The cells of the header.
    pub header: Option<Vec<String>>,
    /// Those of the other lines above the first row.
    pub above: Vec<Vec<String>>,
    /// The column whose first byte best tells a row from anything else.
    pub probe: usize,
    /// For each byte, whether it is usual at the start of the first field, and of the probe.
    usual: [[bool; 256]; 2],
    /// If the first column is text: for two letters, a bit for each third that starts the label of
    /// a summary or a note.
    prefixes: Option<Box<[[u32; 32]; 32]>>,
}

impl Pattern {
    /// From the first `rows` of a table.
    pub fn new(
        (width, separator): (usize, u8),
        header: Option<Vec<String>>,
        above: Vec<Vec<String>>,
        rows: &[Vec<Cow<'_, str>>],
    ) -> Self {
        let cells = |column: usize| rows.iter().filter_map(move |row| row.get(column));
        let count = |column, is: fn(&str) -> bool| cells(column).filter(|text| is(text)).count();
        let values: Vec<usize> = (0..width).map(|column| count(column, is_value)).collect();
        let holds_values = |&at: &usize| {
            values[at] > 0 && (values[at] == rows.len() || values[at] >= count(at, is_word))
        };
        let value_columns: Vec<usize> = (0..width).filter(holds_values).collect();
        let probe = value_columns.iter().copied().rev().max_by_key(|&at| values[at]);
        let probe = probe.unwrap_or(width - 1);
        let mut usual = [0, probe].map(|column| match value_columns.contains(&column) {
            true => {
                let mut usual = std::array::from_fn(|byte| b"0123456789-".contains(&(byte as u8)));
                let seen = cells(column).filter(|text| is_value(text));
                seen.for_each(|text| usual[usize::from(text.as_bytes()[0])] = true);
                usual
            }
            false => std::array::from_fn(|byte| {
                byte > usize::from(b'"') && byte != usize::from(separator)
            }),
        });
        let labels = LABELS.iter().flat_map(|(_, words)| *words).chain(NOTES);
        for first in labels.clone().map(|word| word.as_bytes()[0]) {
            usual[0][usize::from(first)] = false;
            usual[0][usize::from(first.to_ascii_uppercase())] = false;
        }
        let name = header.as_ref().and_then(|names| names.get(probe)?.bytes().next());
        name.into_iter().for_each(|first| usual[1][usize::from(first)] = false);
        if probe == 0 {
            usual[1] = std::array::from_fn(|byte| usual[0][byte] && usual[1][byte]);
        }
        // In a lone column of text, the name may be one of the labels.
        let header = header.filter(|_| width > 1 || !value_columns.is_empty());
        let prefixes = (probe > 0 && !value_columns.contains(&0)).then(|| {
            let mut prefixes = Box::new([[0; 32]; 32]);
            for [a, b, c] in labels.filter_map(|word| letters(word.as_bytes())) {
                prefixes[a][b] |= 1 << c;
            }
            prefixes
        });
        Self { width, value_columns, header, above, probe, usual, prefixes }
    }

    /// Whether a few bytes show a record to be a row. Most rows pass.
    #[inline(always)]
    pub fn is_plainly_row(&self, text: &[u8], marks: &[u32], line: Line) -> bool {
        let start = |column: usize| marks[line.first as usize + column] as usize + 1;
        let is_usual = |usual: &[bool; 256], at: usize| {
            usual[usize::from(text[at])]
                || (matches!(text[at], b'"' | b' ') && usual[usize::from(text[at + 1])])
        };
        line.width() == self.width
            && is_usual(&self.usual[1], start(self.probe))
            && (self.probe == 0
                || is_usual(&self.usual[0], start(0))
                || self.is_other_word(&text[start(0)..]))
    }

    /// Whether some text starts with a word that no summary or note starts with.
    #[inline(always)]
    fn is_other_word(&self, text: &[u8]) -> bool {
        let word = text.strip_prefix(b"\"").unwrap_or(text);
        let found = letters(word).zip(self.prefixes.as_ref());
        found.is_some_and(|([a, b, c], of)| word[0].is_ascii_alphabetic() && of[a][b] >> c & 1 == 0)
    }

    /// Whether the last of some rows may hold the sums of the others, going by the probe.
    pub fn may_end_in_sums(&self, text: &[u8], records: &Records) -> bool {
        let cell = |&line: &Line| Record { text, records, line }.cell(self.probe);
        let Some((last, above @ [_, _, _, _, ..])) = records.lines.split_last() else {
            return false;
        };
        let mut sums = Sums::new(1);
        above.iter().for_each(|line| sums.add([(0, cell(line))].into_iter()));
        cell(last).is_empty() || sums.is_exactly(0, &cell(last))
    }

    /// Whether a record is a row, whatever stands round it.
    #[inline(always)]
    pub fn is_row(&self, record: Record<'_>) -> bool {
        self.is_plainly_row(record.text, &record.records.marks, record.line)
            || self.is_odd_row(record)
    }

    pub fn are_all_rows(&self, text: &[u8], records: &Records) -> bool {
        for &line in &records.lines {
            if !self.is_row(Record { text, records, line }) {
                return false;
            }
        }
        true
    }

    #[cold]
    fn is_odd_row(&self, record: Record<'_>) -> bool {
        if record.is_blank() || !record.has_width(self.width) || Claim::of(record.label()).is_some()
        {
            return false;
        }
        let is_named = |names: &Vec<String>| {
            names.get(self.probe).is_none_or(|name| record.cell(self.probe).ends_with(&**name))
        };
        if self.header.as_ref().is_some_and(|names| is_named(names) && record.cells() == *names) {
            return false;
        }
        match (record.starts_as_note(), self.has_values(record)) {
            (false, true) => true,
            (true, true) => self.words(record) == 0,
            (is_note, false) => {
                let is_lone = || self.width > 1 && record.cells().len() == 1;
                self.words(record) == 0
                    && !((is_note || record.label().contains(&b' ')) && is_lone())
            }
        }
    }

    /// Whether a quoted field of this record holds rows: it runs from one ditto mark to the next,
    /// or each of the record's lines would be a row by itself.
    pub fn swallows_rows(&self, record: Record<'_>, separator: u8) -> bool {
        let text = &record.text[record.span()];
        if self.width == 1 || memchr::memchr2(b'\n', b'\r', text).is_none() {
            return false;
        }
        let is_edge = |&byte: &u8| byte == separator || is_line_end(byte);
        let holds_value = |field: &[u8]| is_value(&cell::trimmed(field));
        let is_dittos = |(inner, _): (&[u8], &[u8])| {
            let pieces = || inner.split(is_edge).map(<[u8]>::trim_ascii);
            pieces().next().zip(pieces().next_back()) == Some((&[], &[]))
                && inner.iter().copied().any(is_line_end)
                && inner.iter().filter(|&&byte| byte == separator).count() + 1 >= self.width
                && (self.value_columns.is_empty() || pieces().any(holds_value))
        };
        let is_row = |line: &[u8]| {
            let fields: Vec<&[u8]> = line.split(is_edge).collect();
            let suits = |&at: &usize| !is_word(&cell::trimmed(fields[at]));
            fields.len() == self.width
                && self.value_columns.iter().any(|&at| holds_value(fields[at]))
                && self.value_columns.iter().all(suits)
        };
        record.fields().filter_map(quotes::split_quoted).any(is_dittos)
            || text.split(|&byte| is_line_end(byte)).filter(|line| !line.is_empty()).all(is_row)
    }

    fn value_cells<'a>(&self, record: Record<'a>) -> impl Iterator<Item = &'a [u8]> {
        let columns = self.value_columns.iter().take_while(move |&&at| at < record.line.width());
        columns.map(move |&column| record.field(column))
    }

    pub fn has_values(&self, record: Record<'_>) -> bool {
        self.value_cells(record)
            .any(|field| cell::is_plain(field, b'.') || is_value(&cell::trimmed(field)))
    }

    /// How many words it has where values belong.
    pub fn words(&self, record: Record<'_>) -> usize {
        self.value_cells(record).filter(|field| is_word(&cell::trimmed(field))).count()
    }
}
