//! From a formula, data and options to one fit or several.

use std::sync::Arc;

use super::assemble::assemble;
use super::gather::Take;
use super::{Fit, Fits, grouped};
use crate::base::{BY, Error, KIND, Note, NoteKind, Place, Result, WINDOW};
use crate::design::{Design, Names};
use crate::estimate::{Prepared, Reading};
use crate::formula::Formula;
use crate::moments::{Measured, Solver, may_round};
use crate::pass::Executor;
use crate::prepare::{hold_out, learn, learn_step};
use crate::source::Source;
use crate::spec::{Options, Spec};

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
    let (executor, text) = (options.executor(data), formula.into());
    let help = "`lineal fit`, `check` and `report` take several models; so does `lineal::fit_all`";
    if options.by.is_some() {
        return Err(
            Error::usage(format!("{BY} gives several models, but one is needed here")).help(help)
        );
    }
    executor.until_settled(|| {
        let formula = parse(text, &executor, options)?;
        if let Some(second) = formula.responses.get(1) {
            let error = formula.error(&second.span, "a second response needs a second model");
            return Err(error.help(format!("{help}. To fit their sum, put it in I()")));
        }
        Ok(fit_formula(&formula, text.is_none(), &executor, options, None)?.fits.remove(0))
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
    let (executor, text) = (options.executor(data), formula.into());
    executor.until_settled(|| {
        fit_formula(&parse(text, &executor, options)?, text.is_none(), &executor, options, None)
    })
}

/// The same in bounded memory. Over 50,000 fits are made in batches, and `take` gets all but the
/// last. That one is returned, with the overview of them all.
pub fn stream_groups<'a, 'f>(
    formula: impl Into<Option<&'f str>>,
    data: impl Into<Executor<'a>>,
    options: &Options,
    mut take: impl FnMut(&Fits) -> Result<()>,
) -> Result<Fits> {
    let (executor, text) = (options.executor(data), formula.into());
    executor.until_settled(|| {
        // The rows are all read before the first batch, so it is known by then if they must be read again.
        let (source, before) = (executor.source(), executor.source().revisions());
        let take =
            &mut |fits: &Fits| if source.revisions() == before { take(fits) } else { Ok(()) };
        fit_formula(
            &parse(text, &executor, options)?,
            text.is_none(),
            &executor,
            options,
            Some(take),
        )
    })
}

pub(super) fn parse(text: Option<&str>, data: &Executor<'_>, options: &Options) -> Result<Formula> {
    if *options != Options::default() {
        options.validate()?;
    }
    text.map_or_else(|| default_formula(data.source(), options), str::parse)
}

/// A design that has seen no rows but for the step of its lags, with its specification.
pub(super) fn bind(
    formula: &Formula,
    executor: &Executor<'_>,
    options: &Options,
) -> Result<(Design, Arc<Spec>)> {
    let mut design = Design::bind(formula, executor.source(), options.roles())?;
    let spec = Spec::new(options, formula, &design)?;
    let mut is_response = vec![false; design.frame.numbers.len()];
    for (index, response) in design.responses.iter().enumerate() {
        if std::mem::replace(&mut is_response[response.number], true) {
            return Err(formula.error(&formula.responses[index].span, "this response is repeated"));
        }
    }
    learn_step(executor, &mut design)?;
    Ok((design, spec))
}

fn fit_formula(
    formula: &Formula,
    is_default: bool,
    executor: &Executor<'_>,
    options: &Options,
    take: Take<'_>,
) -> Result<Fits> {
    if options.window.is_some() {
        let error =
            Error::usage(format!("{WINDOW} gives a table of fits, but a model is needed here"));
        return Err(error.help(format!(
            "`lineal fit` prints it, and so does `lineal::fit_windows`; {} draws it",
            KIND.is("rolling")
        )));
    }
    let (design, spec) = bind(formula, executor, options)?;
    let spec = &spec;
    let mut fits = match &options.by {
        Some(by) => {
            let mut fits = grouped::fit(executor, formula, &design, spec, (by, take))?;
            fits.notes_mut().splice(0..0, executor.source().notes());
            fits
        }
        None => {
            let (fits, measured) = fit_responses(executor, formula, design, spec)?;
            Fits::of_responses(fits, formula, measured.as_deref())
        }
    };
    if is_default {
        let last = &fits[0].response;
        let message =
            format!("No formula was given, so `{last}` is fitted on all the other columns.");
        fits.notes_mut().insert(0, Note::new(NoteKind::DefaultFormula, message));
    }
    Ok(fits)
}

/// A fit for each response, all on the same rows, with the moments if they share them.
pub(super) fn fit_responses(
    executor: &Executor<'_>,
    formula: &Formula,
    mut design: Design,
    spec: &Arc<Spec>,
) -> Result<(Vec<Fit>, Option<Arc<Measured>>)> {
    let solver = spec.rounding_solver().filter(|_| may_round(&design));
    if design.responses.len() == 1 && solver.is_none() {
        return Ok((vec![fit_design(executor, formula, design, spec)?], None));
    }
    if !spec.shares_moments() {
        let executor = executor.caching();
        let fit = |index| fit_design(&executor, formula, design.of_response(index), spec);
        return Ok(((0..design.responses.len()).map(fit).collect::<Result<_>>()?, None));
    }
    learn(executor, &mut design)?;
    if let Some(solver) = solver
        && let Some(measured) = Measured::rounded(executor, design.clone(), solver)?.map(Arc::new)
    {
        let fits = solve_responses(Some(executor), formula, &measured, spec)?;
        let is_resolved = |(fit, response): (&Fit, usize)| {
            let (slopes, rmse) = (&fit.model.line.slopes, fit.rmse.unwrap_or(0.0));
            measured.moments.resolves_residuals(&measured.design, response, slopes, rmse)
        };
        let mut each = fits.iter().zip(measured.design.response_column()..);
        if solver == Solver::LeastSquares || each.all(is_resolved) {
            return Ok((fits, Some(measured)));
        }
    }
    let measured = Measured::new(executor, design)?.into();
    Ok((solve_responses(Some(executor), formula, &measured, spec)?, Some(measured)))
}

pub(super) fn solve_responses(
    executor: Option<&Executor<'_>>,
    formula: &Formula,
    measured: &Arc<Measured>,
    spec: &Arc<Spec>,
) -> Result<Vec<Fit>> {
    let count = measured.design.responses.len();
    if count > 1 && spec.profile.closed_form.is_some() {
        // The copies then share one factorisation.
        measured.basis();
    }
    let alone = |at| if count == 1 { measured.clone() } else { measured.of_response(at).into() };
    (0..count).map(|at| assemble(formula, spec, Prepared::Measured(alone(at)), executor)).collect()
}

/// Fits a design that is bound but has seen no rows.
pub(crate) fn fit_design(
    executor: &Executor<'_>,
    formula: &Formula,
    mut design: Design,
    spec: &Arc<Spec>,
) -> Result<Fit> {
    learn_step(executor, &mut design)?;
    hold_out(executor, &mut design, spec.holdout())?;
    learn(executor, &mut design)?;
    let caching = (spec.profile.reading == Reading::Repeated).then(|| executor.caching());
    let mut fit =
        assemble(formula, spec, Prepared::Design(design), caching.as_ref().or(Some(executor)))?;
    drop(caching);
    if spec.holdout().is_some() {
        fit.score_held_out(executor)?;
    }
    Ok(fit)
}

/// The last column that has no other job, on all the rest.
pub(super) fn default_formula(source: &dyn Source, options: &Options) -> Result<Formula> {
    last_on_rest(source, 1, options)?.parse()
}

/// The text of the same for several responses.
pub(super) fn last_on_rest(
    source: &dyn Source,
    responses: usize,
    options: &Options,
) -> Result<String> {
    let taken = options.roles().columns(&Names::new(source));
    let is_free = |&(column, _): &(usize, &String)| {
        !taken.contains(&column) && !source.field(column).is_ok_and(|field| field.is_row_name)
    };
    let last = source.columns().iter().enumerate().rev().filter(is_free).take(responses);
    let mut names = Vec::from_iter(last.map(|(_, name)| Formula::quote(name)));
    if names.len() < responses.max(1) {
        return Err(Error::data("there is no column to fit").at(Place::whole(source.name())));
    }
    names.reverse();
    Ok(format!("{} ~ .", names.join(" + ")))
}
