//! What one cluster alone determines, for a jackknife that has not summed each cluster's information.

use std::sync::Arc;

use faer::{Mat, Side};

use super::pass::{Collected, Collector};
use super::swept::Sweeping;
use super::{ALONE, Clustering, Jackknife};
use crate::base::{
    ErrorKind, LARGE_MATRIX, Result, Symmetric, congruent, dot, null_space, product,
    semidefinite_root,
};
use crate::design::Design;
use crate::infer::sandwich::robust::whiten;
use crate::prepare::measure;
use crate::source::Levels;

impl Jackknife<'_> {
    /// The combinations of the columns that are zero outside one cluster. Each is an eigenvector of
    /// the moments under a weight for each cluster, and no cluster has any score along it.
    pub(super) fn lone_in_columns(
        &self,
        of: &Clustering,
        found: &Collected,
        meat: &Mat<f64>,
    ) -> Result<Vec<Vec<f64>>> {
        let rank = self.rank();
        let unit = (0..rank).map(|at| meat[(at, at)]).sum::<f64>() / rank as f64;
        let is_full = |root: Mat<f64>| {
            root.nrows() == rank && root.row_iter().all(|row| row.squared_norm_l2() > 1e-9 * unit)
        };
        let may_be_full = found.sums.groups.groups().len() > rank
            && (0..rank).all(|at| meat[(at, at)] > 1e-9 * unit);
        if may_be_full && semidefinite_root(meat).is_some_and(is_full) {
            return Ok(Vec::new());
        }
        let (Collector::Swept(Sweeping { mixing: Some(plan), .. }), Some(sums)) =
            (&found.collector, &found.sums.mixed)
        else {
            let again = self.collect_one(of, Collector::Swept(self.sweeping(of, true)))?;
            return self.lone_in_columns(of, &again, meat);
        };
        let moments = plan.moments(sums, &self.centered(), &found.levels);
        let (width, scale) =
            (self.sandwich.whitener().origin.len(), |at: usize| moments.shifts[at].scale);
        let plain = || Mat::from_fn(width, width, |a, b| moments.get(a, b).0 / scale(a) / scale(b));
        let exactly =
            || whiten(&self.sandwich.whitener().matrix(), &moments, self.executor.threads());
        let mixed = (rank >= LARGE_MATRIX).then(|| self.sandwich.whitened(&plain())).flatten();
        Ok(unscored_eigenvectors(&mixed.unwrap_or_else(exactly), meat, unit).unwrap_or_default())
    }

    /// What the absorbed effects leave undetermined once a cluster is gone.
    pub(super) fn lone_in(
        &self,
        factor: usize,
        clusters: &Levels,
        cluster: usize,
    ) -> Result<Vec<Vec<f64>>> {
        let mut design = Design::clone(&self.sandwich.design);
        let others = clusters.names().enumerate().filter(|of| of.0 != cluster).map(|of| of.1);
        let mut kept = self.frame.factors[factor].clone();
        kept.levels = Some(Arc::new(others.collect()));
        design.frame.factors.push(kept);
        (design.frame.lenient, design.clusters) = (true, Vec::new());
        let mut left = match measure(self.executor, design) {
            Ok(rest) => (&whiten(&self.sandwich.whitener().matrix(), &rest.moments, 1)).into(),
            // Nothing but singletons is left.
            Err(error) if error.kind == ErrorKind::Model => {
                Symmetric::from_fn(self.rank(), |_, _| 0.0)
            }
            Err(error) => return Err(error),
        };
        Ok(left.invert(ALONE))
    }
}

/// The eigenvectors of `mixed` along which the meat has no variance, beside its usual `unit`.
fn unscored_eigenvectors(mixed: &Mat<f64>, meat: &Mat<f64>, unit: f64) -> Option<Vec<Vec<f64>>> {
    let (rank, none) = (mixed.nrows(), 1e-12 * unit.max(1.0));
    // Two steps make a large problem small. A level within one cluster is such a vector as it stands,
    // and the others lie in the meat's null space.
    let is_large = rank >= LARGE_MATRIX;
    let is_one = |&at: &usize| {
        let others = mixed.col_as_slice(at).iter().enumerate().filter(|of| of.0 != at);
        is_large && meat[(at, at)] < none && others.map(|of| of.1 * of.1).sum::<f64>() < 1e-20
    };
    let (ones, rest): (Vec<usize>, Vec<usize>) = (0..rank).partition(is_one);
    let [mixed, meat] =
        [mixed, meat].map(|of| Mat::from_fn(rest.len(), rest.len(), |a, b| of[(rest[a], rest[b])]));
    let span = match is_large {
        true => null_space(&meat, 1e-9 * unit.max(1.0))?,
        false => Mat::identity(rank, rank),
    };
    let unit_vector = |own: usize| Vec::from_iter((0..rank).map(|at| f64::from(at == own)));
    let mut found = Vec::from_iter(ones.into_iter().map(unit_vector));
    if span.ncols() == 0 {
        return Some(found);
    }
    let eigen = congruent(mixed.as_ref(), span.as_ref()).self_adjoint_eigen(Side::Lower).ok()?;
    let vectors = product(span.as_ref(), eigen.U());
    let [scored, moved] = [meat, mixed].map(|of| product(of.as_ref(), vectors.as_ref()));
    for at in 0..vectors.ncols() {
        let (vector, value) = (vectors.col_as_slice(at), eigen.S()[at]);
        let strays = dot(vector, moved.col_as_slice(at), |a, b| (b - value * a).powi(2));
        if dot(vector, scored.col_as_slice(at), |a, b| a * b) < none && strays < 1e-12 {
            let mut whole = vec![0.0; rank];
            rest.iter().zip(vector).for_each(|(&at, &entry)| whole[at] = entry);
            found.push(whole);
        }
    }
    Some(found)
}
