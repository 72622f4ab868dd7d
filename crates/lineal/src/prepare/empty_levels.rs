//! Absorbed levels in which every count is zero. Their effects would be minus infinity.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::sparing_clusters;
use crate::base::Result;
use crate::design::{Block, Design};
use crate::pass::{Executor, Pass, Recode};
use crate::source::Levels;

/// Confines the absorbed factors to the levels in which some response is not zero. Returns how many
/// rows that leaves.
pub(crate) fn keep_levels_with_counts(executor: &Executor<'_>, design: &mut Design) -> Result<u64> {
    let pass = LevelsPass {
        factors: design.absorbed.factors.clone(),
        response: design.responses[0].number,
    };
    let found = executor.run(&sparing_clusters(design).frame, &pass)?;
    let mut is_changed = false;
    for (&factor, has_counts) in pass.factors.iter().zip(&found.state) {
        let names = found.levels[factor].names().zip(has_counts);
        let kept: Levels = names.filter(|(_, has)| **has).map(|(name, _)| name).collect();
        // If there are none, the fit will say so.
        if (1..found.levels[factor].len()).contains(&kept.len()) {
            (design.frame.factors[factor].levels, is_changed) = (Some(Arc::new(kept)), true);
        }
    }
    Ok(if is_changed { executor.run(&sparing_clusters(design).frame, &pass)? } else { found }
        .tally
        .used)
}

/// Finds, for each level of some factors, whether any response in it is not zero.
#[derive(Serialize, Deserialize)]
pub(crate) struct LevelsPass {
    factors: Vec<usize>,
    response: usize,
}

impl Pass for LevelsPass {
    type State = Vec<Vec<bool>>;
    const WEIGHS_COUNTS: bool = true;
    const JOINS_PARTS: bool = true;

    fn start(&self) -> Self::State {
        vec![Vec::new(); self.factors.len()]
    }

    fn fold(&self, state: &mut Self::State, block: &Block<'_>) -> Result<()> {
        for (&factor, has_counts) in self.factors.iter().zip(state) {
            has_counts.resize(block.levels(factor).len(), false);
            for (&code, &count) in block.factors[factor].iter().zip(block.numbers[self.response]) {
                has_counts[code as usize] |= count != 0.0;
            }
        }
        Ok(())
    }

    fn merge(
        &self,
        state: &mut Self::State,
        later: Self::State,
        recode: &Recode<'_>,
    ) -> Result<()> {
        for ((&factor, has_counts), more) in self.factors.iter().zip(state).zip(later) {
            has_counts.resize(recode.levels(factor).len(), false);
            (0..)
                .zip(more)
                .for_each(|(code, has)| has_counts[recode.code(factor, code) as usize] |= has);
        }
        Ok(())
    }
}
