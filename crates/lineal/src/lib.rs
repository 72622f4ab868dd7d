//! Linear regression that is fast, exact and not a black box.
//!
//! [`fit`] takes a formula and a [`Source`]: a [`Table`] of slices, [`Arrow`] record batches, or a
//! file opened by the `lineal-io` crate. It reads the rows once, on all cores and in constant
//! memory, and sums their cross-products to about 30 digits.
//!
//! ```
//! use lineal::{Options, PredictOptions, Table};
//!
//! let houses = Table::new()
//!     .numbers("area", &[50.0, 80.0, 120.0, 65.0, 100.0])
//!     .text("side", ["east", "west", "east", "west", "west"])
//!     .numbers("price", &[150.0, 262.0, 358.0, 215.0, 321.0]);
//! let fit = lineal::fit("price ~ area + side", &houses, &Options::default())?;
//! for coefficient in &fit.coefficients {
//!     println!("{}: {:?} ± {:?}", coefficient.term, coefficient.estimate, coefficient.std_error);
//! }
//!
//! let new = Table::new().numbers("area", &[90.0]).text("side", ["east"]);
//! let predictions = fit.predict(&new, &PredictOptions::default())?;
//! assert_eq!(predictions.values[0].round(), 269.0);
//! # Ok::<(), lineal::Error>(())
//! ```

// Each line imports only from the lines above it.
mod base;

mod formula;
pub mod source;

mod design;

mod pass;

mod moments;

mod loss;
mod prepare;

mod infer;

mod estimate;

mod spec;

mod fit;

mod analysis;

pub mod remote;

pub use analysis::check::{Check, Verdict};
pub use analysis::compare::{Comparison, compare};
pub use analysis::effects::{EffectOptions, Effects};
pub use analysis::explain::Explanation;
pub use analysis::explore::{Exploration, ExploreOptions, explore};
pub use analysis::simulate::{Simulation, Violation, simulate};
pub use analysis::{check, compare, effects, explain, explore, picture};
pub use base::{Details, Error, ErrorKind, Note, NoteKind, Result, message, parallel, words};
pub use estimate::{DualRidge, Feature, ResistantLoss, RowLasso, SparseRidge, Tuned};
pub use fit::{
    Dialect, Fit, Fits, Interval, PredictOptions, Running, Scale, Summary, fit, fit_all,
    fit_windows, stream_groups, stream_windows,
};
pub use formula::Formula;
pub use infer::Coefficient;
pub use loss::{Family, Link};
pub use pass::{Executor, Progress};
pub use source::{Arrow, Source, Table};
pub use spec::{Method, Options, StandardErrors, Window};

/// What a [`Fit`] gives back: the parts of its [`Summary`], tests, traces and predictions.
pub mod results {
    pub use crate::estimate::{
        AbsorbedFactor, Absorption, DescentMove, DiscountedRow, Entry, FirstStage, FitMethod,
        Generalized, GroupEffect, Hierarchy, Instruments, Iterations, Penalty, Quantile,
        RandomEffects, Ratio, Resistance, SeparatedTerm, Separation, Stationarity, Trace,
        TraceAxis, TracePoint, VarianceComponent,
    };
    pub use crate::fit::{
        CoefficientName, Coefficients, Forecast, Holdout, Influence, Missing, Multivariate,
        NotFitted, Overview, Pillai, PredictedColumns, Predictions, Predictor, ReferenceLevel,
        SeriesAhead, Tidy, Time, TimeScale, Values, WindowFit, Windows,
    };
    pub use crate::infer::{CoefficientId, ErrorsKind, ErrorsUsed, FTest, Hypothesis, TermTest};
    pub use crate::prepare::{CrossValidation, Scheme};
}
