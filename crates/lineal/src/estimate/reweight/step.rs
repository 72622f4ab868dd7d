//! One iteration: the deviance at some coefficients, and the moments that give the next step.

use std::array::from_fn;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, Result, Span, dot, vectorized};
use crate::design::{Block, Design, Frame};
use crate::loss::{Coefficients, Derivatives, GlmPredictor};
use crate::moments::{LevelSums, Measured, Moments, MomentsPass, RowSums};
use crate::pass::{Executor, Pass, Recode};
use crate::prepare::{Partialled, groupings, partial_out, sparing_clusters};

/// What the rows are weighted by.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Weighting {
    /// The information where each row is nearly fitted, whatever the coefficients.
    Start,
    /// The curvature of the likelihood, for Newton's steps.
    Observed,
    /// The same, raised where a row's own step would be longer than [`LONGEST_STEP`]. Otherwise one
    /// small level, whose means are far too low, would shorten the step for all.
    Damped,
    /// Its expectation, for the covariance.
    Expected,
    /// How far the curvature is below zero, which the information leaves out.
    Concave,
    /// Their own weights, or nothing if the last step took them further than this toward a bound.
    Unmoved(f64),
    /// Their own weights, or nothing if they have less information than this for a weight of 1.
    Informed(f64),
}

/// A row with less information than this has a mean within about as much of a bound.
pub(super) const FAINT: f64 = 1e-9;

/// The same under absorbed effects, where separated rows are not followed as far.
pub(super) const FAINT_ABSORBED: f64 = 1e-6;
const LONGEST_STEP: f64 = 3.0;
/// Absorbed effects cannot be solved for if some counts' weights are under this share of the greatest.
const LIGHTEST: f64 = 1e-18;

/// The predictors and the working residual, whose weighted regression is a step.
pub(super) struct Stepper<'a> {
    pub executor: &'a Executor<'a>,
    /// Without the working residual, which the pass supplies.
    frame: Frame,
    pub design: Arc<Design>,
    /// The column of the working residual.
    pub residual: usize,
    /// The least working weight, for a weight of 1.
    floor: f64,
}

/// Sums over the rows. Those of squares include the weights.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub deviance: f64,
    /// The sum of the squared Pearson residuals.
    pub pearson: f64,
    /// The sum of the squared differences between the response and its mean.
    pub squares: f64,
    /// The size of the linear predictor, against which a step may be mere rounding.
    pub size: f64,
    /// How many rows are separated, and how many were left out by [`Weighting::Unmoved`].
    pub separated: u64,
    pub moved: u64,
    /// How many have [`FAINT`] information. Only [`Weighting::Expected`] counts them.
    pub faint: u64,
    /// The furthest that the last step took any row toward the bound at which its response lies,
    /// and the furthest that it took one any other way.
    pub toward: f64,
    pub against: f64,
}

/// What one pass finds at some coefficients.
pub(super) struct Weighted {
    pub totals: Totals,
    /// Less any absorbed effects.
    pub moments: Moments,
    pub effects: Partialled,
    /// What they explain of the working residual's sum of squares.
    pub absorbed: f64,
}

impl<'a> Stepper<'a> {
    /// For a model of the design's columns before `end`.
    pub fn new(executor: &'a Executor<'a>, original: &Measured, end: usize) -> Result<Self> {
        let mut design = original.design.before(end);
        let floor = if design.absorbs() {
            LIGHTEST * original.spans[design.responses[0].number].max
        } else {
            0.0
        };
        if design.absorbs() {
            design.spell_out()?;
            design = sparing_clusters(&design);
            design.clusters.clear();
        }
        let (frame, residual) = (design.frame.clone(), design.add_supplied("the working residual"));
        design.lay_out()?;
        Ok(Self {
            executor,
            frame,
            residual: design.column_of(residual),
            design: design.into(),
            floor,
        })
    }

    /// `last` is the step that led to this predictor, if its effect on the rows is wanted.
    pub fn run(
        &self,
        predictor: &GlmPredictor,
        weighting: Weighting,
        last: Option<&Coefficients>,
    ) -> Result<Weighted> {
        self.solve(self.sum(predictor, weighting, last)?)
    }

    /// The pass alone, which tells whether the effects are worth solving for.
    pub fn sum(
        &self,
        predictor: &GlmPredictor,
        weighting: Weighting,
        last: Option<&Coefficients>,
    ) -> Result<(Totals, LevelSums)> {
        let (design, predictor, last) = (self.design.clone(), predictor.clone(), last.cloned());
        let moments = MomentsPass::new(&design, &groupings(&design));
        let floor = if predictor.loss.shape().can_separate() { self.floor } else { 0.0 };
        let pass = StepPass { design, moments, predictor, weighting, last, floor };
        let (totals, folded) = self.executor.run(&self.frame, &pass)?.split();
        Ok((totals, pass.moments.finish(pass.design, folded, self.executor.threads())))
    }

