//! Fields as numbers and labels.

use lineal::message::option::{DECIMAL, NA, TEXT};
use lineal::source::{Column, Dictionary, Form, Kind, Labels, MISSING, Request, dates};
use lineal::{Error, Result};

use super::cell::{self, Spelled};
use super::digits::{STRIPE_ROWS, set_bits};
use super::spelling::{CLOCK, Spelling};
use super::survey::Reading;
use super::{Markers, Style, Survey, TextFile, Tile};

/// A decimal mark that no plain number has, for a column whose own is still open.
const NO_POINT: u8 = b'\n';

/// One thread's buffers for the requested columns.
pub struct Decoder<'a> {
    slots: Vec<Slot<'a>>,
    /// The survey that the slots' styles come from, and its revisions then.
    survey: Option<(&'a Survey, usize)>,
    markers: Markers,
    plain: String,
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
    reading: Reading,
    /// Whether a label rests on what quotes mean, which may differ in the next part's file.
    rests_on_quotes: bool,
}

impl<'a> Decoder<'a> {
    pub fn new(requests: &[Request], names: &'a [String]) -> Self {
        let slot = |&Request { column, form }| {
            let (name, reading) = (&names[column], Reading::default());
            let subject = Subject { name, column, position: 0, reading, rests_on_quotes: false };
            let (numbers, codes, dictionary) = Default::default();
            Slot { form, subject, numbers, codes, dictionary }
        };
        let slots = requests.iter().map(slot).collect();
        Self { slots, survey: None, markers: Markers::default(), plain: String::new() }
    }

    /// Gets ready for a part of a file of `survey` that holds the columns at `positions`.
    pub fn prepare(&mut self, survey: &'a Survey, positions: &[usize]) -> Result<()> {
        let is_new = !self.survey.is_some_and(|(last, _)| std::ptr::eq(last, survey));
        if is_new {
            self.survey = Some((survey, survey.revisions()));
        }
        for (slot, &position) in self.slots.iter_mut().zip(positions) {
            slot.subject.position = position;
            if is_new {
                slot.subject.reading = survey.reading(slot.subject.name)?;
            }
            if std::mem::take(&mut slot.subject.rests_on_quotes) || is_new {
                slot.dictionary = Dictionary::default();
            }
        }
        Ok(())
    }

