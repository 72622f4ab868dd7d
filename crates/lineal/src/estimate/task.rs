//! What an estimator is given.

use std::sync::Arc;

use super::{Estimates, Estimator, Solution};
use crate::base::{Error, Result};
use crate::design::Design;
use crate::infer::{Errors, Inferred, Sandwich};
use crate::moments::{Measured, Moments, NullSpaceProbe};
use crate::pass::{Executor, Progress};
use crate::prepare::{CrossValidation, FoldPlan, Folds};
use crate::source::RowId;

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
    pub tests_terms: bool,
    /// The coverage of intervals.
    pub level: f64,
}

impl<'a> Task<'a> {
    pub fn rows(&self) -> Result<&'a Executor<'a>> {
        self.executor.ok_or_else(|| Error::usage("these options need all the rows at once"))
    }

    /// The errors that were asked for.
    pub fn infer(&self, sandwich: Sandwich) -> Result<Inferred> {
        // An exact fit has no errors to be robust to.
        match self.errors.kind.unwrap_or(sandwich.usual).is_robust()
            && sandwich.classical.scale != 0.0
        {
            true => sandwich.infer(self.rows()?, self.errors),
            false => Ok(Inferred::classical(sandwich.classical)),
        }
    }

    /// For a shrunken fit, which can score any row whose levels it has seen.
    pub fn folds(&self, measured: &Measured) -> Result<Folds> {
        let mut folds = Folds::new(self.rows()?, measured, self.folds)?;
        let unseen = (0..folds.len()).map(|fold| folds.unseen_levels(fold)).collect();
        folds.leave_out(self.rows()?, unseen, &[]).map(|()| folds)
    }

    /// The cross-validated error of a way to train, which scores only the rows that it determines
    /// and that are not to be left out. Also lists the rows that it has not scored, if they are few.
    pub fn cross_validate(
        &self,
        measured: &Measured,
        train: impl Fn(&Design, &Moments) -> Result<Solution>,
        left_out: &[RowId],
    ) -> Result<(CrossValidation, Option<Vec<RowId>>)> {
        let folds = Folds::new(self.rows()?, measured, self.folds)?;
        let solutions = (0..folds.len()).map(|fold| train(&measured.design, &folds.training(fold)));
        let solutions = solutions.collect::<Result<_>>()?;
        self.validate(measured, folds, solutions, left_out)
    }

    fn validate(
        &self,
        measured: &Measured,
        mut folds: Folds,
        solutions: Vec<Solution>,
        left_out: &[RowId],
    ) -> Result<(CrossValidation, Option<Vec<RowId>>)> {
        let split = |Solution { line, aliases, .. }| {
            let is_new = aliases.len() > measured.basis().aliases.len();
            (
                line,
                NullSpaceProbe::of_aliases(measured.design.predictors().end, &aliases)
                    .filter(|_| is_new),
            )
        };
        let (lines, hidden): (Vec<_>, Vec<_>) = solutions.into_iter().map(split).unzip();
        folds.leave_out(self.rows()?, hidden, left_out)?;
        Ok((folds.validate(self.rows()?, &lines)?, folds.unscored))
    }

    /// The same, if that was asked for.
    pub fn validation(
        &self,
        measured: &Measured,
        train: impl Fn(&Design, &Moments) -> Result<Solution>,
    ) -> Result<Option<CrossValidation>> {
        self.cross_validates
            .then(|| self.cross_validate(measured, train, &[]).map(|found| found.0))
            .transpose()
    }

    /// Fits an estimator to the rows that each fold trains on.
    pub fn refits(&self, estimator: &dyn Estimator, folds: &Folds) -> Result<Vec<Estimates>> {
        let task = Self { cross_validates: false, tests_terms: false, ..*self };
        let refit = |fold: usize| {
            let [training, _] = folds.designs(fold);
            estimator.estimate(Prepared::Design(training), task).map_err(|error| {
                error.help(format!(
                    "that is so without fold {} of {}: use more folds, or leave them out",
                    fold + 1,
                    folds.len()
                ))
            })
        };
        (0..folds.len()).map(refit).collect()
    }

    /// The cross-validated error, if that was asked for, of a linear model that needs the rows.
    pub fn validation_by_refits(
        &self,
        estimator: &dyn Estimator,
        measured: &Measured,
    ) -> Result<Option<CrossValidation>> {
        if !self.cross_validates {
            return Ok(None);
        }
        let folds = Folds::new(self.rows()?, measured, self.folds)?;
        let solutions = self.refits(estimator, &folds)?.into_iter().map(|of| of.solution);
        Ok(Some(self.validate(measured, folds, solutions.collect(), &[])?.0))
    }

    /// Lets the caller stop a long run.
    pub fn report(&self, done: u64, of: u64) -> Result<()> {
        let progress = Progress { pass: 0, fraction: done as f64 / of.max(1) as f64 };
        self.executor.map_or(Ok(()), |executor| executor.report(progress))
    }
}
