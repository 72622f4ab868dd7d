//! The verdict on independence for a model with absorbed or random effects.
//!
//! Its residuals sum to about zero in each group whatever the errors are, so tests of how they
//! move together would mislead.

use super::judge::two_digits;
use super::{Assumption, Premise, Verdict};
use crate::base::words;
use crate::estimate::Hierarchy;
use crate::fit::Fit;

pub(super) fn random(fit: &Fit) -> Option<Assumption> {
    let Hierarchy { random_effects, icc, .. } = fit.hierarchy.as_ref()?;
    let message = format!(
        "The model lets rows move together by {}, with an intraclass correlation of {}.",
        words::names(random_effects.iter().map(|of| &of.group)),
        two_digits(*icc)
    );
    let found = Premise::Independence.verdict(Verdict::NotApplicable, message);
    Some(Assumption { effect: Some(*icc), ..found })
}

pub(super) fn absorbed(fit: &Fit) -> Option<Assumption> {
    let (name, &factor) = (Premise::Independence, fit.design.absorbed.factors.first()?);
    if let Some(errors) = fit.standard_errors.as_ref().filter(|of| !of.clusters.is_empty()) {
        let how = &errors.description;
        let message = format!("Errors are {how}, so rows of one cluster need not be independent.");
        return Some(name.verdict(Verdict::NotApplicable, message));
    }
    let frame = &fit.design.frame;
    let first = &frame.factors[frame.ancestry(factor)[0]].name;
    let message = format!(
        "The effects absorb what a level's rows share, but errors may still carry over between those rows. Clustering by `{first}` would allow for that."
    );
    Some(name.untestable(message))
}
