//! Arrow arrays as numbers and labels.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, Schema, TimeUnit};
use serde_json::Value;

use super::{
    Column, Dictionary, Field, Form, Kind, Labels, MISSING, Missing, Request, RowId, Source,
};
use crate::{Error, Result};

/// Turns Arrow arrays into the columns of a [`Batch`](super::Batch). One thread keeps one.
pub struct Decoder {
    slots: Vec<Slot>,
    missing: Missing,
}

/// The buffers of one request.
struct Slot {
    request: Request,
    numbers: Vec<f64>,
    codes: Vec<u32>,
    dictionary: Dictionary,
    /// The values of the last Arrow dictionary, and their codes.
    translation: Option<(ArrayRef, Vec<u32>)>,
}

/// Why an array could not be decoded.
enum Refusal {
    Type,
    Word { row: usize, word: String },
}

impl Decoder {
    /// A decoder for these requests. Nulls are missing, and so are the values in `missing`.
    pub fn new(requests: &[Request], missing: &[String]) -> Self {
        let slot = |&request| Slot {
            request,
            numbers: Vec::new(),
            codes: Vec::new(),
            dictionary: Dictionary::default(),
            translation: None,
        };
        let missing = Missing::new(missing);
        Self { slots: requests.iter().map(slot).collect(), missing }
    }

    /// What a column of `schema` holds. Its `arrays` are read only for an order of categories.
    pub fn field(
        schema: &Schema,
        column: usize,
        arrays: impl IntoIterator<Item = Result<ArrayRef>>,
    ) -> Result<Field> {
        let field = schema.field(column);
        let kind =
            kind_of(field.data_type()).ok_or_else(|| unusable(field.name(), field.data_type()))?;
        let polars = |prefix| field.metadata().iter().find(|(key, _)| key.starts_with(prefix));
        let order = match (field.data_type(), polars("_PL_ENUM_VALUES")) {
            (_, Some((_, levels))) => enum_levels(levels),
            // The dictionary of a polars `Categorical` is in order of arrival, which means nothing.
            (DataType::Dictionary(..), _) if polars("_PL_CATEGORICAL").is_none() => {
                category_order(arrays)?
            }
            _ => Vec::new(),
        };
        Ok(Field { order, is_row_name: is_pandas_index(schema, field.name()), ..kind.into() })
    }

    /// Decodes one array for each request. `source` and the `first` row serve error messages.
    pub fn decode<'a>(
        &'a mut self,
        arrays: &'a [ArrayRef],
        source: &dyn Source,
        first: RowId,
    ) -> Result<Vec<Column<'a>>> {
        let missing = &self.missing;
        let decode = |(slot, array): (&'a mut Slot, &'a ArrayRef)| {
            let name = &source.columns()[slot.request.column];
            slot.decode(array, missing).map_err(|refusal| match refusal {
                Refusal::Type => unusable(name, array.data_type()),
                Refusal::Word { row, word } => {
                    Error::data(format!("`{name}` holds {word:?} where a number is needed"))
                        .at(source.locate(RowId { row: first.row + row as u32, ..first }))
                        .in_column(name)
                }
            })
        };
        self.slots.iter_mut().zip(arrays).map(decode).collect()
    }
}

fn is_pandas_index(schema: &Schema, name: &str) -> bool {
    // Only this list is parsed, as the rest describes every column.
    let listed = || {
        let (_, rest) = schema.metadata().get("pandas")?.split_once("\"index_columns\":")?;
        serde_json::Deserializer::from_str(rest).into_iter::<Vec<Value>>().next()?.ok()
    };
    name.starts_with("__index_level_") || listed().is_some_and(|index| index.contains(&name.into()))
}

fn unusable(name: &str, data_type: &DataType) -> Error {
    Error::data(format!("`{name}` has the type {data_type}, which a model cannot use"))
        .help("leave it out of the formula, or convert it to numbers or text")
        .in_column(name)
}

fn kind_of(data_type: &DataType) -> Option<Kind> {
    use DataType::*;
    match data_type {
        Boolean => Some(Kind::Boolean),
        Date32 | Date64 => Some(Kind::Date),
        Timestamp(..) => Some(Kind::DateTime),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            Some(Kind::Text)
        }
        Dictionary(_, values) => kind_of(values).map(|_| Kind::Text),
        Null | Duration(_) | Time32(_) | Time64(_) => Some(Kind::Number),
        other => other.is_numeric().then_some(Kind::Number),
    }
}

