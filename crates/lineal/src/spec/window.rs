//! The value of the `window` option.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Which times each of a run of fits takes. JSON has a number, or `"expanding"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected a whole number, or \"expanding\"")]
pub enum Window {
    /// All of them so far.
    Expanding,
    /// The last so many distinct ones.
    #[serde(untagged)]
    Times(usize),
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "expanding" => Ok(Self::Expanding),
            _ => text.parse().map(Self::Times).or(Err("expected a whole number, or expanding")),
        }
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expanding => f.write_str("expanding windows"),
            Self::Times(times) => {
                write!(f, "windows of {}", crate::base::words::counted(*times as u64, "time"))
            }
        }
    }
}
