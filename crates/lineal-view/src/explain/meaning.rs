//! Each coefficient in a sentence.

use lineal::explain::{Condition, Meaning, Per, Unread};
use lineal::words;

use super::Page;
use crate::document::{Block, number};

/// How many coefficients get a sentence.
const SENTENCES: usize = 20;

impl Page<'_> {
    pub(super) fn meanings(&mut self) {
        let meanings = &self.working.meanings;
        self.section("What the coefficients say");
        let slopes = meanings.iter().filter(|meaning| !meaning.is_baseline).count();
        let fixed = match &self.fit.absorption {
            Some(_) => {
                "Each compares rows that are alike in the absorbed effects and any other terms. "
            }
            None if slopes > 1 => "Each compares rows that are alike in the other terms. ",
            None => "",
        };
        self.say(format!("{fixed}They describe these rows, and do not by themselves show cause."));
        let sentence = |meaning| sentence(meaning, meanings);
        let mut sentences: Vec<String> = meanings.iter().take(SENTENCES).map(sentence).collect();
        if meanings.len() > SENTENCES {
            let more = words::counted((meanings.len() - SENTENCES) as u64, "more coefficient");
            sentences.push(format!("The fit's summary lists {more}."));
        }
        self.document.push(Block::Bullets(sentences));
    }
}

fn clauses<'a>(conditions: impl IntoIterator<Item = &'a Condition>) -> String {
    words::list(conditions.into_iter().map(|each| format!("{} is {}", each.variable, each.value)))
}

fn sentence(meaning: &Meaning, all: &[Meaning]) -> String {
    let Meaning { term, of, .. } = meaning;
    let text = match (meaning.effect, &meaning.curve_in) {
        _ if let Some(unread) = meaning.unread => match unread {
            Unread::Basis => format!(
                "one piece of the curve in {}, which means nothing alone",
                meaning.curve_in.as_ref().unwrap_or(term)
            ),
            Unread::Held => "its bound holds it at 0".to_owned(),
            Unread::Separated => {
                "it has no finite estimate, as some rows are predicted perfectly".to_owned()
            }
        },
        _ if !meaning.is_estimable => {
            "these rows cannot tell its effect from the others'".to_owned()
        }
        (None, _) => format!("its effect on {of} is too large to write in these units"),
        (Some(effect), _) if meaning.is_baseline => {
            format!("{of} is {}{}", number(effect, 4), baseline(meaning, all))
        }
        (Some(0.0), _) => "it adds nothing".to_owned(),
        (Some(effect), Some(input)) => format!(
            "{}; but {input} moves other columns too, so read them together as a curve",
            difference(meaning, effect)
        ),
        (Some(effect), None) => difference(meaning, effect),
    };
    format!("{term}: {text}.")
}

/// Where an intercept, or a level that stands in for one, is the whole prediction.
fn baseline(meaning: &Meaning, all: &[Meaning]) -> String {
    let others: Vec<&Meaning> = all.iter().filter(|other| !other.is_baseline).collect();
    let rest = match others[..] {
        [] => None,
        [Meaning { per: Some(Per::Unit(name)), levels, .. }] if levels.is_empty() => {
            Some(format!("{name} is 0"))
        }
        _ => Some("every other column is 0".to_owned()),
    };
    let own = (!meaning.levels.is_empty()).then(|| clauses(&meaning.levels));
    match own.into_iter().chain(rest).collect::<Vec<_>>().join(" and ") {
        place if place.is_empty() => " on average".to_owned(),
        place => format!(" where {place}"),
    }
}

fn difference(meaning: &Meaning, effect: f64) -> String {
    let size = number(effect.abs(), 4) + if meaning.is_percent { "%" } else { "" };
    let direction = if effect < 0.0 { "lower" } else { "higher" };
    let mut text = format!("{} is {size} {direction}", meaning.of);
    match &meaning.per {
        Some(Per::Unit(name)) => text += &format!(" for each extra unit of {name}"),
        Some(Per::Percent(name)) => text += &format!(" for each 1% more {name}"),
        None => {}
    }
    if !meaning.levels.is_empty() {
        text += &format!(" where {}", clauses(&meaning.levels));
    }
    if let Some(reference) = &meaning.reference {
        text += &format!(" rather than {reference}");
    }
    if !meaning.only_at.is_empty() {
        text += &format!(", when {}", clauses(&meaning.only_at));
    }
    text + if meaning.is_interaction { ", on top of the effects of its parts" } else { "" }
}
