//! Sums by the levels of factors that are too large for a triangle of moments.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::census::{MOST_COUNTED, has_more_levels};
use super::{Measured, Plan, Summed};
use crate::base::{BLOCK_ROWS, Double, Doubles, Entry, Error, Panel, Result, Span, Sparse, words};
use crate::design::{CONSTANT, Design, Frame, ONE};
use crate::pass::{Executor, Recode};
use crate::source::{Levels, MISSING};

/// The most sums for one grouping, which take 8 GB.
const MAX_SUMS: usize = 500_000_000;
/// One in so many of those, or 62 MB, may be taken before the levels have been counted.
const UNCOUNTED_SHARE: usize = 128;

/// A factor, and the numbers that multiply its indicators.
#[derive(Clone, Debug)]
pub(crate) struct Grouping {
    pub factor: usize,
    pub multipliers: Vec<usize>,
    /// How many levels it has, if an earlier pass found that out.
    pub levels: Option<usize>,
}

/// What to keep besides the sums by level, which the [`Plan`] keeps.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct GroupPlan {
    /// Each factor, with the slots of its multipliers.
    groupings: Vec<(usize, Vec<usize>)>,
    /// Whether weights or slopes hide how many rows there are, and that is needed.
    counts_apart: bool,
    /// Whether links keep the rounding of their products, and so agree with the sums by level.
    has_exact_links: bool,
    /// Each grouping with each cluster factor that it may be nested in.
    nestings: Vec<(usize, usize)>,
    /// Whether the levels have been counted, and held against the limit.
    #[serde(default)]
    is_counted: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct GroupSums {
    /// For each two groupings, the cross-products of their indicators times their multipliers.
    links: Vec<Sparse>,
    /// For each two groupings, the rows of each pair of levels.
    counts: Vec<Sparse>,
    /// For each grouping, the rows of each level.
    rows: Vec<Vec<u64>>,
    /// For each nesting, each level's cluster, until some level has two.
    homes: Vec<Option<Vec<u32>>>,
    /// Of the first multiplier, times the root of each row's weight.
    span: Span,
}

/// A number for each level of each grouping.
type ByLevel = Vec<Vec<f64>>;

fn grown<T: Clone>(values: &mut Vec<T>, index: u32, filler: T) -> &mut T {
    if values.len() <= index as usize {
        values.resize(index as usize + 1, filler);
    }
    &mut values[index as usize]
}

fn settle_homes(homes: &mut Option<Vec<u32>>, mut pairs: impl Iterator<Item = (u32, u32)>) {
    homes.take_if(|homes| {
        pairs.any(|(level, cluster)| {
            ![MISSING, cluster].contains(&std::mem::replace(grown(homes, level, MISSING), cluster))
        })
    });
}

fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..count).flat_map(|second| (0..second).map(move |first| (first, second)))
}

/// `recoded` translates a position in one grouping.
fn merge_pairs(by_pair: &mut [Sparse], later: Vec<Sparse>, recoded: impl Fn(usize, u32) -> u32) {
    for ((matrix, more), (first, second)) in by_pair.iter_mut().zip(later).zip(pairs(usize::MAX)) {
        matrix.add(more.additions().iter().map(|entry| {
            (recoded(first, entry.row), recoded(second, entry.column), entry.value).into()
        }));
    }
}

fn take_pair(by_pair: &mut [Sparse], rows: usize, columns: usize) -> Vec<Entry> {
    let (first, second) = (rows.min(columns), rows.max(columns));
    let mut entries =
        std::mem::take(&mut by_pair[second * (second - 1) / 2 + first]).into_additions();
    if rows > columns {
        entries.iter_mut().for_each(|entry| *entry = entry.transposed());
    }
    entries
}

fn too_many_groups(name: &str, most: usize) -> Error {
    let most = words::count(most as u64);
    Error::model(format!("`{name}` has more levels than {most}, the limit for so many columns"))
        .help("use fewer predictors")
        .in_column(name)
}

