//! The null distribution of Durbin and Watson's statistic for one design.
//!
//! In a short series a fit takes up much of what carries over, so a test that ignores the design
//! has little power. This is their beta approximation (1971), from the exact mean and variance.

use faer::Mat;

use super::suspects::Point;
use crate::base::{Distribution, product};

/// The shares of the level that go to positive correlation, which is the usual kind, and to negative.
/// The rest allows for the other assumptions' tests.
const SHARES: [f64; 2] = [0.6, 0.1];

pub(super) struct DurbinWatson {
    shapes: (f64, f64),
}

impl DurbinWatson {
    /// From all the rows of a fit.
    pub fn new(points: &[Point]) -> Option<Self> {
        let mut rows: Vec<&Point> = points.iter().collect();
        rows.sort_by(|a, b| a.time.total_cmp(&b.time));
        let (n, width) = (rows.len(), rows.first()?.coordinates.len());
        let x = |row: usize, column: usize| rows[row].coordinates[column];
        // The statistic is e'Ae / e'e, where A is D'D and D takes differences.
        let dx = Mat::from_fn(n - 1, width, |row, column| x(row + 1, column) - x(row, column));
        let ax = Mat::from_fn(n, width, |row, column| {
            2.0 * x(row, column) - x(row.max(1) - 1, column) - x((row + 1).min(n - 1), column)
        });
        let (df, n) = (n.checked_sub(width)? as f64, n as f64);
        let trace = 2.0 * (n - 1.0) - dx.squared_norm_l2();
        let trace_of_square = 2.0 * (3.0 * n - 4.0) - 2.0 * ax.squared_norm_l2()
            + product(dx.transpose(), dx.as_ref()).squared_norm_l2();
        let mean = trace / df;
        let variance = 2.0 * (trace_of_square - trace * mean) / (df * (df + 2.0));
        let total = mean * (4.0 - mean) / variance - 1.0;
        let shapes = (total * mean / 4.0, total * (1.0 - mean / 4.0));
        (width > 0 && shapes.0 > 0.0 && shapes.1 > 0.0).then_some(Self { shapes })
    }

    /// The probability of a statistic so small.
    fn lower_tail(&self, statistic: f64) -> f64 {
        let (a, b) = self.shapes;
        Distribution::F(2.0 * b, 2.0 * a).upper_tail(a * (4.0 - statistic) / (b * statistic))
    }

    /// Against correlation of either sign.
    pub fn p_value(&self, statistic: f64) -> f64 {
        let lower = self.lower_tail(statistic);
        (lower / SHARES[0]).min((1.0 - lower) / SHARES[1]).min(1.0)
    }
}
