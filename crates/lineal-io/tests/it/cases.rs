//! Small files that are easy to misread, fitted. The expected figures are R's, and fixest's.

use lineal::{Fit, Options, Result};
use lineal_io::{DateOrder, ReadOptions};

use crate::common::*;

fn fit_with(name: &str, formula: &str, read: &ReadOptions, options: &Options) -> Result<Fit> {
    lineal::fit(formula, &lineal_io::open(&fixture(&format!("cases/{name}")), read)?, options)
}

#[track_caller]
fn fit(name: &str, formula: &str) -> Fit {
    fit_with(name, formula, &Default::default(), &Default::default()).unwrap()
}

/// Checks a figure to as many decimals as `expected` has.
#[track_caller]
fn assert_rounds_to(found: Option<f64>, expected: &str) {
    let decimals = expected.len() - expected.find('.').unwrap() - 1;
    assert_eq!(format!("{:.decimals$}", found.unwrap()), expected);
}

fn said(fit: &Fit) -> String {
    fit.notes.iter().map(|note| &*note.message).collect()
}

#[test]
fn backslashes_before_quotes() {
    assert_eq!(fit("backslash-quotes.csv", "y ~ x").n, 30);
    assert!(
        fit("backslash-quotes.csv", "y ~ 0 + item").estimate("item[5\" pipe, steel]").is_some()
    );
}

#[test]
fn quoted_codes() {
    assert_rounds_to(fit("codes-merged.csv", "y ~ x | code").estimate("x"), "0.99782");
    assert_eq!(fit("codes-merged.csv", "y ~ factor(code)").coefficients.len(), 10);
}

#[test]
fn a_code_for_gaps_that_the_file_declares() {
    let fit = fit("declared-missing-code.csv", "fund ~ market");
    assert_eq!(fit.n, 26);
    assert_rounds_to(fit.estimate("market"), "0.79325");
    assert_says(said(&fit), &["\"-99.99\" in 10 rows"]);
}

#[test]
fn a_footer_and_a_second_table() {
    for (name, remark) in [("footer.csv", "1 line below"), ("two-tables.csv", "second table")] {
        let fit = fit(name, "y ~ x");
        assert_eq!(fit.n, 12);
        assert_rounds_to(fit.estimate("x"), "2.02510");
        assert_says(said(&fit), &[remark]);
    }
}

#[test]
fn dates_that_one_file_leaves_open() {
    let error = fit_with("late-dates", "y ~ month", &Default::default(), &Default::default());
    assert_says(error.unwrap_err(), &["b.csv, line 3", "--dates mdy"]);
    let read = ReadOptions { dates: Some(DateOrder::Mdy), ..Default::default() };
    let fit = fit_with("late-dates", "y ~ month", &read, &Default::default()).unwrap();
    assert_rounds_to(fit.estimate("month"), "1.000000000");
}

#[test]
fn thousands_in_the_last_rows() {
    assert_says(said(&fit("late-thousands.csv", "y ~ x")), &["points between thousands in `x`"]);
}

#[test]
fn a_quoted_na_among_labels() {
    let fit = fit("na-label.csv", "y ~ x + region");
    assert_eq!((fit.n, fit.coefficients.len()), (36, 7));
}

#[test]
fn a_question_mark_among_numbers_and_labels() {
    let fit = fit("question-mark-level.csv", "price ~ size + doors");
    assert_eq!(fit.n, 20);
    assert_rounds_to(fit.estimate("doors[two]"), "2.004");
    assert_says(said(&fit), &["\"?\" missing in `doors`"]);
}

#[test]
fn a_repeated_header() {
    for formula in ["I(won == \"yes\") ~ arm", "y ~ arm"] {
        let fit = fit("repeated-header.csv", formula);
        assert_eq!((fit.n, fit.coefficients.len()), (20, 2));
        assert_says(said(&fit), &["header left out where it repeats"]);
    }
}

#[test]
fn a_survey_with_three_header_rows() {
    for formula in ["Q2 ~ Q1", "I(Q3 == \"Yes\") ~ 1"] {
        assert_eq!(fit("second-header-row.csv", formula).n, 30);
    }
}

#[test]
fn two_digit_years_on_both_sides_of_1969() {
    let fit = fit("two-digit-years.csv", "y ~ date");
    assert_rounds_to(fit.estimate("date"), "0.001466");
    assert_says(said(&fit), &["two-digit years from 1925 to 2024"]);
}

#[test]
fn months_as_times() {
    let se = Some(lineal::StandardErrors::Hac);
    let options = Options { se, time: Some("ym".into()), lags: Some(4), ..Default::default() };
    let by_month =
        fit_with("year-month-dates.csv", "y ~ x", &Default::default(), &options).unwrap();
    assert_rounds_to(by_month.coefficients[1].std_error, "0.11966");
    assert_eq!(fit("year-month-dates.csv", "y ~ ym").coefficients.len(), 2);
}

#[test]
fn a_number_is_not_taken_for_a_date() {
    let fit = fit("predict-number-for-date.csv", "y ~ day");
    let predict = |text| fit.predict(&input(text, &Default::default())?, &Default::default());
    assert_says(predict("day\n20240401\n").unwrap_err(), &["holds numbers", "2024-03-15"]);
    for day in ["day\n2024-04-01\n", "day\n01/04/2024\n"] {
        assert_rounds_to(Some(predict(day).unwrap().values[0]), "3.3735");
    }
}

#[test]
fn per_cent_in_a_sheet_and_in_text() {
    let fit = fit("per-cent.xlsx", "y ~ rate");
    let new = input("rate\n5%\n", &Default::default()).unwrap();
    let expected = fit.estimate("(Intercept)").unwrap() + 0.05 * fit.estimate("rate").unwrap();
    assert!((expected - 151.0).abs() < 1.0);
    assert!((fit.predict(&new, &Default::default()).unwrap().values[0] - expected).abs() < 1e-9);
}
