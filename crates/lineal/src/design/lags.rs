//! `lag`, `lead` and `diff`. The lag of an expression is that expression of lagged columns.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text::Text;
use super::values::Binder;
use super::{Expr, Frame, Input, Names};
use crate::base::{COUNTS, Error, Result, TIME, parallel};
use crate::formula::{Argument, Formula, Node};
use crate::source::{Batch, Calendar, Form, LagTable, Loading, Request, Source, Take, Timeline};

pub(super) const LAGS: [&str; 3] = ["lag", "lead", "diff"];
const MAX_STEPS: i32 = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Lag {
    pub column: String,
    /// Negative for a lead.
    pub steps: i32,
    pub series: Arc<Series>,
}

/// The columns that say whose row each is, and when.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Series {
    pub time: Input,
    pub units: Vec<Input>,
    /// It is learned from all the rows, before any pass that reads a lag.
    pub calendar: Option<Calendar>,
}

impl Series {
    pub fn keys(&self) -> impl Iterator<Item = &Input> {
        [&self.time].into_iter().chain(&self.units)
    }
}

impl Frame {
    /// That of its lags, if it has any.
    pub fn series(&self) -> Option<&Arc<Series>> {
        self.inputs.iter().find_map(|input| Some(&input.lag.as_ref()?.series))
    }

    pub fn set_calendar(&mut self, calendar: Option<Calendar>) {
        let Some(series) =
            self.series().map(|of| Arc::new(Series { calendar, ..Series::clone(of) }))
        else {
            return;
        };
        self.inputs
            .iter_mut()
            .flat_map(|input| &mut input.lag)
            .for_each(|lag| lag.series = series.clone());
    }

    /// Where a source has the keys of its series.
    pub fn timeline(&self, source: &dyn Source) -> Result<Option<Timeline>> {
        let Some(series) = self.series() else { return Ok(None) };
        let (names, calendar) = (Names::new(source), series.calendar.clone());
        let units =
            series.units.iter().map(|unit| names.find(&unit.name)).collect::<Result<_>>()?;
        let calendar = calendar
            .ok_or_else(|| Error::model("the model does not say which step its lags count"))?;
        Ok(Some(Timeline {
            time: names.find(&series.time.name)?,
            units,
            calendar,
            is_new: self.lenient,
        }))
    }
}

/// The columns that a map of rows reads: those that stream past it, and any lags, which are kept.
pub(crate) struct Supply {
    pub all: Vec<Request>,
    /// Those that the source must give.
    pub streamed: Vec<Request>,
    lags: Option<LagTable>,
}

impl Supply {
    /// For a frame's inputs, and then some more.
    pub fn new(frame: &Frame, source: &dyn Source, more: &[Request]) -> Result<Self> {
        let all = [&frame.requests(source)?, more].concat();
        let loading = Loading { source, threads: parallel::all_cores(), report: &|_| Ok(()) };
        let lags =
            frame.timeline(source)?.map(|of| LagTable::new(&loading, &of, &all)).transpose()?;
        Ok(Self {
            streamed: lags.as_ref().map_or_else(|| all.clone(), |lags| lags.others(&all)),
            all,
            lags,
        })
    }

    /// Hands `take` a batch of all the columns, given one of those that are streamed.
    pub fn complete(&self, batch: &Batch<'_>, take: Take<'_>) -> Result<()> {
        match &self.lags {
            Some(lags) => lags.complete(&self.all, batch, take),
            None => take(batch),
        }
    }
}

