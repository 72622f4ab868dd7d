//! Parsed columns kept in memory, for methods that read the rows many times.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::{
    Batch, Column, Dictionary, Form, Labels, MISSING, Reader, Request, RowId, Scan, Source, Take,
};
use crate::base::{Error, Result, parallel};

/// The most bytes of values that are kept: 8 for a number and 4 for a label.
pub(crate) const BUDGET: usize = 1 << 30;

/// Holds the columns last asked for, if all their rows fit in the budget.
pub(crate) struct Cache {
    budget: usize,
    slot: Mutex<Slot>,
}

enum Slot {
    Empty,
    Held(Arc<Stored>),
    TooLarge,
}

/// How to read a source into memory.
#[derive(Clone, Copy)]
pub(crate) struct Loading<'a> {
    pub source: &'a dyn Source,
    pub threads: usize,
    /// Hears what fraction is done, and may stop the work.
    pub report: &'a (dyn Fn(f64) -> Result<()> + Sync),
}

impl Loading<'_> {
    fn count_rows(&self) -> Result<usize> {
        let (scan, mut total) = (self.source.scan(&[])?, 0);
        let worker = || {
            let mut reader = scan.reader();
            move |part| {
                let mut rows = 0;
                let mut count = |batch: &Batch<'_>| {
                    rows += batch.rows;
                    Ok(())
                };
                Ok(reader.read(part, &mut count)?.then_some(rows))
            }
        };
        let add = |rows| {
            total += rows;
            Ok(())
        };
        parallel::in_order(self.threads.min(scan.parts()), worker, add).map(|()| total)
    }
}

impl Cache {
    pub fn new(budget: usize) -> Self {
        Self { budget, slot: Mutex::new(Slot::Empty) }
    }

    /// Rows with at least these columns, or `None` if they are too large to keep.
    pub fn rows(&self, requests: &[Request], loading: &Loading<'_>) -> Result<Option<Arc<Stored>>> {
        let mut slot = self.slot.lock().unwrap_or_else(PoisonError::into_inner);
        let mut wanted = match &*slot {
            Slot::TooLarge => return Ok(None),
            Slot::Held(held) if held.has(requests) => return Ok(Some(held.clone())),
            Slot::Held(held) => held.requests.clone(),
            Slot::Empty => Vec::new(),
        };
        *slot = Slot::Empty;
        // Only a source that is asked for lags knows how to give them.
        let is_lag = |request: &Request| request.column >= loading.source.columns().len();
        if !requests.iter().any(is_lag) {
            wanted.retain(|request| !is_lag(request));
        }
        for request in requests {
            if !wanted.contains(request) {
                wanted.push(*request);
            }
        }
        let stored = Stored::read(wanted, loading, self.budget)?.map(Arc::new);
        *slot = stored.clone().map_or(Slot::TooLarge, Slot::Held);
        Ok(stored)
    }
}

/// Some columns of every row of a source, in its own parts and batches.
pub(crate) struct Stored {
    requests: Vec<Request>,
    pub chunks: Vec<Chunk>,
    /// The chunks of each part.
    parts: Vec<Range<usize>>,
    /// One for each request for labels.
    pub(super) dictionaries: Vec<Dictionary>,
    is_new: AtomicBool,
}

/// A batch that owns its values, one column after another.
pub(crate) struct Chunk {
    pub first: RowId,
    pub rows: usize,
    numbers: Vec<f64>,
    codes: Vec<u32>,
}

/// Where a chunk keeps a column.
#[derive(Clone, Copy)]
pub(crate) enum Shelf {
    Numbers(usize),
    Labels(usize),
}

impl Shelf {
    /// For one of the requests that a chunk was read by.
    pub(super) fn of(requests: &[Request], request: &Request) -> Self {
        let earlier = requests.iter().take_while(|other| *other != request);
        let labels = earlier.clone().filter(|other| other.form == Form::Labels).count();
        if request.form == Form::Labels {
            Self::Labels(labels)
        } else {
            Self::Numbers(earlier.count() - labels)
        }
    }
}

