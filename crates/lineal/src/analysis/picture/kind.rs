//! The kinds of picture, and which models have them.

use serde::{Deserialize, Serialize};

use crate::base::{Error, LASSO, METHOD, Message, RIDGE, Result, TIME, WINDOW};
use crate::design::Term;
use crate::estimate::{Feature, ModelKind};
use crate::fit::Fit;
use crate::loss::{Family, FamilyLink};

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
    /// The prediction along each variable, in the response's own units, with its band
    Response,
    /// The effects of an event study by period, with the base at zero
    Event,
    /// The estimates and their intervals
    Coefficients,
    /// The coefficient that --term names, under every defensible alternative
    Focus,
    /// The error by step or by penalty
    Loss,
    /// Contours of the error over slope and intercept, with the path taken
    Surface,
    /// The coefficients by step or by penalty
    Path,
    /// The end of each series, and its forecast
    Forecast,
    /// The coefficients of each --window
    Rolling,
}

impl Picture {
    /// Its name, as in `--kind`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Why a fit has no such picture, if it has none.
    pub fn why_not(self, fit: &Fit) -> Option<Message> {
        use Picture::*;
        let family = match fit.kind() {
            ModelKind::Generalized(FamilyLink { family, .. }) => Some(family),
            ModelKind::Linear | ModelKind::Mixed => None,
        };
        let has_slopes = fit.design.predictor_terms().any(|term| is_estimated(fit, term));
        Some(Message::from(match self {
            Effects if fit.is_separated() => "some effects have no finite estimate",
            Qq | Histogram if family.is_some() => {
                "a generalised model does not assume normal errors"
            }
            Scale if family == Some(Family::Binomial) => {
                "the spread of an outcome follows from its probability"
            }
            Residuals | Qq | Scale | Leverage | Order | Histogram if fit.rmse == Some(0.0) => {
                "the fit is exact, so it has no residuals"
            }
            Leverage if !fit.has_leverage() => {
                "this kind of fit leaves the rows' leverages unknown"
            }
            Loss | Path if fit.trace().is_none() => {
                let methods =
                    format!("{}, {}, {RIDGE} or {LASSO}", METHOD.is("descent"), METHOD.is("boost"));
                return Some(format!("only a fit just made with {methods} has steps").into());
            }
            Forecast if fit.options().time.is_none() => {
                return Some(format!("it needs {}", TIME.is("COL")).into());
            }
            Rolling => return Some(format!("it needs {}", WINDOW.is("N")).into()),
            Event if super::event::candidates(fit).is_empty() => {
                "it needs a term with an effect for each period, such as i(period, treat, ref = 5)"
            }
            Response if fit.design.predictor_terms().next().is_none() => {
                "the model has no predictor"
            }
            Effects | Surface | Path if !has_slopes => "no predictor has an estimate",
            Surface if !fit.design.intercept => "the model has no intercept",
            Surface if !fit.spec.supports(Feature::Surface) => {
                "this model does not minimise the plain squared error"
            }
            _ => return None,
        }))
    }

    /// Refuses a fit that has no such picture.
    pub fn require(self, fit: &Fit) -> Result<()> {
        let Some(reason) = self.why_not(fit) else { return Ok(()) };
        Err(Error::usage(format!("there is no `{}` picture: {}", self.name(), reason.unspelled())))
    }
}

/// Whether any of a term's columns has an estimate.
pub(super) fn is_estimated(fit: &Fit, term: &Term) -> bool {
    let first = fit.design.predictors().start;
    term.columns.clone().any(|column| fit.coefficients[column - first].estimate.is_some())
}
