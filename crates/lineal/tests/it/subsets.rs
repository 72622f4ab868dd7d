//! `where` and a held-out share, against fits to the same rows picked out by hand.

use lineal::{Options, PredictOptions, Table};
use serde_json::json;

use crate::support::*;

const ROWS: usize = 3000;

/// The rows whose position passes `keeps`. `x` has gaps, and `size` is 0 where `age` is low.
fn table(keeps: impl Fn(usize) -> bool) -> Table<'static> {
    let mut random = Random::new(3);
    let (x, noise) = (random.normals(ROWS), random.normals(ROWS));
    let rows: Vec<usize> = (0..ROWS).filter(|&row| keeps(row)).collect();
    let column = |of: &dyn Fn(usize) -> f64| rows.iter().map(|&row| of(row)).collect::<Vec<_>>();
    Table::new()
        .numbers("x", column(&|row| if row % 97 == 0 { f64::NAN } else { x[row] }))
        .numbers("age", column(&|row| (row % 50) as f64))
        .numbers("size", column(&|row| (row % 50).saturating_sub(10) as f64))
        .text("side", rows.iter().map(|row| ["east", "west", "north"][row % 3]))
        .text("firm", rows.iter().map(|row| format!("f{}", row % 41)))
        .numbers("y", column(&|row| x[row] + (row % 41) as f64 / 9.0 + noise[row]))
}

#[test]
fn a_condition_gives_the_fit_to_the_rows_that_meet_it() {
    let (whole, some) = (table(|_| true), table(|row| row % 50 > 25 && row % 3 != 2));
    for (formula, mut given) in [
        ("y ~ x + log(size) + side", json!({"se": "hc3", "cv": 5})),
        ("y ~ poly(x, 2) + scale(age)", json!({"cluster": ["firm"]})),
        ("y ~ x | firm", json!({})),
        ("y ~ x + (1 | firm)", json!({})),
        ("I(y > 2) ~ x", json!({"family": "binomial"})),
        ("y ~ x + age", json!({"lasso": "cv"})),
        ("y ~ x", json!({"by": "firm", "se": "hc1"})),
    ] {
        let expected = lineal::fit_all(formula, &some, &options(given.clone())).unwrap();
        given["where"] = json!("age > 25 & side != \"north\"");
        let found = lineal::fit_all(formula, &whole, &options(given)).unwrap();
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.iter().zip(expected.iter()) {
            let mut expected = json(expected);
            expected.as_object_mut().unwrap().remove("notes");
            assert_contains(&json(found), &expected, 1e-6, formula);
        }
    }
}

#[test]
fn a_condition_holds_in_checks_and_files_but_not_in_predictions() {
    let (whole, some) = (table(|_| true), table(|row| row % 50 > 25));
    let fit = lineal::fit("y ~ x", &whole, &options(json!({"where": "age > 25"}))).unwrap();
    let loaded = lineal::Fit::from_json(fit.to_json().unwrap()).unwrap();
    let expected = lineal::fit("y ~ x", &some, &Options::default()).unwrap().check(&some).unwrap();
    let distance = loaded.check(&whole).unwrap().influential[0].cooks_distance;
    assert_close(distance, expected.influential[0].cooks_distance, 1e-9, "Cook's distance");
    let new = Table::new().numbers("x", vec![0.0]);
    let predicted = loaded.predict(&new, &PredictOptions::default()).unwrap().values[0];
    assert_close(predicted, fit.estimate("(Intercept)").unwrap(), 1e-12, "prediction");
}

#[test]
fn dates_compare_with_quoted_dates() {
    let text = "day,at,y\n2024-01-01,2024-01-01 09:00,1\n2024-01-02,2024-01-02 09:00,2\n2024-01-03,2024-01-03 09:00,6\n";
    let data = lineal_io::Input::from_bytes("days", text, &Default::default()).unwrap();
    for condition in ["day >= '2024-01-02'", "'2024-01-02' < at", "at > '2024-01-01 09:00:00'"] {
        let fit = lineal::fit("y ~ 1", &data, &options(json!({"where": condition}))).unwrap();
        assert_eq!(fit.estimate("(Intercept)"), Some(4.0), "{condition}");
    }
}

#[test]
fn a_bad_condition_is_explained() {
    for (condition, words) in [
        ("age", "expected a condition"),
        ("agee > 3", "did you mean `age`"),
        ("scale(age) > 0", "cannot use"),
        ("20 < age < 30", "cannot be chained"),
        ("age == 20 | 21", "no comparison"),
        ("age > 99", "none of 3,000 rows"),
    ] {
        let refusal = lineal::fit("y ~ x", &table(|_| true), &options(json!({"where": condition})));
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_share_is_held_out_and_scored() {
    let whole = table(|_| true);
    let fit = lineal::fit("y ~ age + side", &whole, &options(json!({"holdout": 0.2}))).unwrap();
    let loaded = lineal::Fit::from_json(fit.to_json().unwrap()).unwrap();
    let rows = lineal::source::map_rows(&whole, &loaded.influence(&whole).unwrap(), 2).unwrap();
    let is_held_out = |row: usize| rows[0][row].is_nan();
    assert_eq!((0..ROWS).filter(|&row| is_held_out(row)).count(), 600);
    assert!((250..350).contains(&(0..ROWS / 2).filter(|&row| is_held_out(row)).count()));

    let rest = table(|row| !is_held_out(row));
    let mut expected = lineal::fit("y ~ age + side", &rest, &Options::default()).unwrap();
    expected.score(&table(is_held_out)).unwrap();
    let mut expected = json(&expected);
    expected["holdout"]["scheme"] = json!("shuffled");
    assert_contains(&json(&fit), &expected, 1e-12, "held out");
}

#[test]
fn one_side_of_an_or_is_enough_though_the_other_is_missing() {
    let either = options(json!({"where": "x > -99 | age == 0"}));
    let gaps = (0..ROWS).filter(|row| row % 97 == 0 && row % 50 != 0).count();
    let fit = lineal::fit("y ~ age", &table(|_| true), &either).unwrap();
    assert_eq!((fit.n as usize, fit.n_dropped), (ROWS - gaps, 0));
}
