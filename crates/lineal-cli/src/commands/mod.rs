//! One module for each command, or for a few small ones.

mod about;
mod check;
mod compare;
mod effects;
mod explain;
mod fit;
mod pictures;
mod predict;
mod show;
mod simulate;

pub use about::{Completions, Samples};
pub use check::Check;
pub use compare::Compare;
pub use effects::Effects;
pub use explain::Explain;
pub use fit::Fit;
pub use pictures::{Explore, Plot, Report};
pub use predict::Predict;
pub use show::Show;
pub use simulate::Simulate;
