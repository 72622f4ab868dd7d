//! The data behind pictures, as plain numbers. The `lineal-view` crate draws them.
//!
//! However many rows there are, one pass in constant memory gathers every picture of a fit.

mod calibration;
mod cloud;
mod division;
mod effect;
mod event;
mod finding;
mod findings;
mod grid;
mod kind;
mod normal;
mod pass;
mod plan;
mod response;
mod surface;

use serde::Serialize;

pub use cloud::{Cloud, Density, Point, Variable};
pub(crate) use effect::MOST_LEVELS;
pub use event::Event;
pub use finding::{Evidence, Finding, Interaction, Shape};
pub use findings::Findings;
pub(crate) use grid::{Extent, Gathered, Grid, Sampling, gather};
pub use kind::Picture;
pub(crate) use pass::{Drawn, PicturePass};
pub use response::{Response, Series};
pub use surface::Surface;

/// Which pictures to gather. Those that a model does not have, or that need no rows, are skipped.
#[derive(Clone, Copy, Debug)]
pub struct Wanted<'a> {
    /// The kinds.
    pub kinds: &'a [Picture],
    /// The one term, or column, whose effect is wanted.
    pub term: Option<&'a str>,
    /// Otherwise, how many of the strongest effects or responses.
    pub most_effects: usize,
}

/// The pictures of a fit that are made from its rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Pictures {
    /// With one predictor, the response against it in their own units. Otherwise the response
    /// against the fitted values, with no curve.
    pub fit: Option<Relation>,
    /// Residuals against fitted values.
    pub residuals: Option<Cloud>,
    /// Standardised residuals against normal quantiles, with the range that normal errors keep to.
    pub qq: Option<Relation>,
    /// The roots of the standardised residuals' sizes, against fitted values.
    pub scale: Option<Cloud>,
    /// Standardised residuals against leverage, or in a density against its logarithm to base 10.
    pub leverage: Option<Leverage>,
    /// Residuals against time, or else against their place among the fitted rows. On a cluster
    /// rows have no such place.
    pub order: Option<Cloud>,
    /// The standardised residuals between -4 and 4, as the middle and the density of each bar.
    pub histogram: Option<Vec<Point>>,
    /// Partial residuals: each predictor's part of the fitted value plus the residual.
    pub effects: Vec<Relation>,
    /// How many weaker effects were left out.
    pub more_effects: usize,
    /// For a binomial model, the share of successes against the mean probability, in pools of rows.
    pub calibration: Vec<Estimate>,
    /// What each variable does, with its response.
    pub findings: Findings,
}

/// Rows, and what a model expects of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Relation {
    /// The terms, as typed.
    pub name: String,
    /// The rows.
    pub cloud: Cloud,
    /// From left to right, or one for each level.
    pub curve: Vec<Estimate>,
    /// The curve at each point of a descent's [`Trace`](crate::Trace). Only the fit has it, or else
    /// the strongest effect.
    pub steps: Vec<Vec<Point>>,
}

/// One point of a curve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Where.
    pub x: f64,
    /// The curve's height.
    pub value: f64,
    /// The interval for that height.
    pub confidence: Option<[f64; 2]>,
    /// The interval for a new row.
    pub prediction: Option<[f64; 2]>,
}

/// The rows' influence.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Leverage {
    /// The rows, but for any of leverage 1, which has no standardised residual.
    pub cloud: Cloud,
    /// The largest Cook's distance.
    pub worst: f64,
    /// How many rows have leverage 1.
    pub pinned: u64,
    rank: usize,
}

impl Leverage {
    /// The size of standardised residual that gives this Cook's distance at this leverage.
    pub fn contour(&self, distance: f64, leverage: f64) -> f64 {
        (distance * self.rank as f64 * (1.0 - leverage) / leverage).sqrt()
    }
}
