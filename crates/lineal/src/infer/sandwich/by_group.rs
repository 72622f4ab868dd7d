//! Sums for each cluster.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::{CHUNK, MAX_HELD};
use crate::base::{Error, Result, add_all, add_gram, product};
use crate::design::{Block, Frame};
use crate::moments::{MOST_COUNTED, has_more_levels};
use crate::pass::{Executor, Recode};

/// A few sums for each level of a factor.
#[derive(Serialize, Deserialize)]
pub(crate) struct ByGroup {
    factor: usize,
    pub width: usize,
    /// One level after another.
    pub sums: Vec<f64>,
}

impl ByGroup {
    pub fn new(factor: usize, width: usize) -> Self {
        Self { factor, width, sums: Vec::new() }
    }

    pub fn groups(&self) -> std::slice::ChunksExact<'_, f64> {
        self.sums.chunks_exact(self.width)
    }

    /// Refuses too many levels before their sums take memory, if there are rows enough for that.
    pub fn check_size(&self, executor: &Executor<'_>, frame: &Frame, rows: u64) -> Result<()> {
        let most = MAX_HELD / self.width.max(1);
        let may_exceed = rows > most as u64 && most <= MOST_COUNTED;
        if may_exceed && has_more_levels(executor, frame, self.factor, most)? {
            return Err(too_many_clusters());
        }
        Ok(())
    }

    /// The sums, with a column for each level.
    pub fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.sums, self.width, self.groups().len())
    }

    /// The sum of the outer products of what `rows` makes of each level's sums from `start` on.
    pub fn gram(&self, start: usize, rows: &Mat<f64>) -> Mat<f64> {
        let (mut gram, all) = (Mat::zeros(rows.nrows(), rows.nrows()), self.matrix());
        for first in (0..all.ncols()).step_by(CHUNK) {
            let sums = all.submatrix(start, first, rows.ncols(), CHUNK.min(all.ncols() - first));
            add_gram(&mut gram, product(rows.as_ref(), sums).as_ref(), 1.0);
        }
        gram
    }

    pub fn check_count(levels: usize, width: usize) -> Result<()> {
        if levels * width > MAX_HELD { Err(too_many_clusters()) } else { Ok(()) }
    }

    pub fn grow(&mut self, levels: usize) -> Result<()> {
        Self::check_count(levels, self.width)?;
        self.sums.resize(self.sums.len().max(levels * self.width), 0.0);
        Ok(())
    }

    /// Makes room for a block's levels, and returns a function that adds to a row's level's sum.
    pub fn adder(&mut self, block: &Block<'_>) -> Result<impl FnMut(usize, usize, f64)> {
        self.grow(block.levels(self.factor).len())?;
        let (codes, width, sums) = (block.factors[self.factor], self.width, &mut self.sums);
        Ok(move |row: usize, index: usize, value: f64| {
            sums[codes[row] as usize * width + index] += value
        })
    }

    pub fn merge(&mut self, later: &Self, recode: &Recode<'_>) -> Result<()> {
        self.grow(recode.levels(self.factor).len())?;
        for (more, code) in later.groups().zip(0..) {
            let start = recode.code(self.factor, code) as usize * self.width;
            add_all(&mut self.sums[start..], more);
        }
        Ok(())
    }
}

fn too_many_clusters() -> Error {
    Error::model("the clusters times the coefficients are more than the limit of 500 million")
        .help("absorb the factors with many levels: `y ~ x | firm`")
}
