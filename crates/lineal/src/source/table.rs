//! Columns that are already in memory.

use std::borrow::Cow;

use super::{
    Batch, Column, Dictionary, Field, Form, Kind, Labels, Place, Reader, Request, RowId, Scan,
    Source, Take,
};
use crate::base::{Error, Result, words};

/// A [`Source`] made of slices, which it borrows or owns.
///
/// ```
/// let area = [50.0, 80.0, 120.0];
/// let table = lineal::Table::new().numbers("area", &area).text("side", ["east", "west", "east"]);
/// ```
#[derive(Default)]
pub struct Table<'a> {
    names: Vec<String>,
    columns: Vec<Values<'a>>,
    rows_per_part: Option<usize>,
}

enum Values<'a> {
    Numbers(Cow<'a, [f64]>),
    Text(Vec<u32>, Box<Dictionary>),
}

impl Values<'_> {
    fn len(&self) -> usize {
        match self {
            Values::Numbers(values) => values.len(),
            Values::Text(codes, _) => codes.len(),
        }
    }
}

impl<'a> Table<'a> {
    /// A table with no columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column of numbers, in which NaN is missing.
    pub fn numbers(self, name: &str, values: impl Into<Cow<'a, [f64]>>) -> Self {
        self.with(name, Values::Numbers(values.into()))
    }

    /// Adds a categorical column, in which a blank label is missing.
    pub fn text<T: AsRef<str>>(self, name: &str, labels: impl IntoIterator<Item = T>) -> Self {
        let mut dictionary = Dictionary::default();
        let codes = labels.into_iter().map(|label| dictionary.text(label.as_ref())).collect();
        self.with(name, Values::Text(codes, dictionary.into()))
    }

    /// Sets how many rows a thread takes at a time.
    pub fn rows_per_part(mut self, rows: usize) -> Self {
        self.rows_per_part = Some(rows.max(1));
        self
    }

    /// A column replaces an earlier one of the same name.
    fn with(mut self, name: &str, values: Values<'a>) -> Self {
        if let Some(earlier) = self.names.iter().position(|other| other == name) {
            self.columns[earlier] = values;
        } else {
            self.names.push(name.to_owned());
            self.columns.push(values);
        }
        self
    }

    fn part_length(&self) -> usize {
        self.rows_per_part.unwrap_or_else(|| super::rows_per_part(self.rows()))
    }

    fn rows(&self) -> usize {
        self.columns.first().map_or(0, Values::len)
    }
}

impl Source for Table<'_> {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn field(&self, column: usize) -> Result<Field> {
        Ok(match self.columns[column] {
            Values::Numbers(_) => Kind::Number.into(),
            Values::Text(..) => Kind::Text.into(),
        })
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        for request in requests {
            let (name, values) = (&self.names[request.column], &self.columns[request.column]);
            let problem = if values.len() != self.rows() {
                let (length, rows) =
                    (words::counted(values.len() as u64, "value"), self.rows() as u64);
                format!("`{name}` has {length}, but `{}` has {}", self.names[0], words::count(rows))
            } else if matches!(
                (values, request.form),
                (Values::Text(..), Form::Numbers | Form::Clock)
            ) {
                format!("`{name}` holds text where numbers are needed")
            } else {
                continue;
            };
            return Err(Error::data(problem).in_column(name));
        }
        Ok(Box::new(TableScan { table: self, requests: requests.to_vec() }))
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn locate(&self, row: RowId) -> Place {
        let index = u64::from(row.part) * self.part_length() as u64 + u64::from(row.row);
        Place { row: Some(index + 1), ..Place::whole(self.name()) }
    }
}

struct TableScan<'a> {
    table: &'a Table<'a>,
    requests: Vec<Request>,
}

impl Scan for TableScan<'_> {
    fn parts(&self) -> usize {
        self.table.rows().div_ceil(self.table.part_length())
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        let coded = self.requests.iter().map(|_| Default::default()).collect();
        Box::new(TableReader { scan: self, coded })
    }
}

struct TableReader<'a> {
    scan: &'a TableScan<'a>,
    /// For numbers that are read as labels.
    coded: Vec<(Vec<u32>, Dictionary)>,
}

impl Reader for TableReader<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let table = self.scan.table;
        let start = part * table.part_length();
        let rows = start..table.rows().min(start + table.part_length());
        if rows.is_empty() {
            return Ok(false);
        }
        let columns: Vec<Column<'_>> = (self.scan.requests.iter().zip(&mut self.coded))
            .map(|(request, (codes, dictionary))| {
                match (&table.columns[request.column], request.form) {
                    (Values::Numbers(values), Form::Numbers | Form::Clock) => {
                        Column::Numbers(&values[rows.clone()])
                    }
                    (Values::Numbers(values), Form::Labels) => {
                        codes.clear();
                        codes.extend(
                            values[rows.clone()].iter().map(|&value| dictionary.number(value)),
                        );
                        Column::Labels(Labels { codes, dictionary })
                    }
                    (Values::Text(codes, dictionary), _) => {
                        Column::Labels(Labels { codes: &codes[rows.clone()], dictionary })
                    }
                }
            })
            .collect();
        let first = RowId { part: part as u32, row: 0 };
        take(&Batch { first, rows: rows.len(), columns: &columns })?;
        Ok(true)
    }
}
