//! Lags of rows that come in order of time within each unit. Parts are parsed side by side, and
//! then take turns at the units' recent values.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use super::{Timeline, position};
use crate::base::{Error, Result};
use crate::source::cache::{BUDGET, Chunk, Shelf, Translator};
use crate::source::{
    Batch, Column, Combinations, Dictionary, Form, Labels, MISSING, Reader, Request, RowId, Scan,
    Source, Take,
};

pub(super) fn scan<'a>(
    source: &'a dyn Source,
    timeline: &'a Timeline,
    requests: &[Request],
    cannot_stream: &'a AtomicBool,
) -> Result<Box<dyn Scan + 'a>> {
    let (mut own, mut remembered) = (timeline.keys(), Vec::new());
    let output = |request: &Request| {
        let (request, steps) = request.unlagged(source.columns().len());
        position(&mut own, request);
        let lag = (steps > 0).then(|| (position(&mut remembered, request), i64::from(steps)));
        Output { shelf: Shelf::of(&own, &request), lag }
    };
    let outputs: Vec<Output> = requests.iter().map(output).collect();
    let labels = own.iter().filter(|request| request.form == Form::Labels).count();
    Ok(Box::new(Stream {
        inner: source.scan(&own)?,
        source,
        timeline,
        cannot_stream,
        depth: 1 + outputs.iter().filter_map(|of| Some(of.lag?.1)).max().unwrap_or(0),
        outputs,
        remembered: remembered.iter().map(|request| Shelf::of(&own, request)).collect(),
        dictionaries: (0..labels).map(|_| Mutex::default()).collect(),
        past: Mutex::default(),
        has_turned: Condvar::new(),
    }))
}

/// Some rows, and their lagged columns one after another.
type WithLags = (Chunk, Vec<f64>);

struct Output {
    shelf: Shelf,
    /// Which of the remembered columns it is, and how many steps before.
    lag: Option<(usize, i64)>,
}

struct Stream<'a> {
    inner: Box<dyn Scan + 'a>,
    source: &'a dyn Source,
    timeline: &'a Timeline,
    cannot_stream: &'a AtomicBool,
    outputs: Vec<Output>,
    remembered: Vec<Shelf>,
    /// How many places of each unit are remembered.
    depth: i64,
    /// For each column of labels, the codes that all readers share.
    dictionaries: Vec<Mutex<Dictionary>>,
    past: Mutex<Past>,
    has_turned: Condvar,
}

#[derive(Default)]
struct Past {
    /// The part whose turn it is.
    turn: usize,
    /// The first part that failed, if any has. No later one has a turn.
    failed: Option<usize>,
    units: Combinations,
    /// Each unit's latest place.
    latest: Vec<i64>,
    /// By unit, by place in a ring, by remembered column. A label is its code.
    values: Vec<f64>,
}

impl Stream<'_> {
    /// Moves a chunk's units on to their rows' places, and gives the lagged columns, one after another.
    fn advance(&self, past: &mut Past, chunk: &Chunk, places: &[Option<i64>]) -> Result<Vec<f64>> {
        let (width, depth) = (self.remembered.len(), self.depth);
        let lags: Vec<(usize, i64)> = self.outputs.iter().filter_map(|output| output.lag).collect();
        let (mut lagged, times) = (vec![f64::NAN; lags.len() * chunk.rows], chunk.numbers(0));
        for (row, (&place, &time)) in
            places.iter().zip(times).enumerate().filter(|(_, (_, time))| !time.is_nan())
        {
            let id = RowId { row: chunk.first.row + row as u32, ..chunk.first };
            let place = place.ok_or_else(|| self.timeline.off_grid(self.source, id, time))?;
            let codes = (0..self.timeline.units.len()).map(|shelf| chunk.codes(shelf)[row]);
            let Some(unit) = past.units.code(codes).map(|unit| unit as usize) else { continue };
            let ring = unit * depth as usize * width..(unit + 1) * depth as usize * width;
            let latest = past.latest.get(unit).copied().unwrap_or(i64::MIN / 2);
            if place == latest {
                return Err(self.timeline.repeated(self.source, id, time));
            } else if place < latest || ring.end > BUDGET / 32 {
                self.cannot_stream.store(true, Ordering::Relaxed);
                return Err(Error::data("the rows are not in order of time"));
            } else if unit >= past.latest.len() {
                past.latest.resize(unit + 1, i64::MIN / 2);
                past.values.resize(ring.end, f64::NAN);
            }
            let (ring, start) =
                (&mut past.values[ring], |place: i64| place.rem_euclid(depth) as usize * width);
            for skipped in (latest + 1).max(place - depth)..place {
                ring[start(skipped)..][..width].fill(f64::NAN);
            }
            for (value, shelf) in ring[start(place)..].iter_mut().zip(&self.remembered) {
                *value = match *shelf {
                    Shelf::Numbers(shelf) => chunk.numbers(shelf)[row],
                    Shelf::Labels(shelf) => chunk.codes(shelf)[row].into(),
                };
            }
            for (index, &(column, steps)) in lags.iter().enumerate() {
                lagged[index * chunk.rows + row] = ring[start(place - steps) + column];
            }
            past.latest[unit] = place;
        }
        Ok(lagged)
    }
}

