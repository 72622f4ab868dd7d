//! The covariance of the fixed effects, with Satterthwaite's degrees of freedom for each contrast.

use std::sync::Arc;

use faer::{Mat, MatRef, Side};

use super::optimum::Optimum;
use super::surface::Surface;
use super::system::Reduced;
use crate::base::{finite, product};
use crate::infer::{Covariance, ErrorsKind, ErrorsUsed, Inferred, SmallSample};
use crate::moments::Root;

struct Satterthwaite {
    /// At the optimum.
    reduced: Reduced,
    surface: Surface,
}

/// `whitener` makes the columns orthonormal.
pub(super) fn errors(whitener: Root, optimum: Optimum, sigma: f64) -> Inferred {
    let method = Satterthwaite { reduced: optimum.point.reduced, surface: optimum.surface };
    let dfs = method.surface.degrees_of_freedom(&whitener.matrix_through_zero());
    let root =
        Root::dense(method.reduced.solved(&whitener.matrix()).as_ref(), whitener.origin.clone());
    let std_errors =
        root.matrix_through_zero().col_iter().map(|of| finite(sigma * of.norm_l2())).collect();
    let mut own_dfs = vec![None; dfs.len()];
    whitener.columns.iter().for_each(|&column| own_dfs[column] = finite(dfs[column]));
    let df = own_dfs.iter().flatten().copied().reduce(f64::min);
    let description = "from the model, with Satterthwaite's degrees of freedom".to_owned();
    let used =
        ErrorsUsed { kind: ErrorsKind::Satterthwaite, description, df, clusters: Vec::new() };
    let (design_root, small_sample) = (Some(whitener), Some(Arc::new(method) as _));
    let plain = Covariance::of_root(root, &[], sigma, df);
    let covariance = Covariance { std_errors, own_dfs, design_root, small_sample, ..plain };
    Inferred { covariance: Some(covariance), used, notes: Vec::new() }
}

impl SmallSample for Satterthwaite {
    /// Fai and Cornelius's rule, as in lmerTest: the contrasts are turned to be uncorrelated, and F
    /// is given the mean of their squared t statistics.
    fn adjust(&self, basis: MatRef<'_, f64>, triangle: MatRef<'_, f64>) -> (Mat<f64>, f64) {
        let root = self.reduced.solved(&basis.to_owned());
        let given = product(root.as_ref(), triangle) / triangle.norm_max();
        let turned =
            match product(given.transpose(), given.as_ref()).self_adjoint_eigen(Side::Lower) {
                Ok(eigen) => product(triangle, eigen.U()),
                Err(_) => triangle.to_owned(),
            };
        let dfs = self.surface.degrees_of_freedom(&product(basis, turned.as_ref()));
        let least = dfs.iter().copied().fold(f64::INFINITY, f64::min);
        let excess = dfs.iter().map(|df| 2.0 / (df - 2.0)).sum::<f64>() / dfs.len() as f64;
        let are_equal = dfs.iter().all(|df| df - least < 1e-4);
        let df = if are_equal {
            least
        } else if least <= 2.0 {
            2.0
        } else {
            2.0 + 2.0 / excess
        };
        (product(root.transpose(), root.as_ref()), df)
    }
}
