//! What a fit and its rows show together: checks, residuals and the working.

use std::path::PathBuf;

use lineal::message::option::BY;
use lineal::results::Influence;
use lineal::{EffectOptions, Error, Options};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Data, Mapped};
use crate::errors::{Warnings, detached, warnings};
use crate::fit::Fit;
use crate::options;
use crate::shown::Shown;

/// The verdicts, and the serious notes that the check has added.
#[pyfunction]
pub fn check(
    py: Python<'_>,
    fit: &Fit,
    data: &Data,
    verbose: bool,
    focus: Option<&str>,
) -> PyResult<(Shown, Warnings)> {
    fit.examine(py, data, |fit, rows| {
        let check = fit.check_with_focus(rows, focus)?;
        let found = check.summary.notes.get(fit.notes.len()..).unwrap_or_default();
        let shown = Shown::new(&check, || lineal_view::check(fit, &check, verbose));
        Ok((shown, warnings(found.to_vec())))
    })
}

#[pyfunction]
pub fn effects(fit: &Fit, data: &Data, options: &Bound<'_, PyDict>) -> PyResult<Shown> {
    let (py, options) = (options.py(), options::parse::<EffectOptions>(options)?);
    fit.examine(py, data, |fit, rows| {
        let found = fit.effects(rows, &options)?;
        Ok(Shown::new(&found, || lineal_view::effects(fit, &found)))
    })
}

#[pyfunction]
pub fn explain(py: Python<'_>, fit: &Fit, data: &Data) -> PyResult<Shown> {
    fit.examine(py, data, |fit, rows| {
        let working = fit.explain(rows)?;
        Ok(Shown::new(&working.with_summary(fit.summary()), || lineal_view::explain(fit, &working)))
    })
}

#[pyfunction]
pub fn compare(formulas: Vec<String>, data: &Data, options: &Bound<'_, PyDict>) -> PyResult<Shown> {
    let (py, options) = (options.py(), options::parse::<Options>(options)?);
    let comparison = data.run(py, |rows| lineal::compare(&formulas, rows, &options))?;
    Ok(Shown::new(&comparison, || lineal_view::compare(&comparison)))
}

/// What gives any row its residual and influence, as bytes that can go to a cluster's workers.
#[pyfunction]
pub fn prepare_influence(py: Python<'_>, fit: &Fit, data: &Data) -> PyResult<Vec<u8>> {
    data.run(py, |rows| match fit.all()[0].group {
        Some(_) => Err(Error::usage(format!("residuals and influence do not combine with {BY}"))
            .help("subtract the predictions of all the groups from the response")),
        None => fit.one()?.influence(rows)?.to_bytes(),
    })
}

#[pyfunction]
pub fn influence<'py>(
    py: Python<'py>,
    prepared: &[u8],
    data: &Data,
    threads: Option<usize>,
    output: Option<PathBuf>,
) -> PyResult<Mapped<'py>> {
    data.map(py, &detached(py, || Influence::from_bytes(prepared, data.source()))?, threads, output)
}