impl GroupPlan {
    pub fn new(plan: &mut Plan, design: &Design, groupings: &[Grouping]) -> Self {
        let nestings = (0..groupings.len())
            .flat_map(|index| design.clusters.iter().map(move |&cluster| (index, cluster)));
        let (is_weighted, has_slopes) =
            (design.frame.is_weighted(), groupings.iter().any(|of| of.multipliers != [ONE]));
        Self {
            groupings: (groupings.iter())
                .map(|grouping| (grouping.factor, plan.add_grouping(design, grouping)))
                .collect(),
            counts_apart: design.absorbs() && (is_weighted || has_slopes),
            has_exact_links: has_slopes || (is_weighted && !design.absorbs()),
            nestings: nestings.collect(),
            is_counted: groupings.iter().all(|grouping| grouping.levels.is_some()),
        }
    }

    /// Refuses too many levels. Returns whether the sums grow so large that the pass should stop,
    /// until a [`count`](Self::count) shows that they will stay within the limit.
    pub fn check_levels(
        &self,
        width: usize,
        levels: impl Fn(usize) -> usize,
        names: &[String],
    ) -> Result<bool> {
        let mut is_large = false;
        for (factor, most) in self.limits(width) {
            if levels(factor) > most {
                return Err(too_many_groups(&names[factor], most));
            }
            is_large |= most <= MOST_COUNTED && levels(factor) > most / UNCOUNTED_SHARE;
        }
        Ok(is_large && !self.is_counted)
    }

    /// Checks the limit by counting the levels alone.
    pub fn count(&mut self, executor: &Executor<'_>, frame: &Frame, width: usize) -> Result<()> {
        for (factor, most) in self.limits(width).filter(|&(_, most)| most <= MOST_COUNTED) {
            if has_more_levels(executor, frame, factor, most)? {
                return Err(too_many_groups(&frame.factors[factor].name, most));
            }
        }
        self.is_counted = true;
        Ok(())
    }

    /// Each grouping's factor, and the most levels that it may have.
    fn limits(&self, width: usize) -> impl Iterator<Item = (usize, usize)> {
        self.groupings
            .iter()
            .map(move |(factor, slots)| (*factor, MAX_SUMS / (width * slots.len())))
    }

    pub fn start(&self) -> GroupSums {
        let pairs = pairs(self.groupings.len()).count();
        GroupSums {
            links: vec![Sparse::default(); pairs],
            counts: vec![Sparse::default(); if self.counts_apart { pairs } else { 0 }],
            rows: vec![Vec::new(); self.groupings.len()],
            homes: vec![Some(Vec::new()); self.nestings.len()],
            span: Span::default(),
        }
    }

    /// `panel` holds the block as the plan loaded it.
    pub fn add(
        &self,
        sums: &mut GroupSums,
        factors: &[&[u32]],
        panel: &Panel,
        counts: Option<&[f64]>,
    ) {
        let copies = || counts.unwrap_or(&[1.0; BLOCK_ROWS]).iter().copied();
        let codes = |grouping: usize| factors[self.groupings[grouping].0].iter().copied();
        if let Some((_, slots)) = self.groupings.first() {
            sums.span.include(panel.column(slots[0]));
        }
        for (grouping, rows) in sums.rows.iter_mut().enumerate() {
            match counts {
                None => codes(grouping).for_each(|code| *grown(rows, code, 0) += 1),
                Some(_) => codes(grouping)
                    .zip(copies())
                    .for_each(|(code, count)| *grown(rows, code, 0) += count as u64),
            }
        }
        for ((first, second), links) in pairs(self.groupings.len()).zip(&mut sums.links) {
            let effects = |grouping: usize| {
                let slots = &self.groupings[grouping].1;
                slots.iter().zip(0..).map(move |(&slot, index)| {
                    let effects =
                        codes(grouping).map(move |code| code * slots.len() as u32 + index);
                    effects.zip(panel.column(slot))
                })
            };
            for left in effects(first) {
                for right in effects(second) {
                    let entries = left.clone().zip(right);
                    let entries = entries.map(|((row, &a), (column, &b))| (row, column, a, b));
                    if self.has_exact_links {
                        let low =
                            |(row, column, a, b)| (row, column, Double::product(a, b).1).into();
                        links.add(entries.clone().map(low).filter(|at: &Entry| at.value != 0.0));
                    }
                    links.add(entries.map(|(row, column, a, b)| (row, column, a * b).into()));
                }
            }
        }
        for ((first, second), counts) in pairs(self.groupings.len()).zip(&mut sums.counts) {
            counts.add(
                codes(first)
                    .zip(codes(second))
                    .zip(copies())
                    .map(|((a, b), count)| (a, b, count).into()),
            );
        }
        for (&(grouping, cluster), homes) in self.nestings.iter().zip(&mut sums.homes) {
            settle_homes(homes, codes(grouping).zip(factors[cluster].iter().copied()));
        }
    }

