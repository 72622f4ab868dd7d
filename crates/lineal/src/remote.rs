//! Running passes on engines such as Spark, which hold the rows on other machines.
//!
//! The driver implements [`Cluster`]. Each worker calls [`fold`] on its partition, and any
//! machine may [`merge`] the states of neighbouring partitions.

use serde::de::IgnoredAny;

pub use crate::pass::cluster::Cluster;

use crate::base::{Error, Result};
use crate::design::Frame;
use crate::pass::cluster::{Job, Outcome, VERSION, decode, encode};
use crate::pass::{Executor, Folded, Pass, Registered};
use crate::source::Source;

macro_rules! passes {
    ($($pass:ty,)*) => {
        $(impl Registered for $pass {
            const NAME: &'static str = stringify!($pass);
        })*

        fn dispatch(name: &str, job: &[u8], work: Work<'_>) -> Result<Vec<u8>> {
            $(if name == <$pass>::NAME {
                return work.of::<$pass>(job);
            })*
            Err(Error::model(format!("there is no pass `{name}`")))
        }
    };
}

passes! {
    crate::analysis::check::BinPass,
    crate::analysis::check::ExcerptPass,
    crate::analysis::check::ProbePass,
    crate::analysis::check::PullsPass,
    crate::analysis::check::ScanPass,
    crate::analysis::effects::AveragesPass,
    crate::analysis::effects::ValuesPass,
    crate::analysis::explain::BalancePass,
    crate::analysis::explain::ExamplesPass,
    crate::analysis::explore::CloudsPass,
    crate::analysis::explore::DescribePass,
    crate::analysis::picture::PicturePass,
    crate::estimate::GradientPass,
    crate::estimate::MeansPass,
    crate::estimate::ResidualsPass,
    crate::estimate::ResponsePass,
    crate::estimate::ShapePass,
    crate::estimate::StepPass,
    crate::estimate::ThetaPass,
    crate::fit::ScorePass,
    crate::fit::TailPass,
    crate::fit::WindowRowsPass,
    crate::infer::ClusterPass,
    crate::infer::JackknifePass,
    crate::infer::RobustPass,
    crate::infer::SeriesPass,
    crate::infer::SparsePass,
    crate::moments::ByGroupPass,
    crate::moments::MomentsPass,
    crate::moments::SizesPass,
    crate::prepare::FoldsPass,
    crate::prepare::KeptPass,
    crate::prepare::KeysPass,
    crate::prepare::LevelsPass,
    crate::prepare::MissesPass,
    crate::prepare::OrderPass,
    crate::prepare::SmearingPass,
}

/// Runs a job on one partition's rows, and returns its state.
pub fn fold(job: &[u8], partition: u32, rows: &dyn Source) -> Result<Vec<u8>> {
    Work::Fold(partition, rows).run(job)
}

/// Combines the states of consecutive partitions into one.
pub fn merge(job: &[u8], states: &[&[u8]]) -> Result<Vec<u8>> {
    Work::Merge(states).run(job)
}

enum Work<'a> {
    Fold(u32, &'a dyn Source),
    Merge(&'a [&'a [u8]]),
}

impl Work<'_> {
    fn run(self, job: &[u8]) -> Result<Vec<u8>> {
        let Job::<IgnoredAny, IgnoredAny> { version, name, .. } = decode(job)?;
        if version != VERSION {
            let problem = format!("the driver has lineal {version}, but a worker has {VERSION}");
            return Err(Error::usage(problem).help("install the same version on every machine"));
        }
        dispatch(&name, job, self)
    }

    fn of<P: Pass>(self, job: &[u8]) -> Result<Vec<u8>> {
        let Job::<Frame, P> { frame, pass, .. } = decode(job)?;
        encode(&match self {
            Self::Fold(partition, rows) => {
                Executor::new(rows).run_here(&frame, &pass, Some(partition))
            }
            Self::Merge(states) => {
                let mut total = None;
                let add = |state: &&[u8]| {
                    Folded::merge(&mut total, decode::<Outcome<P>>(state)??, &frame, &pass)
                };
                let merged = states.iter().try_for_each(add);
                merged.map(|()| total.unwrap_or_else(|| Folded::empty(&frame, &pass)))
            }
        })
    }
}
