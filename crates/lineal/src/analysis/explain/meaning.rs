//! What each coefficient says: which change it is the effect of, where, and in what units.

use serde::Serialize;

use crate::base::finite;
use crate::design::{CONSTANT, Coding, Design, Expr, Part, Term};
use crate::estimate::{FitMethod, ModelKind};
use crate::fit::Fit;
use crate::infer::Coefficient;
use crate::loss::{FamilyLink, Link};

/// How to read one coefficient.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Meaning {
    /// The coefficient.
    pub term: String,
    /// The response, or for a logarithm, what it is the logarithm of.
    pub of: String,
    /// The effect on that: in its units, or in per cent.
    pub effect: Option<f64>,
    /// Its confidence interval.
    pub interval: Option<[f64; 2]>,
    /// Whether the coefficient has an estimate.
    pub is_estimable: bool,
    /// Whether the effect is in per cent.
    pub is_percent: bool,
    /// Whether the effect is a level of the response, not a difference.
    pub is_baseline: bool,
    /// The change that has this effect. `None` for the intercept and for levels.
    pub per: Option<Per>,
    /// The levels that the column belongs to.
    pub levels: Vec<Condition>,
    /// For a level on its own, the reference that it is measured from.
    pub reference: Option<String>,
    /// Whether it comes on top of the effects of its parts.
    pub is_interaction: bool,
    /// Where the effect holds, if interactions make it differ elsewhere.
    pub only_at: Vec<Condition>,
    /// The input that moves other columns along with this one, so that it has no effect of its own.
    pub curve_in: Option<String>,
    /// Why its value is no effect to read out, if it is none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread: Option<Unread>,
}

/// What keeps a coefficient from being read as an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unread {
    /// Its column is one of a basis, such as a spline's, and has no units.
    Basis,
    /// A bound holds it at zero.
    Held,
    /// Separation leaves it no finite estimate.
    Separated,
}

/// A change in a predictor.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Per {
    /// One unit more of this.
    Unit(String),
    /// One per cent more of this.
    Percent(String),
}

/// A variable at a value.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Condition {
    /// The variable.
    pub variable: String,
    /// A level, or `0`.
    pub value: String,
}

pub(super) fn meanings(fit: &Fit) -> Vec<Meaning> {
    let design = &*fit.design;
    let (plain, response) = match fit.kind() {
        ModelKind::Generalized(FamilyLink { link, .. }) => {
            let subject = subject(link, &fit.response, fit.outcome());
            (subject.clone(), link.is_multiplicative().then_some((subject, 1.0)))
        }
        ModelKind::Linear | ModelKind::Mixed => {
            let subject = |name: &str| match fit.quantile.as_ref().map(|of| of.share) {
                Some(0.5) => format!("the median of {name}"),
                Some(share) => format!("the {share} quantile of {name}"),
                None => name.to_owned(),
            };
            let logarithm = logarithm(design, design.responses[0].number);
            (subject(&fit.response), logarithm.map(|(name, base)| (subject(&name), base)))
        }
    };
    let meaning = |(column, coefficient): (usize, &Coefficient)| {
        let term = &design.terms[design.columns[column].term];
        let offset = fit.offset().filter(|_| column == CONSTANT && fit.generalized.is_some());
        let mut levels = levels(design, column);
        levels.extend(
            offset.map(|name| Condition { variable: name.to_owned(), value: "0".to_owned() }),
        );
        let numeric: Vec<&str> = (term.parts.iter())
            .filter(|part| column != CONSTANT && part.coding.factor().is_none())
            .map(|part| part.name.as_str())
            .collect();
        let (per, step) = match logarithm(design, design.columns[column].number) {
            Some((input, base)) => (Some(Per::Percent(input)), 0.01f64.ln_1p() / base),
            None => ((!numeric.is_empty()).then(|| Per::Unit(numeric.join(" × "))), 1.0),
        };
        let contrast = term.parts.iter().find_map(|part| match part.coding {
            Coding::Contrasts(factor) => Some(design.frame.levels(factor).name(0).to_owned()),
            _ => None,
        });
        let is_baseline = column == CONSTANT
            || per.is_none() && contrast.is_none() && !design.intercept && !design.absorbs();
        let effect = |estimate: f64| match response {
            Some((_, base)) if is_baseline => (estimate * base).exp(),
            Some((_, base)) => 100.0 * (estimate * step * base).exp_m1(),
            None => estimate * step,
        };
        let contrasts =
            term.parts.iter().filter(|part| matches!(part.coding, Coding::Contrasts(_)));
        // The columns of `i(period, treat)` stand alone, and are measured from their base.
        let is_indexed = term.parts.iter().all(|part| part.typed.is_some());
        let is_interaction = contrasts.count() + numeric.len() > 1 && !is_indexed;
        let mut separated =
            fit.generalized.iter().flat_map(|of| &of.separation).flat_map(|of| &of.terms);
        let is_learned =
            design.frame.numbers[design.columns[column].number].expr.learned_depth() > 0;
        let unread = match coefficient.estimate {
            None => separated.any(|of| of.term == coefficient.term).then_some(Unread::Separated),
            Some(0.0) if fit.method == FitMethod::Nonnegative => Some(Unread::Held),
            Some(_) => (term.numbers.len() > 1 && is_learned).then_some(Unread::Basis),
        };
        Meaning {
            term: coefficient.term.clone(),
            of: response.as_ref().map_or(&plain, |(input, _)| input).clone(),
            effect: coefficient.estimate.map(effect).and_then(finite),
            interval: (coefficient.conf_low.zip(coefficient.conf_high))
                .map(|(low, high)| [low, high].map(effect))
                .filter(|ends| ends.iter().all(|end| end.is_finite())),
            is_estimable: coefficient.estimate.is_some(),
            is_percent: response.is_some() && !is_baseline,
            is_baseline,
            per,
            levels,
            reference: contrast.filter(|_| !is_interaction),
            is_interaction,
            only_at: only_at(design, term),
            curve_in: curve_in(design, term),
            unread,
        }
    };
    design.predictors().zip(&fit.coefficients).map(meaning).collect()
}

