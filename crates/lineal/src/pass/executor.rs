//! Runs passes over a source: on this machine's threads, or on a cluster.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::cluster::Cluster;
use super::folder::Folder;
use super::readings::{Change, Readings};
use super::{Folded, Pass, cluster};
use crate::base::{COUNTS, Error, ErrorKind, Result, parallel, words};
use crate::design::{Frame, Tally};
use crate::source::{
    BUDGET, Cache, Form, LagMemory, Lagged, Loading, Place, RowId, Source, until_settled,
};

/// The most rows that counts may stand for, in a pass that must take them one by one.
const MOST_REPEATED: u64 = 1_000_000_000;

/// Data, and the means to run over it. Functions that take one also take `&source`.
#[derive(Clone)]
pub struct Executor<'a> {
    source: &'a dyn Source,
    cluster: Option<&'a dyn Cluster>,
    watcher: Option<&'a (dyn Fn(Progress) -> bool + Sync)>,
    threads: Option<usize>,
    history: Arc<History>,
    cache: Option<Arc<Cache>>,
    /// See [`Self::without_smearing`].
    pub(crate) smears: bool,
    /// Whether the source answers requests for lags itself, as a group of some rows does.
    has_lags: bool,
}

#[derive(Default)]
struct History {
    passes: AtomicUsize,
    rows: OnceLock<u64>,
    readings: Mutex<Readings>,
    /// How many rows those stand for, if they have counts.
    counted: AtomicU64,
    lags: LagMemory,
}

/// How far the work has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Which reading of the data this is, from 1; or 0 while a solver is at work.
    pub pass: usize,
    /// Roughly how much of it is done, from 0 to 1.
    pub fraction: f64,
}

impl<'a, S: Source> From<&'a S> for Executor<'a> {
    fn from(source: &'a S) -> Self {
        Self::new(source)
    }
}

impl<'a> From<&Executor<'a>> for Executor<'a> {
    fn from(executor: &Executor<'a>) -> Self {
        executor.clone()
    }
}

impl<'a> Executor<'a> {
    /// Runs on this machine.
    pub fn new(source: &'a dyn Source) -> Self {
        let history = Arc::default();
        Self {
            source,
            cluster: None,
            watcher: None,
            threads: None,
            history,
            cache: None,
            smears: true,
            has_lags: false,
        }
    }

    /// Runs on a cluster. `columns` describes the data there, and is never scanned.
    pub fn on_cluster(columns: &'a dyn Source, cluster: &'a dyn Cluster) -> Self {
        Self { cluster: Some(cluster), ..Self::new(columns) }
    }

    /// Calls `watcher` after each part, on the thread that read it. If it returns `false`, the
    /// work ends with [`ErrorKind::Interrupted`].
    pub fn watched_by(self, watcher: &'a (dyn Fn(Progress) -> bool + Sync)) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Spares a fit of a response such as `log(y)` the reading that its predictions of a mean need.
    /// They then take the errors to be normal.
    pub fn without_smearing(self) -> Self {
        Self { smears: false, ..self }
    }

    /// The data.
    pub fn source(&self) -> &'a dyn Source {
        self.source
    }

    /// Does `work` until the source has stopped revising what its columns hold.
    pub(crate) fn until_settled<T>(&self, work: impl FnMut() -> Result<T>) -> Result<T> {
        until_settled(|| self.source.revisions(), work)
    }

    /// The same on so many threads, if that is given.
    pub(crate) fn on_threads(self, threads: Option<usize>) -> Self {
        Self { threads: threads.or(self.threads), ..self }
    }

    /// The same, but keeping the columns that it reads in memory if they fit in the [`BUDGET`].
    /// They are freed with the last clone of the result.
    pub(crate) fn caching(&self) -> Self {
        let cache = self.cache.clone().unwrap_or_else(|| Cache::new(BUDGET).into());
        Self { cache: Some(cache), ..self.clone() }
    }

