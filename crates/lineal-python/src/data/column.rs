//! One column of Python's data: a numpy array, or Arrow arrays.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::types::Int32Type;
use arrow_array::{
    Array, ArrayReader, ArrayRef, DictionaryArray, LargeStringArray, RecordBatch,
    RecordBatchOptions, StructArray, UInt64Array, make_array,
};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};
use lineal::source::{self, Decoder};
use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyCapsule;

use super::strided::Strided;
use crate::errors::unreadable;

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Column(Values);

enum Values {
    Strided(Strided),
    Chunks {
        field: FieldRef,
        arrays: Vec<ArrayRef>,
        /// The row after each array's last.
        ends: Vec<usize>,
    },
}

#[pymethods]
impl Column {
    #[staticmethod]
    pub fn numbers(array: &Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        Ok(Self(Values::Strided(Strided::new(array)?)))
    }

    /// Each column of a matrix of numbers.
    #[staticmethod]
    pub fn of_matrix(matrix: &Bound<'_, PyUntypedArray>) -> PyResult<Vec<Self>> {
        Ok(Strided::columns(matrix)?.into_iter().map(Values::Strided).map(Self).collect())
    }

    /// Numbers with gaps. `arrow_type` says what integers stand for, such as `Timestamp(ms)`.
    #[staticmethod]
    #[pyo3(signature = (array, present, arrow_type = None))]
    fn masked(
        array: &Bound<'_, PyUntypedArray>,
        present: &Bound<'_, PyUntypedArray>,
        arrow_type: Option<&str>,
    ) -> PyResult<Self> {
        let (values, present) = (Self::numbers(array)?.whole(), Self::numbers(present)?.whole());
        let data_type = arrow_type.map_or(Ok(values.data_type().clone()), str::parse);
        let data = data_type.and_then(|data_type| {
            let nulls = present.as_boolean_opt().map(|present| present.values().clone().into());
            values.to_data().into_builder().data_type(data_type).nulls(nulls).build()
        });
        Ok(Self::of(make_array(data.map_err(unreadable)?)))
    }

    #[staticmethod]
    fn text(labels: Vec<Option<PyBackedStr>>) -> Self {
        Self::of(Arc::new(labels.iter().map(Option::as_deref).collect::<LargeStringArray>()))
    }

    /// Each row's position, as a 32-bit integer, among levels that are in a chosen order.
    #[staticmethod]
    fn categories(codes: &Self, levels: &Self) -> PyResult<Self> {
        let codes = codes.whole();
        let codes = codes.as_primitive_opt::<Int32Type>().ok_or_else(|| unreadable("bad codes"))?;
        let array = DictionaryArray::try_new(codes.clone(), levels.whole()).map_err(unreadable)?;
        Ok(Self::of(Arc::new(array)))
    }

    /// Takes over, without a copy, anything that has `__arrow_c_stream__`.
    #[staticmethod]
    fn arrow(column: &Bound<'_, PyAny>) -> PyResult<Self> {
        let reader = ArrayStreamReader::try_new(take_stream(column)?).map_err(unreadable)?;
        let field = reader.field().clone();
        Ok(Self::chunks(field, reader.collect::<Result<_, _>>().map_err(unreadable)?))
    }

    fn __len__(&self) -> usize {
        self.len()
    }
}

impl Column {
    fn of(array: ArrayRef) -> Self {
        Self::chunks(Field::new("", array.data_type().clone(), true).into(), vec![array])
    }

    fn chunks(field: FieldRef, arrays: Vec<ArrayRef>) -> Self {
        let ends = arrays.iter().scan(0, |end, array| {
            *end += array.len();
            Some(*end)
        });
        Self(Values::Chunks { field, ends: ends.collect(), arrays })
    }

    /// The values of a column that is in one piece.
    fn whole(&self) -> ArrayRef {
        match &self.0 {
            Values::Chunks { arrays, .. } if arrays.len() == 1 => arrays[0].clone(),
            _ => self.array(0..self.len()),
        }
    }

    pub fn len(&self) -> usize {
        match &self.0 {
            Values::Strided(values) => values.len(),
            Values::Chunks { ends, .. } => ends.last().copied().unwrap_or(0),
        }
    }

    pub fn field(&self, name: &str) -> lineal::Result<source::Field> {
        let (field, arrays) = match &self.0 {
            _ if self.as_doubles().is_some() => return Ok(source::Field::default()),
            Values::Strided(values) => (Field::new(name, values.data_type.clone(), true), &[][..]),
            Values::Chunks { field, arrays, .. } => {
                (Field::clone(field).with_name(name), &arrays[..])
            }
        };
        Decoder::field(&Schema::new(vec![field]), 0, arrays.iter().cloned().map(Ok))
    }

