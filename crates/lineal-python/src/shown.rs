//! Results as the command line gives them: as JSON, and as a document.

use lineal_io::SAMPLES;
use lineal_view::{Document, Format};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::{Deserialize, Serialize};

use crate::options;

#[pyclass(frozen, module = "lineal._lineal")]
pub struct Shown {
    #[pyo3(get)]
    json: String,
    document: Document,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Printing {
    format: Format,
}

impl Shown {
    pub fn new(result: &impl Serialize, document: Document) -> Self {
        Self { json: serde_json::json!(result).to_string(), document }
    }
}

#[pymethods]
impl Shown {
    fn render(&self, options: &Bound<'_, PyDict>) -> PyResult<String> {
        Ok(self.document.render(options::parse::<Printing>(options)?.format))
    }

    fn html(&self) -> String {
        self.document.html()
    }
}

#[pyfunction]
pub fn samples() -> Shown {
    Shown::new(&SAMPLES, lineal_view::samples(SAMPLES))
}
