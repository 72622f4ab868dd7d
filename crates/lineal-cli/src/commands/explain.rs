//! `explain`.

use clap::Args;
use lineal::Result;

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
    pub fn run(self) -> Result<Outcome> {
        let Fitted { fit, input, .. } = self.model.fit(None)?;
        let working = watched(&input, |data| fit.explain(data))?;
        let json = working.with_summary(fit.summary());
        self.printing.print(&json, &fit.notes, || lineal_view::explain(&fit, &working))
    }
}
