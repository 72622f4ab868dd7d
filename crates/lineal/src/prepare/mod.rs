//! What comes before an estimator: learning transforms, choosing folds, absorbing effects.

mod absorb;
mod assignment;
mod folds;
mod holdout;
mod indicators;
mod keys;
mod learn;
mod misses;
mod rank;
mod smearing;

pub(crate) use absorb::{Demeaned, demean, groupings, measure, partial_out};
pub(crate) use assignment::FoldPlan;
pub use assignment::Scheme;
pub use folds::CrossValidation;
pub(crate) use folds::{Folds, FoldsPass};
pub(crate) use holdout::hold_out;
pub(crate) use indicators::Effects;
pub(crate) use keys::KeysPass;
pub(crate) use learn::learn;
pub(crate) use misses::Misses;
pub(crate) use smearing::{BackTransform, MissesPass, SmearingPass};
