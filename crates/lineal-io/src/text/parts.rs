//! Cuts text into parts that hold whole records.
//!
//! Part `k` holds the records that end in the `k`th stretch of bytes. Threads fetch their
//! stretches side by side, and each passes its unfinished last record on to the next.

use std::io::Read;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use lineal::{Error, Result};

use super::quotes::{self, Ending};
use super::rows::Text;
use super::{LONGEST_RECORD, PAD, TextFile, too_long, unclosed_quote};
use crate::store::Handle;

const PAGE: usize = 4096;

/// One thread's copy of a part.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    /// Where the stretch starts. Before it is room for the start of its first record.
    start: usize,
}

impl Buffer {
    /// Room for a stretch that starts at `offset` in its file. It lies half a page out of step
    /// with the file's pages: on Zen 3, a copy that is only just out of step takes twice as long.
    fn stretch(&mut self, length: usize, offset: u64) -> &mut [u8] {
        let room = (self.start / PAGE * PAGE).max(PAGE);
        if self.bytes.len() < room + PAGE + length + PAD {
            self.bytes = vec![0; room + PAGE + length + PAD];
        }
        let wanted = (offset % PAGE as u64) as usize + PAGE / 2;
        self.start = room + wanted.wrapping_sub(self.bytes.as_ptr().addr()) % PAGE;
        &mut self.bytes[self.start..][..length]
    }

    /// Puts a line end and `carried` before the stretch, which may have to move.
    fn prepend(&mut self, carried: &[u8]) {
        if self.start < carried.len() + PAD {
            self.bytes.splice(..0, std::iter::repeat_n(0, carried.len()));
            self.start += carried.len();
        }
        self.bytes[self.start - carried.len()..self.start].copy_from_slice(carried);
        self.bytes[self.start - carried.len() - 1] = b'\n';
    }
}

/// Deals out the parts of one file, in order.
pub struct Cursor<'a> {
    file: &'a TextFile,
    handle: Handle,
    /// The text, if it can only be read in order.
    stream: Option<Box<dyn Read + Send>>,
    part: usize,
    /// Where the text ends, as far as it is read.
    end: u64,
    /// The file's revisions when the reading began.
    revisions: usize,
    /// What the last part dealt will leave over; nothing once the file has ended.
    leftover: Option<Receiver<Vec<u8>>>,
}

/// The right to read one part.
pub struct Claim<'a> {
    pub file: &'a TextFile,
    pub(super) part: usize,
    length: usize,
    revisions: usize,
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
    /// Starts at `part`, whose first record begins `carried` bytes before its stretch, and stops
    /// at `end`.
    pub(super) fn new(
        file: &'a TextFile,
        part: usize,
        carried: usize,
        end: Option<u64>,
    ) -> Result<Self> {
        let (revisions, handle) = (file.revisions(), file.store.open()?);
        let (mut start, is_plain) = (vec![0; carried], file.is_plain());
        let stream = (file.stream(&handle, offset(file, part) - carried as u64))
            .and_then(|mut stream| stream.read_exact(&mut start).map(|()| stream))
            .map_err(|error| file.packing.failure(&file.store, error))?;
        let (sender, leftover) = sync_channel(1);
        let _ = sender.send(start);
        let end = end.unwrap_or(if is_plain { handle.len } else { u64::MAX });
        let stream = (!is_plain).then_some(stream);
        Ok(Self { file, handle, stream, part, end, revisions, leftover: Some(leftover) })
    }

    /// Claims the next part, which must then be loaded into the same `buffer`.
    pub fn claim(&mut self, buffer: &mut Buffer) -> Result<Option<Claim<'a>>> {
        let Some(carried) = self.leftover.take() else { return Ok(None) };
        let (file, part) = (self.file, self.part);
        let left = self.end.saturating_sub(offset(file, part));
        let mut length = left.min(file.part_bytes as u64) as usize;
        if let Some(stream) = &mut self.stream {
            let filled = fill(stream, buffer.stretch(length, 0));
            self.handle.check_unchanged()?;
            length = filled.map_err(|error| file.packing.failure(&file.store, error))?;
        }
        let is_last = length < file.part_bytes || left == length as u64;
        let (next, leftover) = (!is_last).then(|| sync_channel(1)).unzip();
        (self.part, self.leftover) = (part + 1, leftover);
        let source = self.stream.is_none().then(|| self.handle.clone());
        Ok(Some(Claim { file, part, length, revisions: self.revisions, source, carried, next }))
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
            let offset = offset(file, part);
            handle.read_at(buffer.stretch(self.length, offset), offset)?;
        }
        // The last line may lack its end, and a CR may be the first half of a CRLF.
        let last = buffer.bytes[buffer.start..][..self.length].last().copied();
        let length = match self.next {
            None if last != Some(b'\n') => self.length + 1,
            Some(_) if last == Some(b'\r') => self.length - 1,
            _ => self.length,
        };
        let before = buffer.start;
        buffer.bytes[before + self.length] = b'\n';
        let ending = quotes::ending(&buffer.bytes, before..before + length, separator);

        // If the part before has failed, its error is the one that is reported.
        let carried =
            self.carried.recv().map_err(|_| Error::data("an earlier row is unreadable"))?;
        buffer.prepend(&carried);
        let own = buffer.start;
        let (bytes, start, end) = (&buffer.bytes[..], own - carried.len(), own + length);
        let cut = match ending {
            Ending::At(cut) => cut - before + own,
            Ending::Unknown { has_quotes } => {
                let quotes_end = if has_quotes { end } else { own };
                quotes::last_record_end(bytes, start..end, quotes_end, separator).unwrap_or(start)
            }
        };
        let mut text = Text {
            file,
            part,
            bytes,
            range: start..cut,
            end,
            first_offset: offset(file, part) - carried.len() as u64,
            revisions: self.revisions,
            carried: carried.len(),
            is_last: self.next.is_none(),
            fault: None,
        };
        match self.next {
            _ if end - cut > LONGEST_RECORD => text.fault = Some(too_long),
            Some(next) => _ = next.send(bytes[cut..own + self.length].to_vec()),
            None if cut < end => text.fault = Some(unclosed_quote),
            None => {}
        }
        Ok(text)
    }
}
