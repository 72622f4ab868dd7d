//! The pages of a Parquet row group, read and unpacked into buffers that are used again.
//!
//! The library's own page reader asks the system for fresh, zeroed memory twice for each page,
//! which takes as long as everything else but snappy itself.

use std::io::{BufReader, Read};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::input::lock;
use crate::store::Handle;

/// Snappy cannot expand by more than this, so a page that claims to is damaged.
const GREATEST_RATIO: usize = 32;

/// A file, and the buffers that its pages have given back.
#[derive(Clone)]
pub struct Pooled {
    pub handle: Handle,
    spare: Arc<Mutex<Vec<Vec<u8>>>>,
}

struct Loan {
    buffer: Vec<u8>,
    length: usize,
    spare: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer[..self.length]
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&self.spare).push(std::mem::take(&mut self.buffer));
    }
}

impl Pooled {
    pub fn new(handle: Handle) -> Self {
        Self { handle, spare: Arc::default() }
    }

    fn filled(&self, length: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Bytes> {
        let mut spare = lock(&self.spare);
        let fitting =
            spare.iter().rposition(|buffer| (length..=2 * length).contains(&buffer.len()));
        // If none fits, the oldest goes, so that no more are kept than were ever in use at once.
        let taken = (!spare.is_empty()).then(|| spare.remove(fitting.unwrap_or(0)));
        drop(spare);
        let buffer = fitting.and(taken).unwrap_or_else(|| vec![0; length + length / 4]);
        let mut loan = Loan { buffer, length, spare: self.spare.clone() };
        fill(&mut loan.buffer[..length])?;
        Ok(Bytes::from_owner(loan))
    }

    /// Unpacks all but the first `plain` bytes of a page.
    fn unsnap(&self, page: &[u8], plain: usize) -> Result<Bytes> {
        let damaged = || ParquetError::General("a page has an impossible size".to_owned());
        let (plain, packed) = page.split_at_checked(plain).ok_or_else(damaged)?;
        let length = snap::raw::decompress_len(packed)?;
        if length > GREATEST_RATIO * packed.len() {
            return Err(damaged());
        }
        self.filled(plain.len() + length, |buffer| {
            let (head, rest) = buffer.split_at_mut(plain.len());
            head.copy_from_slice(plain);
            if length > 0 {
                snap::raw::Decoder::new().decompress(packed, rest)?;
            }
            Ok(())
        })
    }

    /// The pages of one leaf column of a row group.
    pub fn pages(&self, group: &RowGroupMetaData, leaf: usize) -> Result<Box<dyn PageReader>> {
        let (chunk, rows) = (group.column(leaf), group.num_rows() as usize);
        let reader = |chunk| SerializedPageReader::new(Arc::new(self.clone()), chunk, rows, None);
        if chunk.compression() != Compression::SNAPPY {
            return Ok(Box::new(reader(chunk)?));
        }
        let raw =
            chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
        Ok(Box::new(Snappy { raw: reader(&raw)?, file: self.clone() }))
    }
}

impl Length for Pooled {
    fn len(&self) -> u64 {
        self.handle.len
    }
}

impl ChunkReader for Pooled {
    type T = BufReader<Handle>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        // Only the headers of pages are read this way.
        Ok(BufReader::with_capacity(256, self.handle.from(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.handle.len.saturating_sub(start) {
            return Err(ParquetError::EOF("it ends too soon".to_owned()));
        }
        self.filled(length, |buffer| Ok(self.handle.from(start).read_exact(buffer)?))
    }
}

struct Snappy {
    raw: SerializedPageReader<Pooled>,
    file: Pooled,
}

impl Snappy {
    fn unpack(&self, page: Option<Page>) -> Result<Option<Page>> {
        let Some(mut page) = page else { return Ok(None) };
        match &mut page {
            Page::DataPageV2 { is_compressed: false, .. } => {}
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                *buf = self
                    .file
                    .unsnap(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
            Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => {
                *buf = self.file.unsnap(buf, 0)?
            }
        }
        Ok(Some(page))
    }
}

impl PageReader for Snappy {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let page = self.raw.get_next_page()?;
        self.unpack(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.raw.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.raw.skip_next_page()
    }

    fn supports_deferred_dictionary(&self) -> bool {
        self.raw.supports_deferred_dictionary()
    }

    fn take_deferred_dictionary(&mut self) -> Result<Option<Page>> {
        let page = self.raw.take_deferred_dictionary()?;
        self.unpack(page)
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.raw.at_record_boundary()
    }
}

impl Iterator for Snappy {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// One row group, as the library's decoders want it.
pub struct Group<'a> {
    pub file: &'a Pooled,
    pub metadata: &'a ParquetMetaData,
    pub about: &'a RowGroupMetaData,
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.about.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        Ok(Box::new(OneChunk(Some(self.file.pages(self.about, leaf)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.about))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}
