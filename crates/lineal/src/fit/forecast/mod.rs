//! Forecasts: the times after the data ends, with the response's own lags carried forward.

mod future;
mod history;
mod recursion;
mod tail;

use std::sync::Arc;

use future::Future;
use history::{History, Past};
use recursion::Recursion;
pub(crate) use tail::TailPass;

use super::{Fit, Fits, PredictOptions, Tidy, Time, TimeScale, Values};
use crate::base::{AHEAD, Error, Note, Result, TERMS, TIME, note, words};
use crate::design::{Design, Input, Names};
use crate::pass::Executor;
use crate::source::{Form, Kind, Levels, Notation, cross_level};

const MOST_AHEAD: usize = 10_000;

/// What [`Fits::forecast`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The column that is forecast, or else the response as typed.
    pub response: String,
    /// The column of the times.
    pub time: String,
    /// The times ahead.
    pub times: Vec<Time>,
    /// The columns that tell the series apart, and their kinds.
    pub units: Vec<(String, Kind)>,
    /// One for each combination of those, in order.
    pub series: Vec<SeriesAhead>,
    /// The coverage of the intervals, if there are any.
    pub level: Option<f64>,
    /// What was met on the way.
    pub notes: Vec<Note>,
    notations: Vec<(String, Notation)>,
}

/// The forecast of one series.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SeriesAhead {
    /// Its value of each of [`Forecast::units`].
    pub unit: Vec<String>,
    /// Its latest times, each with the value that was observed. NaN is a gap.
    pub past: Vec<[f64; 2]>,
    /// For each time ahead: the prediction, and the ends of its interval. NaN where there is none.
    pub ahead: Vec<[f64; 3]>,
}

impl Forecast {
    /// A row for each series and time.
    pub fn table(&self) -> Tidy {
        let rows = || {
            self.series.iter().flat_map(|series| {
                series.ahead.iter().zip(&self.times).map(move |row| (series, row))
            })
        };
        let unit = |(at, (name, kind)): (usize, &(String, Kind))| {
            let mut levels = Levels::default();
            let codes = rows().map(|(series, _)| levels.intern(&series.unit[at])).collect();
            (name.clone(), Values::Labels(codes, Arc::new(levels), *kind))
        };
        let scale = self.times.first().map(|time| time.scale).unwrap_or_default();
        let times = (
            self.time.clone(),
            Values::Times(rows().map(|(_, (_, time))| time.value).collect(), scale),
        );
        let names = ["prediction", "lower", "upper"].into_iter().take(if self.level.is_some() {
            3
        } else {
            1
        });
        let numbers = names.enumerate().map(|(at, name)| {
            (name.to_owned(), Values::Numbers(rows().map(|(_, (ahead, _))| ahead[at]).collect()))
        });
        Tidy {
            columns: self
                .units
                .iter()
                .enumerate()
                .map(unit)
                .chain([times])
                .chain(numbers)
                .collect(),
            notations: self.notations.clone(),
        }
    }
}

impl Fit {
    /// As [`Fits::forecast`].
    pub fn forecast<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        ahead: usize,
        options: &PredictOptions,
    ) -> Result<Forecast> {
        Fits::from(self.clone()).forecast(data, ahead, options)
    }
}

