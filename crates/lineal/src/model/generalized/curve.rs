//! A generalised model at some coefficients, applied to rows.

use serde::{Deserialize, Serialize};

use super::family::{Family, Law, negative_entropy};
use crate::Fit;
use crate::design::{Block, Design, Line};
use crate::inference::Blind;
use crate::numeric::{BLOCK_ROWS, vectorized};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Curve {
    pub law: Law,
    /// The linear predictor, without the offset.
    pub line: Line,
    /// Picks out the rows that are separated: they are fitted exactly, and bear on nothing.
    pub certain: Option<Blind>,
}

/// The first `block.len()` entries of each are filled. All but the first two include the weight.
pub(crate) struct Evaluated {
    /// NaN for a separated row.
    pub eta: [f64; BLOCK_ROWS],
    pub mean: [f64; BLOCK_ROWS],
    pub deviance: [f64; BLOCK_ROWS],
    pub score: [f64; BLOCK_ROWS],
    pub curvature: [f64; BLOCK_ROWS],
    pub information: [f64; BLOCK_ROWS],
    /// How many rows are separated.
    pub certain: u64,
}

impl Evaluated {
    /// How far each row's linear predictor is from fitting it, to first order.
    pub fn working_residuals(&self) -> [f64; BLOCK_ROWS] {
        std::array::from_fn(|row| self.score[row] / self.information[row].max(f64::MIN_POSITIVE))
    }
}

/// Each row's weight, which is 1 where there are none.
pub(crate) fn weights<'a>(block: &Block<'a>) -> &'a [f64] {
    block.weights.unwrap_or(&[1.0; BLOCK_ROWS][..block.len()])
}

pub(crate) fn responses<'a>(design: &Design, block: &Block<'a>) -> &'a [f64] {
    block.numbers[design.responses[0].number]
}

impl Curve {
    /// `None` if the fit is by least squares.
    pub fn of(fit: &Fit) -> Option<Self> {
        let is_separated = fit.generalized.as_ref()?.separation.is_some();
        let certain = fit.model.unestimable.clone().filter(|_| is_separated);
        Some(Self { law: Law::of(&fit.options)?, line: fit.model.line.clone(), certain })
    }

    /// The linear predictor of each row, with the offset.
    pub fn predictor(&self, design: &Design, block: &Block<'_>) -> [f64; BLOCK_ROWS] {
        let mut eta = [0.0; BLOCK_ROWS];
        self.line.predict(design, block, &mut eta);
        eta
    }

    pub fn evaluate(&self, design: &Design, block: &Block<'_>) -> Evaluated {
        self.evaluate_at(self.predictor(design, block), design, block)
    }

    pub fn evaluate_at(
        &self,
        eta: [f64; BLOCK_ROWS],
        design: &Design,
        block: &Block<'_>,
    ) -> Evaluated {
        let [mean, deviance, score, curvature, information] = [[0.0; BLOCK_ROWS]; 5];
        let mut at = Evaluated { eta, mean, deviance, score, curvature, information, certain: 0 };
        let (ys, weights) = (responses(design, block), weights(block));
        let mut padded = [0.0; BLOCK_ROWS];
        padded[..weights.len()].copy_from_slice(weights);
        let has_shares = vectorized(
            #[inline(always)]
            || {
                self.law.units(
                    ys,
                    &eta,
                    #[inline(always)]
                    |row, unit| {
                        at.mean[row] = unit.mean;
                        at.deviance[row] = padded[row] * unit.deviance;
                        at.score[row] = padded[row] * unit.score;
                        at.curvature[row] = padded[row] * unit.curvature;
                        at.information[row] = padded[row] * unit.information;
                    },
                );
                self.law.family == Family::Binomial
                    && ys.iter().fold(false, |any, y| any | (y * (1.0 - y) != 0.0))
            },
        );
        if has_shares {
            for ((deviance, &y), weight) in at.deviance.iter_mut().zip(ys).zip(weights) {
                *deviance += 2.0 * weight * negative_entropy(y);
            }
        }
        if let Some(certain) = &self.certain {
            at.certain = certain.blank(design, block, &mut at.eta);
            for row in (0..block.len()).filter(|&row| at.eta[row].is_nan()) {
                at.mean[row] = ys[row];
                [at.deviance[row], at.score[row], at.curvature[row], at.information[row]] =
                    [0.0; 4];
            }
        }
        at
    }
}
