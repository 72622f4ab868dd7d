//! The parts of a summary that concern absorbed and random effects.

use lineal::results::{Hierarchy, RandomEffects};
use lineal::{Fit, words};

use crate::document::{Block, Cell, Document, Table, fact, number};

/// A factor with more levels than this shows only the lowest and highest of its effects.
const SHOWN_LEVELS: usize = 10;

/// What the equation adds for the groups.
pub(crate) fn pieces(fit: &Fit) -> impl Iterator<Item = String> {
    let absorbed = fit.absorption.iter().flat_map(|of| &of.absorbed);
    let slopes = absorbed
        .clone()
        .flat_map(|of| of.slopes.iter().map(|slope| format!("slope of {} × {slope}", of.factor)));
    let absorbed = absorbed.map(|of| &of.factor);
    let random = fit.hierarchy.iter().flat_map(|of| &of.random_effects).map(|of| &of.group);
    absorbed.chain(random).map(|factor| format!("effect of {factor}")).chain(slopes)
}

pub(crate) fn facts(fit: &Fit) -> impl Iterator<Item = String> {
    let within = fit.absorption.iter().map(|of| ("within R²", of.r_squared_within, 4));
    let shares = fit.hierarchy.iter().flat_map(|of| {
        [
            ("intraclass correlation", Some(of.icc), 4),
            ("marginal R²", of.r_squared_marginal, 4),
            ("conditional R²", of.r_squared_conditional, 4),
            ("REML criterion", of.reml_criterion, 7),
        ]
    });
    within.chain(shares).filter_map(fact)
}

pub(crate) fn setting(fit: &Fit) -> Option<String> {
    let Some(absorption) = &fit.absorption else {
        let by = fit.hierarchy.as_ref()?.reml_criterion.map_or("maximum likelihood", |_| "REML");
        return Some(format!("Fitted by {by}."));
    };
    let factors = absorption.absorbed.iter();
    let factors = factors.map(|of| {
        let slopes = (!of.slopes.is_empty())
            .then(|| format!(", each with a slope on {}", words::list(of.slopes.iter().cloned())));
        format!(
            "{} ({}{})",
            of.factor,
            words::counted(of.levels, "level"),
            slopes.unwrap_or_default()
        )
    });
    Some(format!("Absorbed: {}.", factors.collect::<Vec<_>>().join(", ")))
}

/// The variance components, then each factor's effects.
pub(crate) fn tables(document: &mut Document, fit: &Fit) {
    let Some(hierarchy) = &fit.hierarchy else { return };
    document.push(Block::Table(components(hierarchy, fit.sigma)));
    hierarchy.random_effects.iter().for_each(|of| document.push(Block::Table(effects(of))));
}

fn components(hierarchy: &Hierarchy, sigma: Option<f64>) -> Table {
    let mut table =
        Table::new(["varies by", "levels", "term", "variance", "std. dev.", "correlations"], []);
    let blank = || Cell::text("");
    for RandomEffects { group, components, effects, .. } in &hierarchy.random_effects {
        for (index, component) in components.iter().enumerate() {
            let correlations = component.correlations.iter().map(|&value| number(value, 3));
            let has_any = component.correlations.iter().any(Option::is_some);
            table.rows.push(vec![
                if index == 0 { Cell::text(group) } else { blank() },
                if index == 0 { Cell::count(effects.len() as u64) } else { blank() },
                Cell::text(&component.term),
                Cell::number(component.variance, 5),
                Cell::number(component.std_dev, 5),
                Cell::text(correlations.filter(|_| has_any).collect::<Vec<_>>().join(" ")),
            ]);
        }
    }
    let (variance, sigma) = (Cell::number(sigma.map(|of| of * of), 5), Cell::number(sigma, 5));
    table.rows.push(vec![Cell::text("residual"), blank(), blank(), variance, sigma, blank()]);
    if table.rows.iter().all(|row| row[5].shown().is_empty()) {
        table.header.pop();
        table.rows.iter_mut().for_each(|row| row.truncate(5));
    }
    table
}

fn effects(of: &RandomEffects) -> Table {
    let mut ranked: Vec<_> = of.effects.iter().collect();
    let hidden = ranked.len().saturating_sub(SHOWN_LEVELS);
    if hidden > 1 {
        let first = |effect: &lineal::results::GroupEffect| {
            effect.estimates.first().copied().unwrap_or(0.0)
        };
        ranked.sort_by(|a, b| first(a).total_cmp(&first(b)));
        ranked.drain(SHOWN_LEVELS / 2..SHOWN_LEVELS / 2 + hidden);
    }
    let rows = ranked.into_iter().map(|effect| {
        let estimates = effect.estimates.iter().map(|&estimate| Cell::number(estimate, 4));
        [Cell::text(&effect.level)].into_iter().chain(estimates).collect()
    });
    let terms = of.components.iter().map(|component| component.term.clone());
    let mut table = Table::new([format!("effect of {}", of.group)].into_iter().chain(terms), rows);
    if hidden > 1 {
        let mut gap = vec![Cell::text(""); table.header.len()];
        gap[0] = Cell::text(format!("({} more)", words::count(hidden as u64)));
        table.rows.insert(SHOWN_LEVELS / 2, gap);
    }
    table
}
