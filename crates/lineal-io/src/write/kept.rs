//! A column that every file holds with a type, and that is passed on with it.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use lineal::{Error, Result};
use parquet::basic::Type as Physical;

use super::categories::holds_categories;
use super::schema::Column;
use super::widen::{storable, widen, wider};
use crate::columnar::ColumnarFile;
use crate::input::Input;
use crate::member::Member;
use crate::scan::Rows;

pub struct Kept {
    name: String,
    /// The type of the arrays that the writer takes.
    written: DataType,
    /// Where each file has it, if that file has values to pass on.
    positions: Vec<Option<usize>>,
}

/// A file that has the column.
struct Holder<'a> {
    index: usize,
    file: &'a ColumnarFile,
    position: usize,
}

impl Holder<'_> {
    fn field(&self) -> &Field {
        self.file.schema.field(self.position)
    }
}

impl Kept {
    /// The column `name` and how it is declared, unless its values can only be joined as text.
    pub fn of(input: &Input, name: &str) -> Result<Option<(Self, Column)>> {
        let mut holders = Vec::new();
        for (index, member) in input.members.iter().enumerate() {
            match (member, member.names().find(name)) {
                (_, None) => {}
                (Member::Text(_), Some(_)) => return Ok(None),
                (Member::Columnar(file), Some(at)) => {
                    holders.push(Holder { index, file, position: at as usize });
                }
            }
        }
        let holders = with_a_say(holders)?;
        let Some(mut field) = common_field(&holders) else { return Ok(None) };
        if let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type()
            && suits_spark(&holders)?
        {
            field.set_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone()));
        }
        let mut column = Column::new(field.with_name(name).with_nullable(true));

        let is_unchanged =
            holders.iter().all(|of| of.field().data_type() == column.field.data_type());
        let original = holders[0].file.parquet_type(holders[0].position);
        let logical = |of: &Holder<'_>| {
            Some(of.file.parquet_type(of.position)?.get_basic_info().logical_type_ref().cloned())
        };
        let is_agreed = holders.iter().all(|of| logical(of) == logical(&holders[0]));
        column.original = original.filter(|_| is_unchanged && is_agreed).cloned();

        let mut positions = vec![None; input.members.len()];
        for holder in &holders {
            positions[holder.index] = Some(holder.position);
            if column.field.dict_is_ordered() == Some(true)
                && let Some(categories) = &mut column.categories
                && let Some(first) = holder.file.first_array(holder.position)?
                && let Some(keyed) = first.as_any_dictionary_opt()
            {
                categories.order_as(keyed.values()).map_err(|error| unfit(name, error))?;
            }
        }
        let written = column.written().data_type().clone();
        Ok(Some((Self { name: name.to_owned(), written, positions }, column)))
    }

    /// Its values in some rows of `file`.
    pub fn array(&self, file: usize, rows: Rows<'_>) -> Result<ArrayRef> {
        let (Some(position), Rows::Arrow(batch)) = (self.positions[file], rows) else {
            return Ok(new_null_array(&self.written, rows.len()));
        };
        match batch.column(position) {
            array if holds_categories(&self.written) && holds_categories(array.data_type()) => {
                Ok(array.clone())
            }
            array => widen(array, &self.written).map_err(|error| unfit(&self.name, error)),
        }
    }
}

/// Where types differ, leaves out the files with no values, as their writers had to guess.
fn with_a_say(holders: Vec<Holder<'_>>) -> Result<Vec<Holder<'_>>> {
    if holders.iter().all(|of| of.field().data_type() == holders[0].field().data_type()) {
        return Ok(holders);
    }
    let (mut filled, mut blank) = (Vec::new(), Vec::new());
    for holder in holders {
        if holder.file.has_values(holder.position)? { &mut filled } else { &mut blank }
            .push(holder);
    }
    blank.truncate(1);
    Ok(if filled.is_empty() { blank } else { filled })
}

/// A field that suits every file, with the metadata that they agree on.
fn common_field(holders: &[Holder<'_>]) -> Option<Field> {
    let mut field = holders.first()?.field().clone();
    for other in holders.iter().map(Holder::field) {
        let is_ordered = [&field, other].iter().all(|of| of.dict_is_ordered() == Some(true));
        field.set_data_type(wider(field.data_type(), other.data_type())?);
        field.metadata_mut().retain(|key, value| other.metadata().get(key) == Some(value));
        field = field.with_dict_is_ordered(is_ordered);
    }
    field.set_data_type(storable(field.data_type()));
    Some(field)
}

/// Whether times were saved for Spark, as INT96, and can do without nanoseconds, which it refuses.
fn suits_spark(holders: &[Holder<'_>]) -> Result<bool> {
    let needs_nanoseconds = |batch: &RecordBatch| {
        let times = batch.column(0).as_primitive_opt::<TimestampNanosecondType>();
        times.into_iter().flatten().flatten().any(|ticks| ticks % 1000 != 0)
    };
    for &Holder { file, position, .. } in holders {
        let stored = file.parquet_type(position).filter(|of| of.is_primitive());
        if stored.is_none_or(|of| of.get_physical_type() != Physical::INT96)
            || file.find_batch(&[position], needs_nanoseconds)?.is_some()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

fn unfit(name: &str, error: ArrowError) -> Error {
    let cause = if let ArrowError::CastError(cause) = error { cause } else { error.to_string() };
    Error::data(format!("Parquet cannot hold every value of `{name}` ({cause})"))
        .help("write the output as CSV")
        .in_column(name)
}
