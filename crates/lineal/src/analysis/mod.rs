//! What is asked of a finished fit, or of data before one.

pub mod check;
pub mod compare;
pub mod effects;
pub mod explain;
pub mod explore;
pub mod picture;
pub(crate) mod simulate;
