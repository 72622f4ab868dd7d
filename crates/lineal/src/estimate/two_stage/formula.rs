//! Instrumented formulas that cannot be meant.

use crate::base::{Error, ErrorKind, Result};
use crate::design::{Design, Label, Role, Term};
use crate::formula::Formula;

/// The columns that a term is made from.
fn columns<'a>(design: &'a Design, term: &Term) -> Vec<&'a str> {
    let frame = &design.frame;
    let of_number = |&number: &usize| frame.numbers[number].expr.inputs();
    let of_factor = |factor: usize| match frame.factors[factor].label {
        Label::Input(input) => vec![input],
        Label::Number(number) | Label::Truth(number) => of_number(&number),
        Label::Made(ref made) => of_number(&made.index),
        Label::Cross(..) => Vec::new(),
    };
    let factors = term.parts.iter().filter_map(|part| part.coding.factor());
    let inputs = term.numbers.iter().flat_map(of_number).chain(factors.flat_map(of_factor));
    inputs.map(|input| frame.inputs[input].name.as_str()).collect()
}

/// Refuses a predictor or an instrument that holds an instrumented column, and an instrument that
/// holds the response.
pub(super) fn check(design: &Design) -> Result<()> {
    let with = |role| design.terms.iter().filter(move |term| term.role == role);
    let holds = |term: &Term, names: &[&str]| {
        !names.is_empty() && names.iter().all(|name| columns(design, term).contains(name))
    };
    let (frame, response) = (&design.frame, &design.responses[0]);
    let inputs = frame.numbers[response.number].expr.inputs();
    let names: Vec<&str> = inputs.into_iter().map(|at| frame.inputs[at].name.as_str()).collect();
    let typed = |role| with(role).map(|term| design.typed(term)).collect::<Vec<_>>();
    let (mut endogenous, mut instruments) = (typed(Role::Endogenous), typed(Role::Instrument));
    let formula = |sides: [&[String]; 3]| {
        let [predictors, endogenous, instruments] = sides.map(|terms| terms.join(" + "));
        let predictors = if predictors.is_empty() { "1" } else { &predictors };
        let absorbed = design.absorbed.factors.iter().map(|&of| &*frame.factors[of].name);
        let absorbed =
            absorbed.collect::<Vec<_>>().join(" + ") + if design.absorbs() { " | " } else { "" };
        format!("{} ~ {predictors} | {absorbed}{endogenous} ~ {instruments}", response.name)
    };
    let source = |term: &Term| {
        let inner = with(Role::Endogenous)
            .find(|of| holds(term, &columns(design, of)))
            .map(|of| format!("`{}`", of.name));
        holds(term, &names).then(|| "the response".to_owned()).or(inner)
    };
    if let Some((term, source)) =
        with(Role::Instrument).find_map(|term| Some((term, source(term)?)))
    {
        instruments.retain(|of| *of != design.typed(term));
        instruments.resize(instruments.len().max(1), "INSTRUMENT".to_owned());
        let right = formula([&typed(Role::Predictor), &endogenous, &instruments]);
        let problem = format!(
            "the instrument `{}` is made from {source}, so it moves with the errors",
            term.name
        );
        return Err(Error::new(ErrorKind::Formula, problem).help(format!("use others: {right}")));
    }
    let (mut predictors, mut first) = (Vec::new(), None);
    for term in with(Role::Predictor) {
        let Some(inner) = with(Role::Endogenous).find(|of| holds(term, &columns(design, of)))
        else {
            predictors.push(design.typed(term));
            continue;
        };
        first.get_or_insert((&term.name, &inner.name));
        endogenous.push(design.typed(term));
        let (own, column) = (design.typed(term), Formula::quote(columns(design, inner)[0]));
        let name = if own.contains(&design.typed(inner)) { design.typed(inner) } else { column };
        let alike = |of: &Term| replaced(&own, &name, &design.typed(of));
        instruments.extend(with(Role::Instrument).map(alike));
    }
    let Some((term, inner)) = first else { return Ok(()) };
    [&mut endogenous, &mut instruments].into_iter().for_each(|terms| {
        let mut seen = foldhash::HashSet::default();
        terms.retain(|term| seen.insert(term.clone()));
    });
    let problem =
        format!("`{inner}` is instrumented, so `{term}`, which is made from it, must be too");
    let right = formula([&predictors, &endogenous, &instruments]);
    Err(Error::new(ErrorKind::Formula, problem).help(format!("write {right}")))
}

/// Text with a name replaced wherever it is no part of a longer one.
fn replaced(text: &str, name: &str, by: &str) -> String {
    let goes_on = |letter: char| letter.is_alphanumeric() || "_.".contains(letter);
    let (mut result, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(name) {
        if !text[..at].ends_with(goes_on) && !text[at + name.len()..].starts_with(goes_on) {
            result.extend([&text[done..at], by]);
            done = at + name.len();
        }
    }
    result + &text[done..]
}
