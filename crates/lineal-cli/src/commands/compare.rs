//! `compare`.

use clap::Args;
use lineal::{Options, Result};

use crate::Outcome;
use crate::arguments::{Data, Printing, watched};

#[derive(Args)]
pub struct Compare {
    #[command(flatten)]
    data: Data,

    /// Two or more, such as 'price ~ area' 'log(price) ~ area + district'
    #[arg(required = true, num_args = 2.., help_heading = None::<&str>)]
    formulas: Vec<String>,

    #[command(flatten)]
    options: Options,

    #[arg(long, hide = true, allow_hyphen_values = true)]
    test: Option<String>,

    #[arg(long, hide = true)]
    by: Option<String>,

    #[command(flatten)]
    printing: Printing,
}

impl Compare {
    pub fn run(self) -> Result<Outcome> {
        let comparison = watched(&self.data.open()?, |data| {
            lineal::compare(
                &self.formulas,
                data,
                &Options { test: self.test, by: self.by, ..self.options },
            )
        })?;
        self.printing.print(&comparison, &comparison.notes, || lineal_view::compare(&comparison))
    }
}
