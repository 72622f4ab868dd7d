//! Numbers, gaps, dates and truth values.

use lineal::Source;
use lineal::source::{Form, Kind, Request, until_settled};
use lineal_io::{DateOrder, ReadOptions};

use crate::common::*;

/// A file whose column `v` holds `cells`.
fn file(separator: char, cells: &[&str]) -> String {
    let rows = cells.iter().map(|cell| match cell.contains(separator) {
        true => format!("k{separator}\"{cell}\"\n"),
        false => format!("k{separator}{cell}\n"),
    });
    format!("key{separator}v\n{}", rows.collect::<String>())
}

fn in_form(text: &str, form: Form, options: &ReadOptions) -> lineal::Result<Vec<String>> {
    let data = input(text, options)?;
    let read = || {
        data.field(1)?;
        Ok(scan(&data, &[Request { column: 1, form }], 2)?.0.remove(0).1)
    };
    until_settled(|| data.revisions(), read)
}

#[track_caller]
fn values(separator: char, cells: &[&str]) -> Vec<String> {
    read_text(file(separator, cells)).remove(1).1
}

#[test]
fn thousands() {
    let expected = ["1234567.5", "-1234", "12"];
    assert_eq!(values(',', &["1,234,567.5", "-1,234", "12"]), expected);
    assert_eq!(values(',', &["12,34,567.5", "-1,234", "12"]), expected);
    assert_eq!(values(';', &["1.234.567,5", "-1.234", "12"]), expected);
    assert_eq!(values(';', &["1 234 567,5", "-1\u{A0}234", "12"]), expected);
    assert_eq!(values(';', &["1'234'567.5", "-1’234", "12"]), expected);
    assert_eq!(values(',', &["1,656", "896"]), ["1656", "896"]);
}

#[test]
fn signs_and_units() {
    assert_eq!(
        values(',', &["\u{2212}1.5", "(2)", "3-", "+4", " 5 ", "1E3", ".5"]),
        ["-1.5", "-2", "-3", "4", "5", "1000", "0.5"]
    );
    assert_eq!(
        values(',', &["$1,200.50", "-$3", "$-4", "($5)", "0", ""]),
        ["1200.5", "-3", "-4", "-5", "0", ""]
    );
    assert_eq!(values(';', &["1,5 €", "-2 €"]), ["1.5", "-2"]);
    assert_eq!(values(',', &["12.5%", "-3 %"]), ["12.5", "-3"]);
    assert_eq!(values(',', &["inf", "-Infinity", "1"]), ["inf", "-inf", "1"]);
}

#[test]
fn a_column_keeps_to_one_convention() {
    assert_says(refusal(file(',', &["12%", "13%", "0.5"])), &["line 4", "\"0.5\"", "with %"]);
    assert_says(refusal(file(',', &["$1", "$2", "€3"])), &["line 4", "€3"]);
    assert_says(refusal(file(';', &["1,5", "2,5", "3.5"])), &["line 4", "decimal mark"]);
    assert_says(refusal(file(',', &["1.5", "2.5", "3,5"])), &["line 4", "decimal mark"]);
}

#[test]
fn an_ambiguous_mark_is_refused_unless_something_settles_it() {
    for (separator, cell) in [(';', "1.234"), (';', "1,234"), ('\t', "1,234")] {
        assert_says(refusal(file(separator, &["7", cell])), &["line 3", cell, "--decimal"]);
    }
    assert_eq!(values('\t', &["1.234"]), ["1.234"]);
    assert_eq!(read_text("a;b\n1,5;1.234\n"), table(&["a|b", "1.5|1234"]));
    assert_eq!(read_text("a;b\n1.5;1.234\n"), table(&["a|b", "1.5|1.234"]));
}

#[test]
fn what_the_first_rows_leave_open_is_settled_further_on() {
    let late = |separator, filler, last: &[&str]| {
        let cells = [&vec![filler; 3000], last].concat();
        let values = in_form(&file(separator, &cells), Form::Labels, &parts_of(1000))?;
        Ok::<_, lineal::Error>([values[0].clone(), values[values.len() - 1].clone()])
    };
    assert_eq!(late(';', "1.234", &["2,5"]).unwrap(), ["1234", "2.5"]);
    assert_eq!(late(';', "1.234", &["2.5"]).unwrap(), ["1.234", "2.5"]);
    assert_eq!(late(';', "7", &["1,234", "2,5"]).unwrap(), ["7", "2.5"]);
    assert_says(late(';', "7", &["1,234"]).unwrap_err(), &["line 3002", "--decimal"]);
    assert_eq!(late(',', "01/02/2024", &["13/02/2024"]).unwrap(), ["2024-02-01", "2024-02-13"]);
    assert_eq!(late(',', "01/02/2024", &["02/13/2024"]).unwrap(), ["2024-01-02", "2024-02-13"]);
}

#[test]
fn a_column_blank_for_a_million_rows_is_typed_rightly() {
    let text = format!("y,n,t,d,none\n{}1,2.5,a,2024-03-01,\n", "1,,,,\n".repeat(1_000_000));
    let data = input(text, &ReadOptions::default()).unwrap();
    let kinds: Vec<Kind> = (1..5).map(|column| data.field(column).unwrap().kind).collect();
    assert_eq!(kinds, [Kind::Number, Kind::Text, Kind::Date, Kind::Number]);
}

