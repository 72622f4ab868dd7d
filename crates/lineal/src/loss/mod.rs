//! What a reweighted fit minimises: a loss for each row, with its derivatives.

mod family;
mod predictor;
mod resistant;

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, TAU};

use cdflib::special::error_fc_scaled;
use serde::{Deserialize, Serialize};

pub use family::{Family, Link};
pub(crate) use family::{FamilyLink, stirling_gap};
pub(crate) use predictor::{Coefficients, Derivatives, GlmPredictor};

pub(crate) use resistant::Band;
use resistant::{bisquare, huber, quantile, smoothed};

use crate::base::{BLOCK_ROWS, Double, exp, ln, ln_ratio};

/// A function of a row's linear predictor. The reweighting loop knows no more of a model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Loss {
    Logit,
    Probit,
    Poisson,
    GammaLog,
    GammaInverse,
    /// With its theta.
    NegativeBinomial(f64),
    /// These two with the residual, for a weight of 1, at which they leave squared error.
    Huber(f64),
    Bisquare(f64),
    /// A quantile's loss, with its corner rounded over this much on either side.
    Smoothed {
        share: f64,
        width: f64,
    },
    /// The same with its corner, for the covariance. The information is a density.
    Quantile {
        share: f64,
        band: Band,
        is_pooled: bool,
    },
}

/// What the loop must know of a loss besides its derivatives.
pub(crate) struct LossShape {
    /// The responses that only a linear predictor of minus or plus infinity fits, or NaN.
    bounds: [f64; 2],
    /// Whether its dispersion is estimated, and not taken to be 1.
    pub has_free_scale: bool,
    /// Whether the linear predictor has the response's units, so that 1 is no size for it.
    pub has_units: bool,
}

impl LossShape {
    /// The sign of the infinite linear predictor that fits `y` exactly, or 0 if a finite one does.
    #[inline(always)]
    pub fn side(&self, y: f64) -> f64 {
        f64::from(u8::from(y == self.bounds[1])) - f64::from(u8::from(y == self.bounds[0]))
    }

    /// Whether the loss can fall for ever.
    pub fn can_separate(&self) -> bool {
        !self.bounds.iter().all(|bound| bound.is_nan())
    }
}

/// A row of weight 1 and dispersion 1. Derivatives are of minus half its deviance, which is its
/// log-likelihood, by the linear predictor.
#[derive(Clone, Copy, Debug, Default)]
struct Unit {
    mean: f64,
    deviance: f64,
    /// The first derivative.
    score: f64,
    /// Minus the second, and what that is on average.
    curvature: f64,
    information: f64,
}

impl Loss {
    /// Squared error is Huber's loss without a corner.
    pub const SQUARES: Self = Self::Huber(f64::INFINITY);

    pub fn shape(self) -> LossShape {
        let (bounds, has_free_scale, has_units) = match self {
            Self::Logit | Self::Probit => ([0.0, 1.0], false, false),
            Self::Poisson | Self::NegativeBinomial(_) => ([0.0, f64::NAN], false, false),
            Self::GammaLog => ([f64::NAN; 2], true, false),
            _ => ([f64::NAN; 2], true, true),
        };
        LossShape { bounds, has_free_scale, has_units }
    }

    /// The variance that a family's loss gives a response of this mean, weight 1 and dispersion 1.
    pub fn variance(self, mean: f64) -> f64 {
        match self {
            Self::Logit | Self::Probit => mean * (1.0 - mean),
            Self::Poisson => mean,
            Self::NegativeBinomial(theta) => mean + mean * mean / theta,
            Self::GammaLog | Self::GammaInverse => mean * mean,
            Self::Huber(_) | Self::Bisquare(_) | Self::Smoothed { .. } | Self::Quantile { .. } => {
                1.0
            }
        }
    }

    /// A linear predictor that nearly fits one row, to start from.
    pub fn start(self, y: f64, weight: f64) -> f64 {
        match self {
            Self::Logit => Link::Logit.of((weight * y + 0.5) / (weight + 1.0)),
            Self::Probit => Link::Probit.of((weight * y + 0.5) / (weight + 1.0)),
            Self::Poisson | Self::NegativeBinomial(_) => (y + 0.1).ln(),
            Self::GammaLog => y.ln(),
            Self::GammaInverse => y.recip(),
            Self::Huber(_) | Self::Bisquare(_) | Self::Smoothed { .. } | Self::Quantile { .. } => y,
        }
    }

