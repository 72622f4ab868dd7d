//! Writes tables as CSV or Parquet.

mod annotate;
mod categories;
mod cells;
mod groups;
mod kept;
mod metadata;
mod number;
mod output;
mod schema;
mod table;
mod tidy;
mod typed;
mod values;
mod widen;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use arrow_schema::{DataType, Field, Metadata};
use lineal::Result;

pub use annotate::annotate;
use number::push_number;
pub use output::{Output, Outputs};
use schema::Column;
use table::{Format, Piece, TableWriter};
pub use tidy::{tidy_csv, write_tidy};

/// Writes columns of numbers as CSV, or as Parquet if the output's name ends in `.parquet`.
///
/// `part` is called with 0, 1, 2, ... on up to `threads` threads. It returns one vector for each
/// of `names`, with NaN for an empty cell, or `None` once it is past the end.
pub fn write_parts(
    names: &[String],
    part: impl Fn(usize) -> Result<Option<Vec<Vec<f64>>>> + Sync,
    output: Output,
    threads: usize,
) -> Result<()> {
    let format = Format::of(&output)?;
    let header = names.iter().map(|name| defuse(name));
    let writer = match format {
        Format::Parquet => {
            let columns = names.iter().map(|name| number_column(name)).collect();
            TableWriter::parquet(output, columns, Metadata::default())
        }
        Format::Csv(csv) => TableWriter::csv(output, csv, &Vec::from_iter(header)),
    }?;
    let encode = |columns: Vec<Vec<f64>>| match format {
        Format::Parquet => {
            Piece::Batches(vec![columns.iter().map(|column| number_array(column)).collect()])
        }
        Format::Csv(csv) => {
            let rows = columns.first().map_or(0, Vec::len);
            let mut text = Vec::with_capacity(12 * rows * columns.len());
            for row in 0..rows {
                let start = text.len();
                for column in &columns {
                    push_number(column[row], &mut text);
                    text.push(csv.separator);
                }
                text.pop();
                // An empty line would be no row at all.
                if text.len() == start {
                    text.extend_from_slice(b"NA");
                }
                text.push(b'\n');
            }
            Piece::Text(csv.compress(text))
        }
    };
    writer.write(threads, || |index| Ok(part(index)?.map(encode)))
}

/// A name as a cell of CSV: quoted if need be, and never the start of a spreadsheet formula.
///
/// ```
/// assert_eq!(lineal_io::csv_name("poly(x, 2)[1]"), "\"poly(x, 2)[1]\"");
/// assert_eq!(lineal_io::csv_name("=1+1"), "'=1+1");
/// ```
pub fn csv_name(name: &str) -> String {
    let mut cell = Vec::new();
    push_cell(defuse(name).as_bytes(), b',', &mut cell);
    String::from_utf8_lossy(&cell).into_owned()
}

fn defuse(name: &str) -> String {
    let is_formula =
        name.starts_with(['\t', '\r']) || name.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{name}", if is_formula { "'" } else { "" })
}

/// Appends text as one field. Semicolons and tabs are quoted too, as spreadsheets may split there.
pub(crate) fn push_cell(text: &[u8], separator: u8, out: &mut Vec<u8>) {
    if !text
        .iter()
        .any(|&byte| byte == separator || matches!(byte, b'"' | b'\n' | b'\r' | b';' | b'\t'))
    {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        out.extend_from_slice(piece);
        out.extend(piece.last().filter(|&&byte| byte == b'"'));
    }
    out.push(b'"');
}

fn number_column(name: &str) -> Column {
    Column::new(Field::new(name, DataType::Float64, true))
}

fn number_array(values: &[f64]) -> ArrayRef {
    Arc::new(match values.iter().any(|value| value.is_nan()) {
        true => values.iter().map(|&value| (!value.is_nan()).then_some(value)).collect(),
        false => Float64Array::from(values.to_vec()),
    })
}
