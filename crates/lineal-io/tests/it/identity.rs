//! A label keeps its identity, and a gap is a gap in every column.

use lineal::source::{Form, Request, until_settled};
use lineal::{Options, Source};
use lineal_io::ReadOptions;

use crate::common::*;
use crate::many_files::folder;

fn labels(source: &dyn Source, column: usize) -> Vec<String> {
    let read = || Ok(scan(source, &[Request { column, form: Form::Labels }], 2)?.0.remove(0).1);
    until_settled(|| source.revisions(), read).unwrap()
}

fn first_labels(text: &str) -> Vec<String> {
    labels(&input(text, &ReadOptions::default()).unwrap(), 0)
}

fn with_na(marker: &str) -> ReadOptions {
    ReadOptions { na: vec![marker.into()], ..Default::default() }
}

/// How many rows meet a condition.
fn count_where(text: &str, condition: &str) -> u64 {
    let options = Options { r#where: Some(condition.into()), ..Default::default() };
    lineal::fit("y ~ 1", &input(text, &Default::default()).unwrap(), &options).unwrap().n
}

#[test]
fn quotes_make_a_number_a_code_unless_every_field_has_them() {
    assert_eq!(first_labels("c,y\n\"7.10\",1\n\"7.1\",2\n\"1E2\",3\n"), ["7.10", "7.1", "1E2"]);
    assert_eq!(first_labels("c,y\n\"7.10\",\"1\"\n\"7.1\",\"2\"\n"), ["7.1", "7.1"]);
    assert_eq!(first_labels("c,y\n\"1,200\",1\n1200,2\n"), ["1200", "1200"]);
    let late = format!("c,y\n{}\"7.1\",2\n", "\"7.10\",\"1\"\n".repeat(900));
    assert_eq!(first_labels(&late)[899..], ["7.10", "7.1"]);
    assert_eq!(count_where("c,y\n\"7.10\",1\n\"7.1\",2\n\"7.10\",4\n", "c == \"7.10\""), 2);
}

#[test]
fn long_ids_and_close_times_stay_apart() {
    let ids = ["9007199254740992", "9007199254740993", "1234567890123456789.5"];
    assert_eq!(first_labels(&format!("id\n{}.0\n{}\n{}0\n", ids[0], ids[1], ids[2])), ids);
    let times = ["2024-03-01T12:00:00", "2024-03-01T12:00:00.000000020"];
    assert_eq!(first_labels(&format!("t\n{}\n", times.join("\n"))), times);
}

#[test]
fn conditions_tell_long_ids_and_close_times_apart() {
    let row = |at: u64| {
        format!("{},2024-03-01 12:00:00.{:09},{at}\n", 1234567890123456780 + at / 2, at / 2 * 20)
    };
    let text = format!("id,t,y\n{}", (0..20).map(row).collect::<String>());
    for (condition, count) in [
        ("id == 1234567890123456783", 2),
        ("id != 1234567890123456783", 18),
        ("id > 1234567890123456783", 12),
        ("1234567890123456783 >= id", 8),
        ("id == \"1234567890123456789\"", 2),
        ("t == \"2024-03-01 12:00:00\"", 2),
        ("t > \"2024-03-01 12:00:00\"", 18),
        ("t == \"2024-03-01T12:00:00.000000040\"", 2),
        ("t < \"2024-03-01T13:00:00.00000007+01:00\"", 8),
    ] {
        assert_eq!(count_where(&text, condition), count, "{condition}");
    }
}

#[test]
fn na_is_a_label_where_quotes_or_an_option_say_so() {
    assert_eq!(first_labels("g,y\n\"NA\",1\nNA,2\n\"EU\",3\n"), ["NA", "", "EU"]);
    assert_eq!(first_labels("g,y\n\"NA\",\"1\"\n\"EU\",\"3\"\n"), ["", "EU"]);
    // Here the writer quotes its gaps among numbers too.
    assert_eq!(first_labels("g,y\n\"NA\",1\n\"EU\",\"NA\"\n\"AS\",3\n"), ["", "EU", "AS"]);
    let text = "g,y\nNA,1\nEU,NA\nAS,3\n";
    let data = input(text, &ReadOptions::default()).unwrap();
    assert_eq!(read(&data).unwrap(), table(&["g|y", "|1", "EU|", "AS|3"]));
    assert_says(notes(&data), &["--na ''", "`g`"]);
    assert_eq!(read_with(text, &with_na("")).unwrap(), table(&["g|y", "NA|1", "EU|", "AS|3"]));
}

#[test]
fn each_file_says_what_its_quotes_mean() {
    let files =
        folder(&[("a.csv", b"g,y\n\"NA\",\"1\"\n\"EU\",\"2\"\n"), ("b.csv", b"g,y\n\"NA\",3\n")]);
    assert_eq!(labels(&open(files.path()).unwrap(), 0), ["", "EU", "NA"]);
}

#[test]
fn a_partition_is_read_as_its_name_says() {
    let values = |first: &str, second: &str| {
        let names = [first, second].map(|value| format!("k={value}/a.csv"));
        let files = folder(&[(&names[0], b"x\n1\n"), (&names[1], b"x\n2\n")]);
        let data = open(files.path()).unwrap();
        (data.field(1).unwrap().kind.plural(), labels(&data, 1).join("|"))
    };
    assert_eq!(values("EU", "NA"), ("text", "EU|NA".into()));
    assert_eq!(values("2024", "NULL"), ("numbers", "2024|".into()));
    assert_eq!(values("1.1", "1.10"), ("numbers", "1.1|1.10".into()));
    assert_eq!(values("2024-01", "2024-03"), ("dates", "2024-01|2024-03".into()));
    let times = "2024-01-01T10:00:00|2024-01-01T11:30:00".to_owned();
    assert_eq!(
        values("2024-01-01 10%3A00%3A00", "2024-01-01 11%3A30%3A00"),
        ("dates with times", times)
    );
}

#[test]
fn a_marker_among_numbers_is_one_among_text_too() {
    let rows = "b,1\nc,2\n".repeat(400);
    for marker in ["?", "N/A", ".", "null"] {
        for text in [
            format!("g,x\n{marker},1\n{rows}b,{marker}\n"),
            format!("g,x\nb,{marker}\n{rows}{marker},1\n"),
        ] {
            assert_eq!(first_labels(&text).iter().filter(|label| label.is_empty()).count(), 1);
        }
        assert_eq!(first_labels(&format!("g,x\n{marker},1\n{rows}"))[0], marker);
    }
    assert_eq!(first_labels("g,x\nNa,NA\nK,1\n#N/A,2\n"), ["Na", "K", ""]);
}

#[test]
fn a_declared_code_is_honoured_above_or_below_the_table() {
    let rows = format!("x,y\n{}3,-999.0\n", "1,2\n".repeat(600));
    for text in [
        format!("# missing_value = -999\n{rows}"),
        format!("No data: -999, or -99.99\n\n{rows}"),
        format!("{rows}\nNote: -999 means missing\n"),
    ] {
        assert_eq!(read_text(text)[1].1[600], "");
    }
    assert_eq!(read_text(format!("Rows with missing values: 2\n{rows}"))[1].1[0], "2");
}

#[test]
fn a_number_beside_the_word_missing_is_never_dropped_unasked() {
    let rows = "age,income\n99,-99\n-99,99\n";
    assert_eq!(read_text(format!("# longitude -99, no missing data\n{rows}"))[0].1, ["99", "-99"]);
    for line in ["Missing coded as 99", "Income: missing = -99", "N = 99 without missing cases"] {
        assert_says(refusal(format!("{line}\n\n{rows}")), &["line 1", "--na ''"]);
    }
    for lines in ["# NA = -99", "# Missing values are shown as\n# -99"] {
        assert_eq!(read_text(format!("{lines}\n{rows}"))[0].1, ["99", ""]);
    }
}

#[test]
fn a_code_that_may_be_declared_is_asked_about() {
    let text = "Missing values are coded as 0\nx,y\n1,2\n3,0\n";
    assert_says(refusal(text), &["line 4", "line 1", "--na 0", "--na ''"]);
    assert_eq!(read_with(text, &with_na("0")).unwrap()[1].1, ["2", ""]);
    assert_eq!(read_with(text, &with_na("")).unwrap()[1].1, ["2", "0"]);
}
