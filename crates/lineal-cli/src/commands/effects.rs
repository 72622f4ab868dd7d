//! `effects`.

use clap::Args;
use lineal::{EffectOptions, Result};
use lineal_io::Outputs;

use crate::Outcome;
use crate::arguments::{Fitted, Model, Printing, watched};

#[derive(Args)]
pub struct Effects {
    #[command(flatten)]
    model: Model,

    #[command(flatten)]
    printing: Printing,

    #[command(flatten)]
    options: EffectOptions,
}

impl Effects {
    pub fn run(self, outputs: &mut Outputs) -> Result<Outcome> {
        let Fitted { fit, input, .. } = self.model.fit(None, outputs)?;
        let found = watched(&input, |data| fit.effects(data, &self.options))?;
        self.printing.print(&found, &found.notes, || lineal_view::effects(&fit, &found))
    }
}
