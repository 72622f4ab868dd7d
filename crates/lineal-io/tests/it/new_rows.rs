//! A saved model reads new rows as it read its own, or refuses them. Each `y` is exactly linear.

use lineal::{Fits, Options, Result, Source, Table};
use lineal_io::{DateOrder, Percent, ReadOptions};

use crate::common::*;

fn saved_with(formula: &str, text: &str, read: &ReadOptions, options: &Options) -> Fits {
    let fits = lineal::fit_all(formula, &input(text, read).unwrap(), options).unwrap();
    Fits::from_json(fits.to_json().unwrap()).unwrap()
}

fn saved(formula: &str, text: &str) -> Fits {
    saved_with(formula, text, &Default::default(), &Default::default())
}

fn predict_from(fits: &Fits, source: &dyn Source) -> Result<String> {
    let values = fits.predict(source, &Default::default())?.columns.remove(0).1;
    Ok(values
        .iter()
        .map(|value| ((value * 1e6).round() / 1e6).to_string())
        .collect::<Vec<_>>()
        .join(" "))
}

fn predict(fits: &Fits, text: &str) -> Result<String> {
    predict_from(fits, &input(text, &Default::default())?)
}

#[test]
fn declared_gaps_stay_gaps_in_any_source() {
    let read = ReadOptions { na: vec!["-999".into(), "lost".into()], ..Default::default() };
    let text = "x,g,y\n1,a,12\n2,b,4\n3,a,16\n4,c,8\n-999,a,0\n";
    let fits = saved_with("y ~ x + I(g == \"a\")", text, &read, &Default::default());
    assert_eq!(predict(&fits, "x,g\n5,b\n-999.0,a\nlost,a\n5,lost\n").unwrap(), "10 NaN NaN NaN");
    let table = Table::new().numbers("x", vec![5.0, -999.0, 5.0]).text("g", ["a", "a", "lost"]);
    assert_eq!(predict_from(&fits, &table).unwrap(), "20 NaN NaN");
}

#[test]
fn so_do_the_gaps_that_the_fitted_file_showed() {
    let text = "Missing values are -99\nx,g,y\n1,a,12\n2,b,4\n3,a,16\n4,b,8\n?,?,0\n";
    let fits = saved("y ~ x + I(g == \"a\")", text);
    assert_eq!(predict(&fits, "x,g\n-99,a\n1,?\n1,b\n").unwrap(), "NaN NaN 2");
    let fits = saved("y ~ g", "g,y\n?,1\n?,1\na,2\nb,3\n");
    assert_eq!(predict(&fits, "g,z\n?,?\na,1\n").unwrap(), "1 2");
}

#[test]
fn per_cent_is_never_mixed_with_bare_numbers() {
    let (signed, bare) = (
        saved("y ~ r", "r,y\n1%,2\n2%,4\n4%,8\n"),
        saved("y ~ r", "r,y\n0.01,2\n0.02,4\n0.04,8\n"),
    );
    assert_eq!(predict(&signed, "r\n5%\n").unwrap(), "10");
    for (fits, new, percent) in [
        (&signed, "r\n0.05\n", Percent::Fraction),
        (&signed, "r\n5\n", Percent::Points),
        (&bare, "r\n5%\n", Percent::Fraction),
    ] {
        assert_says(predict(fits, new).unwrap_err(), &["`r`", "per cent", "--percent fraction"]);
        let read = ReadOptions { percent: Some(percent), ..Default::default() };
        assert_eq!(predict_from(fits, &input(new, &read).unwrap()).unwrap(), "10");
    }
    let dollars = saved("y ~ p", "p,y\n$1,2\n$2,4\n$4,8\n");
    assert_eq!(predict(&dollars, "p\n5\n").unwrap(), "10");
    assert_says(predict(&dollars, "p\n€5\n").unwrap_err(), &["€", "$"]);
}

#[test]
fn what_new_rows_leave_open_is_read_as_it_was() {
    // Each y is the day of the year.
    let text = "d,y\n01/02/60,2\n01/03/60,3\n02/01/60,32\n";
    let read =
        ReadOptions { dates: Some(DateOrder::Mdy), century: Some(1930), ..Default::default() };
    let fits = saved_with("y ~ d", text, &read, &Default::default());
    assert_eq!(predict(&fits, "d\n02/03/60\n").unwrap(), "34");
    assert_eq!(predict(&fits, "d\n13/01/1960\n").unwrap(), "13");

    let fits = saved("y ~ x", "x;y\n1,5;3\n2,5;5\n1.000;2000\n");
    assert_eq!(predict(&fits, "x;z\n1,125;a\n").unwrap(), "2.25");
    assert_eq!(predict(&fits, "x;z\n1.125;a\n").unwrap(), "2250");
    assert_eq!(predict(&fits, "x,z\n1.5,a\n").unwrap(), "3");
    assert_says(predict(&fits, "x,z\n1.125,a\n").unwrap_err(), &["--decimal"]);
}

#[test]
fn labels_are_read_as_they_were() {
    let codes = "c,y\n\"1.1\",1\n\"1.10\",2\n\"1.1\",1\n\"1.10\",2\n";
    assert_eq!(predict(&saved("y ~ factor(c)", codes), "c\n1.10\n1.1\n").unwrap(), "2 1");
    let by = Options { by: Some("c".into()), ..Default::default() };
    assert_eq!(
        predict(&saved_with("y ~ 1", codes, &Default::default(), &by), "c\n1.10\n").unwrap(),
        "2"
    );
    let text = saved("y ~ c", "c,y\nnone,1\nall,2\n2.50,3\nsome,4\nall,2\n");
    assert_eq!(predict(&text, "c\n2.50\n").unwrap(), "3");
}

#[test]
fn times_with_a_zone_are_not_mixed_with_times_without() {
    let hours = |zone| {
        format!(
            "t,y\n2024-01-01 01:00:00{zone},1\n2024-01-01 02:00:00{zone},2\n2024-01-01 04:00:00{zone},4\n"
        )
    };
    let (zoned, naive) = (saved("y ~ t", &hours("+09:00")), saved("y ~ t", &hours("")));
    assert_eq!(predict(&zoned, "t\n2024-01-01T00:00:00Z\n").unwrap(), "9");
    assert_says(predict(&zoned, &hours("")).unwrap_err(), &["`t`", "no time zone"]);
    assert_says(predict(&naive, &hours("Z")).unwrap_err(), &["`t`", "no time zone"]);
}

#[test]
fn held_out_data_is_read_alike_too() {
    let mut fits = saved("y ~ r", "r,y\n1%,2\n2%,4\n4%,8\n");
    let held_out = input("r,y\n0.05,10\n", &Default::default()).unwrap();
    assert_says(fits.score(&held_out).unwrap_err(), &["--percent"]);
}
