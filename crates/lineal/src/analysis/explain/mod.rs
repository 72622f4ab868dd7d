//! The working behind a fit, as numbers. All come from the fit and the moments that it was solved
//! from, so they are the fit's own.

mod balance;
mod meaning;
mod rows;

use serde::Serialize;

pub use balance::Balance;
pub(crate) use balance::BalancePass;
pub use meaning::{Condition, Meaning, Per, Unread};
pub use rows::ExampleRow;
pub(crate) use rows::ExamplesPass;

use crate::base::{Double, Error, Result, finite};
use crate::design::{CONSTANT, LinearCombination};
use crate::estimate::{DescentMove, Feature, FitMethod, Stationarity, TracePoint};
use crate::fit::{Fit, Summary};
use crate::moments::{Measured, Moments};
use crate::pass::Executor;
use crate::spec::Method;

/// How many columns of the design are written out.
const COLUMNS: usize = 5;
/// How many steps of boosting are written out.
const BOOST_STEPS: usize = 5;

/// How a fit's numbers come about. With weights, every mean and sum is weighted; with an offset,
/// the response is less the offset.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// How the coefficients were found.
    pub derivation: Derivation,
    /// The first columns of the design that have an estimate.
    pub columns: Vec<String>,
    /// The first rows that were fitted. Rows on a cluster stay there.
    pub rows: Vec<ExampleRow>,
    /// What the line leaves, and of how much.
    pub squares: Squares,
    /// For least squares on one predictor, the best line through zero.
    pub without_intercept: Option<WithoutIntercept>,
    /// One for each coefficient.
    pub meanings: Vec<Meaning>,
}

/// The way to the coefficients.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Derivation {
    /// An intercept and one slope, from means and a covariance.
    Simple(Simple),
    /// For each of [`Explanation::columns`], its row of `XᵀX` in those columns, then of `Xᵀy`.
    NormalEquations(Vec<Vec<Option<f64>>>),
    /// The first steps, coefficient by coefficient. [`Fit::trace`] has the rest.
    Descent(Vec<Vec<DescentMove>>),
    /// The first steps. [`Fit::trace`] has the rest.
    Boost(Vec<BoostStep>),
    /// What holds each coefficient where it is. [`Fit::trace`] has the path.
    Penalty(Vec<Stationarity>),
    /// For any other loss, for bounds and for absorbed effects, which the columns have lost.
    Balance(Balance),
}

/// The statistics of one predictor `x` and the response `y`. Variances divide by the rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Simple {
    /// The means of `x` and `y`.
    pub means: [f64; 2],
    /// Their standard deviations.
    pub deviations: [f64; 2],
    /// Their variances, unless out of the range of `f64`.
    pub variances: [Option<f64>; 2],
    /// Their covariance, likewise.
    pub covariance: Option<f64>,
    /// Their correlation, if `y` varies.
    pub correlation: Option<f64>,
}

/// Sums of squares. One that is out of the range of `f64` is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Squares {
    /// Whether the total is about the mean. For a model that cannot fit a constant, it is about zero.
    pub is_centered: bool,
    /// Of the response, unless effects are absorbed.
    pub total: Option<f64>,
    /// Of the residuals.
    pub residual: Option<f64>,
    /// The difference.
    pub explained: Option<f64>,
    /// The sum of the weights: the rows, if there are none.
    pub weight: f64,
}

/// The line that least squares would give if it had to pass through zero.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WithoutIntercept {
    /// Its slope.
    pub slope: f64,
    /// Its RMSE.
    pub rmse: f64,
    /// By how many per cent that exceeds the fit's, if the fit has any error.
    pub percent_worse: Option<f64>,
}

/// One step of boosting.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BoostStep {
    /// The column that best fitted the residuals.
    pub term: String,
    /// The residuals' slope on that column alone.
    pub slope: f64,
    /// The rate times that slope.
    pub change: f64,
    /// The column's coefficient afterwards.
    pub estimate: f64,
    /// The mean squared error afterwards.
    pub mse: f64,
}

impl Explanation {
    /// The fit's summary with this added, in the shape of `explain --json`.
    pub fn with_summary<'a>(&'a self, summary: &'a Summary) -> impl Serialize + 'a {
        #[derive(Serialize)]
        struct Both<'a> {
            #[serde(flatten)]
            summary: &'a Summary,
            explanation: &'a Explanation,
        }
        Both { summary, explanation: self }
    }
}

impl Fit {
    /// How to read each coefficient.
    pub fn meanings(&self) -> Vec<Meaning> {
        meaning::meanings(self)
    }

