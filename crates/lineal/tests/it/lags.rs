//! Lags and seasons.

use lineal::{Fit, Table};
use serde_json::{Value, json};

use crate::support::*;

fn fit(formula: &str, data: &impl lineal::Source, given: Value) -> Fit {
    lineal::fit(formula, data, &options(given)).expect(formula)
}

fn predictions(fit: &Fit, new: &impl lineal::Source) -> Value {
    let saved = Fit::from_json(fit.to_json().unwrap()).unwrap();
    json!(saved.predict(new, &Default::default()).unwrap().values)
}

#[test]
fn each_agrees_with_fixest_in_any_step() {
    let data = open("lags.csv");
    for case in read_json("fixtures/time.json")["cases"].as_array().unwrap() {
        let found = fit(case["formula"].as_str().unwrap(), &data, case["options"].clone());
        let what = format!("{} {}", found.formula, case["options"]);
        assert_contains(&json(&found), &case["expected"], 1e-9, &what);
        found.check(&data).expect(&what);
        found.explain(&data).expect(&what);
    }
}

#[test]
fn the_step_is_said() {
    let steps = [
        ("month", "1 month"),
        ("quarter", "1 quarter"),
        ("week", "1 week"),
        ("day", "1 business day"),
        ("census", "5"),
    ];
    for (time, step) in steps {
        let found = fit("y ~ lag(x)", &open("lags.csv"), json!({"time": time, "unit": "firm"}));
        assert!(note(&found.notes, "time_step").contains(step), "{:?}", found.notes);
    }
}

/// From a unit, a time and a random number, what a row is sorted by.
type Key = fn(usize, usize, usize) -> (usize, usize);

/// A panel with gaps, whose lags are also written out.
fn panel(units: usize, times: usize, key: Key) -> Table<'static> {
    let mut random = Random::new(3);
    let mut values = || Vec::from_iter((0..units).map(|_| random.normals(times)));
    let (x, y, is_kept) = (values(), values(), values());
    let all = (0..units).flat_map(|unit| (0..times).map(move |time| (unit, time)));
    let mut rows = Vec::from_iter(all.filter(|&(unit, time)| is_kept[unit][time] < 1.3));
    rows.sort_by_cached_key(|&(unit, time)| key(unit, time, random.below(1 << 30)));
    let at = |of: &[Vec<f64>], back: isize| {
        let value = |&(unit, time): &(usize, usize)| {
            let time = time.checked_add_signed(-back).filter(|&time| time < times)?;
            (is_kept[unit][time] < 1.3).then(|| of[unit][time])
        };
        Vec::from_iter(rows.iter().map(|row| value(row).unwrap_or(f64::NAN)))
    };
    let sign = |value: f64| (!value.is_nan()).then_some(if value > 0.0 { "up" } else { "down" });
    Table::new()
        .text("unit", rows.iter().map(|row| format!("u{}", row.0)))
        .text("side", rows.iter().map(|row| format!("s:{}", row.0 % 2)))
        .text("pair", rows.iter().map(|row| format!("p{}", row.0 / 2)))
        .numbers("t", Vec::from_iter(rows.iter().map(|row| row.1 as f64)))
        .text("sign", at(&x, 0).into_iter().flat_map(sign))
        .numbers("x", at(&x, 0))
        .numbers("y", at(&y, 0))
        .numbers("x_1", at(&x, 1))
        .numbers("x_next", at(&x, -1))
        .numbers("y_5", at(&y, 5))
}

const ORDERS: [Key; 4] = [
    |unit, time, _| (unit, time),
    |unit, time, _| (time, unit),
    |unit, time, _| (usize::MAX - time, unit),
    |_, _, chance| (chance, 0),
];

#[test]
fn lags_equal_columns_written_out_in_any_order_of_rows() {
    let pairs = [
        ("y ~ lag(x) + lag(y, 5)", "y ~ x_1 + y_5"),
        ("y ~ lead(x) + diff(x)", "y ~ x_next + I(x - x_1)"),
        ("y ~ lag(sign) + lag(diff(x, -2))", "y ~ I(x_1 > 0) + I(x_1 - x_next)"),
    ];
    // Enough rows for several parts.
    for table in ORDERS.map(|key| panel(40, 3000, key)) {
        for (lagged, written) in pairs {
            let plain = fit(written, &table, json!({}));
            for unit in ["unit", "side:pair"] {
                let found = fit(lagged, &table, json!({"time": "t", "unit": unit}));
                // The last pair's lags look through the present, which every row has.
                has(
                    &found,
                    json!({"n": plain.n, "r_squared": plain.r_squared, "sigma": plain.sigma}),
                    1e-11,
                );
            }
        }
    }
}

