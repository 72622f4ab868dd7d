//! What a fit makes of each of its own rows.

use std::array::from_fn;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Fit;
use super::effects::GroupEffects;
use crate::base::{BLOCK_ROWS, Error, Note, Place, Result};
use crate::design::{Block, CONSTANT, Design, Evaluator, LinearCombination, Supply};
use crate::estimate::{Feature, ModelKind};
use crate::infer::LEVERAGE_ONE;
use crate::loss::{Band, Coefficients, FamilyLink, GlmPredictor, Loss};
use crate::moments::{Measured, Whitening};
use crate::pass::{Executor, cluster};
use crate::prepare::{hold_out, measure};
use crate::source::{Batch, Mapper, Request, RowMap, Source};

/// Gives a pass each row's fitted value, residual and influence.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Residuals {
    pub design: Design,
    fitted: LinearCombination,
    residual: LinearCombination,
    leverage: Whitening,
    /// A generalised model, whose fitted values are means and whose residuals are scaled as Pearson's.
    pub predictor: Option<GlmPredictor>,
    /// The errors' standard deviation: zero for an exact fit.
    pub sigma: f64,
    pub rank: usize,
    pub df: f64,
    has_leverage: bool,
    /// A generalised model's, if its dispersion is estimated.
    deviance: Option<f64>,
}

/// The first `block.len()` entries of each are filled. NaN is undefined.
pub(crate) struct RowValues {
    /// On the model's scale, with the offset.
    pub fitted: [f64; BLOCK_ROWS],
    /// The response less the fitted value.
    pub residual: [f64; BLOCK_ROWS],
    pub leverage: [f64; BLOCK_ROWS],
    /// The weighted residual over its own standard deviation, `sigma √(1 - leverage)`.
    pub standardized: [f64; BLOCK_ROWS],
    /// Each row's part of a generalised model's deviance.
    deviances: Option<[f64; BLOCK_ROWS]>,
}

impl Fit {
    /// Whether least squares' leverages and Cook's distances hold for it, and can be had.
    pub(crate) fn has_leverage(&self) -> bool {
        // Those under several absorbed factors would take inverting the effects' equations.
        self.spec.supports(Feature::Leverage)
            && !self.is_shrunken()
            && self.design.absorbed.factors.len() < 2
    }

    /// The moments of the fitted rows, which a loaded model must read again. So must one whose own
    /// are rounded, as an analysis may need every digit.
    pub(crate) fn measured(&self, executor: &Executor<'_>) -> Result<Arc<Measured>> {
        executor.stands_for(self.n);
        let measured = match &self.working.measured {
            Some(_) if let Some(exact) = self.working.exact.get() => exact.clone(),
            Some(rounded) if rounded.moments.is_rounded() => {
                let exact = Measured::new(executor, Design::clone(&rounded.design))?;
                self.check_moments(executor, &exact)?;
                self.working.exact.get_or_init(|| exact.into()).clone()
            }
            Some(measured) => measured.clone(),
            None => {
                let mut design = Design::clone(&self.design);
                hold_out(executor, &mut design, self.spec.holdout())?;
                let measured = measure(executor, design)?;
                self.check_moments(executor, &measured)?;
                measured.into()
            }
        };
        match self.kind() {
            ModelKind::Mixed => GroupEffects::removed(self, executor, &measured).map(Arc::new),
            ModelKind::Linear | ModelKind::Generalized(_) => Ok(measured),
        }
    }

    /// The fitted line with the loss that it makes least, on the columns of [`Self::measured`].
    pub(crate) fn loss_at_estimates(&self, design: &Design) -> GlmPredictor {
        let figures = self.generalized.as_deref();
        let loss = match self.kind() {
            ModelKind::Generalized(FamilyLink { loss, .. }) => {
                figures.and_then(|of| of.theta).map_or(loss, Loss::NegativeBinomial)
            }
            ModelKind::Linear | ModelKind::Mixed => match (&self.resistance, &self.quantile) {
                (Some(of), _) => of.loss.at_scale(self.sigma.unwrap_or(f64::MIN_POSITIVE)),
                (_, Some(of)) => {
                    // The band only tells which rows lie on the line.
                    let band = Band { high: self.rmse.unwrap_or(0.0), ..Band::default() };
                    Loss::Quantile { share: of.share, band, is_pooled: false }
                }
                (None, None) => Loss::SQUARES,
            },
        };
        let separation = figures.and_then(|figures| figures.separation.as_ref());
        let is_blanked = separation.is_some_and(|of| !of.is_flat) && !design.absorbs();
        let (line, separated) =
            (self.model.line.clone(), self.model.unestimable.clone().filter(|_| is_blanked));
        let effects =
            self.model.absorbed.as_ref().map(|of| of.beside(design, &line)).unwrap_or_default();
        GlmPredictor { loss, coefficients: Coefficients { line, effects }, separated }
    }

