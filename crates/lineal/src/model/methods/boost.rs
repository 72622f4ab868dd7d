//! `--method boost`.

use super::descent::diverges;
use super::{Entry, Iterations, Job, Tuned, best, not_converged, too_alike};
use crate::design::Expr;
use crate::formula::Operator;
use crate::model::{CrossValidation, Fit, validate};
use crate::moments::{Moments, measure};
use crate::solve::{Booster, Problem, Walk, milestones};
use crate::{Result, words};

const USUAL_RATE: f64 = 0.1;
/// A step of twice the fitted slope leaves the loss where it was.
const UNSTABLE_RATE: f64 = 2.0;
/// Cross-validation looks this many times as far as its best step so far, and 1,000 steps at least.
const PATIENCE: u64 = 4;

/// As many steps as take a few seconds.
fn step_limit(columns: usize) -> u64 {
    (20_000_000_000 / columns.max(1) as u64).min(100_000_000)
}

impl Job<'_> {
    pub(super) fn boost(&self) -> Result<Fit> {
        if let Some(rate) = self.options.rate.filter(|&rate| rate >= UNSTABLE_RATE) {
            return Err(diverges(rate, UNSTABLE_RATE));
        }
        match self.options.steps {
            Some(steps) => self.boost_until(steps),
            None => self.boost_to_the_end(),
        }
    }

    fn boost_to_the_end(&self) -> Result<Fit> {
        let (problem, _) = self.independent(self.moments, self.standard(self.moments));
        let curvature = problem.curvature();
        if curvature.is_some_and(|curvature| !curvature.is_resolvable()) {
            return Err(too_alike("boosting"));
        }
        // Small steps take about 300 columns / curvature in all; whole steps, a fifth of that.
        let is_slow = curvature.is_some_and(|of| 300.0 * problem.size() as f64 > 1e7 * of.least);
        let rate = self.options.rate.unwrap_or(if is_slow { 1.0 } else { USUAL_RATE });
        let mut booster = Booster::new(&problem, rate);
        let (trace, steps) = self.walk(&problem, &mut booster, step_limit(problem.size()))?;
        if steps == step_limit(problem.size()) {
            let steps = words::counted(steps, "step");
            let remedy = self.options.rate.map_or("use --method exact", |_| "leave out --rate");
            return Err(not_converged(format!("boosting did not converge in {steps}"))
                .help(format!("{remedy}, or stop it early with --steps N or --steps cv")));
        }
        let mut fit = self.boosted(&problem, &mut booster, rate, steps)?;
        fit.set_trace(trace, &[]);
        Ok(fit)
    }

    /// Every column that says something of its own competes, even among more columns than rows.
    fn boost_until(&self, steps: Tuned<u64>) -> Result<Fit> {
        let (rate, centers) = (self.options.rate.unwrap_or(USUAL_RATE), self.unweighted()?);
        let pose = |moments: &Moments| {
            let units = self.standard(centers.as_ref().unwrap_or(moments));
            self.distinct(moments, self.design.predictors(), units)
        };
        let problem = pose(self.moments);
        let mut booster = Booster::new(&problem, rate);
        let (trace, scores, steps) = match steps {
            Tuned::At(last) => {
                let (trace, steps) = self.walk(&problem, &mut booster, last)?;
                let scores = match self.options.cross_validates() {
                    true => self.boost_folds(pose, rate, Some(steps))?,
                    false => Vec::new(),
                };
                (trace, scores, steps)
            }
            Tuned::Cv => {
                let scores = self.boost_folds(pose, rate, None)?;
                let step = |at: usize| milestones(u64::MAX).nth(at).unwrap_or(0);
                let (mut trace, _) =
                    self.walk(&problem, &mut Booster::new(&problem, rate), step(scores.len() - 1))?;
                trace.chosen = best(&scores).min(trace.chosen);
                let steps = booster.advance(step(trace.chosen));
                (trace, scores, steps)
            }
        };
        let mut fit = self.boosted(&problem, &mut booster, rate, steps)?;
        fit.set_trace(trace, &scores);
        Ok(fit)
    }

    /// The moments without their weights, if there are any: mboost centres columns on those.
    fn unweighted(&self) -> Result<Option<Moments>> {
        let Some(weights) = self.design.frame.weights.filter(|_| self.design.intercept) else {
            return Ok(None);
        };
        let mut design = self.design.clone();
        let weight = design.frame.numbers[weights].expr.clone();
        let is_used = Expr::binary(Operator::Greater, weight, Expr::Constant(0.0));
        design.frame.weights = Some(design.frame.number("weight > 0", is_used));
        Ok(Some(measure(self.executor, design)?.moments))
    }

    /// The cross-validated error at each milestone up to `last`, or until it has stopped falling.
    fn boost_folds(
        &self,
        pose: impl Fn(&Moments) -> Problem,
        rate: f64,
        last: Option<u64>,
    ) -> Result<Vec<CrossValidation>> {
        let folds = validate::folds(self.executor, self.measured, self.options)?;
        let problems: Vec<Problem> =
            folds.each.iter().map(|fold| pose(&folds.without(fold))).collect();
        let mut boosters: Vec<Booster<'_>> =
            problems.iter().map(|problem| Booster::new(problem, rate)).collect();
        let limit =
            last.unwrap_or(step_limit(self.design.predictors().len()) / folds.each.len() as u64);
        let (mut scores, mut steps, mut least) = (Vec::new(), 0, (f64::INFINITY, 0));
        for milestone in milestones(limit) {
            let error = |((booster, problem), fold): ((&mut Booster<'_>, &Problem), &Moments)| {
                booster.advance(milestone - steps);
                self.error(fold, problem, booster.point())
            };
            let errors: Vec<f64> =
                boosters.iter_mut().zip(&problems).zip(&folds.each).map(error).collect();
            let score = self.score(&folds.each, &errors);
            if score.rmse < least.0 * (1.0 - 1e-6) {
                least = (score.rmse, milestone);
            }
            scores.push(score);
            steps = milestone;
            if last.is_none() && steps >= (PATIENCE * least.1).max(1000) {
                break;
            }
            self.report(steps, limit)?;
        }
        Ok(scores)
    }

    fn boosted(
        &self,
        problem: &Problem,
        booster: &mut Booster<'_>,
        rate: f64,
        steps: u64,
    ) -> Result<Fit> {
        let entry =
            |&(at, step): &(usize, u64)| Entry { term: self.name(problem.columns[at]), step };
        let (point, entered) =
            (booster.point().clone(), booster.entered.iter().map(entry).collect());
        // A column that was left out as a repeat may differ enough for least squares to use it.
        let rank = || self.measured.basis().rank();
        let converged =
            !booster.step() && (self.options.steps.is_none() || rank() == problem.size());
        self.walked(
            (problem, &[]),
            &point,
            Iterations { steps, rate, momentum: 0.0, converged, entered },
        )
    }
}