#[test]
fn every_model_and_command_sees_the_same_lags() {
    let all = [
        json!({"cv": 4}),
        json!({"se": "driscoll-kraay"}),
        json!({"where": "t > 9 & x > -1"}),
        json!({"loss": "huber"}),
        json!({"lasso": 0.01}),
        json!({"holdout": 0.2}),
        json!({"cluster": ["unit"]}),
    ];
    for table in ORDERS.map(|key| panel(6, 60, key)) {
        for mut given in all.clone() {
            (given["time"], given["unit"]) = (json!("t"), json!("unit"));
            let [found, plain] = ["y ~ lag(x) + lag(y, 5)", "y ~ x_1 + y_5"]
                .map(|formula| fit(formula, &table, given.clone()));
            let [own, expected] = [&found, &plain].map(|of| {
                let mut all = json(of);
                let errors = Vec::from_iter(
                    of.coefficients.iter().map(|each| [each.estimate, each.std_error]),
                );
                json!([
                    errors,
                    of.n,
                    all["cv"].take(),
                    all["holdout"].take(),
                    predictions(of, &table)
                ])
            });
            assert_contains(&own, &expected, 1e-9, &given.to_string());
        }
        let given = options(json!({"time": "t", "by": ["side", "pair"]}));
        let [found, plain] = ["y ~ lag(x)", "y ~ x_1"].map(|formula| {
            let fits = lineal::fit_all(formula, &table, &given).unwrap();
            let predicted = fits.predict(&table, &Default::default()).unwrap();
            json!([
                Vec::from_iter(fits.iter().map(|fit| (&fit.group, fit.n, fit.sigma))),
                predicted.columns
            ])
        });
        assert_contains(&found, &plain, 1e-10, "by");
        let given = options(json!({"time": "t", "unit": "unit"}));
        let [found, plain] = [
            ["y ~ lag(x)", "y ~ lag(x) + lag(y, 5)"],
            ["y ~ x_1", "y ~ x_1 + y_5"],
        ]
        .map(|formulas| {
            let mut all = json!(lineal::compare(&formulas, &table, &given).unwrap());
            json!([0, 1].map(|at| ["aic", "cv_rmse"].map(|name| all["models"][at][name].take())))
        });
        assert!(found[0][0].is_number() && found[1][1].is_number(), "{found}");
        assert_contains(&found, &plain, 1e-10, "compare");
    }
}

#[test]
fn what_cannot_be_placed_in_time_is_refused_with_the_way_on() {
    let table = panel(3, 20, ORDERS[3]);
    for (formula, given, help) in [
        ("y ~ lag(x)", json!({}), "--time"),
        ("y ~ lag(x)", json!({"time": "t"}), "--unit"),
        ("y ~ lag(x)", json!({"unit": "unit"}), "--time"),
        ("y ~ lag(x, 1.5)", json!({"time": "t", "unit": "unit"}), "whole number"),
        ("y ~ lag(x)", json!({"time": "x", "unit": "unit"}), "numbers the periods"),
        ("y ~ lag(x)", json!({"time": "t", "unit": "unit", "counts": "t"}), "--counts"),
        ("y ~ month(t)", json!({}), "factor()"),
        ("y ~ fourier(t, 4, 3)", json!({}), "half that many"),
    ] {
        let error = lineal::fit(formula, &table, &options(given)).unwrap_err().to_string();
        assert!(error.contains(help), "{formula}: {error}");
    }
}

#[test]
fn several_lags_are_labelled_by_their_steps() {
    let found = fit(
        "y ~ 0 + lag(x, c(0, 12))",
        &open("lags.csv"),
        json!({"time": "period", "unit": "firm"}),
    );
    assert!(
        found
            .coefficients
            .iter()
            .map(|of| &of.term)
            .eq(["lag(x, c(0, 12))[0]", "lag(x, c(0, 12))[12]"])
    );
}
