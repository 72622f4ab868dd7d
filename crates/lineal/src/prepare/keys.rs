//! The distinct values of some numbers, by which rows are divided without parting any that share one.

use serde::{Deserialize, Serialize};

use crate::base::Result;
use crate::design::{Block, Expr, Frame};
use crate::pass::{Executor, Pass, Recode};

/// For each key, its values over a frame's rows, in order.
pub(super) fn distinct(
    executor: &Executor<'_>,
    frame: &Frame,
    keys: &[Expr],
) -> Result<Vec<Vec<f64>>> {
    greatest(executor, frame, keys, usize::MAX)
}

/// The same, but only so many of the greatest.
pub(super) fn greatest(
    executor: &Executor<'_>,
    frame: &Frame,
    keys: &[Expr],
    most: usize,
) -> Result<Vec<Vec<f64>>> {
    let mut frame = frame.bare();
    let numbers = keys.iter().map(|key| frame.number("", key.clone())).collect();
    let mut found = executor.run(&frame, &KeysPass { numbers, most })?.state;
    found.iter_mut().for_each(Values::compact);
    Ok(found.into_iter().map(|of| of.values).collect())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KeysPass {
    numbers: Vec<usize>,
    most: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Values {
    values: Vec<f64>,
    /// How many there were when they were last made distinct.
    distinct: usize,
    most: usize,
}

impl Values {
    fn add(&mut self, more: &[f64]) {
        // The rows of one time often come together.
        self.values.extend(more.chunk_by(|a, b| a == b).map(|same| same[0]));
        if self.values.len() > 2 * self.distinct + 4_096 {
            self.compact();
        }
    }

    fn compact(&mut self) {
        self.values.sort_by(f64::total_cmp);
        self.values.dedup();
        self.values.drain(..self.values.len().saturating_sub(self.most));
        self.distinct = self.values.len();
    }
}

impl Pass for KeysPass {
    type State = Vec<Values>;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Vec<Values> {
        vec![Values { most: self.most, ..Values::default() }; self.numbers.len()]
    }

    fn fold(&self, state: &mut Vec<Values>, block: &Block<'_>) -> Result<()> {
        state.iter_mut().zip(&self.numbers).for_each(|(values, &at)| values.add(block.numbers[at]));
        Ok(())
    }

    fn merge(&self, state: &mut Vec<Values>, later: Vec<Values>, _: &Recode<'_>) -> Result<()> {
        state.iter_mut().zip(later).for_each(|(values, more)| values.add(&more.values));
        Ok(())
    }
}
