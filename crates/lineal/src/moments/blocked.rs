//! The last rows of a Cholesky factor, found together in `f64`.
//!
//! The earlier rows are taken out in double-double, so offsets and badly conditioned numbers among
//! those cost no digits. Iterative refinement then gives regressions on exact moments all of theirs.

use std::ops::Range;

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, MatRef, Par, Side};

use super::Moments;
use super::cholesky::{Cholesky, Projection, Row};
use crate::base::{
    Double, Doubles, LARGE_MATRIX, add_scaled, dot, largest_eigenvalue, parallel, vectorized,
};

/// How many columns are projected at once, which bounds their memory.
const BATCH: usize = 128;
/// Each gains 11 digits or more.
const CORRECTIONS: usize = 2;

/// The new columns' coordinates along the earlier rows.
struct Coordinates {
    /// By new column: those that are not zero, each after its row.
    sparse: Vec<Vec<(usize, Double)>>,
    /// By earlier row.
    by_row: Vec<AlongRow>,
}

enum AlongRow {
    /// A block's row meets few of the new columns. Each is given by its position.
    Few(Vec<(usize, Double)>),
    All(Doubles),
}

impl AlongRow {
    fn add_to(&self, sums: &mut Doubles, factor: Double) {
        match self {
            Self::All(all) => sums.add_multiple(0, factor, all),
            Self::Few(few) => {
                let end = few.partition_point(|of| of.0 < sums.len());
                vectorized!(for &(at, value) in &few[..end] {
                    sums.accumulate(at, factor * value);
                });
            }
        }
    }

    fn get(&self, at: usize) -> Double {
        match self {
            Self::All(all) => all.get(at),
            Self::Few(few) => {
                few.binary_search_by_key(&at, |of| of.0).map_or(Double::ZERO, |found| few[found].1)
            }
        }
    }
}

impl Coordinates {
    /// By row of the blocks, the weight on it of some rows of the new columns' inverse factor.
    fn in_blocks(&self, blocked: usize, inverse: &Mat<f64>, rows: Range<usize>) -> Vec<f64> {
        let mut weights = vec![0.0; blocked * rows.len()];
        vectorized!(for (column, coordinates) in self.sparse[..rows.end].iter().enumerate() {
            let entries = &inverse.col_as_slice(column)[rows.clone()];
            for &(row, value) in coordinates.iter().take_while(|of| of.0 < blocked) {
                add_scaled(&mut weights[row * rows.len()..], value.0, entries);
            }
        });
        weights
    }
}

impl Cholesky {
    /// With rows for some more columns, which are in no block, or `None` if they are too near dependence.
    pub fn extended(&self, moments: &Moments, columns: &[usize]) -> Option<Self> {
        let threads = if columns.len() < LARGE_MATRIX { 1 } else { moments.threads };
        let (along, all) = (self.coordinates(moments, columns), Vec::from_iter(0..columns.len()));
        let left = |&a: &usize| {
            let mut left: Doubles =
                columns[..=a].iter().map(|&b| moments.get(columns[a], b)).collect();
            along.sparse[a]
                .iter()
                .for_each(|&(row, value)| along.by_row[row].add_to(&mut left, -value));
            Vec::from_iter(left.iter().map(Double::value))
        };
        let mut matrix = Mat::zeros(columns.len(), columns.len());
        for (a, left) in parallel::map(threads, &all, left).into_iter().enumerate() {
            matrix.col_as_slice_mut(a)[..=a].copy_from_slice(&left);
        }
        let factor = matrix.llt(Side::Upper).ok()?;
        matrix.fill(0.0);
        invert_lower_triangular(matrix.as_mut(), factor.L(), Par::Seq);

        let needs_refining = !moments.is_rounded();
        let row = |at: usize, in_blocks: Vec<f64>| {
            let own = |of: MatRef<'_, f64>| Vec::from_iter(of.row(at).iter().take(at + 1).copied());
            let factor = match needs_refining {
                true => Doubles::default(),
                false => along
                    .by_row
                    .iter()
                    .map(|of| of.get(at))
                    .chain(own(factor.L()).into_iter().map(Double::from))
                    .collect(),
            };
            let (column, inverse) =
                (columns[at], self.inverse_row(&along, own(matrix.as_ref()), &in_blocks));
            Row { column, start: 0, factor, inverse, length: moments.size(column) }
        };
        let mut extended = Self { needs_refining, ..self.clone() };
        let blocked = self.rows.partition_point(|row| moments.block_start(row.column).is_some());
        let rows = |batch: &&[usize]| {
            let weights = &along.in_blocks(blocked, &matrix, batch[0]..batch[0] + batch.len());
            let own =
                |index: usize| weights.iter().skip(index).step_by(batch.len()).copied().collect();
            Vec::from_iter(batch.iter().enumerate().map(|(index, &at)| row(at, own(index))))
        };
        parallel::map(threads, &Vec::from_iter(all.chunks(BATCH / 4)), rows)
            .into_iter()
            .flatten()
            .for_each(|row| extended.push_row(row));
        Some(extended)
    }