    /// Hands `take` the first rows, one by one. The deviance is not finite where the linear
    /// predictor gives no valid mean. Returns whether any row is a share, whose deviance still
    /// lacks twice its [`negative_entropy`].
    #[inline(always)]
    fn units(
        self,
        (ys, etas): (&[f64], &[f64]),
        weights: &[f64; BLOCK_ROWS],
        mut take: impl FnMut(usize, Unit),
    ) -> bool {
        // A loop for each kind is a loop without branches.
        macro_rules! each {
            ($unit:ident $(, $more:expr)*) => {
                each!(|row| $unit(ys[row], etas[row] $(, $more)*))
            };
            (|$row:ident| $unit:expr) => {
                for $row in 0..ys.len().min(etas.len()).min(BLOCK_ROWS) {
                    take($row, $unit);
                }
            };
        }
        match self {
            Self::Logit => each!(logit),
            Self::Probit => each!(probit),
            Self::Poisson => each!(poisson),
            Self::GammaLog => each!(gamma_by_log),
            Self::GammaInverse => each!(gamma_by_inverse),
            Self::NegativeBinomial(theta) => each!(negative_binomial, theta),
            Self::Huber(corner) => {
                each!(|row| huber(ys[row], etas[row], corner / weights[row].sqrt()))
            }
            Self::Bisquare(corner) => {
                each!(|row| bisquare(ys[row], etas[row], corner / weights[row].sqrt()))
            }
            Self::Smoothed { share, width } => each!(smoothed, share, width),
            Self::Quantile { share, band, is_pooled } => each!(quantile, share, band, is_pooled),
        }
        matches!(self, Self::Logit | Self::Probit)
            && ys.iter().fold(false, |any, y| any | (y * (1.0 - y) != 0.0))
    }
}

#[inline(always)]
fn negative_entropy(y: f64) -> f64 {
    if y * (1.0 - y) == 0.0 { 0.0 } else { y * y.ln() + (1.0 - y) * (-y).ln_1p() }
}

#[inline(always)]
fn misfit(ratio: f64) -> f64 {
    2.0 * ((ratio - 1.0) - ln(ratio))
}

/// The same for a ratio of `exp(eta)` to `y`, or its inverse if `sign` is negative, which may have
/// underflowed.
#[inline(always)]
fn misfit_by_log(ratio: f64, sign: f64, y: f64, eta: f64) -> f64 {
    let is_lost = ratio < f64::MIN_POSITIVE;
    let log = ln(if is_lost { y } else { ratio });
    2.0 * ((ratio - 1.0) - if is_lost { sign * (eta - log) } else { log })
}

#[inline(always)]
fn poisson(y: f64, eta: f64) -> Unit {
    let mean = exp(eta);
    let if_positive = y * misfit_by_log(mean / y, 1.0, y, eta);
    let deviance = if y == 0.0 { 2.0 * mean } else { if_positive };
    Unit { mean, deviance, score: y - mean, curvature: mean, information: mean }
}

#[inline(always)]
fn negative_binomial(y: f64, eta: f64, theta: f64) -> Unit {
    // Beyond these the deviance is a straight line.
    let near = eta.clamp(-300.0, 300.0);
    let (mean, beyond) =
        (exp(near), if eta < near { y * (near - eta) } else { theta * (eta - near) });
    let (gap, share) = (y - mean, theta / (mean + theta));
    let if_positive = y * ln_ratio(y * (mean + theta), mean * (y + theta), theta * gap);
    let half =
        if y == 0.0 { 0.0 } else { if_positive } - theta * ln_ratio(y + theta, mean + theta, gap);
    let information = mean * share;
    let curvature = information * (y + theta) / (mean + theta);
    Unit { mean, deviance: 2.0 * (half + beyond), score: gap * share, curvature, information }
}

