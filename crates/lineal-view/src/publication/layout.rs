//! The table's parts: what each model is, its estimates, its groups' effects, and how it was fitted and fits.

use lineal::results::ErrorsKind;
use lineal::source::Levels;
use lineal::{Coefficient, Family, Fit, Link, ResistantLoss};

use super::{Labels, MOST_DECIMALS, Row, TableOptions};
use crate::align;
use crate::document::{Block, Cell, Document, Table, number};

const USUAL_DECIMALS: usize = 3;
const STARS: [f64; 3] = [0.05, 0.01, 0.001];

struct Layout<'a> {
    fits: &'a [&'a Fit],
    labels: &'a Labels<'a>,
    decimals: usize,
    /// Those of the figures of fit, which are of no use with fewer than two.
    fit_decimals: usize,
}

pub(super) fn document(
    fits: &[&Fit],
    rows: &[Row<'_>],
    labels: &Labels<'_>,
    options: &TableOptions,
) -> Document {
    let shown = || rows.iter().flat_map(|row| row.coefficients.iter().flatten().copied());
    let decimals = options.digits.unwrap_or_else(|| enough_decimals(shown()));
    let fit_decimals = options.digits.unwrap_or(USUAL_DECIMALS).max(2);
    let layout = Layout { fits, labels, decimals, fit_decimals };
    let (mut estimates, mut data) = (Vec::new(), Vec::new());
    for row in rows {
        let [values, mut errors] = layout.estimates(row, options.stars);
        let has_errors = errors.iter().any(|cell| !cell.shown().is_empty());
        estimates.extend([values.clone()].into_iter().chain(has_errors.then(|| errors.clone())));
        errors[0] = Cell::text(format!("{} std_error", row.label));
        data.extend([values, errors]);
    }
    let is_withheld = estimates
        .iter()
        .flat_map(|row| &row[1..])
        .any(|cell| matches!(cell, Cell::Number(None, text) if !text.is_empty()));
    let (effects, quality) = (layout.effects(), layout.quality());
    let mut parts = vec![
        layout.models(),
        estimates,
        effects.clone(),
        [layout.errors(), quality.clone()].concat(),
    ];
    parts.retain(|part| !part.is_empty());
    let numbers = || (1..=fits.len()).map(|position| format!("({position})"));

    let mut document = Document::default();
    let header = [String::new()].into_iter().chain(numbers());
    document.push(Block::Table(Table::new(header, parts.join(&Table::RULE))));
    let has_errors = fits.iter().any(|fit| fit.standard_errors.is_some());
    let footnotes = [
        (has_errors, "Standard errors in brackets."),
        (is_withheld, "A dash marks a figure that the data cannot determine."),
        (has_errors && options.stars, "* p < 0.05, ** p < 0.01, *** p < 0.001."),
    ];
    let footnotes = Vec::from_iter(footnotes.iter().filter(|of| of.0).map(|of| of.1));
    if !footnotes.is_empty() {
        document.paragraph(footnotes.join(" "));
    }
    let named = |(number, fit): (String, &&Fit)| {
        let group = fit.group.as_ref().map_or(String::new(), |group| format!(", {group}"));
        format!("{number} {}{group}", labels.variable(&fit.response))
    };
    let header = ["term".to_owned()].into_iter().chain(numbers().zip(fits).map(named));
    document.data = Some(Table::new(header, [data, effects, quality].concat()));
    document
}

/// For two digits of the smallest error, or of the smallest estimate that has none.
fn enough_decimals<'a>(shown: impl Iterator<Item = &'a Coefficient>) -> usize {
    let sizes = shown.filter_map(|of| of.std_error.or(of.estimate)).map(f64::abs);
    let least = sizes.filter(|&size| size > 0.0).fold(1.0, f64::min);
    ((1.0 - least.log10().floor()) as usize).clamp(USUAL_DECIMALS, MOST_DECIMALS)
}

