//! The ridge on a sparse matrix by conjugate gradients, which forms no cross-products.

use std::ops::Range;

use super::pace::Pace;
use crate::base::{Double, add_all, add_scaled, dot, norm, parallel, vectorized};
use crate::moments::WORST_ERROR;
use crate::source::SparseRows;

/// However much the cross-products would cost, it takes no more passes over the rows than this.
const MOST_PASSES: f64 = 500.0;
/// How often it starts from a residual found afresh. Rounding is all that is left after that.
const ROUNDS: usize = 3;
/// Less work than this is not worth another part, nor more parts than this their sums.
const WORK_PER_PART: usize = 1 << 18;
const MOST_PARTS: usize = 8;

/// A ridge for many sparse columns. It minimises `Σ w (y - a - x·β)² + penalty ‖β‖²`, in a few
/// passes over the entries.
///
/// ```
/// use lineal::{SparseRidge, source::SparseRows};
///
/// let matrix = SparseRows { starts: &[0, 1, 2], columns: &[0, 1], values: &[1.0, 1.0] };
/// let (response, weights) = (&[4.0, 8.0], &[1.0, 1.0]);
/// let ridge = SparseRidge { matrix, width: 3, response, weights, intercept: false };
/// assert_eq!(ridge.solve(3.0, 1), Some(vec![1.0, 2.0, 0.0]));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SparseRidge<'a> {
    /// The predictors.
    pub matrix: SparseRows<'a>,
    /// How many there are.
    pub width: usize,
    /// The response.
    pub response: &'a [f64],
    /// A weight for each row.
    pub weights: &'a [f64],
    /// Whether to fit the intercept `a`.
    pub intercept: bool,
}

/// `(XᵀWX + penalty I) β = XᵀWy`, with the columns and the response less their means.
struct Equations<'a> {
    rows: SparseRidge<'a>,
    penalty: f64,
    /// Zeros without an intercept.
    means: Vec<f64>,
    level: f64,
    /// Whether every entry is 1, so that the values need not be read.
    has_only_ones: bool,
    /// They do not depend on the threads, so neither does any sum.
    parts: Vec<Range<usize>>,
    threads: usize,
}

impl SparseRidge<'_> {
    /// Any intercept and then the slopes. It is `None` if 11 digits cannot be shown, if they would
    /// take longer than the cross-products, or if the rows are not valid: a
    /// [`Running`](crate::Running) fit then serves.
    pub fn solve(&self, penalty: f64, threads: usize) -> Option<Vec<f64>> {
        let (total, rows) = (dot(self.weights, self.weights, |of, _| of), self.response.len());
        let is_valid = total.is_normal()
            && penalty > 0.0
            && self.matrix.is_within(self.width)
            && [self.matrix.len(), self.weights.len()] == [rows; 2]
            && self.weights.iter().all(|&weight| weight >= 0.0);
        let (equations, scales) =
            is_valid.then(|| Equations::new(*self, total, penalty, threads))??;
        let (mut slopes, mut pace) = (vec![0.0; self.width], Pace::new(self.budget()));
        let mut first = None;
        for _ in 0..ROUNDS {
            let (residual, left) = equations.residual(&slopes, 1.0);
            let length = norm(&residual);
            if !residual.iter().all(|entry| entry.is_finite()) {
                break;
            }
            if length <= equations.allowed(&slopes) {
                let terms = equations.means.iter().zip(&slopes);
                let at_means: Double = terms.map(|(&a, &b)| Double::product(a, b)).sum();
                let intercept = (Double::sum(equations.level, left / total) - at_means).value();
                return Some(
                    self.intercept.then_some(intercept).into_iter().chain(slopes).collect(),
                );
            }
            let first = *first.get_or_insert(length);
            equations.descend(&mut slopes, residual, &scales, |length| {
                pace.spend(1);
                pace.is_behind(length / first)
            })?;
        }
        None
    }

    /// What a pass costs, in entries.
    fn work(&self) -> usize {
        self.matrix.values.len() + 3 * (self.response.len() + self.width)
    }

    /// How many passes cost as much as summing, arranging and factorising the cross-products.
    fn budget(&self) -> f64 {
        let [entries, rows, width] =
            [self.matrix.values.len(), self.response.len(), self.width].map(|of| of as f64);
        let cost = 2.0 * entries * entries / rows + (25.0 + width / 60.0) * width * width;
        (cost / self.work() as f64).min(MOST_PASSES)
    }
}

