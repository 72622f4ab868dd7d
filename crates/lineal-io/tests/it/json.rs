//! JSON Lines.

use lineal::Source;
use lineal::source::{Form, Kind};
use lineal_io::ReadOptions;

use crate::common::*;
use crate::types::column;

/// A thousand ordinary lines, and then `last`.
fn ending_in(last: &str) -> String {
    (0..1000).map(|row| format!("{{\"x\": {row}}}\n")).chain([last.to_owned()]).collect()
}

#[test]
fn values_are_read_as_in_delimited_text() {
    let json = "\u{FEFF}{\"x\": 1, \"ok\": true, \"day\": \"2024-03-15\", \"town\": \"NA\"}\r\n\r\n\
                {\"town\": \"K\\u00f6ln\", \"x\": NaN, \"day\": \"\", \"at\": \"2024-03-15T14:30:00+01:00\"}\n\
                {\"x\": \"2.5\", \"ok\": false, \"day\": null, \"at\": \"2024-03-16\", \"town\": \"007\"}";
    let expected = table(&[
        "x|ok|day|town|at",
        "1|true|2024-03-15|NA|",
        "|||Köln|2024-03-15T13:30:00",
        "2.5|false||007|2024-03-16T00:00:00",
    ]);
    for bytes in [json.into(), gzip(json), zstd::bulk::compress(json.as_bytes(), 0).unwrap()] {
        for options in [ReadOptions::default(), parts_of(1), parts_of(100)] {
            assert_eq!(read_with(&bytes, &options).unwrap(), expected);
        }
    }
    let data = input(json, &ReadOptions::default()).unwrap();
    let kinds = [Kind::Number, Kind::Boolean, Kind::Date, Kind::Text, Kind::DateTime];
    assert_eq!([0, 1, 2, 3, 4].map(|column| data.field(column).unwrap().kind), kinds);
}

#[test]
fn late_evidence_counts_however_the_file_is_cut() {
    for options in [ReadOptions::default(), parts_of(64)] {
        let found = read_with(ending_in(r#"{"x": 0.5, "new": "a"}"#), &options).unwrap();
        assert_eq!([&found[0].1[999], &found[0].1[1000]], ["999", "0.5"]);
        assert_eq!([&found[1].0, &found[1].1[999], &found[1].1[1000]], ["new", "", "a"]);

        let late_word = ending_in("\n{\"x\": \"many\"}");
        let error = read_with(&late_word, &options).unwrap_err();
        assert_says(error, &["line 1002", "`x`", "--na \"many\"", "--text \"x\""]);
        let gap = ReadOptions { na: vec!["many".into()], ..options.clone() };
        assert_eq!(read_with(&late_word, &gap).unwrap()[0].1[999..], ["999", ""]);
        let text = ReadOptions { text: vec!["x".into()], ..options };
        assert_eq!(read_with(&late_word, &text).unwrap()[0].1[999..], ["999", "many"]);
    }
    let days = "{\"d\": \"2024-02-28\"}\n{\"d\": \"2024-02-29\"}\n{\"d\": \"2024-02-30\"}";
    assert_says(refusal(days), &["line 3", "2024-02-30"]);
}

#[test]
fn long_ids_and_close_times_keep_their_digits() {
    for pair in [
        ["9007199254740993", "9007199254740992"],
        ["18446744073709551615", "-18446744073709551614"],
        ["340282366920938463463374607431768211455", "340282366920938463463374607431768211454"],
        ["\"2024-03-01T12:00:00.000000020\"", "\"2024-03-01T12:00:00.000000040\""],
    ] {
        let json = pair.map(|id| format!("{{\"id\": {id}}}\n")).concat();
        let labels = column(&input(json, &parts_of(1)).unwrap(), "id", Form::Labels).unwrap();
        assert_eq!(labels, pair.map(|id| id.trim_matches('"')));
    }
}

#[test]
fn nested_values_are_refused_only_if_they_are_used() {
    let deep = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    let json = format!(
        "{{\"x\": 1, \"tags\": null}}\n{{\"tags\": {{\"a\": [1, \"b\"], \"c\": {deep}}}, \"x\": 2}}"
    );
    let data = input(json, &ReadOptions::default()).unwrap();
    assert_eq!(column(&data, "x", Form::Numbers).unwrap(), ["1", "2"]);
    assert_says(data.field(1).unwrap_err(), &["line 2", r#"{"a":[1,"b"],"c":[["#, "flatten"]);
}

#[test]
fn a_line_that_is_not_one_object_is_named() {
    let lines: [&[u8]; 7] = [
        b"{\"x\": 1",
        b"{\"x\": oops}",
        b"[1]",
        b"7",
        b"{} {}",
        b"{\"x\": \"\xff\"}",
        b"{\n\"x\": 1}",
    ];
    for line in lines {
        for options in [ReadOptions::default(), parts_of(64)] {
            let error = read_with([ending_in("").as_bytes(), line].concat(), &options).unwrap_err();
            assert_says(error, &["line 1001", "JSON"]);
        }
    }
    assert_says(refusal(r#"{"x": {"0": 1, "1": 2}}"#), &["no table", "lines=True"]);
    assert_says(refusal("[{\"x\": 1}]"), &["JSON"]);
}

#[test]
fn rows_are_located_by_line() {
    let data = input(gzip(ending_in("\n\n{\"x\": 1}")), &parts_of(64)).unwrap();
    let (_, rows) = scan(&data, &[], 2).unwrap();
    assert_eq!([500, 1000].map(|row| data.locate(rows[row]).line), [Some(501), Some(1003)]);
}

#[test]
fn limits_are_refused() {
    let long = format!("{{\"x\": \"{}\"}}", "a".repeat(16 << 20));
    assert_says(refusal(ending_in(&long)), &["line 1001", "16 MiB"]);
    let keys: String = (0..=10_000).map(|key| format!("{{\"k{key}\": 1}}\n")).collect();
    assert_says(refusal(keys), &["10,000 keys"]);
}