    pub fn is_categorical(&self) -> bool {
        let Values::Chunks { field, .. } = &self.0 else { return false };
        matches!(field.data_type(), DataType::Dictionary(..))
    }

    /// The numpy array, if it holds doubles, which need no decoding.
    pub fn as_doubles(&self) -> Option<&Strided> {
        match &self.0 {
            Values::Strided(values) if values.data_type == DataType::Float64 => Some(values),
            _ => None,
        }
    }

    /// Whether its rows are picked out from among other columns' values.
    pub fn is_gathered(&self) -> bool {
        matches!(&self.0, Values::Strided(values) if values.as_doubles().is_none())
    }

    /// Where the piece that holds `row` ends.
    pub fn piece_end(&self, row: usize) -> usize {
        match &self.0 {
            Values::Strided(values) => values.len(),
            Values::Chunks { ends, .. } => ends[ends.partition_point(|&end| end <= row)],
        }
    }

    /// Some rows of one piece.
    pub fn array(&self, rows: Range<usize>) -> ArrayRef {
        match &self.0 {
            Values::Strided(values) => values.array(rows),
            Values::Chunks { arrays, ends, .. } => {
                let piece = ends.partition_point(|&end| end <= rows.start);
                let start = ends[piece] - arrays[piece].len();
                arrays[piece].slice(rows.start - start, rows.len())
            }
        }
    }
}

/// A table's names, its columns and its metadata.
type Streamed = (Vec<String>, Vec<Column>, HashMap<String, String>);

/// Reads a stream of rows to its end.
#[pyfunction]
pub fn read_stream(table: &Bound<'_, PyAny>) -> PyResult<Streamed> {
    let (schema, batches) = record_batches(table)?;
    let column = |(index, field): (usize, &FieldRef)| {
        let arrays = batches.iter().map(|batch| batch.column(index).clone()).collect();
        (field.name().clone(), Column::chunks(field.clone(), arrays))
    };
    let (names, columns) = schema.fields().iter().enumerate().map(column).unzip();
    let metadata = schema.metadata().iter().map(|(key, value)| (key.clone(), value.clone()));
    Ok((names, columns, metadata.collect()))
}

pub fn record_batches(table: &Bound<'_, PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let (mut stream, mut batches) = (RecordBatches::of(table)?, Vec::new());
    // The producer may be running a query.
    while let Some(batch) = table.py().detach(|| stream.next()) {
        table.py().check_signals()?;
        batches.push(batch.map_err(unreadable)?);
    }
    Ok((stream.schema, batches))
}

/// A stream of rows, which can be read on any thread without the interpreter lock.
pub struct RecordBatches {
    reader: ArrayStreamReader,
    schema: SchemaRef,
}

impl RecordBatches {
    pub fn of(table: &Bound<'_, PyAny>) -> PyResult<Self> {
        let reader = ArrayStreamReader::try_new(take_stream(table)?).map_err(unreadable)?;
        let whole = reader.field().clone();
        let DataType::Struct(fields) = whole.data_type() else {
            return Err(unreadable("it is one column, not a table"));
        };
        let fields: Vec<_> = fields.iter().map(|of| Field::clone(of).with_nullable(true)).collect();
        Ok(Self {
            reader,
            schema: Schema::new(fields).with_metadata(whole.metadata().clone()).into(),
        })
    }
}

impl Iterator for RecordBatches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.reader.next()?.and_then(|rows| {
            let count = RecordBatchOptions::new().with_row_count(Some(rows.len()));
            let columns = columns_of(rows.as_struct())?;
            RecordBatch::try_new_with_options(self.schema.clone(), columns, &count)
        }))
    }
}

/// A row that is null is missing in every column, whatever they hold there.
fn columns_of(rows: &StructArray) -> Result<Vec<ArrayRef>, ArrowError> {
    if rows.null_count() == 0 {
        return Ok(rows.columns().to_vec());
    }
    let positions = UInt64Array::new((0..rows.len() as u64).collect(), rows.nulls().cloned());
    arrow_select::take::take_arrays(rows.columns(), &positions, None)
}

#[allow(unsafe_code)]
fn take_stream(exporter: &Bound<'_, PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let capsule = exporter.call_method0(pyo3::intern!(exporter.py(), "__arrow_c_stream__"))?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a stream that its
    // consumer may move out, leaving a released one behind.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr().cast()) })
}
