//! Rows that are held so that they can be put in order of time.

use serde::{Deserialize, Serialize};

use super::MAX_HELD;
use crate::base::{Error, Result};

/// A few numbers for each row, with its time.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Series {
    times: Vec<f64>,
    /// One row after another.
    values: Vec<f64>,
}

impl Series {
    /// Adds a block's rows, given column by column.
    pub fn add(&mut self, times: &[f64], columns: &[&[f64]]) {
        self.times.extend(times);
        (0..times.len())
            .for_each(|row| self.values.extend(columns.iter().map(|column| column[row])));
    }

    pub fn push(&mut self, time: f64, row: &[f64]) {
        self.times.push(time);
        self.values.extend(row);
    }

    /// Keeps the rows of some times, and says how many those are.
    pub fn retain(&mut self, is_kept: impl Fn(f64) -> bool) -> usize {
        let all = std::mem::take(self);
        let rows = all.values.chunks_exact((all.values.len() / all.times.len().max(1)).max(1));
        for (&time, row) in all.times.iter().zip(rows).filter(|(time, _)| is_kept(**time)) {
            self.push(time, row);
        }
        self.times.len()
    }

    /// Refuses to hold so many numbers.
    pub fn check_size(numbers: u64) -> Result<()> {
        if numbers > MAX_HELD as u64 {
            let error = Error::model(
                "sorting by time would hold more than the limit of 500 million numbers",
            );
            return Err(error.help("cluster by a period, such as the month, instead"));
        }
        Ok(())
    }

    pub fn merge(&mut self, later: Self) -> Result<()> {
        Self::check_size((self.values.len() + later.values.len()) as u64)?;
        self.times.extend(later.times);
        self.values.extend(later.values);
        Ok(())
    }

    /// The rows from the earliest on, and each time with how many it has. Those keep the data's order.
    pub fn sorted(&self) -> (Vec<&[f64]>, Vec<(f64, usize)>) {
        // Adding zero turns -0 into 0.
        let mut order: Vec<(f64, usize)> = self.times.iter().map(|t| t + 0.0).zip(0..).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let width = self.values.len() / self.times.len().max(1);
        let counts =
            order.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.len())).collect();
        (order.iter().map(|(_, row)| &self.values[row * width..][..width]).collect(), counts)
    }
}
