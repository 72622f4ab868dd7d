//! The moments of columns from which absorbed effects have been removed.
//!
//! Regressing those on each other gives the slopes and the residuals of the model with an
//! indicator for every level (Frisch, Waugh and Lovell), so the rest of the library needs to know
//! only how many degrees of freedom the effects took.

use std::sync::Arc;

use super::indicators::{Effects, Indicators};
use super::slopes::Orthogonalized;
use super::within::{suits, within_from_sums};
use crate::base::{Double, Doubles, Error, Result, packed, words};
use crate::design::{Absorbed, CONSTANT, Design, EffectTable, Label, ONE};
use crate::moments::{Grouping, LevelSums, Measured, Moments};
use crate::pass::Executor;
use crate::source::Levels;

/// How many times larger than its rounding a column's error may be, if it was demeaned by
/// iterating.
const ITERATED: f64 = 1e4;

/// The same for a column from whose moments the effects were taken.
const PARTIALLED: f64 = 1e7;

/// Past this ratio of weights, a heavy row's rounding outweighs a light row's error.
const WIDEST_RATIO: f64 = 1e26;
/// Weighting rounds a slope's multiplier, which more digits in the solver cannot undo.
const WIDEST_SLOPED_RATIO: f64 = 1e8;

/// What [`partial_out`] finds of each set of effects.
#[derive(Default)]
pub(crate) struct Partialled {
    /// By level, then by column.
    pub tables: Vec<Vec<f64>>,
    /// See [`Absorbed::leverages`](crate::design::Absorbed::leverages).
    pub leverages: Vec<Vec<f64>>,
    pub orthogonalizers: Vec<Vec<f64>>,
    /// See [`Effects::drift`].
    pub drift: Option<Vec<Vec<f64>>>,
}

impl Partialled {
    /// Gives a design its leverages.
    pub fn describe(&mut self, absorbed: &mut Absorbed) {
        absorbed.leverages = std::mem::take(&mut self.leverages).into();
        absorbed.orthogonalizers = std::mem::take(&mut self.orthogonalizers).into();
    }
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
    let grouping = |(position, &factor): (usize, &usize)| {
        let levels = design.frame.factors[factor].levels.as_ref().map(|known| known.len());
        let multipliers = design.absorbed.sets_of(position).map(|(_, number)| number).collect();
        Grouping { factor, multipliers, levels }
    };
    design.absorbed.factors.iter().enumerate().map(grouping).collect()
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
        found = survey(if plain.has_many_levels() { &plain } else { &design })?;
    }
    let free = |grouping: usize| found.levels(grouping).len() as u64 - 1;
    let nested_in = |of: usize| (0..factors.len()).map(|at| found.is_nested(at, of)).collect();
    let nested_in: Vec<Vec<bool>> = (0..design.clusters.len()).map(nested_in).collect();
    let nested = (0..factors.len()).filter(|&grouping| nested_in.iter().any(|of| of[grouping]));
    for design in [&mut plain, &mut design] {
        for (grouping, &factor) in factors.iter().enumerate() {
            design.frame.factors[factor].levels = Some(found.levels(grouping).clone());
        }
        let slopes = design.absorbed.slopes.iter().map(|&(of, _)| free(of) + 1);
        design.absorbed.parameters = 1 + (0..factors.len()).map(free).chain(slopes).sum::<u64>();
        design.absorbed.nested = nested.clone().map(free).sum();
        design.absorbed.nested_in.clone_from(&nested_in);
    }

    let (widest, with) = match design.absorbed.slopes.is_empty() {
        true => (WIDEST_RATIO, ""),
        false => (WIDEST_SLOPED_RATIO, " and slopes"),
    };
    if factors.len() > 1 && found.weight_ratio() > widest {
        let ratio = words::number(found.weight_ratio(), 2);
        let problem = format!(
            "the greatest weight is {ratio} times the least; with several absorbed factors{with} the limit is {widest:e}"
        );
        return Err(Error::data(problem)
            .help("leave out the rows of negligible weight, or make the factors predictors"));
    }
    let solved = solve(executor, &mut found)?;
    let slack = if solved.indicators.is_stiff() { ITERATED / 1e3 } else { ITERATED };
    let (counted, (rank, is_rank_exact)) = (design.absorbed.parameters, solved.rank(&mut found));
    let mut effects = { solved }.effects;
    effects.describe(&mut design.absorbed);
    for design in [&mut plain, &mut design] {
        (design.absorbed.parameters, design.absorbed.redundant) = (rank, counted - rank);
    }
    let sloped = slope_sizes(&found, &effects.tables);
    let explained = suits(&plain).then(|| explained(&found, &effects));
    let whole = { found }.measured;
    let length = |column| whole.moments.centered_length(column).value();
    let before = |column| (whole.moments.mean(column), length(column));
    design.absorbed.before = (0..design.columns.len()).map(before).collect();
    let table = |((of, multiplier), effects)| EffectTable {
        factor: factors[of],
        multiplier,
        effects: Arc::new(effects),
    };
    let tables = design.absorbed.sets().zip(effects.tables).map(table).collect();
    design.remove_effects(1..design.terms.len(), tables);
    let from_sums = explained
        .map(|of| within_from_sums(executor, [&plain, &design], &whole, &of))
        .transpose()?;

    let mut within = from_sums
        .flatten()
        .map_or_else(|| Measured::new(executor, sparing_clusters(&design)), Ok)?;
    Arc::make_mut(&mut within.design).frame.factors = design.frame.factors;
    for (&cluster, &shared) in design.clusters.iter().zip(&whole.design.clusters) {
        within.levels[cluster] = whole.levels[shared].clone();
    }
    let slack = if factors.len() > 1 { slack } else { 0.0 };
    let size = |column| whole.moments.length(column) + slack * length(column) + sloped[column];
    within.moments.whole_sizes = (0..within.design.columns.len()).map(size).collect();
    Ok(Demeaned { plain, whole, within, drift: effects.drift, is_rank_exact })
}

