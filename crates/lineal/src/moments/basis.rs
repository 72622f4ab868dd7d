//! Exact least squares from the moments: which columns to keep, and regressions on them.

use std::sync::Arc;

use super::Moments;
use super::cholesky::{Cholesky, Projection, Row};
use super::root::{Root, RootRow};
use super::rounding::{ROUNDING, WORST_ERROR};
use crate::base::{Double, Doubles, LARGE_MATRIX, dot, norm};
use crate::design::{CONSTANT, LinearCombination};

/// A column is aliased when what the others leave of it is under this share of the sizes that
/// cancel. Rounded data that is truly dependent leaves under 1e-15, and the hardest honest
/// column known, the tenth power in NIST's Filip, leaves 3e-10.
pub(super) const ALIASED: f64 = 1e-13;
/// A fit is exact when its residuals are no more than the data's own rounding...
const DATA_NOISE: f64 = 1e-15;
/// ...or too small for the moments to resolve.
const MOMENT_NOISE: f64 = 1e-14;

/// An estimate whose term is under this share of those that cancel is the rounding of the sums.
const SUMS_NOISE: f64 = 1e-29;

/// How many columns are projected before any of them is added.
const BATCH: usize = 64;

/// Some columns, less those that earlier ones determine, ready to have others regressed on them.
pub(crate) struct Basis<'m> {
    moments: &'m Moments,
    /// One past the last column offered.
    width: usize,
    cholesky: Arc<Cholesky>,
    pub aliases: Vec<Alias>,
}

/// A [`Basis`] apart from its moments, so that it can be kept beside them.
#[derive(Clone, Debug)]
pub(crate) struct Factored(usize, Arc<Cholesky>, Vec<Alias>);

impl Factored {
    pub fn of<'m>(&self, moments: &'m Moments) -> Basis<'m> {
        let Self(width, cholesky, aliases) = self.clone();
        Basis { moments, width, cholesky, aliases }
    }
}

impl From<Basis<'_>> for Factored {
    fn from(basis: Basis<'_>) -> Self {
        Self(basis.width, basis.cholesky, basis.aliases)
    }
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

impl Alias {
    /// The change to the coefficients that leaves every fitted value as it is.
    pub fn direction(&self) -> Vec<(usize, f64)> {
        [&self.relation[..], &[(self.column, -1.0)]].concat()
    }
}

/// One column regressed on a basis.
#[derive(Clone, Debug)]
pub(crate) struct Regression {
    /// By column; zero for one that is not in the basis.
    pub estimates: Vec<f64>,
    /// The same fit, in the form that evaluates accurately.
    pub line: LinearCombination,
    /// The root of the residual sum of squares: zero if the fit is exact.
    pub residual: Double,
    pub is_exact: bool,
}

impl<'m> Basis<'m> {
    /// Of dependent columns, the one left out is a named reference level, or else the last.
    pub fn new(moments: &'m Moments, columns: impl IntoIterator<Item = usize>) -> Self {
        let mut columns: Vec<usize> = columns.into_iter().collect();
        columns.sort_by_key(|&column| moments.place(column));
        let width = columns.iter().max().map_or(1, |last| last + 1);
        let mut displaced = Vec::new();
        loop {
            let mut basis = Self { moments, width, cholesky: Arc::default(), aliases: Vec::new() };
            basis.offer_all(&columns);
            // Blocks are factored first, so a relation may show at a column that is not its last.
            let order = |column: usize| (moments.references.binary_search(&column).is_ok(), column);
            let last =
                |alias: &Alias| alias.relation.iter().map(|&(column, _)| order(column)).max();
            let later =
                basis.aliases.iter().filter_map(|of| last(of).filter(|&at| at > order(of.column)));
            let before = displaced.len();
            displaced.extend(later.map(|(_, column)| column));
            if displaced.len() == before {
                displaced.sort_unstable();
                displaced.dedup();
                let aliases: Vec<Alias> =
                    displaced.iter().map(|&column| basis.alias(&basis.project(column))).collect();
                basis.aliases.extend(aliases);
                basis.aliases.sort_by_key(|alias| alias.column);
                return basis;
            }
            columns.retain(|column| !displaced[before..].contains(column));
        }
    }

