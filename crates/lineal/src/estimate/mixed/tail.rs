//! The dense part of the equations: crossed effects, then the predictors and the response.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::{Mat, MatMut, MatRef, Par};

use super::tier::Tier;
use crate::base::{Real, add_gram, sum_over, vectorized};

/// Up to this size, plain loops are quicker than blocked ones.
const SMALL: usize = 16;

/// The lower triangle of a symmetric matrix, by column.
#[derive(Default)]
pub(super) struct Tail<T> {
    size: usize,
    entries: Vec<T>,
}

impl<T: Real> Tail<T> {
    pub fn clear(&mut self, size: usize) {
        self.size = size;
        self.entries.clear();
        self.entries.resize(size * size, T::default());
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[T] {
        &self.entries[column * self.size..][..self.size]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [T] {
        &mut self.entries[column * self.size..][..self.size]
    }

    pub fn add(&mut self, row: usize, column: usize, value: T) {
        let entry = &mut self.column_mut(column)[row];
        *entry = *entry + value;
    }

    /// Takes the outer product of each of some rows from the last rows and columns.
    pub fn subtract_from_corner(&mut self, rows: &mut [T], width: usize) {
        let (size, first) = (self.size, self.size - width);
        if let Some((entries, rows)) = T::as_f64s(&mut self.entries).zip(T::as_f64s(rows)) {
            let taken = MatRef::from_column_major_slice(rows, width, rows.len() / width);
            let all = MatMut::from_column_major_slice_mut(entries, size, size);
            let corner = all.submatrix_mut(first, first, width, width);
            return add_gram(corner, taken, -1.0);
        }
        vectorized!(for row in rows.chunks_exact(width) {
            for at in 0..width {
                subtract(&mut self.column_mut(first + at)[first + at..], row[at], &row[at..]);
            }
        });
    }

    /// Multiplies a tier's rows and columns by `Λ'` and `Λ`.
    pub fn scale(&mut self, tier: Tier, root: &Mat<f64>) {
        let (size, height) = (tier.size, self.size);
        for first in tier.firsts() {
            for (row, column) in (0..size).flat_map(|row| (0..row).map(move |at| (row, at))) {
                self.column_mut(first + row)[first + column] =
                    self.column(first + column)[first + row];
            }
            for column in 0..size {
                let (this, later) = self.entries[(first + column) * height..].split_at_mut(height);
                let this = &mut this[first..];
                let own = root[(column, column)];
                this.iter_mut().for_each(|value| *value = *value * own);
                for (row, other) in (column + 1..size).zip(later.chunks_exact(height)) {
                    subtract(this, T::from(-root[(row, column)]), &other[first..]);
                }
            }
        }
        for column in 0..tier.end() {
            let first = tier.start + column.saturating_sub(tier.start) / size * size;
            let values = &mut self.column_mut(column)[first..tier.end()];
            if size == 1 {
                let own = root[(0, 0)];
                values.iter_mut().for_each(|value| *value = *value * own);
                continue;
            }
            for level in values.chunks_exact_mut(size) {
                for row in 0..size {
                    level[row] = sum_over(row..size, |later| level[later] * root[(later, row)]);
                }
            }
        }
    }

    /// Replaces it by its Cholesky factor, if it is positive definite.
    pub fn factor(&mut self) -> Option<()> {
        let size = self.size;
        if let Some(entries) = T::as_f64s(&mut self.entries).filter(|_| size > SMALL) {
            let matrix = MatMut::from_column_major_slice_mut(entries, size, size);
            let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(
                size,
                Par::Seq,
                Default::default(),
            ));
            let stack = MemStack::new(&mut scratch);
            return cholesky_in_place(
                matrix,
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            )
            .ok()
            .map(drop);
        }
        vectorized!({
            for at in 0..size {
                let (earlier, this) = self.entries.split_at_mut(at * size);
                let this = &mut this[at..size];
                for column in earlier.chunks_exact(size) {
                    subtract(this, column[at], &column[at..]);
                }
                let scale = (this[0].value() > 0.0).then(|| this[0].sqrt().recip())?;
                this.iter_mut().for_each(|value| *value = *value * scale);
            }
            Some(())
        })
    }
}

/// `target -= factor * values`
#[inline(always)]
pub(super) fn subtract<T: Real>(target: &mut [T], factor: T, values: &[T]) {
    for (target, &value) in target.iter_mut().zip(values) {
        *target = *target - factor * value;
    }
}
