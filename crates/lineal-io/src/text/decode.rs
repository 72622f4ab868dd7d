//! Fields as numbers and labels.

use std::collections::BTreeMap;

use lineal::source::dates::{self as date, USUAL_CENTURY, Written};
use lineal::source::{Column, Dictionary, Form, Kind, Labels, MISSING, Missing, Request};
use lineal::{Error, Note, Result, words};

use super::cell::{self, Spelled};
use super::digits::{STRIPE_ROWS, set_bits};
use super::{Style, Survey, Tile};
use crate::ReadOptions;
use crate::input::plural;

/// A decimal mark that no plain number has, for a column whose own is still open.
const NO_POINT: u8 = b'\n';

/// One thread's buffers for the requested columns.
pub struct Decoder<'a> {
    slots: Vec<Slot<'a>>,
    /// The survey that the slots' styles come from.
    survey: Option<&'a Survey>,
    context: Context,
}

struct Slot<'a> {
    form: Form,
    subject: Subject<'a>,
    numbers: Vec<f64>,
    codes: Vec<u32>,
    dictionary: Dictionary,
}

/// A column that is being read.
struct Subject<'a> {
    name: &'a str,
    column: usize,
    /// Its position in the current file.
    position: usize,
    style: Style,
}

/// What reading an unusual field needs.
struct Context {
    declared: Missing,
    markers: Markers,
    plain: String,
}

impl<'a> Decoder<'a> {
    pub fn new(requests: &[Request], names: &'a [String], options: &'a ReadOptions) -> Self {
        let slot = |&Request { column, form }| Slot {
            form,
            subject: Subject { name: &names[column], column, position: 0, style: Style::PLAIN },
            numbers: Vec::new(),
            codes: Vec::new(),
            dictionary: Dictionary::default(),
        };
        let context = Context {
            declared: Missing::new(&options.na),
            markers: Markers::default(),
            plain: String::new(),
        };
        Self { slots: requests.iter().map(slot).collect(), survey: None, context }
    }

    /// Gets ready for a file of `survey` that holds the columns at `positions`.
    pub fn prepare(&mut self, survey: &'a Survey, positions: &[usize]) -> Result<()> {
        let is_new = !self.survey.is_some_and(|last| std::ptr::eq(last, survey));
        for (slot, &position) in self.slots.iter_mut().zip(positions) {
            slot.subject.position = position;
            if is_new {
                slot.subject.style = survey.style(slot.subject.name)?;
                slot.dictionary = Dictionary::default();
            }
        }
        self.survey = Some(survey);
        Ok(())
    }

    pub fn decode(&mut self, survey: &Survey, tile: &Tile<'_>) -> Result<Vec<Column<'_>>> {
        // The error is that of the first bad field in the file, whichever column is read first.
        let mut first_error: Option<(usize, Error)> = None;
        for start in (0..tile.rows()).step_by(STRIPE_ROWS) {
            let rows = start..tile.rows().min(start + STRIPE_ROWS);
            for slot in &mut self.slots {
                let mut cells = Cells { tile, survey, context: &mut self.context };
                let outcome = match slot.form {
                    Form::Numbers => slot.read_numbers(&mut cells, rows.clone()),
                    Form::Labels => slot.read_labels(&mut cells, rows.clone()),
                };
                if let Err(error) = outcome {
                    first_error = first_error.filter(|first| first.0 <= error.0).or(Some(error));
                }
            }
            if let Some((row, error)) = first_error {
                return Err(error.at(tile.place(row)));
            }
        }
        let columns = self.slots.iter().map(|slot| match slot.form {
            Form::Numbers => Column::Numbers(&slot.numbers[..tile.rows()]),
            Form::Labels => Column::Labels(Labels {
                codes: &slot.codes[..tile.rows()],
                dictionary: &slot.dictionary,
            }),
        });
        Ok(columns.collect())
    }

    /// The markers met since the last call.
    pub fn take_markers(&mut self) -> Markers {
        std::mem::take(&mut self.context.markers)
    }
}

/// The fields of a tile, and what it takes to read them.
struct Cells<'t> {
    tile: &'t Tile<'t>,
    survey: &'t Survey,
    context: &'t mut Context,
}