impl Stored {
    pub(super) fn read(
        requests: Vec<Request>,
        loading: &Loading<'_>,
        budget: usize,
    ) -> Result<Option<Self>> {
        let scan = loading.source.scan(&requests)?;
        let expected = scan.parts().max(1);
        let labels = requests.iter().filter(|request| request.form == Form::Labels).count();
        let shared: Vec<Mutex<Dictionary>> = (0..labels).map(|_| Mutex::default()).collect();
        let worker = || {
            let mut reader = scan.reader();
            let mut translators: Vec<_> = shared.iter().map(Translator::new).collect();
            move |part| {
                let mut chunks = Vec::new();
                let exists = reader.read(part, &mut |batch| {
                    chunks.push(Chunk::new(batch, &mut translators));
                    Ok(())
                })?;
                Ok(exists.then_some(chunks))
            }
        };
        let (mut chunks, mut parts, mut bytes, mut is_too_large) =
            (Vec::new(), Vec::new(), 0, false);
        let (row_bytes, mut is_counted) =
            (requests.iter().map(|request| request.form.bytes()).sum::<usize>(), false);
        let take = |more: Vec<Chunk>| {
            bytes += more.iter().map(|chunk| chunk.rows).sum::<usize>() * row_bytes;
            parts.push(chunks.len()..chunks.len() + more.len());
            chunks.extend(more);
            // A forecast, or if that is close a count, spares the memory of a reading that could
            // not be kept.
            let forecast = (bytes / parts.len()).saturating_mul(expected);
            is_too_large = bytes > budget || (bytes > budget / 32 && forecast / 3 > budget / 2);
            if !is_too_large && bytes > budget / 32 && forecast / 3 > budget / 4 && !is_counted {
                (is_too_large, is_counted) = (loading.count_rows()? * row_bytes > budget, true);
            }
            if is_too_large {
                return Err(Error::model("the rows are too large to keep"));
            }
            (loading.report)((parts.len() as f64 / expected as f64).min(1.0))
        };
        let outcome = parallel::in_order(loading.threads.min(expected), worker, take);
        if is_too_large {
            return Ok(None);
        }
        let unlocked = |lock: Mutex<_>| lock.into_inner().unwrap_or_else(PoisonError::into_inner);
        let dictionaries = shared.into_iter().map(unlocked).collect();
        outcome.map(|()| Some(Self { requests, chunks, parts, dictionaries, is_new: true.into() }))
    }

    /// True the first time only: however often they are used, these rows are one reading.
    pub fn is_first_use(&self) -> bool {
        self.is_new.swap(false, Ordering::Relaxed)
    }

    pub fn has(&self, requests: &[Request]) -> bool {
        requests.iter().all(|request| self.requests.contains(request))
    }

    /// Where the chunks keep a column that they have.
    pub fn shelf(&self, request: &Request) -> Shelf {
        Shelf::of(&self.requests, request)
    }

    /// How many parts it takes to have several rows for each level.
    pub fn parts_for_levels(&self) -> usize {
        let levels = self.dictionaries.iter().map(|of| of.levels().len()).max().unwrap_or(0);
        let rows: usize = self.chunks.iter().map(|chunk| chunk.rows).sum();
        // Threads still need shares of the work.
        (8 * levels * self.parts.len() / rows.max(1)).min(self.parts.len() / 8).max(1)
    }

    pub fn dictionary(&self, shelf: usize) -> &Dictionary {
        &self.dictionaries[shelf]
    }

    /// A reading that gives the same batches as the source would.
    pub fn scan<'a>(&'a self, requests: &[Request]) -> Box<dyn Scan + 'a> {
        let shelves = requests.iter().map(|request| self.shelf(request)).collect();
        Box::new(Replay { stored: self, shelves })
    }
}

impl Chunk {
    pub(super) fn new(batch: &Batch<'_>, translators: &mut [Translator<'_>]) -> Self {
        let labels = translators.len();
        let mut numbers = Vec::with_capacity(batch.rows * (batch.columns.len() - labels));
        let mut codes = Vec::with_capacity(batch.rows * labels);
        let mut shelf = 0;
        for column in batch.columns {
            match column {
                Column::Numbers(values) => numbers.extend_from_slice(values),
                Column::Labels(labels) => {
                    translators[shelf].append(labels, &mut codes);
                    shelf += 1;
                }
            }
        }
        Self { first: batch.first, rows: batch.rows, numbers, codes }
    }

    pub fn numbers(&self, shelf: usize) -> &[f64] {
        &self.numbers[shelf * self.rows..][..self.rows]
    }

    pub fn codes(&self, shelf: usize) -> &[u32] {
        &self.codes[shelf * self.rows..][..self.rows]
    }
}

