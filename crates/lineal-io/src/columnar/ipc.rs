//! Arrow IPC, also called Feather.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_schema::{ArrowError, SchemaRef};
use lineal::Result;

use super::foreign::{WideIntegers, convert};
use super::{Batches, Plan};
use crate::store::{Handle, Store};

type Reader = Box<dyn RecordBatchReader + Send>;

pub struct Ipc {
    has_footer: bool,
    /// Bytes of the file to be read otherwise than they are written.
    patches: Vec<(u64, u8)>,
}

impl Ipc {
    /// Opens Arrow's format for files if it `has_footer`, and otherwise that for streams.
    pub fn open(store: &Store, has_footer: bool) -> Result<(Self, SchemaRef)> {
        let handle = store.open()?;
        store.decoding("Arrow", || {
            let (start, encoded) = encoded_schema(handle.clone(), has_footer)?;
            let wide = WideIntegers::of(match has_footer {
                true => arrow_ipc::root_as_footer(&encoded).ok().and_then(|of| of.schema()),
                false => {
                    arrow_ipc::root_as_message(&encoded).ok().and_then(|of| of.header_as_schema())
                }
            });
            let patches = wide.patches.iter().map(|&(at, byte)| (start + at as u64, byte));
            let ipc = Self { has_footer, patches: patches.collect() };
            let schema = wide.retype(&ipc.reader(handle, None)?.schema());
            Ok::<_, ArrowError>((ipc, Arc::new(schema)))
        })
    }

    fn reader(&self, handle: Handle, columns: Option<Vec<usize>>) -> Result<Reader, ArrowError> {
        let file = Patched { handle, patches: self.patches.clone() };
        Ok(match self.has_footer {
            true => Box::new(FileReader::try_new(file, columns)?),
            false => Box::new(StreamReader::try_new(BufReader::new(file), columns)?),
        })
    }

    pub(super) fn read<'a>(&self, plan: &Plan<'a>) -> Result<Batches<'a>> {
        let (store, schema, columns) = (plan.store, plan.schema, plan.columns.clone());
        let handle = plan.file.handle.clone();
        let mut reader = store.decoding("Arrow", || self.reader(handle, Some(columns.clone())))?;
        let mut next = move || {
            let batch = reader.next().transpose()?;
            batch.map(|batch| convert(batch, schema, &columns)).transpose()
        };
        Ok(Box::new(std::iter::from_fn(move || store.decoding("Arrow", &mut next).transpose())))
    }
}

/// The footer of a file or the first message of a stream, and where it starts.
fn encoded_schema(mut handle: Handle, has_footer: bool) -> Result<(u64, Vec<u8>), ArrowError> {
    let (start, length) = if has_footer {
        let mut end = [0; 10];
        handle.seek(SeekFrom::End(-10))?;
        handle.read_exact(&mut end)?;
        let length = read_footer_length(end)? as i64;
        (handle.seek(SeekFrom::End(-10 - length))?, length as u64)
    } else {
        let mut length = [0; 4];
        handle.from(4).read_exact(&mut length)?;
        (8, u32::from_le_bytes(length).into())
    };
    let mut encoded = Vec::new();
    handle.from(start).take(length).read_to_end(&mut encoded)?;
    Ok((start, encoded))
}

struct Patched {
    handle: Handle,
    patches: Vec<(u64, u8)>,
}

impl Read for Patched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.handle.stream_position()?;
        let count = self.handle.read(buffer)?;
        for &(at, byte) in &self.patches {
            if (start..start + count as u64).contains(&at) {
                buffer[(at - start) as usize] = byte;
            }
        }
        Ok(count)
    }
}

impl Seek for Patched {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.handle.seek(to)
    }
}
