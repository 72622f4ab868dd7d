//! Generalised linear models: binomial, Poisson and gamma.
//!
//! Each step of Newton's method is a weighted least-squares fit, so it costs one pass.

mod curve;
mod family;
mod newton;
mod report;
mod response;
mod separation;
mod step;

use std::sync::Arc;

pub(crate) use curve::{Curve, weights};
pub(crate) use family::Law;
pub use family::{Family, Link};
use newton::{Peak, Problem};
pub use report::{Generalized, Ratio};
pub(crate) use report::{HARMFUL, overdispersion};
pub(crate) use response::ResponsePass;
use response::Survey;
pub use separation::{SeparatedTerm, Separation};
pub(crate) use step::StepPass;
use step::Stepper;

use super::{FTest, Fit};
use crate::design::{CONSTANT, Design, Line};
use crate::inference::{Covariance, Sandwich, Scores, Tester};
use crate::moments::Measured;
use crate::solve::Basis;
use crate::{Error, Executor, Formula, Options, Result};

pub(super) fn fit(
    executor: &Executor<'_>,
    formula: &Formula,
    design: Design,
    (law, options): (Law, &Options),
) -> Result<Fit> {
    if design.is_instrumented() {
        return Err(family::unsupported(law.family, "instruments"));
    }
    let executor = &executor.caching();
    let measured = Arc::new(response::measure_outcome(executor, design)?);
    let Measured { design, moments, .. } = &*measured;
    let basis = measured.basis();
    if basis.rank() == 0 {
        return Err(Error::model("the formula leaves nothing to estimate")
            .help("add a predictor, or keep the intercept"));
    }
    let job = Job { executor, measured: &measured, constant: basis.constant(), basis, law };
    let (survey, level, null_deviance) = job.null_model()?;
    let peak = job.climb(level, null_deviance)?;

    let mut estimates = peak.curve.line.coefficients();
    let separation = (peak.separated.as_ref())
        .map(|found| {
            found.describe(
                (design, moments),
                &job.basis.aliases,
                peak.totals.certain,
                &mut estimates,
            )
        })
        .transpose()?;
    let line = peak.curve.line.clone();
    let mut fit = Fit::new(formula, &measured, options, (&estimates, line), &job.basis.aliases);
    if let Some(separation) = &separation {
        fit.model.unestimable.clone_from(&peak.curve.certain);
        fit.note("separation", separation.message(&fit.response));
    }
    let mut described =
        report::describe(&mut fit, &peak, (&survey, moments.weight()), null_deviance);
    job.infer(&mut fit, &peak, &described, &estimates)?;
    let slopes = &fit.coefficients[usize::from(design.intercept)..];
    (described.ratios, described.separation) = (report::ratios(slopes, &described), separation);
    fit.summary.generalized = Some(described.into());
    Ok(fit)
}

struct Job<'a> {
    executor: &'a Executor<'a>,
    measured: &'a Measured,
    /// The predictors under the rows' own weights.
    basis: Basis<'a>,
    constant: Option<Vec<(usize, f64)>>,
    law: Law,
}

