//! Linear functions of a design's columns.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Block, CONSTANT, Design};
use crate::base::{BLOCK_ROWS, Shift, dot, vectorized};

/// `Σ slopes[j] * (x[j] - origin[j])` over a design's first columns.
///
/// Measuring from an origin near the mean keeps the digits of columns such as timestamps. The
/// constant, and any column with a level, has origin zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LinearCombination {
    pub origin: Vec<f64>,
    pub slopes: Vec<f64>,
}

impl LinearCombination {
    /// From a table of effects on `width` columns after the constant, those on this combination.
    pub fn of_effects(&self, table: &[f64], width: usize) -> Vec<f64> {
        let combined = |row: &[f64]| row.iter().zip(&self.slopes[1..]).map(|(a, b)| a * b).sum();
        table.chunks_exact(width).map(combined).collect()
    }

    /// The line with these ordinary coefficients.
    pub fn through_zero(slopes: Vec<f64>) -> Self {
        Self { origin: vec![0.0; slopes.len()], slopes }
    }

    /// The line whose values are one column's.
    pub fn of_column(column: usize) -> Self {
        Self::default().subtracted_from(column)
    }

    /// A column less this line: its residuals.
    pub fn subtracted_from(&self, column: usize) -> Self {
        let slopes = self.slopes.iter().map(|slope| -slope).collect();
        let mut line = Self { origin: self.origin.clone(), slopes };
        let width = line.slopes.len().max(column + 1);
        line.origin.resize(width, 0.0);
        line.slopes.resize(width, 0.0);
        line.slopes[CONSTANT] += line.origin[column];
        line.slopes[column] += 1.0;
        line
    }

    /// The same function from another origin, whose columns must be all that it then uses, with
    /// each of the `replaced` columns written as one of `lines`.
    pub fn replacing(&self, replaced: Range<usize>, lines: &[Self], origin: &[f64]) -> Self {
        let mut result = Self { origin: origin.to_vec(), slopes: vec![0.0; origin.len()] };
        let mut add = |column: usize, slope: f64, from: f64| {
            if slope != 0.0 {
                result.slopes[column] += slope;
                result.slopes[CONSTANT] += slope * (origin[column] - from);
            }
        };
        for (column, (&slope, &from)) in self.slopes.iter().zip(&self.origin).enumerate() {
            if !replaced.contains(&column) {
                add(column, slope, from);
                continue;
            }
            let line = &lines[column - replaced.start];
            add(CONSTANT, slope * (line.slopes[CONSTANT] - from), 0.0);
            (1..line.slopes.len())
                .for_each(|inner| add(inner, slope * line.slopes[inner], line.origin[inner]));
        }
        result
    }

    /// This line plus a multiple of another, from this one's origin.
    pub fn plus(&self, times: f64, other: &Self) -> Self {
        let mut sum = self.clone();
        for (column, (slope, origin)) in other.slopes.iter().zip(&other.origin).enumerate() {
            sum.slopes[column] += times * slope;
            sum.slopes[CONSTANT] += times * slope * (self.origin[column] - origin);
        }
        sum
    }

    /// Zero everywhere, from the same origin.
    pub fn zeroed(&self) -> Self {
        Self { origin: self.origin.clone(), slopes: vec![0.0; self.slopes.len()] }
    }

    /// The ordinary coefficients, whose origin is zero.
    pub fn coefficients(&self) -> Vec<f64> {
        Self::through_zero(vec![0.0; self.slopes.len()]).plus(1.0, self).slopes
    }

    /// Its value for each row of a block.
    pub fn evaluate(&self, design: &Design, block: &Block<'_>, out: &mut [f64]) {
        self.sum(design, block, out, |term| term);
    }

    /// The same with the design's offset added.
    pub fn predict(&self, design: &Design, block: &Block<'_>, out: &mut [f64]) {
        self.evaluate(design, block, out);
        let offsets = design.offset.map_or(&[][..], |offset| block.numbers[offset]);
        out.iter_mut().zip(offsets).for_each(|(value, offset)| *value += offset);
    }

