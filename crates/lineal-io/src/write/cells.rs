//! The cells of any input as plain UTF-8 text.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use lineal::source::Kind;
use lineal::{Error, Result, Source};

use super::push_number;
use crate::input::{Input, Member};
use crate::scan::Rows;
use crate::text::{Style, Survey, cell};

/// One thread's view of an input's cells.
pub struct Cells<'a> {
    pub input: &'a Input,
    /// Whether gaps become blanks and dates ISO 8601, for a format that has types.
    is_typed: bool,
    file: Option<usize>,
    origins: Vec<Origin<'a>>,
    text: Vec<u8>,
    plain: String,
}

/// Where the current file has a column.
enum Origin<'a> {
    Constant(&'a str),
    /// The style is missing for a column that cannot be read but as text.
    Field(usize, &'a Survey, Option<Option<Style>>),
    Array(usize),
}

impl<'a> Cells<'a> {
    pub fn new(input: &'a Input, is_typed: bool) -> Self {
        Self {
            input,
            is_typed,
            file: None,
            origins: Vec::new(),
            text: Vec::new(),
            plain: String::new(),
        }
    }

    /// Gets ready for the rows of `file`.
    pub fn prepare(&mut self, file: usize) {
        if self.file.replace(file) == Some(file) {
            return;
        }
        let (input, member) = (self.input, &self.input.members[file]);
        let origin = |(column, name): (usize, &String)| match (
            input.partition(column),
            member.names().find(name),
            member,
        ) {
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

    /// The text of one cell. Numbers have a decimal point, and nothing between thousands.
    pub fn text(&mut self, rows: Rows<'_>, row: usize, column: usize) -> Result<&[u8]> {
        let name = &self.input.columns()[column];
        self.text.clear();
        match (&mut self.origins[column], rows) {
            (Origin::Constant(text), _) => return Ok(text.as_bytes()),
            (Origin::Array(at), Rows::Arrow(batch)) => {
                push_value(batch.column(*at), row, &mut self.text).map_err(|data_type| {
                    Error::data(format!(
                        "`{name}` has the type {data_type}, which text cannot hold"
                    ))
                    .help("write the output as Parquet")
                    .in_column(name)
                })?;
            }
            (Origin::Field(at, survey, style), Rows::Text(tile)) => {
                let written = cell::text(tile.field(row, *at));
                let text = cell::trim(&written);
                let style = style.get_or_insert_with(|| survey.style(name).ok());
                if let Some(open @ Style { point: None, .. }) = style
                    && text.contains(['.', ','])
                {
                    *style =
                        survey.point(name).ok().map(|point| Style { point: Some(point), ..*open });
                }
                let value =
                    style.and_then(|style| Some((style, style.value(text, &mut self.plain)?)));
                let is_gap = || {
                    let is_text = style.is_none_or(|style| style.kind == Kind::Text);
                    !is_text
                        && (text.is_empty()
                            || cell::is_marker(text)
                            || self.input.options.na.iter().any(|marker| marker == text))
                };
                match value {
                    _ if self.is_typed && is_gap() => {}
                    Some((Style { kind: Kind::Number, unit, point, .. }, _))
                        if self.is_typed || point == Some(b',') =>
                    {
                        let (before, after) = if unit == "%" { ("", unit) } else { (unit, "") };
                        let pieces = [before, &self.plain, after];
                        pieces
                            .iter()
                            .for_each(|piece| self.text.extend_from_slice(piece.as_bytes()));
                    }
                    Some((Style { kind: kind @ (Kind::Date | Kind::Boolean), .. }, value))
                        if self.is_typed =>
                    {
                        self.text.extend_from_slice(kind.label(value).as_bytes());
                    }
                    _ => self.text.extend_from_slice(written.as_bytes()),
                }
            }
            _ => unreachable!("rows come from the file that was prepared"),
        }
        Ok(&self.text)
    }
}

/// Appends one value of an array, or nothing for a null. Lists and structs are written as JSON is.
fn push_value(array: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<(), DataType> {
    macro_rules! value {
        ($type:ty) => {
            array.as_primitive::<$type>().value(row)
        };
    }
    macro_rules! decimal {
        ($type:ty) => {
            out.extend(array.as_primitive::<$type>().value_as_string(row).bytes())
        };
    }
    use DataType::*;
    if array.is_null(row) {
        return Ok(());
    }
    match array.data_type() {
        Null => {}
        Float64 => push_number(value!(Float64Type), out),
        Float32 => out.extend(zmij::Buffer::new().format(value!(Float32Type)).bytes()),
        Float16 => push_number(value!(Float16Type).into(), out),
        Boolean => out.extend(if array.as_boolean().value(row) { &b"true"[..] } else { b"false" }),
        Utf8 => out.extend(array.as_string::<i32>().value(row).as_bytes()),
        LargeUtf8 => out.extend(array.as_string::<i64>().value(row).as_bytes()),
        Utf8View => out.extend(array.as_string_view().value(row).as_bytes()),
        Binary => push_binary(array.as_binary::<i32>().value(row), out),
        LargeBinary => push_binary(array.as_binary::<i64>().value(row), out),
        BinaryView => push_binary(array.as_binary_view().value(row), out),
        FixedSizeBinary(_) => push_binary(array.as_fixed_size_binary().value(row), out),
        Decimal32(..) => decimal!(Decimal32Type),
        Decimal64(..) => decimal!(Decimal64Type),
        Decimal128(..) => decimal!(Decimal128Type),
        Decimal256(..) => decimal!(Decimal256Type),
        Date32 => out.extend(Kind::Date.label(value!(Date32Type).into()).bytes()),
        Date64 => out.extend(Kind::Date.label(value!(Date64Type) as f64 / 86_400_000.0).bytes()),
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => {
            push_time(array, row, *unit, out)
        }
        Dictionary(..) => downcast_dictionary_array!(
            array => push_value(array.values(), array.key(row).unwrap_or_default(), out)?,
            other => return Err(other.clone()),
        ),
        List(_) => push_list(&array.as_list::<i32>().value(row), out)?,
        LargeList(_) => push_list(&array.as_list::<i64>().value(row), out)?,
        FixedSizeList(..) => push_list(&array.as_fixed_size_list().value(row), out)?,
        Map(..) => push_list(&array.as_map().value(row), out)?,
        Struct(fields) => {
            out.push(b'{');
            for (index, (field, member)) in
                fields.iter().zip(array.as_struct().columns()).enumerate()
            {
                let _ = write!(out, "{}{:?}:", if index > 0 { "," } else { "" }, field.name());
                push_member(member, row, out)?;
            }
            out.push(b'}');
        }
        _ => downcast_integer_array!(
            array => out.extend(itoa::Buffer::new().format(array.value(row)).as_bytes()),
            other => return Err(other.clone()),
        ),
    }
    Ok(())
}

fn push_binary(bytes: &[u8], out: &mut Vec<u8>) {
    match str::from_utf8(bytes) {
        Ok(_) => out.extend(bytes),
        Err(_) => out.extend(bytes.escape_ascii()),
    }
}

/// Appends an instant or a time of day in ISO 8601, and a duration in seconds.
fn push_time(array: &dyn Array, row: usize, unit: TimeUnit, out: &mut Vec<u8>) {
    let data = array.to_data();
    let ticks: i128 = match array.data_type() {
        DataType::Time32(_) => data.buffer::<i32>(0)[row].into(),
        _ => data.buffer::<i64>(0)[row].into(),
    };
    let nanoseconds = ticks
        * match unit {
            TimeUnit::Second => 1_000_000_000,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        };
    let instant = jiff::Timestamp::from_nanosecond(nanoseconds).ok();
    let civil = instant.map(|instant| jiff::tz::Offset::UTC.to_datetime(instant));
    let _ = match (array.data_type(), civil) {
        (DataType::Timestamp(_, zone), Some(civil)) => {
            write!(out, "{civil}{}", if zone.is_some() { "Z" } else { "" })
        }
        (DataType::Time32(_) | DataType::Time64(_), Some(civil)) => write!(out, "{}", civil.time()),
        _ => write!(out, "{}", nanoseconds as f64 / 1e9),
    };
}

fn push_list(items: &dyn Array, out: &mut Vec<u8>) -> Result<(), DataType> {
    out.push(b'[');
    for index in 0..items.len() {
        out.extend((index > 0).then_some(b','));
        push_member(items, index, out)?;
    }
    out.push(b']');
    Ok(())
}

fn push_member(array: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<(), DataType> {
    let mut text = Vec::new();
    push_value(array, row, &mut text)?;
    let data_type = array.data_type();
    match data_type.is_numeric() || data_type.is_nested() || *data_type == DataType::Boolean {
        _ if array.is_null(row) => out.extend(b"null"),
        true => out.extend(text),
        false => _ = write!(out, "{:?}", String::from_utf8_lossy(&text)),
    }
    Ok(())
}
