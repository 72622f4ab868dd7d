//! The ridge in its dual form, which solves an equation for each row and not for each column.

use faer::linalg::solvers::Solve;
use faer::{ColRef, Mat, MatRef, Side};

use crate::base::{Double, add_scaled, dot, largest_eigenvalue, parallel, product, vectorized};
use crate::moments::WORST_ERROR;

/// How many rows a thread multiplies with all the earlier ones at a time.
const STRIP: usize = 48;

/// A ridge for fewer rows than columns. It minimises `Σ w (y - a - x·β)² + penalty ‖β‖²` for each
/// response, as `β = Zᵀ (Z Zᵀ + penalty I)⁻¹ y` for the centred and weighted rows `Z`.
///
/// ```
/// let (predictors, responses) = (&[1.0, 0.0, 0.0, 0.0, 1.0, 0.0], &[4.0, 8.0]);
/// let ridge = lineal::DualRidge { predictors, responses, weights: &[1.0, 1.0], intercept: false };
/// assert_eq!(ridge.solve(3.0, 1), Some(vec![vec![1.0, 2.0, 0.0]]));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct DualRidge<'a> {
    /// The predictors, one row after another.
    pub predictors: &'a [f64],
    /// The responses, likewise.
    pub responses: &'a [f64],
    /// A weight for each row.
    pub weights: &'a [f64],
    /// Whether to fit the intercept `a`.
    pub intercept: bool,
}

impl DualRidge<'_> {
    /// For each response, any intercept and then the slopes. It is `None` if they could have fewer
    /// than 11 digits, or if the rows are not valid: a [`Running`](crate::Running) fit then serves.
    pub fn solve(&self, penalty: f64, threads: usize) -> Option<Vec<Vec<f64>>> {
        let rows = self.weights.len();
        let ((means, predictors), (levels, responses)) =
            (self.centered(self.predictors)?, self.centered(self.responses)?);
        let predictors = MatRef::from_row_major_slice(&predictors, rows, means.len());
        let responses = MatRef::from_row_major_slice(&responses, rows, levels.len());

        let mut kernel = outer_products(predictors, threads);
        let largest = kernel.diagonal().column_vector().norm_max() + penalty;
        // Centring leaves nothing along the roots of the weights. No response has a part there,
        // so filling that direction in changes only the condition number.
        let fill = if self.intercept { largest / self.weights.iter().sum::<f64>() } else { 0.0 };
        let roots = Vec::from_iter(self.weights.iter().map(|weight| weight.sqrt()));
        for row in 0..rows {
            add_scaled(kernel.col_as_slice_mut(row), fill * roots[row], &roots);
            kernel[(row, row)] += penalty;
        }
        let factor = kernel.llt(Side::Upper).ok()?;
        let solved =
            |vector: &[f64]| factor.solve(ColRef::from_slice(vector)).iter().copied().collect();
        let error =
            f64::EPSILON * (rows as f64).sqrt() * largest * largest_eigenvalue(rows, solved);

        let slopes = product(predictors.transpose(), factor.solve(responses).as_ref());
        let estimates = |(response, &level): (usize, &Double)| {
            let slopes = slopes.col_as_slice(response);
            let at_means: Double =
                means.iter().zip(slopes).map(|(&mean, &slope)| mean * slope).sum();
            let intercept = self.intercept.then(|| (level - at_means).value());
            intercept.into_iter().chain(slopes.iter().copied()).collect()
        };
        (error <= WORST_ERROR && largest.is_normal() && slopes.is_all_finite())
            .then(|| levels.iter().enumerate().map(estimates).collect())
    }

    /// The weighted means of a matrix's columns, or zeros without an intercept, and its rows less
    /// those, times the roots of their weights.
    fn centered(&self, matrix: &[f64]) -> Option<(Vec<Double>, Vec<f64>)> {
        let (rows, total) =
            (self.weights.len(), dot(self.weights, self.weights, |weight, _| weight));
        let width =
            matrix.len().checked_div(rows).filter(|&of| of > 0 && of * rows == matrix.len())?;
        let (mut mean, mut left) = (vec![0.0; width], vec![0.0; width]);
        let mut centered = Vec::with_capacity(matrix.len());
        let each = || matrix.chunks(width).zip(self.weights);
        vectorized!({
            if self.intercept {
                each().for_each(|(row, weight)| add_scaled(&mut mean, weight / total, row));
                // A second round finds what rounding left of a large mean.
                for (row, share) in each().map(|(row, weight)| (row, weight / total)) {
                    for ((left, value), mean) in left.iter_mut().zip(row).zip(&mean) {
                        *left += share * (value - mean);
                    }
                }
            }
            for (row, root) in each().map(|(row, weight)| (row, weight.sqrt())) {
                let values = row.iter().zip(&mean).zip(&left);
                centered.extend(values.map(|((value, mean), left)| (value - mean - left) * root));
            }
        });
        let means =
            mean.into_iter().zip(left).map(|(mean, left)| Double::sum(mean, left)).collect();
        (total > 0.0).then_some((means, centered))
    }
}

/// The upper triangle of `Z Zᵀ`.
fn outer_products(rows: MatRef<'_, f64>, threads: usize) -> Mat<f64> {
    let size = rows.nrows();
    // The longest come first, so that the threads end together.
    let strips = (1..=size).rev().step_by(STRIP).map(|end| end.saturating_sub(STRIP)..end);
    let strips = Vec::from_iter(strips);
    let products = parallel::map(threads, &strips, |strip| {
        product(rows.get(..strip.end, ..), rows.get(strip.clone(), ..).transpose())
    });
    let mut all = Mat::zeros(size, size);
    for (strip, products) in strips.into_iter().zip(products) {
        all.get_mut(..strip.end, strip).copy_from(products);
    }
    all
}
