//! Fits that resist outliers: Huber's, and Yohai's MM.

mod residuals;
mod start;

use std::fmt;

use serde::{Deserialize, Serialize};

use residuals::ResidualSums;
pub(crate) use residuals::ResidualsPass;
pub(crate) use start::resistant_step;

use super::quantile::interior;
use super::reweight::{Reweighting, stalled};
use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, Goodness, ModelKind, OverallTest,
    Prepared, Profile, Reading, Solution, Task, Uncertainty, check_width,
};
use crate::base::{INTERVAL, LOSS, Note, Place, Result, note, words};
use crate::design::LinearCombination;
use crate::infer::{Covariance, Sandwich, Scores};
use crate::loss::{GlmPredictor, Loss};
use crate::moments::{Basis, Measured};
use crate::pass::{Executor, Folded};
use crate::prepare::{Kept, Ranked, quantiles};

/// A row that lies over so many scales from the line is reported.
const OUTLYING: f64 = 3.0;
/// The median size of a normal error, to the digits that R's `rlm` has.
const MEDIAN_SIZE: f64 = 0.6745;
/// Each loss's corner, in scales. There it has 95% of least squares' efficiency under normal errors.
const HUBER: f64 = 1.345;
const BISQUARE: f64 = 4.685;
const MOST_ROUNDS: usize = 100;

/// The losses that resist outliers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum ResistantLoss {
    /// Limits the pull of outlying responses
    Huber,
    /// Ignores them, even where their predictors are outlying too: MM estimation
    Bisquare,
}

impl fmt::Display for ResistantLoss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The figures of a fit that resists outliers. Its scale is the summary's `sigma`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Resistance {
    /// The loss.
    pub loss: ResistantLoss,
    /// How many rows lie over three scales from the line.
    pub n_discounted: u64,
    /// The furthest of those, up to 100.
    pub discounted: Vec<DiscountedRow>,
}

/// A row that a resistant fit gives little weight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiscountedRow {
    /// Where it is.
    #[serde(flatten)]
    pub place: Place,
    /// The share of its weight that it keeps.
    pub weight: f64,
    /// Its residual, in scales. `None` if the other rows are fitted exactly.
    pub distance: Option<f64>,
}

#[derive(Debug)]
pub(crate) struct MEstimator {
    pub loss: ResistantLoss,
    pub seed: u64,
}

impl Estimator for MEstimator {
    fn profile(&self) -> Profile {
        let (name, kind) = (LOSS.is(self.loss), ModelKind::Linear);
        Profile { name, kind, reading: Reading::Repeated, closed_form: None }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Counts | Time | Holdout | Folds
            | Resistant | Classical | Robust | LeverageCorrected | Hac | Cluster | Test | Anova
            | Check | Explain | MeanInterval => Answer::Yes,
            PredictionInterval => Answer::Instead(format!("use {}", INTERVAL.is("mean"))),
            Absorbed => Answer::cannot_absorb(),
            Instruments | Random | Family | Quantile | Nonnegative | Penalty | Descent | Boost
            | Leverage | Surface => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let (measured, executor) = (data.measure(task)?, task.rows()?);
        let (Measured { design, moments, .. }, basis) = (&*measured, measured.basis());
        let (most, method) = match self.loss {
            ResistantLoss::Huber => (500, FitMethod::Huber),
            ResistantLoss::Bisquare => (200, FitMethod::Bisquare),
        };
        check_width(self, basis.rank(), most)?;
        let columns = (design.predictors().collect(), design.predictors().end);
        let reweighting = Reweighting::new(executor, &measured, columns, basis.rank())?;
        let straight = basis.regress(design.response_column());
        let fitting = Fitting {
            executor,
            measured: &measured,
            reweighting,
            kept: Kept::new(executor, &measured),
        };
        let (line, scale) = match self.loss {
            _ if straight.is_exact => (straight.line, None),
            ResistantLoss::Huber => fitting.huber(&straight.line)?,
            ResistantLoss::Bisquare => fitting.bisquare(&straight.line, self.seed, task)?,
        };

        let rounding = 1e2 * fitting.least_scale(&line);
        let found =
            fitting.sums(&line, self.loss, [scale.unwrap_or(rounding), self.loss.corner()])?;
        let (resistance, on_rows) = self.discounted(&found, scale.is_some(), executor);
        let (uncertainty, on_errors) = match scale {
            Some(scale) => self.uncertainty(&fitting, (&line, scale), found.state.sums, task)?,
            None => (
                Uncertainty::Unknown,
                Some(note!(
                    ExactFit,
                    "Most rows are fitted exactly, so there is no scale, and nothing is tested."
                )),
            ),
        };
        let residual = moments.length_of(&line.subtracted_from(design.response_column()));
        let Goodness { rmse, mse, .. } = Goodness::of_line(&measured, residual).0;
        let goodness = Goodness { rmse, mse, sigma: scale, ..Goodness::default() };
        let extras = Extras {
            resistance: Some(resistance),
            cv: task.validation_by_refits(self, &measured)?,
            ..Extras::default()
        };
        let solution = Solution { coefficients: line.coefficients(), line, aliases: basis.aliases };
        let (notes, measured) = (on_rows.into_iter().chain(on_errors).collect(), measured.clone());
        Ok(Estimates { method, measured, solution, goodness, uncertainty, extras, notes })
    }
}

