//! The average prediction along one variable, in the response's own units (Friedman's partial
//! dependence), over rows that are adjusted for the other variables.

use serde::Serialize;

use super::division::{Rows, equal_parts};
use super::{Cloud, Estimate, Point, Variable};
use crate::analysis::effects::{
    self, Average, AveragesPass, Contrasts, Effect, Sample, Scenario, Value,
};
use crate::base::{Result, finite};
use crate::design::{Design, Expr, Function, Inverse};
use crate::fit::Fit;
use crate::infer::{Covariance, Inference};
use crate::loss::{Family, Link};
use crate::source::{Column, Form, Kind, Levels};

/// The most levels that are drawn. They are the commonest.
const MOST_LEVELS: usize = 40;
/// A curve is found at so many even steps, and as many quantiles.
const STEPS: usize = 20;
/// The most rows that a curve is averaged over, and that are drawn.
const MOST_AVERAGED: usize = 2_000;
const MOST_DRAWN: usize = 5_000;

/// What a model predicts along one variable.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Response {
    /// The column that divides the rows, if one does.
    pub within: Option<String>,
    /// One for each division, or one in all. They share their axes.
    pub series: Vec<Series>,
    /// Whether each point is the mean of several rows, as for a generalised model.
    pub is_pooled: bool,
    /// Whether the levels have an order of their own.
    pub is_ordered: bool,
    /// How many rare levels are left out.
    pub more_levels: usize,
}

/// The predictions for some rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Series {
    /// Their level of the column that divides the rows.
    pub name: Option<String>,
    /// Each row as the curve at its place, plus its residual.
    pub cloud: Cloud,
    /// From left to right, only at places where these rows are.
    pub curve: Vec<Estimate>,
    /// The ranges in which the rows lie.
    pub stretches: Vec<[f64; 2]>,
}

/// A variable laid along an axis.
pub(super) struct Axis<'a> {
    pub variable: &'a effects::Variable,
    /// Those that are drawn, in their own order.
    pub levels: Vec<Value>,
    /// Each sampled row's value, or the position of its level. NaN if it has neither.
    pub places: Vec<f64>,
    /// Whether the other variables only shift its curve up or down.
    is_additive: bool,
    is_ordered: bool,
}

/// The average prediction at some places, on the model's scale.
pub(super) struct Curve {
    pub places: Vec<f64>,
    pub averages: Vec<Average>,
    /// What was added to the averages, where absorbed effects leave them no level of their own.
    anchor: f64,
}

impl Curve {
    /// Between its places it is taken to be straight.
    pub fn at(&self, x: f64) -> f64 {
        let next = self.places.partition_point(|&place| place < x);
        let point =
            |at: usize| Some((*self.places.get(at)?, self.averages[at].value + self.anchor));
        match (point(next.wrapping_sub(1)), point(next)) {
            (_, Some((place, value))) if place == x => value,
            (Some((a, low)), Some((b, high))) => low + (high - low) * ((x - a) / (b - a)),
            _ => f64::NAN,
        }
    }
}

/// Averages a model's predictions over a sample.
pub(super) struct Averager<'a> {
    pub contrasts: Contrasts<'a>,
    pub sample: &'a Sample,
    /// With an input for each column of the sample.
    pub design: &'a Design,
    pass: AveragesPass,
    /// For bands, where each point's own degrees of freedom would be costly: it has the fewest.
    plain: Option<Covariance>,
    /// The link that is undone before averaging, and the one that is undone after.
    links: [Link; 2],
}

impl<'a> Averager<'a> {
    pub fn new(contrasts: Contrasts<'a>, design: &'a Design, sample: &'a Sample) -> Self {
        let fit = contrasts.fit;
        let link = fit.generalized.as_ref().map_or(Link::Identity, |figures| figures.link);
        // Means would rest on absorbed effects, on infinite estimates or on the exposure. Ratios do not.
        let links = if fit.design.absorbs() || fit.is_separated() || fit.rate().is_some() {
            [Link::Identity, link]
        } else {
            [link, Link::Identity]
        };
        let own = fit.model.covariance.as_ref().filter(|of| of.small_sample.is_some());
        let plain = own.map(|of| Covariance { small_sample: None, ..of.clone() });
        Self {
            contrasts,
            sample,
            design,
            plain,
            pass: AveragesPass::new(fit, design, links[0]),
            links,
        }
    }

