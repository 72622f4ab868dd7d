//! Newton's method with step halving. Every supported likelihood is concave, so it finds the
//! maximum if there is one.

use std::ops::Range;

use super::curve::Curve;
use super::family::Family;
use super::separation::{self, Separated};
use super::step::{Stepper, Totals, Weighting};
use crate::design::Line;
use crate::moments::Moments;
use crate::solve::Basis;
use crate::{Error, ErrorKind, Result};

const MOST_STEPS: usize = 100;
const MOST_HALVINGS: usize = 80;
/// A step of this many squared standard errors is the last: what it leaves is about its square.
const LAST_STEP: f64 = 1e-9;
/// So is one that changes the linear predictor by this share of its size, squared.
const ROUNDING: f64 = 1e-22;
/// The last step must also move no row further than this. Steps toward an infinite estimate gain
/// ever less likelihood, but never get shorter.
const SETTLED: f64 = 1e-3;

pub(super) struct Problem<'a> {
    pub stepper: Stepper<'a>,
    pub columns: Range<usize>,
    /// How many of the columns the rows can tell apart.
    pub rank: usize,
    /// The mean of the rows' own weights.
    pub mean_weight: f64,
}

/// The maximum of the likelihood.
pub(super) struct Peak {
    pub curve: Curve,
    pub totals: Totals,
    /// Weighted by the information there.
    pub moments: Moments,
    pub steps: usize,
    pub separated: Option<Separated>,
}

impl Problem<'_> {
    /// The regression of the working residual, and its length in squared standard errors.
    fn step(&self, moments: &Moments) -> (Line, f64) {
        let basis = Basis::new(moments, self.columns.clone());
        let along = basis.coordinates(self.stepper.residual);
        (basis.regress(self.stepper.residual).line, along.dot(0, &along, 0, along.len()).value())
    }

    /// A line near the maximum, found without any coefficients to start from.
    pub fn guess(&self, curve: &Curve) -> Result<Line> {
        let (_, moments) = self.stepper.run(curve, Weighting::Start, None)?;
        Ok(curve.line.plus(1.0, &self.step(&moments).0))
    }

    /// Climbs from a curve, whose deviance is at most `deviance`, by way of a first guess.
    pub fn climb(&self, mut curve: Curve, mut deviance: f64, guess: &Line) -> Result<Peak> {
        let (mut step, mut is_last) = (guess.plus(-1.0, &curve.line), false);
        let mut separated: Option<Separated> = None;
        for steps in 1..=MOST_STEPS {
            let weighting = if is_last { Weighting::Expected } else { Weighting::Observed };
            // A guess need not point uphill at all, so a bad one is dropped.
            let shrink = if steps == 1 { 0.0 } else { 0.5 };
            let ceiling = if is_last { f64::MAX } else { deviance.min(f64::MAX) };
            let (mut totals, mut moments) =
                self.take(&mut curve, &mut step, weighting, (ceiling, shrink))?;
            if is_last && totals.toward.max(totals.against) < SETTLED {
                return Ok(Peak { curve, totals, moments, steps, separated });
            }
            if let Some(found) = separation::find(self, &curve, &step, &totals, separated.as_ref())?
            {
                curve.certain = Some(found.rows.clone());
                separated = Some(found);
                (totals, moments) = self.stepper.run(&curve, Weighting::Observed, None)?;
            }
            let (next, length) = self.step(&moments);
            let dispersion = match (totals.deviance / moments.n as f64, curve.law.family) {
                (mean, Family::Gamma) => mean,
                (mean, _) => mean.min(self.mean_weight),
            };
            is_last = length <= LAST_STEP * dispersion || length <= ROUNDING * totals.size;
            (step, deviance) = (next, totals.deviance + 1e-14 * totals.size);
        }
        Err(stalled(&format!("it was still moving after {MOST_STEPS} steps")))
    }

    /// Moves the curve by the step, shrunk until the deviance is under the ceiling.
    fn take(
        &self,
        curve: &mut Curve,
        step: &mut Line,
        weighting: Weighting,
        (ceiling, shrink): (f64, f64),
    ) -> Result<(Totals, Moments)> {
        let (from, can_separate) = (curve.line.clone(), curve.law.family != Family::Gamma);
        for _ in 0..MOST_HALVINGS {
            curve.line = from.plus(1.0, step);
            let (totals, moments) =
                self.stepper.run(curve, weighting, can_separate.then_some(step))?;
            if totals.deviance * (1.0 - 1e-10) <= ceiling {
                return Ok((totals, moments));
            }
            *step = step.zeroed().plus(shrink, step);
        }
        Err(stalled("no step gave valid means and a lower deviance"))
    }
}

pub(super) fn stalled(why: &str) -> Error {
    Error::new(ErrorKind::Convergence, format!("the fit did not converge: {why}")).help(
        "look for extreme values and terms that nearly decide the response; for gamma, try --link log",
    )
}
