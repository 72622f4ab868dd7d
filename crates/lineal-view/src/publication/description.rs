//! The rows that say what each model is, and how it was fitted.

use lineal::results::ErrorsKind;
use lineal::source::Levels;
use lineal::{Family, Fit, Link, Method, ResistantLoss, words};

use super::layout::Layout;
use crate::document::{Cell, number};

/// What sets a model apart from least squares.
fn kind(fit: &Fit) -> Vec<String> {
    let family = fit.generalized.as_ref().map(|model| match (model.family, model.link) {
        (Family::Binomial, link) => link.to_string(),
        (Family::Poisson, Link::Log) => "Poisson".to_owned(),
        (Family::Quasipoisson, Link::Log) => "quasi-Poisson".to_owned(),
        (Family::Negbin, Link::Log) => "negative binomial".to_owned(),
        (family, link) => format!("{family} ({link})"),
    });
    let names = [
        fit.instruments.as_ref().map(|_| "2SLS"),
        fit.hierarchy.as_ref().map(|of| of.reml_criterion.map_or("mixed (ML)", |_| "mixed (REML)")),
        fit.resistance.as_ref().map(|of| match of.loss {
            ResistantLoss::Huber => "Huber",
            ResistantLoss::Bisquare => "MM",
        }),
        fit.penalty.as_ref().map(|of| match of.l1_ratio {
            0.0 => "ridge",
            1.0 => "lasso",
            _ => "elastic net",
        }),
        match fit.options().method {
            Method::Boost => Some("boosting"),
            Method::Descent => Some("descent"),
            Method::Exact => None,
        },
        fit.is_separated().then_some("separated"),
        fit.iterations.as_ref().filter(|run| !run.converged).map(|_| "stopped early"),
        fit.options().nonnegative.as_ref().map(|_| "bounded"),
    ];
    let quantile = fit.quantile.as_ref().map(|of| format!("quantile {}", of.share));
    family
        .into_iter()
        .chain(quantile)
        .chain(names.into_iter().flatten().map(str::to_owned))
        .collect()
}

impl Layout<'_> {
    pub fn models(&self) -> Vec<Vec<Cell>> {
        let response = |fit: &Fit| {
            let outcome = fit.generalized.as_ref().and_then(|model| model.outcome.as_deref());
            let outcome = outcome.filter(|outcome| !matches!(*outcome, "1" | "true"));
            let response = self.labels.variable(&fit.response);
            Some(outcome.map_or(response.clone(), |outcome| format!("{response} = {outcome}")))
        };
        let is_mixed = self.fits.iter().any(|fit| !kind(fit).is_empty());
        let kind = |fit: &Fit| match kind(fit).join(", ") {
            none if none.is_empty() => is_mixed.then(|| "least squares".to_owned()),
            kind => Some(kind),
        };
        let mut rows = vec![self.texts("Response", response), self.texts("Model", kind)];
        let columns: Levels =
            self.fits.iter().filter_map(|fit| fit.options().by.as_ref()).collect();
        rows.extend(columns.names().map(|by| {
            let group =
                |fit: &Fit| fit.group.clone().filter(|_| fit.options().by.as_deref() == Some(by));
            self.texts(&self.labels.variable(by), group)
        }));
        rows.into_iter().flatten().collect()
    }

    /// The settings that change the estimates.
    pub fn settings(&self) -> Vec<Vec<Cell>> {
        let typed = |name: &str, text: fn(&Fit) -> Option<String>| {
            self.texts(name, |fit| Some(self.labels.variable(&text(fit)?)))
        };
        let given = |name: &str, value: fn(&Fit) -> Option<f64>| {
            self.row(name, |fit| Some(Cell::number(value(fit)?, 4)))
        };
        let rows = [
            typed("Instrumented", |fit| fit.instrumentation().map(|[of, _]| of)),
            typed("Instruments", |fit| fit.instrumentation().map(|[_, by]| by)),
            given("Penalty", |fit| Some(fit.penalty.as_ref()?.strength)),
            given("L1 ratio", |fit| {
                Some(fit.penalty.as_ref()?.l1_ratio).filter(|ratio| ratio.fract() != 0.0)
            }),
            typed("Not penalised", |fit| fit.options().unpenalized.clone()),
            typed("Kept at 0 or more", |fit| {
                let terms = fit.options().nonnegative.as_deref()?;
                Some(if terms.trim() == "." { "every term" } else { terms }.to_owned())
            }),
            self.row("Steps", |fit| Some(Cell::count(fit.iterations.as_ref()?.steps))),
            given("Learning rate", |fit| Some(fit.iterations.as_ref()?.rate)),
            typed("Rows where", |fit| fit.options().r#where.clone()),
            self.texts("Held out", |fit| {
                Some(format!("{}%", number(100.0 * fit.options().holdout?, 4)))
            }),
            typed("Offset", |fit| fit.offset().map(str::to_owned)),
            typed("Weights", |fit| fit.options().weights.clone()),
            typed("Counts", |fit| fit.options().counts.clone()),
        ];
        rows.into_iter().flatten().collect()
    }

    pub fn errors(&self) -> Vec<Vec<Cell>> {
        let kind = |fit: &Fit| {
            let name = fit.standard_errors.as_ref().map_or("none", |errors| match errors.kind {
                ErrorsKind::Classical => "classical",
                ErrorsKind::Satterthwaite => "model",
                ErrorsKind::Hc0 => "HC0",
                ErrorsKind::Hc1 => "HC1",
                ErrorsKind::Hc2 => "HC2",
                ErrorsKind::Hc3 => "HC3",
                ErrorsKind::Hac => "Newey-West",
                ErrorsKind::DriscollKraay => "Driscoll-Kraay",
                ErrorsKind::Cluster => "CR1",
                ErrorsKind::Jackknife => "jackknife",
                _ => &errors.description,
            });
            Some(name.to_owned())
        };
        let clusters = |fit: &Fit| {
            let names = fit.options().cluster.iter().map(|name| self.labels.variable(name));
            Some(Vec::from_iter(names).join(", ")).filter(|names| !names.is_empty())
        };
        let rows = [
            self.texts("Standard errors", kind),
            self.texts("Clustered by", clusters),
            self.row("Clusters", |fit| match &fit.standard_errors.as_ref()?.clusters[..] {
                [] => None,
                &[only] => Some(Cell::count(only)),
                all => Some(Cell::text(
                    Vec::from_iter(all.iter().map(|&of| words::count(of))).join(" and "),
                )),
            }),
        ];
        rows.into_iter().flatten().collect()
    }
}
