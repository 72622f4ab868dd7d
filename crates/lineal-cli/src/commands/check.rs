//! `check`.

use std::path::PathBuf;

use clap::Args;
use lineal::{Result, parallel};
use lineal_io::Output;

use crate::Outcome;
use crate::arguments::{Fitted, Model, Printing, watched};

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
    pub fn run(self) -> Result<Outcome> {
        let Fitted { fit, input, paths } = self.model.fit()?;
        let rows =
            self.rows.as_deref().map(|path| Output::create(Some(path), &paths)).transpose()?;
        let check = watched(&input, |data| fit.check(data))?;
        if let Some(rows) = rows {
            lineal_io::annotate(
                &input,
                &fit.influence(&input)?,
                rows,
                fit.options().threads.unwrap_or_else(parallel::all_cores),
            )?;
        }
        self.printing
            .print(&check, &fit.notes, || lineal_view::check(&fit, &check, self.verbose))?;
        Ok(if self.strict && check.has_failure() {
            Outcome::AssumptionFailed
        } else {
            Outcome::Done
        })
    }
}
