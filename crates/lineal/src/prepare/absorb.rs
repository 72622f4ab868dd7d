//! The moments of columns from which absorbed effects have been removed.
//!
//! Regressing those on each other gives the slopes and the residuals of the model with an
//! indicator for every level (Frisch, Waugh and Lovell), so the rest of the library needs to know
//! only how many degrees of freedom the effects took.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::indicators::{Effects, Indicators};
use crate::base::{Double, Doubles, Error, Result, vectorized, words};
use crate::design::{Block, CONSTANT, Design, EffectTable, Expr, Label, ONE};
use crate::formula::Operator;
use crate::moments::{Grouping, LevelSums, Measured, Moments};
use crate::pass::{Executor, Pass, Recode};
use crate::source::Levels;

/// How many times larger than its rounding a column's error may be, if it was demeaned by
/// iterating.
const ITERATED: f64 = 1e4;

/// The same for a column from whose moments the effects were taken.
const PARTIALLED: f64 = 1e7;

/// Past this ratio of weights, a heavy row's rounding outweighs a light row's error.
const WIDEST_RATIO: f64 = 1e26;

/// What [`partial_out`] finds of each absorbed factor.
#[derive(Default)]
pub(crate) struct Partialled {
    /// By level, then by column.
    pub tables: Vec<Vec<f64>>,
    /// See [`Absorbed::leverages`](crate::design::Absorbed::leverages).
    pub leverages: Vec<Vec<f64>>,
}

pub(crate) struct Demeaned {
    /// The design with its levels, but its columns as they are.
    pub plain: Design,
    /// Of those columns, over the same rows.
    pub whole: Measured,
    pub within: Measured,
    /// See [`Effects::drift`].
    pub drift: Option<Vec<Vec<f64>>>,
    /// If not, some levels that were counted may be redundant.
    pub is_rank_exact: bool,
}

/// The moments of a design's columns, less any effects that it absorbs.
pub(crate) fn measure(executor: &Executor<'_>, design: Design) -> Result<Measured> {
    match design.absorbs() {
        true => Ok(demean(executor, design)?.within),
        false => Measured::new(executor, design),
    }
}

/// What must be summed by level to find the absorbed effects.
pub(crate) fn groupings(design: &Design) -> Vec<Grouping> {
    let grouping = |&factor: &usize| {
        let levels = design.frame.factors[factor].levels.as_ref().map(|known| known.len());
        Grouping { factor, multipliers: vec![ONE], levels }
    };
    design.absorbed.factors.iter().map(grouping).collect()
}

