//! `lineal._lineal`, the private extension module under the Python package in `python/lineal`.
//!
//! It only translates: Python's data into a [`lineal::Source`], keyword arguments into the
//! library's option types, and results and errors back.

mod data;
mod errors;
mod examine;
mod fit;
mod interrupt;
mod options;
mod pictures;
mod running;
mod samples;
mod shown;
mod time;

use pyo3::prelude::*;

/// A small fit would spend a quarter of its time in the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _lineal {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::data::{Column, Data, fold, merge, read_stream};
    #[pymodule_export]
    use crate::examine::{check, compare, effects, explain, influence, prepare_influence};
    #[pymodule_export]
    use crate::fit::Fit;
    #[pymodule_export]
    use crate::options::reading_options;
    #[pymodule_export]
    use crate::pictures::{Exploration, Figure, plot, report};
    #[pymodule_export]
    use crate::running::{Running, by_column, dual_ridge, row_lasso, sparse_ridge};
    #[pymodule_export]
    use crate::samples::{samples, simulate};
    #[pymodule_export]
    use crate::shown::{Shown, show};
    #[pymodule_export]
    use crate::time::Windows;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const FIGURES: &[&str] = crate::fit::FIGURES;

    /// Runs a command line, the program's name first, and returns its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| lineal_cli::run(arguments))
    }
}
