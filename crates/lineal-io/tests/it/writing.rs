//! Outputs, and the tables written to them.

use std::fs;
use std::io::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use lineal::source::{Column, Form, Mapper, Request, RowMap, map_rows};
use lineal::{ErrorKind, Note, Result};
use lineal_io::{Input, Output, ReadOptions, annotate, write_parts};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::common::*;
use crate::many_files::folder;

/// Doubles one column.
struct Twice([Request; 1]);

impl RowMap for Twice {
    fn requests(&self) -> &[Request] {
        &self.0
    }

    fn outputs(&self) -> Vec<String> {
        vec!["twice".to_owned()]
    }

    fn mapper(&self) -> Mapper<'_> {
        Box::new(|batch, outputs| {
            let Column::Numbers(values) = batch.columns[0] else {
                panic!("numbers were requested")
            };
            outputs[0].extend(values.iter().map(|value| 2.0 * value));
            Ok(())
        })
    }

    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }
}

const FIRST: Twice = Twice([Request { column: 0, form: Form::Numbers }]);

fn annotated(data: &Input, name: &str) -> Result<Vec<u8>> {
    let folder = folder(&[]);
    let path = folder.path().join(name);
    annotate(data, &FIRST, Output::create(Some(&path), data.paths())?, 3)?;
    Ok(fs::read(path).unwrap())
}

fn as_csv(bytes: impl AsRef<[u8]>) -> String {
    String::from_utf8(annotated(&input(bytes, &parts_of(16)).unwrap(), "out.csv").unwrap()).unwrap()
}

#[test]
fn rows_keep_their_text_and_their_order() {
    let text = "x,note\r\n0.1,\"a,\"\"b\"\"\nc\"\r\n\r\nNA,=1+1\r\n1e2, 007 \r\n";
    assert_eq!(as_csv(text), "x,note,twice\n0.1,\"a,\"\"b\"\"\nc\",0.2\nNA,=1+1,\n1e2, 007 ,200\n");
    let rows = |row: fn(usize) -> String| (0..3000).map(row).collect::<String>();
    let expected = format!("x,twice\n{}", rows(|row| format!("{row},{}\n", 2 * row)));
    assert_eq!(as_csv(format!("x\n{}", rows(|row| format!("{row}\n")))), expected);
}

#[test]
fn other_dialects_become_plain_csv_with_the_same_meaning() {
    let text = b"Title\nx;cost;town\n1,5;1.200,50 \x80;K\xF6ln, Rhein\n2;3 \x80;5\" Weg\n";
    assert_eq!(
        as_csv(text),
        "x,cost,town,twice\n1.5,€1200.50,\"Köln, Rhein\",3\n2,€3,\"5\"\" Weg\",4\n"
    );
}

#[test]
fn a_clashing_name_loses_nothing() {
    assert_eq!(as_csv("x,twice\n1,old\n"), "x,twice,twice_2\n1,old,2\n");
}

#[test]
fn text_becomes_parquet_without_loss() {
    let text = "x,zip,id,day,flag,mixed\n1.5,00123,9007199254740993,15/03/2024,TRUE,1\n?,20500,2,,false,a\n";
    let bytes = annotated(&input(text, &parts_of(16)).unwrap(), "out.parquet").unwrap();
    let expected = "x,zip,id,day,flag,mixed,twice,twice_2\n1.5,00123,9007199254740993,2024-03-15,true,1,3,3\n,20500,2,,false,a,,\n";
    assert_eq!(as_csv(bytes), expected);
}

#[test]
fn a_late_code_keeps_a_column_of_decimals_as_text() {
    let decimals: String = (0..3000).map(|row| format!("1,{row}.5\n")).collect();
    for late in ["0.25", "00123", "12345678901234567891"] {
        let data = input(format!("x,code\n{decimals}1,{late}\n"), &parts_of(4096)).unwrap();
        let text = as_csv(annotated(&data, "out.parquet").unwrap());
        let codes = text.lines().skip(1).map(|line| line.split(',').nth(1).unwrap());
        assert!(codes.eq(decimals.lines().map(|line| &line[2..]).chain([late])), "{late}");
    }
}

