//! What is behind scikit-learn's estimators: sums that rows can be added to, and solvers that need none.

use std::sync::Mutex;

use lineal::results::Coefficients;
use lineal::source::{SparseRows, SparseTable};
use lineal::{DualRidge, Error, Executor, Fits, Options, Result, RowLasso, SparseRidge, parallel};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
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
    /// All the names, a matrix, and the dense columns.
    Sparse(Vec<String>, Compressed<'py>, Vec<Vector<'py, f64>>),
}

/// A sparse matrix's starts of rows, columns and values.
#[derive(FromPyObject)]
pub struct Compressed<'py>(Vector<'py, usize>, Vector<'py, u32>, Vector<'py, f64>);

impl Compressed<'_> {
    fn rows(&self) -> PyResult<SparseRows<'_>> {
        let (starts, columns, values) =
            (self.0.as_slice()?, self.1.as_slice()?, self.2.as_slice()?);
        Ok(SparseRows { starts, columns, values })
    }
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
            Self::Sparse(names, matrix, dense) => {
                let dense =
                    dense.iter().map(|column| Ok(column.as_slice()?)).collect::<PyResult<_>>()?;
                let table = SparseTable::new(names, matrix.rows()?, dense);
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

/// The estimates, unless conjugate gradients would be slow or lose digits.
#[pyfunction]
pub fn sparse_ridge(
    matrix: Compressed<'_>,
    width: usize,
    response: Vector<'_, f64>,
    weights: Vector<'_, f64>,
    intercept: bool,
    penalty: f64,
    threads: Option<usize>,
) -> PyResult<Option<Vec<f64>>> {
    let (py, threads) = (weights.py(), threads.unwrap_or_else(parallel::all_cores));
    let (matrix, response, weights) = (matrix.rows()?, response.as_slice()?, weights.as_slice()?);
    let ridge = SparseRidge { matrix, width, response, weights, intercept };
    Ok(py.detach(|| ridge.solve(penalty, threads)))
}

/// The estimates, unless descent would be slow. The predictors are by column.
#[pyfunction]
pub fn row_lasso(
    predictors: PyReadonlyArray2<'_, f64>,
    response: Vector<'_, f64>,
    weights: Vector<'_, f64>,
    intercept: bool,
    penalty: f64,
    threads: Option<usize>,
) -> PyResult<Option<Vec<f64>>> {
    let (py, threads) = (weights.py(), threads.unwrap_or_else(parallel::all_cores));
    let (predictors, response, weights) =
        (predictors.as_slice()?, response.as_slice()?, weights.as_slice()?);
    Ok(py.detach(|| RowLasso { predictors, response, weights, intercept }.solve(penalty, threads)))
}

/// A copy by column of a matrix that is by row. numpy takes several times as long.
#[pyfunction]
pub fn by_column<'py>(
    matrix: PyReadonlyArray2<'py, f64>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    const COLUMNS_PER_TASK: usize = 128;
    const ROWS_AT_ONCE: usize = 8;
    let (py, threads) = (matrix.py(), threads.unwrap_or_else(parallel::all_cores));
    let (rows, width) = (matrix.shape()[0], matrix.shape()[1]);
    let copy = PyArray2::zeros(py, [rows, width], true);
    let (values, mut target) = (matrix.as_slice()?, copy.readwrite());
    let tasks = target.as_slice_mut()?.chunks_mut(COLUMNS_PER_TASK * rows.max(1));
    let tasks = Vec::from_iter(tasks.map(Mutex::new).zip((0..).step_by(COLUMNS_PER_TASK)));
    let fill = |(columns, first): &(Mutex<&mut [f64]>, usize)| {
        let mut columns = columns.lock().expect("each task has its own");
        for (some, start) in values.chunks(ROWS_AT_ONCE * width).zip((0..).step_by(ROWS_AT_ONCE)) {
            for (column, at) in columns.chunks_mut(rows).zip(*first..) {
                let cells = column[start..].iter_mut().zip(some.chunks_exact(width));
                cells.for_each(|(cell, row)| *cell = row[at]);
            }
        }
    };
    py.detach(|| parallel::map(threads, &tasks, fill));
    Ok(copy)
}
