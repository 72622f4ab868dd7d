//! What comes before an estimator: learning transforms, choosing folds, absorbing effects.

mod absorb;
mod assignment;
mod empty_levels;
mod folds;
mod holdout;
mod indicators;
mod kept;
mod keys;
mod learn;
mod misses;
mod order;
mod rank;
mod slopes;
mod smearing;
mod steps;
mod within;

pub(crate) use absorb::{
    Demeaned, Partialled, demean, groupings, measure, partial_out, partial_out_of_some,
    sparing_clusters,
};
pub(crate) use assignment::FoldPlan;
pub use assignment::Scheme;
pub(crate) use empty_levels::{LevelsPass, keep_levels_with_counts};
pub use folds::CrossValidation;
pub(crate) use folds::{Folds, FoldsPass};
pub(crate) use holdout::hold_out;
pub(crate) use indicators::Effects;
pub(crate) use kept::{Kept, KeptPass, Rows};
pub(crate) use keys::KeysPass;
pub(crate) use learn::learn;
pub(crate) use misses::Misses;
pub(crate) use order::{OrderPass, Ranked, quantiles};
pub(crate) use smearing::{BackTransform, MissesPass, SmearingPass};
pub(crate) use steps::{all_times, latest_times, learn_step};