impl ResistantLoss {
    /// The residual, in scales, at which it leaves squared error.
    pub fn corner(self) -> f64 {
        if self == Self::Huber { HUBER } else { BISQUARE }
    }

    pub(crate) fn at_scale(self, scale: f64) -> Loss {
        match self {
            Self::Huber => Loss::Huber(HUBER * scale),
            Self::Bisquare => Loss::Bisquare(BISQUARE * scale),
        }
    }
}

impl MEstimator {
    fn discounted(
        &self,
        found: &Folded<ResidualSums>,
        has_scale: bool,
        executor: &Executor<'_>,
    ) -> (Resistance, Option<Note>) {
        let row = |&(distance, id): &(f64, _)| DiscountedRow {
            place: executor.locate(id, &found.read_by_part),
            weight: if has_scale { self.loss.weight(distance / self.loss.corner()) } else { 0.0 },
            distance: has_scale.then_some(distance),
        };
        let (n_discounted, discounted): (_, Vec<_>) =
            (found.state.outlying, found.state.furthest.iter().map(row).collect());
        let named = discounted
            .iter()
            .take(5)
            .map(|row| format!("{} has {}", row.place.within(), words::number(row.weight, 2)));
        let (rows, how) = (
            words::counted(n_discounted, "row"),
            if has_scale { "over 3 residual SDs from" } else { "off" },
        );
        let note = (n_discounted > 0).then(|| {
            let which = if n_discounted > 5 { "Among the furthest, in" } else { "In" };
            note!(
                Discounted,
                "Discounted {rows} {how} the line. {which} place of a weight of 1, {}.",
                words::list(named)
            )
        });
        (Resistance { loss: self.loss, n_discounted, discounted }, note)
    }

    /// Huber's classical covariances (1981), or the bread of a sandwich.
    fn uncertainty(
        &self,
        Fitting { measured, reweighting, .. }: &Fitting<'_>,
        (line, scale): (&LinearCombination, f64),
        [pulls, bends, bend_squares, ..]: [f64; 5],
        task: Task<'_>,
    ) -> Result<(Uncertainty, Option<Note>)> {
        let (basis, corner) = (measured.basis(), self.loss.corner() * scale);
        let (n, rank) = (measured.moments.n as f64, basis.rank() as f64);
        let (predictor, bend) =
            (GlmPredictor::new(self.loss.at_scale(scale), line.clone()), bends / n);
        let correction = 1.0 + rank * (bend_squares - bends * bend) / (n - 1.0) / (n * bend * bend);
        let sigma = corner * (pulls / (n - rank)).sqrt() * correction / bend;
        let is_robust = task.errors.kind.is_some_and(|kind| kind.is_robust());
        let classical = if self.loss == ResistantLoss::Huber && !is_robust {
            Covariance::classical(&basis, sigma, Some(n - rank))
        } else {
            // Rows that are ignored must not make the columns seem better spread than they are.
            let information = match self.loss {
                ResistantLoss::Huber => reweighting.information(&predictor)?.1,
                ResistantLoss::Bisquare => reweighting.curvature(&predictor)?,
            };
            let weighted = Basis::new(&information, measured.design.predictors());
            if weighted.rank() < basis.rank() {
                let note = note!(
                    NoInference,
                    "Some coefficients rest only on rows that were discounted, so they are uncertain, and there are no standard errors."
                );
                return Ok((Uncertainty::Unknown, Some(note)));
            }
            Covariance::classical(
                &weighted,
                sigma * (information.weight() / measured.moments.weight()).sqrt(),
                Some(n - rank),
            )
        };
        let sandwich =
            Sandwich::new(measured, classical, Scores::Generalized(predictor), basis.rank());
        Ok((Uncertainty::Sandwich(sandwich, OverallTest::Wald(None)), None))
    }
}

struct Fitting<'a> {
    executor: &'a Executor<'a>,
    measured: &'a Measured,
    reweighting: Reweighting<'a>,
    kept: Kept<'a>,
}

/// A line with its scale, which it lacks if it fits most rows exactly.
type Scaled = (LinearCombination, Option<f64>);

