//! Solvers: functions of moments, which cost nothing per row.

mod basis;
mod boost;
mod descent;
mod net;
mod problem;
mod root;
mod walk;

pub(crate) use basis::{Alias, Basis};
pub(crate) use boost::Booster;
pub(crate) use descent::Descent;
pub(crate) use net::Net;
pub(crate) use problem::{Curvature, Point, Problem, Units};
pub(crate) use root::{Root, Whitening};
pub(crate) use walk::{Walk, milestones};
