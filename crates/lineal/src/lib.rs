//! Linear regression that is fast, exact and not a black box.

pub mod distribution;
mod error;
mod note;
pub mod parallel;
pub mod source;
pub mod words;

pub use error::{Details, Error, ErrorKind, Result};
pub use note::Note;
pub use source::{Source, Table};
