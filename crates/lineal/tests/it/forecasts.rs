//! Forecasts, against their recursions written out.

use lineal::results::Forecast;
use lineal::{Fit, Table};
use serde_json::{Value, json};

use crate::support::*;

const ROWS: usize = 90;

fn values(seed: u64) -> Vec<f64> {
    let mut y = Random::new(seed).normals(ROWS);
    (2..ROWS).for_each(|t| y[t] += 5.0 + 0.02 * t as f64 + 0.5 * y[t - 1] + 0.2 * y[t - 2]);
    y.iter().map(|value| value + 4.0).collect()
}

fn series(y: &[f64]) -> Table<'_> {
    let table = Table::new().numbers("t", Vec::from_iter((0..y.len()).map(|t| t as f64)));
    table.numbers("y", y).numbers("x", Random::new(0).normals(y.len()))
}

fn fit(formula: &str, table: &Table<'_>) -> (Fit, Vec<f64>) {
    let fit = lineal::fit(formula, table, &options(json!({"time": "t"}))).unwrap();
    let estimates = fit.coefficients.iter().flat_map(|each| each.estimate).collect();
    (Fit::from_json(fit.to_json().unwrap()).unwrap(), estimates)
}

/// One of the prediction and the two ends, at each time ahead of the first series.
fn column(forecast: &Forecast, at: usize) -> Value {
    forecast.series[0].ahead.iter().map(|row| row[at]).collect()
}

/// The next values, each from the series so far.
fn extended(mut y: Vec<f64>, steps: usize, next: impl Fn(&[f64], usize) -> f64) -> Vec<f64> {
    (0..steps).for_each(|_| y.push(next(&y, y.len())));
    y.split_off(y.len() - steps)
}

