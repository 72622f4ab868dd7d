//! Lags of rows in any order, worked out once by sorting and kept in memory.

use std::sync::Arc;

use super::{Timeline, position};
use crate::base::{Error, Result, TIME, UNIT};
use crate::source::cache::{BUDGET, Shelf, Stored};
use crate::source::{
    Batch, Column, Combinations, Dictionary, Labels, Loading, MISSING, Place, Reader, Request,
    RowId, Scan, Source, Take,
};

/// What a row takes while it is sorted.
const KEY_BYTES: usize = size_of::<Key>();

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    unit: u32,
    place: i64,
    row: u32,
}

enum Values {
    Numbers(Vec<f64>),
    /// With the position of their dictionary.
    Labels(Vec<u32>, usize),
}

pub(crate) struct LagTable {
    timeline: Timeline,
    revisions: usize,
    width: usize,
    columns: Vec<(Request, Values)>,
    dictionaries: Vec<Dictionary>,
    /// How many rows come before each part.
    starts: Vec<usize>,
}

fn too_large(source: &dyn Source) -> Error {
    let problem =
        format!("these lags must be kept in memory, and they need more than {} GiB", BUDGET >> 30);
    let help = format!(
        "a fit without lead() has no such limit if each {UNIT} has its rows in order of {TIME}: sort the file, or divide it by unit"
    );
    Error::data(problem).help(help).at(Place::whole(source.name()))
}

/// The rows that have a time and a unit, in order of unit and then of time.
fn sorted(source: &dyn Source, timeline: &Timeline, stored: &Stored) -> Result<Vec<Key>> {
    let calendar =
        timeline.calendar.observing(stored.chunks.iter().flat_map(|of| of.numbers(0)).copied());
    let rows =
        || stored.chunks.iter().flat_map(|chunk| (0..chunk.rows).map(move |row| (chunk, row)));
    let id = |first: RowId, row: usize| RowId { row: first.row + row as u32, ..first };
    let (mut keys, mut units) = (Vec::with_capacity(rows().count()), Combinations::default());
    for ((chunk, row), number) in
        rows().zip(0..).filter(|((chunk, row), _)| !chunk.numbers(0)[*row].is_nan())
    {
        let time = chunk.numbers(0)[row];
        let place = calendar
            .place(time)
            .ok_or_else(|| timeline.off_grid(source, id(chunk.first, row), time))?;
        let unit = units.code((0..timeline.units.len()).map(|shelf| chunk.codes(shelf)[row]));
        keys.extend(unit.map(|unit| Key { unit, place, row: number }));
    }
    keys.sort_unstable();
    let repeats = keys.array_windows().filter(|[a, b]| (a.unit, a.place) == (b.unit, b.place));
    match repeats.map(|[_, later]| later.row).min().and_then(|first| rows().nth(first as usize)) {
        Some((chunk, row)) => {
            Err(timeline.repeated(source, id(chunk.first, row), chunk.numbers(0)[row]))
        }
        None => Ok(keys),
    }
}

/// For each row, the value of its unit so many steps before.
fn shifted<T: Copy>(values: &[T], keys: &[Key], steps: i32, missing: T) -> Vec<T> {
    let (mut shifted, mut others) = (vec![missing; values.len()], keys.iter().peekable());
    for key in keys {
        let wanted = (key.unit, key.place - i64::from(steps));
        while others.next_if(|other| (other.unit, other.place) < wanted).is_some() {}
        if let Some(other) = others.peek().filter(|other| (other.unit, other.place) == wanted) {
            shifted[key.row as usize] = values[other.row as usize];
        }
    }
    shifted
}

