//! What each variable does: a sentence for each, and then the figures.

use lineal::effects::Effect;
use lineal::{Effects, Fit};

use crate::document::{Block, Cell, Document, Table, percent};
use crate::units::Units;

const MOST_SENTENCES: usize = 20;

/// For one variable's effects under one set of conditions. Of many levels, it tells the furthest.
fn sentence(units: &Units, found: &Effects, effects: &[Effect]) -> Option<String> {
    let known = Vec::from_iter(effects.iter().filter_map(|of| Some((of.as_fitted[0]?.abs(), of))));
    let effect = known.iter().max_by(|a, b| a.0.total_cmp(&b.0))?.1;
    let within = found
        .within
        .iter()
        .zip(&effect.within)
        .map(|(name, level)| format!("Where {name} = {level}: "));
    let conditions =
        String::from_iter(within.chain(effect.at.iter().map(|at| format!("Setting {at}: "))));
    let among = match (known.len(), effects.len()) {
        (_, 1) => String::new(),
        (known, all) if known == all => format!(", the largest of {all} differences"),
        (known, all) => format!("; {} of the {all} differences cannot be known", all - known),
    };
    Some(format!(
        "{conditions}{} {} {}{among}.",
        units.is(),
        units.change(effect)?,
        Units::cause(effect)
    ))
}

fn table(fit: &Fit, found: &Effects, rows: &[Effect], estimate: &str) -> Table {
    type Key = fn(&Effect) -> Option<&String>;
    let keys: [(&str, Key); 5] = [
        ("variable", |row| Some(&row.variable)),
        ("level", |row| row.level.as_ref()),
        ("versus", |row| row.versus.as_ref()),
        (found.within.as_deref().unwrap_or_default(), |row| row.within.as_ref()),
        ("at", |row| row.at.as_ref()),
    ];
    let keys = Vec::from_iter(
        keys.into_iter().filter(|(_, key)| rows.iter().any(|row| key(row).is_some())),
    );
    let has_tests = rows.iter().any(|row| row.p_value.is_some());
    let ends = ["low", "high"].map(|end| format!("{}% {end}", percent(fit)));
    let header = keys
        .iter()
        .map(|(name, _)| *name)
        .chain([estimate, "std. error"])
        .chain(has_tests.then_some("p"));
    let cells = |row: &Effect| {
        let keys = keys.iter().map(|(_, key)| Cell::text(key(row).cloned().unwrap_or_default()));
        let figures = [Cell::number(row.estimate, 6), Cell::number(row.std_error, 4)];
        let ends = [row.conf_low, row.conf_high].map(|end| Cell::number(end, 4));
        keys.chain(figures)
            .chain(has_tests.then(|| Cell::p_value(row.p_value)))
            .chain(ends)
            .collect()
    };
    Table::new(header.chain(ends.iter().map(String::as_str)), rows.iter().map(cells))
}

/// The effects with the keys of their JSON.
fn data(effects: &[Effect]) -> Table {
    let header = [
        "variable",
        "level",
        "versus",
        "within",
        "at",
        "estimate",
        "std_error",
        "p_value",
        "conf_low",
        "conf_high",
    ];
    let cells = |row: &Effect| {
        let keys = [&row.level, &row.versus, &row.within, &row.at]
            .map(|key| Cell::text(key.clone().unwrap_or_default()));
        let figures = [row.estimate, row.std_error, row.p_value, row.conf_low, row.conf_high]
            .map(|value| Cell::number(value, 6));
        [Cell::text(&row.variable)].into_iter().chain(keys).chain(figures).collect()
    };
    Table::new(header, effects.iter().map(cells))
}

/// The average effects of a fit's variables.
pub fn effects(fit: &Fit, found: &Effects) -> Document {
    let (mut document, units) =
        (Document::default(), Units::new(fit, found.logarithm.as_ref(), found.relative));
    document.heading(format!("{}: what each variable does", fit.formula));
    let questions = found
        .effects
        .chunk_by(|a, b| (&a.variable, &a.within, &a.at) == (&b.variable, &b.within, &b.at));
    let sentences =
        Vec::from_iter(questions.filter_map(|effects| sentence(&units, found, effects)));
    if (1..=MOST_SENTENCES).contains(&sentences.len()) {
        let has_intervals = found.effects.iter().any(|effect| effect.conf_low.is_some());
        let intervals = if has_intervals {
            format!(", with {}% intervals", percent(fit))
        } else {
            String::new()
        };
        document.paragraph(format!(
            "On average over the rows, all else in the model being equal{intervals}:"
        ));
        document.push(Block::Bullets(sentences));
    }
    document.push(Block::Table(table(
        fit,
        found,
        &found.effects,
        if found.relative { "share" } else { "effect" },
    )));
    if !found.means.is_empty() {
        document.paragraph(format!(
            "The average prediction of {}, with every row set to a level:",
            fit.response
        ));
        document.push(Block::Table(table(fit, found, &found.means, "mean")));
    }
    document.notes(&found.notes);
    Document { data: Some(data(&found.effects)), ..document }
}
