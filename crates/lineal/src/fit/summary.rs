//! What a fit reports, as plain data. What the data cannot determine is `None`.

use serde::{Deserialize, Serialize};

use crate::base::Note;
use crate::estimate::{
    Absorption, FitMethod, Generalized, Hierarchy, Instruments, Iterations, Penalty, Quantile,
    Resistance,
};
use crate::infer::{Coefficient, ErrorsUsed, FTest, Hypothesis, TermTest};
use crate::prepare::{CrossValidation, Scheme};

/// The numbers of a fit. Serialised, this is the output of `--json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    pub method: FitMethod,
    /// The steps of descent or boosting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iterations: Option<Iterations>,
    /// The penalty of a ridge, lasso or elastic net.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub penalty: Option<Penalty>,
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
    /// The mean of the squared residuals, weighted if the rows are.
    pub mse: Option<f64>,
    /// The root of `mse`.
    pub rmse: Option<f64>,
    /// The standard deviation of the error of a row of weight 1.
    pub sigma: Option<f64>,
    /// A generalised model's deviance: twice the log-likelihood that it lacks of an exact fit's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deviance: Option<f64>,
    /// The rest of such a model's figures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generalized: Option<Box<Generalized>>,
    /// The scale of a fit that resists outliers, and the rows that it discounted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resistance: Option<Resistance>,
    /// The figures of a quantile regression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantile: Option<Quantile>,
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
    /// Each of the `test` option's separate tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<Hypothesis>,
    /// The first of them.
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

/// The error of the predicted means on rows that were not fitted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Holdout {
    /// How they were kept from the fit. A model file of format 1 does not say.
    pub scheme: Option<Scheme>,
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
        let is_reordered =
            |of: &&Coefficient| of.term.len() == term.len() && of.id().is_spelled(term);
        let exact = self.coefficients.iter().find(|found| found.term == term);
        exact.or_else(|| self.coefficients.iter().find(is_reordered))
    }

    /// The estimate of the coefficient of this name.
    pub fn estimate(&self, term: &str) -> Option<f64> {
        self.coefficient(term)?.estimate
    }

    /// Whether a penalty or an early stop has kept the estimates from those of least squares.
    pub fn is_shrunken(&self) -> bool {
        self.penalty.is_some() || self.iterations.as_ref().is_some_and(|run| !run.converged)
    }

    /// Whether some rows are predicted perfectly, so that some estimates are infinite.
    pub fn is_separated(&self) -> bool {
        self.generalized.iter().any(|figures| figures.separation.is_some())
    }

    /// The last row of its analysis of variance: the residuals' degrees of freedom, and their sum of
    /// squares if the terms have theirs. A hierarchical model has no such row.
    pub fn anova_residual(&self) -> Option<(u64, Option<f64>)> {
        let anova = self.anova.as_ref().filter(|_| self.hierarchy.is_none())?;
        let has_squares = anova.iter().any(|test| test.sum_of_squares.is_some());
        let squares = self.sigma.map(|sigma| sigma * sigma * self.df_residual as f64);
        Some((self.df_residual, squares.filter(|_| has_squares)))
    }

    /// Whether its coefficients have degrees of freedom of their own.
    pub fn has_own_dfs(&self) -> bool {
        let dfs = || self.coefficients.iter().filter_map(|each| each.df);
        self.standard_errors
            .iter()
            .any(|errors| errors.kind.has_own_dfs() || dfs().any(|df| Some(df) != errors.df))
    }

    /// Whether its standard errors hold even if the model's own variances are wrong.
    pub(crate) fn has_robust_errors(&self) -> bool {
        self.standard_errors.iter().any(|errors| errors.kind.is_robust())
    }

    pub(crate) fn has_serial_errors(&self) -> bool {
        self.standard_errors.iter().any(|errors| errors.kind.is_serial())
    }

    /// For a response of two values, the one whose probability is modelled.
    pub(crate) fn outcome(&self) -> Option<&str> {
        self.generalized.as_ref()?.outcome.as_deref()
    }
}