type Rows = std::ops::Range<usize>;

impl Slot<'_> {
    fn read_numbers(&mut self, cells: &mut Cells<'_>, rows: Rows) -> Result<(), (usize, Error)> {
        let (tile, Subject { style, position, .. }) = (cells.tile, &self.subject);
        self.numbers.resize(self.numbers.len().max(tile.rows()), 0.0);
        let out = &mut self.numbers[rows.clone()];
        let stripe = tile.stripe(*position, rows.clone(), style.point.unwrap_or(NO_POINT));
        let all = stripe.all();
        let mut others = match style.kind {
            Kind::Number | Kind::Text if style.unit.is_empty() => stripe.read(out),
            // A declared marker may be spelled like any of these.
            _ if !cells.context.declared.is_empty() => all,
            Kind::Date => {
                stripe.read_each(all, out, |field| Some(date::iso_seconds(field)? / 86_400.0))
            }
            Kind::DateTime => stripe.read_each(all, out, date::iso_seconds),
            Kind::Boolean => stripe.read_each(all, out, |field| cell::truth(field)),
            Kind::Number | Kind::Text => all,
        };
        for declared in cells.context.declared.numbers() {
            others |= out.iter().rfold(0, |bits, value| bits << 1 | u64::from(value == declared));
        }
        for other in set_bits(others) {
            let row = rows.start + other;
            let text = cell::text(tile.field(row, self.subject.position));
            let text = cell::trim(&text);
            let value = cells.value(&mut self.subject, text).map_err(|error| (row, error))?;
            out[other] = value.ok_or_else(|| (row, self.subject.stray(text)))?;
            if out[other].is_nan() && !cell::is_always_missing(text) {
                cells.context.markers.count(self.subject.column, text);
            }
        }
        Ok(())
    }

    fn read_labels(&mut self, cells: &mut Cells<'_>, rows: Rows) -> Result<(), (usize, Error)> {
        self.codes.resize(self.codes.len().max(cells.tile.rows()), 0);
        for row in rows {
            let field = cells.tile.field(row, self.subject.position);
            let label = |dictionary: &mut _| cells.label(&mut self.subject, field, dictionary);
            self.codes[row] = self.dictionary.raw(field, label).map_err(|error| (row, error))?;
        }
        Ok(())
    }
}

impl Cells<'_> {
    /// The number that a field stands for: NaN for a gap, and `None` for a word.
    fn value(&mut self, subject: &mut Subject<'_>, text: &str) -> Result<Option<f64>> {
        if cell::is_always_missing(text) || self.context.declared.is_spelled(text) {
            return Ok(Some(f64::NAN));
        }
        if subject.style.point.is_none() && text.contains(['.', ',']) && !cell::is_marker(text) {
            subject.style.point = Some(self.survey.point(subject.name)?);
        }
        Ok(match subject.style.value(text, &mut self.context.plain) {
            Some(value) if self.context.declared.numbers().contains(&value) => Some(f64::NAN),
            None if cell::is_marker(text) => Some(f64::NAN),
            value => value,
        })
    }

    #[cold]
    fn label(
        &mut self,
        subject: &mut Subject<'_>,
        field: &[u8],
        levels: &mut Dictionary,
    ) -> Result<u32> {
        let text = cell::text(field);
        let (text, kind) = (cell::trim(&text), subject.style.kind);
        if kind == Kind::Text {
            let is_missing =
                cell::is_always_missing(text) || self.context.declared.is_spelled(text);
            return Ok(if is_missing { MISSING } else { levels.text(text) });
        }
        Ok(match self.value(subject, text)? {
            Some(value) if value.is_nan() => MISSING,
            Some(_) if kind == Kind::Number && cell::is_integer(&self.context.plain) => {
                levels.text(&self.context.plain)
            }
            Some(value) => levels.value(kind, value),
            None => levels.text(text),
        })
    }
}

