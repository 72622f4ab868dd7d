//! What a check finds, as plain data.

use serde::Serialize;

use crate::base::{Message, finite};
use crate::fit::Summary;

/// A breach needs a p-value under this, after allowing for how many tests its check makes.
const EVIDENCE: f64 = 0.01;

/// A fit's summary and the verdicts on it. Serialised, this is the output of `check --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The fit.
    #[serde(flatten)]
    pub summary: Summary,
    /// The seven assumptions, in the order of [`Premise::ALL`].
    pub assumptions: Vec<Assumption>,
    /// One change that should come before any other remedy.
    pub advice: Option<Advice>,
    /// How much the other terms inflate each term's variance.
    pub vif: Vec<Vif>,
    /// The rows with the largest Cook's distance.
    pub influential: Vec<InfluentialRow>,
    /// For a generalised model, the residuals of rows with similar fitted values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binned_residuals: Vec<super::Bin>,
    /// The textbook tests, for comparison with other tools. The verdicts do not rest on them.
    pub classic: Option<Classic>,
}

impl Check {
    /// With no verdicts yet.
    pub(super) fn new(summary: Summary, vif: Vec<Vif>) -> Self {
        let (assumptions, influential, binned_residuals) = Default::default();
        let (advice, classic) = (None, None);
        Self { summary, assumptions, advice, vif, influential, binned_residuals, classic }
    }

    /// Whether any assumption fails.
    pub fn has_failure(&self) -> bool {
        self.assumptions.iter().any(|assumption| assumption.verdict == Verdict::Fail)
    }
}

/// The verdict on one assumption.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assumption {
    /// Which.
    pub name: Premise,
    /// How it stands.
    pub verdict: Verdict,
    /// The size of the breach, on a scale of the assumption's own.
    pub effect: Option<f64>,
    /// The evidence for it, allowing for how many tests were made.
    pub p_value: Option<f64>,
    /// The finding in plain words.
    pub message: Message,
    /// A better formula, or options to add (which begin with `--`).
    pub remedy: Option<Message>,
}

/// The seven assumptions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Premise {
    /// The model has the right shape.
    FunctionalForm,
    /// The errors have mean zero.
    ZeroMean,
    /// The predictors are uncorrelated with the error.
    Exogeneity,
    /// The errors are uncorrelated with each other.
    Independence,
    /// The errors have one variance.
    ConstantVariance,
    /// No column is a combination of others.
    NoCollinearity,
    /// The errors are normal.
    Normality,
}

/// How an assumption stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// There is no sign of a breach.
    Ok,
    /// A breach is real, but too small to matter.
    Minor,
    /// A breach is real and large enough to mislead.
    Fail,
    /// The fit makes it true, so nothing can be learned.
    ByConstruction,
    /// This data cannot show it.
    NotTestable,
    /// Another failure may be the cause: mend that first.
    Recheck,
    /// It is breached, and the chosen standard errors allow for that.
    Handled,
    /// This kind of model does not assume it.
    NotApplicable,
}

/// A change that would help with several failures.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// Why.
    pub message: String,
    /// The better formula.
    pub remedy: String,
}

/// One term's variance inflation factor: the generalised one if it has several columns.
#[derive(Clone, Debug, Serialize)]
pub struct Vif {
    /// The term.
    pub term: String,
    /// How many estimable columns it has.
    pub df: usize,
    /// `None` if the other terms determine it.
    pub vif: Option<f64>,
}

/// A row that moves the fit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InfluentialRow {
    /// The file that holds it.
    pub source: String,
    /// Its line in that file, if the file has lines.
    pub line: Option<u64>,
    /// Its place among the rows of data, from 1.
    pub row: Option<u64>,
    /// How unusual its predictors are, from 0 to 1.
    pub leverage: f64,
    /// Its residual, in standard deviations of a fit without it.
    pub studentized_residual: Option<f64>,
    /// Cook's distance.
    pub cooks_distance: f64,
}

/// The textbook tests, as R's lmtest computes them.
#[derive(Clone, Debug, Serialize)]
pub struct Classic {
    /// Ramsey's test, with the square and the cube of the fitted values.
    pub reset: Statistic,
    /// Koenker's studentised form, on the predictors.
    pub breusch_pagan: Statistic,
    /// In order of time if that is declared, else in the data's order. It has no p-value.
    pub durbin_watson: Statistic,
    /// From the residuals' skewness and kurtosis.
    pub jarque_bera: Statistic,
}

/// A test statistic.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Statistic {
    /// Its value.
    pub statistic: Option<f64>,
    /// Its p-value.
    pub p_value: Option<f64>,
}

impl Premise {
    /// All seven, in order.
    pub const ALL: [Self; 7] = [
        Self::FunctionalForm,
        Self::ZeroMean,
        Self::Exogeneity,
        Self::Independence,
        Self::ConstantVariance,
        Self::NoCollinearity,
        Self::Normality,
    ];

    /// The assumption in a few words.
    pub fn title(self) -> &'static str {
        match self {
            Self::FunctionalForm => "Right functional form",
            Self::ZeroMean => "Errors have mean zero",
            Self::Exogeneity => "Predictors uncorrelated with the error",
            Self::Independence => "Errors uncorrelated with each other",
            Self::ConstantVariance => "Constant variance",
            Self::NoCollinearity => "No perfect collinearity",
            Self::Normality => "Normal errors",
        }
    }

    pub(crate) fn verdict(self, verdict: Verdict, message: impl Into<Message>) -> Assumption {
        let message = message.into();
        Assumption { name: self, verdict, effect: None, p_value: None, message, remedy: None }
    }

    pub(crate) fn untestable(self, why: impl Into<Message>) -> Assumption {
        self.verdict(Verdict::NotTestable, why)
    }

    /// Failing takes both evidence and harm. `message` words whichever verdict results.
    pub(crate) fn graded(
        self,
        p_value: f64,
        effect: f64,
        is_harmful: bool,
        message: impl FnOnce(Verdict) -> String,
    ) -> Assumption {
        let verdict = match (p_value < EVIDENCE, is_harmful) {
            (true, true) => Verdict::Fail,
            (true, false) => Verdict::Minor,
            (false, _) => Verdict::Ok,
        };
        let (effect, p_value) = (finite(effect), finite(p_value).map(|p| p.min(1.0)));
        Assumption { effect, p_value, ..self.verdict(verdict, message(verdict)) }
    }
}

impl Verdict {
    /// The verdict in a word or two.
    pub fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Minor => "minor",
            Self::Fail => "FAIL",
            Self::ByConstruction => "by construction",
            Self::NotTestable => "not testable",
            Self::Recheck => "recheck",
            Self::Handled => "handled",
            Self::NotApplicable => "not applicable",
        }
    }
}

impl Assumption {
    /// Gives a failure its remedy.
    pub(crate) fn remedied(self, remedy: impl Into<Message>) -> Self {
        Self { remedy: (self.verdict == Verdict::Fail).then(|| remedy.into()), ..self }
    }

    /// Adds a sentence to its message.
    pub(crate) fn add(&mut self, more: &str) {
        self.message = format!("{} {more}", self.message.unspelled()).trim_end().into();
    }

    /// The same, but only to a failure's.
    pub(crate) fn adding(mut self, more: &str) -> Self {
        if self.verdict == Verdict::Fail {
            self.add(more);
        }
        self
    }

    /// Marks a failure as one that the model already allows for.
    pub(crate) fn handled(self, how: &str) -> Self {
        match self.verdict {
            Verdict::Fail => Self { verdict: Verdict::Handled, remedy: None, ..self.adding(how) },
            _ => self,
        }
    }
}
