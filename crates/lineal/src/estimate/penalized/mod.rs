//! Ridge, the lasso and the elastic net, by coordinate descent along a path of penalties.

mod dual;
mod on_rows;
mod pace;
mod solver;
mod sparse;

pub use dual::DualRidge;
pub use on_rows::RowLasso;
use solver::{Limits, Net, ridge_starts};
pub use sparse::SparseRidge;

use super::path::{Objective, Point, Problem, best, not_converged, traced};
use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, ModelKind, Penalty, Prepared,
    Profile, Reading, Stationarity, Task, Trace, TraceAxis, Tuned,
};
use crate::base::{
    Error, L1_RATIO, NONNEGATIVE, Note, NoteKind, OptionName, Result, UNPENALIZED, parallel, words,
};
use crate::design::CONSTANT;
use crate::moments::Moments;
use crate::prepare::{CrossValidation, Folds};

/// A tuned path's fine steps end where least squares would gain less than this share of the least
/// cross-validated squared error. Coarse steps beyond that count if they gain this share of it.
const NOTHING_LEFT: f64 = 1e-4;
/// Predictions for new rows are taken to move at most this many times as far as the fitted values.
const MOST_LEVERAGE: f64 = 10.0;
/// How many coarse steps there are, each of half a decade.
const COARSE_STEPS: i32 = 8;
/// With fewer columns than this, starting threads takes longer than a path.
const FEW_COLUMNS: usize = 30;

#[derive(Debug)]
pub(crate) struct Penalized {
    /// The one that asked for it.
    pub option: OptionName,
    pub strength: Tuned<f64>,
    pub l1_ratio: f64,
    /// As scikit-learn has it: one penalty, on coefficients that are not standardised.
    pub is_raw: bool,
    /// The terms that the options of these names list.
    pub nonnegative: Option<String>,
    pub unpenalized: Option<String>,
}

/// Solutions by falling penalty, with their cross-validated errors if there are folds.
struct Path {
    penalties: Vec<f64>,
    points: Vec<Point>,
    scores: Vec<CrossValidation>,
}

impl Estimator for Penalized {
    fn profile(&self) -> Profile {
        let (name, kind) = (self.option.to_string(), ModelKind::Linear);
        Profile { name, kind, reading: Reading::SharedMoments, closed_form: None }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Counts | Nonnegative | Time
            | Cluster | Holdout | Folds | Penalty | Check | Explain | Surface => Answer::Yes,
            Classical | Robust | LeverageCorrected | Hac | Test | Anova | MeanInterval
            | PredictionInterval => Answer::Biased,
            Instruments | Absorbed | Random | Family | Descent | Boost | Leverage | Resistant
            | Quantile => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let objective = Objective::new(self, data, task)?;
        if self.is_raw {
            return self.in_own_units(&objective);
        }
        let limits = &self.limits(&objective)?;
        let objective = &objective.with_stand_in();
        let problem = self.pose(objective, &objective.measured.moments);
        let net = Net::new(&problem, self.l1_ratio, limits);
        let has_folds = self.strength == Tuned::Cv || task.cross_validates;
        let folds = has_folds.then(|| task.folds(&objective.measured)).transpose()?;
        let solve =
            |penalties, needed| self.path(objective, &net, folds.as_ref(), penalties, needed);
        let depth = if problem.size() as u64 >= objective.measured.moments.n { 1e-2 } else { 1e-4 };
        let (Path { penalties, points, scores }, chosen) = match self.strength {
            Tuned::At(strength) => {
                let (penalties, at) = net.penalties_through(strength, depth);
                (solve(penalties, at + 1)?, at)
            }
            Tuned::Cv => tune(&net, (depth, objective.measured.moments.n as f64), solve)?,
        };

        let (mut trace, point) = (objective.trace(TraceAxis::Penalty), &points[chosen]);
        let each = penalties.iter().zip(&points);
        trace.points =
            each.map(|(&at, point)| objective.trace_point(&problem, at, point)).collect();
        let balance = |(at, &column): (usize, &usize)| Stationarity {
            term: objective.name(column),
            deviation: problem.unit(at),
            scaled: point.position[at] * problem.response_unit(),
            pull: point.pull[at] * problem.response_unit(),
        };
        trace.balances = problem.columns.iter().enumerate().map(balance).collect();
        let train = |moments: &Moments| {
            let problem = self.pose(objective, moments);
            let path =
                Net::new(&problem, self.l1_ratio, limits).for_scoring().path(&penalties[..=chosen]);
            Ok(problem.solution(&path[chosen].position).1)
        };
        let extras = objective.rescored(
            traced(Trace { chosen, ..trace }, &scores),
            folds.as_ref(),
            train,
        )?;
        Ok(self.finish(objective, (&problem, point), penalties[chosen], extras))
    }
}

