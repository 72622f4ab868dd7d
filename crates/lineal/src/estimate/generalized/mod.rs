//! Generalised linear models: binomial, counts and gamma, by maximum likelihood.

mod absorbed;
mod ratio_tests;
mod report;
mod response;
mod theta;
mod validation;

use std::sync::Arc;

use absorbed::Absorbing;
pub(crate) use report::HARMFUL;
pub use report::{Generalized, Ratio};
use response::ResponseSums;
pub(crate) use response::{ResponsePass, ShapePass};
use theta::Theta;
pub(crate) use theta::ThetaPass;
pub(crate) use validation::MeansPass;

use super::reweight::{Informed, Minimum, Reweighting, stalled};
use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, ModelKind, OverallTest, Prepared,
    Profile, Reading, Solution, Task, Uncertainty,
};
use crate::base::{CLUSTER, FAMILY, HOLDOUT, INTERVAL, Result, SE};
use crate::design::{CONSTANT, LinearCombination};
use crate::infer::{Covariance, ErrorsKind, FTest, Sandwich, Scores};
use crate::loss::{Family, FamilyLink, GlmPredictor, Link};
use crate::moments::{Basis, Measured};
use crate::pass::Executor;

#[derive(Debug)]
pub(crate) struct Glm {
    pub of: FamilyLink,
    pub absorbs: bool,
}

impl Estimator for Glm {
    fn profile(&self) -> Profile {
        let family = FAMILY.is(self.of.family);
        let name = match self.absorbs && self.of.family != Family::Binomial {
            true => format!("{family} with absorbed effects"),
            false => family,
        };
        Profile {
            name,
            kind: ModelKind::Generalized(self.of),
            reading: Reading::Repeated,
            closed_form: None,
        }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Absorbed if self.of.family == crate::loss::Family::Binomial => Answer::Instead(
                "its slopes would be biased where levels are small; for large levels make the factor a predictor, `y ~ x + C(firm)`, or else fit the 0 and 1 by least squares".into(),
            ),
            LeverageCorrected if self.absorbs => Answer::Instead(format!("use {} or {CLUSTER}", SE.is("hc1"))),
            MeanInterval if self.absorbs => Answer::as_predictor(),
            Folds if self.absorbs => Answer::Instead(format!("use {HOLDOUT}, or make the factor a predictor: `y ~ x + C(firm)`")),

            Responses | Offset | Absorbed | Groups | Subset | Weights | Counts | Time | Holdout | Folds | Family
            | Classical | Robust | LeverageCorrected | Hac | Cluster | Test | Anova | Check
            | Leverage | Explain | MeanInterval => Answer::Yes,
            PredictionInterval => Answer::Instead(format!("use {}", INTERVAL.is("mean"))),
            Instruments | Random | Resistant | Quantile | Nonnegative | Penalty | Descent | Boost | Surface => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let (executor, design) = (task.rows()?, data.into_design());
        let (absorbing, measured) = match self.absorbs {
            true => Absorbing::new(executor, design, self.of.family)
                .map(|(of, within)| (Some(of), within))?,
            false => (None, response::measure_outcome(executor, design)?),
        };
        let basis = measured.basis();
        if basis.rank() == 0 && !self.absorbs {
            return Err(super::nothing_to_estimate());
        }
        let (whole, constant) = match &absorbing {
            Some(absorbing) => (&absorbing.whole, None),
            None => (&measured, basis.constant()),
        };
        let mut likelihood =
            Likelihood { executor, measured: &measured, whole, basis, constant, of: self.of };
        let mut found = likelihood.maximize()?;
        let estimates = likelihood.describe(&mut found, task)?;
        let cv = task.cross_validates.then(|| self.cross_validate(&measured, task)).transpose()?;
        let estimates = Estimates { extras: Extras { cv, ..estimates.extras }, ..estimates };
        Ok(match absorbing {
            Some(absorbing) => absorbing.finish(estimates, &found.best, found.informed),
            None => estimates,
        })
    }
}

struct Likelihood<'a> {
    executor: &'a Executor<'a>,
    measured: &'a Measured,
    /// The same rows without any absorbed effects.
    whole: &'a Measured,
    /// The predictors under the rows' own weights.
    basis: Basis<'a>,
    constant: Option<Vec<(usize, f64)>>,
    of: FamilyLink,
}

struct Maximum {
    best: Minimum,
    sums: ResponseSums,
    /// The constant and the deviance of a model without predictors.
    null: (f64, f64),
    theta: Option<Theta>,
    informed: Option<Informed>,
}

