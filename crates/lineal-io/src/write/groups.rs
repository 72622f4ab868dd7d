//! Writes Parquet's row groups, encoding their columns on all cores.

use std::io;
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use arrow_schema::{Field, Schema, SchemaRef};
use lineal::{Error, Result, parallel};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::Output;
use crate::store::failure;

/// A row group is held in memory until it is this large.
const GROUP_BYTES: usize = 24 << 20;
/// Batches wait until there is this much to encode, as the threads meet after each lot.
const LOT_BYTES: usize = 12 << 20;

pub struct Groups {
    name: String,
    schema: SchemaRef,
    file: SerializedFileWriter<Output>,
    factory: ArrowRowGroupWriterFactory,
    /// For each field, a writer for each of its leaves. Empty between row groups.
    writers: Vec<Mutex<Vec<ArrowColumnWriter>>>,
    /// The columns of the batches that wait, and their size.
    lot: Vec<Vec<ArrayRef>>,
    lot_bytes: usize,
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
        Ok(Self { name, schema, file, factory, writers: Vec::new(), lot: Vec::new(), lot_bytes: 0 })
    }

    pub fn add(&mut self, columns: Vec<ArrayRef>, threads: usize) -> Result<()> {
        let size = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(0);
        self.lot_bytes += columns.iter().map(size).sum::<usize>();
        self.lot.push(columns);
        if self.lot_bytes >= LOT_BYTES { self.encode_lot(threads) } else { Ok(()) }
    }

    fn encode_lot(&mut self, threads: usize) -> Result<()> {
        let batches = &std::mem::take(&mut self.lot);
        self.lot_bytes = 0;
        if self.writers.is_empty() && !batches.is_empty() {
            self.begin_group().map_err(|error| cause(&self.name, error))?;
        }
        let encode = |field: usize| {
            let mut writers = self.writers[field].lock().expect("only one thread has it");
            for columns in batches {
                let leaves = compute_leaves(self.schema.field(field), &columns[field])?;
                writers.iter_mut().zip(leaves).try_for_each(|(writer, of)| writer.write(&of))?;
            }
            Ok(writers.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum::<usize>())
        };
        let work = |field| {
            let size = (field < self.writers.len()).then(|| encode(field));
            size.transpose().map_err(|error| cause(&self.name, error))
        };
        let mut bytes = 0;
        let count = |size| {
            bytes += size;
            Ok(())
        };
        parallel::in_order(threads.min(self.writers.len()), || work, count)?;
        if bytes >= GROUP_BYTES {
            self.end_group().map_err(|error| cause(&self.name, error))?;
        }
        Ok(())
    }

    pub fn finish(mut self, threads: usize) -> Result<()> {
        self.encode_lot(threads)?;
        let ended = if self.writers.is_empty() { Ok(()) } else { self.end_group() };
        let output = ended.and_then(|()| self.file.into_inner());
        output.map_err(|error| cause(&self.name, error))?.finish()
    }

    fn begin_group(&mut self) -> parquet::errors::Result<()> {
        let writers = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        let mut by_field: Vec<_> = self.schema.fields().iter().map(|_| Vec::new()).collect();
        for (leaf, writer) in writers.into_iter().enumerate() {
            by_field[self.file.schema_descr().get_column_root_idx(leaf)].push(writer);
        }
        self.writers = by_field.into_iter().map(Mutex::new).collect();
        Ok(())
    }

    fn end_group(&mut self) -> parquet::errors::Result<()> {
        let mut group = self.file.next_row_group()?;
        for writer in self.writers.drain(..).flat_map(Mutex::into_inner).flatten() {
            writer.close()?.append_to_row_group(&mut group)?;
        }
        group.close().map(drop)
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
