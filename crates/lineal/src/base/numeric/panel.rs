//! One block of rows, laid out for the kernel.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{BLOCK_ROWS, dot, vectorized};

/// Columns are padded with zeros to a multiple of two of the widest vectors.
const PADDING: usize = 16;
/// A little under the root of 2^53, below which `f64` holds every whole number.
const LARGEST_WHOLE_NORM: f64 = 9e7;
/// The product of any two of these is exact.
const TENS: [f64; 12] = [1e11, 1e10, 1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1.0];

/// Maps `x` to `(x - origin) * scale`. The scale is a power of two, so it rounds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shift {
    pub origin: f64,
    pub scale: f64,
}

impl Shift {
    pub const NONE: Self = Self { origin: 0.0, scale: 1.0 };

    /// The power of two that brings `magnitude` near 1, if its square would be unsafe.
    pub fn scale_for(magnitude: f64) -> f64 {
        match magnitude.log2().floor() {
            exponent if exponent.abs() < 100.0 || magnitude == 0.0 => 1.0,
            exponent => 2f64.powi(-exponent.clamp(-1000.0, 1000.0) as i32),
        }
    }
}

#[derive(Clone, Debug)]
#[repr(align(64))]
pub(super) struct Aligned(pub [f64; BLOCK_ROWS]);

#[derive(Clone, Debug, Default)]
pub(crate) struct Panel {
    pub(super) columns: Vec<Aligned>,
    pub(super) norms: Vec<f64>,
    /// What each column has been multiplied by, padded with ones. Empty if none has.
    pub(super) tens: Vec<f64>,
    /// For each column, whether plain products serve for it.
    plain: Vec<bool>,
    pub(super) rows: usize,
}

impl Panel {
    /// Prepares for a block of this size, whose columns must then all be loaded.
    pub fn reset(&mut self, columns: usize, rows: usize) {
        self.columns.resize(columns, Aligned([0.0; BLOCK_ROWS]));
        self.norms.resize(columns, 0.0);
        self.tens.clear();
        self.plain.clear();
        self.rows = rows;
    }

    /// Sets a column to the shifted `values`, each times its row's `multiplier`.
    pub fn load(&mut self, column: usize, values: &[f64], shift: Shift, factors: Option<&[f64]>) {
        let rows = self.padded_rows();
        let padded = &mut self.columns[column].0[..rows];
        self.norms[column] = vectorized!({
            let (target, padding) = padded.split_at_mut(self.rows);
            if !padding.is_empty() {
                padding.fill(0.0);
            }
            for (target, value) in target.iter_mut().zip(values) {
                *target = (value - shift.origin) * shift.scale;
            }
            for (target, multiplier) in target.iter_mut().zip(factors.unwrap_or_default()) {
                *target *= multiplier;
            }
            length(padded)
        });
    }

    /// Multiplies each column of short decimals by a power of ten that makes it whole, so that its
    /// products are exact in plain `f64`. The sums are then those of the decimals themselves, not
    /// of their nearest `f64`, and must not be mixed with other sums over the same rows.
    pub fn make_whole(&mut self) {
        let rows = self.padded_rows();
        for (column, norm) in self.columns.iter_mut().zip(&mut self.norms) {
            let ten = TENS.into_iter().find(|ten| *norm * ten <= LARGEST_WHOLE_NORM);
            let ten = ten.filter(|&ten| multiply_if_whole(&mut column.0[..rows], ten));
            *norm *= ten.unwrap_or(1.0);
            self.tens.push(ten.unwrap_or(1.0));
            self.plain.push(ten.is_some());
        }
        self.tens.extend([1.0; PADDING]);
        if self.tens.iter().all(|&ten| ten == 1.0) {
            self.tens.clear();
        }
    }

    /// For each of the first columns, a multiple of the very first that is near its mean. It has
    /// few bits, so that the products of small whole numbers stay exact.
    pub(super) fn centers(&self, columns: usize) -> Vec<f64> {
        let (constant, length) = (self.column(0), self.norms[0]);
        let center = |column: usize| {
            let values = self.column(column);
            let mean = dot(values, constant, |value, one| value * one) / length / length;
            let squares = dot(values, constant, |value, one| (value - mean * one).powi(2));
            let step = (squares.sqrt() / length).log2().floor().exp2();
            if step.is_normal() { (mean / step).round() * step } else { mean }
        };
        std::iter::once(0.0).chain((1..columns).map(center)).collect()
    }

    /// Takes such multiples from the columns, whose products are then to be rounded.
    pub(super) fn center(&mut self, origins: &[f64]) {
        let rows = self.padded_rows();
        let (constant, others) = self.columns.split_at_mut(1);
        for ((column, norm), &origin) in
            others.iter_mut().zip(&mut self.norms[1..]).zip(&origins[1..])
        {
            if origin != 0.0 {
                *norm = vectorized!({
                    for (value, one) in column.0[..rows].iter_mut().zip(&constant[0].0) {
                        *value = one.mul_add(-origin, *value);
                    }
                    length(&column.0[..rows])
                });
            }
        }
        self.plain.resize(origins.len(), true);
    }

    /// Each row's entries among the first columns, if at most one in sixteen is not zero.
    pub(super) fn sparse_rows(&self, columns: usize) -> Option<Vec<Vec<(usize, f64)>>> {
        let mut room = columns * self.rows / 16;
        for values in (0..columns).map(|column| self.column(column)) {
            room =
                room.checked_sub(dot(values, values, |value, _| f64::from(value != 0.0)) as usize)?;
        }
        let mut rows = vec![Vec::new(); self.rows];
        for column in (0..columns).filter(|&column| self.norms[column] != 0.0) {
            let filled = rows.iter_mut().zip(self.column(column)).filter(|of| *of.1 != 0.0);
            filled.for_each(|(row, &value)| row.push((column, value)));
        }
        Some(rows)
    }

    /// The rows with their padding. The bound lets the compiler drop its checks of indices.
    #[inline(always)]
    pub(super) fn padded_rows(&self) -> usize {
        self.rows.next_multiple_of(PADDING).min(BLOCK_ROWS)
    }

    #[inline(always)]
    pub(super) fn is_plain(&self, columns: Range<usize>) -> bool {
        self.plain.get(columns).is_some_and(|plain| !plain.contains(&false))
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.columns[column].0[..self.rows]
    }
}

/// The Euclidean length of a padded column.
#[inline(always)]
fn length(values: &[f64]) -> f64 {
    let mut squares = [0.0; PADDING];
    for chunk in values.as_chunks::<PADDING>().0 {
        squares = std::array::from_fn(|lane| squares[lane] + chunk[lane] * chunk[lane]);
    }
    squares.iter().sum::<f64>().sqrt()
}

/// Multiplies the values by `ten` if each is then whole, but for its own rounding to `f64`.
fn multiply_if_whole(values: &mut [f64], ten: f64) -> bool {
    const ROUNDING: f64 = f64::EPSILON / 2.0;
    vectorized!({
        for chunk in values.as_chunks::<PADDING>().0 {
            let mut is_whole = true;
            for value in chunk {
                let whole = (value * ten).round_ties_even();
                is_whole &= value.mul_add(ten, -whole).abs() <= ROUNDING * whole.abs();
            }
            if !is_whole {
                return false;
            }
        }
        for value in values {
            *value = (*value * ten).round_ties_even();
        }
        true
    })
}
