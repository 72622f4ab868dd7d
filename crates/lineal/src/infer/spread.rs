//! The covariance of a few combinations of the coefficients, and their degrees of freedom.

use faer::Mat;

use super::{Covariance, Inference, Restriction};
use crate::base::{Symmetric, congruent, norm, product};
use crate::moments::Root;

/// A contrast of length 1 repeats the earlier ones if they leave less than this of it.
const INDEPENDENT: f64 = 1e-11;

/// `L Rᵀ M R L`. Factored so, it keeps the digits of contrasts that are nearly alike.
pub(crate) struct Spread {
    /// The diagonal of `L`.
    lengths: Vec<f64>,
    triangle: Mat<f64>,
    /// `M`, unless it is the identity.
    middle: Option<Mat<f64>>,
    pub df: Option<f64>,
}

/// Each combination in a root's coordinates, as a unit vector, and the lengths that they had.
pub(super) fn directions(root: &Root, restrictions: &[Restriction]) -> (Mat<f64>, Vec<f64>) {
    let mut directions = Mat::<f64>::zeros(root.rows.len(), restrictions.len());
    let unit = |(index, restriction): (usize, &Restriction)| {
        let direction = directions.col_as_slice_mut(index);
        restriction.combination.iter().for_each(|&(at, by)| root.add_column(at, by, direction));
        let length = norm(direction);
        direction.iter_mut().for_each(|entry| *entry /= length);
        length
    };
    let lengths = restrictions.iter().enumerate().map(unit).collect();
    (directions, lengths)
}

/// The triangle of a QR factorisation, unless the columns are dependent.
pub(super) fn triangle(directions: &Mat<f64>) -> Option<Mat<f64>> {
    if directions.ncols() > directions.nrows() {
        return None;
    }
    let triangle = directions.qr().thin_R().to_owned();
    (0..triangle.nrows()).all(|at| triangle[(at, at)].abs() > INDEPENDENT).then_some(triangle)
}

impl Inference<'_> {
    /// `None` if the covariance cannot tell the restrictions apart, as with too few clusters.
    pub fn spread(&self, restrictions: &[Restriction]) -> Option<Spread> {
        let Covariance { scale, root, design_root, small_sample, .. } = self.covariance;
        if restrictions.iter().any(|of| self.hides(&of.combination)) {
            return None;
        }
        let method = small_sample.as_ref().zip(design_root.as_ref());
        let (directions, lengths) = directions(method.map_or(root, |of| of.1), restrictions);
        let triangle = triangle(&directions)?;
        let columns = || restrictions.iter().flat_map(|of| &of.combination).map(|of| of.0);
        let (middle, df, widening) = match method {
            Some((method, _)) => {
                let given = Mat::from_fn(lengths.len(), lengths.len(), |row, column| {
                    triangle[(row, column)] * lengths[column]
                });
                let basis = directions.qr().compute_thin_Q();
                let (middle, df) = method.adjust(basis.as_ref(), given.as_ref());
                (Some(middle), Some(df), 1.0)
            }
            None => (None, self.covariance.least_df(columns()), self.widening(columns())),
        };
        let lengths = lengths.iter().map(|length| scale * length * widening).collect();
        Some(Spread { lengths, triangle, middle, df })
    }

    /// Whether combinations must borrow their errors' adjustments from single coefficients.
    pub(super) fn borrows(&self) -> bool {
        !self.covariance.own_dfs.is_empty() && self.covariance.small_sample.is_none()
    }

    /// The most by which the own error of any of these coefficients exceeds what the root gives.
    fn widening(&self, columns: impl Iterator<Item = usize>) -> f64 {
        let Covariance { scale, root, std_errors, .. } = self.covariance;
        let Some(plain) = self.borrows().then(|| root.lengths()) else { return 1.0 };
        columns.filter_map(|at| Some(std_errors[at]? / (scale * plain[at]))).fold(1.0, f64::max)
    }
}

impl Spread {
    /// Of the first combination.
    pub fn std_error(&self) -> f64 {
        self.lengths[0] * self.middle.as_ref().map_or(1.0, |middle| middle[(0, 0)].sqrt())
    }

    /// The covariance, in squares of this unit.
    pub fn matrix(&self, unit: f64) -> Mat<f64> {
        let size = self.lengths.len();
        let root =
            Mat::from_fn(size, size, |a, b| self.triangle[(a, b)] * (self.lengths[b] / unit));
        match &self.middle {
            Some(middle) => congruent(middle.as_ref(), root.as_ref()),
            None => product(root.transpose(), root.as_ref()),
        }
    }

    /// Wald's statistic for the combinations having these values.
    pub fn chi_square(&self, gaps: impl Iterator<Item = f64>) -> Option<f64> {
        let mut solved: Vec<f64> = Vec::new();
        for (index, (gap, length)) in gaps.zip(&self.lengths).enumerate() {
            let column = self.triangle.col_as_slice(index);
            let explained: f64 = solved.iter().zip(column).map(|(a, b)| a * b).sum();
            solved.push(
                Some((gap / length - explained) / column[index]).filter(|of| of.is_finite())?,
            );
        }
        match &self.middle {
            Some(middle) => Symmetric::from(middle).inverse_form(&solved),
            None => Some(solved.iter().map(|gap| gap * gap).sum()),
        }
    }
}
