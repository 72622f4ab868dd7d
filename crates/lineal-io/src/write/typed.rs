//! The columns of any input as Arrow arrays, in types that lose nothing.

use std::sync::Arc;

use arrow_array::builder::{BooleanBuilder, PrimitiveBuilder, StringBuilder};
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, Field, SchemaRef};
use lineal::{Result, Source, parallel};

use super::cells::Cells;
use crate::input::Input;
use crate::member::Member;
use crate::scan::{InputScan, Rows};
use crate::text::cell;

/// The types that text may become. Integers are preferred, and then the earliest.
const CANDIDATES: [DataType; 4] =
    [DataType::Float64, DataType::Int64, DataType::Boolean, DataType::Date32];

pub struct Types {
    /// The schema that every file has, if there is one. Those columns are passed on as they are.
    shared: Option<SchemaRef>,
    /// The types of the other columns, which are built from their text.
    built: Vec<DataType>,
}

/// For each of [`CANDIDATES`], whether it holds every value so far; and whether there were any.
#[derive(Clone, Copy)]
struct Fits([bool; 4], bool);

impl Fits {
    fn add(&mut self, text: &[u8]) {
        let Self([floats, integers, truths, dates], has_values) = self;
        if !text.is_empty() {
            *has_values = true;
            *integers = *integers && integer(text).is_some();
            *floats = *floats && is_float(text);
            *truths = *truths && truth(text).is_some();
            *dates = *dates && day(text).is_some();
        }
    }

    fn data_type(self) -> DataType {
        match self {
            Self([_, true, ..], true) => DataType::Int64,
            Self(fits, _) => {
                let found = CANDIDATES.into_iter().zip(fits).find(|(_, fits)| *fits);
                found.map_or(DataType::Utf8, |(data_type, _)| data_type)
            }
        }
    }
}

/// Whether these are the digits of a code such as `00123`, whose zeros a number would lose.
fn is_code(text: &[u8]) -> bool {
    matches!(text, [b'0', b'0'..=b'9', ..] | [b'+', ..])
}

fn integer(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok().filter(|_| !is_code(text))?.parse().ok()
}

/// Whether a double would hold all that a number means.
fn loses_nothing(text: &[u8]) -> bool {
    let is_long_integer = text.len() > 15 && text[1..].iter().all(u8::is_ascii_digit);
    !is_code(text) && !is_long_integer
}

fn is_float(text: &[u8]) -> bool {
    loses_nothing(text) && fast_float2::parse(text).is_ok_and(|value: f64| !value.is_nan())
}

fn truth(text: &[u8]) -> Option<bool> {
    cell::truth(text).map(|value| value == 1.0)
}

fn day(text: &[u8]) -> Option<i32> {
    lineal::source::dates::iso_day(str::from_utf8(text).ok()?)
}

