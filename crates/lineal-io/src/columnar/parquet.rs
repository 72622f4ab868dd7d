//! Parquet.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, SchemaRef};
use lineal::Result;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, RowSelection,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::errors::ParquetError;
use parquet::file::metadata::RowGroupMetaData;

use super::pages::{Group, Pooled};
use super::{Batches, Plan, ROWS_PER_BATCH};
use crate::store::Store;

/// A row group of twice as many rows is shared between threads.
const ROWS_PER_PART: usize = 200_000;

pub struct Parquet {
    metadata: ArrowReaderMetadata,
    pub parts: Vec<Part>,
}

pub struct Part {
    group: usize,
    /// Its rows in the group.
    rows: Range<usize>,
    /// Its first row in the file.
    pub first_row: u64,
}

impl Parquet {
    pub fn open(store: &Store, part_bytes: Option<usize>) -> Result<Self> {
        let part_rows = part_bytes.map_or(ROWS_PER_PART, |bytes| bytes.div_ceil(8));
        let file = Pooled::new(store.open()?);
        store.decoding("Parquet", || {
            let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new())?;
            let (mut parts, mut first_row) = (Vec::new(), 0);
            for (group, about) in metadata.metadata().row_groups().iter().enumerate() {
                for rows in divide(&file, about, part_rows)? {
                    let length = rows.len() as u64;
                    parts.push(Part { group, rows, first_row });
                    first_row += length;
                }
            }
            Ok::<_, ParquetError>(Self { metadata, parts })
        })
    }

    pub fn schema(&self) -> SchemaRef {
        self.metadata.schema().clone()
    }

    pub(super) fn read<'a>(&'a self, plan: &'a Plan<'a>, part: &Part) -> Result<Batches<'a>> {
        let (schema, metadata) = (self.metadata.parquet_schema(), &**self.metadata.metadata());
        let fields = self.metadata.schema().fields();
        let fields: Fields =
            if plan.is_whole { fields.clone() } else { fields.iter().map(keyed).collect() };
        let mut reader = plan.store.decoding("Parquet", || {
            let columns = ProjectionMask::roots(schema, plan.columns.iter().copied());
            let levels = parquet_to_arrow_field_levels(schema, columns, Some(&fields))?;
            let group = Group { file: &plan.file, metadata, about: metadata.row_group(part.group) };
            let rows = RowSelection::from_consecutive_ranges(
                [part.rows.clone()].into_iter(),
                part.rows.end,
            );
            ParquetRecordBatchReader::try_new_with_row_groups(
                &levels,
                &group,
                ROWS_PER_BATCH,
                Some(rows),
            )
        })?;
        let mut left = part.rows.len();
        let mut next = move || match reader.next().transpose()? {
            Some(batch) => {
                left = left.saturating_sub(batch.num_rows());
                Ok(Some(batch))
            }
            None if left > 0 => Err(ParquetError::EOF("some of its rows are missing".to_owned())),
            None => Ok(None),
        };
        Ok(Box::new(std::iter::from_fn(move || {
            plan.store.decoding("Parquet", &mut next).transpose()
        })))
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
    let flat = group
        .columns()
        .iter()
        .enumerate()
        .filter(|(_, chunk)| chunk.column_descr().max_rep_level() == 0);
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
fn keyed(field: &FieldRef) -> FieldRef {
    match field.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let keyed = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
            Arc::new(field.as_ref().clone().with_data_type(keyed))
        }
        _ => field.clone(),
    }
}
