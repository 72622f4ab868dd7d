//! The covariance of random effects that has the greatest likelihood, or restricted likelihood.
//!
//! Newton's method works on finite differences, in steps `Λ + K δ` where `KK' = I + ΛΛ'`. That
//! makes the curvature in `δ` about the number of levels, however large or small `Λ` is. The sign
//! of a column of `Λ` does not matter, so there are no bounds on which to stick.

use std::sync::{Mutex, PoisonError};

use faer::{Mat, Side};

use super::system::{Factored, MixedModelSystem, Reduced, Solution};
use crate::base::{Error, ErrorKind, Result, parallel};
use crate::pass::Executor;

const MAX_STEPS: usize = 200;
/// A step shorter than this changes no reported digit.
const SHORTEST_STEP: f64 = 1e-7;
/// An entry of `Λ` under this is tried at zero.
const NEGLIGIBLE: f64 = 1e-2;
/// Dense tails with more entries than this, on all threads together, are factored in turn.
const TAIL_BUDGET: usize = 1 << 25;

/// An entry of `Λ` that is free: its tier, row and column.
pub(crate) type Parameter = (usize, usize, usize);

pub(crate) struct Likelihood<'a> {
    pub executor: &'a Executor<'a>,
    pub system: &'a MixedModelSystem,
    pub parameters: &'a [Parameter],
    /// The rows, less the coefficients if the likelihood is restricted.
    pub df: f64,
    pub is_restricted: bool,
    pub buffers: Mutex<Vec<Factored>>,
}

#[derive(Clone)]
pub(crate) struct Point {
    /// Each tier's triangle of `Λ`.
    pub roots: Vec<Mat<f64>>,
    pub reduced: Reduced,
    /// Twice the negative log-likelihood, less what does not depend on `Λ`.
    pub deviance: f64,
}

/// The deviance near a point.
pub(crate) struct Surface {
    spacing: f64,
    gradient: Vec<f64>,
    hessian: Mat<f64>,
    /// The Hessian's eigenvalues, each with its vector.
    axes: Vec<(f64, Vec<f64>)>,
    /// A curvature that rounding alone could give.
    flat: f64,
    /// For each parameter, the factorisations a little above and below.
    neighbours: Vec<[Reduced; 2]>,
    df: f64,
}

pub(crate) struct Optimum {
    pub point: Point,
    pub solution: Solution,
    pub surface: Surface,
    /// A tier whose variances the likelihood does not determine.
    pub undetermined: Option<usize>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    crate::base::dot(a, b, |a, b| a * b)
}

fn axes(matrix: &Mat<f64>) -> Result<Vec<(f64, Vec<f64>)>> {
    let eigen = matrix.self_adjoint_eigen(Side::Lower).map_err(|_| no_noise())?;
    let axis = |at: usize| (eigen.S()[at], eigen.U().col(at).iter().copied().collect());
    Ok((0..matrix.nrows()).map(axis).collect())
}

pub(crate) fn no_noise() -> Error {
    Error::model("the model fits the rows exactly, so there is no error to compare groups with")
        .help("check whether the response varies within groups, beyond what the predictors explain")
}

