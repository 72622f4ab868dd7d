//! Finds the totals and averages among the rows that stand under one header.

use std::ops::Range;

use lineal::message::option::{LAST_LINE, TOTALS};
use lineal::source::Place;
use lineal::{Error, Result};

use super::pattern::Record;
use super::spelling::{is_value, is_word};
use super::totals::{self, Claim, SHORT_TABLE, Sums};
use super::{TextFile, cell};

/// How many rows from its table's end the first summary may be.
const DEEPEST: usize = 12;

/// Where a line starts. Until sums are needed, its number is kept only if it is not plainly a row.
#[derive(Clone, Copy)]
pub struct Spot {
    pub offset: u64,
    pub line: u64,
}

/// A row with a label such as `Total`.
struct Summary {
    spot: Spot,
    claim: Claim,
    cells: Vec<String>,
    /// How many rows stand above it.
    row: usize,
    /// Whether it has no word but its label.
    is_figures: bool,
    is_borne_out: bool,
    is_huge: bool,
    /// A firm may be called Total, and a grade Average, but then the label recurs.
    recurs: bool,
}

pub struct Section<'a> {
    file: &'a TextFile,
    /// Whether every column is summed, and not just the probe of a short table.
    has_sums: bool,
    rows: usize,
    sums: Sums,
    /// The first row that has each label.
    summaries: Vec<Summary>,
    /// How many rows there are up to the last that is no summary.
    plain_rows: usize,
    /// The sums since the last row that is called a total.
    block: Sums,
    /// How many rows are called so.
    called_totals: usize,
    /// Those of them that hold the sums of their block.
    subtotals: Vec<Spot>,
    /// The last row, and whether it is as large as a total.
    last_row: Option<(u64, bool)>,
    /// The last row, if it holds the exact sums of a short table.
    exact_sums: Option<u64>,
}

impl<'a> Section<'a> {
    pub fn new(file: &'a TextFile, has_sums: bool) -> Self {
        let sums = || Sums::new(file.layout.pattern.width);
        Self {
            file,
            has_sums,
            rows: 0,
            sums: sums(),
            summaries: Vec::new(),
            plain_rows: 0,
            block: sums(),
            called_totals: 0,
            subtotals: Vec::new(),
            last_row: None,
            exact_sums: None,
        }
    }

    fn unique(&self) -> impl DoubleEndedIterator<Item = &Summary> {
        self.summaries.iter().filter(|of| !of.recurs)
    }

    /// The summaries that only other summaries follow.
    fn last(&self) -> impl DoubleEndedIterator<Item = &Summary> {
        self.unique().filter(|of| of.row >= self.plain_rows.max(2) && self.rows - of.row <= DEEPEST)
    }

    pub fn ends_in_summary(&self) -> bool {
        self.last().any(|of| of.claim.stands_alone())
    }

    pub fn add(&mut self, record: Record<'_>, spot: Spot, is_row: bool) {
        let (pattern, row) = (&self.file.layout.pattern, self.rows);
        if self.file.totals == Some(false) {
            return;
        }
        let is_large = |cells: Vec<String>| {
            self.sums.are_dwarfed_by(&cells) || self.sums.bear_out(Claim::Total, &cells)
        };
        let is_large = self.has_sums && self.file.totals.is_some() && is_large(record.cells());
        (self.last_row, self.exact_sums) = (Some((spot.offset, is_large)), None);
        let is_short = row < SHORT_TABLE
            && spot.offset <= self.file.layout.short_end()
            && record.has_width(pattern.width);
        let claim = if is_row { None } else { Claim::of(record.label()) };
        let is_summary = match claim {
            Some(claim) => self.add_summary(record, spot, claim),
            None if self.has_sums && totals::may_be_subtotal(record.label()) => {
                self.end_block(&record.cells(), spot)
            }
            None => self.ends_in_summary() && self.may_be_statistic(&record.cells()),
        };
        self.rows += 1;
        if is_summary {
            return;
        } else if claim.is_none() {
            self.plain_rows = self.rows;
            if is_short && row >= 4 && self.may_be_exact_sums(record) {
                self.exact_sums = Some(spot.offset);
            }
        }
        let cells = |columns: Range<usize>| columns.map(|column| (column, record.cell(column)));
        if self.has_sums {
            let columns = 0..pattern.width.min(record.line.width());
            self.sums.add(cells(columns.clone()));
            if self.called_totals > 0 && claim != Some(Claim::Total) {
                self.block.add(cells(columns));
            }
        } else if is_short {
            self.sums.add(cells(pattern.probe..pattern.probe + 1));
        }
    }

