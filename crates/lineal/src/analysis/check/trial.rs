//! Fits a change of formula before it is offered.

use super::diagnosis::{Depth, Diagnosis};
use super::powers::Power;
use super::{Premise, Verdict, unless_stopped};
use crate::base::Result;

use crate::fit::{Fit, Variation};
use crate::formula::Formula;
use crate::pass::Executor;
use crate::source::RowId;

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

/// A formula on the way, with its verdicts.
pub(super) struct Step {
    pub tried: Tried,
    pub diagnosis: Diagnosis,
}

/// A formula with its errors.
#[derive(Clone)]
pub(super) struct Tried {
    pub fit: Fit,
    /// That in the trial's folds, if it has been through them, and otherwise `scaled`.
    pub error: f64,
    /// The error of generalised cross-validation. For a power it is in the column's units at its
    /// geometric mean, after Box and Cox, so that a few large rows do not rule it.
    pub scaled: f64,
    pub power: Option<Power>,
    /// How many of the column's units make one of the response's.
    pub unit: f64,
}

impl<'a> Trial<'a> {
    /// With no folds.
    pub fn new(executor: &'a Executor<'a>, variation: Variation) -> Self {
        Self { executor, variation, folds: None }
    }

    /// With folds if the model can have them, and its own formula tried, if that can be fitted.
    pub fn in_folds(self, rows: u64) -> Result<Option<(Self, Tried)>> {
        // Every fold needs a row, even once the influential ones are out.
        for folds in [Some((rows as usize / 2).clamp(2, 10)), None] {
            let trial = Self { folds, ..self.clone() };
            if let Some(tried) = trial.run(&self.variation.formula)? {
                return Ok(Some((trial, tried)));
            }
        }
        Ok(None)
    }

    pub fn run(&self, formula: &str) -> Result<Option<Tried>> {
        self.fit(formula, self.folds)
    }

    /// The same without the folds, which are most of the cost.
    pub fn screen(&self, formula: &str) -> Result<Option<Tried>> {
        self.fit(formula, None)
    }

    /// Takes a screened formula through the folds.
    pub fn validate(&self, tried: &Tried) -> Result<Option<Tried>> {
        match self.folds.is_some() && tried.fit.cv.is_none() {
            true => self.run(&tried.fit.formula),
            false => Ok(Some(tried.clone())),
        }
    }

    fn fit(&self, formula: &str, folds: Option<usize>) -> Result<Option<Tried>> {
        let variation = self.variation.with_formula(formula.to_owned());
        let fit = match folds {
            Some(folds) => variation.cross_validate(self.executor, folds),
            None => variation.fit(self.executor),
        };
        let Some(fit) = unless_stopped(fit)? else { return Ok(None) };
        let power = Power::of(&fit.design);
        let unit = power.map(|power| Ok(power.unit(self.geometric_mean(&fit, power)?)));
        let Some(unit) = unless_stopped(unit.unwrap_or(Ok(1.0)))? else { return Ok(None) };
        let scaled = unit * fit.rmse.unwrap_or(f64::NAN) * fit.n as f64 / fit.df_residual as f64;
        let error = fit.cv.as_ref().map_or(scaled, |cv| cv.rmse);
        let is_sound = error.is_finite() && !fit.is_separated();
        Ok(is_sound.then_some(Tried { fit, error, scaled, power, unit }))
    }

    /// That of the column which the response is a power of.
    fn geometric_mean(&self, fit: &Fit, power: Power) -> Result<f64> {
        let mut measured = fit.measured(self.executor)?;
        if power != Power::Log {
            // Zeros would make a root infinitely likely. This counts them as a little more.
            let span = measured.spans[measured.design.responses[0].number];
            let shift = if span.min == 0.0 { span.max * span.max / 100.0 } else { 0.0 };
            let undone = |of: &str| format!("log({of}^({}) + {shift:e})", power.exponent().recip());
            let logged = fit.formula.parse::<Formula>()?.with_response(undone);
            let logged = self.variation.with_formula(logged).fit(self.executor)?;
            measured = logged.measured(self.executor)?;
        }
        let column = measured.design.response_column();
        let before = measured.design.absorbed.before.get(column);
        let mean = before.map_or_else(|| measured.moments.mean(column), |&(mean, _)| mean);
        Ok(mean.exp())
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

impl Step {
    pub fn formula(&self) -> Result<Formula> {
        self.tried.fit.formula.parse()
    }

    pub fn misses_pattern(&self) -> bool {
        self.diagnosis.misses_pattern()
    }

    /// Whether the formula leaves something amiss with an assumption, whatever the options allow for.
    pub fn is_in_doubt(&self, premise: Premise) -> bool {
        let verdict = self.diagnosis.of(premise).verdict;
        verdict.is_doubt() || matches!(verdict, Verdict::Handled | Verdict::Recheck)
    }

    /// The share of its error that another model leaves, by their likelihoods.
    pub fn left_by(&self, other: &Tried) -> f64 {
        other.scaled / self.tried.scaled
    }
}

impl Tried {
    /// What it is ranked by among models of the same response.
    pub fn score(&self) -> f64 {
        if self.power.is_some() { self.scaled } else { self.error }
    }

    /// Whether its `error` is in another's units. A reciprocal's is not taken back to the column's.
    pub fn has_units_of(&self, other: &Self) -> bool {
        (self.power == Some(Power::Reciprocal)) == (other.power == Some(Power::Reciprocal))
    }

    /// Whether it is scored on another's rows, with no more columns that the data cannot tell apart.
    pub fn compares_with(&self, other: &Self) -> bool {
        let folds = self.fit.cv.as_ref().zip(other.fit.cv.as_ref());
        let folds = folds.filter(|_| self.has_units_of(other));
        let aliased =
            |of: &Self| of.fit.coefficients.iter().filter(|of| of.estimate.is_none()).count();
        self.fit.n == other.fit.n
            && folds.is_none_or(|(a, b)| a.units == b.units && a.n_dropped == b.n_dropped)
            && aliased(self) <= aliased(other)
    }
}