impl Likelihood<'_> {
    fn at(&self, roots: Vec<Mat<f64>>) -> Option<Point> {
        let buffers = || self.buffers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut factored = buffers().pop().unwrap_or_default();
        let reduced = self.system.factor(&roots, &mut factored);
        buffers().push(factored);
        let reduced = reduced?;
        let fixed = if self.is_restricted { self.system.width - 1 } else { 0 };
        let restriction: f64 = (0..fixed).map(|at| reduced.corner[(at, at)].ln()).sum();
        let deviance =
            reduced.log_determinant + 2.0 * (restriction + self.df * reduced.residual().ln());
        deviance.is_finite().then_some(Point { roots, reduced, deviance })
    }

    fn moved(&self, from: &Point, step: impl IntoIterator<Item = (usize, f64)>) -> Option<Point> {
        let scale = |root: &Mat<f64>| {
            let spread = root * root.transpose() + Mat::<f64>::identity(root.nrows(), root.nrows());
            Some(spread.llt(Side::Lower).ok()?.L().to_owned())
        };
        let scales: Vec<_> = from.roots.iter().map(scale).collect::<Option<_>>()?;
        let mut roots = from.roots.clone();
        for (parameter, length) in step {
            let (tier, row, column) = self.parameters[parameter];
            for below in row..roots[tier].nrows() {
                roots[tier][(below, column)] += length * scales[tier][(below, row)];
            }
        }
        self.at(roots)
    }

    /// About how far rounding moves the deviance.
    fn noise(&self, point: &Point) -> f64 {
        let largest = point.roots.iter().map(|root| root.norm_max()).fold(0.0, f64::max);
        4.0 * f64::EPSILON * (self.df / point.reduced.residual().powi(2) + largest * largest)
    }

    fn surface(&self, point: &Point) -> Result<Surface> {
        let (count, noise) = (self.parameters.len(), self.noise(point));
        let spacing = noise.powf(0.25).min(0.05);
        // A step in each parameter alone, then in each two, which may be the same one twice.
        let pairs = (0..count).flat_map(|a| (0..=a).map(move |b| vec![a, b]));
        let steps: Vec<Vec<usize>> = (0..count).map(|a| vec![a]).chain(pairs).collect();
        let probe = |index: usize| {
            let Some(step) = steps.get(index / 2) else { return Ok(None) };
            self.executor.allow_stop()?;
            let length = if index.is_multiple_of(2) { spacing } else { -spacing };
            let moved = self.moved(point, step.iter().map(|&parameter| (parameter, length)));
            let Point { reduced, deviance, .. } = moved.ok_or_else(no_noise)?;
            Ok(Some((deviance - point.deviance, (step.len() == 1).then_some(reduced))))
        };
        let (size, effects) = (self.system.tail_size(), self.system.tiers[0].end());
        let threads = if size + effects < 200 { 1 } else { (TAIL_BUDGET / size.pow(2)).max(1) };
        let (mut rises, mut neighbours) = (Vec::new(), Vec::new());
        let take = |(rise, reduced)| {
            rises.push(rise);
            neighbours.extend(reduced);
            Ok(())
        };
        parallel::in_order(threads.min(self.executor.threads()), || probe, take)?;
        let (alone, together) = rises.as_chunks::<2>().0.split_at(count);
        let together = |a: usize, b: usize| together[a * (a + 1) / 2 + b];
        let bend = |[up, down]: [f64; 2]| (up + down) / (spacing * spacing);
        let climb = |[up, down]: [f64; 2]| (up - down) / (2.0 * spacing);
        let hessian = Mat::from_fn(count, count, |a, b| match a == b {
            true => bend(alone[a]),
            false => (bend(together(a.max(b), a.min(b))) - bend(alone[a]) - bend(alone[b])) / 2.0,
        });
        // Steps of two lengths cancel the error that the third derivative makes.
        let slope = |a: usize| (8.0 * climb(alone[a]) - climb(together(a, a))) / 6.0;
        Ok(Surface {
            spacing,
            gradient: (0..count).map(slope).collect(),
            axes: axes(&hessian)?,
            hessian,
            flat: 10.0 * noise / (spacing * spacing),
            neighbours: neighbours.as_chunks::<2>().0.to_vec(),
            df: self.df,
        })
    }

    /// A lower point along a step. A long step is also tried at greater lengths.
    fn search(&self, from: &Point, step: &[f64]) -> Option<Point> {
        let along = |share: f64| self.moved(from, step.iter().map(|of| of * share).enumerate());
        let length = dot(step, step).sqrt();
        // Near the optimum, differences resolve what the deviance itself no longer does.
        let ceiling = from.deviance + if length < 1e-3 { self.noise(from) } else { 0.0 };
        let mut share = length.recip().min(1.0);
        let mut best = loop {
            if share * length < SHORTEST_STEP {
                return None;
            }
            match along(share).filter(|point| point.deviance < ceiling) {
                Some(point) => break point,
                None => share /= 2.0,
            }
        };
        while (0.1..100.0).contains(&(share * length))
            && let Some(further) = along(2.0 * share).filter(|at| at.deviance < best.deviance)
        {
            (best, share) = (further, 2.0 * share);
        }
        Some(best)
    }

    /// `start` is a typical size for `Λ` in each tier.
    pub fn maximize(&self, start: impl Fn(usize) -> f64) -> Result<Optimum> {
        let tiers = self.system.tiers.iter().enumerate();
        let roots = tiers.map(|(at, tier)| Mat::<f64>::identity(tier.size, tier.size) * start(at));
        let mut point = self.at(roots.collect()).ok_or_else(no_noise)?;
        for _ in 0..MAX_STEPS {
            if self.noise(&point) > 1e-5 * self.df {
                return Err(no_noise());
            }
            let surface = self.surface(&point)?;
            let step = surface.step();
            let Some(next) = self.search(&point, &step) else {
                return Ok(self.conclude(point, surface));
            };
            if dot(&step, &step) < 1e-10 || point.deviance - next.deviance < self.noise(&next) {
                return Ok(self.conclude(next, surface));
            }
            point = next;
        }
        let problem = format!("the variances did not converge in {MAX_STEPS} steps");
        Err(Error::new(ErrorKind::Convergence, problem)
            .help("let fewer slopes vary, or make them independent with `||`"))
    }

    /// Puts at exactly zero whatever is there to within rounding, and solves.
    fn conclude(&self, mut point: Point, surface: Surface) -> Optimum {
        let undetermined = self.undetermined(&point, &surface);
        let ceiling = point.deviance + 1e-9 + 10.0 * self.noise(&point);
        for &(tier, row, column) in self.parameters {
            if point.roots[tier][(row, column)].abs() < NEGLIGIBLE
                && (row == column || point.roots[tier][(column, column)] == 0.0)
            {
                let mut roots = point.roots.clone();
                roots[tier][(row, column)] = 0.0;
                point = self.at(roots).filter(|zeroed| zeroed.deviance <= ceiling).unwrap_or(point);
            }
        }
        let mut factored = Factored::default();
        self.system.factor(&point.roots, &mut factored);
        let solution = self.system.solve(&point.roots, &factored);
        Optimum { point, solution, surface, undetermined }
    }

    /// A tier in which one variance can change freely, or in which several can trade places.
    fn undetermined(&self, point: &Point, surface: &Surface) -> Option<usize> {
        let is_zero = |tier: usize, at: usize| point.roots[tier][(at, at)].abs() < 0.1;
        for (index, &(tier, row, column)) in self.parameters.iter().enumerate() {
            if row == column
                && surface.hessian[(index, index)].abs() < surface.flat
                && let Some(far) = self.moved(point, [(index, 0.5)])
                && (far.deviance - point.deviance).abs() < 100.0 * self.noise(point)
            {
                return Some(tier);
            }
        }
        // Below a diagonal entry near zero, many triangles give nearly one covariance.
        let is_inside = |&index: &usize| {
            let (tier, _, column) = self.parameters[index];
            !is_zero(tier, column) && surface.hessian[(index, index)] > surface.flat
        };
        let inside: Vec<usize> = (0..self.parameters.len()).filter(is_inside).collect();
        let entry = |a: usize, b: usize| surface.hessian[(inside[a], inside[b])];
        let correlations = Mat::from_fn(inside.len(), inside.len(), |a, b| {
            entry(a, b) / (entry(a, a) * entry(b, b)).sqrt()
        });
        let axes = (inside.len() > 1).then(|| axes(&correlations).ok())??;
        let (_, ridge) = axes.iter().find(|(curvature, _)| *curvature < 3e-5)?;
        let most = (0..inside.len()).max_by(|&a, &b| ridge[a].abs().total_cmp(&ridge[b].abs()))?;
        Some(self.parameters[inside[most]].0)
    }
}