    pub fn merge(&self, sums: &mut GroupSums, later: GroupSums, recode: &Recode<'_>) {
        let level = |grouping: usize, code: u32| recode.code(self.groupings[grouping].0, code);
        let effect = |grouping: usize, index: u32| match self.groupings[grouping].1.len() as u32 {
            1 => level(grouping, index),
            size => level(grouping, index / size) * size + index % size,
        };
        sums.span.merge(later.span);
        for (grouping, (rows, more)) in sums.rows.iter_mut().zip(later.rows).enumerate() {
            (0..).zip(more).for_each(|(code, more)| *grown(rows, level(grouping, code), 0) += more);
        }
        merge_pairs(&mut sums.links, later.links, effect);
        merge_pairs(&mut sums.counts, later.counts, level);
        for ((&(grouping, cluster), homes), more) in
            self.nestings.iter().zip(&mut sums.homes).zip(later.homes)
        {
            let Some(more) = more else {
                *homes = None;
                continue;
            };
            let known = (0..).zip(more).filter(|&(_, home)| home != MISSING);
            let recoded = |(code, home)| (level(grouping, code), recode.code(cluster, home));
            settle_homes(homes, known.map(recoded));
        }
    }
}

/// The moments of a design, and its sums by group. Multipliers are scaled by their shifts.
pub(crate) struct LevelSums {
    pub measured: Measured,
    plan: GroupPlan,
    sums: GroupSums,
    by_level: Vec<Doubles>,
    width: usize,
    /// Each column's place among an effect's sums.
    slots: Vec<usize>,
}

impl LevelSums {
    /// Measures a design and sums it by group. Each part finds the groups' levels afresh, even if
    /// they are known, so that its sums are no larger than the part.
    pub fn new(data: &Executor<'_>, mut design: Design, groupings: &[Grouping]) -> Result<Self> {
        let (factors, mut groupings) = (&mut design.frame.factors, groupings.to_vec());
        for Grouping { factor, levels, .. } in &mut groupings {
            if let Some(known) = &factors[*factor].levels {
                *levels = Some(known.len());
                factors.push(factors[*factor].clone());
                *factor = factors.len() - 1;
                factors[*factor].levels = None;
            }
        }
        Summed::new(data, design, &groupings)?.finish(data.threads())
    }

    pub(super) fn of_sums(
        measured: Measured,
        plan: &Plan,
        groups: GroupPlan,
        by_level: Vec<Doubles>,
        sums: GroupSums,
    ) -> Self {
        let design = &measured.design;
        let columns = 0..if by_level.is_empty() { 0 } else { design.columns.len() };
        let slots = columns.map(|column| plan.place_of(design, column));
        Self {
            slots: slots.collect(),
            width: plan.whole_width(),
            measured,
            plan: groups,
            sums,
            by_level,
        }
    }

    /// The levels of a grouping, in the order of its sums.
    pub fn levels(&self, grouping: usize) -> &Arc<Levels> {
        &self.measured.levels[self.plan.groupings[grouping].0]
    }

    fn sum(&self, grouping: usize, effect: usize, slot: usize) -> Double {
        self.by_level[grouping].get(effect * self.width + slot)
    }

