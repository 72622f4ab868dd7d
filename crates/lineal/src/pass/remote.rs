//! Passes as bytes, for engines such as Spark that hold the rows on other machines.
//!
//! The driver implements [`Cluster`]. Each worker calls [`fold`] on its partition, and any
//! machine may [`merge`] the states of neighbouring partitions.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::registry::{self, Visitor};
use super::{Executor, Folded, Pass};
use crate::design::Frame;
use crate::source::Source;
use crate::{Error, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An engine that holds partitions of rows.
pub trait Cluster: Sync {
    /// Calls [`fold`] on these columns of every partition, empty ones included, and returns the
    /// states combined by [`merge`] in partition order. Partitions are numbered from 0, and must
    /// hold the same rows for every job.
    fn run(&self, job: &[u8], columns: &[&str]) -> Result<Vec<u8>>;
}

#[derive(Deserialize)]
struct Header {
    version: String,
    name: String,
}

#[derive(Serialize, Deserialize)]
struct Job<F, P> {
    version: String,
    name: String,
    frame: F,
    pass: P,
}

/// A failure travels as a state, so that it reaches the driver whole.
type Outcome<P> = Result<Folded<<P as Pass>::State>>;

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value)
        .map_err(|error| Error::model(format!("cannot encode a pass: {error}")))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes)
        .map_err(|error| Error::model(format!("cannot decode a pass: {error}")))
}

pub(super) fn run<P: Pass>(
    cluster: &dyn Cluster,
    source: &dyn Source,
    frame: &Frame,
    pass: &P,
) -> Outcome<P> {
    let mut columns: Vec<&str> = frame
        .requests(source)?
        .iter()
        .map(|request| source.columns()[request.column].as_str())
        .collect();
    columns.sort_unstable();
    columns.dedup();
    let job = encode(&Job { version: VERSION.to_owned(), name: P::NAME.to_owned(), frame, pass })?;
    decode(&cluster.run(&job, &columns)?)?
}

fn visit(job: &[u8], visitor: impl Visitor) -> Result<Vec<u8>> {
    let Header { version, name } = decode(job)?;
    if version != VERSION {
        let error =
            Error::usage(format!("the driver has lineal {version}, but a worker has {VERSION}"));
        return Err(error.help("install the same version on every machine"));
    }
    registry::visit(&name, visitor)
}

/// Runs a job on one partition's rows, and returns its state.
pub fn fold(job: &[u8], partition: u32, rows: &dyn Source) -> Result<Vec<u8>> {
    struct Fold<'a>(&'a [u8], u32, &'a dyn Source);
    impl Visitor for Fold<'_> {
        fn visit<P: Pass>(self) -> Result<Vec<u8>> {
            let job: Job<Frame, P> = decode(self.0)?;
            encode(&Executor::new(self.2).run_here(&job.frame, &job.pass, Some(self.1)))
        }
    }
    visit(job, Fold(job, partition, rows))
}

/// Combines the states of consecutive partitions into one.
pub fn merge(job: &[u8], states: &[&[u8]]) -> Result<Vec<u8>> {
    struct Merge<'a>(&'a [u8], &'a [&'a [u8]]);
    impl Visitor for Merge<'_> {
        fn visit<P: Pass>(self) -> Result<Vec<u8>> {
            let Job::<Frame, P> { frame, pass, .. } = decode(self.0)?;
            let mut total = None;
            let add = |state: &&[u8]| {
                Folded::merge(&mut total, decode::<Outcome<P>>(state)??, &frame, &pass)
            };
            let merged = self.1.iter().try_for_each(add);
            encode(&merged.map(|()| total.unwrap_or_else(|| Folded::empty(&frame, &pass))))
        }
    }
    visit(job, Merge(job, states))
}
