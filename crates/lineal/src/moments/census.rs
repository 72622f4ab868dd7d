//! Counts a factor's levels, so that a limit on them is checked before their sums take memory.

use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::design::{Block, Frame};
use crate::pass::{Executor, Pass, Recode};

/// The names of more levels than this fill a gigabyte, so counting them would spare nothing.
pub(crate) const MOST_COUNTED: usize = 1 << 24;

/// Whether the usable rows have more than `most` levels of a factor. It stops as soon as they do.
pub(crate) fn has_more_levels(
    executor: &Executor<'_>,
    frame: &Frame,
    factor: usize,
    most: usize,
) -> Result<bool> {
    Ok(executor.run(frame, &SizesPass { factor, most })?.state.len() > most)
}

/// Counts the rows of each level, until there are more than `most` levels.
#[derive(Serialize, Deserialize)]
pub(crate) struct SizesPass {
    pub(super) factor: usize,
    pub(super) most: usize,
}

impl Pass for SizesPass {
    type State = Vec<u64>;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Vec<u64> {
        Vec::new()
    }

    fn fold(&self, sizes: &mut Vec<u64>, block: &Block<'_>) -> Result<()> {
        sizes.resize(block.levels(self.factor).len(), 0);
        block.factors[self.factor].iter().for_each(|&code| sizes[code as usize] += 1);
        Ok(())
    }

    fn merge(&self, sizes: &mut Vec<u64>, later: Vec<u64>, recode: &Recode<'_>) -> Result<()> {
        sizes.resize(recode.levels(self.factor).len(), 0);
        for (code, rows) in (0..).zip(later) {
            sizes[recode.code(self.factor, code) as usize] += rows;
        }
        Ok(())
    }

    fn is_complete(&self, sizes: &Vec<u64>) -> bool {
        sizes.len() > self.most
    }
}
