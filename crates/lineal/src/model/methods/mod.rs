//! The other ways to a line: gradient descent, boosting and penalties. All work on the moments.

mod boost;
mod descent;
mod options;
mod penalty;
mod trace;

use std::sync::Arc;

pub use options::{Method, Tuned};
pub use trace::*;

use super::{CrossValidation, Fit, linear};
use crate::design::{CONSTANT, Design, Line};
use crate::moments::{Measured, Moments};
use crate::solve::{Alias, Basis, Point, Problem, Units, Walk, milestones};
use crate::{Error, ErrorKind, Executor, Formula, Options, Progress, Result, Table, words};

/// The most coefficients. These solvers keep every cross-product, even of a large factor.
const MAX_COLUMNS: usize = 5_001;

/// Fits by the method that the options ask for.
pub(super) fn fit(
    executor: &Executor<'_>,
    formula: &Formula,
    measured: &Arc<Measured>,
    options: &Options,
) -> Result<Fit> {
    let design = &*measured.design;
    let Some(option) = options.other_method().filter(|_| !design.predictors().is_empty()) else {
        return linear::least_squares(executor, formula, measured, options);
    };
    if design.is_instrumented() {
        return Err(Error::usage(format!("{option} cannot fit a model with instruments"))
            .help(format!("leave out {option}")));
    }
    if design.predictors().len() > MAX_COLUMNS {
        let count = words::count(design.predictors().len() as u64);
        return Err(Error::model(format!("{option} takes up to 5,000 columns, not {count}"))
            .help(format!("use fewer terms, or leave out {option}")));
    }
    let job = Job { executor, formula, measured, design, moments: &measured.moments, options };
    match options.penalty() {
        Some((strength, l1_ratio)) => job.penalize(strength, l1_ratio),
        None if options.method == Method::Boost => job.boost(),
        None => job.descend(),
    }
}

/// Least squares, or a given penalty on coefficients that are not standardised. It reads no rows.
pub(super) fn fit_raw(
    formula: &Formula,
    measured: &Arc<Measured>,
    options: &Options,
) -> Result<Fit> {
    let (no_rows, Measured { design, moments, .. }) = (Table::new(), &**measured);
    let executor = &Executor::new(&no_rows);
    match options.penalty() {
        None => linear::least_squares(executor, formula, measured, options),
        Some((Tuned::Cv, _)) => Err(Error::usage("choosing a penalty needs all the rows at once")),
        Some((Tuned::At(strength), l1_ratio)) => {
            let job = Job { executor, formula, measured, design, moments, options };
            job.penalize_raw(strength, l1_ratio)
        }
    }
}

/// One model to fit.
struct Job<'a> {
    executor: &'a Executor<'a>,
    formula: &'a Formula,
    measured: &'a Arc<Measured>,
    design: &'a Design,
    moments: &'a Moments,
    options: &'a Options,
}