impl Scan for Stream<'_> {
    fn parts(&self) -> usize {
        self.inner.parts()
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        let translators = self.dictionaries.iter().map(Translator::new).collect();
        let copies = self.dictionaries.iter().map(|_| Dictionary::default()).collect();
        Box::new(StreamReader { stream: self, inner: self.inner.reader(), translators, copies })
    }
}

struct StreamReader<'a> {
    stream: &'a Stream<'a>,
    inner: Box<dyn Reader + 'a>,
    translators: Vec<Translator<'a>>,
    /// Of the shared dictionaries, as a batch must borrow one while other readers add to it.
    copies: Vec<Dictionary>,
}

/// Ends a part's turn, however its reading ends, so that no later part waits for ever.
struct Turn<'a> {
    stream: &'a Stream<'a>,
    part: usize,
    is_done: bool,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut past = self.stream.past.lock().unwrap_or_else(PoisonError::into_inner);
        match self.is_done {
            true => past.turn += 1,
            false => {
                past.failed = Some(past.failed.map_or(self.part, |first| first.min(self.part)))
            }
        }
        self.stream.has_turned.notify_all();
    }
}

impl StreamReader<'_> {
    /// A part's chunks. `None` if it lies past the end.
    fn chunks(&mut self, part: usize) -> Result<Option<Vec<WithLags>>> {
        let (stream, mut chunks) = (self.stream, Vec::new());
        let mut turn = Turn { stream, part, is_done: false };
        let mut keep = |batch: &Batch<'_>| {
            let chunk = Chunk::new(batch, &mut self.translators);
            let places: Vec<_> =
                chunk.numbers(0).iter().map(|&time| stream.timeline.calendar.place(time)).collect();
            chunks.push((chunk, places));
            Ok(())
        };
        if !self.inner.read(part, &mut keep)? {
            return Ok(None);
        }
        let is_lost = |past: &Past| past.failed.is_some_and(|first| first < part);
        let past = stream.past.lock().unwrap_or_else(PoisonError::into_inner);
        let past = stream.has_turned.wait_while(past, |past| past.turn != part && !is_lost(past));
        let mut past = past
            .ok()
            .filter(|past| !is_lost(past))
            .ok_or_else(|| Error::data("an earlier part could not be read"))?;
        let advance = |(chunk, places): (Chunk, Vec<_>)| {
            stream.advance(&mut past, &chunk, &places).map(|lagged| (chunk, lagged))
        };
        let chunks = chunks.into_iter().map(advance).collect::<Result<_>>()?;
        turn.is_done = true;
        Ok(Some(chunks))
    }
}

impl Reader for StreamReader<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let Some(chunks) = self.chunks(part)? else { return Ok(false) };
        let outputs = &self.stream.outputs;
        for output in outputs {
            let Shelf::Labels(shelf) = output.shelf else { continue };
            let shared =
                self.stream.dictionaries[shelf].lock().unwrap_or_else(PoisonError::into_inner);
            for code in self.copies[shelf].levels().len()..shared.levels().len() {
                self.copies[shelf].text(shared.levels().name(code as u32));
            }
        }
        for (chunk, lagged) in chunks.iter().filter(|(chunk, _)| chunk.rows > 0) {
            let mut lagged = lagged.chunks(chunk.rows);
            let lagged: Vec<_> =
                outputs.iter().map(|output| output.lag.and_then(|_| lagged.next())).collect();
            let as_codes = |(output, values): (&Output, &Option<&[f64]>)| {
                let values = values.filter(|_| matches!(output.shelf, Shelf::Labels(_)))?;
                Some(
                    values
                        .iter()
                        .map(|&code| if code.is_nan() { MISSING } else { code as u32 })
                        .collect(),
                )
            };
            let codes: Vec<Option<Vec<u32>>> = outputs.iter().zip(&lagged).map(as_codes).collect();
            let column = |at: usize| match outputs[at].shelf {
                Shelf::Numbers(shelf) => {
                    Column::Numbers(lagged[at].unwrap_or(chunk.numbers(shelf)))
                }
                Shelf::Labels(shelf) => Column::Labels(Labels {
                    codes: codes[at].as_deref().unwrap_or(chunk.codes(shelf)),
                    dictionary: &self.copies[shelf],
                }),
            };
            let columns: Vec<_> = (0..outputs.len()).map(column).collect();
            take(&Batch { first: chunk.first, rows: chunk.rows, columns: &columns })?;
        }
        Ok(true)
    }
}