impl<'a> Equations<'a> {
    /// They come with a scale for each unknown, which evens out the diagonal. It is `None` if
    /// rounding the solution to `f64` could leave a longer residual than is allowed.
    fn new(
        rows: SparseRidge<'a>,
        total: f64,
        penalty: f64,
        threads: usize,
    ) -> Option<(Self, Vec<f64>)> {
        let SparseRidge { matrix, width, response, weights, intercept } = rows;
        let count = (rows.work() / WORK_PER_PART.max(8 * width)).clamp(1, MOST_PARTS);
        let edge = |part: usize| response.len() * part / count;
        let parts = (0..count).map(|part| edge(part)..edge(part + 1)).collect();
        let share = if intercept { total.recip() } else { 0.0 };
        let level = share * dot(response, weights, |value, weight| value * weight);
        let has_only_ones = matrix
            .values
            .chunks(1 << 12)
            .all(|run| vectorized!(run.iter().fold(true, |all, &value| all & (value == 1.0))));
        let mut equations =
            Self { rows, penalty, means: Vec::new(), level, has_only_ones, parts, threads };
        let sums = equations.sum(2 * width, |sums, rows| {
            let sums = sums.as_chunks_mut().0;
            for (row, weight) in rows.clone().zip(&weights[rows]) {
                let (columns, values) = matrix.row(row);
                for (&column, value) in columns.iter().zip(values) {
                    let [sum, squares] = sums[column as usize];
                    sums[column as usize] =
                        [sum + value * weight, squares + value * value * weight];
                }
            }
            0.0
        });
        let sums = sums.0.as_chunks().0;
        equations.means = sums.iter().map(|[sum, _]| share * sum).collect();
        let entry = |[sum, squares]: &[f64; 2]| penalty + (squares - share * sum * sum).max(0.0);
        let mut scales = Vec::from_iter(sums.iter().map(|sums| entry(sums).recip()));
        // Scaling stirs up the directions in which only the penalty acts, as with a full set of
        // indicators. That costs more steps than it saves if the diagonal is nearly even.
        let least = scales.iter().copied().fold(f64::INFINITY, f64::min);
        if scales.iter().all(|&scale| scale < 2.0 * least) {
            scales.fill(1.0);
        }
        (f64::EPSILON / 4.0 <= WORST_ERROR * penalty * least).then_some((equations, scales))
    }

    /// What `add` leaves in `length` sums over all the parts, and the total of what it returns.
    fn sum(
        &self,
        length: usize,
        add: impl Fn(&mut [f64], Range<usize>) -> f64 + Sync,
    ) -> (Vec<f64>, f64) {
        let parts = parallel::map(self.threads, &self.parts, |rows| {
            let mut sums = vec![0.0; length];
            let total = add(&mut sums, rows.clone());
            (sums, total)
        });
        let mut sums = vec![0.0; length];
        parts.iter().for_each(|part| add_all(&mut sums, &part.0));
        (sums, parts.iter().map(|part| part.1).sum())
    }

    /// So many `times` the right side, less the left, and the weighted sum of the rows' residuals.
    fn residual(&self, slopes: &[f64], times: f64) -> (Vec<f64>, f64) {
        let (mut sums, total) = self.sum(slopes.len(), |sums, rows| match self.has_only_ones {
            true => self.add_pulls(sums, rows, (slopes, times), |_| 1.0),
            false => self.add_pulls(sums, rows, (slopes, times), |value| *value),
        });
        add_scaled(&mut sums, -total, &self.means);
        add_scaled(&mut sums, -self.penalty, slopes);
        (sums, total)
    }

    /// Adds each column's products with the weighted residuals of some rows, and returns their sum.
    #[inline(never)]
    fn add_pulls(
        &self,
        sums: &mut [f64],
        rows: Range<usize>,
        (slopes, times): (&[f64], f64),
        read: impl Fn(&f64) -> f64,
    ) -> f64 {
        let SparseRidge { matrix, response, weights, .. } = self.rows;
        let (at_means, level) = (dot(&self.means, slopes, |a, b| a * b), self.level);
        let (sums, mut total) = (&mut sums[..slopes.len()], 0.0);
        let targets = response[rows.clone()].iter().zip(&weights[rows.clone()]);
        for (&[start, end], (value, weight)) in
            matrix.starts[rows.start..].array_windows().zip(targets)
        {
            let entries = || {
                let columns = matrix.columns[start..end].iter().map(|&column| column as usize);
                columns.zip(matrix.values[start..end].iter().map(&read))
            };
            let fitted =
                entries().fold(-at_means, |sum, (column, entry)| sum + entry * slopes[column]);
            let left = weight * (times * (value - level) - fitted);
            entries().for_each(|(column, entry)| sums[column] += entry * left);
            total += left;
        }
        total
    }

    /// The longest residual that shows 11 digits: no eigenvalue is less than the penalty.
    fn allowed(&self, slopes: &[f64]) -> f64 {
        WORST_ERROR * self.penalty * norm(slopes)
    }

    /// Takes steps until the residual that they carry along is well within what is allowed.
    fn descend(
        &self,
        slopes: &mut [f64],
        mut residual: Vec<f64>,
        scales: &[f64],
        mut gives_up: impl FnMut(f64) -> bool,
    ) -> Option<()> {
        let (mut direction, mut before) = (vec![0.0; slopes.len()], f64::INFINITY);
        loop {
            let squares = dot(&residual, scales, |entry, scale| entry * entry * scale);
            for ((direction, entry), scale) in direction.iter_mut().zip(&residual).zip(scales) {
                *direction = entry * scale + squares / before * *direction;
            }
            let (change, _) = self.residual(&direction, 0.0);
            let step = -squares / dot(&direction, &change, |a, b| a * b);
            add_scaled(slopes, step, &direction);
            add_scaled(&mut residual, step, &change);
            let length = norm(&residual);
            if !step.is_normal() || gives_up(length) {
                return None;
            } else if length <= 0.5 * self.allowed(slopes) {
                return Some(());
            }
            before = squares;
        }
    }
}
