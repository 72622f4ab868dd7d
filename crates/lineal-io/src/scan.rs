//! One reading of an [`Input`]: parts are claimed in turn, then read side by side.

use std::sync::{Condvar, Mutex, PoisonError};

use arrow_array::RecordBatch;
use lineal::source::{Batch, Column, Decoder, Reader, Request, RowId, Scan, Take};
use lineal::{Result, Source};

use crate::input::{Input, lock};
use crate::member::Member;
use crate::partition::Repeated;
use crate::text::{Markers, Tile};
use crate::{columnar, text};

/// The rows of a batch as their file holds them, with every column.
#[derive(Clone, Copy)]
pub enum Rows<'a> {
    Text(&'a Tile<'a>),
    Arrow(&'a RecordBatch),
}

impl Rows<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Text(tile) => tile.rows(),
            Self::Arrow(batch) => batch.num_rows(),
        }
    }
}

pub struct InputScan<'a> {
    input: &'a Input,
    requests: Vec<Request>,
    /// The requests for columns that the files hold.
    stored: Vec<Request>,
    /// Whether [`Rows`] must have every column.
    is_whole: bool,
    queue: Mutex<PartQueue<'a>>,
    turn: Condvar,
    markers: Mutex<Markers>,
}

#[derive(Default)]
struct PartQueue<'a> {
    part: usize,
    /// How many claims went on with a part that was too large to be held whole.
    sequels: usize,
    file: usize,
    cursor: Option<Cursor<'a>>,
}

