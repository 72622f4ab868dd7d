//! `fit` and `show`, which print the same summary.

use std::path::PathBuf;

use clap::Args;
use lineal::Result;

use crate::Outcome;
use crate::arguments::{Model, Printing, load};

#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    model: Model,

    #[command(flatten)]
    printing: Printing,
}

impl Fit {
    pub fn run(self) -> Result<Outcome> {
        self.printing.print_fits(&self.model.fit_all()?.fit)
    }
}

#[derive(Args)]
pub struct Show {
    /// A file written by --save
    model: PathBuf,

    #[command(flatten)]
    printing: Printing,
}

impl Show {
    pub fn run(self) -> Result<Outcome> {
        self.printing.print_fits(&load(&self.model)?)
    }
}
