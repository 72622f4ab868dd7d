//! The loss over two coefficients. It is quadratic, so its contours are exact ellipses.

use std::f64::consts::TAU;

use serde::Serialize;

use super::Point;
use crate::base::{Error, Result};
use crate::design::CONSTANT;
use crate::fit::Fit;
use crate::pass::Executor;

/// The contours' sizes, as shares of the one on which the path starts.
const SIZES: [f64; 8] = [0.06, 0.17, 0.33, 0.54, 0.77, 1.0, 1.3, 1.65];
const CORNERS: u32 = 180;

/// The mean squared error as two coefficients vary.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Surface {
    /// The slope and the intercept; or the two slopes that matter most.
    pub terms: [String; 2],
    /// Whether there are other slopes. They are held at least squares, and the intercept follows.
    pub is_slice: bool,
    /// Whether the intercept is taken at the predictor's mean. Zero can lie so far from the rows, as
    /// it does for timestamps, that the contours would close up into one line.
    pub is_centered: bool,
    /// Least squares.
    pub best: Point,
    /// Each contour's mean squared error and outline, from the inside out.
    pub contours: Vec<(f64, Vec<Point>)>,
    /// A point for each of the fit's [`Trace`](crate::Trace), if it has one.
    pub path: Vec<Point>,
}

impl Fit {
    /// The loss round the least-squares solution. Only a loaded model reads `data` for it.
    pub fn surface<'a>(&self, data: impl Into<Executor<'a>>) -> Result<Surface> {
        super::Picture::Surface.require(self)?;
        let measured = self.measured(&self.options().executor(data))?;
        let (design, moments) = (&measured.design, &measured.moments);
        let basis = measured.basis();
        let best = basis.regress(design.response_column());
        let length = |column: usize| moments.centered_length(column).value();
        let mut slopes: Vec<usize> = basis.columns().filter(|&column| column != CONSTANT).collect();
        let size = |column: usize| (best.estimates[column] * length(column)).abs();
        slopes.sort_by(|&a, &b| size(b).total_cmp(&size(a)));

        let origin = match slopes[..] {
            [x] if moments.mean(x).abs() > 20.0 * moments.spread(x) => moments.mean(x),
            _ => 0.0,
        };
        // The sum of squares exceeds the least by `(own × Δx)² + (shared × Δx + other × Δy)²`.
        let (columns, [own, shared, other]) = match slopes[..] {
            [] => return Err(Error::model("no predictor varies, so there is no loss surface")),
            [x] => {
                let root = moments.weight().sqrt();
                ([x, CONSTANT], [length(x), root * (moments.mean(x) - origin), root])
            }
            [x, y, ..] => {
                let r = moments.correlation(x, y);
                ([x, y], [length(x) * (1.0 - r * r).sqrt().max(1e-8), length(x) * r, length(y)])
            }
        };
        let place = |estimates: &[f64]| {
            let [x, y] = columns.map(|column| estimates[column]);
            [x, y + origin * x]
        };
        let center = place(&best.estimates);
        let points = self.trace().into_iter().flat_map(|trace| &trace.points);
        let path: Vec<Point> = points.map(|at| place(&at.estimates)).collect();
        let radius = |&[x, y]: &Point| {
            (own * (x - center[0])).hypot(shared * (x - center[0]) + other * (y - center[1]))
        };
        let farthest = path.iter().map(radius).fold(0.0, f64::max);
        let usual = length(design.response_column());
        let start = [farthest, usual, 1.0].into_iter().find(|size| *size > 0.0).unwrap_or(1.0);
        let contour = |radius: f64| {
            let corner = |index: u32| {
                let (sin, cos) = (TAU * f64::from(index) / f64::from(CORNERS)).sin_cos();
                let across = radius * cos / own;
                [center[0] + across, center[1] + (radius * sin - shared * across) / other]
            };
            let mse = best.residual.value().hypot(radius).powi(2) / self.n as f64;
            (mse, (0..=CORNERS).map(corner).collect())
        };
        Ok(Surface {
            terms: columns.map(|column| design.columns[column].name.clone()),
            is_slice: slopes.len() > 2,
            is_centered: origin != 0.0,
            best: center,
            contours: SIZES.iter().map(|size| contour(size * start)).collect(),
            path,
        })
    }
}
