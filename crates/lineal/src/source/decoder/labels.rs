//! Arrow values as labels. Values that differ never share one.

use std::borrow::Cow;
use std::convert::Infallible;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::field::kind_of;
use super::numbers::{decimals_of, numbers, per_second, ticks};
use super::{Decoder, Refusal, each_text};
use crate::source::dates::Instant;
use crate::source::{Dictionary, MISSING, Missing, dates};

/// A double tells apart all numbers of 15 digits.
const LONG: f64 = 1e15;

impl Decoder {
    /// The label of a binary value: its text if that is already a label, and otherwise its bytes
    /// with escapes.
    pub fn binary_label(bytes: &[u8]) -> Cow<'_, str> {
        let is_plain = |text: &str| {
            !text.contains(|c: char| c == '\\' || c.is_control())
                && Dictionary::canonical(text) == text
        };
        match str::from_utf8(bytes) {
            Ok(text) if is_plain(text) => text.into(),
            _ => {
                let escape = |(at, byte): (usize, &u8)| match byte {
                    b' ' if at == 0 || at + 1 == bytes.len() => r"\x20".to_owned(),
                    _ => byte.escape_ascii().to_string(),
                };
                bytes.iter().enumerate().map(escape).collect()
            }
        }
    }
}

/// The codes of an Arrow dictionary's values. Consecutive batches usually share those values.
pub(super) fn translate<'a>(
    values: &ArrayRef,
    last: &'a mut Option<(ArrayRef, Vec<u32>)>,
    dictionary: &mut Dictionary,
    missing: &Missing,
) -> Result<&'a [u32], Refusal> {
    let codes = match last.take() {
        Some((known, codes)) if known.to_data().ptr_eq(&values.to_data()) => codes,
        _ => {
            let mut codes = Vec::new();
            labels(values, missing, dictionary, &mut codes)?;
            codes
        }
    };
    Ok(&last.insert((values.clone(), codes)).1)
}

pub(super) fn labels(
    array: &dyn Array,
    missing: &Missing,
    dictionary: &mut Dictionary,
    out: &mut Vec<u32>,
) -> Result<(), Refusal> {
    out.clear();
    let data_type = array.data_type();
    let text = |bytes: &[u8]| {
        out.push(remembered(dictionary, bytes, |dictionary| {
            let label = match data_type.is_string() {
                true => String::from_utf8_lossy(bytes),
                false => Decoder::binary_label(bytes),
            };
            if missing.is_spelled(label.trim()) { MISSING } else { dictionary.text(&label) }
        }))
    };
    if each_text(array, text) {
        return Ok(());
    }
    let kind = kind_of(data_type).ok_or(Refusal::Type)?;
    let mut values = Vec::with_capacity(array.len());
    numbers(array, missing, &mut values)?;
    // Where a double may be too coarse, the label is made from what is stored.
    macro_rules! exactly {
        ($stored:expr, $least:expr, $label:expr) => {
            out.extend($stored.iter().zip(&values).map(|(&stored, &value)| {
                if !value.is_finite() || value.abs() < $least {
                    return dictionary.value(kind, value);
                }
                remembered(dictionary, &stored.to_le_bytes(), |of| of.text(&$label(stored)))
            }))
        };
    }
    macro_rules! digits {
        ($type:ty, $scale:expr) => {{
            let least = LONG / 10_f64.powi($scale.into());
            exactly!(array.as_primitive::<$type>().values(), least, |of| decimal_label(of, $scale))
        }};
    }
    match *data_type {
        DataType::Int64 => digits!(Int64Type, 0_i8),
        DataType::UInt64 => digits!(UInt64Type, 0_i8),
        DataType::Decimal64(_, scale) => digits!(Decimal64Type, scale),
        DataType::Decimal128(_, scale) => digits!(Decimal128Type, scale),
        DataType::Decimal256(_, scale) => digits!(Decimal256Type, scale),
        DataType::Time32(unit) | DataType::Time64(unit) => exactly!(ticks(array), 0.0, |ticks| {
            dates::time_label(Instant::from_ticks(ticks, per_second(unit)))
        }),
        DataType::Duration(unit) => {
            exactly!(ticks(array), 0.0, |ticks| decimal_label(ticks, decimals_of(unit)))
        }
        DataType::Timestamp(unit, _) => exactly!(ticks(array), 0.0, |ticks| {
            let label = Instant::from_ticks(ticks, per_second(unit)).label();
            label.unwrap_or_else(|| decimal_label(ticks, decimals_of(unit)))
        }),
        DataType::Float32 => out.extend(values.iter().map(|&value| match value.fract() {
            0.0 => dictionary.number(value),
            _ => dictionary.number_named(value, || (value as f32).to_string()),
        })),
        _ => out.extend(values.iter().map(|&value| dictionary.value(kind, value))),
    }
    Ok(())
}

#[inline]
fn remembered(
    dictionary: &mut Dictionary,
    bytes: &[u8],
    code: impl FnOnce(&mut Dictionary) -> u32,
) -> u32 {
    let Ok(code) = dictionary.raw(bytes, |dictionary| Ok::<_, Infallible>(code(dictionary)));
    code
}

/// `digits / 10^scale` in full, with no zeros at the end of its fraction.
fn decimal_label(digits: impl ToString, scale: i8) -> String {
    let (digits, places) = (digits.to_string(), usize::from(scale.unsigned_abs()));
    if scale <= 0 {
        return digits + &"0".repeat(places);
    }
    let (sign, digits) = digits.split_at(digits.starts_with('-').into());
    let padded = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}
