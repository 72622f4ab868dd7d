//! Work done on many threads and taken in order, so that the thread count never shows.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Error, Result};

/// How many threads to use when the caller does not say.
pub fn all_cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
}

/// Does parts 0, 1, 2, ... on up to `threads` threads, the caller's among them, and hands each result
/// to `take` in order.
///
/// Each thread calls `worker` once, for a function that owns the thread's buffers and returns
/// `None` for a part past the end. Parts are handed out in increasing order, and every part that
/// is handed out is begun. The error returned is that of the earliest part that failed.
pub fn in_order<T: Send, W: FnMut(usize) -> Result<Option<T>>>(
    threads: usize,
    worker: impl Fn() -> W + Sync,
    mut take: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    in_order_until(threads, worker, |result| take(result).map(ControlFlow::Continue))
}

/// The same, but `take` may end the work early.
pub(crate) fn in_order_until<T: Send, W: FnMut(usize) -> Result<Option<T>>>(
    threads: usize,
    worker: impl Fn() -> W + Sync,
    mut take: impl FnMut(T) -> Result<ControlFlow<()>> + Send,
) -> Result<()> {
    // Threads beyond these would only wait for a core, each with its own buffers.
    let threads = threads.clamp(1, 2 * all_cores().max(2));
    if threads == 1 {
        let mut work = worker();
        for part in 0.. {
            if work(part)?.map(&mut take).transpose()?.is_none_or(|flow| flow.is_break()) {
                break;
            }
        }
        return Ok(());
    }
    let pipeline = Pipeline {
        queue: Mutex::new(Queue { begun: 0, taken: 0, waiting: BTreeMap::new(), outcome: None }),
        moved: Condvar::new(),
        take: Mutex::new(take),
        window: 2 * threads,
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the system refuses a thread, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || pipeline.work(worker()));
        }
        pipeline.work(worker());
    });
    pipeline.lock().outcome.take().unwrap_or(Ok(()))
}

/// `work` on each item, in order, on up to `threads` threads.
pub fn map<I: Sync, T: Send>(threads: usize, items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    if threads.min(items.len()) <= 1 {
        return items.iter().map(work).collect();
    }
    let mut results = Vec::with_capacity(items.len());
    let take = |result| {
        results.push(result);
        Ok(())
    };
    let outcome = in_order(threads.min(items.len()), || |at| Ok(items.get(at).map(&work)), take);
    outcome.expect("neither the work nor the taking returns an error");
    results
}

/// Two pieces of work, side by side if there are threads for that.
pub(crate) fn join<A: Send, B>(
    threads: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    if threads <= 1 {
        return (first(), second());
    }
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

struct Pipeline<T, F> {
    queue: Mutex<Queue<T>>,
    moved: Condvar,
    take: Mutex<F>,
    /// How many parts may be begun and not yet taken, which bounds memory.
    window: usize,
}

struct Queue<T> {
    begun: usize,
    taken: usize,
    waiting: BTreeMap<usize, Result<Option<T>>>,
    outcome: Option<Result<()>>,
}

impl<T, F: FnMut(T) -> Result<ControlFlow<()>>> Pipeline<T, F> {
    fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, mut work: impl FnMut(usize) -> Result<Option<T>>) {
        let _wake = OnExit(|| {
            if std::thread::panicking() {
                self.lock().outcome = Some(Err(Error::model("a worker thread failed")));
            }
            self.moved.notify_all();
        });
        while let Some(part) = self.begin() {
            let result = work(part);
            let is_last = !matches!(result, Ok(Some(_)));
            self.finish(part, result);
            if is_last {
                break;
            }
        }
    }

    fn begin(&self) -> Option<usize> {
        let full = |queue: &mut Queue<T>| {
            queue.outcome.is_none() && queue.begun >= queue.taken + self.window
        };
        let mut queue = self.moved.wait_while(self.lock(), full).ok()?;
        queue.begun += 1;
        queue.outcome.is_none().then_some(queue.begun - 1)
    }

    /// Files a result, then takes every result that is next in line.
    fn finish(&self, part: usize, result: Result<Option<T>>) {
        let mut queue = self.lock();
        queue.waiting.insert(part, result);
        loop {
            let next = queue.taken;
            let Some(result) = queue.waiting.remove(&next) else { return };
            drop(queue);
            let mut take = self.take.lock().unwrap_or_else(PoisonError::into_inner);
            let more = result.and_then(|value| value.map(&mut *take).transpose());
            drop(take);
            queue = self.lock();
            match more {
                Ok(Some(ControlFlow::Continue(()))) => queue.taken += 1,
                end => queue.outcome = Some(end.map(drop)),
            }
            self.moved.notify_all();
        }
    }
}

struct OnExit<F: FnMut()>(F);

impl<F: FnMut()> Drop for OnExit<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_arrive_in_order() {
        for threads in [1, 2, 7] {
            let mut seen = Vec::new();
            let take = |part| {
                seen.push(part);
                Ok(())
            };
            in_order(threads, || |part| Ok((part < 500).then_some(part)), take).unwrap();
            assert_eq!(seen, (0..500).collect::<Vec<_>>());
        }
    }

    #[test]
    fn the_earliest_failure_is_reported() {
        let work =
            |part| if part < 40 { Ok(Some(())) } else { Err(Error::data(format!("{part}"))) };
        assert_eq!(in_order(4, || work, Ok).unwrap_err().problem, "40");
    }
}
