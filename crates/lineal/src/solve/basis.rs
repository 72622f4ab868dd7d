//! Exact least squares: Cholesky's factorisation of the moments, in double-double.

use super::root::{Root, RootRow};
use crate::design::{CONSTANT, Line};
use crate::moments::Moments;
use crate::numeric::{Double, Doubles, norm};

/// A column is aliased when what the others leave of it is under this share of the sizes that
/// cancel. Rounded data that is truly dependent leaves under 1e-15, and the hardest honest
/// column known, the tenth power in NIST's Filip, leaves 3e-10.
const ALIASED: f64 = 1e-13;
/// A fit is exact when its residuals are no more than the data's own rounding...
const DATA_NOISE: f64 = 1e-15;
/// ...or too small for the moments to resolve.
const MOMENT_NOISE: f64 = 1e-14;

/// Some columns, less those that earlier ones determine, ready to have others regressed on them.
pub(crate) struct Basis<'m> {
    moments: &'m Moments,
    /// One past the last column offered.
    width: usize,
    rows: Vec<Row>,
    /// For each row, the diagonal entry of the inverse of the moments.
    inverse_diagonal: Vec<f64>,
    pub aliases: Vec<Alias>,
}

/// One kept column's row of the factor `L` and of its inverse, from `start` to the diagonal.
struct Row {
    column: usize,
    start: usize,
    factor: Doubles,
    inverse: Doubles,
    /// The column's size in its own units.
    length: f64,
}

/// A column that is a combination of earlier ones.
#[derive(Clone, Debug)]
pub(crate) struct Alias {
    pub column: usize,
    /// The columns that it is made of, with their coefficients. Empty if it is all zeros.
    pub relation: Vec<(usize, f64)>,
    /// The root mean square of the relation's terms.
    pub size: f64,
}

/// One column regressed on a basis.
#[derive(Clone, Debug)]
pub(crate) struct Regression {
    /// By column; zero for one that is not in the basis.
    pub estimates: Vec<f64>,
    /// The same fit, in the form that evaluates accurately.
    pub line: Line,
    /// The root of the residual sum of squares: zero if the fit is exact.
    pub residual: Double,
    pub is_exact: bool,
}

/// A column against the basis's rows from `start` on.
struct Projection {
    start: usize,
    /// Its coordinates along the orthonormalised columns.
    along: Doubles,
    /// Its coefficients on the shifted columns.
    coefficients: Doubles,
    /// The length of what is left, shifted.
    left: Double,
}

impl<'m> Basis<'m> {
    /// Of dependent columns, the last in the design's order is the one left out.
    pub fn new(moments: &'m Moments, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut columns: Vec<usize> = columns.into_iter().collect();
        columns.sort_by_key(|&column| moments.place(column));
        let width = columns.iter().max().map_or(1, |last| last + 1);
        let mut displaced = Vec::new();
        loop {
            let mut basis = Self {
                moments,
                width,
                rows: Vec::new(),
                inverse_diagonal: Vec::new(),
                aliases: Vec::new(),
            };
            columns.iter().for_each(|&column| basis.offer(column));
            // Blocks are factored first, so a relation may show at a column that is not its last.
            let later = basis.aliases.iter().filter_map(|alias| {
                alias
                    .relation
                    .iter()
                    .map(|&(column, _)| column)
                    .max()
                    .filter(|&last| last > alias.column)
            });
            let before = displaced.len();
            displaced.extend(later);
            if displaced.len() == before {
                displaced.sort_unstable();
                displaced.dedup();
                let aliases: Vec<Alias> = displaced
                    .iter()
                    .map(|&column| basis.alias(column, &basis.project(column, 0)))
                    .collect();
                basis.aliases.extend(aliases);
                basis.aliases.sort_by_key(|alias| alias.column);
                return basis;
            }
            columns.retain(|column| !displaced[before..].contains(column));
        }
    }

    pub fn rank(&self) -> usize {
        self.rows.len()
    }

