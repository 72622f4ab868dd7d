//! Says in one sentence what was inferred from some files of text.

use std::sync::Arc;

use lineal::message::option::NA;
use lineal::source::dates::{DateOrder, USUAL_CENTURY};
use lineal::source::{Kind, Levels};
use lineal::{Note, NoteKind, words};

use super::TextFile;
use super::evidence::Evidence;
use super::spelling::{CLOCK, Spelling};
use super::style::Style;
use crate::ReadOptions;

/// Files may each skip another number of lines.
const MOST_REMARKS: usize = 8;

/// The note on `files` and the `columns` that were read, unless they are plain CSV.
pub fn note<'a>(
    files: &[Arc<TextFile>],
    columns: impl Iterator<Item = (&'a str, &'a Evidence, &'a Style)>,
    options: &ReadOptions,
) -> Option<Note> {
    let layouts: Levels = files.iter().flat_map(|file| &file.layout.remarks).collect();
    let bodies: Levels = files.iter().flat_map(|file| file.remarks()).collect();
    let kept = [layouts, bodies]
        .map(|remarks| remarks.names().take(MOST_REMARKS).map(str::to_owned).collect::<Vec<_>>());
    let mut clauses = kept.concat();
    let mut shared: Vec<(String, Vec<&str>)> = Vec::new();
    for (name, evidence, style) in columns {
        for convention in conventions(evidence, style, options) {
            match shared.iter_mut().find(|(other, _)| *other == convention) {
                Some((_, names)) => names.push(name),
                None => shared.push((convention, vec![name])),
            }
        }
    }
    clauses.extend(shared.into_iter().map(|(convention, names)| match names.len() {
        1..=3 => format!("{convention} in {}", words::names(names)),
        many => format!("{convention} in {many} columns"),
    }));
    let message = format!("Read with {}.", clauses.join("; "));
    (!clauses.is_empty()).then(|| Note::new(NoteKind::FileFormat, message))
}

/// What is unusual in a column.
fn conventions(evidence: &Evidence, style: &Style, options: &ReadOptions) -> Vec<String> {
    let mut found = Vec::new();
    let mut say = |holds: bool, text: &str| found.extend(holds.then(|| text.to_owned()));
    match style.kind {
        Kind::Number => {
            let has_points = evidence.numbers().any(|(digits, _)| digits.has_point);
            let has_commas = evidence.numbers().any(|(digits, _)| digits.has_comma);
            let is_comma = style.point == Some(b',');
            say(is_comma && has_commas, "decimal commas");
            say(is_comma && has_points, "points between thousands");
            say(!is_comma && has_commas, "commas between thousands");
            say(style.unit == CLOCK, "times of day as seconds");
            let sign = format!("the sign {} left off the numbers", style.unit);
            say(!["", CLOCK].contains(&style.unit), &sign);
        }
        Kind::Date | Kind::DateTime => {
            let orders = || evidence.dates().filter_map(|(of, _)| style.orders[of.gap?]);
            let has = |order| orders().any(|other| other == order);
            say(has(DateOrder::Dmy), "the day first");
            say(has(DateOrder::Mdy), "the month first");
            say(has(DateOrder::Ymd), "the year first");
            let first = style.century.unwrap_or(USUAL_CENTURY);
            say(style.has_short_years, &format!("two-digit years from {first} to {}", first + 99));
        }
        Kind::Text => {
            let mut markers: Vec<&str> = evidence.markers().collect();
            markers.sort_unstable();
            for marker in markers {
                let is_given = options.na.iter().any(|given| given == marker);
                let is_gap = style.is_gap_among_text(marker, true);
                say(is_gap && !is_given, &format!("{marker:?} missing"));
            }
            // North America and Namibia are NA among such codes.
            let is_code =
                |word: &str| word.len() == 2 && word.bytes().all(|b| b.is_ascii_uppercase());
            let may_be_label = evidence.spellings().any(|spelling| spelling == Spelling::Gap)
                && evidence.words().iter().all(|word| is_code(word));
            let clause = format!("NA missing ({} makes it a label)", NA.is("''"));
            say(may_be_label && !style.keeps_labels, &clause);
        }
        Kind::Boolean => {}
    }
    found
}
