//! A one-dimensional numpy array, read where it lies.
//!
//! It is read without the interpreter lock, so nothing stops Python from changing it meanwhile.
//! The caller must not: a write is a data race and a resize may free it, both undefined behaviour.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, PrimitiveArray, downcast_primitive};
use arrow_schema::DataType;
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::errors::unreadable;

/// Values at equal distances in memory: a whole array, or one column of a matrix of any layout.
pub struct Strided {
    first: *const u8,
    stride: isize,
    len: usize,
    item_size: usize,
    pub data_type: DataType,
    _owner: Py<PyUntypedArray>,
}

// SAFETY: `_owner` keeps the memory alive, we only read it, and the caller must not change it.
unsafe impl Send for Strided {}
// SAFETY: as above.
unsafe impl Sync for Strided {}

impl Strided {
    pub fn new(array: &Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        Self::first_column(array, 1)
    }

    /// Each column of a matrix.
    pub fn columns(matrix: &Bound<'_, PyUntypedArray>) -> PyResult<Vec<Self>> {
        let column = Self::first_column(matrix, 2)?;
        let moved = |at: usize| Self {
            first: column.first.wrapping_offset(at as isize * matrix.strides()[1]),
            data_type: column.data_type.clone(),
            _owner: matrix.clone().unbind(),
            ..column
        };
        Ok((0..matrix.shape()[1]).map(moved).collect())
    }

    fn first_column(array: &Bound<'_, PyUntypedArray>, dimensions: usize) -> PyResult<Self> {
        use DataType::*;
        let dtype = array.dtype();
        let is_plain = array.ndim() == dimensions && dtype.is_native_byteorder() != Some(false);
        let data_type = match (is_plain.then(|| dtype.kind()), dtype.itemsize()) {
            (Some(b'b'), 1) => Boolean,
            (Some(b'i'), size @ (1 | 2 | 4 | 8)) => {
                [Int8, Int16, Int32, Int64][size.ilog2() as usize].clone()
            }
            (Some(b'u'), size @ (1 | 2 | 4 | 8)) => {
                [UInt8, UInt16, UInt32, UInt64][size.ilog2() as usize].clone()
            }
            (Some(b'f'), 2) => Float16,
            (Some(b'f'), 4) => Float32,
            (Some(b'f'), 8) => Float64,
            _ => return Err(unreadable(format!("it holds {dtype}, which a model cannot use"))),
        };
        Ok(Self {
            // SAFETY: the pointer is to a live array object, and the interpreter lock is held.
            first: unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.cast(),
            stride: array.strides()[0],
            len: array.shape()[0],
            item_size: dtype.itemsize(),
            data_type,
            _owner: array.clone().unbind(),
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// `T` is a number type of the array's size, for which any bits are a value.
    fn values<T: Copy>(&self, rows: Range<usize>) -> impl ExactSizeIterator<Item = T> {
        assert!(rows.end <= self.len && size_of::<T>() == self.item_size);
        let (first, stride) = (self.first, self.stride);
        // SAFETY: every row below the length has a whole item here, which the caller must not change.
        rows.map(move |row| unsafe {
            first.offset(row as isize * stride).cast::<T>().read_unaligned()
        })
    }

    /// All the values, if they are doubles that lie side by side.
    pub fn as_doubles(&self) -> Option<&[f64]> {
        let first = self.first.cast::<f64>();
        let is_slice = self.data_type == DataType::Float64 && self.stride == 8 && self.len > 0;
        // SAFETY: `self` keeps these `len` aligned doubles alive, and the caller must not change them.
        (is_slice && first.is_aligned())
            .then(|| unsafe { std::slice::from_raw_parts(first, self.len) })
    }

    /// Some rows of an array of doubles: in place if they can be, and otherwise in `buffer`.
    pub fn doubles<'a>(&'a self, rows: Range<usize>, buffer: &'a mut Vec<f64>) -> &'a [f64] {
        if let Some(all) = self.as_doubles() {
            return &all[rows];
        }
        buffer.clear();
        buffer.extend(self.values::<f64>(rows));
        buffer
    }

    /// A copy of some rows.
    pub fn array(&self, rows: Range<usize>) -> ArrayRef {
        macro_rules! copy {
            ($type:ty) => {
                Arc::new(PrimitiveArray::<$type>::from_iter_values(self.values(rows)))
            };
        }
        downcast_primitive! {
            &self.data_type => (copy),
            _ => {
                let truths: Vec<bool> = self.values::<u8>(rows).map(|byte| byte != 0).collect();
                Arc::new(BooleanArray::from(truths))
            }
        }
    }
}
