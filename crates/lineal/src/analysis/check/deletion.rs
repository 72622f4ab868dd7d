//! Least squares with some rows deleted, kept up to date by Sherman and Morrison's formula.

use faer::Mat;

use super::suspects::Point;
use crate::base::{Symmetric, add_scaled, dot, product};

fn inner(a: &[f64], b: &[f64]) -> f64 {
    dot(a, b, |a, b| a * b)
}

/// What a fit without the deleted rows makes of each of some rows.
pub(super) struct Deletion {
    rows: Vec<Row>,
    /// The inverse of the cross-products of the rows that are left.
    inverse: Symmetric,
    squares: f64,
    /// Less than this is the rounding of what has been subtracted.
    least_squares: f64,
    pub df: f64,
}

struct Row {
    coordinates: Vec<f64>,
    residual: f64,
    /// Its leverage, or if it is deleted, the variance of its prediction.
    leverage: f64,
    /// What the above were multiplied by, to stand in for leverage that the coordinates lack.
    scale: f64,
    is_deleted: bool,
}

impl Row {
    fn new(point: &Point) -> Self {
        let shared = inner(&point.coordinates, &point.coordinates);
        let rest = 1.0 - (point.leverage - shared).max(0.0);
        let scale = if rest > 1e-9 { rest.sqrt().recip() } else { 0.0 };
        Self {
            coordinates: point.coordinates.iter().map(|value| value * scale).collect(),
            residual: point.residual * scale,
            leverage: shared * scale * scale,
            scale,
            is_deleted: false,
        }
    }

    /// The variance of its residual.
    fn variance(&self) -> f64 {
        if self.is_deleted { 1.0 + self.leverage } else { 1.0 - self.leverage }
    }
}

impl Deletion {
    /// For some rows of a fit that has `df` degrees of freedom.
    pub fn of_fit(points: &[&Point], df: f64) -> Self {
        let width = points.first().map_or(0, |point| point.coordinates.len());
        let inverse = Symmetric::from_fn(width, |a, b| f64::from(a == b));
        let rows = points.iter().map(|point| Row::new(point)).collect();
        Self { rows, inverse, squares: df, least_squares: 1e-14 * df, df }
    }

    /// For a fit to these rows alone.
    pub fn of_sample(points: &[&Point]) -> Self {
        let mut rows: Vec<Row> = points.iter().map(|point| Row::new(point)).collect();
        let width = rows.first().map_or(0, |row| row.coordinates.len());
        let x = Mat::from_fn(width, rows.len(), |column, row| rows[row].coordinates[column]);
        let mut inverse = Symmetric::from(&product(x.as_ref(), x.transpose()));
        let rank = width - inverse.invert(1e-14).len();
        let mut sums = vec![0.0; width];
        rows.iter().for_each(|row| add_scaled(&mut sums, row.residual, &row.coordinates));
        let step = times(&inverse, &sums);
        for row in &mut rows {
            row.residual -= inner(&row.coordinates, &step);
            row.leverage = inner(&row.coordinates, &times(&inverse, &row.coordinates));
        }
        let squares = rows.iter().map(|row| row.residual.powi(2)).sum();
        let df = rows.len() as f64 - rank as f64;
        Self { rows, inverse, squares, least_squares: 1e-14 * squares, df }
    }

    pub fn sigma(&self) -> f64 {
        (self.squares.max(self.least_squares) / self.df).sqrt()
    }

    /// The rows that are deleted, or those that are not.
    pub fn rows(&self, are_deleted: bool) -> impl Iterator<Item = usize> + Clone {
        (0..self.rows.len()).filter(move |&row| self.rows[row].is_deleted == are_deleted)
    }

    /// A row's residual over its standard deviation, if the errors' were 1. It is zero for a row
    /// that the others cannot predict.
    pub fn standardized(&self, row: usize) -> f64 {
        let row = &self.rows[row];
        if row.variance() > 1e-9 { row.residual / row.variance().sqrt() } else { 0.0 }
    }

    /// How far a deleted row lies from the others' line.
    pub fn miss(&self, row: usize) -> f64 {
        self.rows[row].residual * self.rows[row].scale
    }

    /// Deletes a row, or restores it. One that the others cannot predict stays.
    pub fn toggle(&mut self, at: usize) {
        let (own, variance) = (&self.rows[at], self.rows[at].variance());
        if variance <= 1e-9 {
            return;
        }
        let sign = if own.is_deleted { -1.0 } else { 1.0 };
        let (lever, residual, factor) =
            (times(&self.inverse, &own.coordinates), own.residual, sign / variance);
        for row in &mut self.rows {
            let shared = inner(&row.coordinates, &lever);
            row.residual += factor * shared * residual;
            row.leverage += factor * shared * shared;
        }
        for (row, entry) in self.inverse.entries.chunks_mut(lever.len().max(1)).zip(&lever) {
            add_scaled(row, factor * entry, &lever);
        }
        self.squares -= factor * residual * residual;
        self.df -= sign;
        self.rows[at].is_deleted ^= true;
    }
}

fn times(matrix: &Symmetric, vector: &[f64]) -> Vec<f64> {
    (0..matrix.size).map(|row| inner(matrix.row(row), vector)).collect()
}
