//! The CSV reader, in tiny parts: against the `csv` crate and `str::parse` with the dialect
//! fixed, and against itself in one part with everything inferred.

#![no_main]

use lineal::source::{Column, Dictionary, Form, Kind, MISSING, Request, RowId, until_settled};
use lineal::{Result, Source};
use lineal_io::{Input, Quotes, ReadOptions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, text)) = data.split_first() else { return };
    let part_bytes = Some(1 + usize::from(choice >> 1).pow(2) / 16);
    let options = ReadOptions { part_bytes, ..ReadOptions::default() };
    if choice & 1 == 0 { against_reference(text, options) } else { against_itself(text, options) }
});

#[derive(Debug, PartialEq)]
enum Cell {
    Number(u64),
    Label(String),
}

/// The rows, and the identity of the last.
fn rows(input: &Input, requests: &[Request]) -> Result<(Vec<Vec<Cell>>, Option<RowId>)> {
    until_settled(|| input.revisions(), || rows_once(input, requests))
}

fn rows_once(input: &Input, requests: &[Request]) -> Result<(Vec<Vec<Cell>>, Option<RowId>)> {
    let scan = input.scan(requests)?;
    let (mut reader, mut rows, mut last, mut part) = (scan.reader(), Vec::new(), None, 0);
    while reader.read(part, &mut |batch| {
        let cell = |column: &Column<'_>, row: usize| match *column {
            Column::Numbers(values) => Cell::Number(values[row].to_bits()),
            Column::Labels(labels) => Cell::Label(match labels.codes[row] {
                MISSING => String::new(),
                code => labels.dictionary.levels().name(code).to_owned(),
            }),
        };
        let row = |row| batch.columns.iter().map(|column| cell(column, row)).collect();
        rows.extend((0..batch.rows).map(row));
        last = Some(RowId { row: batch.first.row + batch.rows as u32 - 1, ..batch.first });
        Ok(())
    })? {
        part += 1;
    }
    Ok((rows, last))
}

fn against_itself(text: &[u8], options: ReadOptions) {
    // The decoders of other formats are not ours.
    let magics: [&[u8]; 6] = [b"PK", b"PAR", b"ARROW", b"\xFF\xFF", b"\xD0\xCF", b"<stata"];
    if magics.iter().any(|magic| text.starts_with(magic)) || text.contains(&b'{') {
        return;
    }
    let read = |options: &ReadOptions, form| {
        let input = Input::from_bytes("fuzz", text.to_vec(), options).ok()?;
        let request = |column| {
            let is_text = input.field(column)?.kind == Kind::Text;
            Ok(Request { column, form: if is_text { Form::Labels } else { form } })
        };
        let read = || {
            let requests = (0..input.columns().len()).map(request);
            rows_once(&input, &requests.collect::<Result<Vec<_>>>()?)
        };
        let (rows, last) = until_settled(|| input.revisions(), read).ok()?;
        Some((rows, last.map(|last| input.locate(last)), input.notes()))
    };
    let whole = ReadOptions { part_bytes: Some(1 << 16), ..options.clone() };
    for form in [Form::Numbers, Form::Labels] {
        assert_eq!(read(&whole, form), read(&options, form));
    }
}

fn against_reference(body: &[u8], options: ReadOptions) {
    // Unlike the reference, lineal lets spaces precede an opening quote, and refuses binary files.
    if body.windows(2).any(|pair| pair == b" \"")
        || body.iter().any(|b| matches!(b, 0..9 | 11 | 12 | 14..32))
    {
        return;
    }
    let text = [b"a,b\n0,0\n", body].concat();
    let options = ReadOptions {
        separator: Some(",".into()),
        header: Some(true),
        skip: Some(0),
        subheader: Some(0),
        totals: Some(false),
        quotes: Some(Quotes::Double),
        na: vec![String::new()],
        text: vec!["a".into(), "b".into()],
        ..options
    };
    let input = Input::from_bytes("fuzz", text.clone(), &options).unwrap();
    let labels = rows(&input, &[0, 1].map(|column| Request { column, form: Form::Labels }));
    // The reference knows nothing of repeated headers, notes and second tables.
    let has_others = input.notes().iter().any(|note| {
        ["repeats", "below the table", "second table"].iter().any(|of| note.message.contains(of))
    });
    if has_others || labels.as_ref().is_err_and(|error| error.problem.contains("second table")) {
        return;
    }
    let Some(expected) = reference(&text) else { return assert!(labels.is_err()) };
    let (labels, _) = match labels {
        // A quoted line break with text after its closing quote shows a quote left open.
        Err(error) if error.problem.contains("never closed") && has_quoted_break(&text) => return,
        other => other.unwrap(),
    };
    let label = |text: &String| Cell::Label(text.clone());
    let as_labels: Vec<Vec<Cell>> =
        expected.iter().map(|row| row.iter().map(label).collect()).collect();
    assert_eq!(labels, as_labels);

    for column in 0..2 {
        let numbers = rows(&input, &[Request { column, form: Form::Numbers }]);
        let parsed =
            expected.iter().map(|row| row[column].parse::<f64>().ok().filter(|x| x.is_finite()));
        let Ok((numbers, _)) = numbers else {
            assert!(parsed.clone().any(|value| value.is_none()));
            continue;
        };
        for ((found, parsed), row) in numbers.iter().zip(parsed).zip(&expected) {
            match parsed {
                Some(value) => assert_eq!(found[0], Cell::Number(value.to_bits())),
                None => assert!(!is_malformed_number(&row[column]), "{:?}", row[column]),
            }
        }
    }
}

/// Whether this has only a plain number's characters, and cannot be a gap, `5-` or an overflow.
fn is_malformed_number(text: &str) -> bool {
    text.bytes().all(|byte| b"0123456789.eE+-".contains(&byte))
        && !["", "."].contains(&text)
        && !text.ends_with('-')
        && text.parse::<f64>().is_err()
}

fn records(text: &[u8]) -> Vec<csv::ByteRecord> {
    let reader = csv::ReaderBuilder::new().flexible(true).from_reader(text);
    reader.into_byte_records().map(|record| record.unwrap()).collect()
}

fn has_quoted_break(text: &[u8]) -> bool {
    records(text).iter().any(|record| record.as_slice().iter().any(|byte| b"\r\n".contains(byte)))
}

/// The rows, unless one is ragged or a quote is left open.
fn reference(text: &[u8]) -> Option<Vec<Vec<String>>> {
    let text = [text, b"\nend"].concat();
    let records = records(&text);
    if records.last()? != vec!["end"] {
        return None;
    }
    let mut rows = Vec::new();
    for pair in records.windows(2) {
        let [start, end] =
            [&pair[0], &pair[1]].map(|record| record.position().unwrap().byte() as usize);
        let is_empty = |field: &[u8]| match field.trim_ascii() {
            b"\"\"" => pair[0].len() > 1,
            other => other.is_empty(),
        };
        if text[start..end].split(|&byte| byte == b',').all(is_empty) {
            continue;
        }
        let decode = |field: &[u8]| {
            let legacy = |_| encoding_rs::WINDOWS_1252.decode_without_bom_handling(field).0;
            Dictionary::canonical(&str::from_utf8(field).map_or_else(legacy, Into::into))
                .into_owned()
        };
        let mut fields: Vec<String> = pair[0].iter().map(decode).collect();
        if fields.len() < 2 || fields.drain(2..).any(|extra| !extra.is_empty()) {
            return None;
        }
        rows.push(fields);
    }
    Some(rows)
}
