//! A source divided by the levels of some columns, so that any method can run on each group.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, PoisonError};

use super::cache::{BUDGET, Cache, Loading, Shelf, Stored};
use super::{
    Batch, Column, Combinations, Dictionary, Field, Labels, Levels, MISSING, Place, Reader,
    Request, RowId, Scan, Source, Take, cross_level,
};
use crate::base::{BY, Error, Result};

const ROWS_PER_PART: usize = 1 << 13;

/// Keeps the rows in memory, and knows which belong to each group.
pub(crate) struct Split<'a> {
    loading: Loading<'a>,
    by: Vec<Request>,
    cache: Cache,
    index: Mutex<Arc<Index>>,
}

struct Index {
    stored: Arc<Stored>,
    groups: Levels,
    /// For each of those, its rows: a chunk, and a row of that chunk.
    rows: Vec<Vec<(u32, u32)>>,
}

/// Names the groups of rows whose dictionaries stay the same, once for each group.
#[derive(Default)]
struct GroupNamer {
    combinations: Combinations,
    groups: Vec<Option<u32>>,
}

impl GroupNamer {
    fn group(&mut self, by: &[Labels<'_>], row: usize, groups: &mut Levels) -> Option<u32> {
        let code = self.combinations.code(by.iter().map(|labels| labels.codes[row]))? as usize;
        self.groups.resize(self.groups.len().max(code + 1), None);
        let known = &mut self.groups[code];
        *known = known.or_else(|| Some(groups.push(&group_name(by, row)?)));
        *known
    }
}

/// The name of a row's group, unless it lacks a label.
pub(crate) fn group_name<'a>(by: &[Labels<'a>], row: usize) -> Option<Cow<'a, str>> {
    let name = |of: &Labels<'a>| {
        (of.codes[row] != MISSING).then(|| of.dictionary.levels().name(of.codes[row]))
    };
    match by {
        [only] => name(only).map(Cow::from),
        _ => Some(cross_level(by.iter().map(name).collect::<Option<Vec<_>>>()?).into()),
    }
}

impl Index {
    fn new(cache: &Cache, by: &[Request], more: &[Request], loading: &Loading<'_>) -> Result<Self> {
        let stored = cache.rows(&[by, more].concat(), loading)?.ok_or_else(|| {
            let limit = BUDGET >> 30;
            Error::data(format!(
                "this use of {BY} keeps the rows in memory, and they need more than {limit} GiB"
            ))
            .help("plain least squares by group has no such limit; or fit fewer groups at a time")
        })?;
        let shelf = |request| {
            let (Shelf::Labels(shelf) | Shelf::Numbers(shelf)) = stored.shelf(request);
            shelf
        };
        let shelves: Vec<usize> = by.iter().map(shelf).collect();
        let (mut groups, mut rows, mut namer) =
            (Levels::default(), Vec::new(), GroupNamer::default());
        for (chunk, number) in stored.chunks.iter().zip(0..) {
            let labels = |&shelf: &usize| Labels {
                codes: chunk.codes(shelf),
                dictionary: stored.dictionary(shelf),
            };
            let labels: Vec<_> = shelves.iter().map(labels).collect();
            for row in 0..chunk.rows {
                if let Some(group) = namer.group(&labels, row, &mut groups) {
                    rows.resize(groups.len(), Vec::new());
                    rows[group as usize].push((number, row as u32));
                }
            }
        }
        Ok(Self { stored, groups, rows })
    }

    fn rows_of(&self, group: &str) -> &[(u32, u32)] {
        self.groups.find(group).map_or(&[], |code| &self.rows[code as usize])
    }
}

impl<'a> Split<'a> {
    /// Reads the columns `by` and those in `requests`. Any other is read when a group needs it.
    pub fn new(loading: Loading<'a>, by: &[Request], requests: &[Request]) -> Result<Self> {
        let cache = Cache::new(BUDGET);
        let index = Mutex::new(Index::new(&cache, by, requests, &loading)?.into());
        Ok(Self { loading, by: by.to_vec(), cache, index })
    }

    fn index(&self, requests: &[Request]) -> Result<Arc<Index>> {
        let mut index = self.index.lock().unwrap_or_else(PoisonError::into_inner);
        if !index.stored.has(requests) {
            *index = Index::new(&self.cache, &self.by, requests, &self.loading)?.into();
        }
        Ok(index.clone())
    }

