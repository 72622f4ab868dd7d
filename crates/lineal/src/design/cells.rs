//! Divisions of the usable rows into cells, of which folds are made.

use serde::{Deserialize, Serialize};

use super::Block;
use crate::base::Shuffle;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Cells {
    /// A row's cell depends on its rank among the rows used, so not on the file's format.
    Shuffle { starts: Vec<u64>, shuffle: Shuffle, count: usize },
    /// A number, and the first of its values in each cell but the first.
    Blocks(usize, Vec<f64>),
    /// One factor or two, each with so many groups and the group of each level. A cell is a group
    /// of each.
    Groups(Vec<(usize, usize, Vec<u32>)>),
}

impl Cells {
    /// Each row's cell. `seen` counts the rows that were assigned in this part.
    pub fn of(&self, block: &Block<'_>, seen: &mut u64) -> Vec<u32> {
        let first = *seen;
        *seen += block.len() as u64;
        let cell = |row: usize| match self {
            Self::Shuffle { starts, shuffle, count } => {
                let start = starts.get(block.id(0).part as usize).unwrap_or(&0);
                (shuffle.of(start + first + row as u64) % *count as u64) as u32
            }
            Self::Blocks(time, firsts) => {
                firsts.partition_point(|&of| of <= block.numbers[*time][row]) as u32
            }
            Self::Groups(ways) => ways.iter().fold(0, |cell, (factor, count, groups)| {
                cell * *count as u32 + groups[block.factors[*factor][row] as usize]
            }),
        };
        (0..block.len()).map(cell).collect()
    }
}
