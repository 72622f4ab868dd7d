//! Arrow IPC, also called Feather.

use std::io::BufReader;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;
use lineal::Result;

use super::ROWS_PER_BATCH;
use crate::store::{Handle, Store};

pub const ROWS_PER_PART: usize = 1 << 15;

type Reader = Box<dyn RecordBatchReader + Send>;

pub struct Ipc {
    pub has_footer: bool,
}

impl Ipc {
    pub fn open(
        &self,
        store: &Store,
        handle: Handle,
        columns: Option<Vec<usize>>,
    ) -> Result<Reader> {
        store.decoding("Arrow", || -> Result<Reader, ArrowError> {
            Ok(match self.has_footer {
                true => Box::new(FileReader::try_new(handle, columns)?),
                false => Box::new(StreamReader::try_new(BufReader::new(handle), columns)?),
            })
        })
    }

    pub fn slices(&self, store: &Store, handle: Handle, columns: &[usize]) -> Result<Slices> {
        Ok(Slices { reader: self.open(store, handle, Some(columns.to_vec()))?, rest: None })
    }
}

/// A file's batches, cut and grouped into parts of one size.
pub struct Slices {
    reader: Reader,
    rest: Option<RecordBatch>,
}

impl Slices {
    pub fn next_part(&mut self, store: &Store) -> Result<Option<Vec<RecordBatch>>> {
        let (mut part, mut rows) = (Vec::new(), 0);
        while rows < ROWS_PER_PART {
            let Some(batch) = self.rest.take().filter(|rest| rest.num_rows() > 0) else {
                self.rest = store.decoding("Arrow", || self.reader.next().transpose())?;
                if self.rest.is_none() {
                    break;
                }
                continue;
            };
            let taken = batch.num_rows().min(ROWS_PER_BATCH).min(ROWS_PER_PART - rows);
            part.push(batch.slice(0, taken));
            self.rest = Some(batch.slice(taken, batch.num_rows() - taken));
            rows += taken;
        }
        Ok((rows > 0).then_some(part))
    }
}
