//! Transforms whose constants are learned from the fitted rows, and kept with the model.

use serde::{Deserialize, Serialize};

use super::expr::{Expr, map};
use super::{Knots, Spline};
use crate::source::Calendar;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PendingTransform {
    pub name: String,
    pub of: Expr,
    #[serde(rename = "goal")]
    pub kind: TransformKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum TransformKind {
    Center,
    /// Also divide by the standard deviation, with divisor `n - 1`.
    Scale,
    /// Polynomials up to this degree that are orthonormal over the rows, as R's.
    Orthogonal(usize),
    Spline(Knots),
    /// A time, counted in its column's own steps.
    Steps,
}

/// What a transform has learned. Model files hold it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Transform {
    Polynomials(Polynomials),
    Spline(Spline),
    Steps(Calendar),
}

impl Transform {
    /// Turns values into one of its columns, counted from 1.
    pub fn apply(&self, column: usize, values: &mut [f64]) {
        match self {
            Self::Polynomials(family) => map(values, |x| family.at(x, column)),
            Self::Steps(calendar) => map(values, |time| calendar.steps(time)),
            Self::Spline(spline) => spline.apply(column - 1, values),
        }
    }

    /// The derivative of one of its columns.
    pub fn slope(&self, column: usize, x: f64) -> f64 {
        match self {
            Self::Polynomials(family) => family.slope(x, column),
            Self::Spline(spline) => spline.slope(column - 1, x),
            Self::Steps(_) => 0.0,
        }
    }

    /// The slope and the constant of the way back, unless it makes a basis for curves.
    pub fn inverse(&self) -> Option<(f64, f64)> {
        match self {
            Self::Polynomials(of) => of.recurrence.is_empty().then_some((of.scale, of.center)),
            Self::Spline(_) | Self::Steps(_) => None,
        }
    }
}

/// Polynomials in `u = (x - center) / scale`, learned from the fitted rows. With no recurrence
/// there is only `u` itself, which is what `center` and `scale` need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Polynomials {
    pub center: f64,
    pub scale: f64,
    /// The polynomial of degree 0.
    pub constant: f64,
    /// For each degree `k` from 0, `(a, b)` in `p[k+1] = ((u - a) p[k] - b[k-1] p[k-1]) / b`.
    pub recurrence: Vec<(f64, f64)>,
}

impl Polynomials {
    pub const IDENTITY: Self =
        Self { center: 0.0, scale: 1.0, constant: 1.0, recurrence: Vec::new() };

    fn slope(&self, x: f64, degree: usize) -> f64 {
        let u = (x - self.center) / self.scale;
        let ([mut current, mut carried], mut slopes) =
            ([self.constant, 0.0], [f64::from(self.recurrence.is_empty()), 0.0]);
        for &(a, b) in self.recurrence.iter().take(degree) {
            slopes = [(current + (u - a) * slopes[0] - slopes[1]) / b, b * slopes[0]];
            (current, carried) = (((u - a) * current - carried) / b, b * current);
        }
        slopes[0] / self.scale
    }

    fn at(&self, x: f64, degree: usize) -> f64 {
        let u = (x - self.center) / self.scale;
        if self.recurrence.is_empty() {
            return u;
        }
        let (mut current, mut carried) = (self.constant, 0.0);
        for &(a, b) in self.recurrence.iter().take(degree) {
            (current, carried) = (((u - a) * current - carried) / b, b * current);
        }
        current
    }
}
