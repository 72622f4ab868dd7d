//! Files that hold typed columns, which are read as Arrow batches: Parquet, Arrow IPC, JSON Lines
//! and Stata.

mod cursor;
mod doubles;
mod foreign;
mod ipc;
mod json;
mod pages;
mod parquet;
mod schema;
mod slices;
mod stata;

use std::sync::OnceLock;

use ::parquet::schema::types::TypePtr;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use lineal::Result;
use lineal::source::{Decoder, Dictionary, Field, Levels, Place, distinct_names};

use self::cursor::Plan;
pub use self::cursor::{Claim, Cursor};
use self::ipc::Ipc;
use self::json::JsonLines;
pub use self::json::is_json_lines;
use self::parquet::Parquet;
pub use self::schema::{EXTENSIONS, keyed};
use self::slices::ROWS_PER_PART;
use self::stata::Stata;
pub use self::stata::is_stata;
use crate::ReadOptions;
use crate::packing::Packing;
use crate::store::Store;

const ROWS_PER_BATCH: usize = 2048;

type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 'a>;

pub struct ColumnarFile {
    pub store: Store,
    pub names: Levels,
    /// The columns' types. Batches may hold a dictionary with other keys, or spelled out.
    pub schema: SchemaRef,
    format: Format,
    /// Which columns have a value in the first batch of an Arrow file.
    begun: OnceLock<Vec<bool>>,
}

enum Format {
    Parquet(Parquet),
    Ipc(Ipc),
    Json(JsonLines),
    Stata(Stata),
}

impl ColumnarFile {
    pub fn parquet(store: Store, options: &ReadOptions) -> Result<Self> {
        let parquet = Parquet::open(&store, options.part_bytes)?;
        Ok(Self::new(store, parquet.schema(), Format::Parquet(parquet)))
    }

    /// Opens Arrow's format for files if it `has_footer`, and otherwise that for streams.
    pub fn ipc(store: Store, has_footer: bool) -> Result<Self> {
        let (ipc, schema) = Ipc::open(&store, has_footer)?;
        Ok(Self::new(store, schema, Format::Ipc(ipc)))
    }

    pub fn json(store: Store, packing: Packing, options: &ReadOptions) -> Result<Self> {
        let (json, schema) = JsonLines::open(&store, packing, options)?;
        Ok(Self::new(store, schema, Format::Json(json)))
    }

    pub fn stata(store: Store, options: &ReadOptions) -> Result<Self> {
        let (stata, schema) = Stata::open(&store, options)?;
        Ok(Self::new(store, schema, Format::Stata(stata)))
    }

    fn new(store: Store, schema: SchemaRef, format: Format) -> Self {
        let names = schema.fields().iter().map(|field| Dictionary::canonical(field.name()));
        let names = distinct_names(names).iter().collect();
        Self { store, names, schema, format, begun: OnceLock::new() }
    }

    /// What a column holds, unless it has no values.
    pub fn field(&self, column: usize) -> Result<Option<Field>> {
        match &self.format {
            Format::Json(json) => {
                json.check(&self.store, column, self.names.name(column as u32))?
            }
            Format::Stata(stata) => stata.check(column).map_err(|of| of.at(self.store.place()))?,
            Format::Parquet(_) | Format::Ipc(_) => {}
        }
        // The first batch has the whole dictionary, and is read only if there is one.
        let first = std::iter::once_with(|| self.first_array(column));
        let mut field = Decoder::field(&self.schema, column, first.filter_map(Result::transpose))
            .map_err(|error| error.at(self.store.place()))?;
        field.notation.is_zone_lost =
            matches!(&self.format, Format::Json(json) if json.has_offsets[column]);
        Ok(self.has_values(column)?.then_some(field))
    }

    /// Whether a column holds anything but nulls and NaN. If not, its type says little.
    pub fn has_values(&self, column: usize) -> Result<bool> {
        let is_shown = match &self.format {
            _ if self.schema.field(column).data_type().is_null() => return Ok(false),
            Format::Parquet(parquet) => parquet.shows_a_value(column),
            // A batch is read whole for the sake of any column, so one reading serves them all.
            Format::Ipc(_) => {
                let begun = || {
                    let all: Vec<usize> = (0..self.names.len()).collect();
                    Some(self.first_batch(&all).ok()??.columns().iter().map(has_value).collect())
                };
                self.begun.get_or_init(|| begun().unwrap_or_default()).get(column) == Some(&true)
            }
            Format::Json(_) | Format::Stata(_) => false,
        };
        Ok(is_shown || self.find_batch(&[column], |of| has_value(of.column(0)))?.is_some())
    }

    /// A column of the first batch.
    pub fn first_array(&self, column: usize) -> Result<Option<ArrayRef>> {
        Ok(self.first_batch(&[column])?.map(|batch| batch.column(0).clone()))
    }

    fn first_batch(&self, columns: &[usize]) -> Result<Option<RecordBatch>> {
        self.find_batch(columns, |_| true)
    }

    /// The first batch of some columns that `is_wanted`.
    pub fn find_batch(
        &self,
        columns: &[usize],
        is_wanted: impl Fn(&RecordBatch) -> bool,
    ) -> Result<Option<RecordBatch>> {
        self.cursor(columns, false)?.find(is_wanted)
    }

    /// A column's type as Parquet describes it, if this is Parquet.
    pub fn parquet_type(&self, column: usize) -> Option<&TypePtr> {
        let Format::Parquet(parquet) = &self.format else { return None };
        parquet.column_type(column)
    }

    /// Roughly how many parts it has.
    pub fn parts(&self) -> usize {
        match &self.format {
            Format::Parquet(parquet) => parquet.parts.len(),
            Format::Json(json) => json.parts(),
            Format::Ipc(_) | Format::Stata(_) => {
                let part_bytes = 8 * ROWS_PER_PART * self.names.len().max(1);
                self.store.len.div_ceil(part_bytes as u64) as usize
            }
        }
    }

    pub fn locate(&self, part: usize, row: usize) -> Place {
        let first = match &self.format {
            Format::Parquet(parquet) => parquet.parts.get(part).map(|part| part.first_row),
            Format::Json(json) => return json.locate(&self.store, part, row),
            Format::Ipc(_) | Format::Stata(_) => Some(part as u64 * ROWS_PER_PART as u64),
        };
        Place { row: first.map(|first| first + row as u64 + 1), ..self.store.place() }
    }

    /// Starts reading the columns at `positions`, and all the others too if `is_whole`.
    pub fn cursor(&self, positions: &[usize], is_whole: bool) -> Result<Cursor<'_>> {
        Cursor::new(self, positions, is_whole)
    }
}

fn has_value(array: &ArrayRef) -> bool {
    match array.data_type() {
        DataType::Float32 => {
            array.as_primitive::<Float32Type>().iter().flatten().any(|of| !of.is_nan())
        }
        DataType::Float64 => {
            array.as_primitive::<Float64Type>().iter().flatten().any(|of| !of.is_nan())
        }
        _ => array.logical_null_count() < array.len(),
    }
}
