//! Collinearity: aliased columns, and variance inflation factors.

use super::judge::two_digits;
use super::{Assumption, Premise, Verdict, Vif};
use crate::base::{RIDGE, Result, finite, words};
use crate::design::{CONSTANT, Design, Expr, Term};
use crate::fit::{Fit, relation};
use crate::formula::Formula;
use crate::moments::{Alias, Basis, Measured, Moments};

/// A factor of this much is worth a word on precision.
const NOTABLE: f64 = 5.0;
/// From this on, the term may be beyond telling from the others.
const SEVERE: f64 = 100.0;
/// An estimate of so many standard errors is well told from the others, whatever its factor.
const PRECISE: f64 = 10.0;
/// How much factorising the terms of several columns may cost, in columns cubed.
const BUDGET: f64 = 2e9;

/// A generalised model gives its `information`: the same columns' moments, weighted as its fit weighs them.
pub(super) fn judge(
    fit: &Fit,
    measured: &Measured,
    information: Option<&Moments>,
) -> Result<(Assumption, Vec<Vif>)> {
    let design = &measured.design;
    // In `post * treat | id + period` the effects are meant to take the place of `post` and `treat`.
    let is_by_design = |alias: &Alias| {
        let term = &design.terms[design.columns[alias.column].term];
        design.absorbs() && alias.relation.is_empty() && !design.columns_above(term).is_empty()
    };
    let (absorbed, aliases): (Vec<_>, Vec<_>) =
        measured.basis().aliases.into_iter().partition(is_by_design);
    let factors = inflation(measured, information);
    // Per column, so that terms of different widths compare.
    let each = factors
        .iter()
        .filter_map(|factor| Some((&factor.term, factor.vif?.powf(1.0 / factor.df as f64))));
    let worst = each.max_by(|a, b| a.1.total_cmp(&b.1));
    let is_precise = |term: &str| {
        fit.coefficient(term).and_then(|of| of.statistic).is_some_and(|t| t.abs() >= PRECISE)
    };
    let mut found = match (aliases.first(), worst) {
        (Some(_), _) if fit.penalty.is_some() => Premise::NoCollinearity.verdict(
            Verdict::Handled,
            "Some columns are combinations of others, and the penalty shares their effect out.",
        ),
        (None, _) if !absorbed.is_empty() => {
            let names =
                words::names(absorbed.iter().map(|alias| &design.columns[alias.column].name));
            let message = format!(
                "The effects take the place of {names}, as they are meant to. No other column is a combination of others."
            );
            Premise::NoCollinearity.verdict(Verdict::Ok, message)
        }
        // What sets the term apart from the others is worth so few rows.
        (None, Some((term, vif)))
            if vif >= SEVERE
                && (fit.n as f64) < 10.0 * vif
                && !fit.is_shrunken()
                && !is_precise(term) =>
        {
            let ridge = if design.has_groups() {
                String::new()
            } else {
                format!("; to predict, try {}", RIDGE.is("cv"))
            };
            let message = format!(
                "The other terms all but determine `{term}`, so its standard error is {} times wider, and these rows cannot tell their effects apart. Predictions for similar rows suffer less. To read the coefficients, drop or combine the terms with the largest VIFs{ridge}.",
                two_digits(vif.sqrt())
            );
            Premise::NoCollinearity.verdict(Verdict::Inconclusive, message)
        }
        (Some(alias), _) => {
            let more =
                format!(", with {}", words::counted(aliases.len() as u64 - 1, "more column"));
            let (name, more) =
                (&design.columns[alias.column].name, if aliases.len() > 1 { &*more } else { "" });
            let message = format!("`{name}` was left out{more}: {}.", relation(design, alias));
            let is_aliased = |column| aliases.iter().any(|alias| alias.column == column);
            let is_gone = |of: &&Term| !of.columns.is_empty() && of.columns.clone().all(is_aliased);
            let dropped = design.predictor_terms().filter(is_gone);
            let removal: String =
                dropped.map(|term| format!(" - {}", design.typed(term))).collect();
            let remedy = fit.formula.parse::<Formula>()?.extended(&removal);
            let remedy = (!removal.is_empty()).then(|| remedy.into());
            Assumption { remedy, ..Premise::NoCollinearity.verdict(Verdict::Fail, message) }
        }
        (None, Some((term, vif))) if vif >= NOTABLE && !fit.is_shrunken() => {
            let widening = two_digits(vif.sqrt());
            let effects =
                if design.absorbs() { ", with the absorbed effects among them" } else { "" };
            let message = format!(
                "No column is a combination of others, though `{term}` comes close{effects}: its standard error is {widening} times wider for it."
            );
            Premise::NoCollinearity.verdict(Verdict::Ok, message)
        }
        _ => Premise::NoCollinearity.verdict(Verdict::Ok, "No column is a combination of others."),
    };
    found.effect = worst.map(|(_, vif)| vif);
    Ok((found, factors))
}

