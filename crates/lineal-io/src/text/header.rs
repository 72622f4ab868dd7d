//! Finds the header among the first records of a file, and the names that it gives.

use std::borrow::Cow;
use std::cmp::Ordering;

use lineal::source::{Dictionary, Levels, distinct_names};
use lineal::words;

use super::cell;
use super::separator::Sample;
use super::spelling::{is_value, is_word};
use crate::ReadOptions;

/// How many records at the end of the sample show which columns hold values.
const BODY: usize = 20;
/// The most rows of units and the like under a header.
const MOST_SUBHEADERS: usize = 4;
/// The name of a first column that has none.
const ROW_NAME: &str = "row_name";
/// The commonest units that are written in letters alone.
const UNITS: &str = "mm cm m km in ft mi mg g kg lb lbs oz ms s sec min h hr days years ml l \
                     yr mo dy mn k degc degf degt deg \
                     pa kpa hpa bar v mv hz w kw kwh ppm ppb usd eur utc";

/// A sample, and what its last records show of its columns.
pub struct Table<'a> {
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

/// Whether a word looks like a unit, or like the rule that is drawn under a header.
pub fn is_unit(text: &str) -> bool {
    text.starts_with(['(', '['])
        || (text.len() < 16 && text.contains(['/', '%', '°', '^', '$', '€', '£']))
        || text.bytes().all(|byte| b"-=".contains(&byte))
        || UNITS.split_whitespace().any(|unit| unit.eq_ignore_ascii_case(text))
}

impl<'a> Table<'a> {
    pub fn new(sample: &'a Sample<'a>) -> Self {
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
    pub fn top(&self, options: &ReadOptions) -> (usize, bool) {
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
            // The row of units under a sound header may be the fuller of the two.
            let is_sound =
                matches!(rank(best), (true, true, true, _, is_plain) if is_plain >= rank(record).4);
            let is_better = match rank(record).cmp(&rank(best)) {
                _ if is_sound && !follows_gap(record) && self.is_units(record) => false,
                Ordering::Equal => {
                    (follows_gap(record) || self.is_sentence(best, record))
                        && self.shape(record).values == 0
                }
                order => order.is_gt(),
            };
            if is_better { record } else { best }
        })
    }

    /// The words that a record has where the body has values.
    fn words(&self, record: usize) -> Vec<(usize, Cow<'_, str>)> {
        let cells = self.sample.cells(record).enumerate().take(self.width);
        cells.filter(|(column, text)| self.holds_values[*column] && is_word(text)).collect()
    }

    fn is_units(&self, record: usize) -> bool {
        let words = self.words(record);
        2 * words.iter().filter(|(_, word)| is_unit(word)).count() > words.len()
    }

    /// Whether a record is a sentence that happens to have as many fields as the one `below`.
    fn is_sentence(&self, record: usize, below: usize) -> bool {
        let is_spaced = |record| self.sample.fields(record).skip(1).all(|of| of.starts_with(b" "));
        self.sample.separator == b' ' || (is_spaced(record) && !is_spaced(below))
    }

    /// How many records under the `header` give units or longer names.
    pub fn subheaders(&self, header: usize, options: &ReadOptions) -> usize {
        let below = header + 1..self.sample.len();
        if let Some(given) = options.subheader {
            // Of many files, some may lack them.
            let is_data = |record: usize| {
                let Shape { values, words, .. } = self.shape(record);
                values > 0 && words == 0
            };
            return below.take(given).take_while(|&record| !is_data(record)).count();
        }
        let is_subheader = |&record: &usize| {
            let (shape, mut words) = (self.shape(record), self.words(record));
            words.retain(|(_, word)| !options.na.iter().any(|marker| marker == word));
            // A row of data with words for its gaps shares them, or its labels, with other rows.
            let recurs = |(column, text): (usize, Cow<'_, str>)| {
                let has_it = |&row: &usize| self.sample.cell(row, column).as_ref() == Some(&text);
                let is_copy = |row| self.sample.cells(row).eq(self.sample.cells(record));
                let is_joined = |row: usize| {
                    is_copy(row)
                        && self.sample.cells(row - (record - header)).eq(self.sample.cells(header))
                };
                let rows = record + 1..self.sample.len();
                is_word(&text) && rows.filter(has_it).any(|row| !is_joined(row))
            };
            let is_varied = words.iter().any(|(_, word)| *word != words[0].1);
            let is_alone =
                self.width > 1 && shape.filled == words.len() && shape.filled < self.width;
            // A laboratory writes `<0.1` for what it could not measure.
            let is_bound =
                |word: &str| word.strip_prefix(['<', '>']).is_some_and(|of| is_value(of.trim()));
            !words.is_empty()
                && !words.iter().any(|(_, word)| is_bound(word))
                && shape.values == 0
                && (is_varied || is_alone || self.is_units(record))
                && !self.sample.cells(record).enumerate().any(recurs)
        };
        let count = below.clone().take(MOST_SUBHEADERS + 1).take_while(is_subheader).count();
        if count > MOST_SUBHEADERS || count == below.len() { 0 } else { count }
    }

    /// Whether a record of numbers names the columns by year, or 0, 1, 2 as pandas does.
    fn counts_up(&self, record: usize) -> bool {
        let integers = |record| -> Vec<Option<i32>> {
            let values = self.sample.cells(record).filter(|text| is_value(text));
            values.map(|text| text.parse().ok()).collect()
        };
        let (names, below) = (integers(record), integers(record + 1));
        let next = |number: Option<i32>| number?.checked_add(1);
        let follows = |pair: &[Option<i32>]| pair[1].is_some() && pair[1] == next(pair[0]);
        let is_run = |run: &[Option<i32>]| run.windows(2).all(follows);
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
    pub fn names(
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
