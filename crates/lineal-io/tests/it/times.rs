//! Months, quarters, centuries and times of day. Days since 1970 are those of R's `as.Date`.

use lineal::source::{Form, Kind, Request, until_settled};
use lineal::{Options, Result, Source};
use lineal_io::ReadOptions;

use crate::common::*;

fn column(cells: &[&str], form: Form, options: &ReadOptions) -> Result<(Kind, Vec<String>)> {
    let data = input(format!("v;y\n{};1\n", cells.join(";1\n")), options)?;
    let read =
        || Ok((data.field(0)?.kind, scan(&data, &[Request { column: 0, form }], 1)?.0.remove(0).1));
    until_settled(|| data.revisions(), read)
}

#[track_caller]
fn numbers(cells: &[&str]) -> Vec<String> {
    column(cells, Form::Numbers, &Default::default()).unwrap().1
}

#[track_caller]
fn labels(cells: &[&str]) -> (Kind, String) {
    let (kind, labels) = column(cells, Form::Labels, &Default::default()).unwrap();
    (kind, labels.join(" "))
}

#[test]
fn a_month_or_a_quarter_is_its_first_day() {
    for month in [
        "2000-04",
        "2000/04",
        "04/2000",
        "4/2000",
        "Apr 2000",
        "April-2000",
        "2000 Apr",
        "2000M4",
        "2000m04",
    ] {
        assert_eq!(
            (numbers(&[month]), labels(&[month])),
            (vec!["11048".into()], (Kind::Date, "2000-04".into())),
            "{month}"
        );
    }
    for quarter in ["2000Q2", "2000-Q2", "2000 q2", "Q2 2000", "Q2-2000"] {
        assert_eq!(
            (numbers(&[quarter]), labels(&[quarter])),
            (vec!["11048".into()], (Kind::Date, "2000Q2".into()))
        );
    }
    assert_eq!(numbers(&["20141013T000000"]), ["1413158400"]);
}

#[test]
fn seasons_and_codes_are_not_months() {
    for cells in [
        ["2001-02", "2002-03"],
        ["2011-12", "2012-13"],
        ["0001-02", "4711-03"],
        ["2000Q5", "2000-1"],
        ["1:10", "1:20"],
    ] {
        assert_eq!(labels(&cells), (Kind::Text, cells.join(" ")));
    }
    assert_eq!(labels(&["2001-02", "2001-03"]).0, Kind::Date);
}

#[test]
fn weeks_are_text_and_race_times_are_asked_about() {
    let weeks: Vec<String> = (1..21).map(|week| format!("2024-{week:02}")).collect();
    assert_eq!(labels(&weeks.iter().map(String::as_str).collect::<Vec<_>>()).0, Kind::Text);
    let text = format!("time,y\n{}1:02:03,4\n", "19:05,1\n22:50,2\n".repeat(400));
    assert_says(refusal(text), &["line 2", "hours or its seconds"]);
}

#[test]
fn two_digit_years_follow_their_run() {
    let years = |years: &[u32], options: &ReadOptions| {
        let cells: Vec<String> = years.iter().map(|year| format!("12/31/{year:02}")).collect();
        let labels =
            column(&cells.iter().map(String::as_str).collect::<Vec<_>>(), Form::Labels, options)?.1;
        Ok::<_, lineal::Error>(labels.iter().map(|label| &label[..4]).collect::<Vec<_>>().join(" "))
    };
    let usual = ReadOptions::default();
    assert_eq!(years(&[70, 20], &usual).unwrap(), "1970 2020");
    assert_eq!(years(&[50, 65, 80, 95, 10], &usual).unwrap(), "1950 1965 1980 1995 2010");
    assert_eq!(years(&[95, 10, 25, 40], &usual).unwrap(), "1995 2010 2025 2040");
    for open in [&[45, 50, 55][..], &[35, 85]] {
        assert_says(years(open, &usual).unwrap_err(), &["line 2", "--century 1930"]);
    }
    let given = ReadOptions { century: Some(1930), ..usual };
    assert_eq!(years(&[45, 29], &given).unwrap(), "1945 2029");
}

#[test]
fn each_spelling_of_dates_shows_its_own_order() {
    assert_eq!(
        labels(&["13.01.2024", "02.01.2024", "01/13/2024", "02/01/2024"]).1,
        "2024-01-13 2024-01-02 2024-01-13 2024-02-01"
    );
    let refused = |cells| column(cells, Form::Labels, &Default::default()).unwrap_err();
    assert_says(refused(&["13.01.2024", "02/01/2024"]), &["line 3", "--dates"]);
    assert_says(refused(&["13/01/2024", "14/01/2024", "01/13/2024"]), &["line 4", "order"]);
}

#[test]
fn times_of_day_are_seconds() {
    assert_eq!(
        numbers(&["08:30", "08:30:15", "2:30 PM", "36:00:00"]),
        ["30600", "30615", "52200", "129600"]
    );
    assert_eq!(
        labels(&["8:30", "08:30:00", "14:05:09.50"]),
        (Kind::Number, "08:30 08:30 14:05:09.5".into())
    );
    assert_eq!(labels(&["2:1", "45:10"]).0, Kind::Text);
}

#[test]
fn conditions_take_months_quarters_and_times_of_day() {
    let text = "m,q,t,y\nJan 2000,1990Q1,08:30,1\nMar 2000,1990Q2,9:15,2\nApr 2000,1990Q3,17:00,4\nMay 2000,1990Q3,18:00,4\n";
    for condition in ["m >= \"2000-03\"", "m != \"Jan 2000\"", "q > \"1990Q1\"", "t > \"09:00\""] {
        let options = Options { r#where: Some(condition.into()), ..Default::default() };
        let fit = lineal::fit("y ~ 1", &input(text, &Default::default()).unwrap(), &options);
        assert_eq!(fit.unwrap().n, 3, "{condition}");
    }
}
