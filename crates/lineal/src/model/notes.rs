//! The notes that any model may need about its rows and columns.

use crate::design::{CONSTANT, Design, Tally};
use crate::solve::Alias;
use crate::source::{Form, Kind};
use crate::{Note, words};

/// More aliased columns than this share one note.
const SPELLED_OUT: usize = 5;

pub(super) fn on_rows(design: &Design, tally: &Tally) -> impl Iterator<Item = Note> {
    let mut notes = Vec::new();
    if tally.incomplete > 0 {
        let (dropped, rows) = (words::count(tally.incomplete), words::counted(tally.read, "row"));
        let message = format!(
            "Dropped {dropped} of {rows} for missing values: {}.",
            tally.gaps_in_words(&design.frame)
        );
        notes.push(Note::new("rows_dropped", message));
    }
    if tally.zero_weight > 0 {
        notes.push(Note::new(
            "zero_weights",
            format!("Dropped {} of weight zero.", words::counted(tally.zero_weight, "row")),
        ));
    }
    for (index, input) in
        design.frame.inputs.iter().enumerate().filter(|(_, input)| input.form == Form::Numbers)
    {
        let unit = match input.field.kind {
            Kind::Date => "days",
            Kind::DateTime => "seconds",
            _ => continue,
        };
        let mut numbers = design.terms.iter().flat_map(|term| &term.numbers);
        if numbers.any(|&number| design.frame.numbers[number].expr.inputs().contains(&index)) {
            notes
                .push(Note::new("dates", format!("`{}` counts as {unit} since 1970.", input.name)));
        }
    }
    for term in design.predictor_terms().filter(|term| term.columns.is_empty()) {
        let message =
            format!("`{}` gets no coefficient: it has only one level in the rows used.", term.name);
        notes.push(Note::new("single_level", message));
    }
    notes.into_iter()
}

pub(super) fn on_aliases(design: &Design, rows: u64, aliases: &[Alias]) -> Vec<Note> {
    let names = |aliases: &[Alias]| {
        words::names(aliases.iter().map(|alias| &design.columns[alias.column].name))
    };
    let coefficients = design.predictors().len();
    if !aliases.is_empty() && (coefficients - aliases.len()) as u64 >= rows {
        let (rows, coefficients) =
            (words::counted(rows, "row"), words::counted(coefficients as u64, "coefficient"));
        return vec![Note::new(
            "too_few_rows",
            format!("{rows} cannot determine {coefficients}. Not estimable: {}.", names(aliases)),
        )];
    }
    let (first, rest) = aliases.split_at(aliases.len().min(SPELLED_OUT));
    let note = |alias: &Alias| {
        format!(
            "`{}` is not estimable: {}.",
            design.columns[alias.column].name,
            relation(design, alias)
        )
    };
    let rest = (!rest.is_empty()).then(|| format!("Also not estimable: {}.", names(rest)));
    first.iter().map(note).chain(rest).map(|message| Note::new("aliased", message)).collect()
}

/// Why a column is aliased, such as `total = a + b`.
pub(crate) fn relation(design: &Design, alias: &Alias) -> String {
    const SHOWN: usize = 6;
    let column = &design.columns[alias.column];
    if alias.relation.is_empty() && design.absorbs() {
        let factors = design.absorbed.factors.iter().map(|&of| &design.frame.factors[of].name);
        return format!("the effects of {} determine it", words::names(factors));
    } else if alias.relation.is_empty() {
        return if column.is_dense { "it is 0 in every row" } else { "no row has it" }.to_owned();
    }
    let mut text = format!("{} =", column.name);
    for (index, &(other, coefficient)) in alias.relation.iter().take(SHOWN).enumerate() {
        text += match (index, coefficient < 0.0) {
            (0, false) => " ",
            (0, true) => " -",
            (_, false) => " + ",
            (_, true) => " - ",
        };
        text += &match (other, words::number(coefficient.abs(), 6)) {
            (CONSTANT, size) => size,
            (_, size) if size == "1" => design.columns[other].name.clone(),
            (_, size) => format!("{size} × {}", design.columns[other].name),
        };
    }
    if alias.relation.len() > SHOWN {
        text +=
            &format!(" and {}", words::counted((alias.relation.len() - SHOWN) as u64, "more term"));
    }
    text + if design.absorbs() { ", but for the absorbed effects" } else { " in every row" }
}
