//! What is known of each series near its end, and what follows from that of the times ahead.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Keys;
use super::recursion::Recursion;
use crate::base::{AHEAD, Error, Note, Result, UNIT, note, words};
use crate::design::{Block, Frame, Input};
use crate::pass::{Executor, Pass, Recode};
use crate::prepare::all_times;
use crate::source::{Calendar, Column, Form, Levels, MISSING, RowId, to_clock};

/// A series may lack its response for so many of its last steps. They are forecast too.
const BRIDGED: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Value {
    Number(f64),
    Label(Option<String>),
}

impl Value {
    pub fn number(&self) -> f64 {
        if let Self::Number(value) = *self { value } else { f64::NAN }
    }
}

/// Where an input gets its values after the data ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Time,
    Unit,
    Response,
    /// From a row of the data, as its lag reaches back that far.
    Lag,
}

/// How to find every input of a forecast.
pub(super) struct Future<'a> {
    keys: &'a Keys,
    ahead: usize,
    /// The columns that are read: the time, the units, and then any others.
    frame: Frame,
    /// For each input of the forecast, its origin, its column among those, and how far it looks back.
    pub inputs: Vec<(Origin, usize, i64)>,
    /// The column of the response.
    response: Option<usize>,
    calendar: Option<Calendar>,
}

impl<'a> Future<'a> {
    /// Refuses a predictor whose future is unknown.
    pub fn new(recursion: &Recursion<'_>, keys: &'a Keys, ahead: usize) -> Result<Self> {
        let (all, mut frame) = (recursion.frame(), Frame { keeps_gaps: true, ..Frame::default() });
        let mut column = |input: &Input| {
            frame.add_input(Input {
                is_optional: true,
                ..Input::new(input.column(), input.field.clone(), input.form)
            })
        };
        [&keys.time].into_iter().chain(&keys.units).for_each(|key| _ = column(key));
        let response = recursion.response().map(|input| column(&all.inputs[input]));
        let origin = |input: &Input| {
            let (at, name, steps) = (column(input), input.column(), input.steps());
            let origin = match () {
                _ if name == keys.time.name => Origin::Time,
                _ if keys.units.iter().any(|unit| unit.name == name) => Origin::Unit,
                _ if Some(at) == response && steps >= 0 => Origin::Response,
                _ if i64::from(steps) >= ahead as i64 => Origin::Lag,
                _ => return Err(unknown(input, ahead)),
            };
            Ok((origin, at, steps.into()))
        };
        let inputs = all.inputs.iter().map(origin).collect::<Result<_>>()?;
        let calendar =
            recursion.fit.design.frame.series().and_then(|series| series.calendar.clone());
        Ok(Self { keys, ahead, frame, inputs, response, calendar })
    }

    /// The furthest that any input looks back.
    pub fn depth(&self) -> i64 {
        self.inputs.iter().map(|&(.., steps)| steps).fold(0, i64::max)
    }
}

fn unknown(input: &Input, ahead: usize) -> Error {
    let (name, column) = (&input.name, input.column());
    let (problem, shorter) = match input.steps() {
        ..=0 => (format!("{AHEAD} needs the future of `{name}`, which is unknown"), String::new()),
        steps => (
            format!("`{name}` is known only {} ahead", words::counted(steps as u64, "step")),
            format!("use {}; or ", AHEAD.is(steps)),
        ),
    };
    let help = format!(
        "{shorter}fit a model of its past, lag({column}, {ahead}); or write the rows to come with their `{column}`, and predict those"
    );
    Error::model(problem).help(help).in_column(column)
}

/// The last rows of one series, by place.
pub(super) struct Past {
    pub unit: Vec<String>,
    rows: BTreeMap<i64, Vec<Value>>,
}

pub(super) struct History {
    calendar: Calendar,
    /// The places that are worked through, and the first that lies after the data.
    pub places: Range<i64>,
    pub first_ahead: i64,
    /// At each of those, or NaN where no row has the place.
    times: Vec<f64>,
    pub series: Vec<Past>,
}

