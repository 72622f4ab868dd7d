//! Plots, reports, and the exploration of a table.

use std::path::PathBuf;

use lineal::message::with_spelling;
use lineal::{Executor, ExploreOptions, Fits};
use lineal_io::Output;
use lineal_view::PlotOptions;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::Data;
use crate::errors::{Warnings, detached, warnings};
use crate::fit::Fit;
use crate::options::{self, as_keyword};
use crate::shown::Shown;

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Figure {
    pub figure: lineal_view::Figure,
    /// The files that it was drawn from.
    pub inputs: Vec<PathBuf>,
}

#[pymethods]
impl Figure {
    fn svg(&self) -> String {
        self.figure.svg()
    }

    fn terminal(&self) -> String {
        self.figure.terminal()
    }

    fn png(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.figure.png())
    }

    fn png_notes(&self) -> Warnings {
        warnings(self.figure.png_notes())
    }

    fn write(&self, py: Python<'_>, path: PathBuf, contents: &[u8]) -> PyResult<()> {
        detached(py, || Output::create(Some(&path), &self.inputs)?.write_whole(contents))
    }
}

#[pyfunction]
pub fn plot(fit: &Fit, data: &Data, options: &Bound<'_, PyDict>) -> PyResult<Figure> {
    let (py, options) = (options.py(), options::parse::<PlotOptions>(options)?);
    let figure = fit.examine(py, data, |fit, rows| lineal_view::plot(fit, rows, &options))?;
    Ok(Figure { figure, inputs: data.paths().to_vec() })
}

#[pyfunction]
pub fn report(
    py: Python<'_>,
    fit: &Fit,
    data: &Data,
    path: PathBuf,
    call: &str,
    focus: Option<&str>,
) -> PyResult<()> {
    let output = detached(py, || {
        lineal_view::check_report_path(&path).and_then(|()| fit.output(&path, data.paths()))
    })?;
    let page = |fits: &Fits, rows: &Executor<'_>| {
        with_spelling(as_keyword, || lineal_view::report_with_focus(fits, rows, call, focus))
    };
    let page = match fit.several() {
        Some(fits) => data.run(py, |rows| page(fits, rows))?,
        None => fit.examine(py, data, |fit, rows| page(&fit.clone().into(), rows))?,
    };
    detached(py, || output.write_whole(page))
}

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Exploration(lineal::Exploration);

#[pymethods]
impl Exploration {
    #[new]
    fn new(data: &Data, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, options) = (options.py(), options::parse::<ExploreOptions>(options)?);
        data.run(py, |rows| lineal::explore(rows, &options)).map(Self)
    }

    fn summary(&self) -> Shown {
        Shown::new(&self.0, || lineal_view::exploration(&self.0))
    }

    fn plot(&self, py: Python<'_>, data: &Data) -> PyResult<Figure> {
        let figure = data.run(py, |rows| lineal_view::plot_exploration(&self.0, rows))?;
        Ok(Figure { figure, inputs: data.paths().to_vec() })
    }
}
