//! Estimates with their errors, and tests, as plain data.

use serde::{Deserialize, Serialize, Serializer};

use crate::base::{Distribution, Note, finite};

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
    /// The degrees of freedom of the statistic, whole or not. `None` if it is normal.
    #[serde(default, serialize_with = "whole_as_integer")]
    pub df: Option<f64>,
    /// The two-sided p-value.
    pub p_value: Option<f64>,
    /// The lower end of the interval.
    pub conf_low: Option<f64>,
    /// The upper end of the interval.
    pub conf_high: Option<f64>,
    /// As its design column has them.
    #[serde(skip)]
    pub(crate) joints: Vec<usize>,
}

/// What makes a coefficient the same one in two models: the parts of its name, in any order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CoefficientId<'a>(pub(crate) Vec<&'a str>);

impl Coefficient {
    /// The same for `a:b` and `b:a`.
    pub fn id(&self) -> CoefficientId<'_> {
        let starts = [0].into_iter().chain(self.joints.iter().map(|joint| joint + 1));
        let ends = self.joints.iter().copied().chain([self.term.len()]);
        let mut parts: Vec<_> = starts.zip(ends).filter_map(|(a, b)| self.term.get(a..b)).collect();
        parts.sort_unstable();
        CoefficientId(parts)
    }
}

impl CoefficientId<'_> {
    /// Whether a name is its parts, joined in some order.
    pub fn is_spelled(&self, name: &str) -> bool {
        self.0.iter().enumerate().any(|(first, part)| {
            let others = || Self([&self.0[..first], &self.0[first + 1..]].concat());
            match name.strip_prefix(part) {
                Some("") => self.0.len() == 1,
                Some(rest) => rest.strip_prefix(':').is_some_and(|rest| others().is_spelled(rest)),
                None => false,
            }
        })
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
    #[serde(serialize_with = "whole_as_integer")]
    pub df2: Option<f64>,
    /// The p-value.
    pub p_value: f64,
}

fn whole_as_integer<S: Serializer>(df: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match *df {
        Some(df) if df.fract() == 0.0 => serializer.serialize_u64(df as u64),
        other => other.serialize(serializer),
    }
}

impl FTest {
    /// `None` if there is nothing to test, or no noise to test it against.
    pub(crate) fn new(value: f64, df1: u64, df2: Option<f64>) -> Option<Self> {
        let distribution = Distribution::F(df1 as f64, df2.unwrap_or(f64::INFINITY));
        let value = finite(value).filter(|_| df1 > 0 && df2 != Some(0.0))?.max(0.0);
        Some(Self { value, df1, df2, p_value: distribution.upper_tail(value) })
    }

    /// The statistic as it is usually quoted: F, or chi-square where `df2` is infinite.
    pub fn quoted(&self) -> f64 {
        self.df2.map_or(self.value * self.df1 as f64, |_| self.value)
    }
}

/// What a fit makes of some hypotheses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hypothesis {
    /// As typed.
    pub hypothesis: String,
    /// Their joint test, unless the standard errors cannot give one.
    #[serde(flatten)]
    pub test: Option<FTest>,
    /// If there is only one, its left side less its right.
    pub difference: Option<Coefficient>,
    /// Why there is no test, or what limits it.
    pub note: Option<Note>,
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
    #[serde(serialize_with = "whole_as_integer")]
    pub df2: Option<f64>,
    /// The p-value.
    pub p_value: Option<f64>,
}

impl TermTest {
    pub(crate) fn new(term: &str, df1: usize, test: Option<FTest>, squares: Option<f64>) -> Self {
        let (value, p_value) = test.map(|test| (test.value, test.p_value)).unzip();
        let (term, df1, df2) = (term.to_owned(), df1 as u64, test.and_then(|test| test.df2));
        Self { term, sum_of_squares: squares, value, df1, df2, p_value }
    }

    /// The test, if there is one.
    pub fn test(&self) -> Option<FTest> {
        Some(FTest { value: self.value?, df1: self.df1, df2: self.df2, p_value: self.p_value? })
    }
}
