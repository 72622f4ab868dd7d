//! `explain`.

use clap::Args;
use lineal::Result;
use lineal_io::Outputs;

use crate::Outcome;
use crate::arguments::{Fitted, Model, Printing, watched};

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    model: Model,

    #[command(flatten)]
    printing: Printing,
}

impl Explain {
    pub fn run(self, outputs: &mut Outputs) -> Result<Outcome> {
        let Fitted { fit, input, .. } = self.model.fit(None, outputs)?;
        let working = watched(&input, |data| fit.explain(data))?;
        let json = working.with_summary(fit.summary());
        self.printing.print(&json, &fit.notes, || lineal_view::explain(&fit, &working))
    }
}