#[inline(always)]
fn gamma_by_log(y: f64, eta: f64) -> Unit {
    let mean = exp(eta);
    let ratio = y / mean;
    let deviance = misfit_by_log(ratio, -1.0, y, eta);
    Unit { mean, deviance, score: ratio - 1.0, curvature: ratio, information: 1.0 }
}

#[inline(always)]
fn gamma_by_inverse(y: f64, eta: f64) -> Unit {
    let (mean, deviance) = (eta.recip(), misfit(y * eta));
    Unit { mean, deviance, score: mean - y, curvature: mean * mean, information: mean * mean }
}

/// Each binomial link works from the less likely outcome, whose probability keeps its digits.
#[inline(always)]
fn logit(y: f64, eta: f64) -> Unit {
    let odds = exp(-eta.abs());
    let Double(total, lost) = Double::sum(1.0, odds);
    let likely = total.recip();
    let unlikely = odds * likely;
    let surprising = if eta < 0.0 { y } else { 1.0 - y };
    let information = likely * unlikely;
    Unit {
        mean: if eta < 0.0 { unlikely } else { likely },
        deviance: 2.0 * (ln(total) + lost * likely + surprising * eta.abs()),
        score: (unlikely - surprising) * if eta < 0.0 { -1.0 } else { 1.0 },
        curvature: information,
        information,
    }
}

fn probit(y: f64, eta: f64) -> Unit {
    let z = eta.abs();
    let mills = FRAC_PI_2.sqrt() * error_fc_scaled(z * FRAC_1_SQRT_2);
    let log_density = -0.5 * (z * z + TAU.ln());
    let density = log_density.exp();
    let unlikely = mills * density;
    let (surprising, expected) = if eta < 0.0 { (y, 1.0 - y) } else { (1.0 - y, y) };
    // The density over each outcome's probability.
    let (far, near) = (mills.recip(), density / (1.0 - unlikely));
    let log_likelihood = surprising * (mills.ln() + log_density) + expected * (-unlikely).ln_1p();
    Unit {
        mean: if eta < 0.0 { unlikely } else { 1.0 - unlikely },
        deviance: -2.0 * log_likelihood,
        score: (expected * near - surprising * far) * if eta < 0.0 { -1.0 } else { 1.0 },
        curvature: expected * near * (near + z) + surprising * far * (far - z).max(0.0),
        information: far * near,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit(loss: Loss, y: f64, eta: f64) -> Unit {
        let mut only = Unit::default();
        loss.units((&[y], &[eta]), &[1.0; BLOCK_ROWS], |_, unit| only = unit);
        only
    }

    #[test]
    fn derivatives_match_differences_and_links_invert() {
        let cases = [
            (Loss::Logit, Link::Logit, &[0.0, 0.3, 1.0][..], &[-7.0, -0.4, 2.5][..]),
            (Loss::Probit, Link::Probit, &[0.0, 0.3, 1.0], &[-7.0, -0.4, 2.5]),
            (Loss::Poisson, Link::Log, &[0.0, 4.0], &[-3.0, 2.5]),
            (Loss::NegativeBinomial(1.7), Link::Log, &[0.0, 4.0], &[-3.0, 2.5]),
            (Loss::GammaLog, Link::Log, &[0.2, 4.0], &[0.4, 2.5]),
            (Loss::GammaInverse, Link::Inverse, &[0.2, 4.0], &[0.4, 2.5]),
        ];
        for (loss, link, ys, etas) in cases {
            for (&y, &eta) in ys.iter().flat_map(|y| etas.iter().map(move |eta| (y, eta))) {
                let [low, at, high] = [-1e-5, 0.0, 1e-5].map(|step| unit(loss, y, eta + step));
                let pairs = [
                    (at.score, (low.deviance - high.deviance) / 4e-5),
                    (at.curvature, (low.score - high.score) / 2e-5),
                    (at.information, unit(loss, at.mean, eta).curvature),
                    (at.mean, link.mean(eta)),
                    (eta, link.of(at.mean)),
                ];
                for (a, b) in pairs {
                    assert!((a - b).abs() <= 1e-7 * a.abs(), "{loss:?} {y} {eta}: {pairs:?}");
                }
            }
        }
    }
}
