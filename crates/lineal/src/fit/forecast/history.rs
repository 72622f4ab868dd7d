//! What is known of each series near its end, and the times ahead.

use std::collections::BTreeMap;
use std::ops::Range;

use super::future::{Future, Origin};
use super::tail::{Tail, TailPass, Value};
use crate::base::{AHEAD, Error, Note, Result, UNIT, note};
use crate::design::Input;
use crate::pass::Executor;
use crate::prepare::{all_times, latest_times};
use crate::source::{Calendar, Form, Levels, from_clock, to_clock};

/// A series may lack its response for so many of its last steps. They are forecast too.
pub(super) const BRIDGED: i64 = 24;

/// The last rows of one series, by place.
pub(super) struct Past {
    pub unit: Vec<String>,
    rows: BTreeMap<i64, Vec<Value>>,
}

/// A time, and the same as its zone's clocks show it.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub time: f64,
    clock: f64,
}

const NEVER: Moment = Moment { time: f64::NAN, clock: f64::NAN };

pub(super) struct History {
    calendar: Calendar,
    /// The places that are worked through, and the first that lies after the data.
    pub places: Range<i64>,
    pub first_ahead: i64,
    /// At each of those.
    moments: Vec<Moment>,
    pub series: Vec<Past>,
}

impl History {
    /// Two readings: for the last time, and then for the rows near it.
    pub fn read(executor: &Executor<'_>, future: &Future<'_>, past: usize) -> Result<Self> {
        let mut frame = future.frame.clone();
        frame.adapt_to(executor.source())?;
        let (all, calendar) = all_times(executor, &frame.inputs[0], future.calendar.as_ref())?;
        let time = if calendar.form() == Form::Clock { future.clock } else { 0 };
        let mut last = all[all.len() - 1];
        if let Some((error, response)) = future.unknown.as_ref().zip(future.response) {
            let known =
                latest_times(executor, &[time, response].map(|at| frame.inputs[at].clone()))?.0;
            let is_far_enough = |&known: &f64| {
                calendar.steps(last) - calendar.steps(known) > future.ahead as f64 - 0.5
            };
            last = known.last().copied().filter(is_far_enough).ok_or_else(|| error.clone())?;
        }
        let first_ahead = 1 + calendar.steps(last).round().clamp(-1e18, 1e18) as i64;
        let places = first_ahead - (past as i64).max(2 * future.depth() + BRIDGED)
            ..first_ahead + future.ahead as i64;
        // A time that the calendar cannot place is kept, to be refused.
        let from = all.iter().rfind(|&&time| calendar.steps(time) < places.start as f64 - 0.5);
        let pass = TailPass {
            time,
            from: from.map_or(f64::MIN, |time| time.next_up()),
            units: future.keys.units.len(),
        };
        let moments = vec![NEVER; places.clone().count()];
        let mut history = Self { calendar, places, first_ahead, moments, series: Vec::new() };
        history.place_rows(executor, future, time, executor.run(&frame, &pass)?.state)?;
        history.go_on(&future.keys.time).map(|()| history)
    }

    fn place_rows(
        &mut self,
        executor: &Executor<'_>,
        future: &Future<'_>,
        time: usize,
        tail: Tail,
    ) -> Result<()> {
        let keys = future.keys;
        let mut by_unit =
            BTreeMap::from_iter(tail.units.into_iter().map(|unit| (unit, BTreeMap::new())));
        for (id, row) in tail.rows {
            let fault = |problem: &str| {
                let (name, time) =
                    (&keys.time.name, keys.time.field.kind.label(row[time].number()));
                Error::data(format!("`{name}` is {time}{problem}")).at(executor.source().locate(id))
            };
            let off_grid = || {
                fault(&format!(", which falls between the model's steps of {}", self.calendar.step))
            };
            let place = self.calendar.place(row[time].number()).ok_or_else(off_grid)?;
            if self.places.contains(&place) {
                self.moments[(place - self.places.start) as usize] =
                    Moment { time: row[0].number(), clock: row[future.clock].number() };
            }
            let unit: Option<Vec<_>> = row[1..=keys.units.len()].iter().map(Value::label).collect();
            let Some(rows) = unit.and_then(|unit| by_unit.get_mut(&unit)) else { continue };
            // The rows of one time do no harm unless something is read from them.
            if rows.contains_key(&place) && (future.depth() > 0 || future.unknown.is_some()) {
                let help = format!(
                    "if the rows belong to several series, fit the model with {}",
                    UNIT.is("COL")
                );
                return Err(
                    fault(" in two rows, so it is not clear which to go on from").help(help)
                );
            }
            rows.insert(place, row);
        }
        self.series = by_unit.into_iter().map(|(unit, rows)| Past { unit, rows }).collect();
        let order = |at: usize| {
            let found: Levels = self.series.iter().map(|of| &of.unit[at]).collect();
            Levels::from_iter(found.in_order(&[]))
        };
        let orders = Vec::from_iter((0..keys.units.len()).map(order));
        self.series.sort_by_cached_key(|of| {
            Vec::from_iter(orders.iter().zip(&of.unit).map(|(order, name)| order.find(name)))
        });
        Ok(())
    }

