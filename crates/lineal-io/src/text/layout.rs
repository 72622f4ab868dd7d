//! Finds the table in a file: its separator, its header, and what stands above it.

use lineal::message::option::{ENCODING, SKIP, SUBHEADER};
use lineal::source::{Levels, Place};
use lineal::{Error, Result, words};

use super::declared::{self, Declared};
use super::header::{Table, is_unit};
use super::pattern::{Pattern, without_last_blanks};
use super::separator::Sample;
use super::spelling::is_value;
use super::totals::SHORT_TABLE;
use super::{
    LONGEST_RECORD, PAD, cell, count_lines, escapes, is_line_end, too_long, unclosed_quote,
};
use crate::ReadOptions;
use crate::store::Store;

const BOM: &[u8] = "\u{FEFF}".as_bytes();
const MOST_COLUMNS: usize = 100_000;
/// How many of the first rows show what a row looks like.
const PATTERN_ROWS: usize = 20;

pub struct Layout {
    /// A space stands for runs of spaces and tabs.
    pub separator: u8,
    pub names: Levels,
    pub has_header: bool,
    /// The columns that only name the rows, or have neither a name nor values.
    pub asides: Vec<usize>,
    /// The columns of a sheet that it shows as per cent.
    pub fractions: Vec<usize>,
    /// The text before the first row.
    pub start: Vec<u8>,
    /// What is unusual, each to follow the words `Read with`.
    pub remarks: Vec<String>,
    /// The cells of the rows under the header that are not data.
    pub subheaders: Vec<Vec<String>>,
    pub(super) pattern: Pattern,
    /// The codes for gaps that the lines above the table declare.
    pub(super) declared: Vec<Declared>,
    /// Whether the first rows make no sense unless a backslash escapes a quote.
    pub(super) needs_backslashes: bool,
    /// Their mean length.
    row_bytes: usize,
}

impl Layout {
    /// Whether `head` has this layout's header, line end and all, and then no row of units.
    pub fn begins(&self, head: &[u8]) -> bool {
        let Some(rest) = head.strip_prefix(&self.start[..]) else { return false };
        let line = rest.split(|&byte| is_line_end(byte)).next().unwrap_or_default();
        let mut fields = line.split(|&byte| byte == self.separator);
        self.start.last().is_some_and(|&last| is_line_end(last))
            && !line.is_empty()
            && (self.pattern.value_columns.is_empty()
                || fields.any(|field| is_value(&cell::trimmed(field))))
    }

    /// The name and the unit of each column of values that has one under its header.
    pub fn units(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pattern.value_columns.iter().filter_map(|&column| {
            let mut cells = self.subheaders.iter().filter_map(|row| row.get(column));
            let unit = cells.find(|text| is_unit(text) && !text.starts_with(['-', '=']))?;
            Some((self.names.name(column as u32), unit.trim_matches(['(', ')', '[', ']'])))
        })
    }

    /// An offset that a short table's rows are sure to start before.
    pub(super) fn short_end(&self) -> u64 {
        (self.start.len() + 2 * SHORT_TABLE * self.row_bytes) as u64
    }

