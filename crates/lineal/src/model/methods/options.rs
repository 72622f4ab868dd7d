//! The options that choose a method, and which of them go together.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Options, Result};

/// The most steps that may be asked for.
const MAX_STEPS: u64 = 1_000_000_000;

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

impl Options {
    /// The penalty and its share of L1. A penalty of zero is none.
    pub(crate) fn penalty(&self) -> Option<(Tuned<f64>, f64)> {
        let l1_ratio = self.l1_ratio.unwrap_or(if self.lasso.is_some() { 1.0 } else { 0.0 });
        Some((self.lasso.or(self.ridge).filter(|&size| size != Tuned::At(0.0))?, l1_ratio))
    }

    /// The option that asks for something other than the closed form of least squares, if one does.
    pub fn other_method(&self) -> Option<&'static str> {
        match self.method {
            Method::Descent => Some("--method descent"),
            Method::Boost => Some("--method boost"),
            Method::Exact if self.lasso.is_some() => self.penalty().and(Some("--lasso")),
            Method::Exact => self.penalty().and(Some("--ridge")),
        }
    }

    /// Refuses standard errors and tests for estimates that `cause` has shrunk.
    pub(super) fn refuse_inference(&self, cause: &str) -> Result<()> {
        let asked = [
            (self.se.is_some(), "--se"),
            (!self.cluster.is_empty(), "--cluster"),
            (self.test.is_some(), "--test"),
            (self.anova, "--anova"),
        ];
        let Some((_, option)) = asked.iter().find(|(is_given, _)| *is_given) else { return Ok(()) };
        Err(Error::usage(format!("{option} needs least squares, and {cause} biases the estimates"))
            .help(format!("leave out {option} or {cause}; --cv measures the error of any fit")))
    }

    pub(crate) fn validate_method(&self) -> Result<()> {
        let (is_exact, penalty) = (self.method == Method::Exact, self.lasso.or(self.ridge));
        let is_size = |value: f64| value.is_finite() && value >= 0.0;
        let refusals = [
            (is_exact && self.rate.is_some(), "--rate needs --method descent or --method boost"),
            (is_exact && self.steps.is_some(), "--steps needs --method descent or --method boost"),
            (self.plain && self.method != Method::Descent, "--plain needs --method descent"),
            (
                self.rate.is_some_and(|rate| !is_size(rate) || rate == 0.0),
                "--rate must be a number above 0",
            ),
            (
                matches!(self.steps, Some(Tuned::At(steps)) if !(1..=MAX_STEPS).contains(&steps)),
                "--steps must be from 1 to 1,000,000,000",
            ),
            (
                self.steps == Some(Tuned::Cv) && self.method == Method::Descent,
                "--steps cv needs --method boost: where descent stops early depends on its start",
            ),
            (
                self.lasso.is_some() && self.ridge.is_some(),
                "give --ridge or --lasso, not both; to mix them, use --lasso L --l1-ratio A",
            ),
            (
                penalty.is_some() && !is_exact,
                "--ridge and --lasso have a solver of their own, so leave out --method",
            ),
            (
                matches!(penalty, Some(Tuned::At(size)) if !is_size(size)),
                "the penalty of --ridge or --lasso must be cv, or a number from 0 up",
            ),
            (self.l1_ratio.is_some() && penalty.is_none(), "--l1-ratio needs --lasso or --ridge"),
            (
                self.l1_ratio.is_some_and(|ratio| !(0.0..=1.0).contains(&ratio)),
                "--l1-ratio must be from 0 (ridge) to 1 (lasso)",
            ),
        ];
        if let Some((_, problem)) = refusals.iter().find(|(applies, _)| *applies) {
            return Err(Error::usage(*problem));
        }
        match self.other_method() {
            Some(penalty) if is_exact => self.refuse_inference(penalty),
            _ if self.steps == Some(Tuned::Cv) => self.refuse_inference("--steps cv"),
            _ => Ok(()),
        }
    }
}
