//! Arrow values as text.

use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use lineal::source::Kind;

use super::push_number;

/// Appends one value of an array, or nothing for a null. Lists and structs are written as JSON is.
pub fn push_value(array: &dyn Array, row: usize, out: &mut Vec<u8>) -> Result<(), DataType> {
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