#[test]
fn markers_of_gaps_are_counted_once_however_many_passes() {
    let markers = ["", "NA", "na", "NaN", "n/a", "NULL", ".", "?", "?", "#DIV/0!", "#N/A"];
    let data = input(file(',', &[&["1.5"], &markers[..]].concat()), &parts_of(10)).unwrap();
    for _ in 0..2 {
        assert_eq!(read(&data).unwrap()[1].1[1..], vec![""; markers.len()]);
    }
    assert_says(notes(&data), &["\"?\" in 2 rows of `v`", "\"#DIV/0!\" in 1 row"]);
}

#[test]
fn in_text_only_blank_and_na_are_gaps() {
    assert_eq!(
        values(',', &["None", "NA", "", "null", "Na", "?", "tile"]),
        ["None", "", "", "null", "Na", "?", "tile"]
    );
}

#[test]
fn more_gaps_can_be_declared() {
    let options =
        ReadOptions { na: vec!["-999".into(), "unknown".into()], ..ReadOptions::default() };
    let text = "g,x\na,1\nunknown,-999\nb,-999.0\nc,unknown\n";
    assert_eq!(read_with(text, &options).unwrap(), table(&["g|x", "a|1", "|", "b|", "c|"]));
}

#[test]
fn a_word_among_numbers_is_never_a_category() {
    assert_says(refusal(file(',', &["oops", "1", "2"])), &["line 2", "`v`", "\"oops\"", "--na"]);
    assert_says(refusal(file(',', &["1", "None", "2"])), &["line 3", "None"]);
    assert_says(refusal(",x,y\n0,oops,2\n1,3,4\n2,5,6\n"), &["line 2", "oops"]);
    let mostly = [vec!["unknown"; 2000], vec!["1", "2", "3"]].concat();
    assert_says(refusal(file(',', &mostly)), &["line 2", "unknown"]);
    assert_eq!(values(',', &["low", "high", "mid", "0"]), ["low", "high", "mid", "0"]);
}

#[test]
fn measurements_with_a_unit_are_not_taken_for_categories() {
    let cells: Vec<String> = (0..30).map(|weight| format!("{weight}.5 kg")).collect();
    let cells: Vec<&str> = cells.iter().map(String::as_str).collect();
    assert_says(refusal(file(',', &cells)), &["\"0.5 kg\"", "--text"]);
    assert_eq!(values(',', &["36 months", "60 months"]), ["36 months", "60 months"]);
}

#[test]
fn numbers_as_labels() {
    let cells = ["1", "1.0", "1e0", "2.50", "9007199254740993", "?", "3+"];
    let labels = in_form(&file(',', &cells), Form::Labels, &ReadOptions::default()).unwrap();
    assert_eq!(labels, ["1", "1", "1", "2.5", "9007199254740993", "", "3+"]);
}

#[test]
fn truth_in_any_case() {
    let text = file(',', &["TRUE", "false", "True", "NA"]);
    assert_eq!(read_text(&text)[1].1, ["true", "false", "true", ""]);
    assert_eq!(
        in_form(&text, Form::Numbers, &ReadOptions::default()).unwrap(),
        ["1", "0", "1", ""]
    );
}

#[test]
fn dates() {
    // as.numeric(as.Date("2024-03-15")) is 19797 in R.
    let spellings = [
        "2024-03-15",
        "2024/3/15",
        "2024.03.15",
        "15/03/2024",
        "3/15/2024",
        "15.03.2024",
        "15-03-2024",
        "3/15/24",
        "15 Mar 2024",
        "15-MAR-24",
        "March 15, 2024",
        "15. March 2024",
        "15mar2024",
    ];
    for spelling in spellings {
        let text = file(',', &[spelling]);
        assert_eq!(
            in_form(&text, Form::Numbers, &ReadOptions::default()).unwrap(),
            ["19797"],
            "{spelling}"
        );
        assert_eq!(read_text(text)[1].1, ["2024-03-15"]);
    }
    let impossible = file(',', &["2024-03-01", "2024-03-02", "2024-02-30"]);
    let error = in_form(&impossible, Form::Numbers, &ReadOptions::default()).unwrap_err();
    assert_says(error, &["line 4", "among dates"]);
}

#[test]
fn date_times() {
    // as.numeric(as.POSIXct("2024-03-15 14:30:00", tz = "UTC")) is 1710513000 in R.
    let spellings = [
        "2024-03-15T14:30:00",
        "2024-03-15 14:30",
        "2024-03-15T14:30:00.000Z",
        "2024-03-15 14:30:00 UTC",
        "2024-03-15T20:00:00+05:30",
        "2024-03-15 09:30:00 -0500",
        "2024-03-15 15:30:00+01",
        "3/15/2024 2:30 PM",
    ];
    for spelling in spellings {
        let text = file(',', &[spelling]);
        assert_eq!(
            in_form(&text, Form::Numbers, &ReadOptions::default()).unwrap(),
            ["1710513000"],
            "{spelling}"
        );
        assert_eq!(read_text(text)[1].1, ["2024-03-15T14:30:00"]);
    }
}

#[test]
fn day_and_month_are_never_guessed() {
    let text = file(',', &["01/01/2024", "01/02/2024"]);
    assert_says(refusal(&text), &["line 3", "01/02/2024", "--dates"]);
    let options = ReadOptions { dates: Some(DateOrder::Mdy), ..ReadOptions::default() };
    assert_eq!(read_with(text, &options).unwrap()[1].1, ["2024-01-01", "2024-01-02"]);
    assert_says(refusal(file(',', &["24-03-15"])), &["--dates"]);
}
