//! How sure the estimates are: covariances, tests and intervals.

mod contrast;
mod covariance;
mod hypothesis;
mod result;
mod sandwich;
mod spread;
mod wald;

pub(crate) use contrast::{Confidence, Contrast, Estimand, Inference, Restriction};
pub(crate) use covariance::{Covariance, SmallSample};
pub use result::{Coefficient, CoefficientId, FTest, Hypothesis, TermTest};
pub(crate) use sandwich::{
    ByGroup, ClusterPass, Errors, Inferred, JackknifePass, LEVERAGE_ONE, RobustPass, Sandwich,
    Scores, Series, SeriesPass, SparsePass, bandwidth,
};
pub use sandwich::{ErrorsKind, ErrorsUsed};
