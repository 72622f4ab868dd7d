//! Reads a whole source into values that tests can compare.

use lineal::source::{Column, Form, Kind, MISSING, Request, RowId, until_settled};
use lineal::{Error, Result, Source, parallel};
use lineal_io::{Input, ReadOptions};

/// Each column's name and values. A number is its shortest digits, and a gap is blank.
pub type Columns = Vec<(String, Vec<String>)>;

pub fn input(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Input> {
    Input::from_bytes("data.csv", bytes.as_ref().to_vec(), options)
}

pub fn parts_of(bytes: usize) -> ReadOptions {
    ReadOptions { part_bytes: Some(bytes), ..ReadOptions::default() }
}

/// The requested columns, and the identity of each row.
pub fn scan(
    source: &dyn Source,
    requests: &[Request],
    threads: usize,
) -> Result<(Columns, Vec<RowId>)> {
    let scan = source.scan(requests)?;
    let worker = || {
        let mut reader = scan.reader();
        move |part| {
            let (mut values, mut rows) = (vec![Vec::new(); requests.len()], Vec::new());
            let exists = reader.read(part, &mut |batch| {
                rows.extend(
                    (0..batch.rows as u32)
                        .map(|row| RowId { row: batch.first.row + row, ..batch.first }),
                );
                values
                    .iter_mut()
                    .zip(batch.columns)
                    .for_each(|(values, column)| values.extend(texts(column)));
                Ok(())
            })?;
            Ok(exists.then_some((values, rows)))
        }
    };
    let name = |request: &Request| (source.columns()[request.column].clone(), Vec::new());
    let (mut columns, mut rows): (Columns, _) = (requests.iter().map(name).collect(), Vec::new());
    parallel::in_order(threads, worker, |(values, more)| {
        columns.iter_mut().zip(values).for_each(|(column, values)| column.1.extend(values));
        rows.extend(more);
        Ok(())
    })?;
    Ok((columns, rows))
}

fn texts(column: &Column<'_>) -> Vec<String> {
    match column {
        Column::Numbers(values) => values
            .iter()
            .map(|value| if value.is_nan() { String::new() } else { value.to_string() })
            .collect(),
        Column::Labels(labels) => {
            let name =
                |code| if code == MISSING { "" } else { labels.dictionary.levels().name(code) };
            labels.codes.iter().map(|&code| name(code).to_owned()).collect()
        }
    }
}

/// Every column that `.` would use, in the form that a model would ask for.
pub fn read(source: &dyn Source) -> Result<Columns> {
    until_settled(|| source.revisions(), || read_once(source))
}

fn read_once(source: &dyn Source) -> Result<Columns> {
    let mut requests = Vec::new();
    for column in 0..source.columns().len() {
        let field = source.field(column)?;
        let form = if field.kind == Kind::Number { Form::Numbers } else { Form::Labels };
        requests.extend((!field.is_row_name).then_some(Request { column, form }));
    }
    Ok(scan(source, &requests, 3)?.0)
}

pub fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Columns> {
    read(&input(bytes, options)?)
}

#[track_caller]
pub fn read_text(bytes: impl AsRef<[u8]>) -> Columns {
    let text = bytes.as_ref().escape_ascii().to_string();
    read_with(bytes, &ReadOptions::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

#[track_caller]
pub fn refusal(bytes: impl AsRef<[u8]>) -> Error {
    read_with(bytes, &ReadOptions::default()).expect_err("it should be refused")
}

/// Columns from rows like `a|b` and `1|x`, the first of which holds the names.
pub fn table(rows: &[&str]) -> Columns {
    let cell = |row: &&str, column| row.split('|').nth(column).unwrap().to_owned();
    let column = |(index, name): (usize, &str)| {
        (name.to_owned(), rows[1..].iter().map(|row| cell(row, index)).collect())
    };
    rows[0].split('|').enumerate().map(column).collect()
}

/// Checks that a message, help included, has each of `parts`.
#[track_caller]
pub fn assert_says(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

pub fn notes(source: &dyn Source) -> String {
    source.notes().into_iter().map(|note| note.message.to_string()).collect::<Vec<_>>().join(" ")
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn open(path: impl AsRef<std::path::Path>) -> Result<Input> {
    lineal_io::open(path.as_ref().to_str().unwrap(), &ReadOptions::default())
}

/// The path of a file that `tests/data/make.py` wrote.
pub fn fixture(name: &str) -> String {
    format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))
}
