//! Telling what the data can determine from what it cannot.

use serde::{Deserialize, Serialize};

use super::Alias;
use crate::base::{BLOCK_ROWS, irregular};
use crate::design::{Block, Design, LinearCombination};

/// A random projection onto a null space: a sum of its directions with irregular weights. Whatever
/// has a part along any of them has one along the sum, so one vector stands in for a whole basis.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NullSpaceProbe(pub LinearCombination);

impl NullSpaceProbe {
    /// The share of its terms that a sum may keep and still count as zero.
    pub const CANCELLED: f64 = 1e-9;

    /// Each direction lists columns with their entries, and is of size about 1 on a typical row.
    pub fn new<D: IntoIterator<Item = (usize, f64)>>(
        width: usize,
        directions: impl IntoIterator<Item = D>,
    ) -> Option<Self> {
        let mut mixture = None;
        for (direction, index) in directions.into_iter().zip(0..) {
            let mixture = mixture.get_or_insert_with(|| vec![0.0; width]);
            let weight = irregular(index);
            direction.into_iter().for_each(|(column, entry)| mixture[column] += weight * entry);
        }
        mixture.map(LinearCombination::through_zero).map(Self)
    }

    /// A row that breaks a relation that held in the fitted rows has no determined prediction.
    pub fn of_aliases(width: usize, aliases: &[Alias]) -> Option<Self> {
        let direction = |alias: &Alias| {
            let size = if alias.size > 0.0 { alias.size } else { 1.0 };
            alias.direction().into_iter().map(move |(column, entry)| (column, entry / size))
        };
        Self::new(width, aliases.iter().map(direction))
    }

    /// Whether a combination of the coefficients has a part along the directions.
    pub fn hides(&self, combination: &[(usize, f64)]) -> bool {
        part_along(combination, |column| self.0.slopes[column]).is_some()
    }

    /// Puts NaN in `values` for each row that has a part along the directions, and counts them.
    pub fn blank(&self, design: &Design, block: &Block<'_>, values: &mut [f64]) -> u64 {
        let (mut parts, mut sizes) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        self.0.evaluate(design, block, &mut parts);
        self.0.size(design, block, &mut sizes);
        let hidden =
            (0..block.len()).filter(|&row| parts[row].abs() > Self::CANCELLED * sizes[row]);
        hidden.map(|row| values[row] = f64::NAN).count() as u64
    }
}

/// A combination's inner product with a direction, unless that cancels.
pub(crate) fn part_along(combination: &[(usize, f64)], axis: impl Fn(usize) -> f64) -> Option<f64> {
    let terms = || combination.iter().map(|&(column, weight)| weight * axis(column));
    Some(terms().sum::<f64>())
        .filter(|sum| sum.abs() > NullSpaceProbe::CANCELLED * terms().map(f64::abs).sum::<f64>())
}
