//! Notes: whatever shaped a result and is not one of its numbers.

use serde::{Deserialize, Serialize};

/// Something that a reader of the result should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// A stable `snake_case` name for programs to match on, such as `rows_dropped`.
    pub kind: String,
    /// One or two full sentences for people.
    pub message: String,
}

impl Note {
    /// A note of the given kind.
    pub fn new(kind: &str, message: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), message: message.into() }
    }
}
