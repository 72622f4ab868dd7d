//! `--method descent`.

use super::{DescentMove, Iterations, Job, Tuned, not_converged, too_alike};
use crate::model::{Fit, validate};
use crate::moments::Moments;
use crate::solve::{Alias, Curvature, Descent, Problem, Units, Walk};
use crate::{Error, Result, words};

/// On standard units a larger rate may be safe, but a few long steps leave nothing to watch.
const USUAL_RATE: f64 = 0.1;
/// How many steps are kept in full.
const OPENING: usize = 2;

/// A descent that is ready to start.
struct Course {
    problem: Problem,
    aliases: Vec<Alias>,
    curvature: Curvature,
    rate: f64,
    momentum: f64,
    seed: u64,
}

impl Course {
    fn start(&self) -> Descent<'_> {
        Descent::new(&self.problem, self.curvature, (self.rate, self.momentum), self.seed)
    }

    /// As many steps as take a few seconds.
    fn step_limit(&self) -> u64 {
        (10_000_000_000 / self.problem.size().pow(2) as u64).clamp(10_000, 10_000_000)
    }
}

impl Job<'_> {
    pub(super) fn descend(&self) -> Result<Fit> {
        let course = self.course(self.moments)?;
        let asked =
            if let Some(Tuned::At(steps)) = self.options.steps { Some(steps) } else { None };
        if asked.is_none() && !course.curvature.is_resolvable() {
            return Err(self.ran_out(&course, None));
        }
        let (mut descent, last) = (course.start(), asked.unwrap_or(course.step_limit()));
        let (mut trace, steps) = self.walk(&course.problem, &mut descent, last)?;
        let point = descent.point().clone();
        let converged = !descent.step();
        if !converged && asked.is_none() {
            return Err(self.ran_out(&course, Some(steps)));
        }
        let Course { rate, momentum, .. } = course;
        let iterations = Iterations { steps, rate, momentum, converged, entered: Vec::new() };
        let mut fit = self.walked((&course.problem, &course.aliases), &point, iterations)?;
        if !converged && self.options.cross_validates() {
            let train = |moments: &Moments| {
                let course = self.course(moments)?;
                let mut descent = course.start();
                descent.advance(steps);
                Ok(course.problem.solution(&descent.point().position).1)
            };
            let (executor, response) = (self.executor, self.design.response_column());
            let cv =
                validate::cross_validate(executor, self.measured, self.options, response, train);
            fit.summary.cv = Some(cv?);
        }
        trace.opening = self.opening(&course, OPENING.min(steps as usize));
        fit.set_trace(trace, &[]);
        Ok(fit)
    }

    fn course(&self, moments: &Moments) -> Result<Course> {
        let plain = self.options.plain;
        let units = if plain { Units::Raw } else { self.standard(moments) };
        let (problem, aliases) = self.independent(moments, units);
        let curvature = problem.curvature().ok_or_else(|| match problem.size() {
            0 => Error::model("every column is 0 in every row, so there is nothing to descend"),
            _ => not_converged(
                "the squares of these columns are too large or too small to descend on",
            )
            .help("leave out --plain, and descent will standardise them"),
        })?;
        let unstable = curvature.unstable_rate();
        let safe = if plain { unstable / 2.0 } else { USUAL_RATE.min(unstable / 2.0) };
        let rate = self.options.rate.unwrap_or(safe);
        if rate >= unstable * (1.0 - 1e-12) {
            return Err(diverges(rate, unstable));
        }
        let momentum = if plain { 0.0 } else { curvature.momentum(rate) };
        let seed = self.options.seed.unwrap_or(0);
        Ok(Course { problem, aliases, curvature, rate, momentum, seed })
    }

    fn ran_out(&self, course: &Course, steps: Option<u64>) -> Error {
        let problem = match steps {
            Some(steps) => format!("descent did not converge in {}", words::counted(steps, "step")),
            None if self.options.plain => "plain descent cannot converge".to_owned(),
            None => return too_alike("descent"),
        };
        let Curvature { least, greatest } = course.curvature;
        let stop = "or stop it early with --steps N";
        if self.options.plain {
            let ratio = match course.curvature.is_resolvable() {
                true => words::count((greatest / least) as u64),
                false => "over a billion".to_owned(),
            };
            not_converged(format!("{problem}: on the raw columns, the loss curves {ratio} times as sharply one way as another"))
                .help(format!("leave out --plain, and descent will standardise them; {stop}"))
        } else if self.options.rate.is_some() {
            not_converged(problem).help(format!("leave out --rate, {stop}"))
        } else {
            not_converged(problem).help(format!("use --method exact, {stop}"))
        }
    }

    /// The first steps again, with their gradients.
    fn opening(&self, course: &Course, steps: usize) -> Vec<Vec<DescentMove>> {
        let mut descent = course.start();
        let step = |_| {
            let (before, gradient) = (descent.point().position.clone(), descent.gradient());
            descent.step();
            let after = &descent.point().position;
            let moved = |(at, &column): (usize, &usize)| DescentMove {
                term: self.name(column),
                before: before[at],
                gradient: gradient[at],
                change: after[at] - before[at],
                after: after[at],
            };
            course.problem.columns.iter().enumerate().map(moved).collect()
        };
        (0..steps).map(step).collect()
    }
}

/// Names the largest rate of three digits that is stable.
pub(super) fn diverges(rate: f64, unstable: f64) -> Error {
    let below = unstable * (1.0 - 1e-9);
    let digit = 10f64.powf(below.log10().floor() - 2.0);
    let (rate, stable) =
        (words::number(rate, 6), words::number((below / digit).floor() * digit, 3));
    not_converged(format!("--rate {rate} diverges: the largest stable rate here is {stable}"))
        .help("use about half of that, or leave out --rate")
}
