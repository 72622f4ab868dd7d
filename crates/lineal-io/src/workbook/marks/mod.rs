//! What a sheet shows besides its values. The library that reads those passes over most of it.

pub mod ods;
pub mod xls;
pub mod xlsx;

use std::collections::BTreeMap;
use std::ops::Range;

use calamine::Dimensions;

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// A cell's row and column, from 0.
pub type Position = (u32, u32);

#[derive(Default)]
pub struct Marks {
    pub merged: Vec<Dimensions>,
    pub hidden_rows: Vec<Range<u32>>,
    /// The formulas whose results the file does not hold, as when a program has written it.
    pub uncomputed: Vec<Position>,
    /// For each column, how many more of its numbers are shown as per cent than are not.
    pub percent: BTreeMap<u32, i64>,
}

impl Marks {
    fn count_numbers(&mut self, column: u32, count: u32, is_percent: bool) {
        *self.percent.entry(column).or_default() +=
            i64::from(count) * if is_percent { 1 } else { -1 };
    }
}

/// Whether a number format shows hundredths. In `0"%"` and `0\%` the sign is only text.
fn is_percent(format: &str) -> bool {
    let mut unquoted = format.split('"').step_by(2);
    unquoted.any(|part| part.match_indices('%').any(|(at, _)| !part[..at].ends_with(['\\', '_'])))
}
