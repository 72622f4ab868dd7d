//! Gathers the evidence on every column from the first rows of some files, or from all.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use lineal::source::{Kind, Levels, Missing, until_settled};
use lineal::{Result, parallel};

use super::evidence::Evidence;
use super::rows::Text;
use super::spelling::Spelling;
use super::style::Neighbours;
use super::{Buffer, Records, TextFile, cell};
use crate::ReadOptions;
use crate::input::lock;

/// The first look goes on so far to find a second word in a column.
const EARLY_ROWS: usize = 4096;

#[derive(Default)]
pub struct Census {
    pub names: Levels,
    pub columns: Vec<Evidence>,
    pub neighbours: Neighbours,
    pub is_complete: bool,
    /// How many parts it covers: none while it has only the first tile.
    parts: Option<usize>,
}

impl Census {
    pub fn position(&mut self, name: &str) -> usize {
        let position = self.names.intern(name) as usize;
        self.columns.resize_with(self.names.len(), Evidence::default);
        position
    }

    pub fn is_begun(&self) -> bool {
        self.parts.is_some()
    }

    /// The first time, takes in the first tile. Later, goes on until it `is_enough`.
    ///
    /// Each time it starts afresh and goes at least twice as far, so that all the times together
    /// cost no more than two readings.
    pub fn extend(
        &mut self,
        files: &[Arc<TextFile>],
        options: &ReadOptions,
        is_enough: impl Fn(&Self) -> bool + Sync,
    ) -> Result<()> {
        let revisions = || files.iter().map(|file| file.revisions()).sum();
        *self = until_settled(revisions, || self.extended(files, options, &is_enough))?;
        Ok(())
    }

    fn extended(
        &self,
        files: &[Arc<TextFile>],
        options: &ReadOptions,
        is_enough: &(impl Fn(&Self) -> bool + Sync),
    ) -> Result<Self> {
        // What readers have met may lie beyond where this look ends, so it starts from that.
        let (names, columns) = (self.names.clone(), self.columns.clone());
        let mut so_far = Self { names, columns, ..Self::default() };
        let mut counted = vec![Evidence::default(); self.names.len()];
        let (missing, mut parts) = (Missing::new(&options.na), 0);
        for (index, file) in files.iter().enumerate() {
            let positions: Vec<usize> =
                file.layout.names.names().map(|name| so_far.position(name)).collect();
            counted.resize_with(so_far.names.len(), Evidence::default);
            let observer = Observer { file: index, missing: &missing, is_brief: !self.is_begun() };
            let is_whole = observer.each_part(file, |found| {
                for (&column, evidence) in positions.iter().zip(found) {
                    if self.is_begun() {
                        counted[column].merge(evidence.clone());
                    }
                    so_far.columns[column].merge(evidence);
                }
                so_far.compare_columns(options);
                parts += usize::from(self.is_begun());
                self.parts.is_some_and(|before| parts < 2 * before || !is_enough(&so_far))
            })?;
            if !is_whole {
                return Ok(Self { parts: Some(parts), ..so_far });
            }
        }
        let mut all = Self { columns: counted, is_complete: true, parts: Some(parts), ..so_far };
        all.compare_columns(options);
        Ok(all)
    }

    fn compare_columns(&mut self, options: &ReadOptions) {
        let mut found = Neighbours::default();
        for (name, evidence) in self.names.names().zip(&self.columns) {
            // A column of mixed values has no kind until all of them are counted.
            let is_known = self.is_complete || evidence.shows_kind();
            let kind = evidence.kind().filter(|&kind| is_known && kind != Kind::Text);
            if kind.is_none() || options.text.iter().any(|other| other == name) {
                continue;
            }
            let point = evidence.point().filter(|_| kind == Some(Kind::Number));
            found.has_points |= point == Some(b'.');
            found.has_commas |= point == Some(b',');
            for marker in evidence.markers() {
                if !found.markers.iter().any(|other| other == marker) {
                    found.markers.push(marker.to_owned());
                }
            }
        }
        self.neighbours = found;
    }
}

/// Gathers the evidence of one file.
struct Observer<'a> {
    file: usize,
    missing: &'a Missing,
    /// Whether the first tile will do.
    is_brief: bool,
}

impl Observer<'_> {
    /// Hands `take` each part's evidence for as long as it returns true, and says if it always did.
    fn each_part(
        &self,
        file: &TextFile,
        mut take: impl FnMut(Vec<Evidence>) -> bool + Send,
    ) -> Result<bool> {
        let (cursor, turn) = (&Mutex::new((0, file.cursor()?)), &Condvar::new());
        let is_wanted = &AtomicBool::new(true);
        let worker = || {
            let (mut buffer, mut records) = (Buffer::default(), Records::default());
            move |part: usize| {
                let waited = turn.wait_while(lock(cursor), |(next, _)| *next < part);
                let mut cursor = waited.unwrap_or_else(PoisonError::into_inner);
                cursor.0 += 1;
                turn.notify_all();
                if !is_wanted.load(Ordering::Relaxed) {
                    return Ok(None);
                }
                let Some(claim) = cursor.1.claim(&mut buffer)? else { return Ok(None) };
                drop(cursor);
                self.observe(&claim.load(&mut buffer)?, &mut records).map(Some)
            }
        };
        let threads = if self.is_brief { 1 } else { parallel::all_cores().min(file.parts()) };
        let outcome = parallel::in_order(threads, worker, |found| {
            if is_wanted.load(Ordering::Relaxed) {
                is_wanted.store(take(found), Ordering::Relaxed);
            }
            Ok(())
        });
        // A fault beyond the rows that were wanted is for the reading to report.
        if is_wanted.load(Ordering::Relaxed) { outcome.map(|()| true) } else { Ok(false) }
    }

    fn observe(&self, text: &Text<'_>, records: &mut Records) -> Result<Vec<Evidence>> {
        let mut found = vec![Evidence::default(); text.file.layout.names.len()];
        let mut scratch = String::new();
        text.tiles(records, |tile| {
            let fields = |row| (0..found.len()).map(move |column| tile.field(row, column));
            text.file.notice_bare_fields((0..tile.rows()).flat_map(fields));
            for (column, evidence) in found.iter_mut().enumerate() {
                for row in 0..tile.rows() {
                    let field = tile.field(row, column);
                    let value = cell::text(field);
                    let value = cell::trim(&value);
                    if !value.is_empty() && !self.missing.is_spelled(value) {
                        let spelling =
                            Spelling::of(value, text.file.sets_apart(field), &mut scratch);
                        let at = (self.file, tile.part(), tile.first_row + row);
                        evidence.add(spelling, value, at, 1);
                    }
                }
            }
            // A sorted panel starts with one name many times over, and the next is seldom far off.
            let is_early = tile.first_row < EARLY_ROWS;
            Ok(!self.is_brief || is_early && found.iter().any(Evidence::is_one_word))
        })?;
        Ok(found)
    }
}
