//! Some rows of the data, copied into memory so that remedies can be tried on them cheaply.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Place, Result, scramble, scramble_text};
use crate::design::{Block, Frame, Input, Sample};
use crate::moments::Measured;
use crate::pass::{Executor, Pass, Recode};
use crate::source::{Column, Field, Form, MISSING, Request, RowId, Scan, Source, Table};

/// About how many rows an excerpt has.
const ROWS: u64 = 12_000;

/// Whether the data is too large or too far away for many refits.
pub(super) fn is_needed(executor: &Executor<'_>, measured: &Measured) -> bool {
    measured.tally.read > ROWS || executor.is_remote()
}

#[derive(Serialize, Deserialize)]
enum Choice {
    All,
    Listed(Vec<RowId>),
    /// A share of a factor's levels, each with all its rows.
    Levels(usize, f64),
}

/// Copies some of a frame's inputs, for some of its rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct ExcerptPass {
    inputs: Vec<usize>,
    choice: Choice,
}

/// The rows, and for each input either its numbers or its labels.
#[derive(Serialize, Deserialize)]
pub(crate) struct Copied(Vec<RowId>, Vec<(Vec<f64>, Vec<String>)>);

impl Pass for ExcerptPass {
    type State = Copied;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Copied {
        Copied(Vec::new(), vec![Default::default(); self.inputs.len()])
    }

    fn fold(&self, Copied(ids, columns): &mut Copied, block: &Block<'_>) -> Result<()> {
        let is_chosen = |&row: &usize| match &self.choice {
            Choice::All => true,
            Choice::Listed(rows) => rows.contains(&block.id(row)),
            Choice::Levels(factor, share) => {
                let name = block.levels(*factor).name(block.factors[*factor][row]);
                (scramble(scramble_text(0, name)) as f64) < share * u64::MAX as f64
            }
        };
        for row in (0..block.len()).filter(is_chosen) {
            ids.push(block.id(row));
            let place = block.places()[row] as usize;
            for (&input, (numbers, labels)) in self.inputs.iter().zip(&mut *columns) {
                match block.raw[input] {
                    Column::Numbers(values) => numbers.push(values[place]),
                    Column::Labels(of) => labels.push(match of.codes[place] {
                        MISSING => String::new(),
                        code => of.dictionary.levels().name(code).to_owned(),
                    }),
                }
            }
        }
        Ok(())
    }

    fn merge(&self, state: &mut Copied, later: Copied, _: &Recode<'_>) -> Result<()> {
        // One level may hold most of the data.
        if state.0.len() < 4 * ROWS as usize {
            state.0.extend(later.0);
            for (own, more) in state.1.iter_mut().zip(later.1) {
                own.0.extend(more.0);
                own.1.extend(more.1);
            }
        }
        Ok(())
    }

    fn is_complete(&self, state: &Copied) -> bool {
        matches!(&self.choice, Choice::Listed(rows) if rows.len() == state.0.len())
    }
}

pub(super) fn add_optional(
    frame: &mut Frame,
    source: &dyn Source,
    column: usize,
    form: Form,
) -> Result<usize> {
    let input = Input::new(&source.columns()[column], source.field(column)?, form);
    Ok(frame.add_input(Input { is_optional: true, ..input }))
}

/// What the data's own column of row names calls each of some rows.
pub(super) fn row_names(executor: &Executor<'_>, rows: &[RowId]) -> Vec<Option<String>> {
    let source = executor.source();
    let read = || {
        // Such a column comes first, and asking about the others could cost a reading.
        let has_names = !source.columns().is_empty() && source.field(0).ok()?.is_row_name;
        let mut frame = Frame::default();
        let input = has_names.then(|| add_optional(&mut frame, source, 0, Form::Labels))?.ok()?;
        let pass = ExcerptPass { inputs: vec![input], choice: Choice::Listed(rows.to_vec()) };
        executor.run(&frame, &pass).ok().map(|folded| folded.state)
    };
    let found = (!rows.is_empty()).then(read).flatten();
    let name = |row: &RowId| {
        let Copied(ids, columns) = found.as_ref()?;
        Some(columns[0].1[ids.iter().position(|id| id == row)?].clone()).filter(|of| !of.is_empty())
    };
    rows.iter().map(name).collect()
}