impl Surface {
    /// Newton's step, but downhill along every axis, and off a saddle.
    fn step(&self) -> Vec<f64> {
        let mut step = vec![0.0; self.gradient.len()];
        for (curvature, axis) in &self.axes {
            let slope = dot(axis, &self.gradient);
            let least = if *curvature < -self.flat { 0.1 } else { 0.0 };
            let length = (slope.abs() / curvature.abs().max(self.flat)).clamp(least, 10.0);
            step.iter_mut().zip(axis).for_each(|(step, of)| *step -= length.copysign(slope) * of);
        }
        step
    }

    /// Satterthwaite's degrees of freedom for each column of `contrasts`, a combination of the
    /// coefficients of the orthonormal `X`: 2 over the variance of the log of its variance.
    pub fn degrees_of_freedom(&self, contrasts: &Mat<f64>) -> Vec<f64> {
        let log_variances = |reduced: &Reduced| {
            let mut solved = contrasts.clone();
            let rank = contrasts.nrows();
            reduced.corner.submatrix(0, 0, rank, rank).solve_lower_triangular_in_place(&mut solved);
            let lengths = solved.col_iter().map(|column| column.norm_l2() * reduced.residual());
            lengths.map(|length| 2.0 * length.ln()).collect::<Vec<_>>()
        };
        let around: Vec<_> =
            self.neighbours.iter().map(|pair| pair.each_ref().map(log_variances)).collect();
        let df = |contrast: usize| {
            let slope = |[above, below]: &[Vec<f64>; 2]| {
                (above[contrast] - below[contrast]) / (2.0 * self.spacing)
            };
            let gradient: Vec<f64> = around.iter().map(slope).collect();
            let curved = self.axes.iter().filter(|(curvature, _)| *curvature > self.flat);
            let spread = curved.map(|(curvature, axis)| dot(axis, &gradient).powi(2) / curvature);
            (self.df.recip() + spread.sum::<f64>()).recip()
        };
        (0..contrasts.ncols()).map(df).collect()
    }
}
