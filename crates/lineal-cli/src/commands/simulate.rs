//! `simulate`.

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use lineal::{Result, Simulation, Violation, parallel};
use lineal_io::Outputs;

use crate::{Outcome, say};

#[derive(Args)]
pub struct Simulate {
    #[command(flatten)]
    simulation: Simulation,

    /// Write to this CSV or Parquet file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// How many threads to use; all cores by default. It never changes the data
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

impl Simulate {
    pub fn run(self, outputs: &mut Outputs) -> Result<Outcome> {
        let simulation = &self.simulation;
        simulation.validate()?;
        let output = outputs.create(self.output.as_deref(), &[])?;
        if let Some(violation) = simulation.violate {
            say(&self.advice(violation));
        }
        let threads = self.threads.map_or_else(parallel::all_cores, NonZero::get);
        lineal_io::write_parts(&simulation.names(), |at| Ok(simulation.part(at)), output, threads)?;
        Ok(Outcome::Done)
    }

    /// How to see the violation.
    fn advice(&self, violation: Violation) -> String {
        let why = match violation {
            Violation::ZeroMean => "an intercept would absorb this, so check without one",
            Violation::Exogeneity => "only an instrument can show this, so check with z",
            Violation::Independence => "this shows only in time order, so check with it",
            _ => "to see the violation",
        };
        let path = self.output.as_ref().map_or("-".into(), |path| path.to_string_lossy());
        let data = lineal::words::shell(&path);
        let (formula, time) = self.simulation.revealing_model();
        let time = time.map(|time| format!(" --time {time}")).unwrap_or_default();
        format!("note: {why}:\n  lineal check {data} '{formula}'{time}")
    }
}
