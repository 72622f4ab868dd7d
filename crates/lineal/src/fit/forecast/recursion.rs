//! Works through a series' times, putting each forecast in place of the response that later lags need.
//!
//! A forecast's error is, to first order, a sum of independent parts: the errors of the whitened
//! coefficients, and the noise at each time so far. Those sums are carried forward by the chain rule
//! (the delta method). The intervals are symmetric in the response's *level*: the largest part of it
//! that has no lag, such as `log(y)` in `diff(log(y))`.

use std::collections::BTreeMap;

use super::future::{Future, Origin};
use super::history::{BRIDGED, History, Past};
use super::tail::Value;
use crate::base::{AHEAD, BLOCK_ROWS, Error, Note, Result, SCALE, add_scaled, norm, note};
use crate::design::{Evaluator, Expr, Frame, Input, Inverse, Smearing};
use crate::estimate::Feature;
use crate::fit::scorer::Scorer;
use crate::fit::{Fit, Interval, PredictOptions, Scale};
use crate::source::{Batch, Column, Dictionary, Form, Labels, MISSING, RowId, Source};

/// The step of a central difference, as a share of the error that it is for.
const NUDGE: f64 = 1e-3;

pub(super) struct Recursion<'a> {
    pub fit: &'a Fit,
    options: PredictOptions,
    /// On the model's scale if the response is carried forward, and otherwise as the options say.
    scorer: Scorer,
    carried: Option<Carried>,
}

/// A response that can be turned back into one column, given its past.
struct Carried {
    input: usize,
    response: Expr,
    level: Expr,
    /// From the level to the column.
    inverse: Inverse,
}

/// How a forecast's level depends on the whitened coefficients' errors, and on each time's noise.
#[derive(Clone, Default)]
struct Sensitivity {
    to_coefficients: Vec<f64>,
    to_noise: Vec<f64>,
}

impl Carried {
    /// Adds the response's inputs to the frame, if the model gives its mean and there is a way back.
    fn new(fit: &Fit, frame: &mut Frame) -> Option<Self> {
        let whole = &fit.design.frame;
        let response = &whole.numbers[fit.design.responses[0].number].expr;
        let mut current =
            response.inputs().into_iter().filter(|&input| whole.inputs[input].lag.is_none());
        let input = current.next().filter(|&first| current.all(|other| other == first))?;
        let is_current = |expr: &Expr| expr.inputs().contains(&input);
        Inverse::of(response, &whole.learned, &|expr| {
            (!is_current(expr)).then(|| expr.constant().unwrap_or(1.0))
        })
        .filter(|_| {
            fit.generalized.is_none()
                && fit.quantile.is_none()
                && whole.inputs[input].form == Form::Numbers
        })?;
        let mut level = response;
        while level.inputs().iter().any(|&other| other != input) {
            level = level.children().into_iter().find(|child| is_current(child))?;
        }
        let inverse = Inverse::of(level, &whole.learned, &Expr::constant)?;
        let mut adopt = |mut expr: Expr| {
            expr.move_inputs(&mut |input| {
                frame.add_input(Input { is_optional: true, ..whole.inputs[input].clone() })
            });
            expr
        };
        let [input, response, level] =
            [Expr::Input(input), response.clone(), level.clone()].map(&mut adopt);
        Some(Self { input: input.inputs()[0], response, level, inverse })
    }
}

impl<'a> Recursion<'a> {
    pub fn new(fit: &'a Fit, options: &PredictOptions) -> Result<Self> {
        let has_intervals = fit.model.covariance.is_some()
            && fit.spec.supports(Feature::PredictionInterval)
            && fit.options().weights.is_none();
        let interval = options.interval.or(has_intervals.then_some(Interval::Prediction));
        if interval == Some(Interval::Prediction) && fit.options().weights.is_some() {
            return Err(Error::usage(format!(
                "{AHEAD} has no interval for a new row of a weighted model, whose weight is unknown"
            )));
        }
        Self::with(fit, PredictOptions { interval, ..options.clone() })
    }

    /// For another group's fit, which may lack standard errors.
    pub fn like(other: &Self, fit: &'a Fit, options: &PredictOptions) -> Result<Self> {
        let without = || PredictOptions { scale: options.scale, ..PredictOptions::default() };
        Self::with(
            fit,
            fit.model.covariance.as_ref().map_or_else(without, |_| other.options.clone()),
        )
    }

    fn with(fit: &'a Fit, options: PredictOptions) -> Result<Self> {
        let mut scorer =
            Scorer::new(fit, &PredictOptions { scale: Scale::Model, ..options.clone() })?;
        match Carried::new(fit, &mut scorer.design.frame) {
            None => Ok(Self { fit, scorer: Scorer::new(fit, &options)?, options, carried: None }),
            Some(_) if options.scale == Scale::Model => Err(Error::usage(format!(
                "{AHEAD} forecasts the response's own column, so leave out {SCALE}"
            ))),
            carried => Ok(Self { fit, options, scorer, carried }),
        }
    }