    /// Gives a moment to each place ahead that no row has.
    fn go_on(&mut self, time: &Input) -> Result<()> {
        let (last, zone) = (self.moment(self.first_ahead - 1), time.field.notation.zone.as_deref());
        // A column that only gives offsets keeps its last one.
        let offset = last.clock - last.time;
        let after = |steps: u32| match self.calendar.form() {
            Form::Clock => {
                let clock = self.calendar.after(last.clock, steps)?;
                Some(Moment {
                    time: zone.and_then(|zone| from_clock(zone, clock)).unwrap_or(clock - offset),
                    clock,
                })
            }
            _ => {
                let time = self.calendar.after(last.time, steps)?;
                let mut clock = [time];
                let in_zone = zone.and_then(|zone| to_clock(zone, &mut clock));
                Some(Moment { time, clock: in_zone.map_or(time + offset, |()| clock[0]) })
            }
        };
        let ahead = self.moments[(self.first_ahead - self.places.start) as usize..].iter_mut();
        for (moment, steps) in ahead.zip(1..).filter(|(moment, _)| moment.time.is_nan()) {
            *moment = after(steps)
                .ok_or_else(|| Error::usage(format!("{AHEAD} passes the end of the calendar")))?;
        }
        Ok(())
    }

    fn moment(&self, place: i64) -> Moment {
        let at = usize::try_from(place - self.places.start).ok();
        at.and_then(|at| self.moments.get(at).copied()).unwrap_or(NEVER)
    }

    pub fn ahead(&self) -> &[Moment] {
        &self.moments[(self.first_ahead - self.places.start) as usize..]
    }

    /// The response at each place, as far as the data has it.
    pub fn responses(&self, future: &Future<'_>, series: &Past) -> Vec<f64> {
        let value = |place| Some(series.rows.get(&place)?[future.response?].number());
        self.places.clone().map(|place| value(place).unwrap_or(f64::NAN)).collect()
    }

    /// The same before the data ends, from the series' first row on, with its times.
    pub fn observed(&self, future: &Future<'_>, series: &Past) -> Vec<[f64; 2]> {
        let all = (self.places.start..self.first_ahead).zip(self.responses(future, series));
        all.map(|(place, value)| [self.moment(place).time, value])
            .skip_while(|[_, value]| value.is_nan())
            .collect()
    }

    /// What an input is at a place, unless it is the response.
    pub fn value(&self, future: &Future<'_>, series: &Past, input: usize, place: i64) -> Value {
        let (origin, column, steps) = future.inputs[input];
        let (Input { form, field, .. }, moment) =
            (&future.frame.inputs[column], self.moment(place - steps));
        match (series.rows.get(&(place - steps)), origin, form) {
            (Some(row), ..) => row[column].clone(),
            (_, Origin::Unit(at), Form::Labels) => Value::Label(Some(series.unit[at].clone())),
            (_, Origin::Unit(at), _) => Value::Number(series.unit[at].parse().unwrap_or(f64::NAN)),
            (_, Origin::Time, Form::Numbers) => Value::Number(moment.time),
            (_, Origin::Time, Form::Clock) => Value::Number(moment.clock),
            (_, Origin::Time, Form::Labels) if !moment.time.is_nan() => {
                Value::Label(Some(field.kind.label(moment.time)))
            }
            (.., Form::Labels) => Value::Label(None),
            _ => Value::Number(f64::NAN),
        }
    }

    pub fn note(&self, time: &Input) -> Note {
        let (last, step) =
            (time.field.kind.label(self.moment(self.first_ahead - 1).clock), &self.calendar.step);
        note!(
            TimeStep,
            "The forecast goes on from where `{}` is {last}, in steps of {step}.",
            time.name
        )
    }
}