    /// Works through the fit in the numbers of `data`, which it was fitted on.
    pub fn explain<'a>(&self, data: impl Into<Executor<'a>>) -> Result<Explanation> {
        let measured = self.explainable()?;
        let moments = &measured.moments;
        let predictors = self.design.predictors().zip(&self.coefficients);
        let estimated = predictors.filter(|(_, each)| each.estimate.is_some());
        let (columns, names): (Vec<usize>, Vec<String>) =
            estimated.map(|(column, each)| (column, each.term.clone())).take(COLUMNS).unzip();
        let is_simple = self.design.intercept && self.coefficients.len() == 2 && columns.len() == 2;
        let (x, y) = (1, self.design.response_column());
        let executor = self.options().executor(data);
        executor.stands_for(self.n);
        let design = &measured.design;
        let is_plain =
            self.trace().is_some() || (self.method == FitMethod::Exact && !design.absorbs());
        let predictor = (!is_plain).then(|| self.loss_at_estimates(design));
        let derivation = match (self.trace(), self.options().method) {
            _ if let Some(predictor) = &predictor => {
                Derivation::Balance(balance::balance(&executor, design, predictor, &columns)?)
            }
            (Some(trace), Method::Descent) => Derivation::Descent(trace.opening.clone()),
            (Some(_), Method::Boost) => Derivation::Boost(self.boost_steps()),
            (Some(trace), Method::Exact) => Derivation::Penalty(trace.balances.clone()),
            (None, _) if is_simple => Derivation::Simple(simple(moments, x, y)),
            (None, _) => {
                let row = |&a: &usize| {
                    columns.iter().chain([&y]).map(|&b| cross_product(moments, a, b)).collect()
                };
                Derivation::NormalEquations(columns.iter().map(row).collect())
            }
        };
        let is_simple = matches!(derivation, Derivation::Simple(_));
        let without_intercept = is_simple.then(|| self.without_intercept(moments, x, y));
        let rows = rows::examples(self, &executor, (design, predictor), &columns)?;
        let (squares, meanings) = (self.squares(measured, y), meaning::meanings(self));
        Ok(Explanation { without_intercept, derivation, rows, columns: names, squares, meanings })
    }

    fn explainable(&self) -> Result<&Measured> {
        if !self.spec.supports(Feature::Explain) {
            let what =
                if self.design.is_instrumented() { "instruments" } else { &self.spec.profile.name };
            let problem =
                format!("explain works through ordinary regressions, and this model has {what}");
            return Err(Error::model(problem).help("the fit itself gives its coefficients"));
        }
        let lost = || Error::model("a saved model does not keep its working");
        self.moments().ok_or_else(|| lost().help("fit it again to explain it"))
    }

    fn squares(&self, measured: &Measured, y: usize) -> Squares {
        let (total, is_centered) = (measured.total(y).value(), measured.has_constant());
        let weight = measured.moments.root_weight().powi(2).value();
        let (total, residual) = (
            product(total, total).filter(|_| !measured.design.absorbs()),
            self.rmse.and_then(|rmse| product(rmse, rmse * weight)),
        );
        let explained = total.zip(self.r_squared).map(|(total, share)| total * share);
        Squares { is_centered, total, residual, explained, weight }
    }

    /// The slope is `Σxy / Σx²`, arranged so that no square overflows.
    fn without_intercept(&self, moments: &Moments, x: usize, y: usize) -> WithoutIntercept {
        let Simple { means, deviations, correlation, .. } = simple(moments, x, y);
        let size = deviations[0].hypot(means[0]);
        let varying = correlation.unwrap_or(0.0) * (deviations[0] / size) * deviations[1];
        let slope = (varying + means[0] / size * means[1]) / size;
        let residuals = LinearCombination::through_zero(vec![0.0, slope]).subtracted_from(y);
        let rmse = moments.length_of(&residuals).value() / moments.length(CONSTANT);
        let percent_worse = self.rmse.and_then(|own| finite(100.0 * (rmse / own - 1.0)));
        WithoutIntercept { slope, rmse, percent_worse }
    }

    fn boost_steps(&self) -> Vec<BoostStep> {
        let (Some(trace), Some(run)) = (self.trace(), &self.iterations) else { return Vec::new() };
        let step = |pair: &[TracePoint]| {
            let (before, after) = (&pair[0].estimates, &pair[1].estimates);
            // The intercept moves with every slope, and was itself chosen only if none moved.
            let at = (0..after.len()).rfind(|&term| before[term] != after[term])?;
            let (term, change, estimate) =
                (trace.terms[at].clone(), after[at] - before[at], after[at]);
            Some(BoostStep { term, slope: change / run.rate, change, estimate, mse: pair[1].mse })
        };
        trace.points[..=trace.chosen].windows(2).take(BOOST_STEPS).map_while(step).collect()
    }
}

/// `a * b`, unless it overflows or underflows.
fn product(a: f64, b: f64) -> Option<f64> {
    ((a * b).is_normal() || a == 0.0 || b == 0.0).then_some(a * b)
}

fn simple(moments: &Moments, x: usize, y: usize) -> Simple {
    let varies = !moments.is_constant(y);
    let deviations = [moments.spread(x), if varies { moments.spread(y) } else { 0.0 }];
    let correlation = varies.then(|| moments.correlation(x, y));
    let variances = deviations.map(|deviation| product(deviation, deviation));
    let covariance = product(correlation.unwrap_or(0.0) * deviations[0], deviations[1]);
    Simple {
        means: [x, y].map(|of| moments.mean(of)),
        deviations,
        variances,
        covariance,
        correlation,
    }
}

/// `Σ w a b` in the columns' own units.
fn cross_product(moments: &Moments, a: usize, b: usize) -> Option<f64> {
    let shifts = &moments.shifts;
    let moved =
        |a: usize, b: usize| moments.get(a, b) * shifts[a].scale.recip() * shifts[b].scale.recip();
    let (from_a, from_b) = (shifts[a].origin, shifts[b].origin);
    let sum = moved(a, b)
        + moved(a, CONSTANT) * from_b
        + moved(b, CONSTANT) * from_a
        + moved(CONSTANT, CONSTANT) * Double::product(from_a, from_b);
    product(moments.length(a), moments.length(b)).and(finite(sum.value()))
}