    pub fn frame(&self) -> &Frame {
        &self.scorer.design.frame
    }

    /// The input that is carried forward.
    pub fn response(&self) -> Option<usize> {
        self.carried.as_ref().map(|carried| carried.input)
    }

    pub fn name(&self) -> &str {
        self.response().map_or(&self.fit.response, |input| &self.frame().inputs[input].name)
    }

    pub fn level(&self) -> Option<f64> {
        self.options.interval.map(|_| self.options.level.unwrap_or(self.fit.level))
    }

    pub fn notes(&self) -> Vec<Note> {
        let (name, response) = (self.name(), &self.fit.response);
        match &self.carried {
            None => self.scorer.notes(self.fit, &self.options),
            Some(carried) if carried.inverse.is_affine() => Vec::new(),
            Some(_) if self.options.scale == Scale::Mean => {
                vec![note!(NormalMean, "These means of `{name}` take the errors to be normal.")]
            }
            Some(_) => vec![note!(
                Median,
                "Forecasts are back-transformed from `{response}`, so each is a median of `{name}`. For a mean, use {}.",
                SCALE.is("mean")
            )],
        }
    }

    /// The prediction and its interval at each time ahead.
    pub fn run(
        &self,
        (future, history): (&Future<'_>, &History),
        series: &Past,
        source: &dyn Source,
    ) -> Result<Vec<[f64; 3]>> {
        let (mut walk, mut ahead) =
            (Walk::new(self, source, history.responses(future, series)), Vec::new());
        let first = if self.carried.is_some() {
            history.first_ahead - future.depth() - BRIDGED
        } else {
            history.first_ahead
        };
        for place in first..history.places.end {
            let at = (place - history.places.start) as usize;
            if !walk.responses[at].is_nan() {
                continue;
            }
            let value = |input: usize| match future.inputs[input] {
                (Origin::Response, _, steps) => Value::Number(walk.responses[at - steps as usize]),
                _ => history.value(future, series, input, place),
            };
            let row: Vec<Value> = (0..future.inputs.len()).map(value).collect();
            let forecast = match &self.carried {
                Some(carried) => walk.step(carried, future, at, &row)?,
                None => walk.score(&row)?.0,
            };
            ahead.extend((place >= history.first_ahead).then_some(forecast));
            walk.errors.retain(|&earlier, _| earlier as i64 + future.depth() > at as i64);
        }
        Ok(ahead)
    }
}

/// One series' way through its places.
struct Walk<'a> {
    of: &'a Recursion<'a>,
    evaluator: Evaluator<'a>,
    /// For each input that has labels.
    dictionaries: Vec<Dictionary>,
    /// At each place: as observed, or as forecast once it has been.
    responses: Vec<f64>,
    /// For the places that were forecast, and that a lag can still reach.
    errors: BTreeMap<usize, Sensitivity>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn new(of: &'a Recursion<'a>, source: &'a dyn Source, responses: Vec<f64>) -> Self {
        let (evaluator, dictionaries) = (
            Evaluator::new(of.frame(), source),
            of.frame().inputs.iter().map(|_| Dictionary::default()).collect(),
        );
        Self { of, evaluator, dictionaries, responses, errors: BTreeMap::new(), steps: 0 }
    }

    /// What the scorer makes of one row, and that row's columns from the origin of the covariance.
    fn score(&mut self, row: &[Value]) -> Result<([f64; 3], Vec<f64>)> {
        let code = |(value, dictionary): (&Value, &mut Dictionary)| match value {
            Value::Label(Some(label)) => dictionary.text(label),
            _ => MISSING,
        };
        let codes: Vec<u32> = row.iter().zip(&mut self.dictionaries).map(code).collect();
        let column = |at: usize| match &row[at] {
            Value::Number(value) => Column::Numbers(std::slice::from_ref(value)),
            Value::Label(_) => Column::Labels(Labels {
                codes: &codes[at..=at],
                dictionary: &self.dictionaries[at],
            }),
        };
        let (columns, scorer) = (Vec::from_iter((0..row.len()).map(column)), &self.of.scorer);
        let origin = self.of.fit.model.covariance.as_ref().map_or(&[][..], |of| &of.root.origin);
        let (mut scores, mut own) = ([[f64::NAN; BLOCK_ROWS]; 3], vec![0.0; origin.len()]);
        self.evaluator.blocks(
            &Batch { first: RowId::default(), rows: 1, columns: &columns },
            RowId::default(),
            &mut |block| {
                scorer.score(block, &mut scores[..if scorer.has_interval() { 3 } else { 1 }]);
                scorer.design.add_rows(block, origin, &[1.0], &mut own);
                Ok(())
            },
        )?;
        Ok((scores.map(|of| if of[0].is_finite() { of[0] } else { f64::NAN }), own))
    }