impl Job<'_> {
    fn name(&self, column: usize) -> String {
        self.design.columns[column].name.clone()
    }

    /// Standard units, about the means of `about` if there is an intercept.
    fn standard<'m>(&self, about: &'m Moments) -> Units<'m> {
        if self.design.intercept { Units::Centered(about) } else { Units::Scaled }
    }

    fn problem(&self, moments: &Moments, columns: Vec<usize>, units: Units<'_>) -> Problem {
        let shape = (self.design.response_column(), self.design.predictors().end);
        Problem::new(moments, columns, shape, units)
    }

    /// The problem on the columns that least squares keeps, and the others.
    fn independent(&self, moments: &Moments, units: Units<'_>) -> (Problem, Vec<Alias>) {
        let basis = Basis::new(moments, self.design.predictors());
        let mut columns: Vec<usize> = basis.columns().collect();
        columns.sort_unstable();
        (self.problem(moments, columns, units), basis.aliases)
    }

    /// Whether a column says nothing: it is zero, or it only repeats the intercept.
    fn is_idle(&self, moments: &Moments, column: usize) -> bool {
        column != CONSTANT
            && moments.is_constant(column)
            && (self.design.intercept || moments.mean(column) == 0.0)
    }

    /// The problem on these columns, less the idle ones and each repeat of an earlier one.
    fn distinct(
        &self,
        moments: &Moments,
        columns: impl Iterator<Item = usize>,
        units: Units<'_>,
    ) -> Problem {
        let columns = columns.filter(|&column| !self.is_idle(moments, column)).collect();
        let problem = self.problem(moments, columns, units);
        let twins = problem.twins();
        if twins.is_empty() {
            return problem;
        }
        let mut columns = problem.columns;
        columns.retain(|column| twins.binary_search_by_key(column, |twin| twin.0).is_err());
        self.problem(moments, columns, units)
    }

    fn trace(&self, axis: TraceAxis) -> Trace {
        let terms = self.design.predictors().map(|column| self.name(column)).collect();
        Trace {
            axis,
            terms,
            points: Vec::new(),
            chosen: 0,
            opening: Vec::new(),
            balances: Vec::new(),
        }
    }

    fn trace_point(&self, problem: &Problem, at: f64, point: &Point) -> TracePoint {
        let estimates = problem.solution(&point.position).0[self.design.predictors()].to_vec();
        TracePoint { at, mse: problem.mse(point), cv_rmse: None, estimates }
    }

    /// Walks until `last` or convergence. Returns the trace and how many steps it took.
    fn walk(&self, problem: &Problem, walk: &mut impl Walk, last: u64) -> Result<(Trace, u64)> {
        let (mut trace, mut steps) = (self.trace(TraceAxis::Step), 0);
        for milestone in milestones(last) {
            let taken = walk.advance(milestone - steps);
            steps += taken;
            if taken > 0 || milestone == 0 {
                trace.points.push(self.trace_point(problem, steps as f64, walk.point()));
            }
            if steps < milestone {
                break;
            }
            self.report(steps, last)?;
        }
        trace.chosen = trace.points.len() - 1;
        Ok((trace, steps))
    }

    /// Lets the caller stop a long run.
    fn report(&self, steps: u64, last: u64) -> Result<()> {
        self.executor.report(Progress { pass: 0, fraction: steps as f64 / last.max(1) as f64 })
    }

    /// The root of a fold's sum of squared errors.
    fn error(&self, fold: &Moments, problem: &Problem, point: &Point) -> f64 {
        let line = problem.solution(&point.position).1;
        fold.length_of(&line.subtracted_from(self.design.response_column())).value()
    }

    fn score(&self, folds: &[Moments], errors: &[f64]) -> CrossValidation {
        let total = self.moments.centered_length(self.design.response_column());
        CrossValidation::new(errors, folds.iter().map(|fold| fold.n), total)
    }

    /// The fit of a walk that has converged: its own estimates, with least squares' inference.
    fn converged(&self, problem: &Problem, point: &Point) -> Result<Fit> {
        let mut fit =
            linear::least_squares(self.executor, self.formula, self.measured, self.options)?;
        // An exact fit leaves no noise for the last digits of a walk to hide in.
        if fit.rmse == Some(0.0) {
            return Ok(fit);
        }
        let (estimates, line) = problem.solution(&point.position);
        let estimates = &estimates[self.design.predictors()];
        for (coefficient, &estimate) in fit.summary.coefficients.iter_mut().zip(estimates) {
            coefficient.estimate = coefficient.estimate.and(Some(estimate));
        }
        fit.model.line = line;
        if let Some((covariance, used)) =
            fit.model.covariance.take().zip(fit.standard_errors.clone())
        {
            fit.set_covariance(covariance, used);
        }
        Ok(fit)
    }

    /// A fit that is not least squares: it has errors, but no standard errors or tests.
    fn shrunken(&self, problem: &Problem, point: &Point, aliases: &[Alias], cause: &str) -> Fit {
        let (estimates, line) = problem.solution(&point.position);
        let mut fit = Fit::new(
            self.formula,
            self.measured,
            self.options,
            (&estimates, line.clone()),
            aliases,
        );
        self.describe(&mut fit, &line);
        let message = format!(
            "{cause}, so there are no standard errors, p-values or intervals: the usual ones hold only for least squares."
        );
        fit.note("no_inference", message);
        let is_left_out = |column: &usize| {
            *column != CONSTANT
                && problem.columns.binary_search(column).is_err()
                && aliases.iter().all(|alias| alias.column != *column)
        };
        let (idle, twins): (Vec<usize>, Vec<usize>) = (self.design.predictors())
            .filter(is_left_out)
            .partition(|&column| self.is_idle(self.moments, column));
        for (columns, kind, why) in [
            (idle, "constant_column", "for not varying"),
            (
                twins,
                "repeated_column",
                "for repeating an earlier column, which takes the whole effect",
            ),
        ] {
            if !columns.is_empty() {
                let names = words::names(columns.iter().map(|&column| self.name(column)));
                fit.note(kind, format!("Held at 0 {why}: {names}."));
            }
        }
        fit
    }

    fn describe(&self, fit: &mut Fit, line: &Line) {
        let (moments, response) = (self.moments, self.design.response_column());
        let residual = moments.length_of(&line.subtracted_from(response));
        fit.set_error_on(self.measured, residual);
    }

    /// The fit at the end of a walk, converged or stopped where the user said.
    fn walked(
        &self,
        (problem, aliases): (&Problem, &[Alias]),
        point: &Point,
        iterations: Iterations,
    ) -> Result<Fit> {
        let mut fit = if iterations.converged {
            self.converged(problem, point)?
        } else {
            self.options.refuse_inference(&format!("--steps {}", iterations.steps))?;
            let steps = words::counted(iterations.steps, "step");
            self.shrunken(problem, point, aliases, &format!("It stopped early, after {steps}"))
        };
        let is_boost = self.options.method == Method::Boost;
        fit.summary.method = if is_boost { "boost" } else { "descent" }.to_owned();
        fit.summary.iterations = Some(iterations);
        Ok(fit)
    }
}

/// The position of the least cross-validated error. The first, simplest, fit wins a tie.
fn best(scores: &[CrossValidation]) -> usize {
    let by_error = |a: &usize, b: &usize| scores[*a].rmse.total_cmp(&scores[*b].rmse);
    (0..scores.len()).min_by(by_error).unwrap_or(0)
}

impl Fit {
    /// Keeps a trace, with the cross-validated error of each of its points if there are any.
    fn set_trace(&mut self, mut trace: Trace, scores: &[CrossValidation]) {
        for (point, score) in trace.points.iter_mut().zip(scores) {
            point.cv_rmse = Some(score.rmse);
        }
        self.summary.cv = scores.get(trace.chosen).cloned().or(self.summary.cv.take());
        self.trace = Some(trace.into());
    }
}

fn not_converged(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::Convergence, problem)
}

/// For columns on which no number of steps would do.
fn too_alike(method: &str) -> Error {
    not_converged(format!(
        "{method} cannot converge: some columns are almost combinations of others"
    ))
    .help("use --method exact; for powers, poly(x, 3) or center(x) keeps the columns apart")
}
