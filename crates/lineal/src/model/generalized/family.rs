//! Families and links, and what each pair makes of one row.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, TAU};
use std::fmt;

use cdflib::special::{error_fc_scaled, gamma_log};
use serde::{Deserialize, Serialize};

use crate::distribution::Distribution;
use crate::numeric::{BLOCK_ROWS, Double, exp, ln};
use crate::{Error, Options, Result};

/// The distribution of the response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Family {
    /// Least squares (the default)
    #[default]
    Gaussian,
    /// Yes or no, or a share of --weights trials
    Binomial,
    /// Counts
    Poisson,
    /// Positive amounts whose spread grows with their mean
    Gamma,
}

/// The function of the response's mean that is linear in the predictors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Link {
    /// The mean itself: for gaussian
    Identity,
    /// The log of the odds: the default for binomial
    Logit,
    /// The normal quantile: for binomial
    Probit,
    /// The logarithm: for poisson and gamma
    Log,
    /// The reciprocal: the default for gamma
    Inverse,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Family {
    /// The links that it takes, its default first.
    fn links(self) -> &'static [Link] {
        match self {
            Self::Gaussian => &[Link::Identity],
            Self::Binomial => &[Link::Logit, Link::Probit],
            Self::Poisson => &[Link::Log],
            Self::Gamma => &[Link::Inverse, Link::Log],
        }
    }

    pub(crate) fn allows(self, y: f64) -> bool {
        match self {
            Self::Gaussian => true,
            Self::Binomial => (0.0..=1.0).contains(&y),
            Self::Poisson => y >= 0.0,
            Self::Gamma => y > 0.0,
        }
    }

    /// The sign of the infinite linear predictor that would fit `y` exactly, or 0 if a finite one
    /// does.
    #[inline(always)]
    pub(crate) fn side(self, y: f64) -> f64 {
        f64::from(u8::from(self == Self::Binomial && y == 1.0)) - f64::from(u8::from(y == 0.0))
    }

    /// A row's log-likelihood where its mean is `y` itself, less the terms in the dispersion. NaN
    /// if it should hold a count and does not.
    pub(crate) fn saturated(self, y: f64, weight: f64) -> f64 {
        // A share written to four decimals still stands for a count.
        let is_whole = |count: f64, slack: f64| (count - count.round()).abs() <= slack;
        match self {
            _ if self.side(y) != 0.0 => 0.0,
            Self::Binomial if is_whole(weight, 1e-7) && is_whole(weight * y, 1e-4 * weight) => {
                let ways = gamma_log(weight + 1.0)
                    - gamma_log(weight * y + 1.0)
                    - gamma_log(weight * (1.0 - y) + 1.0);
                ways + weight * negative_entropy(y)
            }
            Self::Poisson if is_whole(y, 1e-7) => weight * (stirling_gap(y) - y.ln()),
            Self::Gamma => -weight * y.ln(),
            _ => f64::NAN,
        }
    }
}

/// `x ln x - x - ln Γ(x)`, whose terms nearly cancel for large `x`.
pub(crate) fn stirling_gap(x: f64) -> f64 {
    match x < 100.0 {
        true => x * x.ln() - x - gamma_log(x),
        false => 0.5 * (x / TAU).ln() - cdflib::special::internal::dstrem(x),
    }
}

#[inline(always)]
pub(super) fn negative_entropy(y: f64) -> f64 {
    if y * (1.0 - y) == 0.0 { 0.0 } else { y * y.ln() + (1.0 - y) * (-y).ln_1p() }
}

impl Link {
    /// The linear predictor at which the response has this mean.
    pub(crate) fn of(self, mean: f64) -> f64 {
        match self {
            Self::Identity => mean,
            Self::Logit => (mean / (1.0 - mean)).ln(),
            Self::Probit => -Distribution::Normal.upper_quantile(mean),
            Self::Log => mean.ln(),
            Self::Inverse => mean.recip(),
        }
    }

    /// The response's mean at a linear predictor.
    pub(crate) fn mean(self, eta: f64) -> f64 {
        match self {
            Self::Identity => eta,
            Self::Logit => (1.0 + (-eta).exp()).recip(),
            Self::Probit => Distribution::Normal.upper_tail(-eta),
            Self::Log => eta.exp(),
            Self::Inverse if eta <= 0.0 => f64::INFINITY,
            Self::Inverse => eta.recip(),
        }
    }
}

/// A family other than the Gaussian, with one of its links.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Law {
    pub family: Family,
    pub link: Link,
}

/// A row of weight 1 and dispersion 1. Derivatives are of its log-likelihood, by the linear
/// predictor.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Unit {
    pub mean: f64,
    pub deviance: f64,
    /// The first derivative.
    pub score: f64,
    /// Minus the second, and what that is on average.
    pub curvature: f64,
    pub information: f64,
}

