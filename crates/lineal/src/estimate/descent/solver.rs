//! Batch gradient descent on the mean squared error, with Nesterov's momentum or without.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::base::norm;
use crate::estimate::path::{Curvature, Point, Problem, Walk, add_multiple};

pub(crate) struct Descent<'p> {
    problem: &'p Problem,
    curvature: Curvature,
    rate: f64,
    momentum: f64,
    point: Point,
    /// The last move, and what it did to the pull.
    velocity: Point,
    /// The position's length when the pull was last worked out afresh.
    fresh_length: f64,
}

impl Curvature {
    /// The rate at which descent stops converging. The loss's Hessian is twice the cross-products.
    pub fn unstable_rate(self) -> f64 {
        self.greatest.recip()
    }

    /// The momentum that just damps the flattest direction, if the steepest can bear it.
    pub fn momentum(self, rate: f64) -> f64 {
        let (slowest, fastest) = ((2.0 * rate * self.least).sqrt(), 2.0 * rate * self.greatest);
        // The steepest direction diverges at twice this.
        let bearable = (2.0 - fastest) / (4.0 * (fastest - 1.0).max(0.0));
        ((1.0 - slowest) / (1.0 + slowest)).min(bearable).max(0.0)
    }
}

impl<'p> Descent<'p> {
    /// Starts from standard normal coefficients.
    pub fn new(
        problem: &'p Problem,
        curvature: Curvature,
        (rate, momentum): (f64, f64),
        seed: u64,
    ) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let start: Vec<f64> =
            random.sample_iter(rand_distr::StandardNormal).take(problem.size()).collect();
        let rest = vec![0.0; start.len()];
        let (point, velocity) =
            (problem.point(&start), Point { position: rest.clone(), pull: rest });
        Self { problem, curvature, rate, momentum, point, velocity, fresh_length: norm(&start) }
    }

    /// The gradient that the next step will use: that at the point to which momentum leads.
    pub fn gradient(&self) -> Vec<f64> {
        let pulls = self.point.pull.iter().zip(&self.velocity.pull);
        pulls.map(|(pull, change)| -2.0 * (pull + self.momentum * change)).collect()
    }
}

impl Walk for Descent<'_> {
    fn point(&self) -> &Point {
        &self.point
    }

    fn step(&mut self) -> bool {
        let Self { problem, point, velocity, rate, momentum, .. } = self;
        let length = norm(&point.position);
        // The pull is updated, so it carries rounding from the largest position since it was fresh.
        if length < 1e-3 * self.fresh_length {
            (*point, self.fresh_length) = (problem.point(&point.position), length);
        }
        if norm(&point.pull) <= problem.converged_pull(length, self.curvature) {
            return false;
        }
        let pulls = point.pull.iter().zip(&mut velocity.pull);
        for (change, (pull, pull_change)) in velocity.position.iter_mut().zip(pulls) {
            let ahead = pull + *momentum * std::mem::take(pull_change);
            *change = *momentum * *change + 2.0 * *rate * ahead;
        }
        for (index, change) in velocity.position.iter().enumerate() {
            add_multiple(&mut velocity.pull, -change, problem.row(index));
        }
        add_multiple(&mut point.position, 1.0, &velocity.position);
        add_multiple(&mut point.pull, 1.0, &velocity.pull);
        true
    }
}