    fn coordinates(&self, moments: &Moments, columns: &[usize]) -> Coordinates {
        let (mut sparse, mut by_row) = (Vec::new(), vec![Vec::new(); self.rows.len()]);
        for projection in columns.chunks(BATCH).flat_map(|batch| self.begin(moments, batch)) {
            let filled = Vec::from_iter(
                projection.along.iter().enumerate().filter(|of| of.1 != Double::ZERO),
            );
            filled.iter().for_each(|&(row, value)| by_row[row].push((sparse.len(), value)));
            sparse.push(filled);
        }
        let stored = |(few, row): (Vec<(usize, Double)>, &Row)| {
            if 4 * few.len() < columns.len() && moments.block_start(row.column).is_some() {
                return AlongRow::Few(few);
            }
            let mut all = Doubles::zeros(columns.len());
            few.into_iter().for_each(|(at, value)| all.set(at, value));
            AlongRow::All(all)
        };
        Coordinates { sparse, by_row: by_row.into_iter().zip(&self.rows).map(stored).collect() }
    }

    /// A whole row of the inverse, from its entries for the new columns and their weights on the blocks' rows.
    fn inverse_row(&self, along: &Coordinates, own: Vec<f64>, in_blocks: &[f64]) -> Doubles {
        let mut inverse = Doubles::from([&vec![0.0; self.rows.len()][..], &own].concat());
        for (at, row) in self.rows.iter().enumerate() {
            let weight = match &along.by_row[at] {
                AlongRow::All(all) if at >= in_blocks.len() => {
                    all.dot(0, &inverse, self.rows.len(), own.len())
                }
                _ => in_blocks[at].into(),
            };
            inverse.add_multiple(row.start, -weight, &row.inverse);
        }
        inverse
    }

    /// The largest variance inflation of any combination of the columns, each over its size.
    pub fn worst_inflation(&self, size: impl Fn(usize) -> f64) -> f64 {
        let sizes = Vec::from_iter(self.rows.iter().map(|row| size(row.column)));
        let scaled = |vector: &[f64]| Vec::from_iter(vector.iter().zip(&sizes).map(|(a, b)| a * b));
        largest_eigenvalue(sizes.len(), |vector| {
            let (vector, mut product) = (scaled(vector), vec![0.0; sizes.len()]);
            for Row { start, inverse, .. } in &self.rows {
                let along = dot(inverse.highs(), &vector[*start..], |a, b| a * b);
                vectorized!(add_scaled(&mut product[*start..], along, inverse.highs()));
            }
            scaled(&product)
        })
    }

    /// A column's cross-products with those of the rows.
    pub fn products(&self, moments: &Moments, column: usize) -> Doubles {
        self.rows.iter().map(|row| moments.get(column, row.column)).collect()
    }

    /// Adds the solution of the normal equations for some cross-products, and returns its coordinates.
    fn add_solution(&self, coefficients: &mut Doubles, products: &Doubles) -> Doubles {
        let coordinate = |Row { start, inverse, .. }: &Row| {
            let coordinate = inverse.dot(0, products, *start, inverse.len());
            coefficients.add_multiple(*start, coordinate, inverse);
            coordinate
        };
        self.rows.iter().map(coordinate).collect()
    }

    /// A projection whose coefficients are corrected against the exact moments.
    pub fn refined(&self, moments: &Moments, column: usize) -> Projection {
        let (products, mut coefficients) =
            (self.products(moments, column), Doubles::zeros(self.rows.len()));
        let along = self.add_solution(&mut coefficients, &products);
        let places = Vec::from_iter(self.rows.iter().map(|row| moments.place(row.column)));
        let mut weights = Doubles::zeros(places.iter().max().map_or(0, |last| last + 1));
        for _ in 0..CORRECTIONS {
            places.iter().zip(coefficients.iter()).for_each(|(&place, of)| weights.set(place, of));
            let fitted = moments.times(&weights);
            let gaps =
                products.iter().zip(&places).map(|(product, &place)| product - fitted.get(place));
            self.add_solution(&mut coefficients, &gaps.collect());
        }
        let explained = coefficients.dot(0, &products, 0, products.len());
        let left = (moments.get(column, column) - explained).sqrt();
        Projection { column, start: 0, along, coefficients, left }
    }
}