/// A path down to least squares, and its best point. The error may rise and then fall again, where
/// noise is fitted before the small differences between columns that are nearly alike.
fn tune(
    net: &Net<'_>,
    (depth, rows): (f64, f64),
    solve: impl Fn(Vec<f64>, usize) -> Result<Path>,
) -> Result<(Path, usize)> {
    let mut penalties = net.penalties(depth);
    let (count, shortfall, unit) = (penalties.len(), net.shortfall(), net.problem.response_unit());
    let (path, least) = loop {
        let path = solve(penalties.clone(), count)?;
        let [least, last] =
            [best(&path.scores), path.scores.len() - 1].map(|at| path.scores[at].rmse / unit);
        // The fit must still have far enough to move to make up what it has lost.
        let needed = (NOTHING_LEFT * least * least).max(((last - least) / MOST_LEVERAGE).powi(2));
        let is_short = |point: &Point| shortfall(point) > needed;
        let end = path.points.get(penalties.len() - 1);
        let lighter = end
            .filter(|end| is_short(end))
            .map_or(Vec::new(), |end| net.lighter(&penalties, end, is_short));
        if lighter.is_empty() {
            // With few rows to spare, a fold's predictions move long after the whole fit has stopped.
            let leverage =
                net.problem.size() as f64 / (rows / 2.0 - net.problem.size() as f64).max(1e-3);
            let may_gain = end.is_some_and(|end| {
                last < 1.05 * least && leverage * shortfall(end) > 1e-3 * needed
            });
            break (path, may_gain.then_some(least * unit));
        }
        penalties.extend(lighter);
    };
    let last = penalties[penalties.len() - 1];
    penalties.extend((1..=COARSE_STEPS).map(|step| last * 0.1f64.sqrt().powi(step)));
    let longer = least.map(|_| solve(penalties, count)).transpose()?;
    let gains = |longer: &Path| {
        least.is_some_and(|least| {
            longer.scores[best(&longer.scores)].rmse < least * (1.0 - NOTHING_LEFT)
        })
    };
    let path = longer.filter(gains).unwrap_or(path);
    let chosen = best(&path.scores);
    Ok((path, chosen))
}

impl Penalized {
    /// The intercept is free, so centring takes it out. A ridge shares an effect evenly among
    /// repeated columns, but to a lasso every split is as good: it keeps only the first. In their
    /// own units they are no repeats, as the penalty prefers the larger.
    fn pose(&self, objective: &Objective<'_>, moments: &Moments) -> Problem {
        let is_free = |&column: &usize| column != CONSTANT && !objective.is_idle(moments, column);
        let (columns, units) =
            (objective.design.predictors().filter(is_free), objective.standard(moments));
        match self.l1_ratio == 1.0
            && !self.is_raw
            && self.nonnegative.is_none()
            && self.unpenalized.is_none()
        {
            true => objective.distinct(moments, columns, units),
            false => objective.problem(moments, columns.collect(), units),
        }
    }

    /// Solves for as many penalties as it can, which must be at least the first `needed`.
    fn path(
        &self,
        objective: &Objective<'_>,
        net: &Net<'_>,
        folds: Option<&Folds>,
        penalties: Vec<f64>,
        needed: usize,
    ) -> Result<Path> {
        let (mut points, mut scores) = (net.path(&penalties), Vec::new());
        if let Some(folds) = folds {
            scores = self.scores(objective, net, folds, &penalties[..points.len()])?;
            points.truncate(scores.len());
        }
        if points.len() < needed {
            let penalty = words::number(penalties[points.len()], 3);
            let help =
                format!("give a larger penalty, or add some ridge with {}", L1_RATIO.is(0.9));
            let problem = format!("the fit did not converge at a penalty of {penalty}");
            return Err(not_converged(problem).help(help));
        }
        Ok(Path { penalties, points, scores })
    }

