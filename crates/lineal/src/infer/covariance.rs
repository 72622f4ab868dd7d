//! The covariance of the estimates, whichever way it was found.

use std::fmt;
use std::sync::Arc;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use crate::base::irregular;
use crate::design::LinearCombination;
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
    /// Whether each of its entries is estimated with `df` degrees of freedom, and not just its
    /// scale. Joint tests are then Hotelling's.
    #[serde(default)]
    pub is_wishart: bool,
    /// The root of a covariance that depends on the predictors alone, if tests are to be framed by it.
    #[serde(skip)]
    pub design_root: Option<Root>,
    #[serde(skip)]
    pub small_sample: Option<Arc<dyn SmallSample>>,
}

/// A method whose variance or degrees of freedom differ by contrast. A model file does not keep it.
pub(crate) trait SmallSample: Send + Sync {
    /// The covariance over `scale²` of contrasts that are orthonormal under the design's root, and
    /// the degrees of freedom of their joint test. The contrasts as given are `basis · triangle`.
    fn adjust(&self, basis: MatRef<'_, f64>, triangle: MatRef<'_, f64>) -> (Mat<f64>, f64);
}

impl fmt::Debug for dyn SmallSample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SmallSample")
    }
}

impl Covariance {
    /// For independent errors of standard deviation `sigma`.
    pub fn classical(basis: &Basis<'_>, sigma: f64, df: Option<f64>) -> Self {
        Self::of_root(basis.whitener(), &basis.unit_errors(), sigma, df)
    }

    /// The same from a root, and the standard errors that it gives when `sigma` is 1.
    pub fn of_root(root: Root, unit_errors: &[f64], sigma: f64, df: Option<f64>) -> Self {
        Self {
            scale: sigma,
            root,
            df,
            std_errors: unit_errors.iter().map(|error| Some(sigma * error)).collect(),
            unknown: None,
            own_dfs: Vec::new(),
            is_wishart: false,
            design_root: None,
            small_sample: None,
        }
    }

    /// Without an error for any estimate that is not a number, as under separation.
    pub fn where_finite(mut self, estimates: &[f64]) -> Self {
        let errors = self.std_errors.iter_mut().zip(estimates);
        errors.filter(|(_, estimate)| estimate.is_nan()).for_each(|(error, _)| *error = None);
        self
    }

    /// Withholds the error of a coefficient, and of every combination that has it.
    pub fn withhold(&mut self, column: usize) {
        let Some(error) = self.std_errors[column].take() else { return };
        let zeros = vec![0.0; self.std_errors.len()];
        let probe = NullSpaceProbe(LinearCombination::through_zero(zeros));
        let unit = if self.scale > 0.0 { error / self.scale } else { 1.0 };
        self.unknown.get_or_insert(probe).0.slopes[column] = unit * irregular(column as u64);
    }

    /// The fewest degrees of freedom among some coefficients.
    pub fn least_df(&self, columns: impl Iterator<Item = usize>) -> Option<f64> {
        let known =
            columns.filter(|&column| self.std_errors.get(column).is_some_and(Option::is_some));
        known.filter_map(|column| *self.own_dfs.get(column)?).reduce(f64::min).or(self.df)
    }
}
