//! Cuts JSON Lines between lines, and feeds them to Arrow's reader.

use std::io::{BufRead, BufReader, Read};

use arrow_array::RecordBatch;
use arrow_json::ReaderBuilder;
use arrow_json::reader::Decoder;
use arrow_schema::ArrowError;
use lineal::source::Place;
use lineal::{Error, Result};

use crate::columnar::Batches;
use crate::packing::Packing;
use crate::store::Store;

const LONGEST_LINE: usize = 16 << 20;
pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub struct Chunks<'a> {
    store: &'a Store,
    packing: Packing,
    text: BufReader<Box<dyn Read + Send>>,
    part_bytes: usize,
    line: u64,
}

/// The whole lines of one part.
pub struct Chunk {
    text: Vec<u8>,
    pub first_line: u64,
}

impl<'a> Chunks<'a> {
    pub fn new(store: &'a Store, packing: Packing, part_bytes: usize) -> Result<Self> {
        let text =
            packing.stream(&store.open()?, 0).map_err(|error| packing.failure(store, error))?;
        Ok(Self { store, packing, text: BufReader::new(text), part_bytes, line: 1 })
    }

    pub fn deal(&mut self) -> Result<Option<Chunk>> {
        let mut text = Vec::with_capacity(self.part_bytes + 1024);
        let read = self.text.by_ref().take(self.part_bytes as u64).read_to_end(&mut text);
        let last = memchr::memrchr(b'\n', &text).map_or(0, |end| end + 1);
        read.and_then(|_| {
            self.text.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut text)
        })
        .map_err(|error| self.packing.failure(self.store, error))?;
        if text.len() - last > LONGEST_LINE {
            let problem =
                format!("this line is longer than the limit of {} MiB", LONGEST_LINE >> 20);
            return Err(refusal(problem, self.store, self.line + count_lines(&text[..last])));
        }
        if self.line == 1 && text.starts_with(BYTE_ORDER_MARK) {
            text.drain(..BYTE_ORDER_MARK.len());
        }
        let first_line = self.line;
        self.line += count_lines(&text);
        Ok((!text.is_empty()).then_some(Chunk { text, first_line }))
    }
}

impl Chunk {
    /// The lines that are not blank, with their numbers.
    pub fn rows(&self) -> impl Iterator<Item = (&[u8], u64)> + Send {
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', &self.text).chain([self.text.len()]);
        let lines = ends
            .map(move |end| self.text[std::mem::replace(&mut start, end + 1)..end].trim_ascii());
        lines.zip(self.first_line..).filter(|(line, _)| !line.is_empty())
    }

    pub fn batches<'a>(
        &'a self,
        store: &'a Store,
        builder: ReaderBuilder,
        batch_rows: usize,
    ) -> Result<Batches<'a>> {
        // Python writes NaN and Infinity, although JSON has neither.
        let builder = builder.with_batch_size(batch_rows + 1).with_allow_non_finite_floats(true);
        let mut decoder = store.decoding("JSON Lines", || builder.build_decoder())?;
        let mut rows = self.rows();
        let mut next = move || -> Result<Option<RecordBatch>> {
            for (text, line) in rows.by_ref().take(batch_rows) {
                feed(&mut decoder, text).map_err(|problem| refusal(problem, store, line))?;
            }
            store.decoding("JSON Lines", || decoder.flush())
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// Adds one row. The reader itself would take any values, however they are laid out.
fn feed(decoder: &mut Decoder, line: &[u8]) -> Result<(), String> {
    str::from_utf8(line).map_err(|_| "this line of JSON is not UTF-8")?;
    let before = decoder.len();
    let used = decoder.decode(line).map_err(|error| match error {
        ArrowError::JsonError(cause) => format!("this line is not valid JSON ({cause})"),
        other => other.to_string(),
    })?;
    let is_one = used == line.len() && decoder.len() == before + 1 && !decoder.has_partial_record();
    match is_one && line.starts_with(b"{") {
        true => Ok(()),
        false => Err("this line is not one whole JSON object".to_owned()),
    }
}

pub fn refusal(problem: String, store: &Store, line: u64) -> Error {
    Error::data(problem)
        .help("JSON Lines has one object on each line, as `jq -c` and pandas' `to_json(orient='records', lines=True)` write it")
        .at(Place { line: Some(line), ..store.place() })
}

fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}
