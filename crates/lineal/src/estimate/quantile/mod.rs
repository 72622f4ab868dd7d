//! Quantile regression, solved exactly in bounded memory.
//!
//! A sample gives a start, and Newton's method on a smoothed loss comes close. The rows nearest that
//! line are then solved exactly beside sums of the rest (Portnoy and Koenker). Summing rows can only
//! lower the loss, so that solution is proved once its true loss meets its bound.

pub(super) mod interior;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::reweight::{Reweighting, stalled};
use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, Goodness, ModelKind, OverallTest,
    Prepared, Profile, Reading, Solution, Task, Uncertainty, check_width,
};
use crate::base::{Distribution, QUANTILE, Result, SE, note};
use crate::design::LinearCombination;
use crate::infer::{Covariance, ErrorsKind, Sandwich, Scores};
use crate::loss::{Band, GlmPredictor, Loss};
use crate::moments::{Basis, Measured};
use crate::prepare::Kept;

const MAX_COLUMNS: usize = 500;
/// The fewest rows that are solved in memory, and the most values.
const FEWEST_KEPT: usize = 4_000;
const MOST_VALUES: usize = 1 << 24;
const MOST_ROUNDS: usize = 12;

/// The figures of a quantile regression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Quantile {
    /// The share of the response that lies below the line.
    pub share: f64,
    /// The least total loss: each residual's size, times the share if it is positive and the rest
    /// of 1 if it is not.
    pub loss: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct QuantileRegression(pub f64);

impl Estimator for QuantileRegression {
    fn profile(&self) -> Profile {
        let (name, kind) = (QUANTILE.to_string(), ModelKind::Linear);
        Profile { name, kind, reading: Reading::Repeated, closed_form: None }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Counts | Time | Holdout | Folds
            | Quantile | Robust | Hac | Cluster | Test | Anova | Check | Explain | MeanInterval => {
                Answer::Yes
            }
            Classical | LeverageCorrected => {
                Answer::Instead(format!("its errors allow for uneven spread, so leave out {SE}"))
            }
            PredictionInterval => Answer::Instead(format!("fit a low and a high {QUANTILE}")),
            Absorbed => Answer::cannot_absorb(),
            Instruments | Random | Family | Resistant | Nonnegative | Penalty | Descent | Boost
            | Leverage | Surface => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let (measured, share) = (data.measure(task)?, self.0);
        let (design, basis) = (&measured.design, measured.basis());
        check_width(self, basis.rank(), MAX_COLUMNS)?;
        let columns = (design.predictors().collect(), design.predictors().end);
        let reweighting = Reweighting::new(task.rows()?, &measured, columns, basis.rank())?;
        let Solved { line, band, is_unique } = self.solve(&measured, &reweighting, task)?;

        // The scores' signs matter only where rows are correlated.
        let is_pooled = matches!(task.errors.kind, None | Some(ErrorsKind::Hc0 | ErrorsKind::Hc1));
        let predictor = GlmPredictor::new(
            Loss::Quantile { share, band: band.unwrap_or_default(), is_pooled },
            line.clone(),
        );
        let (totals, information) = reweighting.information(&predictor)?;
        let residual = measured.moments.length_of(&line.subtracted_from(design.response_column()));
        let (Goodness { rmse, mse, .. }, mut notes) =
            (Goodness::of_line(&measured, residual).0, Vec::from_iter((!is_unique).then(|| note!(NotUnique, "Other lines have just as little loss, as any value between two middle rows is a median. This one lies amid them."))));
        let (weighted, df) = (
            Basis::new(&information, design.predictors()),
            measured.df_residual(basis.aliases.len()),
        );
        let uncertainty = if let Some(Band { density, .. }) = band
            && df > 0
            && weighted.rank() == basis.rank()
        {
            // The errors are only as sure as the density, which rests on the rows in its band.
            let within = information.weight() / density / measured.moments.weight()
                * measured.moments.n as f64;
            let df = ((within - basis.rank() as f64) / 2.0).round().clamp(1.0, df as f64);
            let bread = Covariance::classical(&weighted, (share * (1.0 - share)).sqrt(), Some(df));
            let sandwich =
                Sandwich::new(&measured, bread, Scores::Generalized(predictor), basis.rank());
            Uncertainty::Sandwich(sandwich.usually(ErrorsKind::Hc1), OverallTest::Wald(None))
        } else {
            notes.push(note!(NoInference, "There are no standard errors: too many rows lie on the line, or too few beyond it, to tell how dense they are there."));
            Uncertainty::Unknown
        };
        let (quantile, cv) = (
            Some(self::Quantile { share, loss: totals.deviance / 2.0 }),
            task.validation_by_refits(self, &measured)?,
        );
        let solution = Solution { coefficients: line.coefficients(), line, aliases: basis.aliases };
        let (goodness, extras) = (
            Goodness { rmse, mse, ..Goodness::default() },
            Extras { quantile, cv, ..Extras::default() },
        );
        Ok(Estimates {
            method: FitMethod::Quantile,
            measured: Arc::clone(&measured),
            solution,
            goodness,
            uncertainty,
            extras,
            notes,
        })
    }
}

