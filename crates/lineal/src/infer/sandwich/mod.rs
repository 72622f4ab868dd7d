//! Standard errors of every kind: classical, robust, clustered and Newey-West.
//!
//! The covariance is `scale² Bᵀ S B`. `B` is the bread, and the meat `S` is the variance of the
//! summed scores in whitened coordinates: near the identity, so plain `f64` is enough for it.

mod bartlett;
mod by_group;
mod clustered;
mod jackknife;
mod lone_rows;
mod robust;
mod scores;
mod serial;
mod series;
mod sparse;

use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

pub(crate) use by_group::ByGroup;
pub(crate) use clustered::ClusterPass;
pub(crate) use jackknife::JackknifePass;
pub(crate) use lone_rows::LEVERAGE_ONE;
pub(crate) use robust::RobustPass;
pub(crate) use scores::Scores;
use scores::Scoring;
pub(crate) use serial::{SeriesPass, bandwidth};
pub(crate) use series::Series;
pub(crate) use sparse::SparsePass;

use super::{Covariance, SmallSample};
use crate::base::{
    Error, Note, NoteKind, Result, congruent, dot, finite, irregular, norm, note, positive_part,
    product, semidefinite_root, words,
};
use crate::design::{Design, LinearCombination};
use crate::moments::{Measured, NullSpaceProbe, Root};
use crate::pass::Executor;
use crate::source::Levels;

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
    /// Driscoll and Kraay's: the same on the sums of each time's rows.
    #[serde(rename = "driscoll-kraay")]
    DriscollKraay,
    /// The conventional clustered errors, CR1, one way or two.
    Cluster,
    /// Hansen's adjusted jackknife of clusters, one way or two.
    Jackknife,
}

impl ErrorsKind {
    /// Whether they hold even if the model's own variances are wrong.
    pub fn is_robust(self) -> bool {
        match self {
            Self::Classical | Self::Satterthwaite => false,
            Self::Hc0 | Self::Hc1 | Self::Hc2 | Self::Hc3 => true,
            Self::Hac | Self::DriscollKraay | Self::Cluster | Self::Jackknife => true,
        }
    }

    /// Whether each coefficient always has degrees of freedom of its own.
    pub(crate) fn has_own_dfs(self) -> bool {
        match self {
            Self::Satterthwaite | Self::Jackknife => true,
            Self::Classical | Self::Hc0 | Self::Hc1 | Self::Hc2 | Self::Hc3 => false,
            Self::Hac | Self::DriscollKraay | Self::Cluster => false,
        }
    }

    /// Whether they let errors carry over in time.
    pub(crate) fn is_serial(self) -> bool {
        match self {
            Self::Classical | Self::Satterthwaite | Self::Cluster | Self::Jackknife => false,
            Self::Hc0 | Self::Hc1 | Self::Hc2 | Self::Hc3 => false,
            Self::Hac | Self::DriscollKraay => true,
        }
    }
}

/// The errors that were asked for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Errors {
    /// `None` leaves it to the model.
    pub kind: Option<ErrorsKind>,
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
    /// The degrees of freedom of the t statistics, or the fewest of them if they differ.
    /// `None` if they are z statistics.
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
    /// The levels of each of the design's cluster factors.
    clusters: Vec<Arc<Levels>>,
    /// The errors to give if none are asked for.
    pub usual: ErrorsKind,
}

/// A covariance, how it was found, and what came up on the way.
pub(crate) struct Inferred {
    pub covariance: Option<Covariance>,
    pub used: ErrorsUsed,
    pub notes: Vec<Note>,
}

struct Meat {
    matrix: Mat<f64>,
    /// A random combination of the directions that one row or one cluster alone determines.
    unknown: Option<Vec<f64>>,
    /// See [`Covariance::is_wishart`].
    is_wishart: bool,
    /// By design column, its variance over the classical one and its degrees of freedom, if the
    /// matrix alone does not give them. NaN withholds the error.
    own: Vec<(f64, f64)>,
    small_sample: Option<Arc<dyn SmallSample>>,
}

impl Meat {
    fn new(matrix: Mat<f64>, unknown: Option<Vec<f64>>) -> Self {
        Self { matrix, unknown, is_wishart: false, own: Vec::new(), small_sample: None }
    }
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
    /// For a model of so many parameters, besides any absorbed effects.
    pub fn new(measured: &Measured, classical: Covariance, scores: Scores, rank: usize) -> Self {
        let (design, n) = (measured.design.clone(), measured.moments.n);
        let df_residual = n.saturating_sub(rank as u64 + design.absorbed.parameters);
        let clusters = design.clusters.iter().map(|&of| measured.levels[of].clone()).collect();
        let usual = ErrorsKind::Classical;
        Self { design, classical, whitener: None, scores, n, df_residual, clusters, usual }
    }

    pub fn usually(self, usual: ErrorsKind) -> Self {
        Self { usual, ..self }
    }

    pub fn whitened_by(self, whitener: Option<Root>) -> Self {
        Self { whitener, ..self }
    }

