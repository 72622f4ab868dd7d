//! What knows nothing of regression: errors, notes, words, threads and arithmetic.

mod distribution;
mod error;
pub mod message;
mod note;
pub(crate) mod numeric;
pub mod parallel;
mod place;
pub mod words;

pub(crate) use distribution::Distribution;
pub use error::{Details, Error, ErrorKind, Result};
pub(crate) use message::{Message, option};
pub use note::{Note, NoteKind};
pub use place::Place;