/// Makes a cluster factor constant, unless a term may use it, which spares finding its levels.
fn spare(design: &mut Design, cluster: usize) {
    if !design.has_levels() && design.frame.factors[cluster].levels.is_none() {
        design.frame.factors[cluster].label = Label::Truth(ONE);
    }
}

/// The same design, for a pass that needs no clusters.
pub(crate) fn sparing_clusters(design: &Design) -> Design {
    let mut spared = design.clone();
    design.clusters.iter().for_each(|&cluster| spare(&mut spared, cluster));
    spared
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

/// By column, the length of what the slopes take from it. Where a level's rows lie close together, that is
/// far more than the column itself, as its own effect gives most of it back. So is the rounding.
fn slope_sizes(found: &LevelSums, tables: &[Vec<f64>]) -> Vec<f64> {
    let design = &found.measured.design;
    let mut sizes = vec![0.0_f64; design.columns.len()];
    for position in 0..design.absorbed.factors.len() {
        let size = design.absorbed.sets_of(position).count();
        for (at, (set, number)) in design.absorbed.sets_of(position).enumerate().skip(1) {
            for (level, effects) in tables[set].chunks_exact(sizes.len() - 1).enumerate() {
                let length = found.inner(position, level * size + at, at).value().sqrt()
                    / design.shift(number).scale;
                sizes[1..]
                    .iter_mut()
                    .zip(effects)
                    .for_each(|(size, effect)| *size = size.hypot(effect * length));
            }
        }
    }
    sizes
}

struct Solved {
    indicators: Indicators,
    /// On every column but the constant.
    effects: Partialled,
    /// How many slopes belong to a level in which their multiplier does not vary.
    undetermined: u64,
    /// Whether the factors share one constant and nothing else.
    is_connected: bool,
}

impl Solved {
    /// The rank of the effects, or an upper bound on it, and whether it is the rank.
    fn rank(&self, found: &mut LevelSums) -> (u64, bool) {
        let (factors, has_slopes) =
            (self.indicators.levels().len(), !found.measured.design.absorbed.slopes.is_empty());
        let (rank, is_exact) = match found.take_counts() {
            _ if self.is_connected => ((self.indicators.counts().0 + 1 - factors) as u64, true),
            // Light rows count as fully as heavy ones.
            Some((rows, links)) if !has_slopes => super::rank::of(&Indicators::new(
                rows.iter().map(|rows| (&rows[..], 1)),
                links,
                1.0,
            )),
            _ => super::rank::of(&self.indicators),
        };
        (rank - self.undetermined, is_exact)
    }
}

fn solve(executor: &Executor<'_>, found: &mut LevelSums) -> Result<Solved> {
    let design = found.measured.design.clone();
    let (absorbed, width) = (&design.absorbed, design.columns.len() - 1);
    let ratio = if absorbed.slopes.is_empty() { found.weight_ratio() } else { 1.0 };
    let factors: Vec<_> =
        (0..absorbed.factors.len()).map(|at| Orthogonalized::new(found, at)).collect();
    let links = |a: usize, b: usize| factors[a].links(&factors[b], found.take_links(a, b));
    let indicators =
        Indicators::new(factors.iter().map(|of| (&of.weights[..], of.size)), links, ratio);
    // The solver wants columns of mean zero and about unit spread.
    let moments = &found.measured.moments;
    let standard = |column: usize| {
        let mean = moments.mean(column);
        let spread = (moments.spread(column) + 1e-5 * mean.abs()).max(f64::MIN_POSITIVE);
        // A power of two rounds nothing.
        (mean, spread.log2().floor().exp2())
    };
    let (standards, scale): (Vec<_>, _) =
        ((1..=width).map(standard).collect(), moments.shifts[CONSTANT].scale);
    let sum = |factor: usize, effect, index: usize| {
        let (mean, unit) = standards[index];
        let Double(high, low) =
            factors[factor].sum(effect, |plain| found.about(factor, plain, index + 1, mean));
        Double(high * scale / unit, low * scale / unit)
    };
    let Effects { tables, drift } = indicators.regress(executor, width, sum)?;
    let by_set = |tables: Vec<Vec<f64>>, width: usize| {
        let mut plain: Vec<_> = factors
            .iter()
            .zip(tables)
            .map(|(of, table)| of.plain_tables(table, width).into_iter())
            .collect();
        absorbed.sets().filter_map(|(position, _)| plain[position].next()).collect::<Vec<_>>()
    };
    let mut effects = Partialled { tables: by_set(tables, width), ..Partialled::default() };
    for (set, table) in effects.tables.iter_mut().enumerate() {
        for (effect, (mean, unit)) in table.iter_mut().zip(standards.iter().cycle()) {
            *effect = *effect * unit + if set == 0 { *mean } else { 0.0 };
            // An indicator then stays zero in the levels that it never meets.
            if set == 0 && effect.abs() < 4.0 * f64::EPSILON * mean.abs() {
                *effect = 0.0;
            }
        }
    }
    for (set, (position, _)) in absorbed.sets().enumerate() {
        // The factors share one constant, which the first keeps.
        let shared = if (1..factors.len()).contains(&set) { moments.weight().recip() } else { 0.0 };
        effects.leverages.push(
            factors[position]
                .weights
                .iter()
                .map(|weight| scale * scale / weight - shared)
                .collect(),
        );
        let own =
            absorbed.sets_of(position).position(|(other, _)| other == set).filter(|&own| own > 0);
        effects.orthogonalizers.extend(own.map(|own| factors[position].combinations(own)));
    }
    let (is_connected, mut drift, mut undetermined) =
        (drift.is_none(), drift.map(|drift| by_set(drift, 1)), 0);
    for (position, factor) in factors.iter().enumerate() {
        for (level, combination) in &factor.undetermined {
            let drift = drift.get_or_insert_with(|| {
                effects.leverages.iter().map(|of| vec![0.0; of.len()]).collect()
            });
            absorbed
                .sets_of(position)
                .zip(combination)
                .for_each(|((set, _), more)| drift[set][*level] += more);
            undetermined += 1;
        }
    }
    Ok(Solved { indicators, effects: Partialled { drift, ..effects }, undetermined, is_connected })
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
    let effects = solve(executor, &mut found)?.effects;
    Ok((less_effects(&found, &effects), effects))
}

/// The same where some rows have no weight, with the rank that the effects have on the others.
pub(crate) fn partial_out_of_some(
    executor: &Executor<'_>,
    mut found: LevelSums,
) -> Result<(Moments, Partialled, u64)> {
    found.forget_rows();
    let solved = solve(executor, &mut found)?;
    let (rank, _) = solved.rank(&mut found);
    Ok((less_effects(&found, &solved.effects), solved.effects, rank))
}

/// What the effects explain of the cross-product of each column and each earlier one, in their own units.
fn explained(found: &LevelSums, partialled: &Partialled) -> Doubles {
    let (design, width) = (&found.measured.design, found.measured.design.columns.len());
    let mut explained = Doubles::zeros(packed(width, 0));
    for position in 0..design.absorbed.factors.len() {
        let size = design.absorbed.sets_of(position).count();
        for (at, (set, number)) in design.absorbed.sets_of(position).enumerate() {
            let unit = design.shift(ONE).scale / design.shift(number).scale;
            for (level, effects) in partialled.tables[set].chunks_exact(width - 1).enumerate() {
                for a in 1..width {
                    let sum = found.about(position, level * size + at, a, 0.0);
                    if sum != Double::ZERO {
                        explained.add_scaled(packed(a, 1), sum * unit, &effects[..a]);
                    }
                }
            }
        }
    }
    explained
}

fn less_effects(found: &LevelSums, partialled: &Partialled) -> Moments {
    let (mut within, width) = (found.measured.moments.clone(), found.measured.design.columns.len());
    let explained = explained(found, partialled);
    for (a, b) in (1..width).flat_map(|a| (1..=a).map(move |b| (a, b))) {
        let [of_a, of_b, of_one] = [a, b, CONSTANT].map(|column| within.shifts[column].scale);
        within.set(a, b, within.get(a, b) - explained.get(packed(a, b)) * (of_a / of_one * of_b));
    }
    within.whole_sizes =
        (0..width).map(|column| PARTIALLED * found.measured.moments.length(column)).collect();
    within
}
