//! Paths of ridge, lasso and elastic-net solutions.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::cholesky::llt::solve::solve_in_place;
use faer::linalg::solvers::Solve;
use faer::{Col, ColRef, Mat, Par, Side};

use crate::base::product;
use crate::estimate::path::{Point, Problem};

/// How many penalties a path has.
const PATH: usize = 100;
/// A path goes no lower than this share of its first penalty.
const LIGHTEST: f64 = 1e-20;
/// A ridge part this large leaves a thousandth of each coefficient.
const HEAVIEST_RIDGE: f64 = 1e3;
pub(super) const SETTLED: f64 = 1e-14;
/// From this many columns, the last digits of a fold's path cost more than all the rest.
const WIDE: usize = 200;
/// Added to the diagonal, so that dependent columns give a long step rather than none.
const JITTER: f64 = 1e-12;
/// A penalty under this lets nearly dependent columns magnify rounding.
const LIGHT: f64 = 1e-5;
const MAX_ROUNDS: usize = 1000;

/// Minimises `MSE / 2 + L (l1_ratio ‖β‖₁ + (1 - l1_ratio) ‖β‖² / 2)`, with the response in its own
/// units, for each penalty `L`.
pub(crate) struct Net<'p> {
    pub problem: &'p Problem,
    pub l1_ratio: f64,
    pub limits: &'p Limits,
    /// A sweep that moves no coefficient by this share of the largest has converged.
    settled: f64,
    /// 1 for each coefficient that is penalised, and otherwise 0.
    factors: Vec<f64>,
}

/// By design column: whether its coefficient must not be negative, and whether it is not penalised.
pub(crate) struct Limits {
    pub is_bounded: Vec<bool>,
    pub is_free: Vec<bool>,
}

/// One penalty's two parts, in working units.
#[derive(Clone, Copy)]
struct Weights<'a> {
    l1: f64,
    l2: f64,
    /// What each coefficient is multiplied by before it is penalised.
    factors: &'a [f64],
}

impl Weights<'_> {
    fn on(self, index: usize) -> (f64, f64) {
        let factor = self.factors[index];
        (self.l1 * factor, self.l2 * factor * factor)
    }
}

impl<'p> Net<'p> {
    pub fn new(problem: &'p Problem, l1_ratio: f64, limits: &'p Limits) -> Self {
        let factors =
            problem.columns.iter().map(|&column| f64::from(!limits.is_free[column])).collect();
        Self { problem, l1_ratio, limits, settled: SETTLED, factors }
    }

    fn is_bounded(&self, index: usize) -> bool {
        self.limits.is_bounded[self.problem.columns[index]]
    }

    /// Whether no coefficient is bounded or free of the penalty.
    fn is_plain(&self) -> bool {
        (0..self.problem.size()).all(|index| self.factors[index] == 1.0 && !self.is_bounded(index))
    }

    /// How hard the data pulls each coefficient in a direction that it may take.
    fn pulls(&self, point: &Point) -> Vec<f64> {
        let is_held = |index: usize| self.is_bounded(index) && point.position[index] == 0.0;
        point
            .pull
            .iter()
            .enumerate()
            .map(|(at, &pull)| if is_held(at) { pull.max(0.0) } else { pull })
            .collect()
    }

    /// The same for solutions that are only to be scored.
    pub fn for_scoring(self) -> Self {
        Self { settled: if self.problem.size() < WIDE { SETTLED } else { 1e-5 }, ..self }
    }

    /// Penalties evenly spaced in their logarithms, from one that leaves nothing down to one at
    /// which neither part is more than `depth` of its natural size.
    pub fn penalties(&self, depth: f64) -> Vec<f64> {
        let mut empty = self.problem.zero();
        self.solve(&mut empty, Weights { l1: f64::MAX, l2: 0.0, factors: &self.factors });
        let pulls =
            self.pulls(&empty).into_iter().zip(&self.factors).map(|(pull, factor)| pull * factor);
        let steepest = largest(&pulls.collect::<Vec<_>>());
        let steepest = if steepest > 0.0 { steepest } else { 1.0 };
        let empty = steepest * self.problem.response_unit() / self.l1_ratio;
        let ridge = (1.0 - self.l1_ratio).recip();
        let (top, bottom) = (empty.min(HEAVIEST_RIDGE * ridge), depth * empty.min(ridge));
        (0..PATH).map(|at| top * (bottom / top).powf(at as f64 / (PATH - 1) as f64)).collect()
    }

    /// The same with `penalty` among them, and its position. Each solution starts from the last,
    /// so a path is stretched down to a light penalty: a leap would be slow.
    pub fn penalties_through(&self, penalty: f64, depth: f64) -> (Vec<f64>, usize) {
        let beyond = penalty / self.penalties(depth)[PATH - 1];
        let mut penalties = self.penalties(depth * beyond.clamp(1e-8, 1.0));
        penalties.retain(|other| (other / penalty - 1.0).abs() > 1e-6);
        let at = penalties.partition_point(|&other| other > penalty);
        penalties.insert(at, penalty);
        (penalties, at)
    }