    /// `Σ w z z'` over a level's rows, for the multipliers `z` and `z'`. An effect's position is
    /// its level times the number of multipliers, plus the position of its own multiplier `z`.
    pub fn inner(&self, grouping: usize, effect: usize, multiplier: usize) -> Double {
        self.sum(grouping, effect, self.plan.groupings[grouping].1[multiplier])
    }

    /// `Σ w z (x - origin)` over a level's rows, for a column `x` in its own units.
    pub fn about(&self, grouping: usize, effect: usize, column: usize, origin: f64) -> Double {
        let shifts = &self.measured.moments.shifts;
        let unscaled = |column: usize| {
            let Double(high, low) = self.sum(grouping, effect, self.slots[column]);
            let factor = shifts[column].scale.recip();
            Double(high * factor, low * factor)
        };
        unscaled(column) + unscaled(CONSTANT) * Double::sum(shifts[column].origin, -origin)
    }

    /// Takes additions that sum to `Σ w z z'` between the effects of two groupings.
    pub fn take_links(&mut self, rows: usize, columns: usize) -> Vec<Entry> {
        take_pair(&mut self.sums.links, rows, columns)
    }

    /// If weights hide them: the rows of each level, and what takes those of each pair of levels.
    pub fn take_counts(&mut self) -> Option<(ByLevel, impl FnMut(usize, usize) -> Vec<Entry>)> {
        let GroupSums { rows, counts, .. } = &mut self.sums;
        self.plan.counts_apart.then(move || {
            let rows = rows.iter().map(|of| of.iter().map(|&rows| rows as f64).collect());
            (rows.collect(), move |rows, columns| take_pair(counts, rows, columns))
        })
    }

    /// Goes by the weights alone from now on, as some rows that were counted have none.
    pub fn forget_rows(&mut self) {
        (self.sums.span, self.plan.counts_apart) = (Span { min: 1.0, max: 1.0 }, false);
    }

    /// The greatest weight over the least, if the first grouping starts with an intercept.
    pub fn weight_ratio(&self) -> f64 {
        (self.sums.span.max / self.sums.span.min).powi(2)
    }

    /// Whether each level of a grouping lies within one cluster of the design's first or second kind.
    pub fn is_nested(&self, grouping: usize, clustering: usize) -> bool {
        self.sums.homes[grouping * self.measured.design.clusters.len() + clustering].is_some()
    }

    /// For each grouping, the rows that each level keeps when a row that is alone in some level is
    /// dropped, again and again. `None` if no row is alone.
    pub fn without_singletons(&self) -> Option<Vec<Vec<u64>>> {
        let mut alone: Vec<(usize, usize)> = Vec::new();
        for (grouping, rows) in self.sums.rows.iter().enumerate() {
            alone.extend((0..rows.len()).filter(|&at| rows[at] == 1).map(|at| (grouping, at)));
        }
        if alone.is_empty() {
            return None;
        }
        // The sum of each grouping's codes over a level's rows names the last row that is left.
        let (mut rows, count) = (self.sums.rows.clone(), self.sums.rows.len());
        let mut codes: Vec<Vec<u64>> = rows.iter().map(|of| vec![0; of.len() * count]).collect();
        let counts = if self.plan.counts_apart { &self.sums.counts } else { &self.sums.links };
        for ((first, second), counts) in pairs(count).zip(counts) {
            for &Entry { row, column, value } in counts.additions() {
                codes[first][row as usize * count + second] += value as u64 * u64::from(column);
                codes[second][column as usize * count + first] += value as u64 * u64::from(row);
            }
        }
        while let Some((grouping, level)) = alone.pop() {
            if rows[grouping][level] != 1 {
                continue;
            }
            let mut row = codes[grouping][level * count..][..count].to_vec();
            row[grouping] = level as u64;
            for (of, level) in row.iter().map(|&level| level as usize).enumerate() {
                for other in (0..count).filter(|&other| other != of) {
                    codes[of][level * count + other] -= row[other];
                }
                rows[of][level] -= 1;
                if rows[of][level] == 1 {
                    alone.push((of, level));
                }
            }
        }
        Some(rows)
    }
}
