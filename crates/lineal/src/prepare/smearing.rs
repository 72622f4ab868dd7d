//! Predictions of a transformed response, taken back to means of its column by Duan's smearing.

use serde::{Deserialize, Serialize};

use super::Misses;
use super::assignment::FoldAssignment;
use super::folds::Hidden;
use crate::base::{BLOCK_ROWS, Result, add_all};
use crate::design::{Block, Design, Expr, Inverse, LinearCombination, Smearing};
use crate::pass::{Executor, Pass, Recode};

/// One fit to all the rows, or one for each fold.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BackTransform {
    design: Design,
    inverse: Inverse,
    /// The number that is the response's own column.
    actual: usize,
    folds: Option<FoldAssignment>,
    fits: Vec<Trained>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Trained {
    /// The cell that it is scored on.
    cell: usize,
    residual: LinearCombination,
    hidden: Option<Hidden>,
}

impl BackTransform {
    /// For a fit that is scored on its own rows.
    pub fn new(design: &Design, inverse: Inverse, line: &LinearCombination) -> Self {
        Self::of_folds(design, inverse, None, [(0, line, None)].into_iter())
    }

    /// Each fold comes with its cell, its line, and the rows that it cannot score.
    pub(super) fn of_folds<'a>(
        design: &Design,
        inverse: Inverse,
        folds: Option<FoldAssignment>,
        fits: impl Iterator<Item = (usize, &'a LinearCombination, Option<Hidden>)>,
    ) -> Self {
        let (mut design, response) = (design.clone(), design.response_column());
        let actual = design.frame.number("", Expr::Input(inverse.input));
        let fits = fits.map(|(cell, line, hidden)| Trained {
            cell,
            residual: line.subtracted_from(response),
            hidden,
        });
        Self { design, inverse, actual, folds, fits: fits.collect() }
    }

    /// Each fit's, from the rows that it was trained on.
    pub fn smearings(&self, executor: &Executor<'_>) -> Result<Vec<Smearing>> {
        if self.inverse.is_affine() {
            return Ok(vec![Smearing::normal(&self.inverse, 1, 0.0); self.fits.len()]);
        }
        let folded = executor.run(&self.design.frame, &SmearingPass(self.clone()))?;
        let smearing = |sums: [f64; 6]| {
            let [_, mean, squares, cubes, factor, square] = sums.map(|sum| sum / sums[0]);
            let deviation = (squares - mean * mean).max(0.0).sqrt();
            let third = cubes - 3.0 * mean * squares + 2.0 * mean.powi(3);
            Smearing::new(
                &self.inverse,
                folded.tally.used,
                [mean, deviation, third / deviation.powi(3)],
                [factor, square],
            )
        };
        Ok(folded.state.0.iter().copied().map(smearing).collect())
    }

    /// Each fit's errors, in the column's units.
    pub fn misses(self, executor: &Executor<'_>, smearings: Vec<Smearing>) -> Result<Vec<Misses>> {
        let pass = MissesPass(self, smearings);
        Ok(executor.run(&pass.0.design.frame, &pass)?.state.0)
    }

    fn by_cell(&self, block: &Block<'_>, seen: &mut u64, mut take: impl FnMut(usize, &Block<'_>)) {
        match &self.folds {
            Some(folds) => folds.assign(block, seen, take),
            None => take(0, block),
        }
    }
}

/// Sums the weights, three powers of the residuals, and two of their exponentials.
#[derive(Serialize, Deserialize)]
pub(crate) struct SmearingPass(BackTransform);

impl Pass for SmearingPass {
    type State = (Vec<[f64; 6]>, u64);
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Self::State {
        (vec![[0.0; 6]; self.0.fits.len()], 0)
    }

    fn fold(&self, (sums, seen): &mut Self::State, block: &Block<'_>) -> Result<()> {
        let BackTransform { design, inverse, folds, fits, .. } = &self.0;
        let (exponent, mut residuals) = (inverse.exponent().unwrap_or(0.0), [0.0; BLOCK_ROWS]);
        self.0.by_cell(block, seen, |cell, block| {
            let trains = |fit: &Trained| folds.as_ref().is_none_or(|of| of.trains(fit.cell, cell));
            for (fit, sums) in fits.iter().zip(sums.iter_mut()).filter(|(fit, _)| trains(fit)) {
                fit.residual.evaluate(design, block, &mut residuals);
                for (&e, &w) in residuals.iter().zip(block.weights_or_ones()) {
                    let factor = (exponent * e).exp();
                    add_all(
                        sums,
                        &[1.0, e, e * e, e * e * e, factor, factor * factor].map(|of| w * of),
                    );
                }
            }
        });
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, later: Self::State, _: &Recode<'_>) -> Result<()> {
        add_all(state.0.as_flattened_mut(), later.0.as_flattened());
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MissesPass(BackTransform, Vec<Smearing>);

impl Pass for MissesPass {
    type State = (Vec<Misses>, u64);
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Self::State {
        (vec![Misses::default(); self.1.len()], 0)
    }

    fn fold(&self, (misses, seen): &mut Self::State, block: &Block<'_>) -> Result<()> {
        let (BackTransform { design, inverse, actual, fits, .. }, mut values) =
            (&self.0, [0.0; BLOCK_ROWS]);
        self.0.by_cell(block, seen, |cell, block| {
            let Ok(at) = fits.binary_search_by_key(&cell, |fit| fit.cell) else { return };
            fits[at].residual.evaluate(design, block, &mut values);
            for (value, response) in values.iter_mut().zip(design.responses_in(block)) {
                *value = inverse.mean(response - *value, &self.1[at]);
            }
            fits[at].hidden.iter().for_each(|rows| rows.blank(design, block, &mut values));
            misses[at].add(block.numbers[*actual], &values, block.weights_or_ones());
        });
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, later: Self::State, _: &Recode<'_>) -> Result<()> {
        state.0.iter_mut().zip(later.0).for_each(|(misses, more)| misses.merge(more));
        Ok(())
    }
}