fn fixed(value: Option<f64>, decimals: usize) -> Cell {
    let text = match value.map(|value| (value, format!("{value:.decimals$}"))) {
        Some((value, text)) if text.parse() == Ok(0.0) => format!("{:.decimals$}", value.abs()),
        Some((value, text)) if value.abs() < 1e15 => text,
        _ => number(value, 4),
    };
    Cell::Number(value, text)
}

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
    /// A row, unless no model has anything for it.
    fn row(&self, name: &str, cell: impl Fn(&Fit) -> Option<Cell>) -> Option<Vec<Cell>> {
        let cells = Vec::from_iter(self.fits.iter().map(|fit| cell(fit)));
        cells.iter().any(Option::is_some).then(|| Cell::row(name, cells))
    }

    fn texts(&self, name: &str, text: impl Fn(&Fit) -> Option<String>) -> Option<Vec<Cell>> {
        self.row(name, |fit| text(fit).map(Cell::text))
    }

    fn models(&self) -> Vec<Vec<Cell>> {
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

    /// The row of a coefficient's estimates, and that of their errors.
    fn estimates(&self, row: &Row<'_>, has_stars: bool) -> [Vec<Cell>; 2] {
        let estimate = |of: &Coefficient| {
            let is_under = |&&level: &&f64| has_stars && of.p_value.is_some_and(|p| p < level);
            let stars = "*".repeat(STARS.iter().filter(is_under).count());
            Cell::Number(
                of.estimate,
                format!("{}{stars}", fixed(of.estimate, self.decimals).shown()),
            )
        };
        let error = |(of, fit): (&Option<&Coefficient>, &&Fit)| {
            let error =
                of.filter(|of| of.estimate.is_some() && fit.standard_errors.is_some())?.std_error;
            Some(Cell::Number(error, format!("({})", fixed(error, self.decimals).shown())))
        };
        [
            Cell::row(&row.label, row.coefficients.iter().map(|of| of.map(estimate))),
            Cell::row("", row.coefficients.iter().zip(self.fits).map(error)),
        ]
    }

    fn spread(&self, name: &str, value: impl Fn(&Fit) -> Option<f64>) -> Option<Vec<Cell>> {
        self.row(name, |fit| Some(fixed(Some(value(fit)?), self.decimals)))
    }

    fn figure(&self, name: &str, value: impl Fn(&Fit) -> Option<f64>) -> Option<Vec<Cell>> {
        self.row(name, |fit| Some(fixed(Some(value(fit)?), self.fit_decimals)))
    }

    fn effects(&self) -> Vec<Vec<Cell>> {
        let models = Vec::from_iter(self.fits.iter().map(|fit| fit.summary()));
        let absorbed = align::absorbed(&models, |name| self.labels.variable(name)).into_iter();
        let counts = |(name, levels): (String, Vec<Option<u64>>)| {
            Cell::row(&name, levels.into_iter().map(|count| count.map(Cell::count)))
        };
        let mut rows = Vec::from_iter(absorbed.map(counts));
        fn random(fit: &Fit) -> impl Iterator<Item = &lineal::results::RandomEffects> {
            fit.hierarchy.iter().flat_map(|of| &of.random_effects)
        }
        let all = || self.fits.iter().flat_map(|fit| random(fit));
        for group in Levels::from_iter(all().map(|of| &of.group)).names() {
            let name = self.labels.variable(group);
            rows.extend(self.row(&format!("{name} (random levels)"), |fit| {
                Some(Cell::count(random(fit).find(|of| of.group == group)?.effects.len() as u64))
            }));
            for term in
                Levels::from_iter(all().flat_map(|of| &of.components).map(|of| &of.term)).names()
            {
                let name = format!("SD of {} by {name}", self.labels.variable(term));
                rows.extend(self.spread(&name, |fit| {
                    let mut own =
                        random(fit).filter(|of| of.group == group).flat_map(|of| &of.components);
                    Some(own.find(|of| of.term == term)?.std_dev)
                }));
            }
        }
        rows.extend(self.spread("Residual SD", |fit| fit.hierarchy.as_ref().and(fit.sigma)));
        rows
    }

    fn errors(&self) -> Vec<Vec<Cell>> {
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
            self.texts("Offset", |fit| Some(self.labels.variable(fit.offset()?))),
            self.texts("Weights", |fit| {
                Some(self.labels.variable(fit.options().weights.as_ref()?))
            }),
            self.texts("Standard errors", kind),
            self.texts("Clustered by", clusters),
        ];
        rows.into_iter().flatten().collect()
    }

    fn quality(&self) -> Vec<Vec<Cell>> {
        // R² about zero does not belong in one row with R² about the mean.
        let is_centered = |fit: &Fit| fit.r_squared_centered.is_none();
        let rows = [
            self.row("n", |fit| Some(Cell::count(fit.n))),
            self.figure("R²", |fit| fit.r_squared.filter(|_| is_centered(fit))),
            self.figure("Adjusted R²", |fit| fit.adj_r_squared.filter(|_| is_centered(fit))),
            self.figure("Uncentred R²", |fit| fit.r_squared.filter(|_| !is_centered(fit))),
            self.figure("Within R²", |fit| fit.absorption.as_ref()?.r_squared_within),
            self.figure("Marginal R²", |fit| fit.hierarchy.as_ref()?.r_squared_marginal),
            self.figure("Conditional R²", |fit| fit.hierarchy.as_ref()?.r_squared_conditional),
            self.figure("Deviance explained", |fit| fit.generalized.as_ref()?.deviance_explained),
            self.figure("First-stage F", |fit| match &fit.instruments.as_ref()?.first_stage[..] {
                [only] => Some(only.f?.value),
                _ => None,
            }),
        ];
        rows.into_iter().flatten().collect()
    }
}
