//! Fitted models: how they are made, what they report, and how they predict.

mod file;
mod fit;
mod instruments;
mod linear;
mod methods;
mod notes;
mod predict;
mod residuals;
mod summary;
mod validate;

pub use fit::Fit;
pub use methods::{
    Balance, DescentMove, Entry, Iterations, Method, Penalty, Trace, TraceAxis, TracePoint, Tuned,
};
pub(crate) use notes::relation;
pub use predict::{Interval, PredictOptions, Predictions, Predictor, Scale};
pub use residuals::Influence;
pub(crate) use residuals::{LEVERAGE_ONE, Residuals, RowValues};
pub use summary::*;
pub(crate) use validate::{ScorePass, fold_count, fold_lines};

use crate::design::{self, Design};
use crate::moments::{Measured, measure};
use crate::source::{Place, Source};
use crate::{Error, Executor, Formula, Note, Options, Result};

/// Fits a model. With `None` for the formula, the last column is fitted on the others.
///
/// ```
/// let data = lineal::Table::new().numbers("x", vec![1.0, 2.0, 3.0, 4.0]).numbers("y", vec![2.0, 4.5, 5.5, 8.0]);
/// let fit = lineal::fit("y ~ x", &data, &Default::default())?;
/// assert_eq!(fit.estimate("x"), Some(1.9));
/// # Ok::<(), lineal::Error>(())
/// ```
pub fn fit<'a, 'f>(
    formula: impl Into<Option<&'f str>>,
    data: impl Into<Executor<'a>>,
    options: &Options,
) -> Result<Fit> {
    fit_formula(formula.into(), &data.into().with_options(options), options)
}

fn fit_formula(formula: Option<&str>, executor: &Executor<'_>, options: &Options) -> Result<Fit> {
    options.validate()?;
    let source = executor.source();
    let parsed: Formula = match formula {
        Some(text) => text.parse()?,
        None => default_formula(source, options)?,
    };
    if let Some(second) = parsed.responses.get(1) {
        return Err(parsed
            .error(&second.span, "only one response is supported")
            .help("to fit their sum, put it in I()"));
    }
    let design = Design::bind(&parsed, source, options)?;
    let mut fit = fit_design(executor, &parsed, design, options)?;
    if formula.is_none() {
        let message = format!(
            "No formula was given, so `{}` is fitted on all the other columns.",
            fit.response
        );
        fit.summary.notes.insert(0, Note::new("default_formula", message));
    }
    Ok(fit)
}

/// Fits a design that is bound but has seen no rows.
pub(crate) fn fit_design(
    executor: &Executor<'_>,
    formula: &Formula,
    mut design: Design,
    options: &Options,
) -> Result<Fit> {
    design::learn(executor, &mut design)?;
    let measured: std::sync::Arc<Measured> = measure(executor, design)?.into();
    let mut fit = methods::fit(executor, formula, &measured, options)?;
    fit.summary.notes.splice(0..0, executor.source().notes());
    Ok(fit)
}

/// The last column that has no other job, on all the rest.
fn default_formula(source: &dyn Source, options: &Options) -> Result<Formula> {
    let is_free = |&(column, name): &(usize, &String)| {
        options.columns().all(|taken| !taken.trim().eq_ignore_ascii_case(name))
            && !source.field(column).is_ok_and(|field| field.is_row_name)
    };
    match source.columns().iter().enumerate().rfind(is_free) {
        Some((_, last)) => format!("{} ~ .", Formula::quote(last)).parse(),
        None => Err(Error::data("there is no column to fit").at(Place::whole(source.name()))),
    }
}
