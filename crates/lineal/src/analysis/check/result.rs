//! What a check finds, as plain data.

use serde::Serialize;

use crate::base::{Message, finite, words};
use crate::fit::Summary;
use crate::source::RowId;
use crate::spec::Options;

/// A breach needs a p-value under this, after allowing for how many tests its check makes.
pub(super) const EVIDENCE: f64 = 0.01;
/// Under this, a large effect is inconclusive.
pub(super) const DOUBT: f64 = 0.05;

/// A fit's summary and the verdicts on it. Serialised, this is the output of `check --json`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The fit.
    #[serde(flatten)]
    pub summary: Summary,
    /// The seven assumptions, in the order of [`Premise::ALL`].
    pub assumptions: Vec<Assumption>,
    /// The rows that stand apart from the rest.
    pub outliers: Outliers,
    /// A change of formula that has proved itself.
    pub advice: Option<Advice>,
    /// All the remedies together, if there are any.
    pub next: Option<NextStep>,
    /// How much the other terms inflate each term's variance.
    pub vif: Vec<Vif>,
    /// The rows with the largest Cook's distance.
    pub influential: Vec<InfluentialRow>,
    /// For a generalised model, the residuals of rows with similar fitted values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binned_residuals: Vec<super::Bin>,
    /// The textbook tests, for comparison with other tools. The verdicts do not rest on them.
    pub classic: Option<Classic>,
    /// One coefficient under other choices, if that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub focus: Option<super::Focus>,
}

impl Check {
    /// With no verdicts yet.
    pub(super) fn new(summary: Summary, vif: Vec<Vif>) -> Self {
        let (assumptions, influential, binned_residuals) = Default::default();
        let (advice, next, classic) = (None, None, None);
        let outliers =
            Outliers::new(Verdict::NotTestable, "The fit leaves too little error to judge by.");
        Self {
            summary,
            assumptions,
            outliers,
            advice,
            next,
            vif,
            influential,
            binned_residuals,
            classic,
            focus: None,
        }
    }

    /// Whether any assumption fails, or the verdict on outliers does.
    pub fn has_failure(&self) -> bool {
        let verdicts = self.assumptions.iter().map(|assumption| assumption.verdict);
        verdicts.chain([self.outliers.verdict]).any(|verdict| verdict == Verdict::Fail)
    }
}

/// The verdict on outliers and influence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outliers {
    /// How it stands.
    pub verdict: Verdict,
    /// The most that the rows move an estimate, in standard errors of a fit without them.
    pub effect: Option<f64>,
    /// Bonferroni's p-value for the nearest of them.
    pub p_value: Option<f64>,
    /// The finding in plain words.
    pub message: Message,
    /// Options to add.
    pub remedy: Option<Message>,
    /// How many rows there are. If they are a large group in large data, it is an estimate.
    pub count: u64,
    /// The furthest of them, up to 100.
    pub rows: Vec<OutlyingRow>,
    /// Whether the seven assumptions were judged without them.
    pub are_set_aside: bool,
}

impl Outliers {
    /// What [`Premise::title`] is to an assumption.
    pub const TITLE: &str = "Outliers and influence";

    pub(super) fn new(verdict: Verdict, message: impl Into<Message>) -> Self {
        let (effect, p_value, remedy, count, rows, are_set_aside) = Default::default();
        Self {
            verdict,
            effect,
            p_value,
            message: message.into(),
            remedy,
            count,
            rows,
            are_set_aside,
        }
    }

    /// Whether it names some rows, and none that another verdict on the same data does.
    pub(super) fn names_none_of(&self, other: &Self) -> bool {
        let place = |row: &OutlyingRow| (row.source.clone(), row.line, row.row);
        let others = Vec::from_iter(other.rows.iter().map(place));
        !self.rows.is_empty() && self.rows.iter().all(|row| !others.contains(&place(row)))
    }

    pub(super) fn add(&mut self, more: &str) {
        self.message = followed_by(&self.message, more);
    }

    pub(super) fn recheck(&mut self, why: &str) {
        (self.verdict, self.remedy) = (Verdict::Recheck, None);
        self.add(why);
    }
}

/// A row that stands apart.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OutlyingRow {
    /// The file that holds it.
    pub source: String,
    /// Its line in that file, if the file has lines.
    pub line: Option<u64>,
    /// Its place among the rows of data, from 1.
    pub row: Option<u64>,
    /// What the data's own column of row names calls it.
    pub name: Option<String>,
    /// How unusual its predictors are, from 0 to 1.
    pub leverage: f64,
    /// Its residual under a fit without all these rows, in standard deviations.
    pub studentized_residual: Option<f64>,
}

/// The model to check next.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct NextStep {
    /// Its formula.
    pub formula: String,
    /// The options to add. A choice of errors replaces any earlier one.
    pub options: Vec<Message>,
    /// The fit's options with those among them. An option for reading, such as `na`, is not here.
    #[serde(skip)]
    pub fit_options: Options,
    /// The whole command, which only the shell's front end can fill in.
    #[serde(skip)]
    pub command: Option<String>,
}

