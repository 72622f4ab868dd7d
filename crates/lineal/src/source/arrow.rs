//! Arrow record batches that are already in memory.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;

use super::{
    Batch, Decoder, Field, Place, Reader, Request, RowId, Scan, Source, Take, distinct_names,
    rows_per_part,
};
use crate::base::{Error, Result};

/// Columns that need converting stay in the cache at this length.
const ROWS_PER_BATCH: usize = 1 << 12;

/// A [`Source`] made of Arrow record batches. Doubles without nulls are never copied.
///
/// ```
/// use std::sync::Arc;
/// use arrow_array::{ArrayRef, Float64Array, RecordBatch};
///
/// let area: ArrayRef = Arc::new(Float64Array::from(vec![50.0, 80.0, 120.0]));
/// let batch = RecordBatch::try_from_iter([("area", area)])?;
/// let source = lineal::source::Arrow::new(batch.schema(), vec![batch])?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Arrow {
    schema: SchemaRef,
    names: Vec<String>,
    batches: Vec<RecordBatch>,
    /// The first row of each batch, and then the number of rows.
    starts: Vec<usize>,
}

impl Arrow {
    /// Wraps batches that all have the types of `schema`.
    pub fn new(schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<Self> {
        let mut starts = vec![0];
        for (index, batch) in batches.iter().enumerate() {
            let types = batch.columns().iter().map(|array| array.data_type());
            if !types.eq(schema.fields().iter().map(|field| field.data_type())) {
                let problem = format!("batch {} does not have the schema's columns", index + 1);
                return Err(Error::data(problem));
            }
            starts.push(starts[index] + batch.num_rows());
        }
        let names = distinct_names(schema.fields().iter().map(|field| field.name()));
        Ok(Self { schema, names, batches, starts })
    }

    fn rows(&self) -> usize {
        self.starts[self.batches.len()]
    }
}

impl Source for Arrow {
    fn columns(&self) -> &[String] {
        &self.names
    }

    fn field(&self, column: usize) -> Result<Field> {
        let arrays = self.batches.iter().map(|batch| Ok(batch.column(column).clone()));
        Decoder::field(&self.schema, column, arrays)
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        Ok(Box::new(ArrowScan { source: self, requests: requests.to_vec() }))
    }

    fn is_in_memory(&self) -> bool {
        true
    }

    fn locate(&self, row: RowId) -> Place {
        let index = u64::from(row.part) * rows_per_part(self.rows()) as u64 + u64::from(row.row);
        Place { row: Some(index + 1), ..Place::whole(self.name()) }
    }
}

struct ArrowScan<'a> {
    source: &'a Arrow,
    requests: Vec<Request>,
}

impl Scan for ArrowScan<'_> {
    fn parts(&self) -> usize {
        self.source.rows().div_ceil(rows_per_part(self.source.rows()))
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(ArrowReader { scan: self, decoder: Decoder::new(&self.requests, &[]) })
    }
}

struct ArrowReader<'a> {
    scan: &'a ArrowScan<'a>,
    decoder: Decoder,
}

impl Reader for ArrowReader<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let source = self.scan.source;
        let start = part * rows_per_part(source.rows());
        let end = source.rows().min(start + rows_per_part(source.rows()));
        let mut row = start;
        while row < end {
            let index = source.starts.partition_point(|&first| first <= row) - 1;
            let rows = ROWS_PER_BATCH.min(end.min(source.starts[index + 1]) - row);
            let (batch, offset) = (&source.batches[index], row - source.starts[index]);
            let arrays: Vec<ArrayRef> = (self.scan.requests.iter())
                .map(|request| batch.column(request.column).slice(offset, rows))
                .collect();
            let first = RowId { part: part as u32, row: (row - start) as u32 };
            let columns = self.decoder.decode(&arrays, source, first)?;
            take(&Batch { first, rows, columns: &columns })?;
            row += rows;
        }
        Ok(start < end)
    }
}
