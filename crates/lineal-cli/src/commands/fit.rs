//! `fit`.

use clap::Args;
use lineal::Result;
use lineal_io::Outputs;

use crate::Outcome;
use crate::arguments::{Model, Printing};
use crate::fits::FitsPrinter;

#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    model: Model,

    #[command(flatten)]
    printing: Printing,
}

impl Fit {
    pub fn run(self, outputs: &mut Outputs) -> Result<Outcome> {
        if self.model.options.window.is_some() {
            return crate::windows::print_windows(&self.model, &self.printing);
        }
        let mut printer = FitsPrinter::new(&self.printing);
        // The process is about to end, and freeing thousands of fits one by one takes time.
        let fits =
            std::mem::ManuallyDrop::new(self.model.stream(outputs, |fits| printer.add(fits))?);
        printer.finish(&fits)
    }
}
