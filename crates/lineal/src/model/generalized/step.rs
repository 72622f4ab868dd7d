//! One iteration: the deviance at some coefficients, and the moments that give the next step.

use serde::{Deserialize, Serialize};

use super::curve::{Curve, Evaluated, responses, weights};
use crate::design::{Block, CONSTANT, Design, Expr, Line};
use crate::moments::{Moments, Plan, Sums};
use crate::numeric::{BLOCK_ROWS, dot, vectorized};
use crate::pass::{Pass, Recode};
use crate::{Executor, Result};

/// What the rows are weighted by.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Weighting {
    /// The information where each row is nearly fitted, whatever the coefficients.
    Start,
    /// The curvature of the likelihood, for Newton's steps.
    Observed,
    /// Its expectation, for the covariance.
    Expected,
    /// Their own weights, or nothing if the last step took them further than this toward a bound.
    Unmoved(f64),
}

/// The predictors and the working residual, whose weighted regression is a step.
pub(super) struct Stepper<'a> {
    executor: &'a Executor<'a>,
    original: &'a Design,
    pub design: Design,
    /// The column of the working residual.
    pub residual: usize,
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
    pub certain: u64,
    pub moved: u64,
    /// The furthest that the last step took any row toward the bound at which its response lies,
    /// and the furthest that it took one any other way.
    pub toward: f64,
    pub against: f64,
}

impl<'a> Stepper<'a> {
    /// For a model of the design's columns before `end`.
    pub fn new(executor: &'a Executor<'a>, original: &'a Design, end: usize) -> Result<Self> {
        let mut design = original.before(end);
        // No expression equals this one, so it becomes the last number.
        design.add_extra("the working residual", Expr::Constant(f64::NAN));
        design.lay_out()?;
        Ok(Self { executor, original, design, residual: end.max(CONSTANT + 1) })
    }

    /// `last` is the step that led to this curve, if its effect on the rows is wanted.
    pub fn run(
        &self,
        curve: &Curve,
        weighting: Weighting,
        last: Option<&Line>,
    ) -> Result<(Totals, Moments)> {
        let (design, curve, last) = (self.design.clone(), curve.clone(), last.cloned());
        let pass = StepPass { plan: Plan::new(&design), design, curve, weighting, last };
        let folded = self.executor.run(&self.original.frame, &pass)?;
        let (totals, sums) = folded.state;
        let moments = pass.plan.moments(&sums, &self.design, &folded.levels);
        Ok((totals, moments.on_threads(self.executor.threads())))
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct StepPass {
    design: Design,
    plan: Plan,
    curve: Curve,
    weighting: Weighting,
    last: Option<Line>,
}

impl StepPass {
    /// How far the last step took each row toward its bound: negative if away, or if it has none.
    fn movement(&self, block: &Block<'_>, at: &Evaluated) -> [f64; BLOCK_ROWS] {
        let (mut moves, family) = ([0.0; BLOCK_ROWS], self.curve.law.family);
        let Some(last) = &self.last else { return moves };
        last.evaluate(&self.design, block, &mut moves);
        let rows = moves.iter_mut().zip(responses(&self.design, block)).zip(&at.eta);
        vectorized(
            #[inline(always)]
            || {
                for ((change, &y), eta) in rows {
                    let side = family.side(y);
                    let signed = if side == 0.0 { -change.abs() } else { side * *change };
                    // A far outlier's predictor is too large to settle to a fixed number of places.
                    *change = if eta.is_nan() { 0.0 } else { signed / (1e-3 * eta.abs()).max(1.0) };
                }
            },
        );
        moves
    }

    fn add_totals(&self, totals: &mut Totals, block: &Block<'_>, at: &Evaluated) {
        let (rows, ys) = (block.len(), responses(&self.design, block));
        let floor = if self.curve.law.link == crate::Link::Inverse { 0.0 } else { 1.0 };
        totals.certain += at.certain;
        totals.deviance += dot(&at.deviance[..rows], ys, |deviance, _| deviance);
        totals.size += dot(&at.information[..rows], &at.eta, |w, eta| w * (eta * eta).max(floor));
        if self.weighting == Weighting::Expected {
            let errors: Vec<f64> = ys.iter().zip(&at.mean).map(|(y, mean)| y - mean).collect();
            totals.squares += dot(&errors, weights(block), |error, weight| weight * error * error);
            totals.pearson += dot(&at.score[..rows], &at.information, |score, information| {
                score * (score / information.max(f64::MIN_POSITIVE))
            });
        }
    }
}

impl Pass for StepPass {
    type State = (Totals, Sums);

    fn start(&self) -> Self::State {
        (Totals::default(), self.plan.start())
    }

    fn fold(&self, (totals, sums): &mut Self::State, block: &Block<'_>) -> Result<()> {
        let (design, rows, law) = (&self.design, block.len(), self.curve.law);
        let (mut eta, mut residuals) = (self.curve.predictor(design, block), [0.0; BLOCK_ROWS]);
        if self.weighting == Weighting::Start {
            for (row, (&y, &w)) in responses(design, block).iter().zip(weights(block)).enumerate() {
                let start = law.start(y, w);
                (residuals[row], eta[row]) = (start - eta[row], start);
            }
        }
        let at = self.curve.evaluate_at(eta, design, block);
        self.add_totals(totals, block, &at);
        let moves = self.movement(block, &at);
        let mut span = crate::numeric::Span { min: -totals.against, max: totals.toward };
        span.include(&moves[..rows]);
        (totals.against, totals.toward) = (-span.min, span.max);

        let mut roots =
            if self.weighting == Weighting::Observed { at.curvature } else { at.information };
        if let Weighting::Unmoved(limit) = self.weighting {
            for (row, weight) in weights(block).iter().enumerate() {
                totals.moved += u64::from(moves[row] > limit);
                let is_out = moves[row] > limit || at.eta[row].is_nan();
                roots[row] = if is_out { 0.0 } else { weight.sqrt() };
            }
        } else {
            // The inverse link's weights have the response's units, and never vanish.
            let least = if law.link == crate::Link::Inverse { 0.0 } else { 1e-16 };
            vectorized(
                #[inline(always)]
                || {
                    for ((root, residual), score) in
                        roots.iter_mut().zip(&mut residuals).zip(&at.score)
                    {
                        // A row that is fitted very badly keeps its pull, however flat its curve.
                        let weight = root.max(least * score.abs());
                        *residual += score / weight.max(f64::MIN_POSITIVE);
                        *root = weight.sqrt();
                    }
                },
            );
        }
        let numbers = [&block.numbers[..], &[&residuals[..rows]]].concat();
        self.plan.add(sums, &numbers, &block.factors, Some(&roots[..rows]));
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
        totals.certain += more.certain;
        totals.moved += more.moved;
        totals.toward = totals.toward.max(more.toward);
        totals.against = totals.against.max(more.against);
        self.plan.merge(sums, &more_sums, recode);
        Ok(())
    }
}
