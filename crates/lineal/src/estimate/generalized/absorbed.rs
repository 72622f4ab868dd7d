//! Absorbed effects in a generalised model.
//!
//! The columns are demeaned once under the rows' own weights, which shows what the effects determine
//! and keeps the steps well conditioned. Each step then absorbs again under its own weights.

use std::sync::Arc;

use crate::base::{Note, Result, add_all, note, words};
use crate::design::{Absorbed, Design};
use crate::estimate::Estimates;
use crate::estimate::absorbed::{AbsorbedEffects, Absorption};
use crate::estimate::reweight::{Informed, Minimum};
use crate::loss::{Coefficients, Family};
use crate::moments::Measured;
use crate::pass::Executor;
use crate::prepare::{Demeaned, demean, keep_levels_with_counts};

/// What is kept of the demeaning until the fit is done.
pub(super) struct Absorbing {
    plain: Design,
    /// The same rows, as a model without the effects.
    pub whole: Measured,
    drift: Option<Vec<Vec<f64>>>,
    is_rank_exact: bool,
    /// How many rows were dropped as singletons. The rest were in levels with nothing to count.
    singletons: u64,
}

impl Absorbing {
    /// With the moments of the demeaned columns.
    pub fn new(
        executor: &Executor<'_>,
        mut design: Design,
        family: Family,
    ) -> Result<(Self, Measured)> {
        let counted = |design: &mut Design| {
            family.is_of_counts().then(|| keep_levels_with_counts(executor, design)).transpose()
        };
        let (mut rows, mut singletons) = (counted(&mut design)?, 0);
        loop {
            let Demeaned { plain, mut whole, within, drift, is_rank_exact } =
                demean(executor, design.clone())?;
            let used = within.tally.used;
            let dropped = rows.map_or(within.tally.ungrouped(), |rows| rows - used);
            singletons += dropped;
            for &factor in &design.absorbed.factors {
                design.frame.factors[factor].levels.clone_from(&plain.frame.factors[factor].levels);
            }
            // A singleton may have been its level's only count.
            rows = if dropped > 0 { counted(&mut design)? } else { None };
            if rows.is_none_or(|rows| rows == used) {
                let without = Arc::make_mut(&mut whole.design);
                without.absorbed = Absorbed::default();
                // The copies by which the levels were summed.
                without.frame.factors.truncate(plain.frame.factors.len());
                return Ok((Self { plain, whole, drift, is_rank_exact, singletons }, within));
            }
        }
    }

    /// Demeans the columns under the fitted information, as the errors need, and moves the effects to suit.
    pub fn recenter(design: &mut Design, best: &mut Minimum) {
        let Coefficients { line, effects } = &mut best.predictor.coefficients;
        let (width, slopes) = (design.frame.within.numbers.len(), design.predictors().len());
        let tables = design.frame.within.tables.iter_mut().zip(&best.effects.tables);
        for ((table, more), effects) in tables.zip(effects) {
            for (own, more) in Arc::make_mut(&mut table.effects)
                .chunks_exact_mut(width)
                .zip(more.chunks_exact(slopes + 1))
            {
                add_all(own, &more[..slopes]);
            }
            effects
                .iter_mut()
                .zip(line.of_effects(more, slopes + 1))
                .for_each(|(own, more)| *own += more);
        }
        best.effects.describe(&mut design.absorbed);
    }

    /// Adds the effects, as the plain columns need them, and the notes on them.
    pub fn finish(
        self,
        mut fit: Estimates,
        best: &Minimum,
        informed: Option<Informed>,
    ) -> Estimates {
        let design = &fit.measured.design;
        let effects = best.predictor.coefficients.on_plain_columns(design).effects;
        let effects = match informed {
            Some(Informed { drift, relation, .. }) => AbsorbedEffects { effects, drift, relation },
            None => AbsorbedEffects::new(design, &fit.solution.aliases, effects, self.drift),
        };
        let empty = fit.measured.tally.ungrouped() - self.singletons;
        let absorption = Absorption {
            singletons_dropped: self.singletons,
            empty_dropped: empty,
            ..Absorption::new(&fit.measured)
        };
        let (name, rows) = (&design.responses[0].name, |rows| words::counted(rows, "row"));
        let on_empty = (empty > 0).then(|| note!(EmptyLevels, "Dropped {} in absorbed levels where `{name}` is always 0: they say nothing about the slopes.", rows(empty)));
        let on_separated: Option<Note> = (best.separated.is_none() && best.totals.separated > 0).then(|| {
            note!(Separation, "Separation: the absorbed effects predict `{name}` perfectly in {}. The estimates are those of the remaining rows.", rows(best.totals.separated))
        });
        fit.extras.notes.extend(
            on_empty.into_iter().chain(absorption.notes(self.is_rank_exact)).chain(on_separated),
        );
        fit.extras.absorbed = Some((absorption, effects, self.plain));
        fit
    }
}
