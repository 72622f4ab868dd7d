//! The columns of any input as Arrow arrays, in types that lose nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::builder::{BooleanBuilder, PrimitiveBuilder, StringBuilder};
use arrow_array::types::{Date32Type, Float64Type, Int64Type};
use arrow_array::{ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, Field};
use lineal::{Error, Result, Source, parallel};

use super::cells::Cells;
use super::kept::Kept;
use super::schema::Column;
use crate::input::Input;
use crate::scan::{InputScan, Rows};
use crate::text::cell;

/// The types that text may become. Integers are preferred, and then the earliest.
const CANDIDATES: [DataType; 4] =
    [DataType::Float64, DataType::Int64, DataType::Boolean, DataType::Date32];

/// How each of the input's columns becomes an array.
pub struct Types {
    origins: Vec<Origin>,
    /// If they are those of the first part alone: where to say that a later one does not suit them.
    misguessed: Option<Arc<AtomicBool>>,
}

enum Origin {
    Kept(Kept),
    /// It is built from its text.
    Built(DataType),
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
            *floats = *floats && float(text).is_some();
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
    let is_long = text.len() > 15 && text[1..16].iter().all(u8::is_ascii_digit);
    !is_code(text) && !is_long
}

fn float(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|value: &f64| !value.is_nan() && loses_nothing(text))
}

fn truth(text: &[u8]) -> Option<bool> {
    cell::truth(text).map(|value| value == 1.0)
}

fn day(text: &[u8]) -> Option<i32> {
    lineal::source::dates::iso_day(str::from_utf8(text).ok()?)
}

/// What the text of some `columns` fits, in the first `parts` of the input.
fn survey(input: &Input, columns: &[usize], (parts, threads): (usize, usize)) -> Result<Vec<Fits>> {
    let fresh = vec![Fits([true; 4], false); columns.len()];
    let mut all = fresh.clone();
    if let Some(partitions) =
        columns.iter().map(|&at| input.partition(at)).collect::<Option<Vec<_>>>()
    {
        for (fits, partition) in all.iter_mut().zip(partitions) {
            partition.values.iter().for_each(|value| fits.add(value.as_bytes()));
        }
        return Ok(all);
    }
    let scan = InputScan::new(input, &[], true);
    let worker = || {
        let (mut worker, mut cells, mut fits) =
            (scan.worker(), Cells::new(input, true), fresh.clone());
        let mut text = Vec::new();
        move |part| {
            let exists = part < parts
                && worker.read_rows(part, &|_, _| true, &mut |_, file, rows| {
                    cells.prepare(file);
                    for (&column, fits) in
                        columns.iter().zip(&mut fits).filter(|(_, fits)| fits.0.contains(&true))
                    {
                        let is_floats = fits.0 == [true, false, false, false];
                        if is_floats && cells.numbers(rows, column, loses_nothing).is_some() {
                            continue;
                        }
                        for row in 0..rows.len() {
                            text.clear();
                            text.extend_from_slice(cells.text(rows, row, column)?);
                            fits.add(&text);
                            if cells.is_code(rows, row, column, &text)? {
                                fits.0 = [false; 4];
                            }
                        }
                    }
                    Ok(())
                })?;
            Ok(exists.then(|| fits.clone()))
        }
    };
    parallel::in_order(threads.min(parts), worker, |found: Vec<Fits>| {
        for (all, found) in all.iter_mut().zip(found) {
            *all = Fits(std::array::from_fn(|at| all.0[at] && found.0[at]), all.1 || found.1);
        }
        Ok(())
    })?;
    Ok(all)
}