pub(crate) fn demean(executor: &Executor<'_>, mut design: Design) -> Result<Demeaned> {
    design.frame.within.tables.clear();
    let (factors, groupings) = (design.absorbed.factors.clone(), groupings(&design));
    let survey = |design: &Design| LevelSums::new(executor, sharing_clusters(design), &groupings);
    let mut found = survey(&design)?;
    let has_singletons = keep_groups(&mut design, &found)?;
    let mut plain = design;
    if has_singletons && plain.has_levels() {
        // A level that only singletons had gets no column.
        plain = Arc::unwrap_or_clone(Measured::new(executor, plain)?.design);
    }
    plain.settle(&found.measured.levels)?;
    let mut design = plain.clone();
    design.spell_out()?;
    if has_singletons || plain.has_levels() {
        drop(found);
        found = survey(&design)?;
    }
    let free = |grouping: usize| found.levels(grouping).len() as u64 - 1;
    let nested_in = |of: usize| (0..factors.len()).map(|at| found.is_nested(at, of)).collect();
    let nested_in: Vec<Vec<bool>> = (0..design.clusters.len()).map(nested_in).collect();
    let nested = (0..factors.len()).filter(|&grouping| nested_in.iter().any(|of| of[grouping]));
    for design in [&mut plain, &mut design] {
        for (grouping, &factor) in factors.iter().enumerate() {
            design.frame.factors[factor].levels = Some(found.levels(grouping).clone());
        }
        design.absorbed.parameters = 1 + (0..factors.len()).map(free).sum::<u64>();
        design.absorbed.nested = nested.clone().map(free).sum();
        design.absorbed.nested_in.clone_from(&nested_in);
    }

    design.absorbed.leverages = leverages(&found, factors.len()).into();

    if factors.len() > 1 && found.weight_ratio() > WIDEST_RATIO {
        let ratio = words::number(found.weight_ratio(), 2);
        let problem = format!(
            "the greatest weight is {ratio} times the least; with several absorbed factors the limit is 1e26"
        );
        return Err(Error::data(problem)
            .help("leave out the rows of negligible weight, or make the factors predictors"));
    }
    let (indicators, Effects { tables, drift }) = effects(executor, &mut found)?;
    let slack = if indicators.is_stiff() { ITERATED / 1e3 } else { ITERATED };
    let counted = design.absorbed.parameters;
    let (rank, is_rank_exact) = match (&drift, found.take_counts()) {
        (None, _) => (counted, true),
        (_, None) => super::rank::of(&indicators),
        // Light rows count as fully as heavy ones.
        (_, Some((rows, links))) => super::rank::of(&Indicators::new(rows, links, 1.0)),
    };
    drop(indicators);
    for design in [&mut plain, &mut design] {
        (design.absorbed.parameters, design.absorbed.redundant) = (rank, counted - rank);
    }
    let whole = { found }.measured;
    let length = |column| whole.moments.centered_length(column).value();
    let before = |column| (whole.moments.mean(column), length(column));
    design.absorbed.before = (0..design.columns.len()).map(before).collect();
    let table =
        |(&factor, effects)| EffectTable { factor, multiplier: ONE, effects: Arc::new(effects) };
    design.remove_effects(1..design.terms.len(), factors.iter().zip(tables).map(table).collect());
    let mut unclustered = design.clone();
    design.clusters.iter().for_each(|&cluster| spare(&mut unclustered, cluster));
    let mut within = Measured::new(executor, unclustered)?;
    Arc::make_mut(&mut within.design).frame.factors = design.frame.factors;
    for (&cluster, &shared) in design.clusters.iter().zip(&whole.design.clusters) {
        within.levels[cluster] = whole.levels[shared].clone();
    }
    let slack = if factors.len() > 1 { slack } else { 0.0 };
    let size = |column| whole.moments.length(column) + slack * length(column);
    within.moments.whole_sizes = (0..within.design.columns.len()).map(size).collect();
    Ok(Demeaned { plain, whole, within, drift, is_rank_exact })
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
fn keep_groups(design: &mut Design, found: &LevelSums) -> Result<bool> {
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
            let names = words::names(names);
            let problem =
                format!("the effects of {names} fit every row exactly, as each is a singleton");
            return Err(Error::model(problem).help("absorb factors whose levels have several rows"));
        }
        frame.factors[factor].levels = Some(levels.into());
    }
    Ok(true)
}

