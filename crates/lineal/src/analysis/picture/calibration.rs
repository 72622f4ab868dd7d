//! How often an outcome happens among the rows that are given each probability.

use serde::{Deserialize, Serialize};

use super::Estimate;
use crate::base::add_all;

/// Rows are summed in cells of a sixteenth of a doubling of the odds, over this many doublings each way.
const DOUBLINGS: i64 = 20;
const CELLS: usize = 2 * 16 * DOUBLINGS as usize;

/// By cell, the sums of the rows, their weights, squared weights, probabilities and outcomes.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Calibration(Vec<f64>);

impl Calibration {
    pub fn add(&mut self, probabilities: &[f64], outcomes: &[f64], weights: &[f64]) {
        self.0.resize(5 * CELLS, 0.0);
        // The leading bits of a positive number are nearly its logarithm.
        let cell = |odds: f64| (odds.abs().to_bits() >> 48) as i64;
        for ((&p, y), &weight) in probabilities.iter().zip(outcomes).zip(weights) {
            let at = (cell(p / (1.0 - p)) - cell(1.0) + 16 * DOUBLINGS).clamp(0, CELLS as i64 - 1);
            add_all(
                &mut self.0[5 * at as usize..][..5],
                &[1.0, weight, weight * weight, weight * p, weight * y],
            );
        }
    }

    pub fn merge(&mut self, later: &Self) {
        self.0.resize(self.0.len().max(later.0.len()), 0.0);
        add_all(&mut self.0[..later.0.len()], &later.0);
    }

    /// Pools of like numbers of rows, each with Wilson's interval of so many standard errors.
    /// Weights that count trials add up; others count as Kish's effective number.
    pub fn pools(&self, critical_value: f64, are_trials: bool) -> Vec<Estimate> {
        let cells = self.0.as_chunks::<5>().0;
        let rows: f64 = cells.iter().map(|cell| cell[0]).sum();
        let size = rows / (rows / 15.0).clamp(3.0, 12.0).floor();
        let (mut pools, mut passed) = (Vec::<(usize, [f64; 5])>::new(), 0.0);
        for cell in cells.iter().filter(|cell| cell[0] > 0.0) {
            let pool = ((passed + cell[0] / 2.0) / size) as usize;
            passed += cell[0];
            match pools.last_mut() {
                Some((last, sums)) if *last == pool => add_all(sums, cell),
                _ => pools.push((pool, *cell)),
            }
        }
        let estimate = |(_, [_, weight, square, expected, observed]): (usize, [f64; 5])| {
            let (value, count) =
                (observed / weight, if are_trials { weight } else { weight * weight / square });
            let pull = critical_value * critical_value / count;
            let (center, half) =
                (value + pull / 2.0, (pull * (value * (1.0 - value) + pull / 4.0)).sqrt());
            let confidence = Some([center - half, center + half].map(|end| end / (1.0 + pull)));
            Estimate { x: expected / weight, value, confidence, prediction: None }
        };
        pools.into_iter().map(estimate).collect()
    }
}
