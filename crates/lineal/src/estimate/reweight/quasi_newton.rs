//! A quick way to the minimum under a log link, where absorbed effects make Newton's steps costly.
//!
//! Limited-memory BFGS needs only the gradient, which is one sum for each level and each column.
//! It starts from the equations that the effects would have if no two factors were related. That
//! is nearly so where the levels are well linked; elsewhere it soon hands over to Newton's method.

use serde::{Deserialize, Serialize};

use super::step::{Weighted, Weighting};
use super::{Minimum, Reweighting};
use crate::base::{Result, add_all, add_scaled, dot};
use crate::design::{Block, Design, LinearCombination};
use crate::loss::{Coefficients, GlmPredictor, Loss};
use crate::moments::{Measured, Root};
use crate::pass::{Pass, Recode};

/// With fewer rows there is little to save.
const LEAST_ROWS: u64 = 20_000;
const MOST_PASSES: usize = 30;
/// After so many passes, it goes on only while three more shrink the step that is left by this factor.
const FIRST_PASSES: usize = 5;
const LEAST_GAIN: f64 = 50.0;
/// How many earlier steps correct the next.
const MEMORY: usize = 8;
/// The rest are mean squares of what a step would do to the linear predictor. Under this one the
/// loss is nearly quadratic, so earlier steps tell of later ones, and Newton's method may take over.
const NEAR: f64 = 1e-2;
/// Under this one, the information is that at the minimum to seven digits in each row.
const ARRIVED: f64 = 1e-14;

/// Sums over the rows, for the columns before `end` and then for each level of each factor.
#[derive(Serialize, Deserialize)]
pub(crate) struct Gradient {
    deviance: f64,
    scores: Vec<f64>,
    information: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct GradientPass {
    /// Its columns are not demeaned, which would take most of the time.
    design: Design,
    predictor: GlmPredictor,
    /// Where each factor's levels start among the sums, and where the last ends.
    starts: Vec<usize>,
}

impl Pass for GradientPass {
    type State = Gradient;
    const JOINS_PARTS: bool = true;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Gradient {
        let zeros = vec![0.0; self.starts[self.starts.len() - 1]];
        Gradient { deviance: 0.0, scores: zeros.clone(), information: zeros }
    }

    fn fold(&self, sums: &mut Gradient, block: &Block<'_>) -> Result<()> {
        let (design, rows, origin) =
            (&self.design, block.len(), &self.predictor.coefficients.line.origin);
        let at = self.predictor.evaluate(design, block);
        sums.deviance += dot(&at.deviance[..rows], &at.deviance, |deviance, _| deviance);
        for (sums, values) in [
            (&mut sums.scores, &at.score[..rows]),
            (&mut sums.information, &at.information[..rows]),
        ] {
            design.add_rows(block, origin, values, &mut sums[..origin.len()]);
            for (&factor, &start) in design.absorbed.factors.iter().zip(&self.starts) {
                let (sums, codes) = (&mut sums[start..], block.factors[factor]);
                codes.iter().zip(values).for_each(|(&code, value)| sums[code as usize] += value);
            }
        }
        Ok(())
    }

    fn merge(&self, sums: &mut Gradient, later: Gradient, _: &Recode<'_>) -> Result<()> {
        sums.deviance += later.deviance;
        add_all(&mut sums.scores, &later.scores);
        add_all(&mut sums.information, &later.information);
        Ok(())
    }
}

/// A position, a step or a gradient is one vector, laid out as [`Gradient`] is.
struct Descent<'a> {
    of: &'a Reweighting<'a>,
    pass: GradientPass,
    /// Of the demeaned columns under the rows' own weights, whose sum is `weight`.
    whitener: Root,
    weight: f64,
}

fn inner(a: &[f64], b: &[f64]) -> f64 {
    dot(a, b, |a, b| a * b)
}

