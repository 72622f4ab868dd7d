//! Notes: whatever shaped a result and is not one of its numbers.

use serde::{Deserialize, Serialize};

use super::Message;

/// Something that a reader of the result should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    /// What programs match on.
    pub kind: NoteKind,
    /// One or two full sentences for people.
    pub message: Message,
}

impl Note {
    /// A note of the given kind.
    pub fn new(kind: NoteKind, message: impl Into<Message>) -> Self {
        Self { kind, message: message.into() }
    }
}

/// What a [`Note`] is about. JSON spells it as `rows_dropped`. Model files hold these, so none may
/// be renamed or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each note's message says what it means")]
#[rustfmt::skip]
pub enum NoteKind {
    // Reading.
    FileFormat, FilesRead, FilesLeftOut, MissingMarkers,
    // The rows and columns that were used.
    DefaultFormula, Subset, UnmetLevel, RowsDropped, ZeroWeights, TotalsRow, Dates, SingleLevel,
    NumbersAsText, SimilarLevels, Aliased, TooFewRows, GroupNotFitted, FittedSeparately, TimeStep,
    // Estimates.
    UncenteredRSquared, ConstantResponse, NoResidualDf, ExactFit, WeakInstruments,
    SingletonsDropped, RedundantLevels, SingularFit, Separation, NotCounts, Overdispersed,
    ConstantColumn, RepeatedColumn, RawPenalty, FlatLikelihood, EmptyLevels, NoOverdispersion, Discounted, AtBound,
    NotUnique,
    // Standard errors and tests.
    NoInference, NoOverallTest, NoJointTest, LeverageOne, LevelIsCluster, FewClusters, TiedTimes,
    CovarianceRepaired, VarianceVanished, OneCluster, IrregularTimes, NoTest, UnboundedRatio,
    BorrowedDf, SamplingWeights, AmbiguousWeights,
    // Predictions.
    NotPredicted, NotScored, NoInterval, OutsideRange, NewGroups, Probability, Median, ModelScale,
    UnitWeight, OneSpread, NormalMean, NotCentered,
    // Effects.
    NoEffect, Jumps, Adjusted,
    // Checks, comparisons, explorations and pictures.
    SetAside, MissingCode, Capped,
    NoLeverage, DominantRow, MaximumLikelihood, DifferentResponses, DifferentRows, DefaultTarget,
    TextTarget, ColumnLeftOut, Infinite, MissingGlyphs, More,
    // From a later version's model file.
    #[serde(other)] Other,
}

impl NoteKind {
    /// Whether a result with such a note may mislead someone who does not read it.
    #[rustfmt::skip]
    pub fn is_serious(self) -> bool {
        use NoteKind::*;
        matches!(
            self,
            NumbersAsText | TooFewRows | GroupNotFitted | ConstantResponse | NoResidualDf
                | WeakInstruments | Separation | FlatLikelihood | Overdispersed
                | LevelIsCluster | FewClusters | OneCluster | VarianceVanished
                | NotPredicted | NotScored | NoInterval | OutsideRange | NewGroups | UnitWeight
                | OneSpread | NormalMean | NotCentered
                | MissingCode | Capped | NoLeverage | MissingGlyphs
        )
    }
}

/// A [`Note`] of some [`NoteKind`], whose message is formatted.
macro_rules! note {
    ($kind:ident, $($message:tt)*) => {
        $crate::base::Note::new($crate::base::NoteKind::$kind, format!($($message)*))
    };
}
pub(crate) use note;
