//! Where each input of a forecast gets its values after the data ends.

use super::Keys;
use super::recursion::Recursion;
use crate::base::{AHEAD, Error, Result, words};
use crate::design::{Frame, Input};
use crate::source::{Calendar, Form};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Time,
    /// Which of the columns of units.
    Unit(usize),
    Response,
    /// From a row of the data: one that a lag reaches, or one that is written ahead.
    Row,
}

pub(super) struct Future<'a> {
    pub keys: &'a Keys,
    pub ahead: usize,
    /// The columns that are read: the time, the units, and then any others.
    pub frame: Frame,
    /// For each input of the forecast, its origin, its column among those, and how far it looks back.
    pub inputs: Vec<(Origin, usize, i64)>,
    /// The columns of the response, and of the time as its clocks show it.
    pub response: Option<usize>,
    pub clock: usize,
    pub calendar: Option<Calendar>,
    /// What to say unless the data goes on after the response ends, if some predictor needs that.
    pub unknown: Option<Error>,
}

impl<'a> Future<'a> {
    pub fn new(recursion: &Recursion<'_>, keys: &'a Keys, ahead: usize) -> Result<Self> {
        let (all, mut frame) = (recursion.frame(), Frame { keeps_gaps: true, ..Frame::default() });
        let mut column = |input: &Input, form| {
            frame.add_input(Input {
                is_optional: true,
                ..Input::new(input.column(), input.field.clone(), form)
            })
        };
        [&keys.time].into_iter().chain(&keys.units).for_each(|key| _ = column(key, key.form));
        let clock =
            column(&keys.time, if keys.time.has_clock() { Form::Clock } else { Form::Numbers });
        let response = recursion.response().map(|input| column(&all.inputs[input], Form::Numbers));
        let mut unknown = None;
        let origin = |input: &Input| {
            let (at, name, steps) = (column(input, input.form), input.column(), input.steps());
            let unit = keys.units.iter().position(|unit| unit.name == name);
            let origin = match unit {
                _ if name == keys.time.name => Origin::Time,
                Some(unit) => Origin::Unit(unit),
                _ if Some(at) == response && steps >= 0 => Origin::Response,
                _ if i64::from(steps) >= ahead as i64 => Origin::Row,
                _ if response.is_none() || Some(at) == response => {
                    return Err(unknown_future(input, ahead, recursion));
                }
                _ => {
                    unknown.get_or_insert_with(|| unknown_future(input, ahead, recursion));
                    Origin::Row
                }
            };
            Ok((origin, at, steps.into()))
        };
        let inputs = all.inputs.iter().map(origin).collect::<Result<_>>()?;
        let calendar =
            recursion.fit.design.frame.series().and_then(|series| series.calendar.clone());
        Ok(Self { keys, ahead, frame, inputs, response, clock, calendar, unknown })
    }

    /// The furthest that any input looks back.
    pub fn depth(&self) -> i64 {
        self.inputs.iter().map(|&(.., steps)| steps).fold(0, i64::max)
    }
}

fn unknown_future(input: &Input, ahead: usize, recursion: &Recursion<'_>) -> Error {
    let (name, column, fit) = (&input.name, input.column(), recursion.fit);
    let (problem, shorter) = match input.steps() {
        ..=0 => (format!("{AHEAD} needs the future of `{name}`, which is unknown"), String::new()),
        steps => (
            format!("`{name}` is known only {} ahead", words::counted(steps as u64, "step")),
            format!("use {}; or ", AHEAD.is(steps)),
        ),
    };
    let frame = &fit.design.frame;
    let own = frame.numbers[fit.design.responses[0].number].expr.inputs();
    let way = match recursion.response() {
        _ if own.iter().any(|&at| frame.inputs[at].column() == column) => {
            "fit the response's lags by least squares, whose forecasts can stand for its values"
                .to_owned()
        }
        Some(_) => {
            format!("add the rows to come, with their `{column}` and no `{}`", recursion.name())
        }
        None => format!("write the rows to come with their `{column}`, and predict those"),
    };
    let help = format!("{shorter}{way}; or fit a model of its past, lag({column}, {ahead})");
    Error::model(problem).help(help).in_column(column)
}
