//! Whether the conclusion on one coefficient would survive other defensible choices.

mod alternatives;
mod conclusion;
mod confounding;
mod models;
mod pulls;

use serde::Serialize;

pub use confounding::Control;
pub(crate) use pulls::PullsPass;

use crate::base::{Error, FOCUS, Result, words};
use crate::fit::Fit;
use crate::pass::Executor;
use alternatives::Subject;

/// One coefficient under every defensible alternative.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Focus {
    /// The coefficient.
    pub term: String,
    /// What they show, in one sentence.
    pub message: String,
    /// The fit itself, and then each alternative that could be fitted.
    pub alternatives: Vec<Alternative>,
    /// The share of the remaining variance of both the term and the response that an unseen cause
    /// must explain to bring the estimate to zero (Cinelli and Hazlett). Only least squares has one.
    pub robustness_value: Option<f64>,
    /// The model's own control that comes nearest to doing so.
    pub strongest_control: Option<Control>,
    /// The fewest rows found whose removal changes the sign (Broderick, Giordano and Meager).
    pub rows_to_flip: Option<u64>,
    /// The most rows that were looked through for that: a tenth of them, up to a limit.
    pub rows_searched: Option<u64>,
}

/// The coefficient under one set of choices.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alternative {
    /// What differs from the fit, such as `with robust errors`.
    pub name: String,
    /// The estimate.
    pub estimate: f64,
    /// The lower end of its interval.
    pub conf_low: Option<f64>,
    /// The upper end of its interval.
    pub conf_high: Option<f64>,
    /// Of the test that it is zero.
    pub p_value: Option<f64>,
    /// Whether it was fitted on a sample of the rows, which widens its interval.
    pub is_sampled: bool,
}

impl Alternative {
    /// Whether its interval leaves out zero, if it has one.
    pub fn is_significant(&self) -> Option<bool> {
        Some(self.conf_low? > 0.0 || self.conf_high? < 0.0)
    }
}

impl Fit {
    /// Fits the model again under other defensible choices, and follows one coefficient. `data`
    /// must be what was fitted.
    ///
    /// ```
    /// let houses = lineal_io::open("sample:houses", &Default::default())?;
    /// let fit = lineal::fit("log(price) ~ area + year_built", &houses, &Default::default())?;
    /// let focus = fit.focus(&houses, "area")?;
    /// assert!(focus.alternatives.iter().all(|each| each.estimate > 0.0));
    /// # Ok::<(), lineal::Error>(())
    /// ```
    pub fn focus<'a>(&self, data: impl Into<Executor<'a>>, term: &str) -> Result<Focus> {
        let column = self.column_in_focus(term)?;
        let executor = self.options().executor(data);
        let executor =
            if self.n <= alternatives::MOST_REFITTED { executor.caching() } else { executor };
        let measured = self.measured(&executor)?;
        let subject = Subject::new(self, &executor, &measured, column)?;
        let pulls = subject.pulls()?;
        let alternatives = subject.alternatives(pulls.as_ref())?;
        let (robustness_value, strongest_control) =
            confounding::sensitivity(self, &measured, column).unzip();
        Ok(Focus {
            term: self.design.columns[column].name.clone(),
            message: conclusion::sentence(&self.design.columns[column].name, &alternatives),
            alternatives,
            robustness_value,
            strongest_control: strongest_control.flatten(),
            rows_to_flip: pulls
                .as_ref()
                .map(|pulls| subject.rows_to_flip(pulls))
                .transpose()?
                .flatten(),
            rows_searched: pulls.map(|pulls| pulls.searched),
        })
    }

    /// The design column of a coefficient, or of a term or a variable that has only one.
    pub(super) fn column_in_focus(&self, name: &str) -> Result<usize> {
        if self.is_shrunken() {
            return Err(Error::usage(format!(
                "{FOCUS} needs intervals, which a shrunken fit does not have"
            ))
            .help("leave out the penalty or the early stop"));
        }
        let (design, name) = (&self.design, name.trim());
        let own = self.coefficient(name).map(|of| of.term.as_str());
        let plain = |text: &str| text.replace([' ', '`'], "").to_lowercase();
        let is_it = |&column: &usize| {
            let (column, term) =
                (&design.columns[column].name, &design.terms[design.columns[column].term].name);
            own.map_or_else(
                || [column, term].iter().any(|of| plain(of) == plain(name)),
                |own| own == column,
            )
        };
        let names = |columns: &mut dyn Iterator<Item = usize>| {
            words::names(columns.map(|at| &design.columns[at].name))
        };
        let coefficient = |column: usize| &self.coefficients[column - design.predictors().start];
        let is_made_of_it = |&column: &usize| {
            let inputs = design.frame.inputs_of_term(&design.terms[design.columns[column].term]);
            !inputs.is_empty()
                && inputs.iter().all(|&at| plain(&design.frame.inputs[at].name) == plain(name))
        };
        let mut found = Vec::from_iter(design.predictors().filter(is_it));
        if found.is_empty() {
            found.extend(design.predictors().filter(is_made_of_it));
        }
        match found[..] {
            [] => Err(Error::usage(format!(
                "{FOCUS} names `{name}`, which is no coefficient of the model"
            ))
            .help(format!("the coefficients are {}", names(&mut design.predictors())))),
            [column] if coefficient(column).estimate.is_none() => {
                Err(Error::model(format!("`{name}` has no estimate to follow"))
                    .help("see the fit's notes for why"))
            }
            [column] => Ok(column),
            ref several => Err(Error::usage(format!(
                "{FOCUS} follows one coefficient, and `{name}` has several"
            ))
            .help(format!("choose among {}", names(&mut several.iter().copied())))),
        }
    }
}
