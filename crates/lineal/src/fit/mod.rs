//! Fitted models: assembling them, asking them questions, predicting with them and saving them.

mod assemble;
mod effects;
mod file;
mod fits;
mod forecast;
mod gather;
mod grouped;
mod holdout;
mod keys;
mod matrix;
mod multivariate;
mod names;
mod notes;
mod predict;
mod predict_all;
mod refit;
mod request;
mod residuals;
mod running;
mod saved_line;
mod scorer;
mod sql;
mod summary;
mod terms;
mod testing;
mod tidy;
mod windows;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

pub use fits::{Fits, NotFitted, Overview};
pub(crate) use forecast::TailPass;
pub use forecast::{Forecast, SeriesAhead};
pub(crate) use holdout::ScorePass;
pub use multivariate::{Multivariate, Pillai};
pub use names::CoefficientName;
pub(crate) use notes::relation;
pub use predict::{Interval, PredictOptions, Predictions, Predictor, Scale};
pub use predict_all::PredictedColumns;
pub(crate) use refit::Variation;
pub(crate) use request::fit_design;
pub use request::{fit, fit_all, stream_groups};
pub use residuals::Influence;
pub(crate) use residuals::{Residuals, RowValues};
pub use running::{Coefficients, Running};
pub use sql::Dialect;
pub use summary::{Holdout, Missing, ReferenceLevel, Summary};
pub use tidy::{Tidy, Time, TimeScale, Values};
pub(crate) use windows::WindowRowsPass;
pub use windows::{WindowFit, Windows, fit_windows, stream_windows};

use crate::base::{Span, norm, product};
use crate::design::{Design, LinearCombination, Smearing};
use crate::estimate::{AbsorbedEffects, ModelKind, Trace};
use crate::infer::Covariance;
use crate::moments::{Alias, Measured, NullSpaceProbe, Root};
use crate::source::Levels;
use crate::spec::{Options, Spec};

/// A fitted model. It dereferences to its [`Summary`].
#[derive(Clone, Debug)]
pub struct Fit {
    summary: Summary,
    pub(crate) spec: Arc<Spec>,
    pub(crate) design: Arc<Design>,
    pub(crate) model: Model,
    working: Working,
}

/// What a model file does not keep.
#[derive(Clone, Debug, Default)]
struct Working {
    /// The moments that it was solved from. Nor does one of many groups keep these.
    measured: Option<Arc<Measured>>,
    /// If those are rounded, the exact ones that an analysis has since read.
    exact: OnceLock<Arc<Measured>>,
    aliases: Option<Vec<Alias>>,
    /// Whether it was solved by least squares alone, with classical errors.
    is_ordinary: bool,
    trace: Option<Arc<Trace>>,
}

/// What prediction needs besides the design.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Model<L = LinearCombination> {
    /// The linear predictor, without the offset.
    pub line: L,
    pub covariance: Option<Covariance>,
    /// The rows that the estimates do not determine.
    pub unestimable: Option<NullSpaceProbe>,
    /// For a generalised model, what gives the rows' leverage under their fitted variances.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whitener: Option<Root>,
    /// The range that each numeric column among the predictors had.
    pub ranges: Vec<(String, Span)>,
    pub absorbed: Option<AbsorbedEffects>,
    /// For a response such as `log(y)`, if its rows were read for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smearing: Option<Smearing>,
    /// The mean of each term's part of the line, over the fitted rows. Format 1 lacks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub term_means: Option<Vec<f64>>,
}

impl<L> Model<L> {
    pub fn with_line<M>(self, line: M) -> Model<M> {
        let Self {
            covariance, unestimable, whitener, ranges, absorbed, smearing, term_means, ..
        } = self;
        Model { line, covariance, unestimable, whitener, ranges, absorbed, smearing, term_means }
    }
}

impl Deref for Fit {
    type Target = Summary;

    fn deref(&self) -> &Summary {
        &self.summary
    }
}

impl Fit {
    /// Its numbers.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The options that it was fitted with.
    pub fn options(&self) -> &Options {
        &self.spec.options
    }

    /// The offset as typed, if there is one.
    pub fn offset(&self) -> Option<&str> {
        self.design.offset.map(|offset| self.design.frame.numbers[offset].name.as_str())
    }

    /// The columns that a prediction reads, in the formula's order.
    pub fn inputs(&self) -> Vec<String> {
        let inputs = self.design.for_prediction().frame.inputs;
        let distinct: Levels = inputs.iter().map(|input| input.column()).collect();
        distinct.names().map(str::to_owned).collect()
    }

    /// Whether a prediction reads other rows than its own, as a lag does.
    pub fn has_lags(&self) -> bool {
        self.design.for_prediction().frame.series().is_some()
    }

    /// The covariance of the estimates, with a row and a column for each coefficient. An entry is
    /// NaN where either has no standard error. Its diagonal always holds the squares of those.
    pub fn covariance(&self) -> Vec<Vec<f64>> {
        let correlations = self.model.covariance.as_ref().map(|Covariance { root, .. }| {
            let mut root = root.matrix_through_zero();
            for column in 0..root.ncols() {
                let length = norm(root.col_as_slice(column));
                root.col_as_slice_mut(column).iter_mut().for_each(|entry| *entry /= length);
            }
            product(root.transpose(), root.as_ref())
        });
        let each = || self.design.predictors().zip(self.coefficients.iter().map(|of| of.std_error));
        let entry = |(a, of_a): (usize, Option<f64>), (b, of_b): (usize, Option<f64>)| {
            Some(correlations.as_ref()?[(a, b)] * (of_a? * of_b?))
        };
        each().map(|a| each().map(|b| entry(a, b).unwrap_or(f64::NAN)).collect()).collect()
    }

    /// The way to the estimates, for descent, boosting and penalties. A model file does not keep it.
    pub fn trace(&self) -> Option<&Trace> {
        self.working.trace.as_deref()
    }

    pub(crate) fn kind(&self) -> ModelKind {
        self.spec.profile.kind
    }

    /// The moments that it was solved from, if it has kept them.
    pub(crate) fn moments(&self) -> Option<&Measured> {
        self.working.measured.as_deref()
    }
}
