//! JSON Lines: an object on each line, whose keys are the columns.
//!
//! Any line may bring a new key or a new type of value, so the whole file is surveyed when it is
//! opened.

mod chunks;
mod survey;
mod values;

use std::sync::{Arc, Mutex};

use arrow_json::ReaderBuilder;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use lineal::message::option::{NA, TEXT};
use lineal::source::{Dictionary, Missing, Place, RowId};
use lineal::{Error, Result, parallel, words};

use self::chunks::{BYTE_ORDER_MARK, refusal};
pub use self::chunks::{Chunk, Chunks};
use self::survey::{Class, Found, KeysFound, Surveyor};
use self::values::Columns;
use super::{Batches, Plan, ROWS_PER_BATCH};
use crate::ReadOptions;
use crate::input::lock;
use crate::packing::Packing;
use crate::store::Store;

const PART_BYTES: usize = 1 << 20;
const MOST_KEYS: usize = 10_000;
/// Every row takes room in every column, even in those that it does not name.
const CELLS_PER_BATCH: usize = 1 << 18;

pub struct JsonLines {
    packing: Packing,
    part_bytes: usize,
    declared: Missing,
    /// For each part, its first line, unless blank lines put its rows out of step.
    first_lines: Vec<Option<u64>>,
    /// For each column, a value that keeps it from being used.
    obstacles: Vec<Option<Found>>,
    /// For each column, whether its times are moved to UTC as they are read.
    pub has_offsets: Vec<bool>,
}

/// Whether text begins with an object that has a key.
pub fn is_json_lines(head: &[u8]) -> bool {
    let head = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!([marks.next(), marks.next()], [Some(b'{'), Some(b'"' | b'}')])
}

impl JsonLines {
    pub fn open(
        store: &Store,
        packing: Packing,
        options: &ReadOptions,
    ) -> Result<(Self, SchemaRef)> {
        let mut json = Self {
            packing,
            part_bytes: options.part_bytes.unwrap_or(PART_BYTES),
            declared: Missing::new(&options.na),
            first_lines: Vec::new(),
            obstacles: Vec::new(),
            has_offsets: Vec::new(),
        };
        let (survey, mut fields) = (json.survey(store)?, Vec::new());
        for (key, evidence) in survey.keys.names().zip(&survey.columns) {
            let is_text = options.text.iter().any(|name| *name == Dictionary::canonical(key));
            let data_type = if is_text { Ok(DataType::Utf8) } else { evidence.data_type() };
            json.obstacles.push(data_type.as_ref().err().copied().cloned());
            json.has_offsets.push(evidence.has_offsets());
            fields.push(Field::new(key, data_type.unwrap_or(DataType::Utf8), true));
        }
        let is_nested =
            |of: &Option<Found>| of.as_ref().is_some_and(|of| of.class == Class::Nested);
        if json.obstacles.iter().all(is_nested) {
            let problem = "this JSON has no plain values, so it is no table";
            return Err(refusal(problem.into(), store, 1));
        }
        Ok((json, Arc::new(Schema::new(fields))))
    }

    fn survey(&mut self, store: &Store) -> Result<KeysFound> {
        let (mut chunks, mut whole) = (self.chunks(store)?, KeysFound::default());
        let threads = parallel::all_cores();
        loop {
            let lot = std::iter::from_fn(|| chunks.deal().transpose()).take(4 * threads);
            let lot: Vec<Chunk> = lot.collect::<Result<_>>()?;
            if lot.is_empty() {
                return Ok(whole);
            }
            let (done, declared) = (self.first_lines.len(), &self.declared);
            let survey = |at: usize| {
                lot.get(at).map(|chunk| survey_part(store, chunk, done + at, declared)).transpose()
            };
            let take = |(survey, first_line)| {
                self.first_lines.push(first_line);
                whole.merge(survey);
                if whole.keys.len() <= MOST_KEYS {
                    return Ok(());
                }
                let limit = words::count(MOST_KEYS as u64);
                Err(Error::data(format!("its lines have more than the limit of {limit} keys"))
                    .help("keep only those that are needed, as `jq -c '{y, x}'` does")
                    .at(store.place()))
            };
            parallel::in_order(threads.min(lot.len()), || survey, take)?;
        }
    }

    pub fn parts(&self) -> usize {
        self.first_lines.len()
    }

    pub fn chunks<'a>(&self, store: &'a Store) -> Result<Chunks<'a>> {
        Chunks::new(store, self.packing, self.part_bytes)
    }

    pub(super) fn read<'a>(&self, plan: &Plan<'a>, chunk: &'a Chunk) -> Result<Batches<'a>> {
        let fields = plan.columns.iter().map(|&column| plan.schema.fields()[column].clone());
        let builder = ReaderBuilder::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
            .with_decoder_factory(Arc::new(Columns(self.declared.clone())));
        let rows = CELLS_PER_BATCH.div_ceil(plan.columns.len().max(1)).min(ROWS_PER_BATCH);
        chunk.batches(plan.store, builder, rows)
    }

    /// Refuses a column whose values are not of one kind.
    pub fn check(&self, store: &Store, column: usize, name: &str) -> Result<()> {
        let Some(Found { class, first, example, .. }) = &self.obstacles[column] else {
            return Ok(());
        };
        let error = match class {
            Class::Nested => Error::data(format!(
                "`{name}` holds {example}, which a model cannot use"
            ))
            .help("leave it out of the formula, or flatten it, as pandas' `json_normalize` does"),
            _ => {
                let gap = format!("if it marks a gap, pass {}; ", NA.quoted(example));
                let gap = if matches!(class, Class::Word | Class::Numeral) { &gap } else { "" };
                let help =
                    format!("{gap}to read the column as categories, pass {}", TEXT.quoted(name));
                Error::data(format!("`{name}` holds {example:?} among values of another kind"))
                    .help(help)
            }
        };
        Err(error.at(self.locate(store, first.part as usize, first.row as usize)).in_column(name))
    }

    pub fn locate(&self, store: &Store, part: usize, row: usize) -> Place {
        let search = || {
            let mut chunks = self.chunks(store).ok()?;
            let chunk = std::iter::from_fn(|| chunks.deal().ok()?).nth(part)?;
            chunk.rows().nth(row).map(|(_, line)| line)
        };
        let first = self.first_lines.get(part).copied().flatten();
        Place { line: first.map(|first| first + row as u64).or_else(search), ..store.place() }
    }
}

/// Surveys one part, and finds its entry in [`JsonLines::first_lines`].
fn survey_part(
    store: &Store,
    chunk: &Chunk,
    part: usize,
    declared: &Missing,
) -> Result<(KeysFound, Option<u64>)> {
    let next = RowId { part: part as u32, row: 0 };
    let survey = Arc::new(Mutex::new(KeysFound { next, ..KeysFound::default() }));
    let surveyor = Surveyor { survey: survey.clone(), declared: declared.clone() };
    let builder = ReaderBuilder::new_with_field(Field::new("", DataType::Null, true))
        .with_decoder_factory(Arc::new(surveyor));
    chunk.batches(store, builder, ROWS_PER_BATCH)?.try_for_each(|batch| batch.map(drop))?;
    let is_in_step = chunk.rows().zip(chunk.first_line..).all(|((_, line), next)| line == next);
    Ok((std::mem::take(&mut *lock(&survey)), is_in_step.then_some(chunk.first_line)))
}
