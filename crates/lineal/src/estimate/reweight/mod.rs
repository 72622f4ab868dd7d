//! Iteratively reweighted least squares, for any [`Loss`]: Newton's method with step halving.
//!
//! It finds the minimum of a convex loss if there is one, and otherwise the nearest. Each step is a weighted
//! regression, which costs one pass, and absorbs any effects that the design has.

mod flat;
mod informed;
mod quasi_newton;
mod separation;
mod step;

pub(super) use informed::Informed;
pub(crate) use quasi_newton::GradientPass;
use separation::Separated;
pub use separation::{SeparatedTerm, Separation};
pub(crate) use step::StepPass;
use step::{Stepper, Totals, Weighted, Weighting};

use crate::base::{Error, ErrorKind, LINK, Result};
use crate::loss::{Coefficients, GlmPredictor, Loss};
use crate::moments::{Basis, Measured, Moments};
use crate::pass::Executor;
use crate::prepare::Partialled;

const MOST_STEPS: usize = 100;
const MOST_HALVINGS: usize = 80;
/// A step of this many squared standard errors is the last: what it leaves is about its square.
const LAST_STEP: f64 = 1e-9;
/// So is one that changes the linear predictor by this share of its size, squared.
const ROUNDING: f64 = 1e-22;
/// The last step must also move no row further than this. Steps toward an infinite estimate gain
/// ever less likelihood, but never get shorter.
const SETTLED: f64 = 1e-3;
/// After a step that moves a row this far from a bound, the next is damped.
const FAR: f64 = 1.0;
/// So many steps that gain nothing, and prove no separation, may be along a flat direction.
const IDLE_STEPS: usize = 2;

pub(super) struct Reweighting<'a> {
    stepper: Stepper<'a>,
    columns: Vec<usize>,
    /// How many of the columns the rows can tell apart.
    rank: usize,
    /// The mean of the rows' own weights.
    mean_weight: f64,
    /// Of each column under those weights: its length, and that by which its rounding is judged.
    lengths: Vec<f64>,
    sizes: Vec<f64>,
}

/// The least deviance: for a family, the maximum of the likelihood.
pub(super) struct Minimum {
    pub predictor: GlmPredictor,
    pub totals: Totals,
    /// Weighted by the information there.
    pub moments: Moments,
    pub effects: Partialled,
    pub steps: usize,
    pub separated: Option<Separated>,
}

impl<'a> Reweighting<'a> {
    /// For a model of some of the columns before `end`, of this rank. The levels of any absorbed factor must be known.
    pub fn new(
        executor: &'a Executor<'a>,
        measured @ Measured { moments, .. }: &Measured,
        (columns, end): (Vec<usize>, usize),
        rank: usize,
    ) -> Result<Self> {
        let stepper = Stepper::new(executor, measured, end)?;
        let (lengths, sizes) =
            (0..end).map(|column| (moments.length(column), moments.size(column))).unzip();
        Ok(Self {
            stepper,
            columns,
            rank,
            mean_weight: moments.weight() / moments.n as f64,
            lengths,
            sizes,
        })
    }

    /// The rows' average information, for a weight of 1.
    fn typical(&self, at: &Weighted) -> f64 {
        at.moments.weight() / (self.mean_weight * at.moments.n as f64)
    }

    /// One pass.
    fn weigh(&self, predictor: &GlmPredictor, weighting: Weighting) -> Result<Weighted> {
        self.stepper.run(predictor, weighting, None).map(|at| self.sized(at))
    }

    /// A column that absorbed effects determine must stay aliased under any weights.
    fn sized(&self, mut at: Weighted) -> Weighted {
        let unit = self.typical(&at).sqrt();
        at.moments
            .whole_sizes
            .iter_mut()
            .zip(&self.sizes)
            .for_each(|(size, own)| *size = size.max(unit * own));
        at
    }

    /// The regression of the working residual, and its length in squared standard errors.
    fn step(&self, at: &Weighted) -> (Coefficients, f64) {
        let (basis, residual) =
            (Basis::new(&at.moments, self.columns.clone()), self.stepper.residual);
        let (along, line) = (basis.coordinates(residual), basis.regress(residual).line);
        let left = line.subtracted_from(residual);
        let effects =
            at.effects.tables.iter().map(|table| left.of_effects(table, residual)).collect();
        let length = along.dot(0, &along, 0, along.len()).value() + at.absorbed;
        (Coefficients { line, effects }, length)
    }

