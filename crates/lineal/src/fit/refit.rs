//! Variations on a fit: another formula, other options or fewer rows.

use std::sync::Arc;

use super::assemble::assemble;
use super::{Fit, fit_design};
use crate::base::Result;
use crate::design::Design;
use crate::estimate::Prepared;
use crate::formula::Formula;
use crate::moments::Measured;
use crate::pass::Executor;
use crate::source::RowId;
use crate::spec::{Options, Spec, StandardErrors};

/// A model to fit for its estimates and errors alone, with no tests.
#[derive(Clone)]
pub(crate) struct Variation {
    pub formula: String,
    pub options: Options,
    /// Which of the formula's responses.
    pub response: usize,
    /// The rows to leave out, in order.
    pub without: Vec<RowId>,
}

impl Variation {
    pub fn of(fit: &Fit) -> Result<Self> {
        let formula: Formula = fit.formula.parse()?;
        let is_own = |node| formula.typed(node).eq_ignore_ascii_case(&fit.response);
        Ok(Self {
            formula: fit.formula.clone(),
            options: fit.options().clone(),
            response: formula.responses.iter().position(is_own).unwrap_or(0),
            without: Vec::new(),
        })
    }

    /// The same by least squares, if it has a penalty, a bound, a resistant loss or an iterative method.
    pub fn by_least_squares(self) -> Self {
        Self { options: self.options.by_least_squares(), ..self }
    }

    pub fn with_formula(&self, formula: String) -> Self {
        Self { formula, ..self.clone() }
    }

    pub fn fit(&self, executor: &Executor<'_>) -> Result<Fit> {
        let (formula, design) = self.bind(executor)?;
        let spec = Spec::new(&self.options.without_tests(), &formula, &design)?;
        fit_design(&executor.clone().without_smearing(), &formula, design, &spec)
    }

    /// Its fit with the error in so many folds. They keep clusters whole but do not follow time, as
    /// the first folds would then judge a curve by how it extrapolates from a few rows.
    pub fn cross_validate(&self, executor: &Executor<'_>, folds: usize) -> Result<Fit> {
        let (formula, mut design) = self.bind(executor)?;
        design.time = None;
        let se = self.options.cluster.first().map(|_| StandardErrors::Cr1);
        let options = Options { cv: Some(folds), se, lags: None, ..self.options.without_tests() };
        let spec = Spec::new(&options, &formula, &design)?;
        fit_design(&executor.clone().without_smearing(), &formula, design, &spec)
    }

    fn bind(&self, executor: &Executor<'_>) -> Result<(Formula, Design)> {
        let formula: Formula = self.formula.parse()?;
        let design = Design::bind(&formula, executor.source(), self.options.roles())?;
        let mut design = design.of_response(self.response);
        design.folds = None;
        design.frame.subset.without.clone_from(&self.without);
        Ok((formula, design))
    }
}

impl Options {
    fn by_least_squares(self) -> Self {
        let Self { loss, nonnegative, method, rate, steps, plain, .. } = Self::default();
        let (ridge, lasso, l1_ratio, unpenalized) = (None, None, None, None);
        let unpenalized = Self { ridge, lasso, l1_ratio, unpenalized, ..self };
        Self { loss, nonnegative, method, rate, steps, plain, ..unpenalized }
    }

    fn without_tests(&self) -> Self {
        Self { test: None, anova: false, cv: None, folds: None, ..self.clone() }
    }
}

impl Fit {
    /// Least squares on the same moments with classical errors, which takes no reading.
    pub(crate) fn least_squares(&self, measured: &Arc<Measured>) -> Result<Self> {
        let (formula, options) = (self.formula.parse()?, self.options().clone().by_least_squares());
        let options =
            Options { se: None, lags: None, cluster: Vec::new(), ..options.without_tests() };
        let spec = Spec::new(&options, &formula, &measured.design)?;
        assemble(&formula, &spec, Prepared::Measured(measured.clone()), None)
    }
}