/// Fitted rows, as a source with the data's own columns. Only those that were copied can be read.
pub(super) struct Excerpt<'a> {
    source: &'a dyn Source,
    /// What each of the table's columns holds.
    held: Vec<Request>,
    table: Table<'static>,
    ids: Vec<RowId>,
}

impl<'a> Excerpt<'a> {
    /// With the columns that the model reads, and `more`.
    pub fn new(executor: &Executor<'a>, measured: &Measured, more: &[Request]) -> Result<Self> {
        let (source, design, used) = (executor.source(), &measured.design, measured.tally.used);
        let mut frame = design.frame.clone();
        let lags = frame.inputs.iter().filter(|input| input.lag.is_some());
        let unlagged = |of: &Input| Input { lag: None, name: of.column().to_owned(), ..of.clone() };
        let keys = frame.series().into_iter().flat_map(|series| series.keys().cloned());
        for input in lags.map(unlagged).chain(keys).collect::<Vec<_>>() {
            frame.add_input(Input { is_optional: true, ..input });
        }
        for request in more {
            add_optional(&mut frame, source, request.column, request.form)?;
        }
        // A sample of rows would leave most groups with one each.
        let random = design.random.iter().map(|term| &term.factor);
        let groups = design.absorbed.factors.iter().chain(random).chain(&design.clusters);
        let largest = groups.copied().max_by_key(|&factor| measured.levels[factor].len());
        let share = ROWS as f64 / used as f64;
        let choice = match largest {
            Some(factor) if share * measured.levels[factor].len() as f64 >= 30.0 => {
                Choice::Levels(factor, share)
            }
            _ => {
                frame.sample = Sample::of_about(&measured.read_by_part, used, ROWS);
                Choice::All
            }
        };
        let inputs = (0..frame.inputs.len()).filter(|&at| frame.inputs[at].lag.is_none()).collect();
        let (pass, requests) = (ExcerptPass { inputs, choice }, frame.requests(source)?);
        let Copied(ids, columns) = executor.run(&frame, &pass)?.state;
        let held: Vec<Request> = pass.inputs.iter().map(|&input| requests[input]).collect();
        let mut table = Table::new().rows_per_part(ids.len());
        for (at, (numbers, labels)) in columns.into_iter().enumerate() {
            table = match held[at].form {
                Form::Labels => table.text(&at.to_string(), labels),
                Form::Numbers | Form::Clock => table.numbers(&at.to_string(), numbers),
            };
        }
        Ok(Self { source, held, table, ids })
    }

    pub fn len(&self) -> u64 {
        self.ids.len() as u64
    }

    /// Where it has some of the data's rows, if it has them.
    pub fn find(&self, rows: &[RowId]) -> Vec<RowId> {
        let places = rows.iter().filter_map(|row| self.ids.binary_search(row).ok());
        places.map(|row| RowId { part: 0, row: row as u32 }).collect()
    }
}

impl Source for Excerpt<'_> {
    fn columns(&self) -> &[String] {
        self.source.columns()
    }

    fn field(&self, column: usize) -> Result<Field> {
        self.source.field(column)
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        let find = |request: &Request| {
            let column = self.held.iter().position(|held| held == request);
            let column = column.ok_or_else(|| Error::data("the excerpt lacks a column"))?;
            Ok(Request { column, ..*request })
        };
        self.table.scan(&requests.iter().map(find).collect::<Result<Vec<_>>>()?)
    }

    fn locate(&self, row: RowId) -> Place {
        self.table.locate(row)
    }

    fn is_in_memory(&self) -> bool {
        true
    }
}
