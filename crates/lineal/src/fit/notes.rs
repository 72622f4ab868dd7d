//! The notes that any model may need about its rows and columns.

use std::collections::BTreeMap;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use crate::base::{Note, NoteKind, note, words};
use crate::design::{CONSTANT, Design, Expr, Function, Label, Tally, Term, Transform};
use crate::moments::{Alias, Measured};
use crate::source::{Form, Kind, Levels};

/// More aliased columns than this share one note.
const SPELLED_OUT: usize = 5;

/// Text with this many different fractions was hardly meant as categories.
const MANY_NUMBERS: usize = 10;

/// More levels than this are codes, which nobody types.
const MOST_TYPED_LEVELS: usize = 1000;

/// All that the first pass has shown. The rows met any `condition`.
pub(super) fn on_data(
    condition: Option<&str>,
    measured: &Measured,
    holds_out: bool,
) -> impl Iterator<Item = Note> {
    let subset = condition.map(|condition| on_subset(condition, &measured.tally, holds_out));
    let rows = subset.into_iter().chain(on_rows(&measured.design, &measured.tally));
    rows.chain(on_spellings(measured)).chain(on_totals(measured))
}

fn on_subset(condition: &str, tally: &Tally, holds_out: bool) -> Note {
    let read = words::counted(tally.read, "row");
    let wanted = words::count(tally.wanted());
    let message = match tally.outside {
        0 => format!("All {read} have {condition}, so the condition leaves none out."),
        _ if holds_out => format!("Of {read}, only those with {condition} are used."),
        _ => format!("Of {read}, only the {wanted} with {condition} are used."),
    };
    Note::new(NoteKind::Subset, message)
}

/// A row of totals that no reader has told from the others, by its label or its place.
fn on_totals(measured: &Measured) -> Option<Note> {
    let Measured { design, moments, spans, .. } = measured;
    let (response, column) = (&design.responses[0], design.response_column());
    let is_plain = !design.frame.is_weighted() && design.offset.is_none() && !design.absorbs();
    let largest = Some(spans[response.number].max).filter(|&largest| is_plain && largest > 0.0)?;
    let others = moments.mean(column) * moments.n as f64 - largest;
    // One value can equal the sum of two or three by chance.
    let are_many = moments.length(column) < 1.1 * largest;
    ((others - largest).abs() < 1e-9 * largest && are_many).then(|| {
        let (name, largest) = (&response.name, words::number(largest, 15));
        note!(TotalsRow, "One `{name}`, {largest}, is the sum of all the others. If that row holds totals, remove it: it distorts every number here.")
    })
}

/// Whether a term is a column of text that holds only numbers, and no codes, which are whole.
fn is_numbers_as_text(design: &Design, term: &Term) -> bool {
    let ([part], Some(factor)) = (&term.parts[..], term.factor) else { return false };
    let (names, is_bare) = (|| design.frame.levels(factor).names(), !part.name.ends_with(')'));
    is_bare
        && names().all(|name| name.parse::<f64>().is_ok())
        && names().filter(|name| name.contains('.')).count() >= MANY_NUMBERS
}

/// Adds the dates that an expression uses as the numbers that they are, and not by the calendar,
/// each as its input and its unit.
fn add_counted_dates(design: &Design, expr: &Expr, dates: &mut BTreeMap<usize, &str>) {
    match expr {
        Expr::Apply(Function::OfDate(_), _) => {}
        Expr::Learned { family, .. }
            if matches!(design.frame.learned[*family], Transform::Steps(_)) => {}
        &Expr::Input(at) => {
            match (design.frame.inputs[at].form, design.frame.inputs[at].field.kind) {
                (Form::Numbers, Kind::Date) => _ = dates.insert(at, "days"),
                (Form::Numbers, Kind::DateTime) => _ = dates.insert(at, "seconds"),
                _ => {}
            }
        }
        _ => expr.children().into_iter().for_each(|child| add_counted_dates(design, child, dates)),
    }
}

/// The steps of time that lags and cycles count.
fn on_steps(design: &Design) -> impl Iterator<Item = Note> {
    let lags = design.frame.series().and_then(|series| {
        let (calendar, units) =
            (series.calendar.as_ref()?, words::names(series.units.iter().map(|unit| &unit.name)));
        let within = if units.is_empty() { units } else { format!(", within each {units}") };
        let holidays = match calendar.holidays() {
            0 => String::new(),
            count => format!(
                " Holidays are no gaps: {} that no row has.",
                words::counted(count as u64, "weekday")
            ),
        };
        Some(note!(
            TimeStep,
            "Lags count steps of {} in `{}`{within}.{holidays}",
            calendar.step,
            series.time.name
        ))
    });
    let cycles = design.frame.learned.iter().filter_map(|transform| match transform {
        Transform::Steps(calendar) => {
            Some(note!(TimeStep, "The period of fourier() counts steps of {}.", calendar.step))
        }
        Transform::Polynomials(_) | Transform::Spline(_) => None,
    });
    lags.into_iter().chain(cycles)
}

