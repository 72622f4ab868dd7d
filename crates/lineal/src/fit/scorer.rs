//! The arithmetic of predictions and their intervals.

use serde::{Deserialize, Serialize};

use super::effects::GroupEffects;
use super::{Fit, Interval, PredictOptions, Scale};
use crate::base::{BLOCK_ROWS, Error, INTERVAL, LEVEL, Note, Result, note};
use crate::design::{Block, Design, Inverse, LinearCombination};
use crate::estimate::{Feature, ModelKind};
use crate::infer::{Confidence, Covariance};
use crate::loss::{FamilyLink, Link};
use crate::moments::{NullSpaceProbe, Whitening};
use crate::spec::check_level;

/// Turns blocks of rows into predictions and intervals.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scorer {
    pub design: Design,
    line: LinearCombination,
    pub(super) effects: GroupEffects,
    unestimable: Option<NullSpaceProbe>,
    band: Option<Band>,
    pub inverse: Option<Inverse>,
    /// The link to undo, for a generalised model.
    link: Option<Link>,
}

#[derive(Serialize, Deserialize)]
struct Band {
    whitening: Whitening,
    scale: f64,
    /// The standard deviation of a new row's own error, or zero for the mean.
    noise: f64,
    critical_value: f64,
    unknown: Option<NullSpaceProbe>,
}

impl Scorer {
    pub fn has_interval(&self) -> bool {
        self.band.is_some()
    }

    pub fn new(fit: &Fit, options: &PredictOptions) -> Result<Self> {
        check_level(options.level)?;
        if options.level.is_some() && options.interval.is_none() {
            let [mean, prediction] = ["mean", "prediction"].map(|kind| INTERVAL.is(kind));
            return Err(Error::usage(format!("{LEVEL} needs {mean} or {prediction}")));
        }
        let link = match fit.kind() {
            ModelKind::Generalized(FamilyLink { link, .. }) => Some(link),
            ModelKind::Linear | ModelKind::Mixed => None,
        };
        let band = |interval| {
            let sigma = fit.sigma.unwrap_or(f64::NAN);
            let (feature, noise) = match interval {
                Interval::Mean => (Feature::MeanInterval, 0.0),
                Interval::Prediction => (Feature::PredictionInterval, sigma),
            };
            let Some(Covariance { scale, root, df, unknown, .. }) = &fit.model.covariance else {
                let problem = "this model has no standard errors, so it gives no intervals";
                return Err(Error::model(problem).help(format!("leave out {INTERVAL}")));
            };
            fit.spec.require(feature)?;
            let other = options.level.map(Confidence::new);
            let critical_value = other.as_ref().unwrap_or(&fit.spec.confidence).critical_value(*df);
            let (whitening, unknown) = (Whitening::new(root), unknown.clone());
            Ok(Band { whitening, scale: *scale, noise, critical_value, unknown })
        };
        let inverse = Inverse::of_response(&fit.design);
        let mut design = fit.design.for_prediction();
        Ok(Self {
            effects: GroupEffects::new(fit, &mut design),
            design,
            line: fit.model.line.clone(),
            unestimable: fit.model.unestimable.clone().filter(|_| !fit.design.absorbs()),
            band: options.interval.map(band).transpose()?,
            inverse: inverse.filter(|_| options.scale == Scale::Response && link.is_none()),
            link: link.filter(|_| options.scale == Scale::Response),
        })
    }

    /// Fills the predictions, then the lower and upper ends if there is an interval. Returns how
    /// many rows the estimates do not determine.
    pub fn score(&self, block: &Block<'_>, outputs: &mut [[f64; BLOCK_ROWS]]) -> u64 {
        let (design, rows) = (&self.design, block.len());
        let values = &mut outputs[0][..rows];
        self.line.predict(design, block, values);
        let unestimable =
            self.unestimable.as_ref().map_or(0, |unknown| unknown.blank(design, block, values))
                + self.effects.add(design, block, values);
        if let (Some(band), [values, lower, upper]) = (&self.band, &mut *outputs) {
            band.whitening.squares(design, block, upper);
            band.unknown.iter().for_each(|unknown| _ = unknown.blank(design, block, upper));
            let unit = band.scale.max(band.noise).max(f64::MIN_POSITIVE);
            let (scale, noise) = ((band.scale / unit).powi(2), (band.noise / unit).powi(2));
            for row in 0..rows {
                let half = band.critical_value * unit * (scale * upper[row] + noise).sqrt();
                (lower[row], upper[row]) = (values[row] - half, values[row] + half);
            }
        }
        let inverse = self.inverse.as_ref().filter(|inverse| !inverse.is_identity());
        if inverse.is_some() || self.link.is_some() {
            for value in outputs.iter_mut().flat_map(|output| &mut output[..rows]) {
                *value = self.link.map_or(*value, |link| link.mean(*value));
                *value = inverse.map_or(*value, |inverse| inverse.apply(*value));
            }
            if let [_, lower, upper] = outputs {
                let reversed = lower.iter_mut().zip(upper).filter(|(lower, upper)| lower > upper);
                reversed.for_each(|(lower, upper)| std::mem::swap(lower, upper));
            }
        }
        unestimable
    }

    /// What is true of all its predictions.
    pub(super) fn notes(&self, fit: &Fit, options: &PredictOptions) -> Vec<Note> {
        let response = &fit.response;
        let mut notes = Vec::from_iter(match &self.inverse {
            _ if self.link.is_some() => fit.outcome().map(|outcome| {
                note!(Probability, "Predictions are probabilities that `{response}` is {outcome}.")
            }),
            Some(inverse) if !inverse.is_affine() => {
                let column = &fit.design.frame.inputs[inverse.input].name;
                Some(note!(
                    Median,
                    "Predictions are back-transformed from `{response}`, so each is a median of `{column}`, not a mean."
                ))
            }
            None if options.scale == Scale::Response => Some(note!(
                ModelScale,
                "Predictions are of `{response}`, which cannot be turned back into one column."
            )),
            _ => None,
        });
        if options.interval == Some(Interval::Prediction) && fit.options().weights.is_some() {
            notes.push(note!(UnitWeight, "The intervals are for new rows of weight 1."));
        }
        if options.interval == Some(Interval::Prediction) && fit.has_robust_errors() {
            notes.push(note!(OneSpread, "The intervals give every row the same spread, whatever the standard errors allow for. Where it is uneven they mislead; a log of the response often evens it."));
        }
        notes
    }
}
