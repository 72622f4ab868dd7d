//! Families and links, and what each pair makes of one row.

use std::f64::consts::TAU;
use std::fmt;

use cdflib::special::gamma_log;
use serde::{Deserialize, Serialize};

use super::{Loss, negative_entropy};
use crate::base::{Distribution, Error, FAMILY, LINK, Result};

/// The distribution of the response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Family {
    /// Least squares (the default)
    #[default]
    Gaussian,
    /// Yes or no, cbind(won, lost), or a share of --weights trials
    Binomial,
    /// Counts
    Poisson,
    /// Positive amounts whose spread grows with their mean
    Gamma,
    /// Counts that vary more than Poisson's, and the more so the greater their mean
    Negbin,
    /// Counts that vary by some multiple of Poisson's variance
    Quasipoisson,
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
    /// The logarithm: for counts and gamma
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
    /// The links that it takes, its default first, each with its loss unless that is squared error.
    fn links(self) -> &'static [(Link, Option<Loss>)] {
        match self {
            Self::Gaussian => &[(Link::Identity, None)],
            Self::Binomial => {
                &[(Link::Logit, Some(Loss::Logit)), (Link::Probit, Some(Loss::Probit))]
            }
            // The negative binomial starts from its limit.
            Self::Poisson | Self::Negbin | Self::Quasipoisson => {
                &[(Link::Log, Some(Loss::Poisson))]
            }
            Self::Gamma => {
                &[(Link::Inverse, Some(Loss::GammaInverse)), (Link::Log, Some(Loss::GammaLog))]
            }
        }
    }

    /// Whether the dispersion is estimated, and not fixed at 1.
    pub fn has_free_dispersion(self) -> bool {
        matches!(self, Self::Gaussian | Self::Gamma | Self::Quasipoisson)
    }

    /// Whether its response is a count.
    pub fn is_of_counts(self) -> bool {
        matches!(self, Self::Poisson | Self::Negbin | Self::Quasipoisson)
    }

    pub(crate) fn allows(self, y: f64) -> bool {
        match self {
            Self::Gaussian => true,
            Self::Binomial => (0.0..=1.0).contains(&y),
            Self::Poisson | Self::Negbin | Self::Quasipoisson => y >= 0.0,
            Self::Gamma => y > 0.0,
        }
    }

    /// A row's log-likelihood where its mean is `y` itself, less the terms in the dispersion, for a
    /// `y` that lies at no bound. NaN if it should hold a count and does not.
    pub(crate) fn saturated(self, y: f64, weight: f64) -> f64 {
        // A share written to four decimals still stands for a count.
        let is_whole = |count: f64, slack: f64| (count - count.round()).abs() <= slack;
        match self {
            Self::Binomial if is_whole(weight, 1e-7) && is_whole(weight * y, 1e-4 * weight) => {
                let ways = gamma_log(weight + 1.0)
                    - gamma_log(weight * y + 1.0)
                    - gamma_log(weight * (1.0 - y) + 1.0);
                ways + weight * negative_entropy(y)
            }
            Self::Poisson | Self::Negbin if is_whole(y, 1e-7) => {
                weight * (stirling_gap(y) - y.ln())
            }
            Self::Gamma => -y.ln(),
            Self::Gaussian | Self::Binomial | Self::Poisson | Self::Negbin | Self::Quasipoisson => {
                f64::NAN
            }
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

impl Link {
    /// Whether each term multiplies the mean or the odds, and does not add to them.
    pub(crate) fn is_multiplicative(self) -> bool {
        matches!(self, Self::Logit | Self::Log)
    }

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

    /// The mean at a linear predictor, and its first two derivatives.
    pub(crate) fn curve(self, eta: f64) -> [f64; 3] {
        let mean = self.mean(eta);
        let [slope, bend] = match self {
            Self::Identity => [1.0, 0.0],
            Self::Logit => [mean * (1.0 - mean), 1.0 - 2.0 * mean],
            Self::Probit => [(-0.5 * eta * eta).exp() / std::f64::consts::TAU.sqrt(), -eta],
            Self::Log => [mean, 1.0],
            Self::Inverse => [-mean * mean, -2.0 * mean],
        };
        [mean, slope, slope * bend]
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
pub(crate) struct FamilyLink {
    pub family: Family,
    pub link: Link,
    pub loss: Loss,
}

impl FamilyLink {
    /// `None` for least squares.
    pub fn new(family: Family, link: Option<Link>) -> Result<Option<Self>> {
        let links = family.links();
        let link = link.unwrap_or(links[0].0);
        let Some((_, loss)) = links.iter().find(|(own, _)| *own == link) else {
            let links: Vec<_> = links.iter().map(|(link, _)| link.to_string()).collect();
            let problem = format!("{} does not suit {}", LINK.is(link), FAMILY.is(family));
            let help = format!("that family takes {}", links.join(" or "));
            return Err(Error::usage(problem).help(help));
        };
        Ok(loss.map(|loss| Self { family, link, loss }))
    }
}
