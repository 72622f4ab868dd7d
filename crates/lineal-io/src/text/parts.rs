//! Cuts text into parts that hold whole records.
//!
//! Part `k` holds the records that end in the `k`th stretch of bytes. Threads fetch their
//! stretches side by side, and each passes its unfinished last record on to the next.

use std::io::Read;
use std::ops::Range;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use lineal::source::Place;
use lineal::{Error, Result, words};

use super::file::Extent;
use super::index::Line;
use super::quotes::{self, Ending};
use super::{
    LONGEST_RECORD, PAD, Records, TextFile, cell, count_lines, is_line_end, too_long,
    unclosed_quote,
};
use crate::store::Handle;

const ROWS_PER_TILE: usize = 256;
/// Room before a stretch for the start of its first record.
const HEADROOM: usize = 4096;

/// One thread's copy of a part.
#[derive(Default)]
pub struct Buffer(Vec<u8>);

impl Buffer {
    fn stretch(&mut self, length: usize) -> &mut [u8] {
        if self.0.len() < HEADROOM + length + PAD {
            self.0 = vec![0; HEADROOM + length + PAD];
        }
        &mut self.0[HEADROOM..][..length]
    }

    /// Puts `carried` before the stretch, and returns where the stretch now starts.
    fn prepend(&mut self, carried: &[u8]) -> usize {
        let shortfall = (carried.len() + PAD).saturating_sub(HEADROOM);
        self.0.splice(..0, std::iter::repeat_n(0, shortfall));
        let start = HEADROOM + shortfall;
        self.0[start - carried.len()..start].copy_from_slice(carried);
        self.0[start - carried.len() - 1] = b'\n';
        start
    }
}

/// Deals out the parts of one file, in order.
pub struct Cursor<'a> {
    file: &'a TextFile,
    handle: Handle,
    /// The text, if it can only be read in order.
    stream: Option<Box<dyn Read + Send>>,
    part: usize,
    /// What the last part dealt will leave over; nothing once the file has ended.
    leftover: Option<Receiver<Vec<u8>>>,
}

/// The right to read one part.
pub struct Claim<'a> {
    pub file: &'a TextFile,
    pub(super) part: usize,
    length: usize,
    /// Where the stretch is, unless it is in the buffer already.
    source: Option<Handle>,
    carried: Receiver<Vec<u8>>,
    /// The next part, unless this is the last.
    next: Option<SyncSender<Vec<u8>>>,
}

fn offset(file: &TextFile, part: usize) -> u64 {
    file.layout.start.len() as u64 + part as u64 * file.part_bytes as u64
}

impl<'a> Cursor<'a> {
    /// Starts at `part`, whose first record begins `carried` bytes before its stretch.
    pub(super) fn new(file: &'a TextFile, part: usize, carried: usize) -> Result<Self> {
        let handle = file.store.open()?;
        let mut start = vec![0; carried];
        let stream = (file.packing.stream(&handle, offset(file, part) - carried as u64))
            .and_then(|mut stream| stream.read_exact(&mut start).map(|()| stream))
            .map_err(|error| file.packing.failure(&file.store, error))?;
        let (sender, leftover) = sync_channel(1);
        let _ = sender.send(start);
        let stream = (!file.packing.is_plain()).then_some(stream);
        Ok(Self { file, handle, stream, part, leftover: Some(leftover) })
    }

    /// Claims the next part, which must then be loaded into the same `buffer`.
    pub fn claim(&mut self, buffer: &mut Buffer) -> Result<Option<Claim<'a>>> {
        let Some(carried) = self.leftover.take() else { return Ok(None) };
        let (file, part) = (self.file, self.part);
        let (length, is_last) = match &mut self.stream {
            Some(stream) => {
                let length = fill(stream, buffer.stretch(file.part_bytes));
                self.handle.check_unchanged()?;
                let length = length.map_err(|error| file.packing.failure(&file.store, error))?;
                (length, length < file.part_bytes)
            }
            None => {
                let left = self.handle.len.saturating_sub(offset(file, part));
                (left.min(file.part_bytes as u64) as usize, left <= file.part_bytes as u64)
            }
        };
        let (next, leftover) = (!is_last).then(|| sync_channel(1)).unzip();
        (self.part, self.leftover) = (part + 1, leftover);
        let source = self.stream.is_none().then(|| self.handle.clone());
        Ok(Some(Claim { file, part, length, source, carried, next }))
    }
}

