//! One type for a column that several files hold, and the form in which Parquet can keep it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalMonthDayNanoType;
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef, IntervalUnit, TimeUnit};

/// A type that holds the values of two others, if there is one.
pub fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let field = |a: &FieldRef, b: &FieldRef| {
        let both = a.as_ref().clone().with_data_type(wider(a.data_type(), b.data_type())?);
        Some(Arc::new(both.with_nullable(a.is_nullable() || b.is_nullable())))
    };
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Dictionary(keys, a), Dictionary(more, b)) => {
            let keys = wider(keys, more).filter(DataType::is_integer).unwrap_or(Int64);
            Dictionary(keys.into(), wider(a, b)?.into())
        }
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => wider(values, other)?,
        _ if a.is_numeric() && b.is_numeric() => wider_number(a, b)?,
        _ if a.is_string() && b.is_string() => LargeUtf8,
        _ if a.is_binary() && b.is_binary() => LargeBinary,
        (Date32 | Date64, Date32 | Date64) => Date32,
        (Timestamp(a, zone), Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Timestamp(*a.max(b), if zone == other { zone.clone() } else { Some("UTC".into()) })
        }
        (Time32(a), Time32(b)) => Time32(*a.max(b)),
        (Time32(a) | Time64(a), Time32(b) | Time64(b)) => Time64(*a.max(b)),
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        (Interval(_), Interval(_)) => Interval(IntervalUnit::MonthDayNano),
        (List(a), List(b)) => List(field(a, b)?),
        (
            List(a) | LargeList(a) | FixedSizeList(a, _),
            List(b) | LargeList(b) | FixedSizeList(b, _),
        ) => LargeList(field(a, b)?),
        (Struct(a), Struct(b)) if a.iter().map(|of| of.name()).eq(b.iter().map(|of| of.name())) => {
            Struct(a.iter().zip(b).map(|(a, b)| field(a, b)).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

fn wider_number(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    if a.is_floating() || b.is_floating() {
        let is_short = |of: &DataType| matches!(of, Float16 | Float32);
        return Some(if is_short(a) && is_short(b) { Float32 } else { Float64 });
    }
    let holds = |wide: &DataType, narrow: &DataType| {
        let (wide_bytes, narrow_bytes) = (wide.primitive_width(), narrow.primitive_width());
        match (wide.is_signed_integer(), narrow.is_signed_integer()) {
            _ if !narrow.is_integer() => false,
            (true, false) => wide_bytes > narrow_bytes,
            (false, true) => false,
            _ => wide_bytes >= narrow_bytes,
        }
    };
    let integers = [Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64];
    integers.into_iter().find(|wide| holds(wide, a) && holds(wide, b)).or_else(|| {
        // The digits before the point and after it.
        let digits = |of: &DataType| match *of {
            Decimal32(all, after)
            | Decimal64(all, after)
            | Decimal128(all, after)
            | Decimal256(all, after) => (i16::from(all) - i16::from(after), after),
            _ => (20, 0),
        };
        let (before, after) = (digits(a).0.max(digits(b).0), digits(a).1.max(digits(b).1));
        match before + i16::from(after) {
            all @ ..=38 => Some(Decimal128(all as u8, after)),
            all @ ..=76 => Some(Decimal256(all as u8, after)),
            _ => None,
        }
    })
}

/// The nearest type that Parquet has a name for. Any other would be bare integers to most readers.
pub fn storable(data_type: &DataType) -> DataType {
    use DataType::*;
    let field =
        |of: &FieldRef| Arc::new(of.as_ref().clone().with_data_type(storable(of.data_type())));
    match data_type {
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(_) => Time32(TimeUnit::Millisecond),
        Date64 => Date32,
        Dictionary(keys, values) => Dictionary(keys.clone(), storable(values).into()),
        RunEndEncoded(_, values) => storable(values.data_type()),
        List(item) => List(field(item)),
        LargeList(item) => LargeList(field(item)),
        FixedSizeList(item, length) => FixedSizeList(field(item), *length),
        Map(entries, is_sorted) => Map(field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

/// An array in a wider type. It is an error if a value would change.
pub fn widen(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let (from, cast) =
        (array.data_type(), |of: &dyn Array, to| cast_with_options(of, to, &strictly));
    if let DataType::Interval(_) = from {
        return interval_bytes(&cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?);
    }
    let wide = cast(array, to)?;
    let may_round = *to == DataType::Float64 && (from.is_integer() || from.is_decimal());
    if may_round && *cast(&wide, from)? != **array {
        let problem = "another file holds it as floats, which have too few digits";
        return Err(ArrowError::CastError(problem.to_owned()));
    }
    Ok(wide)
}

/// Parquet's form of intervals: months, days and milliseconds, none of them negative.
fn interval_bytes(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let mut values = Vec::with_capacity(array.len());
    for value in array.as_primitive::<IntervalMonthDayNanoType>() {
        let bytes = value.map(|of| {
            let millis = (of.nanoseconds % 1_000_000 == 0).then_some(of.nanoseconds / 1_000_000)?;
            let parts =
                [of.months.into(), of.days.into(), millis].map(|part| u32::try_from(part).ok());
            Some([parts[0]?, parts[1]?, parts[2]?].map(u32::to_le_bytes).concat())
        });
        let unfit = || {
            ArrowError::CastError("an interval is negative or finer than a millisecond".to_owned())
        };
        values.push(bytes.map(|bytes| bytes.ok_or_else(unfit)).transpose()?);
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), 12)?))
}
