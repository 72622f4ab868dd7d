//! Regression on the indicators of several large factors, from sums by level.
//!
//! The largest factor's equations are diagonal, so it is eliminated exactly. What that leaves for
//! the others is solved by conjugate gradients, at one sweep over the pairs of levels per step.

use std::array::from_fn;

use crate::base::{
    Entry, Error, ErrorKind, Result, Sparse, Symmetric, parallel, scramble, vectorized, words,
};
use crate::design::LinearCombination;
use crate::pass::Executor;

/// How many columns share a sweep.
const LANES: usize = 8;
/// The error, as a share of a column's spread, at which to stop.
const TOLERANCE: f64 = 1e-13;
/// The error that will do if rounding ends the descent early.
const ACCEPTABLE: f64 = 1e-10;
const MAX_STEPS: u64 = 100_000;

type Lanes = [f64; LANES];

#[inline(always)]
fn add(total: &mut Lanes, factor: f64, values: Lanes) {
    *total = from_fn(|lane| total[lane] + factor * values[lane]);
}

fn dot(a: &[Lanes], b: &[Lanes], weights: impl Iterator<Item = f64>) -> Lanes {
    let mut total = [0.0; LANES];
    for ((a, b), weight) in a.iter().zip(b).zip(weights) {
        add(&mut total, weight, from_fn(|lane| a[lane] * b[lane]));
    }
    total
}

/// The cross-products of the indicators. The levels of all factors but the largest are numbered
/// in one series, as "the rest".
pub(crate) struct Indicators {
    largest: usize,
    /// For each factor, where its levels start among the rest, and how many it has.
    extents: Vec<(usize, usize)>,
    largest_weights: Vec<f64>,
    rest_weights: Vec<f64>,
    /// From the largest factor to the rest, in order of row.
    across: Vec<Entry>,
    /// Among the rest, each pair once.
    among: Vec<Entry>,
    preconditioner: Vec<f64>,
}

pub(crate) struct Effects {
    /// For each factor: by level, by column.
    pub tables: Vec<Vec<f64>>,
    /// By factor and level, an irregular change to the effects that changes no fitted row. Where
    /// it does not cancel, the sum of some levels' effects is not determined. `None` if every such
    /// sum is.
    pub drift: Option<Vec<Vec<f64>>>,
}

impl Effects {
    /// A drift that is smaller than this is the solver's error.
    pub const NO_DRIFT: f64 = 1e-7;

    /// From a table of effects on `width` columns, those on a combination of the columns.
    pub fn on(table: &[f64], width: usize, of: &LinearCombination) -> Vec<f64> {
        let combined = |row: &[f64]| row.iter().zip(&of.slopes[1..]).map(|(a, b)| a * b).sum();
        table.chunks_exact(width).map(combined).collect()
    }
}

impl Indicators {
    /// From the weight of each factor's levels, and of the pairs of levels of any two factors.
    pub fn new(
        mut weights: Vec<Vec<f64>>,
        mut links: impl FnMut(usize, usize) -> Vec<Entry>,
    ) -> Self {
        let largest = (0..weights.len()).max_by_key(|&factor| weights[factor].len()).unwrap_or(0);
        let largest_weights = std::mem::take(&mut weights[largest]);
        let start = |factor: usize| weights[..factor].iter().map(Vec::len).sum::<usize>();
        let mut extents: Vec<_> =
            (0..weights.len()).map(|factor| (start(factor), weights[factor].len())).collect();
        extents[largest] = (0, largest_weights.len());
        let mut gather = |pairs: &mut dyn Iterator<Item = (usize, usize)>| {
            let placed = pairs.map(|(first, second)| {
                let mut entries = links(first, second);
                for entry in &mut entries {
                    entry.row += extents[first].0 as u32;
                    entry.column += extents[second].0 as u32;
                }
                entries
            });
            let all = placed.reduce(|mut all, more| {
                all.extend(more);
                all
            });
            Sparse::from(all.unwrap_or_default()).into_rows()
        };
        let rest = || (0..weights.len()).filter(|&factor| factor != largest);
        let across = gather(&mut rest().map(|factor| (largest, factor)));
        let among =
            gather(&mut rest().flat_map(|a| rest().filter(move |&b| a < b).map(move |b| (a, b))));

        let rest_weights = weights.concat();
        let mut diagonal = rest_weights.clone();
        for entry in &across {
            diagonal[entry.column as usize] -=
                entry.value * (entry.value / largest_weights[entry.row as usize]);
        }
        // The floor keeps a level that the largest factor determines from magnifying rounding.
        let preconditioner =
            diagonal.iter().zip(&rest_weights).map(|(left, all)| left.max(1e-4 * all).recip());
        let preconditioner = preconditioner.collect();
        Self { largest, extents, largest_weights, rest_weights, across, among, preconditioner }
    }

