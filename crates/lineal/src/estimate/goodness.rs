//! How well a model fits its own rows.

use crate::base::{Double, Note, NoteKind, finite};
use crate::moments::{Measured, r_squared};

/// The fields of the same names in a summary.
#[derive(Clone, Copy, Default)]
pub(crate) struct Goodness {
    pub r_squared: Option<f64>,
    pub adj_r_squared: Option<f64>,
    pub r_squared_centered: Option<f64>,
    pub mse: Option<f64>,
    pub rmse: Option<f64>,
    pub sigma: Option<f64>,
    pub deviance: Option<f64>,
    /// The log-likelihood, and how many parameters were estimated.
    pub likelihood: Option<(f64, usize)>,
}

impl Goodness {
    /// Of any line, from the root of its residual sum of squares, with a note if R² is about zero.
    pub fn of_line(measured: &Measured, residual: Double) -> (Self, Vec<Note>) {
        let Measured { design, moments, .. } = measured;
        let (response, rmse) = (design.response_column(), residual / moments.root_weight());
        let is_about_zero = !measured.has_constant() && !design.absorbs();
        let centered = is_about_zero.then(|| r_squared(residual, moments.variation(response)));
        let message = "With no intercept, R² is measured about zero. It cannot be compared with the R² of a model that has one.";
        let (mse, r_squared) =
            (finite((rmse * rmse).value()), r_squared(residual, measured.total(response)));
        let (rmse, r_squared_centered) = (finite(rmse.value()), centered.flatten());
        let notes =
            Vec::from_iter(centered.map(|_| Note::new(NoteKind::UncenteredRSquared, message)));
        (Self { rmse, mse, r_squared, r_squared_centered, ..Self::default() }, notes)
    }
}
