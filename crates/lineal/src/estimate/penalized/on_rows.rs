//! The lasso by coordinate descent on the residuals themselves, which forms no cross-products.

use std::array::from_fn;

use pulp::{Arch, Simd, WithSimd};

use super::pace::Pace;
use super::solver::{SETTLED, coordinate, settling_size};
use crate::base::{Double, all_finite, dot, parallel};

/// All the cross-products cost as much as a sweep for every so many columns.
const COLUMNS_PER_SWEEP: f64 = 32.0;
/// Descent is allowed so many, however few the columns.
const LEAST_SWEEPS: f64 = 16.0;
/// The columns at zero are looked at again when the moves have shrunk to this share.
const RECHECK: f64 = 1e-6;
/// The same if some have just come into play, as more are then likely to follow.
const RECHECK_SOON: f64 = 0.3;
/// The rounding of a mean would show in a column that varies by less than this share of it.
const LEAST_VARIATION: f64 = 1e-7;
/// So many slopes move at once, as one visit to the residuals costs about as much as their columns.
/// That is as good as in turn unless they are correlated, and has the same solution.
const TOGETHER: usize = 4;
/// About so many values are worth handing to a thread.
const VALUES_PER_TASK: usize = 1 << 18;

/// A lasso for many columns that are little correlated. It minimises
/// `Σ w (y - a - x·β)² / 2 Σ w + penalty ‖β‖₁`, in a few sweeps over the columns.
///
/// ```
/// let (predictors, response) = (&[1.0, 0.0, 0.0, 1.0], &[4.0, 1.0]);
/// let lasso = lineal::RowLasso { predictors, response, weights: &[1.0, 1.0], intercept: false };
/// assert_eq!(lasso.solve(1.0, 1), Some(vec![2.0, 0.0]));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RowLasso<'a> {
    /// The predictors, one column after another.
    pub predictors: &'a [f64],
    /// The response.
    pub response: &'a [f64],
    /// A weight for each row.
    pub weights: &'a [f64],
    /// Whether to fit the intercept `a`.
    pub intercept: bool,
}

#[derive(Clone, Copy)]
struct Column<'a> {
    values: &'a [f64],
    /// Zero without an intercept.
    mean: f64,
    /// The mean square about that.
    variance: f64,
}

struct Descent<'a> {
    columns: Vec<Column<'a>>,
    /// The weights, scaled to add up to 1.
    shares: &'a [f64],
    /// Each times its row's share.
    residuals: Vec<f64>,
    slopes: Vec<f64>,
    penalty: f64,
    /// The root of the response's variance.
    unit: f64,
}

impl RowLasso<'_> {
    /// Any intercept and then the slopes. It is `None` if descent would take longer than the
    /// cross-products, or if the rows are not valid: a [`Running`](crate::Running) fit then serves.
    pub fn solve(&self, penalty: f64, threads: usize) -> Option<Vec<f64>> {
        let (rows, total) = (self.response.len(), self.weights.iter().sum::<f64>());
        let is_valid = total.is_normal()
            && penalty > 0.0
            && self.weights.len() == rows
            && self.weights.iter().all(|&weight| weight >= 0.0)
            && self.predictors.len().is_multiple_of(rows);
        let shares = &Vec::from_iter(is_valid.then_some(self.weights)?.iter().map(|of| of / total));
        let values = Vec::from_iter(self.predictors.chunks(rows));
        let measure = |values| Column::new(values, shares, self.intercept);
        let columns = in_tasks(threads, rows, &values, |values| measure(values));
        let response = measure(self.response)?;
        let mut descent = Descent {
            columns: columns.into_iter().collect::<Option<_>>()?,
            shares,
            residuals: (response.values.iter().zip(shares))
                .map(|(value, share)| (value - response.mean) * share)
                .collect(),
            slopes: vec![0.0; values.len()],
            penalty,
            unit: response.variance.sqrt(),
        };
        descent.settle(threads)?;

        let terms = descent.columns.iter().zip(&descent.slopes);
        let at_means: Double = terms.map(|(of, &slope)| Double::product(of.mean, slope)).sum();
        let intercept = self.intercept.then(|| (-at_means + response.mean).value());
        let estimates = Vec::from_iter(intercept.into_iter().chain(descent.slopes));
        (all_finite(&estimates) && all_finite(&descent.residuals)).then_some(estimates)
    }
}

