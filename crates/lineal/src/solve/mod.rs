//! Solvers: functions of moments, which cost nothing per row.

mod basis;
mod boost;
mod cholesky;
mod descent;
mod indicators;
mod net;
mod penalized;
mod problem;
mod root;
mod variances;
mod walk;

pub(crate) use basis::{Alias, Basis, Factored};
pub(crate) use boost::Booster;
pub(crate) use descent::Descent;
pub(crate) use indicators::{Effects, Indicators};
pub(crate) use net::Net;
pub(crate) use penalized::{Penalized, Tier};
pub(crate) use problem::{Curvature, Point, Problem, Units};
pub(crate) use root::{Root, Whitening};
pub(crate) use variances::{Likelihood, Optimum, Parameter, no_noise};
pub(crate) use walk::{Walk, milestones};
