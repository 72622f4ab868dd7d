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
    /// from the moments, but keep their deviance and their scores, as they bore on the other estimates.
    pub(super) fn flat(
        &self,
        predictor: &GlmPredictor,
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
        let typical = self.typical(at);
        let informed =
            self.stepper.run(predictor, Weighting::Informed(FAINT * typical.min(1.0)), None)?;
        let (aliases, width) =
            (Basis::new(&informed.moments, self.columns.clone()).aliases, self.stepper.residual);
        let rows = NullSpaceProbe::of_aliases(width, &aliases).filter(|_| aliases.len() > before);
        let Some(rows) = rows else { return Ok(None) };
        let without = GlmPredictor { separated: Some(rows.clone()), ..predictor.clone() };
        let rest = self.stepper.run(&without, Weighting::Expected, None)?;
        (at.moments, at.totals.separated) = (rest.moments, rest.totals.separated);
        let direction = known.map_or(vec![0.0; width], |known| known.direction.clone());
        Ok(Some(Separated { rows, aliases, direction, is_flat: true }))
    }

    /// With absorbed effects, separated rows are followed until their means are next to nothing, and
    /// the columns that then seem to be determined are those without a finite estimate. If the fit
    /// has not settled, some such rows are still on their way.
    pub(super) fn separated_with_effects(
        &self,
        at: &mut Weighted,
        is_settled: bool,
    ) -> Option<Separated> {
        if !is_settled {
            let unit = self.typical(at).min(1.0).sqrt();
            let sizes = at.moments.whole_sizes.iter_mut().zip(&self.lengths);
            sizes.for_each(|(size, length)| *size = size.max(1e9 * unit * length));
        }
        let (aliases, width) =
            (Basis::new(&at.moments, self.columns.clone()).aliases, self.stepper.residual);
        let rows = NullSpaceProbe::of_aliases(width, &aliases)
            .filter(|_| aliases.len() > self.aliased(None));
        if !is_settled || rows.is_some() {
            at.totals.separated = at.totals.faint;
        }
        Some(Separated { rows: rows?, aliases, direction: vec![0.0; width], is_flat: false })
    }
}