    /// The sum of the sizes of its terms, against which its value's rounding is judged.
    pub fn size(&self, design: &Design, block: &Block<'_>, out: &mut [f64]) {
        self.sum(design, block, out, f64::abs);
    }

    fn sum(&self, design: &Design, block: &Block<'_>, out: &mut [f64], each: impl Fn(f64) -> f64) {
        let out = &mut out[..block.len()];
        out.fill(0.0);
        vectorized!(for (column, number) in
            design.dense_columns(self.slopes.len()).filter(|&(column, _)| column != CONSTANT)
        {
            let (slope, origin) = (self.slopes[column], self.origin[column]);
            for (sum, value) in out.iter_mut().zip(block.numbers[number]) {
                *sum += each(slope * (value - origin));
            }
        });
        design.for_each_level(block, self.slopes.len(), |row, column, value| {
            out[row] += each(self.slopes[column] * value)
        });
        // Added last, so that a large constant does not round the other terms one by one.
        out.iter_mut().for_each(|sum| *sum += each(self.slopes[CONSTANT]));
    }
}

impl Design {
    /// The columns before `end` that have no level, each with its number.
    pub fn dense_columns(&self, end: usize) -> impl Iterator<Item = (usize, usize)> {
        let terms = self.terms.iter().filter(|term| term.factor.is_none());
        terms
            .flat_map(|term| term.columns.clone().zip(term.numbers.iter().copied()))
            .take_while(move |&(column, _)| column < end)
    }

    /// The design's first columns alone, to be summed from this origin. Away from the first pass
    /// that is worth its rounding: weights would round a distant column far more.
    pub fn centered_on(&self, origin: &[f64]) -> Self {
        let mut design = self.before(origin.len());
        design.shifts.resize(design.frame.numbers.len(), Shift::NONE);
        self.dense_columns(origin.len())
            .for_each(|(column, number)| design.shifts[number].origin = origin[column]);
        design
    }

    /// Adds to `totals` each row, measured from `origin`, times its multiplier.
    pub fn add_rows(&self, block: &Block<'_>, origin: &[f64], weights: &[f64], totals: &mut [f64]) {
        for (column, number) in self.dense_columns(origin.len()) {
            let origin = origin[column];
            totals[column] += dot(block.numbers[number], weights, |value, multiplier| {
                (value - origin) * multiplier
            });
        }
        self.for_each_level(block, origin.len(), |row, column, value| {
            totals[column] += value * weights[row]
        });
    }

    /// How many entries [`Self::sparse_rows`] gives each row.
    pub fn entries_per_row(&self, end: usize) -> usize {
        self.dense_columns(end).count() + self.factor_columns.len()
    }

    /// A block's rows one after another, as columns with their values from `origin`. Where a level has
    /// no column, the value is zero.
    pub fn sparse_rows(&self, block: &Block<'_>, origin: &[f64]) -> Vec<(u32, f64)> {
        let stride = self.entries_per_row(origin.len());
        let (mut entries, mut next) = (vec![(0, 0.0); block.len() * stride], [0; BLOCK_ROWS]);
        let mut push = |row: usize, column: usize, value: f64| {
            entries[row * stride + next[row]] = (column as u32, value);
            next[row] += 1;
        };
        for (column, number) in self.dense_columns(origin.len()) {
            let values = block.numbers[number].iter().enumerate();
            values.for_each(|(row, value)| push(row, column, value - origin[column]));
        }
        self.for_each_level(block, origin.len(), push);
        entries
    }

    /// Calls `visit` with the row, the column and the value of every entry, before column `end`,
    /// at which a row has the column's level.
    #[inline(always)]
    pub fn for_each_level(
        &self,
        block: &Block<'_>,
        end: usize,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        for set in &self.factor_columns {
            for (row, (&code, &value)) in
                block.factors[set.factor].iter().zip(block.numbers[set.number]).enumerate()
            {
                let column = set.columns[code as usize] as usize;
                if column < end {
                    visit(row, column, value);
                }
            }
        }
    }
}
