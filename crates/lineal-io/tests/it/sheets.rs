//! What a sheet shows besides plain values. `tests/data/make_sheets.py` writes the workbooks.

use lineal::Options;
use lineal::source::{Form, Request};
use lineal_io::{Input, ReadOptions};

use crate::common::*;

const KINDS: [&str; 3] = ["kinds.xlsx", "kinds.xls", "kinds.ods"];

fn sheet_with(book: &str, name: &str, options: ReadOptions) -> Input {
    let options = ReadOptions { sheet: Some(name.into()), ..options };
    lineal_io::open(&fixture(&format!("sheets/{book}")), &options).unwrap()
}

fn sheet(book: &str, name: &str) -> Input {
    sheet_with(book, name, ReadOptions::default())
}

#[track_caller]
fn assert_reads(books: &[&str], name: &str, rows: &[&str]) {
    for book in books {
        assert_eq!(read(&sheet(book, name)).unwrap(), table(rows), "{book}");
    }
}

#[test]
fn a_merged_cell_belongs_to_each_of_its_rows() {
    let rows = [
        "farm|year|wheat_area|wheat_tons|oats_area|oats_tons",
        "north|2023|1|2|3|4",
        "north|2024|5|6|7|8",
        "south|2024|9|||12",
        "|2025|13|14|15|16",
    ];
    assert_reads(&KINDS, "merged", &rows);
    assert_reads(&["merged.xlsb"], "only", &["g|y", "a|1", "a|2"]);
    assert_says(notes(&sheet(KINDS[0], "merged")), &["2 merged cells", "lines 2 to 3"]);
}

#[test]
fn a_merged_title_or_name_heads_no_second_header() {
    assert_reads(&KINDS, "title", &["x|y", "1|2", "3|4"]);
    assert_reads(&KINDS, "span", &["id|range|x3", "a|1|2", "b|3|4"]);
}

#[test]
fn the_indexes_of_pandas_are_read_back() {
    let books = ["pandas.xlsx", "pandas.ods"];
    let row = |y: usize| format!("{}|{}|{}|{y}", ["a", "b"][y / 4], 2023 + y / 2 % 2, 1 + y % 2);
    let rows: Vec<String> = ["g|year|half|y".into()].into_iter().chain((0..8).map(row)).collect();
    assert_reads(&books, "rows", &rows.iter().map(String::as_str).collect::<Vec<_>>());
    assert_reads(&books, "columns", &["g|p_min|p_max|q_min|q_max", "a|1|2|3|4", "b|5|6|7|8"]);
    assert_reads(&books, "unnamed", &["p_min|p_max|q_min|q_max", "1|2|3|4", "5|6|7|8"]);
    let both = ["g|half|y_2023|y_2024", "a|1|0|2", "a|2|1|3", "b|1|4|6", "b|2|5|7"];
    assert_reads(&books, "both", &both);
}

#[test]
fn a_decimal_comma_is_for_text_alone() {
    for book in KINDS {
        let options = ReadOptions { decimal: Some(','), ..ReadOptions::default() };
        let expected = table(&["real|typed", "1.234|1.5", "2.5|2.25", "-1000|1000.5"]);
        assert_eq!(read(&sheet_with(book, "decimals", options)).unwrap(), expected, "{book}");
    }
}

#[test]
fn text_that_spells_a_number_keeps_its_spelling() {
    for book in KINDS {
        let labels = [Request { column: 0, form: Form::Labels }];
        let (columns, _) = scan(&sheet(book, "codes"), &labels, 1).unwrap();
        assert_eq!(columns[0].1, ["1.1", "1.10", "", "a \"b\", c"], "{book}");
    }
}

#[test]
fn hidden_rows_are_read_with_a_note() {
    assert_reads(&KINDS, "hidden", &["x", "1", "2", "3", "4"]);
    for book in KINDS {
        assert_says(notes(&sheet(book, "hidden")), &["2 hidden rows"]);
        assert!(!notes(&sheet(book, "title")).contains("hidden"));
    }
}

#[test]
fn formulas_without_results_are_named_as_the_cause() {
    for book in KINDS.into_iter().chain(["zeros.xlsx"]) {
        let data = sheet(book, "formulas");
        let error = lineal::fit("y ~ x", &data, &Options::default()).unwrap_err();
        assert_says(error, &["3 formulas", "open and save"]);
        assert_eq!(lineal::fit("x ~ 1", &data, &Options::default()).unwrap().n, 3);
    }
    assert_reads(&["zeros.xlsx"], "computed", &["y", "0", "2"]);
}

#[test]
fn per_cent_stays_a_fraction() {
    assert_reads(&KINDS, "percent", &["x|rate", "1|0.05", "2|0.125"]);
}

#[test]
fn times_and_durations_are_seconds() {
    assert_reads(&KINDS, "times", &["start|length", "30600|129600", "1.5|300"]);
}

#[test]
fn dates_before_the_epoch_are_dates() {
    let days = ["day", "1850-03-01", "1899-06-30", "1900-02-01", "1950-01-02"];
    assert_reads(&["kinds.xlsx", "1904.xlsx", "kinds.ods"], "old", &days);
}

#[test]
fn a_stray_cell_in_the_far_corner_is_refused() {
    assert_says(open(fixture("sheets/corner.xls")).err().unwrap(), &["limit", "stray cell"]);
}