    /// Coefficients near the minimum, found without any to start from. `zero` gives their origin.
    pub fn guess(&self, zero: &GlmPredictor) -> Result<Coefficients> {
        let at = self.weigh(zero, Weighting::Start)?;
        Ok(zero.coefficients.plus(1.0, &self.step(&at).0))
    }

    /// Descends from a predictor, whose deviance is at most `deviance`, by way of a first guess.
    pub fn minimize(
        &self,
        mut predictor: GlmPredictor,
        mut deviance: f64,
        guess: &Coefficients,
    ) -> Result<Minimum> {
        let (mut step, mut is_last) = (guess.plus(-1.0, &predictor.coefficients), false);
        let (mut separated, mut idle_steps): (Option<Separated>, usize) = (None, 0);
        let design = &self.stepper.design;
        let has_blocks = design.columns.iter().any(|column| column.block.is_some());
        let mut is_far =
            has_blocks || step.effects.iter().flatten().any(|effect| effect.abs() > FAR);
        for steps in 1..=MOST_STEPS {
            let weighting = match (is_last, is_far && (has_blocks || design.absorbs())) {
                (true, _) => Weighting::Expected,
                (false, true) => Weighting::Damped,
                (false, false) => Weighting::Observed,
            };
            // A guess need not point downhill at all, so a bad one is dropped.
            let shrink = if steps == 1 { 0.0 } else { 0.5 };
            let ceiling = if is_last { f64::MAX } else { deviance.min(f64::MAX) };
            let Some(mut at) =
                self.take(&mut predictor, &mut step, weighting, (ceiling, shrink))?
            else {
                let why = format!("step {steps} found no valid means with a lower deviance");
                return Err(stalled(predictor.loss, &why));
            };
            let is_settled = is_last && at.totals.toward.max(at.totals.against) < SETTLED;
            idle_steps = if is_last && at.totals.deviance * (1.0 - 1e-10) <= deviance {
                idle_steps + 1
            } else {
                0
            };
            if is_settled || idle_steps > IDLE_STEPS {
                let absorbs = self.stepper.design.absorbs();
                let flat = match absorbs {
                    true => self.separated_with_effects(&mut at, is_settled),
                    false => self.flat(&predictor, &mut at, separated.as_ref())?,
                };
                if is_settled || absorbs || flat.is_some() {
                    let (Weighted { totals, moments, effects, .. }, separated) =
                        (at, flat.or(separated));
                    return Ok(Minimum { predictor, totals, moments, effects, steps, separated });
                }
            }
            if let Some(found) =
                self.separation(&predictor, &step, &at.totals, separated.as_ref())?
            {
                predictor.separated = Some(found.rows.clone());
                separated = Some(found);
                at = self.stepper.run(&predictor, Weighting::Observed, None)?;
            }
            let ((next, length), totals) = (self.step(&at), at.totals);
            let most =
                if predictor.loss.shape().has_free_scale { f64::MAX } else { self.mean_weight };
            let dispersion = (totals.deviance / at.moments.n as f64).min(most);
            is_last = weighting != Weighting::Damped
                && (length <= LAST_STEP * dispersion || length <= ROUNDING * totals.size);
            is_far = totals.against > FAR;
            (step, deviance) = (next, totals.deviance + 1e-14 * totals.size);
        }
        Err(stalled(predictor.loss, &format!("it was still moving after {MOST_STEPS} steps")))
    }

    /// The same from coefficients that are already near, as they are when only the loss has changed.
    pub fn resume(&self, loss: Loss, coefficients: &Coefficients) -> Result<Minimum> {
        let predictor = GlmPredictor { loss, coefficients: coefficients.clone(), separated: None };
        self.minimize(predictor, f64::MAX, coefficients)
    }

    /// The totals at some coefficients, and the moments under the information there.
    pub fn information(&self, predictor: &GlmPredictor) -> Result<(Totals, Moments)> {
        self.weigh(predictor, Weighting::Expected).map(|at| (at.totals, at.moments))
    }

    /// The same moments under the curvature, for a loss that is not convex.
    pub fn curvature(&self, predictor: &GlmPredictor) -> Result<Moments> {
        let mut concave = self.weigh(predictor, Weighting::Concave)?.moments;
        concave.n = 0;
        Ok(self.information(predictor)?.1.without(&concave))
    }

