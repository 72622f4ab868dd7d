//! Solvers: functions of moments, which cost nothing per row.

mod basis;
mod root;

pub(crate) use basis::{Alias, Basis};
pub(crate) use root::{Root, Whitening};