impl Types {
    /// Finds the types. A Parquet file must declare them first, so text is read once for this.
    pub fn of(input: &Input, threads: usize) -> Result<Self> {
        let schema = |member: &Member| match member {
            Member::Columnar(file) => Some(file.schema.clone()),
            Member::Text(_) => None,
        };
        let columns = |schema: SchemaRef| -> Vec<_> {
            schema
                .fields()
                .iter()
                .map(|field| (field.name().clone(), field.data_type().clone()))
                .collect()
        };
        let first = schema(&input.members[0]);
        let is_shared = input
            .members
            .iter()
            .all(|other| schema(other).map(columns) == first.clone().map(columns));
        let shared = first.filter(|_| is_shared);
        let fresh = vec![
            Fits([true; 4], false);
            input.columns().len() - shared.as_ref().map_or(0, |s| s.fields().len())
        ];
        let mut all = fresh.clone();
        if shared.is_some() {
            for (fits, partition) in all.iter_mut().zip(&input.partitions) {
                partition.values.iter().for_each(|value| fits.add(value.as_bytes()));
            }
        } else {
            let (scan, fresh) = (InputScan::new(input, &[], true), &fresh);
            let worker = || {
                let (mut worker, mut cells, mut fits) =
                    (scan.worker(), Cells::new(input, true), fresh.clone());
                move |part| {
                    let exists = worker.read_rows(part, &|_, _| true, &mut |_, file, rows| {
                        cells.prepare(file);
                        for (column, fits) in
                            fits.iter_mut().enumerate().filter(|(_, fits)| fits.0.contains(&true))
                        {
                            let is_floats = fits.0 == [true, false, false, false];
                            if is_floats && cells.numbers(rows, column, loses_nothing).is_some() {
                                continue;
                            }
                            for row in 0..rows.len() {
                                fits.add(cells.text(rows, row, column)?);
                            }
                        }
                        Ok(())
                    })?;
                    Ok(exists.then(|| fits.clone()))
                }
            };
            parallel::in_order(threads, worker, |found: Vec<Fits>| {
                for (all, found) in all.iter_mut().zip(found) {
                    *all =
                        Fits(std::array::from_fn(|at| all.0[at] && found.0[at]), all.1 || found.1);
                }
                Ok(())
            })?;
        }
        let names = &input.columns()[input.columns().len() - all.len()..];
        let data_type = |(fits, name): (&Fits, _)| match input.options.text.contains(name) {
            true => DataType::Utf8,
            false => fits.data_type(),
        };
        Ok(Self { shared, built: all.iter().zip(names).map(data_type).collect() })
    }

    pub fn fields(&self, names: &[String]) -> Vec<Field> {
        let shared = self
            .shared
            .iter()
            .flat_map(|schema| schema.fields().iter().map(|field| (**field).clone()));
        let built = self.built.iter().map(|data_type| Field::new("", data_type.clone(), true));
        shared
            .chain(built)
            .zip(names)
            .map(|(field, name)| field.with_name(name).with_nullable(true))
            .collect()
    }

    /// The input's columns for some rows of `file`.
    pub fn arrays(
        &self,
        cells: &mut Cells<'_>,
        file: usize,
        rows: Rows<'_>,
    ) -> Result<Vec<ArrayRef>> {
        cells.prepare(file);
        let mut arrays = match (rows, &self.shared) {
            (Rows::Arrow(batch), Some(_)) => batch.columns().to_vec(),
            _ => Vec::new(),
        };
        for data_type in &self.built {
            let mut column = Texts { cells, rows, column: arrays.len() };
            arrays.push(match data_type {
                DataType::Int64 => column.parse::<Int64Type>(integer)?,
                DataType::Float64
                    if let Some(values) = column.cells.numbers(rows, column.column, |_| true) =>
                {
                    super::number_array(&values)
                }
                DataType::Float64 => {
                    column.parse::<Float64Type>(|text| fast_float2::parse(text).ok())?
                }
                DataType::Date32 => column.parse::<Date32Type>(day)?,
                DataType::Boolean => {
                    let mut builder = BooleanBuilder::new();
                    column.each(|text| builder.append_option(truth(text)))?;
                    Arc::new(builder.finish())
                }
                _ => {
                    let mut builder = StringBuilder::new();
                    column.each(|text| {
                        builder.append_option(
                            str::from_utf8(text).ok().filter(|text| !text.is_empty()),
                        )
                    })?;
                    Arc::new(builder.finish())
                }
            });
        }
        Ok(arrays)
    }
}

/// One column of some rows, as text.
struct Texts<'c, 'a, 'r> {
    cells: &'c mut Cells<'a>,
    rows: Rows<'r>,
    column: usize,
}

impl Texts<'_, '_, '_> {
    fn each(&mut self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        (0..self.rows.len())
            .try_for_each(|row| self.cells.text(self.rows, row, self.column).map(&mut visit))
    }

    fn parse<T: ArrowPrimitiveType>(
        &mut self,
        parse: impl Fn(&[u8]) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let mut builder = PrimitiveBuilder::<T>::with_capacity(self.rows.len());
        self.each(|text| builder.append_option(parse(text)))?;
        Ok(Arc::new(builder.finish()))
    }
}
