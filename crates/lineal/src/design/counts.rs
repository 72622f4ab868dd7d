//! Rows that stand for several.

use super::{Block, Tally};
use crate::base::{BLOCK_ROWS, Error, Result, WEIGHTS, words};

/// The most that one row may stand for.
const MAX_COUNT: f64 = 1e12;

/// How such rows are handed over.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Counting {
    /// Once, as they are.
    Ignored,
    /// Once, with their weights multiplied by their counts.
    Weighed,
    /// As often as they count, which is right for any pass.
    Repeated,
}

/// Returns how many rows have a count of zero, or the first row whose count cannot be one.
pub(super) fn drop_uncounted(
    name: &str,
    counts: &[f64],
    keep: &mut [bool],
) -> Result<u64, (usize, Error)> {
    let mut dropped = 0;
    for (row, (keep, &count)) in keep.iter_mut().zip(counts).enumerate() {
        if *keep && !((0.0..=MAX_COUNT).contains(&count) && count.fract() == 0.0) {
            let error = Error::data(format!("the count `{name}` is {}", words::number(count, 15)));
            let help = format!(
                "counts must be whole numbers from 0 to 1e12; for precisions or sampling weights, use {WEIGHTS}"
            );
            return Err((row, error.in_column(name).help(help)));
        }
        dropped += u64::from(*keep && count == 0.0);
        *keep &= count != 0.0;
    }
    Ok(dropped)
}

impl Counting {
    /// Hands `take` the rows of a block, of whose numbers one may be their counts.
    pub(super) fn deliver(
        self,
        (block, counts): (&Block<'_>, Option<usize>),
        tally: &mut Tally,
        take: &mut dyn FnMut(&Block<'_>) -> Result<()>,
    ) -> Result<()> {
        let Some(counts) = counts.map(|at| block.numbers[at]).filter(|_| self != Self::Ignored)
        else {
            tally.used += block.len() as u64;
            return take(block);
        };
        let total = counts.iter().sum::<f64>() as u64;
        tally.counted += total;
        if self == Self::Weighed {
            tally.used += block.len() as u64;
            let weights: Vec<f64> =
                block.weights_or_ones().iter().zip(counts).map(|(w, count)| w * count).collect();
            return take(&block.weighed(&weights, counts));
        }
        tally.used += total;
        let mut copies =
            (0..).zip(counts).flat_map(|(row, &count)| std::iter::repeat_n(row, count as usize));
        loop {
            let rows: Vec<u32> = copies.by_ref().take(BLOCK_ROWS).collect();
            if rows.is_empty() {
                return Ok(());
            }
            block.select(&rows, &mut *take)?;
        }
    }
}
