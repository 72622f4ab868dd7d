//! Writes the library's tidy tables.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, StringArray, TimestampMicrosecondArray, UInt64Array};
use arrow_schema::{Field, Metadata};
use foldhash::HashMap;
use lineal::Result;
use lineal::results::{Tidy, Time, TimeScale, Values};
use lineal::source::{Kind, distinct_names};

use super::schema::Column;
use super::table::{Format, Piece, TableWriter};
use super::{Output, csv_name, defuse, number_array, push_cell, push_number};

/// Writes it as CSV, or as Parquet if the output's name ends in `.parquet`.
pub fn write_tidy(table: &Tidy, output: Output) -> Result<()> {
    let names = distinct_names(table.columns.iter().map(|(name, _)| name));
    let arrays = || table.columns.iter().map(|(_, values)| array(values)).collect::<Vec<_>>();
    let format = Format::of(&output)?;
    let writer = match format {
        Format::Csv(csv) => {
            TableWriter::csv(output, csv, &Vec::from_iter(names.iter().map(|name| defuse(name))))
        }
        Format::Parquet => {
            let column = |(name, array): (&String, ArrayRef)| {
                Column::new(Field::new(name, array.data_type().clone(), true))
            };
            TableWriter::parquet(
                output,
                names.iter().zip(arrays()).map(column).collect(),
                Metadata::default(),
            )
        }
    }?;
    let piece = || match format {
        Format::Csv(csv) => Piece::Text(csv.compress(csv_rows(table, csv.separator))),
        Format::Parquet => Piece::Batches(vec![arrays()]),
    };
    writer.write(1, || |part| Ok((part == 0).then(piece)))
}

fn array(values: &Values) -> ArrayRef {
    match values {
        Values::Labels(codes, names, _) => {
            Arc::new(StringArray::from_iter_values(codes.iter().map(|&code| names.name(code))))
        }
        Values::Counts(counts) => Arc::new(UInt64Array::from(counts.clone())),
        Values::Times(days, TimeScale { kind: Kind::Date, .. }) => {
            Arc::new(Date32Array::from_iter_values(days.iter().map(|&day| day as i32)))
        }
        Values::Times(seconds, TimeScale { kind: Kind::DateTime, is_utc }) => {
            let ticks = seconds.iter().map(|time| (time * 1e6).round() as i64);
            Arc::new(
                TimestampMicrosecondArray::from_iter_values(ticks)
                    .with_timezone_opt(is_utc.then_some("UTC")),
            )
        }
        Values::Times(values, _) | Values::Numbers(values) => number_array(values),
    }
}

/// The text of a CSV file, or without the header, of its next rows.
pub fn tidy_csv(table: &Tidy, has_header: bool) -> Vec<u8> {
    let (names, mut rows) =
        (table.columns.iter().map(|(name, _)| csv_name(name)), csv_rows(table, b','));
    if has_header {
        rows.splice(..0, (Vec::from_iter(names).join(",") + "\n").into_bytes());
    }
    rows
}

fn csv_rows(table: &Tidy, separator: u8) -> Vec<u8> {
    let mut text = Vec::with_capacity(18 * table.rows() * table.columns.len());
    // The same few names and dates come again and again.
    let mut spelled = vec![HashMap::<u64, Vec<u8>>::default(); table.columns.len()];
    let cell = |text: &str| {
        let mut cell = Vec::new();
        push_cell(text.as_bytes(), separator, &mut cell);
        cell
    };
    for row in 0..table.rows() {
        for ((_, values), spelled) in table.columns.iter().zip(&mut spelled) {
            match values {
                Values::Labels(codes, names, _) => {
                    let name = || cell(&defuse(names.name(codes[row])));
                    text.extend_from_slice(spelled.entry(codes[row].into()).or_insert_with(name));
                }
                Values::Counts(counts) => push_number(counts[row] as f64, &mut text),
                Values::Times(
                    times,
                    scale @ TimeScale { kind: Kind::Date | Kind::DateTime, .. },
                ) => {
                    text.extend_from_slice(spelled.entry(times[row].to_bits()).or_insert_with(
                        || cell(&Time { value: times[row], scale: *scale }.to_string()),
                    ));
                }
                Values::Times(values, _) | Values::Numbers(values) => {
                    push_number(values[row], &mut text)
                }
            }
            text.push(separator);
        }
        text.pop();
        text.push(b'\n');
    }
    text
}
