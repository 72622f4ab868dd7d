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
        print(&self.model.fit()?.fit, &self.printing)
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
        print(&load(&self.model)?, &self.printing)
    }
}

fn print(fit: &lineal::Fit, printing: &Printing) -> Result<Outcome> {
    printing.print(fit.summary(), &fit.notes, || lineal_view::summary(fit))
}
