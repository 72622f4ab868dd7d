//! The moments of many indicators less absorbed effects, without demeaning each in every row.
//!
//! Only the numbers are demeaned in a pass. What is left of those is orthogonal to the effects, so
//! its products with plain indicators are the ones wanted. Two indicators lose what the effects explain.

use std::sync::Arc;

use crate::base::{Double, Doubles, Result, Shift, packed};
use crate::design::{CONSTANT, Design, EffectTable};
use crate::moments::{Basis, Measured};
use crate::pass::Executor;

/// The effects' error enters undiminished: about 1e-16 for one factor, and 1e-13 for several. It
/// may grow by so much.
const MOST_INFLATION: [f64; 2] = [1e5, 1e3];
/// Effects are rounded at a column's size from zero, which may be so many times what is left of it.
const MOST_OFFSET: f64 = 1e4;

/// Whether a design's moments may be found this way.
pub(super) fn suits(design: &Design) -> bool {
    design.has_many_levels()
        && design.absorbed.slopes.is_empty()
        && !design.is_instrumented()
        && design.responses.len() == 1
}

/// `demeaned` is `plain` spelled out, with the effects removed. `None` if this way would lose digits.
pub(super) fn within_from_sums(
    executor: &Executor<'_>,
    [plain, demeaned]: [&Design; 2],
    whole: &Measured,
    explained: &Doubles,
) -> Result<Option<Measured>> {
    let (mut mixed, width) = (plain.clone(), plain.columns.len());
    let numbers = Vec::from_iter((1..width).filter(|&column| plain.columns[column].is_dense));
    let narrowed = |table: &EffectTable| {
        let levels = table.effects.chunks_exact(width - 1);
        let effects = levels.flat_map(|effects| numbers.iter().map(|column| effects[column - 1]));
        EffectTable { effects: Arc::new(effects.collect()), ..table.clone() }
    };
    mixed.remove_effects(
        1..plain.terms.len(),
        demeaned.frame.within.tables.iter().map(narrowed).collect(),
    );
    let mixed = Measured::new(executor, mixed)?;
    if mixed.moments.shifts.iter().any(|shift| *shift != Shift::NONE)
        || whole.moments.shifts[CONSTANT] != Shift::NONE
    {
        return Ok(None);
    }
    let is_level = |column: usize| !plain.columns[column].is_dense;
    let sum = |a: usize, b: usize| match (is_level(a), is_level(b)) {
        (true, true) => mixed.moments.get(a, b) - explained.get(packed(a, b)),
        (true, false) if b == CONSTANT => Double::ZERO,
        _ => mixed.moments.get(a, b),
    };
    let within = mixed.spelled_out(demeaned.clone(), sum);
    let most = MOST_INFLATION[usize::from(plain.absorbed.factors.len() > 1)];
    let is_sound = is_well_determined(&within, &within.basis(), whole, most);
    Ok(is_sound.then_some(within))
}

/// Whether no column, the response among them, is so nearly determined by the effects and the others.
fn is_well_determined(within: &Measured, basis: &Basis<'_>, whole: &Measured, most: f64) -> bool {
    let (response, errors) = (within.design.response_column(), basis.unit_errors());
    let is_left = |column: usize, left: f64| {
        (whole.moments.centered_length(column).value() / left).powi(2) <= most
            && whole.moments.length(column) <= MOST_OFFSET * left
    };
    basis.aliases.is_empty()
        && basis.columns().all(|column| is_left(column, errors[column].recip()))
        && is_left(response, basis.regress(response).residual.value())
}
