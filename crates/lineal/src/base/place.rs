//! Where in the data something is.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A place in the data, as a user would look it up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// The file's path or the source's name.
    pub source: String,
    /// The line of a text file or sheet, from 1.
    pub line: Option<u64>,
    /// The row of data, from 1.
    pub row: Option<u64>,
}

impl Place {
    /// A file or source as a whole.
    pub fn whole(source: impl Into<String>) -> Self {
        Self { source: source.into(), line: None, row: None }
    }

    /// `line 5` or `row 4`, where the source goes without saying.
    pub(crate) fn within(&self) -> String {
        match (self.row, self.line) {
            (Some(row), Some(line)) => format!("row {row} (line {line})"),
            (None, Some(line)) => format!("line {line}"),
            (Some(row), None) => format!("row {row}"),
            (None, None) => format!("a row of {}", self.source),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line, self.row) {
            (Some(line), _) => write!(f, "{}, line {line}", self.source),
            (None, Some(row)) => write!(f, "{}, row {row}", self.source),
            (None, None) => f.write_str(&self.source),
        }
    }
}