    /// How many levels each factor has.
    pub fn sizes(&self) -> Vec<usize> {
        self.extents.iter().map(|&(_, levels)| levels).collect()
    }

    /// Each pair of levels that share a row, as factors with their levels.
    pub fn links(&self) -> impl Iterator<Item = [(usize, usize); 2]> {
        let factors = (0..self.extents.len()).filter(|&factor| factor != self.largest);
        let rest: Vec<_> =
            factors.flat_map(|of| (0..self.extents[of].1).map(move |at| (of, at))).collect();
        let across = self.across.iter().map(|entry| (true, entry));
        across.chain(self.among.iter().map(|entry| (false, entry))).map(
            move |(is_across, entry)| {
                let row = entry.row as usize;
                [
                    if is_across { (self.largest, row) } else { rest[row] },
                    rest[entry.column as usize],
                ]
            },
        )
    }

    /// What the largest factor leaves of the rest's cross-products, in units of their weights.
    pub fn schur_complement(&self) -> Symmetric {
        let units: Vec<f64> =
            self.rest_weights.iter().map(|weight| weight.sqrt().recip()).collect();
        let mut matrix = Symmetric::from_fn(units.len(), |a, b| f64::from(a == b));
        let mut add = |a: u32, b: u32, value: f64| {
            matrix.add(a as usize, b as usize, value * units[a as usize] * units[b as usize])
        };
        self.among.iter().for_each(|entry| add(entry.row, entry.column, entry.value));
        for row in self.across.chunk_by(|a, b| a.row == b.row) {
            for (index, a) in row.iter().enumerate() {
                let share = a.value / self.largest_weights[a.row as usize];
                row[..=index].iter().for_each(|b| add(a.column, b.column, -share * b.value));
            }
        }
        matrix
    }

    /// The effects on some columns of about unit spread. `sum` gives the weighted sum for a factor,
    /// a level and a column.
    pub fn regress(
        &self,
        executor: &Executor<'_>,
        columns: usize,
        sum: impl Fn(usize, usize, usize) -> f64 + Sync,
    ) -> Result<Effects> {
        let batches = (columns + 1).div_ceil(LANES);
        let solve = |batch: usize| {
            let first = batch * LANES;
            let sums = |factor: usize, level: usize| {
                from_fn(|lane| match first + lane {
                    column if column < columns => sum(factor, level, column),
                    _ => 0.0,
                })
            };
            let solve = || Ok((first, self.solve(executor, sums, columns - first)?));
            (batch < batches).then(solve).transpose()
        };
        let zeros = |width: usize| -> Vec<Vec<f64>> {
            self.extents.iter().map(|(_, levels)| vec![0.0; levels * width]).collect()
        };
        let (mut tables, mut drift) = (zeros(columns), zeros(1));
        let take = |(first, [largest, rest]): (usize, [Vec<Lanes>; 2])| {
            let count = LANES.min(columns - first);
            for (factor, &(start, levels)) in self.extents.iter().enumerate() {
                let effects = if factor == self.largest { &largest } else { &rest[start..] };
                for (level, lanes) in effects[..levels].iter().enumerate() {
                    tables[factor][level * columns + first..][..count]
                        .copy_from_slice(&lanes[..count]);
                    drift[factor][level] = lanes.get(count).copied().unwrap_or(0.0);
                }
            }
            Ok(())
        };
        parallel::in_order(executor.threads().min(batches), || solve, take)?;
        let varies = |of: &Vec<f64>| of.iter().any(|at| (at - of[0]).abs() > Effects::NO_DRIFT);
        Ok(Effects { tables, drift: drift.iter().any(varies).then_some(drift) })
    }

