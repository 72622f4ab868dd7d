//! What descent, boosting and penalties share: the squared error as a function of the moments, and
//! the path that a solver takes down it.

mod problem;
mod sparse;
pub(super) mod trace;
mod walk;

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(super) use problem::{Curvature, Point, Problem, Units, add_multiple};
use trace::{Iterations, Trace, TraceAxis, TracePoint};
pub(super) use walk::{Walk, milestones};

use super::{
    Estimates, Estimator, Extras, FitMethod, Goodness, LeastSquares, Prepared, Solution, Task,
    Uncertainty,
};
use crate::base::{
    Error, ErrorKind, METHOD, Message, Note, NoteKind, RATE, Result, STEPS, note, words,
};
use crate::design::{CONSTANT, Design, Inverse, LinearCombination};
use crate::moments::{Alias, Basis, Measured, Moments};
use crate::prepare::{CrossValidation, Folds};

/// The most coefficients. These solvers keep every cross-product, even of a large factor.
const MAX_COLUMNS: usize = 5_001;

/// A setting that is given, or left to cross-validation. It is written as a number, or as `cv`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "expected \"cv\" or a number (for steps, a count)")]
pub enum Tuned<T> {
    /// The value with the least cross-validated error.
    Cv,
    /// This value.
    #[serde(untagged)]
    At(T),
}

impl<T: FromStr<Err: std::fmt::Display>> FromStr for Tuned<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.eq_ignore_ascii_case("cv") {
            true => Ok(Self::Cv),
            false => {
                text.parse().map(Self::At).map_err(|why| format!("{why}; give a number or cv"))
            }
        }
    }
}

/// The squared error of one model, from which a solver's [`Problem`]s are posed.
pub(super) struct Objective<'a> {
    pub task: Task<'a>,
    pub measured: Arc<Measured>,
    pub design: Arc<Design>,
    /// See [`Problem::stand_in`].
    stand_in: Option<(usize, f64)>,
}

impl<'a> Objective<'a> {
    pub fn new(estimator: &dyn Estimator, data: Prepared, task: Task<'a>) -> Result<Self> {
        let measured = data.measure(task)?;
        match measured.design.predictors().len() {
            0 => Err(super::nothing_to_estimate()),
            1..=MAX_COLUMNS => {
                Ok(Self { task, design: measured.design.clone(), measured, stand_in: None })
            }
            count => {
                let (option, count) = (estimator.profile().name, words::count(count as u64));
                Err(Error::model(format!("{option} takes up to 5,000 columns, not {count}"))
                    .help(format!("use fewer terms, or leave out {option}")))
            }
        }
    }

    /// Lets the first constant column serve as the intercept, if there is none.
    pub fn with_stand_in(self) -> Self {
        let moments = &self.measured.moments;
        let can_serve = |&column: &usize| {
            moments.is_constant_but_for_rounding(column) && !self.is_idle(moments, column)
        };
        let first = self.design.predictors().find(can_serve).filter(|_| !self.design.intercept);
        Self { stand_in: first.map(|column| (column, moments.mean(column))), ..self }
    }

    fn has_intercept(&self) -> bool {
        self.design.intercept || self.stand_in.is_some()
    }

    pub fn name(&self, column: usize) -> String {
        self.design.columns[column].name.clone()
    }

