//! Component-wise gradient boosting: each step fits the residuals on the one best column.

use std::cell::OnceCell;

use crate::base::{Span, norm, vectorized};
use crate::estimate::path::{Curvature, Point, Problem, Walk};

/// Columns whose fits are this close are tied, and the first wins.
const TIED: f64 = 1.0 - 1e-13;
/// No point has converged while a column's pull is above this share of the position.
const FAR: f64 = 1e-11;

pub(crate) struct Booster<'p> {
    problem: &'p Problem,
    rate: f64,
    point: Point,
    /// One over each column's length.
    reciprocals: Vec<f64>,
    scores: Vec<f64>,
    /// Found only near the end, as it costs more than thousands of steps.
    curvature: OnceCell<Option<Curvature>>,
    /// Convergence is not tested until the best score is below this.
    next_test: f64,
    steps: u64,
    /// The coordinates that have been chosen, each with the step at which it first was.
    pub entered: Vec<(usize, u64)>,
}

impl<'p> Booster<'p> {
    pub fn new(problem: &'p Problem, rate: f64) -> Self {
        let reciprocal = |index| problem.row(index)[index].sqrt().recip();
        Self {
            problem,
            rate,
            point: problem.zero(),
            reciprocals: (0..problem.size()).map(reciprocal).collect(),
            scores: vec![0.0; problem.size()],
            curvature: OnceCell::new(),
            next_test: FAR,
            steps: 0,
            entered: Vec::new(),
        }
    }

    fn has_converged(&self) -> bool {
        let curvature = self.curvature.get_or_init(|| self.problem.curvature());
        curvature.is_none_or(|curvature| {
            let length = norm(&self.point.position);
            norm(&self.point.pull) <= self.problem.converged_pull(length, curvature)
        })
    }
}

impl Walk for Booster<'_> {
    fn point(&self) -> &Point {
        &self.point
    }

    fn step(&mut self) -> bool {
        let pulls = self.point.pull.iter().zip(&self.reciprocals);
        vectorized!(for (to, (pull, by)) in self.scores.iter_mut().zip(pulls) {
            *to = (pull * by).abs();
        });
        let mut span = Span { min: 0.0, max: 0.0 };
        span.include(&self.scores);
        if span.max <= self.next_test {
            if self.has_converged() {
                return false;
            }
            self.next_test = span.max / 2.0;
        }
        self.steps += 1;
        let is_best = |&score: &f64| score >= TIED * span.max;
        // A search that cannot stop within a run vectorises.
        let has_best = |run: &[f64]| run.iter().fold(false, |any, score| any | is_best(score));
        let first = 32 * vectorized!(self.scores.chunks(32).position(has_best)).unwrap_or(0);
        let best = first + self.scores[first..].iter().position(is_best).unwrap_or(0);
        // What is left would move nothing, and would soon be subnormal and slow.
        if span.max > 1e-100 {
            if self.point.position[best] == 0.0 {
                self.entered.push((best, self.steps));
            }
            let slope = self.point.pull[best] / self.problem.row(best)[best];
            self.problem.nudge(&mut self.point, best, self.rate * slope);
        }
        true
    }
}
