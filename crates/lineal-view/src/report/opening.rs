//! The first screen: what was found, what kind of model found it, and how well that fits.

use lineal::picture::{Evidence, Finding};
use lineal::results::{FitMethod, RandomEffects};
use lineal::{Fit, NoteKind, Tuned, words};

use super::finding::Teller;
use crate::document::{percent, share};
use crate::units::about;

/// On noise, the best of a path of penalties reaches about this validated R², over the rows' count.
const LUCKY_SHARE: f64 = 8.0;

/// Whether a descent ran out of steps. Boosting, and steps chosen by validation, stop early by design.
fn is_unfinished(fit: &Fit) -> bool {
    fit.method == FitMethod::Descent && fit.is_shrunken() && fit.options().steps != Some(Tuned::Cv)
}

/// The R² on rows that were not fitted, with their number.
fn validated(fit: &Fit) -> Option<(f64, u64)> {
    let holdout = fit.holdout.as_ref().and_then(|of| Some((of.r_squared?, of.n)));
    holdout.or_else(|| Some((fit.cv.as_ref()?.r_squared?, fit.n)))
}

impl<'a> Teller<'a> {
    /// Why nothing that this fit says of its variables is a finding, as a headline and a paragraph.
    pub fn disclaimer(&self) -> Option<(String, String)> {
        let fit = self.fit;
        if let Some(run) = fit.iterations.as_ref().filter(|_| is_unfinished(fit)) {
            let steps = words::counted(run.steps, "step");
            return Some((
                format!("This fit of {} is unfinished", fit.response),
                format!(
                    "Gradient descent stopped after {steps}, short of least squares. Its slopes show where it had got to, and even their signs may be wrong. Give it more steps, or leave out the rate and the steps."
                ),
            ));
        }
        let is_noise = validated(fit)
            .is_some_and(|(share, rows)| share < (LUCKY_SHARE / rows as f64).min(0.3));
        (fit.is_shrunken() && is_noise).then(|| (
            format!("These rows show no clear link between {} and its predictors", fit.response),
            "The model predicts other rows no better than chance would allow, so any terms that it keeps may be noise.".to_owned(),
        ))
    }

    /// The findings that the first screen may state.
    pub fn leading(&self) -> impl Iterator<Item = (usize, &'a Finding)> {
        let is_stated = |finding: &Finding| {
            finding.evidence <= Evidence::Untested || self.group_slopes(finding).is_some()
        };
        let is_allowed = self.disclaimer().is_none();
        self.findings
            .variables
            .iter()
            .enumerate()
            .filter(move |(_, finding)| is_allowed && is_stated(finding))
    }

    pub fn headline(&self) -> String {
        let (fit, all) = (self.fit, &self.findings.variables);
        let response = self
            .findings
            .logarithm
            .as_ref()
            .filter(|_| fit.generalized.is_none())
            .map_or(&fit.response, |of| &of.0);
        let is_joint = self.is_clear(fit.f_statistic);
        let headline = match self.leading().next().map(|(_, finding)| finding) {
            _ if let Some((headline, _)) = self.disclaimer() => headline,
            _ if let Some(event) = &self.findings.event => self.event(event).0,
            Some(first)
                if first.evidence == Evidence::Separates
                    && all.get(1).is_none_or(|next| next.evidence != first.evidence) =>
            {
                format!(
                    "{} separates the outcomes of {response} perfectly in some rows",
                    first.variable
                )
            }
            Some(first) if first.evidence == Evidence::Separates => format!(
                "Some variables together separate the outcomes of {response} perfectly in some rows"
            ),
            Some(first)
                if let Some((group, [low, high])) = self.group_slopes(first)
                    && (first.evidence > Evidence::Untested || low * high < 0.0) =>
            {
                match first.evidence {
                    Evidence::Clear => {
                        format!("On average {}, but that differs by {group}", self.claim(first))
                    }
                    _ => format!(
                        "The link between {response} and {} differs by {group}",
                        first.variable
                    ),
                }
            }
            Some(first) if fit.is_shrunken() && validated(fit).is_none() => {
                format!("In this shrunken fit, {}", self.claim(first))
            }
            Some(first) => self.scope(first) + &self.claim(first),
            None if fit.is_separated() => {
                format!("The predictors tell {response} perfectly in some rows")
            }
            None if all.is_empty() && fit.quantile.is_some() => format!("A quantile of {response}"),
            None if all.is_empty() && fit.coefficients.len() < 2 => {
                format!("The average of {response}")
            }
            None if all.iter().all(|of| of.evidence == Evidence::Unmeasured) => {
                format!("These rows cannot measure the link between {response} and its predictors")
            }
            None if is_joint => format!(
                "{response} goes with its predictors together, but with no one of them clearly"
            ),
            None => format!("These rows show no clear link between {response} and its predictors"),
        };
        self.opened(headline)
    }

