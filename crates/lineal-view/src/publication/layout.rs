//! The table's parts in order, and those that are numbers: estimates, groups' effects and figures of fit.

use lineal::source::Levels;
use lineal::{Coefficient, Fit, NoteKind};

use super::decimals::{Decimals, USUAL_DECIMALS, fixed};
use super::references::References;
use super::{Labels, Row, TableOptions};
use crate::align;
use crate::document::{Block, Cell, Document, Table};

const STARS: [f64; 3] = [0.05, 0.01, 0.001];
const HELD: &str = "(held)";

pub(super) struct Layout<'a> {
    pub fits: &'a [&'a Fit],
    pub labels: &'a Labels<'a>,
    /// For each model.
    decimals: Vec<Decimals>,
    /// Those of the figures of fit, which are of no use with fewer than two.
    fit_decimals: usize,
}

pub(super) fn document(
    fits: &[&Fit],
    rows: &[Row<'_>],
    labels: &Labels<'_>,
    options: &TableOptions,
) -> Document {
    let decimals = Vec::from_iter((0..fits.len()).map(|model| {
        let sizes = Vec::from_iter(rows.iter().filter_map(|row| size(row.coefficients[model]?)));
        options.digits.map_or_else(|| Decimals::of_column(&sizes), Decimals::Exactly)
    }));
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
    let shows =
        |text: &str| estimates.iter().flat_map(|row| &row[1..]).any(|of| of.shown() == text);
    let (is_withheld, is_bounded) = (shows("-") || shows("(-)"), shows(HELD));
    let (models, effects) = (layout.models(), layout.effects());
    let fitting = [layout.settings(), layout.errors(), layout.quality()].concat();
    let mut parts = vec![models.clone(), estimates, effects.clone(), fitting.clone()];
    parts.retain(|part| !part.is_empty());
    let numbers = || (1..=fits.len()).map(|position| format!("({position})"));

    let mut document = Document::default();
    let header = [String::new()].into_iter().chain(numbers());
    let table = Table::new(header, parts.join(&Table::RULE));
    document.push(Block::Table(Table { is_laid_out: true, ..table }));
    let has_errors = fits.iter().any(|fit| fit.standard_errors.is_some());
    let footnotes = [
        (has_errors, "Standard errors in brackets."),
        (is_withheld, "A dash marks a figure that the data cannot determine."),
        (is_bounded, "A coefficient marked (held) is at its bound of 0, and so has no error."),
        (has_errors && options.stars, "* p < 0.05, ** p < 0.01, *** p < 0.001."),
    ];
    let footnotes = Vec::from_iter(footnotes.iter().filter(|of| of.0).map(|of| of.1));
    if !footnotes.is_empty() {
        document.paragraph(footnotes.join(" "));
    }
    let references = References::new(fits, labels);
    if let Some(sentence) = references.sentence() {
        document.paragraph(sentence);
    }
    let named = |(number, fit): (String, &&Fit)| {
        let group = fit.group.as_ref().map_or(String::new(), |group| format!(", {group}"));
        format!("{number} {}{group}", labels.variable(&fit.response))
    };
    let header = ["term".to_owned()].into_iter().chain(numbers().zip(fits).map(named));
    let rows = [data, effects, models, references.rows(), fitting].concat();
    document.data = Some(Table::new(header, rows));
    document
}

/// What sets the decimals of a coefficient and its error.
fn size(of: &Coefficient) -> Option<f64> {
    of.std_error.filter(|&error| error > 0.0).or(of.estimate)
}

/// Whether it lacks an error because its bound holds it at zero.
fn is_held(of: &Coefficient, fit: &Fit) -> bool {
    (of.estimate, of.std_error) == (Some(0.0), None)
        && fit.notes.iter().any(|note| note.kind == NoteKind::AtBound)
}

/// A row, unless no model has anything for it.
fn filled(name: &str, cells: Vec<Option<Cell>>) -> Option<Vec<Cell>> {
    cells.iter().any(Option::is_some).then(|| Cell::row(name, cells))
}

impl Layout<'_> {
    pub fn row(&self, name: &str, cell: impl Fn(&Fit) -> Option<Cell>) -> Option<Vec<Cell>> {
        filled(name, self.fits.iter().map(|fit| cell(fit)).collect())
    }

    pub fn texts(&self, name: &str, text: impl Fn(&Fit) -> Option<String>) -> Option<Vec<Cell>> {
        self.row(name, |fit| text(fit).map(Cell::text))
    }

    /// The row of a coefficient's estimates, and that of their errors.
    fn estimates(&self, row: &Row<'_>, has_stars: bool) -> [Vec<Cell>; 2] {
        let estimate = |model: usize| {
            let of = row.coefficients[model]?;
            let is_under = |&&level: &&f64| has_stars && of.p_value.is_some_and(|p| p < level);
            let stars = "*".repeat(STARS.iter().filter(is_under).count());
            let plain = self.decimals[model].cell(of.estimate, size(of));
            Some(Cell::Number(of.estimate, format!("{}{stars}", plain.shown())))
        };
        let error = |model: usize| {
            let (of, fit) = (row.coefficients[model]?, self.fits[model]);
            if is_held(of, fit) {
                return Some(Cell::Number(None, HELD.to_owned()));
            }
            let plain = self.decimals[model].cell(of.std_error, size(of));
            (of.estimate.is_some() && fit.standard_errors.is_some())
                .then(|| Cell::Number(of.std_error, format!("({})", plain.shown())))
        };
        let models = 0..self.fits.len();
        [Cell::row(&row.label, models.clone().map(estimate)), Cell::row("", models.map(error))]
    }

    fn spread(&self, name: &str, value: impl Fn(&Fit) -> Option<f64>) -> Option<Vec<Cell>> {
        let cell = |(fit, decimals): (&&Fit, &Decimals)| {
            value(fit).map(|spread| decimals.cell(Some(spread), Some(spread)))
        };
        filled(name, self.fits.iter().zip(&self.decimals).map(cell).collect())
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
            self.row("Hold-out n", |fit| Some(Cell::count(fit.holdout.as_ref()?.n))),
            self.figure("Hold-out R²", |fit| fit.holdout.as_ref()?.r_squared),
            self.figure("First-stage F", |fit| match &fit.instruments.as_ref()?.first_stage[..] {
                [only] => Some(only.f?.value),
                _ => None,
            }),
        ];
        rows.into_iter().flatten().collect()
    }
}