enum Cursor<'a> {
    Text(text::Cursor<'a>),
    Columnar(columnar::Cursor<'a>),
}

enum Claim<'a> {
    Text(text::Claim<'a>),
    Columnar(columnar::Claim<'a>),
}

impl<'a> InputScan<'a> {
    pub fn new(input: &'a Input, requests: &[Request], is_whole: bool) -> Self {
        lock(&input.markers).forget_before(input.revisions());
        let is_stored = |request: &Request| input.partition(request.column).is_none();
        Self {
            input,
            requests: requests.to_vec(),
            stored: requests.iter().copied().filter(is_stored).collect(),
            is_whole,
            queue: Mutex::default(),
            turn: Condvar::new(),
            markers: Mutex::default(),
        }
    }

    pub fn worker(&self) -> Worker<'_, 'a> {
        let repeated = |(index, request): (usize, &Request)| {
            Some((index, Repeated::new(self.input.partition(request.column)?, request.form)))
        };
        Worker {
            scan: self,
            buffer: text::Buffer::default(),
            records: text::Records::default(),
            text: text::Decoder::new(&self.stored, self.input.columns()),
            arrow: Decoder::new(&self.stored, &self.input.options.na),
            repeated: self.requests.iter().enumerate().filter_map(repeated).collect(),
        }
    }

    /// Waits for the turn of `part`, and returns its file, its first row and its share of it.
    fn claim(
        &self,
        part: usize,
        buffer: &mut text::Buffer,
    ) -> Result<Option<(usize, RowId, Claim<'a>)>> {
        let waited = self.turn.wait_while(lock(&self.queue), |queue| queue.part < part);
        let mut queue = waited.unwrap_or_else(PoisonError::into_inner);
        queue.part += 1;
        self.turn.notify_all();
        let claim = self.deal(&mut queue, part, buffer);
        if claim.is_err() {
            queue.file = self.input.members.len();
        }
        claim
    }

    fn deal(
        &self,
        queue: &mut PartQueue<'a>,
        part: usize,
        buffer: &mut text::Buffer,
    ) -> Result<Option<(usize, RowId, Claim<'a>)>> {
        while let Some(member) = self.input.members.get(queue.file) {
            let mut cursor = match queue.cursor.take() {
                Some(cursor) => cursor,
                None => {
                    let mut first_parts = lock(&self.input.first_parts);
                    // A revision can change how many parts the earlier files have.
                    if first_parts.get(queue.file) != Some(&(part - queue.sequels)) {
                        first_parts.truncate(queue.file);
                        first_parts.push(part - queue.sequels);
                    }
                    self.start(member)?
                }
            };
            let claim = match &mut cursor {
                Cursor::Text(cursor) => cursor.claim(buffer)?.map(Claim::Text),
                Cursor::Columnar(cursor) => cursor.claim()?.map(Claim::Columnar),
            };
            if let Some(claim) = claim {
                queue.cursor = Some(cursor);
                let row = if let Claim::Columnar(claim) = &claim { claim.first_row } else { 0 };
                queue.sequels += usize::from(row > 0);
                let first = RowId { part: (part - queue.sequels) as u32, row: row as u32 };
                return Ok(Some((queue.file, first, claim)));
            }
            queue.file += 1;
        }
        Ok(None)
    }

    fn start(&self, member: &'a Member) -> Result<Cursor<'a>> {
        Ok(match member {
            Member::Text(file) => Cursor::Text(file.cursor()?),
            Member::Columnar(file) => {
                Cursor::Columnar(file.cursor(&self.positions(member)?, self.is_whole)?)
            }
        })
    }

    /// Where a file holds each of the stored requests.
    fn positions(&self, member: &Member) -> Result<Vec<usize>> {
        let names = self.input.columns();
        self.stored.iter().map(|request| member.find(&names[request.column])).collect()
    }
}

impl Scan for InputScan<'_> {
    fn parts(&self) -> usize {
        let parts = |member: &Member| match member {
            Member::Text(file) => file.parts(),
            Member::Columnar(file) => file.parts(),
        };
        self.input.members.iter().map(parts).sum()
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        Box::new(self.worker())
    }
}

/// One thread's buffers.
pub struct Worker<'s, 'a> {
    scan: &'s InputScan<'a>,
    buffer: text::Buffer,
    records: text::Records,
    text: text::Decoder<'a>,
    arrow: Decoder,
    /// The requests for partitions, each with its place among all the requests.
    repeated: Vec<(usize, Repeated<'a>)>,
}

impl Worker<'_, '_> {
    /// As [`Reader::read_some`], but `take` also gets the batch's file and its [`Rows`].
    pub fn read_rows(
        &mut self,
        part: usize,
        is_wanted: &dyn Fn(RowId, usize) -> bool,
        take: &mut dyn FnMut(&Batch<'_>, usize, Rows<'_>) -> Result<()>,
    ) -> Result<bool> {
        let input = self.scan.input;
        let Some((file, mut first, claim)) = self.scan.claim(part, &mut self.buffer)? else {
            return Ok(false);
        };
        let has_partitions = !self.repeated.is_empty();
        let mut hand_over =
            |first: &mut RowId, rows, columns: Vec<Column<'_>>, origin: Rows<'_>| {
                let mut columns = columns;
                for (index, repeated) in &mut self.repeated {
                    let column = repeated.column(file, rows);
                    columns.insert(*index, column.map_err(|error| error.at(input.locate(*first)))?);
                }
                take(&Batch { first: *first, rows, columns: &columns }, file, origin)?;
                first.row += rows as u32;
                Ok(())
            };
        match claim {
            Claim::Text(claim) => {
                let survey = input.survey(claim.file);
                let text = claim.load(&mut self.buffer)?;
                self.text.prepare(survey, &self.scan.positions(&input.members[file])?)?;
                text.tiles(&mut self.records, |tile| {
                    let is_wanted = is_wanted(first, tile.rows()) || has_partitions;
                    let columns =
                        if is_wanted { self.text.decode(survey, tile)? } else { Vec::new() };
                    hand_over(&mut first, tile.rows(), columns, Rows::Text(tile)).map(|()| true)
                })?;
                self.report_markers();
            }
            Claim::Columnar(claim) => claim.batches(|batch, arrays| {
                let columns = self.arrow.decode(arrays, input, first)?;
                hand_over(&mut first, batch.num_rows(), columns, Rows::Arrow(batch))
            })?,
        }
        Ok(true)
    }

    fn report_markers(&mut self) {
        let met = self.text.take_markers();
        if !met.is_empty() {
            let mut total = lock(&self.scan.markers);
            total.merge(&met, |sum, count| sum + count);
            lock(&self.scan.input.markers).merge(&total, u64::max);
        }
    }
}

impl Reader for Worker<'_, '_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        self.read_some(part, &|_, _| true, take)
    }

    fn read_some(
        &mut self,
        part: usize,
        is_wanted: &dyn Fn(RowId, usize) -> bool,
        take: Take<'_>,
    ) -> Result<bool> {
        self.read_rows(part, is_wanted, &mut |batch, _, _| take(batch))
    }
}
