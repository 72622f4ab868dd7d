//! Standardised residuals against the quantiles of the normal distribution.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use super::cloud::{Cloud, Point, Variable};
use super::grid::{Counts, Sampling};
use crate::base::{BLOCK_ROWS, Distribution};

/// A value's bin is the top half of its `f32`: under 1% wide at any size, with no range to guess.
const BINS: usize = 1 << 16;

/// A set of values, from which their quantiles can be found.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Quantiles {
    all: Vec<f64>,
    bins: Counts,
}

impl Quantiles {
    pub fn add(&mut self, values: &[f64], sampling: Sampling) {
        if sampling.keeps_all() {
            return self.all.extend(values.iter().filter(|value| value.is_finite()));
        }
        let bins = &mut [0; BLOCK_ROWS][..values.len()];
        for (bin, &value) in bins.iter_mut().zip(values) {
            *bin = ((value as f32).to_bits() >> 16) as u16;
        }
        self.bins.add(bins, BINS);
    }

    pub fn merge(&mut self, later: Self) {
        self.all.extend(later.all);
        self.bins.merge(later.bins, BINS);
    }

    pub fn sorted(self) -> Sorted {
        let is_exact = !self.all.is_empty();
        let middle = |bin: u32| f64::from(f32::from_bits(bin << 16 | 0x8000));
        let bins = self.bins.finish(BINS).into_iter().zip(0..).filter(|(count, _)| *count > 0);
        let bins = bins.map(|(count, bin)| (middle(bin), f64::from(count)));
        let values = self.all.into_iter().map(|value| (value, 1.0)).chain(bins);
        let mut values: Vec<_> = values.filter(|(value, _)| value.is_finite()).collect();
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        Sorted { rows: values.iter().map(|(_, rows)| rows).sum(), values, is_exact }
    }
}

/// Values in order, each with how many rows have it.
pub(super) struct Sorted {
    values: Vec<(f64, f64)>,
    rows: f64,
    is_exact: bool,
}

impl Sorted {
    /// Each value against the normal quantile of its rank. Of many, only those that can be told apart.
    pub fn cloud(&self) -> Cloud {
        let (mut points, mut before, mut drawn) = (Vec::new(), 0.0, f64::NEG_INFINITY);
        for &(value, count) in &self.values {
            let rank = before + count.midpoint(1.0);
            before += count;
            // Steps even in the log-odds are nearly even in the quantile, and far cheaper.
            let odds = (rank / (self.rows + 1.0 - rank)).ln();
            if self.is_exact || odds - drawn > 0.02 {
                drawn = odds;
                points.push([expected(rank, self.rows), value]);
            }
        }
        let (x, y) = (Variable::named("normal quantile"), Variable::named("standardised residual"));
        Cloud { rows: self.rows as u64, ..Cloud::of_points(x, y, points) }
    }

    pub fn histogram(&self) -> Vec<Point> {
        // Powers of two, so that no bin of `Quantiles` lies across two bars.
        let width = match self.rows {
            ..40.0 => 1.0,
            ..600.0 => 0.5,
            ..50_000.0 => 0.25,
            _ => 0.125,
        };
        let bar = |index: u32| {
            let left = -4.0 + width * f64::from(index);
            let [start, end] = [left, left + width]
                .map(|edge| self.values.partition_point(|(value, _)| *value < edge));
            let rows: f64 = self.values[start..end].iter().map(|(_, rows)| rows).sum();
            [left + width / 2.0, rows / (self.rows * width)]
        };
        (0..(8.0 / width) as u32).map(bar).collect()
    }
}

/// Where the value of this rank, from 1, lies among so many normal values (Blom's or Hazen's rule).
pub(super) fn expected(rank: f64, rows: f64) -> f64 {
    let offset = if rows <= 10.0 { 0.375 } else { 0.5 };
    -Distribution::Normal.upper_quantile((rank - offset) / (rows + 1.0 - 2.0 * offset))
}

/// Half the width of the range in which a normal sample's quantile at `z` falls 95 times in 100.
pub(super) fn leeway(z: f64, rows: f64) -> f64 {
    let (share, density) =
        (Distribution::Normal.upper_tail(z.abs()), (-z * z / 2.0).exp() / TAU.sqrt());
    1.96 * (share * (1.0 - share) / rows).sqrt() / density
}
