//! How sure the estimates are: covariances, tests and intervals.

mod covariance;

pub(crate) use covariance::{Blind, Covariance};