    /// The cross-validated error at each penalty that every fold can solve.
    fn scores(
        &self,
        objective: &Objective<'_>,
        net: &Net<'_>,
        folds: &Folds,
        penalties: &[f64],
    ) -> Result<Vec<CrossValidation>> {
        let errors_of = |fold: usize| -> Vec<f64> {
            let problem = self.pose(objective, &folds.training(fold));
            let path = Net::new(&problem, self.l1_ratio, net.limits).for_scoring().path(penalties);
            let error = |point: &Point| folds.error(fold, &problem.solution(&point.position).1);
            path.iter().map(error).collect()
        };
        let mut by_fold = Vec::new();
        let threads = match objective.design.predictors().len() {
            ..FEW_COLUMNS => 1,
            _ => objective.task.rows()?.threads().min(folds.len()),
        };
        let take = |errors| {
            by_fold.push(errors);
            objective.task.report(by_fold.len() as u64, folds.len() as u64)
        };
        parallel::in_order(
            threads,
            || |fold| Ok((fold < folds.len()).then(|| errors_of(fold))),
            take,
        )?;
        let errors_at = |at: usize| by_fold.iter().map(|errors| errors.get(at).copied()).collect();
        let errors = (0..penalties.len()).map_while::<Vec<f64>, _>(errors_at);
        Ok(errors.map(|errors| folds.score(&errors)).collect())
    }

    fn limits(&self, Objective { design, .. }: &Objective<'_>) -> Result<Limits> {
        Ok(Limits {
            is_bounded: design.columns_named(NONNEGATIVE, self.nonnegative.as_deref())?,
            is_free: design.columns_named(UNPENALIZED, self.unpenalized.as_deref())?,
        })
    }

    /// For each response, the estimates by design column and the root mean squared error, under a
    /// penalty in the columns' own units.
    pub fn raw_estimates(&self, data: Prepared, task: Task<'_>) -> Result<Vec<(Vec<f64>, f64)>> {
        let (_, solutions) = self.raw_solutions(&Objective::new(self, data, task)?)?;
        let estimates = |(problem, point): (Problem, Point)| {
            (problem.solution(&point.position).0, problem.rmse(&point))
        };
        Ok(solutions.into_iter().map(estimates).collect())
    }

    /// The penalty, and each response's problem with its solution.
    fn raw_solutions(&self, objective: &Objective<'_>) -> Result<(f64, Vec<(Problem, Point)>)> {
        let Tuned::At(strength) = self.strength else {
            return Err(Error::usage("choosing a penalty needs all the rows at once"));
        };
        let (design, moments) = (&objective.design, &objective.measured.moments);
        let (first, limits) = (self.pose(objective, moments), &self.limits(objective)?);
        let problems = Vec::from_iter(design.responses.iter().map(|response| {
            first.for_response(
                moments,
                design.column_of(response.term),
                objective.standard(moments),
            )
        }));
        let starts = (self.l1_ratio == 0.0).then(|| ridge_starts(&problems, strength)).flatten();
        let starts = starts.unwrap_or_else(|| problems.iter().map(Problem::zero).collect());
        let posed = Vec::from_iter(problems.into_iter().zip(starts));
        let solve = |(problem, start): &(Problem, Point)| {
            let net = Net::new(problem, self.l1_ratio, limits);
            Some((problem.clone(), net.in_own_units(strength, start.clone())?))
        };
        let threads = if first.size() < FEW_COLUMNS { 1 } else { moments.threads };
        let solutions: Option<_> = parallel::map(threads, &posed, solve).into_iter().collect();
        solutions.map(|solutions| (strength, solutions)).ok_or_else(|| {
            not_converged("the fit did not converge at this penalty").help("use a larger one")
        })
    }

    fn in_own_units(&self, objective: &Objective<'_>) -> Result<Estimates> {
        let (strength, solutions) = self.raw_solutions(objective)?;
        let (problem, point) = &solutions[0];
        let message = "The penalty is on the coefficients in their own units.";
        let extras =
            Extras { notes: vec![Note::new(NoteKind::RawPenalty, message)], ..Extras::default() };
        Ok(self.finish(objective, (problem, point), strength, extras))
    }

    fn finish(
        &self,
        objective: &Objective<'_>,
        (problem, point): (&Problem, &Point),
        strength: f64,
        extras: Extras,
    ) -> Estimates {
        let method = match self.l1_ratio {
            0.0 => FitMethod::Ridge,
            1.0 => FitMethod::Lasso,
            _ => FitMethod::ElasticNet,
        };
        let nonzero = point.position.iter().filter(|value| **value != 0.0).count()
            + usize::from(problem.stand_in.is_some());
        let penalty = Some(Penalty { strength, l1_ratio: self.l1_ratio, nonzero });
        let cause = (method, self.option.to_string(), "The penalty shrinks the estimates");
        objective.shrunken((problem, Vec::new()), point, cause, Extras { penalty, ..extras })
    }
}