    /// The columns that were kept, in the order of the whitened coordinates.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().map(|row| row.column)
    }

    /// The log of the determinant of the kept columns' shifted moments.
    pub fn log_determinant(&self) -> f64 {
        self.rows.iter().map(|row| 2.0 * row.factor.get(row.factor.len() - 1).value().ln()).sum()
    }

    fn has_constant(&self) -> bool {
        self.columns().any(|column| column == CONSTANT)
    }

    fn offer(&mut self, column: usize) {
        let moments = self.moments;
        let first_place = moments.block_start(column).unwrap_or(0);
        let start = self.rows.partition_point(|row| moments.place(row.column) < first_place);
        let projection = self.project(column, start);
        if self.left(column, &projection).value() <= ALIASED * self.size(column, &projection) {
            return self.aliases.push(self.alias(column, &projection));
        }
        let Projection { along, coefficients, left, .. } = projection;
        let reciprocal = Double::ONE / left;
        let inverse: Doubles =
            coefficients.iter().map(|value| -value * reciprocal).chain([reciprocal]).collect();
        self.inverse_diagonal.push(0.0);
        for (total, entry) in self.inverse_diagonal[start..].iter_mut().zip(inverse.iter()) {
            *total += entry.0 * entry.0;
        }
        let factor = along.iter().chain([left]).collect();
        self.rows.push(Row { column, start, factor, inverse, length: moments.size(column) });
    }

    fn project(&self, column: usize, start: usize) -> Projection {
        let rows = &self.rows[start..];
        let (mut along, mut coefficients) =
            (Doubles::zeros(rows.len()), Doubles::zeros(rows.len()));
        for (index, row) in rows.iter().enumerate() {
            let (first, earlier) = (row.start - start, row.factor.len() - 1);
            let rest =
                self.moments.get(column, row.column) - row.factor.dot(0, &along, first, earlier);
            if rest != Double::ZERO {
                let coordinate = rest * row.inverse.get(earlier);
                along.set(index, coordinate);
                coefficients.add_multiple(first, coordinate, &row.inverse);
            }
        }
        let left = (self.moments.get(column, column) - along.dot(0, &along, 0, rows.len())).sqrt();
        Projection { start, along, coefficients, left }
    }

    /// The length of what is left, in the column's own units.
    fn left(&self, column: usize, projection: &Projection) -> Double {
        projection.left * self.moments.shifts[column].scale.recip()
    }

    /// Each row with its coefficient, in the columns' own units but from their shifted origins.
    fn unscaled<'a>(
        &'a self,
        column: usize,
        projection: &'a Projection,
    ) -> impl Iterator<Item = (&'a Row, Double)> {
        let shifts = &self.moments.shifts;
        let rows = self.rows[projection.start..].iter().zip(projection.coefficients.iter());
        rows.map(move |(row, value)| {
            let factor = shifts[row.column].scale / shifts[column].scale;
            (row, Double(value.0 * factor, value.1 * factor))
        })
    }

    /// The sum of the lengths of the terms that cancel in what is left.
    fn size(&self, column: usize, projection: &Projection) -> f64 {
        self.moments.size(column)
            + self
                .unscaled(column, projection)
                .map(|(row, value)| value.0.abs() * row.length)
                .sum::<f64>()
    }

    /// The fitted value where each column equals `at`.
    fn level(&self, column: usize, projection: &Projection, at: impl Fn(usize) -> f64) -> f64 {
        let shifts = &self.moments.shifts;
        let term = |(row, value): (&Row, Double)| match row.column {
            CONSTANT => value,
            other => value * Double::sum(at(other), -shifts[other].origin),
        };
        (self.unscaled(column, projection).map(term).sum::<Double>() + shifts[column].origin)
            .value()
    }

    fn estimates(
        &self,
        column: usize,
        projection: &Projection,
    ) -> impl Iterator<Item = (&Row, f64)> {
        let intercept = self.level(column, projection, |_| 0.0);
        let estimates = self
            .unscaled(column, projection)
            .map(|(row, value)| (row.column, value.value()))
            .collect::<Vec<_>>();
        let estimates = estimates
            .into_iter()
            .map(move |(column, value)| if column == CONSTANT { intercept } else { value });
        self.rows[projection.start..].iter().zip(estimates)
    }

    fn alias(&self, column: usize, projection: &Projection) -> Alias {
        let size = self.size(column, projection);
        let shifts = &self.moments.shifts;
        // A column takes part if the relation would fail without it.
        let takes_part = |((row, estimate), inverse): &((&Row, f64), &f64)| {
            let own_length = inverse.sqrt().recip() / shifts[row.column].scale;
            estimate.abs() * own_length > ALIASED * size
                || estimate.abs() * row.length > 1e-6 * size
        };
        let terms = self
            .estimates(column, projection)
            .zip(&self.inverse_diagonal[projection.start..])
            .filter(takes_part);
        let mut relation: Vec<_> =
            terms.map(|((row, estimate), _)| (row.column, estimate)).collect();
        relation.sort_by_key(|&(column, _)| column);
        Alias { column, relation, size: size / self.moments.length(CONSTANT) }
    }

    /// The relation by which the basis determines a column, if it does.
    pub fn determines(&self, column: usize) -> Option<Alias> {
        let projection = self.project(column, 0);
        (self.left(column, &projection).value() <= ALIASED * self.size(column, &projection))
            .then(|| self.alias(column, &projection))
    }

    /// A shifted column's coordinates along the orthonormalised basis.
    pub fn coordinates(&self, column: usize) -> Doubles {
        self.project(column, 0).along
    }

    /// The origin from which lines on this basis are measured.
    fn origin(&self) -> Vec<f64> {
        if self.has_constant() { self.moments.center(self.width) } else { vec![0.0; self.width] }
    }

    pub fn regress(&self, column: usize) -> Regression {
        let projection = self.project(column, 0);
        let summed_length = |column| self.moments.get(column, column).value().sqrt();
        let summed = self
            .columns()
            .zip(projection.coefficients.iter())
            .map(|(other, value)| value.0.abs() * summed_length(other));
        let data_noise = DATA_NOISE * self.size(column, &projection);
        let is_exact = projection.left.value()
            <= MOMENT_NOISE * (summed_length(column) + summed.sum::<f64>())
            || self.left(column, &projection).value() <= data_noise
            || self.rank() as u64 >= self.moments.n;

        let mut estimates = vec![0.0; self.width];
        for (row, estimate) in self.estimates(column, &projection) {
            let is_noise = is_exact && estimate.abs() * row.length <= data_noise;
            estimates[row.column] = if is_noise { 0.0 } else { estimate };
        }
        let mut line = Line { origin: self.origin(), slopes: estimates.clone() };
        if self.has_constant() {
            line.slopes[CONSTANT] = self.level(column, &projection, |column| line.origin[column]);
        }
        let residual = if is_exact { Double::ZERO } else { self.left(column, &projection) };
        Regression { estimates, line, residual, is_exact }
    }

    /// One row of `L⁻¹` in the columns' own units, for values measured from `origin`.
    fn inverse_row(&self, row: &Row, origin: &[f64]) -> Vec<f64> {
        let shifts = &self.moments.shifts;
        let columns =
            || self.rows[row.start..].iter().map(|other| other.column).zip(row.inverse.iter());
        let moved = |(column, entry): (usize, Double)| {
            entry * shifts[column].scale * Double::sum(origin[column], -shifts[column].origin)
        };
        let entry = |(column, entry): (usize, Double)| match column {
            CONSTANT => {
                (entry * shifts[column].scale + columns().map(moved).sum::<Double>()).value()
            }
            _ => entry.value() * shifts[column].scale,
        };
        columns().map(entry).collect()
    }

    /// `L⁻¹`: it turns a row into coordinates whose squares sum to the row's leverage, and it is
    /// the root of the estimates' covariance when the errors have unit variance.
    pub fn whitener(&self) -> Root {
        let origin = self.origin();
        let rows = self
            .rows
            .iter()
            .map(|row| RootRow { start: row.start, entries: self.inverse_row(row, &origin) })
            .collect();
        let blocked =
            self.columns().take_while(|&column| self.moments.block_start(column).is_some()).count();
        Root { columns: self.columns().collect(), origin, blocked, rows }
    }

    /// By column, each estimate's standard error when the errors have unit variance.
    pub fn unit_errors(&self) -> Vec<f64> {
        let mut errors = vec![0.0; self.width];
        for (index, (row, inverse)) in self.rows.iter().zip(&self.inverse_diagonal).enumerate() {
            errors[row.column] = inverse.sqrt() * self.moments.shifts[row.column].scale;
            if row.column == CONSTANT {
                let zero = vec![0.0; self.width];
                let entry = |row: &Row| self.inverse_row(row, &zero)[index - row.start];
                errors[CONSTANT] = norm(&self.rows[index..].iter().map(entry).collect::<Vec<_>>());
            }
        }
        errors
    }
}