/// The RMSE of a formula and of the one that it replaces, on the same rows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// How many rows: those fitted less any outliers, or an excerpt of large data.
    pub rows: u64,
    /// If not, the RMSE is the fit's own, times its rows over its degrees of freedom.
    pub is_cross_validated: bool,
    /// Whether the errors are those of a power of the response, in its units at its geometric mean.
    /// That is Box and Cox's scale, on which errors compare as likelihoods do.
    pub is_by_likelihood: bool,
    /// That of the formula as it was.
    pub before: f64,
    /// That of the better one.
    pub after: f64,
    /// How many of the most influential rows the next two leave out.
    pub influential: usize,
    /// That of the formula as it was, without those.
    pub before_without: f64,
    /// That of the better one, without those.
    pub after_without: f64,
}

fn followed_by(message: &Message, more: &str) -> Message {
    format!("{} {more}", message.unspelled()).trim_end().into()
}

/// What an inconclusive verdict adds to the words of a failure.
pub(super) fn short_of_proof(p_value: f64) -> String {
    format!("The evidence falls short of proof (p = {}).", words::number(p_value, 1))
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
    /// The breach looks large enough to mislead, but the evidence falls short.
    Inconclusive,
}

/// A change of formula that has proved itself.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// Why.
    pub message: String,
    /// The better formula.
    pub remedy: String,
    /// The figures in the message.
    pub validation: Validation,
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
    /// What the data's own column of row names calls it.
    pub name: Option<String>,
    #[serde(skip)]
    pub(super) id: RowId,
    /// How unusual its predictors are, from 0 to 1.
    pub leverage: f64,
    /// Its residual, in standard deviations of a fit without it.
    pub studentized_residual: Option<f64>,
    /// Cook's distance. It is NaN, and `null` in JSON, for a row that alone sets a slope.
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
    /// The F test against pure error, if some of up to 4,000 unweighted rows share their predictors.
    pub lack_of_fit: Statistic,
}

/// A test statistic.
#[derive(Clone, Copy, Debug, Default, Serialize)]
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

    /// What a remedy mends.
    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::FunctionalForm => "the form",
            Self::ZeroMean => "the errors' mean",
            Self::Exogeneity => "the bias",
            Self::Independence => "the errors' correlation",
            Self::ConstantVariance => "the uneven spread",
            Self::NoCollinearity => "the collinearity",
            Self::Normality => "the errors' shape",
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
            (false, true) if p_value < DOUBT => Verdict::Inconclusive,
            (false, _) => Verdict::Ok,
        };
        let message = match message(verdict) {
            words if verdict == Verdict::Inconclusive => {
                format!("{words} {}", short_of_proof(p_value))
            }
            words if verdict == Verdict::Ok && is_harmful && !words.contains("too few rows") => {
                let words = words.replacen("No sign", "No clear sign", 1);
                format!(
                    "{words} What these rows show would matter, but there are too few rows to tell it from chance."
                )
            }
            words if verdict == Verdict::Ok && p_value < DOUBT => {
                words.replacen("No sign", "Only a faint sign", 1)
            }
            words => words,
        };
        let (effect, p_value) = (finite(effect), finite(p_value).map(|p| p.min(1.0)));
        Assumption { effect, p_value, ..self.verdict(verdict, message) }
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
            Self::Inconclusive => "inconclusive",
        }
    }

    /// Whether it is a failure, or may be one.
    pub(super) fn is_doubt(self) -> bool {
        matches!(self, Self::Fail | Self::Inconclusive)
    }
}

impl Assumption {
    /// Gives a failure its remedy.
    pub(crate) fn remedied(self, remedy: impl Into<Message>) -> Self {
        Self { remedy: self.verdict.is_doubt().then(|| remedy.into()), ..self }
    }

    /// Adds a sentence to its message.
    pub(crate) fn add(&mut self, more: &str) {
        self.message = followed_by(&self.message, more);
    }

    /// Puts a failure down to another.
    pub(super) fn recheck(&mut self, why: &str) {
        if self.verdict.is_doubt() {
            (self.verdict, self.remedy) = (Verdict::Recheck, None);
            self.add(why);
        }
    }

    pub(super) fn calls_for_clusters(&self) -> bool {
        self.remedy.iter().flat_map(Message::options).any(|(name, _)| name == "cluster")
    }

    /// Orders findings on one assumption, the gravest last.
    pub(super) fn gravity(&self) -> (Option<usize>, u64) {
        use Verdict::*;
        let rank =
            [Minor, Handled, Inconclusive, Recheck, Fail].iter().position(|of| *of == self.verdict);
        (rank, self.effect.unwrap_or(0.0).to_bits())
    }

    /// The same, but only to a failure's.
    pub(crate) fn adding(mut self, more: &str) -> Self {
        if self.verdict.is_doubt() {
            self.add(more);
        }
        self
    }

    /// Marks a failure as one that the model already allows for.
    pub(crate) fn handled(self, how: &str) -> Self {
        match self.verdict {
            Verdict::Fail | Verdict::Inconclusive => {
                Self { verdict: Verdict::Handled, remedy: None, ..self.adding(how) }
            }
            _ => self,
        }
    }
}