#[test]
fn forecasts_equal_the_recursion() {
    let (y, x) = (values(1), Random::new(0).normals(ROWS));
    type Next<'a> = &'a dyn Fn(&[f64], &[f64], usize) -> f64;
    let cases: [(&str, Next<'_>); 5] = [
        ("y ~ t + lag(y, 1:2)", &|b, y, t| {
            b[0] + b[1] * t as f64 + b[2] * y[t - 1] + b[3] * y[t - 2]
        }),
        ("log(y) ~ lag(log(y), 3)", &|b, y, t| (b[0] + b[1] * y[t - 3].ln()).exp()),
        ("diff(y) ~ lag(diff(y))", &|b, y, t| y[t - 1] + b[0] + b[1] * (y[t - 1] - y[t - 2])),
        ("y ~ lag(y) + I(lag(y)^2) + lag(x, 12)", &|b, y, t| {
            b[0] + (b[1] + b[2] * y[t - 1]) * y[t - 1] + b[3] * x[t - 12]
        }),
        ("y ~ fourier(t, 7, 1)", &|b, _, t| {
            let (sin, cos) = (std::f64::consts::TAU * t as f64 / 7.0).sin_cos();
            b[0] + b[1] * sin + b[2] * cos
        }),
    ];
    for (formula, next) in cases {
        let (fit, b) = fit(formula, &series(&y));
        let forecast = fit.forecast(&series(&y), 12, &Default::default()).unwrap();
        let expected = extended(y.clone(), 12, |y, t| next(&b, y, t));
        assert_contains(&column(&forecast, 0), &json!(expected), 1e-11, formula);
        assert_eq!(json!(forecast.times), json!(Vec::from_iter(ROWS..ROWS + 12)));
    }
}

#[test]
fn intervals_add_the_coefficients_errors_to_the_noise_that_is_carried() {
    let y = values(2);
    let (fit, b) = fit("y ~ lag(y)", &series(&y));
    let forecast = fit.forecast(&series(&y), 6, &Default::default()).unwrap();
    let (slope, covariance) = (fit.coefficient("lag(y)").unwrap(), fit.covariance());
    let quantile = (slope.conf_high.unwrap() - b[1]) / slope.std_error.unwrap();
    let (mut last, mut gradient, mut noise) = (y[ROWS - 1], [0.0; 2], 0.0);
    for &[value, low, high] in &forecast.series[0].ahead {
        gradient = [1.0 + b[1] * gradient[0], last + b[1] * gradient[1]];
        (last, noise) = (b[0] + b[1] * last, fit.sigma.unwrap().powi(2) + b[1] * b[1] * noise);
        let of_line: f64 =
            (0..4).map(|at| gradient[at / 2] * covariance[at / 2][at % 2] * gradient[at % 2]).sum();
        let half = quantile * (noise + of_line).sqrt();
        assert_contains(
            &json!([value, low, high]),
            &json!([last, last - half, last + half]),
            1e-9,
            "ends",
        );
    }
}

#[test]
fn a_missing_last_value_is_forecast_too() {
    let mut y = values(3);
    y[ROWS - 1] = f64::NAN;
    let (fit, _) = fit("y ~ lag(y)", &series(&y));
    let [found, longer] = [(ROWS, 3), (ROWS - 1, 4)].map(|(rows, steps)| {
        fit.forecast(&series(&y[..rows]), steps, &Default::default()).unwrap()
    });
    assert_eq!(found.series[0].ahead, longer.series[0].ahead[1..]);
}

#[test]
fn each_unit_and_group_has_its_own_past() {
    let both = [values(4), values(5)];
    let table = Table::new()
        .numbers("t", Vec::from_iter((0..2 * ROWS).rev().map(|row| (row / 2) as f64)))
        .text("shop", (0..2 * ROWS).rev().map(|row| ["a", "b"][row % 2]))
        .numbers("y", Vec::from_iter((0..2 * ROWS).rev().map(|row| both[row % 2][row / 2])));
    let grouped =
        lineal::fit_all("y ~ t + lag(y)", &table, &options(json!({"time": "t", "by": "shop"})));
    let grouped = grouped.unwrap().forecast(&table, 3, &Default::default()).unwrap();
    let pooled =
        lineal::fit("y ~ lag(y) + shop", &table, &options(json!({"time": "t", "unit": "shop"})))
            .unwrap();
    let b = Vec::from_iter(pooled.coefficients.iter().flat_map(|each| each.estimate));
    let pooled = pooled.forecast(&table, 3, &Default::default()).unwrap();
    for (at, y) in both.iter().enumerate() {
        let alone = fit("y ~ t + lag(y)", &series(y))
            .0
            .forecast(&series(y), 3, &Default::default())
            .unwrap();
        assert_contains(
            &json!(grouped.series[at].ahead),
            &json!(alone.series[0].ahead),
            1e-8,
            "by",
        );
        let expected = extended(y.clone(), 3, |y, t| b[0] + b[1] * y[t - 1] + b[2] * at as f64);
        assert_close(pooled.series[at].ahead[2][0], expected[2], 1e-12, "unit");
    }
}

#[test]
fn a_predictor_whose_future_is_unknown_is_named() {
    let y = values(6);
    for (formula, named) in [
        ("y ~ t + x", "future of `x`"),
        ("y ~ lag(x, 2)", "only 2 steps"),
        ("y ~ lead(y)", "future of `lead(y)`"),
    ] {
        let error =
            fit(formula, &series(&y)).0.forecast(&series(&y), 3, &Default::default()).unwrap_err();
        assert!(error.to_string().contains(named), "{formula}: {error}");
    }
    let timeless = lineal::fit("y ~ t", &series(&y), &Default::default()).unwrap();
    assert!(
        timeless
            .forecast(&series(&y), 3, &Default::default())
            .unwrap_err()
            .to_string()
            .contains("--time")
    );
}

#[test]
fn rows_that_are_written_ahead_give_the_other_predictors() {
    let (mut y, x) = (values(7), Random::new(0).normals(ROWS));
    y[ROWS - 5..].fill(f64::NAN);
    let (fit, b) = fit("y ~ lag(y) + x + lag(x)", &series(&y));
    let forecast = fit.forecast(&series(&y), 4, &Default::default()).unwrap();
    let expected = extended(y[..ROWS - 5].to_vec(), 4, |y, t| {
        b[0] + b[1] * y[t - 1] + b[2] * x[t] + b[3] * x[t - 1]
    });
    assert_contains(&column(&forecast, 0), &json!(expected), 1e-11, "given");
    let error = fit.forecast(&series(&y), 6, &Default::default()).unwrap_err();
    assert!(error.to_string().contains("future of `x`"), "{error}");
}

#[test]
fn a_unit_that_ended_long_ago_keeps_its_rows() {
    let y = values(8);
    let table = series(&y).text("shop", (0..ROWS).map(|row| if row < 20 { "old" } else { "new" }));
    for (formula, is_known) in [("y ~ t + shop", true), ("y ~ lag(y)", false)] {
        let fit =
            lineal::fit(formula, &table, &options(json!({"time": "t", "unit": "shop"}))).unwrap();
        for past in [0, ROWS] {
            let found = lineal::Fits::from(fit.clone())
                .forecast_with_past(&table, 2, &Default::default(), past)
                .unwrap();
            let known = Vec::from_iter(
                found.series.iter().map(|of| (&*of.unit[0], !of.ahead[0][0].is_nan())),
            );
            assert_eq!(known, [("new", true), ("old", is_known)], "{formula}");
        }
    }
}
