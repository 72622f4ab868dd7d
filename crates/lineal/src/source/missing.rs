//! Markers of gaps.

/// The values that a user has declared missing.
#[derive(Clone, Debug, Default)]
pub struct Missing {
    labels: Vec<String>,
    numbers: Vec<f64>,
}

impl Missing {
    /// From the markers as they were typed.
    pub fn new(markers: &[String]) -> Self {
        let labels: Vec<String> = markers.iter().map(|marker| marker.trim().to_owned()).collect();
        Self { numbers: labels.iter().filter_map(|label| label.parse().ok()).collect(), labels }
    }

    /// Whether none is declared.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// Whether a trimmed value is spelled as one of them.
    pub fn is_spelled(&self, text: &str) -> bool {
        self.labels.iter().any(|label| label == text)
    }

    /// Those that are numbers, so that `-999` matches `-999.0`.
    pub fn numbers(&self) -> &[f64] {
        &self.numbers
    }
}
