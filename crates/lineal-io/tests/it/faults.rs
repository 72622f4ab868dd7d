//! Bad files get an error that says where, what, and what next.

use std::fs;

use lineal::ErrorKind;
use lineal_io::ReadOptions;

use crate::common::*;

fn rows(count: usize) -> String {
    (0..count).map(|row| format!("{row}.5,{}\n", row % 7)).collect()
}

#[test]
fn empty_binary_and_other_files() {
    for empty in ["", "\n\r\n", "\u{FEFF}", ",,\n"] {
        assert_says(refusal(empty), &["data.csv", "empty"]);
    }
    assert_says(
        refusal((0..5000_u32).map(|at| (at * 37 % 251) as u8).collect::<Vec<_>>()),
        &["binary"],
    );
    assert_says(refusal("[{\"x\": 1}]"), &["JSON"]);
    assert_says(refusal("<!DOCTYPE html><p>Not found"), &["HTML"]);
}

#[test]
fn a_missing_file_or_sample() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("prices.csv"), "x\n1\n").unwrap();
    let error = open(folder.path().join("prizes.csv")).err().unwrap();
    assert_eq!(error.kind, ErrorKind::Io);
    assert_says(error, &["prizes.csv: no such file", "prices.csv"]);
    assert_says(open("sample:house").err().unwrap(), &["`houses`"]);
}

#[test]
fn a_fault_is_reported_on_its_line_wherever_it_is() {
    let faults = [
        ("oops,1\n", "`x` holds \"oops\""),
        ("1.5\n", "1 field, but the header has 2"),
        ("1.5,2,3\n", "3 fields, but the header has 2"),
        ("\"1.5,2\n", "never closed"),
    ];
    for (fault, problem) in faults {
        for before in [0, 3, 5000] {
            for options in [ReadOptions::default(), parts_of(100)] {
                let text = format!("x,y\n{}{fault}{}", rows(before), rows(300));
                let place = format!("data.csv, line {}:", before + 2);
                assert_says(read_with(&text, &options).unwrap_err(), &[&place, problem]);
                assert_says(read_with(gzip(&text), &options).unwrap_err(), &[&place, problem]);
            }
        }
    }
}

#[test]
fn a_ragged_row_in_a_short_file() {
    assert_says(refusal("x,y,z\n1,2\n3,4,5\n"), &["line 2", "2 fields"]);
    assert_says(refusal("x,y\n1,2\n3,4,5\n"), &["line 3", "3 fields"]);
    assert_says(refusal("x,y\n1,2,3\n4,5\n"), &["line 2", "3 fields"]);
    assert_says(refusal("x,y,z\n1,2\n3,4\n5,6\n"), &["line 2", "2 fields"]);
    assert_says(refusal("x,y\n1\n2\n"), &["line 2", "1 field"]);
}

#[test]
fn an_open_quote_never_swallows_rows() {
    assert_says(refusal("g,y\na,1\n\"b,2\nc,3\n\"d\",4\n"), &["line 3", "never closed"]);
    assert_says(refusal("\"g,y\na,1\n"), &["line 1", "never closed"]);
}

#[test]
fn damaged_compression() {
    let text = format!("x,y\n{}", rows(50_000));
    for (format, bytes) in
        [("gzip", gzip(&text)), ("zstd", zstd::encode_all(text.as_bytes(), 0).unwrap())]
    {
        for kept in [20, bytes.len() / 2, bytes.len() - 1] {
            assert_says(refusal(&bytes[..kept]), &["data.csv", format, "cut short"]);
        }
    }
}

#[test]
fn limits() {
    let long = "a".repeat(17 << 20);
    assert_says(refusal(format!("x,g\n{}1,{long}\n", rows(100))), &["line 102", "16 MiB"]);
    assert_says(
        refusal(format!("x,g\n{}1,\"{}", rows(100), rows(2_000_000))),
        &["line 102", "16 MiB"],
    );
    assert_says(refusal(long), &["line 1", "16 MiB"]);
    assert_says(refusal(format!("{}\n", "1,".repeat(200_000))), &["100,000 columns"]);
}

#[test]
fn a_file_that_changes_between_passes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.csv");
    fs::write(&path, "x,y\n1,2\n").unwrap();
    let data = open(&path).unwrap();
    read(&data).unwrap();
    fs::write(&path, "x,y\n1,2\n3,4\n").unwrap();
    assert_says(read(&data).unwrap_err(), &["log.csv", "changed"]);
}

#[test]
fn bad_options_are_usage_errors() {
    let changes: [fn(&mut ReadOptions); 5] = [
        |options| options.separator = Some("ab".into()),
        |options| options.decimal = Some(';'),
        |options| options.encoding = Some("klingon".into()),
        |options| options.sheet = Some("1".into()),
        |options| options.text = vec!["z".into()],
    ];
    for change in changes {
        let mut options = ReadOptions::default();
        change(&mut options);
        assert_eq!(read_with("x,y\n1,2\n", &options).unwrap_err().kind, ErrorKind::Usage);
    }
}