    /// The groups' names, in no fixed order, and how many rows there are, in a group or not.
    pub fn census(&self) -> Result<(Levels, u64)> {
        let index = self.index(&[])?;
        let rows = index.stored.chunks.iter().map(|chunk| chunk.rows as u64).sum();
        Ok((index.groups.clone(), rows))
    }

    pub fn group<'s>(&'s self, name: &'s str) -> Group<'s> {
        Group { split: self, name }
    }
}

/// The rows of one group.
pub(crate) struct Group<'a> {
    split: &'a Split<'a>,
    name: &'a str,
}

impl Source for Group<'_> {
    fn name(&self) -> &str {
        self.split.loading.source.name()
    }

    fn columns(&self) -> &[String] {
        self.split.loading.source.columns()
    }

    fn field(&self, column: usize) -> Result<Field> {
        self.split.loading.source.field(column)
    }

    fn field_like(&self, column: usize, fitted: &Field) -> Result<Field> {
        self.split.loading.source.field_like(column, fitted)
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        let index = self.split.index(requests)?;
        let shelves = requests.iter().map(|request| index.stored.shelf(request)).collect();
        Ok(Box::new(GroupScan { index, name: self.name, shelves }))
    }

    fn locate(&self, row: RowId) -> Place {
        let position = row.part as usize * ROWS_PER_PART + row.row as usize;
        let in_source = self.split.index(&[]).ok().and_then(|index| {
            let &(chunk, row) = index.rows_of(self.name).get(position)?;
            let (earlier, rest) = index.stored.chunks.split_at(chunk as usize);
            let before: usize = earlier.iter().map(|chunk| chunk.rows).sum();
            let id = RowId { row: rest[0].first.row + row, ..rest[0].first };
            Some((id, before as u64 + u64::from(row)))
        });
        let Some((id, before)) = in_source else { return Place::whole(self.name()) };
        let place = self.split.loading.source.locate(id);
        // A row is numbered among all the rows, not among its group's.
        Place { row: place.row.or((place.source == self.name()).then_some(before + 1)), ..place }
    }
}

struct GroupScan<'a> {
    index: Arc<Index>,
    name: &'a str,
    shelves: Vec<Shelf>,
}

impl Scan for GroupScan<'_> {
    fn parts(&self) -> usize {
        self.index.rows_of(self.name).len().div_ceil(ROWS_PER_PART)
    }

    fn reader(&self) -> Box<dyn Reader + '_> {
        let buffers = self.shelves.iter().map(|_| Gathered::default()).collect();
        Box::new(GroupReader { scan: self, buffers })
    }
}

struct GroupReader<'a> {
    scan: &'a GroupScan<'a>,
    buffers: Vec<Gathered>,
}

/// One column of some rows. It has a dictionary of its own, as small as the rows are few.
#[derive(Default)]
pub(crate) struct Gathered {
    numbers: Vec<f64>,
    codes: Vec<u32>,
    dictionary: Dictionary,
}

impl Gathered {
    pub fn numbers(&mut self, values: impl Iterator<Item = f64>) -> Column<'_> {
        self.numbers.clear();
        self.numbers.extend(values);
        Column::Numbers(&self.numbers)
    }

    pub fn labels(&mut self, codes: impl Iterator<Item = u32>, of: &Dictionary) -> Column<'_> {
        self.codes.clear();
        self.codes.extend(codes.map(|code| match code {
            MISSING => MISSING,
            _ => self.dictionary.text(of.levels().name(code)),
        }));
        Column::Labels(Labels { codes: &self.codes, dictionary: &self.dictionary })
    }
}

impl Reader for GroupReader<'_> {
    fn read(&mut self, part: usize, take: Take<'_>) -> Result<bool> {
        let GroupScan { index, name, shelves } = self.scan;
        let Some(rows) = index.rows_of(name).chunks(ROWS_PER_PART).nth(part) else {
            return Ok(false);
        };
        let stored = &index.stored;
        let places = || rows.iter().map(|&(at, row)| (&stored.chunks[at as usize], row as usize));
        let columns: Vec<_> = (shelves.iter().zip(&mut self.buffers))
            .map(|(shelf, buffer)| match *shelf {
                Shelf::Numbers(shelf) => {
                    buffer.numbers(places().map(|(chunk, row)| chunk.numbers(shelf)[row]))
                }
                Shelf::Labels(shelf) => buffer.labels(
                    places().map(|(chunk, row)| chunk.codes(shelf)[row]),
                    stored.dictionary(shelf),
                ),
            })
            .collect();
        let first = RowId { part: part as u32, row: 0 };
        take(&Batch { first, rows: rows.len(), columns: &columns })?;
        Ok(true)
    }
}