impl Job<'_> {
    fn curve(&self, line: Line) -> Curve {
        Curve { law: self.law, line, certain: None }
    }

    fn problem(&self, columns: std::ops::Range<usize>, rank: usize) -> Result<Problem<'_>> {
        let Measured { design, moments, .. } = self.measured;
        let stepper = Stepper::new(self.executor, design, columns.end)?;
        Ok(Problem { stepper, columns, rank, mean_weight: moments.weight() / moments.n as f64 })
    }

    /// The response's own figures, and the constant and the deviance of a model without predictors.
    fn null_model(&self) -> Result<(Survey, f64, f64)> {
        let Measured { design, moments, .. } = self.measured;
        let flat = |level: f64| self.curve(Line::through_zero(vec![level]));
        let level = match (&self.constant, design.offset) {
            (Some(_), None) => self.law.link.of(moments.mean(design.response_column())),
            _ => 0.0,
        };
        let survey = response::survey(self.executor, self.measured, &flat(level))?;
        if self.constant.is_none() || design.offset.is_none() {
            let deviance = survey.deviance;
            return Ok((survey, level, deviance));
        }
        let (problem, offsets) =
            (self.problem(0..1, 1)?, design.offset.map(|at| self.measured.spans[at]));
        // From here every row has a valid mean, even under the inverse link.
        let safe =
            self.law.link.of(survey.sum / moments.weight()) - offsets.map_or(0.0, |span| span.min);
        let peak = problem.climb(flat(safe), f64::INFINITY, &problem.guess(&flat(0.0))?)?;
        Ok((survey, peak.curve.line.slopes[CONSTANT], peak.totals.deviance))
    }

    /// Fits the predictors, starting from the model without them.
    fn climb(&self, level: f64, null_deviance: f64) -> Result<Peak> {
        let design = &self.measured.design;
        let problem = self.problem(design.predictors(), self.basis.rank())?;
        let straight = self.basis.regress(design.response_column());
        let mut null = straight.line.zeroed();
        self.constant.iter().flatten().for_each(|&(column, one)| null.slopes[column] = level * one);
        let is_plain =
            self.law.family == Family::Binomial && design.intercept && design.offset.is_none();
        let guess = match is_plain {
            true => self.discriminant(&straight.line, straight.residual.value()),
            false => problem.guess(&self.curve(null.zeroed()))?,
        };
        problem.climb(self.curve(null), null_deviance, &guess)
    }

    /// Fisher's discriminant, which least squares gives for nothing. It is the logit's own answer
    /// if the predictors are normal, and otherwise saves a pass or two.
    fn discriminant(&self, straight: &Line, residual: f64) -> Line {
        let (moments, response) = (&self.measured.moments, self.measured.design.response_column());
        let (mean, spread) = (moments.mean(response), moments.spread(response));
        let (total, link) = (mean * (1.0 - mean), self.law.link);
        let explained = (spread * spread - residual * residual / moments.weight()).max(0.0);
        let middle = mean + explained * (0.5 - mean) / total;
        let steepness = if link == Link::Probit { 0.59 } else { 1.0 };
        let slope = steepness / (total - explained).max(0.1 * total);
        let mut line = straight.zeroed().plus(slope, straight);
        line.slopes[CONSTANT] += link.of(mean) - slope * middle;
        line
    }

    /// Adds standard errors and tests.
    fn infer(
        &self,
        fit: &mut Fit,
        peak: &Peak,
        described: &Generalized,
        estimates: &[f64],
    ) -> Result<()> {
        let (design, options) = (&self.measured.design, fit.options.clone());
        let basis = Basis::new(&peak.moments, design.predictors());
        let aliases = peak.separated.as_ref().map_or(&self.basis.aliases, |found| &found.aliases);
        if basis.aliases.len() != aliases.len() {
            return Err(newton::stalled("the fitted means leave some columns indistinguishable"));
        }
        if peak.separated.is_some() && (options.test.is_some() || options.anova) {
            return Err(Error::model(
                "separation leaves some estimates infinite, so they cannot be tested",
            )
            .help("leave out --test and --anova to see which"));
        }
        fit.model.whitener = Some(basis.whitener());
        if let Some(dispersion) = described.dispersion {
            let df = (self.law.family == Family::Gamma).then_some(fit.df_residual as f64);
            let sandwich = Sandwich {
                design,
                classical: Covariance::classical(&basis, dispersion.sqrt(), df),
                whitener: None,
                scores: Scores::Generalized(peak.curve.clone()),
                n: fit.n,
                df_residual: fit.df_residual,
            };
            let mut inferred = sandwich.infer(self.executor, &options)?;
            if fit.df_residual == 0 && inferred.used.is_robust() {
                inferred.covariance = None;
            }
            if let Some(covariance) = &mut inferred.covariance {
                let errors = covariance.std_errors.iter_mut().zip(estimates);
                errors
                    .filter(|(_, estimate)| estimate.is_nan())
                    .for_each(|(error, _)| *error = None);
            }
            fit.set_inferred(inferred);
        }
        fit.summary.f_statistic =
            self.overall_test(fit, described, estimates, peak.separated.is_some());
        fit.add_tests(estimates, aliases)
    }

    /// The test that no predictor matters: of the deviances if errors are classical, else Wald's.
    fn overall_test(
        &self,
        fit: &Fit,
        described: &Generalized,
        estimates: &[f64],
        is_separated: bool,
    ) -> Option<FTest> {
        let covariance = fit.model.covariance.as_ref()?;
        if fit.standard_errors.as_ref()?.is_robust() {
            let tester =
                (!is_separated).then(|| Tester::new(covariance, estimates, &self.basis.aliases))?;
            return tester.without(fit.design.predictors(), self.constant.as_deref());
        }
        let df = self.basis.rank() - usize::from(self.constant.is_some());
        let gain = (described.null_deviance? - fit.deviance?) / described.dispersion?;
        FTest::new(gain / df as f64, df as u64, covariance.df.map(|df| df as u64))
    }
}
