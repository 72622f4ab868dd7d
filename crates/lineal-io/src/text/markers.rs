//! Counts the markers of gaps that a reading meets.

use std::collections::BTreeMap;

use lineal::{Note, words};

/// How often each marker of a gap, other than a blank and `NA`, was met in each column.
#[derive(Default)]
pub struct Markers(BTreeMap<usize, BTreeMap<String, u64>>);

impl Markers {
    pub fn count(&mut self, column: usize, marker: &str) {
        let counts = self.0.entry(column).or_default();
        match counts.get_mut(marker) {
            Some(count) => *count += 1,
            None => _ = counts.insert(marker.to_owned(), 1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        for (column, counts) in &other.0 {
            for (marker, &count) in counts {
                let total = self.0.entry(*column).or_default().entry(marker.clone()).or_default();
                *total = combine(*total, count);
            }
        }
    }

    pub fn note(&self, names: &[String]) -> Option<Note> {
        let each = self.0.iter().flat_map(|(&column, counts)| {
            counts.iter().map(move |(marker, &count)| {
                format!("{marker:?} in {} of `{}`", words::counted(count, "row"), names[column])
            })
        });
        let message = format!("Read as missing: {}.", words::list(each));
        (!self.is_empty()).then(|| Note::new("missing_markers", message))
    }
}