#[test]
fn a_large_table_is_written_in_several_row_groups() {
    let folder = folder(&[]);
    let (path, rows) = (folder.path().join("out.parquet"), 1 << 16);
    // Square roots do not compress.
    let value = |row: usize| (row as f64).sqrt();
    let part = |part: usize| vec![(part * rows..(part + 1) * rows).map(value).collect(); 2];
    let output = Output::create(Some(&path), &[]).unwrap();
    write_parts(&["a".into(), "b".into()], |at| Ok((at < 60).then(|| part(at))), output, 3)
        .unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(fs::File::open(path).unwrap()).unwrap();
    assert!((2..=3).contains(&reader.metadata().num_row_groups()));
    let batches = reader.build().unwrap().map(|batch| batch.unwrap());
    let values =
        batches.flat_map(|of| of.column(1).as_primitive::<Float64Type>().values().to_vec());
    assert!(values.eq((0..60 * rows).map(value)));
}

#[test]
fn declared_gaps_become_nulls() {
    let options = ReadOptions { na: vec!["-99".into(), "none".into()], ..parts_of(16) };
    let data = input("x,age,town\n1,-99,none\n2,40.5,Ayr\n3,-99.0,Ely\n", &options).unwrap();
    let expected = "x,age,town,twice,twice_2\n1,,,2,2\n2,40.5,Ayr,4,4\n3,,Ely,6,6\n";
    assert_eq!(as_csv(annotated(&data, "out.parquet").unwrap()), expected);
}

#[test]
fn parquet_is_not_compressed_twice() {
    let data = input("x\n1\n", &parts_of(16)).unwrap();
    assert_eq!(annotated(&data, "out.parquet.gz").unwrap_err().kind, ErrorKind::Usage);
}

