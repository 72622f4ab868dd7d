//! Preconditioned conjugate gradients on what the largest factor leaves of the others' equations.

use std::array::from_fn;
use std::borrow::Cow;

use super::Indicators;
use super::preconditioner::Preconditioner;
use crate::base::{Double, Entry, Real, Result, scramble, vectorized};
use crate::pass::Executor;

/// How many columns share a sweep.
pub(super) const LANES: usize = 8;
/// The error, as a share of a column's spread, at which to stop.
const TOLERANCE: f64 = 1e-13;
/// The error that will do if rounding ends the descent early.
const ACCEPTABLE: f64 = 1e-10;
/// The diagonal preconditioner costs nothing, and is kept while it promises to end in so many steps.
const QUICK_STEPS: u64 = 50;
const MAX_STEPS: u64 = 20_000;

pub(super) type Lanes<T> = [T; LANES];

/// `total += factor * values`
#[inline(always)]
fn add<T: Real>(total: &mut Lanes<T>, factor: f64, values: Lanes<T>) {
    for lane in 0..LANES {
        total[lane] = total[lane] + values[lane] * factor;
    }
}

#[inline(always)]
fn times<T: Real>(mut values: Lanes<T>, factor: T) -> Lanes<T> {
    for value in &mut values {
        *value = *value * factor;
    }
    values
}

fn dot<T: Real>(a: &[Lanes<T>], b: &[Lanes<T>]) -> Lanes<f64> {
    let mut total = [T::default(); LANES];
    vectorized!(for (a, b) in a.iter().zip(b) {
        for lane in 0..LANES {
            total[lane] = total[lane] + a[lane] * b[lane];
        }
    });
    total.map(T::value)
}

/// Sets each of `totals` to `own` times itself and `other` times one of `values`, lane by lane.
fn combine<T: Real>(totals: &mut [Lanes<T>], [own, other]: [Lanes<f64>; 2], values: &[Lanes<T>]) {
    vectorized!(for (total, value) in totals.iter_mut().zip(values) {
        for lane in 0..LANES {
            total[lane] = total[lane] * own[lane] + value[lane] * other[lane];
        }
    });
}

/// The Schur complement of the largest factor, with the weight of each of its levels and the rest's.
pub(super) struct Schur<'a, T: Real> {
    of: &'a Indicators,
    largest: Cow<'a, [T]>,
    rest: Cow<'a, [T]>,
}

impl<'a> Schur<'a, f64> {
    pub fn plain(of: &'a Indicators) -> Self {
        Self { of, largest: (&of.largest_weights).into(), rest: (&of.rest_weights).into() }
    }
}

impl<'a> Schur<'a, Double> {
    /// Each level weighs exactly what its links do, so that heavy rows cancel without a trace.
    pub fn exact(of: &'a Indicators) -> Self {
        let [mut largest, mut rest] =
            [&of.largest_weights, &of.rest_weights].map(|all| vec![Double::ZERO; all.len()]);
        let (first, levels) =
            (of.rest_levels().next().map_or(0, |places| places.end), of.levels[of.largest]);
        for &Entry { row, column, value } in
            of.across.iter().filter(|of| (of.row as usize) < levels)
        {
            rest[column as usize] += value;
            largest[row as usize] += if (column as usize) < first { value } else { 0.0 };
        }
        let copy_to_slopes = |weights: &mut [Double], levels: usize| {
            (levels..weights.len()).for_each(|at| weights[at] = weights[at - levels])
        };
        copy_to_slopes(&mut largest, levels);
        of.rest().for_each(|(factor, places)| copy_to_slopes(&mut rest[places], of.levels[factor]));
        Self { of, largest: largest.into(), rest: rest.into() }
    }
}

