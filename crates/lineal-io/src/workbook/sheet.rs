//! A sheet as CSV, with one line for each of its rows.

use std::collections::BTreeMap;

use calamine::{Data, Dimensions};
use lineal::words;

use super::header;
use super::limits::MOST_HELD;
use super::marks::{Marks, Position};
use super::value::Spelling;
use crate::ReadOptions;

pub struct Sheet {
    spelling: Spelling,
    csv: Vec<u8>,
    lines: Vec<Line>,
    /// The first and the last column that have cells.
    columns: Option<(u32, u32)>,
    pub rows_with_values: usize,
    has_value: bool,
}

/// A row that has cells, in [`Sheet::csv`].
struct Line {
    row: u32,
    last_column: u32,
    end: usize,
}

/// A row that has cells, with a field for every column up to the sheet's last.
pub struct Row<'a> {
    pub number: u32,
    pub fields: Vec<&'a [u8]>,
}

impl Row<'_> {
    /// Empties those of `cells`, which are in order, that are in this row.
    fn blank_out(&mut self, cells: &[Position]) {
        let from_here = &cells[cells.partition_point(|&(row, _)| row < self.number)..];
        for &(_, column) in from_here.iter().take_while(|&&(row, _)| row == self.number) {
            if let Some(field) = self.fields.get_mut(column as usize) {
                *field = b"";
            }
        }
    }
}

/// What is read in place of a sheet.
pub struct Table {
    pub csv: Vec<u8>,
    /// What is unusual, each to follow the words `Read with`.
    pub remarks: Vec<String>,
    /// The columns that are shown as per cent.
    pub fractions: Vec<usize>,
}

impl Sheet {
    pub fn new(spelling: Spelling) -> Self {
        let (csv, lines) = Default::default();
        Self { spelling, csv, lines, columns: None, rows_with_values: 0, has_value: false }
    }

    pub fn add(&mut self, (row, column): Position, value: &Data) -> Result<(), calamine::Error> {
        if matches!(value, Data::Empty) || matches!(value, Data::String(text) if text.is_empty()) {
            return Ok(());
        }
        if row >= 1 << 20 || column >= 1 << 14 {
            return Err("a cell lies past the limit of 1,048,576 rows and 16,384 columns".into());
        }
        if self.lines.last().is_some_and(|line| (line.row, line.last_column) >= (row, column)) {
            return Err("its cells are out of order".into());
        }
        let before = self.lines.pop_if(|line| line.row == row).map(|line| line.last_column);
        self.csv.extend(std::iter::repeat_n(b',', (column - before.unwrap_or(0)) as usize));
        self.spelling.write(value, &mut self.csv)?;
        self.lines.push(Line { row, last_column: column, end: self.csv.len() });
        let (first, last) = self.columns.unwrap_or((column, column));
        self.columns = Some((first.min(column), last.max(column)));

        let is_value = !matches!(value, Data::String(text) if text.trim().parse::<f64>().is_err());
        self.has_value &= before.is_some();
        self.rows_with_values += usize::from(is_value && !self.has_value);
        self.has_value |= is_value;
        Ok(())
    }

    /// How many rows have cells.
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    pub fn is_too_large(&self) -> bool {
        let width = self.columns.map_or(0, |(_, last)| u64::from(last));
        self.csv.len() as u64 + self.rows() as u64 * width > MOST_HELD
    }

