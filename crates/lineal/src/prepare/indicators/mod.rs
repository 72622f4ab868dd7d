//! Regression on the indicators of several large factors, from sums by level.
//!
//! The largest factor's equations are diagonal, so it is eliminated exactly. What that leaves for
//! the others is solved by conjugate gradients, at one sweep over the pairs of levels per step.

mod descent;
mod preconditioner;

use std::array::from_fn;
use std::sync::OnceLock;

use descent::{LANES, Lanes, Schur};
use preconditioner::Laplacians;

use crate::base::{Double, Entry, Error, ErrorKind, Result, Sparse, Symmetric, parallel, words};

use crate::pass::Executor;

/// Past this ratio of weights, rounding in the heavy rows' sums would disturb the light rows.
const WIDEST_PLAIN_RATIO: f64 = 1e8;

/// The cross-products of the indicators. The levels of all factors but the largest are numbered
/// in one series, as "the rest".
pub(crate) struct Indicators {
    largest: usize,
    /// For each factor, where its effects start among the rest, and how many it has.
    extents: Vec<(usize, usize)>,
    /// How many of those are its levels' own. Any slopes follow, orthogonal to them and of the same weights.
    levels: Vec<usize>,
    largest_weights: Vec<f64>,
    rest_weights: Vec<f64>,
    /// From the largest factor to the rest, in order of row.
    across: Vec<Entry>,
    /// Among the rest, each pair one way round.
    among: Vec<Entry>,
    /// The greatest weight of a row over the least.
    weight_ratio: f64,
    /// Made when the first descent finds that it needs them.
    laplacians: OnceLock<Result<Laplacians>>,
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
}

impl Indicators {
    /// From the weight of each factor's levels with its number of sets, and the cross-products of any two factors.
    pub fn new<'a>(
        factors: impl Iterator<Item = (&'a [f64], usize)>,
        mut links: impl FnMut(usize, usize) -> Vec<Entry>,
        weight_ratio: f64,
    ) -> Self {
        let (levels, mut weights): (_, Vec<_>) =
            factors.map(|(weights, sets)| (weights.len(), weights.repeat(sets))).unzip();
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
            let all = Sparse::from(all.unwrap_or_default());
            if weight_ratio > WIDEST_PLAIN_RATIO { all.into_exact_rows() } else { all.into_rows() }
        };
        let rest = || (0..weights.len()).filter(|&factor| factor != largest);
        let across = gather(&mut rest().map(|factor| (largest, factor)));
        let among =
            gather(&mut rest().flat_map(|a| rest().filter(move |&b| a < b).map(move |b| (a, b))));

        let (rest_weights, laplacians) = (weights.concat(), OnceLock::new());
        Self {
            largest,
            extents,
            levels,
            largest_weights,
            rest_weights,
            across,
            among,
            weight_ratio,
            laplacians,
        }
    }

    /// The factors but the largest, each with its levels' places among the rest.
    fn rest(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let all = self.extents.iter().map(|&(start, levels)| start..start + levels).enumerate();
        all.filter(|&(factor, _)| factor != self.largest)
    }

    /// Whether its weights differ so much that it is solved to 32 digits.
    pub fn is_stiff(&self) -> bool {
        self.weight_ratio > WIDEST_PLAIN_RATIO
    }

    /// How many levels each factor has.
    pub fn levels(&self) -> &[usize] {
        &self.levels
    }

    /// How many effects there are, and how many of them are among the rest.
    pub fn counts(&self) -> (usize, usize) {
        (self.largest_weights.len() + self.rest_weights.len(), self.rest_weights.len())
    }

    /// The same as [`Self::rest`], without their slopes.
    fn rest_levels(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.rest().map(|(factor, places)| places.start..places.start + self.levels[factor])
    }

    /// Each pair of levels that share a row, as factors with their levels.
    pub fn links(&self) -> impl Iterator<Item = [(usize, usize); 2]> {
        let rest: Vec<_> = self
            .rest()
            .flat_map(|(of, places)| (0..places.len()).map(move |at| (of, at)))
            .collect();
        let across = self.across.iter().map(|entry| (true, entry));
        let all = across
            .chain(self.among.iter().map(|entry| (false, entry)))
            .filter(|(_, entry)| entry.value != 0.0)
            .map(move |(is_across, entry)| {
                let row = entry.row as usize;
                [
                    if is_across { (self.largest, row) } else { rest[row] },
                    rest[entry.column as usize],
                ]
            });
        all.filter(|ends| ends.iter().all(|&(factor, at)| at < self.levels[factor]))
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
        sum: impl Fn(usize, usize, usize) -> Double + Sync,
    ) -> Result<Effects> {
        let batches = (columns + 1).div_ceil(LANES);
        let solve = |batch: usize| {
            let first = batch * LANES;
            let sums = |factor: usize, level: usize| {
                from_fn(|lane| match first + lane {
                    column if column < columns => sum(factor, level, column),
                    _ => Double::ZERO,
                })
            };
            let solve = || Ok((first, self.solve(executor, sums, columns - first)?));
            (batch < batches).then(solve).transpose()
        };
        let zeros = |width: usize| -> Vec<Vec<f64>> {
            self.extents.iter().map(|(_, levels)| vec![0.0; levels * width]).collect()
        };
        let (mut tables, mut drift) = (zeros(columns), zeros(1));
        let take = |(first, [largest, rest]): (usize, [Vec<Lanes<f64>>; 2])| {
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
        let varies = |(drift, &levels): (&Vec<f64>, &usize)| {
            let shared = |at: usize| if at < levels { drift[0] } else { 0.0 };
            drift.iter().enumerate().any(|(at, own)| (own - shared(at)).abs() > Effects::NO_DRIFT)
        };
        Ok(Effects { tables, drift: drift.iter().zip(&self.levels).any(varies).then_some(drift) })
    }

    /// The effects of the largest factor and of the rest, in as few digits as will do.
    fn solve(
        &self,
        executor: &Executor<'_>,
        sums: impl Fn(usize, usize) -> Lanes<Double>,
        drifting: usize,
    ) -> Result<[Vec<Lanes<f64>>; 2]> {
        let mut steps = 0;
        if (!self.is_stiff() || self.extents.len() == 1)
            && let Some(effects) =
                Schur::plain(self).solve(executor, &sums, drifting, &mut steps)?
        {
            return Ok(effects);
        }
        let effects = Schur::exact(self).solve(executor, &sums, drifting, &mut steps)?;
        effects.ok_or_else(|| self.not_converged(steps))
    }

    fn not_converged(&self, steps: u64) -> Error {
        let steps = words::counted(steps, "step");
        let help = match self.is_stiff() {
            true => format!(
                "the greatest weight is {} times the least: leave out the rows of negligible weight",
                words::number(self.weight_ratio, 2)
            ),
            false => "these factors nearly repeat each other: absorb fewer, or coarser ones".into(),
        };
        let problem = format!("the absorbed effects did not converge in {steps}");
        Error::new(ErrorKind::Convergence, problem).help(help)
    }
}