/// Reads until `buffer` is full or the stream ends.
fn fill(stream: &mut impl Read, buffer: &mut [u8]) -> std::io::Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match stream.read(&mut buffer[length..])? {
            0 => break,
            count => length += count,
        }
    }
    Ok(length)
}

impl<'a> Claim<'a> {
    /// Fetches the part's text. This waits only until the part before has been fetched.
    pub fn load<'b>(self, buffer: &'b mut Buffer) -> Result<Text<'b>>
    where
        'a: 'b,
    {
        let (file, part, separator) = (self.file, self.part, self.file.layout.separator);
        if let Some(handle) = &self.source {
            handle.read_at(buffer.stretch(self.length), offset(file, part))?;
        }
        // The last line may lack its end, and a CR may be the first half of a CRLF.
        let last = buffer.0[HEADROOM..][..self.length].last().copied();
        let length = match self.next {
            None if last != Some(b'\n') => self.length + 1,
            Some(_) if last == Some(b'\r') => self.length - 1,
            _ => self.length,
        };
        buffer.0[HEADROOM + self.length] = b'\n';
        let ending = quotes::ending(&buffer.0, HEADROOM..HEADROOM + length, separator);

        // If the part before has failed, its error is the one that is reported.
        let carried =
            self.carried.recv().map_err(|_| Error::data("an earlier row is unreadable"))?;
        let own = buffer.prepend(&carried);
        let (bytes, start, end) = (&buffer.0[..], own - carried.len(), own + length);
        let cut = match ending {
            Ending::At(cut) => cut - HEADROOM + own,
            Ending::Unknown { has_quotes } => {
                let quotes_end = if has_quotes { end } else { own };
                quotes::last_record_end(bytes, start..end, quotes_end, separator).unwrap_or(start)
            }
        };
        let mut text =
            Text { file, part, bytes, range: start..cut, carried: carried.len(), fault: None };
        match self.next {
            _ if end - cut > LONGEST_RECORD => text.fault = Some(too_long),
            Some(next) => _ = next.send(bytes[cut..own + self.length].to_vec()),
            None if cut < end => text.fault = Some(unclosed_quote),
            None => {}
        }
        Ok(text)
    }
}

/// The records of one part.
pub struct Text<'a> {
    file: &'a TextFile,
    pub(super) part: usize,
    bytes: &'a [u8],
    range: Range<usize>,
    carried: usize,
    /// What is wrong with the record that follows them.
    fault: Option<fn() -> Error>,
}

