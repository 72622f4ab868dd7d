//! The deviance's gradient and curvature near a point, by finite differences.

use faer::{Mat, Side};

use super::chart::Chart;
use super::likelihood::{Likelihood, Point};
use super::system::Reduced;
use crate::base::{Result, packed};

pub(super) struct Surface {
    spacing: f64,
    gradient: Vec<f64>,
    hessian: Mat<f64>,
    /// The Hessian's eigenvalues, each with its vector.
    axes: Vec<(f64, Vec<f64>)>,
    /// A curvature that rounding alone could give.
    flat: f64,
    /// For each parameter, the factorisation a little above, and then that below.
    neighbours: Vec<Reduced>,
    df: f64,
}

/// How well a surface is measured.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Care {
    /// Well enough to find the way.
    Rough,
    /// Well enough to report, at twice the cost.
    Exact,
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    crate::base::dot(a, b, |a, b| a * b)
}

fn axes(matrix: &Mat<f64>) -> Option<Vec<(f64, Vec<f64>)>> {
    let eigen = matrix.self_adjoint_eigen(Side::Lower).ok()?;
    let axis = |at: usize| (eigen.S()[at], eigen.U().col(at).iter().copied().collect());
    Some((0..matrix.nrows()).map(axis).collect())
}

impl Surface {
    /// `None` if rounding hides it.
    pub fn new(
        likelihood: &Likelihood<'_>,
        chart: &Chart<'_>,
        point: &Point,
        care: Care,
    ) -> Result<Option<Self>> {
        let (count, spacing) =
            (likelihood.model.parameters.len(), point.noise.powf(0.25).min(0.05));
        // Steps up and down in each parameter alone, then in each two, which may be one twice.
        let both_ways = |a, b| [(a, b, spacing), (a, b, -spacing)];
        let mut steps: Vec<_> = (0..count).flat_map(|a| both_ways(a, None)).collect();
        for (a, b) in (0..count).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let ways = if care == Care::Exact { 2 } else { usize::from(a != b) };
            steps.extend(&both_ways(a, Some(b))[..ways]);
        }
        let roots = |index: usize| {
            let (a, b, length) = steps[index];
            chart.moved(|at| length * (f64::from(at == a) + f64::from(Some(at) == b)))
        };
        let keep = |index, Point { deviance, reduced, .. }| {
            (
                deviance - point.deviance,
                (care == Care::Exact && index < 2 * count).then_some(reduced),
            )
        };
        let probes = likelihood
            .at_each(steps.len(), roots, keep)?
            .into_iter()
            .collect::<Option<(Vec<_>, Vec<_>)>>();
        let Some((rises, neighbours)) = probes else { return Ok(None) };
        let (alone, together) = rises.split_at(2 * count);
        let alone = alone.as_chunks::<2>().0;
        let pair = |a: usize, b: usize| together.as_chunks::<2>().0[packed(a, b)];
        let bend = |[up, down]: [f64; 2]| (up + down) / (spacing * spacing);
        let climb = |[up, down]: [f64; 2]| (up - down) / (2.0 * spacing);
        let hessian = Mat::from_fn(count, count, |a, b| match (a.max(b), a.min(b), care) {
            _ if a == b => bend(alone[a]),
            (a, b, Care::Exact) => (bend(pair(a, b)) - bend(alone[a]) - bend(alone[b])) / 2.0,
            (a, b, Care::Rough) => {
                (together[a * (a - 1) / 2 + b] - alone[a][0] - alone[b][0]) / (spacing * spacing)
            }
        });
        // Steps of two lengths cancel the error that the third derivative makes.
        let slope = |a: usize| match care {
            Care::Exact => (8.0 * climb(alone[a]) - climb(pair(a, a))) / 6.0,
            Care::Rough => climb(alone[a]),
        };
        let neighbours: Vec<Reduced> = neighbours.into_iter().flatten().collect();
        Ok(axes(&hessian).map(|axes| Self {
            spacing,
            gradient: (0..count).map(slope).collect(),
            axes,
            hessian,
            flat: 10.0 * point.noise / (spacing * spacing),
            neighbours,
            df: likelihood.df,
        }))
    }

    /// Newton's step, but downhill along every axis, and off a saddle.
    pub fn step(&self) -> Vec<f64> {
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
            let solved = reduced.solved(contrasts);
            let lengths = solved.col_iter().map(|column| column.norm_l2() * reduced.residual());
            lengths.map(|length| 2.0 * length.ln()).collect::<Vec<_>>()
        };
        let around = Vec::from_iter(self.neighbours.iter().map(log_variances));
        let df = |contrast: usize| {
            let slope = |[above, below]: &[Vec<f64>; 2]| {
                (above[contrast] - below[contrast]) / (2.0 * self.spacing)
            };
            let gradient: Vec<f64> = around.as_chunks().0.iter().map(slope).collect();
            let curved = self.axes.iter().filter(|(curvature, _)| *curvature > self.flat);
            let spread = curved.map(|(curvature, axis)| dot(axis, &gradient).powi(2) / curvature);
            (self.df.recip() + spread.sum::<f64>()).recip()
        };
        (0..contrasts.ncols()).map(df).collect()
    }

    /// A parameter that can change freely, alone or by trading places with others.
    pub fn undetermined(
        &self,
        likelihood: &Likelihood<'_>,
        chart: &Chart<'_>,
        point: &Point,
    ) -> Option<usize> {
        let parameters = &likelihood.model.parameters;
        // Beside a variance near zero, many steps give nearly one covariance.
        let is_inside =
            |&index: &usize| chart.share(parameters[index].0, parameters[index].2) >= 0.1;
        let is_flat = |&index: &usize| self.hessian[(index, index)].abs() < self.flat;
        let is_free = |&index: &usize| match parameters[index] {
            (_, row, column) if row == column => likelihood
                .at(chart.moved(|at| if at == index { 0.5 } else { 0.0 }))
                .is_some_and(|far| (far.deviance - point.deviance).abs() < 100.0 * far.noise),
            _ => is_inside(&index),
        };
        if let Some(free) = (0..parameters.len()).filter(is_flat).find(is_free) {
            return Some(free);
        }
        let is_curved = |&index: &usize| self.hessian[(index, index)] > self.flat;
        let inside: Vec<usize> =
            (0..parameters.len()).filter(is_inside).filter(is_curved).collect();
        let entry = |a: usize, b: usize| self.hessian[(inside[a], inside[b])];
        let correlations = Mat::from_fn(inside.len(), inside.len(), |a, b| {
            entry(a, b) / (entry(a, a) * entry(b, b)).sqrt()
        });
        let axes = (inside.len() > 1).then(|| axes(&correlations))??;
        let (_, ridge) = axes.iter().find(|(curvature, _)| *curvature < 3e-5)?;
        let most = (0..inside.len()).max_by(|&a, &b| ridge[a].abs().total_cmp(&ridge[b].abs()))?;
        Some(inside[most])
    }
}
