//! Least squares as a small quadratic, which the iterative and penalised solvers work on.

use std::sync::Arc;

use faer::linalg::solvers::Solve;
use faer::{ColRef, Mat, MatRef, Side};

use super::sparse::SparseGram;

use crate::base::{Double, Shared, vectorized};
use crate::design::{CONSTANT, LinearCombination};
use crate::moments::Moments;

/// Columns this near to a correlation of 1 cannot be told apart in `f64`.
const TWINS: f64 = 1.0 - 1e-14;
/// Past this ratio of curvatures, rounding moves the solution by more than 1e-7 of its size.
const WORST_CONDITION: f64 = 1e9;
/// Coefficients have converged when they are provably within this share of their size.
const TOLERANCE: f64 = 1e-12;

/// How columns are moved and scaled before they are solved for.
#[derive(Clone, Copy)]
pub(crate) enum Units<'a> {
    /// As they are.
    Raw,
    /// Over their standard deviations, for a model with no intercept to make up for a move.
    Scaled,
    /// Less their means in these moments, and over their standard deviations.
    Centered(&'a Moments),
}

/// One column in working units: `(x - center) / scale`.
#[derive(Clone, Copy, Debug)]
struct Axis {
    center: f64,
    scale: f64,
    is_constant: bool,
}

/// The weighted mean squared error `total - 2 targetᵀβ + βᵀ gram β`, in working units.
#[derive(Clone)]
pub(crate) struct Problem {
    /// The design column of each coordinate.
    pub columns: Vec<usize>,
    pub target: Vec<f64>,
    gram: Shared<Vec<f64>>,
    /// The same again, if a large factor leaves it sparse.
    sparse: Option<Arc<SparseGram>>,
    loadings: Shared<Vec<Loading>>,
    total: f64,
    axes: Vec<Axis>,
    response: Axis,
    /// The origin of the lines that it gives.
    origin: Vec<f64>,
    /// A constant column that takes the intercept's place, with its value.
    pub stand_in: Option<(usize, f64)>,
}

/// Coefficients in working units.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    pub position: Vec<f64>,
    /// The mean product of each column and the residuals: minus half the gradient.
    pub pull: Vec<f64>,
}

/// The extreme eigenvalues of a problem's cross-products.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Curvature {
    pub least: f64,
    pub greatest: f64,
}

/// What turns a column's entries in the moments into entries of a [`Problem`].
#[derive(Clone)]
struct Loading {
    column: usize,
    shifted_mean: Double,
    /// From the shifted column about its mean to working units.
    factor: f64,
    /// Its mean in working units.
    mean: f64,
    /// What centring took from it in working units, unless that is more than its spread.
    common: f64,
}

impl Loading {
    /// The mean product of two columns in working units, from their centred moment.
    fn product(&self, other: &Self, centered: f64) -> f64 {
        centered * self.factor * other.factor + self.mean * other.mean
    }
}

impl Axis {
    fn new(moments: &Moments, column: usize, is_constant: bool, units: Units<'_>) -> Self {
        let scale = match is_constant {
            true => Some(moments.mean(column).abs()).filter(|&size| size > 0.0).unwrap_or(1.0),
            false => moments.spread(column),
        };
        match units {
            Units::Centered(about) if column != CONSTANT => {
                Self { center: about.mean(column), scale, is_constant }
            }
            Units::Raw => Self { center: 0.0, scale: 1.0, is_constant },
            _ => Self { center: 0.0, scale, is_constant },
        }
    }

    fn loading(self, moments: &Moments, column: usize) -> Loading {
        let length = moments.centered(column, column).sqrt().value();
        let factor = moments.spread(column) / self.scale / length;
        let factor = if self.is_constant { 0.0 } else { factor };
        let shifted_mean = moments.get(column, CONSTANT) / moments.get(CONSTANT, CONSTANT);
        let mean = (moments.mean(column) - self.center) / self.scale;
        let common = (shifted_mean * moments.get(CONSTANT, CONSTANT).sqrt()).value() * factor;
        let common = if self.center != 0.0 && common.abs() <= 1.0 { common } else { 0.0 };
        Loading { column, shifted_mean, factor, mean, common }
    }
}

