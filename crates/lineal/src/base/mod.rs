//! What knows nothing of regression: errors, notes, words, threads and arithmetic.

mod distribution;
mod error;
pub mod message;
mod note;
mod numeric;
pub mod parallel;
mod place;
mod range;
mod shared;
pub mod words;

pub(crate) use distribution::Distribution;
pub use error::{Details, Error, ErrorKind, Result};
pub(crate) use message::option::*;
pub(crate) use message::{Message, OptionName};
pub(crate) use note::note;
pub use note::{Note, NoteKind};
pub(crate) use numeric::*;
pub use place::Place;
pub(crate) use range::{tukey_quantile, tukey_tail};
pub(crate) use shared::Shared;

/// Words that are put together only if they are needed, as in [`Error::first_of`].
pub(crate) use std::format_args as say;
