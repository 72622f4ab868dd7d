//! What is behind scikit-learn's estimators: sums that rows can be added to, and the dual ridge.

use lineal::results::Coefficients;
use lineal::source::{SparseRows, SparseTable};
use lineal::{DualRidge, Error, Executor, Fits, Options, Result, parallel};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Data, run};
use crate::errors::{detached, raised};
use crate::fit::Fit;
use crate::options;

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Running(lineal::Running);

#[derive(FromPyObject)]
enum Rows<'py> {
    Dense(PyRef<'py, Data>),
    /// All the names; a matrix's starts of rows, columns and values; and the dense columns.
    Sparse(
        Vec<String>,
        Vector<'py, usize>,
        Vector<'py, u32>,
        Vector<'py, f64>,
        Vec<Vector<'py, f64>>,
    ),
}

type Vector<'py, T> = PyReadonlyArray1<'py, T>;

/// The estimates for each response, and the null space.
type Solution = (Vec<Vec<f64>>, Vec<Vec<(usize, f64)>>);

fn solution(coefficients: Coefficients) -> Solution {
    (coefficients.estimates, coefficients.null_space)
}

impl Rows<'_> {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Executor<'_>) -> Result<T> + Send,
    ) -> PyResult<T> {
        match self {
            Self::Dense(data) => data.run(py, work),
            Self::Sparse(names, starts, columns, values, dense) => {
                let (starts, columns, values) =
                    (starts.as_slice()?, columns.as_slice()?, values.as_slice()?);
                let dense =
                    dense.iter().map(|column| Ok(column.as_slice()?)).collect::<PyResult<_>>()?;
                let table = SparseTable::new(names, SparseRows { starts, columns, values }, dense);
                run(py, Executor::new(&raised(py, table)?), work)
            }
        }
    }
}

#[pymethods]
impl Running {
    /// The sums of the first rows, with their solution. They may be rounded if those are `is_all`.
    #[staticmethod]
    fn start(
        rows: Rows<'_>,
        responses: usize,
        intercept: bool,
        is_all: bool,
        options: &Bound<'_, PyDict>,
    ) -> PyResult<(Self, Solution)> {
        let (py, options) = (options.py(), options::parse::<Options>(options)?);
        let (sums, coefficients) = rows.run(py, |rows| {
            if is_all {
                return lineal::Running::at_once(rows, responses, intercept, &options);
            }
            let sums = lineal::Running::of_responses(rows, responses, intercept, &options)?;
            sums.coefficients(&options).map(|coefficients| (sums, coefficients))
        })?;
        Ok((Self(sums), solution(coefficients)))
    }

    /// These sums with those of more rows, and their solution.
    fn plus(&self, rows: Rows<'_>, options: &Bound<'_, PyDict>) -> PyResult<(Self, Solution)> {
        let (py, options) = (options.py(), options::parse::<Options>(options)?);
        let mut sums = self.0.clone();
        let coefficients = rows.run(py, |rows| {
            sums.add(rows, &options)?;
            sums.coefficients(&options)
        })?;
        Ok((Self(sums), solution(coefficients)))
    }

    fn fits(&self, options: &Bound<'_, PyDict>) -> PyResult<Vec<Fit>> {
        let (py, options) = (options.py(), options::parse::<Options>(options)?);
        let fits = detached(py, || self.0.fit_all(&options))?;
        Ok(fits.into_iter().map(|fit| Fits::from(fit).into()).collect())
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

/// The estimates for each response, unless the dual form would lose digits. Matrices are by row.
#[pyfunction]
pub fn dual_ridge(
    predictors: PyReadonlyArray2<'_, f64>,
    responses: PyReadonlyArray2<'_, f64>,
    weights: Vector<'_, f64>,
    intercept: bool,
    penalty: f64,
    threads: Option<usize>,
) -> PyResult<Option<Vec<Vec<f64>>>> {
    let (py, threads) = (weights.py(), threads.unwrap_or_else(parallel::all_cores));
    let (predictors, responses, weights) =
        (predictors.as_slice()?, responses.as_slice()?, weights.as_slice()?);
    Ok(py
        .detach(|| DualRidge { predictors, responses, weights, intercept }.solve(penalty, threads)))
}
