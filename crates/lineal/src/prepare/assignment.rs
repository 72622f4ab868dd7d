//! Which rows each fold is scored on, and which it is trained on.
//!
//! The rows are divided into cells. A fold is scored on one cell.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::keys::distinct;
use crate::base::{Result, Shuffle};
use crate::design::{Block, Cells, Design, Frame, starts};
use crate::moments::Measured;
use crate::pass::Executor;

const USUAL_FOLDS: usize = 10;

/// How the rows that are scored were kept from those that were fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scheme {
    /// Row by row, at random.
    Shuffled,
    /// The future is scored from the past.
    Time,
    /// Clusters stay whole.
    Cluster,
    /// By the column that the `folds` option names.
    Column,
    /// They are other data.
    Data,
}

impl Scheme {
    /// What a design's times and clusters call for.
    pub(crate) fn of(design: &Design) -> Self {
        match (design.time, design.clusters.is_empty()) {
            (Some(_), _) => Self::Time,
            (None, false) => Self::Cluster,
            (None, true) => Self::Shuffled,
        }
    }
}

/// What the options say of the folds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FoldPlan {
    pub count: Option<usize>,
    pub seed: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FoldAssignment {
    pub scheme: Scheme,
    pub cells: usize,
    pub(super) rule: Cells,
}

impl FoldAssignment {
    /// For the blocks of `frame`, a copy of the measured design's.
    pub fn new(
        data: &Executor<'_>,
        measured: &Measured,
        frame: &mut Frame,
        plan: FoldPlan,
    ) -> Result<Self> {
        let (design, wanted) = (&measured.design, plan.count.unwrap_or(USUAL_FOLDS));
        let scheme = design.folds.map_or(Scheme::of(design), |_| Scheme::Column);
        if let Some(time) = design.time.filter(|_| scheme == Scheme::Time) {
            let times = distinct(data, frame, &[frame.numbers[time].expr.clone()])?.remove(0);
            let cells = wanted.saturating_add(1).min(times.len());
            let firsts = (1..cells).map(|cell| times[cell * times.len() / cells]).collect();
            return Ok(Self { scheme, cells, rule: Cells::Blocks(time, firsts) });
        }
        let factors = design.folds.map_or(design.clusters.clone(), |factor| vec![factor]);
        if factors.is_empty() {
            // A row that stands for several stays whole.
            let rows = measured.tally.used;
            let (shuffle, cells) = (
                Shuffle::new(rows, plan.seed),
                plan.count.unwrap_or(USUAL_FOLDS.min(rows as usize)),
            );
            let rule =
                Cells::Shuffle { starts: starts(&measured.rows_by_part), shuffle, count: cells };
            return Ok(Self { scheme, cells, rule });
        }
        let most = if factors.len() == 2 {
            (wanted.saturating_sub(1).isqrt() + 1).min(10)
        } else {
            wanted
        };
        let mut ways = Vec::new();
        for factor in factors {
            frame.settle(factor, &measured.levels[factor])?;
            let levels = frame.levels(factor).len() as u64;
            let (shuffle, groups) = (Shuffle::new(levels, plan.seed), levels.min(most as u64));
            ways.push(match scheme {
                Scheme::Column => (factor, levels as usize, (0..levels as u32).collect()),
                _ => (
                    factor,
                    groups as usize,
                    (0..levels).map(|at| (shuffle.of(at) % groups) as u32).collect(),
                ),
            });
        }
        Ok(Self {
            scheme,
            cells: ways.iter().map(|way| way.1).product(),
            rule: Cells::Groups(ways),
        })
    }

    /// The cells that are scored. The first times have no past.
    pub fn scored(&self) -> Range<usize> {
        usize::from(self.scheme == Scheme::Time)..self.cells
    }

    /// Whether the fold that scores one cell is trained on another.
    pub fn trains(&self, scored: usize, other: usize) -> bool {
        match &self.rule {
            Cells::Blocks(..) => other < scored,
            Cells::Groups(ways) if let [_, (_, inner, _)] = ways[..] => {
                scored / inner != other / inner && scored % inner != other % inner
            }
            Cells::Groups(_) | Cells::Shuffle { .. } => scored != other,
        }
    }

    /// Hands `take` each cell's rows of a block. `seen` counts the rows assigned in this part.
    pub fn assign(
        &self,
        block: &Block<'_>,
        seen: &mut u64,
        mut take: impl FnMut(usize, &Block<'_>),
    ) {
        let mut assigned: Vec<(u32, u32)> =
            self.rule.of(block, seen).into_iter().zip(0..).collect();
        assigned.sort_unstable();
        for cell_rows in assigned.chunk_by(|a, b| a.0 == b.0) {
            let rows: Vec<u32> = cell_rows.iter().map(|&(_, row)| row).collect();
            block.select(&rows, |block| take(cell_rows[0].0 as usize, block));
        }
    }
}