    /// The penalties that continue a path from its `last` solution, as far as the first whose
    /// solution is not short of least squares.
    pub fn lighter(
        &self,
        path: &[f64],
        last: &Point,
        is_short: impl Fn(&Point) -> bool,
    ) -> Vec<f64> {
        let next = |penalty: &f64| Some(penalty * (path[1] / path[0]));
        let penalties = std::iter::successors(path.last().copied(), next).skip(1);
        let mut penalties: Vec<f64> = penalties.take_while(|&of| of > LIGHTEST * path[0]).collect();
        let short = self.solutions(last.clone(), &penalties).take_while(is_short).count();
        penalties.truncate(short + 1);
        penalties
    }

    /// How much least squares would take from a point's squared error, in working units.
    pub fn shortfall(&self) -> impl Fn(&Point) -> f64 {
        let (size, gram) = (self.problem.size(), self.problem.gram());
        // The least that makes dependent columns definite.
        let factor = [1e-15, 1e-13, 1e-11].into_iter().find_map(|jitter| {
            let entry = |a, b| gram[(a, b)] * if a == b { 1.0 + jitter } else { 1.0 };
            Mat::from_fn(size, size, entry).llt(Side::Lower).ok()
        });
        move |point| {
            let pulls = self.pulls(point);
            let pull = ColRef::from_slice(&pulls);
            factor.as_ref().map_or(0.0, |factor| pull.transpose() * factor.solve(pull))
        }
    }

    /// The solution at each of some falling penalties. It ends early at one that it cannot solve.
    pub fn path(&self, penalties: &[f64]) -> Vec<Point> {
        self.solutions(self.problem.zero(), penalties).collect()
    }

    fn solutions<'a>(
        &'a self,
        mut point: Point,
        penalties: &'a [f64],
    ) -> Box<dyn Iterator<Item = Point> + 'a> {
        if self.l1_ratio == 0.0 && self.problem.size() > 0 && self.is_plain() {
            return Box::new(self.ridge_path(penalties).into_iter());
        }
        Box::new(penalties.iter().map_while(move |&penalty| {
            let weights = self.weights(penalty, &self.factors);
            let is_solved = self.solve(&mut point, weights);
            if weights.l1.max(weights.l2) < LIGHT && self.settled == SETTLED {
                self.polish(&mut point, weights);
            }
            is_solved.then(|| point.clone())
        }))
    }

    /// Clears a solution of the rounding that its path has gathered.
    fn polish(&self, point: &mut Point, weights: Weights<'_>) {
        for _ in 0..2 {
            *point = self.problem.exact_point(std::mem::take(&mut point.position));
            self.newton(point, weights);
        }
    }

    /// The solution at one penalty on the coefficients in their columns' own units, from a start.
    pub fn in_own_units(&self, penalty: f64, mut point: Point) -> Option<Point> {
        let factors: Vec<f64> =
            (0..self.problem.size()).map(|at| self.problem.unit(at).recip()).collect();
        // Coming down to a lasso from heavier ones keeps few coefficients in play.
        let heavier = if self.l1_ratio > 0.0 { 20 } else { 0 };
        let mut penalties = (0..=heavier).rev().map(|doublings| penalty * 2f64.powi(doublings));
        penalties.all(|size| self.solve(&mut point, self.weights(size, &factors))).then_some(point)
    }

    fn weights<'a>(&self, penalty: f64, factors: &'a [f64]) -> Weights<'a> {
        let l1 = penalty * self.l1_ratio / self.problem.response_unit();
        Weights { l1, l2: penalty * (1.0 - self.l1_ratio), factors }
    }

    /// Along each eigenvector, a ridge only divides: one decomposition gives the whole path.
    fn ridge_path(&self, penalties: &[f64]) -> Vec<Point> {
        let Ok(eigen) = self.problem.gram().self_adjoint_eigen(Side::Lower) else {
            return Vec::new();
        };
        let (size, values) = (self.problem.size(), eigen.S().column_vector());
        let along = eigen.U().transpose() * ColRef::from_slice(&self.problem.target);
        let rounding = f64::EPSILON * size as f64 * values[size - 1];
        let shrunk =
            Mat::from_fn(size, penalties.len(), |axis, at| match values[axis] > rounding {
                true => along[axis] / (values[axis] + penalties[at]),
                false => 0.0,
            });
        let positions = eigen.U() * shrunk;
        (0..penalties.len()).map(|at| self.problem.point(positions.col_as_slice(at))).collect()
    }

    /// Coordinate descent finds which coefficients are not zero. Where it then crawls, as it does
    /// on correlated columns, Newton's method finishes.
    fn solve(&self, point: &mut Point, weights: Weights<'_>) -> bool {
        for _ in 0..MAX_ROUNDS {
            let active = point.position.iter().filter(|value| **value != 0.0).count();
            let patience = 4 + self.problem.sweeps_per_solution(active);
            if (0..patience).any(|_| self.sweep(point, weights)) {
                return true;
            }
            while self.newton(point, weights) {}
        }
        false
    }

    /// Minimises over each coefficient in turn, and says whether none moved.
    fn sweep(&self, point: &mut Point, weights: Weights<'_>) -> bool {
        let (mut longest, mut moving) = (0.0_f64, self.problem.moving(point));
        for index in 0..self.problem.size() {
            let ((old, pull), own) = (moving.at(index), self.problem.row(index)[index]);
            let (l1, l2) = weights.on(index);
            let alone = pull + own * old;
            let new = coordinate(alone, self.is_bounded(index), l1, own + l2);
            if new != old {
                moving.nudge(index, new - old);
                longest = longest.max((new - old).abs());
            }
        }
        drop(moving);
        // A rough solution must still notice a light penalty.
        let size = settling_size(largest(&point.position));
        longest <= (self.settled * size).min(0.1 * weights.l1).max(SETTLED * size)
    }

    /// Heads for the minimum with the present signs. Says whether a coefficient reached zero first.
    fn newton(&self, point: &mut Point, weights: Weights<'_>) -> bool {
        let active: Vec<usize> =
            (0..self.problem.size()).filter(|&index| point.position[index] != 0.0).collect();
        let ridge = |&index: &usize| JITTER * self.problem.row(index)[index] + weights.on(index).1;
        let slope = |&index: &usize| {
            let (value, (l1, l2)) = (point.position[index], weights.on(index));
            point.pull[index] - l1.copysign(value) - l2 * value
        };
        let (ridges, slopes): (Vec<_>, Vec<_>) =
            active.iter().map(|of| (ridge(of), slope(of))).unzip();
        let Some(step) = self.problem.solve(&active, &ridges, &slopes) else { return false };
        let to_zero = |at: usize| -point.position[active[at]] / step[at];
        let first = (0..active.len())
            .map(|at| (at, to_zero(at)))
            .filter(|&(at, _)| weights.on(active[at]).0 > 0.0 || self.is_bounded(active[at]))
            .filter(|&(_, share)| share > 0.0 && share < 1.0)
            .min_by(|a, b| a.1.total_cmp(&b.1));
        let mut moving = self.problem.moving(point);
        for (at, &index) in active.iter().enumerate() {
            let change = match first {
                Some((stopped, _)) if stopped == at => -moving.at(index).0,
                _ => first.map_or(1.0, |(_, share)| share) * step[at],
            };
            moving.nudge(index, change);
        }
        first.is_some()
    }
}