/// The levels of a polars `Enum`, which it writes as `3;low4;high`.
fn enum_levels(mut text: &str) -> Vec<String> {
    let next = || {
        let (length, rest) = text.split_once(';')?;
        let (level, rest) = rest.split_at_checked(length.parse().ok()?)?;
        text = rest;
        Some(Dictionary::canonical(level).into_owned())
    };
    std::iter::from_fn(next).collect()
}

fn category_order(arrays: impl IntoIterator<Item = Result<ArrayRef>>) -> Result<Vec<String>> {
    let (mut dictionary, mut translation) = (Dictionary::default(), None);
    for array in arrays {
        if let Some(array) = array?.as_any_dictionary_opt() {
            // `kind_of` has accepted the type, and nothing else is refused as labels.
            let _ =
                translate(array.values(), &mut translation, &mut dictionary, &Missing::default());
        }
    }
    Ok(dictionary.levels().names().map(str::to_owned).collect())
}

impl Slot {
    fn decode<'a>(
        &'a mut self,
        array: &'a dyn Array,
        missing: &Missing,
    ) -> Result<Column<'a>, Refusal> {
        if self.request.form == Form::Numbers {
            return match array.as_primitive_opt::<Float64Type>() {
                Some(doubles) if doubles.null_count() == 0 && missing.numbers().is_empty() => {
                    Ok(Column::Numbers(doubles.values()))
                }
                _ => numbers(array, missing, &mut self.numbers)
                    .map(|()| Column::Numbers(&self.numbers)),
            };
        }
        let (codes, dictionary) = (&mut self.codes, &mut self.dictionary);
        match array.as_any_dictionary_opt() {
            Some(keyed) => {
                let known = translate(keyed.values(), &mut self.translation, dictionary, missing)?;
                look_up(array, known, MISSING, codes);
            }
            None => labels(array, missing, dictionary, codes)?,
        }
        Ok(Column::Labels(Labels { codes, dictionary }))
    }
}

/// The codes of an Arrow dictionary's values. Consecutive batches usually share those values.
fn translate<'a>(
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

/// Fills `out` with the entry of `table` for each key of a dictionary array.
fn look_up<T: Copy>(array: &dyn Array, table: &[T], null: T, out: &mut Vec<T>) {
    out.clear();
    downcast_dictionary_array!(
        array => out.extend(array.keys().values().iter().map(|&key| {
            table.get(key as i128 as usize).copied().unwrap_or(null)
        })),
        _ => {}
    );
    mark_nulls(array, null, out);
}

fn mark_nulls<T: Copy>(array: &dyn Array, null: T, values: &mut [T]) {
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        (!nulls.inner()).set_indices().for_each(|row| values[row] = null);
    }
}

/// Calls `visit` with the bytes of each value, empty for a null, if the array holds text.
fn each_text(array: &dyn Array, mut visit: impl FnMut(&[u8])) -> bool {
    let mut text = |value: Option<&str>| visit(value.unwrap_or_default().as_bytes());
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().iter().for_each(text),
        DataType::LargeUtf8 => array.as_string::<i64>().iter().for_each(text),
        DataType::Utf8View => array.as_string_view().iter().for_each(&mut text),
        other => {
            let bytes = |value: Option<&[u8]>| visit(value.unwrap_or_default());
            match other {
                DataType::Binary => array.as_binary::<i32>().iter().for_each(bytes),
                DataType::LargeBinary => array.as_binary::<i64>().iter().for_each(bytes),
                DataType::BinaryView => array.as_binary_view().iter().for_each(bytes),
                DataType::FixedSizeBinary(_) => array.as_fixed_size_binary().iter().for_each(bytes),
                _ => return false,
            }
        }
    }
    true
}