    /// At most so many steps toward the minimum, which stop once they gain less than `enough`.
    pub fn approach(
        &self,
        mut predictor: GlmPredictor,
        steps: usize,
        enough: f64,
    ) -> Result<Coefficients> {
        let mut at = self.weigh(&predictor, Weighting::Observed)?;
        for _ in 0..steps {
            let ((mut step, length), before) = (self.step(&at), predictor.coefficients.clone());
            if length <= enough {
                return Ok(before.plus(1.0, &step));
            }
            match self.take(
                &mut predictor,
                &mut step,
                Weighting::Observed,
                (at.totals.deviance, 0.25),
            )? {
                Some(lower) => at = lower,
                None => return Ok(before),
            }
        }
        Ok(predictor.coefficients)
    }

    /// Moves the predictor by the step, shrunk until the deviance is under the ceiling.
    fn take(
        &self,
        predictor: &mut GlmPredictor,
        step: &mut Coefficients,
        weighting: Weighting,
        (ceiling, shrink): (f64, f64),
    ) -> Result<Option<Weighted>> {
        let (from, is_watched) =
            (predictor.coefficients.clone(), predictor.loss.shape().can_separate());
        for _ in 0..MOST_HALVINGS {
            predictor.coefficients = from.plus(1.0, step);
            let (totals, sums) =
                self.stepper.sum(predictor, weighting, is_watched.then_some(step))?;
            if totals.deviance * (1.0 - 1e-10) <= ceiling {
                return Ok(Some(self.sized(self.stepper.solve((totals, sums))?)));
            }
            *step = Coefficients::from(step.line.zeroed()).plus(shrink, step);
        }
        Ok(None)
    }
}

pub(super) fn stalled(loss: Loss, why: &str) -> Error {
    let help = match loss.shape() {
        _ if loss == Loss::GammaInverse => format!(
            "the inverse link needs a positive linear predictor in every row: try {}",
            LINK.is("log")
        ),
        shape if shape.can_separate() => {
            "look for extreme values, and terms that nearly decide the response".into()
        }
        _ => "look for extreme values".into(),
    };
    Error::new(ErrorKind::Convergence, format!("the fit did not converge: {why}")).help(help)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::design::{Design, LinearCombination, Roles};

    use crate::prepare::demean;
    use crate::source::Table;

    #[test]
    fn absorbing_in_each_step_equals_indicators() -> Result<()> {
        let column = |value: fn(u32) -> f64| (0..300).map(value).collect::<Vec<_>>();
        let data = Table::new()
            .numbers("y", column(|row| f64::from(row * row % 7 + row % 11)))
            .numbers("x", column(|row| f64::from(row).sin() + f64::from(row % 11)))
            .numbers("w", column(|row| 1e160 * f64::from(1 + row % 3)))
            .numbers("a", column(|row| f64::from(row % 11)))
            .numbers("b", column(|row| f64::from(row * row % 13)));
        let (rows, roles) =
            (Executor::new(&data), Roles { weights: Some("w"), ..Roles::default() });
        for loss in [Loss::Poisson, Loss::GammaLog] {
            let minimum = |formula: &str| {
                let design = Design::bind(&formula.parse()?, &data, roles)?;
                let plain = if design.absorbs() { demean(&rows, design)?.plain } else { design };
                let measured = Measured::new(&rows, plain)?;
                let columns = measured.design.predictors();
                let reweighting = Reweighting::new(
                    &rows,
                    &measured,
                    (columns.clone().collect(), columns.end),
                    columns.len(),
                )?;
                let zero = LinearCombination::through_zero(vec![0.0; columns.end]);
                let zero = GlmPredictor::new(loss, zero);
                let found =
                    reweighting.minimize(zero.clone(), f64::MAX, &reweighting.guess(&zero)?)?;
                let slope = found.predictor.coefficients.line.slopes[1];
                Result::<_>::Ok([slope, found.totals.deviance])
            };
            let [absorbed, plain] =
                ["I(y + 1) ~ x | a + b", "I(y + 1) ~ x + C(a) + C(b)"].map(minimum);
            for (absorbed, plain) in absorbed?.into_iter().zip(plain?) {
                assert!((absorbed / plain - 1.0).abs() < 1e-8, "{loss:?}: {absorbed} and {plain}");
            }
        }
        Ok(())
    }
}
