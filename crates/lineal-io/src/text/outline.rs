//! Finds the lines of a file that are not rows of its table: repeated headers, totals, the notes
//! below, and a second table.
//!
//! Most files have none, and are never outlined. The first line that is not plainly a row calls for
//! one reading in order, so the outcome cannot depend on where the parts are cut.

use std::ops::Range;

use lineal::source::Place;
use lineal::{Error, Result, words};

use super::declared::{self, Declared};
use super::pattern::{Pattern, Record};
use super::rows::Text;
use super::spelling::{is_value, is_word};
use super::totals::{Claim, Sums};
use super::{Buffer, Cursor, Records, TextFile, cell, count_lines, is_line_end};

/// How many rows from its table's end the first summary may be.
const DEEPEST: usize = 12;
/// Up to so many rows, exact sums are totals even without a label.
pub const SHORT_TABLE: usize = 256;

#[derive(Default)]
pub struct Outline {
    /// The stretches of the text whose lines are left out, in order.
    left_out: Vec<Range<u64>>,
    /// Where reading must stop, because what follows may look like rows.
    pub end: Option<u64>,
    /// What was left out, each to follow the words `Read with`.
    pub remarks: Vec<String>,
    pub declared: Vec<Declared>,
}

impl Outline {
    pub fn of(file: &TextFile) -> Result<Self> {
        // Summing every column is slow, so it waits until there is a row to check.
        match Outliner::new(file, false).run()? {
            (_, true) => Ok(Outliner::new(file, true).run()?.0),
            (outline, false) => Ok(outline),
        }
    }

    /// Whether the line that starts at `offset` is left out.
    pub fn leaves_out(&self, offset: u64) -> bool {
        let next = self.left_out.partition_point(|range| range.end <= offset);
        self.left_out.get(next).is_some_and(|range| range.contains(&offset))
    }

    pub fn leaves_out_any(&self, offsets: Range<u64>) -> bool {
        let next = self.left_out.partition_point(|range| range.end <= offsets.start);
        self.left_out.get(next).is_some_and(|range| range.start < offsets.end)
    }

    fn leave_out(&mut self, offsets: Range<u64>, remark: &str) {
        self.left_out.push(offsets);
        if !self.remarks.iter().any(|other| other == remark) {
            self.remarks.push(remark.to_owned());
        }
    }
}

/// Where a line starts.
#[derive(Clone, Copy)]
struct Spot {
    offset: u64,
    line: u64,
}

/// Lines that are not rows, since the last that is.
struct Run {
    start: Spot,
    /// Whether it has the header, a line that is not above the first table too, and a blank line.
    has_header: bool,
    has_news: bool,
    has_gap: bool,
    lines: usize,
    last_line: u64,
    /// The last line's cells, if they could name the columns of another table.
    names: Option<Vec<String>>,
    declared: Vec<Declared>,
}

/// A row with a label such as `Total`.
struct Summary {
    spot: Spot,
    claim: Claim,
    cells: Vec<String>,
    /// How many rows stand above it.
    row: usize,
    is_borne_out: bool,
    is_huge: bool,
}

/// The rows under one header.
struct Section {
    rows: usize,
    sums: Sums,
    /// The first row that has each label, and whether any other has it.
    summaries: Vec<(Summary, bool)>,
    /// How many rows there are up to the last that cannot stand under totals.
    plain_rows: usize,
    /// The last row, if it holds the exact sums of a short table.
    exact_sums: Option<u64>,
    last_row: Option<u64>,
}

struct Outliner<'a> {
    file: &'a TextFile,
    pattern: &'a Pattern,
    /// Whether every column is summed, and not just the probe of a short table.
    has_sums: bool,
    needs_sums: bool,
    outline: Outline,
    section: Section,
    run: Option<Run>,
}

impl Section {
    fn new(width: usize) -> Self {
        let (sums, summaries) = (Sums::new(width), Vec::new());
        Self { rows: 0, sums, summaries, plain_rows: 0, exact_sums: None, last_row: None }
    }
}

impl<'a> Outliner<'a> {
    fn new(file: &'a TextFile, has_sums: bool) -> Self {
        let pattern = &file.layout.pattern;
        let (outline, section) = (Outline::default(), Section::new(pattern.width));
        Self { file, pattern, has_sums, needs_sums: false, outline, section, run: None }
    }

