//! Parquet columns of plain doubles without gaps, whose pages are arrays already.
//!
//! The library's decoder would zero a buffer for each batch, and copy the values into it.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use arrow_buffer::Buffer;
use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;

pub struct Doubles {
    pages: Box<dyn PageReader>,
    /// Whether each page starts by saying which rows have a value.
    is_optional: bool,
    /// How many rows are yet to be passed over.
    skip: usize,
    /// What is left of the last page.
    rest: Bytes,
}

impl Doubles {
    /// Whether a column is likely to be of this kind, going by what the file says of it.
    pub fn suits(chunk: &ColumnChunkMetaData) -> bool {
        let (column, gaps) =
            (chunk.column_descr(), chunk.statistics().and_then(|of| of.null_count_opt()));
        cfg!(target_endian = "little")
            && chunk.column_type() == Type::DOUBLE
            && chunk.encodings().all(|of| matches!(of, Encoding::PLAIN | Encoding::RLE))
            && (column.max_def_level() == 0 || gaps == Some(0))
    }

    pub fn new(pages: Box<dyn PageReader>, chunk: &ColumnChunkMetaData, skip: usize) -> Self {
        Self {
            pages,
            is_optional: chunk.column_descr().max_def_level() > 0,
            skip,
            rest: Bytes::new(),
        }
    }

    /// The next rows, or `None` if their pages turn out to be of another kind.
    pub fn take(&mut self, rows: usize) -> Result<Option<ArrayRef>> {
        let (length, mut joined) = (8 * rows, Vec::<f64>::new());
        while joined.len() < rows {
            if self.rest.is_empty() {
                let Some(values) = self.next_page()? else { return Ok(None) };
                self.rest = values;
            }
            let some = self.rest.split_to(self.rest.len().min(length - 8 * joined.len()));
            if some.len() == length && some.as_ptr().cast::<f64>().is_aligned() {
                return Ok(Some(Arc::new(Float64Array::new(Buffer::from(some).into(), None))));
            }
            joined.extend(some.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)));
        }
        Ok(Some(Arc::new(Float64Array::from(joined))))
    }

    fn next_page(&mut self) -> Result<Option<Bytes>> {
        while self.skip > 0
            && let Some(rows) = self.pages.peek_next_page()?.and_then(|of| of.num_levels)
            && rows <= self.skip
        {
            self.pages.skip_next_page()?;
            self.skip -= rows;
        }
        let Some(page) = self.pages.get_next_page()? else { return Ok(None) };
        let levels = match page {
            Page::DataPage { encoding: Encoding::PLAIN, .. } if !self.is_optional => Some(0),
            Page::DataPage {
                encoding: Encoding::PLAIN,
                def_level_encoding: Encoding::RLE,
                ref buf,
                ..
            } => buf.first_chunk().map(|&length| 4 + u32::from_le_bytes(length) as usize),
            Page::DataPageV2 {
                encoding: Encoding::PLAIN,
                def_levels_byte_len,
                rep_levels_byte_len: 0,
                ..
            } => Some(def_levels_byte_len as usize),
            _ => None,
        };
        // A gap takes no room among the values, so a full page has none.
        let (rows, skip) = (page.num_values() as usize, std::mem::take(&mut self.skip));
        let levels =
            levels.filter(|levels| levels + 8 * rows == page.buffer().len() && skip <= rows);
        Ok(levels.map(|levels| page.buffer().slice(levels + 8 * skip..)))
    }
}