    pub fn decode(&mut self, survey: &Survey, tile: &Tile<'_>) -> Result<Vec<Column<'_>>> {
        let is_provisional = |slot: &Slot<'_>| slot.subject.reading.is_provisional;
        if self.slots.iter().any(is_provisional) && tile.has_commas_in_fields() {
            survey.complete()?;
            for slot in &mut self.slots {
                slot.subject.reading = survey.reading(slot.subject.name)?;
            }
        }
        // The error is that of the first bad field in the file, whichever column is read first.
        let mut first_error: Option<(usize, Error)> = None;
        let mut cells = Cells { tile, survey, markers: &mut self.markers, plain: &mut self.plain };
        for start in (0..tile.rows()).step_by(STRIPE_ROWS) {
            let rows = start..tile.rows().min(start + STRIPE_ROWS);
            if self.slots.len() > STRIPE_ROWS {
                tile.fetch(rows.clone());
            }
            for slot in &mut self.slots {
                let outcome = match slot.form {
                    Form::Numbers | Form::Clock => slot.read_numbers(&mut cells, rows.clone()),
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
        if self.survey.is_some_and(|(_, revisions)| revisions != survey.revisions()) {
            return Err(survey.revised());
        }
        let columns = self.slots.iter().map(|slot| match slot.form {
            Form::Numbers | Form::Clock => Column::Numbers(&slot.numbers[..tile.rows()]),
            Form::Labels => Column::Labels(Labels {
                codes: &slot.codes[..tile.rows()],
                dictionary: &slot.dictionary,
            }),
        });
        Ok(columns.collect())
    }

    /// The markers met since the last call.
    pub fn take_markers(&mut self) -> Markers {
        std::mem::take(&mut self.markers)
    }
}

/// The fields of a tile, and what it takes to read them.
struct Cells<'t> {
    tile: &'t Tile<'t>,
    survey: &'t Survey,
    markers: &'t mut Markers,
    /// The digits of the last number.
    plain: &'t mut String,
}

type Rows = std::ops::Range<usize>;

impl Slot<'_> {
    fn read_numbers(&mut self, cells: &mut Cells<'_>, rows: Rows) -> Result<(), (usize, Error)> {
        let (tile, position, style) =
            (cells.tile, self.subject.position, &self.subject.reading.style);
        self.numbers.resize(self.numbers.len().max(tile.rows()), 0.0);
        let out = &mut self.numbers[rows.clone()];
        let stripe = tile.stripe(position, rows.clone(), style.point.unwrap_or(NO_POINT));
        let all = stripe.all();
        let mut others = match style.kind {
            Kind::Number | Kind::Text if style.unit.is_empty() => stripe.read(out),
            // A declared marker may be spelled like any of these.
            _ if !style.missing.is_empty() => all,
            Kind::Date => stripe.read_each(all, out, |field| {
                Some(dates::iso_seconds(field).filter(|_| field.len() == 10)? / 86_400.0)
            }),
            Kind::DateTime => stripe.read_each(all, out, |field| match field {
                [time @ .., b':', _, _, b'Z'] if style.has_zone => {
                    dates::iso_seconds(&field[..time.len() + 3])
                }
                _ => dates::iso_seconds(field),
            }),
            Kind::Boolean => stripe.read_each(all, out, |field| cell::truth(field)),
            Kind::Number | Kind::Text => all,
        };
        for marker in style.missing.numbers().iter().chain(style.doubted.iter().map(|of| &of.value))
        {
            others |= out.iter().rfold(0, |bits, value| bits << 1 | u64::from(value == marker));
        }
        for other in set_bits(others) {
            let row = rows.start + other;
            let text = cell::text(tile.field(row, position));
            let text = cell::trim(&text);
            let value = cells.value(&mut self.subject, text).map_err(|error| (row, error))?;
            out[other] = value.ok_or_else(|| (row, self.subject.stray(text, tile, row)))?;
            if out[other].is_nan() && !cell::is_always_missing(text) {
                cells.markers.count(self.subject.column, text);
            } else if self.form == Form::Clock {
                out[other] += dates::Written::parse(text).map_or(0.0, |date| date.offset as f64);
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
    /// Tells the survey of a value, if its spelling is news.
    fn report(&mut self, subject: &mut Subject<'_>, text: &str, is_quoted: bool) -> Result<()> {
        let spelling = Spelling::of(text, is_quoted, self.plain);
        if !subject.reading.familiar.contains(&spelling) {
            self.survey.meet(subject.name, spelling, text)?;
            subject.reading = self.survey.reading(subject.name)?;
        }
        Ok(())
    }

    /// The number that a field stands for: NaN for a gap, and `None` for a word.
    fn value(&mut self, subject: &mut Subject<'_>, text: &str) -> Result<Option<f64>> {
        let Reading { style, is_grouped, .. } = &subject.reading;
        if cell::is_always_missing(text) || style.missing.is_spelled(text) {
            return Ok(Some(f64::NAN));
        }
        let mut value = style.value(text, self.plain);
        let grouping = if style.point == Some(b',') { '.' } else { ',' };
        if value.is_none() && cell::is_marker(text) {
            return Ok(Some(f64::NAN));
        } else if value.is_none() || (!is_grouped && text.contains(grouping)) {
            self.report(subject, text, false)?;
            value = subject.reading.style.value(text, self.plain);
        }
        let style = &subject.reading.style;
        let Some(value) = value.filter(|_| style.kind == Kind::Number) else { return Ok(value) };
        if style.missing.numbers().contains(&value) {
            return Ok(Some(f64::NAN));
        }
        let Some(doubt) = style.doubted.iter().find(|of| of.value == value) else {
            return Ok(Some(value));
        };
        let (name, marker, line) = (subject.name, &doubt.marker, doubt.line);
        let (gap, number) = (NA.is(marker), NA.is("''"));
        Err(Error::data(format!("`{name}` holds {text}, which line {line} may declare missing"))
            .help(format!("pass {gap} if it marks a gap, or {number} if it is a number"))
            .in_column(name))
    }

    #[cold]
    fn label(
        &mut self,
        subject: &mut Subject<'_>,
        field: &[u8],
        levels: &mut Dictionary,
    ) -> Result<u32> {
        let text = cell::text(field);
        let (text, file) = (cell::trim(&text), self.tile.file());
        if text.is_empty() || subject.reading.style.missing.is_spelled(text) {
            return Ok(MISSING);
        }
        if subject.reading.style.kind == Kind::Text {
            let is_quoted = text == "NA" && subject.is_set_apart(field, file)?;
            self.report(subject, text, is_quoted)?;
            let is_gap = subject.reading.style.is_gap_among_text(text, is_quoted);
            return Ok(if is_gap { MISSING } else { levels.text(text) });
        }
        let Some(value) = self.value(subject, text)? else { return Ok(levels.text(text)) };
        if value.is_nan() {
            return Ok(MISSING);
        }
        let label = subject.reading.style.label(text, value, self.plain);
        if label != text && subject.reading.style.kind == Kind::Number {
            let is_quoted = subject.is_set_apart(field, file)?;
            self.report(subject, text, is_quoted)?;
        }
        Ok(levels.text(if subject.reading.style.is_codes { text } else { &label }))
    }
}

impl Subject<'_> {
    /// Whether a field has quotes that mean something, however far into the file that shows.
    fn is_set_apart(&mut self, field: &[u8], file: &TextFile) -> Result<bool> {
        self.rests_on_quotes |= self.reading.style.kind == Kind::Text && cell::is_quoted(field);
        file.is_set_apart(field)
    }

    /// The error for a value that does not suit the column.
    fn stray(&self, text: &str, tile: &Tile<'_>, row: usize) -> Error {
        let (name, Style { kind, unit, point, .. }) = (self.name, self.reading.style.clone());
        let shown = match text.char_indices().nth(40) {
            Some((cut, _)) => format!("{:?}...", &text[..cut]),
            None => format!("{text:?}"),
        };
        let spelled = Spelled::new(text);
        let reads = |point| spelled.value(point, &mut String::new()).is_some();
        let is_number = kind == Kind::Number && unit != CLOCK && (reads(b'.') || reads(b','));
        let (others, help) = match (point, unit) {
            _ if !is_number => (
                match kind {
                    Kind::Number if unit == CLOCK => "times of day".to_owned(),
                    _ => (if kind == Kind::Text { Kind::Number } else { kind }).plural().to_owned(),
                },
                format!(
                    "correct it; if it marks a gap, pass {}; \
                     if the column holds categories, pass {}{}",
                    NA.is(&shown),
                    TEXT.quoted(name),
                    tile.if_not_data(row)
                ),
            ),
            (point, _) if !reads(point.unwrap_or(b'.')) => (
                format!("numbers whose decimal mark is `{}`", char::from(point.unwrap_or(b'.'))),
                format!("write them all alike; {DECIMAL} sets the mark"),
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