    /// Standard units, about the means of `about` if there is an intercept.
    pub fn standard<'m>(&self, about: &'m Moments) -> Units<'m> {
        if self.has_intercept() { Units::Centered(about) } else { Units::Scaled }
    }

    pub fn problem(&self, moments: &Moments, columns: Vec<usize>, units: Units<'_>) -> Problem {
        let shape = (self.design.response_column(), self.design.predictors().end);
        let mut problem = Problem::new(moments, columns, shape, units);
        problem.stand_in = self.stand_in;
        problem
    }

    /// The problem on the columns that least squares keeps, and the others.
    pub fn independent(&self, moments: &Moments, units: Units<'_>) -> (Problem, Vec<Alias>) {
        let basis = Basis::new(moments, self.design.predictors());
        let mut columns: Vec<usize> = basis.columns().collect();
        columns.sort_unstable();
        (self.problem(moments, columns, units), basis.aliases)
    }

    /// Whether a column says nothing: it is zero, or it only repeats the intercept.
    pub fn is_idle(&self, moments: &Moments, column: usize) -> bool {
        column != CONSTANT
            && moments.is_constant_but_for_rounding(column)
            && (self.has_intercept() || moments.mean(column) == 0.0)
    }

    /// The problem on these columns, less the idle ones and each repeat of an earlier one.
    pub fn distinct(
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

    /// A path is scored on the model's scale. If the response is transformed, this scores its chosen
    /// point, which `train` reaches, in the column's own units.
    pub fn rescored(
        &self,
        mut extras: Extras,
        folds: Option<&Folds>,
        train: impl Fn(&Moments) -> Result<LinearCombination>,
    ) -> Result<Extras> {
        if let Some(folds) = folds.filter(|_| Inverse::of_transformed(&self.design).is_some()) {
            extras.cv = Some(self.validate(folds, train)?);
        }
        Ok(extras)
    }

    pub fn validate(
        &self,
        folds: &Folds,
        train: impl Fn(&Moments) -> Result<LinearCombination>,
    ) -> Result<CrossValidation> {
        let lines = (0..folds.len()).map(|fold| train(&folds.training(fold)));
        folds.validate(self.task.rows()?, &lines.collect::<Result<Vec<_>>>()?)
    }

    pub fn trace(&self, axis: TraceAxis) -> Trace {
        let terms = self.design.predictors().map(|column| self.name(column)).collect();
        let (points, opening, balances) = Default::default();
        Trace { axis, terms, points, chosen: 0, opening, balances }
    }

    pub fn trace_point(&self, problem: &Problem, at: f64, point: &Point) -> TracePoint {
        let estimates = problem.solution(&point.position).0[self.design.predictors()].to_vec();
        TracePoint { at, mse: problem.mse(point), cv_rmse: None, estimates }
    }

    /// Walks until `last` or convergence. Returns the trace and how many steps it took.
    pub fn walk(&self, problem: &Problem, walk: &mut impl Walk, last: u64) -> Result<(Trace, u64)> {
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
            self.task.report(steps, last)?;
        }
        trace.chosen = trace.points.len() - 1;
        Ok((trace, steps))
    }

    /// Estimates that some option has kept from least squares', and so have no standard errors.
    pub fn shrunken(
        &self,
        (problem, aliases): (&Problem, Vec<Alias>),
        point: &Point,
        (method, option, cause): (FitMethod, String, &str),
        extras: Extras,
    ) -> Estimates {
        let (measured, (coefficients, line)) =
            (self.measured.clone(), problem.solution(&point.position));
        let residuals = line.subtracted_from(self.design.response_column());
        let (goodness, mut notes) =
            Goodness::of_line(&measured, measured.moments.length_of(&residuals));
        notes.push(note!(NoInference, "{cause}, so there are no standard errors, p-values or intervals: the usual ones hold only for least squares."));
        let level = self.stand_in.map_or(CONSTANT, |(column, _)| column);
        if level != CONSTANT {
            let name = self.name(level);
            notes.push(note!(
                ConstantColumn,
                "`{name}` does not vary, so it is the intercept, and is not penalised."
            ));
        }
        let is_left_out = |column: &usize| {
            *column != level
                && problem.columns.binary_search(column).is_err()
                && aliases.iter().all(|alias| alias.column != *column)
        };
        let (idle, twins): (Vec<usize>, Vec<usize>) = (self.design.predictors())
            .filter(is_left_out)
            .partition(|&column| self.is_idle(&measured.moments, column));
        let repeating = "repeating an earlier column, which takes the whole effect";
        for (columns, kind, why) in [
            (idle, NoteKind::ConstantColumn, "not varying"),
            (twins, NoteKind::RepeatedColumn, repeating),
        ] {
            if !columns.is_empty() {
                let names = words::names(columns.iter().map(|&column| self.name(column)));
                notes.push(Note::new(kind, format!("Held at 0 for {why}: {names}.")));
            }
        }
        let uncertainty = Uncertainty::Biased(option);
        let solution = Solution { coefficients, line, aliases };
        Estimates { method, measured, solution, goodness, uncertainty, extras, notes }
    }

    /// The end of a walk. If it has converged, it has its own estimates and least squares' errors.
    pub fn walked(
        &self,
        (problem, aliases): (&Problem, Vec<Alias>),
        point: &Point,
        (method, iterations): (FitMethod, Iterations),
        extras: Extras,
    ) -> Result<Estimates> {
        let Iterations { steps, converged, .. } = iterations;
        let extras = Extras { iterations: Some(iterations), ..extras };
        if !converged {
            let cause = format!("It stopped early, after {}", words::counted(steps, "step"));
            let how = (method, STEPS.is(steps), &*cause);
            return Ok(self.shrunken((problem, aliases), point, how, extras));
        }
        let exact = LeastSquares.estimate(Prepared::Measured(self.measured.clone()), self.task)?;
        let (coefficients, line) = match exact.goodness.rmse {
            // An exact fit leaves no noise for the last digits of a walk to hide in.
            Some(0.0) => (exact.solution.coefficients.clone(), exact.solution.line.clone()),
            _ => problem.solution(&point.position),
        };
        let (cv, limit) = (extras.cv.or(exact.extras.cv), Some(exact.solution.coefficients));
        let solution = Solution { coefficients, line, ..exact.solution };
        Ok(Estimates { method, solution, extras: Extras { cv, limit, ..extras }, ..exact })
    }
}

/// The position of the least cross-validated error. The first, simplest, fit wins a tie.
pub(super) fn best(scores: &[CrossValidation]) -> usize {
    let by_error = |a: &usize, b: &usize| scores[*a].rmse.total_cmp(&scores[*b].rmse);
    (0..scores.len()).min_by(by_error).unwrap_or(0)
}

/// A trace, with the cross-validated error of each of its points if there are any.
pub(super) fn traced(mut trace: Trace, scores: &[CrossValidation]) -> Extras {
    for (point, score) in trace.points.iter_mut().zip(scores) {
        point.cv_rmse = Some(score.rmse);
    }
    Extras { cv: scores.get(trace.chosen).cloned(), trace: Some(trace), ..Extras::default() }
}

pub(super) fn not_converged(problem: impl Into<Message>) -> Error {
    Error::new(ErrorKind::Convergence, problem)
}

/// For columns on which no number of steps would do.
pub(super) fn too_alike(method: &str) -> Error {
    let problem =
        format!("{method} cannot converge: some columns are almost combinations of others");
    let exact = METHOD.is("exact");
    not_converged(problem)
        .help(format!("use {exact}; for powers, poly(x, 3) or center(x) keeps the columns apart"))
}

/// Names the largest rate of three digits that is stable.
pub(super) fn diverges(rate: f64, unstable: f64) -> Error {
    let below = unstable * (1.0 - 1e-9);
    let digit = 10f64.powf(below.log10().floor() - 2.0);
    let (rate, stable) =
        (words::number(rate, 6), words::number((below / digit).floor() * digit, 3));
    not_converged(format!("{} diverges: the largest stable rate here is {stable}", RATE.is(rate)))
        .help(format!("use about half of that, or leave out {RATE}"))
}
