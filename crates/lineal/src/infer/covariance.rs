//! The covariance of the estimates, whichever way it was found.

use serde::{Deserialize, Serialize};

use crate::moments::{Basis, NullSpaceProbe, Root};

/// `scale² RᵀR`, where `R` is the root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Covariance {
    pub scale: f64,
    pub root: Root,
    /// The degrees of freedom of t statistics, or `None` for the normal distribution.
    pub df: Option<f64>,
    /// By design column. `None` where the data cannot tell.
    pub std_errors: Vec<Option<f64>>,
    /// The combinations whose variance the data cannot tell.
    #[serde(rename = "blind")]
    pub unknown: Option<NullSpaceProbe>,
    /// By design column, if coefficients have degrees of freedom of their own. A model file has
    /// them in its summary.
    #[serde(skip)]
    pub own_dfs: Vec<Option<f64>>,
}

impl Covariance {
    /// For independent errors of standard deviation `sigma`.
    pub fn classical(basis: &Basis<'_>, sigma: f64, df: Option<f64>) -> Self {
        Self::of_root(basis.whitener(), &basis.unit_errors(), sigma, df)
    }

    /// The same from a root, and the standard errors that it gives when `sigma` is 1.
    pub fn of_root(root: Root, unit_errors: &[f64], sigma: f64, df: Option<f64>) -> Self {
        let std_errors = unit_errors.iter().map(|error| Some(sigma * error)).collect();
        Self { scale: sigma, root, df, std_errors, unknown: None, own_dfs: Vec::new() }
    }

    /// Without an error for any estimate that is not a number, as under separation.
    pub fn where_finite(mut self, estimates: &[f64]) -> Self {
        let errors = self.std_errors.iter_mut().zip(estimates);
        errors.filter(|(_, estimate)| estimate.is_nan()).for_each(|(error, _)| *error = None);
        self
    }
}
