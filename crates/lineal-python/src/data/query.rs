//! The rows of a lazy frame, a relation or a data set, which it takes a run of a query to get.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;
use lineal::source::{Batch, Decoder, Reader, Request, RowId, Scan, Take};
use lineal::{Error, Result, Source};
use pyo3::prelude::*;

use super::column::RecordBatches;
use crate::errors::call_back;

/// A query's length is not known in advance, so its parts all have this one.
pub const ROWS_PER_PART: usize = 1 << 14;
/// A result of up to so many values is kept. The query then runs once, and its rows have one order.
const MOST_KEPT: usize = 1 << 22;

pub struct Query {
    /// From the positions of some columns to an Arrow stream of them.
    run: Py<PyAny>,
    kept: Mutex<Option<Arc<Kept>>>,
}

/// Columns that came from one run, so that their rows line up.
struct Kept {
    positions: Vec<usize>,
    batches: VecDeque<RecordBatch>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Query {
    pub fn new(run: Py<PyAny>) -> Self {
        Self { run, kept: Mutex::default() }
    }

    pub fn scan<'a>(
        &self,
        source: &'a dyn Source,
        requests: &[Request],
        missing: &'a [String],
    ) -> Result<Box<dyn Scan + 'a>> {
        let kept = lock(&self.kept).clone();
        let mut positions = Vec::from_iter(requests.iter().map(|request| request.column));
        positions.extend(kept.iter().flat_map(|kept| &kept.positions));
        // Without a column there would be no rows to count.
        positions.extend(positions.is_empty().then_some(0));
        positions.sort_unstable();
        positions.dedup();
        let rows = match kept.filter(|kept| kept.positions == positions) {
            Some(kept) => Parts { waiting: kept.batches.clone(), ..Parts::default() },
            None => self.start(source, &positions)?,
        };
        let parts = match rows.stream {
            None => rows.waiting_rows().div_ceil(ROWS_PER_PART),
            // Enough for the threads. More could make a cache count the rows in a second run, which
            // DuckDB refuses while the first is open.
            Some(_) => ((1 << 12) / positions.len()).clamp(1, 32),
        };
        let place = |request: &Request| positions.partition_point(|&at| at < request.column);
        let (places, requests) = (requests.iter().map(place).collect(), requests.to_vec());
        Ok(Box::new(QueryScan { source, requests, places, missing, parts, rows: rows.into() }))
    }

    /// Runs it, and reads far enough to know whether the result can be kept.
    fn start(&self, source: &dyn Source, positions: &[usize]) -> Result<Parts> {
        let stream = call_back(|py| RecordBatches::of(self.run.call1(py, (positions,))?.bind(py)));
        let (mut rows, mut values) = (Parts { stream: Some(stream?), ..Parts::default() }, 0);
        while values <= MOST_KEPT && rows.stream.is_some() {
            values += positions.len() * rows.fetch(source)?;
            call_back(|py| py.check_signals())?;
        }
        let kept = || Kept { positions: positions.to_vec(), batches: rows.waiting.clone() }.into();
        *lock(&self.kept) = rows.stream.is_none().then(kept);
        Ok(rows)
    }
}

/// Batches of any length, cut into parts.
#[derive(Default)]
struct Parts {
    /// Dropping it lets the engine run other queries.
    stream: Option<RecordBatches>,
    waiting: VecDeque<RecordBatch>,
    /// The parts that have been cut and not yet read, and the number of the next.
    ready: BTreeMap<usize, Result<Vec<RecordBatch>>>,
    next: usize,
}

impl Parts {
    fn waiting_rows(&self) -> usize {
        self.waiting.iter().map(RecordBatch::num_rows).sum()
    }

    /// Takes one more batch from the stream, and returns its length.
    fn fetch(&mut self, source: &dyn Source) -> Result<usize> {
        let Some(mut stream) = self.stream.take() else { return Ok(0) };
        let batch = stream.next().transpose().map_err(|why| {
            let why = why.to_string();
            let why = why.trim_start_matches("C Data interface error: ").trim_end();
            Error::data(format!("the query for {} failed: {why}", source.name()))
        })?;
        let Some(batch) = batch else { return Ok(0) };
        let rows = batch.num_rows();
        self.stream = Some(stream);
        self.waiting.extend((rows > 0).then_some(batch));
        Ok(rows)
    }

    fn cut(&mut self, source: &dyn Source) -> Result<Vec<RecordBatch>> {
        let (mut part, mut lacking) = (Vec::new(), ROWS_PER_PART);
        while lacking > 0 && (self.stream.is_some() || !self.waiting.is_empty()) {
            let Some(batch) = self.waiting.pop_front() else {
                self.fetch(source)?;
                continue;
            };
            let rows = lacking.min(batch.num_rows());
            if rows < batch.num_rows() {
                self.waiting.push_front(batch.slice(rows, batch.num_rows() - rows));
            }
            part.push(batch.slice(0, rows));
            lacking -= rows;
        }
        Ok(part)
    }

    /// Threads may ask out of turn, so the parts before this one are cut too.
    fn take(&mut self, part: usize, source: &dyn Source) -> Result<Vec<RecordBatch>> {
        while self.next <= part {
            let cut = self.cut(source);
            self.ready.insert(self.next, cut);
            self.next += 1;
        }
        self.ready.remove(&part).unwrap_or(Ok(Vec::new()))
    }
}

struct QueryScan<'a> {
    source: &'a dyn Source,
    requests: Vec<Request>,
    /// Each request's column in the batches.
    places: Vec<usize>,
    missing: &'a [String],
    parts: usize,
    rows: Mutex<Parts>,
}

impl Scan for QueryScan<'_> {
    fn parts(&self) -> usize {
        self.parts
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(QueryReader { scan: self, decoder: Decoder::new(&self.requests, self.missing) })
    }
}

struct QueryReader<'a> {
    scan: &'a QueryScan<'a>,
    decoder: Decoder,
}

impl Reader for QueryReader<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let QueryScan { source, places, rows, .. } = self.scan;
        let (batches, mut first) =
            (lock(rows).take(part, *source)?, RowId { part: part as u32, row: 0 });
        for batch in &batches {
            let arrays = Vec::from_iter(places.iter().map(|&at| batch.column(at).clone()));
            let columns = self.decoder.decode(&arrays, *source, first);
            let columns = columns.map_err(super::frame::with_remedies)?;
            take(&Batch { first, rows: batch.num_rows(), columns: &columns })?;
            first.row += batch.num_rows() as u32;
        }
        Ok(!batches.is_empty())
    }
}
