//! Every option of a fit, declared once for Rust, Python and the shell.

use serde::{Deserialize, Deserializer, Serialize};

use super::Window;
use crate::base::{
    CLUSTER, COUNTS, CV, Error, FOLDS, HOLDOUT, L1_RATIO, LAGS, LASSO, LEVEL, METHOD, OptionName,
    PLAIN, QUANTILE, RATE, RIDGE, Result, SE, STEPS, THREADS, TIME, UNIT, UNPENALIZED, WINDOW, say,
};
use crate::design::Roles;
use crate::estimate::{ResistantLoss, Tuned};
use crate::infer::ErrorsKind;
use crate::loss::{Family, Link};
use crate::pass::Executor;

/// How to fit. The default is ordinary least squares with classical standard errors.
///
/// ```
/// let options = lineal::Options { weights: Some("size".into()), ..Default::default() };
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct Options {
    /// Use only the rows that meet this condition, as in 'age > 25 & side == "east"'
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "CONDITION", allow_hyphen_values = true, help_heading = "Model")
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#where: Option<String>,

    /// Weight each row by this column: the inverse of its variance
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Model"))]
    pub weights: Option<String>,

    /// Each row stands for as many rows as this column says
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Model"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counts: Option<String>,

    /// Resist outliers, with this loss in place of squared error
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Model"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<ResistantLoss>,

    /// Fit this quantile of the response, and not its mean; 0.5 is the median
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "Q", allow_negative_numbers = true, help_heading = "Model")
    )]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quantile: Option<f64>,

    /// Keep the coefficients of these terms from falling below 0; commas between them, or `.` for all
    #[cfg_attr(feature = "clap", arg(long, value_name = "TERMS", help_heading = "Model"))]
    #[serde(deserialize_with = "terms", skip_serializing_if = "Option::is_none")]
    pub nonnegative: Option<String>,

    /// The distribution of the response, for a generalised linear model
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Model"))]
    pub family: Option<Family>,

    /// What ties its mean to the predictors; each family has a default
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Model"))]
    pub link: Option<Link>,

    /// Fit a separate model for each value of this column, or each combination of a:b
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(deserialize_with = "columns")]
    pub by: Option<String>,

    /// Fit random effects by maximum likelihood, not REML
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Model"))]
    pub ml: bool,

    /// The column that orders the rows in time: for lags, windows, `--se hac`, validation and `check`
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Time"))]
    pub time: Option<String>,

    /// The column that says whose series a row belongs to, or a:b; by default the groups
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Time"))]
    #[serde(deserialize_with = "columns", skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,

    /// Fit each run of this many times, or with `expanding` all the times up to each
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Time"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,

    /// How to find the coefficients
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t, help_heading = "Method"))]
    pub method: Method,

    /// The learning rate of descent or boosting; a safe one by default
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "R", allow_negative_numbers = true, help_heading = "Method")
    )]
    pub rate: Option<f64>,

    /// Stop after this many steps, or for boosting `cv`; by default, at convergence
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Method"))]
    pub steps: Option<Tuned<u64>>,

    /// Descend as textbooks do: on the raw columns, with no momentum
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Method"))]
    pub plain: bool,

    /// Penalise squared coefficients by this much, or `cv`
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "L", allow_negative_numbers = true, help_heading = "Method")
    )]
    pub ridge: Option<Tuned<f64>>,

    /// Penalise absolute coefficients by this much, or `cv`
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "L", allow_negative_numbers = true, help_heading = "Method")
    )]
    pub lasso: Option<Tuned<f64>>,

    /// Mix the two penalties: from 0 (ridge) to 1 (lasso)
    #[cfg_attr(
        feature = "clap",
        arg(long, value_name = "A", allow_negative_numbers = true, help_heading = "Method")
    )]
    pub l1_ratio: Option<f64>,

    /// Leave these terms out of the penalty; commas between them
    #[cfg_attr(feature = "clap", arg(long, value_name = "TERMS", help_heading = "Method"))]
    #[serde(deserialize_with = "terms", skip_serializing_if = "Option::is_none")]
    pub unpenalized: Option<String>,

    /// The kind of standard errors; every test and interval obeys it
    #[cfg_attr(feature = "clap", arg(long, value_name = "KIND", help_heading = "Inference"))]
    pub se: Option<StandardErrors>,

    /// Rows move together within each value of this column, or of a:b; twice for two-way
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Inference"))]
    pub cluster: Vec<String>,

    /// How many steps of time the errors allow for; by default 1.3 times the root of the times
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Inference"))]
    pub lags: Option<usize>,

    /// The coverage of intervals; 0.95 by default
    #[cfg_attr(feature = "clap", arg(long, value_name = "P", help_heading = "Inference"))]
    pub level: Option<f64>,

    /// Test hypotheses jointly, as in 'a = b, c = 0', or separately, as in 'a = b; a / c = 2'
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(deserialize_with = "hypotheses")]
    pub test: Option<String>,

    /// Test each term, whatever its place in the formula (type II)
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Inference"))]
    pub anova: bool,

    /// Measure the error on rows not fitted, in this many folds; they follow --time or --cluster
    #[cfg_attr(feature = "clap", arg(long, value_name = "K", help_heading = "Validation"))]
    pub cv: Option<usize>,

    /// Cross-validate with a fold for each value of this column
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Validation"))]
    pub folds: Option<String>,

    /// Keep this share out of the fit, and measure the error on it: the last times, whole clusters, or rows
    #[cfg_attr(feature = "clap", arg(skip))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holdout: Option<f64>,

    /// The seed of whatever is random; 0 by default
    #[cfg_attr(feature = "clap", arg(long, value_name = "S", help_heading = "Validation"))]
    pub seed: Option<u64>,

    /// How many threads to use; all cores by default. It never changes a result
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Running"))]
    #[serde(skip_serializing)]
    pub threads: Option<usize>,
}