    /// Refuses moments, just read, that cannot be those of the fitted rows.
    fn check_moments(&self, executor: &Executor<'_>, measured: &Measured) -> Result<()> {
        self.check_rows(executor, measured.moments.n)?;
        let residual = match self.kind() {
            ModelKind::Linear => self.model.line.subtracted_from(measured.design.response_column()),
            // Their residuals do not follow from the moments.
            ModelKind::Generalized(_) | ModelKind::Mixed => return Ok(()),
        };
        self.check_residuals(executor, measured, measured.moments.length_of(&residual).value())
    }

    /// Refuses data that cannot be what was fitted, given how many of its rows are usable.
    pub(crate) fn check_rows(&self, executor: &Executor<'_>, used: u64) -> Result<()> {
        if used == self.n {
            return Ok(());
        }
        let problem =
            format!("the model was fitted on {} rows, but this data gives {used}", self.n);
        let error = Error::data(problem);
        Err(error.at(Place::whole(executor.source().name())).help("pass the data that was fitted"))
    }

    /// The same, given the root of the weighted sum of squares of its residuals.
    pub(crate) fn check_residuals(
        &self,
        executor: &Executor<'_>,
        measured: &Measured,
        found: f64,
    ) -> Result<()> {
        let (moments, Some(rmse)) = (&measured.moments, self.rmse) else { return Ok(()) };
        let rounding = 1e-9 * moments.size(measured.design.response_column());
        let is_near = |root: f64| (found - rmse * root).abs() <= 1e-4 * found + rounding;
        // Format 1 of a model file divided by the rows, whatever their weights.
        if !found.is_finite()
            || is_near(moments.length(CONSTANT))
            || is_near((self.n as f64).sqrt())
        {
            return Ok(());
        }
        let error = Error::data("these are not the rows that were fitted: their residuals differ");
        Err(error.at(Place::whole(executor.source().name())).help("pass the data that was fitted"))
    }

    /// Prepares to add `fitted`, `residual`, `leverage`, `studentized_residual` and
    /// `cooks_distance` to each row of the data that was fitted. Dropped rows get NaN.
    pub fn influence<'a>(&self, data: impl Into<Executor<'a>>) -> Result<Influence<'a>> {
        let executor = self.options().executor(data);
        let (residuals, source) =
            (Residuals::new(self, &*self.measured(&executor)?), executor.source());
        Ok(Influence {
            supply: Supply::new(&residuals.design.frame, source, &[])?,
            residuals,
            source,
        })
    }
}

impl Residuals {
    pub fn new(fit: &Fit, measured: &Measured) -> Self {
        let Measured { design, moments, .. } = measured;
        let basis = measured.exogenous_basis();
        let residual = fit.model.line.subtracted_from(design.response_column());
        let df = fit.df_residual as f64;
        let (given, predictor) = match fit.kind() {
            ModelKind::Linear => (fit.sigma, None),
            ModelKind::Generalized(_) => {
                let dispersion = fit.generalized.as_ref().and_then(|figures| {
                    match figures.has_sampling_weights {
                        true => Some(moments.weight() / moments.n as f64),
                        false => figures.dispersion,
                    }
                });
                (Some(dispersion.unwrap_or(0.0).sqrt()), Some(fit.loss_at_estimates(design)))
            }
            // Residuals from each group's own line are smaller than the errors.
            ModelKind::Mixed => (None, None),
        };
        let sigma = given.unwrap_or_else(|| {
            if df > 0.0 { moments.length_of(&residual).value() / df.sqrt() } else { 0.0 }
        });
        let whitener = fit.model.whitener.clone().unwrap_or_else(|| basis.whitener());
        let (design, leverage) = (Design::clone(design), Whitening::new(&whitener));
        let (rank, fitted) =
            (basis.rank() + design.absorbed.parameters as usize, fit.model.line.clone());
        let has_leverage = fit.has_leverage();
        let deviance = fit
            .deviance
            .filter(|_| fit.generalized.iter().any(|of| of.family.has_free_dispersion()));
        Self {
            rank,
            design,
            fitted,
            residual,
            leverage,
            predictor,
            sigma,
            df,
            has_leverage,
            deviance,
        }
    }

