//! The verdicts that differ for a model with absorbed or random effects.
//!
//! Its residuals sum to about zero in each group whatever the errors are, so tests of how they
//! move together would mislead.

use super::judge::two_digits;
use super::{Assumption, Check, Premise, Verdict};
use crate::{Fit, words};

pub(super) fn amend(fit: &Fit, check: &mut Check) {
    if !fit.design.has_groups() {
        return;
    }
    check.classic = None;
    check.assumptions[Premise::Independence as usize] = independence(fit);
    for assumption in &mut check.assumptions {
        if assumption.remedy.as_deref() == Some("--se hc3") {
            assumption.remedy = fit.design.absorbs().then(|| "--se hc1".to_owned());
        }
    }
}

fn independence(fit: &Fit) -> Assumption {
    let name = Premise::Independence;
    if let Some(hierarchy) = &fit.hierarchy {
        let groups = words::names(hierarchy.random_effects.iter().map(|of| &of.group));
        let message = format!(
            "The model lets rows move together by {groups}, with an intraclass correlation of {}.",
            two_digits(hierarchy.icc)
        );
        let verdict = name.verdict(Verdict::NotApplicable, message);
        return Assumption { effect: Some(hierarchy.icc), ..verdict };
    }
    if let Some(errors) = fit.standard_errors.as_ref().filter(|of| !of.clusters.is_empty()) {
        let message = format!(
            "Errors are {}, so rows of one cluster need not be independent.",
            errors.description
        );
        return name.verdict(Verdict::NotApplicable, message);
    }
    let frame = &fit.design.frame;
    let first = &frame.factors[frame.ancestry(fit.design.absorbed.factors[0])[0]].name;
    let message = format!(
        "The effects absorb what a level's rows share, but errors may still carry over between those rows. Clustering by `{first}` would allow for that."
    );
    name.verdict(Verdict::NotTestable, message)
}
