//! When an iterative solver should leave a fit to the cross-products.

use super::solver::SETTLED;

/// The share of its budget in which a solver need gain no digit.
const GRACE: f64 = 0.25;

/// A solver's progress against a budget: about what the cross-products would cost.
pub(super) struct Pace {
    budget: f64,
    spent: f64,
    least_error: f64,
}

impl Pace {
    pub fn new(budget: f64) -> Self {
        Self { budget, spent: 0.0, least_error: f64::INFINITY }
    }

    pub fn spend(&mut self, work: usize) {
        self.spent += work as f64 / self.budget;
    }

    /// Takes a relative error, and says whether digits are coming too slowly to be all there in time.
    pub fn is_behind(&mut self, error: f64) -> bool {
        self.least_error = self.least_error.min(error);
        self.spent > 1.0 || self.least_error > SETTLED.powf((self.spent - GRACE) / (1.0 - GRACE))
    }
}