impl Law {
    /// `None` for least squares.
    pub fn of(options: &Options) -> Option<Self> {
        let family = options.family.filter(|&family| family != Family::Gaussian)?;
        Some(Self { family, link: options.link.unwrap_or(family.links()[0]) })
    }

    /// Refuses a link that does not suit the family, and options that only least squares has.
    pub fn validate(options: &Options) -> Result<()> {
        let family = options.family.unwrap_or_default();
        if let Some(link) = options.link.filter(|link| !family.links().contains(link)) {
            let links: Vec<_> = family.links().iter().map(Link::to_string).collect();
            let error = Error::usage(format!("--link {link} does not suit --family {family}"));
            return Err(error.help(format!("that family takes {}", links.join(" or "))));
        }
        let given = [
            options.other_method(),
            options.cv.map(|_| "--cv"),
            options.folds.as_ref().map(|_| "--folds"),
        ];
        match given.into_iter().flatten().next().filter(|_| family != Family::Gaussian) {
            Some(option) => Err(unsupported(family, option)),
            None => Ok(()),
        }
    }

    /// A linear predictor that nearly fits one row, to start from.
    pub fn start(self, y: f64, weight: f64) -> f64 {
        self.link.of(match self.family {
            Family::Binomial => (weight * y + 0.5) / (weight + 1.0),
            Family::Poisson => y + 0.1,
            _ => y,
        })
    }

    /// Hands `take` the first rows, one by one. The deviance is not finite where the linear
    /// predictor gives no valid mean, and for a share it lacks twice the [`negative_entropy`].
    #[inline(always)]
    pub fn units(self, ys: &[f64], etas: &[f64], mut take: impl FnMut(usize, Unit)) {
        // A loop for each kind is a loop without branches.
        macro_rules! each {
            ($unit:ident) => {
                for row in 0..ys.len().min(etas.len()).min(BLOCK_ROWS) {
                    take(row, $unit(ys[row], etas[row]));
                }
            };
        }
        match (self.family, self.link) {
            (_, Link::Logit) => each!(logit),
            (_, Link::Probit) => each!(probit),
            (Family::Poisson, _) => each!(poisson),
            (_, Link::Log) => each!(gamma_by_log),
            _ => each!(gamma_by_inverse),
        }
    }
}

pub(crate) fn unsupported(family: Family, what: &str) -> Error {
    Error::usage(format!("--family {family} does not combine with {what}"))
}

#[inline(always)]
fn misfit(ratio: f64) -> f64 {
    2.0 * ((ratio - 1.0) - ln(ratio))
}

#[inline(always)]
fn poisson(y: f64, eta: f64) -> Unit {
    let mean = exp(eta);
    let if_positive = y * misfit(mean / y);
    let deviance = if y == 0.0 { 2.0 * mean } else { if_positive };
    Unit { mean, deviance, score: y - mean, curvature: mean, information: mean }
}

#[inline(always)]
fn gamma_by_log(y: f64, eta: f64) -> Unit {
    let mean = exp(eta);
    let ratio = y / mean;
    Unit { mean, deviance: misfit(ratio), score: ratio - 1.0, curvature: ratio, information: 1.0 }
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

    fn unit(law: Law, y: f64, eta: f64) -> Unit {
        let mut only = Unit::default();
        law.units(&[y], &[eta], |_, unit| only = unit);
        only
    }

    #[test]
    fn derivatives_match_differences_and_links_invert() {
        let cases = [
            (Family::Binomial, &[0.0, 0.3, 1.0][..], &[-7.0, -0.4, 2.5][..]),
            (Family::Poisson, &[0.0, 4.0], &[-3.0, 2.5]),
            (Family::Gamma, &[0.2, 4.0], &[0.4, 2.5]),
        ];
        for (family, responses, etas) in cases {
            let laws = family.links().iter().map(|&link| Law { family, link });
            for (law, &y) in laws.flat_map(|law| responses.iter().map(move |y| (law, y))) {
                for &eta in etas {
                    let [low, at, high] = [-1e-5, 0.0, 1e-5].map(|step| unit(law, y, eta + step));
                    let pairs = [
                        (at.score, (low.deviance - high.deviance) / 4e-5),
                        (at.curvature, (low.score - high.score) / 2e-5),
                        (at.information, unit(law, at.mean, eta).curvature),
                        (at.mean, law.link.mean(eta)),
                        (eta, law.link.of(at.mean)),
                    ];
                    for (a, b) in pairs {
                        assert!((a - b).abs() <= 1e-7 * a.abs(), "{law:?} {y} {eta}: {pairs:?}");
                    }
                }
            }
        }
    }
}