    /// Takes account of a labelled row, and says whether it is borne out.
    fn add_summary(&mut self, record: Record<'_>, spot: Spot, claim: Claim) -> bool {
        let (cells, row, is_total) = (record.cells(), self.rows, claim == Claim::Total);
        let is_figures = is_figures(&cells);
        let is_borne_out = self.has_sums
            && match is_figures {
                true => self.sums.bear_out(claim, &cells),
                false => is_total && self.sums.are_exactly(&cells),
            };
        if !is_figures && !is_borne_out && (self.has_sums || !is_total) {
            self.plain_rows = row + 1;
        }
        let is_subtotal = is_total && is_figures && self.end_block(&cells, spot);
        let is_huge = is_total && is_figures && self.sums.are_dwarfed_by(&cells);
        let is_same =
            |of: &&mut Summary| of.cells.iter().any(|own| own.as_bytes() == record.label());
        match self.summaries.iter_mut().find(is_same) {
            Some(first) => first.recurs = true,
            None => self.summaries.push(Summary {
                spot,
                claim,
                cells,
                row,
                is_figures,
                is_borne_out,
                is_huge,
                recurs: false,
            }),
        }
        is_borne_out || is_subtotal
    }

    /// Takes account of a row that is called a total, and says whether it is that of its block.
    fn end_block(&mut self, cells: &[String], spot: Spot) -> bool {
        let block = std::mem::replace(&mut self.block, Sums::new(self.file.layout.pattern.width));
        let block = if self.called_totals == 0 { &self.sums } else { &block };
        self.called_totals += 1;
        let is_subtotal = self.has_sums && block.add_up_to(cells, 1.0);
        self.subtotals.extend(is_subtotal.then_some(spot));
        is_subtotal
    }

    /// Whether a row under the totals holds counts or deviations, whatever it calls them.
    fn may_be_statistic(&self, cells: &[String]) -> bool {
        let is_borne_out = |claim| !self.has_sums || self.sums.bear_out(claim, cells);
        is_figures(cells) && [Claim::Count, Claim::Deviation].into_iter().any(is_borne_out)
    }

    /// Whether a row without a label holds the sums of those above, as far as they were kept.
    fn may_be_exact_sums(&self, record: Record<'_>) -> bool {
        let probe = self.file.layout.pattern.probe;
        if !self.has_sums {
            return cell::is_blank(record.field(probe))
                || self.sums.is_exactly(probe, &record.cell(probe));
        }
        !str::from_utf8(record.label()).is_ok_and(is_word) && self.sums.are_exactly(&record.cells())
    }

    /// Whether the verdict needs the sums of every column.
    pub fn needs_sums(&self, has_notes: bool) -> bool {
        self.exact_sums.is_some()
            || self.ends_in_summary()
            || self.called_totals > 0
            || (has_notes && self.file.totals == Some(true))
    }

    /// The stretches that hold summaries, if the rows end at `end`.
    pub fn summaries(&self, end: u64, has_notes: bool) -> Result<Vec<Range<u64>>> {
        let is_forced = self.file.totals == Some(true);
        let main = self.last().find(|of| of.claim.stands_alone() && (of.is_borne_out || is_forced));
        let first = main.map(|main| {
            let adjoin = |first: &Summary, of: &Summary| of.is_borne_out && of.row + 1 == first.row;
            self.last().rev().fold(main, |first, of| if adjoin(first, of) { of } else { first })
        });
        let below = first.map(|of| of.spot.offset).or(self.exact_sums.filter(|_| self.has_sums));
        let is_grand_total = |of: &&Summary| {
            (of.claim, of.is_figures) == (Claim::Total, true)
                && self.rows > 3
                && self.sums.add_up_to(&of.cells, 2.0)
        };
        let line = |spot: Spot| spot.offset..spot.offset + 1;
        let within = self.unique().find(is_grand_total).filter(|_| self.has_sums);
        let mut found: Vec<_> =
            below.map(|start| start..end).or(within.map(|of| line(of.spot))).into_iter().collect();

        let is_kept = |spot: &&Spot| !found.iter().any(|range| range.contains(&spot.offset));
        let subtotals: Vec<Spot> = self.subtotals.iter().filter(is_kept).copied().collect();
        // Among many rows of a firm called Total, some will be sums by chance.
        if !subtotals.is_empty() && 2 * self.subtotals.len() >= self.called_totals {
            if !is_forced {
                let problem = "this row holds the sum of rows above it, and may be a subtotal";
                return Err(self.doubt(subtotals[0], problem));
            }
            found.extend(subtotals.into_iter().map(line));
        }
        if found.is_empty() && is_forced {
            // With notes below, the user may mean those.
            let last = self.last_row.filter(|&(_, is_large)| is_large || !has_notes);
            found.extend(last.map(|(start, _)| start..end));
        }
        match self.last().find(|of| of.is_huge && self.has_sums && found.is_empty()) {
            Some(huge) => Err(self
                .doubt(huge.spot, "this row is called a total, but is not the sum of those above")),
            None => Ok(found),
        }
    }

    fn doubt(&self, Spot { line, .. }: Spot, problem: &str) -> Error {
        let help = format!(
            "pass {} to leave out such rows, {} to fit them, \
             or {} if the table ends above it",
            TOTALS.is("yes"),
            TOTALS.is("no"),
            LAST_LINE.is(line - 1)
        );
        Error::data(problem).help(help).at(Place { line: Some(line), ..self.file.store.place() })
    }
}

/// Whether a row has a label, and no other word.
fn is_figures(cells: &[String]) -> bool {
    let mut filled = cells.iter().filter(|text| !text.is_empty());
    filled.next().is_some_and(|label| !is_value(label)) && filled.all(|text| !is_word(text))
}
