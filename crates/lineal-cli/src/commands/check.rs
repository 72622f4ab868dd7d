//! `check`.

use std::path::PathBuf;

use clap::Args;
use lineal::{Error, Result, parallel};
use lineal_io::Outputs;

use crate::arguments::{Fitted, Model, Printing, watched};
use crate::{Outcome, allow_closed_pipe};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    model: Model,

    /// Exit with status 3 if an assumption fails
    #[arg(long, help_heading = "Output")]
    strict: bool,

    /// Add each verdict's evidence, and the classic tests
    #[arg(long, help_heading = "Output")]
    verbose: bool,

    /// Write every row with its fitted value, residual and influence, as CSV or Parquet
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    rows: Option<PathBuf>,

    #[command(flatten)]
    printing: Printing,
}

impl Check {
    pub fn run(self, outputs: &mut Outputs) -> Result<Outcome> {
        let refusal =
            || Err(Error::usage("--rows does not combine with --by or several responses"));
        if self.rows.is_some() && self.model.options.by.is_some() {
            return refusal();
        }
        let Fitted { fit: fits, input, output } =
            self.model.fit_few(self.rows.as_deref(), outputs)?;
        if self.rows.is_some() && fits.single().is_none() {
            return refusal();
        }
        let checks = watched(&input, |data| fits.examine(data, |fit, rows| fit.check(rows)))?;
        if self.rows.is_some() {
            let influence = fits[0].influence(&input)?;
            let threads = fits[0].options().threads.unwrap_or_else(parallel::all_cores);
            allow_closed_pipe(lineal_io::annotate(&input, &influence, output, threads))?;
        }
        self.printing.print(&fits.arranged(&checks), &lineal_view::all_notes(&fits), || {
            lineal_view::checks(&fits, &checks, self.verbose)
        })?;
        let has_failed = self.strict && checks.iter().any(lineal::Check::has_failure);
        Ok(if has_failed { Outcome::AssumptionFailed } else { Outcome::Done })
    }
}
