//! Estimators. Each says what it supports, and returns [`Estimates`] that nothing changes afterwards.

mod absorbed;
mod boost;
mod bounded;
mod descent;
mod generalized;
mod goodness;
mod least_squares;
mod mixed;
mod path;
mod penalized;
mod quantile;
mod resistant;
mod reweight;
mod support;
mod task;
mod two_stage;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use absorbed::{AbsorbedEffects, Absorbing};
pub use absorbed::{AbsorbedFactor, Absorption};
pub(crate) use boost::Boost;
pub(crate) use bounded::Bounded;
pub(crate) use descent::GradientDescent;
pub use generalized::{Generalized, Ratio};
pub(crate) use generalized::{Glm, HARMFUL, MeansPass, ResponsePass, ShapePass, ThetaPass};
pub(crate) use goodness::Goodness;
pub(crate) use least_squares::LeastSquares;
pub use mixed::{GroupEffect, Hierarchy, RandomEffects, VarianceComponent};
pub(crate) use mixed::{Mixed, Varying};
pub use path::Tuned;
pub use path::trace::*;
pub(crate) use penalized::Penalized;
pub use penalized::{DualRidge, RowLasso, SparseRidge};
pub use quantile::Quantile;
pub(crate) use quantile::QuantileRegression;
pub use resistant::{DiscountedRow, Resistance, ResistantLoss};
pub(crate) use resistant::{MEstimator, ResidualsPass, resistant_step};
pub(crate) use reweight::{GradientPass, StepPass};
pub use reweight::{SeparatedTerm, Separation};
pub use support::Feature;
pub(crate) use support::{Answer, ModelKind, Profile, Reading};
pub(crate) use task::{Prepared, Task};
pub(crate) use two_stage::TwoStage;
pub use two_stage::{FirstStage, Instruments};

use crate::base::{Error, Note, Result};
use crate::design::{Design, LinearCombination};
use crate::infer::{FTest, Inferred, Sandwich, TermTest};
use crate::moments::{Alias, Measured, NullSpaceProbe, Root};
use crate::prepare::CrossValidation;

/// A way to the coefficients. No method has a default, so each estimator answers every question.
pub(crate) trait Estimator: std::fmt::Debug + Send + Sync {
    fn profile(&self) -> Profile;

    fn supports(&self, feature: Feature) -> Answer;

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates>;
}

/// How estimates were found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FitMethod {
    /// A closed form: least squares, in one stage or two.
    Exact,
    /// Gradient descent.
    Descent,
    /// Component-wise boosting.
    Boost,
    /// A penalty on squared coefficients.
    Ridge,
    /// A penalty on absolute coefficients.
    Lasso,
    /// Both penalties.
    ElasticNet,
    /// Newton's method, for a generalised model.
    Newton,
    /// Maximum likelihood, for random effects.
    Ml,
    /// Restricted maximum likelihood.
    Reml,
    /// Least squares with some coefficients kept from falling below zero.
    Nonnegative,
    /// Huber's loss.
    Huber,
    /// MM estimation, with Tukey's bisquare.
    Bisquare,
    /// Quantile regression.
    Quantile,
}

pub(crate) struct Estimates {
    pub method: FitMethod,
    pub measured: Arc<Measured>,
    pub solution: Solution,
    pub goodness: Goodness,
    pub uncertainty: Uncertainty,
    pub extras: Extras,
    pub notes: Vec<Note>,
}

pub(crate) struct Solution {
    /// By design column. NaN where there is no finite estimate.
    pub coefficients: Vec<f64>,
    /// The same, in the form that evaluates accurately.
    pub line: LinearCombination,
    pub aliases: Vec<Alias>,
}

#[expect(clippy::large_enum_variant, reason = "one is passed for each fit, and none is kept")]
pub(crate) enum Uncertainty {
    /// No noise is left to measure it by.
    Unknown,
    /// This option has shrunk the estimates, and no error or test allows for that.
    Biased(String),
    /// The model gives its own covariance, and takes no other.
    Given(Inferred),
    /// It takes whichever errors are asked for.
    Sandwich(Sandwich, OverallTest),
}

/// The test that no predictor matters. Under robust errors it is always Wald's.
#[derive(Clone, Copy)]
pub(crate) enum OverallTest {
    /// Of the sums of squares, which for ordinary least squares is Wald's too.
    Squares(Option<FTest>),
    /// Wald's under any errors. The sums of squares only show whether there is anything to test.
    Wald(Option<FTest>),
    Deviance(Option<FTest>),
}

/// What only some estimators have to give.
#[derive(Default)]
pub(crate) struct Extras {
    pub cv: Option<CrossValidation>,
    pub instruments: Option<Instruments>,
    pub generalized: Option<Box<Generalized>>,
    pub hierarchy: Option<Hierarchy>,
    pub resistance: Option<Resistance>,
    pub quantile: Option<Quantile>,
    pub iterations: Option<Iterations>,
    pub penalty: Option<Penalty>,
    pub trace: Option<Trace>,
    /// The least-squares estimates that a walk has converged on, which joint tests use.
    pub limit: Option<Vec<f64>>,
    /// Each term's test, if the estimator has a better one than Wald's.
    pub anova: Option<Vec<TermTest>>,
    /// The columns that have no standard error that holds: for weak instruments, or at a bound.
    pub weak: Vec<usize>,
    /// The rows that are predicted perfectly.
    pub separated: Option<NullSpaceProbe>,
    /// What gives the rows' leverages under their fitted variances.
    pub whitener: Option<Root>,
    /// With the design that new rows need, whose columns are not demeaned.
    pub absorbed: Option<(Absorption, AbsorbedEffects, Design)>,
    /// Notes on all this, which follow those on the standard errors.
    pub notes: Vec<Note>,
}

/// For an estimator that solves some of the rows in memory.
fn check_width(estimator: &dyn Estimator, rank: usize, most: usize) -> Result<()> {
    let name = estimator.profile().name;
    match rank {
        0 => Err(nothing_to_estimate()),
        _ if rank <= most => Ok(()),
        _ => Err(Error::model(format!(
            "{name} takes up to {most} columns, not {}",
            crate::base::words::count(rank as u64)
        ))
        .help("use fewer terms, or merge rare levels")),
    }
}

pub(crate) fn nothing_to_estimate() -> Error {
    Error::model("the formula leaves nothing to estimate")
        .help("add a predictor, or keep the intercept")
}
