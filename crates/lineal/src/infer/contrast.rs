//! The one way from a coefficient, or a combination of them, to its error, test and interval.

use std::sync::{PoisonError, RwLock};

use foldhash::HashMap;

use super::{Coefficient, Covariance};
use crate::base::{Distribution, finite};
use crate::moments::{Alias, Measured, NullSpaceProbe, part_along};

/// Says that a combination of the coefficients, by design column, has some value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Restriction {
    pub combination: Vec<(usize, f64)>,
    pub value: f64,
}

#[derive(Clone, Copy)]
pub(crate) enum Estimand<'a> {
    /// By design column. Its error was found with the covariance, at no cost for each.
    Coefficient(usize),
    /// The left side less the right.
    Gap(&'a Restriction),
}

#[derive(Clone, Copy)]
pub(crate) struct Contrast {
    pub estimate: f64,
    pub std_error: f64,
    /// Of the estimate over its error, whole or not. `None` for the normal distribution.
    pub df: Option<f64>,
}

/// Estimates with their covariance: all that tests need, whatever the model and the errors.
#[derive(Clone, Copy)]
pub(crate) struct Inference<'a> {
    pub covariance: &'a Covariance,
    /// By design column.
    pub estimates: &'a [f64],
    pub aliases: &'a [Alias],
    /// What stands in for the aliases of a loaded model, which does not keep them.
    pub unestimable: Option<&'a NullSpaceProbe>,
    /// The rows' moments, if the fit is ordinary least squares with classical errors.
    pub ordinary: Option<&'a Measured>,
}

impl<'a> Inference<'a> {
    pub fn new(covariance: &'a Covariance, estimates: &'a [f64], aliases: &'a [Alias]) -> Self {
        Self { covariance, estimates, aliases, unestimable: None, ordinary: None }
    }

    /// `None` if the data cannot tell its error.
    pub fn contrast(&self, estimand: Estimand<'_>) -> Option<Contrast> {
        let Covariance { std_errors, own_dfs, df, .. } = self.covariance;
        match estimand {
            Estimand::Coefficient(column) => Some(Contrast {
                estimate: self.estimates[column],
                std_error: std_errors[column]?,
                df: own_dfs.get(column).copied().flatten().or(*df),
            }),
            Estimand::Gap(restriction) => {
                let estimate = self.gap(restriction);
                let (std_error, df) = match restriction.combination[..] {
                    [(column, weight)] => {
                        let own = self.contrast(Estimand::Coefficient(column))?;
                        (own.std_error * weight.abs(), own.df)
                    }
                    _ => {
                        let spread = self.spread(std::slice::from_ref(restriction))?;
                        (spread.std_error(), spread.df)
                    }
                };
                Some(Contrast { estimate, std_error, df })
            }
        }
    }

    /// The left side less the right.
    pub fn gap(&self, Restriction { combination, value }: &Restriction) -> f64 {
        combination.iter().map(|&(at, weight)| weight * self.estimates[at]).sum::<f64>() - value
    }

    /// Whether the data cannot tell the variance of a combination.
    pub(super) fn hides(&self, combination: &[(usize, f64)]) -> bool {
        let Covariance { std_errors, unknown, .. } = self.covariance;
        let is_aliased = |column| self.aliases.iter().any(|alias| alias.column == column);
        let is_unknown =
            |&(column, _): &(usize, f64)| std_errors[column].is_none() && !is_aliased(column);
        unknown.as_ref().map_or(combination.iter().all(is_unknown), |of| of.hides(combination))
            || self.unestimable.is_some_and(|of| of.hides(combination))
    }

    pub fn is_estimable(&self, combination: &[(usize, f64)]) -> bool {
        let is_unmoved = |direction: Vec<(usize, f64)>| {
            let entry = |column| direction.iter().find(|of| of.0 == column).map_or(0.0, |of| of.1);
            part_along(combination, entry).is_none()
        };
        self.aliases.iter().map(Alias::direction).all(is_unmoved)
            && self.unestimable.is_none_or(|of| !of.hides(combination))
    }
}

/// The coverage of intervals.
#[derive(Debug)]
pub(crate) struct Confidence {
    pub level: f64,
    /// Thousands of groups share a few degrees of freedom, and a quantile is slow to find.
    known: RwLock<HashMap<Option<u64>, f64>>,
}

impl Confidence {
    pub fn new(level: f64) -> Self {
        Self { level, known: RwLock::default() }
    }

    /// How many standard errors an interval reaches each way.
    pub fn critical_value(&self, df: Option<f64>) -> f64 {
        let key = df.map(f64::to_bits);
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner).get(&key).copied();
        known.unwrap_or_else(|| {
            let value = Distribution::student(df).upper_quantile((1.0 - self.level) / 2.0);
            self.known.write().unwrap_or_else(PoisonError::into_inner).insert(key, value);
            value
        })
    }
}

impl Contrast {
    /// A row of a table, with its t or z test and its interval.
    pub fn row(&self, term: String, confidence: &Confidence) -> Coefficient {
        self.row_within(term, confidence.critical_value(self.df))
    }

    /// The same, with an interval that reaches so many errors each way.
    pub fn row_within(&self, term: String, critical_value: f64) -> Coefficient {
        let Self { estimate, std_error, df } = *self;
        let statistic = finite(std_error).and(finite(estimate / std_error));
        let margin = critical_value * std_error;
        Coefficient {
            term,
            estimate: finite(estimate),
            std_error: finite(std_error),
            statistic,
            df,
            p_value: statistic.map(|statistic| Distribution::student(df).two_sided(statistic)),
            conf_low: finite(estimate - margin),
            conf_high: finite(estimate + margin),
            ..Coefficient::default()
        }
    }
}
