//! Arrow arrays as numbers and labels.

mod field;
mod labels;
mod numbers;

use self::labels::{labels, translate};
use self::numbers::numbers;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, downcast_dictionary_array};
use arrow_schema::DataType;

use super::{Column, Dictionary, Form, Labels, MISSING, Missing, Request, RowId, Source, to_clock};
use crate::base::{Error, Result};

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
    /// The type whose raw values the dictionary remembers.
    data_type: DataType,
    /// The values of the last Arrow dictionary, and their codes.
    translation: Option<(ArrayRef, Vec<u32>)>,
}

/// Why an array could not be decoded.
enum Refusal {
    Type,
    Word { row: usize, word: String },
    Months { row: usize },
}

impl Decoder {
    /// A decoder for these requests. Nulls are missing, and so are the values in `missing`.
    pub fn new(requests: &[Request], missing: &[String]) -> Self {
        let slot = |&request| Slot {
            request,
            numbers: Vec::new(),
            codes: Vec::new(),
            dictionary: Dictionary::default(),
            data_type: DataType::Null,
            translation: None,
        };
        let missing = Missing::new(missing);
        Self { slots: requests.iter().map(slot).collect(), missing }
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
            slot.decode(array, missing).map_err(|refusal| {
                let (row, error) = match refusal {
                    Refusal::Type => return unusable(name, array.data_type()),
                    Refusal::Word { row, word } => (
                        row,
                        Error::data(format!("`{name}` holds {word:?} where a number is needed")),
                    ),
                    Refusal::Months { row } => {
                        let problem = format!("`{name}` counts months, which have no one length");
                        (row, Error::data(problem).help("convert it to a number of months or days"))
                    }
                };
                error
                    .at(source.locate(RowId { row: first.row + row as u32, ..first }))
                    .in_column(name)
            })
        };
        self.slots.iter_mut().zip(arrays).map(decode).collect()
    }
}

fn unusable(name: &str, data_type: &DataType) -> Error {
    Error::data(format!("`{name}` has the type {data_type}, which a model cannot use"))
        .help("leave it out of the formula, or convert it to numbers or text")
        .in_column(name)
}

impl Slot {
    fn decode<'a>(
        &'a mut self,
        array: &'a dyn Array,
        missing: &Missing,
    ) -> Result<Column<'a>, Refusal> {
        if let (Form::Clock, DataType::Timestamp(_, Some(zone))) =
            (self.request.form, array.data_type())
        {
            numbers(array, missing, &mut self.numbers)?;
            to_clock(zone, &mut self.numbers).ok_or(Refusal::Type)?;
            return Ok(Column::Numbers(&self.numbers));
        } else if self.request.form != Form::Labels {
            return match array.as_primitive_opt::<Float64Type>() {
                Some(doubles) if doubles.null_count() == 0 && missing.numbers().is_empty() => {
                    Ok(Column::Numbers(doubles.values()))
                }
                _ => numbers(array, missing, &mut self.numbers)
                    .map(|()| Column::Numbers(&self.numbers)),
            };
        }
        // The same bytes are another label in another type, as the next file may have.
        if *array.data_type() != self.data_type {
            self.data_type = array.data_type().clone();
            (self.dictionary, self.translation) = Default::default();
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