/// `work` on each item, which has so many values to read.
fn in_tasks<I: Sync, T: Send>(
    threads: usize,
    values: usize,
    items: &[I],
    work: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    let tasks = Vec::from_iter(items.chunks(VALUES_PER_TASK.div_ceil(values)));
    let done = parallel::map(threads, &tasks, |task| Vec::from_iter(task.iter().map(&work)));
    done.into_iter().flatten().collect()
}

impl<'a> Column<'a> {
    /// `None` if `f64` cannot hold its squares or its deviations.
    fn new(values: &'a [f64], shares: &[f64], is_centered: bool) -> Option<Self> {
        let mut mean = 0.0;
        // The second round removes what rounding left of a large mean.
        for _ in 0..if is_centered { 2 } else { 0 } {
            mean += dot(values, shares, |value, share| (value - mean) * share);
        }
        let variance = dot(values, shares, |value, share| (value - mean).powi(2) * share);
        let is_resolved = match variance {
            0.0 => dot(values, shares, |value, share| (value - mean).abs() * share) == 0.0,
            _ => variance.is_normal() && variance.sqrt() >= LEAST_VARIATION * mean.abs(),
        };
        is_resolved.then_some(Self { values, mean, variance })
    }
}

impl<'a> Descent<'a> {
    /// Sweeps the columns in play, and now and then looks for others, until no slope moves.
    fn settle(&mut self, threads: usize) -> Option<()> {
        let width = self.columns.len() as f64;
        let mut pace = Pace::new(width * (width / COLUMNS_PER_SWEEP).max(LEAST_SWEEPS));
        let mut moved = 0.0;
        loop {
            let (mut playing, resting): (Vec<_>, Vec<_>) =
                (0..self.columns.len()).partition(|&at| self.slopes[at] != 0.0);
            let (groups, values) =
                (Vec::from_iter(resting.chunks(TOGETHER)), TOGETHER * self.shares.len());
            let best = in_tasks(threads, values, &groups, |group| self.best_slopes(group));
            let entering = resting.iter().zip(best.as_flattened()).filter(|of| *of.1 != 0.0);
            let mut entering = entering.map(|of| of.0).peekable();
            let recheck = match entering.peek() {
                None if moved <= SETTLED => return Some(()),
                None => RECHECK,
                Some(_) => RECHECK_SOON,
            };
            playing.extend(entering);
            pace.spend(resting.len());
            let mut enough = None;
            while enough.is_none_or(|enough| moved > enough) {
                pace.spend(playing.len());
                moved = self.sweep(&playing);
                playing.retain(|&at| self.slopes[at] != 0.0);
                enough.get_or_insert(SETTLED.max(recheck * moved));
                if pace.is_behind(moved) {
                    return None;
                }
            }
        }
    }

    /// The columns of a group. A short one repeats its last.
    fn members(&self, group: &[usize]) -> [Column<'a>; TOGETHER] {
        from_fn(|at| self.columns[group[at.min(group.len() - 1)]])
    }

    /// For each of a group, its slope at the minimum with all the others held.
    fn best_slopes(&self, group: &[usize]) -> [f64; TOGETHER] {
        let columns = self.members(group);
        let pulls = Arch::new().dispatch(Pulls { columns, residuals: &self.residuals });
        from_fn(|at| {
            let (pull, variance) = (pulls[at], columns[at].variance);
            let slope = group.get(at).map_or(0.0, |&column| self.slopes[column]);
            coordinate(pull + variance * slope, false, self.penalty, variance)
        })
    }

