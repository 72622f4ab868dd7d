//! Writes Parquet's row groups, encoding their columns on all cores.

use std::io;
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use arrow_schema::{Field, Schema, SchemaRef};
use lineal::{Error, Result, parallel};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::Output;
use crate::store::failure;

/// A row group is held in memory until it is this large.
const GROUP_BYTES: usize = 24 << 20;

pub struct Groups {
    name: String,
    schema: SchemaRef,
    file: SerializedFileWriter<Output>,
    factory: ArrowRowGroupWriterFactory,
    /// The columns of the batches that wait for the next group, and their size.
    batches: Vec<Vec<ArrayRef>>,
    bytes: usize,
}

impl Groups {
    pub fn new(output: Output, fields: Vec<Field>) -> Result<Self> {
        let mut properties =
            WriterProperties::builder().set_compression(parquet::basic::Compression::SNAPPY);
        for field in fields.iter().filter(|field| field.data_type().is_floating()) {
            properties =
                properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
        }
        let (schema, name) = (Arc::new(Schema::new(fields)), output.name().to_owned());
        let (file, factory) =
            ArrowWriter::try_new(output, schema.clone(), Some(properties.build()))
                .and_then(ArrowWriter::into_serialized_writer)
                .map_err(|error| cause(&name, error))?;
        Ok(Self { name, schema, file, factory, batches: Vec::new(), bytes: 0 })
    }

    pub fn add(&mut self, columns: Vec<ArrayRef>, threads: usize) -> Result<()> {
        // A slice counts for its own rows, not for the buffer that it shares.
        let size = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0);
        self.bytes += columns.iter().map(size).sum::<usize>();
        self.batches.push(columns);
        if self.bytes >= GROUP_BYTES { self.flush(threads) } else { Ok(()) }
    }

    pub fn finish(mut self, threads: usize) -> Result<()> {
        if !self.batches.is_empty() {
            self.flush(threads)?;
        }
        self.file.into_inner().map_err(|error| cause(&self.name, error))?.finish()
    }

    fn flush(&mut self, threads: usize) -> Result<()> {
        let (batches, fields) = (std::mem::take(&mut self.batches), self.schema.fields());
        let fail = |error| cause(&self.name, error);
        let writers = self.factory.create_column_writers(self.file.flushed_row_groups().len());
        // A nested field has a writer for each of its leaves.
        let mut by_field: Vec<_> = fields.iter().map(|_| Mutex::new(Vec::new())).collect();
        for (leaf, writer) in writers.map_err(fail)?.into_iter().enumerate() {
            let field = self.file.schema_descr().get_column_root_idx(leaf);
            by_field[field].get_mut().expect("no thread has it yet").push(writer);
        }
        let encode = |field: usize| -> parquet::errors::Result<Vec<ArrowColumnChunk>> {
            let mut writers = by_field[field].lock().expect("only one thread has it");
            for columns in &batches {
                let leaves = compute_leaves(&fields[field], &columns[field])?;
                writers
                    .iter_mut()
                    .zip(leaves)
                    .try_for_each(|(writer, leaf)| writer.write(&leaf))?;
            }
            writers.drain(..).map(|writer| writer.close()).collect()
        };
        let work = |field| (field < fields.len()).then(|| encode(field)).transpose().map_err(fail);
        let mut group = self.file.next_row_group().map_err(fail)?;
        parallel::in_order(
            threads.min(fields.len()),
            || work,
            |chunks| {
                let mut chunks = chunks.into_iter();
                chunks.try_for_each(|chunk| chunk.append_to_row_group(&mut group)).map_err(fail)
            },
        )?;
        self.bytes = 0;
        group.close().map(drop).map_err(fail)
    }
}

/// Keeps the system's own error, where there is one, so that a closed pipe is known as such.
fn cause(name: &str, error: ParquetError) -> Error {
    let error = match error {
        ParquetError::External(inner) => {
            inner.downcast().map_or_else(io::Error::other, |error| *error)
        }
        other => io::Error::other(other),
    };
    failure(name, error)
}
