//! Problems on which a search can stop short, or give up. The expected values are R's, or exact.

use lineal::{Fit, Table};
use serde_json::{Value, json};

use crate::support::*;

fn fit(name: &str, formula: &str, given: Value) -> Fit {
    lineal::fit(formula, &open(format!("solvers/{name}")), &options(given)).unwrap()
}

fn of_table(table: &Table<'_>, formula: &str, given: Value) -> Fit {
    lineal::fit(formula, table, &options(given)).unwrap()
}

fn estimate(fit: &Fit, term: &str) -> f64 {
    fit.coefficient(term).unwrap().estimate.unwrap()
}

fn std_devs(fit: &Fit) -> Vec<f64> {
    let groups = &fit.hierarchy.as_ref().unwrap().random_effects;
    groups.iter().flat_map(|of| &of.components).map(|of| of.std_dev).collect()
}

#[test]
fn slopes_that_conflict_within_and_between_groups_give_the_better_optimum() {
    let found = fit("mixed-local-optimum.csv", "y ~ x + (1 | g)", json!({}));
    has(&found, json!({"reml_criterion": 147.67, "sigma": 0.530}), 1e-3);
    row_has(&found, "x", json!({"estimate": 1.076, "std_error": 0.0673}), 1e-3);
}

#[test]
fn independent_effects_on_an_uncentred_column_give_the_better_optimum() {
    let found = fit("mixed-independent-slopes-optimum.csv", "y ~ age + (1 + age || id)", json!({}));
    has(&found, json!({"reml_criterion": 486.62}), 2e-5);
    row_has(&found, "age", json!({"std_error": 0.567}), 1e-3);
}

#[test]
fn precise_measurements_in_nested_groups_are_fitted() {
    let found = fit("mixed-nested-precise-refused.csv", "y ~ 1 + (1 | batch/sample)", json!({}));
    has(&found, json!({"reml_criterion": 748.80}), 1e-5);
    assert_contains(&json!(std_devs(&found)), &json!([0.0, 346.96]), 2e-5, "SD");
    let found = fit(
        "mixed-nested-precise-refused-stalls.csv",
        "y ~ x + z + (1 | h/g)",
        json!({"ml": true}),
    );
    has(&found, json!({"log_likelihood": -178.73 / 2.0}), 3e-5);
}

/// In a balanced design REML gives the analysis of variance's estimates.
#[test]
fn crossed_variances_are_exact_at_any_ratio() {
    let (a, b): (Vec<usize>, Vec<usize>) = (0..48).map(|row| (row % 8, row / 8)).unzip();
    let mut random = Random::new(3);
    // Multiples of a power of two, whose sums are exact.
    let mut draws = |count| {
        random.normals(count).iter().map(|of| (of * 64.0).round() / 64.0).collect::<Vec<_>>()
    };
    let (of_a, of_b, noise) = (draws(8), draws(6), draws(48));
    let variance = |all: &[f64]| {
        let mean = all.iter().sum::<f64>() / all.len() as f64;
        all.iter().map(|of| (of - mean).powi(2)).sum::<f64>() / (all.len() - 1) as f64
    };
    let means = |values: &[f64], codes: &[usize], levels: usize| -> Vec<f64> {
        let sum =
            |level| (0..48).filter(|&row| codes[row] == level).map(|row| values[row]).sum::<f64>();
        (0..levels).map(|level| sum(level) * levels as f64 / 48.0).collect()
    };
    let between = 42.0 * variance(&means(&noise, &a, 8)) + 40.0 * variance(&means(&noise, &b, 6));
    let error = (47.0 * variance(&noise) - between) / 35.0;
    for (large, other) in [(4, 4), (14, 3), (3, 14), (20, 20), (30, 4), (30, 27)] {
        let y: Vec<f64> = (0..48)
            .map(|row| {
                of_a[a[row]] * 2f64.powi(large) + of_b[b[row]] * 2f64.powi(other) + noise[row]
            })
            .collect();
        let expected = [(&a, 8, 6.0), (&b, 6, 8.0)].map(|(codes, levels, rows)| {
            (variance(&means(&y, codes, levels)) - error / rows).sqrt()
        });
        let table = Table::new()
            .numbers("y", y)
            .text("a", a.iter().map(usize::to_string))
            .text("b", b.iter().map(usize::to_string));
        let found = of_table(&table, "y ~ 1 + (1 | a) + (1 | b)", json!({}));
        has(&found, json!({"sigma": error.sqrt()}), 1e-5);
        assert_contains(&json!(std_devs(&found)), &json!(expected), 1e-5, &format!("2^{large}"));
    }
}

