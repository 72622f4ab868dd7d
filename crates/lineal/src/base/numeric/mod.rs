//! Arithmetic that knows nothing of regression.

mod double;
mod doubles;
mod elementary;
mod gram;
mod matrix;
mod pairs;
mod panel;
mod shuffle;
mod sparse;
mod sweep;

pub(crate) use double::Double;
pub(crate) use doubles::Doubles;
pub(crate) use elementary::{exp, ln};
pub(crate) use gram::Gram;
pub(crate) use matrix::{add_gram, positive_part, product, semidefinite_root};
pub(crate) use pairs::Pairs;
pub(crate) use panel::{Panel, Shift};
pub(crate) use shuffle::{Shuffle, scramble};
pub(crate) use sparse::{Entry, Sparse};
pub(crate) use sweep::{Span, all_finite, dispatch, dot, norm, vectorized};

/// The most rows that are worked on at once: few enough for the first-level cache.
pub(crate) const BLOCK_ROWS: usize = 256;

/// The value, if it is a number that can be reported.
pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// Adds each of `more` to its total.
pub(crate) fn add_all(totals: &mut [f64], more: &[f64]) {
    totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
}
