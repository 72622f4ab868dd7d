//! What the alternatives show, in one sentence.

use super::Alternative;
use crate::base::words;

/// The most alternatives that are named for changing the sign.
const MOST_NAMED: usize = 3;

pub(super) fn sentence(term: &str, all: &[Alternative]) -> String {
    let (own, others) = (&all[0], &all[1..]);
    let is_opposite = |of: &&Alternative| of.estimate * own.estimate < 0.0;
    // A sample's wider interval is no evidence against what all the rows show, nor is its bad luck.
    let telling = || {
        others
            .iter()
            .filter(|of| !of.is_sampled || is_opposite(of) && of.p_value.is_some_and(|p| p < 0.001))
    };
    let named = |is_significant: bool, opposite: Option<bool>| {
        let chosen = telling().filter(|of| {
            of.is_significant() == Some(is_significant)
                && opposite.is_none_or(|is| is == is_opposite(of))
        });
        let name = |of: &Alternative| {
            if is_opposite(&of) { format!("at {}", signed(of)) } else { of.name.clone() }
        };
        Vec::from_iter(chosen.map(name)).join(", or ")
    };
    let reversed = telling().filter(is_opposite).take(MOST_NAMED).map(signed);
    let scope =
        if others.iter().any(|of| of.is_sampled) { " that was fitted on all the rows" } else { "" };
    let mut clauses = Vec::new();
    match own.is_significant() {
        Some(true) => {
            clauses.extend(
                Some(named(false, Some(false)))
                    .filter(|of| !of.is_empty())
                    .map(|of| format!("not significant {of}")),
            );
            clauses.extend(reversed);
        }
        Some(false) => clauses.push(match named(true, None) {
            none if none.is_empty() => format!("not significant under any alternative{scope}"),
            some => format!("significant only {some}"),
        }),
        None => clauses.extend(reversed),
    }
    if clauses.is_empty() && !others.is_empty() {
        let estimates = || telling().chain([own]).map(|of| of.estimate);
        let [low, high] =
            [f64::min, f64::max].map(|pick| words::number(estimates().fold(own.estimate, pick), 3));
        let is_sure = telling().chain([own]).all(|of| of.is_significant() == Some(true));
        let kept = if is_sure { "sign and stays significant" } else { "sign" };
        let range = if low == high { String::new() } else { format!(", from {low} to {high}") };
        clauses.push(format!("it keeps its {kept} under every alternative{scope}{range}"));
    }
    clauses.insert(0, format!("{term} is {}", words::number(own.estimate, 3)));
    clauses.join("; ") + "."
}

fn signed(of: &Alternative) -> String {
    format!(
        "{}{} {}",
        if of.estimate > 0.0 { "+" } else { "" },
        words::number(of.estimate, 3),
        of.name
    )
}