#[test]
fn a_tuned_penalty_passes_a_shallow_dip() {
    let formula = "y ~ year + year^2 + z1 + z2 + z3 + z4 + z5 + z6";
    for method in ["ridge", "lasso"] {
        let found =
            fit("penalty-cv-local-minimum.csv", formula, json!({method: "cv", "folds": "fold"}));
        let rmse = found.cv.as_ref().unwrap().rmse;
        assert!((0.5..0.56).contains(&rmse), "{method}: {rmse}");
    }
}

#[test]
fn a_constant_column_is_the_free_intercept_if_there_is_no_other() {
    let found =
        fit("lasso-constant-column.csv", "y ~ 0 + one + a + b + c + d", json!({"lasso": 0.05}));
    row_has(&found, "one", json!({"estimate": 2.547}), 2e-4);
    assert!(note(&found.notes, "constant_column").contains("`one`"));
}

#[test]
fn a_column_that_is_constant_but_for_rounding_gets_nothing() {
    let ridge = fit("penalty-rounding-column.csv", "y ~ a + b + total", json!({"ridge": 0.1}));
    row_has(&ridge, "(Intercept)", json!({"estimate": 2.8947}), 2e-5);
    let boost = json!({"method": "boost", "steps": 200});
    for given in [json!({"lasso": 0.01}), json!({"ridge": "cv"}), json!({"lasso": "cv"}), boost] {
        let [with, without] = ["y ~ a + b + total", "y ~ a + b"]
            .map(|formula| fit("penalty-rounding-column.csv", formula, given.clone()));
        assert_eq!(estimate(&with, "total"), 0.0, "{given}");
        assert_close(
            estimate(&with, "(Intercept)"),
            estimate(&without, "(Intercept)"),
            1e-12,
            "intercept",
        );
    }
}

#[test]
fn a_count_whose_mean_underflows_is_fitted() {
    let found = fit("poisson-underflow-refused.csv", "y ~ dist + g", json!({"family": "poisson"}));
    row_has(&found, "dist", json!({"estimate": -0.495115}), 2e-6);
    has(&found, json!({"generalized": {"pearson_dispersion": null}}), 0.0);
    assert!(note(&found.notes, "overdispersed").contains("vastly more"));
}

#[test]
fn a_level_far_in_the_tails_is_withheld_and_changes_nothing_else() {
    for (link, far) in [("probit", 9.0), ("probit", 60.0), ("logit", 40.0)] {
        let mut random = Random::new(5);
        let x = [random.normals(200), vec![far, -1.3 * far]].concat();
        let y: Vec<f64> = x.iter().map(|x| f64::from(1.5 * x > random.normal())).collect();
        let g = (0..202).map(|row| if row < 200 { ["a", "b"][row % 2] } else { "c" });
        let table = Table::new().numbers("y", y).numbers("x", x).text("g", g);
        let found = of_table(&table, "y ~ x + g", json!({"family": "binomial", "link": link}));
        let rest = of_table(
            &table,
            "y ~ x + g",
            json!({"family": "binomial", "link": link, "where": "g != 'c'"}),
        );
        row_has(&found, "g[c]", json!({"estimate": null, "std_error": null}), 0.0);
        assert!(note(&found.notes, "flat_likelihood").contains("flat in `g[c]`"), "{link} {far}");
        for term in ["(Intercept)", "x", "g[b]"] {
            row_has(&found, term, json!(rest.coefficient(term).unwrap()), 1e-6);
        }
    }
}

