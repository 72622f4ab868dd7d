//! A fit that takes its rows a batch at a time, and keeps only their sums.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Fit, default_formula, methods};
use crate::design::Design;
use crate::moments::Summed;
use crate::{Error, Executor, Options, Result};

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
        let executor = data.into().with_options(options);
        let default = default_formula(executor.source(), options)?;
        let formula = format!("{}{}", default.text(), if intercept { "" } else { " - 1" });
        let weights = options.weights.clone();
        check(options, &weights)?;
        let design = Design::bind(&formula.parse()?, executor.source(), options)?;
        Ok(Self { formula, weights, summed: Summed::new(&executor, design)? })
    }

    /// Adds more rows with the same columns. If that fails, none of them is added.
    pub fn add<'a>(&mut self, data: impl Into<Executor<'a>>, options: &Options) -> Result<()> {
        check(options, &self.weights)?;
        self.summed.add(&data.into().with_options(options))
    }

    /// The fit to the rows so far. Unlike [`fit`](crate::fit)'s, a penalty is on the coefficients
    /// in their columns' own units, as scikit-learn's is.
    pub fn fit(&self, options: &Options) -> Result<Fit> {
        check(options, &self.weights)?;
        let measured = Arc::new(
            self.summed
                .clone()
                .finish(options.threads.unwrap_or_else(crate::parallel::all_cores))?,
        );
        methods::fit_raw(&self.formula.parse()?, &measured, options)
    }
}

/// Refuses what would need the rows again.
fn check(options: &Options, weights: &Option<String>) -> Result<()> {
    options.validate()?;
    let Options { ridge, lasso, l1_ratio, level, threads, .. } = *options;
    let weights = weights.clone();
    if *options
        != (Options { weights, ridge, lasso, l1_ratio, level, threads, ..Options::default() })
    {
        let problem =
            "a running fit takes only a penalty, a level and the weights that it began with";
        return Err(Error::usage(problem).help("for other options, fit all the rows at once"));
    }
    Ok(())
}
