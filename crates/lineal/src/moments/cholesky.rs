//! Cholesky's factor of some moments, and its inverse, grown a column at a time in double-double.

use super::Moments;
use crate::base::{Double, Doubles, parallel};

/// How many projections advance together. Each row of the factor is fetched once for them all.
const TOGETHER: usize = 8;
/// Below this many rows, starting a thread costs more than it saves.
const ROWS_TO_SHARE: usize = 200;

#[derive(Clone, Debug, Default)]
pub(super) struct Cholesky {
    pub rows: Vec<Row>,
    /// For each row, the diagonal entry of the inverse of the moments.
    pub inverse_diagonal: Vec<f64>,
    /// Whether its last rows were found in `f64` from exact moments. Those have no `factor`, each
    /// projection is [refined](Self::refined), and no row can be added.
    pub needs_refining: bool,
}

/// One kept column's row of the factor `L` and of its inverse, from `start` to the diagonal.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub column: usize,
    pub start: usize,
    pub factor: Doubles,
    pub inverse: Doubles,
    /// The column's size in its own units.
    pub length: f64,
}

/// A shifted column against the factor's rows from `start` on.
pub(super) struct Projection {
    pub column: usize,
    pub start: usize,
    /// Its coordinates along the orthonormalised columns.
    pub along: Doubles,
    /// Its coefficients on the shifted columns.
    pub coefficients: Doubles,
    /// The length of what is left, once it is [finished](Cholesky::finish).
    pub left: Double,
}

impl Projection {
    /// With room for the row that it may become, at position `last` or earlier.
    pub fn new(column: usize, start: usize, last: usize) -> Self {
        let [along, coefficients] = [last + 1 - start; 2].map(Doubles::with_capacity);
        Self { column, start, along, coefficients, left: Double::ZERO }
    }
}

impl Cholesky {
    /// Projects some columns on all the rows so far, which is most of the work of adding them.
    pub fn begin(&self, moments: &Moments, columns: &[usize]) -> Vec<Projection> {
        let threads = if self.rows.len() < ROWS_TO_SHARE { 1 } else { moments.threads };
        let placed: Vec<_> = columns.iter().zip(self.rows.len()..).collect();
        let groups: Vec<_> = placed.chunks(TOGETHER).collect();
        let begin = |group: &&[(&usize, usize)]| {
            let mut group: Vec<_> =
                group.iter().map(|&(&of, at)| Projection::new(of, 0, at)).collect();
            self.advance(moments, &mut group);
            group
        };
        parallel::map(threads, &groups, begin).into_iter().flatten().collect()
    }

    /// Takes a projection over the rows that it has not yet met.
    pub fn finish(&self, moments: &Moments, mut projection: Projection) -> Projection {
        if self.needs_refining {
            return self.refined(moments, projection.column);
        }
        self.advance(moments, std::slice::from_mut(&mut projection));
        let Projection { column, ref along, .. } = projection;
        let left = (moments.get(column, column) - along.dot(0, along, 0, along.len())).sqrt();
        Projection { left, ..projection }
    }

    /// The projections must all have the same start, and have come equally far.
    fn advance(&self, moments: &Moments, projections: &mut [Projection]) {
        let (start, done) = (projections[0].start, projections[0].along.len());
        let rows = &self.rows[start..];
        for projection in &mut *projections {
            projection.along.grow(rows.len());
            projection.coefficients.grow(rows.len());
        }
        for (index, row) in rows.iter().enumerate().skip(done) {
            let (first, earlier) = (row.start - start, row.factor.len() - 1);
            for Projection { column, along, coefficients, .. } in &mut *projections {
                let rest =
                    moments.get(*column, row.column) - row.factor.dot(0, along, first, earlier);
                if rest != Double::ZERO {
                    let coordinate = rest * row.inverse.get(earlier);
                    along.set(index, coordinate);
                    coefficients.add_multiple(first, coordinate, &row.inverse);
                }
            }
        }
    }

    /// Adds the row of a column whose projection is finished.
    pub fn push(&mut self, projection: Projection, length: f64) {
        let Projection { column, start, along, coefficients, left } = projection;
        let reciprocal = Double::ONE / left;
        let inverse = coefficients.times(-reciprocal).with(reciprocal);
        self.push_row(Row { column, start, factor: along.with(left), inverse, length });
    }

    pub fn push_row(&mut self, row: Row) {
        self.inverse_diagonal.push(0.0);
        for (total, entry) in self.inverse_diagonal[row.start..].iter_mut().zip(row.inverse.iter())
        {
            *total += entry.0 * entry.0;
        }
        self.rows.push(row);
    }
}