    /// Infers the layout from the `head` of a file, which `is_whole` if nothing follows it.
    pub fn infer(
        store: &Store,
        head: &[u8],
        is_whole: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        refuse_other_formats(head).map_err(|error| error.at(store.place()))?;
        // The indexer wants a line end before the text, so positions here are one more than in it.
        let mut text = [b"\n", head, &b"\n"[..usize::from(is_whole)], &[0; PAD]].concat();
        let (start, declared) = preamble(&mut text, options.skip.unwrap_or(0));
        let sample = match options.separator_byte()?.or(declared) {
            Some(separator) => Sample::new(&text, start, separator),
            None => Sample::best(&text, start),
        };
        let place =
            |position: usize| Place { line: Some(count_lines(&text[..position])), ..store.place() };
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || b",;|\0".contains(byte);
        let content = text[start..].iter().position(|byte| !is_filler(byte));
        if sample.len() == 0 || content.is_none() {
            return Err(match content {
                None if options.skip.is_some_and(|lines| lines > 0) => {
                    Error::data(format!("nothing is left after the lines to {SKIP}"))
                        .at(store.place())
                }
                None => Error::data(super::EMPTY).at(store.place()),
                Some(at) if head.len() > LONGEST_RECORD => too_long().at(place(start + at)),
                Some(at) => unclosed_quote().at(place(start + at)),
            });
        }
        let length = |record| sample.extent(record).1 - sample.extent(record).0;
        if let Some(long) = (0..sample.len()).find(|&record| length(record) > LONGEST_RECORD + 2) {
            return Err(too_long().at(place(sample.extent(long).0)));
        }
        if let Some(wide) = (0..sample.len()).find(|&record| sample.width(record) > MOST_COLUMNS) {
            let limit = words::count(MOST_COLUMNS as u64);
            let problem = format!("this row has more than the limit of {limit} columns");
            return Err(Error::data(problem).at(place(sample.extent(wide).0)));
        }

        let table = Table::new(&sample);
        let (first, has_header) = table.top(options);
        let subheaders = if has_header { table.subheaders(first, options) } else { 0 };
        let body = first + usize::from(has_header) + subheaders..sample.len();
        let top = sample.extent(first).0;
        let end = if has_header { sample.extent(body.start - 1).1 } else { top };
        let mut remarks: Vec<String> = separator_name(sample.separator).into_iter().collect();
        if first > 0 {
            let lines = words::counted(count_lines(&text[..top]) - 1, "line");
            remarks.push(format!("{lines} above the table skipped"));
        }
        if subheaders > 0 {
            let rows = words::counted(subheaders as u64, "row");
            remarks
                .push(format!("{rows} under the header skipped ({} keeps them)", SUBHEADER.is(0)));
        }
        let (names, asides) = table.names(first, has_header, &mut remarks);
        if names.len() == 1 && options.separator.is_none() {
            remarks.retain(|remark| Some(remark) != separator_name(sample.separator).as_ref());
        }
        if str::from_utf8(head).is_err_and(|error| error.error_len().is_some()) {
            remarks.push("the encoding Windows-1252".to_owned());
        }
        let above =
            String::from_utf8_lossy(&text[1..end.min(text.len() - PAD)]).replace("\r\n", "\n");
        let header_line = has_header.then(|| count_lines(&text[..top]));
        let lines = above.split(['\n', '\r']).zip(1 - u64::from(head.starts_with(BOM))..);
        let separator = char::from(sample.separator);
        // A comma stays, as it may be a decimal mark.
        let spaced =
            |line: &str| line.replace(separator, if separator == ',' { ", " } else { " " });
        let lines = lines.filter(|&(_, at)| Some(at) != header_line);
        let declared = declared::in_lines(lines.map(|(line, at)| (spaced(line), at)));

        let cells = |record| without_last_blanks(sample.cells(record));
        let others = (0..body.start).filter(|&record| !has_header || record != first).map(cells);
        let rows: Vec<Vec<_>> =
            body.clone().take(PATTERN_ROWS).map(|record| sample.cells(record).collect()).collect();
        Ok(Self {
            separator: sample.separator,
            pattern: Pattern::new(
                (names.len(), sample.separator),
                has_header.then(|| cells(first)),
                others.collect(),
                &rows,
            ),
            names,
            has_header,
            subheaders: (body.start - subheaders..body.start).map(cells).collect(),
            asides,
            fractions: Vec::new(),
            start: head[..head.len().min(end - 1)].to_vec(),
            remarks,
            declared,
            needs_backslashes: (0..sample.len())
                .any(|record| sample.fields(record).any(escapes::breaks_field)),
            row_bytes: body.clone().map(length).sum::<usize>().div_ceil(body.len().max(1)),
        })
    }
}

fn refuse_other_formats(head: &[u8]) -> Result<()> {
    let start = &head[..head.len().min(4096)];
    let controls = start.iter().filter(|byte| matches!(byte, 0..9 | 14..26)).count();
    let format = match start.trim_ascii_start() {
        _ if controls > 1 + start.len() / 32 => {
            let help = format!(
                "lineal reads CSV (plain, gzip or zstd), Parquet, Arrow and workbooks; \
                        for UTF-16 with no byte-order mark, pass {}",
                ENCODING.is("utf-16le")
            );
            return Err(Error::data("this is a binary file, not a table of text").help(help));
        }
        [b'{', b'"' | b'\n' | b'\r', ..] | [b'[', b'{' | b'\n' | b'\r', ..] => "JSON",
        [b'<', b'!' | b'?', ..] | [b'<', b'h', b't', b'm', b'l', ..] => "HTML or XML",
        _ => return Ok(()),
    };
    let help = match format {
        "JSON" => "put one object on each line, as `jq -c '.[]'` does, or export the data as CSV",
        _ => "export the data as CSV or Parquet",
    };
    Err(Error::data(format!("this is {format}, not a table")).help(help))
}

/// Passes over a byte-order mark, `skip` lines and Excel's `sep=` line. Returns where the rest
/// starts, and the separator declared.
fn preamble(text: &mut [u8], skip: usize) -> (usize, Option<u8>) {
    let (mut start, end) = (1, text.len() - PAD);
    if text[start..].starts_with(BOM) {
        text[1..4].copy_from_slice(b"  \n");
        text[0] = b' ';
        start = 4;
    }
    let next_line = |from: usize| {
        let stop = text[from..end].iter().position(|&byte| is_line_end(byte)).map(|at| from + at);
        stop.map_or(end, |stop| stop + if text[stop..].starts_with(b"\r\n") { 2 } else { 1 })
    };
    for _ in 0..skip.min(end) {
        start = next_line(start);
    }
    let line =
        text[start..next_line(start)].strip_prefix(b"\"").unwrap_or(&text[start..next_line(start)]);
    match line {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator, rest @ ..]
            if !separator.is_ascii_alphanumeric()
                && separator.is_ascii()
                && !b"\"\r\n".contains(separator)
                && rest.iter().all(|byte| byte == separator || b"\"\r\n ".contains(byte)) =>
        {
            (next_line(start), Some(*separator))
        }
        _ => (start, None),
    }
}

fn separator_name(separator: u8) -> Option<String> {
    let name = match separator {
        b',' => return None,
        b';' => "semicolons".to_owned(),
        b'\t' => "tabs".to_owned(),
        b' ' => "spaces".to_owned(),
        other => format!("`{}`", char::from(other).escape_debug()),
    };
    Some(format!("{name} between fields"))
}
