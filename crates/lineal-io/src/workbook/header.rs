//! A header of several rows, in which a merged cell heads a group of columns.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use calamine::Dimensions;

use super::sheet::Row;

/// How many of a sheet's first rows are searched.
const DEPTH: usize = 32;
/// The most bytes of a group's heading that go into each of its names.
const LONGEST_HEADING: usize = 256;

pub struct Header {
    /// All the rows that it takes up.
    pub rows: RangeInclusive<u32>,
    /// The row under the groups, in whose place the names are to stand.
    pub row: u32,
    /// A field of CSV for each column.
    pub names: Vec<Vec<u8>>,
}

/// `first` is the first column that has cells, and `merged` is in order.
pub fn find<'a>(
    rows: impl Iterator<Item = Row<'a>>,
    first: usize,
    merged: &[Dimensions],
) -> Option<Header> {
    let rows: Vec<Row<'_>> = rows.take(DEPTH).collect();
    let groups_at = |at: usize| Some(groups(&rows[at], rows.get(at + 1)?, first, merged));
    let has_groups = |&at: &usize| groups_at(at).is_some_and(|groups| !groups.is_empty());
    let is_full =
        |&at: &usize| 2 * filled(&rows[at]).count() > (rows[at].fields.len() - first).max(2);
    let top = (0..rows.len()).find(|at| has_groups(at) || is_full(at)).filter(has_groups)?;
    let bottom = (top..rows.len()).find(|at| !has_groups(at))?;
    let levels: Vec<Vec<Range<usize>>> = (top..bottom).filter_map(groups_at).collect();

    // pandas leaves a row between the header and the data, for the names of the index alone.
    let (lowest, next) = (&rows[bottom], rows.get(bottom + 1)?);
    let indexes = levels[0][0].start;
    let is_spacer = next.number == lowest.number + 1
        && filled(next).all(|column| column < indexes && is_text(next.fields[column]))
        && !merged.iter().any(|region| region.contains(lowest.number, first as u32));
    let is_names = filled(lowest).all(|column| is_text(lowest.fields[column]))
        || lowest.fields[first].is_empty()
        || is_spacer
        || next.number > lowest.number + 1;
    if !is_names {
        return None;
    }

    let path = |column: usize| {
        if is_spacer && !next.fields[column].is_empty() {
            return vec![text(next.fields[column])];
        }
        let headings = rows[top..].iter().zip(&levels).map(|(row, groups)| {
            let group = groups[..groups.partition_point(|group| group.start <= column)].last();
            let start = group.filter(|group| group.contains(&column)).map_or(column, |of| of.start);
            Some(text(row.fields[start])).filter(|heading| heading.len() <= LONGEST_HEADING)
        });
        let parts = headings.flatten().chain([text(lowest.fields[column])]);
        parts.filter(|part| !part.is_empty()).collect()
    };
    let names = join((0..lowest.fields.len()).map(path).collect());
    let last = if is_spacer { next.number } else { lowest.number };
    Some(Header { rows: rows[top].number..=last, row: lowest.number, names })
}

/// The columns of each merged cell in `row` that has several cells under it. A title heads none.
fn groups(row: &Row<'_>, next: &Row<'_>, first: usize, merged: &[Dimensions]) -> Vec<Range<usize>> {
    if next.number != row.number + 1 || filled(row).eq([first]) {
        return Vec::new();
    }
    let width = row.fields.len();
    let regions = merged.iter().filter(|region| region.start.0 == row.number);
    let columns = regions.filter_map(|region| {
        let (start, end) = (region.start.1 as usize, width.min(region.end.1 as usize + 1));
        row.fields.get(start).filter(|field| !field.is_empty())?;
        Some(start..(start + 1..end).find(|&at| !row.fields[at].is_empty()).unwrap_or(end))
    });
    let is_group = |columns: &Range<usize>| {
        columns.clone().filter(|&column| !next.fields[column].is_empty()).count() > 1
    };
    columns.filter(is_group).collect()
}

/// Each column's own name if those are distinct words, and otherwise its headings too, as in `price_mean`.
fn join(paths: Vec<Vec<&[u8]>>) -> Vec<Vec<u8>> {
    let mut seen = HashSet::new();
    let mut own_names = paths.iter().filter_map(|path| path.last());
    let are_enough = own_names.all(|name| !is_number(name) && seen.insert(name));
    let name = |path: &Vec<&[u8]>| {
        let kept = if are_enough { path.len().saturating_sub(1) } else { 0 };
        [b"\"", &path[kept..].join(&b'_')[..], b"\""].concat()
    };
    paths.iter().map(|path| if path.is_empty() { Vec::new() } else { name(path) }).collect()
}

fn filled<'a>(row: &'a Row<'_>) -> impl Iterator<Item = usize> + 'a {
    (0..row.fields.len()).filter(|&column| !row.fields[column].is_empty())
}

/// Whether a field has words. Quotes alone may only hold a decimal comma.
fn is_text(field: &[u8]) -> bool {
    field.starts_with(b"\"") && !is_number(text(field))
}

fn is_number(text: &[u8]) -> bool {
    text.iter().all(|byte| b"0123456789-,.".contains(byte))
}

/// What stands between a field's quotes, if it has them.
fn text(field: &[u8]) -> &[u8] {
    field.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(field)
}