    /// As many threads, over a group of its rows, with nobody watching.
    pub(crate) fn over<'b>(&self, source: &'b dyn Source) -> Executor<'b> {
        Executor {
            threads: self.threads,
            smears: self.smears,
            has_lags: true,
            ..Executor::new(source)
        }
    }

    pub(crate) fn threads(&self) -> usize {
        self.threads.unwrap_or_else(parallel::all_cores)
    }

    /// The data, with whatever lags a frame reads.
    pub(crate) fn lagged<'b>(
        &'b self,
        frame: &Frame,
        report: &'b (dyn Fn(f64) -> Result<()> + Sync),
    ) -> Result<Lagged<'b>> {
        let loading = Loading { source: self.source, threads: self.threads(), report };
        let timeline = if self.has_lags { None } else { frame.timeline(self.source)? };
        Ok(Lagged { loading, timeline, memory: &self.history.lags })
    }

    /// Refuses rows on a cluster for something that needs them in order of time.
    pub(crate) fn require_order(&self, what: &str) -> Result<()> {
        let problem =
            format!("{what} needs the rows in order of time, and on a cluster they have none");
        let help =
            "make that column there, with a window function; or bring the series to one machine";
        if self.is_remote() { Err(Error::usage(problem).help(help)) } else { Ok(()) }
    }

    /// Whether the rows are elsewhere, in no order, and must stay there.
    pub(crate) fn is_remote(&self) -> bool {
        self.cluster.is_some()
    }

    pub(crate) fn run<P: Pass>(&self, frame: &Frame, pass: &P) -> Result<Folded<P::State>> {
        let counted = self.history.counted.load(Ordering::Relaxed);
        if !P::WEIGHS_COUNTS && frame.counts.is_some() && counted > MOST_REPEATED {
            let [counted, most] = [counted, MOST_REPEATED].map(words::count);
            let problem = format!(
                "{COUNTS} stands for {counted} rows, and checks, pictures and clustered errors take up to {most}"
            );
            return Err(Error::model(problem)
                .help("the fit itself has no such limit, with classical or robust errors"));
        }
        frame.series().map(|_| self.require_order("a lag")).transpose()?;
        let mut folded = match self.cluster {
            Some(remote) => cluster::run(remote, self.source, frame, pass, self.cache.is_some())?,
            None => self.run_here(frame, pass, None)?,
        };
        self.stands_for(folded.tally.counted);
        if !pass.is_complete(&folded.state) {
            self.refuse_change(frame, &folded.tally)?;
        }
        folded.tally.fingerprint = None;
        Ok(folded)
    }

    /// Refuses a whole reading that differs from an earlier one.
    fn refuse_change(&self, frame: &Frame, tally: &Tally) -> Result<()> {
        let mut change = None;
        if let Some(found) = &tally.fingerprint {
            let requests = frame.requests(self.source)?;
            let mut earlier = self.history.readings.lock().unwrap_or_else(PoisonError::into_inner);
            change = earlier.compare(frame, &requests, found);
        }
        let (before, now) = (*self.history.rows.get_or_init(|| tally.read), tally.read);
        let mut help = "use a copy that nothing else is writing to; cache or collect a query, \
                        which may give other values each time that it runs";
        let change = match change {
            _ if before != now => {
                format!(
                    "it had {} and now has {}",
                    words::counted(before, "row"),
                    words::count(now)
                )
            }
            _ if !frame.lenient && tally.unseen.iter().any(|unseen| unseen.rows > 0) => {
                "it has levels that the fit did not see".to_owned()
            }
            Some(Change::Values(name)) => format!("`{name}` has other values"),
            Some(Change::Pairing(a, b)) => format!("`{a}` and `{b}` are paired in another way"),
            Some(Change::Order) => {
                help = "sort, cache or collect the query, so that it has one order";
                "its rows came in another order, and this work goes by their places".to_owned()
            }
            None => return Ok(()),
        };
        let error = Error::data(format!("the data changed between two readings: {change}"));
        Err(error.at(Place::whole(self.source.name())).help(help))
    }

    /// With `partition`, the whole source is folded as that one part of a larger one.
    pub(crate) fn run_here<P: Pass>(
        &self,
        frame: &Frame,
        pass: &P,
        partition: Option<u32>,
    ) -> Result<Folded<P::State>> {
        let lagged = self.lagged(frame, &|_| Ok(()))?;
        lagged.in_any_order(|| {
            let mut total = None;
            self.each_part(frame, pass, partition, |later| {
                Folded::merge(&mut total, later, frame, pass)?;
                let is_complete = total.iter().any(|all| pass.is_complete(&all.state));
                Ok(if is_complete { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            Ok(total.unwrap_or_else(|| Folded::empty(frame, pass)))
        })
    }

    /// Hands `take` each part's state in order, unmerged. If the frame has lags, a whole pass over it must have come first.
    pub(crate) fn each_part<P: Pass>(
        &self,
        frame: &Frame,
        pass: &P,
        partition: Option<u32>,
        take: impl FnMut(Folded<P::State>) -> Result<ControlFlow<()>> + Send,
    ) -> Result<()> {
        let requests = frame.requests(self.source)?;
        let number = 1 + self.history.passes.fetch_add(1, Ordering::Relaxed);
        let is_slow =
            !self.source.is_in_memory() || requests.iter().any(|r| r.form == Form::Labels);
        let report = |fraction| self.report(Progress { pass: number, fraction });
        let source = self.lagged(frame, &report)?;
        let stored = match &self.cache {
            Some(cache) if is_slow => {
                cache.rows(&requests, &Loading { source: &source, ..source.loading })?
            }
            _ => None,
        };
        let scan = match &stored {
            Some(stored) => stored.scan(&requests),
            None => source.scan(&requests)?,
        };
        let joined =
            stored.as_ref().filter(|_| P::JOINS_PARTS).map_or(1, |of| of.parts_for_levels());
        let shares = if partition.is_some() { 1 } else { scan.parts().div_ceil(joined).max(1) };
        let takes_fingerprint = (self.source.can_vary() || partition.is_some())
            && frame.sample.is_none()
            && stored.as_ref().is_none_or(|stored| stored.is_first_use());
        let worker = || {
            let mut folder = Folder::new::<P>(scan.reader(), frame, self.source, takes_fingerprint);
            move |share: usize| {
                let folded = match partition {
                    None => folder.parts(pass, share * joined..(share + 1) * joined)?,
                    Some(part) => (share == 0).then(|| folder.whole(pass, part)).transpose()?,
                };
                if folded.is_some() {
                    report(((share + 1) as f64 / shares as f64).min(1.0))?;
                }
                Ok(folded)
            }
        };
        parallel::in_order_until(self.threads().min(shares), worker, take)
    }

    /// Tells it how many rows the counts stand for, so that it can refuse to repeat too many.
    pub(crate) fn stands_for(&self, rows: u64) {
        self.history.counted.fetch_max(rows, Ordering::Relaxed);
    }

    /// Where a row is, given how many rows each part has.
    pub(crate) fn locate(&self, id: RowId, read_by_part: &[u64]) -> Place {
        let here = (!self.is_remote()).then(|| self.source.locate(id));
        let place = here.unwrap_or_else(|| Place::whole(self.source.name()));
        let before: u64 = read_by_part.iter().take(id.part as usize).sum();
        // Among several files, a row's number overall would be no help in finding it.
        let row = (place.source == self.source.name()).then_some(before + u64::from(id.row) + 1);
        Place { row: place.row.or(row), ..place }
    }

    /// Lets the watcher stop long work that follows a pass.
    pub(crate) fn allow_stop(&self) -> Result<()> {
        self.report(Progress { pass: self.history.passes.load(Ordering::Relaxed), fraction: 1.0 })
    }

    /// Tells the watcher, who may ask to stop. Long work between passes calls this too.
    pub(crate) fn report(&self, progress: Progress) -> Result<()> {
        match self.watcher {
            Some(watcher) if !watcher(progress) => {
                Err(Error::new(ErrorKind::Interrupted, "interrupted"))
            }
            _ => Ok(()),
        }
    }
}
