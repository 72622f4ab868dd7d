//! Standard errors of every kind: classical, robust, clustered and Newey-West.
//!
//! The covariance is `scale² Bᵀ S B`. `B` is the bread, and the meat `S` is the variance of the
//! summed scores in whitened coordinates: near the identity, so plain `f64` is enough for it.

mod clustered;
mod newey_west;
mod robust;
mod scores;

use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

pub(crate) use clustered::{ByGroup, ClusterPass};
pub(crate) use newey_west::{Series, SeriesPass, default_lags};
pub(crate) use robust::{LEVERAGE_ONE, RobustPass};
pub(crate) use scores::Scores;
use scores::Scoring;

use super::Covariance;
use crate::base::{
    Error, Note, NoteKind, Result, norm, positive_part, product, semidefinite_root, words,
};
use crate::design::{Design, LinearCombination};
use crate::moments::{NullSpaceProbe, Root};
use crate::pass::Executor;

/// The most coefficients for errors that are not classical, whose covariance is dense.
const MAX_COEFFICIENTS: usize = 5_000;
/// A standard error under this share of the classical one is rounding.
const NEGLIGIBLE: f64 = 1e-7;
/// How many clusters or rows are multiplied at once.
const CHUNK: usize = 1024;
/// The most numbers that sums by cluster, or rows waiting to be sorted, may hold: 4 GB.
const MAX_HELD: usize = 500_000_000;

/// The ways of finding standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ErrorsKind {
    /// The model's own.
    Classical,
    /// The same, with Satterthwaite's degrees of freedom.
    Satterthwaite,
    /// White's.
    Hc0,
    /// HC0 times `n / (n - k)`.
    Hc1,
    /// With each squared residual over `1 - leverage`.
    Hc2,
    /// With each over the square of that.
    Hc3,
    /// Newey and West's.
    Hac,
    /// Clustered, one way or two.
    Cluster,
}

impl ErrorsKind {
    /// Whether they hold even if the model's own variances are wrong.
    pub fn is_robust(self) -> bool {
        match self {
            Self::Classical | Self::Satterthwaite => false,
            Self::Hc0 | Self::Hc1 | Self::Hc2 | Self::Hc3 | Self::Hac | Self::Cluster => true,
        }
    }

    /// Whether they let errors carry over in time.
    pub(crate) fn is_serial(self) -> bool {
        match self {
            Self::Classical | Self::Satterthwaite | Self::Cluster => false,
            Self::Hc0 | Self::Hc1 | Self::Hc2 | Self::Hc3 => false,
            Self::Hac => true,
        }
    }
}

/// The errors that were asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Errors {
    pub kind: ErrorsKind,
    pub lags: Option<usize>,
}

/// How standard errors were found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ErrorsUsed {
    /// Which way.
    pub kind: ErrorsKind,
    /// The same in words, with the clusters or the lags.
    pub description: String,
    /// The degrees of freedom of the t statistics, or `None` if they are z statistics.
    pub df: Option<f64>,
    /// How many clusters each cluster column has.
    pub clusters: Vec<u64>,
}

/// What a model supplies to get whichever errors the options ask for.
pub(crate) struct Sandwich {
    pub design: Arc<Design>,
    /// The covariance if the model's own variances are right. Its root is the bread.
    pub classical: Covariance,
    /// What turns a design row into whitened coordinates, if not the bread, as with instruments.
    pub whitener: Option<Root>,
    pub scores: Scores,
    pub n: u64,
    /// `n` less the parameters that small-sample factors count.
    pub df_residual: u64,
}

/// A covariance, how it was found, and what came up on the way.
pub(crate) struct Inferred {
    pub covariance: Option<Covariance>,
    pub used: ErrorsUsed,
    pub notes: Vec<Note>,
}

struct Meat {
    matrix: Mat<f64>,
    /// A random combination of the rows of leverage 1, in whitened coordinates.
    unknown: Option<Vec<f64>>,
}

impl Inferred {
    /// A model's own covariance.
    pub fn classical(covariance: Covariance) -> Self {
        let (kind, description) = (ErrorsKind::Classical, "classical".to_owned());
        let used = ErrorsUsed { kind, description, df: covariance.df, clusters: Vec::new() };
        Self { covariance: Some(covariance), used, notes: Vec::new() }
    }
}

