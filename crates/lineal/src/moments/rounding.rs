//! When rounded sums may stand in for exact ones.
//!
//! A wide model spends its time on products, and plain ones take a quarter of the operations. Each
//! cross-product is then off by about a unit in the last place of its columns' lengths. What that
//! does to a fit is estimated here, and a fit that could fall short of 11 digits is summed again.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::cholesky::{Cholesky, Projection};
use super::{Basis, Moments, Sums};
use crate::base::norm;
use crate::design::{CONSTANT, Design};

/// The most that rounding may change a result by, as a share of it or of its standard error.
pub(crate) const WORST_ERROR: f64 = 1e-11;
/// The share of its columns' lengths by which a rounded cross-product is taken to be off.
pub(super) const ROUNDING: f64 = f64::EPSILON;
/// With fewer predictors than this, the products are a small part of the work.
const WIDE: usize = 48;
/// With this many rows for each column, a trial solution costs little beside their sums.
const ROWS_FOR_TRIAL: u64 = 16;

/// What is to be found from some moments, which decides whether they may be rounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Solver {
    LeastSquares,
    /// Its equations are no worse conditioned, but its residuals are known only once it is solved.
    Penalty,
}

/// Whether rounded sums are worth trying for a design.
pub(crate) fn may_round(design: &Design) -> bool {
    let responses = design.responses.len();
    // Only exact sums show whether responses determine each other.
    design.dense_width() > WIDE + responses
        && (responses == 1 || design.responses_apart() > 0)
        && !design.has_powers()
}

/// A test on a pass's first rows, which foretells whether all of them will keep their digits.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    /// Among the dense columns. The responses follow.
    predictors: Range<usize>,
    solver: Solver,
}

impl Trial {
    pub fn new(design: &Design, solver: Solver) -> Self {
        let end = design.dense_width() - design.responses.len();
        Self { predictors: usize::from(!design.intercept)..end, solver }
    }

    pub fn has_enough(&self, rows: u64) -> bool {
        rows >= ROWS_FOR_TRIAL * self.predictors.end as u64
    }

    pub fn succeeds(&self, sums: &Sums) -> bool {
        let mut gram = sums.dense.clone();
        gram.move_to_zero();
        let (moments, end) =
            (Moments::of_gram(&gram, sums.rows), self.predictors.end.min(gram.size()));
        moments.rounded_basis(self.predictors.start..end, self.solver).is_some()
    }
}

impl Moments {
    pub fn is_rounded(&self) -> bool {
        !self.rounded_lengths.is_empty()
    }

    /// The shifted length that the errors in a column's cross-products are a share of.
    fn rounded_length(&self, column: usize, is_centered: bool) -> f64 {
        let squares =
            if is_centered { self.centered(column, column) } else { self.get(column, column) };
        self.rounded_lengths[column].max(squares.value().sqrt())
    }

    /// The length, in the response's units, of the terms that cancel in a fit's residuals.
    fn cancelling(&self, response: usize, estimates: &[f64], is_centered: bool) -> f64 {
        let term = |(column, estimate): (usize, &f64)| {
            estimate * (self.rounded_length(column, is_centered) / self.shifts[column].scale)
        };
        let terms = estimates.iter().enumerate().skip(1).chain([(response, &1.0)]);
        norm(&Vec::from_iter(terms.map(term)))
    }

    /// Whether the residual sum of squares of a fit keeps its digits.
    pub fn resolves_residuals(
        &self,
        design: &Design,
        response: usize,
        estimates: &[f64],
        rmse: f64,
    ) -> bool {
        let cancelling = self.cancelling(response, estimates, design.intercept);
        ROUNDING * (cancelling / rmse / self.length(CONSTANT)).powi(2) <= WORST_ERROR
    }

    /// A basis found in `f64`, if the predictors are far enough from dependence. For least squares,
    /// each response's estimates, errors and residual sum of squares must also keep their digits.
    pub(super) fn rounded_basis(
        &self,
        predictors: Range<usize>,
        solver: Solver,
    ) -> Option<Basis<'_>> {
        let responses =
            (predictors.end..self.places.len()).filter(|_| solver == Solver::LeastSquares);
        let df = self.n.checked_sub(predictors.len() as u64).filter(|&df| df > 0)? as f64;
        let is_centered = predictors.start == CONSTANT;
        let (mut constant, others) = (Cholesky::default(), predictors.start.max(1)..predictors.end);
        if is_centered {
            let projection = constant.finish(self, Projection::new(CONSTANT, 0, 0));
            constant.push(projection, self.size(CONSTANT));
        }
        let cholesky = constant.extended(self, &Vec::from_iter(others))?;
        let inflation = cholesky.worst_inflation(|column| match column {
            CONSTANT => 0.0,
            _ => self.rounded_length(column, is_centered),
        });
        let basis =
            Basis::of_factor(self, cholesky).filter(|_| ROUNDING * inflation <= WORST_ERROR)?;
        let is_resolved = |(column, has_estimates): (usize, bool)| {
            let fit = basis.regress(column);
            let ratio = self.cancelling(column, &fit.estimates, is_centered) / fit.residual.value();
            // An error `E` moves the estimates by `(XᵀX)⁻¹ E β`, here over their standard errors.
            let in_estimates = if has_estimates { (inflation * df).sqrt() * ratio } else { 0.0 };
            [ratio * ratio, in_estimates].iter().all(|gain| ROUNDING * gain <= WORST_ERROR)
        };
        // It must also be plain that columns without an intercept do not add up to one.
        let constant = (!is_centered).then_some((CONSTANT, false));
        let mut regressed = responses.map(|column| (column, true)).chain(constant);
        regressed.all(is_resolved).then_some(basis)
    }
}
