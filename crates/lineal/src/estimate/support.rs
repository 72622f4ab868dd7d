//! What every estimator must say of itself.

use crate::base::Result;
use crate::design::Design;
use crate::loss::FamilyLink;
use crate::moments::Moments;

/// Whatever may be asked of a model: by its formula, by its options, or once it is fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the manual's table of what combines describes them")]
#[rustfmt::skip]
pub enum Feature {
    // The formula.
    Responses, Offset, Instruments, Absorbed, Random,
    // The rows.
    Groups, Subset, Weights, Counts, Time, Cluster, Holdout, Folds,
    // The method.
    Family, Resistant, Quantile, Nonnegative, Penalty, Descent, Boost,
    // Errors and tests.
    Classical, Robust, LeverageCorrected, Hac, Test, Anova,
    // The fitted model.
    Check, Leverage, Explain, Surface, MeanInterval, PredictionInterval,
}

/// Whether an estimator supports a feature.
pub(crate) enum Answer {
    Yes,
    No,
    /// No, with what to do instead.
    Instead(String),
    /// No, as it holds only for estimates that are not shrunk.
    Biased,
}

impl Answer {
    /// For estimators that take a factor only as columns.
    pub(super) fn cannot_absorb() -> Self {
        Self::Instead("make the factor a predictor: `y ~ x + C(firm)`".to_owned())
    }

    /// For intervals, which leave out the uncertainty of groups' effects.
    pub(super) fn as_predictor() -> Self {
        Self::Instead("for intervals, make the factor a predictor: `y ~ x + C(firm)`".to_owned())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Profile {
    /// What refusals call it.
    pub name: String,
    pub kind: ModelKind,
    pub reading: Reading,
    /// Refits it without any shrinkage from other moments, such as those outside a fold.
    pub closed_form: Option<fn(&Design, &Moments) -> Result<super::Solution>>,
}

/// How a response varies about the linear predictor, which decides what residuals mean. Absorbed
/// effects and instruments are not kinds, but parts of a design.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ModelKind {
    /// By errors that are added to it.
    Linear,
    Generalized(FamilyLink),
    /// By added errors and random effects.
    Mixed,
}

/// How an estimator reads the rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    /// It starts from the design's moments, which responses and groups can get from one pass.
    SharedMoments,
    /// It measures each model by itself.
    Own,
    /// The same in so many passes that the columns are worth keeping in memory.
    Repeated,
}
