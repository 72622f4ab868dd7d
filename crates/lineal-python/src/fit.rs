//! A fitted model, or several from one formula.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use lineal::message::{as_fenced, with_spelling};
use lineal::source::{Place, RowMap, until_settled};
use lineal::{
    Coefficient, Error, Executor, Fits, Note, Options, PredictOptions, Result, StandardErrors,
};
use lineal_io::Output;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Arrays, Data, Mapped, arrays};
use crate::errors::{Warnings, detached, exception, raised, warnings};
use crate::options::{self, as_keyword};
use crate::shown::Shown;
use crate::time::{TidyColumn, tidy_columns};

/// Two fits of one model to the same rows agree more closely than this, whatever the method.
const SAME: f64 = 1e-6;

macro_rules! figures {
    ($($name:ident),*) => {
        /// The single numbers that every fit has.
        pub const FIGURES: &[&str] = &[$(stringify!($name)),*];

        fn figure<'py>(
            py: Python<'py>,
            fit: &lineal::Fit,
            name: &str,
        ) -> Option<PyResult<Bound<'py, PyAny>>> {
            match name {
                $(stringify!($name) => Some(fit.$name.into_bound_py_any(py)),)*
                _ => None,
            }
        }
    };
}
figures! {
    n, n_dropped, df_residual, r_squared, adj_r_squared, mse, rmse, sigma, log_likelihood, aic, bic
}

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Fit {
    fits: Arc<Fits>,
    /// Which one of them this is, unless it stands for several.
    chosen: Option<usize>,
    /// Every file that was read, none of which may be written over.
    paths: Arc<[PathBuf]>,
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Sql {
    dialect: lineal::Dialect,
    scale: lineal::Scale,
}

impl From<Fits> for Fit {
    fn from(fits: Fits) -> Self {
        Self { chosen: fits.single().map(|_| 0), fits: fits.into(), paths: [].into() }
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
        let mut fits = data.run(py, |rows| lineal::fit_all(formula, rows, &options))?;
        if let Some(holdout) = holdout {
            holdout.run(py, |rows| fits.score(rows))?;
        }
        let paths = [data.paths(), holdout.map_or(&[], Data::paths)].concat().into();
        Ok(Self { paths, ..fits.into() })
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || lineal_io::load_model(&path).map(Self::from))
    }

    #[staticmethod]
    fn from_json(py: Python<'_>, text: &str) -> PyResult<Self> {
        detached(py, || Fits::from_json(text).map(Self::from))
    }

    /// For a pickle: a model file whose notes can still be spelled in any way.
    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        detached(py, || with_spelling(as_fenced, || self.text()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        detached(py, || self.output(&path, &[])?.write_whole(self.text()? + "\n"))
    }

    fn summary(&self) -> Shown {
        match self.one() {
            Ok(fit) => Shown::new(fit.summary(), || lineal_view::summary(fit)),
            Err(_) => Shown::new(&*self.fits, || lineal_view::fits(&self.fits))
                .with_table(lineal_view::tidy(&self.fits)),
        }
    }

    /// The group and the response of each fit, and the fit; none if this is only one.
    fn members(&self) -> Vec<(Option<String>, String, Self)> {
        let member = |(index, fit): (usize, &lineal::Fit)| {
            let (fits, paths) = (self.fits.clone(), self.paths.clone());
            (fit.group.clone(), fit.response.clone(), Self { fits, chosen: Some(index), paths })
        };
        self.fits.iter().enumerate().filter(|_| self.chosen.is_none()).map(member).collect()
    }

    /// The columns that make the groups, with a row for each of `members`.
    fn keys(&self, py: Python<'_>) -> PyResult<Vec<TidyColumn>> {
        tidy_columns(py, self.several().map(Fits::keys).unwrap_or_default())
    }

    /// The first serious note of each kind, however many fits have one.
    fn warnings(&self) -> Warnings {
        let shared = self.several().into_iter().flat_map(|fits| fits.notes()).map(|of| (None, of));
        let own = self.all().iter().flat_map(|fit| fit.notes.iter().map(move |of| (Some(fit), of)));
        let mut notes = Vec::<Note>::new();
        for (fit, note) in shared.chain(own).filter(|(_, note)| note.kind.is_serious()) {
            if notes.iter().all(|earlier| earlier.kind != note.kind) {
                notes.push(match self.several().zip(fit) {
                    Some((fits, fit)) => {
                        let (label, message) = (fits.label(fit), note.message.spelled(as_keyword));
                        Note::new(note.kind, format!("{label}, and perhaps others: {message}"))
                    }
                    None => note.clone(),
                });
            }
        }
        warnings(notes)
    }

    fn hypothesis(&self, py: Python<'_>, text: &str) -> PyResult<Shown> {
        detached(py, || {
            let fit = self.one()?;
            let found = fit.hypothesis(text)?;
            Ok(Shown::new(&found, || lineal_view::hypothesis(fit, &found)))
        })
    }

    fn score(&self, py: Python<'_>, data: &Data) -> PyResult<Shown> {
        data.run(py, |rows| {
            let fit = self.one()?;
            let found = fit.clone().score(rows)?.clone();
            Ok(Shown::new(&found, || lineal_view::score(fit, &found)))
        })
    }

    fn design<'py>(
        &self,
        py: Python<'py>,
        data: &Data,
        output: Option<PathBuf>,
    ) -> PyResult<Mapped<'py>> {
        let map = || {
            let (fit, source) = (self.one()?, data.source());
            Ok(data.map(py, &*fit.design_matrix(source)?, fit.options().threads, output.clone()))
        };
        raised(py, until_settled(|| data.source().revisions(), map))?
    }

    /// One number of every coefficient, by term, without the cost of the whole summary.
    fn by_term<'py>(&self, py: Python<'py>, number: &str) -> PyResult<Bound<'py, PyDict>> {
        let values = PyDict::new(py);
        for coefficient in &raised(py, self.one())?.coefficients {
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

    /// One of [`FIGURES`], likewise. Several fits have none.
    fn figure<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let found = self.chosen.and_then(|index| figure(py, &self.fits[index], name));
        found.unwrap_or_else(|| Err(PyAttributeError::new_err(name.to_owned())))
    }

    fn covariance(&self, py: Python<'_>) -> PyResult<Vec<Vec<f64>>> {
        detached(py, || Ok(self.one()?.covariance()))
    }

    fn inputs(&self) -> Vec<String> {
        self.fits[self.chosen.unwrap_or(0)].inputs()
    }

    fn trace<'py>(&self, py: Python<'py>) -> PyResult<Arrays<'py>> {
        let (names, columns) = detached(py, || {
            let trace = self.one()?.trace().ok_or_else(|| {
                Error::usage("this model has no trace")
                    .help("descent, boosting and penalties leave one, and a model file drops it")
            });
            Ok(trace?.columns())
        })?;
        Ok(arrays(py, names.into_iter().zip(columns)))
    }

    fn predict<'py>(
        &self,
        data: &Data,
        options: &Bound<'py, PyDict>,
        output: Option<PathBuf>,
    ) -> PyResult<Mapped<'py>> {
        let (py, options) = (options.py(), options::parse::<PredictOptions>(options)?);
        let predict = || {
            let predictor: Result<Box<dyn RowMap>> = match self.one() {
                Ok(fit) => fit.predictor(data.source(), &options).map(|one| Box::new(one) as _),
                Err(_) => self.fits.predictor(data.source(), &options),
            };
            Ok(data.map(py, &*predictor?, self.fits[0].options().threads, output.clone()))
        };
        raised(py, until_settled(|| data.source().revisions(), predict))?
    }

    fn to_sql(&self, options: &Bound<'_, PyDict>) -> PyResult<String> {
        let Sql { dialect, scale } = options::parse(options)?;
        detached(options.py(), || match self.one() {
            Ok(fit) => fit.to_sql(dialect, scale),
            Err(_) => self.fits.to_sql(dialect, scale),
        })
    }

    fn sql_suits(&self, py: Python<'_>, data: &Data) -> PyResult<bool> {
        detached(py, || Ok(self.all()[0].sql_suits(data.source())))
    }

    fn has_lags(&self) -> bool {
        self.fits[0].has_lags()
    }

    /// The table of the times ahead, unless it is written to `output`, and the notes.
    fn forecast(
        &self,
        data: &Data,
        ahead: usize,
        options: &Bound<'_, PyDict>,
        output: Option<PathBuf>,
    ) -> PyResult<(Vec<TidyColumn>, Warnings)> {
        let (py, options) = (options.py(), options::parse::<PredictOptions>(options)?);
        let forecast = data.run(py, |rows| match self.one() {
            Ok(fit) => fit.forecast(rows, ahead, &options),
            Err(_) => self.fits.forecast(rows, ahead, &options),
        })?;
        let columns = match output {
            Some(path) => {
                detached(py, || {
                    lineal_io::write_tidy(&forecast.table(), self.output(&path, data.paths())?)
                })?;
                Vec::new()
            }
            None => tidy_columns(py, forecast.table())?,
        };
        Ok((columns, warnings(forecast.notes)))
    }

    /// The same model fitted again, which is refused unless `data` gives the same estimates.
    fn refit(&self, py: Python<'_>, data: &Data) -> PyResult<Self> {
        self.again(py, data, self.fits[0].options())?.ok_or_else(|| {
            let problem = "these are not the rows that were fitted, or they have been changed";
            let error = Error::data(problem).at(Place::whole(data.source().name()));
            exception(py, &error.help("fit the model again"))
        })
    }

    /// The same estimates with other standard errors.
    fn with_errors(&self, data: &Data, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, own) = (options.py(), self.fits[0].options().clone());
        let Options { se, cluster, lags, time, level, .. } = options::parse(options)?;
        let (time, level) = (time.or(own.time.clone()), level.or(own.level));
        let (se, cluster, lags) = match (se, cluster.is_empty(), lags) {
            // What only modifies the fit's errors must not drop them.
            (None, true, lags) => (own.se, own.cluster.clone(), lags.or(own.lags)),
            (Some(StandardErrors::Cr1), true, _) => (se, own.cluster.clone(), lags),
            _ => (se, cluster, lags),
        };
        self.again(py, data, &Options { se, cluster, lags, time, level, ..own })?.ok_or_else(|| {
            let error = Error::data("with these errors the estimates are not the fit's own").help(
                "the data has changed, a cluster or a time is missing, or they alter the folds \
                 or the hold-out: fit the model again with these options",
            );
            exception(py, &error)
        })
    }
}

