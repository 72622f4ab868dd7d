//! Component-wise gradient boosting, as Bühlmann and Yu's L2Boost.

mod solver;

use solver::Booster;

use super::path::trace::Entry;
use super::path::{
    Objective, Problem, Walk, best, diverges, milestones, not_converged, too_alike, traced,
};
use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, Iterations, ModelKind, Prepared,
    Profile, Reading, Task, Tuned, least_squares,
};
use crate::base::{METHOD, RATE, Result, STEPS, words};
use crate::design::Design;
use crate::moments::{Measured, Moments};
use crate::prepare::{CrossValidation, Folds};

const USUAL_RATE: f64 = 0.1;
/// A step of twice the fitted slope leaves the loss where it was.
const UNSTABLE_RATE: f64 = 2.0;
/// Cross-validation looks this many times as far as its best step so far, and 1,000 steps at least.
const PATIENCE: u64 = 4;

/// As many steps as take a few seconds.
fn step_limit(columns: usize) -> u64 {
    (20_000_000_000 / columns.max(1) as u64).min(100_000_000)
}

#[derive(Debug)]
pub(crate) struct Boost {
    pub rate: Option<f64>,
    /// Where to stop, if not at convergence.
    pub steps: Option<Tuned<u64>>,
}

impl Estimator for Boost {
    fn profile(&self) -> Profile {
        let name = if self.steps == Some(Tuned::Cv) { STEPS.is("cv") } else { METHOD.is("boost") };
        let closed_form = Some(least_squares::solve as _);
        Profile { name, kind: ModelKind::Linear, reading: Reading::SharedMoments, closed_form }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Counts | Time | Cluster | Holdout
            | Folds | Boost | Check | Leverage | Explain | Surface | MeanInterval
            | PredictionInterval => Answer::Yes,
            Classical | Robust | LeverageCorrected | Hac | Test | Anova => {
                if self.steps == Some(Tuned::Cv) { Answer::Biased } else { Answer::Yes }
            }
            Instruments | Absorbed | Random | Family | Penalty | Descent | Resistant | Quantile
            | Nonnegative => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let objective = Objective::new(self, data, task)?;
        match (self.rate, self.steps) {
            (Some(rate @ UNSTABLE_RATE..), _) => Err(diverges(rate, UNSTABLE_RATE)),
            (_, Some(steps)) => self.until(&objective, steps),
            (_, None) => self.to_the_end(&objective),
        }
    }
}

impl Boost {
    fn to_the_end(&self, objective: &Objective<'_>) -> Result<Estimates> {
        let moments = &objective.measured.moments;
        let (problem, _) = objective.independent(moments, objective.standard(moments));
        let curvature = problem.curvature();
        if curvature.is_some_and(|curvature| !curvature.is_resolvable()) {
            return Err(too_alike("boosting"));
        }
        // Small steps take about 300 columns / curvature in all; whole steps, a fifth of that.
        let is_slow = curvature.is_some_and(|of| 300.0 * problem.size() as f64 > 1e7 * of.least);
        let rate = self.rate.unwrap_or(if is_slow { 1.0 } else { USUAL_RATE });
        let mut booster = Booster::new(&problem, rate);
        let (trace, steps) = objective.walk(&problem, &mut booster, step_limit(problem.size()))?;
        if steps == step_limit(problem.size()) {
            let steps = words::counted(steps, "step");
            let remedy = self
                .rate
                .map_or(format!("use {}", METHOD.is("exact")), |_| format!("leave out {RATE}"));
            let help =
                format!("{remedy}, or stop it early with {} or {}", STEPS.is("N"), STEPS.is("cv"));
            return Err(not_converged(format!("boosting did not converge in {steps}")).help(help));
        }
        self.finish(objective, (&problem, booster), (rate, steps), traced(trace, &[]))
    }

