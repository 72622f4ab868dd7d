//! Each cluster's score and information, in full.

use serde::{Deserialize, Serialize};

use super::effects::Effects;
use super::pass::ClusterSums;
use super::rows::{Row, RowForm};
use super::{Clustering, Jackknife};
use crate::base::{BLOCK_ROWS, Symmetric};
use crate::design::{Block, Design};

/// A row's positions are its columns, then its absorbed levels. A cluster's sums are its score,
/// then a triangle of its information, whose rows are padded to whole vectors of four.
#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    pub form: RowForm,
    /// How many positions come before the absorbed levels.
    pub columns: usize,
    pub effects: Effects,
}

/// Where a row of the triangle starts.
fn start(row: usize) -> usize {
    4 * (row / 4 + 1) * (2 * (row / 4) + row % 4)
}

impl Layout {
    pub fn new(jackknife: &Jackknife<'_>, of: &Clustering, may_be_raw: bool) -> Self {
        // Whitening a cluster's sums costs as much as whitening many rows.
        let raw = RowForm::raw(jackknife)
            .filter(|_| may_be_raw && jackknife.sandwich.n as usize > 20 * of.count);
        let form = raw.unwrap_or_else(|| RowForm::whitened(jackknife, None));
        let columns = form.raw.as_ref().map_or(form.dense, Vec::len);
        Self { form, columns, effects: Effects::new(&jackknife.sandwich.design, of) }
    }

    pub fn size(&self) -> usize {
        self.columns + self.effects.count
    }

    pub fn width(&self) -> usize {
        self.size() + start(self.size())
    }

    pub fn diagonal(&self, sums: &[f64], at: usize) -> f64 {
        sums[self.size() + start(at) + at]
    }

    /// A cluster's score and information.
    pub fn unpack<'s>(&self, sums: &'s [f64]) -> (&'s [f64], Symmetric) {
        let (score, triangle) = sums.split_at(self.size());
        let entry = |a: usize, b: usize| triangle[start(a.max(b)) + a.min(b)];
        (score, Symmetric::from_fn(self.size(), entry))
    }

    pub fn write(
        &self,
        to: &mut ClusterSums,
        (design, block): (&Design, &Block<'_>),
        filled: &[[f64; BLOCK_ROWS]; 2],
        clusters: &[u32],
    ) {
        self.effects.add(&mut to.nesting, (design, block), &filled[1], clusters);
        let levels: Vec<_> =
            self.effects.crossed.iter().map(|&(of, start)| (of, self.columns + start)).collect();
        self.form.write(&mut to.waiting, (design, block), filled, &levels);
    }

    #[inline(always)]
    pub fn add(&self, sums: &mut [f64], row: &Row<'_>, padded: &mut Vec<f64>) {
        let ((score, triangle), weight) = (sums.split_at_mut(self.size()), row.multipliers[1]);
        row.add_to(score, row.multipliers[0]);
        padded.resize(row.dense.len().next_multiple_of(4), 0.0);
        padded[..row.dense.len()].copy_from_slice(row.dense);
        let (vectors, mut lines) =
            (padded.as_chunks::<4>().0, triangle.as_chunks_mut::<4>().0.iter_mut());
        for (a, value) in row.dense.iter().enumerate() {
            for (&more, totals) in vectors[..=a / 4].iter().zip(&mut lines) {
                let before = *totals;
                *totals = std::array::from_fn(|at| before[at] + weight * value * more[at]);
            }
        }
        for (index, &(a, value)) in row.entries.iter().enumerate() {
            let (a, earlier) = (a as usize, Row { entries: &row.entries[..=index], ..*row });
            earlier.add_to(&mut triangle[start(a)..], weight * value);
        }
    }
}
