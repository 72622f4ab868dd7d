//! Arithmetic that knows nothing of regression.

mod double;
mod doubles;
mod elementary;
mod gram;
mod matrix;
mod pairs;
mod sparse;
mod sweep;

pub(crate) use double::Double;
pub(crate) use doubles::Doubles;
pub(crate) use elementary::{exp, ln};
pub(crate) use gram::{Gram, Panel, Shift};
pub(crate) use matrix::{add_gram, positive_part, product, semidefinite_root};
pub(crate) use pairs::Pairs;
pub(crate) use sparse::{Entry, Sparse};
pub(crate) use sweep::{Span, all_finite, dot, norm, vectorized};

/// The most rows that are worked on at once: few enough for the first-level cache.
pub(crate) const BLOCK_ROWS: usize = 256;

/// The value, if it is a number that can be reported.
pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// Well-mixed bits from any bits (SplitMix64's finaliser).
pub(crate) fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