fn labels(
    array: &dyn Array,
    missing: &Missing,
    dictionary: &mut Dictionary,
    out: &mut Vec<u32>,
) -> Result<(), Refusal> {
    out.clear();
    let mut text = |bytes: &[u8]| {
        let Ok(code) = dictionary.raw(bytes, |dictionary| {
            // Escapes keep values that are not text, such as UUIDs, apart.
            let label = str::from_utf8(bytes)
                .map_or_else(|_| bytes.escape_ascii().to_string(), |text| text.trim().to_owned());
            let is_missing = missing.is_spelled(&label);
            Ok::<_, std::convert::Infallible>(if is_missing {
                MISSING
            } else {
                dictionary.text(&label)
            })
        });
        out.push(code);
    };
    if each_text(array, &mut text) {
        return Ok(());
    }
    let kind = kind_of(array.data_type()).ok_or(Refusal::Type)?;
    let mut values = Vec::with_capacity(array.len());
    numbers(array, missing, &mut values)?;
    out.extend(values.iter().enumerate().map(|(row, &value)| {
        let is_exact = value.is_nan() || value.abs() < 1e15;
        match array.data_type() {
            DataType::Float32 if value.fract() != 0.0 && value.is_finite() => {
                let digits = || (value as f32).to_string();
                dictionary.number_named(value, digits)
            }
            _ if is_exact => dictionary.value(kind, value),
            _ => match all_digits(array, row) {
                Some(digits) => dictionary.text(&digits),
                None => dictionary.value(kind, value),
            },
        }
    }));
    Ok(())
}

/// An integer that may be too long for a double.
fn all_digits(array: &dyn Array, row: usize) -> Option<String> {
    Some(match array.data_type() {
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).to_string(),
        DataType::UInt64 => array.as_primitive::<UInt64Type>().value(row).to_string(),
        DataType::Decimal64(_, 0) => array.as_primitive::<Decimal64Type>().value(row).to_string(),
        DataType::Decimal128(_, 0) => array.as_primitive::<Decimal128Type>().value(row).to_string(),
        DataType::Decimal256(_, 0) => array.as_primitive::<Decimal256Type>().value(row).to_string(),
        _ => return None,
    })
}

fn numbers(array: &dyn Array, missing: &Missing, out: &mut Vec<f64>) -> Result<(), Refusal> {
    out.clear();
    if let Some(keyed) = array.as_any_dictionary_opt() {
        let mut values = Vec::new();
        numbers(keyed.values(), missing, &mut values).map_err(|refusal| match refusal {
            Refusal::Word { row: key, word } => {
                let row = keyed.normalized_keys().iter().position(|&other| other == key);
                Refusal::Word { row: row.unwrap_or(0), word }
            }
            other => other,
        })?;
        look_up(array, &values, f64::NAN, out);
    } else if kind_of(array.data_type()) == Some(Kind::Text) {
        parse_text(array, missing, out)?;
    } else {
        convert(array, out)?;
        mark_nulls(array, f64::NAN, out);
    }
    for marker in missing.numbers() {
        out.iter_mut().filter(|value| *value == marker).for_each(|value| *value = f64::NAN);
    }
    Ok(())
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

/// Appends the value in every slot of the array, null or not.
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
        Date32 => each!(Date32Type, f64::from),
        Date64 => each!(Date64Type, |millis| millis as f64 / 86_400_000.0),
        Decimal32(_, scale) => each!(Decimal32Type, |digits| decimal(digits.into(), scale)),
        Decimal64(_, scale) => each!(Decimal64Type, |digits| decimal(digits.into(), scale)),
        Decimal128(_, scale) => each!(Decimal128Type, |digits| decimal(digits, scale)),
        Decimal256(_, scale) => each!(Decimal256Type, |digits| long_decimal(digits, scale)),
        Timestamp(unit, _) | Duration(unit) | Time64(unit) => {
            let data = array.to_data();
            out.extend(data.buffer::<i64>(0)[..array.len()].iter().map(|&t| seconds(t, unit)));
        }
        Time32(unit) => {
            let data = array.to_data();
            let ticks = &data.buffer::<i32>(0)[..array.len()];
            out.extend(ticks.iter().map(|&ticks| seconds(ticks.into(), unit)));
        }
        _ => downcast_integer_array!(
            array => out.extend(array.values().iter().map(|&value| value as f64)),
            _ => return Err(Refusal::Type),
        ),
    }
    Ok(())
}

fn seconds(ticks: i64, unit: TimeUnit) -> f64 {
    let split = |per_second: i64| {
        (ticks / per_second) as f64 + (ticks % per_second) as f64 / per_second as f64
    };
    match unit {
        TimeUnit::Second => ticks as f64,
        TimeUnit::Millisecond => split(1_000),
        TimeUnit::Microsecond => split(1_000_000),
        TimeUnit::Nanosecond => split(1_000_000_000),
    }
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
