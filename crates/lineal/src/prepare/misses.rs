//! How far predictions are from what they predict.

use serde::{Deserialize, Serialize};

use crate::base::{Double, norm};
use crate::moments::r_squared;

/// Sums of squares are kept as their roots, so that none overflows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Misses {
    pub rows: u64,
    /// The root of the sum of the weights.
    pub root_weight: f64,
    /// The root of the weighted sum of squared errors.
    pub error: f64,
    /// The weighted sum of the errors' sizes.
    pub size: f64,
    /// Of the actual values: their mean, and the root of their sum of squares about it.
    pub mean: f64,
    pub variation: f64,
}

impl Misses {
    /// Takes in the rows that have a prediction.
    pub fn add(&mut self, actual: &[f64], predicted: &[f64], weights: &[f64]) {
        let rows = actual.iter().zip(predicted).zip(weights).filter(|((_, of), _)| of.is_finite());
        let rows: Vec<[f64; 3]> =
            rows.map(|((y, fitted), weight)| [*y, y - fitted, weight.sqrt()]).collect();
        let length = |of: &dyn Fn(&[f64; 3]) -> f64| norm(&rows.iter().map(of).collect::<Vec<_>>());
        let (root_weight, first) = (length(&|row| row[2]), rows.first().map_or(0.0, |row| row[0]));
        let moved = rows.iter().map(|[y, _, root]| (y - first) * (root / root_weight).powi(2));
        let mean = first + moved.sum::<f64>();
        self.merge(Self {
            rows: rows.len() as u64,
            root_weight,
            error: length(&|[_, error, root]| error * root),
            size: rows.iter().map(|[_, error, root]| error.abs() * root * root).sum(),
            mean,
            variation: length(&|[y, _, root]| (y - mean) * root),
        });
    }

    /// By Chan, Golub and LeVeque's update.
    pub fn merge(&mut self, more: Self) {
        if self.rows == 0 || more.rows == 0 {
            return *self = if self.rows == 0 { more } else { *self };
        }
        let (root_weight, gap) = (self.root_weight.hypot(more.root_weight), more.mean - self.mean);
        let share = more.root_weight / root_weight;
        *self = Self {
            rows: self.rows + more.rows,
            root_weight,
            error: self.error.hypot(more.error),
            size: self.size + more.size,
            mean: self.mean + gap * share * share,
            variation: self.variation.hypot(more.variation).hypot(gap * share * self.root_weight),
        };
    }

    pub fn rmse(&self) -> f64 {
        self.error / self.root_weight
    }

    /// About these rows' own mean.
    pub fn r_squared(&self) -> Option<f64> {
        r_squared(Double::from(self.error), Double::from(self.variation))
    }
}
