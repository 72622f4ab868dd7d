//! The commands that are about lineal itself.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use lineal::Result;
use lineal_io::SAMPLES;

use crate::arguments::Printing;
use crate::{Cli, Outcome, print};

#[derive(Args)]
pub struct Samples {
    #[command(flatten)]
    printing: Printing,
}

impl Samples {
    pub fn run(self) -> Result<Outcome> {
        self.printing.print(&SAMPLES, &[], || lineal_view::samples(SAMPLES))
    }
}

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "lineal", &mut script);
        print(script)?;
        Ok(Outcome::Done)
    }
}