fn is_same(fit: &lineal::Fit, other: &lineal::Fit) -> bool {
    let is_near = |a: Option<f64>, b: Option<f64>, size: Option<f64>| match a.zip(b) {
        Some((a, b)) => (a - b).abs() <= SAME * a.abs().max(size.unwrap_or(0.0)),
        None => a == b,
    };
    let agree = |(a, b): (&Coefficient, &Coefficient)| is_near(a.estimate, b.estimate, a.std_error);
    (&fit.group, &fit.response, fit.n) == (&other.group, &other.response, other.n)
        && is_near(fit.rmse, other.rmse, None)
        && fit.coefficients.iter().zip(&other.coefficients).all(agree)
}

impl Fit {
    /// Its formula fitted with these options, if that gives the same estimates.
    fn again(&self, py: Python<'_>, data: &Data, options: &Options) -> PyResult<Option<Self>> {
        data.run(py, |rows| {
            let again = lineal::fit_all(self.fits[0].formula.as_str(), rows, options)?;
            let chosen = self.one().ok().and_then(|fit| again.iter().position(|b| is_same(fit, b)));
            let all_agree = self.fits.len() == again.len()
                && self.fits.iter().zip(again.iter()).all(|(a, b)| is_same(a, b));
            let paths = self.paths.clone();
            Ok((chosen.is_some() || all_agree).then(|| Self { fits: again.into(), chosen, paths }))
        })
    }

