//! Writes Parquet's row groups, encoding their columns on all cores.

use std::io;
use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use arrow_schema::{Field, Metadata, Schema};
use lineal::{Error, Result, parallel};
use parquet::arrow::arrow_writer::{
    ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowWriter, encode_arrow_schema};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::Output;
use super::schema::{Column, parquet_schema};
use crate::input::lock;
use crate::store::failure;

/// A row group is held in memory until it is this large.
const GROUP_BYTES: usize = 24 << 20;
/// Batches wait until there is this much to encode, as the threads meet after each lot.
const LOT_BYTES: usize = 12 << 20;

pub struct Groups {
    name: String,
    metadata: Metadata,
    file: SerializedFileWriter<Output>,
    factory: ArrowRowGroupWriterFactory,
    encoders: Vec<Mutex<Encoder>>,
    is_in_group: bool,
    /// The columns of the batches that wait, and their size.
    lot: Vec<Vec<ArrayRef>>,
    lot_bytes: usize,
}

struct Encoder {
    column: Column,
    written: Field,
    /// A writer for each of its leaves, while a row group lasts.
    leaves: Vec<ArrowColumnWriter>,
}

impl Encoder {
    /// Adds some arrays to the row group, and returns the bytes that it has there.
    fn write<'a>(
        &mut self,
        mut arrays: impl Iterator<Item = &'a ArrayRef>,
    ) -> parquet::errors::Result<usize> {
        if let Some(categories) = &mut self.column.categories {
            return arrays
                .try_for_each(|array| categories.write(array))
                .map(|()| categories.bytes());
        }
        for array in arrays {
            let leaves = compute_leaves(&self.written, array)?;
            self.leaves.iter_mut().zip(leaves).try_for_each(|(writer, of)| writer.write(&of))?;
        }
        Ok(self.leaves.iter().map(ArrowColumnWriter::get_estimated_total_bytes).sum())
    }
}

impl Groups {
    pub fn new(output: Output, columns: Vec<Column>, metadata: Metadata) -> Result<Self> {
        let fields: Vec<Field> = columns.iter().map(Column::written).collect();
        let mut properties =
            WriterProperties::builder().set_compression(parquet::basic::Compression::SNAPPY);
        for field in fields.iter().filter(|field| field.data_type().is_floating()) {
            properties =
                properties.set_column_dictionary_enabled(field.name().as_str().into(), false);
        }
        let name = output.name().to_owned();
        // Arrow's schema is added at the end, once the categories have been counted.
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let (file, factory) = parquet_schema(&columns)
            .and_then(|schema| {
                let written = Arc::new(Schema::new(fields.clone()));
                let options = options.with_parquet_schema(schema);
                ArrowWriter::try_new_with_options(output, written, options)
            })
            .and_then(ArrowWriter::into_serialized_writer)
            .map_err(|error| cause(&name, error))?;
        let encoder =
            |(column, written)| Mutex::new(Encoder { column, written, leaves: Vec::new() });
        let encoders = columns.into_iter().zip(fields).map(encoder).collect();
        let (lot, lot_bytes) = (Vec::new(), 0);
        Ok(Self { name, metadata, file, factory, encoders, is_in_group: false, lot, lot_bytes })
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
        if batches.is_empty() {
            return Ok(());
        }
        if !self.is_in_group {
            self.begin_group().map_err(|error| cause(&self.name, error))?;
        }
        let work = |column: usize| {
            let arrays = batches.iter().map(|columns| &columns[column]);
            let size = self.encoders.get(column).map(|encoder| lock(encoder).write(arrays));
            size.transpose().map_err(|error| cause(&self.name, error))
        };
        let mut bytes = 0;
        let count = |size| {
            bytes += size;
            Ok(())
        };
        parallel::in_order(threads.min(self.encoders.len()), || work, count)?;
        if bytes >= GROUP_BYTES {
            self.end_group().map_err(|error| cause(&self.name, error))?;
        }
        Ok(())
    }

    pub fn finish(mut self, threads: usize) -> Result<()> {
        self.encode_lot(threads)?;
        let ended = if self.is_in_group { self.end_group() } else { Ok(()) };
        let fields: Vec<Field> =
            self.encoders.iter().map(|of| lock(of).column.declared()).collect();
        let schema = encode_arrow_schema(&Schema::new_with_metadata(fields, self.metadata.clone()));
        for (key, value) in self.metadata.with(ARROW_SCHEMA_META_KEY, schema) {
            self.file.append_key_value_metadata(KeyValue::new(key, value));
        }
        let output = ended.and_then(|()| self.file.into_inner());
        output.map_err(|error| cause(&self.name, error))?.finish()
    }

    fn begin_group(&mut self) -> parquet::errors::Result<()> {
        let writers = self.factory.create_column_writers(self.file.flushed_row_groups().len())?;
        for (leaf, writer) in writers.into_iter().enumerate() {
            lock(&self.encoders[self.file.schema_descr().get_column_root_idx(leaf)])
                .leaves
                .push(writer);
        }
        self.is_in_group = true;
        Ok(())
    }

    fn end_group(&mut self) -> parquet::errors::Result<()> {
        let mut descriptors = self.file.schema_descr().columns().to_vec().into_iter();
        let mut group = self.file.next_row_group()?;
        for encoder in &self.encoders {
            let Encoder { column, leaves, .. } = &mut *lock(encoder);
            for (writer, descriptor) in leaves.drain(..).zip(&mut descriptors) {
                match &mut column.categories {
                    Some(categories) => {
                        let (chunk, closed) = categories.close(descriptor)?;
                        group.append_column(&chunk, closed)?;
                    }
                    None => writer.close()?.append_to_row_group(&mut group)?,
                }
            }
        }
        self.is_in_group = false;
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