    /// The outline, and whether it lacks verdicts that need the sums.
    fn run(mut self) -> Result<(Outline, bool)> {
        self.outline.end = self.file.given_end()?;
        let mut cursor = Cursor::new(self.file, 0, 0, self.outline.end)?;
        let (mut buffer, mut records) = (Buffer::default(), Records::default());
        let start = &self.file.layout.start;
        let mut next = Spot { offset: start.len() as u64, line: 1 + count_lines(start) };
        let mut row_end = next.offset;
        'parts: while let Some(claim) = cursor.claim(&mut buffer)? {
            let text = claim.load(&mut buffer)?;
            let (mut at, mut counted) = (text.range.start, text.range.start);
            while at < text.range.end {
                at = text.index(&mut records, at);
                for &line in &records.lines {
                    let record = Record { text: text.bytes, records: &records, line };
                    let (span, is_row) = (record.span(), self.is_row(&text, record)?);
                    if !is_row && record.is_blank() {
                        continue;
                    }
                    next.offset = text.offset(span.start);
                    if !is_row {
                        next.line += count_lines(&text.bytes[counted..span.start]);
                        counted = span.start;
                    }
                    let has_gap = next.offset > row_end;
                    row_end = text.offset(span.end) + 1;
                    row_end += u64::from(text.bytes[span.end..].starts_with(b"\r\n"));
                    if !self.take(record, next, is_row, has_gap)? {
                        break 'parts;
                    }
                }
            }
            next.line += count_lines(&text.bytes[counted..text.range.end]);
            if text.fault.is_some() {
                self.file.check_escapes(&text.bytes[text.range.end..text.end], true)?;
                break;
            }
            if text.is_last {
                self.finish()?;
            }
        }
        self.outline.left_out.sort_by_key(|range| range.start);
        Ok((self.outline, self.needs_sums && !self.has_sums))
    }

    fn is_row(&self, text: &Text<'_>, record: Record<'_>) -> Result<bool> {
        let is_row = self.pattern.is_row(record);
        if !is_row || record.records.has_odd_quotes {
            let is_broken = !record.has_width(self.pattern.width)
                || record.fields().any(super::escapes::breaks_field);
            self.file.check_escapes(&text.bytes[record.span()], is_broken)?;
        }
        Ok(is_row)
    }

    /// Takes a line that is not blank, and says whether to go on.
    fn take(
        &mut self,
        record: Record<'_>,
        spot: Spot,
        is_row: bool,
        has_gap: bool,
    ) -> Result<bool> {
        if let Some(run) = self.run.take_if(|run| run.heads(record)) {
            return self.second_table(run).map(|()| false);
        }
        if !is_row && self.set_aside(record, spot, has_gap) {
            return Ok(true);
        }
        if !record.has_width(self.pattern.width) {
            // The reading stops here with an error, unless the line is one of the totals.
            if Claim::of(record.label()).is_none() || self.file.totals == Some(false) {
                self.close_run(spot)?;
                return Ok(false);
            }
        }
        self.close_run(spot)?;
        self.add_row(record, spot, is_row);
        Ok(true)
    }

    /// Adds a line to the run, unless it is more like a row than anything else.
    fn set_aside(&mut self, record: Record<'_>, spot: Spot, has_gap: bool) -> bool {
        let (pattern, cells) = (self.pattern, record.cells());
        let has_gap = has_gap || self.run.as_ref().is_some_and(|run| run.has_gap);
        let is_header = pattern.header.as_ref() == Some(&cells);
        let is_repeat = is_header || pattern.above.contains(&cells);
        let (is_ragged, words) = (!record.has_width(pattern.width), pattern.words(record));
        let is_under_others = self.run.is_some() || self.follows_summary();
        let is_apart = has_gap || is_under_others;
        let is_prose = record.label().contains(&b' ');
        let is_note = match cells.len() {
            _ if Claim::of(record.label()).is_some() => cells.len() == 1 && is_apart,
            _ if record.starts_as_note() => true,
            1 if is_ragged => is_word(&cells[0]) && (is_apart || is_prose),
            1 => pattern.width > 1 && (is_apart || (is_prose && words > 0)),
            _ if !is_ragged => false,
            _ if self.file.layout.separator == b' ' => words > 0 && (is_apart || words > 1),
            _ => is_under_others || (has_gap && is_prose && cells.iter().any(|text| is_word(text))),
        };
        let may_be_names = has_gap
            && cells.iter().filter(|text| !text.is_empty()).count() > 1
            && cells.iter().all(|text| !is_value(text))
            && (is_ragged || words > usize::from(self.run.is_none()));
        if !is_repeat && !is_note && !may_be_names {
            return false;
        }
        let run = self.run.get_or_insert(Run {
            start: spot,
            has_header: false,
            has_news: false,
            has_gap,
            lines: 0,
            last_line: 0,
            names: None,
            declared: Vec::new(),
        });
        (run.has_gap, run.lines, run.last_line) = (has_gap, run.lines + 1, spot.line);
        run.has_header |= is_header;
        run.has_news |= !is_repeat;
        if !is_repeat && run.declared.len() < 8 {
            run.declared.extend(declared::in_line(&cells.join(" "), spot.line));
        }
        run.names = (may_be_names && !is_repeat && !record.starts_as_note()).then_some(cells);
        true
    }

    fn follows_summary(&self) -> bool {
        let Section { summaries, plain_rows, .. } = &self.section;
        summaries
            .iter()
            .any(|(of, recurs)| !recurs && of.row >= *plain_rows && of.claim.stands_alone())
    }

    /// Deals with the lines that stand between two rows, the second at `next`.
    fn close_run(&mut self, next: Spot) -> Result<()> {
        match self.run.take() {
            Some(run) if run.has_header && run.has_news => Err(self.two_tables(&run)),
            Some(run) if !run.has_news => {
                let remark = "the header left out where it repeats";
                self.outline.leave_out(run.start.offset..next.offset, remark);
                if run.has_header { self.close_section(run.start.offset, false) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    fn two_tables(&self, run: &Run) -> Error {
        let Spot { line, .. } = run.start;
        Error::data("a second table seems to start here, which may or may not continue the first")
            .help(format!(
                "pass --last-line {} to read the first alone; to read both, remove the lines between them",
                line - 1
            ))
            .at(Place { line: Some(line), ..self.file.store.place() })
    }

    fn second_table(&mut self, run: Run) -> Result<()> {
        let (names, own) = (run.names.as_deref().unwrap_or_default(), &self.file.layout.names);
        let has_own_names = names.iter().all(|name| name.is_empty() || own.find(name).is_some());
        if has_own_names || run.has_header || (run.lines == 1 && names.len() == self.pattern.width)
        {
            return Err(self.two_tables(&run));
        }
        let (Spot { offset, line }, skip) = (run.start, run.last_line - 1);
        let remark = format!("a second table from line {line} left out (--skip {skip} reads it)");
        self.outline.leave_out(offset..u64::MAX, &remark);
        self.outline.end = Some(offset);
        self.close_section(offset, false)
    }

    fn finish(&mut self) -> Result<()> {
        let Some(run) = self.run.take() else { return self.close_section(u64::MAX, false) };
        let lines = words::counted(run.lines as u64, "line");
        self.outline
            .leave_out(run.start.offset..u64::MAX, &format!("{lines} below the table skipped"));
        self.outline.declared = run.declared;
        self.close_section(run.start.offset, true)
    }

    fn add_row(&mut self, record: Record<'_>, spot: Spot, is_row: bool) {
        let (section, width) = (&mut self.section, self.pattern.width);
        let row = section.rows;
        (section.rows, section.last_row) = (row + 1, Some(spot.offset));
        if self.file.totals == Some(false) {
            return;
        }
        let is_short = row < SHORT_TABLE && spot.offset <= self.file.layout.short_end();
        let claim = if is_row { None } else { Claim::of(record.label()) };
        let is_near_summary = section.summaries.iter().any(|(of, _)| row < of.row + DEEPEST);
        // Under totals there may be other figures, each with a word for its label.
        let figures =
            (claim.is_some() || is_near_summary).then(|| record.cells()).filter(|cells| {
                let mut filled = cells.iter().filter(|text| !text.is_empty());
                filled.next().is_some_and(|label| !is_value(label))
                    && filled.all(|text| !is_word(text))
            });
        if figures.is_none() {
            section.plain_rows = row + 1;
        }
        section.exact_sums = None;
        if let (Some(claim), Some(cells)) = (claim, figures) {
            let is_borne_out = section.sums.bear_out(claim, &cells) && self.has_sums;
            let is_huge = claim == Claim::Total && section.sums.are_dwarfed_by(&cells);
            let is_same =
                |of: &Summary| of.cells.iter().any(|own| own.as_bytes() == record.label());
            match section.summaries.iter_mut().find(|(of, _)| is_same(of)) {
                Some((_, recurs)) => *recurs = true,
                None => {
                    let summary = Summary { spot, claim, cells, row, is_borne_out, is_huge };
                    section.summaries.push((summary, false));
                }
            }
            if is_borne_out {
                return;
            }
        } else if is_short && row >= 4 && self.may_be_exact_sums(record) {
            self.section.exact_sums = Some(spot.offset);
        }
        let columns = match (self.has_sums, is_short) {
            (true, _) => 0..width.min(record.line.width()),
            (false, true) if record.has_width(width) => self.pattern.probe..self.pattern.probe + 1,
            (false, _) => return,
        };
        self.section.sums.add(columns.map(|column| (column, record.cell(column))));
    }

    /// Whether a row without a label holds the sums of those above, as far as they were kept.
    fn may_be_exact_sums(&self, record: Record<'_>) -> bool {
        let (sums, probe) = (&self.section.sums, self.pattern.probe);
        let is_probe_sum = || sums.is_exactly(probe, &record.cell(probe));
        match self.has_sums {
            false => cell::is_blank(record.field(probe)) || is_probe_sum(),
            true => {
                let is_labelled = str::from_utf8(record.label()).is_ok_and(is_word);
                !is_labelled && sums.are_exactly(&record.cells())
            }
        }
    }

    /// Leaves out the summaries of the rows that end at `end`.
    fn close_section(&mut self, end: u64, has_notes: bool) -> Result<()> {
        let section = std::mem::replace(&mut self.section, Section::new(self.pattern.width));
        // A firm may be called Total, and a grade Average, but then the label recurs.
        let unique = || section.summaries.iter().filter(|(_, recurs)| !recurs).map(|(of, _)| of);
        let is_last =
            |of: &&Summary| of.row >= section.plain_rows && section.rows - of.row <= DEEPEST;
        let last = || unique().filter(is_last).filter(|of| of.row > 1);
        self.needs_sums |= section.exact_sums.is_some()
            || last().any(|of| of.claim.stands_alone())
            || unique().any(|of| of.claim == Claim::Total);
        let is_forced = self.file.totals == Some(true);
        let main = last().find(|of| of.claim.stands_alone() && (of.is_borne_out || is_forced));
        let first = main.map(|main| {
            let adjoin =
                |first: &'_ Summary, of: &Summary| of.is_borne_out && of.row + 1 == first.row;
            last()
                .rev()
                .fold(main, |first, of| if adjoin(first, of) { of } else { first })
                .spot
                .offset
        });
        let forced = section.last_row.filter(|_| is_forced && !has_notes);
        let remark = "the totals or averages left out (--totals no keeps them)";
        if let Some(first) = first.or(section.exact_sums.filter(|_| self.has_sums)).or(forced) {
            self.outline.leave_out(first..end, remark);
        } else if !self.has_sums {
        } else if let Some(total) = unique().find(|of| {
            of.claim == Claim::Total && section.rows > 3 && section.sums.are_twice(&of.cells)
        }) {
            self.outline.leave_out(total.spot.offset..total.spot.offset + 1, remark);
        } else if let Some(huge) = last().find(|of| of.is_huge) {
            return Err(Error::data(
                "this row is called a total, but is not the sum of those above",
            )
            .help("pass --totals yes to leave it out, or --totals no to fit it")
            .at(Place { line: Some(huge.spot.line), ..self.file.store.place() }));
        }
        Ok(())
    }
}

impl Run {
    /// Whether its last line is the header of `record`.
    fn heads(&self, record: Record<'_>) -> bool {
        self.names.as_ref().is_some_and(|names| {
            let cells = record.cells();
            record.line.width() >= names.len()
                && cells.len() <= names.len() + 1
                && cells.iter().any(|text| is_value(text))
        })
    }
}

/// The offset after the end of line `last`, if the text has so many.
pub fn end_of_line(text: impl std::io::BufRead, last: u64) -> std::io::Result<Option<u64>> {
    let (mut lines, mut before) = (0, 0);
    for (offset, byte) in (0..).zip(text.bytes()) {
        let byte = byte?;
        let completes = (before, byte) == (b'\r', b'\n');
        if lines == last && !completes {
            return Ok(Some(offset));
        }
        (lines, before) = (lines + u64::from(is_line_end(byte) && !completes), byte);
    }
    Ok(None)
}
