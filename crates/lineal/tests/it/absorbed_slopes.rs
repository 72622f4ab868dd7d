//! `state[year]`, against the same model with a column for each effect and slope.

use lineal::{Fit, Table};
use serde_json::{Value, json};

use crate::support::*;

/// An unbalanced panel. `stamp` is `year` in seconds, and state 0 has rows in one year alone.
fn panel(seed: u64) -> Table<'static> {
    let (mut random, rows) = (Random::new(seed), 500);
    let [x, z, u, noise] = [rows; 4].map(|rows| random.normals(rows));
    let mut levels = |count| (0..rows).map(|_| random.below(count) as f64).collect::<Vec<_>>();
    let (state, shop, weights, years) = (levels(14), levels(40), levels(5), levels(9));
    let each = |value: &dyn Fn(usize) -> f64| (0..rows).map(value).collect::<Vec<_>>();
    let year = each(&|row| 2001.0 + years[row] * state[row].min(1.0));
    let y = each(&|row| 0.3 * x[row] + 0.1 * state[row].sin() * years[row] + 0.5 * noise[row]);
    Table::new()
        .numbers("count", each(&|row| (3.0 * y[row].exp()).round()))
        .numbers("stamp", each(&|row| 1.7e9 + 3600.0 * (year[row] - 2001.0)))
        .numbers("huge", each(&|row| 1e200 * u[row]))
        .numbers("w", each(&|row| 0.3 + weights[row]))
        .numbers("wild", each(&|row| 90_f64.powf(weights[row])))
        .numbers("year", year)
        .numbers("y", y)
        .numbers("x", x)
        .numbers("z", z)
        .numbers("u", u)
        .numbers("state", state)
        .numbers("shop", shop)
}

fn fit(formula: &str, table: &Table<'_>, given: &Value) -> Fit {
    lineal::fit(formula, table, &options(given.clone())).expect(formula)
}

fn predictions(fit: &Fit, new: &Table<'_>) -> Value {
    let saved = Fit::from_json(fit.to_json().unwrap()).unwrap();
    json!(saved.predict(new, &Default::default()).unwrap().values)
}

#[test]
fn estimates_errors_and_predictions_equal_those_of_columns() {
    let designs = [
        ("state[year]", "C(state) * center(year)"),
        ("state[year] + year", "C(state) * center(year) + C(year)"),
        ("year + state[stamp]", "C(state) * center(year) + C(year)"),
        ("state[year, huge] + shop", "C(state) * (center(year) + u) + C(shop)"),
        ("state[u] + shop[u] + year", "(C(state) + C(shop)) * u + C(year)"),
        ("state + state[poly(u, 2)]", "C(state) * (u + u^2)"),
    ];
    let all = [
        ("y", json!({})),
        ("y", json!({"weights": "w", "se": "hc1"})),
        ("y", json!({"weights": "wild"})),
        ("y", json!({"cluster": ["state"]})),
        ("y", json!({"cluster": ["shop"], "weights": "w"})),
        ("count", json!({"family": "poisson"})),
        ("count", json!({"family": "poisson", "cluster": ["state"]})),
    ];
    for ((absorbed, columns), seed) in designs.into_iter().zip(0..) {
        let table = panel(seed);
        for (response, given) in &all {
            let what = format!("{absorbed} {given}");
            let found = fit(&format!("{response} ~ x + z | {absorbed}"), &table, given);
            let plain = fit(&format!("{response} ~ x + z + {columns}"), &table, given);
            assert_eq!(found.df_residual, plain.df_residual, "{what}");
            let [own, expected] = [&found, &plain].map(|of| json!(of.coefficient("x").unwrap()));
            assert_contains(&own, &expected, 1e-6, &what);
            let [own, expected] = [&found, &plain].map(|of| predictions(of, &table));
            assert_contains(&own, &expected, 1e-6, &what);
        }
    }
}

#[test]
fn what_the_slopes_determine_has_no_estimate() {
    for slope in ["year", "stamp"] {
        for more in ["", "+ shop"] {
            let formula =
                format!("y ~ x + I(year - 2005) + I(state * year) | state[{slope}] {more}");
            let found = fit(&formula, &panel(1), &json!({}));
            let is_known: Vec<_> =
                found.coefficients.iter().map(|of| of.estimate.is_some()).collect();
            assert_eq!(is_known, [true, false, false], "{formula}");
        }
    }
}

#[test]
fn a_trend_is_extended_only_where_the_rows_determine_it() {
    let new = Table::new()
        .numbers("x", vec![0.5; 4])
        .numbers("state", vec![0.0, 0.0, 3.0, 3.0])
        .numbers("year", vec![2001.0, 2002.0, 2005.0, 2030.0]);
    let [found, plain] = ["y ~ x | state[year]", "y ~ x + C(state) * year"]
        .map(|formula| predictions(&fit(formula, &panel(2), &json!({})), &new));
    assert!(found[1].is_null() && found[3].is_number(), "{found}");
    assert_contains(&found, &plain, 1e-9, "trends");
}

