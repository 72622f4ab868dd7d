//! `--ridge` and `--lasso`.

use super::{Balance, Job, Penalty, TraceAxis, Tuned, best, not_converged};
use crate::design::CONSTANT;
use crate::model::{CrossValidation, Fit, validate};
use crate::moments::{Folds, Moments};
use crate::solve::{Net, Point, Problem};
use crate::{Result, parallel, words};

/// Cross-validation looks further down while its last step still gains this share of the error.
const STILL_FALLING: f64 = 1e-4;

/// Solutions by falling penalty, with their cross-validated errors if there are folds.
struct Path {
    penalties: Vec<f64>,
    points: Vec<Point>,
    scores: Vec<CrossValidation>,
}

impl Job<'_> {
    pub(super) fn penalize(&self, strength: Tuned<f64>, l1_ratio: f64) -> Result<Fit> {
        let problem = self.penalized(self.moments, l1_ratio);
        let net = Net::new(&problem, l1_ratio);
        let folds = (strength == Tuned::Cv || self.options.cross_validates())
            .then(|| validate::folds(self.executor, self.measured, self.options))
            .transpose()?;
        let depth = if problem.size() as u64 >= self.moments.n { 1e-2 } else { 1e-4 };
        let (Path { penalties, points: path, scores }, chosen) = match strength {
            Tuned::At(strength) => {
                let (penalties, at) = net.penalties_through(strength, depth);
                (self.path(&net, penalties, folds.as_ref(), at + 1)?, at)
            }
            Tuned::Cv => self.tune(&net, depth, folds.as_ref())?,
        };
        let mut fit = self.penalized_fit(&problem, &path[chosen], penalties[chosen], l1_ratio);
        let mut trace = self.trace(TraceAxis::Penalty);
        let points = penalties.iter().zip(&path);
        trace.points = points.map(|(&at, point)| self.trace_point(&problem, at, point)).collect();
        (trace.chosen, trace.balances) = (chosen, self.balances(&problem, &path[chosen]));
        fit.set_trace(trace, &scores);
        Ok(fit)
    }

    /// A path and its best point. Data with little noise needs a lighter penalty than paths reach.
    fn tune(&self, net: &Net<'_>, depth: f64, folds: Option<&Folds>) -> Result<(Path, usize)> {
        let penalties = net.penalties(depth);
        let count = penalties.len();
        let path = self.path(net, penalties, folds, count)?;
        let (chosen, scores) = (best(&path.scores), &path.scores);
        let is_falling = chosen == count - 1
            && scores[chosen].rmse < scores[chosen - 1].rmse * (1.0 - STILL_FALLING);
        if is_falling && depth > 1e-6 {
            self.tune(net, depth * depth, folds)
        } else {
            Ok((path, chosen))
        }
    }

    /// Solves for as many penalties as it can, which must be at least the first `needed`.
    fn path(
        &self,
        net: &Net<'_>,
        penalties: Vec<f64>,
        folds: Option<&Folds>,
        needed: usize,
    ) -> Result<Path> {
        let mut points = net.path(&penalties);
        let mut scores = Vec::new();
        if let Some(folds) = folds {
            scores = self.penalize_folds(folds, &penalties[..points.len()], net.l1_ratio)?;
            points.truncate(scores.len());
        }
        if points.len() < needed {
            let penalty = words::number(penalties[points.len()], 3);
            let problem = format!("the fit did not converge at a penalty of {penalty}");
            return Err(not_converged(problem)
                .help("give a larger penalty, or add some ridge with --l1-ratio 0.9"));
        }
        Ok(Path { penalties, points, scores })
    }

    fn balances(&self, problem: &Problem, point: &Point) -> Vec<Balance> {
        let balance = |(at, &column): (usize, &usize)| Balance {
            term: self.name(column),
            deviation: problem.unit(at),
            scaled: point.position[at] * problem.response_unit(),
            pull: point.pull[at] * problem.response_unit(),
        };
        problem.columns.iter().enumerate().map(balance).collect()
    }

    /// As scikit-learn does it: one penalty, on coefficients that are not standardised.
    pub(super) fn penalize_raw(&self, strength: f64, l1_ratio: f64) -> Result<Fit> {
        // Of two columns that differ only in their units, the penalty prefers the larger.
        let is_free = |&column: &usize| column != CONSTANT && !self.is_idle(self.moments, column);
        let columns = self.design.predictors().filter(is_free).collect();
        let problem = self.problem(self.moments, columns, self.standard(self.moments));
        let point = Net::new(&problem, l1_ratio).in_own_units(strength).ok_or_else(|| {
            not_converged("the fit did not converge at this penalty").help("use a larger one")
        })?;
        let mut fit = self.penalized_fit(&problem, &point, strength, l1_ratio);
        fit.note("raw_penalty", "The penalty is on the coefficients in their own units.");
        Ok(fit)
    }

    fn penalized_fit(&self, problem: &Problem, point: &Point, strength: f64, l1_ratio: f64) -> Fit {
        let mut fit = self.shrunken(problem, point, &[], "The penalty shrinks the estimates");
        let nonzero = point.position.iter().filter(|value| **value != 0.0).count();
        fit.summary.penalty = Some(Penalty { strength, l1_ratio, nonzero });
        fit.summary.method = match l1_ratio {
            0.0 => "ridge",
            1.0 => "lasso",
            _ => "elastic_net",
        }
        .to_owned();
        fit
    }

    /// The intercept is free, so centring takes it out. A ridge shares an effect evenly among
    /// repeated columns, but to a lasso every split is as good: it keeps only the first.
    fn penalized(&self, moments: &Moments, l1_ratio: f64) -> Problem {
        let columns = self.design.predictors().filter(|&column| column != CONSTANT);
        if l1_ratio == 1.0 {
            return self.distinct(moments, columns, self.standard(moments));
        }
        let columns = columns.filter(|&column| !self.is_idle(moments, column)).collect();
        self.problem(moments, columns, self.standard(moments))
    }

    /// The cross-validated error at each penalty that every fold can solve.
    fn penalize_folds(
        &self,
        folds: &Folds,
        penalties: &[f64],
        l1_ratio: f64,
    ) -> Result<Vec<CrossValidation>> {
        let errors_of = |fold: &Moments| -> Vec<f64> {
            let problem = self.penalized(&folds.without(fold), l1_ratio);
            let path = Net::new(&problem, l1_ratio).for_scoring().path(penalties);
            path.iter().map(|point| self.error(fold, &problem, point)).collect()
        };
        let mut by_fold = Vec::new();
        // Starting threads takes longer than a small path.
        let threads = match self.design.predictors().len() {
            ..30 => 1,
            _ => self.executor.threads().min(folds.each.len()),
        };
        let take = |errors| {
            by_fold.push(errors);
            self.report(by_fold.len() as u64, folds.each.len() as u64)
        };
        parallel::in_order(threads, || |fold| Ok(folds.each.get(fold).map(errors_of)), take)?;
        let errors_at = |at: usize| by_fold.iter().map(|errors| errors.get(at).copied()).collect();
        let errors = (0..penalties.len()).map_while::<Vec<f64>, _>(errors_at);
        Ok(errors.map(|errors| self.score(&folds.each, &errors)).collect())
    }
}