    pub fn fit(&self) -> &'a Fit {
        self.contrasts.fit
    }

    pub fn links(&self) -> [Link; 2] {
        self.links
    }

    pub fn axis(&self, variable: &'a effects::Variable, is_alone: bool) -> Axis<'a> {
        let inputs = &self.design.frame.inputs;
        let is_number = |input: &&usize| inputs[**input].form != Form::Labels;
        let input = *variable.inputs.iter().find(is_number).unwrap_or(&variable.inputs[0]);
        let order = &inputs[input].field.order;
        let labels: Levels = variable.levels.iter().map(|level| &level.label).collect();
        let mut levels =
            Vec::from_iter(labels.in_order(order).into_iter().map(|label| variable.value(label)));
        let place = |levels: &[Value]| -> Vec<f64> {
            let position = |found: Option<usize>| found.map_or(f64::NAN, |at| at as f64);
            match self.sample.column(input) {
                Column::Numbers(values) if levels.is_empty() => values.to_vec(),
                Column::Numbers(values) => values
                    .iter()
                    .map(|&x| position(levels.iter().position(|of| of.number == x)))
                    .collect(),
                Column::Labels(of) => {
                    let known: Levels = levels.iter().map(|level| &level.label).collect();
                    let by_code =
                        Vec::from_iter(of.dictionary.levels().names().map(|name| known.find(name)));
                    of.codes
                        .iter()
                        .map(|&code| {
                            position(
                                by_code.get(code as usize).copied().flatten().map(|at| at as usize),
                            )
                        })
                        .collect()
                }
            }
        };
        if levels.len() > MOST_LEVELS {
            let mut counts = Vec::from_iter((0..levels.len()).map(|at| (0, at)));
            place(&levels)
                .iter()
                .filter(|at| !at.is_nan())
                .for_each(|&at| counts[at as usize].0 -= 1);
            counts.sort_unstable();
            counts[..MOST_LEVELS].sort_unstable_by_key(|&(_, at)| at);
            levels = counts[..MOST_LEVELS].iter().map(|&(_, at)| levels[at].clone()).collect();
        }
        let is_additive = is_alone && self.links[0] == Link::Identity;
        let is_ordered = !order.is_empty() || variable.kind != Kind::Text;
        Axis { variable, places: place(&levels), levels, is_additive, is_ordered }
    }

    /// The average slope.
    pub fn slope(&self, axis: &Axis<'_>, rows: &[u32]) -> Result<Average> {
        let scenario = Scenario { setting: Vec::new(), averages: vec![(0, axis.variable.slope)] };
        Ok(self.pass.over(self.sample, rows, &[scenario])?.remove(0))
    }

    /// The average prediction with the rows set to each of some places.
    pub fn means(&self, axis: &Axis<'_>, rows: &[u32], places: &[f64]) -> Result<Vec<Average>> {
        let scenario = |(average, &number): (usize, &f64)| {
            let value = match &axis.levels[..] {
                [] => Value { label: axis.variable.kind.label(number), number },
                levels => levels[number as usize].clone(),
            };
            let setting =
                axis.variable.inputs.iter().map(|&input| (input, value.clone())).collect();
            Scenario { setting, averages: vec![(average, None)] }
        };
        let scenarios = Vec::from_iter(places.iter().enumerate().map(scenario));
        if !axis.is_additive || scenarios.is_empty() {
            return self.pass.over(self.sample, rows, &scenarios);
        }
        // One row gives the shape, and one place the height.
        let shape = self.pass.over(self.sample, &rows[..1], &scenarios)?;
        let shift = self.pass.over(self.sample, rows, &scenarios[..1])?[0].minus(&shape[0]);
        Ok(shape.iter().map(|average| average.plus(1.0, &shift)).collect())
    }

    pub fn curve(&self, axis: &Axis<'_>, rows: &[u32]) -> Result<Curve> {
        let places = axis.chosen_places(rows);
        let is_costly = !axis.is_additive && axis.levels.is_empty();
        let rows = &thinned(rows, if is_costly { MOST_AVERAGED } else { usize::MAX });
        let mut averages = self.means(axis, rows, &places)?;
        let mut anchor = 0.0;
        if self.fit().design.absorbs() {
            let as_observed = Scenario { setting: Vec::new(), averages: vec![(0, None)] };
            let usual = self.pass.over(self.sample, rows, &[as_observed])?.remove(0);
            averages.iter_mut().for_each(|average| *average = average.minus(&usual));
            anchor = self.links[1].of(self.sample.mean(rows, |row| self.sample.responses[row]));
        }
        Ok(Curve { places, averages, anchor })
    }

    pub fn response(
        &self,
        axis: &Axis<'_>,
        within: Option<&str>,
        groups: &[(Rows, Curve)],
    ) -> Response {
        let series = groups.iter().map(|(rows, curve)| self.series(axis, rows, curve)).collect();
        let (is_pooled, more_levels) =
            (self.fit().generalized.is_some(), axis.variable.levels.len() - axis.levels.len());
        Response {
            within: within.map(str::to_owned),
            series,
            is_pooled,
            is_ordered: axis.is_ordered,
            more_levels,
        }
    }

    fn series(&self, axis: &Axis<'_>, Rows { name, rows }: &Rows, curve: &Curve) -> Series {
        let (fit, sample) = (self.fit(), self.sample);
        let inverse = Inverse::of_response(&fit.design).filter(|_| fit.outcome().is_none());
        let own_units = |value: f64| inverse.as_ref().map_or(value, |inverse| inverse.apply(value));
        let inference = self
            .contrasts
            .inference
            .map(|of| Inference { covariance: self.plain.as_ref().unwrap_or(of.covariance), ..of });
        let bands = Contrasts { inference, ..self.contrasts };
        let estimate = |(&x, average): (&f64, &Average)| {
            let found = bands.tested(Effect::default(), average);
            let shown = |value: Option<f64>| {
                finite(own_units(self.possible(self.links[1].mean(value? + curve.anchor))))
            };
            let ends = shown(found.conf_low).zip(shown(found.conf_high));
            let confidence = ends.map(|(a, b)| [a.min(b), a.max(b)]);
            Some(Estimate { x, value: shown(found.estimate)?, confidence, prediction: None })
        };
        // A separated fit has no curve, but its rows show why.
        let estimates = curve.places.iter().zip(&curve.averages).filter(|_| !fit.is_separated());
        let adjusted = |row: usize| curve.at(axis.places[row]) + sample.residuals[row];
        let (rows, place) = (axis.sorted(rows), |row: &u32| axis.places[*row as usize]);
        let points: Vec<Point> = if fit.generalized.is_some() {
            let pools = match axis.levels.len() {
                0 => equal_parts(&rows, (rows.len() / 60).clamp(4, 12), place),
                _ => rows.chunk_by(|a, b| place(a) == place(b)).collect(),
            };
            // The middle row's place is one where there are rows, as a mean place may not be.
            let pooled = |rows: &[u32]| {
                let x = place(&rows[rows.len() / 2]);
                let [observed, miss] = [&sample.responses, &sample.residuals]
                    .map(|of| sample.mean(rows, |row| of[row]));
                let along = self.links[1].mean(curve.at(x));
                let height = match fit.generalized.as_ref().map(|figures| figures.family) {
                    _ if fit.is_separated() => observed,
                    Some(Family::Binomial) => along + miss,
                    _ => along * observed / (observed - miss),
                };
                [x, own_units(self.possible(height))]
            };
            pools.into_iter().map(pooled).collect()
        } else {
            thinned(&rows, MOST_DRAWN)
                .iter()
                .map(|row| [place(row), own_units(adjusted(*row as usize))])
                .collect()
        };
        let levels = axis.levels.iter().map(|level| level.label.clone()).collect();
        let x = Variable { name: axis.variable.name.clone(), kind: axis.variable.kind, levels };
        let y = match &inverse {
            _ if let Some(rate) = fit.rate().filter(|_| !fit.is_separated()) => {
                Variable::named(rate)
            }
            Some(inverse) => {
                let input = &fit.design.frame.inputs[inverse.input];
                let kind =
                    if input.field.kind == Kind::Boolean { Kind::Number } else { input.field.kind };
                Variable { kind, ..Variable::named(&input.name) }
            }
            None => Variable::named(&fit.response),
        };
        let points = points.into_iter().filter(|point| point[1].is_finite()).collect();
        let stretches = super::cloud::stretches(rows.iter().map(|row| (place(row), 1.0)));
        let is_among_rows = |at: &Estimate| {
            !axis.levels.is_empty()
                || stretches.iter().any(|&[low, high]| (low..=high).contains(&at.x))
        };
        let curve = estimates.filter_map(estimate).filter(is_among_rows).collect();
        let cloud = match fit.generalized.is_some() {
            true => Cloud { x, y, rows: rows.len() as u64, points, ..Cloud::default() },
            false => Cloud::of_points(x, y, points),
        };
        Series { name: name.clone(), cloud, curve, stretches }
    }

    /// The nearest value that the response's mean can have.
    fn possible(&self, mean: f64) -> f64 {
        match self.fit().generalized.as_ref().map(|figures| figures.family) {
            Some(Family::Binomial) => mean.clamp(0.0, 1.0),
            Some(_) if mean < 0.0 => 0.0,
            _ => mean,
        }
    }
}