impl Style {
    const PLAIN: Self =
        Self { kind: Kind::Number, point: Some(b'.'), unit: "", order: crate::DateOrder::Ymd };

    /// The number that `text` stands for. A number's digits are left in `plain`.
    pub fn value(&self, text: &str, plain: &mut String) -> Option<f64> {
        match self.kind {
            Kind::Boolean => cell::truth(text),
            Kind::Date => {
                Some(Written::parse(text)?.instant(self.order, USUAL_CENTURY)?.value() / 86_400.0)
            }
            Kind::DateTime => {
                Some(Written::parse(text)?.instant(self.order, USUAL_CENTURY)?.value())
            }
            Kind::Number | Kind::Text => {
                let spelled = Spelled::new(text);
                let value = spelled.value(self.point.unwrap_or(b'.'), plain)?;
                (spelled.unit == self.unit || value == 0.0).then_some(value)
            }
        }
    }
}

impl Subject<'_> {
    /// The error for a value that does not suit the column.
    fn stray(&self, text: &str) -> Error {
        let (name, Style { kind, unit, point, .. }) = (self.name, self.style);
        let shown = match text.char_indices().nth(40) {
            Some((cut, _)) => format!("{:?}...", &text[..cut]),
            None => format!("{text:?}"),
        };
        let spelled = Spelled::new(text);
        let reads = |point| spelled.value(point, &mut String::new()).is_some();
        let is_number = kind == Kind::Number && (reads(b'.') || reads(b','));
        let (others, help) = match (point, unit) {
            _ if !is_number => (
                plural(if kind == Kind::Text { Kind::Number } else { kind }).to_owned(),
                format!(
                    "correct it; if it marks a gap, pass --na {shown}; \
                     if the column holds categories, pass --text {name:?}"
                ),
            ),
            (point, _) if !reads(point.unwrap_or(b'.')) => (
                format!("numbers whose decimal mark is `{}`", char::from(point.unwrap_or(b'.'))),
                "write them all alike; --decimal sets the mark".to_owned(),
            ),
            (_, "") => {
                ("bare numbers".to_owned(), "put the sign on all of them or none".to_owned())
            }
            _ => (format!("numbers with {unit}"), "put the same sign on all of them".to_owned()),
        };
        let problem = match kind {
            Kind::Text => format!("`{name}` holds {shown} where a number is needed"),
            _ => format!("`{name}` holds {shown} among {others}"),
        };
        Error::data(problem).help(help).in_column(name)
    }
}

/// How often each marker of a gap, other than a blank and `NA`, was met in each column.
#[derive(Default)]
pub struct Markers(BTreeMap<usize, BTreeMap<String, u64>>);

impl Markers {
    fn count(&mut self, column: usize, marker: &str) {
        let counts = self.0.entry(column).or_default();
        match counts.get_mut(marker) {
            Some(count) => *count += 1,
            None => _ = counts.insert(marker.to_owned(), 1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merge(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        for (column, counts) in &other.0 {
            for (marker, &count) in counts {
                let total = self.0.entry(*column).or_default().entry(marker.clone()).or_default();
                *total = combine(*total, count);
            }
        }
    }

    pub fn note(&self, names: &[String]) -> Option<Note> {
        let each = self.0.iter().flat_map(|(&column, counts)| {
            counts.iter().map(move |(marker, &count)| {
                format!("{marker:?} in {} of `{}`", words::counted(count, "row"), names[column])
            })
        });
        let message = format!("Read as missing: {}.", words::list(each));
        (!self.is_empty()).then(|| Note::new("missing_markers", message))
    }
}
