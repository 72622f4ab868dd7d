//! Data to try things on.

use lineal::Simulation;
use lineal_io::SAMPLES;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Arrays, arrays};
use crate::errors::detached;
use crate::options;
use crate::shown::Shown;

#[pyfunction]
pub fn samples() -> Shown {
    Shown::new(&SAMPLES, || lineal_view::samples(SAMPLES))
}

#[pyfunction]
pub fn simulate<'py>(options: &Bound<'py, PyDict>) -> PyResult<Arrays<'py>> {
    let (py, simulation) = (options.py(), options::parse::<Simulation>(options)?);
    Ok(arrays(py, detached(py, || lineal::simulate(&simulation))?))
}
