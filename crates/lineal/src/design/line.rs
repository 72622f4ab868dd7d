//! Linear functions of a design's columns.

use serde::{Deserialize, Serialize};

use super::{Block, CONSTANT, Design};
use crate::numeric::vectorized;

/// `Σ slopes[j] * (x[j] - origin[j])` over a design's first columns.
///
/// Measuring from an origin near the mean keeps the digits of columns such as timestamps. The
/// constant, and any column with a level, has origin zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Line {
    pub origin: Vec<f64>,
    pub slopes: Vec<f64>,
}

impl Line {
    /// The line with these ordinary coefficients.
    pub fn through_zero(slopes: Vec<f64>) -> Self {
        Self { origin: vec![0.0; slopes.len()], slopes }
    }

    /// A later column less this line: its residuals.
    pub fn subtracted_from(&self, column: usize) -> Self {
        let mut line = Self {
            origin: self.origin.clone(),
            slopes: self.slopes.iter().map(|slope| -slope).collect(),
        };
        line.origin.resize(column + 1, 0.0);
        line.slopes.resize(column + 1, 0.0);
        line.slopes[column] = 1.0;
        line
    }

    /// Its value for each row of a block.
    pub fn evaluate(&self, design: &Design, block: &Block<'_>, out: &mut [f64]) {
        self.sum(design, block, out, |term| term);
    }

    /// The sum of the sizes of its terms, against which its value's rounding is judged.
    pub fn size(&self, design: &Design, block: &Block<'_>, out: &mut [f64]) {
        self.sum(design, block, out, f64::abs);
    }

    fn sum(&self, design: &Design, block: &Block<'_>, out: &mut [f64], each: impl Fn(f64) -> f64) {
        let out = &mut out[..block.len()];
        out.fill(0.0);
        vectorized(
            #[inline(always)]
            || {
                for (column, number) in design
                    .dense_columns(self.slopes.len())
                    .filter(|&(column, _)| column != CONSTANT)
                {
                    let (slope, origin) = (self.slopes[column], self.origin[column]);
                    for (sum, value) in out.iter_mut().zip(block.numbers[number]) {
                        *sum += each(slope * (value - origin));
                    }
                }
            },
        );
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

    /// Calls `visit` with the row, the column and the value of every entry, before column `end`,
    /// at which a row has the column's level.
    #[inline(always)]
    pub fn for_each_level(
        &self,
        block: &Block<'_>,
        end: usize,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        for strand in &self.strands {
            for (row, (&code, &value)) in
                block.factors[strand.factor].iter().zip(block.numbers[strand.number]).enumerate()
            {
                let column = strand.columns[code as usize] as usize;
                if column < end {
                    visit(row, column, value);
                }
            }
        }
    }
}