    fn evaluate(&self, expr: &Expr, numbers: &[f64]) -> f64 {
        let (columns, mut value) = (Vec::from_iter(numbers.chunks(1).map(Column::Numbers)), [0.0]);
        expr.evaluate(&columns, &self.of.frame().learned, &mut value);
        value[0]
    }

    fn level_of(&self, carried: &Carried, response: f64) -> f64 {
        self.evaluate(&carried.level, &vec![response; carried.input + 1])
    }

    /// The column's value at which the response, with this row's lags, is what the model says.
    fn undone(&self, carried: &Carried, row: &[Value], fitted: f64) -> f64 {
        let numbers: Vec<f64> = row.iter().map(Value::number).collect();
        let known = |expr: &Expr| {
            (!expr.inputs().contains(&carried.input)).then(|| self.evaluate(expr, &numbers))
        };
        Inverse::of(&carried.response, &self.of.frame().learned, &known)
            .map_or(f64::NAN, |inverse| inverse.apply(fitted))
    }

    /// Forecasts one place, and keeps what later ones need.
    fn step(
        &mut self,
        carried: &Carried,
        future: &Future<'_>,
        at: usize,
        row: &[Value],
    ) -> Result<[f64; 3]> {
        let ([fitted, _, upper], columns) = self.score(row)?;
        let (value, sigma) =
            (self.undone(carried, row, fitted), self.of.fit.sigma.unwrap_or(f64::NAN));
        let (level, model) = (self.level_of(carried, value), &self.of.fit.model);
        (self.responses[at], self.steps) =
            (if value.is_finite() { value } else { f64::NAN }, self.steps + 1);

        let nudge = (NUDGE * sigma).max(1e-8 * fitted.abs());
        let [low, high] = [-nudge, nudge]
            .map(|by| self.level_of(carried, self.undone(carried, row, fitted + by)));
        // An interval that the scorer withholds is withheld from all that follows from it.
        let slope = (high - low) / (2.0 * nudge)
            + if self.of.scorer.has_interval() { 0.0 * upper } else { 0.0 };
        let whitened = model
            .covariance
            .as_ref()
            .map_or(Vec::new(), |of| of.root.times_columns(|column| slope * columns[column]));
        let mut own = Sensitivity { to_coefficients: whitened, to_noise: vec![0.0; self.steps] };
        own.to_noise[self.steps - 1] = slope;
        for (input, &(origin, _, steps)) in future.inputs.iter().enumerate() {
            let earlier = (origin == Origin::Response && steps > 0)
                .then(|| self.errors.get(&(at - steps as usize)).cloned());
            let Some(earlier) = earlier.flatten() else { continue };
            let before = self.level_of(carried, row[input].number());
            let nudge = (NUDGE * sigma * norm(&earlier.to_noise)).max(1e-8 * before.abs());
            let mut nudged = |by: f64| {
                let mut row = row.to_vec();
                row[input] = Value::Number(carried.inverse.apply(before + by));
                self.score(&row).map(|([fitted, ..], _)| {
                    self.level_of(carried, self.undone(carried, &row, fitted))
                })
            };
            let share = (nudged(nudge)? - nudged(-nudge)?) / (2.0 * nudge);
            add_scaled(&mut own.to_coefficients, share, &earlier.to_coefficients);
            add_scaled(&mut own.to_noise, share, &earlier.to_noise);
        }

        let (of_line, of_noise) = (norm(&own.to_coefficients), norm(&own.to_noise));
        let is_known = own.to_noise.iter().all(|share| share.is_finite());
        let half = self.of.scorer.reach(of_line, of_noise).filter(|_| is_known).unwrap_or(f64::NAN);
        let smearing = (self.of.options.scale == Scale::Mean)
            .then(|| Smearing::normal(&carried.inverse, self.of.fit.n, sigma * of_noise));
        let back = |level: f64, is_mean: bool| match smearing
            .as_ref()
            .filter(|_| is_mean && !carried.inverse.is_affine())
        {
            Some(smearing) => carried.inverse.mean(level, smearing),
            None => carried.inverse.apply(level),
        };
        let [one, other] = [-half, half]
            .map(|by| back(level + by, self.of.options.interval == Some(Interval::Mean)));
        self.errors.insert(at, own);
        let value = if smearing.is_some() { back(level, true) } else { value };
        let ends = if one <= other { [one, other] } else { [other, one] };
        Ok([value, ends[0], ends[1]].map(|value| if value.is_finite() { value } else { f64::NAN }))
    }
}
