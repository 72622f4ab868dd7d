//! Lineal's results for people to read. Nothing here computes a statistic.
//!
//! Each result becomes a [`Document`], which renders in any [`Format`].

mod document;
mod method;
mod samples;
mod summary;

pub use document::{Document, Format, printable};
pub use samples::samples;
pub use summary::{equation, summary};