    /// The effects of the largest factor and of the rest. Lane `drifting`, if there is one, starts
    /// at random and has sums of zero, so that only what the rows do not determine is left of it.
    fn solve(
        &self,
        executor: &Executor<'_>,
        sums: impl Fn(usize, usize) -> Lanes,
        drifting: usize,
    ) -> Result<[Vec<Lanes>; 2]> {
        let mean =
            |(level, weight): (usize, &f64)| sums(self.largest, level).map(|sum| sum / weight);
        let mut largest: Vec<Lanes> = self.largest_weights.iter().enumerate().map(mean).collect();
        let factors = (0..self.extents.len()).filter(|&factor| factor != self.largest);
        let levels = factors.flat_map(|of| (0..self.extents[of].1).map(move |level| (of, level)));
        let mut target: Vec<Lanes> = levels.map(|(factor, level)| sums(factor, level)).collect();
        for entry in &self.across {
            add(&mut target[entry.column as usize], -entry.value, largest[entry.row as usize]);
        }
        let start = |level| {
            let random = scramble(level as u64) as i64 as f64 / i64::MAX as f64;
            from_fn(|lane| if lane == drifting { random } else { 0.0 })
        };
        let mut rest: Vec<Lanes> = (0..target.len()).map(start).collect();
        self.descend(executor, target, &mut rest)?;
        for row in self.across.chunk_by(|a, b| a.row == b.row) {
            add(&mut largest[row[0].row as usize], -1.0, self.mean_over(row, &rest));
        }
        Ok([largest, rest])
    }

    /// The mean of the rest's effects over the rows of one level of the largest factor.
    #[inline(always)]
    fn mean_over(&self, row: &[Entry], effects: &[Lanes]) -> Lanes {
        let mut total = [0.0; LANES];
        for entry in row {
            add(&mut total, entry.value, effects[entry.column as usize]);
        }
        let share = self.largest_weights[row[0].row as usize].recip();
        from_fn(|lane| total[lane] * share)
    }

    /// By level, the sums of what the largest factor leaves of these effects.
    fn apply(&self, effects: &[Lanes], sums: &mut [Lanes]) {
        vectorized!({
            for ((sum, effect), weight) in sums.iter_mut().zip(effects).zip(&self.rest_weights) {
                *sum = from_fn(|lane| weight * effect[lane]);
            }
            for row in self.across.chunk_by(|a, b| a.row == b.row) {
                let mean = self.mean_over(row, effects);
                for entry in row {
                    add(&mut sums[entry.column as usize], -entry.value, mean);
                }
            }
            for &Entry { row, column, value } in &self.among {
                add(&mut sums[row as usize], value, effects[column as usize]);
                add(&mut sums[column as usize], value, effects[row as usize]);
            }
        });
    }

    /// Moves `effects` until [`Self::apply`] gives `target`. Each lane takes its own steps.
    fn descend(
        &self,
        executor: &Executor<'_>,
        target: Vec<Lanes>,
        effects: &mut [Lanes],
    ) -> Result<()> {
        let (mut residual, mut moved) = (target, vec![[0.0; LANES]; effects.len()]);
        let mut direction = moved.clone();
        self.apply(effects, &mut moved);
        residual.iter_mut().zip(&moved).for_each(|(residual, moved)| add(residual, -1.0, *moved));
        let weight: f64 = self.largest_weights.iter().sum();
        let (mut before, mut is_active) = ([f64::INFINITY; LANES], [true; LANES]);
        for step in 1..=MAX_STEPS {
            let errors = dot(&residual, &residual, self.preconditioner.iter().copied());
            let is_within = |share: f64, lane: usize| errors[lane] <= share * share * weight;
            is_active = from_fn(|lane| is_active[lane] && !is_within(TOLERANCE, lane));
            if !is_active.contains(&true) || step == MAX_STEPS {
                if (0..LANES).all(|lane| is_within(ACCEPTABLE, lane)) {
                    return Ok(());
                }
                break;
            }
            let ratios = |is_active: [bool; LANES], below: Lanes| -> Lanes {
                from_fn(|lane| if is_active[lane] { errors[lane] / below[lane] } else { 0.0 })
            };
            let kept = ratios(is_active, std::mem::replace(&mut before, errors));
            for ((direction, residual), scale) in
                direction.iter_mut().zip(&residual).zip(&self.preconditioner)
            {
                *direction = from_fn(|lane| scale * residual[lane] + kept[lane] * direction[lane]);
            }
            self.apply(&direction, &mut moved);
            let curvature = dot(&direction, &moved, std::iter::repeat(1.0));
            is_active = from_fn(|lane| is_active[lane] && curvature[lane] > 0.0);
            let length = ratios(is_active, curvature);
            for level in 0..effects.len() {
                add(&mut effects[level], 1.0, from_fn(|at| length[at] * direction[level][at]));
                add(&mut residual[level], -1.0, from_fn(|at| length[at] * moved[level][at]));
            }
            if step.is_multiple_of(64) {
                executor.allow_stop()?;
            }
        }
        let problem =
            format!("the absorbed effects did not converge in {} steps", words::count(MAX_STEPS));
        Err(Error::new(ErrorKind::Convergence, problem)
            .help("few rows link the levels of these factors: absorb fewer, or coarser ones"))
    }
}