    /// All of the columns, by a factor that was found in another way, unless one is aliased.
    pub(super) fn of_factor(moments: &'m Moments, cholesky: Cholesky) -> Option<Self> {
        let rows = &cholesky.rows;
        let sizes =
            Vec::from_iter(rows.iter().map(|of| of.length * moments.shifts[of.column].scale));
        // A row of the inverse holds the coefficients that cancel, over the length that is left.
        let is_kept = |row: &Row| {
            ALIASED * dot(row.inverse.highs(), &sizes[row.start..], |a, b| a.abs() * b) < 1.0
        };
        let (width, are_kept) =
            (rows.last().map_or(1, |last| last.column + 1), rows.iter().all(is_kept));
        are_kept.then(|| Self { moments, width, cholesky: cholesky.into(), aliases: Vec::new() })
    }

    /// The same factor, for other moments that agree with these on its columns.
    pub fn on<'n>(&self, moments: &'n Moments) -> Basis<'n> {
        Basis {
            moments,
            width: self.width,
            cholesky: self.cholesky.clone(),
            aliases: self.aliases.clone(),
        }
    }

    pub fn rank(&self) -> usize {
        self.cholesky.rows.len()
    }

    /// The columns that were kept, in the order of the whitened coordinates.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.cholesky.rows.iter().map(|row| row.column)
    }

    /// The log of the determinant of the kept columns' shifted moments.
    pub fn log_determinant(&self) -> f64 {
        let diagonal = self.cholesky.rows.iter().map(|row| row.inverse.get(row.inverse.len() - 1));
        diagonal.map(|entry| -2.0 * entry.value().ln()).sum()
    }

    fn has_constant(&self) -> bool {
        self.columns().any(|column| column == CONSTANT)
    }

    fn offer_all(&mut self, columns: &[usize]) {
        let moments = self.moments;
        let blocked = columns.partition_point(|&column| moments.block_start(column).is_some());
        for &column in &columns[..blocked] {
            let first = moments.block_start(column).unwrap_or(0);
            let start = self.cholesky.rows.partition_point(|row| moments.place(row.column) < first);
            self.offer(Projection::new(column, start, self.rank()));
        }
        let is_level = |&column: &usize| {
            moments.is_level[column] && moments.get(column, column) != Double::ZERO
        };
        let (levels, others): (Vec<usize>, Vec<usize>) =
            columns[blocked..].iter().copied().partition(is_level);
        match self.with_levels(&others, &levels) {
            Some(basis) => *self = basis,
            None => self.offer_each(&columns[blocked..]),
        }
    }

    fn offer_each(&mut self, columns: &[usize]) {
        for batch in columns.chunks(BATCH) {
            for projection in self.cholesky.begin(self.moments, batch) {
                self.offer(projection);
            }
        }
    }

    /// With the other columns and then many levels, if `f64` gives those levels' errors 11 digits.
    fn with_levels(&self, others: &[usize], levels: &[usize]) -> Option<Self> {
        if levels.len() < LARGE_MATRIX.max(4 * others.len()) {
            return None;
        }
        let (cholesky, aliases) = (self.cholesky.clone(), self.aliases.clone());
        let (moments, mut exact) = (self.moments, Self { cholesky, aliases, ..*self });
        exact.offer_each(others);
        let cholesky = exact.cholesky.extended(moments, levels)?;
        let mut sizes = vec![0.0; self.width];
        levels.iter().for_each(|&level| sizes[level] = moments.get(level, level).value().sqrt());
        let inflation = cholesky.worst_inflation(|column| sizes[column]);
        let basis =
            Self::of_factor(moments, cholesky).filter(|_| ROUNDING * inflation <= WORST_ERROR)?;
        Some(Self { cholesky: basis.cholesky, ..exact })
    }

    fn offer(&mut self, projection: Projection) {
        let (column, projection) =
            (projection.column, self.cholesky.finish(self.moments, projection));
        match self.is_determined(&projection) {
            true => self.aliases.push(self.alias(&projection)),
            false => Arc::make_mut(&mut self.cholesky).push(projection, self.moments.size(column)),
        }
    }

    fn project(&self, column: usize) -> Projection {
        self.cholesky.finish(self.moments, Projection::new(column, 0, self.rank()))
    }

    fn is_determined(&self, projection: &Projection) -> bool {
        self.left(projection).value() <= ALIASED * self.size(projection)
    }

    /// The length of what is left, in the column's own units.
    fn left(&self, projection: &Projection) -> Double {
        projection.left * self.moments.shifts[projection.column].scale.recip()
    }

    /// Each row with its coefficient, in the columns' own units but from their shifted origins.
    fn unscaled<'a>(&'a self, of: &'a Projection) -> impl Iterator<Item = (&'a Row, Double)> {
        let shifts = &self.moments.shifts;
        let rows = self.cholesky.rows[of.start..].iter().zip(of.coefficients.iter());
        rows.map(move |(row, value)| {
            let factor = shifts[row.column].scale / shifts[of.column].scale;
            (row, Double(value.0 * factor, value.1 * factor))
        })
    }

    /// The sum of the lengths of the terms that cancel in what is left.
    fn size(&self, projection: &Projection) -> f64 {
        self.moments.size(projection.column)
            + self.unscaled(projection).map(|(row, value)| value.0.abs() * row.length).sum::<f64>()
    }

    /// The fitted value where each column equals `at`.
    fn level(&self, projection: &Projection, at: impl Fn(usize) -> f64) -> f64 {
        let shifts = &self.moments.shifts;
        let term = |(row, value): (&Row, Double)| match row.column {
            CONSTANT => value,
            other => value * Double::sum(at(other), -shifts[other].origin),
        };
        (self.unscaled(projection).map(term).sum::<Double>() + shifts[projection.column].origin)
            .value()
    }

    fn estimates<'a>(&'a self, projection: &'a Projection) -> impl Iterator<Item = (&'a Row, f64)> {
        let intercept = self.level(projection, |_| 0.0);
        self.unscaled(projection).map(move |(row, value)| {
            (row, if row.column == CONSTANT { intercept } else { value.value() })
        })
    }

    fn alias(&self, projection: &Projection) -> Alias {
        let size = self.size(projection);
        let shifts = &self.moments.shifts;
        // A column takes part if the relation would fail without it.
        let takes_part = |((row, estimate), inverse): &((&Row, f64), &f64)| {
            let own_length = inverse.sqrt().recip() / shifts[row.column].scale;
            estimate.abs() * own_length > ALIASED * size
                || estimate.abs() * row.length > 1e-6 * size
        };
        let inverses = &self.cholesky.inverse_diagonal[projection.start..];
        let terms = self.estimates(projection).zip(inverses).filter(takes_part);
        let mut relation: Vec<_> =
            terms.map(|((row, estimate), _)| (row.column, estimate)).collect();
        relation.sort_by_key(|&(column, _)| column);
        Alias { column: projection.column, relation, size: size / self.moments.length(CONSTANT) }
    }

    /// The relation by which the basis determines a column, if it does.
    pub fn determines(&self, column: usize) -> Option<Alias> {
        let projection = self.project(column);
        self.is_determined(&projection).then(|| self.alias(&projection))
    }

    /// The combination of the columns that is 1 in every row, if there is one. Without an
    /// intercept, a factor's indicators may be that.
    pub fn constant(&self) -> Option<Vec<(usize, f64)>> {
        match self.has_constant() {
            true => Some(vec![(CONSTANT, 1.0)]),
            false => self.determines(CONSTANT).map(|alias| alias.relation),
        }
    }

    /// A shifted column's coordinates along the orthonormalised basis.
    pub fn coordinates(&self, column: usize) -> Doubles {
        self.project(column).along
    }

    /// The cross-products of what it leaves of some shifted columns, by their positions in the list.
    pub fn partialled<'a>(&'a self, columns: &'a [usize]) -> impl Fn(usize, usize) -> Double {
        let halves = |&column: &usize| match (self.project(column), self.cholesky.needs_refining) {
            (of, true) => (of.coefficients, Some(self.cholesky.products(self.moments, column))),
            (of, false) => (of.along, None),
        };
        let halves = Vec::from_iter(columns.iter().map(halves));
        move |a, b| {
            let right = halves[b].1.as_ref().unwrap_or(&halves[b].0);
            self.moments.get(columns[a], columns[b]) - halves[a].0.dot(0, right, 0, self.rank())
        }
    }

    /// The origin from which lines on this basis are measured.
    fn origin(&self) -> Vec<f64> {
        if self.has_constant() { self.moments.center(self.width) } else { vec![0.0; self.width] }
    }

    pub fn regress(&self, column: usize) -> Regression {
        let projection = self.project(column);
        let summed_length = |column| self.moments.get(column, column).value().sqrt();
        let terms = self.columns().zip(projection.coefficients.iter());
        let summed = terms.map(|(other, value)| value.0.abs() * summed_length(other));
        // The size of values near the largest double overflows.
        let data_noise = DATA_NOISE * self.size(&projection).min(f64::MAX);
        let is_exact = projection.left.value()
            <= MOMENT_NOISE * (summed_length(column) + summed.sum::<f64>())
            || self.left(&projection).value() <= data_noise
            || self.rank() as u64 >= self.moments.n;

        let (mut estimates, sums_noise) =
            (vec![0.0; self.width], SUMS_NOISE / DATA_NOISE * data_noise);
        for (row, estimate) in self.estimates(&projection) {
            let is_noise =
                estimate.abs() * row.length <= if is_exact { data_noise } else { sums_noise };
            estimates[row.column] = if is_noise { 0.0 } else { estimate };
        }
        let mut line = LinearCombination { origin: self.origin(), slopes: estimates.clone() };
        if self.has_constant() {
            let level = self.level(&projection, |column| line.origin[column]);
            let is_noise = level.abs() * self.moments.length(CONSTANT) <= sums_noise;
            line.slopes[CONSTANT] = if is_noise { 0.0 } else { level };
        }
        let residual = if is_exact { Double::ZERO } else { self.left(&projection) };
        Regression { estimates, line, residual, is_exact }
    }

    /// One row of `L⁻¹` in the columns' own units, for values measured from `origin`.
    fn inverse_row(&self, row: &Row, origin: &[f64]) -> Vec<f64> {
        let entry = |(at, entry): (usize, Double)| match self.cholesky.rows[at].column {
            CONSTANT => self.constant_entry(row, at, origin),
            column => entry.value() * self.moments.shifts[column].scale,
        };
        (row.start..).zip(row.inverse.iter()).map(entry).collect()
    }

    /// Such a row's entry at the constant's position, which takes up the move to `origin`.
    fn constant_entry(&self, row: &Row, position: usize, origin: &[f64]) -> f64 {
        let shifts = &self.moments.shifts;
        let columns =
            self.cholesky.rows[row.start..][..row.inverse.len()].iter().map(|of| of.column);
        let moved = columns.enumerate().filter(|&(_, of)| origin[of] != shifts[of].origin);
        let moved = moved.map(|(at, of)| {
            row.inverse.get(at) * shifts[of].scale * Double::sum(origin[of], -shifts[of].origin)
        });
        let own = row.inverse.get(position - row.start) * shifts[CONSTANT].scale;
        (own + moved.sum::<Double>()).value()
    }

    /// `L⁻¹`: it turns a row into coordinates whose squares sum to the row's leverage, and it is
    /// the root of the estimates' covariance when the errors have unit variance.
    pub fn whitener(&self) -> Root {
        let origin = self.origin();
        let row = |row: &Row| RootRow { start: row.start, entries: self.inverse_row(row, &origin) };
        let rows = self.cholesky.rows.iter().map(row).collect();
        let blocked =
            self.columns().take_while(|&column| self.moments.block_start(column).is_some()).count();
        Root { columns: self.columns().collect(), origin, blocked, rows }
    }

    /// By column, each estimate's standard error when the errors have unit variance.
    pub fn unit_errors(&self) -> Vec<f64> {
        let mut errors = vec![0.0; self.width];
        for (index, (row, inverse)) in
            self.cholesky.rows.iter().zip(&self.cholesky.inverse_diagonal).enumerate()
        {
            errors[row.column] = inverse.sqrt() * self.moments.shifts[row.column].scale;
            if row.column == CONSTANT {
                let zero = vec![0.0; self.width];
                let entry = |row: &Row| self.constant_entry(row, index, &zero);
                errors[CONSTANT] =
                    norm(&self.cholesky.rows[index..].iter().map(entry).collect::<Vec<_>>());
            }
        }
        errors
    }
}
