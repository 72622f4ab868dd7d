//! Generalised linear models: binomial, Poisson and gamma, by maximum likelihood.

mod ratio_tests;
mod report;
mod response;

use std::sync::Arc;

pub(crate) use report::HARMFUL;
pub use report::{Generalized, Ratio};
use response::ResponseSums;
pub(crate) use response::{ResponsePass, ShapePass};

use super::reweight::{Minimum, Reweighting, stalled};
use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, ModelKind, OverallTest, Prepared,
    Profile, Reading, Solution, Task, Uncertainty,
};
use crate::base::{FAMILY, INTERVAL, Result};
use crate::design::{CONSTANT, LinearCombination};
use crate::infer::{Covariance, ErrorsKind, FTest, Sandwich, Scores};
use crate::loss::{Family, FamilyLink, GlmPredictor, Link};
use crate::moments::{Basis, Measured};
use crate::pass::Executor;

#[derive(Debug)]
pub(crate) struct Glm(pub FamilyLink);

impl Estimator for Glm {
    fn profile(&self) -> Profile {
        let (name, kind) = (FAMILY.is(self.0.family), ModelKind::Generalized(self.0));
        Profile { name, kind, reading: Reading::Repeated, closed_form: None }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Time | Holdout | Family
            | Classical | Robust | LeverageCorrected | Hac | Cluster | Test | Anova | Check
            | Leverage | MeanInterval => Answer::Yes,
            PredictionInterval => Answer::Instead(format!("use {}", INTERVAL.is("mean"))),
            Instruments | Absorbed | Random | Folds | Penalty | Descent | Boost | Explain
            | Surface => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let executor = task.rows()?;
        let measured = Arc::new(response::measure_outcome(executor, data.into_design())?);
        let (design, basis) = (&measured.design, measured.basis());
        if basis.rank() == 0 {
            return Err(super::nothing_to_estimate());
        }
        let constant = basis.constant();
        let likelihood = Likelihood { executor, measured: &measured, basis, constant, of: self.0 };
        let (sums, level, null_deviance) = likelihood.null_model()?;
        let best = likelihood.maximize(level, null_deviance)?;

        let Likelihood { basis, constant, .. } = &likelihood;
        let line = best.predictor.coefficients.line.clone();
        let (mut coefficients, rows) = (line.coefficients(), best.totals.separated);
        let separation = (best.separated.as_ref())
            .map(|found| found.describe(&measured, &basis.aliases, rows, &mut coefficients))
            .transpose()?;
        let (figures, goodness) = report::describe(
            executor,
            self.0,
            &measured,
            &best,
            (&sums, null_deviance),
            separation,
        )?;
        let usual =
            if sums.are_sampled(self.0.family) { ErrorsKind::Hc1 } else { ErrorsKind::Classical };
        let is_robust = task.errors.kind.unwrap_or(usual).is_robust();
        let df = self
            .0
            .loss
            .shape()
            .has_free_scale
            .then_some(measured.df_residual(basis.aliases.len()) as f64);
        let dispersion = figures.dispersion.filter(|_| task.tests_terms && !is_robust);
        let anova = dispersion
            .map(|dispersion| {
                likelihood.term_tests((level, null_deviance), &best, (dispersion, df))
            })
            .transpose()?;
        let weighted = Basis::new(&best.moments, design.predictors());
        let aliases = best.separated.as_ref().map_or(&basis.aliases, |found| &found.aliases);
        if weighted.aliases.len() != aliases.len() {
            return Err(stalled(
                self.0.loss,
                "the fitted means leave some columns indistinguishable",
            ));
        }
        let uncertainty = figures.dispersion.map_or(Uncertainty::Unknown, |dispersion| {
            let classical = Covariance::classical(&weighted, dispersion.sqrt(), df);
            let scores = Scores::Generalized(best.predictor.clone());
            let slopes = (basis.rank() - usize::from(constant.is_some())) as u64;
            let gain = (null_deviance - goodness.deviance.unwrap_or(f64::NAN)) / dispersion;
            let overall = OverallTest::Deviance(FTest::new(gain / slopes as f64, slopes, df));
            let mut sandwich = Sandwich::new(&measured, classical, scores, basis.rank());
            sandwich.usual = usual;
            Uncertainty::Sandwich(sandwich, overall)
        });
        let notes = figures.notes(&measured, &sums, is_robust);
        let (generalized, whitener) = (Some(figures.into()), Some(weighted.whitener()));
        let separated = best.predictor.separated;
        let extras = Extras { generalized, whitener, separated, anova, ..Extras::default() };
        let (method, aliases) = (FitMethod::Newton, basis.aliases.clone());
        let solution = Solution { coefficients, line, aliases };
        Ok(Estimates { method, measured, solution, goodness, uncertainty, extras, notes })
    }
}

