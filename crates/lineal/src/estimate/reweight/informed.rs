//! What the other rows determine, where absorbed effects take part in separating some.

use super::Reweighting;
use super::step::{FAINT_ABSORBED, Weighting};
use crate::base::{Result, add_all};
use crate::loss::GlmPredictor;
use crate::moments::{Basis, NullSpaceProbe};
use crate::prepare::partial_out_of_some;

pub(in crate::estimate) struct Informed {
    /// Of the effects and the columns together.
    pub rank: u64,
    /// As a model's absorbed effects keep them.
    pub drift: Option<Vec<Vec<f64>>>,
    pub relation: Option<(NullSpaceProbe, Vec<Vec<f64>>)>,
}

impl Reweighting<'_> {
    /// One pass, without the rows that have no information left.
    pub fn informed(&self, predictor: &GlmPredictor) -> Result<Informed> {
        let (stepper, width) = (&self.stepper, self.stepper.residual);
        let (_, sums) = stepper.sum(predictor, Weighting::Informed(FAINT_ABSORBED), None)?;
        let (mut moments, effects, rank) = partial_out_of_some(stepper.executor, sums)?;
        moments
            .whole_sizes
            .iter_mut()
            .zip(&self.sizes)
            .for_each(|(size, own)| *size = size.max(*own));
        let basis = Basis::new(&moments, self.columns.clone());
        let relation = NullSpaceProbe::of_aliases(width, &basis.aliases).map(|probe| {
            let mut tables = stepper.design.effects_on(&probe.0);
            tables
                .iter_mut()
                .zip(&effects.tables)
                .for_each(|(own, more)| add_all(own, &probe.0.of_effects(more, width)));
            (probe, tables)
        });
        Ok(Informed { rank: rank + basis.rank() as u64, drift: effects.drift, relation })
    }
}
