//! Every option of a fit, declared once for Rust, Python and the shell.

use serde::{Deserialize, Serialize};

use crate::{Error, Family, Link, Method, Result, Tuned};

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

    /// The distribution of the response, for a generalised linear model
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Model"))]
    pub family: Option<Family>,

    /// What ties its mean to the predictors; each family has a default
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Model"))]
    pub link: Option<Link>,

    /// Fit a separate model for each value of this column
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Model"))]
    pub by: Option<String>,

    /// Fit random effects by maximum likelihood, not REML
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Model"))]
    pub ml: bool,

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

    /// The kind of standard errors; every test and interval obeys it
    #[cfg_attr(feature = "clap", arg(long, value_name = "KIND", help_heading = "Inference"))]
    pub se: Option<StandardErrors>,

    /// Let errors be correlated within each value of this column, or of a:b; twice for two-way
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Inference"))]
    pub cluster: Vec<String>,

    /// The column that orders the rows in time, for `--se hac` and `check`
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Inference"))]
    pub time: Option<String>,

    /// How many lags `--se hac` allows for; by default it grows slowly with the rows
    #[cfg_attr(feature = "clap", arg(long, value_name = "N", help_heading = "Inference"))]
    pub lags: Option<usize>,

    /// The coverage of intervals; 0.95 by default
    #[cfg_attr(feature = "clap", arg(long, value_name = "P", help_heading = "Inference"))]
    pub level: Option<f64>,

    /// Test hypotheses jointly, as in 'a = b, c = 0'
    #[cfg_attr(
        feature = "clap",
        arg(
            long,
            value_name = "HYPOTHESES",
            allow_hyphen_values = true,
            help_heading = "Inference"
        )
    )]
    pub test: Option<String>,

    /// Test each term, whatever its place in the formula (type II)
    #[cfg_attr(feature = "clap", arg(long, help_heading = "Inference"))]
    pub anova: bool,

    /// Measure the error on rows not fitted, in this many shuffled folds
    #[cfg_attr(feature = "clap", arg(long, value_name = "K", help_heading = "Validation"))]
    pub cv: Option<usize>,

    /// Cross-validate with a fold for each value of this column
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL", help_heading = "Validation"))]
    pub folds: Option<String>,

    /// Keep this share of the rows, chosen at random, out of the fit, and measure the error on them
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
}

impl Options {
    /// The coverage of intervals.
    pub fn level(&self) -> f64 {
        self.level.unwrap_or(0.95)
    }

    /// The columns that options give a job to.
    pub(crate) fn columns(&self) -> impl Iterator<Item = &str> {
        [&self.weights, &self.by, &self.time, &self.folds]
            .into_iter()
            .flatten()
            .chain(&self.cluster)
            .map(String::as_str)
    }

    pub(crate) fn cross_validates(&self) -> bool {
        self.cv.is_some() || self.folds.is_some()
    }

    /// Refuses values that are out of range and options that contradict each other.
    pub fn validate(&self) -> Result<()> {
        check_level(self.level)?;
        crate::model::Law::validate(self)?;
        self.validate_method()?;
        let is_hac = self.se == Some(StandardErrors::Hac);
        let refusals = [
            (self.threads == Some(0), "--threads must be 1 or more"),
            (self.cluster.len() > 2, "--cluster can be given once or twice, not more"),
            (
                self.se.is_some() && !self.cluster.is_empty(),
                "--cluster chooses the standard errors, so leave out --se",
            ),
            (
                is_hac && self.time.is_none(),
                "--se hac needs --time COL, the column that orders the rows",
            ),
            (
                self.holdout.is_some_and(|share| !(share > 0.0 && share < 1.0)),
                "--holdout takes other data, or a share of the rows between 0 and 1",
            ),
            (self.lags.is_some() && !is_hac, "--lags needs --se hac"),
            (self.cv.is_some_and(|folds| folds < 2), "--cv needs 2 folds or more"),
            (
                self.cv.is_some() && self.folds.is_some(),
                "--folds sets the number of folds, so leave out --cv",
            ),
        ];
        refusals
            .iter()
            .find(|(applies, _)| *applies)
            .map_or(Ok(()), |(_, problem)| Err(Error::usage(*problem)))
    }
}

pub(crate) fn check_level(level: Option<f64>) -> Result<()> {
    match level {
        Some(level) if !(level > 0.0 && level < 1.0) => {
            Err(Error::usage(format!("--level is {level}, but must lie between 0 and 1"))
                .help("for 90% intervals, use 0.9"))
        }
        _ => Ok(()),
    }
}