    /// Minimises over each of some slopes. Returns the longest move, as a share of their size.
    fn sweep(&mut self, playing: &[usize]) -> f64 {
        let (mut longest, mut largest, groups) = (0f64, 0f64, playing.len().div_ceil(TOGETHER));
        for first in 0..groups {
            // Neighbours are the likeliest to be correlated, so they go in different groups.
            let group = Vec::from_iter(playing[first..].iter().step_by(groups).copied());
            let mut changes = [0.0; TOGETHER];
            for ((&at, new), change) in group.iter().zip(self.best_slopes(&group)).zip(&mut changes)
            {
                *change = new - std::mem::replace(&mut self.slopes[at], new);
                let unit = self.columns[at].variance.sqrt() / self.unit;
                longest = longest.max(change.abs() * unit);
                largest = largest.max(new.abs() * unit);
            }
            let (columns, shares) = (self.members(&group), self.shares);
            let residuals = &mut self.residuals;
            Arch::new().dispatch(Nudge { columns, changes, shares, residuals });
        }
        longest / settling_size(largest)
    }
}

/// The mean product of each of some columns with the residuals.
struct Pulls<'a> {
    columns: [Column<'a>; TOGETHER],
    residuals: &'a [f64],
}

impl WithSimd for Pulls<'_> {
    type Output = [f64; TOGETHER];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let (residuals, rest) = S::as_simd_f64s(self.residuals);
        let (values, means) = vectors(simd, &self.columns, residuals.len());
        let mut sums = [simd.splat_f64s(0.0); TOGETHER];
        for (row, &residual) in residuals.iter().enumerate() {
            for at in 0..TOGETHER {
                let deviation = simd.sub_f64s(values[at][row], means[at]);
                sums[at] = simd.mul_add_f64s(deviation, residual, sums[at]);
            }
        }
        let mut pulls = [0.0; TOGETHER];
        for (at, Column { values, mean, .. }) in self.columns.into_iter().enumerate() {
            let left = S::as_simd_f64s(values).1.iter().zip(rest);
            pulls[at] = simd.reduce_sum_f64s(sums[at])
                + left.map(|(value, residual)| (value - mean) * residual).sum::<f64>();
        }
        pulls
    }
}

/// Takes from the residuals what changes in some slopes add to the fit.
struct Nudge<'a> {
    columns: [Column<'a>; TOGETHER],
    changes: [f64; TOGETHER],
    shares: &'a [f64],
    residuals: &'a mut [f64],
}

impl WithSimd for Nudge<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { columns, changes, shares, residuals } = self;
        let (residuals, rest) = S::as_mut_simd_f64s(residuals);
        let (values, means) = vectors(simd, &columns, residuals.len());
        let rows = residuals.iter_mut().zip(S::as_simd_f64s(shares).0);
        for (row, (residual, &share)) in rows.enumerate() {
            let mut sum = simd.splat_f64s(0.0);
            for at in 0..TOGETHER {
                let deviation = simd.sub_f64s(values[at][row], means[at]);
                sum = simd.mul_add_f64s(deviation, simd.splat_f64s(-changes[at]), sum);
            }
            *residual = simd.mul_add_f64s(sum, share, *residual);
        }
        for (row, residual) in (shares.len() - rest.len()..).zip(rest) {
            let term = |(of, change): (&Column<'_>, f64)| change * (of.values[row] - of.mean);
            *residual -= shares[row] * columns.iter().zip(changes).map(term).sum::<f64>();
        }
    }
}

/// The first `count` vectors of each column, and its mean in every lane.
#[inline(always)]
fn vectors<'a, S: Simd>(
    simd: S,
    columns: &[Column<'a>; TOGETHER],
    count: usize,
) -> ([&'a [S::f64s]; TOGETHER], [S::f64s; TOGETHER]) {
    let (mut values, mut means) = ([&[][..]; TOGETHER], [simd.splat_f64s(0.0); TOGETHER]);
    for (at, column) in columns.iter().enumerate() {
        values[at] = &S::as_simd_f64s(column.values).0[..count];
        means[at] = simd.splat_f64s(column.mean);
    }
    (values, means)
}
