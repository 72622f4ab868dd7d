//! How many decimals the numbers of one model's column get.

use super::MOST_DECIMALS;
use crate::document::{Cell, number};

pub(super) const USUAL_DECIMALS: usize = 3;
/// A column shares more than the usual decimals only while no error gets more digits than this.
const MOST_DIGITS: f64 = 5.0;

#[derive(Clone, Copy)]
pub(super) enum Decimals {
    Exactly(usize),
    /// More for any number that needs them.
    AtLeast(usize),
}

/// For two digits of a number of this size.
fn needed(size: f64) -> usize {
    if size == 0.0 { 0 } else { (1.0 - size.abs().log10().floor()) as usize }
}

impl Decimals {
    /// From the sizes of a column's errors, and of its estimates that have none.
    pub fn of_column(sizes: &[f64]) -> Self {
        let most = sizes.iter().copied().map(needed).fold(USUAL_DECIMALS, usize::max);
        let limit = 10_f64.powf(MOST_DIGITS - most as f64);
        let is_shared = most <= MOST_DECIMALS && sizes.iter().all(|size| size.abs() < limit);
        Self::AtLeast(if is_shared { most } else { USUAL_DECIMALS })
    }

    /// A number that is known to within about `size`.
    pub fn cell(self, value: Option<f64>, size: Option<f64>) -> Cell {
        match (self, size.map_or(0, needed)) {
            (Self::Exactly(decimals), _) => fixed(value, decimals),
            (Self::AtLeast(_), needed) if needed > MOST_DECIMALS => Cell::number(value, 4),
            (Self::AtLeast(least), needed) => fixed(value, least.max(needed)),
        }
    }
}

pub(super) fn fixed(value: Option<f64>, decimals: usize) -> Cell {
    let text = match value.map(|value| (value, format!("{value:.decimals$}"))) {
        Some((value, text)) if text.parse() == Ok(0.0) => format!("{:.decimals$}", value.abs()),
        Some((value, text)) if value.abs() < 1e15 => text,
        _ => number(value, 4),
    };
    Cell::Number(value, text)
}