impl Problem {
    /// Fits `response` on `columns`, which are among the first `width`.
    pub fn new(
        moments: &Moments,
        columns: Vec<usize>,
        (response, width): (usize, usize),
        units: Units<'_>,
    ) -> Self {
        let axis =
            |&of: &usize| Axis::new(moments, of, moments.is_constant_but_for_rounding(of), units);
        let axes: Vec<Axis> = columns.iter().map(axis).collect();
        let origin = match units {
            Units::Centered(_) => moments.center(width),
            _ => vec![0.0; width],
        };
        let loading = |(axis, &column): (&Axis, &usize)| axis.loading(moments, column);
        let loadings: Vec<Loading> = axes.iter().zip(&columns).map(loading).collect();
        let size = columns.len();
        let mut gram = vec![0.0; size * size];
        moments.each_centered(&columns, |a, b, centered| {
            let entry = loadings[a].product(&loadings[b], centered);
            (gram[a * size + b], gram[b * size + a]) = (entry, entry);
        });
        let (response, target, total) = Self::aim(moments, &loadings, response, units);
        let common = loadings.iter().map(|of| of.common).collect();
        let sparse = SparseGram::new(MatRef::from_column_major_slice(&gram, size, size), common)
            .map(Arc::new);
        let (gram, loadings) = (gram.into(), loadings.into());
        Self {
            columns,
            target,
            gram,
            sparse,
            loadings,
            total,
            axes,
            response,
            origin,
            stand_in: None,
        }
    }

    /// The same for another response, of the moments and in the units that it was made with.
    pub fn for_response(&self, moments: &Moments, response: usize, units: Units<'_>) -> Self {
        let (response, target, total) = Self::aim(moments, &self.loadings, response, units);
        Self { response, target, total, ..self.clone() }
    }

    /// A response's axis, and its products with the columns and with itself.
    fn aim(
        moments: &Moments,
        loadings: &[Loading],
        response: usize,
        units: Units<'_>,
    ) -> (Axis, Vec<f64>, f64) {
        let units = if let Units::Centered(_) = units { Units::Centered(moments) } else { units };
        let axis = Axis::new(moments, response, moments.is_constant(response), units);
        let (y, sum) = (axis.loading(moments, response), moments.get(response, CONSTANT));
        let product = |x: &Loading| {
            x.product(&y, (moments.get(x.column, response) - x.shifted_mean * sum).value())
        };
        (axis, loadings.iter().map(product).collect(), product(&y))
    }

    pub fn size(&self) -> usize {
        self.columns.len()
    }

    /// The cross-products of one coordinate.
    pub fn row(&self, index: usize) -> &[f64] {
        &self.gram[index * self.size()..][..self.size()]
    }

