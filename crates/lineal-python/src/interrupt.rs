//! Ctrl-C. Python only notes a signal, so work that runs without its lock has to ask.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, ThreadId};
use std::time::Instant;

use lineal::source::{Mapper, Request, RowMap};
use lineal::{Note, Result};

use crate::errors::call_back;

/// Asking takes the interpreter lock, which a busy thread may keep for 5 ms.
const MILLISECONDS_BETWEEN: u64 = 100;

pub struct Signals {
    caller: ThreadId,
    start: Instant,
    last_asked: AtomicU64,
}

impl Signals {
    pub fn new() -> Self {
        Self { caller: thread::current().id(), start: Instant::now(), last_asked: 0.into() }
    }

    /// Runs Python's signal handlers, now and then, and fails if one raises.
    pub fn check(&self) -> Result<()> {
        let now = self.start.elapsed().as_millis() as u64;
        let is_due = now >= self.last_asked.load(Ordering::Relaxed) + MILLISECONDS_BETWEEN;
        if !is_due || thread::current().id() != self.caller {
            return Ok(());
        }
        self.last_asked.store(now, Ordering::Relaxed);
        call_back(|py| py.check_signals())
    }
}

/// A map that checks for signals before each batch.
pub struct Interruptible<'a>(pub &'a dyn RowMap, pub Signals);

impl RowMap for Interruptible<'_> {
    fn requests(&self) -> &[Request] {
        self.0.requests()
    }

    fn outputs(&self) -> Vec<String> {
        self.0.outputs()
    }

    fn mapper(&self) -> Mapper<'_> {
        let mut mapper = self.0.mapper();
        Box::new(move |batch, outputs| self.1.check().and_then(|()| mapper(batch, outputs)))
    }

    fn notes(&self) -> Vec<Note> {
        self.0.notes()
    }
}
