//! Sparse matrices that are built by adding to their entries.

use serde::{Deserialize, Serialize};

use super::Double;

/// Fewer additions than this are not worth merging.
const LEAST_BACKLOG: usize = 1 << 18;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, u32, f64)", into = "(u32, u32, f64)")]
pub(crate) struct Entry {
    pub row: u32,
    pub column: u32,
    pub value: f64,
}

impl From<(u32, u32, f64)> for Entry {
    fn from((row, column, value): (u32, u32, f64)) -> Self {
        Self { row, column, value }
    }
}

impl From<Entry> for (u32, u32, f64) {
    fn from(entry: Entry) -> Self {
        (entry.row, entry.column, entry.value)
    }
}

impl Entry {
    pub fn transposed(self) -> Self {
        Self { row: self.column, column: self.row, ..self }
    }
}

/// Additions are appended, and merged whenever they have trebled the list. That keeps memory in
/// proportion to the distinct entries, and is several times quicker than a large hash table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Sparse {
    entries: Vec<Entry>,
    merged: usize,
}

impl From<Vec<Entry>> for Sparse {
    fn from(entries: Vec<Entry>) -> Self {
        Self { entries, merged: 0 }
    }
}

impl Sparse {
    pub fn add(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.entries.extend(entries);
        if self.entries.len() > 3 * self.merged + LEAST_BACKLOG {
            self.merge(true);
        }
    }

    /// Its additions, of which several may be to one entry.
    pub fn additions(&self) -> &[Entry] {
        &self.entries
    }

    pub fn into_additions(self) -> Vec<Entry> {
        self.entries
    }

    /// Each entry once, in order of row.
    pub fn into_rows(mut self) -> Vec<Entry> {
        self.merge(false);
        self.entries
    }

    /// The same, but an entry that `f64` cannot hold comes twice, in parts that sum to it.
    pub fn into_exact_rows(mut self) -> Vec<Entry> {
        self.merge(true);
        self.entries
    }

    fn merge(&mut self, is_exact: bool) {
        let columns = self.entries.iter().map(|entry| entry.column as usize + 1).max();
        let mut totals: Vec<Option<Double>> = vec![None; columns.unwrap_or(0)];
        // Panels usually come in order of their units.
        if !self.entries.is_sorted_by_key(|entry| entry.row) {
            self.entries = sorted_by_row(&self.entries);
        }
        let (entries, mut next, mut kept) = (&mut self.entries, 0, 0);
        while let Some(&Entry { row, .. }) = entries.get(next) {
            let start = kept;
            while let Some(&entry) = entries.get(next).filter(|entry| entry.row == row) {
                match &mut totals[entry.column as usize] {
                    Some(total) => total.accumulate(entry.value.into()),
                    first => {
                        (*first, entries[kept]) = (Some(entry.value.into()), entry);
                        kept += 1;
                    }
                }
                next += 1;
            }
            let distinct = start..kept;
            for at in distinct {
                let total = totals[entries[at].column as usize].take().unwrap_or_default();
                let Double(high, low) = total.normalized();
                entries[at].value = high;
                // There is room, as it took two additions to make a low part.
                if is_exact && low != 0.0 {
                    entries[kept] = Entry { value: low, ..entries[at] };
                    kept += 1;
                }
            }
        }
        entries.truncate(kept);
        self.merged = kept;
    }
}

fn sorted_by_row(entries: &[Entry]) -> Vec<Entry> {
    let rows = entries.iter().map(|entry| entry.row as usize + 1).max();
    let mut next = vec![0; rows.unwrap_or(0)];
    entries.iter().for_each(|entry| next[entry.row as usize] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut sorted = vec![Entry::default(); entries.len()];
    for entry in entries {
        sorted[next[entry.row as usize]] = *entry;
        next[entry.row as usize] += 1;
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeated_additions_are_summed_exactly_in_bounded_memory() {
        let mut matrix = Sparse::default();
        for round in 0..1000 {
            matrix.add((0..1200).map(|index| Entry::from((2 - index % 3, round % 2, 0.1))));
            assert!(matrix.additions().len() < 2 * LEAST_BACKLOG);
        }
        let entries = matrix.into_rows();
        assert_eq!(entries.iter().map(|entry| entry.row).collect::<Vec<_>>(), [0, 0, 1, 1, 2, 2]);
        assert!(entries.iter().all(|entry| (entry.value - 20_000.0).abs() < 1e-11));
    }
}
