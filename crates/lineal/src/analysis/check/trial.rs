//! Fits a change of formula before it is offered.

use super::diagnosis::{Depth, Diagnosis};
use super::unless_stopped;
use crate::base::Result;
use crate::design::{Expr, Function};
use crate::fit::{Fit, Variation};
use crate::pass::Executor;
use crate::source::RowId;

/// How many of each model's most influential rows a change must survive without.
pub(super) const INFLUENTIAL: usize = 3;

/// Rows on which formulas are compared.
#[derive(Clone)]
pub(super) struct Trial<'a> {
    pub executor: &'a Executor<'a>,
    /// The options, and the outliers to leave out.
    pub variation: Variation,
    /// How many folds. A model that can have none gets the error of generalised cross-validation,
    /// which charges for each coefficient.
    pub folds: Option<usize>,
}

/// A formula with its error on rows that it was not fitted to.
#[derive(Clone)]
pub(super) struct Tried {
    pub fit: Fit,
    pub error: f64,
    /// The error of generalised cross-validation. For a log it is multiplied by the response's
    /// geometric mean, after Box and Cox, so that a few large rows do not rule it.
    pub scaled: f64,
    pub is_logged: bool,
}

impl<'a> Trial<'a> {
    /// With the variation's own formula tried, if it can be fitted to these rows.
    pub fn new(
        executor: &'a Executor<'a>,
        variation: Variation,
        rows: u64,
    ) -> Result<Option<(Self, Tried)>> {
        // Every fold needs a row, even once the influential ones are out.
        for folds in [Some((rows as usize / 2).clamp(2, 10)), None] {
            let trial = Self { executor, variation: variation.clone(), folds };
            if let Some(tried) = trial.run(&variation.formula)? {
                return Ok(Some((trial, tried)));
            }
        }
        Ok(None)
    }

    pub fn run(&self, formula: &str) -> Result<Option<Tried>> {
        let variation = self.variation.with_formula(formula.to_owned());
        let fit = match self.folds {
            Some(folds) => variation.cross_validate(self.executor, folds),
            None => variation.fit(self.executor),
        };
        let Some(fit) = unless_stopped(fit)? else { return Ok(None) };
        let response = &fit.design.frame.numbers[fit.design.responses[0].number].expr;
        let is_logged = matches!(response, Expr::Apply(Function::Log, _));
        let unit = if is_logged { self.mean_response(&fit)?.exp() } else { 1.0 };
        let scaled = unit * fit.rmse.unwrap_or(f64::NAN) * fit.n as f64 / fit.df_residual as f64;
        let error = fit.cv.as_ref().map_or(scaled, |cv| cv.rmse);
        let is_sound = error.is_finite() && !fit.is_separated();
        Ok(is_sound.then_some(Tried { fit, error, scaled, is_logged }))
    }

    fn mean_response(&self, fit: &Fit) -> Result<f64> {
        let measured = fit.measured(self.executor)?;
        let column = measured.design.response_column();
        let before = measured.design.absorbed.before.get(column);
        Ok(before.map_or_else(|| measured.moments.mean(column), |&(mean, _)| mean))
    }

    /// The verdicts on a formula, under the options' own errors and time.
    pub fn diagnose(&self, formula: &str, depth: Depth) -> Result<Option<Diagnosis>> {
        let fit = self.variation.with_formula(formula.to_owned()).fit(self.executor);
        unless_stopped(fit.and_then(|fit| Diagnosis::new(self.executor, (&fit, &fit), depth, None)))
    }

    /// The same without some more rows.
    pub fn without(&self, rows: &[RowId]) -> Self {
        let mut fewer = self.clone();
        fewer.variation.without.extend(rows);
        fewer.variation.without.sort();
        fewer
    }
}

impl Tried {
    /// What it is ranked by among models of the same response.
    pub fn score(&self) -> f64 {
        if self.is_logged { self.scaled } else { self.error }
    }

    /// Whether its error is in the same units as another's, on the same rows, with no more columns
    /// that the data cannot tell apart.
    pub fn compares_with(&self, other: &Self) -> bool {
        let scored = |of: &Self| of.fit.cv.as_ref().map(|cv| (cv.units.clone(), cv.n_dropped));
        let aliased =
            |of: &Self| of.fit.coefficients.iter().filter(|of| of.estimate.is_none()).count();
        self.fit.n == other.fit.n
            && scored(self) == scored(other)
            && aliased(self) <= aliased(other)
    }
}
