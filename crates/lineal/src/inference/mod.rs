//! How sure the estimates are: covariances, tests and intervals.

mod covariance;
mod hypothesis;
mod meat;
mod sandwich;
mod wald;

pub(crate) use covariance::{Blind, Covariance};
pub(crate) use meat::{ByGroup, ClusterPass, RobustPass, Scores, Series, SeriesPass};
pub(crate) use sandwich::{Inferred, Sandwich, default_lags};
pub(crate) use wald::Tester;
