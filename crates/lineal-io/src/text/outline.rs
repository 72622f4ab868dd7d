//! Finds the lines of a file that are not rows of its table: repeated headers, totals, the notes
//! below, and a second table.
//!
//! Most files have none, and are never outlined. The first line that is not plainly a row calls for
//! one reading in order, so the outcome cannot depend on where the parts are cut.

use std::collections::BTreeSet;
use std::ops::Range;

use lineal::message::option::{LAST_LINE, SKIP, TOTALS};
use lineal::source::Place;
use lineal::{Error, Result, words};

use super::aside::{Aside, Setting};
use super::declared::{self, Declared};
use super::pattern::{Pattern, Record};
use super::rows::Text;
use super::section::{Section, Spot};
use super::spelling::is_value;
use super::totals::Claim;
use super::{Buffer, Cursor, Records, TextFile, count_lines, escapes, is_line_end};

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
        self.leaves_out_any(offset..offset + 1)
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

/// Lines that are not rows, since the last that is.
struct Run {
    start: Spot,
    /// Whether it has the header, a line that is not above the first table too, and a blank line.
    has_header: bool,
    has_news: bool,
    has_gap: bool,
    /// Whether each line could be a row that has only its label.
    is_titles: bool,
    lines: usize,
    last_line: u64,
    /// The last line's cells, if they could name the columns of another table.
    names: Option<Vec<String>>,
    declared: Vec<Declared>,
}

struct Outliner<'a> {
    file: &'a TextFile,
    pattern: &'a Pattern,
    /// Whether every column is summed, and not just the probe of a short table.
    has_sums: bool,
    needs_sums: bool,
    outline: Outline,
    section: Section<'a>,
    run: Option<Run>,
}

impl<'a> Outliner<'a> {
    fn new(file: &'a TextFile, has_sums: bool) -> Self {
        let pattern = &file.layout.pattern;
        let (outline, section) = (Outline::default(), Section::new(file, has_sums));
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
                    if !is_row || self.has_sums {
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
            // A misread quote splits a field or runs on, so a short line shows nothing.
            let line = &text.bytes[record.span()];
            let is_broken = record.fields().any(escapes::breaks_field)
                || (!record.has_width(self.pattern.width)
                    && (record.line.width() > self.pattern.width || count_lines(line) > 0));
            self.file.check_escapes(line, is_broken)?;
        }
        Ok(is_row)
    }

    /// Takes a line that is not blank, and says whether to go on.
    fn take(&mut self, line: Record<'_>, spot: Spot, is_row: bool, has_gap: bool) -> Result<bool> {
        if let Some(run) = self.run.take_if(|run| run.heads(line)) {
            return self.second_table(run).map(|()| false);
        }
        if !is_row && self.set_aside(line, spot, has_gap) {
            return Ok(true);
        }
        if !line.has_width(self.pattern.width) {
            // The reading stops here with an error, unless the line is one of the totals.
            if Claim::of(line.label()).is_none() || self.file.totals == Some(false) {
                self.close_run(spot)?;
                return Ok(false);
            }
        }
        self.close_run(spot)?;
        self.section.add(line, spot, is_row);
        Ok(true)
    }

    /// Adds a line to the run, unless it is more like a row than anything else.
    fn set_aside(&mut self, record: Record<'_>, spot: Spot, has_gap: bool) -> bool {
        let has_gap = has_gap || self.run.as_ref().is_some_and(|run| run.has_gap);
        let (has_asides, has_totals) = (self.run.is_some(), self.section.ends_in_summary());
        let (cells, setting) = (record.cells(), Setting { has_gap, has_asides, has_totals });
        let Some(aside) = Aside::of(record, &cells, &self.file.layout, setting) else {
            return false;
        };
        let is_repeat = matches!(aside, Aside::Header | Aside::Repeat);
        let run = self.run.get_or_insert(Run {
            start: spot,
            has_header: false,
            has_news: false,
            has_gap,
            is_titles: true,
            lines: 0,
            last_line: 0,
            names: None,
            declared: Vec::new(),
        });
        (run.has_gap, run.lines, run.last_line) = (has_gap, run.lines + 1, spot.line);
        run.has_header |= aside == Aside::Header;
        run.is_titles &= aside == Aside::Title;
        run.has_news |= !is_repeat;
        if !is_repeat && run.declared.len() < 8 {
            run.declared.extend(declared::in_lines([(cells.join(" "), spot.line)]));
        }
        run.names = (aside == Aside::Names).then_some(cells);
        true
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
        let last = LAST_LINE.is(line - 1);
        Error::data("a second table seems to start here, which may or may not continue the first")
            .help(format!(
                "pass {last} to read the first alone; to read both, remove the lines between them"
            ))
            .at(Place { line: Some(line), ..self.file.store.place() })
    }

    fn second_table(&mut self, run: Run) -> Result<()> {
        let (names, own) = (run.names.as_deref().unwrap_or_default(), &self.file.layout.names);
        let own: BTreeSet<String> = own.names().map(str::to_lowercase).collect();
        let has_own_names =
            names.iter().all(|of| of.is_empty() || own.contains(&of.to_lowercase()));
        if has_own_names || run.has_header || (run.lines == 1 && names.len() == self.pattern.width)
        {
            return Err(self.two_tables(&run));
        }
        let (Spot { offset, line }, skip) = (run.start, run.last_line - 1);
        let remark =
            format!("a second table from line {line} left out ({} reads it)", SKIP.is(skip));
        self.outline.leave_out(offset..u64::MAX, &remark);
        self.outline.end = Some(offset);
        self.close_section(offset, false)
    }

    fn finish(&mut self) -> Result<()> {
        let Some(run) = self.run.take() else { return self.close_section(u64::MAX, false) };
        if run.is_titles {
            return self.close_section(run.start.offset, false);
        }
        let lines = words::counted(run.lines as u64, "line");
        self.outline
            .leave_out(run.start.offset..u64::MAX, &format!("{lines} below the table skipped"));
        self.outline.declared = run.declared;
        self.close_section(run.start.offset, true)
    }

    /// Leaves out the summaries of the rows that end at `end`.
    fn close_section(&mut self, end: u64, has_notes: bool) -> Result<()> {
        let section = std::mem::replace(&mut self.section, Section::new(self.file, self.has_sums));
        self.needs_sums |= section.needs_sums(has_notes);
        for lines in section.summaries(end, has_notes)? {
            let remark =
                format!("the totals or averages left out ({} keeps them)", TOTALS.is("no"));
            self.outline.leave_out(lines, &remark);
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