    pub fn solve(&self, (totals, sums): (Totals, LevelSums)) -> Result<Weighted> {
        let squares = |of: &Moments| of.get(self.residual, self.residual);
        let whole = squares(&sums.measured.moments);
        let (moments, effects) = partial_out(self.executor, sums)?;
        Ok(Weighted { totals, absorbed: (whole - squares(&moments)).value(), moments, effects })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StepPass {
    design: Arc<Design>,
    moments: MomentsPass,
    predictor: GlmPredictor,
    weighting: Weighting,
    last: Option<Coefficients>,
    floor: f64,
}

impl StepPass {
    /// How far the last step took each row toward its bound: negative if away, or if it has none.
    fn movement(&self, block: &Block<'_>, at: &Derivatives) -> [f64; BLOCK_ROWS] {
        let (mut moves, shape) = ([0.0; BLOCK_ROWS], self.predictor.loss.shape());
        let Some(last) = &self.last else { return moves };
        last.line.evaluate(&self.design, block, &mut moves);
        self.design.absorbed.add(&last.effects, block, &mut moves, |effect| effect);
        let rows = moves.iter_mut().zip(self.design.responses_in(block)).zip(&at.eta);
        vectorized!(for ((change, &y), eta) in rows {
            let side = shape.side(y);
            let signed = if side == 0.0 { -change.abs() } else { side * *change };
            // A far outlier's predictor is too large to settle to a fixed number of places.
            *change = if eta.is_nan() { 0.0 } else { signed / (1e-3 * eta.abs()).max(1.0) };
        });
        moves
    }

    fn add_totals(&self, totals: &mut Totals, block: &Block<'_>, at: &Derivatives) {
        let (rows, ys) = (block.len(), self.design.responses_in(block));
        let floor = if self.predictor.loss.shape().has_units { 0.0 } else { 1.0 };
        totals.separated += at.separated;
        totals.deviance += dot(&at.deviance[..rows], ys, |deviance, _| deviance);
        totals.size += dot(&at.information[..rows], &at.eta, |w, eta| w * (eta * eta).max(floor));
        if self.weighting == Weighting::Expected {
            let errors: Vec<f64> = ys.iter().zip(&at.mean).map(|(y, mean)| y - mean).collect();
            totals.squares +=
                dot(&errors, block.weights_or_ones(), |error, weight| weight * error * error);
            totals.pearson += dot(&at.score[..rows], &at.information, |score, information| {
                if score == 0.0 { 0.0 } else { score * (score / information) }
            });
            let (least, weights) = (
                if self.design.absorbs() { FAINT_ABSORBED } else { FAINT },
                block.weights_or_ones(),
            );
            totals.faint += block.count(|row| at.information[row] < least * weights[row]);
        }
    }
}

impl Pass for StepPass {
    type State = (Totals, RowSums);
    const JOINS_PARTS: bool = true;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Self::State {
        (Totals::default(), self.moments.start())
    }

    fn fold(&self, (totals, sums): &mut Self::State, block: &Block<'_>) -> Result<()> {
        let (design, rows, loss) = (&self.design, block.len(), self.predictor.loss);
        let (mut eta, mut residuals) = (self.predictor.eta(design, block), [0.0; BLOCK_ROWS]);
        if self.weighting == Weighting::Start {
            for (row, (&y, &w)) in
                design.responses_in(block).iter().zip(block.weights_or_ones()).enumerate()
            {
                let start = loss.start(y, w);
                (residuals[row], eta[row]) = (start - eta[row], start);
            }
        }
        let at = self.predictor.evaluate_at(eta, design, block);
        self.add_totals(totals, block, &at);
        let moves = self.movement(block, &at);
        let mut span = Span { min: -totals.against, max: totals.toward };
        span.include(&moves[..rows]);
        (totals.against, totals.toward) = (-span.min, span.max);

        let mut roots = match self.weighting {
            // Where a loss bends the wrong way, Newton's step would go uphill.
            Weighting::Observed | Weighting::Damped => vectorized!(from_fn(|row| {
                if at.curvature[row] > 0.0 { at.curvature[row] } else { at.information[row] }
            })),
            Weighting::Concave => at.curvature.map(|curvature| (-curvature).max(0.0)),
            _ => at.information,
        };
        if let Weighting::Unmoved(limit) = self.weighting {
            totals.moved += block.count(|row| moves[row] > limit);
            for (row, weight) in block.weights_or_ones().iter().enumerate() {
                let is_out = moves[row] > limit || at.eta[row].is_nan();
                roots[row] = if is_out { 0.0 } else { weight.sqrt() };
            }
        } else if let Weighting::Informed(least) = self.weighting {
            for (root, weight) in roots.iter_mut().zip(block.weights_or_ones()) {
                *root = if *root < least * weight.min(1.0) { 0.0 } else { weight.sqrt() };
            }
        } else {
            // Some weights have the response's units, and never vanish.
            let least = match self.weighting {
                _ if loss.shape().has_units => 0.0,
                Weighting::Damped => LONGEST_STEP.recip(),
                _ => 1e-16,
            };
            vectorized!(for (((root, residual), score), own) in
                roots.iter_mut().zip(&mut residuals).zip(&at.score).zip(block.weights_or_ones())
            {
                // A row that is fitted very badly keeps its pull, however flat its loss.
                let weight = root.max(least * score.abs()).max(self.floor * own);
                *residual += if weight > 0.0 { score / weight.max(f64::MIN_POSITIVE) } else { 0.0 };
                *root = weight.sqrt();
            });
        }
        let numbers = [&block.numbers[..], &[&residuals[..rows]]].concat();
        self.moments.add(sums, &numbers, &block.factors, [Some(&roots[..rows]), block.counts]);
        Ok(())
    }

    fn merge(
        &self,
        state: &mut Self::State,
        later: Self::State,
        recode: &Recode<'_>,
    ) -> Result<()> {
        let ((totals, sums), (more, more_sums)) = (state, later);
        totals.deviance += more.deviance;
        totals.pearson += more.pearson;
        totals.squares += more.squares;
        totals.size += more.size;
        totals.separated += more.separated;
        totals.moved += more.moved;
        totals.faint += more.faint;
        totals.toward = totals.toward.max(more.toward);
        totals.against = totals.against.max(more.against);
        self.moments.merge(sums, more_sums, recode)
    }
}
