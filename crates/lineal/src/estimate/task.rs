//! What an estimator is given.

use std::sync::Arc;

use crate::base::{Error, Result};
use crate::design::{Design, LinearCombination};
use crate::infer::{Errors, Inferred, Sandwich};
use crate::moments::{Measured, Moments};
use crate::pass::{Executor, Progress};
use crate::prepare::{CrossValidation, FoldPlan, Folds};

/// A design that has learned its transforms.
#[expect(clippy::large_enum_variant, reason = "one is passed for each fit, and none is kept")]
pub(crate) enum Prepared {
    Design(Design),
    /// With its moments, from a pass that was shared.
    Measured(Arc<Measured>),
}

impl Prepared {
    pub fn measure(self, task: Task<'_>) -> Result<Arc<Measured>> {
        match self {
            Self::Design(design) => Ok(Measured::new(task.rows()?, design)?.into()),
            Self::Measured(measured) => Ok(measured),
        }
    }

    pub fn into_design(self) -> Design {
        match self {
            Self::Design(design) => design,
            Self::Measured(measured) => Design::clone(&measured.design),
        }
    }
}

/// The rows, and what the specification asks of any estimator.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    /// `None` where only moments are at hand: for one of many groups, or a running fit.
    pub executor: Option<&'a Executor<'a>>,
    pub errors: Errors,
    pub folds: FoldPlan,
    pub cross_validates: bool,
}

impl<'a> Task<'a> {
    pub fn rows(&self) -> Result<&'a Executor<'a>> {
        self.executor.ok_or_else(|| Error::usage("these options need all the rows at once"))
    }

    /// The errors that were asked for.
    pub fn infer(&self, sandwich: Sandwich) -> Result<Inferred> {
        // An exact fit has no errors to be robust to.
        match self.errors.kind.is_robust() && sandwich.classical.scale != 0.0 {
            true => sandwich.infer(self.rows()?, self.errors),
            false => Ok(Inferred::classical(sandwich.classical)),
        }
    }

    pub fn folds(&self, measured: &Measured) -> Result<Folds> {
        Folds::new(self.rows()?, measured, self.folds)
    }

    /// The cross-validated error of a way to train, if that was asked for.
    pub fn cross_validate(
        &self,
        measured: &Measured,
        train: impl Fn(&Design, &Moments) -> Result<LinearCombination>,
    ) -> Result<Option<CrossValidation>> {
        let validate = || self.folds(measured)?.validate(|rest| train(&measured.design, rest));
        self.cross_validates.then(validate).transpose()
    }

    /// Lets the caller stop a long run.
    pub fn report(&self, done: u64, of: u64) -> Result<()> {
        let progress = Progress { pass: 0, fraction: done as f64 / of.max(1) as f64 };
        self.executor.map_or(Ok(()), |executor| executor.report(progress))
    }
}
