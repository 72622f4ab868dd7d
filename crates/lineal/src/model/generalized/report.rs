//! What a generalised model reports besides its coefficients.

use serde::{Deserialize, Serialize};

use super::family::{Family, Law, Link, stirling_gap};
use super::newton::Peak;
use super::response::{Survey, outcome};
use super::separation::Separation;
use crate::distribution::Distribution;
use crate::numeric::finite;
use crate::{Coefficient, Fit, words};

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
    /// The dispersion that classical errors assume: Pearson's for gamma, and otherwise 1.
    pub dispersion: Option<f64>,
    /// The sum of the squared Pearson residuals over `pearson_df`.
    pub pearson_dispersion: Option<f64>,
    /// The residual degrees of freedom of the rows that are not predicted perfectly.
    pub pearson_df: u64,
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
    /// Whether each term multiplies the [`subject`](Self::subject), and does not add to it.
    pub(crate) fn is_multiplicative(&self) -> bool {
        matches!(self.link, Link::Logit | Link::Log)
    }

    /// What the terms act on, in words.
    pub(crate) fn subject(&self, response: &str) -> String {
        let event =
            self.outcome.as_ref().map_or(response.to_owned(), |is| format!("{response} = {is}"));
        match self.link {
            Link::Logit => format!("the odds of {event}"),
            Link::Probit => format!("the probit of {event}"),
            Link::Inverse => format!("1 / the mean of {event}"),
            _ => format!("the mean of {event}"),
        }
    }
}

pub(super) fn ratios(coefficients: &[Coefficient], model: &Generalized) -> Vec<Ratio> {
    let ratio = |each: &Coefficient| {
        let [estimate, conf_low, conf_high] = [each.estimate, each.conf_low, each.conf_high]
            .map(|value| finite(value?.exp()).filter(|&ratio| ratio > 0.0));
        Ratio { term: each.term.clone(), estimate, conf_low, conf_high }
    };
    coefficients.iter().filter(|_| model.is_multiplicative()).map(ratio).collect()
}

/// Fills in the deviance, the likelihood and the errors, and returns the rest but for the ratios.
pub(super) fn describe(
    fit: &mut Fit,
    peak: &Peak,
    (survey, weight): (&Survey, f64),
    null_deviance: f64,
) -> Generalized {
    let (Law { family, link }, totals) = (peak.curve.law, peak.totals);
    let (n, df, rank) = (fit.n as f64, fit.df_residual as f64, (fit.n - fit.df_residual) as usize);
    let is_exact = df == 0.0 || totals.pearson <= 1e-26 * totals.size;
    let [deviance, pearson, squares] = [totals.deviance.max(0.0), totals.pearson, totals.squares]
        .map(|sum| if is_exact { 0.0 } else { sum });
    let summary = &mut fit.summary;
    (summary.method, summary.deviance) = ("newton".to_owned(), Some(deviance));
    (summary.mse, summary.rmse) = (finite(squares / n), finite((squares / n).sqrt()));
    if family == Family::Gamma {
        // As in R, the likelihood takes its shape from the deviance, and not from Pearson's sum.
        let shape = weight / deviance;
        let kernel = finite(shape).map_or(f64::NAN, |shape| weight * (stirling_gap(shape) - 0.5));
        fit.set_likelihood(survey.saturated + kernel, rank + 1);
    } else {
        fit.set_likelihood(survey.saturated - deviance / 2.0, rank);
    }
    let pearson_df = peak.separated.as_ref().map_or(fit.df_residual, |found| {
        let rank = fit.design.predictors().len() - found.aliases.len();
        fit.n.saturating_sub(totals.certain + rank as u64)
    });
    let is_binary = family == Family::Binomial && !survey.has_interior;
    let described = Generalized {
        family,
        link,
        outcome: is_binary.then(|| outcome(&fit.design)),
        null_deviance: finite(null_deviance),
        deviance_explained: finite(null_deviance)
            .filter(|&null| null > 1e-26 * totals.size)
            .map(|null| (1.0 - deviance / null).max(0.0)),
        dispersion: if family == Family::Gamma { finite(pearson / df) } else { Some(1.0) },
        pearson_dispersion: finite(pearson / pearson_df as f64),
        pearson_df,
        steps: peak.steps,
        ratios: Vec::new(),
        separation: None,
    };
    add_notes(fit, &described, survey);
    described
}

fn add_notes(fit: &mut Fit, described: &Generalized, survey: &Survey) {
    let is_classical = fit.options.cluster.is_empty()
        && fit.options.se.is_none_or(|se| se == crate::StandardErrors::Classical);
    if survey.saturated.is_nan() {
        let what = match described.family {
            Family::Binomial => "is not a whole count of successes over its weight",
            _ => "is not a whole number",
        };
        let advice =
            if is_classical { " Use --se hc1 for errors that allow for this." } else { "" };
        let message =
            format!("`{}` {what} in some rows, so there is no likelihood.{advice}", fit.response);
        fit.note("not_counts", message);
    } else if is_classical
        && let Some((ratio, _)) =
            overdispersion(described).filter(|&(ratio, p)| ratio > HARMFUL && p < 0.01)
    {
        let message = format!(
            "`{}` varies {} times as much as --family {} allows, so these standard errors are too small. Use --se hc1.",
            fit.response,
            words::number(ratio, 3),
            described.family,
        );
        fit.note("overdispersed", message);
    }
    if described.dispersion.is_none_or(|dispersion| dispersion == 0.0) {
        fit.note(
            "exact_fit",
            "The fit is exact, so the dispersion is unknown and nothing is tested.",
        );
    }
}

/// The dispersion at which standard errors are 1.2 times too small.
pub(crate) const HARMFUL: f64 = 1.44;

/// Pearson's dispersion and the p-value of its being 1, where the family says that it is and the
/// data could disagree.
pub(crate) fn overdispersion(described: &Generalized) -> Option<(f64, f64)> {
    let can_vary = described.family != Family::Gamma && described.outcome.is_none();
    let (ratio, df) =
        (described.pearson_dispersion.filter(|_| can_vary)?, described.pearson_df as f64);
    Some((ratio, Distribution::ChiSquared(df).upper_tail(ratio * df)))
}
