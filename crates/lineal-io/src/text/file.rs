//! One file of text: how its bytes are packed, and which line a row is on.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use encoding_rs::Encoding;
use lineal::Result;
use lineal::source::Place;

use super::layout::Layout;
use super::{Buffer, Cursor, LONGEST_RECORD, Records, count_lines};
use crate::ReadOptions;
use crate::input::lock;
use crate::packing::Packing;
use crate::store::{Handle, Store};

const HEAD_BYTES: usize = 1 << 16;
/// Compressed text is taken to be this many times longer, for progress alone.
const USUAL_RATIO: u64 = 3;

pub struct TextFile {
    pub store: Store,
    pub layout: Arc<Layout>,
    pub(super) packing: Packing,
    pub(super) part_bytes: usize,
    /// Whether the user says that the last row holds totals, and whether it has been left out.
    pub(super) totals: Option<bool>,
    pub(super) has_totals: AtomicBool,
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
fn first_lines(
    packing: Packing,
    store: &Store,
    handle: &Handle,
    skip: usize,
) -> Result<(Vec<u8>, bool)> {
    let mut length = HEAD_BYTES;
    loop {
        let head = packing.head(store, handle, length)?;
        let wanted = skip.saturating_add(if length < 1 << 20 { 64 } else { 4 }) as u64;
        let is_whole = head.len() < length;
        if is_whole || count_lines(head.trim_ascii_start()) >= wanted || length > LONGEST_RECORD {
            return Ok((head, is_whole));
        }
        length = (4 * length).min(2 * LONGEST_RECORD);
    }
}

impl TextFile {
    /// Opens a file that starts with `magic`. If its header is that of `like`, so is its layout.
    pub fn open(
        store: Store,
        magic: &[u8],
        options: &ReadOptions,
        like: Option<&TextFile>,
    ) -> Result<Self> {
        let handle = store.open()?;
        let mut packing = Packing::of_magic(magic);
        let known = like.filter(|like| like.packing.encoding.is_none() && like.layout.has_header);
        let head =
            packing.head(&store, &handle, known.map_or(3, |like| like.layout.start.len() + 1))?;
        let layout = match known {
            Some(like) if like.layout.begins(&head) => like.layout.clone(),
            _ => {
                let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
                packing.encoding =
                    marked.or(options.named_encoding()?).filter(|&e| e != encoding_rs::UTF_8);
                let (head, is_whole) =
                    first_lines(packing, &store, &handle, options.skip.unwrap_or(0))?;
                let mut layout = Layout::infer(&store, &head, is_whole, options)?;
                layout
                    .remarks
                    .extend(packing.encoding.map(|e| format!("the encoding {}", e.name())));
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
            has_totals: false.into(),
            extents: Mutex::default(),
        })
    }

    /// Roughly how many parts it has.
    pub fn parts(&self) -> usize {
        let ratio = if self.packing.is_compressed() { USUAL_RATIO } else { 1 };
        (self.store.len * ratio).div_ceil(self.part_bytes as u64) as usize
    }

    pub fn cursor(&self) -> Result<Cursor<'_>> {
        Cursor::new(self, 0, 0)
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
        Cursor::new(self, part, carried)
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
