//! Stata's files, and the refusal of SPSS's.

use lineal::Source;
use lineal_io::ReadOptions;

use crate::common::*;

const FILES: [&str; 2] = ["survey-114.dta", "survey-118.dta"];

fn without_refusals() -> ReadOptions {
    ReadOptions { na: vec!["99".into()], ..ReadOptions::default() }
}

#[test]
fn labels_dates_and_gaps_are_those_that_pandas_wrote() {
    let expected = table(&[
        "age|pay|grade|day|month|town",
        "30|1.5|high|1959-12-31|1959-12-01|Köln",
        "|||||",
        "41|10000000000|low|2024-03-15|2024-03-01|Ayr",
    ]);
    for name in FILES {
        let data = lineal_io::open(&fixture(name), &without_refusals()).unwrap();
        assert_eq!(read(&data).unwrap(), expected, "{name}");
        assert_eq!(data.field(2).unwrap().order, ["low", "high"]);
    }
}

#[test]
fn a_labelled_code_among_numbers_is_asked_about() {
    let error = open(fixture(FILES[0])).unwrap().field(0).unwrap_err();
    assert_says(error, &["`age`", "\"refused\"", "--na 99", "--text age"]);
    let options = ReadOptions { text: vec!["age".into()], ..ReadOptions::default() };
    let data = lineal_io::open(&fixture(FILES[1]), &options).unwrap();
    assert_eq!(read(&data).unwrap()[0].1, ["30", "refused", "41"]);
}

#[test]
fn damage_anywhere_gives_rows_or_an_error() {
    for name in FILES {
        let whole = std::fs::read(fixture(name)).unwrap();
        assert_says(refusal(&whole[..whole.len() / 2]), &["Stata", "cut short"]);
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0xFF;
            if let Err(error) = read_with(damaged, &without_refusals()) {
                assert!(!error.to_string().contains("inconsistent"), "{name} panics at byte {at}");
            }
        }
    }
}

#[test]
fn spss_is_refused_with_a_way_on() {
    for magic in ["$FL2", "$FL3"] {
        assert_says(refusal(format!("{magic}@(#) SPSS DATA FILE\0\0")), &["SPSS", "read_spss"]);
    }
}