    /// Reads the rows again, for the errors that need them.
    pub fn infer(self, executor: &Executor<'_>, errors: Errors) -> Result<Inferred> {
        let (kind, df) = (errors.kind.unwrap_or(self.usual), self.classical.df);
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
            ErrorsKind::DriscollKraay => self.driscoll_kraay(executor, errors.lags, &mut inferred),
            ErrorsKind::Cluster => self.clustered(executor, &mut inferred),
            ErrorsKind::Jackknife => self.jackknife(executor, &mut inferred),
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

    /// For each design column, its coefficient as a unit vector in whitened coordinates, or zeros.
    fn contrasts(&self) -> Mat<f64> {
        let mut contrasts = self.classical.root.matrix_through_zero();
        for column in 0..contrasts.ncols() {
            let entries = contrasts.col_as_slice_mut(column);
            let length = norm(entries).max(f64::MIN_POSITIVE);
            entries.iter_mut().for_each(|entry| *entry /= length);
        }
        contrasts
    }

    fn names(&self, columns: &[usize]) -> String {
        words::names(columns.iter().filter_map(|&at| Some(&self.design.columns.get(at)?.name)))
    }

    /// The root of the covariance over `scale²`.
    fn root(&self, meat: &Mat<f64>, inferred: &mut Inferred) -> Result<Root> {
        let bread = &self.classical.root;
        if let Some(root) = semidefinite_root(meat) {
            let root = product(root.as_ref(), bread.matrix().as_ref());
            return Ok(Root::dense(root.as_ref(), bread.origin.clone()));
        }
        let message = "The two-way covariance had negative eigenvalues, which were set to zero.";
        inferred.notes.push(Note::new(NoteKind::CovarianceRepaired, message));
        let root = positive_part(&congruent(meat.as_ref(), bread.matrix_through_zero().as_ref()))
            .ok_or_else(|| Error::model("the two-way covariance cannot be repaired"))?;
        Ok(Root::dense(root.as_ref(), vec![0.0; bread.origin.len()]))
    }

    fn finish(&self, meat: Meat, inferred: &mut Inferred) -> Result<()> {
        let Covariance { scale, root: bread, .. } = &self.classical;
        let (plain, root) = (bread.matrix_through_zero(), self.root(&meat.matrix, inferred)?);
        let (robust, width) = (root.matrix_through_zero(), plain.ncols());
        let mut covariance = Covariance {
            is_wishart: meat.is_wishart,
            design_root: meat.is_wishart.then(|| bread.clone()),
            small_sample: meat.small_sample,
            own_dfs: meat.own.iter().map(|&(_, df)| finite(df)).collect(),
            ..Covariance::of_root(root, &vec![0.0; width], *scale, inferred.used.df)
        };
        let (mut unknown, mut vanished) = (vec![0.0; width], Vec::new());
        for (column, unknown) in unknown.iter_mut().enumerate() {
            let classical = norm(plain.col_as_slice(column));
            let own = meat.own.get(column).map(|(ratio, _)| classical * ratio.sqrt());
            let error = own.unwrap_or_else(|| norm(robust.col_as_slice(column)));
            // How far the coefficient moves with the rows whose errors are unknown.
            let pairs = plain.col_as_slice(column).iter().zip(meat.unknown.iter().flatten());
            let moved: f64 = pairs.map(|(a, b)| a * b).sum();
            if moved.abs() > NEGLIGIBLE * classical {
                *unknown = moved;
            } else if error.is_nan() {
                *unknown = classical * irregular(column as u64);
            } else if error < NEGLIGIBLE * classical {
                vanished.push(column);
            }
            let is_known = *unknown == 0.0 && error > NEGLIGIBLE * classical;
            covariance.std_errors[column] = is_known.then_some(scale * error);
        }
        let unit = if self.design.clusters.is_empty() { "row" } else { "cluster" };
        if !vanished.is_empty() {
            let names = self.names(&vanished);
            inferred.notes.push(note!(VarianceVanished, "No standard error for {names}: each {unit} that bears on such a coefficient is fitted exactly, so its variance comes out as zero and means nothing."));
        }
        if unknown.iter().any(|&entry| entry != 0.0) {
            covariance.unknown = Some(NullSpaceProbe(LinearCombination::through_zero(unknown)));
        }
        inferred.used.df = covariance.least_df(0..width);
        let is_known = self.df_residual > 0 && covariance.std_errors.iter().any(Option::is_some);
        inferred.covariance = is_known.then_some(covariance);
        Ok(())
    }

    /// The columns that have a part along a mixture of directions, as [`Meat::unknown`] holds it.
    fn moved_by(&self, mixture: &[f64]) -> Vec<usize> {
        let plain = self.classical.root.matrix_through_zero();
        let is_moved = |&column: &usize| {
            let own = plain.col_as_slice(column);
            dot(own, mixture, |a, b| a * b).abs() > NEGLIGIBLE * norm(own)
        };
        (0..plain.ncols()).filter(is_moved).collect()
    }
}
