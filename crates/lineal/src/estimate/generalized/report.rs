//! What a generalised model reports besides its coefficients.

use serde::{Deserialize, Serialize};

use super::Maximum;
use super::response::{ResponseSums, ShapePass, outcome};
use crate::base::{Distribution, FAMILY, Note, NoteKind, Result, SE, finite, note, words};
use crate::design::Design;
use crate::estimate::reweight::Minimum;
use crate::estimate::{Goodness, Separation};
use crate::infer::Coefficient;
use crate::loss::{Family, FamilyLink, Link, stirling_gap};
use crate::moments::Measured;
use crate::pass::Executor;

/// The figures of a generalised linear model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Generalized {
    /// The distribution of the response.
    pub family: Family,
    /// The link.
    pub link: Link,
    /// For a response of two values, the one whose probability is modelled.
    pub outcome: Option<String>,
    /// The deviance with no predictors: only the offset, and the constant if the model has one.
    pub null_deviance: Option<f64>,
    /// The share of that which the predictors remove. For yes or no, McFadden's R².
    pub deviance_explained: Option<f64>,
    /// The dispersion that classical errors assume: Pearson's for gamma and quasi-Poisson, and otherwise 1.
    pub dispersion: Option<f64>,
    /// For the negative binomial, the variance is the mean and its square over this. `None` if the
    /// counts vary no more than Poisson's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub theta: Option<f64>,
    /// Its standard error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub theta_std_error: Option<f64>,
    /// The sum of the squared Pearson residuals over `pearson_df`.
    pub pearson_dispersion: Option<f64>,
    /// The residual degrees of freedom of the rows that are not predicted perfectly.
    pub pearson_df: u64,
    /// Whether the weights say how the rows were sampled, as they cannot be trials.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_sampling_weights: bool,
    /// How many of Newton's steps were taken.
    pub steps: usize,
    /// The coefficients as ratios: of odds for the logit, and of means for the log link.
    pub ratios: Vec<Ratio>,
    /// The rows that are predicted perfectly, if there are any.
    pub separation: Option<Separation>,
}

/// A coefficient and its interval, exponentiated.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ratio {
    /// The coefficient's name.
    pub term: String,
    /// The ratio for a rise of 1 in its column.
    pub estimate: Option<f64>,
    /// The lower end of the interval.
    pub conf_low: Option<f64>,
    /// The upper end of the interval.
    pub conf_high: Option<f64>,
}

impl Generalized {
    /// With the ratios of these slopes, which need their intervals.
    pub(crate) fn with_ratios(self, slopes: &[Coefficient]) -> Self {
        let ratio = |each: &Coefficient| {
            let [estimate, conf_low, conf_high] = [each.estimate, each.conf_low, each.conf_high]
                .map(|value| finite(value?.exp()).filter(|&ratio| ratio > 0.0));
            Ratio { term: each.term.clone(), estimate, conf_low, conf_high }
        };
        Self {
            ratios: slopes.iter().filter(|_| self.link.is_multiplicative()).map(ratio).collect(),
            ..self
        }
    }

    /// Pearson's dispersion and the p-value of its being 1, where the family says that it is and
    /// the data could disagree.
    pub(crate) fn overdispersion(&self) -> Option<(f64, f64)> {
        let can_vary = !self.family.has_free_dispersion() && self.outcome.is_none();
        // A count where the mean has underflowed makes it too large for a number.
        let ratio = self.pearson_dispersion.or((self.pearson_df > 0).then_some(f64::INFINITY));
        let (ratio, df) = (ratio.filter(|_| can_vary)?, self.pearson_df as f64);
        Some((ratio, Distribution::ChiSquared(df).upper_tail((ratio * df).min(f64::MAX))))
    }

    /// Pearson's dispersion if each weight counted copies of its row, where that is possible.
    fn as_copies(
        &self,
        Measured { design, moments, .. }: &Measured,
        sums: &ResponseSums,
    ) -> Option<(f64, f64)> {
        let may_be =
            self.family == Family::Poisson && design.frame.weights.is_some() && !sums.has_fractions;
        let (rows, df) = (moments.weight().round() - moments.n as f64, self.pearson_df as f64);
        let squares = self.pearson_dispersion.filter(|_| may_be)? * df;
        Some((squares / (df + rows), Distribution::ChiSquared(df + rows).upper_tail(squares)))
    }

    /// The option that allows for overdispersion. With few rows for each coefficient HC1 is too narrow,
    /// and may be narrower than the family's errors.
    pub(crate) fn for_overdispersion(&self, design: &Design, rows: u64) -> String {
        let is_small =
            rows < 100 || 10 * design.predictors().len() as u64 > rows && !design.absorbs();
        match self.family {
            Family::Poisson if is_small => FAMILY.is(Family::Quasipoisson),
            _ if is_small && !design.absorbs() => SE.is("hc3"),
            _ => SE.is("hc1"),
        }
    }

