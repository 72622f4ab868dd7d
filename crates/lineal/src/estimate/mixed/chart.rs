//! Coordinates near one value of `Λ`, in which a step means the same whatever the variances' sizes.
//!
//! For each set of correlated effects, `ΛΛ' = F S² F'`. `FF'` is the covariance of a level's own
//! estimates of its effects, their errors included, and the diagonal `S²` is the share of that which
//! is the effects'. A step adds a lower triangle to `S`, so the deviance's curvature is about the
//! number of levels. Where the share is near 1 it multiplies, as a step in a logarithm does. Signs
//! do not matter, so there are no bounds on which to stick.

use faer::Mat;

use super::arrange::Arranged;
use super::likelihood::{Point, Roots};
use super::tier::Parameter;
use crate::base::spectral;

pub(super) struct Chart<'a> {
    model: &'a Arranged,
    /// For each set, `F` and the diagonal of `S`, which falls.
    frames: Vec<(Mat<f64>, Vec<f64>)>,
}

impl<'a> Chart<'a> {
    pub fn new(model: &'a Arranged, point: &Point) -> Option<Self> {
        let tiers = point.reduced.precisions.iter().zip(&point.roots);
        let whiteners: Vec<_> =
            tiers.map(|(of, root)| whitener(of, root)).collect::<Option<_>>()?;
        let frames = model.correlated.iter().map(|set| {
            let (start, size) = (set.rows.start, set.rows.len());
            let (_, precisions, turn) = svd(whiteners[set.tier].subcols(start, size).to_owned())?;
            let root = point.roots[set.tier].submatrix(start, start, size, size);
            let (axes, shares, _) = svd(scaled(&turn, |at| precisions[at]).transpose() * root)?;
            Some((scaled(&turn, |at| precisions[at].recip()) * axes, shares))
        });
        Some(Self { model, frames: frames.collect::<Option<_>>()? })
    }

    /// An entry on the diagonal of `S`.
    pub fn share(&self, set: usize, at: usize) -> f64 {
        self.frames[set].1[at]
    }

    /// `Λ` after a step, which has an entry for each parameter.
    pub fn moved(&self, step: impl Fn(usize) -> f64) -> Roots {
        self.roots(|index, (set, row, column)| match (self.share(set, row), step(index)) {
            (share, length) if row == column => {
                share * length.exp() + (1.0 - share).max(0.0) * length
            }
            (_, length) => length,
        })
    }

    /// `Λ` with the diagonal of `S` changed, by parameter.
    pub fn with_shares(&self, share: impl Fn(usize, f64) -> f64) -> Roots {
        self.roots(|index, (set, row, column)| match row == column {
            true => share(index, self.share(set, row)),
            false => 0.0,
        })
    }

    fn roots(&self, entry: impl Fn(usize, Parameter) -> f64) -> Roots {
        let mut roots = self.model.zero_roots();
        for (index, &(set, row, column)) in self.model.parameters.iter().enumerate() {
            let (value, of) = (entry(index, (set, row, column)), &self.model.correlated[set]);
            for (at, &axis) in of.rows.clone().zip(self.frames[set].0.col_as_slice(row)) {
                roots[of.tier][(at, of.rows.start + column)] += axis * value;
            }
        }
        roots.iter_mut().for_each(triangulate);
        roots
    }
}

/// `W` with `W'W = (A⁻¹ + ΛΛ')⁻¹`, for the precision `A` of a level's own estimates.
fn whitener(precision: &Mat<f64>, root: &Mat<f64>) -> Option<Mat<f64>> {
    let least = (f64::EPSILON * precision.norm_max()).max(f64::MIN_POSITIVE);
    let half = spectral(precision, |value| value.max(least).sqrt());
    let (axes, sizes, _) = svd(&half * root)?;
    Some(scaled(&axes, |at| sizes[at].hypot(1.0).recip()).transpose() * half)
}

fn scaled(matrix: &Mat<f64>, by_column: impl Fn(usize) -> f64) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, at| matrix[(row, at)] * by_column(at))
}

/// The left singular vectors, the values and the right vectors.
fn svd(matrix: Mat<f64>) -> Option<(Mat<f64>, Vec<f64>, Mat<f64>)> {
    if matrix.ncols() == 1 {
        let length = matrix.norm_l2();
        let axis = if length > 0.0 { matrix / length } else { Mat::identity(matrix.nrows(), 1) };
        return Some((axis, vec![length], Mat::identity(1, 1)));
    }
    let svd = matrix.thin_svd().ok()?;
    Some((
        svd.U().to_owned(),
        svd.S().column_vector().iter().copied().collect(),
        svd.V().to_owned(),
    ))
}

/// Makes `Λ` a lower triangle by Givens's rotations, which keep `ΛΛ'` and any last column of zeros.
pub(super) fn triangulate(root: &mut Mat<f64>) {
    let size = root.nrows();
    for (row, later) in (0..size).flat_map(|row| (row + 1..size).map(move |later| (row, later))) {
        let (own, other) = (root[(row, row)], root[(row, later)]);
        if other != 0.0 {
            let [cos, sin] = [own, other].map(|of| of / own.hypot(other));
            for at in row..size {
                let (a, b) = (root[(at, row)], root[(at, later)]);
                (root[(at, row)], root[(at, later)]) = (cos * a + sin * b, cos * b - sin * a);
            }
            root[(row, later)] = 0.0;
        }
    }
}
