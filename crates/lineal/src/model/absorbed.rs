//! Absorbed fixed effects: `y ~ x | firm + year`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::fit::r_squared;
use super::{Fit, linear};
use crate::design::{Block, Design, Line};
use crate::inference::Blind;
use crate::moments::{Demeaned, Measured, demean};
use crate::numeric::{BLOCK_ROWS, Double, finite};
use crate::solve::Effects;
use crate::{Executor, Formula, Options, Result, words};

/// What a fit reports of its absorbed effects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Absorption {
    /// The absorbed factors.
    pub absorbed: Vec<AbsorbedFactor>,
    /// The share that the predictors explain of what the effects leave.
    pub r_squared_within: Option<f64>,
    /// How many rows were dropped for being alone in a level.
    pub singletons_dropped: u64,
}

/// One absorbed factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AbsorbedFactor {
    /// Its name.
    pub factor: String,
    /// How many levels it has in the rows fitted.
    pub levels: u64,
}

/// A value for each level of each absorbed factor.
type ByLevel = Vec<Vec<f64>>;

/// What prediction needs of the effects.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AbsorbedEffects {
    effects: ByLevel,
    /// See [`Effects::drift`].
    drift: Option<ByLevel>,
    /// A combination of the columns, with the effects that it equals in every fitted row.
    relation: Option<(Blind, ByLevel)>,
}

pub(super) fn fit(
    executor: &Executor<'_>,
    formula: &Formula,
    design: Design,
    options: &Options,
) -> Result<Fit> {
    let executor = &executor.caching();
    let Demeaned { plain, whole, within, drift } = demean(executor, design)?;
    let within = Arc::new(within);
    let mut fit = linear::least_squares(executor, formula, &within, options)?;
    describe(&mut fit, &whole, &within);
    if drift.is_some() {
        let message = "Some absorbed levels share no rows with the others, or repeat them. Every level is counted, so the degrees of freedom are on the low side.";
        fit.note("redundant_levels", message);
    }
    let residuals = fit.model.line.subtracted_from(within.design.response_column());
    let relation = fit.model.unestimable.clone().map(|blind| {
        let effects = effects_on(&within.design, &blind.0);
        (blind, effects)
    });
    let effects =
        AbsorbedEffects { effects: effects_on(&within.design, &residuals), drift, relation };
    (fit.model.absorbed, fit.design) = (Some(effects), plain.into());
    Ok(fit)
}

/// The effects on a line of the columns, from those on each column.
fn effects_on(design: &Design, line: &Line) -> ByLevel {
    let within = &design.frame.within;
    let on_line = |row: &[f64]| row.iter().zip(&line.slopes[1..]).map(|(a, b)| a * b).sum();
    let tables = within.tables.iter().map(|table| table.effects.chunks_exact(within.numbers.len()));
    tables.map(|rows| rows.map(on_line).collect()).collect()
}

/// Turns the measures of the demeaned fit into those of the whole model.
fn describe(fit: &mut Fit, whole: &Measured, within: &Measured) {
    let (design, tally) = (&within.design, &within.tally);
    let factor = |&factor: &usize| AbsorbedFactor {
        factor: design.frame.factors[factor].name.clone(),
        levels: design.frame.levels(factor).len() as u64,
    };
    let singletons = tally.wanted() - tally.used - tally.incomplete - tally.zero_weight;
    let (n, response) = (fit.n as f64, design.response_column());
    let summary = &mut fit.summary;
    let varies = within.moments.length(response) > 1e-15 * within.moments.size(response);
    summary.absorption = Some(Absorption {
        absorbed: design.absorbed.factors.iter().map(factor).collect(),
        r_squared_within: summary.r_squared.filter(|_| varies),
        singletons_dropped: singletons,
    });
    let residual = Double::from(summary.rmse.unwrap_or(f64::NAN) * n.sqrt());
    summary.r_squared = r_squared(residual, whole.moments.centered_length(response))
        .filter(|_| !whole.moments.is_constant(response));
    let adjusted =
        |share: f64| finite(1.0 - (1.0 - share) * (n - 1.0) / summary.df_residual as f64);
    summary.adj_r_squared = summary.r_squared.and_then(adjusted);
    if singletons > 0 {
        let message = format!(
            "Dropped {}: a row that is alone in an absorbed level says nothing about the slopes.",
            words::counted(singletons, "singleton")
        );
        fit.note("singletons_dropped", message);
    }
}

impl AbsorbedEffects {
    /// Whether it suits a design, as one from a damaged file might not.
    pub fn fits(&self, design: &Design) -> bool {
        let levels = || design.absorbed.factors.iter().map(|&of| design.frame.levels(of).len());
        let (relation, width) = (self.relation.as_ref(), design.predictors().end);
        let tables = [Some(&self.effects), self.drift.as_ref(), relation.map(|(_, of)| of)];
        tables.into_iter().flatten().all(|tables| tables.iter().map(Vec::len).eq(levels()))
            && relation.is_none_or(|(Blind(line), _)| {
                [&line.origin, &line.slopes].map(Vec::len) == [width; 2]
            })
    }

    /// Adds each row's effects to `values`. Puts NaN where the fit does not determine the sum, and
    /// returns how many such rows there are.
    pub fn add(&self, design: &Design, block: &Block<'_>, values: &mut [f64]) -> u64 {
        let add = |tables: &ByLevel, totals: &mut [f64], each: fn(f64) -> f64| {
            for (table, &factor) in tables.iter().zip(&design.absorbed.factors) {
                for (total, &code) in totals.iter_mut().zip(block.factors[factor]) {
                    *total += each(table[code as usize]);
                }
            }
        };
        add(&self.effects, values, |effect| effect);
        let [mut drifts, mut gaps, mut sizes] = [[0.0; BLOCK_ROWS]; 3];
        self.drift.iter().for_each(|drift| add(drift, &mut drifts, |effect| effect));
        if let Some((Blind(line), effects)) = &self.relation {
            line.evaluate(design, block, &mut gaps);
            line.size(design, block, &mut sizes);
            add(effects, &mut gaps, |effect| -effect);
            add(effects, &mut sizes, f64::abs);
        }
        // A relation has a size of about 1, of which the effects' own error is a small share.
        let is_hidden = |&row: &usize| {
            drifts[row].abs() > Effects::NO_DRIFT || gaps[row].abs() > 1e-9 * sizes[row] + 1e-12
        };
        (0..block.len()).filter(is_hidden).map(|row| values[row] = f64::NAN).count() as u64
    }
}
