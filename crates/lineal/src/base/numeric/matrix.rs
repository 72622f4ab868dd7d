//! Dense `f64` matrices, on one thread so that results do not depend on how many there are.

use std::borrow::Cow;

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::mat::AsMatMut;
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use super::{irregular, norm, vectorized};

/// From this many rows and columns, a matrix is worth searching for zeros. Those of a large factor
/// have little else.
pub(crate) const LARGE_MATRIX: usize = 200;
/// A matrix is sparse if at most one entry in so many is not zero.
const SPARSE: usize = 16;

/// A large, sparse matrix's entries, each after its row and column.
fn sparse_entries(matrix: MatRef<'_, f64>) -> Option<Vec<(usize, usize, f64)>> {
    if matrix.nrows().min(matrix.ncols()) < LARGE_MATRIX {
        return None;
    } else if matrix.row_stride() != 1 && matrix.col_stride() == 1 {
        let mut entries = sparse_entries(matrix.transpose())?;
        entries.iter_mut().for_each(|entry| *entry = (entry.1, entry.0, entry.2));
        entries.sort_by_key(|entry| entry.1);
        return Some(entries);
    }
    let (most, mut entries) = (matrix.nrows() * matrix.ncols() / SPARSE, Vec::new());
    for (column, values) in matrix.col_iter().enumerate() {
        let filled = values.iter().enumerate().filter(|(_, value)| **value != 0.0);
        entries.extend(filled.map(|(row, &value)| (row, column, value)));
        if entries.len() > most {
            return None;
        }
    }
    Some(entries)
}

pub(crate) fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    let is_large = left.nrows().min(right.ncols()) >= LARGE_MATRIX;
    let sparse = |matrix| is_large.then(|| sparse_entries(matrix)).flatten();
    if let Some(entries) = sparse(right) {
        // A panel of the left's rows stays in the cache, and its sums in registers.
        const PANEL: usize = 32;
        let mut panel = vec![[0.0; PANEL]; left.ncols()];
        for first in (0..left.nrows()).step_by(PANEL) {
            let height = PANEL.min(left.nrows() - first);
            let packed =
                MatMut::from_column_major_slice_mut(panel.as_flattened_mut(), PANEL, left.ncols());
            packed.subrows_mut(0, height).copy_from(left.subrows(first, height));
            vectorized!(for column in entries.chunk_by(|a, b| a.1 == b.1) {
                let mut sums = [0.0; PANEL];
                for &(inner, _, value) in column {
                    let values = &panel[inner];
                    sums = std::array::from_fn(|at| sums[at] + value * values[at]);
                }
                product.col_as_slice_mut(column[0].1)[first..][..height]
                    .copy_from_slice(&sums[..height]);
            });
        }
    } else if let Some(entries) = sparse(left) {
        for (column, values) in right.col_iter().enumerate() {
            let sums = product.col_as_slice_mut(column);
            entries.iter().for_each(|&(row, inner, value)| sums[row] += value * values[inner]);
        }
    } else {
        matmul(product.as_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
    }
    product
}

/// `L⁻¹B` for a lower triangle `L`.
pub(crate) fn solve_lower(lower: MatRef<'_, f64>, columns: MatRef<'_, f64>) -> Mat<f64> {
    // Inverting takes a third of the work of solving for as many columns.
    if 2 * columns.ncols() > lower.nrows() && sparse_entries(columns).is_some() {
        let mut inverse = Mat::zeros(lower.nrows(), lower.nrows());
        invert_lower_triangular(inverse.as_mut(), lower, Par::Seq);
        return product(inverse.as_ref(), columns);
    }
    let mut solved = columns.to_owned();
    lower.solve_lower_triangular_in_place(&mut solved);
    solved
}

/// Adds `factor` times the outer product of each column with itself.
pub(crate) fn add_gram(
    mut total: impl AsMatMut<T = f64, Rows = usize, Cols = usize>,
    columns: MatRef<'_, f64>,
    factor: f64,
) {
    let mut total = total.as_mat_mut();
    let Some(entries) = sparse_entries(columns) else {
        return matmul(total, Accum::Add, columns, columns.transpose(), factor, Par::Seq);
    };
    // Taken by row, the additions stay within one column of the total at a time.
    let mut by_row = Vec::from_iter(
        entries
            .chunk_by(|a, b| a.1 == b.1)
            .flat_map(|column| column.iter().map(move |own| (own, column))),
    );
    by_row.sort_by_key(|(own, _)| own.0);
    for (&(b, _, of_b), column) in by_row {
        let mut sums = total.as_mut().col_mut(b);
        column.iter().for_each(|&(a, _, of_a)| sums[a] += factor * (of_a * of_b));
    }
}

