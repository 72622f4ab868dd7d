//! A fit that takes its rows a batch at a time, and keeps only their sums.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Fit;
use super::matrix::null_space;
use super::request::{last_on_rest, solve_responses};
use crate::base::{Result, parallel};
use crate::design::Design;
use crate::estimate::{Prepared, nothing_to_estimate};
use crate::moments::{Measured, Summed, may_round};
use crate::pass::Executor;
use crate::spec::{Options, Spec};

/// The moments of all the rows added so far, for fitting the last column on the others. However
/// the rows were divided, the fit is that of all of them together.
///
/// ```
/// use lineal::{Options, Running, Table};
///
/// let rows = |x: &[f64], y: &[f64]| Table::new().numbers("x", x.to_vec()).numbers("y", y.to_vec());
/// let options = Options::default();
/// let mut running = Running::new(&rows(&[1.0], &[2.0]), true, &options)?;
/// running.add(&rows(&[2.0, 3.0, 4.0], &[4.5, 5.5, 8.0]), &options)?;
/// assert_eq!(running.fit(&options)?.estimate("x"), Some(1.9));
/// # Ok::<(), lineal::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    formula: String,
    weights: Option<String>,
    summed: Summed,
}

/// The estimates of a [`Running`] fit, without their errors.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coefficients {
    /// For each response, any intercept and then the slopes. A column that the others determine
    /// has 0.
    pub estimates: Vec<Vec<f64>>,
    /// As [`Fit::null_space`].
    pub null_space: Vec<Vec<(usize, f64)>>,
}

impl Running {
    /// Starts with the first rows.
    pub fn new<'a>(
        data: impl Into<Executor<'a>>,
        intercept: bool,
        options: &Options,
    ) -> Result<Self> {
        Self::of_responses(data, 1, intercept, options)
    }

    /// The same for fitting each of the last few columns on all those before.
    pub fn of_responses<'a>(
        data: impl Into<Executor<'a>>,
        responses: usize,
        intercept: bool,
        options: &Options,
    ) -> Result<Self> {
        let executor = options.executor(data);
        let (formula, design) = bind(&executor, responses, intercept, options)?;
        Self::exact(&executor, formula, design, options)
    }

    /// The same, with the coefficients, for rows that are likely to be all that there are. As in
    /// [`fit`](crate::fit), a wide model's sums are then rounded where 11 digits hold.
    pub fn at_once<'a>(
        data: impl Into<Executor<'a>>,
        responses: usize,
        intercept: bool,
        options: &Options,
    ) -> Result<(Self, Coefficients)> {
        let (executor, weights) = (options.executor(data), options.weights.clone());
        let (formula, design) = bind(&executor, responses, intercept, options)?;
        let solver = Spec::running(options, weights.as_deref())?.rounding_solver();
        let is_dense = executor.source().as_sparse().is_none();
        if let Some(solver) = solver.filter(|_| is_dense && may_round(&design))
            && let Some(summed) = Summed::rounded(&executor, design.clone(), solver)?
        {
            let running = Self { formula: formula.clone(), weights, summed };
            if let (measured, true) = running.measured(options)?
                && let (coefficients, true) = running.solve(&measured, options)?
            {
                return Ok((running, coefficients));
            }
        }
        let running = Self::exact(&executor, formula, design, options)?;
        running.coefficients(options).map(|coefficients| (running, coefficients))
    }

    fn exact(
        executor: &Executor<'_>,
        formula: String,
        design: Design,
        options: &Options,
    ) -> Result<Self> {
        let summed = match Summed::of_sparse(executor, &design)? {
            Some(summed) => summed,
            None => Summed::new(executor, design, &[])?,
        };
        Ok(Self { formula, weights: options.weights.clone(), summed })
    }

    /// Adds more rows with the same columns. If that fails, none of them is added.
    pub fn add<'a>(&mut self, data: impl Into<Executor<'a>>, options: &Options) -> Result<()> {
        Spec::running(options, self.weights.as_deref())?;
        self.summed.add(&options.executor(data))
    }

    /// The fit to the rows so far, of the first response. Unlike [`fit`](crate::fit)'s, a penalty
    /// is on the coefficients in their columns' own units, as scikit-learn's is.
    pub fn fit(&self, options: &Options) -> Result<Fit> {
        Ok(self.fit_all(options)?.swap_remove(0))
    }

    /// The same for each response.
    pub fn fit_all(&self, options: &Options) -> Result<Vec<Fit>> {
        let spec = Spec::running(options, self.weights.as_deref())?;
        solve_responses(None, &self.formula.parse()?, &self.measured(options)?.0, &spec)
    }

    /// Just the estimates of those fits, which share all the work that they can.
    pub fn coefficients(&self, options: &Options) -> Result<Coefficients> {
        Ok(self.solve(&self.measured(options)?.0, options)?.0)
    }

    /// The moments, and whether they are exact or found to serve.
    fn measured(&self, options: &Options) -> Result<(Arc<Measured>, bool)> {
        let solver = Spec::running(options, self.weights.as_deref())?.rounding_solver();
        let threads = options.threads.unwrap_or_else(parallel::all_cores);
        let measured = self.summed.clone().finish(threads)?.measured;
        let serves = !measured.moments.is_rounded()
            || solver.is_some_and(|solver| measured.prepare_for(solver));
        Ok((measured.into(), serves))
    }

    /// The coefficients, and whether the moments resolve their residuals.
    fn solve(&self, measured: &Arc<Measured>, options: &Options) -> Result<(Coefficients, bool)> {
        let spec = Spec::running(options, self.weights.as_deref())?;
        let Measured { design, moments, .. } = &**measured;
        let (predictors, responses) =
            (design.predictors(), design.response_column()..design.columns.len());
        let (estimates, null_space, is_resolved): (Vec<_>, _, _) = match options.penalized(true) {
            _ if predictors.is_empty() => return Err(nothing_to_estimate()),
            Some(penalized) => {
                let data = Prepared::Measured(measured.clone());
                let found = penalized.raw_estimates(data, spec.task(None))?;
                let is_resolved = !moments.is_rounded()
                    || found.iter().zip(responses).all(|((estimates, rmse), response)| {
                        moments.resolves_residuals(design, response, estimates, *rmse)
                    });
                (found.into_iter().map(|of| of.0).collect(), Vec::new(), is_resolved)
            }
            None => {
                let basis = measured.basis();
                let estimates = responses.map(|response| basis.regress(response).estimates);
                (estimates.collect(), null_space(design, &basis.aliases), true)
            }
        };
        let estimates = estimates.iter().map(|all| all[predictors.clone()].to_vec()).collect();
        Ok((Coefficients { estimates, null_space }, is_resolved))
    }
}

/// The formula for the last few columns on the others, and its design.
fn bind(
    executor: &Executor<'_>,
    responses: usize,
    intercept: bool,
    options: &Options,
) -> Result<(String, Design)> {
    let formula =
        last_on_rest(executor.source(), responses, options)? + if intercept { "" } else { " - 1" };
    Spec::running(options, options.weights.as_deref())?;
    let mut design = Design::bind(&formula.parse()?, executor.source(), options.roles())?;
    design.needs_no_joint = true;
    Ok((formula, design))
}
