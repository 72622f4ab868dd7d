//! Rows with counts give what the rows that they stand for give.

use lineal::Table;
use serde_json::{Value, json};

use crate::support::*;

/// The same data with a count for each row, and with each row as often as it counts.
fn tables() -> [Table<'static>; 2] {
    let (mut random, rows) = (Random::new(9), 150);
    let (x, noise) = (random.normals(rows), random.normals(rows));
    let counts: Vec<usize> = (0..rows).map(|_| random.below(5)).collect();
    let once: Vec<usize> = (0..rows).collect();
    let repeated = (0..rows).flat_map(|row| vec![row; counts[row]]).collect();
    [once, repeated].map(|picked: Vec<usize>| {
        let column =
            |value: &dyn Fn(usize) -> f64| picked.iter().map(|&row| value(row)).collect::<Vec<_>>();
        Table::new()
            .numbers("n", column(&|row| counts[row] as f64))
            .numbers("x", column(&|row| x[row]))
            .numbers("z", column(&|row| x[row] + (row as f64).sin()))
            .numbers("y", column(&|row| x[row] + noise[row] * (2.0 + x[row]) + (row % 12) as f64))
            .numbers("visits", column(&|row| (x[row] / 2.0 + noise[row]).exp().floor()))
            .numbers("w", column(&|row| (1 + row % 3) as f64))
            .text("g", picked.iter().map(|row| format!("g{}", row % 12)))
            .text("pair", picked.iter().map(|row| format!("p{}", row / 2)))
    })
}

/// Leaves out whatever counts or names rows of the file.
fn figures(mut all: Value) -> Value {
    if let Some(fields) = all.as_object_mut() {
        for name in
            ["n_dropped", "singletons_dropped", "empty_dropped", "notes", "discounted", "steps"]
        {
            fields.remove(name);
        }
        fields.values_mut().for_each(|field| *field = figures(field.take()));
    }
    all
}

#[test]
fn estimates_errors_tests_likelihoods_and_verdicts_are_those_of_the_expanded_rows() {
    let [counted, expanded] = tables();
    let cases = [
        ("y ~ x + g", json!({"anova": true})),
        ("y ~ poly(x, 2) + ns(z, 3)", json!({"weights": "w", "se": "hc3"})),
        ("y ~ x", json!({"cluster": ["g"]})),
        ("y ~ x", json!({"cluster": ["g"], "se": "cr1", "weights": "w"})),
        ("y ~ x | pair + g", json!({"se": "hc1"})),
        ("y ~ 1 | x ~ z", json!({"se": "hc1"})),
        ("y ~ x + (1 | g)", json!({"weights": "w"})),
        ("y ~ x + z", json!({"lasso": 0.1})),
        ("visits ~ x", json!({"family": "poisson", "se": "hc2"})),
        ("visits ~ x | g", json!({"family": "negbin"})),
        ("visits ~ x", json!({"family": "quasipoisson", "anova": true})),
        ("I(visits > 0) ~ x", json!({"family": "binomial", "weights": "w"})),
        ("I(visits + 1) ~ x", json!({"family": "gamma", "link": "log", "weights": "w"})),
        ("y ~ x", json!({"loss": "huber", "weights": "w"})),
        ("y ~ x", json!({"loss": "bisquare", "se": "hc1"})),
        ("y ~ x", json!({"quantile": 0.7})),
    ];
    for (formula, mut given) in cases {
        let what = format!("{formula} {given}");
        let plain = lineal::fit(formula, &expanded, &options(given.clone())).expect(&what);
        given["counts"] = json!("n");
        let found = lineal::fit(formula, &counted, &options(given)).expect(&what);
        assert_contains(&figures(json(&found)), &figures(json(&plain)), 1e-6, &what);
        let verdicts = |check: lineal::Check| {
            json!(
                check
                    .assumptions
                    .iter()
                    .map(|of| json!([of.verdict, of.p_value]))
                    .collect::<Vec<_>>()
            )
        };
        assert_contains(
            &verdicts(found.check(&counted).unwrap()),
            &verdicts(plain.check(&expanded).unwrap()),
            1e-4,
            &what,
        );
    }
}

#[test]
fn a_fit_takes_no_longer_for_huge_counts_and_a_check_refuses_them() {
    let table = Table::new()
        .numbers("x", vec![0.0, 0.0, 1.0, 1.0])
        .numbers("y", vec![0.0, 1.0, 0.0, 1.0])
        .numbers("n", vec![3e11, 1e11, 1e11, 3e11]);
    let found = lineal::fit(
        "y ~ x",
        &table,
        &options(json!({"counts": "n", "family": "binomial", "se": "hc0"})),
    )
    .unwrap();
    // The log of the odds ratio, and Woolf's error.
    row_has(
        &found,
        "x",
        json!({"estimate": 9f64.ln(), "std_error": (2.0 / 3e11 + 2.0 / 1e11_f64).sqrt()}),
        1e-9,
    );
    assert!(found.check(&table).unwrap_err().to_string().contains("800,000,000,000 rows"));
}