    pub fn gram(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.gram, self.size(), self.size())
    }

    /// One working unit of a coordinate's column, in its own units.
    pub fn unit(&self, index: usize) -> f64 {
        self.axes[index].scale
    }

    /// One working unit of the response, in its own units.
    pub fn response_unit(&self) -> f64 {
        self.response.scale
    }

    /// The design columns that repeat an earlier one in working units, each with the earlier.
    pub fn twins(&self) -> Vec<(usize, usize)> {
        let lengths: Vec<f64> = (0..self.size()).map(|at| self.row(at)[at].sqrt()).collect();
        let twin = |later: usize| {
            let mut earlier = self.row(later)[..later].iter().zip(&lengths);
            let at = earlier
                .position(|(entry, length)| entry.abs() >= TWINS * length * lengths[later])?;
            Some((self.columns[later], self.columns[at]))
        };
        (0..self.size()).filter_map(twin).collect()
    }

    /// `None` if there are no columns, or if their squares are out of range.
    pub fn curvature(&self) -> Option<Curvature> {
        if !self.gram.iter().chain([&self.total]).all(|entry| entry.is_finite()) || self.size() == 0
        {
            return None;
        }
        let values = self.gram().self_adjoint_eigenvalues(Side::Lower).ok()?;
        let (least, greatest) = (values.first()?.max(0.0), *values.last()?);
        greatest.is_normal().then_some(Curvature { least, greatest })
    }

    pub fn zero(&self) -> Point {
        Point { position: vec![0.0; self.size()], pull: self.target.clone() }
    }

    pub fn point(&self, position: &[f64]) -> Point {
        let mut point = self.zero();
        for (index, &value) in position.iter().enumerate().filter(|(_, value)| **value != 0.0) {
            self.nudge(&mut point, index, value);
        }
        point
    }

    /// The same with a pull that has all its digits, however much cancels in it.
    pub fn exact_point(&self, position: Vec<f64>) -> Point {
        let pull = |index: usize| {
            let mut left = Double::from(self.target[index]);
            vectorized!(for (&entry, &value) in self.row(index).iter().zip(&position) {
                left.accumulate(Double::product(-entry, value));
            });
            left.value()
        };
        Point { pull: (0..self.size()).map(pull).collect(), position }
    }

    /// Adds `change` to one coefficient.
    pub fn nudge(&self, point: &mut Point, index: usize, change: f64) {
        point.position[index] += change;
        add_multiple(&mut point.pull, -change, self.row(index));
    }

    /// A point, for many coefficients to be changed in turn.
    pub fn moving<'a>(&'a self, point: &'a mut Point) -> Moving<'a> {
        Moving { problem: self, point, drift: 0.0 }
    }

    /// About how many sweeps over so many coordinates cost as much as [solving](Self::solve) for them.
    pub fn sweeps_per_solution(&self, active: usize) -> usize {
        if self.sparse.is_some() { 0 } else { active * active / (30 * self.size().max(1)) }
    }

    /// Solves the equations of the `active` coordinates, with a ridge added to each one's own product.
    pub fn solve(&self, active: &[usize], ridges: &[f64], right: &[f64]) -> Option<Vec<f64>> {
        self.sparse.as_ref().and_then(|sparse| sparse.solve(active, ridges, right)).or_else(|| {
            let entry = |a: usize, b: usize| {
                self.row(active[b])[active[a]] + if a == b { ridges[a] } else { 0.0 }
            };
            let factor = Mat::from_fn(active.len(), active.len(), entry).llt(Side::Lower).ok()?;
            Some(factor.solve(ColRef::from_slice(right)).iter().copied().collect())
        })
    }

    /// The length of the pull below which a point has converged: a point is no further from the
    /// solution than its pull over the least curvature. A flat loss alone proves nothing.
    pub fn converged_pull(&self, position_length: f64, curvature: Curvature) -> f64 {
        let typical = if self.total > 0.0 { (self.total / curvature.greatest).sqrt() } else { 1.0 };
        match curvature.is_resolvable() {
            true => TOLERANCE * curvature.least * position_length.max(typical),
            false => f64::NEG_INFINITY,
        }
    }

    /// The weighted sum of squared residuals over the number of rows, in the response's units.
    pub fn mse(&self, point: &Point) -> f64 {
        self.rmse(point).powi(2)
    }

    /// Its root.
    pub fn rmse(&self, point: &Point) -> f64 {
        let terms = point.position.iter().zip(&point.pull).zip(&self.target);
        let explained: f64 = terms.map(|((value, pull), target)| value * (pull + target)).sum();
        (self.total - explained).max(0.0).sqrt() * self.response.scale
    }

    /// A position's coefficients in the columns' own units, by design column, and its line.
    pub fn solution(&self, position: &[f64]) -> (Vec<f64>, LinearCombination) {
        let mut slopes = vec![0.0; self.origin.len()];
        let mut intercept = Double::from(self.response.center);
        let mut level = intercept;
        for ((&column, axis), value) in self.columns.iter().zip(&self.axes).zip(position) {
            let slope = value * self.response.scale / axis.scale;
            slopes[column] = slope;
            let (zero, origin) =
                if column == CONSTANT { (1.0, 1.0) } else { (0.0, self.origin[column]) };
            intercept += Double::sum(zero, -axis.center) * slope;
            level += Double::sum(origin, -axis.center) * slope;
        }
        let mut estimates = slopes.clone();
        (estimates[CONSTANT], slopes[CONSTANT]) = (intercept.value(), level.value());
        let Some((column, value)) = self.stand_in else {
            return (estimates, LinearCombination { origin: self.origin.clone(), slopes });
        };
        estimates[column] = std::mem::take(&mut estimates[CONSTANT]) / value;
        (estimates.clone(), LinearCombination::through_zero(estimates))
    }
}

/// A point whose coefficients are being changed. With sparse cross-products, what those changes do to
/// all the pulls alike is added only when this is dropped.
pub(crate) struct Moving<'a> {
    problem: &'a Problem,
    point: &'a mut Point,
    drift: f64,
}

impl Moving<'_> {
    /// A coordinate's position and its pull.
    pub fn at(&self, index: usize) -> (f64, f64) {
        let owed = self.problem.sparse.as_ref().map_or(0.0, |of| of.common[index] * self.drift);
        (self.point.position[index], self.point.pull[index] + owed)
    }

    /// As [`Problem::nudge`].
    pub fn nudge(&mut self, index: usize, change: f64) {
        let Some(sparse) = &self.problem.sparse else {
            return self.problem.nudge(self.point, index, change);
        };
        self.point.position[index] += change;
        sparse.rows[index]
            .iter()
            .for_each(|&(at, entry)| self.point.pull[at as usize] -= change * entry);
        self.drift += change * sparse.common[index];
    }
}

impl Drop for Moving<'_> {
    fn drop(&mut self) {
        if let Some(sparse) = &self.problem.sparse {
            add_multiple(&mut self.point.pull, self.drift, &sparse.common);
        }
    }
}

impl Curvature {
    /// Whether `f64` can tell the solution from its neighbours.
    pub fn is_resolvable(self) -> bool {
        self.least * WORST_CONDITION >= self.greatest
    }
}

/// `sums += factor * values`
pub(crate) fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    vectorized!(sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value));
}
