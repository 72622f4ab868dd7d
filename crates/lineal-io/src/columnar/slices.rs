//! Deals out batches that can only be read in turn.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, make_array};
use lineal::Result;

use super::{Batches, ROWS_PER_BATCH};

/// The rows in each part of a file that has no divisions of its own.
pub const ROWS_PER_PART: usize = 1 << 15;
/// Rows that are to be copied whole are held only until they take this much memory.
pub const SLICE_BYTES: usize = 2 << 20;
/// A part whose rows are no wider than this is small enough to be held whole.
pub const NARROW_ROW: usize = 256;

pub struct Slices<'a> {
    pub batches: Batches<'a>,
    /// What is left of the last batch, and the bytes in one of its rows.
    rest: Option<(RecordBatch, usize)>,
    part_rows: usize,
    is_bounded: bool,
    /// How many rows have been dealt.
    dealt: usize,
}

impl<'a> Slices<'a> {
    /// Each slice is a part of `part_rows`, unless it `is_bounded` and that would be too large.
    pub fn new(batches: Batches<'a>, part_rows: usize, is_bounded: bool) -> Self {
        Self { batches, rest: None, part_rows, is_bounded, dealt: 0 }
    }

    /// The next slice: its first row in its part, and its batches.
    pub fn deal(&mut self) -> Result<Option<(usize, Vec<RecordBatch>)>> {
        let first = self.dealt % self.part_rows;
        let (mut slice, mut row, mut bytes) = (Vec::new(), first, 0);
        while row < self.part_rows && bytes < SLICE_BYTES {
            let Some((batch, width)) = self.rest.take().filter(|(of, _)| of.num_rows() > 0) else {
                let Some(batch) = self.batches.next().transpose()? else { break };
                let columns = batch.columns().iter().filter(|_| self.is_bounded);
                let width = columns.map(|array| row_bytes(array)).sum();
                self.rest = Some((batch, if width > NARROW_ROW { width } else { 0 }));
                continue;
            };
            let most = SLICE_BYTES.div_ceil(width.max(1)).min(ROWS_PER_BATCH);
            let taken = batch.num_rows().min(most).min(self.part_rows - row);
            slice.push(batch.slice(0, taken));
            self.rest = Some((batch.slice(taken, batch.num_rows() - taken), width));
            (row, bytes) = (row + taken, bytes + taken * width);
        }
        self.dealt += row - first;
        Ok((row > first).then_some((first, slice)))
    }
}

/// The mean size of an array's values once they are spelled out.
fn row_bytes(array: &dyn Array) -> usize {
    if let Some(keyed) = array.as_any_dictionary_opt() {
        return row_bytes(keyed.values());
    }
    let data = array.to_data();
    let own: usize = data.buffers().iter().map(|buffer| buffer.len()).sum();
    let children = data.child_data().iter().map(|of| of.len() * row_bytes(&make_array(of.clone())));
    (own + children.sum::<usize>()).div_ceil(array.len().max(1))
}
