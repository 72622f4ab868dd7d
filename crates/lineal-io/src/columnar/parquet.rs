//! Parquet.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};
use lineal::Result;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::statistics::Statistics;
use parquet::schema::types::TypePtr;

use super::doubles::Doubles;
use super::foreign::convert;
use super::pages::{Group, Pooled};
use super::schema::{Types, keyed};
use super::slices::SLICE_BYTES;
use super::{Batches, Plan, ROWS_PER_BATCH};
use crate::store::Store;

/// A row group of twice as many rows is shared between threads.
const ROWS_PER_PART: usize = 200_000;

pub struct Parquet {
    metadata: ParquetMetaData,
    types: Types,
    pub parts: Vec<Part>,
}

pub struct Part {
    group: usize,
    /// Its rows in the group.
    pub rows: Range<usize>,
    /// Its first row in the file.
    pub first_row: u64,
}

impl Parquet {
    pub fn open(store: &Store, part_bytes: Option<usize>) -> Result<Self> {
        let part_rows = part_bytes.map_or(ROWS_PER_PART, |bytes| bytes.div_ceil(8));
        let file = Pooled::new(store.open()?);
        store.decoding("Parquet", || {
            let metadata = ParquetMetaDataReader::new().parse_and_finish(&file)?;
            let types = Types::of(metadata.file_metadata())?;
            let (mut parts, mut first_row) = (Vec::new(), 0);
            for (group, about) in metadata.row_groups().iter().enumerate() {
                for rows in divide(&file, about, part_rows)? {
                    let length = rows.len() as u64;
                    parts.push(Part { group, rows, first_row });
                    first_row += length;
                }
            }
            Ok::<_, ParquetError>(Self { metadata, types, parts })
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.types.schema.clone()
    }

    /// A column's type as Parquet itself describes it.
    pub fn column_type(&self, column: usize) -> Option<&TypePtr> {
        self.metadata.file_metadata().schema().get_fields().get(column)
    }

    /// Whether its statistics show that a column has a value. They need not.
    pub fn shows_a_value(&self, column: usize) -> bool {
        let schema = &self.types.stored;
        let leaves = 0..schema.num_columns();
        let mut leaves = leaves.filter(|&leaf| schema.get_column_root_idx(leaf) == column);
        let has_least = |statistics: &Statistics| match statistics {
            Statistics::Float(of) => of.min_opt().is_some_and(|least| !least.is_nan()),
            Statistics::Double(of) => of.min_opt().is_some_and(|least| !least.is_nan()),
            other => other.min_bytes_opt().is_some(),
        };
        let groups = self.metadata.row_groups();
        leaves
            .any(|leaf| groups.iter().filter_map(|of| of.column(leaf).statistics()).any(has_least))
    }

    /// Roughly the bytes that a row of a part takes once all its columns are decoded.
    pub(super) fn row_bytes(&self, plan: &Plan<'_>, part: &Part) -> Result<usize> {
        let group = self.metadata.row_group(part.group);
        plan.store.decoding("Parquet", || {
            let mut total = 0_usize;
            for (leaf, chunk) in group.columns().iter().enumerate() {
                let is_keyed =
                    |of| matches!(of, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY);
                let mut width = chunk.column_descr().type_length().max(8) as usize;
                // A dictionary's values are stored once, however often they recur.
                if chunk.column_type() == Physical::BYTE_ARRAY
                    && chunk.encodings().any(is_keyed)
                    && let Some(page) = plan.file.pages(group, leaf)?.get_next_page()?
                {
                    width = page.buffer().len() / page.num_values().max(1) as usize;
                }
                let decoded = width.saturating_mul(chunk.num_values() as usize);
                total = total.saturating_add(decoded.max(chunk.uncompressed_size() as usize));
            }
            Ok::<_, ParquetError>(total / group.num_rows().max(1) as usize)
        })
    }

    /// Reads a part, in batches that suit rows of `row_bytes`.
    pub(super) fn read<'a>(
        &'a self,
        plan: &Plan<'a>,
        part: &Part,
        row_bytes: usize,
    ) -> Result<Batches<'a>> {
        let size = SLICE_BYTES.div_ceil(row_bytes.max(1)).min(ROWS_PER_BATCH);
        let mut doubles = self.doubles(plan, part)?;
        if doubles.is_empty() {
            return self.decoded(plan, (part.group, part.rows.clone()), size);
        }
        let (plan, group, mut rows) = (plan.clone(), part.group, part.rows.clone());
        let mut others = plan.clone();
        doubles.iter().rev().for_each(|(at, _)| _ = others.columns.remove(*at));
        let mut decoded = (!others.columns.is_empty())
            .then(|| self.decoded(&others, (group, rows.clone()), size))
            .transpose()?;
        let mut next = move || {
            let count = size.min(rows.len());
            let batch = decoded.as_mut().and_then(Iterator::next).transpose()?;
            if doubles.is_empty() || count == 0 {
                return Ok(batch);
            }
            let mut arrays = batch.map_or_else(Vec::new, |batch| batch.columns().to_vec());
            for (at, column) in &mut doubles {
                let Some(array) = plan.store.decoding("Parquet", || column.take(count))? else {
                    // The library takes over from here.
                    doubles.clear();
                    return decoded
                        .insert(self.decoded(&plan, (group, rows.clone()), size)?)
                        .next()
                        .transpose();
                };
                arrays.insert(arrays.len().min(*at), array);
            }
            rows.start += count;
            let names = plan.columns.iter().map(|&column| plan.schema.field(column).name());
            let columns = names.zip(arrays).map(|(name, array)| (name, array, true));
            plan.store
                .decoding("Parquet", || RecordBatch::try_from_iter_with_nullable(columns))
                .map(Some)
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }

    /// The columns that need no decoding, each after its place in a batch.
    fn doubles(&self, plan: &Plan<'_>, part: &Part) -> Result<Vec<(usize, Doubles)>> {
        let (group, mut doubles) = (self.metadata.row_group(part.group), Vec::new());
        let is_flat = group.num_columns() == plan.schema.fields().len();
        for (at, &column) in plan.columns.iter().enumerate() {
            let is_double = is_flat && *plan.schema.field(column).data_type() == DataType::Float64;
            if is_double && !plan.is_whole && Doubles::suits(group.column(column)) {
                let pages = plan.store.decoding("Parquet", || plan.file.pages(group, column))?;
                doubles.push((at, Doubles::new(pages, group.column(column), part.rows.start)));
            }
        }
        Ok(doubles)
    }

    /// Some rows of a group, through the library's decoders, in batches of `size`.
    fn decoded<'a>(
        &self,
        plan: &Plan<'a>,
        (group, rows): (usize, Range<usize>),
        size: usize,
    ) -> Result<Batches<'a>> {
        let (schema, metadata, fields) = (&self.types.stored, &self.metadata, &self.types.decoded);
        let fields: Fields =
            if plan.is_whole { fields.clone() } else { fields.iter().map(for_labels).collect() };
        let mut reader = plan.store.decoding("Parquet", || {
            let columns = ProjectionMask::roots(schema, plan.columns.iter().copied());
            let levels = parquet_to_arrow_field_levels(schema, columns, Some(&fields))?;
            let group = Group { file: &plan.file, metadata, about: metadata.row_group(group) };
            let rows = RowSelection::from_consecutive_ranges([rows.clone()].into_iter(), rows.end);
            ParquetRecordBatchReader::try_new_with_row_groups(&levels, &group, size, Some(rows))
        })?;
        let (store, schema, columns) = (plan.store, plan.schema, plan.columns.clone());
        let mut left = rows.len();
        let mut next = move || match reader.next().transpose()? {
            Some(batch) => {
                left = left.saturating_sub(batch.num_rows());
                Ok(Some(convert(batch, schema, &columns)?))
            }
            None if left > 0 => Err(ParquetError::EOF("some of its rows are missing".to_owned())),
            None => Ok(None),
        };
        Ok(Box::new(std::iter::from_fn(move || store.decoding("Parquet", &mut next).transpose())))
    }
}