/// Turns one reader's codes into those of the dictionary that all readers share.
pub(super) struct Translator<'a> {
    shared: &'a Mutex<Dictionary>,
    dictionary: u64,
    codes: Vec<Option<u32>>,
}

impl<'a> Translator<'a> {
    pub fn new(shared: &'a Mutex<Dictionary>) -> Self {
        Self { shared, dictionary: 0, codes: Vec::new() }
    }

    fn append(&mut self, labels: &Labels<'_>, out: &mut Vec<u32>) {
        let (id, levels) = (labels.dictionary.id(), labels.dictionary.levels());
        if std::mem::replace(&mut self.dictionary, id) != id {
            self.codes.clear();
        }
        self.codes.resize(levels.len(), None);
        let mut lock = None;
        let mut intern = |code| {
            let take = || self.shared.lock().unwrap_or_else(PoisonError::into_inner);
            lock.get_or_insert_with(take).text(levels.name(code))
        };
        out.extend(labels.codes.iter().map(|&code| match code {
            MISSING => MISSING,
            _ => *self.codes[code as usize].get_or_insert_with(|| intern(code)),
        }));
    }
}

#[derive(Clone)]
struct Replay<'a> {
    stored: &'a Stored,
    shelves: Vec<Shelf>,
}

impl Scan for Replay<'_> {
    fn parts(&self) -> usize {
        self.stored.parts.len()
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(self.clone())
    }
}

impl Reader for Replay<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let Some(chunks) = self.stored.parts.get(part) else { return Ok(false) };
        for chunk in &self.stored.chunks[chunks.clone()] {
            let column = |shelf: &Shelf| match *shelf {
                Shelf::Numbers(shelf) => Column::Numbers(chunk.numbers(shelf)),
                Shelf::Labels(shelf) => Column::Labels(Labels {
                    codes: chunk.codes(shelf),
                    dictionary: self.stored.dictionary(shelf),
                }),
            };
            let columns: Vec<_> = self.shelves.iter().map(column).collect();
            take(&Batch { first: chunk.first, rows: chunk.rows, columns: &columns })?;
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Table;

    const REQUESTS: [Request; 3] = [
        Request { column: 1, form: Form::Labels },
        Request { column: 0, form: Form::Numbers },
        Request { column: 0, form: Form::Labels },
    ];

    fn table() -> Table<'static> {
        let value = |row: u32| if row % 11 == 3 { f64::NAN } else { f64::from(row % 700) };
        Table::new()
            .numbers("x", (0..100_000).map(value).collect::<Vec<_>>())
            .text("g", (0..100_000).map(|row| ["a", "", "é"][row % 3]))
    }

    fn cells(scan: &dyn Scan) -> Vec<(RowId, Vec<String>)> {
        let (mut reader, mut cells) = (scan.reader(), Vec::new());
        let name = |labels: &Labels<'_>, code| match code {
            MISSING => "missing".to_owned(),
            _ => labels.dictionary.levels().name(code).to_owned(),
        };
        let mut take = |batch: &Batch<'_>| {
            cells.extend(batch.columns.iter().map(|column| {
                let cells = match column {
                    Column::Numbers(values) => values.iter().map(f64::to_string).collect(),
                    Column::Labels(all) => all.codes.iter().map(|&code| name(all, code)).collect(),
                };
                (batch.first, cells)
            }));
            Ok(())
        };
        (0..).take_while(|&part| reader.read(part, &mut take).unwrap()).for_each(drop);
        cells
    }

    #[test]
    fn stored_rows_read_as_the_source_does() {
        let (source, cache) = (&table(), Cache::new(BUDGET));
        let loading = Loading { source, threads: 3, report: &|_| Ok(()) };
        for requests in [&REQUESTS[1..2], &REQUESTS, &REQUESTS[2..]] {
            let stored = cache.rows(requests, &loading).unwrap().unwrap();
            assert!(cells(&*stored.scan(requests)) == cells(&*source.scan(requests).unwrap()));
        }
    }

    #[test]
    fn nothing_is_kept_past_the_budget() {
        let loading = Loading { source: &table(), threads: 2, report: &|_| Ok(()) };
        let is_kept = |budget| Cache::new(budget).rows(&REQUESTS, &loading).unwrap().is_some();
        assert_eq!([1_599_999, 1_600_000].map(is_kept), [false, true]);
    }
}
