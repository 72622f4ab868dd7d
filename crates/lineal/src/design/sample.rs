//! An even sample of the rows, for work that would cost too much on all of them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::source::RowId;

/// Rows are taken in runs, which evaluate faster than single rows.
const RUN: u64 = 32;
const LEAST: u64 = 20_000;
const MOST: u64 = 200_000;

/// Every so many runs of rows, counted from the data's first row whatever its parts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sample {
    /// How many rows come before each part.
    starts: Vec<u64>,
    period: u64,
}

/// How many rows come before each part, from how many each has.
pub(crate) fn starts(rows_by_part: &[u64]) -> Vec<u64> {
    let start = |start: &mut u64, rows: &u64| Some(std::mem::replace(start, *start + rows));
    rows_by_part.iter().scan(0, start).collect()
}

impl Sample {
    /// About a fiftieth of the rows, or `None` if they are few enough to use them all.
    pub fn of(read_by_part: &[u64], used: u64) -> Option<Self> {
        Self::of_about(read_by_part, used, (used / 50).clamp(LEAST, MOST))
    }

    /// The same for about so many rows.
    pub fn of_about(read_by_part: &[u64], used: u64, rows: u64) -> Option<Self> {
        // An odd period is unlikely to keep step with a cycle in the data.
        let runs = (used / rows).saturating_sub(1) | 1;
        (runs > 1).then(|| Self { starts: starts(read_by_part), period: runs * RUN })
    }

    fn phase(&self, row: RowId) -> u64 {
        (self.starts.get(row.part as usize).unwrap_or(&0) + u64::from(row.row)) % self.period
    }

    pub fn contains(&self, row: RowId) -> bool {
        self.phase(row) < RUN
    }

    /// The sampled stretches among some rows that begin at `first`.
    pub fn runs(&self, first: RowId, rows: usize) -> Vec<Range<usize>> {
        let starts = (-(self.phase(first) as i64)..rows as i64).step_by(self.period as usize);
        let runs = starts.map(|start| {
            start.max(0) as usize..(start + RUN as i64).clamp(0, rows as i64) as usize
        });
        runs.filter(|run| !run.is_empty()).collect()
    }
}
