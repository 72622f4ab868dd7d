//! Why a fit without a closed form is where it is: on every column, the rows' pulls cancel.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, Result, add_all, dot, finite};
use crate::design::{Block, Design, LinearCombination};
use crate::loss::{GlmPredictor, Loss};
use crate::pass::{Executor, Pass, Recode};

/// The condition that a fit meets. A row's pull is how fast its loss falls as its linear predictor rises.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Balance {
    /// The sum of the rows' losses: their deviances, in a generalised model.
    pub loss: Option<f64>,
    /// For each of [`Explanation::columns`](super::Explanation::columns), the sum of its values times
    /// the rows' pulls: over the rows that pull up, then over those that pull down.
    pub pulls: Vec<[Option<f64>; 2]>,
}

/// Each row's fitted value, loss and pull.
pub(super) fn of_rows(
    predictor: &GlmPredictor,
    design: &Design,
    block: &Block<'_>,
) -> [[f64; BLOCK_ROWS]; 3] {
    let at = predictor.evaluate(design, block);
    let share = if let Loss::Quantile { .. } = predictor.loss { 0.5 } else { 1.0 };
    [at.mean, at.deviance.map(|deviance| share * deviance), at.score]
}

pub(super) fn balance(
    executor: &Executor<'_>,
    design: &Arc<Design>,
    predictor: &GlmPredictor,
    columns: &[usize],
) -> Result<Balance> {
    let pass = BalancePass {
        design: design.clone(),
        predictor: predictor.clone(),
        columns: columns.to_vec(),
    };
    let (loss, pulls) = executor.run(&design.frame, &pass)?.state;
    Ok(Balance {
        loss: finite(loss),
        pulls: pulls.into_iter().map(|both| both.map(finite)).collect(),
    })
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BalancePass {
    design: Arc<Design>,
    predictor: GlmPredictor,
    columns: Vec<usize>,
}

impl Pass for BalancePass {
    type State = (f64, Vec<[f64; 2]>);
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Self::State {
        (0.0, vec![[0.0; 2]; self.columns.len()])
    }

    fn fold(&self, (loss, sums): &mut Self::State, block: &Block<'_>) -> Result<()> {
        let ([_, losses, pulls], mut values) =
            (of_rows(&self.predictor, &self.design, block), [0.0; BLOCK_ROWS]);
        *loss += losses[..block.len()].iter().sum::<f64>();
        for (&column, [up, down]) in self.columns.iter().zip(sums) {
            LinearCombination::of_column(column).evaluate(&self.design, block, &mut values);
            *up += dot(&values[..block.len()], &pulls, |value, pull| value * pull.max(0.0));
            *down += dot(&values[..block.len()], &pulls, |value, pull| value * pull.min(0.0));
        }
        Ok(())
    }

    fn merge(&self, state: &mut Self::State, later: Self::State, _: &Recode<'_>) -> Result<()> {
        state.0 += later.0;
        add_all(state.1.as_flattened_mut(), later.1.as_flattened());
        Ok(())
    }
}