    pub(super) fn notes(
        &self,
        measured: &Measured,
        sums: &ResponseSums,
        is_robust: bool,
    ) -> Vec<Note> {
        let response = &measured.design.responses[0].name;
        let separation = |found: &Separation| {
            Note::new(
                if found.is_flat { NoteKind::FlatLikelihood } else { NoteKind::Separation },
                found.message(response),
            )
        };
        let (mut notes, hc1) =
            (Vec::from_iter(self.separation.iter().map(separation)), SE.is("hc1"));
        let is_harmful = |&(ratio, p): &(f64, f64)| ratio > HARMFUL && p < 0.01;
        let (harm, copies) =
            (self.overdispersion().filter(is_harmful), self.as_copies(measured, sums));
        if self.has_sampling_weights {
            let errors =
                if is_robust { "the errors are robust" } else { "classical errors do not hold" };
            notes.push(note!(SamplingWeights, "The weights are not whole numbers, so they cannot be trials. They are taken as sampling weights: {errors}, and there is no likelihood."));
        } else if sums.saturated.is_nan() && self.family != Family::Quasipoisson {
            let what = if self.family == Family::Binomial {
                "count of successes over its weight"
            } else {
                "number"
            };
            let advice = format!(" Use {hc1} for errors that allow for this.");
            let message = format!(
                "`{response}` is not a whole {what} in some rows, so there is no likelihood.{}",
                if is_robust { "" } else { &advice }
            );
            notes.push(Note::new(NoteKind::NotCounts, message));
        } else if let Some(((ratio, _), (other, _))) = harm.zip(copies.filter(|of| !is_harmful(of)))
        {
            let [ratio, other] = [ratio, other].map(|of| words::number(of, 3));
            notes.push(note!(AmbiguousWeights, "There is no verdict on overdispersion, as it depends on what the weights mean. If they are counts of identical rows, the dispersion is {other} and classical errors hold. If they are precisions, it is {ratio} and they do not."));
        } else if let Some((ratio, _)) = harm.filter(|_| !is_robust) {
            let times = finite(ratio).map_or("vastly more than".into(), |ratio| {
                format!("{} times as much as", words::number(ratio, 3))
            });
            let (family, remedy) = (
                FAMILY.is(self.family),
                self.for_overdispersion(&measured.design, measured.moments.n),
            );
            notes.push(note!(Overdispersed, "`{response}` varies {times} {family} allows, so these standard errors are too small. Use {remedy}."));
        }
        if self.family == Family::Negbin && self.theta.is_none() {
            notes.push(note!(NoOverdispersion, "`{response}` varies no more than Poisson's counts do, so theta has no finite estimate, and this is the Poisson fit."));
        }
        if self.dispersion.is_none_or(|dispersion| dispersion == 0.0) {
            let message = "The fit is exact, so the dispersion is unknown and nothing is tested.";
            notes.push(Note::new(NoteKind::ExactFit, message));
        }
        notes
    }
}

/// The dispersion at which standard errors are 1.2 times too small.
pub(crate) const HARMFUL: f64 = 1.44;

/// All the figures but the ratios.
pub(super) fn describe(
    executor: &Executor<'_>,
    FamilyLink { family, link, .. }: FamilyLink,
    measured: &Measured,
    Maximum { best, sums, null, theta, informed }: &Maximum,
    separation: Option<Separation>,
) -> Result<(Generalized, Goodness)> {
    let (Measured { design, moments, .. }, Minimum { totals, steps, separated, .. }) =
        (measured, best);
    let (absorbed, null_deviance) = (design.absorbed.parameters as usize, null.1);
    let rank = measured.basis().rank() + absorbed;
    let (n, df) = (moments.n as f64, moments.n.saturating_sub(rank as u64) as f64);
    let kept =
        separated.as_ref().map_or(rank, |of| design.predictors().len() - of.aliases.len()) as u64;
    let pearson_df =
        moments.n.saturating_sub(totals.separated + informed.as_ref().map_or(kept, |of| of.rank));
    // Rows that the effects separate count no more than those of a level that is all zeros.
    let df = if informed.is_some() { pearson_df as f64 } else { df };
    let is_exact = df == 0.0 || totals.pearson <= 1e-26 * totals.size;
    let [deviance, pearson, squares] = [totals.deviance.max(0.0), totals.pearson, totals.squares]
        .map(|sum| if is_exact { 0.0 } else { sum });
    let (likelihood, dispersion) = match family {
        Family::Binomial if sums.are_sampled(family) => ((f64::NAN, rank), Some(1.0)),
        Family::Binomial | Family::Poisson => ((sums.saturated - deviance / 2.0, rank), Some(1.0)),
        Family::Negbin => {
            let saturated = theta
                .as_ref()
                .filter(|_| !sums.saturated.is_nan())
                .map_or(sums.saturated, |of| of.saturated);
            ((saturated - deviance / 2.0, rank + 1), Some(1.0))
        }
        Family::Quasipoisson => ((f64::NAN, rank), finite(pearson / df)),
        Family::Gamma => {
            // As in R, the likelihood takes its shape from the deviance, and not from Pearson's sum.
            let kernel = match finite(n / deviance) {
                Some(shape) if design.frame.weights.is_some() => {
                    executor.run(&design.frame, &ShapePass(shape))?.state
                }
                shape => shape.map_or(f64::NAN, |shape| n * stirling_gap(shape)),
            };
            ((sums.saturated + kernel - n / 2.0, rank + 1), finite(pearson / df))
        }
        Family::Gaussian => unreachable!("least squares has no loss to reweight by"),
    };

    let figures = Generalized {
        family,
        link,
        outcome: (family == Family::Binomial && !sums.has_interior).then(|| outcome(design)),
        null_deviance: finite(null_deviance),
        deviance_explained: finite(null_deviance)
            .filter(|&null| null > 1e-26 * totals.size)
            .map(|null| (1.0 - deviance / null).max(0.0)),
        dispersion,
        theta: theta.as_ref().map(|of| of.estimate),
        theta_std_error: theta.as_ref().and_then(|of| finite(of.std_error)),
        pearson_dispersion: finite(pearson / pearson_df as f64),
        pearson_df,
        has_sampling_weights: sums.are_sampled(family),
        steps: *steps,
        ratios: Vec::new(),
        separation,
    };
    let (mse, rmse) =
        (finite(squares / moments.weight()), finite((squares / moments.weight()).sqrt()));
    let (deviance, likelihood) = (Some(deviance), Some(likelihood));
    Ok((figures, Goodness { mse, rmse, deviance, likelihood, ..Goodness::default() }))
}