impl History {
    /// Two readings: for the last time, and then for the rows near it.
    pub fn read(executor: &Executor<'_>, future: &Future<'_>, past: usize) -> Result<Self> {
        let (mut frame, keys) = (future.frame.clone(), future.keys);
        frame.adapt_to(executor.source())?;
        let (all, calendar) = all_times(executor, &frame.inputs[0], future.calendar.as_ref())?;
        let name =
            |time: f64| format!("`{}` is {}", keys.time.name, keys.time.field.kind.label(time));
        let off_grid = |time: f64| {
            Error::data(format!(
                "{}, which falls between the model's steps of {}",
                name(time),
                calendar.step
            ))
        };
        let last = all[all.len() - 1];
        let first_ahead = 1 + calendar.place(last).ok_or_else(|| off_grid(last))?;
        let reach = past.max(2 * future.depth() as usize + BRIDGED) as i64;
        let places = first_ahead - reach..first_ahead + future.ahead as i64;
        let from =
            all[all.partition_point(|&time| calendar.steps(time) < places.start as f64 - 0.5)];

        let mut times = vec![f64::NAN; reach as usize];
        let ahead = (1..=future.ahead as u32).map(|steps| {
            calendar
                .after(last, steps)
                .ok_or_else(|| Error::usage(format!("{AHEAD} passes the end of the calendar")))
        });
        times.extend(ahead.collect::<Result<Vec<_>>>()?);
        let mut by_unit: BTreeMap<Vec<String>, BTreeMap<_, _>> = BTreeMap::new();
        for (id, row) in executor.run(&frame, &TailPass { from })?.state.0 {
            let label =
                |value: &Value| if let Value::Label(label) = value { label.clone() } else { None };
            let Some(unit) = row[1..=keys.units.len()].iter().map(label).collect() else {
                continue;
            };
            let (time, at) =
                (row[0].number(), |error: Error| error.at(executor.source().locate(id)));
            let place = calendar
                .place(time)
                .filter(|place| places.contains(place))
                .ok_or_else(|| at(off_grid(time)))?;
            times[(place - places.start) as usize] = time;
            // Without lags, the rows of one time do no harm.
            if by_unit.entry(unit).or_default().insert(place, row).is_some() && future.depth() > 0 {
                let error = Error::data(format!(
                    "{} in two rows, so it is not clear which a lag means",
                    name(time)
                ));
                return Err(at(error.help(format!(
                    "if the rows belong to several series, fit the model with {}",
                    UNIT.is("COL")
                ))));
            }
        }
        let mut series: Vec<_> =
            by_unit.into_iter().map(|(unit, rows)| Past { unit, rows }).collect();
        let orders: Vec<_> = (0..keys.units.len())
            .map(|at| {
                let found: Levels = series.iter().map(|of| &of.unit[at]).collect();
                found.in_order(&[]).into_iter().collect::<Levels>()
            })
            .collect();
        series.sort_by_cached_key(|of| {
            Vec::from_iter(orders.iter().zip(&of.unit).map(|(order, name)| order.find(name)))
        });
        Ok(Self { calendar, places, first_ahead, times, series })
    }

    fn time(&self, place: i64) -> f64 {
        usize::try_from(place - self.places.start)
            .ok()
            .and_then(|at| self.times.get(at).copied())
            .unwrap_or(f64::NAN)
    }

    pub fn ahead(&self) -> &[f64] {
        &self.times[(self.first_ahead - self.places.start) as usize..]
    }

    /// The response at each place, as far as the data has it.
    pub fn responses(&self, future: &Future<'_>, series: &Past) -> Vec<f64> {
        let value = |place| Some(series.rows.get(&place)?[future.response?].number());
        self.places.clone().map(|place| value(place).unwrap_or(f64::NAN)).collect()
    }

    /// The same before the data ends, from the series' first row on, with its times.
    pub fn observed(&self, future: &Future<'_>, series: &Past) -> Vec<[f64; 2]> {
        let all = self
            .places
            .clone()
            .zip(self.responses(future, series))
            .take_while(|&(place, _)| place < self.first_ahead);
        all.map(|(place, value)| [self.time(place), value])
            .skip_while(|[_, value]| value.is_nan())
            .collect()
    }

    /// What an input is at a place, unless it is the response.
    pub fn value(&self, future: &Future<'_>, series: &Past, input: usize, place: i64) -> Value {
        let ((origin, column, steps), latest) =
            (future.inputs[input], series.rows.values().next_back());
        let (Input { form, field, .. }, time) =
            (&future.frame.inputs[column], self.time(place - steps));
        let row = if origin == Origin::Unit { latest } else { series.rows.get(&(place - steps)) };
        match (row, form) {
            (Some(row), _) => row[column].clone(),
            (None, Form::Labels) => Value::Label(
                (origin == Origin::Time && !time.is_nan()).then(|| field.kind.label(time)),
            ),
            (None, _) if origin != Origin::Time => Value::Number(f64::NAN),
            (None, Form::Numbers) => Value::Number(time),
            (None, Form::Clock) => {
                let mut clock = [time];
                // A column that only gives offsets keeps its last one.
                let offset = || latest.map_or(0.0, |row| row[column].number() - row[0].number());
                let in_zone =
                    field.notation.zone.as_ref().and_then(|zone| to_clock(zone, &mut clock));
                Value::Number(in_zone.map_or_else(|| time + offset(), |()| clock[0]))
            }
        }
    }

    pub fn note(&self, time: &Input) -> Note {
        let last = time.field.kind.label(self.time(self.first_ahead - 1));
        note!(
            TimeStep,
            "The data ends where `{}` is {last}, and goes on in steps of {}.",
            time.name,
            self.calendar.step
        )
    }
}

/// Keeps the rows whose first input has reached some time, gaps and all.
#[derive(Serialize, Deserialize)]
pub(crate) struct TailPass {
    from: f64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tail(Vec<(RowId, Vec<Value>)>);

impl Pass for TailPass {
    type State = Tail;

    fn start(&self) -> Tail {
        Tail(Vec::new())
    }

    fn fold(&self, Tail(rows): &mut Tail, block: &Block<'_>) -> Result<()> {
        let value = |column: &Column<'_>, row: usize| match column {
            Column::Numbers(values) => Value::Number(values[row]),
            Column::Labels(labels) => Value::Label(
                (labels.codes[row] != MISSING)
                    .then(|| labels.dictionary.levels().name(labels.codes[row]).to_owned()),
            ),
        };
        let late = (0..block.len()).filter(|&row| value(&block.raw[0], row).number() >= self.from);
        rows.extend(late.map(|row| {
            (block.id(row), block.raw.iter().map(|column| value(column, row)).collect())
        }));
        Ok(())
    }

    fn merge(&self, Tail(rows): &mut Tail, Tail(later): Tail, _: &Recode<'_>) -> Result<()> {
        rows.extend(later);
        Ok(())
    }
}