impl Fit {
    /// What a model with an exposure is of, if it has a level of its own: `claims per unit of years`.
    pub(super) fn rate(&self) -> Option<String> {
        let (frame, figures) = (&self.design.frame, self.generalized.as_ref()?);
        let offset =
            self.design.offset.filter(|_| figures.link == Link::Log && !self.design.absorbs())?;
        Some(match &frame.numbers[offset].expr.children()[..] {
            [Expr::Apply(Function::Log, of)] if let Expr::Input(input) = **of => {
                format!("{} per unit of {}", self.response, frame.inputs[input].name)
            }
            _ => format!("the rate of {}", self.response),
        })
    }
}

impl Axis<'_> {
    /// The rows that have a place, from left to right.
    pub fn sorted(&self, rows: &[u32]) -> Vec<u32> {
        let place = |row: &u32| self.places[*row as usize];
        let mut rows = Vec::from_iter(rows.iter().copied().filter(|row| place(row).is_finite()));
        rows.sort_by(|a, b| place(a).total_cmp(&place(b)));
        rows
    }

    /// Places that some of these rows have: all of a few, or else both even steps and quantiles.
    fn chosen_places(&self, rows: &[u32]) -> Vec<f64> {
        // Every level has rows, though a sample may lack a rare one's.
        if !self.levels.is_empty() && rows.len() == self.places.len() {
            return (0..self.levels.len()).map(|at| at as f64).collect();
        }
        let all = Vec::from_iter(self.sorted(rows).iter().map(|&row| self.places[row as usize]));
        let steps = if self.variable.has_jumps || self.is_additive { 4 * STEPS } else { STEPS };
        let mut places = all.clone();
        places.dedup();
        if places.len() > 2 * steps {
            let (last, range) = (all.len() - 1, all[all.len() - 1] - all[0]);
            let even = |step: usize| {
                all.partition_point(|&x| x < all[0] + range * (step as f64 / steps as f64))
            };
            places = (0..=steps)
                .flat_map(|step| [last * step / steps, even(step).min(last)])
                .map(|at| all[at])
                .collect();
            places.sort_by(f64::total_cmp);
            places.dedup();
        }
        places
    }
}

fn thinned(rows: &[u32], most: usize) -> Vec<u32> {
    rows.iter().copied().step_by(rows.len().div_ceil(most).max(1)).collect()
}
