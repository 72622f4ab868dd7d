//! What the iterative solvers share: steps, and which of them are worth keeping.

use super::problem::Point;

/// A solver that nears least squares a step at a time.
pub(crate) trait Walk {
    fn point(&self) -> &Point;

    /// Takes a step, or returns `false` if the coefficients have converged.
    fn step(&mut self) -> bool;

    /// Takes up to `count` steps, and returns how many it took.
    fn advance(&mut self, count: u64) -> u64 {
        (0..count).take_while(|_| self.step()).count() as u64
    }
}

/// The steps that are kept, up to and with `last`: the first hundred, then each 2% further on.
pub(crate) fn milestones(last: u64) -> impl Iterator<Item = u64> {
    let next = move |&step: &u64| (step < last).then(|| last.min(step + (step / 50).max(1)));
    std::iter::successors(Some(0), next)
}
