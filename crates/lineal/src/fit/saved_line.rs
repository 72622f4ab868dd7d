//! The fitted line as a model file holds it: without the numbers that its summary has.

use serde::{Deserialize, Serialize};

use super::Summary;
use crate::base::{Error, Result};
use crate::design::{CONSTANT, Design, LinearCombination};
use crate::infer::Coefficient;

/// Two forms of one line differ by far less than this share of their terms.
const ROUNDING: f64 = 1e-9;

#[derive(Serialize, Deserialize)]
pub(super) struct SavedLine {
    origin: Vec<f64>,
    /// `None` where it is the coefficient's estimate. What remains is the line's value at the
    /// origin, which has more digits than the intercept, and whatever has no estimate.
    slopes: Vec<Option<f64>>,
}

/// For each of the line's columns, its coefficient's estimate.
fn estimates(design: &Design, coefficients: &[Coefficient]) -> Vec<Option<f64>> {
    let before = std::iter::repeat_n(None, design.predictors().start);
    before.chain(coefficients.iter().map(|coefficient| coefficient.estimate)).collect()
}

impl SavedLine {
    pub fn new(line: &LinearCombination, design: &Design, coefficients: &[Coefficient]) -> Self {
        let unless_known = |(&slope, estimate): (&f64, Option<f64>)| {
            (estimate.map(f64::to_bits) != Some(slope.to_bits())).then_some(slope)
        };
        let slopes = line.slopes.iter().zip(estimates(design, coefficients)).map(unless_known);
        Self { origin: line.origin.clone(), slopes: slopes.collect() }
    }

    /// The line, unless it is not the one that the coefficients describe. Format 1 has every slope
    /// twice, so either copy may have been edited.
    pub fn restore(&self, design: &Design, summary: &Summary) -> Result<LinearCombination> {
        let mut estimates = estimates(design, &summary.coefficients);
        let lengths = [self.origin.len(), self.slopes.len(), estimates.len()];
        let slopes = self.slopes.iter().zip(&estimates).map(|(own, estimate)| own.or(*estimate));
        let slopes: Vec<f64> = (slopes.collect::<Option<_>>())
            .filter(|_| lengths == [design.predictors().end; 3])
            .ok_or_else(|| Error::model("its numbers do not match its formula"))?;
        let line = LinearCombination { origin: self.origin.clone(), slopes };
        let terms = line.slopes.iter().zip(&line.origin).map(|(slope, from)| (slope * from).abs());
        let mut sizes: Vec<f64> = line.slopes.iter().map(|slope| slope.abs()).collect();
        sizes[CONSTANT] += terms.sum::<f64>();
        if !design.intercept {
            estimates[CONSTANT] = Some(0.0);
        }
        // An exact fit shows estimates that are only rounding as zero, without moving its line.
        if summary.rmse == Some(0.0) && estimates.contains(&Some(0.0)) {
            estimates[CONSTANT] = None;
        }
        let pairs = line.coefficients().into_iter().zip(estimates).zip(sizes);
        let mut gaps =
            pairs.filter_map(|((own, estimate), size)| Some(((own - estimate?).abs(), size)));
        let edited = "its coefficients have been edited, and no longer give its line";
        if gaps.any(|(gap, size)| gap > ROUNDING * size) {
            Err(Error::model(edited))
        } else {
            Ok(line)
        }
    }
}
