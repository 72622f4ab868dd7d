//! The sums behind scikit-learn's `partial_fit`.

use lineal::{Error, Fits, Options};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::Data;
use crate::errors::detached;
use crate::fit::Fit;
use crate::options;

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Running(lineal::Running);

#[pymethods]
impl Running {
    #[staticmethod]
    fn start(data: &Data, intercept: bool, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, options) = (options.py(), options::parse::<Options>(options)?);
        data.run(py, |rows| lineal::Running::new(rows, intercept, &options)).map(Self)
    }

    /// These sums with those of more rows.
    fn plus(&self, data: &Data, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, options) = (options.py(), options::parse::<Options>(options)?);
        let mut sums = self.0.clone();
        data.run(py, |rows| sums.add(rows, &options))?;
        Ok(Self(sums))
    }

    fn fit(&self, options: &Bound<'_, PyDict>) -> PyResult<Fit> {
        let (py, options) = (options.py(), options::parse::<Options>(options)?);
        detached(py, || self.0.fit(&options)).map(|fit| Fits::from(fit).into())
    }

    #[new]
    fn unpickle(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        let damaged = |why| Error::model(format!("these are not the sums of a fit: {why}"));
        detached(py, || rmp_serde::from_slice(bytes).map(Self).map_err(damaged))
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Vec<u8>,)> {
        let failed = |why| Error::model(format!("cannot save the sums of a fit: {why}"));
        Ok((detached(py, || rmp_serde::to_vec_named(&self.0).map_err(failed))?,))
    }
}
