//! Rows of leverage 1. The fit passes through them whatever their errors, so no residual can tell
//! the variance of a coefficient that rests on one.

use serde::{Deserialize, Serialize};

use super::scores::Scoring;
use super::{Inferred, Sandwich};
use crate::base::{BLOCK_ROWS, add_all, irregular, note, words};
use crate::design::Block;
use crate::moments::Whitening;
use crate::pass::Executor;
use crate::source::RowId;

/// A leverage within this of 1 is 1.
pub(crate) const LEVERAGE_ONE: f64 = 1e-9;
/// Only a row whose squared residual is under this share of the variance can have such a leverage.
const FITTED: f64 = 1e-10;

#[derive(Serialize, Deserialize)]
pub(crate) struct LoneRows {
    /// There can be no more than there are coefficients.
    rows: Vec<RowId>,
    /// Their design rows, mixed with irregular weights.
    mixture: Vec<f64>,
}

impl LoneRows {
    pub(super) fn new(scoring: &Scoring) -> Self {
        Self { rows: Vec::new(), mixture: vec![0.0; scoring.origin.len()] }
    }

    /// Takes in a block, given what [`Scoring::fill`] makes of it. Returns 1 less each row's
    /// leverage, or infinity for a lone row. It spares that work if it may and no row can be lone.
    pub(super) fn add(
        &mut self,
        (Scoring { design, origin, .. }, whitening): (&Scoring, &Whitening),
        block: &Block<'_>,
        [scores, information]: &[[f64; BLOCK_ROWS]; 2],
        may_spare: bool,
    ) -> Option<[f64; BLOCK_ROWS]> {
        let is_within =
            |row: usize, share: f64| scores[row] * scores[row] < share * information[row];
        if may_spare && (0..block.len()).filter(|&row| is_within(row, FITTED)).count() == 0 {
            return None;
        }
        let (mut rests, mut mixed, before) =
            ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS], self.rows.len());
        whitening.squares(design, block, &mut rests);
        design.absorbed.add_leverages(block, &mut rests);
        for row in 0..block.len() {
            rests[row] = 1.0 - information[row] * rests[row];
            // Under several absorbed factors the leverage is only a guide, so the residual decides.
            let is_lone = match design.absorbed.factors.len() {
                0 | 1 => rests[row] < LEVERAGE_ONE,
                _ => rests[row] < 0.2 && is_within(row, 1e-16),
            };
            if is_lone {
                let id = block.id(row);
                self.rows.push(id);
                let weight = irregular(u64::from(id.part) << 32 | u64::from(id.row));
                (rests[row], mixed[row]) = (f64::INFINITY, weight * information[row].sqrt());
            }
        }
        if self.rows.len() > before {
            design.add_rows(block, origin, &mixed, &mut self.mixture);
        }
        Some(rests)
    }

    pub(super) fn merge(&mut self, later: Self) {
        self.rows.extend(later.rows);
        add_all(&mut self.mixture, &later.mixture);
    }
}

impl Sandwich {
    /// Notes the lone rows on which any coefficient rests, and returns their whitened mixture.
    pub(super) fn lone_rows(
        &self,
        LoneRows { rows, mixture }: &LoneRows,
        (executor, read_by_part): (&Executor<'_>, &[u64]),
        name: &str,
        inferred: &mut Inferred,
    ) -> Option<Vec<f64>> {
        let mixture = (!rows.is_empty()).then(|| self.whitener().times_columns(|at| mixture[at]));
        let mixture = mixture.filter(|mixture| !self.moved_by(mixture).is_empty())?;
        let first = rows.iter().take(3).map(|&row| executor.locate(row, read_by_part).within());
        let places =
            words::list(first.chain((rows.len() > 3).then(|| format!("{} more", rows.len() - 3))));
        inferred.notes.push(note!(LeverageOne, "Leverage is 1 at {places}: the fit passes through such a row whatever its error, so {name} is undefined for the coefficients that rest on it."));
        Some(mixture)
    }
}