impl Descent<'_> {
    fn levels(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        self.pass.starts.array_windows().map(|&[start, end]| start..end)
    }

    fn coefficients(&self, position: &[f64]) -> Coefficients {
        let line = LinearCombination::through_zero(position[..self.pass.starts[0]].to_vec());
        Coefficients {
            line,
            effects: self.levels().map(|levels| position[levels].to_vec()).collect(),
        }
    }

    /// For the demeaned columns.
    fn gradient(&mut self, position: &[f64]) -> Result<Gradient> {
        let design = &self.of.stepper.design;
        self.pass.predictor.coefficients = self.coefficients(position).on_plain_columns(design);
        let mut at = self.of.stepper.executor.run(&self.pass.design.frame, &self.pass)?.state;
        let (within, end) = (&design.frame.within, self.pass.starts[0]);
        for sums in [&mut at.scores, &mut at.information] {
            let (columns, by_level) = sums.split_at_mut(end);
            let effects =
                within.tables.iter().flat_map(|of| of.effects.chunks_exact(within.numbers.len()));
            effects
                .zip(by_level)
                .for_each(|(effects, sum)| add_scaled(&mut columns[1..], -*sum, effects));
        }
        Ok(at)
    }

    /// The step for some scores if the factors and the columns had only the constant in common.
    /// Far from the minimum, a level moves by the logarithm of its totals' ratio, which is exact for one alone.
    fn separately(&self, at: &Gradient, scores: &[f64], is_far: bool) -> Vec<f64> {
        let step = |score: f64, information: f64| {
            if is_far { (score / information).ln_1p() } else { score / information }
        };
        let (total, end) = (at.information[0], self.pass.starts[0]);
        let means: Vec<f64> = at.information[..end].iter().map(|sum| sum / total).collect();
        let whitened =
            self.whitener.times_columns(|column| scores[column] - means[column] * scores[0]);
        let mut all = self.whitener.weighted_sum(&whitened).slopes;
        all.iter_mut().for_each(|slope| {
            *slope *= self.weight / (total + if is_far { scores[0] } else { 0.0 })
        });
        let mut shared = inner(&all, &means);
        for levels in self.levels() {
            all.extend(levels.map(|level| step(scores[level], at.information[level]) - shared));
            shared = step(scores[0], total);
        }
        all
    }

    /// The two loops of Nocedal's recursion, over earlier steps and how the scores fell along them.
    fn direction(&self, at: &Gradient, history: &[[Vec<f64>; 2]]) -> Vec<f64> {
        let (mut scores, mut shares) = (at.scores.clone(), Vec::new());
        for [step, fall] in history.iter().rev() {
            shares.push(inner(step, &scores) / inner(step, fall));
            add_scaled(&mut scores, -shares[shares.len() - 1], fall);
        }
        let mut direction = self.separately(at, &scores, history.is_empty());
        for ([step, fall], share) in history.iter().zip(shares.iter().rev()) {
            let more = share - inner(fall, &direction) / inner(step, fall);
            add_scaled(&mut direction, more, step);
        }
        direction
    }

    /// Moves the position while that pays, and returns the mean square of the step that is left.
    fn descend(&mut self, position: &mut Vec<f64>) -> Result<f64> {
        let (mut at, mut history, mut sizes) = (self.gradient(position)?, Vec::new(), Vec::new());
        let mut step = self.direction(&at, &history);
        sizes.push(inner(&step, &at.scores) / at.information[0]);
        for _ in 0..MOST_PASSES {
            let (size, is_slow) = match sizes[..] {
                [.., before, _, _, size] if sizes.len() > FIRST_PASSES => {
                    (size, LEAST_GAIN * size > before)
                }
                _ => (sizes[sizes.len() - 1], false),
            };
            if is_slow || !(ARRIVED / 2.0..f64::INFINITY).contains(&size) {
                break;
            }
            let mut moved = position.clone();
            add_all(&mut moved, &step);
            let next = self.gradient(&moved)?;
            if next.deviance * (1.0 - 1e-10) <= at.deviance {
                add_scaled(&mut at.scores, -1.0, &next.scores);
                history.extend(
                    (size < NEAR && inner(&step, &at.scores) > 0.0).then_some([step, at.scores]),
                );
                history.drain(..history.len().saturating_sub(MEMORY));
                (*position, at) = (moved, next);
                step = self.direction(&at, &history);
                sizes.push(inner(&step, &at.scores) / at.information[0]);
            } else {
                step.iter_mut().for_each(|entry| *entry /= 2.0);
                sizes.push(size);
            }
        }
        Ok(sizes[sizes.len() - 1])
    }
}

impl Reweighting<'_> {
    /// The minimum, unless the model has no absorbed effects or this way does not come near it.
    /// `start` has effects for the first factor alone.
    pub fn minimize_quickly(
        &self,
        demeaned: &Measured,
        start: &GlmPredictor,
    ) -> Result<Option<Minimum>> {
        let mut design = self.stepper.design.before(self.stepper.residual);
        if !design.absorbs()
            || !design.absorbed.slopes.is_empty()
            || demeaned.moments.n < LEAST_ROWS
        {
            return Ok(None);
        }
        design.frame.within = Default::default();
        let mut starts = vec![self.stepper.residual];
        for &factor in &design.absorbed.factors {
            starts.push(starts[starts.len() - 1] + design.frame.levels(factor).len());
        }
        let mut position = [&vec![0.0; starts[0]][..], &start.coefficients.effects[0]].concat();
        position.resize(starts[starts.len() - 1], 0.0);
        let pass = GradientPass { design, predictor: start.clone(), starts };
        let (whitener, weight) = (demeaned.basis().whitener(), demeaned.moments.weight());
        let mut descent = Descent { of: self, pass, whitener, weight };
        let left = descent.descend(&mut position)?;
        let mut predictor =
            GlmPredictor { coefficients: descent.coefficients(&position), ..start.clone() };
        // Only under the canonical link does one pass give both the information and Newton's last step.
        if left < ARRIVED && start.loss == Loss::Poisson {
            let at = self.weigh(&predictor, Weighting::Expected)?;
            let ((step, length), Weighted { totals, moments, effects, .. }) = (self.step(&at), at);
            if length < ARRIVED * moments.weight() && totals.faint == 0 {
                predictor.coefficients = predictor.coefficients.plus(1.0, &step);
                return Ok(Some(Minimum {
                    predictor,
                    totals,
                    moments,
                    effects,
                    steps: 1,
                    separated: None,
                }));
            }
        }
        (left < NEAR).then(|| self.resume(start.loss, &predictor.coefficients)).transpose()
    }
}