pub(super) fn on_rows(design: &Design, tally: &Tally) -> impl Iterator<Item = Note> {
    let mut notes = Vec::new();
    for unmet in tally.unmet(&design.frame) {
        notes.push(note!(UnmetLevel, "No row has {unmet}, which the condition names."));
    }
    if tally.incomplete > 0 {
        let (dropped, rows) =
            (words::count(tally.incomplete), words::counted(tally.wanted(), "row"));
        let gaps = tally.gaps_in_words(&design.frame);
        notes.push(note!(RowsDropped, "Dropped {dropped} of {rows} for missing values: {gaps}."));
    }
    notes.extend(on_steps(design));
    if tally.zero_weight > 0 {
        let rows = words::counted(tally.zero_weight, "row");
        notes.push(note!(ZeroWeights, "Dropped {rows} of weight zero."));
    }
    let mut dates = BTreeMap::new();
    for &number in design.terms.iter().flat_map(|term| &term.numbers) {
        add_counted_dates(design, &design.frame.numbers[number].expr, &mut dates);
    }
    for (input, unit) in dates {
        let name = &design.frame.inputs[input].name;
        notes.push(note!(Dates, "`{name}` counts as {unit} since 1970."));
    }
    for term in design.predictor_terms().filter(|term| term.columns.is_empty()) {
        let message =
            format!("`{}` gets no coefficient: it has only one level in the rows used.", term.name);
        notes.push(Note::new(NoteKind::SingleLevel, message));
    }
    for term in design.predictor_terms().filter(|term| is_numbers_as_text(design, term)) {
        let message = format!(
            "`{}` holds numbers stored as text, so each gets a coefficient. For one slope, store them as numbers.",
            term.name
        );
        notes.push(Note::new(NoteKind::NumbersAsText, message));
    }
    notes.into_iter()
}

fn on_spellings(measured: &Measured) -> impl Iterator<Item = Note> {
    let factors = measured.design.frame.factors.iter().zip(&measured.levels);
    let columns = factors.filter(|(factor, _)| matches!(factor.label, Label::Input(_)));
    columns.filter_map(|(factor, levels)| on_spelling(&factor.name, levels))
}

/// Two levels that may be one, typed in two ways.
pub(super) fn on_spelling(column: &str, levels: &Levels) -> Option<Note> {
    if levels.len() > MOST_TYPED_LEVELS {
        return None;
    }
    let mut seen = HashMap::default();
    let mut pair = levels.names().find_map(|name| {
        let letters = name.trim_end_matches('.').nfkc().flat_map(char::to_lowercase);
        Some([seen.insert(letters.collect::<String>(), name)?, name])
    })?;
    pair.sort_unstable();
    let [first, second] = pair;
    Some(note!(
        SimilarLevels,
        "`{column}` has both \"{first}\" and \"{second}\", which count as different levels. If they are one, spell them alike."
    ))
}

pub(super) fn on_aliases(design: &Design, rows: u64, aliases: &[Alias]) -> Vec<Note> {
    let names = |aliases: &[Alias]| {
        words::names(aliases.iter().map(|alias| &design.columns[alias.column].name))
    };
    let coefficients = design.predictors().len();
    if !aliases.is_empty() && (coefficients - aliases.len()) as u64 >= rows {
        let (rows, coefficients) =
            (words::counted(rows, "row"), words::counted(coefficients as u64, "coefficient"));
        let message =
            format!("{rows} cannot determine {coefficients}. Not estimable: {}.", names(aliases));
        return vec![Note::new(NoteKind::TooFewRows, message)];
    }
    let (first, rest) = aliases.split_at(aliases.len().min(SPELLED_OUT));
    let name = |alias: &Alias| &design.columns[alias.column].name;
    let note = |alias: &Alias| match design.columns[alias.column].is_reference
        && !alias.relation.is_empty()
    {
        true => format!("`{}` is the base from which the other levels are measured.", name(alias)),
        false => format!("`{}` is not estimable: {}.", name(alias), relation(design, alias)),
    };
    let rest = (!rest.is_empty()).then(|| format!("Also not estimable: {}.", names(rest)));
    first.iter().map(note).chain(rest).map(|text| Note::new(NoteKind::Aliased, text)).collect()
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
