//! A table whose columns are fetched from Python only when a model asks for them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use lineal::message::option::NA;
use lineal::source::{
    Batch, Decoder, Field, Form, Kind, Notation, Place, Reader, Request, RowId, Scan, Take,
    distinct_names,
};
use lineal::{Error, Result, Source, source, words};
use lineal_io::ReadOptions;
use pyo3::prelude::*;

use super::Column;
use super::query::{self, Query};
use super::strays::is_numbers_with_strays;
use super::strided::Strided;
use crate::errors::call_back;

/// Parts are a multiple of this, and batches at most this.
const LONG_BATCH: usize = 1 << 12;
/// One block of the kernel's.
const SHORT_BATCH: usize = 1 << 8;
/// So many values of a row-major matrix stay in the first-level cache while it is transposed.
const CACHED_VALUES: usize = 1 << 11;

pub struct Frame {
    names: Vec<String>,
    fetch: Py<PyAny>,
    fetched: Vec<OnceLock<Result<Py<Column>>>>,
    has_strays: Vec<OnceLock<bool>>,
    rows: Rows,
    /// The columns that only name the rows.
    index: Vec<String>,
    /// Of these, only the markers of gaps and the meaning of per cent apply.
    reading: ReadOptions,
    /// As of the last scan.
    rows_per_part: AtomicUsize,
}

pub enum Rows {
    Held(usize),
    Query(Query),
}

impl Frame {
    pub fn new(
        names: Vec<String>,
        fetch: Py<PyAny>,
        rows: Rows,
        index: Vec<String>,
        reading: ReadOptions,
    ) -> Self {
        let fetched = names.iter().map(|_| OnceLock::new()).collect();
        let has_strays = vec![OnceLock::new(); names.len()];
        let names = distinct_names(names);
        Self { names, fetch, fetched, has_strays, rows, index, reading, rows_per_part: 0.into() }
    }

    /// A table whose columns are all at hand.
    pub fn of_columns(py: Python<'_>, names: Vec<String>, columns: Vec<Column>) -> PyResult<Self> {
        let rows = Rows::Held(columns.first().map_or(0, Column::len));
        let frame = Self::new(names, py.None(), rows, Vec::new(), ReadOptions::default());
        for (fetched, column) in frame.fetched.iter().zip(columns) {
            let _ = fetched.set(Ok(Py::new(py, column)?));
        }
        Ok(frame)
    }

    fn column(&self, column: usize) -> Result<&Py<Column>> {
        let fetch = || {
            let fetched = call_back(|py| Ok(self.fetch.call1(py, (column,))?.extract(py)?));
            fetched.map_err(|error| {
                let name = &self.names[column];
                let why = error.problem.unspelled();
                Error::new(error.kind, format!("`{name}` cannot be read: {why}")).in_column(name)
            })
        };
        self.fetched[column].get_or_init(fetch).as_ref().map_err(Error::clone)
    }
}

impl Source for Frame {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn field(&self, column: usize) -> Result<Field> {
        let values = self.column(column)?.get();
        let field = values.field(&self.names[column])?;
        let is_numbers = field.kind == Kind::Text
            && !values.is_categorical()
            && *self.has_strays[column]
                .get_or_init(|| is_numbers_with_strays(values, self, column));
        let field = if is_numbers { Kind::Number.into() } else { field };
        let is_row_name = field.is_row_name || self.index.contains(&self.names[column]);
        let (missing, percent) = (self.reading.na.clone(), self.reading.percent);
        let notation = Notation { missing, percent, ..field.notation };
        Ok(Field { is_row_name, notation, ..field })
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        let positions: Vec<usize> = requests.iter().map(|request| request.column).collect();
        let held: Vec<_> = positions.iter().map(|&at| self.column(at)).collect::<Result<_>>()?;
        let rows = match &self.rows {
            Rows::Held(rows) => *rows,
            Rows::Query(query) => {
                self.rows_per_part.store(query::ROWS_PER_PART, Ordering::Relaxed);
                return query.scan(self, requests, &self.reading.na);
            }
        };
        let columns = Vec::from_iter(held.into_iter().map(Py::get));
        for (column, position) in columns.iter().zip(positions) {
            if column.len() != rows {
                let name = &self.names[position];
                let values = words::counted(column.len() as u64, "value");
                let rows = words::counted(rows as u64, "row");
                let problem = format!("`{name}` has {values}, but the data has {rows}");
                return Err(Error::data(problem).in_column(name));
            }
        }
        let rows_per_part = source::rows_per_part(rows);
        self.rows_per_part.store(rows_per_part, Ordering::Relaxed);
        let requests = requests.to_vec();
        Ok(Box::new(FrameScan { frame: self, requests, columns, rows, rows_per_part }))
    }