impl LagTable {
    /// For those of the requests that are lagged.
    pub fn new(loading: &Loading<'_>, timeline: &Timeline, requests: &[Request]) -> Result<Self> {
        let (source, mut own) = (loading.source, timeline.keys());
        let (width, revisions) = (source.columns().len(), source.revisions());
        let lagged: Vec<Request> =
            requests.iter().copied().filter(|request| request.column >= width).collect();
        lagged.iter().for_each(|request| _ = position(&mut own, request.unlagged(width).0));
        // The columns as they are read may take their share of all that a row needs.
        let read: usize = own.iter().map(|request| request.form.bytes()).sum();
        let budget = BUDGET / (read + KEY_BYTES + 8 * (1 + lagged.len())) * read;
        let stored = Stored::read(own, loading, budget)?.ok_or_else(|| too_large(source))?;
        let (keys, chunks) = (sorted(source, timeline, &stored)?, || stored.chunks.iter());
        let column = |&request: &Request| {
            let (own, steps) = request.unlagged(width);
            let values = match stored.shelf(&own) {
                Shelf::Numbers(shelf) => Values::Numbers(shifted(
                    &Vec::from_iter(chunks().map(|of| of.numbers(shelf))).concat(),
                    &keys,
                    steps,
                    f64::NAN,
                )),
                Shelf::Labels(shelf) => Values::Labels(
                    shifted(
                        &Vec::from_iter(chunks().map(|of| of.codes(shelf))).concat(),
                        &keys,
                        steps,
                        MISSING,
                    ),
                    shelf,
                ),
            };
            (request, values)
        };
        let (columns, mut starts, mut rows) = (lagged.iter().map(column).collect(), Vec::new(), 0);
        for chunk in chunks() {
            starts.resize(chunk.first.part as usize + 1, rows);
            rows += chunk.rows;
        }
        Ok(Self {
            timeline: timeline.clone(),
            revisions,
            width,
            columns,
            dictionaries: stored.dictionaries,
            starts,
        })
    }

    fn values(&self, request: &Request) -> Option<&Values> {
        self.columns.iter().find(|(own, _)| own == request).map(|(_, values)| values)
    }

    pub(super) fn serves(
        &self,
        source: &dyn Source,
        timeline: &Timeline,
        requests: &[Request],
    ) -> bool {
        (&self.timeline, self.revisions) == (timeline, source.revisions())
            && requests
                .iter()
                .all(|request| request.column < self.width || self.values(request).is_some())
    }

    /// Those of some requests that the source itself must answer.
    pub fn others(&self, requests: &[Request]) -> Vec<Request> {
        requests.iter().copied().filter(|request| request.column < self.width).collect()
    }

    /// Hands `take` a batch of all the requests, given one of the [others](Self::others).
    pub fn complete(&self, requests: &[Request], batch: &Batch<'_>, take: Take<'_>) -> Result<()> {
        let start = self
            .starts
            .get(batch.first.part as usize)
            .map(|start| start + batch.first.row as usize);
        let (rows, mut given) =
            (start.map_or(0..batch.rows, |start| start..start + batch.rows), batch.columns.iter());
        let column = |request| match self.values(request) {
            None => given.next().copied(),
            Some(Values::Numbers(values)) => values.get(rows.clone()).map(Column::Numbers),
            Some(Values::Labels(codes, shelf)) => Some(Column::Labels(Labels {
                codes: codes.get(rows.clone())?,
                dictionary: &self.dictionaries[*shelf],
            })),
        };
        let columns = requests.iter().map(column).collect::<Option<Vec<_>>>();
        take(&Batch {
            columns: &columns
                .ok_or_else(|| Error::data("the data changed between two readings"))?,
            ..*batch
        })
    }

    pub(super) fn scan<'a>(
        self: Arc<Self>,
        source: &'a dyn Source,
        requests: &[Request],
    ) -> Result<Box<dyn Scan + 'a>> {
        Ok(Box::new(Completed {
            inner: source.scan(&self.others(requests))?,
            table: self,
            requests: requests.to_vec(),
        }))
    }
}

struct Completed<'a> {
    inner: Box<dyn Scan + 'a>,
    table: Arc<LagTable>,
    requests: Vec<Request>,
}

impl Scan for Completed<'_> {
    fn parts(&self) -> usize {
        self.inner.parts()
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new((self, self.inner.reader()))
    }
}

impl Reader for (&Completed<'_>, Box<dyn Reader + '_>) {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let (Completed { table, requests, .. }, inner) = self;
        inner.read(part, &mut |batch| table.complete(requests, batch, take))
    }
}
