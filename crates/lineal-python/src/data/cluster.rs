//! Rows that stay on a cluster: the driver's view of them, and a worker's of one partition.

use lineal::remote::{self, Cluster};
use lineal::source::{Batch, Decoder, Field, Place, Reader, Request, RowId, Scan, Take};
use lineal::{Arrow, Error, Result, Source};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyIterator};

use super::column::record_batches;
use crate::errors::{call_back, detached, unreadable};

/// Columns whose rows are in numbered partitions, and the way to them from this machine.
pub struct Partitions {
    columns: Arrow,
    reach: Reach,
}

enum Reach {
    /// The object that runs a job on all the partitions.
    Driver(Py<PyAny>),
    /// One partition's number, and its record batches. They are read as they arrive.
    Worker(u32, Py<PyIterator>),
}

fn columns_of(empty: &Bound<'_, PyAny>) -> PyResult<Arrow> {
    Arrow::new(record_batches(empty)?.0, Vec::new()).map_err(unreadable)
}

impl Partitions {
    pub fn new(empty: &Bound<'_, PyAny>, driver: Py<PyAny>) -> PyResult<Self> {
        Ok(Self { columns: columns_of(empty)?, reach: Reach::Driver(driver) })
    }

    /// Frees whatever the cluster has kept for repeated jobs.
    pub fn release(&self, py: Python<'_>) -> PyResult<()> {
        let Reach::Driver(driver) = &self.reach else { return Ok(()) };
        driver.call_method0(py, "release").map(drop)
    }

    fn submit(&self, job: &[u8], columns: &[&str], keep: bool) -> Result<Vec<u8>> {
        let Reach::Driver(driver) = &self.reach else { return Err(rows_are_elsewhere()) };
        let position = |name: &&str| self.columns().iter().position(|other| other == name);
        let positions: Vec<usize> = columns.iter().filter_map(position).collect();
        call_back(|py| {
            let arguments = (PyBytes::new(py, job), positions, columns, keep);
            Ok(driver.call_method1(py, "run", arguments)?.extract::<PyBackedBytes>(py)?.to_vec())
        })
    }
}

fn rows_are_elsewhere() -> Error {
    Error::usage("this needs the rows in order on one machine, and Spark's stay on the cluster")
        .help("use it on a sample, such as frame.sample(0.01).toArrow()")
}

impl Cluster for Partitions {
    fn run(&self, job: &[u8], columns: &[&str]) -> Result<Vec<u8>> {
        self.submit(job, columns, false)
    }

    fn run_keeping(&self, job: &[u8], columns: &[&str]) -> Result<Vec<u8>> {
        self.submit(job, columns, true)
    }
}

impl Source for Partitions {
    fn name(&self) -> &str {
        "the Spark frame"
    }

    fn columns(&self) -> &[String] {
        self.columns.columns()
    }

    fn field(&self, column: usize) -> Result<Field> {
        self.columns.field(column)
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        let Reach::Worker(number, batches) = &self.reach else { return Err(rows_are_elsewhere()) };
        Ok(Box::new(Stream { source: self, requests: requests.to_vec(), number: *number, batches }))
    }

    fn locate(&self, row: RowId) -> Place {
        let source = format!("partition {} of {}", row.part, self.name());
        Place { row: Some(u64::from(row.row) + 1), ..Place::whole(source) }
    }
}

/// A worker's batches, all as one part.
struct Stream<'a> {
    source: &'a Partitions,
    requests: Vec<Request>,
    number: u32,
    batches: &'a Py<PyIterator>,
}

impl Scan for Stream<'_> {
    fn parts(&self) -> usize {
        1
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(self)
    }
}

impl Reader for &Stream<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        if part > 0 {
            return Ok(false);
        }
        let next = |py: Python<'_>| {
            self.batches.bind(py).clone().next().map(|batch| record_batches(&batch?)).transpose()
        };
        let mut decoder = Decoder::new(&self.requests, &[]);
        let mut first = RowId { part: self.number, row: 0 };
        while let Some((_, batches)) = call_back(next)? {
            for batch in batches {
                let array = |request: &Request| batch.column(request.column).clone();
                let arrays: Vec<_> = self.requests.iter().map(array).collect();
                let columns = decoder.decode(&arrays, self.source, first)?;
                take(&Batch { first, rows: batch.num_rows(), columns: &columns })?;
                first.row = first.row.wrapping_add(batch.num_rows() as u32);
            }
        }
        Ok(true)
    }
}

/// Runs a job on one partition, whose batches have the columns of `empty`, and returns its state.
#[pyfunction]
pub fn fold(
    job: &[u8],
    partition: u32,
    empty: &Bound<'_, PyAny>,
    batches: Py<PyIterator>,
) -> PyResult<Vec<u8>> {
    let rows = Partitions { columns: columns_of(empty)?, reach: Reach::Worker(partition, batches) };
    detached(empty.py(), || remote::fold(job, partition, &rows))
}

/// Combines the states of consecutive partitions.
#[pyfunction]
pub fn merge(py: Python<'_>, job: &[u8], states: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    let states: Vec<&[u8]> = states.iter().map(|state| &state[..]).collect();
    detached(py, || remote::merge(job, &states))
}
