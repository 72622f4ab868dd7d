//! Newton's method, from one start to the optimum whose slopes it is on.

use super::chart::Chart;
use super::likelihood::{Likelihood, Point};
use super::surface::{Care, Surface, dot};
use crate::base::Result;

pub(super) const MAX_STEPS: usize = 200;
/// A step shorter than this changes no reported digit.
const SHORTEST_STEP: f64 = 1e-7;
/// A longer stride than this might cross an optimum unawares.
const LONGEST_STRIDE: f64 = 1.5;
/// A rough descent ends with a step that gains less than this, and so leaves far less.
const ROUGH_GAIN: f64 = 1e-4;

pub(super) enum End {
    /// With the surface from which the last step was taken.
    Settled(Point, Box<Surface>),
    /// The errors' variance was still falling when the digits ran out.
    Edge(Point),
    Moving(Point),
}

pub(super) fn descend(likelihood: &Likelihood<'_>, mut point: Point, care: Care) -> Result<End> {
    for _ in 0..MAX_STEPS {
        let Some(chart) = Chart::new(likelihood.model, &point) else { return Ok(End::Edge(point)) };
        let Some(surface) = Surface::new(likelihood, &chart, &point, care)? else {
            return Ok(End::Edge(point));
        };
        let step = surface.step();
        let Some(next) = line_search(likelihood, &chart, &point, &step) else {
            return Ok(End::Settled(point, surface.into()));
        };
        if !likelihood.resolves(&next) {
            return Ok(End::Edge(next));
        }
        let least_gain = next.noise.max(if care == Care::Rough { ROUGH_GAIN } else { 0.0 });
        if dot(&step, &step) < 1e-10 || point.deviance - next.deviance < least_gain {
            return Ok(End::Settled(next, surface.into()));
        }
        point = next;
    }
    Ok(End::Moving(point))
}

/// A lower point along a step. A long step is also tried at greater lengths.
fn line_search(
    likelihood: &Likelihood<'_>,
    chart: &Chart<'_>,
    from: &Point,
    step: &[f64],
) -> Option<Point> {
    let whole = dot(step, step).sqrt();
    let along = |length: f64| likelihood.at(chart.moved(|at| step[at] * length / whole));
    // Near the optimum, differences resolve what the deviance itself no longer does.
    let ceiling = from.deviance + if whole < 1e-3 { from.noise } else { 0.0 };
    let mut length = whole.min(LONGEST_STRIDE);
    let mut best = loop {
        if length < SHORTEST_STEP {
            return None;
        }
        match along(length).filter(|point| point.deviance < ceiling) {
            Some(point) => break point,
            None => length /= 2.0,
        }
    };
    while (0.1..15.0).contains(&length) && likelihood.resolves(&best) {
        length += length.min(LONGEST_STRIDE);
        let Some(further) = along(length).filter(|at| at.bound() < best.deviance) else { break };
        best = further;
    }
    Some(best)
}
