//! The arithmetic of predictions and their intervals.

use serde::{Deserialize, Serialize};

use super::effects::GroupEffects;
use super::{Fit, Interval, Link, PredictOptions, Scale};
use crate::design::{Block, Design, Inverse, Line};
use crate::inference::Blind;
use crate::numeric::BLOCK_ROWS;
use crate::options::check_level;
use crate::solve::Whitening;
use crate::{Error, Note, Result};

/// Turns blocks of rows into predictions and intervals.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scorer {
    pub design: Design,
    line: Line,
    pub(super) effects: GroupEffects,
    unestimable: Option<Blind>,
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
    reach: f64,
    blind: Option<Blind>,
}

impl Scorer {
    pub fn has_interval(&self) -> bool {
        self.band.is_some()
    }

    pub fn new(fit: &Fit, options: &PredictOptions) -> Result<Self> {
        check_level(options.level)?;
        if options.level.is_some() && options.interval.is_none() {
            return Err(Error::usage("--level needs --interval mean or --interval prediction"));
        }
        let link = fit.generalized.as_ref().map(|model| model.link);
        if link.is_some() && options.interval == Some(Interval::Prediction) {
            return Err(Error::usage("--interval prediction does not combine with --family")
                .help("use --interval mean"));
        }
        if options.interval.is_some() && fit.design.has_groups() {
            let error = Error::usage("--interval does not combine with absorbed or random effects");
            return Err(error.help("for intervals, make the factor a predictor: `y ~ x + C(firm)`"));
        }
        let band = |interval| {
            let noise = if interval == Interval::Prediction { fit.sigma } else { Some(0.0) };
            let (covariance, noise) =
                fit.model.covariance.as_ref().zip(noise).ok_or_else(|| {
                    Error::model("this model has no standard errors, so it gives no intervals")
                        .help("leave out --interval")
                })?;
            let (whitening, reach) = (
                Whitening::new(&covariance.root),
                covariance.reach(options.level.unwrap_or(fit.level)),
            );
            Ok(Band {
                whitening,
                scale: covariance.scale,
                noise,
                reach,
                blind: covariance.blind.clone(),
            })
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
            self.unestimable.as_ref().map_or(0, |blind| blind.blank(design, block, values))
                + self.effects.add(design, block, values);
        if let (Some(band), [values, lower, upper]) = (&self.band, &mut *outputs) {
            band.whitening.squares(design, block, upper);
            band.blind.iter().for_each(|blind| _ = blind.blank(design, block, upper));
            let unit = band.scale.max(band.noise).max(f64::MIN_POSITIVE);
            let (scale, noise) = ((band.scale / unit).powi(2), (band.noise / unit).powi(2));
            for row in 0..rows {
                let half = band.reach * unit * (scale * upper[row] + noise).sqrt();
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
            _ if self.link.is_some() => {
                fit.generalized.iter().flat_map(|model| &model.outcome).next().map(|outcome| {
                    let message =
                        format!("Predictions are probabilities that `{response}` is {outcome}.");
                    Note::new("probability", message)
                })
            }
            Some(inverse) if !inverse.is_affine() => {
                let column = &fit.design.frame.inputs[inverse.input].name;
                let message = format!(
                    "Predictions are back-transformed from `{response}`, so each is a median of `{column}`, not a mean."
                );
                Some(Note::new("median", message))
            }
            None if options.scale == Scale::Response => Some(Note::new(
                "model_scale",
                format!(
                    "Predictions are of `{response}`, which cannot be turned back into one column."
                ),
            )),
            _ => None,
        });
        if options.interval == Some(Interval::Prediction) && fit.options.weights.is_some() {
            notes.push(Note::new("unit_weight", "The intervals are for new rows of weight 1."));
        }
        let is_robust = fit.standard_errors.as_ref().is_some_and(|errors| errors.is_robust());
        if options.interval == Some(Interval::Prediction) && is_robust {
            let message = "The intervals give every row the same spread, whatever the standard errors allow for. Where it is uneven they mislead; a log of the response often evens it.";
            notes.push(Note::new("one_spread", message));
        }
        notes
    }
}