impl<T: Real> Schur<'_, T> {
    /// The effects of the largest factor and of the rest, unless the descent fails. Lane `drifting`,
    /// if there is one, starts at random and has sums of zero, so that only what the rows do not
    /// determine is left of it.
    pub fn solve(
        &self,
        executor: &Executor<'_>,
        sums: &impl Fn(usize, usize) -> Lanes<Double>,
        drifting: usize,
        steps: &mut u64,
    ) -> Result<Option<[Vec<Lanes<f64>>; 2]>> {
        let sums = |factor, level| sums(factor, level).map(T::nearest);
        let mean = |(level, &weight)| sums(self.of.largest, level).map(|sum| sum / weight);
        let mut largest: Vec<Lanes<T>> = self.largest.iter().enumerate().map(mean).collect();
        let levels = self.of.rest().flat_map(|(of, all)| (0..all.len()).map(move |at| (of, at)));
        let mut target: Vec<_> = levels.map(|(factor, level)| sums(factor, level)).collect();
        vectorized!(for entry in &self.of.across {
            add(&mut target[entry.column as usize], -entry.value, largest[entry.row as usize]);
        });
        let start = |level| {
            let random = scramble(level as u64) as i64 as f64 / i64::MAX as f64;
            from_fn(|lane| T::from(if lane == drifting { random } else { 0.0 }))
        };
        let mut rest: Vec<Lanes<T>> = (0..target.len()).map(start).collect();
        if !self.descend(executor, target, &mut rest, steps)? {
            return Ok(None);
        }
        vectorized!(for row in self.of.across.chunk_by(|a, b| a.row == b.row) {
            add(&mut largest[row[0].row as usize], -1.0, self.mean_over(row, &rest));
        });
        Ok(Some([largest, rest].map(|all| all.into_iter().map(|of| of.map(T::value)).collect())))
    }

    /// The mean of the rest's effects over the rows of one level of the largest factor.
    #[inline(always)]
    fn mean_over(&self, row: &[Entry], effects: &[Lanes<T>]) -> Lanes<T> {
        let mut total = [T::default(); LANES];
        for entry in row {
            add(&mut total, entry.value, effects[entry.column as usize]);
        }
        times(total, self.largest[row[0].row as usize].recip())
    }

    /// By level, the sums of what the largest factor leaves of these effects.
    fn apply(&self, effects: &[Lanes<T>], sums: &mut [Lanes<T>]) {
        vectorized!({
            for ((sum, &effect), &weight) in sums.iter_mut().zip(effects).zip(&*self.rest) {
                *sum = times(effect, weight);
            }
            for row in self.of.across.chunk_by(|a, b| a.row == b.row) {
                let mean = self.mean_over(row, effects);
                for entry in row {
                    add(&mut sums[entry.column as usize], -entry.value, mean);
                }
            }
            for &Entry { row, column, value } in &self.of.among {
                add(&mut sums[row as usize], value, effects[column as usize]);
                add(&mut sums[column as usize], value, effects[row as usize]);
            }
        });
    }

    /// Moves `effects` until [`Self::apply`] gives `residual`, and says whether it got there.
    fn descend(
        &self,
        executor: &Executor<'_>,
        mut residual: Vec<Lanes<T>>,
        effects: &mut [Lanes<T>],
        steps: &mut u64,
    ) -> Result<bool> {
        let mut moved = residual.clone();
        self.apply(effects, &mut moved);
        combine(&mut residual, [[1.0; LANES], [-1.0; LANES]], &moved);
        let mut run = |preconditioner: Preconditioner<'_>| {
            self.conjugate_gradients(executor, &preconditioner, &mut residual, effects, steps)
        };
        // The diagonal would not see an error that only light rows show.
        Ok(!T::IS_DOUBLE && run(Preconditioner::diagonal(self.of))?
            || run(Preconditioner::laplacians(self.of, executor.threads())?)?)
    }

    /// Each lane takes its own steps.
    fn conjugate_gradients(
        &self,
        executor: &Executor<'_>,
        preconditioner: &Preconditioner<'_>,
        residual: &mut [Lanes<T>],
        effects: &mut [Lanes<T>],
        steps: &mut u64,
    ) -> Result<bool> {
        let mut moved = vec![[T::default(); LANES]; effects.len()];
        let mut direction = moved.clone();
        // With the digits to do it, errors are judged as though all rows were the lightest.
        let lightness = if T::IS_DOUBLE { self.of.weight_ratio.min(1e24) } else { 1.0 };
        let weight = self.of.largest_weights.iter().sum::<f64>() / lightness;
        let [goal, acceptable] = [TOLERANCE, ACCEPTABLE].map(|share| share * share * weight);
        let [mut errors, mut least, mut first] = [[f64::INFINITY; LANES]; 3];
        let mut is_active = [true; LANES];
        for step in 0..MAX_STEPS {
            preconditioner.apply(residual, &mut moved, is_active);
            let (before, now) = (errors, dot(residual, &moved));
            for lane in (0..LANES).filter(|&lane| is_active[lane]).collect::<Vec<_>>() {
                (errors[lane], least[lane]) = (now[lane], least[lane].min(now[lane]));
                // Once only rounding is left, steps on singular equations make matters worse.
                let most_growth = if errors[lane] <= acceptable { 1e2 } else { 1e16 };
                is_active[lane] = errors[lane] > goal && errors[lane] < most_growth * least[lane];
            }
            if step == 0 {
                first = errors;
            }
            let due = step as f64 / QUICK_STEPS as f64;
            let is_behind = |lane: usize| {
                is_active[lane] && least[lane] > first[lane] * (goal / first[lane]).powf(due)
            };
            if preconditioner.is_diagonal() && step >= 8 && (0..LANES).any(is_behind) {
                return Ok(false);
            }
            if !is_active.contains(&true) {
                break;
            }
            let ratios = |is_active: [bool; LANES], below: Lanes<f64>| -> Lanes<f64> {
                from_fn(|lane| if is_active[lane] { errors[lane] / below[lane] } else { 0.0 })
            };
            combine(&mut direction, [ratios(is_active, before), [1.0; LANES]], &moved);
            self.apply(&direction, &mut moved);
            let curvature = dot(&direction, &moved);
            is_active = from_fn(|lane| is_active[lane] && curvature[lane] > 0.0);
            let length = ratios(is_active, curvature);
            combine(effects, [[1.0; LANES], length], &direction);
            combine(residual, [[1.0; LANES], length.map(|of| -of)], &moved);
            *steps += 1;
            if steps.is_multiple_of(16) {
                executor.allow_stop()?;
            }
        }
        Ok(errors.iter().all(|&error| error <= acceptable))
    }
}
