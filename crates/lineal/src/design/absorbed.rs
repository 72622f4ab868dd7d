//! What a design absorbs: `firm + state[year]` in `y ~ x | firm + state[year]`.
//!
//! The effects come in *sets*, each with one effect for every level of a factor: first the factors'
//! own, and then those of the slopes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Block, ONE};
use crate::base::BLOCK_ROWS;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Absorbed {
    pub factors: Vec<usize>,
    /// The degrees of freedom that the effects take: the rank of their columns.
    pub parameters: u64,
    /// How far that falls short of one, each factor's levels but one, and all the slopes.
    #[serde(default)]
    pub redundant: u64,
    /// How many of all those belong to factors that are nested in a cluster.
    pub nested: u64,
    /// By cluster factor, whether each of these factors is nested in it.
    #[serde(default)]
    pub nested_in: Vec<Vec<bool>>,
    /// By set and level, what a row of unit weight adds to its leverage where [`Self::orthogonal`]
    /// is 1. That is exact for one factor, and for several that are balanced. Otherwise it is a guide.
    pub leverages: Arc<Vec<Vec<f64>>>,
    /// By column, its mean and its length about that, before the effects were taken from it.
    pub before: Vec<(f64, f64)>,
    /// For each slope, its factor's position among `factors`, and the number that it multiplies.
    #[serde(default)]
    pub slopes: Vec<(usize, usize)>,
    /// By slope and level, the combination of its factor's multipliers that [`Self::orthogonal`] is.
    #[serde(default)]
    pub orthogonalizers: Arc<Vec<Vec<f64>>>,
}

impl Absorbed {
    /// For each set, its factor's position and its multiplier.
    pub fn sets(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..self.factors.len()).map(|position| (position, ONE)).chain(self.slopes.iter().copied())
    }

    /// The sets of the factor at a position, each with its multiplier.
    pub fn sets_of(&self, position: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        let own = self.sets().enumerate().filter(move |(_, (of, _))| *of == position);
        own.map(|(set, (_, multiplier))| (set, multiplier))
    }

    /// The frame's factor that a set belongs to.
    pub fn factor_of(&self, set: usize) -> usize {
        self.factors[set.checked_sub(self.factors.len()).map_or(set, |slope| self.slopes[slope].0)]
    }

    /// Adds to each row's total what it gets from each set's table, passed through `each`.
    pub fn add(
        &self,
        tables: &[Vec<f64>],
        block: &Block<'_>,
        to: &mut [f64],
        each: impl Fn(f64) -> f64,
    ) {
        for (table, (position, multiplier)) in tables.iter().zip(self.sets()) {
            let rows = block.factors[self.factors[position]].iter().zip(block.numbers[multiplier]);
            for (total, (&code, by)) in to.iter_mut().zip(rows) {
                *total += each(table[code as usize] * by);
            }
        }
    }

    /// Each row's multiplier for a set, made orthogonal within its level to those of the factor's
    /// earlier sets. There it has a mean square of 1, unless it is zero.
    pub fn orthogonal(&self, set: usize, block: &Block<'_>) -> [f64; BLOCK_ROWS] {
        let Some(slope) = set.checked_sub(self.factors.len()) else { return [1.0; BLOCK_ROWS] };
        let (sets, table) = (self.sets_of(self.slopes[slope].0), &self.orthogonalizers[slope]);
        let (size, mut values) = (sets.clone().count(), [0.0; BLOCK_ROWS]);
        for (index, (_, multiplier)) in sets.enumerate() {
            let rows = block.factors[self.factor_of(set)].iter().zip(block.numbers[multiplier]);
            for (value, (&code, by)) in values.iter_mut().zip(rows) {
                *value += table[code as usize * size + index] * by;
            }
        }
        values
    }

    /// Adds what the effects add to each row's leverage, for a weight of 1.
    pub fn add_leverages(&self, block: &Block<'_>, to: &mut [f64]) {
        for (set, table) in self.leverages.iter().enumerate() {
            let rows = block.factors[self.factor_of(set)].iter().zip(self.orthogonal(set, block));
            for (total, (&code, value)) in to.iter_mut().zip(rows) {
                *total += table[code as usize] * value * value;
            }
        }
    }
}