    /// Every column that says something of its own competes, even among more columns than rows.
    fn until(&self, objective: &Objective<'_>, steps: Tuned<u64>) -> Result<Estimates> {
        let (rate, centers) = (self.rate.unwrap_or(USUAL_RATE), unweighted(objective)?);
        let pose = |moments: &Moments| {
            let units = objective.standard(centers.as_ref().unwrap_or(moments));
            objective.distinct(moments, objective.design.predictors(), units)
        };
        let problem = pose(&objective.measured.moments);
        let mut booster = Booster::new(&problem, rate);
        let has_folds = steps == Tuned::Cv || objective.task.cross_validates;
        let folds = has_folds.then(|| objective.task.folds(&objective.measured)).transpose()?;
        let scores = |last| {
            folds.as_ref().map_or(Ok(Vec::new()), |of| scores(objective, (of, pose), rate, last))
        };
        let (trace, scores, steps) = match steps {
            Tuned::At(last) => {
                let (trace, steps) = objective.walk(&problem, &mut booster, last)?;
                (trace, scores(Some(steps))?, steps)
            }
            Tuned::Cv => {
                let scores = scores(None)?;
                let step = |at: usize| milestones(u64::MAX).nth(at).unwrap_or(0);
                let (whole, last) = (&mut Booster::new(&problem, rate), step(scores.len() - 1));
                let (mut trace, _) = objective.walk(&problem, whole, last)?;
                trace.chosen = best(&scores).min(trace.chosen);
                let steps = booster.advance(step(trace.chosen));
                (trace, scores, steps)
            }
        };
        let train = |moments: &Moments| {
            let problem = pose(moments);
            let mut booster = Booster::new(&problem, rate);
            booster.advance(steps);
            Ok(problem.solution(&booster.point().position).1)
        };
        let extras = objective.rescored(traced(trace, &scores), folds.as_ref(), train)?;
        self.finish(objective, (&problem, booster), (rate, steps), extras)
    }

    fn finish(
        &self,
        objective: &Objective<'_>,
        (problem, mut booster): (&Problem, Booster<'_>),
        (rate, steps): (f64, u64),
        extras: Extras,
    ) -> Result<Estimates> {
        let entry =
            |&(at, step): &(usize, u64)| Entry { term: objective.name(problem.columns[at]), step };
        let (point, entered) =
            (booster.point().clone(), booster.entered.iter().map(entry).collect());
        // A column that was left out as a repeat may differ enough for least squares to use it.
        let rank = || objective.measured.basis().rank();
        let converged = !booster.step() && (self.steps.is_none() || rank() == problem.size());
        let run = Iterations { steps, rate, momentum: 0.0, converged, entered };
        objective.walked((problem, Vec::new()), &point, (FitMethod::Boost, run), extras)
    }
}

/// The moments without their weights, if there are any: mboost centres columns on those.
fn unweighted(Objective { design, task, .. }: &Objective<'_>) -> Result<Option<Moments>> {
    let mut design = Design::clone(design);
    let Some(units) = design.frame.unit_weights().filter(|_| design.intercept) else {
        return Ok(None);
    };
    design.frame.weights = Some(units);
    Ok(Some(Measured::new(task.rows()?, design)?.moments))
}

/// The cross-validated error at each milestone up to `last`, or until it has stopped falling.
fn scores(
    Objective { task, design, .. }: &Objective<'_>,
    (folds, pose): (&Folds, impl Fn(&Moments) -> Problem),
    rate: f64,
    last: Option<u64>,
) -> Result<Vec<CrossValidation>> {
    let problems: Vec<Problem> = (0..folds.len()).map(|fold| pose(&folds.training(fold))).collect();
    let mut boosters: Vec<_> = problems.iter().map(|problem| Booster::new(problem, rate)).collect();
    let limit = last.unwrap_or(step_limit(design.predictors().len()) / folds.len() as u64);
    let (mut scores, mut steps, mut least) = (Vec::new(), 0, (f64::INFINITY, 0));
    for milestone in milestones(limit) {
        let error = |((booster, problem), fold): ((&mut Booster<'_>, &Problem), usize)| {
            booster.advance(milestone - steps);
            folds.error(fold, &problem.solution(&booster.point().position).1)
        };
        let each = boosters.iter_mut().zip(&problems).zip(0..);
        let score = folds.score(&each.map(error).collect::<Vec<_>>());
        if score.rmse < least.0 * (1.0 - 1e-6) {
            least = (score.rmse, milestone);
        }
        scores.push(score);
        steps = milestone;
        if last.is_none() && steps >= (PATIENCE * least.1).max(1000) {
            break;
        }
        task.report(steps, limit)?;
    }
    Ok(scores)
}
