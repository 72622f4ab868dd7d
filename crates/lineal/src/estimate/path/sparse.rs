//! Cross-products of centred indicators, as a sparse matrix less one outer product.

use faer::MatRef;

use crate::base::{LARGE_MATRIX, add_scaled, dot, norm};

/// Conjugate gradients stop when this share of the residual is left, or give up after so many steps.
const TOLERANCE: f64 = 1e-12;
const MOST_STEPS: usize = 300;

/// The cross-products are `rows - common commonᵀ`.
pub(super) struct SparseGram {
    pub rows: Vec<Vec<(u32, f64)>>,
    /// What centring took from each column.
    pub common: Vec<f64>,
}

impl SparseGram {
    /// `None` unless the matrix is large, and few entries are left of it.
    pub fn new(gram: MatRef<'_, f64>, common: Vec<f64>) -> Option<Self> {
        let (size, mut count) = (common.len(), 0);
        let row = |a: usize| {
            let left = |(b, &entry): (usize, &f64)| {
                let left = entry + common[a] * common[b];
                (left.abs() > 16.0 * f64::EPSILON * entry.abs()).then_some((b as u32, left))
            };
            let row = Vec::from_iter(gram.col(a).iter().enumerate().filter_map(left));
            count += row.len();
            (16 * count <= size * size).then_some(row)
        };
        let rows = (size >= LARGE_MATRIX).then(|| (0..size).map(row).collect::<Option<_>>())??;
        Some(Self { rows, common })
    }

    fn times(&self, vector: &[f64]) -> Vec<f64> {
        let shared = dot(&self.common, vector, |a, b| a * b);
        let entry = |(row, common): (&Vec<(u32, f64)>, &f64)| {
            row.iter().map(|&(at, value)| value * vector[at as usize]).sum::<f64>()
                - common * shared
        };
        self.rows.iter().zip(&self.common).map(entry).collect()
    }

    /// Solves the equations of the `active` coordinates, each with its ridge, by conjugate gradients.
    pub fn solve(&self, active: &[usize], ridges: &[f64], right: &[f64]) -> Option<Vec<f64>> {
        let (mut solution, mut whole) = (vec![0.0; active.len()], vec![0.0; self.rows.len()]);
        let (mut left, mut direction, goal) =
            (right.to_vec(), right.to_vec(), TOLERANCE * norm(right));
        let mut squares = dot(&left, &left, |a, b| a * b);
        for _ in 0..MOST_STEPS {
            if squares.sqrt() <= goal {
                return Some(solution);
            }
            active.iter().zip(&direction).for_each(|(&at, &value)| whole[at] = value);
            let product = self.times(&whole);
            let moved = Vec::from_iter(
                active.iter().zip(ridges).map(|(&at, ridge)| product[at] + ridge * whole[at]),
            );
            let length =
                Some(squares / dot(&direction, &moved, |a, b| a * b)).filter(|&of| of > 0.0)?;
            add_scaled(&mut solution, length, &direction);
            add_scaled(&mut left, -length, &moved);
            let before = std::mem::replace(&mut squares, dot(&left, &left, |a, b| a * b));
            direction
                .iter_mut()
                .zip(&left)
                .for_each(|(of, left)| *of = left + squares / before * *of);
        }
        None
    }
}