impl Fits {
    /// Forecasts so many times after `data` ends, for each of its series.
    /// Where the model has intervals for new rows, it gives them unasked.
    pub fn forecast<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        ahead: usize,
        options: &PredictOptions,
    ) -> Result<Forecast> {
        self.forecast_with_past(data, ahead, options, 0)
    }

    /// The same, with at least so many steps of each series' past.
    pub fn forecast_with_past<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        ahead: usize,
        options: &PredictOptions,
        past: usize,
    ) -> Result<Forecast> {
        if !(1..=MOST_AHEAD).contains(&ahead) {
            return Err(Error::usage(format!(
                "{AHEAD} must be from 1 to {}",
                words::count(MOST_AHEAD as u64)
            )));
        }
        if options.terms {
            return Err(Error::usage(format!("{AHEAD} does not combine with {TERMS}"))
                .help("write the times ahead as rows, and predict those"));
        }
        if self.responses() > 1 {
            return Err(Error::usage(format!("{AHEAD} does not combine with several responses"))
                .help("fit and forecast each by itself"));
        }
        let executor = self[0].options().executor(data);
        executor.require_order(&AHEAD.to_string())?;
        let able = self.iter().find(|fit| fit.model.covariance.is_some()).unwrap_or(&self[0]);
        let (keys, sample) = (Keys::new(able, &executor)?, Recursion::new(able, options)?);
        let future = Future::new(&sample, &keys, ahead)?;
        let history = executor.until_settled(|| History::read(&executor, &future, past))?;

        let (groups, mut made) =
            (Levels::from_iter(self.iter().filter_map(|fit| fit.group.as_ref())), None);
        let (mut series, mut strays) = (Vec::new(), Levels::default());
        for own in &history.series {
            let group = keys.group(own);
            let position = if self.by().is_some() { groups.find(&group) } else { Some(0) };
            let Some(fit) = position.map(|at| &self[at as usize]) else {
                strays.intern(&group);
                continue;
            };
            made.take_if(|(last, _)| *last != position);
            let recursion = match &made {
                Some((_, recursion)) => recursion,
                None => &made.insert((position, Recursion::like(&sample, fit, options)?)).1,
            };
            let ahead = recursion.run((&future, &history), own, executor.source())?;
            series.push(SeriesAhead {
                unit: own.unit.clone(),
                past: history.observed(&future, own),
                ahead,
            });
            executor.allow_stop()?;
        }
        let strays = (!strays.is_empty()).then(|| {
            note!(
                NotPredicted,
                "There is no fit for {}, and so no forecast.",
                words::list(strays.names())
            )
        });
        let scale = TimeScale::of(&keys.time.field);
        let mut forecast = Forecast {
            response: sample.name().to_owned(),
            time: keys.time.name.clone(),
            times: history
                .ahead()
                .iter()
                .map(|moment| Time { value: moment.time, scale })
                .collect(),
            units: keys.units.iter().map(|unit| (unit.name.clone(), unit.field.kind)).collect(),
            series,
            notations: able.design.notations(),
            level: sample.level(),
            notes: [history.note(&keys.time)]
                .into_iter()
                .chain(sample.notes())
                .chain(strays)
                .collect(),
        };
        forecast.notes.extend(forecast.on_gaps());
        Ok(forecast)
    }
}

impl Forecast {
    fn on_gaps(&self) -> Option<Note> {
        let rows = || self.series.iter().flat_map(|series| &series.ahead);
        let lacking = Some(rows().filter(|ahead| ahead[0].is_nan()).count() as u64)
            .filter(|&count| count > 0)?;
        let (lacking, rows) = (words::count(lacking), words::counted(rows().count() as u64, "row"));
        Some(note!(
            NotPredicted,
            "No forecast for {lacking} of {rows}: a lag reaches a time that the series lacks, a level is one that the fit never saw, or a value is undefined."
        ))
    }
}

/// The columns that say when a row is, and whose: first those of the groups, then any other units.
struct Keys {
    time: Input,
    units: Vec<Input>,
    groups: usize,
}

impl Keys {
    fn new(fit: &Fit, executor: &Executor<'_>) -> Result<Self> {
        let (Design { frame, time, .. }, options, source) =
            (&*fit.design, fit.options(), executor.source());
        let Some(&time) =
            time.and_then(|time| frame.numbers[time].expr.inputs().first().copied()).as_ref()
        else {
            return Err(Error::usage(format!("{AHEAD} needs a model that knows its times"))
                .help(format!("fit it with {}", TIME.is("COL"))));
        };
        let names = Names::new(source);
        let [by, unit] = [&options.by, &options.unit]
            .map(|name| name.as_deref().map_or(Ok(Vec::new()), |name| names.find_parts(name)));
        let (by, mut unit) = (by?, unit?);
        unit.retain(|column| !by.contains(column));
        let input = |&column: &usize| {
            let name = &source.columns()[column];
            Input::new(name, fit.design.field(name).cloned().unwrap_or_default(), Form::Labels)
        };
        Ok(Self {
            time: frame.inputs[time].clone(),
            units: by.iter().chain(&unit).map(input).collect(),
            groups: by.len(),
        })
    }

    fn group(&self, series: &Past) -> String {
        match &series.unit[..self.groups] {
            [only] => only.clone(),
            several => cross_level(several.iter().map(String::as_str)),
        }
    }
}