impl Likelihood<'_> {
    /// The response's own figures, and the constant and the deviance of a model without predictors.
    fn null_model(&self) -> Result<(ResponseSums, (f64, f64))> {
        let (Measured { design, moments, spans, .. }, FamilyLink { family, link, loss }) =
            (self.whole, self.of);
        let flat = |level| GlmPredictor::new(loss, LinearCombination::through_zero(vec![level]));
        let has_constant = self.constant.is_some() || self.measured.design.absorbs();
        let level = match (has_constant, design.offset) {
            (true, None) => link.of(moments.mean(design.response_column())),
            _ => 0.0,
        };
        let sums = ResponseSums::new(self.executor, self.whole, family, flat(level))?;
        let Some(offset) = design.offset.filter(|_| has_constant) else {
            let deviance = sums.deviance;
            return Ok((sums, (level, deviance)));
        };
        let reweighting = Reweighting::new(self.executor, self.whole, (vec![CONSTANT], 1), 1)?;
        // From here every row has a valid mean, even under the inverse link.
        let safe = link.of(sums.sum / moments.weight()) - spans[offset].min;
        let best =
            reweighting.minimize(flat(safe), f64::INFINITY, &reweighting.guess(&flat(0.0))?)?;
        Ok((sums, (best.predictor.coefficients.line.slopes[CONSTANT], best.totals.deviance)))
    }

    /// The line that has this value in every row, or zero if there can be none.
    fn flat(&self, level: f64) -> LinearCombination {
        let mut line = self.basis.regress(self.measured.design.response_column()).line.zeroed();
        self.constant.iter().flatten().for_each(|&(column, one)| line.slopes[column] = level * one);
        line
    }

    /// Fits the predictors, starting from the model without them, and then any theta.
    fn maximize(&mut self) -> Result<Maximum> {
        let (design, FamilyLink { family, link, loss }) = (&self.measured.design, self.of);
        let (sums, mut null) = self.null_model()?;
        let columns = (design.predictors().collect(), design.predictors().end);
        let reweighting =
            Reweighting::new(self.executor, self.measured, columns, self.basis.rank())?;
        let straight = self.basis.regress(design.response_column());
        let mut start = GlmPredictor::new(loss, self.flat(null.0));
        let first = design.absorbed.factors.first();
        start
            .coefficients
            .effects
            .extend(first.map(|&of| vec![null.0; design.frame.levels(of).len()]));
        let guess =
            || match family == Family::Binomial && design.intercept && design.offset.is_none() {
                true => Ok(self.discriminant(&straight.line, straight.residual.value()).into()),
                false => reweighting.guess(&GlmPredictor::new(loss, straight.line.zeroed())),
            };
        let quick = (link == Link::Log)
            .then(|| reweighting.minimize_quickly(self.measured, &start))
            .transpose()?;
        let best =
            quick.flatten().map_or_else(|| reweighting.minimize(start, null.1, &guess()?), Ok)?;
        let mut found = (best, None);
        if family == Family::Negbin {
            found = theta::maximize((self.executor, design), &reweighting, found.0)?;
            self.of.loss = found.0.predictor.loss;
            null = self.null_model()?.1;
        }
        let (best, theta) = found;
        let informed = (design.absorbs() && best.totals.separated > 0)
            .then(|| reweighting.informed(&best.predictor))
            .transpose()?;
        Ok(Maximum { best, sums, null, theta, informed })
    }

    fn describe(&self, found: &mut Maximum, task: Task<'_>) -> Result<Estimates> {
        let (Self { basis, constant, .. }, family) = (self, self.of.family);
        let (mut measured, absorbs) = (self.measured.clone(), self.measured.design.absorbs());
        if absorbs {
            Absorbing::recenter(Arc::make_mut(&mut measured.design), &mut found.best);
        }
        let (Maximum { best, sums, null, .. }, measured) = (&*found, Arc::new(measured));
        let line = best.predictor.coefficients.line.clone();
        let (mut coefficients, rows) = (line.coefficients(), best.totals.separated);
        let separation = (best.separated.as_ref())
            .map(|found| found.describe(&measured, &basis.aliases, rows, &mut coefficients))
            .transpose()?;
        let (figures, goodness) =
            report::describe(self.executor, self.of, &measured, found, separation)?;
        let usual = if sums.are_sampled(family) { ErrorsKind::Hc1 } else { ErrorsKind::Classical };
        let is_robust = task.errors.kind.unwrap_or(usual).is_robust();
        let df =
            if absorbs { figures.pearson_df } else { measured.df_residual(basis.aliases.len()) };
        let df = family.has_free_dispersion().then_some(df as f64);
        let dispersion = figures.dispersion.filter(|_| task.tests_terms && !is_robust && !absorbs);
        let anova = dispersion
            .map(|dispersion| self.term_tests(*null, best, (dispersion, df)))
            .transpose()?;
        let weighted = Basis::new(&best.moments, measured.design.predictors());
        let aliases = best.separated.as_ref().map_or(&basis.aliases, |found| &found.aliases);
        if weighted.aliases.len() != aliases.len() {
            return Err(stalled(
                self.of.loss,
                "the fitted means leave some columns indistinguishable",
            ));
        }
        let uncertainty = figures.dispersion.map_or(Uncertainty::Unknown, |dispersion| {
            let classical = Covariance::classical(&weighted, dispersion.sqrt(), df);
            let scores = Scores::Generalized(best.predictor.clone());
            let slopes = (basis.rank() - usize::from(constant.is_some())) as u64;
            let gain = (null.1 - goodness.deviance.unwrap_or(f64::NAN)) / dispersion;
            let overall = match absorbs {
                true => OverallTest::Wald(None),
                false => OverallTest::Deviance(FTest::new(gain / slopes as f64, slopes, df)),
            };
            Uncertainty::Sandwich(
                Sandwich::new(&measured, classical, scores, basis.rank()).usually(usual),
                overall,
            )
        });
        let notes = figures.notes(&measured, sums, is_robust);
        let (generalized, whitener) = (Some(figures.into()), Some(weighted.whitener()));
        let separated = best.separated.as_ref().map(|found| found.rows.clone());
        let extras = Extras { generalized, whitener, separated, anova, ..Extras::default() };
        let (method, aliases) = (FitMethod::Newton, basis.aliases.clone());
        let solution = Solution { coefficients, line, aliases };
        Ok(Estimates { method, measured, solution, goodness, uncertainty, extras, notes })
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
