//! A fit that takes its rows a batch at a time, and keeps only their sums.

use serde::{Deserialize, Serialize};

use super::Fit;
use super::assemble::assemble;
use super::request::default_formula;
use crate::base::{Result, parallel};
use crate::design::Design;
use crate::estimate::Prepared;
use crate::moments::Summed;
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

impl Running {
    /// Starts with the first rows.
    pub fn new<'a>(
        data: impl Into<Executor<'a>>,
        intercept: bool,
        options: &Options,
    ) -> Result<Self> {
        let executor = options.executor(data);
        let default = default_formula(executor.source(), options)?;
        let formula = format!("{}{}", default.text(), if intercept { "" } else { " - 1" });
        let weights = options.weights.clone();
        Spec::running(options, weights.as_deref())?;
        let design = Design::bind(&formula.parse()?, executor.source(), options.roles())?;
        Ok(Self { formula, weights, summed: Summed::new(&executor, design, &[])? })
    }

    /// Adds more rows with the same columns. If that fails, none of them is added.
    pub fn add<'a>(&mut self, data: impl Into<Executor<'a>>, options: &Options) -> Result<()> {
        Spec::running(options, self.weights.as_deref())?;
        self.summed.add(&options.executor(data))
    }

    /// The fit to the rows so far. Unlike [`fit`](crate::fit)'s, a penalty is on the coefficients
    /// in their columns' own units, as scikit-learn's is.
    pub fn fit(&self, options: &Options) -> Result<Fit> {
        let spec = Spec::running(options, self.weights.as_deref())?;
        let sums =
            self.summed.clone().finish(options.threads.unwrap_or_else(parallel::all_cores))?;
        assemble(&self.formula.parse()?, &spec, Prepared::Measured(sums.measured.into()), None)
    }
}
