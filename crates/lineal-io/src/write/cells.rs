//! The cells of any input as plain UTF-8 text.

use std::borrow::Cow;

use lineal::source::Kind;
use lineal::source::dates::{Period, Written};
use lineal::{Error, Result, Source};

use super::values::push_value;
use crate::input::Input;
use crate::member::Member;
use crate::scan::Rows;
use crate::text::{CLOCK, STRIPE_ROWS, Spelling, Style, Survey, cell};

/// One thread's view of an input's cells.
pub struct Cells<'a> {
    pub input: &'a Input,
    file: Option<usize>,
    origins: Vec<Origin<'a>>,
    rewriter: Rewriter,
}

/// Where the current file has a column.
enum Origin<'a> {
    Constant(&'a str),
    /// The style is missing for a column that cannot be read but as text.
    Field(usize, &'a Survey, Option<Option<Box<Style>>>),
    Array(usize),
}

impl<'a> Cells<'a> {
    pub fn new(input: &'a Input, is_typed: bool) -> Self {
        let rewriter = Rewriter { is_typed, text: Vec::new(), plain: String::new() };
        Self { input, file: None, origins: Vec::new(), rewriter }
    }

    /// Gets ready for the rows of `file`.
    pub fn prepare(&mut self, file: usize) {
        if self.file.replace(file) == Some(file) {
            return;
        }
        let (input, member) = (self.input, &self.input.members[file]);
        let find =
            |column, name: &str| (input.partition(column), member.names().find(name), member);
        let origin = |(column, name): (usize, &String)| match find(column, name) {
            (Some(partition), ..) => Origin::Constant(&partition.values[file]),
            (_, None, _) => Origin::Constant(""),
            (_, Some(at), Member::Text(file)) => {
                Origin::Field(at as usize, input.survey(file), None)
            }
            (_, Some(at), Member::Columnar(_)) => Origin::Array(at as usize),
        };
        self.origins = input.columns().iter().enumerate().map(origin).collect();
    }

    /// Whether the file has all the input's columns, in the same order.
    pub fn is_in_order(&self) -> bool {
        let mut origins = self.origins.iter().enumerate();
        origins.all(|(column, origin)| matches!(origin, Origin::Field(at, ..) if *at == column))
    }

    /// A column of a tile as numbers, if each is bare, or a gap, and passes `is_fit`.
    pub fn numbers(
        &self,
        rows: Rows<'_>,
        column: usize,
        is_fit: impl Fn(&[u8]) -> bool,
    ) -> Option<Vec<f64>> {
        let (Origin::Field(at, _, Some(Some(style))), Rows::Text(tile)) =
            (&self.origins[column], rows)
        else {
            return None;
        };
        let is_plain =
            style.kind == Kind::Number && style.unit.is_empty() && style.missing.is_empty();
        let is_bare =
            |field: &[u8]| field.first().is_none_or(|&first| first > b'"') && is_fit(field);
        if !is_plain || !(0..tile.rows()).all(|row| is_bare(tile.field(row, *at))) {
            return None;
        }
        let (point, mut values) = (style.point?, vec![0.0; tile.rows()]);
        let mut stripes = values.chunks_mut(STRIPE_ROWS).zip((0..).step_by(STRIPE_ROWS));
        stripes
            .all(|(out, first)| tile.stripe(*at, first..first + out.len(), point).read(out) == 0)
            .then_some(values)
    }

    /// Whether a cell is a label that, without quotes, would be a gap or another number's.
    pub fn is_code(&self, rows: Rows<'_>, row: usize, column: usize, text: &[u8]) -> Result<bool> {
        let is_respelled = || {
            let number = fast_float2::parse::<f64, _>(text).ok().filter(|value| value.is_finite());
            number.is_some_and(|value| value.to_string().as_bytes() != text)
        };
        match (&self.origins[column], rows) {
            (Origin::Field(at, ..), Rows::Text(tile)) => {
                let field = tile.field(row, *at);
                Ok(cell::is_quoted(field)
                    && (text == b"NA" || is_respelled())
                    && tile.file().is_set_apart(field)?)
            }
            _ => Ok(text == b"NA"),
        }
    }

    /// The text of one cell. Numbers have a decimal point, and nothing between thousands.
    pub fn text<'s>(&'s mut self, rows: Rows<'s>, row: usize, column: usize) -> Result<&'s [u8]> {
        let name = &self.input.columns()[column];
        let out = &mut self.rewriter.text;
        out.clear();
        match (&mut self.origins[column], rows) {
            (Origin::Constant(text), _) => Ok(text.as_bytes()),
            (Origin::Array(at), Rows::Arrow(batch)) => {
                match push_value(batch.column(*at), row, out) {
                    Ok(()) => Ok(&self.rewriter.text),
                    Err(data_type) => {
                        let problem =
                            format!("`{name}` has the type {data_type}, which text cannot hold");
                        Err(Error::data(problem)
                            .help("write the output as Parquet")
                            .in_column(name))
                    }
                }
            }
            (Origin::Field(at, survey, style), Rows::Text(tile)) => {
                let field = tile.field(row, *at);
                let settled = || survey.style(name).ok().map(Box::new);
                let style = style.get_or_insert_with(settled);
                if style.as_ref().is_some_and(|style| style.point.is_none())
                    && field.iter().any(|byte| b".,".contains(byte))
                    && let text = cell::trimmed(field)
                    && let number @ Spelling::Number(_) =
                        Spelling::of(&text, false, &mut String::new())
                {
                    *style = survey.meet(name, number, &text).ok().and_then(|()| settled());
                }
                let is_label = self.rewriter.is_typed
                    && field.trim_ascii() == b"\"NA\""
                    && tile.file().is_set_apart(field)?;
                Ok(self.rewriter.rewrite(field, style.as_deref(), is_label))
            }
            _ => unreachable!("rows come from the file that was prepared"),
        }
    }
}

/// Writes fields of text in their plainest form.
struct Rewriter {
    /// Whether gaps become blanks and dates ISO 8601, for a format that has types.
    is_typed: bool,
    text: Vec<u8>,
    plain: String,
}

impl Rewriter {
    /// `is_label` says that the field is an `NA` that its quotes set apart.
    fn rewrite<'s>(&'s mut self, raw: &'s [u8], style: Option<&Style>, is_label: bool) -> &'s [u8] {
        let Some(style) = style.filter(|style| style.kind != Kind::Text) else {
            let is_gap = |style: &Style| style.is_gap_among_text(&cell::trimmed(raw), is_label);
            let is_gap = self.is_typed && style.is_some_and(is_gap);
            return if is_gap { &[] } else { self.as_written(raw) };
        };
        let point = style.point.unwrap_or(b'.');
        if style.kind == Kind::Number && style.missing.is_empty() && cell::is_plain(raw, point) {
            if point == b'.' {
                return raw;
            }
            self.text.extend(raw.iter().map(|&byte| if byte == point { b'.' } else { byte }));
            return &self.text;
        }
        let written = cell::text(raw);
        let text = cell::trim(&written);
        let is_declared = style.missing.is_spelled(text);
        if self.is_typed && (text.is_empty() || is_declared || cell::is_marker(text)) {
            return &[];
        }
        let is_digits = |rest: &str| rest.bytes().all(|of| of.is_ascii_digit());
        let is_phone_number = text.len() > 7 && text.strip_prefix('+').is_some_and(is_digits);
        match (style.kind, style.value(text, &mut self.plain).filter(|_| !is_phone_number)) {
            (_, Some(value)) if self.is_typed && style.missing.numbers().contains(&value) => {}
            (Kind::Number, Some(_)) if style.unit != CLOCK && (self.is_typed || point == b',') => {
                let (before, after) = if style.unit == "%" { ("", "%") } else { (style.unit, "") };
                for piece in [before, &self.plain, after] {
                    self.text.extend_from_slice(piece.as_bytes());
                }
            }
            // A month or a quarter has no type of its own, and stays as it is.
            (Kind::Date | Kind::Boolean, Some(value))
                if self.is_typed
                    && Written::parse(text).is_none_or(|of| of.period == Period::Day) =>
            {
                self.text.extend_from_slice(style.kind.label(value).as_bytes());
            }
            _ => self.text.extend_from_slice(written.as_bytes()),
        }
        &self.text
    }

    fn as_written<'s>(&'s mut self, field: &'s [u8]) -> &'s [u8] {
        match cell::text(field) {
            Cow::Borrowed(text) => text.as_bytes(),
            Cow::Owned(text) => {
                self.text = text.into_bytes();
                &self.text
            }
        }
    }
}