impl Binder<'_> {
    /// An input at the time that is being bound.
    pub(super) fn at_lag(&self, input: Input) -> Result<Input> {
        let (steps, quoted) = (self.lag, Formula::quote(&input.name));
        let name = match (if steps > 0 { "lag" } else { "lead" }, steps.abs()) {
            (_, 0) => return Ok(input),
            (function, 1) => format!("{function}({quoted})"),
            (function, steps) => format!("{function}({quoted}, {steps})"),
        };
        let key = |column: usize, form| {
            Ok(Input::new(&self.source.columns()[column], self.field(column)?, form))
        };
        let units = self
            .roles
            .unit
            .or(self.roles.by)
            .map(|name| self.names.find_parts(name))
            .transpose()?;
        let units = units
            .into_iter()
            .flatten()
            .map(|column| key(column, Form::Labels))
            .collect::<Result<_>>()?;
        let time = key(self.names.find(self.roles.time.unwrap_or_default())?, Form::Numbers)?;
        let series = Arc::new(Series { time, units, calendar: None });
        Ok(Input { name, lag: Some(Lag { column: input.name.clone(), steps, series }), ..input })
    }

    /// What a call looks at, and how many steps back, for each of its columns.
    fn lag_arguments<'n>(
        &mut self,
        call: &'n Node,
        name: &str,
        arguments: &'n [Argument],
    ) -> Result<(&'n Node, Vec<i32>)> {
        if self.roles.time.is_none() {
            let error = self
                .formula
                .error(&call.span, format!("{name}() needs to know the order of the rows"));
            return Err(error.help(format!("name the column of times with {}", TIME.is("COL"))));
        } else if self.roles.counts.is_some() {
            return Err(Error::usage(format!(
                "{COUNTS} does not combine with {name}(), as the rows that one stands for have no order"
            )));
        }
        let [of, given] = self.arguments(call, arguments, ["x", "k"])?;
        let steps = given.map_or(Ok(vec![1.0]), |given| self.constants(given))?;
        let is_valid = |steps: &f64| {
            steps.fract() == 0.0 && steps.abs() + f64::from(self.lag.abs()) <= MAX_STEPS.into()
        };
        if !steps.iter().all(is_valid) || !of.unwrap_or(call).uses_columns() {
            let problem =
                format!("{name}() needs a column, and a whole number of steps up to {MAX_STEPS}");
            return Err(self
                .formula
                .error(&given.unwrap_or(call).span, problem)
                .help(format!("write {name}(x), or {name}(x, 12)")));
        }
        let sign = if name == "lead" { -1 } else { 1 };
        Ok((of.unwrap_or(call), steps.into_iter().map(|steps| sign * steps as i32).collect()))
    }

    fn before<T>(&mut self, steps: i32, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.lag += steps;
        let bound = bind(self);
        self.lag -= steps;
        bound
    }

    /// A column for each number of steps, as in `lag(x, 1:3)`.
    pub fn lags(&mut self, call: &Node, name: &str, arguments: &[Argument]) -> Result<Vec<Expr>> {
        let (of, steps) = self.lag_arguments(call, name, arguments)?;
        let column = |steps| {
            let before = self.before(steps, |binder| binder.number(of))?;
            Ok(if name == "diff" { self.number(of)?.minus(before) } else { before })
        };
        steps.into_iter().map(column).collect()
    }

    /// The steps as they were typed, if this is a lag.
    pub fn lag_labels(&mut self, node: &Node) -> Result<Vec<i32>> {
        let Some((name, arguments)) = node.call().filter(|(name, _)| LAGS.contains(name)) else {
            return Ok(Vec::new());
        };
        let steps = self.lag_arguments(node, name, arguments)?.1.into_iter();
        Ok(steps.map(|steps| if name == "lead" { -steps } else { steps }).collect())
    }

    pub fn lagged_text(&mut self, call: &Node, name: &str, arguments: &[Argument]) -> Result<Text> {
        let (of, steps) = self.lag_arguments(call, name, arguments)?;
        let steps = self.only(call, steps)?;
        self.before(steps, |binder| binder.text(of))
    }

    /// For a call that could give several columns, where just one is needed.
    pub fn only<T>(&self, call: &Node, all: Vec<T>) -> Result<T> {
        let several = |_| {
            self.formula.error(&call.span, "this gives several columns, but one is needed here")
        };
        all.try_into().map(|[only]: [T; 1]| only).map_err(several)
    }
}
