//! A sample of the fitted rows, held in memory, over which many averages are cheap.

use serde::{Deserialize, Serialize};

use super::variables::{Found, ValuesPass, Variables};
use crate::base::scramble;
use crate::design::{Block, Frame};
use crate::fit::Fit;
use crate::pass::Pass;
use crate::source::{Column, Dictionary, Labels, MISSING};

/// The most rows, and fewer where so many would hold more than `MOST_VALUES`.
const MOST_ROWS: u64 = 20_000;
const MOST_VALUES: u64 = 4_000_000;

/// The part of a pass that draws the sample, and finds the variables' values in all the rows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sampler {
    values: ValuesPass,
    kept: Vec<Kept>,
    /// A row is drawn if its hash is no greater.
    threshold: u64,
}

/// Where a column of the sample comes from.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Kept {
    Input(usize),
    Factor(usize),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sampled {
    found: Vec<Found>,
    /// By input, for numbers; and for labels, of which an empty one is missing.
    columns: Vec<(Vec<f64>, Vec<String>)>,
    /// Each row's weight, response and residual.
    rows: Vec<[f64; 3]>,
}

pub(crate) struct Sample {
    columns: Vec<(Vec<f64>, Vec<u32>, Dictionary)>,
    pub weights: Vec<f64>,
    pub responses: Vec<f64>,
    pub residuals: Vec<f64>,
}

impl Sampler {
    pub fn new(fit: &Fit, variables: &Variables, kept: Vec<Kept>) -> Self {
        let rows = (MOST_VALUES / (kept.len() as u64 + 1)).clamp(MOST_ROWS / 10, MOST_ROWS);
        let threshold = if fit.n <= rows { u64::MAX } else { u64::MAX / fit.n * rows };
        Self { values: variables.values_pass(), kept, threshold }
    }

    pub fn start(&self) -> Sampled {
        let columns = vec![Default::default(); self.kept.len()];
        Sampled { found: self.values.start(), columns, rows: Vec::new() }
    }

    /// `before` counts the rows of this part so far, so that no order of work changes the sample.
    pub fn add(
        &self,
        state: &mut Sampled,
        (block, before): (&Block<'_>, u64),
        [responses, residuals]: [&[f64]; 2],
    ) {
        let first = (u64::from(block.id(0).part) << 40) + before;
        for row in
            (0..block.len()).filter(|&row| scramble(first + row as u64 + 1) <= self.threshold)
        {
            state.rows.push([block.weights_or_ones()[row], responses[row], residuals[row]]);
            let place = block.places()[row] as usize;
            for ((numbers, labels), &kept) in state.columns.iter_mut().zip(&self.kept) {
                let input = match kept {
                    Kept::Input(input) => input,
                    Kept::Factor(factor) => {
                        labels.push(block.levels(factor).name(block.factors[factor][row]).into());
                        continue;
                    }
                };
                match block.raw[input] {
                    Column::Numbers(values) => numbers.push(values[place]),
                    Column::Labels(of) if of.codes[place] == MISSING => labels.push(String::new()),
                    Column::Labels(of) => {
                        labels.push(of.dictionary.levels().name(of.codes[place]).into())
                    }
                }
            }
        }
        self.values.add(&mut state.found, block);
    }

    pub fn merge(&self, state: &mut Sampled, later: Sampled) {
        state.rows.extend(later.rows);
        for ((numbers, labels), more) in state.columns.iter_mut().zip(later.columns) {
            numbers.extend(more.0);
            labels.extend(more.1);
        }
        Found::merge_all(&mut state.found, later.found);
    }
}

impl Sampled {
    /// Also gives the variables their values.
    pub fn finish(self, variables: &mut Variables, frame: &Frame) -> Sample {
        variables.take(frame, self.found);
        let coded = |(numbers, labels): (Vec<f64>, Vec<String>)| {
            let mut dictionary = Dictionary::default();
            let codes = labels.iter().map(|label| dictionary.text(label)).collect();
            (numbers, codes, dictionary)
        };
        let [weights, responses, residuals] =
            [0, 1, 2].map(|at| self.rows.iter().map(|row| row[at]).collect());
        Sample {
            columns: self.columns.into_iter().map(coded).collect(),
            weights,
            responses,
            residuals,
        }
    }
}

impl Sample {
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn columns(&self) -> Vec<Column<'_>> {
        (0..self.columns.len()).map(|at| self.column(at)).collect()
    }

    pub fn column(&self, at: usize) -> Column<'_> {
        match &self.columns[at] {
            (numbers, codes, _) if codes.is_empty() => Column::Numbers(numbers),
            (_, codes, dictionary) => Column::Labels(Labels { codes, dictionary }),
        }
    }

    /// The weighted mean of some function of some rows.
    pub fn mean(&self, rows: &[u32], value: impl Fn(usize) -> f64) -> f64 {
        let rows = || rows.iter().map(|&row| row as usize);
        let total: f64 = rows().map(|row| self.weights[row]).sum();
        rows().map(|row| self.weights[row] / total * value(row)).sum()
    }
}