    /// What the findings compare, to stand before them.
    pub fn preamble(&self) -> String {
        let (fit, is_several) = (self.fit, self.findings.variables.len() > 1);
        let groups = words::list(self.absorbed());
        let compared = match (groups.is_empty(), is_several) {
            _ if self.findings.event.is_some() => {
                "Each effect is a difference from the base period. ".to_owned()
            }
            (false, true) => format!(
                "Each figure compares rows within {groups} that are alike in the other variables. "
            ),
            (false, false) => format!(
                "This compares rows within {groups}. Across all the rows the link may differ, even in sign. "
            ),
            (true, true) => {
                "Each figure compares rows that are alike in the other variables. ".to_owned()
            }
            (true, false) => String::new(),
        };
        let doubt = match &fit.standard_errors {
            _ if fit.is_shrunken() => "The estimates are shrunken, which helps prediction but biases each one, so they have no intervals.".to_owned(),
            Some(_) => format!("Ranges are {}% intervals.", percent(fit)),
            None => String::new(),
        };
        let points = if self.units.unit().contains("points") {
            " Points are percentage points."
        } else {
            ""
        };
        let cause = match &fit.instruments {
            Some(_) => {
                "The instrumented effects are causal only if the instruments act through them alone."
            }
            None => "These are patterns, which do not by themselves show cause.",
        };
        format!("{compared}{doubt}{points} {cause}").trim().to_owned()
    }

    /// The notes without which the findings could mislead.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        use NoteKind::*;
        let kinds = [
            Subset,
            RowsDropped,
            WeakInstruments,
            FewClusters,
            OneCluster,
            LevelIsCluster,
            TooFewRows,
            NoResidualDf,
            Overdispersed,
        ];
        let errors = self.fit.standard_errors.iter().filter(|errors| errors.kind.is_robust());
        let notes = self.fit.notes.iter().filter(move |note| kinds.contains(&note.kind));
        errors
            .map(|errors| format!("Standard errors: {}.", errors.description))
            .chain(notes.map(|note| note.message.to_string()))
    }

    /// How much of the response the model accounts for.
    pub fn quality(&self) -> Option<String> {
        let (fit, name) = (self.fit, &self.fit.response);
        if let Some(model) = &fit.generalized {
            let with = if fit.absorption.is_some() { ", with its absorbed effects," } else { "" };
            return Some(format!(
                "The model{with} accounts for {} of the deviance, its measure of misfit.",
                share(model.deviance_explained?)
            ));
        }
        // With weights it is no typical row's.
        let miss =
            fit.rmse.filter(|&rmse| rmse > 0.0 && fit.options().weights.is_none()).map(|rmse| {
                match &self.findings.logarithm {
                    Some((column, _)) => format!(
                        " It typically misses {column} by about {}%.",
                        about(self.units.size(rmse), 2)
                    ),
                    None => format!(" It typically misses by about {}.", about(rmse, 2)),
                }
            });
        let (miss, whole) = (
            miss.unwrap_or_default(),
            fit.r_squared_centered.or(fit.r_squared).filter(|share| *share >= 0.0),
        );
        let beyond = if fit.offset().is_some() { " beyond the offset" } else { "" };
        let text = if let Some(hierarchy) = &fit.hierarchy {
            let groups = |of: &RandomEffects| {
                format!("the {} of {}", words::counted(of.effects.len() as u64, "group"), of.group)
            };
            let (own, all) = hierarchy.r_squared_marginal.zip(hierarchy.r_squared_conditional)?;
            let (own, all, groups) =
                (share(own), share(all), words::list(hierarchy.random_effects.iter().map(groups)));
            format!(
                "The predictors account for {own} of the variation in {name}; with the differences between {groups}, the model accounts for {all}."
            )
        } else if let Some(within) =
            fit.absorption.as_ref().and_then(|of| of.r_squared_within).filter(|share| *share >= 0.0)
        {
            let groups = words::list(self.absorbed());
            format!(
                "The predictors account for {} of the variation in {name} within {groups}.",
                share(within)
            )
        } else if let Some((validated, _)) = validated(fit).filter(|_| fit.is_shrunken()) {
            let own = if validated > 0.0 { share(validated) } else { "none".to_owned() };
            return Some(format!(
                "On rows that it was not fitted to, the model accounts for {own} of the variation."
            ));
        } else if fit.is_shrunken() && !is_unfinished(fit) {
            format!(
                "The model accounts for {} of the variation in {name} in the fitted rows, but has not been validated on others.",
                share(whole?)
            )
        } else {
            let luck = 1.0 - fit.df_residual as f64 / (fit.n as f64 - 1.0);
            let luck = (luck >= 0.1)
                .then(|| format!("; with so many terms, noise would give about {}", share(luck)));
            format!(
                "The model accounts for {} of the variation in {name}{beyond}{}.",
                share(whole?),
                luck.unwrap_or_default()
            )
        };
        Some(text + &miss)
    }
}
