//! `predict`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use lineal::{PredictOptions, Result, Source, parallel};
use lineal_io::Output;

use crate::Outcome;
use crate::arguments::{Data, say_notes, watched};

#[derive(Args)]
pub struct Predict {
    /// A file written by --save
    model: PathBuf,

    /// Forecast this many times after the data ends, in place of its own rows
    #[arg(long, value_name = "N")]
    ahead: Option<usize>,

    #[command(flatten)]
    options: PredictOptions,

    /// Write to this CSV or Parquet file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// How many threads to use; all cores by default
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,

    #[command(flatten)]
    data: Data,
}

impl Predict {
    pub fn run(self) -> Result<Outcome> {
        let (fit, input) = (lineal_io::load_model(&self.model)?, self.data.open()?);
        let inputs = [input.paths(), &[self.model]].concat();
        if let Some(ahead) = self.ahead {
            let output = Output::create(self.output.as_deref(), &inputs)?;
            let forecast = watched(&input, |data| fit.forecast(data, ahead, &self.options))?;
            lineal_io::write_tidy(&forecast.table(), output)?;
            say_notes(&[input.notes(), forecast.notes].concat());
            return Ok(Outcome::Done);
        }
        let threads = self.threads.map_or_else(parallel::all_cores, NonZero::get);
        let notes = Output::until_settled((self.output.as_deref(), &inputs), &input, |output| {
            let predictor = fit.predictor(&input, &self.options)?;
            lineal_io::annotate(&input, &*predictor, output, threads).map(|()| predictor.notes())
        })?;
        say_notes(&[input.notes(), notes].concat());
        Ok(Outcome::Done)
    }
}
