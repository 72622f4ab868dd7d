//! The arithmetic of predictions and their intervals.

use serde::{Deserialize, Serialize};

use super::effects::GroupEffects;
use super::{Fit, Interval, PredictOptions, Scale};
use crate::base::{BLOCK_ROWS, Error, INTERVAL, LEVEL, Note, Result, SCALE, note};
use crate::design::{
    Block, Design, Expr, Function, Inverse, LinearCombination, Names, ONE, Smearing,
};
use crate::estimate::{Feature, ModelKind};
use crate::infer::{Confidence, Covariance};
use crate::loss::{FamilyLink, Link};
use crate::moments::{NullSpaceProbe, Whitening};
use crate::pass::Executor;
use crate::prepare::BackTransform;
use crate::source::Source;
use crate::spec::check_level;

/// Turns blocks of rows into predictions and intervals.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scorer {
    pub design: Design,
    pub(super) line: LinearCombination,
    pub(super) effects: GroupEffects,
    pub(super) unestimable: Option<NullSpaceProbe>,
    band: Option<Band>,
    pub inverse: Option<Inverse>,
    /// The link to undo, for a generalised model.
    pub(super) link: Option<Link>,
    /// If predictions are means of a column whose transform was fitted.
    pub(super) smearing: Option<Smearing>,
}

#[derive(Serialize, Deserialize)]
struct Band {
    whitening: Whitening,
    /// How far the interval reaches for a whitened row of length 1.
    scale: f64,
    interval: Interval,
    /// How far it reaches for the own error of a new row of weight 1, or for that of a smearing.
    noise: f64,
    /// The number that is that row's weight, or zero if it has none.
    weight: usize,
    unknown: Option<NullSpaceProbe>,
}

impl Scorer {
    pub fn has_interval(&self) -> bool {
        self.band.is_some()
    }

    /// How far its interval reaches, for a whitened row and a multiple of the noise of these lengths.
    pub fn reach(&self, row: f64, noise: f64) -> Option<f64> {
        self.band.as_ref().map(|band| (band.scale * row).hypot(band.noise * noise))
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
        let band = |interval, smearing: Option<&Smearing>| {
            let sigma = fit.sigma.unwrap_or(f64::NAN);
            let (feature, noise) = match interval {
                Interval::Mean => (Feature::MeanInterval, smearing.map_or(0.0, |of| of.std_error)),
                Interval::Prediction => (Feature::PredictionInterval, sigma),
            };
            let Some(covariance) = &fit.model.covariance else {
                let problem = "this model has no standard errors, so it gives no intervals";
                return Err(Error::model(problem).help(format!("leave out {INTERVAL}")));
            };
            fit.spec.require(feature)?;
            let other = options.level.map(Confidence::new);
            let confidence = other.as_ref().unwrap_or(&fit.spec.confidence);
            let Covariance { scale, root, df, unknown, .. } = covariance;
            // The two parts have degrees of freedom of their own, and are joined as Banerjee's are.
            let scale =
                scale * confidence.critical_value(covariance.least_df(fit.design.predictors()));
            let (noise, whitening) = (noise * confidence.critical_value(*df), Whitening::new(root));
            Ok(Band { whitening, scale, noise, interval, weight: ONE, unknown: unknown.clone() })
        };
        let is_undone = options.scale != Scale::Model;
        let inverse =
            Inverse::of_response(&fit.design).filter(|_| is_undone && fit.outcome().is_none());
        let is_curved = inverse.as_ref().is_some_and(|inverse| !inverse.is_affine());
        if options.scale == Scale::Mean
            && (link.is_some() && is_curved || link.is_none() && inverse.is_none())
        {
            let problem = format!("a model of `{}` gives no mean of one column", fit.response);
            return Err(Error::usage(problem).help(format!("leave out {SCALE}")));
        }
        let normal = |inverse| Smearing::normal(&inverse, fit.n, fit.rmse.unwrap_or(0.0));
        let smearing = fit.smeared().filter(|_| options.scale == Scale::Mean);
        let smearing =
            smearing.map(|inverse| fit.model.smearing.clone().unwrap_or_else(|| normal(inverse)));
        let mut design = fit.design.for_prediction();
        Ok(Self {
            effects: GroupEffects::new(fit, &mut design),
            design,
            line: fit.model.line.clone(),
            unestimable: fit.model.unestimable.clone().filter(|_| !fit.design.absorbs()),
            band: options.interval.map(|interval| band(interval, smearing.as_ref())).transpose()?,
            inverse,
            link: link.filter(|_| is_undone),
            smearing,
        })
    }

