//! What descent, boosting and penalties report besides their estimates.

use serde::{Deserialize, Serialize};

/// How descent or boosting ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Iterations {
    /// How many steps led to the estimates.
    pub steps: u64,
    /// The learning rate.
    pub rate: f64,
    /// The share of each move that descent carries into the next.
    pub momentum: f64,
    /// Whether the estimates are those of least squares.
    pub converged: bool,
    /// For boosting, the terms in the order in which they were first chosen.
    pub entered: Vec<Entry>,
}

/// A term's first appearance in a boosted model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Its name.
    pub term: String,
    /// The step that first chose it, from 1.
    pub step: u64,
}

/// The penalty `strength (l1_ratio ‖β‖₁ + (1 - l1_ratio) ‖β‖² / 2)` on standardised columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Penalty {
    /// As given, or as chosen by cross-validation.
    pub strength: f64,
    /// 0 for ridge, 1 for the lasso.
    pub l1_ratio: f64,
    /// How many of the penalised coefficients are not zero.
    pub nonzero: usize,
}

/// The fits that a method passed through, by rising step or by falling penalty.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trace {
    /// What [`TracePoint::at`] counts.
    pub axis: TraceAxis,
    /// The names of the coefficients.
    pub terms: Vec<String>,
    /// Steps 0 to 100, then each 2% further on, and the last; or about 100 penalties.
    pub points: Vec<TracePoint>,
    /// The position in `points` of the fit itself.
    pub chosen: usize,
    /// The first steps of a descent, in its working units.
    #[serde(skip)]
    pub(crate) opening: Vec<Vec<DescentMove>>,
    /// The chosen point of a path, in standard units.
    #[serde(skip)]
    pub(crate) balances: Vec<Stationarity>,
}

/// What a [`Trace`] runs along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TraceAxis {
    /// Steps taken.
    Step,
    /// The strength of the penalty.
    Penalty,
}

/// One fit of a [`Trace`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TracePoint {
    /// The step or the penalty.
    pub at: f64,
    /// The mean squared error on the fitted rows.
    pub mse: f64,
    /// The cross-validated RMSE, if there is one.
    pub cv_rmse: Option<f64>,
    /// One for each term, in the columns' own units. A column that is left out has 0.
    pub estimates: Vec<f64>,
}

/// What one step of descent did to one coefficient, in working units.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DescentMove {
    /// The coefficient.
    pub term: String,
    /// Its value before the step.
    pub before: f64,
    /// The derivative of the loss, at the point to which momentum leads.
    pub gradient: f64,
    /// How far it moved.
    pub change: f64,
    /// Its value after the step.
    pub after: f64,
}

/// The Karush-Kuhn-Tucker condition on one penalised coefficient.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Stationarity {
    /// The coefficient.
    pub term: String,
    /// Its column's standard deviation.
    pub deviation: f64,
    /// The coefficient of the column over that.
    pub scaled: f64,
    /// The mean product of that column and the residuals, which the penalty offsets.
    pub pull: f64,
}

impl Penalty {
    /// The weights of `‖β‖₁` and of `‖β‖² / 2`.
    pub fn parts(&self) -> (f64, f64) {
        (self.strength * self.l1_ratio, self.strength * (1.0 - self.l1_ratio))
    }
}

impl Trace {
    /// Whether it is a descent, every step of which moves all the coefficients.
    pub fn is_descent(&self) -> bool {
        !self.opening.is_empty()
    }

    /// The names and the values of its columns as a table: the step or penalty, `mse`, `cv_rmse`
    /// if there is one, and the terms. A term that has one of those names gets backticks.
    pub fn columns(&self) -> (Vec<String>, Vec<Vec<f64>>) {
        let column = |value: &dyn Fn(&TracePoint) -> f64| self.points.iter().map(value).collect();
        let axis = if self.axis == TraceAxis::Step { "step" } else { "penalty" };
        let mut own = vec![(axis, column(&|point| point.at)), ("mse", column(&|point| point.mse))];
        if self.points.iter().any(|point| point.cv_rmse.is_some()) {
            own.push(("cv_rmse", column(&|point| point.cv_rmse.unwrap_or(f64::NAN))));
        }
        let terms = self.terms.iter().enumerate().map(|(index, term)| {
            let is_taken = own.iter().any(|(name, _)| name == term);
            let name = if is_taken { format!("`{term}`") } else { term.clone() };
            (name, column(&|point| point.estimates[index]))
        });
        let terms: Vec<(String, Vec<f64>)> = terms.collect();
        own.into_iter().map(|(name, values)| (name.to_owned(), values)).chain(terms).unzip()
    }
}
