//! The rows' scores, whose sums are the meat of a sandwich.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::BLOCK_ROWS;
use crate::design::{Block, Design, LinearCombination};
use crate::loss::GlmPredictor;

/// A row's score is its design row times one number. Each kind of model says which.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Scores {
    /// The weight times the residual, which this line gives.
    Residual(LinearCombination),
    /// The derivative of its log-likelihood by the linear predictor.
    Generalized(GlmPredictor),
}

/// What any pass over the scores needs.
#[derive(Serialize, Deserialize)]
pub(super) struct Scoring {
    pub design: Arc<Design>,
    pub scores: Scores,
    /// Scores are divided by this, so that their squares cannot overflow.
    pub scale: f64,
    /// The origin from which the design's first columns are measured.
    pub origin: Vec<f64>,
}

impl Scoring {
    /// Each row's multiplier, and the weight that the row has in the information matrix.
    pub fn fill(&self, block: &Block<'_>) -> [[f64; BLOCK_ROWS]; 2] {
        let (multipliers, information) = match &self.scores {
            Scores::Generalized(predictor) => {
                let at = predictor.evaluate(&self.design, block);
                (at.score, at.information)
            }
            Scores::Residual(line) => {
                let (mut residuals, mut weights) = ([0.0; BLOCK_ROWS], [1.0; BLOCK_ROWS]);
                line.evaluate(&self.design, block, &mut residuals);
                for (row, &weight) in block.weights.unwrap_or_default().iter().enumerate() {
                    (residuals[row], weights[row]) = (residuals[row] * weight, weight);
                }
                (residuals, weights)
            }
        };
        let unit = self.scale.recip();
        [multipliers.map(|multiplier| multiplier * unit), information]
    }
}
