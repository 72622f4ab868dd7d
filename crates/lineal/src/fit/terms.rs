//! A prediction on the model's scale, taken apart into what each term contributes.

use super::Fit;
use super::scorer::Scorer;
use crate::base::{BLOCK_ROWS, Note, note};
use crate::design::{Block, CONSTANT, Design, LinearCombination};
use crate::moments::Measured;
use crate::source::distinct_names;

/// The columns of `predict --terms`: the constant, each term, any offset, and each factor's
/// absorbed or random effects.
pub(super) struct Terms {
    pub names: Vec<String>,
    /// What is moved from each term's part of the line to the constant.
    centers: Vec<f64>,
    /// The factors that have effects.
    factors: Vec<usize>,
    pub note: Option<Note>,
}

/// Each term's part of a line, where the columns have these values.
fn parts_at(design: &Design, line: &LinearCombination, at: impl Fn(usize) -> f64) -> Vec<f64> {
    let part = |column: usize| line.slopes[column] * (at(column) - line.origin[column]);
    design.predictor_terms().map(|term| term.columns.clone().map(part).sum()).collect()
}

/// The mean of each term's part of a line over the fitted rows.
pub(super) fn means(
    Measured { design, moments, .. }: &Measured,
    line: &LinearCombination,
) -> Vec<f64> {
    // Absorbing takes the means out of the columns.
    let before = |column: usize| design.absorbed.before.get(column).map(|&(mean, _)| mean);
    parts_at(design, line, |column| before(column).unwrap_or_else(|| moments.mean(column)))
}

impl Terms {
    pub fn new(fit: &Fit, Scorer { design, line, effects, .. }: &Scorer) -> Self {
        // As in R, a model with no constant has nowhere to put the means.
        let has_constant = design.intercept || design.absorbs();
        let means = fit.model.term_means.clone().filter(|_| has_constant);
        let note = (has_constant && means.is_none()).then(|| {
            note!(NotCentered, "The terms are measured from zero and from the reference levels, as this model kept no record of their means. To centre them, fit it again.")
        });
        let mut factors = design.absorbed.factors.clone();
        for random in &effects.random {
            factors.extend(Some(random.factor).filter(|factor| !factors.contains(factor)));
        }
        let terms = design.terms[CONSTANT..=CONSTANT].iter().chain(design.predictor_terms());
        let names = (terms.map(|term| term.name.as_str()).chain(design.offset.map(|_| "offset")))
            .chain(factors.iter().map(|&factor| design.frame.factors[factor].name.as_str()));
        Self {
            names: distinct_names(names.map(|name| format!("term_{name}"))),
            centers: means.unwrap_or_else(|| parts_at(design, line, |_| 0.0)),
            factors,
            note,
        }
    }

    /// Fills a column for each name. A row that has no prediction has no terms either.
    pub fn fill(
        &self,
        Scorer { design, line, effects, .. }: &Scorer,
        block: &Block<'_>,
        predictions: &[f64],
        outputs: &mut [[f64; BLOCK_ROWS]],
    ) {
        let (terms, others) = outputs.split_at_mut(1 + self.centers.len());
        terms[CONSTANT].fill(line.slopes[CONSTANT] + self.centers.iter().sum::<f64>());
        terms[1..].iter_mut().zip(&self.centers).for_each(|(term, center)| term.fill(-center));
        for (column, number) in
            design.dense_columns(line.slopes.len()).filter(|of| of.0 != CONSTANT)
        {
            let (slope, origin) = (line.slopes[column], line.origin[column]);
            let rows = terms[design.columns[column].term].iter_mut().zip(block.numbers[number]);
            rows.for_each(|(sum, value)| *sum += slope * (value - origin));
        }
        design.for_each_level(block, line.slopes.len(), |row, column, value| {
            terms[design.columns[column].term][row] += line.slopes[column] * value
        });
        let mut others = others.iter_mut();
        for (offset, output) in design.offset.into_iter().zip(&mut others) {
            output[..block.len()].copy_from_slice(block.numbers[offset]);
        }
        for (&factor, output) in self.factors.iter().zip(others) {
            output.fill(0.0);
            effects.add_of(factor, design, block, output);
        }
        for row in (0..block.len()).filter(|&row| predictions[row].is_nan()) {
            outputs.iter_mut().for_each(|output| output[row] = f64::NAN);
        }
    }
}
