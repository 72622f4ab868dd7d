//! Arrow values as numbers.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_integer_array};
use arrow_schema::{DataType, IntervalUnit, TimeUnit};

use super::field::kind_of;
use super::{Refusal, each_text, look_up, mark_nulls};
use crate::source::dates::Instant;
use crate::source::{Kind, Missing};

pub(super) fn numbers(array: &dyn Array, na: &Missing, out: &mut Vec<f64>) -> Result<(), Refusal> {
    out.clear();
    if let Some(keyed) = array.as_any_dictionary_opt() {
        let mut values = Vec::new();
        numbers(keyed.values(), na, &mut values).map_err(|mut refusal| {
            if let Refusal::Word { row, .. } | Refusal::Months { row } = &mut refusal {
                *row = keyed.normalized_keys().iter().position(|key| key == row).unwrap_or(0);
            }
            refusal
        })?;
        look_up(array, &values, f64::NAN, out);
    } else if kind_of(array.data_type()) == Some(Kind::Text) {
        parse_text(array, na, out)?;
    } else {
        convert(array, out)?;
        mark_nulls(array, f64::NAN, out);
    }
    for marker in na.numbers().iter().map(|&marker| as_stored(marker, array.data_type())) {
        out.iter_mut().filter(|value| **value == marker).for_each(|value| *value = f64::NAN);
    }
    Ok(())
}

/// What a number became when it was saved in a column of this type.
fn as_stored(number: f64, data_type: &DataType) -> f64 {
    match data_type {
        DataType::Float16 => <Float16Type as ArrowPrimitiveType>::Native::from_f64(number).into(),
        DataType::Float32 => (number as f32).into(),
        _ => number,
    }
}

fn parse_text(array: &dyn Array, missing: &Missing, out: &mut Vec<f64>) -> Result<(), Refusal> {
    let mut outcome = Ok(());
    each_text(array, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let word = text.trim();
        let is_missing = word.is_empty() || missing.is_spelled(word);
        let value = if is_missing { Ok(f64::NAN) } else { word.parse() };
        if value.is_err() && outcome.is_ok() {
            outcome = Err(Refusal::Word { row: out.len(), word: word.to_owned() });
        }
        out.push(value.unwrap_or(f64::NAN));
    });
    outcome
}

/// Appends the value in every slot of the array, null or not. The greatest and least dates and
/// timestamps are infinite, as DuckDB and PostgreSQL mean them.
fn convert(array: &dyn Array, out: &mut Vec<f64>) -> Result<(), Refusal> {
    macro_rules! each {
        ($type:ty, $convert:expr) => {
            out.extend(array.as_primitive::<$type>().values().iter().copied().map($convert))
        };
    }
    use DataType::*;
    match *array.data_type() {
        Null => out.resize(array.len(), f64::NAN),
        Boolean => out.extend(array.as_boolean().values().iter().map(f64::from)),
        Float16 => each!(Float16Type, f64::from),
        Float32 => each!(Float32Type, f64::from),
        Float64 => each!(Float64Type, f64::from),
        Date32 => each!(Date32Type, |day| match day.unsigned_abs() >= i32::MAX as u32 {
            true => f64::INFINITY.copysign(day.into()),
            false => day.into(),
        }),
        Date64 => each!(Date64Type, |millis| millis as f64 / 86_400_000.0),
        Decimal32(_, scale) => each!(Decimal32Type, |digits| decimal(digits.into(), scale)),
        Decimal64(_, scale) => each!(Decimal64Type, |digits| decimal(digits.into(), scale)),
        Decimal128(_, scale) => each!(Decimal128Type, |digits| decimal(digits, scale)),
        Decimal256(_, scale) => each!(Decimal256Type, |digits| long_decimal(digits, scale)),
        Timestamp(unit, _) | Time32(unit) | Time64(unit) => {
            // An arm for each unit lets the compiler divide by constants.
            let ticks = ticks(array);
            match unit {
                TimeUnit::Second => out.extend(ticks.iter().map(moment::<1>)),
                TimeUnit::Millisecond => out.extend(ticks.iter().map(moment::<1_000>)),
                TimeUnit::Microsecond => out.extend(ticks.iter().map(moment::<1_000_000>)),
                TimeUnit::Nanosecond => out.extend(ticks.iter().map(moment::<1_000_000_000>)),
            }
        }
        Duration(unit) => out.extend(ticks(array).iter().map(|&of| seconds(of, per_second(unit)))),
        Interval(unit) => {
            for row in 0..array.len() {
                let length = if array.is_null(row) { Some(0.0) } else { length(array, unit, row) };
                out.push(length.ok_or(Refusal::Months { row })?);
            }
        }
        _ => downcast_integer_array!(
            array => out.extend(array.values().iter().map(|&value| value as f64)),
            _ => return Err(Refusal::Type),
        ),
    }
    Ok(())
}

/// The counts in an array of timestamps, times of day or durations.
pub(super) fn ticks(array: &dyn Array) -> Vec<i64> {
    let (data, rows) = (array.to_data(), array.len());
    match array.data_type() {
        DataType::Time32(_) => data.buffer::<i32>(0)[..rows].iter().map(|&of| of.into()).collect(),
        _ => data.buffer::<i64>(0)[..rows].to_vec(),
    }
}

/// How many decimals of a second a unit has.
pub(super) fn decimals_of(unit: TimeUnit) -> i8 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

pub(super) fn per_second(unit: TimeUnit) -> i64 {
    10_i64.pow(decimals_of(unit) as u32)
}

#[inline]
fn moment<const PER_SECOND: i64>(&ticks: &i64) -> f64 {
    match ticks.unsigned_abs() >= i64::MAX as u64 {
        true => f64::INFINITY.copysign(ticks as f64),
        // Such ticks always suit a double, and this way of splitting them is the quicker.
        false if PER_SECOND <= 1_000_000 && ticks >= 0 => seconds(ticks, PER_SECOND),
        false => Instant::from_ticks(ticks, PER_SECOND).value(),
    }
}

#[inline]
fn seconds(ticks: i64, per_second: i64) -> f64 {
    (ticks / per_second) as f64 + (ticks % per_second) as f64 / per_second as f64
}

/// The seconds in an interval, unless it counts months. A day has 24 hours.
fn length(array: &dyn Array, unit: IntervalUnit, row: usize) -> Option<f64> {
    let (months, days, rest) = match unit {
        IntervalUnit::YearMonth => {
            (array.as_primitive::<IntervalYearMonthType>().value(row), 0, 0.0)
        }
        IntervalUnit::DayTime => {
            let value = array.as_primitive::<IntervalDayTimeType>().value(row);
            (0, value.days, seconds(value.milliseconds.into(), 1_000))
        }
        IntervalUnit::MonthDayNano => {
            let value = array.as_primitive::<IntervalMonthDayNanoType>().value(row);
            (value.months, value.days, seconds(value.nanoseconds, 1_000_000_000))
        }
    };
    (months == 0).then_some(f64::from(days) * 86_400.0 + rest)
}

/// `digits / 10^scale`, correctly rounded: the division's two sides are exact.
fn decimal(digits: i128, scale: i8) -> f64 {
    if digits.unsigned_abs() < 1 << 53 && (0..=18).contains(&scale) {
        digits as i64 as f64 / 10_i64.pow(scale as u32) as f64
    } else {
        long_decimal(digits, scale)
    }
}

fn long_decimal(digits: impl std::fmt::Display, scale: i8) -> f64 {
    format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN)
}
