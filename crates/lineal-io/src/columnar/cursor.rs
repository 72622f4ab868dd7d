//! One reading of a file of typed columns, part by part.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use lineal::Result;

use super::json::{Chunk, Chunks, JsonLines};
use super::pages::Pooled;
use super::parquet::{Parquet, Part};
use super::slices::{NARROW_ROW, ROWS_PER_PART, Slices};
use super::{Batches, ColumnarFile, Format};
use crate::store::Store;

/// What is read of one file.
#[derive(Clone)]
pub struct Plan<'a> {
    pub store: &'a Store,
    pub schema: &'a Schema,
    pub file: Pooled,
    /// The columns that batches have, in increasing order.
    pub columns: Vec<usize>,
    /// For each request, a position in `columns`.
    wanted: Vec<usize>,
    pub is_whole: bool,
}

/// Deals out the parts of one file, in order. If every column is read, a part whose rows are wide
/// is dealt in several claims.
pub struct Cursor<'a> {
    plan: Arc<Plan<'a>>,
    /// The rows that come before those of `later`.
    slices: Option<Slices<'a>>,
    later: Later<'a>,
}

enum Later<'a> {
    Nothing,
    Parquet(&'a Parquet, std::slice::Iter<'a, Part>),
    Json(&'a JsonLines, Chunks<'a>),
}

/// The right to read some rows of one part.
pub struct Claim<'a> {
    /// Where in the part they start.
    pub first_row: usize,
    plan: Arc<Plan<'a>>,
    share: Share<'a>,
}

enum Share<'a> {
    Parquet(&'a Parquet, &'a Part),
    Json(&'a JsonLines, Chunk),
    Decoded(Vec<RecordBatch>),
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a ColumnarFile, positions: &[usize], is_whole: bool) -> Result<Self> {
        let mut columns =
            if is_whole { (0..file.names.len()).collect() } else { positions.to_vec() };
        columns.sort_unstable();
        columns.dedup();
        let wanted =
            positions.iter().map(|&at| columns.partition_point(|&other| other < at)).collect();
        let (store, schema) = (&file.store, &*file.schema);
        let plan =
            Plan { store, schema, file: Pooled::new(store.open()?), columns, wanted, is_whole };
        let (batches, later) = match &file.format {
            Format::Parquet(parquet) => (None, Later::Parquet(parquet, parquet.parts.iter())),
            Format::Json(json) => (None, Later::Json(json, json.chunks(store)?)),
            Format::Ipc(ipc) => (Some(ipc.read(&plan)?), Later::Nothing),
            Format::Stata(stata) => (Some(stata.read(&plan)?), Later::Nothing),
        };
        let slices = batches.map(|batches| Slices::new(batches, ROWS_PER_PART, is_whole));
        Ok(Self { plan: Arc::new(plan), slices, later })
    }

    /// The first batch that `is_wanted`. Only one is held at a time.
    pub fn find(mut self, is_wanted: impl Fn(&RecordBatch) -> bool) -> Result<Option<RecordBatch>> {
        let search = |mut batches: Batches<'_>| {
            let is_it = |batch: &RecordBatch| batch.num_rows() > 0 && is_wanted(batch);
            batches.find(|batch| batch.as_ref().map_or(true, is_it)).transpose()
        };
        if let Some(slices) = self.slices {
            return search(slices.batches);
        }
        while let Some(claim) = self.claim()? {
            if let Some(found) = search(claim.read()?)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub fn claim(&mut self) -> Result<Option<Claim<'a>>> {
        let plan = self.plan.clone();
        if let Some(slices) = &mut self.slices
            && let Some((first_row, batches)) = slices.deal()?
        {
            return Ok(Some(Claim { first_row, plan, share: Share::Decoded(batches) }));
        }
        self.slices = None;
        let share = match &mut self.later {
            Later::Nothing => None,
            Later::Json(json, chunks) => chunks.deal()?.map(|chunk| Share::Json(json, chunk)),
            Later::Parquet(parquet, parts) => match parts.next() {
                Some(part)
                    if plan.is_whole
                        && let width = parquet.row_bytes(&plan, part)?
                        && width > NARROW_ROW =>
                {
                    let batches = parquet.read(&plan, part, width)?;
                    self.slices = Some(Slices::new(batches, part.rows.len(), true));
                    return self.claim();
                }
                part => part.map(|part| Share::Parquet(parquet, part)),
            },
        };
        Ok(share.map(|share| Claim { first_row: 0, plan, share }))
    }
}

impl Claim<'_> {
    /// Hands each batch to `take`, with an array for each request.
    pub fn batches(
        &self,
        mut take: impl FnMut(&RecordBatch, &[ArrayRef]) -> Result<()>,
    ) -> Result<()> {
        for batch in self.read()? {
            let batch = batch?;
            let arrays: Vec<ArrayRef> =
                self.plan.wanted.iter().map(|&at| batch.column(at).clone()).collect();
            take(&batch, &arrays)?;
        }
        self.plan.file.handle.check_unchanged()
    }

    fn read(&self) -> Result<Batches<'_>> {
        match &self.share {
            Share::Parquet(parquet, part) => parquet.read(&self.plan, part, NARROW_ROW),
            Share::Json(json, chunk) => json.read(&self.plan, chunk),
            Share::Decoded(batches) => Ok(Box::new(batches.iter().cloned().map(Ok))),
        }
    }
}
