//! What coefficients are measured from, which decides whether two may share a row.

use std::collections::HashMap;

use lineal::Fit;
use lineal::results::CoefficientName;
use lineal::source::Levels;

use super::{Labels, Row, squeezed};
use crate::document::Cell;

/// Each part's variable, level and reference level, in an order that the formula's does not affect.
pub(super) type Meaning<'a> = Vec<(String, &'a str, Option<&'a str>)>;

pub(super) fn meaning<'a>(name: &CoefficientName<'a>) -> Meaning<'a> {
    let part = |(&(variable, level), &reference): (&(&str, &'a str), _)| {
        let is_column = name.columns.contains(&variable);
        (if is_column { variable.to_owned() } else { squeezed(variable) }, level, reference)
    };
    let mut parts = Vec::from_iter(name.parts.iter().zip(&name.references).map(part));
    parts.sort_unstable();
    parts
}

/// Brings each term's rows together. Where the models measure a term from different levels, its
/// labels say from which.
pub(super) fn arranged(rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let (mut places, mut terms) = (HashMap::new(), Vec::<Vec<_>>::new());
    for row in rows {
        let parts = meaning(&row.name).into_iter().map(|of| (of.0, of.2));
        let (variables, references): (Vec<_>, Vec<_>) = parts.unzip();
        let place = *places.entry(variables).or_insert(terms.len());
        terms.resize_with(terms.len().max(place + 1), Vec::new);
        terms[place].push((references, row));
    }
    for term in terms.iter_mut().filter(|term| term.iter().any(|of| of.0 != term[0].0)) {
        for (_, row) in term {
            let levels = row.name.parts.iter().zip(&row.name.references);
            let origins = levels.filter(|((_, level), _)| !level.is_empty());
            let origins = Vec::from_iter(origins.map(|(_, of)| of.unwrap_or("zero")));
            row.label += &format!(" (vs {})", origins.join(", "));
        }
    }
    terms.into_iter().flatten().map(|(_, row)| row).collect()
}

/// Each factor, with each model's reference level if it has one.
pub(super) struct References<'a>(Vec<(String, Vec<Option<&'a str>>)>);

impl<'a> References<'a> {
    pub fn new(fits: &[&'a Fit], labels: &Labels<'_>) -> Self {
        let factors: Levels =
            fits.iter().flat_map(|fit| &fit.reference_levels).map(|of| &of.factor).collect();
        let levels = |factor: &str| {
            let level = |&fit: &&'a Fit| {
                Some(&*fit.reference_levels.iter().find(|of| of.factor == factor)?.level)
            };
            (labels.variable(factor), fits.iter().map(level).collect())
        };
        Self(factors.names().map(levels).collect())
    }

    pub fn rows(&self) -> Vec<Vec<Cell>> {
        let row = |(factor, levels): &(String, Vec<Option<&str>>)| {
            let cells = levels.iter().map(|level| level.map(Cell::text));
            Cell::row(&format!("{factor} (reference level)"), cells)
        };
        self.0.iter().map(row).collect()
    }

    pub fn sentence(&self) -> Option<String> {
        let clause = |(factor, levels): &(String, Vec<Option<&str>>)| {
            let distinct: Levels = levels.iter().flatten().collect();
            let placed = |level: &str| {
                let models = (1..).zip(levels).filter(|(_, of)| **of == Some(level));
                let models = Vec::from_iter(models.map(|(number, _)| format!("({number})")));
                match distinct.len() {
                    1 => level.to_owned(),
                    _ => format!("{level} in {}", models.join(" ")),
                }
            };
            format!("{factor} = {}", Vec::from_iter(distinct.names().map(placed)).join(", "))
        };
        let clauses = Vec::from_iter(self.0.iter().map(clause));
        (!clauses.is_empty()).then(|| format!("Reference levels: {}.", clauses.join("; ")))
    }
}
