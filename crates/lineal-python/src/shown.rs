//! Results as the command line gives them: as JSON, and as a document.

use lineal::message::with_spelling;
use lineal_view::{Document, Format};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::{Deserialize, Serialize};

use crate::errors::raised;
use crate::fit::Fit;
use crate::options::{self, as_keyword};

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Shown {
    #[pyo3(get)]
    json: String,
    document: Document,
    /// What is written as CSV, if that is not the document's own table.
    table: Option<Document>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Printing {
    format: Format,
}

impl Shown {
    pub fn new(result: &impl Serialize, document: impl FnOnce() -> Document) -> Self {
        with_spelling(as_keyword, || Self {
            json: serde_json::json!(result).to_string(),
            document: document(),
            table: None,
        })
    }

    pub fn with_table(self, table: Document) -> Self {
        Self { table: Some(table), ..self }
    }
}

#[pyfunction]
pub fn show(fits: Vec<PyRef<'_, Fit>>, options: &Bound<'_, PyDict>) -> PyResult<Shown> {
    let fits = Vec::from_iter(fits.iter().flat_map(|fit| fit.all()));
    let chosen = options::parse(options)?;
    let table = with_spelling(as_keyword, || lineal_view::publication(&fits, &chosen));
    let table = raised(options.py(), table)?;
    Ok(Shown::new(&table, || table.document.clone()))
}

#[pymethods]
impl Shown {
    fn render(&self, options: &Bound<'_, PyDict>) -> PyResult<String> {
        let Printing { format } = options::parse(options)?;
        let table = self.table.as_ref().filter(|_| format == Format::Csv);
        Ok(table.unwrap_or(&self.document).render(format))
    }

    /// The main table, as JSON: a name and a list for each column.
    fn columns(&self) -> String {
        serde_json::json!(self.table.as_ref().unwrap_or(&self.document).columns()).to_string()
    }

    fn html(&self) -> String {
        self.document.html()
    }
}