/// The names of the source's columns that a term is made from.
fn sources<'a>(design: &'a Design, term: &'a Term) -> Vec<&'a str> {
    let inputs = (term.numbers.first().into_iter())
        .flat_map(|&number| design.frame.numbers[number].expr.inputs())
        .map(|input| design.frame.inputs[input].name.as_str());
    let factors = term.parts.iter().filter_map(|part| part.coding.factor());
    let factors = factors.map(|factor| design.frame.factors[factor].name.as_str());
    let mut sources: Vec<&str> = inputs.chain(factors).collect();
    sources.dedup();
    sources
}

/// How much of a term the unrelated terms explain, beyond what its own lower-order terms do.
/// Its powers and products are left out, so that the result does not depend on centring.
fn inflation(measured: &Measured, information: Option<&Moments>) -> Vec<Vif> {
    let (design, moments) = (&measured.design, information.unwrap_or(&measured.moments));
    let whole = match design.intercept && information.is_none() {
        true => measured.basis(),
        false => Basis::new(moments, 0..design.predictors().end),
    };
    let (errors, mut is_kept) = (whole.unit_errors(), vec![false; design.columns.len()]);
    whole.columns().for_each(|column| is_kept[column] = true);
    let terms: Vec<(&Term, Vec<&str>)> =
        design.predictor_terms().map(|term| (term, sources(design, term))).collect();
    let kept =
        |term: &Term| term.columns.clone().filter(|&column| is_kept[column]).collect::<Vec<_>>();
    let is_compound = |index: usize| {
        let (term, sources) = &terms[index];
        let is_power =
            |&number: &usize| matches!(design.frame.numbers[number].expr, Expr::Power(..));
        sources.len() > 1 || term.numbers.first().is_some_and(is_power)
    };
    let holds = |high: usize, low: usize| terms[low].1.iter().all(|of| terms[high].1.contains(of));
    let is_above = |high: usize, low: usize| high > low && is_compound(high) && holds(high, low);
    let size = |chosen: &dyn Fn(usize) -> bool| {
        let columns =
            (0..terms.len()).filter(|&index| chosen(index)).flat_map(|index| kept(terms[index].0));
        Basis::new(moments, columns.chain([CONSTANT])).log_determinant()
    };
    let (border, mut spent) =
        (whole.columns().filter(|&column| moments.block_start(column).is_none()).count(), 0.0);
    let cost = (whole.rank() * border * border) as f64;
    let mut factor = |index: usize| {
        let related = |other: usize| is_above(other, index) || is_above(index, other);
        match kept(terms[index].0)[..] {
            [] => None,
            [column] if !(0..terms.len()).any(related) => {
                finite((errors[column] * moments.centered_length(column).value()).powi(2))
            }
            _ if spent > BUDGET || cost > 4.0 * BUDGET => None,
            _ => {
                spent += cost;
                let left_by = |given: &dyn Fn(usize) -> bool| {
                    size(&|other| other == index || given(other))
                        - size(&|other| other != index && given(other))
                };
                let by_lower = left_by(&|other| is_above(index, other));
                finite((by_lower - left_by(&|other| !is_above(other, index))).exp())
            }
        }
    };
    // Absorbed effects explain part of a column too.
    let absorbed = |&column: &usize| {
        let whole = design.absorbed.before.get(column);
        whole.map_or(1.0, |(_, whole)| (whole / moments.length(column)).powi(2))
    };
    let vif = |(index, (term, _)): (usize, &(&Term, _))| {
        let by_effects = kept(term).iter().map(absorbed).product::<f64>();
        let vif = factor(index).and_then(|vif| finite(vif * by_effects));
        Vif { term: term.name.clone(), df: kept(term).len(), vif }
    };
    terms.iter().enumerate().map(vif).collect()
}
