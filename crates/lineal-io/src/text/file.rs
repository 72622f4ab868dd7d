//! One file of text: what is known of it, and which line a row is on.

use std::io::{self, BufReader, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use encoding_rs::Encoding;
use lineal::source::{Place, until_settled};
use lineal::{Error, Result};

use super::declared::Declared;
use super::layout::Layout;
use super::outline::{self, Outline};
use super::{Buffer, Cursor, LONGEST_RECORD, Records, cell, count_lines, escapes};
use crate::input::lock;
use crate::packing::Packing;
use crate::store::{Handle, Store};
use crate::{Quotes, ReadOptions};

const HEAD_BYTES: usize = 1 << 16;
/// Compressed text is taken to be this many times longer, for progress alone.
const USUAL_RATIO: u64 = 3;

pub struct TextFile {
    pub store: Store,
    pub layout: Arc<Layout>,
    pub(super) packing: Packing,
    pub(super) part_bytes: usize,
    /// What the user says of totals, of quotes and of the table's last line.
    pub(super) totals: Option<bool>,
    pub(super) quotes: Option<Quotes>,
    last_line: Option<u64>,
    /// Whether a backslash escapes a quote. Any row may show it.
    has_backslashes: AtomicBool,
    /// Whether that was found only after the file was opened.
    has_late_backslashes: AtomicBool,
    has_bare_fields: OnceLock<Result<bool>>,
    outline: OnceLock<Result<Outline>>,
    /// What is known of each part that has been read to its end.
    extents: Mutex<Vec<Option<Extent>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// How many bytes of its first record lie before the part's own.
    pub carried: usize,
    pub lines: u64,
    pub has_a_row_on_each_line: bool,
}

/// Enough of the text to show its layout once `skip` lines are gone, and whether that is all.
fn first_lines(packing: Packing, store: &Store, skip: usize) -> Result<(Vec<u8>, bool)> {
    let (handle, mut length) = (store.open()?, HEAD_BYTES);
    loop {
        let head = packing.head(store, &handle, length)?;
        let wanted = skip.saturating_add(if length < 1 << 20 { 64 } else { 4 }) as u64;
        let is_whole = head.len() < length;
        if is_whole || count_lines(head.trim_ascii_start()) >= wanted || length > LONGEST_RECORD {
            return Ok((head, is_whole));
        }
        length = (4 * length).min(2 * LONGEST_RECORD);
    }
}

impl TextFile {
    /// Opens text that starts with `head`. If its header is that of `like`, so is its layout.
    pub fn open(
        store: Store,
        mut packing: Packing,
        head: &[u8],
        options: &ReadOptions,
        like: Option<&TextFile>,
    ) -> Result<Self> {
        let known = like.filter(|like| like.packing.encoding.is_none() && like.layout.has_header);
        let mut has_backslashes = options.quotes == Some(Quotes::Backslash);
        let layout = match known {
            Some(like) if like.layout.begins(head) => like.layout.clone(),
            _ => {
                let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding);
                packing.encoding =
                    marked.or(options.named_encoding()?).filter(|&e| e != encoding_rs::UTF_8);
                let (head, is_whole) = first_lines(packing, &store, options.skip.unwrap_or(0))?;
                let mut layout = Layout::infer(&store, &head, is_whole, options);
                let is_broken = layout.as_ref().map_or(true, |layout| layout.needs_backslashes);
                has_backslashes |=
                    options.quotes.is_none() && is_broken && escapes::has_escape(&head);
                if has_backslashes {
                    let mut doubled = Vec::new();
                    (escapes::doubled(io::Cursor::new(head)).read_to_end(&mut doubled))
                        .map_err(|error| packing.failure(&store, error))?;
                    layout = Layout::infer(&store, &doubled, is_whole, options);
                }
                let mut layout = layout?;
                let remark = packing.encoding.map(|e| format!("the encoding {}", e.name()));
                layout.remarks.extend(remark);
                Arc::new(layout)
            }
        };
        let part_bytes = options.part_bytes.unwrap_or_else(|| part_bytes(&layout)).max(1);
        Ok(Self {
            store,
            layout,
            packing,
            part_bytes,
            totals: options.totals,
            quotes: options.quotes,
            last_line: options.last_line,
            has_backslashes: has_backslashes.into(),
            has_late_backslashes: false.into(),
            has_bare_fields: OnceLock::new(),
            outline: OnceLock::new(),
            extents: Mutex::default(),
        })
    }

    /// Roughly how many parts it has.
    pub fn parts(&self) -> usize {
        let ratio = if self.packing.is_compressed() { USUAL_RATIO } else { 1 };
        (self.store.len * ratio).div_ceil(self.part_bytes as u64) as usize
    }

    pub fn cursor(&self) -> Result<Cursor<'_>> {
        if self.totals == Some(true) || self.last_line.is_some() {
            self.outline()?;
        }
        self.cursor_at(0, 0)
    }

    fn cursor_at(&self, part: usize, carried: usize) -> Result<Cursor<'_>> {
        Cursor::new(self, part, carried, self.known_outline().and_then(|outline| outline.end))
    }

    /// Whether its bytes are its text, so that any stretch can be read by itself.
    pub(super) fn is_plain(&self) -> bool {
        self.packing.is_plain() && !self.has_backslashes.load(Ordering::Relaxed)
    }

    /// The text from `offset` on.
    pub(super) fn stream(&self, handle: &Handle, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        if !self.has_backslashes.load(Ordering::Relaxed) {
            return self.packing.stream(handle, offset);
        }
        let mut stream = escapes::doubled(self.packing.stream(handle, 0)?);
        io::copy(&mut stream.by_ref().take(offset), &mut io::sink())?;
        Ok(stream)
    }

    pub(super) fn outline(&self) -> Result<&Outline> {
        let outline = || until_settled(|| self.revisions(), || Outline::of(self));
        self.outline.get_or_init(outline).as_ref().map_err(Error::clone)
    }

    pub(super) fn known_outline(&self) -> Option<&Outline> {
        self.outline.get()?.as_ref().ok()
    }

    /// Where the line that the user calls the last ends.
    pub(super) fn given_end(&self) -> Result<Option<u64>> {
        let Some(last) = self.last_line else { return Ok(None) };
        let end = (self.stream(&self.store.open()?, 0))
            .and_then(|text| outline::end_of_line(BufReader::new(text), last))
            .map_err(|error| self.packing.failure(&self.store, error))?;
        Ok(end.map(|end| end.max(self.layout.start.len() as u64)))
    }

    /// Turns to reading backslashes as escapes, if a record that `is_broken` without them has one.
    /// Only the making of the outline calls it, so no outline outlives the turn.
    pub(super) fn check_escapes(&self, record: &[u8], is_broken: bool) -> Result<()> {
        // The header has been read already, so it must not be one that would change.
        let may_turn = self.quotes.is_none() && !self.layout.start.contains(&b'\\');
        if !(is_broken && may_turn && escapes::has_escape(record))
            || self.has_backslashes.swap(true, Ordering::Relaxed)
        {
            return Ok(());
        }
        self.has_late_backslashes.store(true, Ordering::Relaxed);
        lock(&self.extents).clear();
        Err(self.revised())
    }

    /// How often something was found that changes rows which may have been read.
    pub fn revisions(&self) -> usize {
        let is_revised = |outline: &Outline| outline.end.is_some() || !outline.declared.is_empty();
        usize::from(self.has_late_backslashes.load(Ordering::Relaxed))
            + usize::from(self.last_line.is_none() && self.known_outline().is_some_and(is_revised))
    }

    /// The error that ends a reading which began before the last revision.
    pub(super) fn revised(&self) -> Error {
        let problem =
            format!("its later lines show that it must be read with {}", self.remarks().join("; "));
        Error::data(problem).help("write to a file with -o").at(self.store.place())
    }

    /// What is unusual below the header, each to follow the words `Read with`.
    pub(super) fn remarks(&self) -> Vec<String> {
        let has_backslashes = self.has_backslashes.load(Ordering::Relaxed) && self.quotes.is_none();
        let escapes = has_backslashes.then(|| "backslashes before quotes".to_owned());
        let others = self.known_outline().into_iter().flat_map(|outline| outline.remarks.clone());
        escapes.into_iter().chain(others).collect()
    }

    /// The codes for gaps that it is known to declare.
    pub(super) fn declared(&self) -> impl Iterator<Item = &Declared> {
        let later = self.known_outline().into_iter().flat_map(|of| &of.declared);
        self.layout.declared.iter().chain(later)
    }

    /// Whether a field is known to have quotes that make it text: it does not need them, and not
    /// every field has them.
    pub(super) fn sets_apart(&self, field: &[u8]) -> bool {
        cell::is_quoted(field)
            && !field.contains(&self.layout.separator)
            && matches!(self.has_bare_fields.get(), Some(Ok(true)))
    }

    /// The same for certain, however far into the file that shows.
    pub fn is_set_apart(&self, field: &[u8]) -> Result<bool> {
        Ok(cell::is_quoted(field) && self.has_bare_fields()? && self.sets_apart(field))
    }

    /// Spares the search for a field without quotes, if one of these is such.
    pub(super) fn notice_bare_fields<'f>(&self, mut fields: impl Iterator<Item = &'f [u8]>) {
        if self.has_bare_fields.get().is_none() && fields.any(cell::is_bare) {
            self.trust_quotes();
        }
    }

    /// Takes quotes to mark text, even if every field has them.
    pub fn trust_quotes(&self) {
        let _ = self.has_bare_fields.set(Ok(true));
    }

    /// Whether any field of any row has no quotes.
    fn has_bare_fields(&self) -> Result<bool> {
        let search = || {
            let (mut cursor, mut buffer) = (self.cursor()?, Buffer::default());
            let (width, mut records) = (self.layout.names.len(), Records::default());
            while let Some(claim) = cursor.claim(&mut buffer)? {
                let has_none = claim.load(&mut buffer)?.tiles(&mut records, |tile| {
                    Ok(!(0..tile.rows())
                        .any(|row| (0..width).any(|at| cell::is_bare(tile.field(row, at)))))
                })?;
                if !has_none {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        self.has_bare_fields.get_or_init(|| until_settled(|| self.revisions(), search)).clone()
    }

    pub(super) fn record(&self, part: usize, extent: Extent) {
        let mut extents = lock(&self.extents);
        let length = extents.len().max(part + 1);
        extents.resize(length, None);
        extents[part] = Some(extent);
    }

    fn extent(&self, part: usize) -> Option<Extent> {
        lock(&self.extents).get(part).copied().flatten()
    }

    /// A cursor at `part`, or at the nearest part before it whose start is known.
    fn cursor_near(&self, part: usize) -> Result<Cursor<'_>> {
        let known = (0..=part).rev().find_map(|part| Some((part, self.extent(part)?.carried)));
        let (part, carried) = known.unwrap_or_default();
        self.cursor_at(part, carried)
    }

    /// The line on which `part` starts. Parts that other threads have not finished are read here.
    pub(super) fn first_line(&self, part: usize) -> Result<u64> {
        if let Some(unknown) = (0..part).find(|&before| self.extent(before).is_none()) {
            let (mut cursor, mut buffer) = (self.cursor_near(unknown)?, Buffer::default());
            while let Some(claim) = cursor.claim(&mut buffer)?.filter(|claim| claim.part < part) {
                let text = claim.load(&mut buffer)?;
                if self.extent(text.part).is_none() {
                    text.record(None);
                }
            }
        }
        let lines = (0..part).filter_map(|before| self.extent(before)).map(|extent| extent.lines);
        Ok(1 + count_lines(&self.layout.start) + lines.sum::<u64>())
    }

    pub fn locate(&self, part: usize, row: usize) -> Place {
        Place { line: self.line(part, row).ok().flatten(), ..self.store.place() }
    }

    fn line(&self, part: usize, row: usize) -> Result<Option<u64>> {
        if self.extent(part).is_some_and(|extent| extent.has_a_row_on_each_line) {
            return Ok(Some(self.first_line(part)? + row as u64));
        }
        let (mut cursor, mut buffer) = (self.cursor_near(part)?, Buffer::default());
        while let Some(claim) = cursor.claim(&mut buffer)? {
            let text = claim.load(&mut buffer)?;
            if text.part == part {
                let mut line = None;
                text.tiles(&mut Records::default(), |tile| {
                    if row < tile.first_row + tile.rows() {
                        line = tile.place(row - tile.first_row).line;
                    }
                    Ok(line.is_none())
                })?;
                return Ok(line);
            }
        }
        Ok(None)
    }
}

/// A part holds enough rows to outweigh merging its state, and otherwise suits the cache.
fn part_bytes(layout: &Layout) -> usize {
    (layout.names.len() << 14).clamp(1 << 20, 8 << 20)
}