impl Text<'_> {
    /// Hands each tile of rows to `take` for as long as it returns true, and says if it always did.
    pub fn tiles(
        &self,
        records: &mut Records,
        mut take: impl FnMut(&Tile<'_>) -> Result<bool>,
    ) -> Result<bool> {
        let (mut at, mut rows, mut is_regular) = (self.range.start, 0, true);
        while at < self.range.end {
            at = records.index(
                self.bytes,
                at..self.range.end,
                self.file.layout.separator,
                ROWS_PER_TILE,
            );
            let found = records.lines.len();
            let fault = self.keep_rows(records);
            is_regular &= records.lines.len() == found && !records.has_gaps && !records.has_breaks;
            if !records.lines.is_empty() && !take(&Tile { part: self, records, first_row: rows })? {
                return Ok(false);
            }
            fault?;
            rows += records.lines.len();
        }
        if let Some(fault) = self.fault {
            return Err(fault().at(self.place(self.range.end)));
        }
        self.record(is_regular.then_some(rows as u64));
        Ok(true)
    }

    /// Leaves the file what it needs to find lines. `rows` is given if each line holds one.
    pub(super) fn record(&self, rows: Option<u64>) {
        let lines = rows.unwrap_or_else(|| count_lines(&self.bytes[self.range.clone()]));
        let extent =
            Extent { carried: self.carried, lines, has_a_row_on_each_line: rows.is_some() };
        self.file.record(self.part, extent);
    }

    /// Drops blank records, and everything from the first faulty one on.
    fn keep_rows(&self, records: &mut Records) -> Result<()> {
        let width = self.file.layout.names.len();
        let is_suspect = records.has_breaks && records.has_odd_quotes;
        let mut lines = std::mem::take(&mut records.lines);
        let mut outcome = Ok(());
        lines.retain(|&line| {
            let span = records.span(line, 0..line.width());
            let is_usual = line.width() == width
                && (width..=LONGEST_RECORD).contains(&span.len())
                && !matches!(self.bytes[span.start], b' ' | b'\t' | b'\x1A');
            outcome.is_ok()
                && (is_usual && !is_suspect
                    || self.is_row(records, line).unwrap_or_else(|error| {
                        outcome = Err(error.at(self.place(span.start)));
                        false
                    }))
        });
        records.lines = lines;
        outcome
    }

    /// Whether an unusual record is a row, and not a blank line or one of bare separators.
    fn is_row(&self, records: &Records, line: Line) -> Result<bool> {
        let (layout, fields) = (&self.file.layout, || records.fields(self.bytes, line));
        let width = layout.names.len();
        if records.span(line, 0..line.width()).len() > LONGEST_RECORD {
            return Err(too_long());
        }
        // A quote left open swallows the rows up to the next quote, which then has text after it.
        let swallows = |(inner, rest): (&[u8], &[u8])| {
            !rest.trim_ascii().is_empty() && inner.iter().copied().any(is_line_end)
        };
        if records.has_breaks && fields().filter_map(quotes::split_quoted).any(swallows) {
            return Err(unclosed_quote());
        }
        if fields().all(|field| matches!(field.trim_ascii(), [] | [b'\x1A'])) {
            return Ok(false);
        }
        if line.width() >= width && fields().skip(width).all(cell::is_blank) {
            return Ok(true);
        }
        let standard = if layout.has_header { "the header" } else { "the first row" };
        let found = words::counted(line.width() as u64, "field");
        let help = match line.width() > width {
            true => "put quotes round any value that holds the separator, or set --separator",
            false => "complete or remove the row; a missing value is an empty field",
        };
        Err(Error::data(format!("this row has {found}, but {standard} has {width}")).help(help))
    }

    fn place(&self, position: usize) -> Place {
        let within = count_lines(&self.bytes[self.range.start..position]);
        let line = self.file.first_line(self.part).ok().map(|first| first + within);
        Place { line, ..self.file.store.place() }
    }
}

/// Some consecutive rows, each with at least the file's columns.
pub struct Tile<'a> {
    part: &'a Text<'a>,
    pub records: &'a Records,
    /// The position of its first row in its part.
    pub first_row: usize,
}

impl<'a> Tile<'a> {
    pub fn rows(&self) -> usize {
        self.records.lines.len()
    }

    pub fn part(&self) -> usize {
        self.part.part
    }

    /// The bytes that the records' positions refer to.
    pub fn text(&self) -> &'a [u8] {
        self.part.bytes
    }

    /// Some consecutive fields of a row, as they stand in the file.
    #[inline(always)]
    pub fn fields(&self, row: usize, columns: Range<usize>) -> &'a [u8] {
        &self.part.bytes[self.records.span(self.records.lines[row], columns)]
    }

    #[inline(always)]
    pub fn field(&self, row: usize, column: usize) -> &'a [u8] {
        self.fields(row, column..column + 1)
    }

    pub fn is_utf8(&self) -> bool {
        let (first, last) = (self.records.lines[0], self.records.lines[self.rows() - 1]);
        let all =
            self.records.span(first, 0..1).start..self.records.span(last, 0..last.width()).end;
        str::from_utf8(&self.part.bytes[all]).is_ok()
    }

    pub fn place(&self, row: usize) -> Place {
        self.part.place(self.records.span(self.records.lines[row], 0..1).start)
    }
}