/// A list of hypotheses stands for separate tests.
fn hypotheses<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    joined(deserializer, "; ")
}

fn columns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    joined(deserializer, ":")
}

fn terms<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    joined(deserializer, ", ")
}

fn joined<'de, D: Deserializer<'de>>(
    deserializer: D,
    joint: &str,
) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected text, or a list of it")]
    enum Given {
        One(Option<String>),
        More(Vec<String>),
    }
    Ok(match Given::deserialize(deserializer)? {
        Given::One(text) => text,
        Given::More(texts) => (!texts.is_empty()).then(|| texts.join(joint)),
    })
}

/// The ways of finding the coefficients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Method {
    /// The closed form
    #[default]
    Exact,
    /// Gradient descent from a random start
    Descent,
    /// Component-wise gradient boosting
    Boost,
}

/// The kinds of standard errors. Clustered errors are asked for with [`Options::cluster`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum StandardErrors {
    /// For independent errors of equal spread (the default)
    Classical,
    /// For uneven spread: White's
    Hc0,
    /// HC0 times n / (n - k), as Stata's `robust`
    Hc1,
    /// HC0 corrected for leverage
    Hc2,
    /// The safest for uneven spread in small samples
    Hc3,
    /// For errors correlated over --time: Newey and West's
    Hac,
    /// For panels whose units share shocks over --time
    #[serde(rename = "driscoll-kraay")]
    DriscollKraay,
    /// With --cluster, the conventional errors of fixest and Stata, in place of the jackknife's
    Cr1,
}

impl Options {
    /// The coverage of intervals.
    pub fn level(&self) -> f64 {
        self.level.unwrap_or(0.95)
    }

    /// Whether they ask for a method that takes steps or follows a path, and so leaves a trace.
    pub fn has_trace(&self) -> bool {
        self.method != Method::Exact || self.penalty().is_some()
    }

    /// The penalty and the option that gives it. A penalty of zero is none.
    pub(crate) fn penalty(&self) -> Option<(OptionName, Tuned<f64>)> {
        let given = self.lasso.map(|size| (LASSO, size)).or(self.ridge.map(|size| (RIDGE, size)));
        given.filter(|&(_, size)| size != Tuned::At(0.0))
    }

    /// `None` leaves them to the model.
    pub(super) fn errors(&self) -> Option<ErrorsKind> {
        let kind = self.se.map(|se| match se {
            StandardErrors::Classical => ErrorsKind::Classical,
            StandardErrors::Hc0 => ErrorsKind::Hc0,
            StandardErrors::Hc1 => ErrorsKind::Hc1,
            StandardErrors::Hc2 => ErrorsKind::Hc2,
            StandardErrors::Hc3 => ErrorsKind::Hc3,
            StandardErrors::Hac => ErrorsKind::Hac,
            StandardErrors::DriscollKraay => ErrorsKind::DriscollKraay,
            StandardErrors::Cr1 => ErrorsKind::Cluster,
        });
        kind.or(self.cluster.first().map(|_| ErrorsKind::Jackknife))
    }

    pub(super) fn se_in_words(&self) -> String {
        let name = self.se.and_then(|kind| serde_json::to_value(kind).ok());
        name.as_ref().and_then(|name| name.as_str()).map_or(SE.to_string(), |name| SE.is(name))
    }

