//! The residuals and scores in order of time, in memory that does not grow with the rows.
//!
//! Few rows are all kept. Of many, those that share a time are summed, and if the times are still
//! too many, whole stretches of them are kept, chosen by hash.

use serde::{Deserialize, Serialize};

use crate::base::{Result, add_all, scramble};
use crate::infer::Series;
use crate::moments::Measured;

/// How many times are kept, once there are twice as many rows.
const KEPT: usize = 50_000;
/// About how many rows a stretch has. Each of its ends parts one row from its neighbour.
const STRETCH: f64 = 256.0;
/// How many numbers come before an entry's own: its count of rows, `Σ r²` and `Σ r⁴`.
pub(super) const OWN: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Stretches {
    series: Series,
    entries: usize,
    /// How long a stretch is.
    length: f64,
    /// The rank of the last time that is kept, once any has been dropped.
    cutoff: Option<(u64, f64)>,
    is_summed: bool,
    /// The first and the last time, while the rows have come in order.
    ends: Option<[f64; 2]>,
    is_shuffled: bool,
}

impl Stretches {
    /// How long a stretch of this number's range is.
    pub fn length(measured: &Measured, time: usize) -> f64 {
        2.0 * measured.spans[time].radius() * STRETCH / measured.moments.n as f64
    }

    pub fn new(length: f64) -> Self {
        let (series, entries, cutoff, is_summed, ends, is_shuffled) = Default::default();
        Self { series, entries, length, cutoff, is_summed, ends, is_shuffled }
    }

    fn rank(&self, time: f64) -> (u64, f64) {
        (scramble((time / self.length).floor() as i64 as u64), time)
    }

    fn follow(&mut self, [first, last]: [f64; 2]) {
        self.is_shuffled |= self.ends.is_some_and(|[_, end]| first < end);
        self.ends = Some([self.ends.map_or(first, |[start, _]| start), last]);
    }

    /// The first of the columns is the residual `r`.
    pub fn add(&mut self, times: &[f64], columns: &[&[f64]]) {
        let powers =
            [0, 2, 4].map(|power| Vec::from_iter(columns[0].iter().map(|r| r.powi(power))));
        self.series.add(times, &[&powers.each_ref().map(|of| &of[..]), columns].concat());
        self.entries += times.len();
        self.is_shuffled |= !times.is_sorted();
        self.follow([times[0], times[times.len() - 1]]);
        // A part may be of any size.
        self.bound(4 * KEPT);
    }

    pub fn merge(&mut self, mut later: Self) -> Result<()> {
        self.is_shuffled |= later.is_shuffled;
        self.is_summed |= later.is_summed;
        later.ends.into_iter().for_each(|ends| self.follow(ends));
        self.cutoff = self.cutoff.into_iter().chain(later.cutoff).min_by(by_rank);
        let is_kept = |time| self.cutoff.is_none_or(|cutoff| self.rank(time) <= cutoff);
        self.entries += later.series.retain(is_kept);
        self.series.merge(later.series)?;
        self.bound(2 * KEPT);
        Ok(())
    }

    fn bound(&mut self, most: usize) {
        if self.entries <= most {
            return;
        }
        let (entries, times) = self.series.sorted();
        let mut ranks = Vec::from_iter(times.iter().map(|&(time, _)| self.rank(time)));
        let last = (ranks.len() > KEPT).then(|| *ranks.select_nth_unstable_by(KEPT - 1, by_rank).1);
        let cutoff = self.cutoff.into_iter().chain(last).min_by(by_rank);
        let (mut summed, mut rest, mut count) = (Series::default(), &entries[..], 0);
        for (time, rows) in times {
            let own = rest.split_off(..rows).unwrap_or_default();
            if cutoff.is_none_or(|cutoff| self.rank(time) <= cutoff) {
                summed.push(time, &total(own));
                count += 1;
            }
        }
        (self.series, self.entries, self.cutoff, self.is_summed) = (summed, count, cutoff, true);
    }

    /// What is kept, and whether that is every row, each on its own.
    pub fn into_series(mut self) -> (Series, bool) {
        self.bound(if self.is_summed { 0 } else { 2 * KEPT });
        (self.series, !self.is_summed)
    }

    /// Whether the rows came in order of time.
    pub fn are_in_order(&self) -> bool {
        !self.is_shuffled
    }
}

fn by_rank(a: &(u64, f64), b: &(u64, f64)) -> std::cmp::Ordering {
    a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))
}

/// The sum of one or more entries.
pub(super) fn total(entries: &[&[f64]]) -> Vec<f64> {
    let mut total = entries[0].to_vec();
    entries[1..].iter().for_each(|entry| add_all(&mut total, entry));
    total
}
