//! Counts the markers of gaps that a reading meets.

use std::collections::BTreeMap;

use lineal::{Note, NoteKind, words};

/// How often each marker of a gap, other than a blank and `NA`, was met in each column.
#[derive(Default)]
pub struct Markers {
    counts: BTreeMap<usize, BTreeMap<String, u64>>,
    /// The input's revisions when they were counted.
    revisions: usize,
}

impl Markers {
    /// Forgets what was counted in a reading that has been overturned.
    pub fn forget_before(&mut self, revisions: usize) {
        if self.revisions != revisions {
            *self = Self { counts: BTreeMap::new(), revisions };
        }
    }

    pub fn count(&mut self, column: usize, marker: &str) {
        let counts = self.counts.entry(column).or_default();
        match counts.get_mut(marker) {
            Some(count) => *count += 1,
            None => _ = counts.insert(marker.to_owned(), 1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub fn merge(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        for (column, counts) in &other.counts {
            for (marker, &count) in counts {
                let total =
                    self.counts.entry(*column).or_default().entry(marker.clone()).or_default();
                *total = combine(*total, count);
            }
        }
    }

    pub fn note(&self, names: &[String]) -> Option<Note> {
        let each = self.counts.iter().flat_map(|(&column, counts)| {
            counts.iter().map(move |(marker, &count)| {
                format!("{marker:?} in {} of `{}`", words::counted(count, "row"), names[column])
            })
        });
        let message = format!("Read as missing: {}.", words::list(each));
        (!self.is_empty()).then(|| Note::new(NoteKind::MissingMarkers, message))
    }
}