    pub fn evaluate(&self, block: &Block<'_>) -> RowValues {
        let zeros = [0.0; BLOCK_ROWS];
        let mut values = RowValues {
            fitted: zeros,
            residual: zeros,
            leverage: zeros,
            standardized: zeros,
            deviances: None,
        };
        let RowValues { fitted, residual, leverage, standardized, .. } = &mut values;
        self.fitted.predict(&self.design, block, fitted);
        self.residual.evaluate(&self.design, block, residual);
        self.leverage.squares(&self.design, block, leverage);
        if self.design.has_groups() {
            let response = self.design.responses_in(block);
            (0..block.len()).for_each(|row| fitted[row] = response[row] - residual[row]);
            self.design.absorbed.add_leverages(block, leverage);
        }
        let unit = if self.sigma > 0.0 { self.sigma.recip() } else { f64::NAN };
        let mut at =
            self.predictor.as_ref().map(|predictor| predictor.evaluate(&self.design, block));
        // A row whose mean has underflowed still pulls on the fit, and may pull hardest.
        for (information, score) in
            at.iter_mut().flat_map(|at| at.information.iter_mut().zip(&at.score))
        {
            if *information == 0.0 {
                *information = 1e-100 * score.abs();
            }
        }
        let weights = match &at {
            Some(at) => &at.information[..block.len()],
            None => block.weights_or_ones(),
        };
        at.iter().for_each(|at| *residual = at.working_residuals());
        for (((standardized, leverage), residual), weight) in
            standardized.iter_mut().zip(leverage).zip(&*residual).zip(weights)
        {
            *leverage = (*leverage * weight).min(1.0);
            let rest = 1.0 - *leverage;
            *standardized = residual
                * unit
                * (weight / if rest < LEVERAGE_ONE { f64::NAN } else { rest }).sqrt();
        }
        if let Some(at) = at {
            let response = self.design.responses_in(block);
            for (row, response) in response.iter().enumerate() {
                values.residual[row] = response - at.mean[row];
                // The inverse link falls as the mean rises.
                values.standardized[row] = values.standardized[row].copysign(values.residual[row]);
            }
            (values.fitted, values.deviances) = (at.mean, Some(at.deviance));
        }
        values
    }

    /// A row's residual, standardised as if the row had been left out. For a generalised model it
    /// is Williams's approximation to that, from the deviance.
    pub fn studentized(&self, values: &RowValues, row: usize) -> f64 {
        let (standardized, leverage) = (values.standardized[row], values.leverage[row]);
        let Some(deviances) = &values.deviances else {
            return standardized
                * ((self.df - 1.0) / (self.df - standardized * standardized)).sqrt();
        };
        let own = deviances[row].max(0.0);
        let dispersion = match self.deviance {
            Some(total) => (total - own / (1.0 - leverage)) / (self.df - 1.0),
            None => self.sigma * self.sigma,
        };
        let change = own + leverage * (standardized * self.sigma).powi(2);
        (change / dispersion).sqrt().copysign(standardized)
    }

    /// How far the fitted values move when a row is left out.
    pub fn cooks_distance(&self, standardized: f64, leverage: f64) -> f64 {
        standardized * standardized * leverage / ((1.0 - leverage) * self.rank as f64)
    }
}

/// The [`RowMap`] that [`Fit::influence`] returns.
pub struct Influence<'a> {
    residuals: Residuals,
    source: &'a dyn Source,
    supply: Supply,
}

impl<'a> Influence<'a> {
    /// All that it knows, for the workers of a cluster that run this version of lineal.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        cluster::encode(&self.residuals)
    }

    /// The same map, for any part of the rows that were fitted.
    pub fn from_bytes(bytes: &[u8], source: &'a dyn Source) -> Result<Self> {
        let residuals: Residuals = cluster::decode(bytes)?;
        Ok(Self { supply: Supply::new(&residuals.design.frame, source, &[])?, residuals, source })
    }
}

impl RowMap for Influence<'_> {
    fn requests(&self) -> &[Request] {
        &self.supply.streamed
    }

    fn outputs(&self) -> Vec<String> {
        ["fitted", "residual", "leverage", "studentized_residual", "cooks_distance"]
            .map(String::from)
            .into()
    }

    fn mapper(&self) -> Mapper<'_> {
        let residuals = &self.residuals;
        let mut evaluator = Evaluator::new(&residuals.design.frame, self.source);
        let mut fill = move |batch: &Batch<'_>, outputs: &mut [Vec<f64>]| {
            evaluator.map(batch, outputs, |block, out| {
                let values = residuals.evaluate(block);
                let RowValues { fitted, residual, leverage, standardized, .. } = values;
                let distance =
                    |row: usize| residuals.cooks_distance(standardized[row], leverage[row]);
                let studentized = from_fn(|row| residuals.studentized(&values, row));
                out.copy_from_slice(&[fitted, residual, leverage, studentized, from_fn(distance)]);
                if !residuals.has_leverage {
                    out[2..].fill([f64::NAN; BLOCK_ROWS]);
                }
            })
        };
        Box::new(move |batch, outputs| {
            self.supply.complete(batch, &mut |batch| fill(batch, outputs))
        })
    }

    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }
}