    pub(crate) fn roles(&self) -> Roles<'_> {
        let [condition, weights, counts, by, time, unit, folds] = [
            &self.r#where,
            &self.weights,
            &self.counts,
            &self.by,
            &self.time,
            &self.unit,
            &self.folds,
        ]
        .map(Option::as_deref);
        let is_binary = self.family == Some(Family::Binomial);
        Roles {
            condition,
            weights,
            counts,
            by,
            time,
            unit,
            folds,
            clusters: &self.cluster,
            is_binary,
        }
    }

    /// Some data, to be read on as many threads as they say.
    pub(crate) fn executor<'a>(&self, data: impl Into<Executor<'a>>) -> Executor<'a> {
        data.into().on_threads(self.threads)
    }

    /// Refuses values that are out of range, and options that lack or repeat another.
    #[rustfmt::skip]
    pub(super) fn check_values(&self) -> Result<()> {
        check_level(self.level)?;
        let (is_exact, penalty) = (self.method == Method::Exact, self.lasso.or(self.ridge));
        let is_hac = self.errors().is_some_and(ErrorsKind::is_serial);
        let is_size = |value: f64| value.is_finite() && value >= 0.0;
        let (descent, boost, se) = (METHOD.is("descent"), METHOD.is("boost"), self.se_in_words());
        let is_cr1 = self.se == Some(StandardErrors::Cr1);
        Error::first_of([
            (is_exact && self.rate.is_some(), say!("{RATE} needs {descent} or {boost}")),
            (is_exact && self.steps.is_some(), say!("{STEPS} needs {descent} or {boost}")),
            (self.plain && self.method != Method::Descent, say!("{PLAIN} needs {descent}")),
            (self.rate.is_some_and(|rate| !is_size(rate) || rate == 0.0),
                say!("{RATE} must be a number above 0")),
            (matches!(self.steps, Some(Tuned::At(0 | 1_000_000_001..))),
                say!("{STEPS} must be from 1 to 1,000,000,000")),
            (self.steps == Some(Tuned::Cv) && self.method == Method::Descent,
                say!("{} needs {boost}: where descent stops early depends on its start", STEPS.is("cv"))),
            (self.lasso.is_some() && self.ridge.is_some(),
                say!("give {RIDGE} or {LASSO}, not both; to mix them, use {} {}", LASSO.is("L"), L1_RATIO.is("A"))),
            (penalty.is_some() && !is_exact,
                say!("{RIDGE} and {LASSO} have a solver of their own, so leave out {METHOD}")),
            (matches!(penalty, Some(Tuned::At(size)) if !is_size(size)),
                say!("the penalty of {RIDGE} or {LASSO} must be cv, or a number from 0 up")),
            (self.l1_ratio.is_some() && penalty.is_none(), say!("{L1_RATIO} needs {LASSO} or {RIDGE}")),
            (self.l1_ratio.is_some_and(|ratio| !(0.0..=1.0).contains(&ratio)),
                say!("{L1_RATIO} must be from 0 (ridge) to 1 (lasso)")),
            (self.unpenalized.is_some() && penalty.is_none(), say!("{UNPENALIZED} needs {LASSO} or {RIDGE}")),
            (self.quantile.is_some_and(|share| !(share > 0.0 && share < 1.0)),
                say!("{QUANTILE} must lie between 0 and 1: 0.5 is the median, and 0.9 the 90th percentile")),
            (self.counts.is_some() && is_hac,
                say!("{COUNTS} does not combine with {se}, as the rows that one stands for have no order")),
            (self.time.is_none() && (self.unit.is_some() || self.window.is_some()),
                say!("{} needs {}, the column that orders the rows", self.window.map_or(UNIT, |_| WINDOW), TIME.is("COL"))),
            (self.window == Some(Window::Times(0)), say!("{WINDOW} must be 1 or more, or expanding")),
            (self.threads == Some(0), say!("{THREADS} must be 1 or more")),
            (self.cluster.len() > 2, say!("{CLUSTER} can be given once or twice, not more")),
            (self.se.is_some() && !is_cr1 && !self.cluster.is_empty(),
                say!("{CLUSTER} chooses the standard errors, so leave out {se}")),
            (is_cr1 && self.cluster.is_empty(), say!("{se} needs {}", CLUSTER.is("COL"))),
            (is_hac && self.time.is_none(),
                say!("{se} needs {}, the column that orders the rows", TIME.is("COL"))),
            (self.holdout.is_some_and(|share| !(share > 0.0 && share < 1.0)),
                say!("{HOLDOUT} takes other data, or a share of the rows between 0 and 1")),
            (self.lags.is_some() && !is_hac, say!("{LAGS} needs {} or {}", SE.is("hac"), SE.is("driscoll-kraay"))),
            (self.cv.is_some_and(|folds| folds < 2), say!("{CV} needs 2 folds or more")),
            (self.cv.is_some() && self.folds.is_some(),
                say!("{FOLDS} sets the number of folds, so leave out {CV}")),
        ])
    }
}

pub(crate) fn check_level(level: Option<f64>) -> Result<()> {
    let Some(level) = level.filter(|&level| !(level > 0.0 && level < 1.0)) else { return Ok(()) };
    Err(Error::usage(format!("{LEVEL} is {level}, but must lie between 0 and 1"))
        .help("for 90% intervals, use 0.9"))
}