    pub fn one(&self) -> Result<&lineal::Fit> {
        self.chosen.map(|index| &self.fits[index]).ok_or_else(|| {
            Error::usage("this needs one fit, and there are several")
                .help("choose one from `fits`; `table()` has all their coefficients")
        })
    }

    /// The fits that it stands for.
    pub fn all(&self) -> &[lineal::Fit] {
        self.one().map_or(&self.fits, std::slice::from_ref)
    }

    pub fn several(&self) -> Option<&Fits> {
        self.chosen.is_none().then_some(&self.fits)
    }

    fn text(&self) -> Result<String> {
        self.one().map_or_else(|_| self.fits.to_json(), lineal::Fit::to_json)
    }

    /// A file to write, which is none of those that were fitted or of `others`.
    pub fn output(&self, path: &Path, others: &[PathBuf]) -> Result<Output> {
        Output::create(Some(path), &[&self.paths, others].concat())
    }

    /// Runs `work` on the one fit, and those of the rows that belong to it.
    pub fn examine<T: Send>(
        &self,
        py: Python<'_>,
        data: &Data,
        work: impl Fn(&lineal::Fit, &Executor<'_>) -> Result<T> + Send + Sync,
    ) -> PyResult<T> {
        data.run(py, |rows| {
            let position = self.one().map(|_| self.chosen.unwrap_or(0))?;
            Ok(self.fits.examine_some(position..position + 1, rows, work)?.remove(0))
        })
    }
}