struct Likelihood<'a> {
    executor: &'a Executor<'a>,
    measured: &'a Measured,
    /// The predictors under the rows' own weights.
    basis: Basis<'a>,
    constant: Option<Vec<(usize, f64)>>,
    of: FamilyLink,
}

impl Likelihood<'_> {
    /// The response's own figures, and the constant and the deviance of a model without predictors.
    fn null_model(&self) -> Result<(ResponseSums, f64, f64)> {
        let (Measured { design, moments, spans, .. }, FamilyLink { family, link, loss }) =
            (self.measured, self.of);
        let flat = |level| GlmPredictor::new(loss, LinearCombination::through_zero(vec![level]));
        let level = match (&self.constant, design.offset) {
            (Some(_), None) => link.of(moments.mean(design.response_column())),
            _ => 0.0,
        };
        let sums = ResponseSums::new(self.executor, self.measured, family, flat(level))?;
        let Some(offset) = design.offset.filter(|_| self.constant.is_some()) else {
            let deviance = sums.deviance;
            return Ok((sums, level, deviance));
        };
        let reweighting = Reweighting::new(self.executor, self.measured, (vec![CONSTANT], 1), 1)?;
        // From here every row has a valid mean, even under the inverse link.
        let safe = link.of(sums.sum / moments.weight()) - spans[offset].min;
        let best =
            reweighting.minimize(flat(safe), f64::INFINITY, &reweighting.guess(&flat(0.0))?)?;
        Ok((sums, best.predictor.coefficients.line.slopes[CONSTANT], best.totals.deviance))
    }

    /// The line that has this value in every row, or zero if there can be none.
    fn flat(&self, level: f64) -> LinearCombination {
        let mut line = self.basis.regress(self.measured.design.response_column()).line.zeroed();
        self.constant.iter().flatten().for_each(|&(column, one)| line.slopes[column] = level * one);
        line
    }

    /// Fits the predictors, starting from the model without them.
    fn maximize(&self, level: f64, null_deviance: f64) -> Result<Minimum> {
        let (design, FamilyLink { family, loss, .. }) = (&self.measured.design, self.of);
        let reweighting = Reweighting::new(
            self.executor,
            self.measured,
            (design.predictors().collect(), design.predictors().end),
            self.basis.rank(),
        )?;
        let straight = self.basis.regress(design.response_column());
        let null = self.flat(level);
        let guess = match family == Family::Binomial && design.intercept && design.offset.is_none()
        {
            true => self.discriminant(&straight.line, straight.residual.value()).into(),
            false => reweighting.guess(&GlmPredictor::new(loss, null.zeroed()))?,
        };
        reweighting.minimize(GlmPredictor::new(loss, null), null_deviance, &guess)
    }

    /// Fisher's discriminant, which least squares gives for nothing. It is the logit's own answer
    /// if the predictors are normal, and otherwise saves a pass or two.
    fn discriminant(&self, straight: &LinearCombination, residual: f64) -> LinearCombination {
        let (moments, response) = (&self.measured.moments, self.measured.design.response_column());
        let (mean, spread) = (moments.mean(response), moments.spread(response));
        let (total, link) = (mean * (1.0 - mean), self.of.link);
        let explained = (spread * spread - residual * residual / moments.weight()).max(0.0);
        let middle = mean + explained * (0.5 - mean) / total;
        let steepness = if link == Link::Probit { 0.59 } else { 1.0 };
        let slope = steepness / (total - explained).max(0.1 * total);
        let mut line = straight.zeroed().plus(slope, straight);
        line.slopes[CONSTANT] += link.of(mean) - slope * middle;
        line
    }
}
