//! xlsx, xls and ods.

use std::io::{Cursor, Write};

use lineal::Source;
use lineal_io::ReadOptions;

use crate::common::*;

const NAMES: [&str; 3] = ["houses.xlsx", "houses.xls", "houses.ods"];

#[test]
fn the_first_sheet_with_a_table_is_read() {
    let expected = table(&[
        "town|area|sold|new",
        "Málaga|1.234|2024-03-01|true",
        "Lyon, 2e||2024-02-03|false",
        "Köln|120|2024-01-02|true",
    ]);
    for name in NAMES {
        let data = open(fixture(name)).unwrap();
        assert_eq!(read(&data).unwrap(), expected, "{name}");
        assert_says(notes(&data), &["sheet `Houses`", "--sheet", "`Other`"]);
        assert_says(data.locate(scan(&data, &[], 1).unwrap().1[1]), &[name, "Houses, line 5"]);
    }
}

#[test]
fn a_sheet_is_chosen_by_name_or_number() {
    for name in NAMES {
        let sheet = |sheet: &str| {
            lineal_io::open(
                &fixture(name),
                &ReadOptions { sheet: Some(sheet.into()), ..ReadOptions::default() },
            )
        };
        for wanted in ["other", "3"] {
            assert_eq!(read(&sheet(wanted).unwrap()).unwrap(), table(&["x", "1", "2"]));
        }
        assert_says(sheet("Flats").err().unwrap(), &["`Flats`", "`Notes`, `Houses` and `Other`"]);
    }
}

#[test]
fn a_workbook_cut_short_is_an_error() {
    for name in NAMES {
        let bytes = std::fs::read(fixture(name)).unwrap();
        assert_says(refusal(&bytes[..bytes.len() / 2]), &["workbook", "cut short"]);
    }
}

/// A fixture with one of its files rewritten.
fn with_file(fixture_name: &str, name: &str, content: impl FnOnce(&mut dyn Write)) -> Vec<u8> {
    let mut old =
        zip::ZipArchive::new(std::fs::File::open(fixture(fixture_name)).unwrap()).unwrap();
    let mut new = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let replaced = old.index_for_name(name);
    for index in (0..old.len()).filter(|&index| Some(index) != replaced) {
        new.raw_copy_file(old.by_index(index).unwrap()).unwrap();
    }
    new.start_file(name, zip::write::SimpleFileOptions::default().compression_level(Some(1)))
        .unwrap();
    content(&mut new);
    new.finish().unwrap().into_inner()
}

fn xlsx(rows: &str) -> Vec<u8> {
    with_file("houses.xlsx", "xl/worksheets/sheet1.xml", |out| {
        write!(out, "<worksheet><sheetData>{rows}</sheetData></worksheet>").unwrap();
    })
}

#[test]
fn error_cells_are_gaps_and_numbers_may_be_stored_as_text() {
    let text = |text: &str| format!("<row><c t=\"inlineStr\"><is><t>{text}</t></is></c></row>");
    let rows =
        [text("x"), text("2.5"), "<row><c t=\"e\"><v>#DIV/0!</v></c></row>".into(), text("4")];
    assert_eq!(read_text(xlsx(&rows.concat())), table(&["x", "2.5", "", "4"]));
}

#[test]
fn workbooks_that_expand_without_bound_are_refused() {
    let corners =
        (1..100_000).map(|row| format!("<row r=\"{row}\"><c r=\"XFD{row}\"><v>1</v></c></row>"));
    assert_says(refusal(xlsx(&corners.collect::<String>())), &["limit", "CSV"]);

    let repeated = with_file("houses.ods", "content.xml", |out| {
        let row = "<table:table-row table:number-rows-repeated=\"9000\">";
        let cell = "<table:table-cell table:number-columns-repeated=\"9000\" office:value=\"1\"/>";
        write!(out, "<table:table>{row}{cell}</table:table-row></table:table>").unwrap();
    });
    assert_says(refusal(repeated), &["limit", "cells"]);

    let long = with_file("houses.xlsx", "xl/sharedStrings.xml", |out| {
        (0..17).for_each(|_| out.write_all(&[b'a'; 1 << 20]).unwrap());
    });
    assert_says(refusal(long), &["limit", "MiB"]);
}

#[test]
fn iso_durations_are_seconds_if_they_have_a_fixed_length() {
    let read_time = |time: &str| {
        let cell = r#"<table:table-cell office:value-type="#;
        let content = format!(
            r#"<office:spreadsheet><table:table table:name="s">
            <table:table-row>{cell}"string" office:string-value="t"/></table:table-row>
            <table:table-row>{cell}"time" office:time-value="{time}"/></table:table-row>
            </table:table></office:spreadsheet>"#
        );
        read_text(with_file(NAMES[2], "content.xml", |xml| write!(xml, "{content}").unwrap()))
    };
    for (time, seconds) in [
        ("PT12H30M00S", "45000"),
        ("PT36H", "129600"),
        ("-PT01H00M00.25S", "-3600.25"),
        ("P0Y0M1DT0,5M", "86430"),
    ] {
        assert_eq!(read_time(time), table(&["t", seconds]), "{time}");
    }
    for text in ["P1M", "PT", "PT1S1H", "P18446744073709551615W"] {
        assert_eq!(read_time(text), table(&["t", text]));
    }
}
