//! Dense `f64` matrices, on one thread so that results do not depend on how many there are.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};

use super::{irregular, norm, vectorized};

pub(crate) fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    matmul(product.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
    product
}

/// Adds `factor` times the outer product of each column with itself.
pub(crate) fn add_gram(total: &mut Mat<f64>, columns: MatRef<'_, f64>, factor: f64) {
    matmul(total.as_mut(), Accum::Add, columns, columns.transpose(), factor, Par::Seq);
}

/// `R` with `RᵀR = matrix` and as few rows as its rank, or `None` if it is not semidefinite.
/// This is Cholesky's method, always pivoting on the largest diagonal entry left.
pub(crate) fn semidefinite_root(matrix: &Mat<f64>) -> Option<Mat<f64>> {
    const ROUNDING: f64 = 1e-13;
    let size = matrix.nrows();
    let mut left: Vec<f64> = (0..size).map(|index| matrix[(index, index)]).collect();
    let largest = left.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
    let mut rows: Vec<Vec<f64>> = Vec::new();
    let mut is_done = vec![false; size];
    loop {
        let open = (0..size).filter(|&index| {
            !is_done[index] && left[index] > ROUNDING * matrix[(index, index)].abs()
        });
        let Some(pivot) = open.max_by(|&a, &b| left[a].total_cmp(&left[b])) else { break };
        let mut row = matrix.col_as_slice(pivot).to_vec();
        vectorized!(for earlier in rows.iter().filter(|earlier| earlier[pivot] != 0.0) {
            let multiple = earlier[pivot];
            row.iter_mut().zip(earlier).for_each(|(entry, above)| *entry -= multiple * above);
        });
        let root = left[pivot].sqrt();
        for index in 0..size {
            // What rounding leaves in an exhausted direction must not be blown up by a tiny pivot.
            let is_rounding = row[index].abs()
                <= ROUNDING * (matrix[(index, index)] * matrix[(pivot, pivot)]).abs().sqrt();
            row[index] = if is_done[index] || is_rounding { 0.0 } else { row[index] / root };
            left[index] -= row[index] * row[index];
        }
        is_done[pivot] = true;
        rows.push(row);
    }
    let is_semidefinite = left.iter().all(|&left| left >= -1e-9 * largest.max(1.0));
    is_semidefinite.then(|| Mat::from_fn(rows.len(), size, |row, column| rows[row][column]))
}

/// A root of the symmetric matrix with its negative eigenvalues set to zero.
pub(crate) fn positive_part(matrix: &Mat<f64>) -> Option<Mat<f64>> {
    let eigen = matrix.self_adjoint_eigen(Side::Lower).ok()?;
    Some(Mat::from_fn(matrix.nrows(), matrix.nrows(), |row, column| {
        eigen.S()[row].max(0.0).sqrt() * eigen.U()[(column, row)]
    }))
}

/// A symmetric matrix with a function applied to its eigenvalues. NaN if it has any such entry.
pub(crate) fn spectral(matrix: &Mat<f64>, function: impl Fn(f64) -> f64) -> Mat<f64> {
    let size = matrix.nrows();
    if size == 1 {
        return Mat::from_fn(1, 1, |_, _| function(matrix[(0, 0)]));
    }
    let Ok(eigen) = matrix.self_adjoint_eigen(Side::Lower) else {
        return Mat::from_fn(size, size, |_, _| f64::NAN);
    };
    let values: Vec<f64> = (0..size).map(|at| function(eigen.S()[at])).collect();
    let scaled = Mat::from_fn(size, size, |row, at| eigen.U()[(row, at)] * values[at]);
    product(scaled.as_ref(), eigen.U().transpose())
}

/// The largest eigenvalue of a semidefinite matrix, given how to multiply by it, to within a small
/// factor. This is the power method.
pub(crate) fn largest_eigenvalue(size: usize, times: impl Fn(&[f64]) -> Vec<f64>) -> f64 {
    const STEPS: usize = 8;
    let mut vector = Vec::from_iter((0..size as u64).map(|at| irregular(at) - 1.5));
    for _ in 0..STEPS {
        let length = norm(&vector);
        vector.iter_mut().for_each(|entry| *entry /= length);
        vector = times(&vector);
    }
    if vector.iter().all(|entry| entry.is_finite()) { norm(&vector) } else { f64::INFINITY }
}

/// `AᵀMA`.
pub(crate) fn congruent(matrix: MatRef<'_, f64>, by: MatRef<'_, f64>) -> Mat<f64> {
    product(by.transpose(), product(matrix, by).as_ref())
}
