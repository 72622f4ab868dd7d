//! Fitted models: how they are made, what they report, and how they predict.

mod absorbed;
mod effects;
mod file;
mod fit;
mod fits;
pub(crate) mod generalized;
mod grouped;
mod hierarchical;
mod instruments;
mod linear;
mod methods;
mod multivariate;
mod notes;
mod predict;
mod predict_all;
mod residuals;
mod running;
mod saved_line;
mod scorer;
mod summary;
mod validate;

pub use absorbed::{AbsorbedFactor, Absorption};
pub use fit::Fit;
pub use fits::{Fits, NotFitted, Overview};
pub(crate) use generalized::{Curve, Law, ResponsePass, StepPass};
pub use generalized::{Family, Generalized, Link, Ratio, SeparatedTerm, Separation};
pub use hierarchical::{GroupEffect, Hierarchy, RandomEffects, VarianceComponent};
pub use methods::{
    Balance, DescentMove, Entry, Iterations, Method, Penalty, Trace, TraceAxis, TracePoint, Tuned,
};
pub use multivariate::{Multivariate, Pillai};
pub(crate) use notes::relation;
pub use predict::{Interval, PredictOptions, Predictions, Predictor, Scale};
pub use predict_all::PredictedColumns;
pub use residuals::Influence;
pub(crate) use residuals::{LEVERAGE_ONE, Residuals, RowValues};
pub use running::Running;
pub use summary::*;
pub(crate) use validate::{ScorePass, fold_count, fold_lines};

use std::sync::Arc;

use crate::design::{self, Design, Names};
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
    let (executor, text) = (data.into().with_options(options), formula.into());
    let help = "`lineal fit`, `check` and `report` take several models; so does `lineal::fit_all`";
    if options.by.is_some() {
        return Err(Error::usage("--by gives several models, but one is needed here").help(help));
    }
    executor.until_settled(|| {
        let formula = parse(text, &executor, options)?;
        if let Some(second) = formula.responses.get(1) {
            let error = formula.error(&second.span, "a second response needs a second model");
            return Err(error.help(format!("{help}. To fit their sum, put it in I()")));
        }
        Ok(fit_formula(&formula, text.is_none(), &executor, options)?.fits.remove(0))
    })
}

/// Fits whatever the formula and the options ask for: one model, or one for each response of
/// `y1 + y2 ~ x`, or one for each group of [`Options::by`].
///
/// ```
/// let data = lineal::Table::new()
///     .text("site", ["a", "a", "a", "b", "b", "b"])
///     .numbers("x", vec![1.0, 2.0, 3.0, 1.0, 2.0, 3.0])
///     .numbers("y", vec![1.0, 2.5, 3.0, 6.0, 3.0, 2.0]);
/// let options = lineal::Options { by: Some("site".into()), ..Default::default() };
/// let fits = lineal::fit_all("y ~ x", &data, &options)?;
/// assert_eq!((fits[1].group.as_deref(), fits[1].estimate("x")), (Some("b"), Some(-2.0)));
/// # Ok::<(), lineal::Error>(())
/// ```
pub fn fit_all<'a, 'f>(
    formula: impl Into<Option<&'f str>>,
    data: impl Into<Executor<'a>>,
    options: &Options,
) -> Result<Fits> {
    let (executor, text) = (data.into().with_options(options), formula.into());
    executor.until_settled(|| {
        fit_formula(&parse(text, &executor, options)?, text.is_none(), &executor, options)
    })
}

fn parse(text: Option<&str>, executor: &Executor<'_>, options: &Options) -> Result<Formula> {
    options.validate()?;
    text.map_or_else(|| default_formula(executor.source(), options), str::parse)
}

