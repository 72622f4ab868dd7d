//! A sample's rows, divided by the levels of a column or by thirds of a number.

use crate::analysis::effects::Sample;
use crate::base::{Error, Result, WITHIN, words};
use crate::design::Input;
use crate::source::{Column, Kind, Levels, MISSING};

/// The most groups that a picture can tell apart by colour.
pub(super) const MOST_COLOURS: usize = 6;
const MOST_GROUPS: usize = 36;

/// Some rows of a sample, with their name unless they are all of it.
pub(super) struct Rows {
    pub name: Option<String>,
    pub rows: Vec<u32>,
}

impl Rows {
    pub fn all(sample: &Sample) -> Self {
        Self { name: None, rows: (0..sample.len() as u32).collect() }
    }

    /// In the column's own order, whatever its reference level. Rows that lack it are in none.
    pub fn divided(sample: &Sample, column: usize, input: &Input) -> Result<Vec<Self>> {
        let values = match sample.column(column) {
            Column::Numbers(values) => return Ok(by_number(values, input.field.kind)),
            Column::Labels(labels) => labels,
        };
        let levels: &Levels = values.dictionary.levels();
        if levels.len() > MOST_GROUPS {
            let problem =
                format!("{WITHIN} draws up to {MOST_GROUPS} levels, and `{}` has more", input.name);
            return Err(Error::usage(problem).help("choose a column with fewer"));
        }
        let group = |name: &str| {
            let code = levels.find(name).unwrap_or(MISSING);
            let rows = (0..).zip(values.codes).filter(|(_, own)| **own == code).map(|(row, _)| row);
            Self { name: Some(name.to_owned()), rows: rows.collect() }
        };
        Ok(levels.in_order(&input.field.order).into_iter().map(group).collect())
    }
}

fn by_number(values: &[f64], kind: Kind) -> Vec<Rows> {
    let value = |row: &u32| values[*row as usize];
    let mut rows = Vec::from_iter((0..values.len() as u32).filter(|row| !value(row).is_nan()));
    rows.sort_by(|a, b| value(a).total_cmp(&value(b)));
    let ties = Vec::from_iter(rows.chunk_by(|a, b| value(a) == value(b)));
    let groups = if ties.len() <= MOST_COLOURS { ties } else { equal_parts(&rows, 3, value) };
    let named = |rows: &[u32]| {
        let ends = [rows[0], rows[rows.len() - 1]].map(|row| value(&row));
        let [low, high] = ends
            .map(|end| if kind == Kind::Number { words::number(end, 4) } else { kind.label(end) });
        Rows {
            name: Some(if low == high { low } else { format!("{low} to {high}") }),
            rows: rows.to_vec(),
        }
    };
    groups.into_iter().map(named).collect()
}

/// Sorted rows in up to so many parts of like size, with ties kept together.
pub(super) fn equal_parts(
    mut rows: &[u32],
    count: usize,
    value: impl Fn(&u32) -> f64,
) -> Vec<&[u32]> {
    let mut parts = Vec::new();
    while !rows.is_empty() {
        let last = value(&rows[rows.len().div_ceil(count - parts.len()) - 1]);
        let (part, rest) = rows.split_at(rows.partition_point(|row| value(row) <= last));
        parts.push(part);
        rows = rest;
    }
    parts
}