/// The `β` that minimises `curvature β² / 2 - pull β + l1 |β|`. A bounded one is not negative.
pub(super) fn coordinate(pull: f64, is_bounded: bool, l1: f64, curvature: f64) -> f64 {
    let excess = if is_bounded { pull } else { pull.abs() } - l1;
    if excess > SETTLED * l1 { excess.copysign(pull) / curvature } else { 0.0 }
}

/// What moves are judged against, from the largest coefficient in working units.
pub(super) fn settling_size(largest: f64) -> f64 {
    largest.max(0.1)
}

/// Starts that are all but the ridge's solutions, for a penalty in the columns' own units and
/// problems that differ only in their responses. They share one factorisation.
pub(super) fn ridge_starts(problems: &[Problem], penalty: f64) -> Option<Vec<Point>> {
    let (size, gram) = (problems[0].size(), problems[0].gram());
    let ridges = Col::from_fn(size, |at| penalty * problems[0].unit(at).powi(-2));
    let mut factor = gram.to_owned();
    (0..size).for_each(|at| factor[(at, at)] += JITTER * gram[(at, at)] + ridges[at]);
    let mut memory =
        MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut memory);
    cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, stack, Default::default())
        .ok()?;
    let mut pulls = Mat::from_fn(size, problems.len(), |at, of| problems[of].target[at]);
    let mut positions = Mat::<f64>::zeros(size, problems.len());
    // The second step makes up for the jitter.
    for _ in 0..2 {
        let mut steps = &pulls - ridges.as_diagonal() * &positions;
        solve_in_place(factor.as_ref(), steps.as_mut(), Par::Seq, stack);
        pulls -= product(gram, steps.as_ref());
        positions += steps;
    }
    let point = |of: usize| Point {
        position: positions.col_as_slice(of).to_vec(),
        pull: pulls.col_as_slice(of).to_vec(),
    };
    (positions.is_all_finite() && pulls.is_all_finite())
        .then(|| (0..problems.len()).map(point).collect())
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().max(largest))
}
