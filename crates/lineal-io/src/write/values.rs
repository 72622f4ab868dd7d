//! Arrow values as text.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use chrono::DateTime;
use lineal::source::dates::Instant;
use lineal::source::{Decoder, Kind};

use super::push_number;

const NANOS: i128 = 1_000_000_000;

/// Appends one value of an array, or nothing for a null. Lists and structs are written as JSON is.
pub fn push_value(array: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<(), DataType> {
    macro_rules! value {
        ($type:ty) => {
            array.as_primitive::<$type>().value(row)
        };
    }
    macro_rules! decimal {
        ($type:ty, $scale:expr) => {
            out.extend(<$type>::format_decimal(value!($type), u8::MAX, *$scale).bytes())
        };
    }
    let mut binary = |bytes| push_binary(bytes, array.data_type(), out);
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
        Binary => binary(array.as_binary::<i32>().value(row)),
        LargeBinary => binary(array.as_binary::<i64>().value(row)),
        BinaryView => binary(array.as_binary_view().value(row)),
        FixedSizeBinary(_) => binary(array.as_fixed_size_binary().value(row)),
        Decimal32(_, scale) => decimal!(Decimal32Type, scale),
        Decimal64(_, scale) => decimal!(Decimal64Type, scale),
        Decimal128(_, scale) => decimal!(Decimal128Type, scale),
        Decimal256(_, scale) => decimal!(Decimal256Type, scale),
        Date32 => match value!(Date32Type) {
            day if day.unsigned_abs() >= i32::MAX as u32 => push_infinity(day < 0, out),
            day => out.extend(Kind::Date.label(day.into()).bytes()),
        },
        Date64 => out.extend(Kind::Date.label(value!(Date64Type) as f64 / 86_400_000.0).bytes()),
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => {
            push_time(array, row, *unit, out)
        }
        Interval(IntervalUnit::YearMonth) => {
            push_interval(value!(IntervalYearMonthType), 0, 0, out)
        }
        Interval(IntervalUnit::DayTime) => {
            let value = value!(IntervalDayTimeType);
            push_interval(0, value.days, i64::from(value.milliseconds) * 1_000_000, out)
        }
        Interval(IntervalUnit::MonthDayNano) => {
            let value = value!(IntervalMonthDayNanoType);
            push_interval(value.months, value.days, value.nanoseconds, out)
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

fn push_infinity(is_negative: bool, out: &mut Vec<u8>) {
    out.extend(if is_negative { &b"-infinity"[..] } else { b"infinity" });
}

/// Appends an instant or a time of day in ISO 8601, and a duration in seconds.
fn push_time(array: &dyn Array, row: usize, unit: TimeUnit, out: &mut Vec<u8>) {
    let data = array.to_data();
    let ticks: i64 = match array.data_type() {
        DataType::Time32(_) => data.buffer::<i32>(0)[row].into(),
        _ => data.buffer::<i64>(0)[row],
    };
    let per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let Instant { seconds, nanos } = Instant::from_ticks(ticks, per_second);
    let civil = DateTime::from_timestamp(seconds, 0).map(|time| time.naive_utc());
    match (array.data_type(), civil) {
        (DataType::Timestamp(..), _) if ticks.unsigned_abs() >= i64::MAX as u64 => {
            push_infinity(ticks < 0, out)
        }
        (DataType::Timestamp(_, zone), Some(civil)) => {
            let _ = write!(out, "{civil:?}");
            push_fraction(nanos, out);
            out.extend(zone.as_ref().map(|_| b'Z'));
        }
        (DataType::Time32(_) | DataType::Time64(_), _) => {
            let _ =
                write!(out, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            push_fraction(nanos, out);
        }
        _ => push_seconds(i128::from(seconds) * NANOS + i128::from(nanos), out),
    }
}

/// Appends an interval's seconds, or ISO 8601's form of it if it counts months.
fn push_interval(months: i32, days: i32, nanos: i64, out: &mut Vec<u8>) {
    if months == 0 {
        return push_seconds(i128::from(days) * 86_400 * NANOS + i128::from(nanos), out);
    }
    let _ = write!(out, "P{months}M{days}DT");
    push_seconds(nanos.into(), out);
    out.push(b'S');
}

fn push_seconds(nanos: i128, out: &mut Vec<u8>) {
    let _ = write!(out, "{}{}", if nanos < 0 { "-" } else { "" }, nanos.abs() / NANOS);
    push_fraction((nanos.abs() % NANOS) as u32, out);
}

fn push_fraction(nanos: u32, out: &mut Vec<u8>) {
    if nanos > 0 {
        out.extend(format!(".{nanos:09}").trim_end_matches('0').bytes());
    }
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

/// Sixteen bytes that are not text, in a column of that width, are written as a UUID.
fn push_binary(bytes: &[u8], data_type: &DataType, out: &mut Vec<u8>) {
    match (Decoder::binary_label(bytes), <[u8; 16]>::try_from(bytes), data_type) {
        (label, Ok(uuid), DataType::FixedSizeBinary(_)) if label.as_bytes() != bytes => {
            let hex = format!("{:032x}", u128::from_be_bytes(uuid));
            out.extend(
                [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-").bytes(),
            );
        }
        (label, ..) => out.extend(label.bytes()),
    }
}
