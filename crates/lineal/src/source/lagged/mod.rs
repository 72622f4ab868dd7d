//! A source with its columns as they were some steps of time before, or will be after.
//!
//! Rows that come in order of time within each unit stream past, with a short memory for each unit.
//! That is tried first. Otherwise the lagged columns are worked out once, and kept.

mod stream;
mod table;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use table::LagTable;

use super::{Calendar, Field, Form, Loading, Place, Request, RowId, Scan, Source, until_settled};
use crate::base::{Error, Result, TIME, UNIT};

/// The columns that place a source's rows in their series.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timeline {
    pub time: usize,
    pub units: Vec<usize>,
    pub calendar: Calendar,
    /// Whether the rows are not those that the calendar was learned from.
    pub is_new: bool,
}

/// What one reading has found out for the next.
#[derive(Default)]
pub(crate) struct LagMemory {
    cannot_stream: AtomicBool,
    table: Mutex<Option<Arc<LagTable>>>,
}

impl Request {
    /// The same column so many steps earlier, from a source of this width. It is numbered past that
    /// source's own, so that caches and groups can treat it as any other.
    pub(crate) fn lagged(self, steps: i32, width: usize) -> Self {
        let turn = 2 * steps.unsigned_abs() as usize - usize::from(steps < 0);
        Self { column: self.column + turn * width, ..self }
    }

    /// The way back: the source's own column, and the steps.
    fn unlagged(self, width: usize) -> (Self, i32) {
        let turn = (self.column / width) as i32;
        (
            Self { column: self.column % width, ..self },
            if turn % 2 == 0 { turn / 2 } else { -(turn + 1) / 2 },
        )
    }
}

/// The position of a request among some, to which it is added if it is new.
fn position(requests: &mut Vec<Request>, request: Request) -> usize {
    requests.iter().position(|other| *other == request).unwrap_or_else(|| {
        requests.push(request);
        requests.len() - 1
    })
}

impl Timeline {
    /// The time, then the units.
    fn keys(&self) -> Vec<Request> {
        let units = self.units.iter().map(|&column| Request { column, form: Form::Labels });
        [Request { column: self.time, form: self.calendar.form() }]
            .into_iter()
            .chain(units)
            .collect()
    }

    /// A time with its column's name, as a message shows it.
    fn show(&self, source: &dyn Source, time: f64) -> String {
        let label = source.field(self.time).unwrap_or_default().kind.label(time);
        format!("`{}` is {label}", source.columns()[self.time])
    }

    fn off_grid(&self, source: &dyn Source, row: RowId, time: f64) -> Error {
        let (time, step) = (self.show(source, time), &self.calendar.step);
        Error::data(format!("{time}, which falls between the steps of {step} that lags count"))
            .help(format!("round the times, or give {TIME} a column that numbers the periods"))
            .at(source.locate(row))
    }

    fn repeated(&self, source: &dyn Source, row: RowId, time: f64) -> Error {
        let (time, unit) = (self.show(source, time), UNIT.is("COL"));
        let (within, help) = match self.units[..] {
            [] => {
                ("", format!("if the rows belong to several series, say whose each is with {unit}"))
            }
            _ => (
                " of one unit",
                format!(
                    "merge such rows, or name all the columns that tell series apart: {}",
                    UNIT.is("a:b")
                ),
            ),
        };
        let problem = format!("{time} in two rows{within}, so it is not clear which a lag means");
        Error::data(problem).help(help).at(source.locate(row))
    }
}

/// Without a timeline it is just its source.
pub(crate) struct Lagged<'a> {
    pub loading: Loading<'a>,
    pub timeline: Option<Timeline>,
    pub memory: &'a LagMemory,
}

impl Lagged<'_> {
    /// Does `work`, and does it again if the rows turn out not to be in order.
    pub fn in_any_order<T>(&self, work: impl FnMut() -> Result<T>) -> Result<T> {
        until_settled(|| self.memory.cannot_stream.load(Ordering::Relaxed).into(), work)
    }

    fn table(&self, timeline: &Timeline, requests: &[Request]) -> Result<Arc<LagTable>> {
        let mut kept = self.memory.table.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take_if(|table| !table.serves(self.loading.source, timeline, requests));
        Ok(match &mut *kept {
            Some(table) => table.clone(),
            none => none.insert(LagTable::new(&self.loading, timeline, requests)?.into()).clone(),
        })
    }
}

impl Source for Lagged<'_> {
    fn name(&self) -> &str {
        self.loading.source.name()
    }

    fn columns(&self) -> &[String] {
        self.loading.source.columns()
    }

    fn field(&self, column: usize) -> Result<Field> {
        self.loading.source.field(column)
    }

    fn field_like(&self, column: usize, fitted: &Field) -> Result<Field> {
        self.loading.source.field_like(column, fitted)
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        let (source, width) = (self.loading.source, self.columns().len());
        let steps = || requests.iter().map(|request| request.unlagged(width).1);
        let Some(timeline) = self.timeline.as_ref().filter(|_| steps().any(|steps| steps != 0))
        else {
            return source.scan(requests);
        };
        let cannot_stream = &self.memory.cannot_stream;
        match timeline.is_new
            || steps().any(|steps| steps < 0)
            || cannot_stream.load(Ordering::Relaxed)
        {
            true => self.table(timeline, requests)?.scan(source, requests),
            false => stream::scan(source, timeline, requests, cannot_stream),
        }
    }

    fn locate(&self, row: RowId) -> Place {
        self.loading.source.locate(row)
    }

    fn is_in_memory(&self) -> bool {
        self.loading.source.is_in_memory()
    }
}
