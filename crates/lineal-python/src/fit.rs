//! A fitted model.

use std::path::PathBuf;

use lineal::source::Place;
use lineal::{Error, ErrorKind, Options, PredictOptions};
use lineal_io::Output;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Data, Mapped};
use crate::errors::detached;
use crate::options;
use crate::shown::Shown;

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Fit {
    fit: lineal::Fit,
    /// Every file that was read, none of which may be written over.
    paths: Vec<PathBuf>,
}

impl From<lineal::Fit> for Fit {
    fn from(fit: lineal::Fit) -> Self {
        Self { fit, paths: Vec::new() }
    }
}

#[pymethods]
impl Fit {
    #[new]
    fn new(
        py: Python<'_>,
        formula: Option<&str>,
        data: &Data,
        options: &Bound<'_, PyDict>,
        holdout: Option<&Data>,
    ) -> PyResult<Self> {
        let options: Options = options::parse(options)?;
        let mut fit = data.run(py, |rows| lineal::fit(formula, rows, &options))?;
        if let Some(holdout) = holdout {
            holdout.run(py, |rows| fit.score(rows).map(drop))?;
        }
        Ok(Self { fit, paths: [data.paths(), holdout.map_or(&[], Data::paths)].concat() })
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let fit = detached(py, || {
            let text = std::fs::read(&path)
                .map_err(|why| Error::new(ErrorKind::Io, format!("cannot read the model: {why}")));
            let place = Place::whole(path.display().to_string());
            text.and_then(lineal::Fit::from_json).map_err(|error| error.at(place))
        })?;
        Ok(Self { fit, paths: Vec::new() })
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        Ok(Self { fit: detached(py, || lineal::Fit::from_json(text))?, paths: Vec::new() })
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || self.fit.to_json())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || {
            Output::create(Some(&path), &self.paths)?.write_whole(self.fit.to_json()? + "\n")
        })
    }

    fn summary(&self) -> Shown {
        Shown::new(self.fit.summary(), lineal_view::summary(&self.fit))
    }

    /// One number of every coefficient, by term, without the cost of the whole summary.
    fn by_term<'py>(&self, py: Python<'py>, number: &str) -> PyResult<Bound<'py, PyDict>> {
        let values = PyDict::new(py);
        for coefficient in &self.fit.coefficients {
            let value = match number {
                "std_error" => coefficient.std_error,
                "statistic" => coefficient.statistic,
                "p_value" => coefficient.p_value,
                "conf_low" => coefficient.conf_low,
                "conf_high" => coefficient.conf_high,
                _ => coefficient.estimate,
            };
            values.set_item(&coefficient.term, value.unwrap_or(f64::NAN))?;
        }
        Ok(values)
    }

    fn predict<'py>(
        &self,
        data: &Data,
        options: &Bound<'py, PyDict>,
        output: Option<PathBuf>,
    ) -> PyResult<Mapped<'py>> {
        let (py, options) = (options.py(), options::parse::<PredictOptions>(options)?);
        let predictor = detached(py, || self.fit.predictor(data.source(), &options))?;
        data.map(py, &predictor, self.fit.options().threads, output)
    }
}
