//! The marks of an xlsx sheet.

use calamine::{Dimensions, Style};
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesStart, Event};

use super::{Marks, Outcome, Position, is_percent};
use crate::workbook::Archive;
use crate::workbook::xml::{attribute, events, number};

/// Reads the sheet at `position` among the workbook's.
pub fn read(archive: &mut Archive, position: usize, styles: &[Style]) -> Outcome<Marks> {
    let is_workbook = |tag: &BytesStart<'_>| {
        attribute(tag, "Type").is_some_and(|of| of.ends_with("/officeDocument"))
    };
    let workbook = related(archive, "", is_workbook)?;
    let (mut ids, mut awaits_calculation) = (Vec::new(), false);
    events(archive, &workbook, |event| match event {
        Event::Start(tag) if tag.local_name().as_ref() == "sheet" => {
            let id = tag.attributes().flatten().find(|of| of.key.local_name().as_ref() == "id");
            ids.push(id.map(|id| id.value.into_owned()));
        }
        Event::Start(tag) => awaits_calculation |= is_set(&tag, "fullCalcOnLoad"),
        _ => {}
    })?;
    let id = ids.get(position).and_then(Option::as_deref);
    let sheet = related(archive, &workbook, |tag| attribute(tag, "Id").as_deref() == id)?;

    let shows_percent =
        |style: &Style| style.number_format.iter().any(|format| is_percent(&format.format_code));
    let mut scan =
        Scan { is_percent: styles.iter().map(shows_percent).collect(), ..Scan::default() };
    events(archive, &sheet, |event| scan.take(event))?;
    // XlsxWriter puts 0 for every result, and asks whoever opens the file to work them out.
    if awaits_calculation && !scan.has_results {
        scan.marks.uncomputed.append(&mut scan.zeros);
    }
    Ok(scan.marks)
}

/// The file that one of `file`'s relationships leads to. Those of the package have no file name.
fn related(
    archive: &mut Archive,
    file: &str,
    is_wanted: impl Fn(&BytesStart<'_>) -> bool,
) -> Outcome<String> {
    let name = file.rsplit(['/', '\\']).next().unwrap_or(file);
    let mut target = String::new();
    events(archive, &find(archive, &format!("_rels/{name}.rels"))?, |event| match event {
        Event::Start(tag) if is_wanted(&tag) => {
            target = attribute(&tag, "Target").unwrap_or_default().into_owned();
        }
        _ => {}
    })?;
    find(archive, &target)
}

/// The file that a path refers to, whichever folder it is relative to and whatever its case.
fn find(archive: &Archive, path: &str) -> Outcome<String> {
    let normal = |path: &str| format!("/{}", path.trim_start_matches(['.', '/'])).to_lowercase();
    let names = (0..archive.len()).filter_map(|index| archive.name_for_index(index)?.ok());
    let matching = names.filter(|name| normal(&name.replace('\\', "/")).ends_with(&normal(path)));
    Ok(matching.min_by_key(|name| name.len()).ok_or(format!("it has no {path}"))?.into())
}

fn is_set(tag: &BytesStart<'_>, name: &str) -> bool {
    matches!(attribute(tag, name).as_deref(), Some("1" | "true"))
}

/// The position of `B7`.
fn position(reference: &str) -> Option<Position> {
    let (letters, digits) = reference.split_at(reference.find(|c: char| c.is_ascii_digit())?);
    let column = letters.chars().try_fold(0_u32, |column, letter| {
        column.checked_mul(26)?.checked_add(letter.to_digit(36)?.checked_sub(9)?)
    })?;
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}

#[derive(Default)]
struct Scan {
    marks: Marks,
    /// By style.
    is_percent: Vec<bool>,
    /// Where the open cell is, or else where the next is unless it says.
    at: Position,
    cell: Cell,
    /// The formulas whose result is 0, and whether any has another.
    zeros: Vec<Position>,
    has_results: bool,
}

#[derive(Default)]
struct Cell {
    style: usize,
    is_number: bool,
    has_formula: bool,
    /// Its value, once that element has begun.
    value: Option<String>,
}

impl Scan {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Start(tag) => self.start(&tag),
            Event::Text(text) => self.cell.value.iter_mut().for_each(|value| *value += text.trim()),
            Event::End(tag) if tag.local_name().as_ref() == "c" => self.end_cell(),
            Event::End(tag) if tag.local_name().as_ref() == "row" => {
                self.at = (self.at.0.saturating_add(1), 0);
            }
            _ => {}
        }
    }

    fn start(&mut self, tag: &BytesStart<'_>) {
        match tag.local_name().as_ref() {
            "row" => {
                let row = number(tag, "r").map_or(self.at.0, |row| row.saturating_sub(1));
                self.at = (row, 0);
                self.marks
                    .hidden_rows
                    .extend(is_set(tag, "hidden").then(|| row..row.saturating_add(1)));
            }
            "c" => {
                self.cell.is_number = true;
                for Attribute { key, value } in tag.attributes().with_checks(false).flatten() {
                    match key.as_ref() {
                        "r" => self.at = position(&value).unwrap_or(self.at),
                        "s" => self.cell.style = value.parse().unwrap_or(0),
                        "t" => self.cell.is_number = value == "n",
                        _ => {}
                    }
                }
            }
            "f" => self.cell.has_formula = true,
            "v" | "is" => self.cell.value = Some(String::new()),
            "mergeCell" => self.marks.merged.extend(attribute(tag, "ref").and_then(|corners| {
                let (start, end) = corners.split_once(':')?;
                Some(Dimensions::new(position(start)?, position(end)?))
            })),
            _ => {}
        }
    }

    fn end_cell(&mut self) {
        let Cell { style, is_number, has_formula, value } = std::mem::take(&mut self.cell);
        // The result of a formula may be empty text, but not an empty number.
        let value = value.filter(|value| !(is_number && value.is_empty()));
        if is_number && value.is_some() {
            self.marks.count_numbers(self.at.1, 1, self.is_percent.get(style) == Some(&true));
        }
        match value.as_deref() {
            _ if !has_formula => {}
            None => self.marks.uncomputed.push(self.at),
            Some("0") => self.zeros.push(self.at),
            Some(_) => self.has_results = true,
        }
        self.at.1 = self.at.1.saturating_add(1);
    }
}
