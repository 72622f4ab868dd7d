//! Gradient descent, with Nesterov's momentum.

mod solver;

use solver::Descent;

use super::path::{
    Curvature, Objective, Problem, Units, Walk, diverges, not_converged, too_alike, traced,
};
use super::{
    Answer, DescentMove, Estimates, Estimator, Extras, Feature, FitMethod, Iterations, ModelKind,
    Prepared, Profile, Reading, Task, least_squares,
};
use crate::base::{Error, METHOD, PLAIN, RATE, Result, STEPS, words};
use crate::moments::{Alias, Moments};

/// On standard units a larger rate may be safe, but a few long steps leave nothing to watch.
const USUAL_RATE: f64 = 0.1;
/// How many steps are kept in full.
const OPENING: usize = 2;

/// A descent that is ready to start.
struct DescentPlan {
    problem: Problem,
    aliases: Vec<Alias>,
    curvature: Curvature,
    rate: f64,
    momentum: f64,
    seed: u64,
}

impl DescentPlan {
    fn start(&self) -> Descent<'_> {
        Descent::new(&self.problem, self.curvature, (self.rate, self.momentum), self.seed)
    }

    /// As many steps as take a few seconds.
    fn step_limit(&self) -> u64 {
        (10_000_000_000 / self.problem.size().pow(2) as u64).clamp(10_000, 10_000_000)
    }

    /// The first steps again, with their gradients.
    fn opening(&self, objective: &Objective<'_>, steps: usize) -> Vec<Vec<DescentMove>> {
        let mut descent = self.start();
        let step = |_| {
            let (before, gradient) = (descent.point().position.clone(), descent.gradient());
            descent.step();
            let after = &descent.point().position;
            let moved = |(at, &column): (usize, &usize)| DescentMove {
                term: objective.name(column),
                before: before[at],
                gradient: gradient[at],
                change: after[at] - before[at],
                after: after[at],
            };
            self.problem.columns.iter().enumerate().map(moved).collect()
        };
        (0..steps).map(step).collect()
    }
}

#[derive(Debug)]
pub(crate) struct GradientDescent {
    pub rate: Option<f64>,
    /// Where to stop, if not at convergence.
    pub steps: Option<u64>,
    /// On the raw columns, with no momentum.
    pub is_plain: bool,
    pub seed: u64,
}

impl Estimator for GradientDescent {
    fn profile(&self) -> Profile {
        let (name, closed_form) = (METHOD.is("descent"), Some(least_squares::solve as _));
        Profile { name, kind: ModelKind::Linear, reading: Reading::SharedMoments, closed_form }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Counts | Time | Holdout | Folds
            | Descent | Classical | Robust | LeverageCorrected | Hac | Cluster | Test | Anova
            | Check | Leverage | Explain | Surface | MeanInterval | PredictionInterval => {
                Answer::Yes
            }
            Instruments | Absorbed | Random | Family | Penalty | Boost | Resistant | Quantile
            | Nonnegative => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let objective = Objective::new(self, data, task)?;
        let plan = self.plan(&objective, &objective.measured.moments)?;
        if self.steps.is_none() && !plan.curvature.is_resolvable() {
            return Err(self.ran_out(&plan, None));
        }
        let (mut descent, last) = (plan.start(), self.steps.unwrap_or(plan.step_limit()));
        let (mut trace, steps) = objective.walk(&plan.problem, &mut descent, last)?;
        let (point, converged) = (descent.point().clone(), !descent.step());
        if !converged && self.steps.is_none() {
            return Err(self.ran_out(&plan, Some(steps)));
        }
        trace.opening = plan.opening(&objective, OPENING.min(steps as usize));
        let train = |moments: &Moments| {
            let plan = self.plan(&objective, moments)?;
            let mut descent = plan.start();
            descent.advance(steps);
            Ok(plan.problem.solution(&descent.point().position).1)
        };
        let validate = || objective.validate(&task.folds(&objective.measured)?, train);
        let cv = (task.cross_validates && !converged).then(validate).transpose()?;
        let DescentPlan { problem, aliases, rate, momentum, .. } = plan;
        let run = Iterations { steps, rate, momentum, converged, entered: Vec::new() };
        let extras = Extras { cv, ..traced(trace, &[]) };
        objective.walked((&problem, aliases), &point, (FitMethod::Descent, run), extras)
    }
}

impl GradientDescent {
    fn plan(&self, objective: &Objective<'_>, moments: &Moments) -> Result<DescentPlan> {
        let Self { is_plain: plain, seed, .. } = *self;
        let units = if plain { Units::Raw } else { objective.standard(moments) };
        let (problem, aliases) = objective.independent(moments, units);
        let curvature = problem.curvature().ok_or_else(|| match problem.size() {
            0 => Error::model("every column is 0 in every row, so there is nothing to descend"),
            _ => not_converged(
                "the squares of these columns are too large or too small to descend on",
            )
            .help(format!("leave out {PLAIN}, and descent will standardise them")),
        })?;
        let unstable = curvature.unstable_rate();
        let safe = if plain { unstable / 2.0 } else { USUAL_RATE.min(unstable / 2.0) };
        let rate = self.rate.unwrap_or(safe);
        if rate >= unstable * (1.0 - 1e-12) {
            return Err(diverges(rate, unstable));
        }
        let momentum = if plain { 0.0 } else { curvature.momentum(rate) };
        Ok(DescentPlan { problem, aliases, curvature, rate, momentum, seed })
    }

    fn ran_out(&self, plan: &DescentPlan, steps: Option<u64>) -> Error {
        let problem = match steps {
            Some(steps) => format!("descent did not converge in {}", words::counted(steps, "step")),
            None if self.is_plain => "plain descent cannot converge".to_owned(),
            None => return too_alike("descent"),
        };
        let Curvature { least, greatest } = plan.curvature;
        let stop = format!("or stop it early with {}", STEPS.is("N"));
        if self.is_plain {
            let ratio = match plan.curvature.is_resolvable() {
                true => words::count((greatest / least) as u64),
                false => "over a billion".to_owned(),
            };
            not_converged(format!("{problem}: on the raw columns, the loss curves {ratio} times as sharply one way as another"))
                .help(format!("leave out {PLAIN}, and descent will standardise them; {stop}"))
        } else if self.rate.is_some() {
            not_converged(problem).help(format!("leave out {RATE}, {stop}"))
        } else {
            not_converged(problem).help(format!("use {}, {stop}", METHOD.is("exact")))
        }
    }
}
