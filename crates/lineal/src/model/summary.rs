//! What a fit reports, as plain data. What the data cannot determine is `None`.

use serde::{Deserialize, Serialize};

use super::{Absorption, Hierarchy};
use crate::Note;
use crate::distribution::Distribution;
use crate::numeric::finite;

/// The numbers of a fit. Serialised, this is the output of `--json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The formula as typed.
    pub formula: String,
    /// The response as typed.
    pub response: String,
    /// The group whose rows were fitted, if there is a fit for each.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// How the estimates were found.
    pub method: String,
    /// The steps of descent or boosting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<super::Iterations>,
    /// The penalty of a ridge, lasso or elastic net.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub penalty: Option<super::Penalty>,
    /// How many rows were fitted.
    pub n: u64,
    /// How many were dropped, for a missing value, a weight of zero, or as singletons.
    pub n_dropped: u64,
    /// The rows fitted less the coefficients estimated.
    pub df_residual: u64,
    /// One for each column of the design.
    pub coefficients: Vec<Coefficient>,
    /// The share of the response's variation that is explained: about its mean, or about zero if
    /// the model cannot fit a constant.
    pub r_squared: Option<f64>,
    /// R² adjusted for the number of coefficients.
    pub adj_r_squared: Option<f64>,
    /// R² about the mean. It is present only where `r_squared` is about zero.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r_squared_centered: Option<f64>,
    /// The (weighted) sum of squared residuals over `n`.
    pub mse: Option<f64>,
    /// The root of `mse`.
    pub rmse: Option<f64>,
    /// The errors' standard deviation: as `rmse`, but over the residual degrees of freedom.
    pub sigma: Option<f64>,
    /// A generalised model's deviance: twice the log-likelihood that it lacks of an exact fit's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviance: Option<f64>,
    /// The rest of such a model's figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generalized: Option<Box<super::Generalized>>,
    /// The test that no predictor matters.
    pub f_statistic: Option<FTest>,
    /// The log-likelihood.
    pub log_likelihood: Option<f64>,
    /// Akaike's information criterion.
    pub aic: Option<f64>,
    /// The Bayesian information criterion.
    pub bic: Option<f64>,
    /// The coverage of the intervals.
    pub level: f64,
    /// How the standard errors were found.
    pub standard_errors: Option<ErrorsUsed>,
    /// The level that each factor's coefficients are measured from.
    pub reference_levels: Vec<ReferenceLevel>,
    /// The columns that had missing values.
    pub missing: Vec<Missing>,
    /// The tests of the instruments, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruments: Option<Instruments>,
    /// The joint test of the `test` option's hypotheses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test: Option<FTest>,
    /// For a single hypothesis, its left side less its right.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<Coefficient>,
    /// The test of each term, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anova: Option<Vec<TermTest>>,
    /// The cross-validated error, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cv: Option<CrossValidation>,
    /// The error on other data, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout: Option<Holdout>,
    /// The absorbed effects, if there are any.
    #[serde(flatten)]
    pub absorption: Option<Absorption>,
    /// The random effects, if there are any.
    #[serde(flatten)]
    pub hierarchy: Option<Hierarchy>,
    /// Whatever else shaped the result.
    pub notes: Vec<Note>,
}

/// One coefficient.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// Its name, such as `area` or `species[Gentoo]`.
    pub term: String,
    /// `None` if other columns determine its column.
    pub estimate: Option<f64>,
    /// The standard error.
    pub std_error: Option<f64>,
    /// The estimate over its standard error.
    pub statistic: Option<f64>,
    /// Its own degrees of freedom, in a hierarchical model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub df: Option<f64>,
    /// The two-sided p-value.
    pub p_value: Option<f64>,
    /// The lower end of the interval.
    pub conf_low: Option<f64>,
    /// The upper end of the interval.
    pub conf_high: Option<f64>,
}

impl Coefficient {
    /// A coefficient's name in a form that is the same for `a:b` and `b:a`.
    pub fn key(term: &str) -> Vec<&str> {
        let mut parts: Vec<&str> = term.split(':').collect();
        parts.sort_unstable();
        parts
    }

    /// Fills in what follows from a standard error, of which the interval reaches so many.
    pub(crate) fn infer(&mut self, std_error: f64, distribution: Distribution, reach: f64) {
        let Some((estimate, std_error)) = self.estimate.zip(finite(std_error)) else { return };
        self.std_error = Some(std_error);
        self.statistic = finite(estimate / std_error);
        self.p_value = self.statistic.map(|statistic| distribution.two_sided(statistic));
        self.conf_low = finite(estimate - reach * std_error);
        self.conf_high = finite(estimate + reach * std_error);
    }
}

