//! The sections of a Stata file.
//!
//! The library takes memory for whatever length an entry declares, before it finds that the file
//! is shorter. So each such length is looked at first.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use dta::stata::dta::byte_order::ByteOrder;
use dta::stata::dta::dta_reader::DtaReader;
use dta::stata::dta::header::Header;
use dta::stata::dta::long_string_ref::LongStringRef;
use dta::stata::dta::record_reader::RecordReader;
use dta::stata::dta::release::Release;
use dta::stata::dta::value_label_table::ValueLabelTable;
use encoding_rs::Encoding;

use crate::store::Handle;

/// The most bytes of long strings, which are held in memory.
const MOST_HELD: usize = 1 << 28;

pub type LongStrings = HashMap<LongStringRef, String>;
pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub struct Sections {
    pub records: RecordReader<Tracked>,
    lengths: Lengths,
}

impl Sections {
    pub fn open(handle: Handle, encoding: Option<&'static Encoding>) -> Outcome<Self> {
        let position = Arc::new(AtomicU64::new(0));
        let file = Tracked { file: BufReader::new(handle.from(0)), position: position.clone() };
        let reader = encoding.into_iter().fold(DtaReader::new(), DtaReader::encoding);
        let reader = reader.from_reader(file).read_header()?;
        let lengths = Lengths { handle, position, header: reader.header().clone() };
        lengths.check(lengths.header.variable_count())?;
        let mut notes = reader.read_schema()?;
        if lengths.header.release().is_xml_like() {
            return Ok(Self { records: notes.seek_records()?, lengths });
        }
        while lengths.check_next(b"", 1).map(|()| notes.read_characteristic())??.is_some() {}
        Ok(Self { records: notes.into_record_reader()?, lengths })
    }

    pub fn value_labels(self) -> Outcome<ValueLabelTable> {
        let (mut reader, mut table) = (self.records.seek_value_labels()?, ValueLabelTable::new());
        let tag: &[u8] = if self.lengths.header.release().is_xml_like() { b"<lbl>" } else { b"" };
        while let Some(set) =
            self.lengths.check_next(tag, 0).map(|()| reader.read_value_label_set())??
        {
            table.insert(set);
        }
        Ok(table)
    }

    /// The long strings, unless there are too many to hold.
    pub fn long_strings(self) -> Outcome<Option<LongStrings>> {
        let (mut reader, mut table) = (self.records.seek_long_strings()?, LongStrings::new());
        // Its column, its row and its type come before a string's length.
        let gap = if self.lengths.header.release() == Release::V117 { 9 } else { 13 };
        let (encoding, mut bytes) = (reader.encoding(), 0);
        while let Some(text) =
            self.lengths.check_next(b"GSO", gap).map(|()| reader.read_long_string())??
        {
            bytes += text.data().len() + 64;
            if bytes > MOST_HELD {
                return Ok(None);
            }
            let decoded = encoding.decode_without_bom_handling(text.data()).0;
            table.insert((&text).into(), decoded.trim_end_matches('\0').to_owned());
        }
        Ok(Some(table))
    }
}

struct Lengths {
    handle: Handle,
    position: Arc<AtomicU64>,
    header: Header,
}

impl Lengths {
    /// Checks the length that stands `gap` bytes after the next entry's `tag`, if there is one.
    fn check_next(&self, tag: &[u8], gap: usize) -> Outcome<()> {
        let mut ahead = Vec::with_capacity(32);
        self.handle.from(self.position.load(Relaxed)).take(32).read_to_end(&mut ahead)?;
        let start = memchr::memmem::find(&ahead, tag).map(|at| at + tag.len() + gap);
        match (start.and_then(|at| ahead.get(at..)?.first_chunk()), self.header.byte_order()) {
            (Some(&bytes), ByteOrder::BigEndian) => self.check(u32::from_be_bytes(bytes)),
            (Some(&bytes), ByteOrder::LittleEndian) => self.check(u32::from_le_bytes(bytes)),
            (None, _) => Ok(()),
        }
    }

    fn check(&self, length: u32) -> Outcome<()> {
        if u64::from(length) > self.handle.len { Err("it ends too soon".into()) } else { Ok(()) }
    }
}

/// A file that tells how far it has been read.
pub struct Tracked {
    file: BufReader<Handle>,
    position: Arc<AtomicU64>,
}

impl Read for Tracked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&count| _ = self.position.fetch_add(count as u64, Relaxed))
    }
}

impl Seek for Tracked {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to).inspect(|&at| self.position.store(at, Relaxed))
    }
}