/// One over each level's weight. The factors share one constant, which the first keeps.
fn leverages(found: &LevelSums, factors: usize) -> Vec<Vec<f64>> {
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
fn effects(executor: &Executor<'_>, found: &mut LevelSums) -> Result<(Indicators, Effects)> {
    let factors = found.measured.design.absorbed.factors.len();
    let weights = (0..factors).map(|factor| {
        (0..found.levels(factor).len()).map(|at| found.inner(factor, at, 0).value()).collect()
    });
    let (weights, ratio) = (weights.collect(), found.weight_ratio());
    let indicators = Indicators::new(weights, |a, b| found.take_links(a, b), ratio);
    // The solver wants columns of mean zero and about unit spread.
    let moments = &found.measured.moments;
    let standard = |column: usize| {
        let mean = moments.mean(column);
        let spread = (moments.spread(column) + 1e-5 * mean.abs()).max(f64::MIN_POSITIVE);
        // A power of two rounds nothing.
        (mean, spread.log2().floor().exp2())
    };
    let standards: Vec<_> = (1..found.measured.design.columns.len()).map(standard).collect();
    let sum = |factor, level, index: usize| {
        let (mean, unit) = standards[index];
        let Double(high, low) = found.about(factor, level, index + 1, mean);
        let scale = moments.shifts[CONSTANT].scale;
        Double(high * scale / unit, low * scale / unit)
    };
    let mut effects = indicators.regress(executor, standards.len(), sum)?;
    for (factor, table) in effects.tables.iter_mut().enumerate() {
        for (effect, (mean, unit)) in table.iter_mut().zip(standards.iter().cycle()) {
            *effect = *effect * unit + if factor == 0 { *mean } else { 0.0 };
        }
    }
    Ok((indicators, effects))
}

/// Absorbing as one step of a reweighted fit: the moments less what the effects explain, under
/// whatever weights they were summed with, and those effects.
///
/// It reads no rows, so it has a double's digits and no more. That is enough for a step, but only
/// [`demean`] can tell which columns the effects determine.
pub(crate) fn partial_out(
    executor: &Executor<'_>,
    mut found: LevelSums,
) -> Result<(Moments, Partialled)> {
    if !found.measured.design.absorbs() {
        return Ok((found.measured.moments, Partialled::default()));
    }
    let leverages = leverages(&found, found.measured.design.absorbed.factors.len());
    let tables = effects(executor, &mut found)?.1.tables;
    let (mut within, width) = (found.measured.moments.clone(), found.measured.design.columns.len());
    let mut explained = Doubles::zeros(width * width);
    for (factor, table) in tables.iter().enumerate() {
        for (level, effects) in table.chunks_exact(width - 1).enumerate() {
            for a in 1..width {
                let sum = found.about(factor, level, a, 0.0);
                vectorized!(for (b, &effect) in (1..=a).zip(effects) {
                    explained.accumulate(a * width + b, sum * effect);
                });
            }
        }
    }
    for (a, b) in (1..width).flat_map(|a| (1..=a).map(move |b| (a, b))) {
        let [of_a, of_b, of_one] = [a, b, CONSTANT].map(|column| within.shifts[column].scale);
        within.set(a, b, within.get(a, b) - explained.get(a * width + b) * (of_a / of_one * of_b));
    }
    within.whole_sizes =
        (0..width).map(|column| PARTIALLED * found.measured.moments.length(column)).collect();
    Ok((within, Partialled { tables, leverages }))
}

/// Confines the absorbed factors to the levels in which some response is not zero. Returns how many
/// rows that leaves.
pub(crate) fn keep_levels_with_counts(executor: &Executor<'_>, design: &mut Design) -> Result<u64> {
    let (mut counted, response) =
        (design.frame.clone(), &design.frame.numbers[design.responses[0].number]);
    let is_counted = Expr::binary(Operator::NotEqual, response.expr.clone(), Expr::Constant(0.0));
    let is_counted = counted.number(&response.name, is_counted);
    counted.weigh_by(is_counted);
    let first = counted.factors.len();
    for &factor in &design.absorbed.factors {
        counted.factors.push(counted.factors[factor].clone());
        counted.factors.last_mut().into_iter().for_each(|copy| copy.levels = None);
    }
    let found = executor.run(&counted, &LevelsPass)?;
    // If there are none, the fit will say so.
    for (&factor, levels) in design.absorbed.factors.iter().zip(&found.levels[first..]) {
        design.frame.factors[factor].levels = Some(levels.clone()).filter(|of| !of.is_empty());
    }
    Ok(executor.run(&design.frame, &LevelsPass)?.tally.used)
}

/// Finds only what every pass does: the levels, and what became of the rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct LevelsPass;

impl Pass for LevelsPass {
    type State = ();
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) {}

    fn fold(&self, (): &mut (), _: &Block<'_>) -> Result<()> {
        Ok(())
    }

    fn merge(&self, (): &mut (), (): (), _: &Recode<'_>) -> Result<()> {
        Ok(())
    }
}
