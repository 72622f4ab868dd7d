//! What comes before an estimator: learning transforms, choosing folds, absorbing effects.

mod absorb;
mod folds;
mod indicators;
mod learn;

pub(crate) use absorb::{Demeaned, demean, groupings, measure, partial_out};
pub use folds::CrossValidation;
pub(crate) use folds::{FoldAssignment, FoldPlan, Folds, FoldsPass};
pub(crate) use indicators::Effects;
pub(crate) use learn::{hold_out, learn};
