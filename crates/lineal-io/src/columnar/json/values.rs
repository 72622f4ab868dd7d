//! Builds columns from the values that Arrow's reader has found, so that dates and gaps are read as
//! they are in delimited text.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, NullArray, PrimitiveArray, StringArray,
};
use arrow_json::reader::{ArrayDecoder, DecoderContext, DecoderFactory, Tape, TapeElement};
use arrow_schema::{ArrowError, DataType, FieldRef, TimeUnit};
use lineal::source::Missing;
use lineal::source::dates::{Instant, Period, Written};

use crate::text::cell;

/// Gives each column a [`Values`].
#[derive(Debug)]
pub struct Columns(pub Missing);

impl DecoderFactory for Columns {
    fn make_default_decoder(
        &self,
        _: &DecoderContext,
        field: &FieldRef,
        _: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>, ArrowError> {
        let values = Values { data_type: field.data_type().clone(), declared: self.0.clone() };
        Ok((!field.data_type().is_nested()).then(|| Box::new(values) as _))
    }
}

struct Values {
    data_type: DataType,
    declared: Missing,
}

impl ArrayDecoder for Values {
    fn decode(&mut self, tape: &Tape<'_>, positions: &[u32]) -> Result<ArrayRef, ArrowError> {
        let texts = positions.iter().map(|&at| text(tape, at));
        let ticks = |text: &str, per_second: i64| {
            let Instant { seconds, nanos } = moment(text)?.0;
            let rest = i64::from(nanos) / (1_000_000_000 / per_second);
            seconds.checked_mul(per_second)?.checked_add(rest)
        };
        Ok(match self.data_type {
            DataType::Null => Arc::new(NullArray::new(positions.len())),
            DataType::Utf8 => Arc::new(texts.collect::<StringArray>()),
            DataType::Boolean => {
                Arc::new(texts.map(|text| text?.parse::<bool>().ok()).collect::<BooleanArray>())
            }
            DataType::Int64 => self.parse::<Int64Type>(texts, |text| text.parse().ok()),
            DataType::Decimal128(..) => {
                self.parse::<Decimal128Type>(texts, |text| text.parse().ok())
            }
            DataType::Decimal256(..) => {
                self.parse::<Decimal256Type>(texts, |text| text.parse().ok())
            }
            DataType::Date32 => {
                self.parse::<Date32Type>(texts, |text| Some((ticks(text, 1)? / 86_400) as i32))
            }
            DataType::Timestamp(TimeUnit::Nanosecond, _) => {
                self.parse::<TimestampNanosecondType>(texts, |text| ticks(text, 1_000_000_000))
            }
            DataType::Timestamp(..) => {
                self.parse::<TimestampMicrosecondType>(texts, |text| ticks(text, 1_000_000))
            }
            _ => self.parse::<Float64Type>(texts, |text| fast_float2::parse(text).ok()),
        })
    }
}

impl Values {
    /// The type was chosen to hold every value, so whatever `parse` refuses marks a gap.
    fn parse<'a, T: ArrowPrimitiveType>(
        &self,
        texts: impl Iterator<Item = Option<Cow<'a, str>>>,
        parse: impl Fn(&str) -> Option<T::Native>,
    ) -> ArrayRef {
        let value = |text: &str| parse(text).filter(|_| !self.declared.is_spelled(text));
        let array: PrimitiveArray<T> = texts.map(|text| value(cell::trim(&text?))).collect();
        Arc::new(array.with_data_type(self.data_type.clone()))
    }
}

/// The moment that a day or a time names beyond doubt, and how it was written.
pub fn moment(text: &str) -> Option<(Instant, Written)> {
    let written = Written::parse(text).filter(|written| written.period == Period::Day)?;
    Some((written.certain_instant()?, written))
}

/// A value as text: a number with the digits that it was given, and a list or an object as JSON.
pub fn text<'a>(tape: &Tape<'a>, at: u32) -> Option<Cow<'a, str>> {
    Some(match tape.get(at) {
        TapeElement::String(index) | TapeElement::Number(index) => tape.get_string(index).into(),
        TapeElement::True => "true".into(),
        TapeElement::False => "false".into(),
        TapeElement::StartList(end) | TapeElement::StartObject(end) => nested(tape, at, end).into(),
        _ => return None,
    })
}

fn nested(tape: &Tape<'_>, start: u32, end: u32) -> String {
    // For each open bracket, whether it is an object's, and how many keys and values it has had.
    let (mut out, mut open) = (String::new(), Vec::<(bool, usize)>::new());
    for at in start..=end {
        let element = tape.get(at);
        if let TapeElement::EndList(_) | TapeElement::EndObject(_) = element {
            out.extend(open.pop().map(|(is_object, _)| if is_object { '}' } else { ']' }));
            continue;
        }
        if let Some((is_object, count)) = open.last_mut() {
            let mark = if *is_object && *count % 2 == 1 { ':' } else { ',' };
            out.extend((*count > 0).then_some(mark));
            *count += 1;
        }
        match element {
            TapeElement::StartList(_) | TapeElement::StartObject(_) => {
                let is_object = matches!(element, TapeElement::StartObject(_));
                out.push(if is_object { '{' } else { '[' });
                open.push((is_object, 0));
            }
            TapeElement::String(index) => {
                out += &serde_json::Value::from(tape.get_string(index)).to_string();
            }
            _ => out += text(tape, at).as_deref().unwrap_or("null"),
        }
    }
    out
}