    /// Makes the intervals for new rows read their weights, or withholds them if `data` has none.
    pub fn weigh(&mut self, fit: &Fit, data: &dyn Source) {
        let band = self.band.as_mut().filter(|band| band.interval == Interval::Prediction);
        let Some((band, weights)) = band.zip(fit.design.frame.weights) else { return };
        let (frame, weights) = (&mut self.design.frame, &fit.design.frame.numbers[weights]);
        let [inputs, numbers] = [frame.inputs.len(), frame.numbers.len()];
        let expr = match Names::new(data).find(&weights.name) {
            Ok(_) => Expr::Apply(
                Function::Positive,
                frame.adopt(weights.expr.clone(), &fit.design.frame).into(),
            ),
            Err(_) => Expr::Constant(0.0),
        };
        // A row without a weight still has a prediction.
        frame.inputs[inputs..].iter_mut().for_each(|input| input.is_optional = true);
        frame.numbers.truncate(numbers);
        band.weight = frame.number(&weights.name, expr);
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
            for (row, &weight) in block.numbers[band.weight].iter().enumerate() {
                let noise = if weight > 0.0 { noise / weight } else { f64::NAN };
                let half = unit * (scale * upper[row] + noise).sqrt();
                (lower[row], upper[row]) = (values[row] - half, values[row] + half);
            }
        }
        let inverse = self.inverse.as_ref().filter(|inverse| !inverse.is_identity());
        if inverse.is_some() || self.link.is_some() {
            for (index, output) in outputs.iter_mut().enumerate() {
                // One new row falls where it does, whether the prediction is its mean or its median.
                let is_mean = index == 0
                    || self.band.as_ref().is_some_and(|band| band.interval == Interval::Mean);
                for value in &mut output[..rows] {
                    *value = self.link.map_or(*value, |link| link.mean(*value));
                    *value = match (inverse, self.smearing.as_ref().filter(|_| is_mean)) {
                        (Some(inverse), Some(smearing)) => inverse.mean(*value, smearing),
                        (inverse, _) => inverse.map_or(*value, |inverse| inverse.apply(*value)),
                    };
                }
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
            _ if let Some(outcome) = self.link.and(fit.outcome()) => Some(note!(
                Probability,
                "Predictions are probabilities that `{response}` is {outcome}."
            )),
            Some(inverse) if !inverse.is_affine() => {
                let column = &fit.design.frame.inputs[inverse.input].name;
                match (&self.smearing, &fit.model.smearing) {
                    (Some(_), Some(_)) => fit.options().weights.as_ref().map(|_| note!(UnitWeight, "These means of `{column}` allow for the weighted average spread of the errors. A row of little weight has more spread, and so a higher mean.")),
                    (Some(_), None) => Some(note!(
                        NormalMean,
                        "These means of `{column}` take the errors to be normal, as the model kept no record of its residuals."
                    )),
                    (None, _) if self.link.is_some() => Some(note!(
                        Median,
                        "Predictions are back-transformed from the mean of `{response}`, so they are not means of `{column}`."
                    )),
                    (None, _) if fit.quantile.is_some() => None,
                    (None, _) => Some(note!(
                        Median,
                        "Predictions are back-transformed from `{response}`, so each is a median of `{column}`. For a mean, use {}.",
                        SCALE.is("mean")
                    )),
                }
            }
            None if options.scale == Scale::Response && self.link.is_none() => Some(note!(
                ModelScale,
                "Predictions are of `{response}`, which cannot be turned back into one column."
            )),
            _ => None,
        });
        let own_dfs =
            fit.standard_errors.as_ref().filter(|_| self.band.is_some() && fit.has_own_dfs());
        if let Some(df) = own_dfs.and_then(|errors| errors.df).filter(|&df| df < 100.0) {
            notes.push(note!(BorrowedDf, "The intervals take the fewest degrees of freedom of any coefficient, {df:.1}, so they err wide."));
        }
        let weight = self.band.as_ref().map(|band| &self.design.frame.numbers[band.weight]);
        if let Some(name) =
            weight.filter(|weight| weight.expr == Expr::Constant(0.0)).map(|of| &of.name)
        {
            notes.push(note!(UnitWeight, "A new row's interval depends on its weight, so there are none without the column `{name}`."));
        }
        if options.interval == Some(Interval::Prediction) && fit.has_robust_errors() {
            notes.push(note!(OneSpread, "The intervals give every row the same spread, whatever the standard errors allow for. Where it is uneven they mislead; a log of the response often evens it."));
        }
        notes
    }
}

impl Fit {
    /// The way back from its response, if that does not take a mean to a mean.
    pub(crate) fn smeared(&self) -> Option<Inverse> {
        let has_added_errors = match self.kind() {
            ModelKind::Linear | ModelKind::Mixed => true,
            ModelKind::Generalized(_) => false,
        };
        Inverse::of_response(&self.design).filter(|of| has_added_errors && !of.is_affine())
    }

    /// Reads the residuals that such a way back must be averaged over.
    pub(crate) fn smear(&self, executor: &Executor<'_>) -> Result<Option<Smearing>> {
        let Some(inverse) = self.smeared() else { return Ok(None) };
        // Only the design is needed, so rounded moments need not be read again.
        let design = match self.moments().filter(|of| of.moments.is_rounded()) {
            Some(rounded) => rounded.design.clone(),
            None => self.measured(executor)?.design.clone(),
        };
        let back = BackTransform::new(&design, inverse, &self.model.line);
        Ok(back.smearings(executor)?.pop().filter(Smearing::is_finite))
    }
}