    fn is_in_memory(&self) -> bool {
        matches!(self.rows, Rows::Held(_))
    }

    fn can_vary(&self) -> bool {
        !self.is_in_memory()
    }

    fn locate(&self, row: RowId) -> Place {
        let before = u64::from(row.part) * self.rows_per_part.load(Ordering::Relaxed) as u64;
        Place { row: Some(before + u64::from(row.row) + 1), ..Place::whole(self.name()) }
    }
}

struct FrameScan<'a> {
    frame: &'a Frame,
    requests: Vec<Request>,
    columns: Vec<&'a Column>,
    rows: usize,
    rows_per_part: usize,
}

impl Scan for FrameScan<'_> {
    fn parts(&self) -> usize {
        self.rows.div_ceil(self.rows_per_part)
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        let (mut slots, mut decoded) = (Vec::new(), Vec::new());
        for (request, column) in self.requests.iter().zip(&self.columns) {
            let is_ready = request.form == Form::Numbers && self.frame.reading.na.is_empty();
            slots.push(match column.as_doubles() {
                Some(doubles) if is_ready => Slot::Doubles(doubles, Vec::new()),
                _ => {
                    decoded.push(*request);
                    Slot::Decoded(column)
                }
            });
        }
        let gathered = self.columns.iter().filter(|column| column.is_gathered()).count();
        let rows_per_batch = match gathered {
            0 => LONG_BATCH,
            _ => (CACHED_VALUES / gathered).next_power_of_two().max(SHORT_BATCH),
        };
        let decoder = Decoder::new(&decoded, &self.frame.reading.na);
        Box::new(FrameReader { scan: self, slots, decoder, rows_per_batch })
    }
}

struct FrameReader<'a> {
    scan: &'a FrameScan<'a>,
    slots: Vec<Slot<'a>>,
    decoder: Decoder,
    rows_per_batch: usize,
}

/// How one request is met.
enum Slot<'a> {
    Doubles(&'a Strided, Vec<f64>),
    Decoded(&'a Column),
}

impl<'a> Slot<'a> {
    fn decoded(&self) -> Option<&'a Column> {
        if let Self::Decoded(column) = self { Some(column) } else { None }
    }
}

impl Reader for FrameReader<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let start = part * self.scan.rows_per_part;
        let end = self.scan.rows.min(start + self.scan.rows_per_part);
        let mut row = start;
        while row < end {
            let decoded = || self.slots.iter().filter_map(Slot::decoded);
            let limit = end.min(row + self.rows_per_batch);
            let rows = row..decoded().map(|column| column.piece_end(row)).fold(limit, usize::min);
            let arrays: Vec<_> = decoded().map(|column| column.array(rows.clone())).collect();
            let first = RowId { part: part as u32, row: (row - start) as u32 };
            let decoded = self.decoder.decode(&arrays, self.scan.frame, first);
            let mut decoded = decoded.map_err(with_remedies)?.into_iter();
            let columns: Vec<_> = (self.slots.iter_mut())
                .filter_map(|slot| match slot {
                    Slot::Doubles(values, buffer) => {
                        Some(source::Column::Numbers(values.doubles(rows.clone(), buffer)))
                    }
                    Slot::Decoded(_) => decoded.next(),
                })
                .collect();
            take(&Batch { first, rows: rows.len(), columns: &columns })?;
            row = rows.end;
        }
        Ok(start < end)
    }
}

/// A value that is at fault is a word among numbers.
pub fn with_remedies(error: Error) -> Error {
    match error.help {
        Some(_) => error,
        None => {
            error.help(format!("if it marks a gap, give it as {NA}; to fit levels, use factor()"))
        }
    }
}
