//! Parquet.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use bytes::Bytes;
use lineal::Result;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{Batches, Plan, ROWS_PER_BATCH};
use crate::store::{Handle, Store};

/// A longer row group is shared between threads, each of which passes over the others' pages.
const ROWS_PER_PART: usize = 1 << 19;

pub struct Parquet {
    metadata: ArrowReaderMetadata,
    /// The same, but reading text as the dictionaries that it is usually stored as.
    keyed: ArrowReaderMetadata,
    pub parts: Vec<Part>,
}

pub struct Part {
    group: usize,
    /// Its rows in the group.
    rows: Range<usize>,
    /// Its first row in the file.
    pub first_row: u64,
}

impl Parquet {
    pub fn open(store: &Store, part_bytes: Option<usize>) -> Result<Self> {
        let part_rows = part_bytes.map_or(ROWS_PER_PART, |bytes| bytes.div_ceil(8));
        let handle = store.open()?;
        let metadata = store.decoding("Parquet", || {
            ArrowReaderMetadata::load(&handle, ArrowReaderOptions::new())
        })?;
        let (mut parts, mut first_row) = (Vec::new(), 0);
        for (group, about) in metadata.metadata().row_groups().iter().enumerate() {
            let rows = u32::try_from(about.num_rows())
                .map_err(|error| store.damaged("Parquet", error))? as usize;
            for start in (0..rows).step_by(part_rows) {
                let rows = start..rows.min(start + part_rows);
                parts.push(Part { group, rows, first_row: first_row + start as u64 });
            }
            first_row += rows as u64;
        }
        Ok(Self { keyed: keyed(&metadata).unwrap_or_else(|| metadata.clone()), metadata, parts })
    }

    pub fn schema(&self) -> SchemaRef {
        self.metadata.schema().clone()
    }

    pub(super) fn read<'a>(&'a self, plan: &'a Plan<'a>, part: &Part) -> Result<Batches<'a>> {
        let metadata = if plan.is_whole { &self.metadata } else { &self.keyed };
        let columns =
            ProjectionMask::roots(metadata.parquet_schema(), plan.columns.iter().copied());
        let rows =
            RowSelection::from_consecutive_ranges([part.rows.clone()].into_iter(), part.rows.end);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            plan.handle.clone(),
            metadata.clone(),
        )
        .with_projection(columns)
        .with_row_groups(vec![part.group])
        .with_row_selection(rows)
        .with_batch_size(ROWS_PER_BATCH);
        let mut reader = plan.store.decoding("Parquet", || builder.build())?;
        let next = move || plan.store.decoding("Parquet", || reader.next().transpose()).transpose();
        Ok(Box::new(std::iter::from_fn(next)))
    }
}

fn keyed(metadata: &ArrowReaderMetadata) -> Option<ArrowReaderMetadata> {
    let key = |field: &FieldRef| match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let keyed = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            Arc::new(field.as_ref().clone().with_data_type(keyed))
        }
        _ => field.clone(),
    };
    let schema = Schema::new(metadata.schema().fields().iter().map(key).collect::<Vec<_>>());
    let options = ArrowReaderOptions::new().with_schema(schema.into());
    ArrowReaderMetadata::try_new(metadata.metadata().clone(), options).ok()
}

impl Length for Handle {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Handle {
    type T = BufReader<Handle>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        // Only the headers of pages are read this way.
        Ok(BufReader::with_capacity(256, self.from(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if length as u64 > self.len.saturating_sub(start) {
            return Err(ParquetError::EOF("it ends too soon".to_owned()));
        }
        let mut bytes = vec![0; length];
        std::io::Read::read_exact(&mut self.from(start), &mut bytes)?;
        Ok(bytes.into())
    }
}
