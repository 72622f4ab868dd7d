//! The moments of columns from which absorbed effects have been removed.
//!
//! Regressing those on each other gives the slopes and the residuals of the model with an
//! indicator for every level (Frisch, Waugh and Lovell), so the rest of the library needs to know
//! only how many degrees of freedom the effects took.

use std::sync::Arc;

use super::measure::measure_groups;
use super::{Grouping, Measured, Survey, survey};
use crate::design::{CONSTANT, Design, EffectTable, Label, ONE};
use crate::solve::{Effects, Indicators};
use crate::source::Levels;
use crate::{Error, Executor, Result, words};

/// How many times larger than its rounding a column's error may be, if it was demeaned by
/// iterating.
const ITERATED: f64 = 1e4;

pub(crate) struct Demeaned {
    /// The design with its levels, but its columns as they are.
    pub plain: Design,
    /// Of those columns, over the same rows.
    pub whole: Measured,
    pub within: Measured,
    /// See [`Effects::drift`].
    pub drift: Option<Vec<Vec<f64>>>,
}

pub(crate) fn demean(executor: &Executor<'_>, mut design: Design) -> Result<Demeaned> {
    design.frame.within.tables.clear();
    let factors = design.absorbed.factors.clone();
    let groupings: Vec<_> = factors
        .iter()
        .map(|&factor| Grouping { factor, multipliers: vec![ONE], levels: None })
        .collect();
    let survey = |design: &Design| survey(executor, sharing_clusters(design), &groupings);
    let mut found = survey(&design)?;
    let has_singletons = keep_groups(&mut design, &found)?;
    let mut plain = design;
    if has_singletons && plain.has_levels() {
        // A level that only singletons had gets no column.
        plain = Arc::unwrap_or_clone(measure_groups(executor, plain, &[])?.measured.design);
    }
    plain.settle(&found.measured.levels)?;
    let mut design = plain.clone();
    design.spell_out()?;
    if has_singletons || plain.has_levels() {
        drop(found);
        found = survey(&design)?;
    }
    let free = |grouping: usize| found.levels(grouping).len() as u64 - 1;
    let nested = (0..factors.len()).filter(|&grouping| found.is_nested(grouping));
    for design in [&mut plain, &mut design] {
        for (grouping, &factor) in factors.iter().enumerate() {
            design.frame.factors[factor].levels = Some(found.levels(grouping).clone());
        }
        design.absorbed.parameters = 1 + (0..factors.len()).map(free).sum::<u64>();
        design.absorbed.nested = nested.clone().map(free).sum();
    }

    design.absorbed.leverages = leverages(&found, factors.len()).into();

    let (whole, Effects { tables, drift }) = effects(executor, found, factors.len())?;
    let length = |column| whole.moments.centered_length(column).value();
    let before = |column| (whole.moments.mean(column), length(column));
    design.absorbed.before = (0..design.columns.len()).map(before).collect();
    let table =
        |(&factor, effects)| EffectTable { factor, multiplier: ONE, effects: Arc::new(effects) };
    design.remove_effects(1..design.terms.len(), factors.iter().zip(tables).map(table).collect());
    let mut unclustered = design.clone();
    design.clusters.iter().for_each(|&cluster| spare(&mut unclustered, cluster));
    let mut within = measure_groups(executor, unclustered, &[])?.measured;
    Arc::make_mut(&mut within.design).frame.factors = design.frame.factors;
    let slack = if factors.len() > 1 { ITERATED } else { 0.0 };
    let size = |column| whole.moments.length(column) + slack * length(column);
    within.moments.whole_sizes = (0..within.design.columns.len()).map(size).collect();
    Ok(Demeaned { plain, whole, within, drift })
}

/// Makes a cluster factor constant, unless a term may use it, which spares finding its levels.
fn spare(design: &mut Design, cluster: usize) {
    if !design.has_levels() && design.frame.factors[cluster].levels.is_none() {
        design.frame.factors[cluster].label = Label::Truth(ONE);
    }
}

/// The same design, in which a column that is both absorbed and a cluster is coded only once.
fn sharing_clusters(design: &Design) -> Design {
    let (mut shared, factors) = (design.clone(), &design.frame.factors);
    for (index, &cluster) in design.clusters.iter().enumerate() {
        let mut absorbed = design.absorbed.factors.iter();
        if let Some(&same) = absorbed.find(|&&of| factors[of].label == factors[cluster].label) {
            shared.clusters[index] = same;
            spare(&mut shared, cluster);
        }
    }
    shared
}

/// Fixes the levels of the absorbed factors, less singletons, and returns whether there were any.
fn keep_groups(design: &mut Design, found: &Survey) -> Result<bool> {
    let frame = &mut design.frame;
    for &factor in &design.absorbed.factors {
        for part in frame.ancestry(factor) {
            frame.factors[part].levels = Some(found.measured.levels[part].clone());
        }
    }
    let Some(kept) = found.without_singletons() else { return Ok(false) };
    for (grouping, (&factor, rows)) in design.absorbed.factors.iter().zip(kept).enumerate() {
        let names = found.levels(grouping).names().zip(rows);
        let levels: Levels = names.filter(|&(_, rows)| rows > 0).map(|(name, _)| name).collect();
        if levels.is_empty() {
            let names = design.absorbed.factors.iter().map(|&of| &frame.factors[of].name);
            let problem = format!(
                "the effects of {} fit every row exactly, as each is a singleton",
                words::names(names)
            );
            return Err(Error::model(problem).help("absorb factors whose levels have several rows"));
        }
        frame.factors[factor].levels = Some(levels.into());
    }
    Ok(true)
}

/// One over each level's weight. The factors share one constant, which the first keeps.
fn leverages(found: &Survey, factors: usize) -> Vec<Vec<f64>> {
    let moments = &found.measured.moments;
    let scale = moments.shifts[CONSTANT].scale;
    let of_factor = |factor: usize| {
        let shared = if factor == 0 { 0.0 } else { moments.weight().recip() };
        let levels = 0..found.levels(factor).len();
        levels.map(|level| scale * scale / found.inner(factor, level, 0).value() - shared).collect()
    };
    (0..factors).map(of_factor).collect()
}

/// The effects of each factor's levels on every column but the constant.
fn effects(
    executor: &Executor<'_>,
    mut found: Survey,
    factors: usize,
) -> Result<(Measured, Effects)> {
    let weights = (0..factors).map(|factor| {
        (0..found.levels(factor).len()).map(|at| found.inner(factor, at, 0).value()).collect()
    });
    let indicators = Indicators::new(weights.collect(), |a, b| found.take_links(a, b));
    // The solver wants columns of mean zero and about unit spread.
    let moments = &found.measured.moments;
    let standard = |column: usize| {
        let mean = moments.mean(column);
        (mean, (moments.spread(column) + 1e-5 * mean.abs()).max(f64::MIN_POSITIVE))
    };
    let standards: Vec<_> = (1..found.measured.design.columns.len()).map(standard).collect();
    let sum = |factor, level, index: usize| {
        let (mean, unit) = standards[index];
        found.about(factor, level, index + 1, mean).value() * moments.shifts[CONSTANT].scale / unit
    };
    let mut effects = indicators.regress(executor, standards.len(), sum)?;
    for (factor, table) in effects.tables.iter_mut().enumerate() {
        for (effect, (mean, unit)) in table.iter_mut().zip(standards.iter().cycle()) {
            *effect = *effect * unit + if factor == 0 { *mean } else { 0.0 };
        }
    }
    Ok((found.measured, effects))
}
