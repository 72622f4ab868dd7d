//! Files that hold typed columns: Parquet and Arrow IPC.

mod ipc;
mod pages;
mod parquet;

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use lineal::Result;
use lineal::source::{Decoder, Dictionary, Field, Levels, Place, distinct_names};

use self::ipc::Ipc;
use self::pages::Pooled;
use self::parquet::Parquet;
use crate::ReadOptions;
use crate::store::Store;

const ROWS_PER_BATCH: usize = 2048;

pub struct ColumnarFile {
    pub store: Store,
    pub names: Levels,
    pub schema: SchemaRef,
    format: Format,
}

enum Format {
    Parquet(Parquet),
    Ipc(Ipc),
}

impl ColumnarFile {
    pub fn parquet(store: Store, options: &ReadOptions) -> Result<Self> {
        let parquet = Parquet::open(&store, options.part_bytes)?;
        Ok(Self::new(store, parquet.schema(), Format::Parquet(parquet)))
    }

    /// Opens Arrow's format for files if it `has_footer`, and otherwise that for streams.
    pub fn ipc(store: Store, has_footer: bool) -> Result<Self> {
        let ipc = Ipc { has_footer };
        let schema = ipc.open(&store, store.open()?, None)?.schema();
        Ok(Self::new(store, schema, Format::Ipc(ipc)))
    }

    fn new(store: Store, schema: SchemaRef, format: Format) -> Self {
        let names = schema.fields().iter().map(|field| Dictionary::canonical(field.name()));
        Self { store, names: distinct_names(names).iter().collect(), schema, format }
    }

    /// What a column holds, unless its type is that of no values.
    pub fn field(&self, column: usize) -> Result<Option<Field>> {
        // The first batch has the whole dictionary, and is read only if there is one.
        let first = std::iter::once_with(|| {
            let claim = self.cursor(&[column], false)?.claim()?;
            let mut first = None;
            claim.map(|claim| claim.first_array().map(|array| first = array)).transpose()?;
            Ok(first)
        });
        let field = Decoder::field(&self.schema, column, first.filter_map(Result::transpose))
            .map_err(|error| error.at(self.store.place()))?;
        Ok((*self.schema.field(column).data_type() != DataType::Null).then_some(field))
    }

    /// Roughly how many parts it has.
    pub fn parts(&self) -> usize {
        match &self.format {
            Format::Parquet(parquet) => parquet.parts.len(),
            Format::Ipc(_) => {
                let part_bytes = 8 * ipc::ROWS_PER_PART * self.names.len().max(1);
                self.store.len.div_ceil(part_bytes as u64) as usize
            }
        }
    }

    pub fn locate(&self, part: usize, row: usize) -> Place {
        let first = match &self.format {
            Format::Parquet(parquet) => parquet.parts.get(part).map(|part| part.first_row),
            Format::Ipc(_) => Some(part as u64 * ipc::ROWS_PER_PART as u64),
        };
        Place { row: first.map(|first| first + row as u64 + 1), ..self.store.place() }
    }

    /// Starts reading the columns at `positions`, and all the others too if `is_whole`.
    pub fn cursor(&self, positions: &[usize], is_whole: bool) -> Result<Cursor<'_>> {
        let mut columns =
            if is_whole { (0..self.names.len()).collect() } else { positions.to_vec() };
        columns.sort_unstable();
        columns.dedup();
        let wanted =
            positions.iter().map(|&at| columns.partition_point(|&other| other < at)).collect();
        let handle = self.store.open()?;
        let state = match &self.format {
            Format::Parquet(parquet) => State::Parquet(parquet, 0),
            Format::Ipc(ipc) => State::Ipc(ipc.slices(&self.store, handle.clone(), &columns)?),
        };
        let plan =
            Plan { store: &self.store, file: Pooled::new(handle), columns, wanted, is_whole };
        Ok(Cursor { plan: Arc::new(plan), state })
    }
}

/// What is read of one file.
struct Plan<'a> {
    store: &'a Store,
    file: Pooled,
    /// The columns that batches have, in increasing order.
    columns: Vec<usize>,
    /// For each request, a position in `columns`.
    wanted: Vec<usize>,
    is_whole: bool,
}

/// Deals out the parts of one file, in order.
pub struct Cursor<'a> {
    plan: Arc<Plan<'a>>,
    state: State<'a>,
}

enum State<'a> {
    Parquet(&'a Parquet, usize),
    Ipc(ipc::Slices),
}

/// The right to read one part.
pub struct Claim<'a> {
    plan: Arc<Plan<'a>>,
    share: Share<'a>,
}

enum Share<'a> {
    Parquet(&'a Parquet, &'a parquet::Part),
    Decoded(Vec<RecordBatch>),
}

impl<'a> Cursor<'a> {
    pub fn claim(&mut self) -> Result<Option<Claim<'a>>> {
        let share = match &mut self.state {
            State::Parquet(parquet, next) => {
                *next += 1;
                parquet.parts.get(*next - 1).map(|part| Share::Parquet(parquet, part))
            }
            State::Ipc(slices) => slices.next_part(self.plan.store)?.map(Share::Decoded),
        };
        Ok(share.map(|share| Claim { plan: self.plan.clone(), share }))
    }
}

type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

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

    fn first_array(&self) -> Result<Option<ArrayRef>> {
        Ok(self.read()?.next().transpose()?.map(|batch| batch.column(0).clone()))
    }

    fn read(&self) -> Result<Batches<'_>> {
        match &self.share {
            Share::Parquet(parquet, part) => parquet.read(&self.plan, part),
            Share::Decoded(batches) => Ok(Box::new(batches.iter().cloned().map(Ok))),
        }
    }
}