impl Types {
    /// Finds the types, and how the output declares them. A Parquet file must do that first, so the
    /// input is read once more for it, unless the work can start again if its first part misleads.
    pub fn of(
        input: &Input,
        threads: usize,
        misguessed: Option<Arc<AtomicBool>>,
    ) -> Result<(Self, Vec<Column>)> {
        let names = input.columns();
        let mut found = Vec::new();
        for name in names {
            found.push(Kept::of(input, name)?.map(|(kept, column)| (Origin::Kept(kept), column)));
        }
        let built: Vec<usize> = (0..names.len()).filter(|&at| found[at].is_none()).collect();
        let first = misguessed.is_some().then(|| survey(input, &built, (1, 1))).transpose()?;
        let first = first.filter(|all| all.iter().all(|Fits(_, has_values)| *has_values));
        let all = first.map_or_else(|| survey(input, &built, (usize::MAX, threads)), Ok)?;
        for (&at, fits) in built.iter().zip(all) {
            let is_text = input.options.text.contains(&names[at]);
            let data_type = if is_text { DataType::Utf8 } else { fits.data_type() };
            let column = Column::new(Field::new(&names[at], data_type.clone(), true));
            found[at] = Some((Origin::Built(data_type), column));
        }
        let (origins, columns) = found.into_iter().flatten().unzip();
        Ok((Self { origins, misguessed }, columns))
    }

    /// The input's columns for some rows of `file`.
    pub fn arrays(
        &self,
        cells: &mut Cells<'_>,
        file: usize,
        rows: Rows<'_>,
    ) -> Result<Vec<ArrayRef>> {
        cells.prepare(file);
        let mut arrays = Vec::with_capacity(self.origins.len());
        for origin in &self.origins {
            let data_type = match origin {
                Origin::Built(data_type) => data_type,
                Origin::Kept(kept) => {
                    arrays.push(kept.array(file, rows)?);
                    continue;
                }
            };
            let mut column =
                Texts { cells, rows, column: arrays.len(), misguessed: self.misguessed.as_deref() };
            arrays.push(match data_type {
                DataType::Int64 => column.parse::<Int64Type>(integer)?,
                DataType::Float64
                    if let Some(values) =
                        column.cells.numbers(rows, column.column, loses_nothing) =>
                {
                    super::number_array(&values)
                }
                DataType::Float64 => column.parse::<Float64Type>(float)?,
                DataType::Date32 => column.parse::<Date32Type>(day)?,
                DataType::Boolean => {
                    let mut builder = BooleanBuilder::new();
                    column.each_value(truth, |value| builder.append_option(value))?;
                    Arc::new(builder.finish())
                }
                _ => {
                    let mut builder = StringBuilder::new();
                    column.each(|text| {
                        builder.append_option(str::from_utf8(text).ok().filter(|of| !of.is_empty()))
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
    misguessed: Option<&'c AtomicBool>,
}

impl Texts<'_, '_, '_> {
    fn each(&mut self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        (0..self.rows.len())
            .try_for_each(|row| self.cells.text(self.rows, row, self.column).map(&mut visit))
    }

    /// Each cell's value, or `None` for a gap. Any other cell shows that the type is wrong.
    fn each_value<T>(
        &mut self,
        parse: impl Fn(&[u8]) -> Option<T>,
        mut visit: impl FnMut(Option<T>),
    ) -> Result<()> {
        let mut text = Vec::new();
        for row in 0..self.rows.len() {
            text.clear();
            text.extend_from_slice(self.cells.text(self.rows, row, self.column)?);
            let value = parse(&text);
            if value.is_none() && !text.is_empty()
                || self.cells.is_code(self.rows, row, self.column, &text)?
            {
                self.misguessed.inspect(|flag| flag.store(true, Ordering::Relaxed));
                let name = &self.cells.input.columns()[self.column];
                return Err(
                    Error::data(format!("`{name}` changed while it was read")).in_column(name)
                );
            }
            visit(value);
        }
        Ok(())
    }

    fn parse<T: ArrowPrimitiveType>(
        &mut self,
        parse: impl Fn(&[u8]) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let mut builder = PrimitiveBuilder::<T>::with_capacity(self.rows.len());
        self.each_value(parse, |value| builder.append_option(value))?;
        Ok(Arc::new(builder.finish()))
    }
}