struct Solved {
    line: LinearCombination,
    /// What gives the density at it, if anything can.
    band: Option<Band>,
    /// That is judged only of few rows. Among many, the lines that tie are all but one line.
    is_unique: bool,
}

impl QuantileRegression {
    fn solve(
        &self,
        measured: &Measured,
        reweighting: &Reweighting<'_>,
        task: Task<'_>,
    ) -> Result<Solved> {
        let (Self(share), Measured { design, moments, .. }, basis) =
            (*self, measured, measured.basis());
        let (straight, kept) =
            (basis.regress(design.response_column()), Kept::new(task.rows()?, measured));
        if straight.is_exact {
            return Ok(Solved { line: straight.line, band: None, is_unique: true });
        }
        let mut most = FEWEST_KEPT.max(30 * basis.rank());
        let sample = kept.sample(&straight.line, most, 0)?;
        let step = interior::minimize(&sample, share).0;
        let (mut line, residuals) = (kept.moved(&straight.line, &step), sample.after(&step));

        let rounding = 1e-12 * moments.length(design.response_column()) / moments.weight().sqrt();
        let sizes: Vec<f64> = residuals
            .iter()
            .map(|of| if of.abs() > rounding { of.abs() } else { f64::NAN })
            .collect();
        let [usual] = sample.quantiles(&sizes, [0.5]).map(|size| size.max(1e3 * rounding));
        let (n, rank) = (moments.n as f64, basis.rank() as f64);
        // The rows that the line passes through are no evidence of density, so the band holds as many more.
        let (reach, passed) =
            (hall_sheather(share, n.min(1e6)).min(share.min(1.0 - share)), rank / n / 2.0);
        let ends = [(share - reach - passed).max(0.0), (share + reach + passed).min(1.0)];
        let [low, high] = sample.quantiles(&residuals, ends);
        let density = (1.0 - 2.0 * passed / (ends[1] - ends[0])) / (high - low);
        let on_line = (0..sizes.len())
            .filter(|&row| residuals[row].abs() <= 1e-7 * usual)
            .map(|row| sample.counts[row])
            .sum::<f64>();
        let is_dense = on_line <= rank + 0.5 * reach * sample.counts.iter().sum::<f64>();
        // A margin keeps the rows at its ends within it, whatever their rounding.
        let band =
            Band { low: low.min(0.0) - 1e-7 * usual, high: high.max(0.0) + 1e-7 * usual, density };
        let has_rows = density > 0.0 && n * share.min(1.0 - share) >= 5.0;
        let band = (is_dense && has_rows && high - low > 1e-6 * usual).then_some(band);
        if sample.are_all {
            // The only best line is fixed by the rows that it passes through.
            let is_unique =
                sample.rank_of(|row| residuals[row].abs() <= 1e-5 * usual) == basis.rank();
            return Ok(Solved { line, band, is_unique });
        }

        let loss = |line: &LinearCombination| {
            let predictor = GlmPredictor::new(
                Loss::Quantile { share, band: Band::default(), is_pooled: false },
                line.clone(),
            );
            reweighting.information(&predictor).map(|(totals, _)| totals.deviance / 2.0)
        };
        let spread = band.map_or(usual, |_| (high - low) / reach / 4.0);
        let mut width = spread * (most as f64 / n).max(0.3 * n.powf(-0.4)).min(0.1);
        let mut cutoff = 2.0 * width;
        for _ in 0..MOST_ROUNDS {
            let smoothed = GlmPredictor::new(Loss::Smoothed { share, width }, line);
            line = reweighting.approach(smoothed, 12, 0.01 * spread * moments.weight() / n)?.line;
            let (step, bound) =
                interior::minimize(&kept.near(&line, [width, cutoff], most)?, share);
            let (before, solved) = (line.clone(), kept.moved(&line, &step));
            let reached = loss(&solved)?;
            if reached - bound <= 1e-11 * reached + 1e-3 * rounding * moments.weight() {
                return Ok(Solved { line: solved, band, is_unique: true });
            }
            line = if reached < loss(&before)? { solved } else { before };
            (width, cutoff, most) =
                (width / 2.0, cutoff * 4.0, (4 * most).min(MOST_VALUES / basis.rank()).max(most));
        }
        Err(stalled(
            Loss::Smoothed { share, width },
            &format!("its least loss was not proved in {MOST_ROUNDS} rounds"),
        ))
    }
}

/// The share of the rows on either side of a quantile from which to judge their density.
fn hall_sheather(share: f64, n: f64) -> f64 {
    let (z, critical) =
        (Distribution::Normal.upper_quantile(share), Distribution::Normal.upper_quantile(0.025));
    let density_squared = (-z * z).exp() / std::f64::consts::TAU;
    (critical * critical * 1.5 * density_squared / (2.0 * z * z + 1.0) / n).cbrt()
}
