//! Directions in which the likelihood has a maximum, but is too flat for the data to place it.
//!
//! A small level whose rows all lie far in a link's tails is one. Such rows carry no information,
//! so the flat directions are the relations among the columns that hold on all the other rows.

use super::step::{FAINT, Weighted, Weighting};
use super::{Reweighting, Separated};
use crate::base::Result;
use crate::loss::GlmPredictor;
use crate::moments::{Basis, NullSpaceProbe};

/// A standard error under this many times one over its column's length rules out a flat direction.
const WEAK: f64 = 1e3;

impl Reweighting<'_> {
    /// Any such directions at a minimum, with those `known` to separate. Their rows are then taken
    /// from the moments, but stay in the totals, as they bore on the other estimates.
    pub(super) fn flat(
        &self,
        predictor: &mut GlmPredictor,
        at: &mut Weighted,
        known: Option<&Separated>,
    ) -> Result<Option<Separated>> {
        if !predictor.loss.shape().can_separate() || at.totals.faint == at.totals.separated {
            return Ok(None);
        }
        let (weighted, before) =
            (Basis::new(&at.moments, self.columns.clone()), self.aliased(known));
        let is_weak = |(error, length): (&f64, &f64)| error * length > WEAK;
        if weighted.aliases.len() == before
            && !weighted.unit_errors().iter().zip(&self.lengths).any(is_weak)
        {
            return Ok(None);
        }
        let typical = at.moments.weight() / (self.mean_weight * at.moments.n as f64);
        let informed =
            self.stepper.run(predictor, Weighting::Informed(FAINT * typical.min(1.0)), None)?;
        let (aliases, width) =
            (Basis::new(&informed.moments, self.columns.clone()).aliases, self.stepper.residual);
        let rows = NullSpaceProbe::of_aliases(width, &aliases).filter(|_| aliases.len() > before);
        let Some(rows) = rows else { return Ok(None) };
        predictor.separated = Some(rows.clone());
        let rest = self.stepper.run(predictor, Weighting::Expected, None)?;
        (at.moments, at.totals.separated) = (rest.moments, rest.totals.separated);
        let direction = known.map_or(vec![0.0; width], |known| known.direction.clone());
        Ok(Some(Separated { rows, aliases, direction, is_flat: true }))
    }
}
