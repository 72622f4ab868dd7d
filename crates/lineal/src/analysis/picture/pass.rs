//! The one pass that gathers all of a fit's pictures.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::calibration::Calibration;
use super::cloud::Point;
use super::effect::Group;
use super::grid::{Gathered, Grid, Sampling};
use super::normal::Quantiles;
use crate::analysis::effects::{Sampled, Sampler};
use crate::base::{BLOCK_ROWS, Result};
use crate::design::Block;
use crate::fit::{Residuals, RowValues};
use crate::pass::{Pass, Recode};
use crate::source::RowId;

/// How many rows are labelled for their residuals, and how many for their influence.
const LABELLED: [usize; 2] = [3, 5];

/// What one grid has on its axes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum View {
    /// The number that is the response, against the one predictor or else the fitted values.
    Fit(usize, Option<Group>),
    Residuals,
    Scale,
    Leverage,
    /// Against the number that is the time.
    Time(usize),
    /// For each part, how many rows were used before it.
    Order(Vec<u64>),
    Effect(Group),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PicturePass {
    pub(super) residuals: Residuals,
    /// What standardises a residual, in a model whose rows have no leverage.
    pub(super) plain_spread: Option<f64>,
    pub(super) views: Vec<View>,
    pub(super) grids: Vec<Grid>,
    pub(super) sampling: Sampling,
    pub(super) wants_quantiles: bool,
    pub(super) wants_calibration: bool,
    pub(super) sampler: Option<Sampler>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Drawn {
    pub(super) gathered: Vec<Gathered>,
    pub(super) quantiles: Quantiles,
    pub(super) calibration: Calibration,
    pub(super) sampled: Sampled,
    /// How many rows of this part have been folded.
    rows: u64,
    /// The rows with the largest residuals, and those with the most influence.
    pub(super) notable: [Vec<Notable>; 2],
}

impl AsRef<[Gathered]> for Drawn {
    fn as_ref(&self) -> &[Gathered] {
        &self.gathered
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Notable {
    pub score: f64,
    pub id: RowId,
    pub standardized: f64,
    /// Where it lies in each view.
    pub places: Vec<Point>,
}

fn keep_highest(rows: &mut Vec<Notable>, most: usize) {
    rows.sort_by(|a, b| {
        b.score.partial_cmp(&a.score).unwrap_or(Ordering::Equal).then(a.id.cmp(&b.id))
    });
    rows.truncate(most);
}

impl PicturePass {
    /// Folds a block whose rows' values are known.
    pub fn add(&self, state: &mut Drawn, block: &Block<'_>, values: RowValues) {
        let responses = self.residuals.design.responses_in(block);
        if let Some(sampler) = &self.sampler {
            sampler.add(&mut state.sampled, (block, state.rows), [responses, &values.residual]);
        }
        if self.wants_calibration {
            state.calibration.add(&values.fitted, responses, block.weights_or_ones());
        }
        let (rows, values, chosen) =
            (block.len(), self.adjusted(block, values), self.sampling.choose(block));
        let mut candidates = self.candidates(state, block, &values);
        let (x, y) = (&mut [0.0; BLOCK_ROWS][..rows], &mut [0.0; BLOCK_ROWS][..rows]);
        for ((view, grid), gathered) in self.views.iter().zip(&self.grids).zip(&mut state.gathered)
        {
            self.fill(view, (block, state.rows), &values, x, y);
            grid.add(gathered, [x, y], &chosen);
            for (row, notable) in candidates.iter_mut().flatten() {
                notable.places.push([x[*row], y[*row]]);
            }
        }
        for ((notable, more), most) in state.notable.iter_mut().zip(candidates).zip(LABELLED) {
            notable.extend(more.into_iter().map(|(_, notable)| notable));
            keep_highest(notable, most);
        }
        state.rows += rows as u64;
        if self.wants_quantiles {
            state.quantiles.add(&values.standardized[..rows], self.sampling);
        }
    }

    fn adjusted(&self, block: &Block<'_>, mut values: RowValues) -> RowValues {
        if let Some(predictor) = &self.residuals.predictor {
            // Only on the link's scale do the terms' parts and the residual add up.
            values.residual = predictor.evaluate(&self.residuals.design, block).working_residuals();
        }
        if let Some(spread) = self.plain_spread {
            for row in 0..block.len() {
                let weight = block.weights.map_or(1.0, |weights| weights[row]);
                values.standardized[row] = values.residual[row] * weight.sqrt() / spread;
            }
        }
        values
    }

    fn fill(
        &self,
        view: &View,
        (block, before): (&Block<'_>, u64),
        values: &RowValues,
        x: &mut [f64],
        y: &mut [f64],
    ) {
        fn set(out: &mut [f64], from: &[f64], function: impl Fn(f64) -> f64) {
            out.iter_mut().zip(from).for_each(|(out, &value)| *out = function(value));
        }
        // A generalised model's residuals differ in spread by design, until they are standardised.
        let is_reweighted = self.residuals.predictor.is_some();
        let residuals = if is_reweighted { &values.standardized } else { &values.residual };
        set(x, &values.fitted, |fitted| fitted);
        match view {
            View::Fit(response, group) => {
                group.iter().for_each(|group| group.evaluate(block, x, y));
                y.copy_from_slice(block.numbers[*response]);
            }
            View::Residuals => set(y, residuals, |residual| residual),
            View::Time(time) => {
                x.copy_from_slice(block.numbers[*time]);
                set(y, residuals, |residual| residual);
            }
            View::Order(starts) => {
                let first =
                    starts.get(block.id(0).part as usize).map_or(0, |start| start + before + 1);
                x.iter_mut().zip(0..).for_each(|(x, row)| *x = first as f64 + f64::from(row));
                set(y, residuals, |residual| residual);
            }
            View::Scale => set(y, &values.standardized, |value| value.abs().sqrt()),
            View::Leverage => {
                match self.sampling.keeps_all() {
                    true => set(x, &values.leverage, |leverage| leverage),
                    false => set(x, &values.leverage, |leverage| {
                        f64::from((leverage as f32).log2()) * std::f64::consts::LOG10_2
                    }),
                }
                set(y, &values.standardized, |value| value);
            }
            View::Effect(group) => {
                group.evaluate(block, x, y);
                y.iter_mut().zip(&values.residual).for_each(|(part, residual)| *part += residual);
            }
        }
    }

    /// The rows of this block that beat the notable ones so far.
    fn candidates(
        &self,
        state: &Drawn,
        block: &Block<'_>,
        values: &RowValues,
    ) -> [Vec<(usize, Notable)>; 2] {
        let score = |kind: usize, row: usize| match kind {
            0 => values.standardized[row].abs(),
            _ if self.plain_spread.is_some() => f64::NAN,
            _ => self.residuals.cooks_distance(values.standardized[row], values.leverage[row]),
        };
        [0, 1].map(|kind| {
            let most = LABELLED[kind];
            let least = state.notable[kind].get(most - 1).map_or(0.0, |row| row.score);
            let scores = (0..block.len()).map(|row| (row, score(kind, row)));
            let mut rows: Vec<_> = scores.filter(|(_, score)| *score > least).collect();
            if rows.len() > most {
                rows.select_nth_unstable_by(most, |a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
                rows.truncate(most);
            }
            let notable = |(row, score): (usize, f64)| {
                let (standardized, places) =
                    (values.standardized[row], Vec::with_capacity(self.views.len()));
                (row, Notable { score, id: block.id(row), standardized, places })
            };
            rows.into_iter().map(notable).collect()
        })
    }
}

impl Pass for PicturePass {
    type State = Drawn;

    fn start(&self) -> Drawn {
        let gathered = vec![Gathered::default(); self.grids.len()];
        let sampled = self.sampler.as_ref().map(Sampler::start).unwrap_or_default();
        let (quantiles, calibration, notable) = Default::default();
        Drawn { gathered, quantiles, calibration, sampled, rows: 0, notable }
    }

    fn fold(&self, state: &mut Drawn, block: &Block<'_>) -> Result<()> {
        self.add(state, block, self.residuals.evaluate(block));
        Ok(())
    }

    fn merge(&self, state: &mut Drawn, later: Drawn, _: &Recode<'_>) -> Result<()> {
        for ((grid, gathered), more) in
            self.grids.iter().zip(&mut state.gathered).zip(later.gathered)
        {
            grid.merge(gathered, more);
        }
        for ((notable, more), most) in state.notable.iter_mut().zip(later.notable).zip(LABELLED) {
            notable.extend(more);
            keep_highest(notable, most);
        }
        state.quantiles.merge(later.quantiles);
        state.calibration.merge(&later.calibration);
        if let Some(sampler) = &self.sampler {
            sampler.merge(&mut state.sampled, later.sampled);
        }
        Ok(())
    }
}
