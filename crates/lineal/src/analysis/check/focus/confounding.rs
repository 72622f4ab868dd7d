//! How strong an unseen cause must be to explain an estimate away (Cinelli and Hazlett, 2020).

use serde::Serialize;

use crate::base::finite;
use crate::design::Term;
use crate::estimate::ModelKind;
use crate::fit::Fit;
use crate::moments::{Basis, Measured};

/// Each control takes a factorisation, so they are compared only up to this many columns cubed.
const MOST_WORK: f64 = 2e9;

/// What one of the model's own terms explains, to set beside the robustness value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Control {
    /// The term.
    pub term: String,
    /// Its share of the variance that the other controls leave in the term in focus.
    pub share_of_term: f64,
    /// Its share of the variance that all the other terms leave in the response.
    pub share_of_response: f64,
}

impl Fit {
    /// Whether its estimates follow from its moments alone, with no instrument or bound.
    pub(super) fn is_least_squares(&self) -> bool {
        let is_other =
            self.instruments.is_some() || self.quantile.is_some() || self.resistance.is_some();
        match self.kind() {
            ModelKind::Linear => !is_other && self.options().nonnegative.is_none(),
            ModelKind::Generalized(_) | ModelKind::Mixed => false,
        }
    }
}

/// The robustness value, and the strongest control.
pub(super) fn sensitivity(
    fit: &Fit,
    measured: &Measured,
    column: usize,
) -> Option<(f64, Option<Control>)> {
    let Measured { design, moments, .. } = measured;
    let response = design.response_column();
    // What is left of the term after some controls, and of the response after them and then the term.
    let left = |dropped: Option<&Term>| {
        let is_kept = |&other: &usize| {
            other != column && dropped.is_none_or(|term| !term.columns.contains(&other))
        };
        let (basis, pair) =
            (Basis::new(moments, design.predictors().filter(is_kept)), [column, response]);
        let partialled = basis.partialled(&pair);
        let (own, shared, total) = (partialled(0, 0), partialled(0, 1), partialled(1, 1));
        let explained = shared / own * shared;
        [own.value(), (total - explained).value(), explained.value()]
    };
    let [own, residual, explained] = fit
        .is_least_squares()
        .then(|| left(None))
        .filter(|_| fit.df_residual > 0 && fit.rmse != Some(0.0))?;
    // The root of `q² / (1 - q) = f²`, for Cohen's partial `f² = t² / df`, in a form that does not cancel.
    let value = finite(2.0 / (1.0 + (1.0 + 4.0 * residual / explained).sqrt()))?;
    let controls =
        Vec::from_iter(design.predictor_terms().filter(|term| !term.columns.contains(&column)));
    let is_affordable =
        controls.len() as f64 * (design.predictors().len() as f64).powi(3) < MOST_WORK;
    let control = |term: &Term| {
        let [wider, greater, _] = left(Some(term));
        let [share_of_term, share_of_response] =
            [1.0 - own / wider, 1.0 - residual / greater].map(|share| share.max(0.0));
        Control { term: term.name.clone(), share_of_term, share_of_response }
    };
    let bias = |of: &Control| of.share_of_term * of.share_of_response / (1.0 - of.share_of_term);
    let strongest = controls
        .into_iter()
        .filter(|_| is_affordable)
        .map(control)
        .max_by(|a, b| bias(a).total_cmp(&bias(b)));
    Some((value, strongest))
}
