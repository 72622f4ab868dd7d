//! Encodes a column of categories.
//!
//! Readers take the categories and their order from a chunk's dictionary page. The library's
//! encoder makes that from the values as they arrive, so it would lose the order and whichever no
//! row has.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{ArrowError, DataType};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

const ROWS_PER_PAGE: usize = 1 << 15;
/// A larger dictionary is not carried on to the next row group.
const CARRIED_BYTES: usize = 8 << 20;

pub fn holds_categories(data_type: &DataType) -> bool {
    use DataType::*;
    matches!(data_type, Dictionary(_, of) if of.is_string() || matches!(**of, Binary | LargeBinary | BinaryView))
}

#[derive(Default)]
pub struct Categories {
    levels: Vec<Bytes>,
    codes: HashMap<Bytes, u32>,
    /// How many levels were not carried on.
    dropped: usize,
    /// The values of the last Arrow dictionary, and their codes.
    translation: Option<(ArrayRef, Vec<Option<u32>>)>,
    /// The rows that are in no page yet.
    waiting: Vec<Option<u32>>,
    pages: Vec<CompressedPage>,
}

impl Categories {
    /// Takes in a file's ordered categories. A new one goes before the next that is known.
    pub fn order_as(&mut self, values: &ArrayRef) -> Result<(), ArrowError> {
        let known = self.levels.len() as u32;
        let mut places: Vec<_> = (0..known).map(|code| (code, true)).collect();
        let codes = self.translate(values)?;
        places.resize(self.levels.len(), (known, false));
        let mut next = known;
        for code in codes.into_iter().flatten().rev() {
            if code < known { next = code } else { places[code as usize].0 = next }
        }
        let mut placed: Vec<_> = places.into_iter().zip(self.levels.drain(..)).collect();
        placed.sort_by_key(|(place, _)| *place);
        self.levels.extend(placed.into_iter().map(|(_, level)| level));
        self.codes = self.levels.iter().cloned().zip(0..).collect();
        Ok(())
    }

    fn translate(&mut self, values: &ArrayRef) -> Result<Vec<Option<u32>>, ArrowError> {
        let mut code = |level: &[u8]| {
            self.codes.get(level).copied().unwrap_or_else(|| {
                let (level, code) = (Bytes::copy_from_slice(level), self.levels.len() as u32);
                self.levels.push(level.clone());
                self.codes.insert(level, code);
                code
            })
        };
        let values = arrow_cast::cast(values, &DataType::LargeBinary)?;
        Ok(values.as_binary::<i64>().iter().map(|level| level.map(&mut code)).collect())
    }

    /// How many categories a reader may meet, at most.
    pub fn count(&self) -> usize {
        self.dropped + self.levels.len()
    }

    /// The bytes of the row group so far.
    pub fn bytes(&self) -> usize {
        let pages: usize = self.pages.iter().map(CompressedPage::compressed_size).sum();
        pages + self.dictionary_bytes()
    }

    fn dictionary_bytes(&self) -> usize {
        self.levels.iter().map(|level| 4 + level.len()).sum()
    }

    /// Adds the rows of a dictionary array.
    pub fn write(&mut self, array: &ArrayRef) -> Result<()> {
        let keyed = array.as_any_dictionary();
        let codes = match self.translation.take() {
            Some((known, codes)) if known.to_data().ptr_eq(&keyed.values().to_data()) => codes,
            _ => self.translate(keyed.values())?,
        };
        let keys = if codes.is_empty() { Vec::new() } else { keyed.normalized_keys() };
        let code = |row| array.is_valid(row).then(|| codes[*keys.get(row)?])?;
        self.waiting.extend((0..array.len()).map(code));
        self.translation = Some((keyed.values().clone(), codes));
        if self.waiting.len() >= ROWS_PER_PAGE { self.end_page() } else { Ok(()) }
    }

    fn end_page(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.waiting);
        let present = bit_packed(&rows.iter().map(|of| of.is_some().into()).collect::<Vec<_>>(), 1);
        let width = (self.levels.len().max(2) - 1).ilog2() as u8 + 1;
        let keys = bit_packed(&rows.iter().flatten().copied().collect::<Vec<_>>(), width);
        let body = [&(present.len() as u32).to_le_bytes()[..], &present, &[width], &keys].concat();
        self.pages.push(compressed(&body, |buf| Page::DataPage {
            buf,
            num_values: rows.len() as u32,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?);
        Ok(())
    }

    /// Ends the row group, and returns its chunk.
    pub fn close(&mut self, column: ColumnDescPtr) -> Result<(Bytes, ColumnCloseResult)> {
        if !self.waiting.is_empty() {
            self.end_page()?;
        }
        let mut body = Vec::with_capacity(self.dictionary_bytes());
        for level in &self.levels {
            body.extend((level.len() as u32).to_le_bytes());
            body.extend_from_slice(level);
        }
        let (num_values, encoding) = (self.levels.len() as u32, Encoding::PLAIN);
        let page = |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false };
        let dictionary = compressed(&body, page)?;

        let mut sink = TrackedWrite::new(Vec::new());
        let mut writer = SerializedPageWriter::new(&mut sink);
        let head = writer.write_page(dictionary)?;
        let (mut rows, mut unpacked) = (0, head.uncompressed_size);
        for page in self.pages.drain(..) {
            rows += u64::from(page.num_values());
            unpacked += writer.write_page(page)?.uncompressed_size;
        }
        let chunk = Bytes::from(sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(rows as i64)
            .set_total_compressed_size(chunk.len() as i64)
            .set_total_uncompressed_size(unpacked as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(head.bytes_written as i64)
            .build()?;
        if body.len() > CARRIED_BYTES {
            *self = Self { dropped: self.count(), ..Self::default() };
        }
        let closed = ColumnCloseResult {
            bytes_written: chunk.len() as u64,
            rows_written: rows,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((chunk, closed))
    }
}

fn compressed(body: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<CompressedPage> {
    let packed = snap::raw::Encoder::new().compress_vec(body)?;
    Ok(CompressedPage::new(page(packed.into()), body.len()))
}

/// Values of `width` bits in Parquet's hybrid encoding, all in bit-packed runs.
fn bit_packed(values: &[u32], width: u8) -> Vec<u8> {
    let mut out = Vec::new();
    // A run of up to 63 groups of eight has a header of one byte.
    for run in values.chunks(63 * 8) {
        let groups = run.len().div_ceil(8);
        out.push((groups as u8) << 1 | 1);
        let (mut bits, mut count) = (0_u64, 0);
        for &value in run.iter().chain(&[0; 7]).take(8 * groups) {
            (bits, count) = (bits | u64::from(value) << count, count + width);
            while count >= 8 {
                out.push(bits as u8);
                (bits, count) = (bits >> 8, count - 8);
            }
        }
    }
    out
}