impl Sandwich {
    /// Reads the rows again, for the errors that need them.
    pub fn infer(self, executor: &Executor<'_>, errors: Errors) -> Result<Inferred> {
        let (kind, df) = (errors.kind, self.classical.df);
        let used = ErrorsUsed { kind, description: String::new(), df, clusters: Vec::new() };
        let mut inferred = Inferred { covariance: None, used, notes: Vec::new() };
        if self.classical.root.rows.len() > MAX_COEFFICIENTS {
            let error =
                Error::model("robust and clustered errors have a limit of 5,000 coefficients");
            return Err(error.help("absorb the factors with many levels: `y ~ x | firm`"));
        }
        let hc1 = self.n as f64 / self.df_residual as f64;
        let meat = match kind {
            ErrorsKind::Classical | ErrorsKind::Satterthwaite => {
                return Ok(Inferred::classical(self.classical));
            }
            ErrorsKind::Hc0 => self.robust(executor, (0, 1.0), &mut inferred),
            ErrorsKind::Hc1 => self.robust(executor, (0, hc1), &mut inferred),
            ErrorsKind::Hc2 => self.robust(executor, (1, 1.0), &mut inferred),
            ErrorsKind::Hc3 => self.robust(executor, (2, 1.0), &mut inferred),
            ErrorsKind::Hac => self.newey_west(executor, errors.lags, &mut inferred),
            ErrorsKind::Cluster => self.clustered(executor, &mut inferred),
        }?;
        self.finish(meat, &mut inferred)?;
        Ok(inferred)
    }

    fn whitener(&self) -> &Root {
        self.whitener.as_ref().unwrap_or(&self.classical.root)
    }

    fn scoring(&self) -> Scoring {
        let (design, origin) = (self.design.clone(), self.whitener().origin.clone());
        Scoring { design, scores: self.scores.clone(), scale: self.classical.scale, origin }
    }

    fn finish(&self, meat: Meat, inferred: &mut Inferred) -> Result<()> {
        let Covariance { scale, root: bread, .. } = &self.classical;
        let plain = bread.matrix_through_zero();
        let (root, origin) = match semidefinite_root(&meat.matrix) {
            Some(root) => (product(root.as_ref(), bread.matrix().as_ref()), bread.origin.clone()),
            None => {
                let message =
                    "The two-way covariance had negative eigenvalues, which were set to zero.";
                inferred.notes.push(Note::new(NoteKind::CovarianceRepaired, message));
                let half = product(meat.matrix.as_ref(), plain.as_ref());
                let root = positive_part(&product(plain.transpose(), half.as_ref()))
                    .ok_or_else(|| Error::model("the two-way covariance cannot be repaired"))?;
                (root, vec![0.0; bread.origin.len()])
            }
        };
        let root = Root::dense(root.as_ref(), origin);
        let robust = root.matrix_through_zero();
        let (mut std_errors, mut unknown, mut vanished) =
            (Vec::new(), vec![0.0; plain.ncols()], Vec::new());
        for (column, unknown) in unknown.iter_mut().enumerate() {
            let (error, classical) =
                (norm(robust.col_as_slice(column)), norm(plain.col_as_slice(column)));
            // How far the coefficient moves with the rows whose errors are unknown.
            let pairs = plain.col_as_slice(column).iter().zip(meat.unknown.iter().flatten());
            let moved: f64 = pairs.map(|(a, b)| a * b).sum();
            if moved.abs() > NEGLIGIBLE * classical {
                *unknown = moved;
            } else if error < NEGLIGIBLE * classical {
                vanished.extend(self.design.columns.get(column).map(|column| &column.name));
            }
            std_errors
                .push((*unknown == 0.0 && error > NEGLIGIBLE * classical).then_some(scale * error));
        }
        if !vanished.is_empty() {
            let unit = if self.design.clusters.is_empty() { "row" } else { "cluster" };
            let message = format!(
                "No standard error for {}: each {unit} that bears on such a coefficient is fitted exactly, so its variance comes out as zero and means nothing.",
                words::names(vanished),
            );
            inferred.notes.push(Note::new(NoteKind::VarianceVanished, message));
        }
        let unknown =
            meat.unknown.map(|_| NullSpaceProbe(LinearCombination::through_zero(unknown)));
        let is_known = self.df_residual > 0 && std_errors.iter().any(Option::is_some);
        let (scale, df, own_dfs) = (*scale, inferred.used.df, Vec::new());
        let covariance = Covariance { scale, root, df, std_errors, unknown, own_dfs };
        inferred.covariance = is_known.then_some(covariance);
        Ok(())
    }
}