#[test]
fn every_type_survives_both_formats() {
    let (batch, mut expected) = crate::columnar::every_type();
    expected.extend(table(&["twice", "-6", "", "14"]));
    let data = input(crate::columnar::parquet(&batch, Default::default()), &ReadOptions::default())
        .unwrap();
    expected.iter_mut().for_each(|(_, values)| _ = values.remove(1));
    for name in ["out.parquet", "out.csv", "out.tsv.gz", "out.csv.zst"] {
        let mut found = read_text(annotated(&data, name).unwrap());
        // A row of text with nothing in it is not a row when it is read back.
        found
            .iter_mut()
            .filter(|(_, values)| values.len() == 3)
            .for_each(|(_, values)| _ = values.remove(1));
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn files_with_different_columns_lose_none() {
    let files = folder(&[("k=1/a.csv", b"x,a\n1,p\n"), ("k=2/b.csv", b"b,x\nq,2\n")]);
    let data = open(files.path()).unwrap();
    assert_eq!(annotated(&data, "out.csv").unwrap(), b"x,a,b,k,twice\n1,p,,1,2\n2,,q,2,4\n");
    assert_eq!(
        read_text(annotated(&data, "out.parquet").unwrap()),
        table(&["x|a|b|k|twice", "1|p||1|2", "2||q|2|4"])
    );
    assert_eq!(map_rows(&data, &FIRST, 2).unwrap(), [[2.0, 4.0]]);
}

#[test]
fn generated_parts_are_written_in_order() {
    let folder = folder(&[]);
    let names = ["-x".to_owned(), "a,b".to_owned()];
    let part =
        |part: usize| Ok((part < 2).then(|| vec![vec![part as f64, 0.1], vec![f64::NAN, 1e-7]]));
    for name in ["out.csv", "out.parquet"] {
        write_parts(&names, part, Output::create(Some(&folder.path().join(name)), &[]).unwrap(), 2)
            .unwrap();
    }
    let csv = fs::read_to_string(folder.path().join("out.csv")).unwrap();
    assert_eq!(csv, "'-x,\"a,b\"\n0,\n0.1,1e-7\n1,\n0.1,1e-7\n");
    let expected = table(&["-x|a,b", "0|", "0.1|0.0000001", "1|", "0.1|0.0000001"]);
    assert_eq!(read(&open(folder.path().join("out.parquet")).unwrap()).unwrap(), expected);
}

#[test]
fn a_failed_run_leaves_the_earlier_file_and_nothing_else() {
    let files = folder(&[("out.csv", b"earlier")]);
    let path = files.path().join("out.csv");
    let data = input(format!("x\n{}oops\n", "1\n".repeat(50_000)), &parts_of(1000)).unwrap();
    let output = Output::create(Some(&path), &[]).unwrap();
    assert_eq!(fs::read_dir(files.path()).unwrap().count(), 1);
    assert_says(annotate(&data, &FIRST, output, 2).unwrap_err(), &["line 50002"]);
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    Output::create(Some(&path), &[]).unwrap().write_whole("later").unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"later");
    assert_eq!(fs::read_dir(files.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn an_input_is_never_written_over_under_any_name() {
    let files = folder(&[("data.csv", b"x\n1\n")]);
    let path = |name: &str| files.path().join(name);
    std::os::unix::fs::symlink(path("data.csv"), path("soft.csv")).unwrap();
    fs::hard_link(path("data.csv"), path("hard.csv")).unwrap();
    let data = open(path("data.csv")).unwrap();
    for name in ["./data.csv", "soft.csv", "hard.csv"] {
        assert_says(
            Output::create(Some(&path(name)), data.paths()).err().unwrap(),
            &["also an input"],
        );
    }
}

#[cfg(unix)]
#[test]
fn permissions_are_those_of_the_earlier_file_or_the_usual_ones() {
    use std::os::unix::fs::PermissionsExt;
    let files = folder(&[("usual", b""), ("private", b"")]);
    let path = |name: &str| files.path().join(name);
    let mode = |name| path(name).metadata().unwrap().permissions().mode() & 0o777;
    fs::set_permissions(path("private"), fs::Permissions::from_mode(0o640)).unwrap();
    for name in ["private", "new"] {
        Output::create(Some(&path(name)), &[]).unwrap().write_whole("x").unwrap();
    }
    assert_eq!((mode("private"), mode("new")), (0o640, mode("usual")));
}

#[cfg(unix)]
#[test]
fn devices_are_written_in_place_and_a_closed_pipe_is_an_interruption() {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::FileTypeExt;
    let mut null = Output::create(Some("/dev/null".as_ref()), &[]).unwrap();
    null.write_all(b"x").unwrap();
    null.finish().unwrap();
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());

    let (reader, writer) = std::io::pipe().unwrap();
    let output =
        Output::create(Some(format!("/dev/fd/{}", writer.as_raw_fd()).as_ref()), &[]).unwrap();
    drop(reader);
    let error = annotate(&input("x\n1\n", &ReadOptions::default()).unwrap(), &FIRST, output, 1)
        .unwrap_err();
    assert_eq!(error.kind, ErrorKind::Interrupted);
}

#[test]
fn types_that_the_first_rows_suggest_give_way_to_later_ones() {
    for last in ["7,true,2.5,1", "7.5,maybe,007,1", "7,true,2.5,"] {
        let blanks = if last.ends_with(',') { "1,2,false,0.5,\n" } else { "1,2,false,0.5,3\n" };
        let text = format!("x,a,b,c,d\n{}2,{last}\n", blanks.repeat(300_000));
        let (data, folder) = (input(&text, &ReadOptions::default()).unwrap(), folder(&[]));
        let (path, mut tries) = (folder.path().join("out.parquet"), 0);
        Output::until_settled((Some(&path), &[]), &data, |output| {
            tries += 1;
            annotate(&data, &FIRST, output, 3)
        })
        .unwrap();
        assert_eq!(tries > 1, last.contains("maybe"), "{last}");
        assert!(fs::read(path).unwrap() == annotated(&data, "out.parquet").unwrap(), "{last}");
    }
}
