//! The likelihood, or restricted likelihood, of a covariance of the random effects.

use std::sync::atomic::{AtomicU64, Ordering};

use faer::Mat;

use super::arrange::Arranged;
use super::system::Reduced;
use crate::base::{Result, parallel};
use crate::pass::Executor;

/// Dense tails with more entries than this, on all threads together, are factored in turn.
const TAIL_BUDGET: usize = 1 << 25;
/// An evaluation that costs less than this is not worth a thread.
const CHEAP: f64 = 5e4;

/// Each tier's triangle of `Λ`.
pub(super) type Roots = Vec<Mat<f64>>;

pub(super) struct Likelihood<'a> {
    executor: &'a Executor<'a>,
    pub model: &'a Arranged,
    /// The rows, less the coefficients if the likelihood is restricted.
    pub df: f64,
    is_restricted: bool,
    cost: f64,
    evaluations: AtomicU64,
}

#[derive(Clone)]
pub(super) struct Point {
    pub roots: Roots,
    pub reduced: Reduced,
    /// Twice the negative log-likelihood, less what does not depend on `Λ`.
    pub deviance: f64,
    /// How many times larger the sums that cancel are than what they leave.
    pub cancellation: f64,
    /// About how far rounding moves the deviance.
    pub noise: f64,
}

impl Point {
    /// The same with only the last entry of its corner, as a scan keeps many.
    pub fn lightened(mut self) -> Self {
        let residual = self.reduced.residual();
        self.reduced.corner = Mat::from_fn(1, 1, |_, _| residual);
        self
    }

    /// What its deviance is surely under.
    pub fn bound(&self) -> f64 {
        self.deviance + 10.0 * self.noise
    }
}

impl<'a> Likelihood<'a> {
    pub fn new(
        executor: &'a Executor<'a>,
        model: &'a Arranged,
        df: f64,
        is_restricted: bool,
    ) -> Self {
        Self {
            executor,
            model,
            df,
            is_restricted,
            cost: model.equations.cost(),
            evaluations: 0.into(),
        }
    }

    /// The cost of all its evaluations so far.
    pub fn spent(&self) -> f64 {
        self.cost * self.evaluations.load(Ordering::Relaxed) as f64
    }

    /// `None` where rounding leaves nothing of it.
    pub fn at(&self, roots: Roots) -> Option<Point> {
        self.evaluations.fetch_add(1, Ordering::Relaxed);
        let reduced = self.model.equations.reduce(&roots)?;
        let fixed = if self.is_restricted { reduced.corner.nrows() - 1 } else { 0 };
        let restriction: f64 = (0..fixed).map(|at| reduced.corner[(at, at)].ln()).sum();
        let misfit = 2.0 * (restriction + self.df * reduced.residual().ln());
        let deviance = reduced.log_determinant + misfit;
        let largest = roots.iter().map(|root| root.norm_max()).fold(0.0, f64::max);
        let cancellation = reduced.residual().powi(-2) + largest * largest / self.df;
        let noise = 4.0 * self.model.equations.rounding() * self.df * cancellation
            + f64::EPSILON * (self.df + reduced.log_determinant + misfit.abs());
        deviance.is_finite().then_some(Point { roots, reduced, deviance, cancellation, noise })
    }

    /// What `keep` takes from each of several points, which may be evaluated side by side.
    pub fn at_each<T: Send>(
        &self,
        count: usize,
        roots: impl Fn(usize) -> Roots + Sync,
        keep: impl Fn(usize, Point) -> T + Sync,
    ) -> Result<Vec<Option<T>>> {
        self.executor.allow_stop()?;
        let one = |index: usize| self.at(roots(index)).map(|point| keep(index, point));
        if self.cost < CHEAP {
            return Ok((0..count).map(one).collect());
        }
        let threads = (TAIL_BUDGET / self.model.equations.tail_size().pow(2)).max(1);
        let work = |index| self.executor.allow_stop().map(|()| (index < count).then(|| one(index)));
        let mut kept = Vec::new();
        let take = |one| {
            kept.push(one);
            Ok(())
        };
        parallel::in_order(threads.min(self.executor.threads()), || work, take)?;
        Ok(kept)
    }

    /// Whether enough digits are left to tell a point from its neighbours.
    pub fn resolves(&self, point: &Point) -> bool {
        point.noise <= 1e-5 * self.df
    }
}