/// What the terms of a generalised model act on, in words.
fn subject(link: Link, response: &str, outcome: Option<&str>) -> String {
    let event = outcome.map_or(response.to_owned(), |is| format!("{response} = {is}"));
    match link {
        Link::Logit => format!("the odds of {event}"),
        Link::Probit => format!("the probit of {event}"),
        Link::Inverse => format!("1 / the mean of {event}"),
        Link::Identity | Link::Log => format!("the mean of {event}"),
    }
}

/// If a number is a logarithm, what it is the logarithm of, and the natural logarithm of the base.
fn logarithm(design: &Design, number: usize) -> Option<(String, f64)> {
    let number = &design.frame.numbers[number];
    let Expr::Apply(function, inner) = &number.expr else { return None };
    let base = function.ln_base()?;
    let of = match **inner {
        Expr::Input(input) => &design.frame.inputs[input].name,
        _ => number.name.strip_prefix("log")?.split_once('(')?.1.strip_suffix(')')?,
    };
    Some((of.to_owned(), base))
}

fn levels(design: &Design, column: usize) -> Vec<Condition> {
    let level = |(part, own): (&Part, usize)| {
        let code = own + usize::from(matches!(part.coding, Coding::Contrasts(_)));
        let value = design.frame.levels(part.coding.factor()?).name(code as u32).to_owned();
        Some(Condition { variable: part.name.clone(), value })
    };
    design.parts_of(column).filter_map(level).collect()
}

/// Where the interactions that hold a term vanish.
fn only_at(design: &Design, term: &Term) -> Vec<Condition> {
    let mut conditions = Vec::new();
    let holders = design.predictor_terms().filter(|other| other.contains(term));
    for part in holders.flat_map(|other| &other.parts).filter(|part| !term.has_part(part)) {
        let value = part.coding.factor().map_or("0", |factor| design.frame.levels(factor).name(0));
        let condition = Condition { variable: part.name.clone(), value: value.to_owned() };
        if !conditions.contains(&condition) {
            conditions.push(condition);
        }
    }
    conditions
}

/// An input that a term shares with another of its own columns, or with a different function.
fn curve_in(design: &Design, term: &Term) -> Option<String> {
    let inputs = |term: &Term| -> Vec<usize> {
        term.numbers.iter().flat_map(|&number| design.frame.numbers[number].expr.inputs()).collect()
    };
    let own = inputs(term);
    let shares_a_part = |other: &Term| {
        other.parts.iter().any(|part| part.coding.factor().is_none() && term.has_part(part))
    };
    let others = design.predictor_terms().filter(|other| !shares_a_part(other));
    let shared = match term.numbers.len() {
        1 => others.flat_map(inputs).find(|input| own.contains(input)),
        _ => own.first().copied(),
    };
    Some(design.frame.inputs[shared?].name.clone())
}
