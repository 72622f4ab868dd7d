//! Fits by window, and the tidy tables that they and forecasts give.

use std::path::PathBuf;

use lineal::message::with_spelling;
use lineal::results::{Tidy, Values};
use lineal::source::{Kind, distinct_names};
use lineal::{Error, Options};
use lineal_view::{PlotOptions, WindowsTable};
use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::Data;
use crate::errors::detached;
use crate::options::{self, as_keyword};
use crate::pictures::Figure;
use crate::shown::Shown;

/// A name, a kind, and an array: of numbers, or of positions among any labels that follow.
pub type TidyColumn = (String, String, Py<PyAny>, Option<Vec<String>>);

pub fn tidy_columns(py: Python<'_>, table: Tidy) -> PyResult<Vec<TidyColumn>> {
    let names = distinct_names(table.columns.iter().map(|(name, _)| name));
    let column = |(name, (own, values)): (_, (String, _))| {
        let notation = table.notations.iter().find(|of| of.0 == own).map(|of| &of.1);
        let word = |kind| match (kind, notation.and_then(|of| of.zone.as_ref())) {
            (Kind::DateTime, Some(zone)) => format!("time {zone}"),
            (Kind::DateTime, None) => "time".to_owned(),
            (Kind::Number, _) if notation.is_some_and(|of| of.is_single) => "single".to_owned(),
            (Kind::Number, _) => "key".to_owned(),
            (Kind::Text, _) => "text".to_owned(),
            (Kind::Boolean, _) => "truth".to_owned(),
            (Kind::Date, _) => "date".to_owned(),
        };
        Ok(match values {
            Values::Labels(codes, levels, kind) => {
                let labels = levels.names().map(str::to_owned).collect();
                (name, word(kind), codes.into_pyarray(py).into_py_any(py)?, Some(labels))
            }
            Values::Counts(counts) => {
                let counts = Vec::from_iter(counts.into_iter().map(|count| count as i64));
                (name, "number".to_owned(), counts.into_pyarray(py).into_py_any(py)?, None)
            }
            Values::Times(times, scale) => {
                (name, word(scale.kind), times.into_pyarray(py).into_py_any(py)?, None)
            }
            Values::Numbers(values) => {
                (name, "number".to_owned(), values.into_pyarray(py).into_py_any(py)?, None)
            }
        })
    };
    names.into_iter().zip(table.columns).map(column).collect()
}

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Windows {
    windows: lineal::results::Windows,
    /// The files that were fitted.
    paths: Vec<PathBuf>,
}

#[pymethods]
impl Windows {
    #[new]
    fn new(formula: Option<&str>, data: &Data, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, options) = (options.py(), options::parse::<Options>(options)?);
        let windows = data.run(py, |rows| lineal::fit_windows(formula, rows, &options))?;
        Ok(Self { windows, paths: data.paths().to_vec() })
    }

    fn __len__(&self) -> usize {
        self.windows.len()
    }

    /// Its JSON has all but the fits.
    fn summary(&self) -> Shown {
        Shown::new(&self.windows, || {
            let mut table = WindowsTable::default();
            table.add(&self.windows);
            table.finish(&self.windows)
        })
    }

    fn fits_json(&self, py: Python<'_>) -> PyResult<String> {
        let failed = |why: serde_json::Error| Error::model(why.to_string());
        let json = || serde_json::to_string(&Vec::from_iter(self.windows.iter())).map_err(failed);
        detached(py, || with_spelling(as_keyword, json))
    }

    fn csv(&self, py: Python<'_>) -> String {
        py.detach(|| {
            let table = self.windows.table(0..self.windows.len());
            String::from_utf8_lossy(&lineal_io::tidy_csv(&table, true)).into_owned()
        })
    }

    fn table(&self, py: Python<'_>) -> PyResult<Vec<TidyColumn>> {
        tidy_columns(py, py.detach(|| self.windows.keyed_table()))
    }

    fn plot(&self, options: &Bound<'_, PyDict>) -> PyResult<Figure> {
        let (py, options) = (options.py(), options::parse::<PlotOptions>(options)?);
        detached(py, || {
            options.validate_for_windows()?;
            let figure = lineal_view::plot_windows(&self.windows, options.title.as_deref());
            Ok(Figure { figure, inputs: self.paths.clone() })
        })
    }
}