/// Divides a row group where the pages of its largest column end. Those of columns of the same
/// type end there too, so few pages are unpacked twice.
fn divide(
    file: &Pooled,
    group: &RowGroupMetaData,
    part_rows: usize,
) -> Result<Vec<Range<usize>>, ParquetError> {
    let rows = u32::try_from(group.num_rows())? as usize;
    let chunks = group.columns().iter().enumerate();
    let flat = chunks.filter(|(_, chunk)| chunk.column_descr().max_rep_level() == 0);
    let largest = flat.max_by_key(|(_, chunk)| chunk.uncompressed_size());
    let (mut parts, mut start, mut end) = (Vec::new(), 0, 0);
    if let Some((leaf, _)) = largest.filter(|_| rows >= 2 * part_rows) {
        let mut pages = file.pages(group, leaf)?;
        while let Some(page) = pages.peek_next_page()? {
            end += page.num_rows.or(page.num_levels).filter(|_| !page.is_dict).unwrap_or(0);
            if end - start >= part_rows && end < rows {
                parts.push(start..end);
                start = end;
            }
            pages.skip_next_page()?;
        }
    }
    parts.extend((start < rows).then_some(start..rows));
    Ok(parts)
}

/// Text is read as the dictionary that it is usually stored as, so each label is hashed once.
fn for_labels(field: &FieldRef) -> FieldRef {
    match field.data_type().is_string() {
        true => Arc::new(field.as_ref().clone().with_data_type(keyed(DataType::Utf8))),
        false => field.clone(),
    }
}
