//! Python's data as the library's sources.

mod cluster;
mod column;
mod frame;
mod query;
mod strays;
mod strided;

use std::path::PathBuf;

use lineal::source::{self, Form, Kind, MISSING, Request, RowMap, distinct_names, map_rows};
use lineal::{Error, Executor, Result, Source, parallel};
use lineal_io::{Input, Output, ReadOptions};
use numpy::{IntoPyArray, PyArray1, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use cluster::Partitions;
pub use cluster::{fold, merge};
pub use column::{Column, read_stream};
use frame::{Frame, Rows};
use query::Query;

use crate::errors::{Warnings, detached, exception, warnings};
use crate::interrupt::{Interruptible, Signals};
use crate::options;

/// Rows that a model can be fitted on.
#[pyclass(frozen, module = "lineal._lineal")]
pub struct Data(Held);

enum Held {
    File(Box<Input>),
    Frame(Box<Frame>),
    Cluster(Partitions),
}

/// Columns by name.
pub type Arrays<'py> = Vec<(String, Bound<'py, PyArray1<f64>>)>;

/// New columns, and notes on them.
pub type Mapped<'py> = (Arrays<'py>, Warnings);

/// Hands columns to numpy without a copy.
pub fn arrays(py: Python<'_>, columns: impl IntoIterator<Item = (String, Vec<f64>)>) -> Arrays<'_> {
    columns.into_iter().map(|(name, values)| (name, values.into_pyarray(py))).collect()
}

#[pymethods]
impl Data {
    #[staticmethod]
    fn open(py: Python<'_>, path: &str, reading: &Bound<'_, PyDict>) -> PyResult<Self> {
        let reading: ReadOptions = options::parse(reading)?;
        Ok(Self(Held::File(detached(py, || lineal_io::open(path, &reading))?.into())))
    }

    /// `fetch` gives a column by position. `rows` is their number or, for a query, a function
    /// from positions to an Arrow stream of those columns; `fetch` then only shows the types.
    /// The columns in `index` only name the rows.
    #[staticmethod]
    fn frame(
        names: Vec<String>,
        fetch: Py<PyAny>,
        rows: Bound<'_, PyAny>,
        index: Vec<String>,
        reading: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let reading: ReadOptions = options::parse(reading)?;
        let rows = match rows.is_callable() {
            true => Rows::Query(Query::new(rows.unbind())),
            false => Rows::Held(rows.extract()?),
        };
        Ok(Self(Held::Frame(Box::new(Frame::new(names, fetch, rows, index, reading)))))
    }

    /// The columns of a matrix of doubles, and then one more.
    #[staticmethod]
    fn arrays(
        names: Vec<String>,
        matrix: &Bound<'_, PyUntypedArray>,
        last: &Bound<'_, PyUntypedArray>,
    ) -> PyResult<Self> {
        let mut columns = Column::of_matrix(matrix)?;
        columns.push(Column::numbers(last)?);
        Ok(Self(Held::Frame(Frame::of_columns(matrix.py(), names, columns)?.into())))
    }

    /// `empty` is an Arrow table with no rows, and `driver` is a `lineal._spark.Spark`.
    #[staticmethod]
    fn cluster(empty: &Bound<'_, PyAny>, driver: Py<PyAny>) -> PyResult<Self> {
        Ok(Self(Held::Cluster(Partitions::new(empty, driver)?)))
    }

    /// Every column: an array of numbers, or a list of labels.
    fn read<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let table = PyDict::new(py);
        for (column, name) in self.source().columns().iter().enumerate() {
            match detached(py, || read_column(self.source(), column))? {
                (numbers, labels) if labels.is_empty() => {
                    table.set_item(name, numbers.into_pyarray(py))?;
                }
                (_, labels) => table.set_item(name, labels)?,
            }
        }
        Ok(table)
    }

    /// The names that these columns get when they follow the data's own.
    fn names_after(&self, added: Vec<String>) -> Vec<String> {
        let mut own = self.source().columns().to_vec();
        // SQL takes `Prediction` and `prediction` for one name.
        let lower = own.iter().map(|name| name.to_lowercase()).filter(|name| added.contains(name));
        own.extend(Vec::from_iter(lower.filter(|name| !own.contains(name))));
        distinct_names(own.iter().chain(&added)).split_off(own.len())
    }
}

impl Data {
    pub fn source(&self) -> &dyn Source {
        match &self.0 {
            Held::File(input) => &**input,
            Held::Frame(frame) => &**frame,
            Held::Cluster(partitions) => partitions,
        }
    }

    pub fn paths(&self) -> &[PathBuf] {
        match &self.0 {
            Held::File(input) => input.paths(),
            _ => &[],
        }
    }

    /// [`run`] on its rows.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Executor<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        let executor = match &self.0 {
            Held::Cluster(partitions) => Executor::on_cluster(partitions, partitions),
            _ => Executor::new(self.source()),
        };
        let outcome = run(py, executor, work);
        let released = if let Held::Cluster(of) = &self.0 { of.release(py) } else { Ok(()) };
        outcome.and_then(|result| released.map(|()| result))
    }

    /// Computes a value for every row, or writes the rows with their values to `output`.
    pub fn map<'py>(
        &self,
        py: Python<'py>,
        map: &dyn RowMap,
        threads: Option<usize>,
        output: Option<PathBuf>,
    ) -> PyResult<Mapped<'py>> {
        let map = &Interruptible(map, Signals::new());
        let threads = threads.unwrap_or_else(parallel::all_cores);
        let columns = match (&self.0, output) {
            (_, None) => detached(py, || map_rows(self.source(), map, threads))?,
            (Held::File(input), Some(path)) => detached(py, || {
                let output = Output::create(Some(&path), input.paths())?;
                lineal_io::annotate(input, map, output, threads).map(|()| Vec::new())
            })?,
            (_, Some(_)) => {
                let error = Error::usage("`output` is for data that is read from files");
                return Err(exception(py, &error.help("leave it out, and write what is returned")));
            }
        };
        Ok((arrays(py, map.outputs().into_iter().zip(columns)), warnings(map.notes())))
    }
}

/// Runs `work` on some rows, without the interpreter lock and until Ctrl-C.
pub fn run<T: Send>(
    py: Python<'_>,
    executor: Executor<'_>,
    work: impl FnOnce(&Executor<'_>) -> Result<T> + Send,
) -> PyResult<T> {
    let signals = Signals::new();
    let watcher = |_| signals.check().is_ok();
    detached(py, || work(&executor.watched_by(&watcher)))
}

fn read_column(source: &dyn Source, column: usize) -> Result<(Vec<f64>, Vec<Option<String>>)> {
    let is_number = source.field(column)?.kind == Kind::Number;
    let form = if is_number { Form::Numbers } else { Form::Labels };
    let scan = source.scan(&[Request { column, form }])?;
    let (mut reader, mut numbers, mut labels) = (scan.reader(), Vec::new(), Vec::new());
    let mut keep = |batch: &source::Batch<'_>| {
        match batch.columns[0] {
            source::Column::Numbers(values) => numbers.extend(values),
            source::Column::Labels(coded) => labels.extend(coded.codes.iter().map(|&code| {
                (code != MISSING).then(|| coded.dictionary.levels().name(code).to_owned())
            })),
        }
        Ok(())
    };
    let mut part = 0;
    while reader.read(part, &mut keep)? {
        part += 1;
    }
    Ok((numbers, labels))
}