fn fit_formula(
    formula: &Formula,
    is_default: bool,
    executor: &Executor<'_>,
    options: &Options,
) -> Result<Fits> {
    let design = Design::bind(formula, executor.source(), options)?;
    effects::check_options(&design, options)?;
    for (index, response) in design.responses.iter().enumerate() {
        if design.responses[..index].iter().any(|earlier| earlier.number == response.number) {
            return Err(formula.error(&formula.responses[index].span, "this response is repeated"));
        }
    }
    let mut fits = match &options.by {
        Some(by) => {
            let mut fits = grouped::fit(executor, formula, &design, options, by)?;
            fits.notes_mut().splice(0..0, executor.source().notes());
            fits
        }
        None => {
            let (fits, measured) = fit_responses(executor, formula, design, options)?;
            Fits::of_responses(fits, formula, measured.as_deref())
        }
    };
    if is_default {
        let message = format!(
            "No formula was given, so `{}` is fitted on all the other columns.",
            fits[0].response
        );
        fits.notes_mut().insert(0, Note::new("default_formula", message));
    }
    Ok(fits)
}

/// Whether the first pass's moments are all that the estimates need.
fn is_solved_from_moments(design: &Design, options: &Options) -> bool {
    !design.has_groups()
        && !design.is_instrumented()
        && Law::of(options).is_none()
        && options.holdout.is_none()
}

/// A fit for each response, all on the same rows, with the moments if they share them.
fn fit_responses(
    executor: &Executor<'_>,
    formula: &Formula,
    mut design: Design,
    options: &Options,
) -> Result<(Vec<Fit>, Option<Arc<Measured>>)> {
    if design.responses.len() == 1 {
        return Ok((vec![fit_design(executor, formula, design, options)?], None));
    }
    if !is_solved_from_moments(&design, options) {
        let executor = executor.caching();
        let fit = |index| fit_design(&executor, formula, design.of_response(index), options);
        return Ok(((0..design.responses.len()).map(fit).collect::<Result<_>>()?, None));
    }
    design::learn(executor, &mut design)?;
    let measured = measure(executor, design)?.into();
    Ok((solve_responses(executor, formula, &measured, options)?, Some(measured)))
}

fn solve_responses(
    executor: &Executor<'_>,
    formula: &Formula,
    measured: &Arc<Measured>,
    options: &Options,
) -> Result<Vec<Fit>> {
    let count = measured.design.responses.len();
    if count > 1 && options.other_method().is_none() {
        // The copies then share one factorisation.
        measured.basis();
    }
    let alone = |index| match count {
        1 => measured.clone(),
        _ => measured.of_response(index).into(),
    };
    let fit = |index| methods::fit(executor, formula, &alone(index), options);
    (0..count).map(|index| Ok(with_source_notes(fit(index)?, executor))).collect()
}

/// Fits a design that is bound but has seen no rows.
pub(crate) fn fit_design(
    executor: &Executor<'_>,
    formula: &Formula,
    mut design: Design,
    options: &Options,
) -> Result<Fit> {
    effects::check_options(&design, options)?;
    design::hold_out(executor, &mut design.frame, options)?;
    design::learn(executor, &mut design)?;
    let fit = match Law::of(options) {
        _ if design.has_groups() => effects::fit(executor, formula, design, options),
        Some(law) => generalized::fit(executor, formula, design, (law, options)),
        None => methods::fit(executor, formula, &measure(executor, design)?.into(), options),
    };
    let mut fit = with_source_notes(fit?, executor);
    if options.holdout.is_some() {
        fit.score_held_out(executor)?;
    }
    Ok(fit)
}

/// A source knows what it inferred only once it has been read.
fn with_source_notes(mut fit: Fit, executor: &Executor<'_>) -> Fit {
    fit.summary.notes.splice(0..0, executor.source().notes());
    fit
}

/// The last column that has no other job, on all the rest.
fn default_formula(source: &dyn Source, options: &Options) -> Result<Formula> {
    let taken = Names::new(source).taken_by(options);
    let is_free = |&(column, _): &(usize, &String)| {
        !taken.contains(&column) && !source.field(column).is_ok_and(|field| field.is_row_name)
    };
    match source.columns().iter().enumerate().rfind(is_free) {
        Some((_, last)) => format!("{} ~ .", Formula::quote(last)).parse(),
        None => Err(Error::data("there is no column to fit").at(Place::whole(source.name()))),
    }
}