/// An F test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FTest {
    /// The statistic.
    pub value: f64,
    /// How many restrictions are tested.
    pub df1: u64,
    /// The denominator's degrees of freedom. `None` is infinite: a chi-square test, over `df1`.
    pub df2: Option<u64>,
    /// The p-value.
    pub p_value: f64,
}

impl FTest {
    /// `None` if there is nothing to test, or no noise to test it against.
    pub(crate) fn new(value: f64, df1: u64, df2: Option<u64>) -> Option<Self> {
        let distribution = Distribution::F(df1 as f64, df2.map_or(f64::INFINITY, |df2| df2 as f64));
        let value = finite(value).filter(|_| df1 > 0 && df2 != Some(0))?.max(0.0);
        Some(Self { value, df1, df2, p_value: distribution.upper_tail(value) })
    }
}

/// How standard errors were found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorsUsed {
    /// `classical`, `hc0` to `hc3`, `hac`, `cluster` or `satterthwaite`.
    pub kind: String,
    /// The same in words, with the clusters or the lags.
    pub description: String,
    /// The degrees of freedom of the t statistics, or `None` if they are z statistics.
    pub df: Option<f64>,
    /// How many clusters each cluster column has.
    pub clusters: Vec<u64>,
}

impl ErrorsUsed {
    pub(crate) fn new(kind: &str, df: Option<f64>) -> Self {
        Self { kind: kind.to_owned(), description: kind.to_owned(), df, clusters: Vec::new() }
    }
}

/// The type II test of one term: after all the others, but for those that contain it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TermTest {
    /// The term.
    pub term: String,
    /// What it takes off the residual sum of squares. Only classical tests have one.
    pub sum_of_squares: Option<f64>,
    /// The F statistic.
    pub value: Option<f64>,
    /// How many coefficients it adds: none if the other terms determine it.
    pub df1: u64,
    /// As in [`FTest`].
    pub df2: Option<u64>,
    /// The p-value.
    pub p_value: Option<f64>,
}

/// Whether instruments are strong, and whether they were needed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Instruments {
    /// One for each instrumented column.
    pub first_stage: Vec<FirstStage>,
    /// The test that least squares would have done.
    pub wu_hausman: Option<FTest>,
}

/// How strongly the instruments move one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FirstStage {
    /// The column.
    pub term: String,
    /// The test that they do not. Under 10 they are weak.
    pub f: Option<FTest>,
}

impl FirstStage {
    pub(crate) fn is_weak(&self) -> bool {
        self.f.is_some_and(|test| test.value < 10.0)
    }
}

impl ErrorsUsed {
    /// Whether they hold even if the model's own variances are wrong.
    pub(crate) fn is_robust(&self) -> bool {
        !["classical", "satterthwaite"].contains(&self.kind.as_str())
    }
}

/// The level from which a factor's coefficients are measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReferenceLevel {
    /// The factor.
    pub factor: String,
    /// The level.
    pub level: String,
}

/// The missing values of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Missing {
    /// The column.
    pub column: String,
    /// How many rows lack it.
    pub rows: u64,
}

/// The error of each fold's rows under a fit to the other folds, on the model's scale.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CrossValidation {
    /// How many folds.
    pub folds: usize,
    /// Over all the rows.
    pub rmse: f64,
    /// The standard deviation of the folds' own RMSEs.
    pub rmse_sd: f64,
    /// R² from the same errors.
    pub r_squared: Option<f64>,
    /// Each fold's RMSE.
    pub fold_rmse: Vec<f64>,
}

/// The error on rows from other data, in the units of [`crate::Fit::predict`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Holdout {
    /// How many rows were scored.
    pub n: u64,
    /// How many could not be.
    pub n_dropped: u64,
    /// The column, or the expression, whose units the errors are in.
    pub units: String,
    /// The root mean squared error.
    pub rmse: f64,
    /// The mean absolute error.
    pub mae: f64,
    /// R² about these rows' own mean.
    pub r_squared: Option<f64>,
}

impl Summary {
    /// The coefficient of this name. `a:b` also finds `b:a`.
    pub fn coefficient(&self, term: &str) -> Option<&Coefficient> {
        let is_reordered = |found: &&Coefficient| {
            found.term.len() == term.len()
                && Coefficient::key(&found.term) == Coefficient::key(term)
        };
        let exact = self.coefficients.iter().find(|found| found.term == term);
        exact.or_else(|| self.coefficients.iter().filter(|_| term.contains(':')).find(is_reordered))
    }

    /// The estimate of the coefficient of this name.
    pub fn estimate(&self, term: &str) -> Option<f64> {
        self.coefficient(term)?.estimate
    }
}
