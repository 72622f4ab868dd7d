//! One module for each command, or for a few small ones.

mod about;
mod fit;
mod predict;

pub use about::{Completions, Samples};
pub use fit::{Fit, Show};
pub use predict::Predict;
