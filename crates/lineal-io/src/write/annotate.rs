//! Copies an input, with new columns after its own.

use arrow_array::ArrayRef;
use lineal::source::{RowMap, Scan, distinct_names};
use lineal::{Result, Source};

use super::cells::Cells;
use super::metadata::metadata;
use super::table::{Csv, Format, Piece, TableWriter};
use super::typed::Types;
use super::{Output, defuse, number_array, number_column, push_cell, push_number};
use crate::Input;
use crate::member::Member;
use crate::scan::{InputScan, Rows};

/// Writes each row of `input`, in order, followed by the columns that `map` gives it.
///
/// The output is CSV, or Parquet if its name ends in `.parquet`. If the input already has a column
/// such as `prediction`, that stays and the new one is `prediction_2`.
pub fn annotate(input: &Input, map: &dyn RowMap, output: Output, threads: usize) -> Result<()> {
    let scan = InputScan::new(input, map.requests(), true);
    let threads = threads.min(scan.parts());
    let (own, outputs) = (input.columns(), map.outputs());
    let names = |outputs: Vec<String>| distinct_names(own.iter().chain(&outputs));
    let (writer, encoding) = match Format::of(&output)? {
        Format::Csv(csv) => {
            let names = names(outputs.iter().map(|name| defuse(name)).collect());
            (TableWriter::csv(output, csv, &names)?, Encoding::Csv(csv))
        }
        Format::Parquet => {
            let (types, mut columns) = Types::of(input, threads, output.misguessed.clone())?;
            columns.extend(names(outputs.clone())[own.len()..].iter().map(|of| number_column(of)));
            let metadata = metadata(input, &columns);
            (TableWriter::parquet(output, columns, metadata)?, Encoding::Parquet(types))
        }
    };
    let encoding = &encoding;
    writer.write(threads, || {
        let (mut worker, mut mapper) = (scan.worker(), map.mapper());
        let mut cells = Cells::new(input, matches!(encoding, Encoding::Parquet(_)));
        let mut added = vec![Vec::new(); outputs.len()];
        let mut last_length = 0;
        move |part| {
            let mut text = Vec::with_capacity(last_length + last_length / 8);
            let mut batches: Vec<Vec<ArrayRef>> = Vec::new();
            let exists = worker.read_rows(part, &|_, _| true, &mut |batch, file, rows| {
                added.iter_mut().for_each(Vec::clear);
                mapper(batch, &mut added)?;
                match encoding {
                    Encoding::Csv(csv) => {
                        write_rows(&mut cells, file, rows, &added, csv.separator, &mut text)
                    }
                    Encoding::Parquet(types) => {
                        let mut columns = types.arrays(&mut cells, file, rows)?;
                        columns.extend(added.iter().map(|values| number_array(values)));
                        batches.push(columns);
                        Ok(())
                    }
                }
            })?;
            last_length = text.len();
            Ok(exists.then(|| match encoding {
                Encoding::Csv(csv) => Piece::Text(csv.compress(text)),
                Encoding::Parquet(_) => Piece::Batches(batches),
            }))
        }
    })
}

enum Encoding {
    Csv(Csv),
    Parquet(Types),
}

fn write_rows(
    cells: &mut Cells<'_>,
    file: usize,
    rows: Rows<'_>,
    added: &[Vec<f64>],
    separator: u8,
    out: &mut Vec<u8>,
) -> Result<()> {
    let width = cells.input.columns().len();
    cells.prepare(file);
    // Rows that are already as they would be written are copied.
    let verbatim = match (rows, &cells.input.members[file]) {
        (Rows::Text(tile), Member::Text(file)) => (file.layout.separator == separator
            && cells.is_in_order()
            && !tile.records.has_odd_quotes
            && tile.is_utf8())
        .then_some(tile),
        _ => None,
    };
    for row in 0..rows.len() {
        match verbatim {
            Some(tile) => out.extend_from_slice(tile.fields(row, 0..width)),
            None => {
                for column in 0..width {
                    let start = out.len();
                    push_cell(cells.text(rows, row, column)?, separator, out);
                    if cells.is_code(rows, row, column, &out[start..])? {
                        out.insert(start, b'"');
                        out.push(b'"');
                    }
                    out.push(separator);
                }
                out.pop();
            }
        }
        for values in added {
            out.push(separator);
            push_number(values[row], out);
        }
        out.push(b'\n');
    }
    Ok(())
}
