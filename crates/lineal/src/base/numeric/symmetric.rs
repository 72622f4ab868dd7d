//! Small semidefinite matrices that may be singular, by Goodnight's sweep operator.

use faer::MatRef;

use super::{add_scaled, vectorized};

/// Both triangles are kept.
#[derive(Clone, Default)]
pub(crate) struct Symmetric {
    pub size: usize,
    pub entries: Vec<f64>,
}

impl Symmetric {
    pub fn from_fn(size: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let mut entries = Vec::with_capacity(size * size);
        (0..size).for_each(|a| entries.extend((0..size).map(|b| entry(a, b))));
        Self { size, entries }
    }

    pub fn as_ref(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.entries, self.size, self.size)
    }

    pub fn row(&self, at: usize) -> &[f64] {
        &self.entries[at * self.size..][..self.size]
    }

    /// Adds to an entry and to its mirror image.
    pub fn add(&mut self, a: usize, b: usize, value: f64) {
        self.entries[a * self.size + b] += value;
        if a != b {
            self.entries[b * self.size + a] += value;
        }
    }

    /// Eliminates these pivots, the largest first, and returns those that fell under the tolerance.
    /// The other rows and columns are left with their Schur complement.
    pub fn sweep(&mut self, pivots: impl IntoIterator<Item = usize>, tolerance: f64) -> Vec<usize> {
        let (size, entries) = (self.size, &mut self.entries[..]);
        let (mut open, mut own) = (Vec::from_iter(pivots), vec![0.0; size]);
        vectorized!(loop {
            let (mut best, mut largest) = (None, tolerance);
            for (at, &pivot) in open.iter().enumerate() {
                if entries[pivot * (size + 1)] > largest {
                    (best, largest) = (Some(at), entries[pivot * (size + 1)]);
                }
            }
            let Some(pivot) = best.map(|at| open.swap_remove(at)) else { break };
            let inverse = largest.recip();
            own.copy_from_slice(&entries[pivot * size..][..size]);
            for (row, &entry) in entries.chunks_exact_mut(size).zip(&own) {
                let multiple = entry * inverse;
                add_scaled(row, -multiple, &own);
                row[pivot] = multiple;
            }
            let row = &mut entries[pivot * size..][..size];
            row.iter_mut().zip(&own).for_each(|(entry, own)| *entry = own * inverse);
            row[pivot] = -inverse;
        });
        open
    }

    /// Becomes a generalised inverse of itself, and returns a basis of its null space.
    pub fn invert(&mut self, tolerance: f64) -> Vec<Vec<f64>> {
        let (size, left) = (self.size, self.sweep(0..self.size, tolerance));
        let mut null: Vec<Vec<f64>> = left.iter().map(|&at| self.row(at).to_vec()).collect();
        for (direction, &own) in null.iter_mut().zip(&left) {
            left.iter().for_each(|&at| direction[at] = if at == own { -1.0 } else { 0.0 });
            self.entries[own * size..][..size].fill(0.0);
            self.entries[own..].iter_mut().step_by(size).for_each(|entry| *entry = 0.0);
        }
        self.entries.iter_mut().for_each(|entry| *entry = -*entry);
        null
    }

    /// `vᵀM⁻¹v`, or `None` unless it is positive definite.
    pub fn inverse_form(&self, vector: &[f64]) -> Option<f64> {
        let size = self.size;
        let units: Vec<f64> = (0..size).map(|at| self.row(at)[at].sqrt().recip()).collect();
        let mut bordered = Self::from_fn(size + 1, |a, b| match (a.min(b), a.max(b) == size) {
            (_, false) => self.row(a)[b] * units[a] * units[b],
            (at, true) => vector.get(at).map_or(0.0, |entry| entry * units[at]),
        });
        bordered.sweep(0..size, 1e-12).is_empty().then(|| -bordered.row(size)[size])
    }
}

impl From<&faer::Mat<f64>> for Symmetric {
    fn from(matrix: &faer::Mat<f64>) -> Self {
        Self::from_fn(matrix.nrows(), |a, b| matrix[(b, a)])
    }
}