#[test]
fn mispredicted_rows_of_a_flat_level_keep_their_part_in_robust_errors() {
    let mut random = Random::new(6);
    let x = [random.normals(3000), vec![-20.0, 20.0]].concat();
    let y: Vec<f64> =
        x.iter().map(|&x| f64::from((x > random.normal()) != (x.abs() == 20.0))).collect();
    let g = (0..3002).map(|row| if row < 3000 { "a" } else { "c" });
    let table = Table::new().numbers("y", y).numbers("x", x).text("g", g);
    let [robust, classical] = ["hc0", "classical"]
        .map(|se| of_table(&table, "y ~ x + g", json!({"family": "binomial", "se": se})));
    let error = |fit: &Fit| fit.coefficient("x").unwrap().std_error.unwrap();
    assert!(robust.estimate("g[c]").is_none() && error(&robust) > 1.5 * error(&classical));
    robust.check(&table).unwrap();
}

#[test]
fn two_rows_for_two_effects_may_leave_the_errors_nothing() {
    let on_errors = |seed| {
        let mut random = Random::new(seed);
        let (x, effects) = (random.normals(40), random.normals(40));
        let y: Vec<f64> = (0..40)
            .map(|row| effects[row / 2] + x[row] * effects[20 + row / 2] + 0.1 * random.normal())
            .collect();
        let table = Table::new()
            .numbers("y", y)
            .numbers("x", x)
            .text("g", (0..40).map(|row| (row / 2).to_string()));
        let found = of_table(&table, "y ~ x + (x || g)", json!({}));
        assert!(found.coefficient("x").unwrap().std_error.is_some());
        found.notes.iter().any(|note| note.message.contains("about zero"))
    };
    assert!((0..30).filter(|&seed| on_errors(seed)).count() > 0);
}

#[test]
fn absorbed_effects_converge_under_extreme_weights() {
    let weighted = |name| fit(name, "y ~ x | a + b", json!({"weights": "w"}));
    row_has(&weighted("absorbed-extreme-weights.csv"), "x", json!({"estimate": 0.735377}), 1e-6);
    has(&weighted("absorbed-extreme-weights-silent.csv"), json!({"sigma": 1.2078}), 5e-5);
}

#[test]
fn three_absorbed_factors_equal_two_and_indicators() {
    let [three, two] = ["y ~ x | worker + firm + year", "y ~ x + C(year) | worker + firm"]
        .map(|formula| fit("three-factors.csv.gz", formula, json!({})));
    row_has(&three, "x", json!(two.coefficient("x").unwrap()), 1e-10);
}

#[test]
fn a_long_chain_of_levels_equals_indicators_whatever_the_weights_and_threads() {
    let (mut random, rows) = (Random::new(11), 1800);
    let codes = |code: fn(usize) -> usize| (0..rows).map(move |row| code(row).to_string());
    let table = Table::new()
        .numbers("y", random.normals(rows))
        .numbers("x", random.normals(rows))
        .numbers("w", (0..rows).map(|_| 10f64.powi(random.below(15) as i32)).collect::<Vec<_>>())
        .text("a", codes(|row| row / 6))
        .text("b", codes(|row| (row + 3) / 12))
        .text("c", codes(|row| row * row % 7));
    for weights in [json!(null), json!("w")] {
        let plain = of_table(&table, "y ~ x + a + b + c", json!({"weights": weights}));
        let [one, two] = [1, 2].map(|threads| {
            of_table(&table, "y ~ x | a + b + c", json!({"weights": weights, "threads": threads}))
        });
        assert_eq!(json(&one), json(&two));
        row_has(&one, "x", json!(plain.coefficient("x").unwrap()), 1e-9);
        has(&one, json!({"sigma": plain.sigma, "df_residual": plain.df_residual}), 1e-11);
    }
}