    /// The text, with no empty columns on the left. `None` if merged cells make it too large.
    pub fn finish(self, mut marks: Marks, options: &ReadOptions) -> Option<Table> {
        let first = self.columns.unwrap_or_default().0 as usize;
        marks.merged.sort_by_key(|region| region.start);
        marks.uncomputed.sort_unstable();
        let below_skipped =
            self.each_row().skip_while(|row| Some(row.number as usize) < options.skip);
        let header = header::find(below_skipped, first, &marks.merged)
            .filter(|_| options.header != Some(false));

        let (mut csv, mut line) = (Vec::with_capacity(self.csv.len()), 0);
        let mut merged = Merged { regions: &marks.merged, above: BTreeMap::new(), filled: 0 };
        for mut row in self.each_row() {
            match header.as_ref().filter(|header| header.rows.contains(&row.number)) {
                Some(header) if header.row == row.number => {
                    row.fields = header.names.iter().map(Vec::as_slice).collect();
                }
                Some(_) => continue,
                None => merged.fill(&mut row),
            }
            row.blank_out(&marks.uncomputed);
            let length: usize = row.fields.iter().map(|field| field.len()).sum();
            if (csv.len() + length) as u64 > MOST_HELD {
                return None;
            }
            csv.extend(std::iter::repeat_n(b'\n', (row.number - line) as usize));
            csv.extend(row.fields[first..].join(&b','));
            line = row.number;
        }

        let mut remarks = self.remarks(&marks, merged.filled);
        if let Some(header) = header {
            let (top, bottom) = (header.rows.start() + 1, header.rows.end() + 1);
            remarks.push(format!("merged headings in lines {top} to {bottom} as one header"));
        }
        let percent = marks.percent.iter().filter(|&(_, &excess)| excess > 0);
        let fractions = percent.filter_map(|(&column, _)| (column as usize).checked_sub(first));
        Some(Table { csv, remarks, fractions: fractions.collect() })
    }

    fn each_row(&self) -> impl Iterator<Item = Row<'_>> {
        let width = self.columns.unwrap_or_default().1 as usize + 1;
        self.lines.iter().scan(0, move |start, line| {
            let mut is_quoted = false;
            let is_separator = |&byte: &u8| {
                is_quoted ^= byte == b'"';
                byte == b',' && !is_quoted
            };
            let text = &self.csv[std::mem::replace(start, line.end)..line.end];
            let mut fields: Vec<&[u8]> = text.split(is_separator).collect();
            fields.resize(width, b"");
            Some(Row { number: line.row, fields })
        })
    }

    fn remarks(&self, marks: &Marks, filled: u64) -> Vec<String> {
        let rows_above = |row: u32| self.lines.partition_point(|line| line.row < row) as u64;
        let hidden =
            marks.hidden_rows.iter().map(|rows| rows_above(rows.end) - rows_above(rows.start));
        let blank = "left blank for want of a saved result \
                     (open and save the file in a spreadsheet program to compute them)";
        [
            (marks.uncomputed.len() as u64, "formula", blank),
            (hidden.sum(), "hidden row", "included"),
            (filled, "merged cell", "filled from above"),
        ]
        .into_iter()
        .filter(|&(count, ..)| count > 0)
        .map(|(count, noun, fate)| format!("{} {fate}", words::counted(count, noun)))
        .collect()
    }
}

/// Gives a merged cell's value to each row that it spans. Across columns, it is in the first alone.
struct Merged<'a> {
    /// Those that start in the rows to come, in order.
    regions: &'a [Dimensions],
    /// For a column, the last row of the region that it is in, and the region's value.
    above: BTreeMap<usize, (u32, &'a [u8])>,
    filled: u64,
}

impl<'a> Merged<'a> {
    fn fill(&mut self, row: &mut Row<'a>) {
        // A cell with a value of its own ends a region. pandas makes them too long in ods files.
        self.above
            .retain(|&column, (last, _)| row.number <= *last && row.fields[column].is_empty());
        self.above.iter().for_each(|(&column, (_, value))| row.fields[column] = value);
        self.filled += self.above.len() as u64;
        let begun;
        (begun, self.regions) =
            self.regions.split_at(self.regions.partition_point(|of| of.start.0 <= row.number));
        for region in begun.iter().filter(|region| region.start.0 == row.number) {
            let column = region.start.1 as usize;
            if let Some(value) = row.fields.get(column).filter(|value| !value.is_empty()) {
                self.above.insert(column, (region.end.0, value));
            }
        }
    }
}
