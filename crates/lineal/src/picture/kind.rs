//! The kinds of picture, and which models have them.

use serde::{Deserialize, Serialize};

use crate::design::Term;
use crate::{Error, Family, Fit, Result};

/// The pictures of a fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Picture {
    /// The rows and the line, with its bands; for several predictors, observed against fitted
    #[default]
    Fit,
    /// Residuals against fitted values, with a smoother
    Residuals,
    /// Residuals against the normal distribution's quantiles
    Qq,
    /// The size of the residuals against fitted values
    Scale,
    /// Residuals against leverage, with contours of Cook's distance
    Leverage,
    /// Residuals against --time, or in the order of the rows
    Order,
    /// A histogram of the residuals, with the normal curve
    Histogram,
    /// Partial residuals for each predictor
    Effects,
    /// The estimates and their intervals
    Coefficients,
    /// The error by step or by penalty
    Loss,
    /// Contours of the error over slope and intercept, with the path taken
    Surface,
    /// The coefficients by step or by penalty
    Path,
}

impl Picture {
    /// Its name, as in `--kind`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Why a fit has no such picture, if it has none.
    pub fn why_not(self, fit: &Fit) -> Option<&'static str> {
        let of_errors = matches!(
            self,
            Self::Residuals
                | Self::Qq
                | Self::Scale
                | Self::Leverage
                | Self::Order
                | Self::Histogram
        );
        let of_steps = matches!(self, Self::Loss | Self::Path);
        let has_slopes = fit.design.predictor_terms().any(|term| is_estimated(fit, term));
        let is_surface = self == Self::Surface;
        let family = fit.generalized.as_ref().map(|model| model.family);
        let is_separated = fit.generalized.as_ref().is_some_and(|model| model.separation.is_some());
        let reasons = [
            (
                self == Self::Effects && is_separated,
                "the outcomes are separated, so some effects are infinite",
            ),
            (
                matches!(self, Self::Qq | Self::Histogram) && family.is_some(),
                "a generalised model does not assume normal errors",
            ),
            (
                self == Self::Scale && family == Some(Family::Binomial),
                "the spread of an outcome follows from its probability",
            ),
            (of_errors && fit.rmse == Some(0.0), "the fit is exact, so it has no residuals"),
            (
                self == Self::Leverage && !fit.has_leverage(),
                "Cook's distance is defined for ordinary least squares",
            ),
            (
                of_steps && fit.trace().is_none(),
                "only a fit just made with --method descent, --method boost, --ridge or --lasso has steps",
            ),
            (
                matches!(self, Self::Effects | Self::Surface | Self::Path) && !has_slopes,
                "no predictor has an estimate",
            ),
            (is_surface && !fit.design.intercept, "the model has no intercept"),
            (
                is_surface
                    && (fit.design.is_instrumented()
                        || fit.design.has_groups()
                        || family.is_some()),
                "this model does not minimise the plain squared error",
            ),
        ];
        reasons.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
    }

    /// Refuses a fit that has no such picture.
    pub fn require(self, fit: &Fit) -> Result<()> {
        self.why_not(fit).map_or(Ok(()), |reason| {
            Err(Error::usage(format!("there is no `{}` picture: {reason}", self.name())))
        })
    }
}

/// Whether any of a term's columns has an estimate.
pub(super) fn is_estimated(fit: &Fit, term: &Term) -> bool {
    let first = fit.design.predictors().start;
    term.columns.clone().any(|column| fit.coefficients[column - first].estimate.is_some())
}
