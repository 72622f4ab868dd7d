//! Losses that grow more slowly than squared error, in the response's own units.

use serde::{Deserialize, Serialize};

use super::Unit;

/// The residuals near a quantile's line, each of which adds this much to the density there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Band {
    pub low: f64,
    pub high: f64,
    pub density: f64,
}

/// Where a loss is straight, a row keeps this share of the curvature that reweighting would give it.
/// Steps then stay finite, and lose little of Newton's speed.
const KEPT: f64 = 0.02;

#[inline(always)]
pub(super) fn huber(y: f64, eta: f64, corner: f64) -> Unit {
    let residual = y - eta;
    let score = residual.max(-corner).min(corner);
    let curvature = if score == residual { 1.0 } else { KEPT * score / residual };
    Unit {
        mean: eta,
        deviance: score * (2.0 * residual - score),
        score,
        curvature,
        information: curvature,
    }
}

#[inline(always)]
pub(super) fn bisquare(y: f64, eta: f64, corner: f64) -> Unit {
    let share = ((y - eta) / corner).powi(2).min(1.0);
    let weight = (1.0 - share) * (1.0 - share);
    let curvature = (1.0 - share) * (1.0 - 5.0 * share);
    let information = curvature.max(KEPT * weight);
    let deviance = corner * corner * share * (1.0 - share + share * share / 3.0);
    Unit { mean: eta, deviance, score: (y - eta) * weight, curvature, information }
}

#[inline(always)]
pub(super) fn smoothed(y: f64, eta: f64, share: f64, width: f64) -> Unit {
    let (Unit { deviance, score, curvature, .. }, tilt) = (huber(y, eta, width), share - 0.5);
    let [deviance, score, curvature] = [deviance, score, curvature].map(|of| of / (2.0 * width));
    let deviance = deviance + 2.0 * tilt * (y - eta) + width / 2.0;
    Unit { mean: eta, deviance, score: score + tilt, curvature, information: curvature }
}

/// If the scores are pooled, each has the size that it has on average.
#[inline(always)]
pub(super) fn quantile(y: f64, eta: f64, share: f64, band: Band, is_pooled: bool) -> Unit {
    let residual = y - eta;
    let slope = if residual < 0.0 { share - 1.0 } else { share };
    // The fit passes through some rows, whose signs are only rounding.
    let own = if residual.abs() < 1e-7 * (band.high - band.low) { 0.0 } else { slope };
    let score = if is_pooled { (share * (1.0 - share)).sqrt() } else { own };
    let information =
        if (band.low <= residual) & (residual <= band.high) { band.density } else { 0.0 };
    Unit { mean: eta, deviance: 2.0 * slope * residual, score, curvature: information, information }
}