/// `R` with `RᵀR = matrix` and as few rows as its rank, or `None` if it is not semidefinite.
pub(crate) fn semidefinite_root(matrix: &Mat<f64>) -> Option<Mat<f64>> {
    pivoted_root(matrix).map(|(root, _)| root)
}

/// Orthonormal columns that span the directions in which a semidefinite matrix is under `floor`.
pub(crate) fn null_space(matrix: &Mat<f64>, floor: f64) -> Option<Mat<f64>> {
    let (root, mut pivots) = pivoted_root(matrix)?;
    pivots.truncate(
        (0..pivots.len()).take_while(|&at| root[(at, pivots[at])].powi(2) > floor).count(),
    );
    let free = Vec::from_iter((0..matrix.nrows()).filter(|at| !pivots.contains(at)));
    let columns = |chosen: &[usize]| {
        Mat::from_fn(pivots.len(), chosen.len(), |row, at| root[(row, chosen[at])])
    };
    let (mut solved, mut basis) = (columns(&free), Mat::zeros(matrix.nrows(), free.len()));
    columns(&pivots).solve_upper_triangular_in_place(&mut solved);
    for (column, &own) in free.iter().enumerate() {
        basis[(own, column)] = -1.0;
        pivots
            .iter()
            .enumerate()
            .for_each(|(at, &row)| basis[(row, column)] = solved[(at, column)]);
    }
    Some(if free.is_empty() { basis } else { basis.qr().compute_thin_Q() })
}

/// Cholesky's method, always pivoting on the largest diagonal entry left. The pivots come with it.
fn pivoted_root(matrix: &Mat<f64>) -> Option<(Mat<f64>, Vec<usize>)> {
    const ROUNDING: f64 = 1e-13;
    /// So many rows are taken from the matrix together, as one product.
    const BATCH: usize = 128;
    let size = matrix.nrows();
    let mut left: Vec<f64> = (0..size).map(|index| matrix[(index, index)]).collect();
    let largest = left.iter().fold(0.0, |largest: f64, entry| largest.max(entry.abs()));
    let mut rows: Vec<Vec<f64>> = Vec::new();
    let (mut is_done, mut pivots) = (vec![false; size], Vec::new());
    let (diagonal, mut rest) = (left.clone(), Cow::Borrowed(matrix));
    loop {
        let open = (0..size)
            .filter(|&index| !is_done[index] && left[index] > ROUNDING * diagonal[index].abs());
        let Some(pivot) = open.max_by(|&a, &b| left[a].total_cmp(&left[b])) else { break };
        let taken = rows.len() / BATCH * BATCH;
        if taken == rows.len() && taken > 0 {
            let batch = Mat::from_fn(size, BATCH, |index, at| rows[taken - BATCH + at][index]);
            let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            let (rest, turned) = (rest.to_mut(), batch.transpose());
            triangular::matmul(
                rest,
                lower,
                Accum::Add,
                &batch,
                whole,
                turned,
                whole,
                -1.0,
                Par::Seq,
            );
        }
        let mut row = rest.col_as_slice(pivot).to_vec();
        (0..pivot).filter(|_| taken > 0).for_each(|index| row[index] = rest[(pivot, index)]);
        vectorized!(for earlier in rows[taken..].iter().filter(|earlier| earlier[pivot] != 0.0) {
            let multiple = earlier[pivot];
            row.iter_mut().zip(earlier).for_each(|(entry, above)| *entry -= multiple * above);
        });
        let root = left[pivot].sqrt();
        for index in 0..size {
            // What rounding leaves in an exhausted direction must not be blown up by a tiny pivot.
            let is_rounding =
                row[index].abs() <= ROUNDING * (diagonal[index] * diagonal[pivot]).abs().sqrt();
            row[index] = if is_done[index] || is_rounding { 0.0 } else { row[index] / root };
            left[index] -= row[index] * row[index];
        }
        is_done[pivot] = true;
        rows.push(row);
        pivots.push(pivot);
    }
    let is_semidefinite = left.iter().all(|&left| left >= -1e-9 * largest.max(1.0));
    is_semidefinite
        .then(|| (Mat::from_fn(rows.len(), size, |row, column| rows[row][column]), pivots))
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
