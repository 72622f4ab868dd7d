//! Linear regression that is fast, exact and not a black box.
//!
//! [`fit`] takes a formula and a [`Source`]: a [`Table`] of slices, [`Arrow`] record batches, or a
//! file opened by the `lineal-io` crate. It reads the rows once, on all cores and in constant
//! memory, and sums their cross-products to about 30 digits.
//!
//! ```
//! use lineal::{Options, PredictOptions, Table};
//!
//! let houses = Table::new()
//!     .numbers("area", &[50.0, 80.0, 120.0, 65.0, 100.0])
//!     .text("side", ["east", "west", "east", "west", "west"])
//!     .numbers("price", &[150.0, 262.0, 358.0, 215.0, 321.0]);
//! let fit = lineal::fit("price ~ area + side", &houses, &Options::default())?;
//! for coefficient in &fit.coefficients {
//!     println!("{}: {:?} ± {:?}", coefficient.term, coefficient.estimate, coefficient.std_error);
//! }
//!
//! let new = Table::new().numbers("area", &[90.0]).text("side", ["east"]);
//! let predictions = fit.predict(&new, &PredictOptions::default())?;
//! assert_eq!(predictions.values[0].round(), 269.0);
//! # Ok::<(), lineal::Error>(())
//! ```

mod check;
mod compare;
mod design;
mod distribution;
mod error;
mod explain;
mod explore;
mod formula;
mod inference;
mod model;
mod moments;
mod note;
mod numeric;
mod options;
pub mod parallel;
mod pass;
pub mod picture;
mod simulate;
mod solve;
pub mod source;
pub mod words;

pub use check::*;
pub use compare::{Compared, Comparison, NestedTest, compare};
pub use error::{Details, Error, ErrorKind, Result};
pub use explain::*;
pub use explore::{Description, Exploration, ExploreOptions, explore};
pub use formula::Formula;
pub use model::*;
pub use note::Note;
pub use options::*;
pub use pass::{Executor, Progress, remote};
pub use simulate::{Simulation, Violation, simulate};
pub use source::{Arrow, Source, Table};
