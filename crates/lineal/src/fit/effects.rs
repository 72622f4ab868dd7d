//! Absorbed and random effects, as predictions and residuals need them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Fit;
use crate::base::Result;
use crate::design::{Block, Design, EffectTable};
use crate::estimate::{AbsorbedEffects, RandomEffects, Varying};
use crate::moments::Measured;
use crate::pass::Executor;
use crate::source::Levels;

/// The fitted effects, ready to be added to the fixed part of a prediction.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GroupEffects {
    pub(super) absorbed: Option<AbsorbedEffects>,
    pub(super) random: Vec<Lookup>,
}

/// One factor's random effects. They are found by name, so that a new group can stay in a block.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lookup {
    pub factor: usize,
    /// The numbers that the effects multiply.
    pub numbers: Vec<usize>,
    pub levels: Levels,
    /// By level, by number.
    pub effects: Vec<f64>,
}

impl Lookup {
    fn rows<'a>(&'a self, block: &'a Block<'_>) -> impl Iterator<Item = Option<&'a [f64]>> {
        let names = block.levels(self.factor);
        block.factors[self.factor].iter().map(|&code| {
            let level = self.levels.find(names.name(code))? as usize;
            self.effects.chunks_exact(self.numbers.len().max(1)).nth(level)
        })
    }

    fn add(&self, block: &Block<'_>, values: &mut [f64]) {
        for (row, effects) in self.rows(block).enumerate() {
            for (effect, &number) in effects.into_iter().flatten().zip(&self.numbers) {
                values[row] += effect * block.numbers[number][row];
            }
        }
    }
}

impl GroupEffects {
    /// Adds the numbers that it needs to `rows`, a design for the rows to be predicted.
    pub fn new(fit: &Fit, rows: &mut Design) -> Self {
        let design = &fit.design;
        let lookup = |(varying, fitted): (Varying, &RandomEffects)| {
            let number = |&column: &usize| {
                let term = &design.terms[design.columns[column].term];
                let formula = design.formulas_of(term).swap_remove(column - term.columns.start);
                rows.frame.number(&term.name, formula)
            };
            Lookup {
                factor: varying.factor,
                numbers: varying.columns.iter().map(number).collect(),
                levels: fitted.effects.iter().map(|effect| &effect.level).collect(),
                effects: fitted.effects.iter().flat_map(|of| &of.estimates).copied().collect(),
            }
        };
        let fitted = fit.hierarchy.iter().flat_map(|hierarchy| &hierarchy.random_effects);
        let random = Varying::of(design).into_iter().zip(fitted).map(lookup).collect();
        Self { absorbed: fit.model.absorbed.clone(), random }
    }

    /// The moments of a hierarchical fit's rows, with the groups' effects taken from the response.
    /// Least squares on those gives the fit's own coefficients and residuals.
    pub fn removed(fit: &Fit, executor: &Executor<'_>, whole: &Measured) -> Result<Measured> {
        let (mut design, mut tables) = (Design::clone(&whole.design), Vec::new());
        for Lookup { factor, numbers, levels, effects } in Self::new(fit, &mut design).random {
            for part in design.frame.ancestry(factor) {
                design.frame.factors[part].levels = Some(whole.levels[part].clone());
            }
            tables.extend(numbers.iter().enumerate().map(|(index, &multiplier)| {
                let effect = |name| {
                    levels.find(name).map_or(0.0, |at| effects[at as usize * numbers.len() + index])
                };
                let effects = Arc::new(whole.levels[factor].names().map(effect).collect());
                EffectTable { factor, multiplier, effects }
            }));
        }
        let response = design.responses[0].term;
        design.remove_effects(response..response + 1, tables);
        Measured::new(executor, design)
    }

    /// Whether a fit from a file has effects that suit its design.
    pub fn are_whole(fit: &Fit) -> bool {
        let fitted = || fit.hierarchy.iter().flat_map(|hierarchy| &hierarchy.random_effects);
        let sizes = Varying::of(&fit.design).into_iter().map(|varying| varying.columns.len());
        let absorbed = fit.model.absorbed.as_ref();
        absorbed.map_or(!fit.design.absorbs(), |effects| effects.fits(&fit.design))
            && sizes.eq(fitted().map(|of| of.components.len()))
            && fitted()
                .all(|of| of.effects.iter().all(|at| at.estimates.len() == of.components.len()))
    }

    /// Adds each row's effects to `values`. Returns how many rows it blanked as not estimable.
    pub fn add(&self, design: &Design, block: &Block<'_>, values: &mut [f64]) -> u64 {
        self.random.iter().for_each(|lookup| lookup.add(block, values));
        self.absorbed.as_ref().map_or(0, |absorbed| absorbed.add(design, block, values))
    }

    /// Adds just one factor's effects, with those of its slopes.
    pub fn add_of(&self, factor: usize, design: &Design, block: &Block<'_>, values: &mut [f64]) {
        self.random.iter().filter(|of| of.factor == factor).for_each(|of| of.add(block, values));
        let sets = self.absorbed.iter().flat_map(|of| &of.effects).zip(design.absorbed.sets());
        for (table, (_, multiplier)) in
            sets.filter(|(_, set)| design.absorbed.factors[set.0] == factor)
        {
            let rows = block.factors[factor].iter().zip(block.numbers[multiplier]);
            values
                .iter_mut()
                .zip(rows)
                .for_each(|(sum, (&code, by))| *sum += table[code as usize] * by);
        }
    }

    /// How many rows are in a group whose random effects the fit never saw.
    pub fn count_new(&self, block: &Block<'_>) -> u64 {
        let mut is_new = vec![false; if self.random.is_empty() { 0 } else { block.len() }];
        for lookup in &self.random {
            is_new.iter_mut().zip(lookup.rows(block)).for_each(|(is, of)| *is |= of.is_none());
        }
        is_new.into_iter().map(u64::from).sum()
    }
}
