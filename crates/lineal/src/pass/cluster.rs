//! Passes as bytes, for engines such as Spark that hold the rows on other machines.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Folded, Pass};
use crate::base::{Error, Result};
use crate::design::Frame;
use crate::source::{Request, Source};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// An engine that holds partitions of rows.
pub trait Cluster: Sync {
    /// Calls [`fold`](crate::remote::fold) on these columns of every partition, empty ones included, and returns the
    /// states combined by [`merge`](crate::remote::merge) in partition order. Partitions are numbered from 0, and must
    /// hold the same rows for every job.
    fn run(&self, job: &[u8], columns: &[&str]) -> Result<Vec<u8>>;

    /// The same for one of many jobs on the same columns, which the engine may keep for the rest.
    fn run_keeping(&self, job: &[u8], columns: &[&str]) -> Result<Vec<u8>> {
        self.run(job, columns)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Job<F, P> {
    pub version: String,
    pub name: String,
    pub frame: F,
    pub pass: P,
}

/// A failure travels as a state, so that it reaches the driver whole.
pub(crate) type Outcome<P> = Result<Folded<<P as Pass>::State>>;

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
    is_repeated: bool,
) -> Outcome<P> {
    let name = |request: &Request| source.columns()[request.column].as_str();
    let mut columns: Vec<&str> = frame.requests(source)?.iter().map(name).collect();
    columns.sort_unstable();
    columns.dedup();
    let job = encode(&Job { version: VERSION.to_owned(), name: P::NAME.to_owned(), frame, pass })?;
    let run = if is_repeated { Cluster::run_keeping } else { Cluster::run };
    decode(&run(cluster, &job, &columns)?)?
}
