//! Markers of gaps.

use serde::{Deserialize, Serialize};

/// What a spreadsheet shows where a formula has no value, in lower case.
pub const SHEET_ERRORS: &[&str] = &[
    "#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!",
];

/// The values that have been declared missing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Missing {
    labels: Vec<String>,
    numbers: Vec<f64>,
}

impl Missing {
    /// From the markers as they were typed, in any order. A blank is missing anyway.
    pub fn new(markers: &[String]) -> Self {
        let mut labels: Vec<String> =
            markers.iter().map(|marker| marker.trim().to_owned()).collect();
        labels.retain(|label| !label.is_empty());
        labels.sort_unstable();
        labels.dedup();
        let number = |label: &String| label.parse().ok().filter(|number: &f64| !number.is_nan());
        Self { numbers: labels.iter().filter_map(number).collect(), labels }
    }

    /// Whether none is declared.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// Whether a trimmed value is spelled as one of them.
    pub fn is_spelled(&self, text: &str) -> bool {
        self.labels.iter().any(|label| label == text)
    }

    /// All of them, as they are spelled.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// Those that are numbers, so that `-999` matches `-999.0`.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }
}
