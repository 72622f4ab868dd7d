//! Sums over a resistant fit's residuals, and the rows that it discounts most.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{OUTLYING, ResistantLoss};
use crate::base::{BLOCK_ROWS, Result, add_all, dot, vectorized};
use crate::design::{Block, Design, LinearCombination};
use crate::pass::{Pass, Recode};
use crate::source::RowId;

const MOST_LISTED: usize = 100;

#[derive(Serialize, Deserialize)]
pub(crate) struct ResidualsPass {
    pub(super) design: Arc<Design>,
    pub(super) residual: LinearCombination,
    pub(super) loss: ResistantLoss,
    pub(super) scale: f64,
    /// Where the loss leaves squared error, in scales.
    pub(super) corner: f64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ResidualSums {
    /// Of what [`ResistantLoss::terms`] gives, with residuals in units of the corner.
    pub(super) sums: [f64; 5],
    /// How many rows lie over [`OUTLYING`] scales away, and the furthest, each with its distance.
    pub(super) outlying: u64,
    pub(super) furthest: Vec<(f64, RowId)>,
}

impl ResistantLoss {
    /// The share of its weight that a row keeps.
    #[inline(always)]
    pub(super) fn weight(self, u: f64) -> f64 {
        match self {
            Self::Huber => u.abs().recip().min(1.0),
            Self::Bisquare => (1.0 - u * u).max(0.0).powi(2),
        }
    }

    /// `ψ²`, `ψ'`, `ψ'²`, `uψ`, and the bisquare's loss over its greatest.
    #[inline(always)]
    pub(super) fn terms(self, u: f64) -> [f64; 5] {
        let (pull, rest) = (u * self.weight(u), (1.0 - u * u).max(0.0));
        let bend =
            if self == Self::Huber { f64::from(u.abs() <= 1.0) } else { rest * (5.0 * rest - 4.0) };
        [pull * pull, bend, bend * bend, u * pull, 1.0 - rest * rest * rest]
    }
}

impl ResidualSums {
    pub(super) fn trim(&mut self) {
        self.furthest.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        self.furthest.truncate(MOST_LISTED);
    }
}

impl Pass for ResidualsPass {
    type State = ResidualSums;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> ResidualSums {
        ResidualSums::default()
    }

    fn fold(&self, state: &mut ResidualSums, block: &Block<'_>) -> Result<()> {
        let (mut distances, mut terms, weights) =
            ([0.0; BLOCK_ROWS], [[0.0; BLOCK_ROWS]; 5], block.own_weights());
        self.residual.evaluate(&self.design, block, &mut distances);
        vectorized!(for row in 0..BLOCK_ROWS {
            distances[row] *= weights[row].sqrt() / self.scale;
            let [a, b, c, d, e] = self.loss.terms(distances[row] / self.corner);
            (terms[0][row], terms[1][row], terms[2][row], terms[3][row], terms[4][row]) =
                (a, b, c, d, e);
        });
        add_all(
            &mut state.sums,
            &terms.each_ref().map(|of| dot(block.counts_or_ones(), of, |count, term| count * term)),
        );
        let is_outlying = |row: usize| distances[row].abs() > OUTLYING;
        state.outlying += block.count(is_outlying);
        state.furthest.extend(
            (0..block.len())
                .filter(|&row| is_outlying(row))
                .map(|row| (distances[row], block.id(row))),
        );
        if state.furthest.len() > 8 * MOST_LISTED {
            state.trim();
        }
        Ok(())
    }

    fn merge(&self, state: &mut ResidualSums, later: ResidualSums, _: &Recode<'_>) -> Result<()> {
        add_all(&mut state.sums, &later.sums);
        state.outlying += later.outlying;
        state.furthest.extend(later.furthest);
        state.trim();
        Ok(())
    }
}
