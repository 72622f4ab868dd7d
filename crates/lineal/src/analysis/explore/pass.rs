//! The passes of an exploration. They see every row, whatever it lacks.

use serde::{Deserialize, Serialize};

use super::pair::Pair;
use crate::analysis::picture::{Gathered, Grid, Sampling};
use crate::base::{BLOCK_ROWS, Result, all_finite};
use crate::design::Block;
use crate::pass::{Pass, Recode};
use crate::source::{Column, Labels, Levels, MISSING};

/// Past this many, levels are no longer told apart, so that a column of IDs takes no memory.
pub(super) const MOST_LEVELS: usize = 1_000;

/// An input, and for text the level that counts as 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Target(pub usize, pub Option<String>);

impl Target {
    fn values<'a>(&self, block: &Block<'a>, buffer: &'a mut [f64; BLOCK_ROWS]) -> &'a [f64] {
        match block.raw[self.0] {
            Column::Numbers(values) => values,
            Column::Labels(labels) => {
                let one = self.1.as_ref().and_then(|level| labels.dictionary.levels().find(level));
                numbered(labels, buffer, |code| f64::from(u8::from(Some(code) == one)))
            }
        }
    }
}

fn numbered<'a>(
    labels: Labels<'_>,
    buffer: &'a mut [f64; BLOCK_ROWS],
    number: impl Fn(u32) -> f64,
) -> &'a [f64] {
    for (value, &code) in buffer.iter_mut().zip(labels.codes) {
        *value = if code == MISSING { f64::NAN } else { number(code) };
    }
    &buffer[..labels.codes.len()]
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DescribePass {
    pub(super) inputs: usize,
    pub(super) target: Option<Target>,
}

/// What is known of one column.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sums {
    /// The column with itself.
    pub(super) own: Pair,
    /// The column with the target; or for text, the target with itself where the text is present.
    pub(super) joint: Pair,
    pub(super) infinite: u64,
    pub(super) levels: Levels,
    /// For each level, how many rows have a target, and its mean.
    pub(super) by_level: Vec<(f64, f64)>,
}

impl Sums {
    pub(super) fn has_too_many_levels(&self) -> bool {
        self.levels.len() > MOST_LEVELS
    }

    fn add_level(&mut self, name: &str, (rows, mean): (f64, f64)) {
        if self.has_too_many_levels() {
            return;
        }
        let code = self.levels.intern(name) as usize;
        self.by_level.resize(self.levels.len(), (0.0, 0.0));
        let total = &mut self.by_level[code];
        if rows > 0.0 {
            total.0 += rows;
            total.1 += (mean - total.1) * (rows / total.0);
        }
    }

    fn add_labels(&mut self, labels: Labels<'_>, target: &[f64]) {
        let mut present = [0.0; BLOCK_ROWS];
        self.joint.merge(Pair::of(target, numbered(labels, &mut present, |_| 0.0)));
        for (&code, &target) in
            labels.codes.iter().zip(target).filter(|(code, _)| **code != MISSING)
        {
            let rows = f64::from(u8::from(target.is_finite()));
            self.add_level(labels.dictionary.levels().name(code), (rows, target));
        }
    }

    fn add_numbers(&mut self, values: &[f64], target: &[f64]) {
        let joint = Pair::of(values, target);
        self.joint.merge(joint);
        self.own.merge(if all_finite(target) { joint } else { Pair::of(values, values) });
        if joint.rows < values.len() as f64 {
            self.infinite += values.iter().filter(|value| value.is_infinite()).count() as u64;
        }
    }
}

impl Pass for DescribePass {
    type State = Vec<Sums>;

    fn start(&self) -> Vec<Sums> {
        vec![Sums::default(); self.inputs]
    }

    fn fold(&self, state: &mut Vec<Sums>, block: &Block<'_>) -> Result<()> {
        let (mut buffer, zeros) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        let target = self.target.as_ref().map(|target| target.values(block, &mut buffer));
        let target = target.unwrap_or(&zeros[..block.len()]);
        for (sums, column) in state.iter_mut().zip(block.raw) {
            match *column {
                Column::Numbers(values) => sums.add_numbers(values, target),
                Column::Labels(labels) => sums.add_labels(labels, target),
            }
        }
        Ok(())
    }

    fn merge(&self, state: &mut Vec<Sums>, later: Vec<Sums>, _: &Recode<'_>) -> Result<()> {
        for (sums, more) in state.iter_mut().zip(later) {
            sums.own.merge(more.own);
            sums.joint.merge(more.joint);
            sums.infinite += more.infinite;
            more.levels.names().zip(more.by_level).for_each(|(name, of)| sums.add_level(name, of));
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CloudsPass {
    pub(super) target: Target,
    /// For each grid, its input, and that input's levels in the order in which they are drawn.
    pub(super) columns: Vec<(usize, Levels)>,
    pub(super) grids: Vec<Grid>,
    pub(super) sampling: Sampling,
}

impl Pass for CloudsPass {
    type State = Vec<Gathered>;

    fn start(&self) -> Vec<Gathered> {
        vec![Gathered::default(); self.grids.len()]
    }

    fn fold(&self, state: &mut Vec<Gathered>, block: &Block<'_>) -> Result<()> {
        let (mut x, mut y) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        let (target, chosen) = (self.target.values(block, &mut y), self.sampling.choose(block));
        for (((input, levels), grid), gathered) in self.columns.iter().zip(&self.grids).zip(state) {
            let values = match block.raw[*input] {
                Column::Numbers(values) => values,
                Column::Labels(labels) => numbered(labels, &mut x, |code| {
                    levels.find(labels.dictionary.levels().name(code)).map_or(f64::NAN, f64::from)
                }),
            };
            grid.add(gathered, [values, target], &chosen);
        }
        Ok(())
    }

    fn merge(&self, state: &mut Vec<Gathered>, later: Vec<Gathered>, _: &Recode<'_>) -> Result<()> {
        let each = self.grids.iter().zip(state).zip(later);
        each.for_each(|((grid, state), later)| grid.merge(state, later));
        Ok(())
    }
}
