//! A loss at some coefficients, applied to rows.

use serde::{Deserialize, Serialize};

use super::{Loss, negative_entropy};
use crate::base::{BLOCK_ROWS, vectorized};
use crate::design::{Block, Design, LinearCombination};
use crate::moments::NullSpaceProbe;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GlmPredictor {
    pub loss: Loss,
    pub coefficients: Coefficients,
    /// Picks out the rows that are separated: they are fitted exactly, and bear on nothing.
    pub separated: Option<NullSpaceProbe>,
}

/// The first `block.len()` entries of each are filled. All but the first two include the weight.
pub(crate) struct Derivatives {
    /// NaN for a separated row.
    pub eta: [f64; BLOCK_ROWS],
    pub mean: [f64; BLOCK_ROWS],
    pub deviance: [f64; BLOCK_ROWS],
    pub score: [f64; BLOCK_ROWS],
    pub curvature: [f64; BLOCK_ROWS],
    pub information: [f64; BLOCK_ROWS],
    /// How many rows are separated.
    pub separated: u64,
}

impl Derivatives {
    /// How far each row's linear predictor is from fitting it, to first order.
    pub fn working_residuals(&self) -> [f64; BLOCK_ROWS] {
        std::array::from_fn(|row| self.score[row] / self.information[row].max(f64::MIN_POSITIVE))
    }
}

/// A linear predictor without its offset, or a change to one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Coefficients {
    pub line: LinearCombination,
    /// By absorbed factor and level. If there are none yet, all are zero.
    pub effects: Vec<Vec<f64>>,
}

impl From<LinearCombination> for Coefficients {
    fn from(line: LinearCombination) -> Self {
        Self { line, effects: Vec::new() }
    }
}

impl Coefficients {
    /// The same predictor, from one on a design's demeaned columns, on those columns as they were.
    pub fn on_plain_columns(&self, design: &Design) -> Self {
        self.plus(-1.0, &Self { line: self.line.zeroed(), effects: design.effects_on(&self.line) })
    }

    pub fn plus(&self, times: f64, other: &Self) -> Self {
        let mut effects = self.effects.clone();
        effects.resize(effects.len().max(other.effects.len()), Vec::new());
        for (own, more) in effects.iter_mut().zip(&other.effects) {
            own.resize(more.len(), 0.0);
            own.iter_mut().zip(more).for_each(|(own, more)| *own += times * more);
        }
        Self { line: self.line.plus(times, &other.line), effects }
    }
}

impl GlmPredictor {
    pub fn new(loss: Loss, line: LinearCombination) -> Self {
        Self { loss, coefficients: line.into(), separated: None }
    }

    /// The linear predictor of each row, with the offset.
    pub fn eta(&self, design: &Design, block: &Block<'_>) -> [f64; BLOCK_ROWS] {
        let mut eta = [0.0; BLOCK_ROWS];
        self.coefficients.line.predict(design, block, &mut eta);
        design.absorbed.add(&self.coefficients.effects, block, &mut eta, |effect| effect);
        eta
    }

    pub fn evaluate(&self, design: &Design, block: &Block<'_>) -> Derivatives {
        self.evaluate_at(self.eta(design, block), design, block)
    }

    pub fn evaluate_at(
        &self,
        eta: [f64; BLOCK_ROWS],
        design: &Design,
        block: &Block<'_>,
    ) -> Derivatives {
        let [mean, deviance, score, curvature, information] = [[0.0; BLOCK_ROWS]; 5];
        let mut at =
            Derivatives { eta, mean, deviance, score, curvature, information, separated: 0 };
        let (ys, weights) = (design.responses_in(block), block.weights_or_ones());
        let mut padded = [0.0; BLOCK_ROWS];
        padded[..weights.len()].copy_from_slice(weights);
        let own = block.counts.map(|_| block.own_weights());
        let has_shares = vectorized!(self.loss.units(
            (ys, &eta),
            own.as_ref().unwrap_or(&padded),
            #[inline(always)]
            |row, unit| {
                at.mean[row] = unit.mean;
                at.deviance[row] = padded[row] * unit.deviance;
                at.score[row] = padded[row] * unit.score;
                at.curvature[row] = padded[row] * unit.curvature;
                at.information[row] = padded[row] * unit.information;
            },
        ));
        if has_shares {
            for ((deviance, &y), weight) in at.deviance.iter_mut().zip(ys).zip(weights) {
                *deviance += 2.0 * weight * negative_entropy(y);
            }
        }
        if let Some(separated) = &self.separated {
            separated.blank(design, block, &mut at.eta);
            at.separated = block.count(|row| at.eta[row].is_nan());
            for row in (0..block.len()).filter(|&row| at.eta[row].is_nan()) {
                at.mean[row] = ys[row];
                [at.deviance[row], at.score[row], at.curvature[row], at.information[row]] =
                    [0.0; 4];
            }
        }
        at
    }
}
