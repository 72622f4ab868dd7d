//! The library's errors as Python's exceptions, and Python's carried through the library.

use std::cell::Cell;

use lineal::{Error, ErrorKind, Note, Result};
use pyo3::prelude::*;

use crate::options::as_keyword;

pyo3::import_exception!(lineal._errors, DataError);

thread_local! {
    /// What a callback raised. It waits here while the library unwinds as if interrupted.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs `work` without the interpreter lock.
pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    raised(py, py.detach(work))
}

/// An outcome of the library's, or what a callback raised on the way to it.
pub fn raised<T>(py: Python<'_>, outcome: Result<T>) -> PyResult<T> {
    match RAISED.take() {
        Some(raised) => Err(raised),
        None => outcome.map_err(|error| exception(py, &error)),
    }
}

/// Calls Python from within the library, on the thread that entered it.
///
/// A `DataError` becomes the library's own. Any other exception ends the work, and is raised again.
pub fn call_back<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::attach(|py| {
        call(py).map_err(|raised| {
            if raised.is_instance_of::<DataError>(py) {
                return Error::data(raised.value(py).to_string());
            }
            RAISED.set(Some(raised));
            Error::new(ErrorKind::Interrupted, "interrupted")
        })
    })
}

/// The exception for an error: its type follows the kind, and it carries the details.
pub fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let details = serde_json::json!(error).to_string();
    let message = error.clone().spelled(as_keyword).to_string();
    let made = py
        .import("lineal._errors")
        .and_then(|errors| errors.call_method1("exception", (message, details)));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// The serious notes as `warn` takes them: a kind and a message.
pub fn warnings(notes: Vec<Note>) -> Warnings {
    let kind = |note: &Note| serde_json::json!(note.kind).as_str().unwrap_or_default().to_owned();
    let serious = notes.iter().filter(|note| note.kind.is_serious());
    serious.map(|note| (kind(note), note.message.spelled(as_keyword))).collect()
}

/// For data that cannot be taken over from Python.
pub fn unreadable(why: impl ToString) -> PyErr {
    DataError::new_err(why.to_string())
}

/// Each note's kind and message.
pub type Warnings = Vec<(String, String)>;