#[test]
fn weights_too_far_apart_are_refused_beside_another_factor() {
    let table =
        panel(0).numbers("far", (0..500).map(|row| 1e3_f64.powi(row % 5)).collect::<Vec<_>>());
    let given = json!({"weights": "far"});
    let error =
        lineal::fit("y ~ x | state[year] + year", &table, &options(given.clone())).unwrap_err();
    assert!(error.to_string().contains("limit is 1e8"), "{error}");
    let [found, plain] =
        ["y ~ x | state[u]", "y ~ x + C(state) * u"].map(|formula| fit(formula, &table, &given));
    row_has(&found, "x", json!(plain.coefficient("x").unwrap()), 1e-8);
}

#[test]
fn leverages_equal_those_of_columns() {
    let table = panel(3);
    let [found, plain] =
        ["y ~ x | state[year, u]", "y ~ x + C(state) * (year + u)"].map(|formula| {
            let found = fit(formula, &table, &json!({"weights": "w"}));
            json!(lineal::source::map_rows(&table, &found.influence(&table).unwrap(), 1).unwrap())
        });
    assert_contains(&found, &plain, 1e-8, "influence");
}

#[test]
fn brackets_elsewhere_are_refused_with_the_way_on() {
    for (formula, help) in [
        ("y ~ x[1]", "backticks"),
        ("y ~ x | state[[year]]", "C(state):year"),
        ("y ~ x | state[year + u]", "commas"),
        ("y ~ x | (state + shop)[year]", "each its own"),
        ("y ~ x + (1 | state[year])", "(1 + x | g)"),
        ("y ~ x | state[year", "`[` is never closed"),
    ] {
        let error = lineal::fit(formula, &panel(0), &Default::default()).unwrap_err().to_string();
        assert!(error.contains(help), "{formula}: {error}");
    }
}

#[test]
fn singletons_among_many_rows_change_nothing() {
    let (mut random, rows) = (Random::new(9), 150_000);
    let [x, noise] = [rows; 2].map(|rows| random.normals(rows));
    let mut levels = |count| Vec::from_iter((0..rows).map(|_| random.below(count) as f64));
    let (state, year) = (levels(900), levels(12));
    let state = (0..rows).map(|row| if row % 50 == 0 { -1.0 - row as f64 } else { state[row] });
    let table = Table::new()
        .numbers("state", Vec::from_iter(state))
        .numbers("year", year)
        .numbers("y", Vec::from_iter(x.iter().zip(noise).map(|(x, noise)| x + noise)))
        .numbers("x", x);
    let [found, plain] = [json!({}), json!({"where": "state >= 0"})]
        .map(|given| fit("y ~ x | state[year] + year", &table, &given));
    row_has(&found, "x", json!(plain.coefficient("x").unwrap()), 1e-8);
}

#[test]
fn counts_that_vary_wildly_converge_to_the_fit_with_columns() {
    for seed in 0..8 {
        let mut random = Random::new(seed);
        let [x, exposure, level, noise] = [400; 4].map(|rows| random.normals(rows));
        let [a, b] = [30, 12].map(|count| Vec::from_iter((0..400).map(|_| random.below(count))));
        let y =
            (0..400).map(|row| (0.5 * x[row] + 2.0 * (level[a[row]] + noise[row])).exp().ceil());
        let table = Table::new()
            .numbers("y", Vec::from_iter(y))
            .text("a", a.iter().map(usize::to_string))
            .text("b", b.iter().map(usize::to_string))
            .numbers("e", exposure)
            .numbers("x", x);
        let [found, plain] = ["y ~ x + offset(3 * e) | a + b", "y ~ x + offset(3 * e) + a + b"]
            .map(|formula| fit(formula, &table, &json!({"family": "poisson"})));
        row_has(&found, "x", json!({"estimate": plain.coefficient("x").unwrap().estimate}), 1e-6);
    }
}

#[test]
fn rows_that_a_trend_separates_add_nothing_to_the_dispersion_and_are_not_extended() {
    // State 0 has a count in its first year alone, so its trend runs to minus infinity.
    let (mut random, rows) = (Random::new(4), 60);
    let x = random.normals(rows);
    let count = |row| if (1..6).contains(&row) { 0.0 } else { 1.0 + random.below(9) as f64 };
    let table = Table::new()
        .numbers("y", Vec::from_iter((0..rows).map(count)))
        .numbers("state", Vec::from_iter((0..rows).map(|row| (row / 6) as f64)))
        .numbers("year", Vec::from_iter((0..rows).map(|row| (row % 6) as f64)))
        .numbers("x", x);
    let found = fit("y ~ x | state[year]", &table, &json!({"family": "quasipoisson"}));
    let plain = fit(
        "y ~ x + C(state) * year",
        &table,
        &json!({"family": "quasipoisson", "where": "state > 0"}),
    );
    row_has(&found, "x", json!(plain.coefficient("x").unwrap()), 1e-6);
    let new = Table::new()
        .numbers("x", vec![0.0; 2])
        .numbers("state", vec![0.0, 1.0])
        .numbers("year", vec![-5.0; 2]);
    let predicted = predictions(&found, &new);
    assert!(predicted[0].is_null() && predicted[1].is_number(), "{predicted}");
}
