//! Arithmetic that knows nothing of regression.

mod double;
mod doubles;
mod elementary;
mod gram;
mod matrix;
mod pairs;
mod panel;
mod real;
mod shuffle;
mod sparse;
mod sweep;
mod symmetric;

pub(crate) use double::Double;
pub(crate) use doubles::Doubles;
pub(crate) use elementary::{exp, ln, ln_ratio};
pub(crate) use gram::{Gram, packed};
pub(crate) use matrix::{
    LARGE_MATRIX, add_gram, congruent, largest_eigenvalue, null_space, positive_part, product,
    semidefinite_root, solve_lower, spectral,
};
pub(crate) use pairs::Pairs;
pub(crate) use panel::{Panel, Shift};
pub(crate) use real::{Real, sum_over};
pub(crate) use shuffle::{Shuffle, irregular, scramble, scramble_text};
pub(crate) use sparse::{Entry, Sparse};
pub(crate) use sweep::{Span, all_finite, dispatch, dot, norm, vectorized};
pub(crate) use symmetric::Symmetric;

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

/// Adds a multiple of each of `more` to its total.
#[inline(always)]
pub(crate) fn add_scaled(totals: &mut [f64], multiple: f64, more: &[f64]) {
    // Left to itself the compiler takes sixteen at a time, or else one, and these are often short.
    let length = totals.len().min(more.len());
    let ((totals, rest), (more, left)) =
        (totals[..length].as_chunks_mut::<4>(), more[..length].as_chunks::<4>());
    for (totals, &more) in totals.iter_mut().zip(more) {
        let before = *totals;
        *totals = std::array::from_fn(|at| before[at] + multiple * more[at]);
    }
    for at in 0..3 {
        if let (Some(total), Some(more)) = (rest.get_mut(at), left.get(at)) {
            *total += multiple * more;
        }
    }
}