impl Fitting<'_> {
    /// A scale under this is the rounding of a line's values.
    fn least_scale(&self, line: &LinearCombination) -> f64 {
        let moments = &self.measured.moments;
        let sizes = line
            .coefficients()
            .into_iter()
            .enumerate()
            .map(|(column, of)| of.abs() * moments.length(column));
        (1e-12 * sizes.sum::<f64>() / (moments.n as f64).sqrt()).max(1e-150)
    }

    fn sums(
        &self,
        line: &LinearCombination,
        loss: ResistantLoss,
        [scale, corner]: [f64; 2],
    ) -> Result<Folded<ResidualSums>> {
        let design = self.measured.design.clone();
        let pass = ResidualsPass {
            residual: line.subtracted_from(design.response_column()),
            design,
            loss,
            scale,
            corner,
        };
        let mut found = self.executor.run(&pass.design.frame, &pass)?;
        found.state.trim();
        Ok(found)
    }

    fn median_scale(&self, line: &LinearCombination) -> Result<f64> {
        let design = &self.measured.design;
        let sizes = Ranked::Size(design.clone(), line.subtracted_from(design.response_column()));
        let found = quantiles(self.executor, &design.frame, vec![(sizes, vec![0.5])])?;
        Ok(found.map_or(0.0, |found| found[0].values[0] / MEDIAN_SIZE))
    }

    /// The scale is that of the line's own residuals, so the two are found in turn.
    fn huber(&self, straight: &LinearCombination) -> Result<Scaled> {
        let rank = self.measured.basis().rank();
        let sample = self.kept.sample(straight, 1_000.max(20 * rank), 0)?;
        let median = self.kept.moved(straight, &interior::minimize(&sample, 0.5).0);
        let (least, mut line) = (self.least_scale(&median), median.clone());
        let mut scale = self.median_scale(&median)?;
        // That the median's line passes through most rows does not show that Huber's will.
        let is_exact = scale <= least;
        if is_exact {
            (line, scale) = (straight.clone(), self.median_scale(straight)?);
        }
        let (floor, mut before) = (if is_exact { least.max(1e-4 * scale) } else { least }, None);
        for _ in 0..MOST_ROUNDS {
            if scale <= floor {
                return Ok((if is_exact { median } else { line }, None));
            }
            let predictor = GlmPredictor::new(Loss::Huber(HUBER * scale), line);
            let (enough, from) = (
                before
                    .map_or(1e2, |(_, gap): (f64, f64)| (1e3 * gap / scale).powi(2).min(1.0))
                    .max(1e-10),
                predictor.coefficients.line.clone(),
            );
            line = self.reweighting.approach(predictor, 50, enough * scale * scale)?.line;
            let gap = self.median_scale(&line)? - scale;
            let moved = self.measured.moments.length_of(&line.plus(-1.0, &from)).value();
            if gap.abs() <= 1e-8 * scale + 1e-3 * least && moved <= 1e-4 * scale + least {
                return Ok((line, Some(scale + gap)));
            }
            // Where the scale creeps, the secant's rule leaps ahead.
            let rate = before
                .replace((scale, gap))
                .map_or(-1.0, |(last, last_gap)| (gap - last_gap) / (scale - last));
            scale = (scale + gap * if (-0.7..-0.02).contains(&rate) { -rate.recip() } else { 1.0 })
                .max(scale / 10.0);
        }
        match is_exact {
            true => Ok((median, None)),
            false => Err(stalled(
                Loss::Huber(scale),
                &format!("its scale was still moving after {MOST_ROUNDS} steps"),
            )),
        }
    }

    /// The scale is the S-estimate's, and stays as it is.
    fn bisquare(&self, straight: &LinearCombination, seed: u64, task: Task<'_>) -> Result<Scaled> {
        let (rank, least) = (self.measured.basis().rank(), self.least_scale(straight));
        let sample = self.kept.sample(straight, 3_000.max(30 * rank), seed)?;
        let (step, mut scale) = start::search(&sample, least, seed, task)?;
        let (line, df) =
            (self.kept.moved(straight, &step), (self.measured.moments.n - rank as u64) as f64);
        if !sample.are_all {
            scale = start::solve_scale(scale, least, |scale| {
                let [.., slope, loss] =
                    self.sums(&line, ResistantLoss::Bisquare, [scale, start::CORNER])?.state.sums;
                Ok([loss / df, 6.0 * slope / df])
            })?;
        }
        if scale <= least {
            return Ok((line, None));
        }
        let predictor = GlmPredictor::new(Loss::Bisquare(BISQUARE * scale), line);
        Ok((
            self.reweighting
                .approach(predictor, 500, 1e-11 * scale * scale + least * least * 1e-6)?
                .line,
            Some(scale),
        ))
    }
}
