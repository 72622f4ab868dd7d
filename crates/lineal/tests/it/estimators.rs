//! Splines, models of counts, resistant and quantile fits, and bounds.

use lineal::{Fit, Table};
use serde_json::{Value, json};

use crate::support::*;

fn fit(formula: &str, table: &Table<'_>, given: Value) -> Fit {
    lineal::fit(formula, table, &options(given)).unwrap()
}

fn predictions(fit: &Fit, new: &impl lineal::Source) -> Vec<f64> {
    let saved = Fit::from_json(fit.to_json().unwrap()).unwrap();
    saved.predict(new, &Default::default()).unwrap().values
}

#[test]
fn each_agrees_with_r_and_predicts_alike_once_saved() {
    for case in read_json("fixtures/estimators.json")["cases"].as_array().unwrap() {
        let (formula, data) =
            (case["formula"].as_str().unwrap(), open(case["data"].as_str().unwrap()));
        let what = format!("{formula} {}", case["options"]);
        let found = lineal::fit(formula, &data, &options(case["options"].clone())).expect(&what);
        assert_contains(
            &json(&found),
            &case["expected"],
            case["tolerance"].as_f64().unwrap(),
            &what,
        );
        let own = found.predict(&data, &Default::default()).unwrap().values;
        assert_eq!(json!(own), json!(predictions(&found, &data)), "{what}");
        found.check(&data).expect(&what);
        if let Ok(new) = serde_json::from_value::<Vec<f64>>(case["new"].clone()) {
            let new = Table::new().text("g", vec!["b"; new.len()]).numbers("x", new);
            assert_contains(&json!(predictions(&found, &new)), &case["predictions"], 1e-9, &what);
        }
    }
}

#[test]
fn an_absorbed_model_of_counts_equals_one_with_indicators() {
    let data = open("outcomes.csv");
    for errors in
        [json!({"se": "hc1"}), json!({"cluster": ["firm"]}), json!({"se": "hac", "time": "t"})]
    {
        let mut given = errors.clone();
        given["family"] = json!("poisson");
        let [absorbed, plain] = ["count ~ x + u | g", "count ~ x + u + g"]
            .map(|formula| lineal::fit(formula, &data, &options(given.clone())).unwrap());
        let x = plain.coefficient("x").unwrap();
        row_has(&absorbed, "x", json!({"estimate": x.estimate, "std_error": x.std_error}), 1e-7);
        assert_contains(
            &json!(predictions(&absorbed, &data)),
            &json!(predictions(&plain, &data)),
            1e-8,
            "means",
        );
    }
}

/// From 20,000 rows the minimum is approached by gradients alone.
#[test]
fn a_large_absorbed_model_of_counts_equals_one_with_indicators() {
    let (mut random, rows) = (Random::new(5), 24_000);
    let [x, u, noise] = [rows; 3].map(|rows| random.normals(rows));
    let mut levels = |count| (0..rows).map(|_| random.below(count) as f64).collect::<Vec<_>>();
    let (firm, day, step) = (levels(60), levels(12), levels(2));
    let each = |value: &dyn Fn(usize) -> f64| (0..rows).map(value).collect::<Vec<_>>();
    let mean = |row: usize| {
        (0.6 * x[row] + 3.0 * firm[row].sin() + day[row].cos() + 0.5 * noise[row]).exp()
    };
    let is_lost = |row: usize| row.is_multiple_of(500);
    let table = Table::new()
        .numbers("y", each(&|row| if is_lost(row) { 0.0 } else { mean(row).round() }))
        .numbers("amount", each(&mean))
        .numbers("lost", each(&|row| f64::from(is_lost(row))))
        .numbers("x", each(&|row| 2000.0 + x[row] + firm[row]))
        .numbers("chain", each(&|row| ((firm[row] + step[row]) / 2.0).floor()))
        .numbers("w", each(&|row| u[row].exp()))
        .numbers("u", u)
        .numbers("firm", firm)
        .numbers("day", day);
    for (model, other, given, steps) in [
        ("y ~ x + u", "day", json!({"family": "poisson", "cluster": ["firm"]}), 1..=1),
        ("y ~ x + offset(u / 9)", "day", json!({"family": "poisson", "weights": "w"}), 1..=1),
        ("y ~ x + u", "chain", json!({"family": "poisson"}), 2..=9),
        ("y ~ x + lost", "day", json!({"family": "poisson"}), 2..=50),
        ("amount ~ x + u", "day", json!({"family": "gamma", "link": "log"}), 2..=3),
    ] {
        let absorbed = fit(&format!("{model} | firm + {other}"), &table, given.clone());
        let plain = fit(&format!("{model} + C(firm) + C({other})"), &table, given);
        for found in &absorbed.coefficients {
            let expected = plain.coefficient(&found.term).unwrap();
            row_has(
                &absorbed,
                &found.term,
                json!({"estimate": expected.estimate, "std_error": expected.std_error}),
                1e-7,
            );
        }
        has(&absorbed, json!({"deviance": plain.deviance}), 1e-9);
        let taken = absorbed.generalized.as_ref().unwrap().steps;
        assert!(steps.contains(&taken), "{}: {taken} of Newton's steps", absorbed.formula);
    }
}

#[test]
fn a_column_that_separates_together_with_the_effects_is_withheld() {
    let mut random = Random::new(2);
    let x = random.normals(400);
    let is_lost = |row: usize| row.is_multiple_of(41);
    let y = (0..400).map(|row| {
        if is_lost(row) || row % 20 == 7 {
            0.0
        } else {
            (x[row].exp() + random.below(3) as f64).round()
        }
    });
    let table = Table::new()
        .numbers("y", y.collect::<Vec<_>>())
        .numbers("x", x.clone())
        .numbers("lost", (0..400).map(|row| f64::from(is_lost(row))).collect::<Vec<_>>())
        .numbers(
            "d",
            (0..400).map(|row| (row % 20) as f64 + f64::from(is_lost(row))).collect::<Vec<_>>(),
        )
        .text("g", (0..400).map(|row| (row % 20).to_string()));
    let rest =
        fit("y ~ x + g", &table, json!({"family": "poisson", "where": "lost == 0 & g != '7'"}));
    for term in ["d", "lost"] {
        let found = fit(&format!("y ~ x + {term} | g"), &table, json!({"family": "poisson"}));
        has(&found, json!({"n": 380, "empty_dropped": 20, "singletons_dropped": 0}), 0.0);
        row_has(&found, term, json!({"estimate": null, "std_error": null}), 0.0);
        row_has(&found, "x", json!(rest.coefficient("x").unwrap()), 1e-6);
        assert!(note(&found.notes, "separation").contains(&format!("`{term}`")));
    }
}

#[test]
fn counts_that_vary_too_little_give_poissons_fit_and_no_theta() {
    let table = Table::new()
        .numbers("y", vec![3.0, 4.0, 4.0, 5.0, 5.0, 6.0])
        .numbers("x", vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    let [negbin, poisson] =
        ["negbin", "poisson"].map(|family| fit("y ~ x", &table, json!({"family": family})));
    assert_eq!(
        (&negbin.coefficients, negbin.generalized.as_ref().unwrap().theta),
        (&poisson.coefficients, None)
    );
    assert!(note(&negbin.notes, "no_overdispersion").contains("theta"));
}

#[test]
fn mm_ignores_a_cluster_of_high_leverage_that_huber_follows() {
    for rows in [100, 20_000] {
        let mut random = Random::new(rows as u64);
        let (mut x, mut y) = (random.normals(rows), random.normals(rows));
        for row in 0..rows {
            (x[row], y[row]) = if row % 10 < 3 {
                (20.0 + x[row], y[row] - 40.0)
            } else {
                (x[row], 2.0 * x[row] + y[row])
            };
        }
        let table = Table::new().numbers("x", x).numbers("y", y);
        let [mm, huber] =
            ["bisquare", "huber"].map(|loss| fit("y ~ x", &table, json!({"loss": loss})));
        assert!(
            (mm.estimate("x").unwrap() - 2.0).abs() < 0.3 && huber.estimate("x").unwrap() < 0.0
        );
        // The error is that of the rows that are kept.
        assert_close(
            mm.coefficient("x").unwrap().std_error.unwrap(),
            (0.7 * rows as f64).sqrt().recip(),
            0.3,
            "SE",
        );
        let resistance = mm.resistance.as_ref().unwrap();
        assert_close(resistance.n_discounted as f64, 0.3 * rows as f64, 0.01, "discounted");
        assert!(
            resistance
                .discounted
                .iter()
                .all(|row| row.weight == 0.0 && (row.place.row.unwrap() - 1) % 10 < 3)
        );
    }
}

#[test]
fn an_exact_line_with_one_outlier_is_found() {
    let x: Vec<f64> = (0..12).map(f64::from).collect();
    let y: Vec<f64> = x.iter().map(|&x| if x == 4.0 { 50.0 } else { 1.0 + 2.0 * x }).collect();
    let table = Table::new().numbers("x", x).numbers("y", y);
    for given in [json!({"loss": "huber"}), json!({"loss": "bisquare"}), json!({"quantile": 0.5})] {
        let found = fit("y ~ x", &table, given);
        row_has(&found, "x", json!({"estimate": 2.0, "std_error": null}), 1e-9);
        assert!(
            found
                .resistance
                .iter()
                .all(|of| of.n_discounted == 1 && of.discounted[0].place.row == Some(5))
        );
    }
}

/// With only a factor, the best line is each level's own quantile, which sorting gives.
#[test]
fn a_quantile_of_more_rows_than_are_kept_has_the_least_loss() {
    let (mut random, rows) = (Random::new(4), 30_000);
    let levels: Vec<usize> =
        (0..rows).map(|row| if row < 7 { 5 } else { random.below(5) }).collect();
    let smooth: Vec<f64> =
        levels.iter().map(|&level| (random.normal() * (1 + level) as f64 / 2.0).exp()).collect();
    for y in [smooth.clone(), smooth.iter().map(|of| of.round()).collect()] {
        let table =
            Table::new().numbers("y", y.clone()).text("g", levels.iter().map(usize::to_string));
        for share in [0.5, 0.02, 0.9] {
            let least = |level: usize| {
                let mut own: Vec<f64> =
                    (0..rows).filter(|&row| levels[row] == level).map(|row| y[row]).collect();
                own.sort_by(f64::total_cmp);
                let at = own[(share * own.len() as f64) as usize];
                own.iter().map(|y| (y - at) * (share - f64::from(*y < at))).sum::<f64>()
            };
            let [one, two] = [1, 2].map(|threads| {
                fit("y ~ g", &table, json!({"quantile": share, "threads": threads}))
            });
            has(&one, json!({"quantile": {"loss": (0..6).map(least).sum::<f64>()}}), 1e-10);
            assert_eq!(json(&one), json(&two));
        }
    }
}

#[test]
fn a_coefficient_at_its_bound_has_no_test() {
    let found = lineal::fit(
        "cost ~ x + I(-x^3) + v",
        &open("outcomes.csv"),
        &options(json!({"nonnegative": ["x", "I(-x^3)", "v"]})),
    )
    .unwrap();
    let (held, free): (Vec<_>, Vec<_>) =
        found.coefficients.iter().partition(|each| each.estimate == Some(0.0));
    assert!(
        !held.is_empty()
            && held.iter().all(|each| each.p_value.is_none() && each.std_error.is_none())
    );
    assert!(free.iter().all(|each| each.p_value.is_some()));
    assert!(note(&found.notes, "at_bound").contains(&held[0].term));
}

#[test]
fn what_cannot_be_meant_is_refused_with_its_cause() {
    let cases = [
        ("x ~ u", json!({"family": "negbin"}), "needs 0 or more"),
        ("x ~ u", json!({"family": "quasipoisson"}), "needs 0 or more"),
        ("x ~ u", json!({"quantile": 1.0}), "between 0 and 1"),
        ("x ~ u", json!({"quantile": 0.5, "loss": "huber"}), "does not combine"),
        ("x ~ u", json!({"counts": "w"}), "the count `w` is 0.593"),
        ("x ~ u", json!({"counts": "m"}), "whole numbers"),
        ("x ~ u", json!({"counts": "k", "se": "hac", "time": "t"}), "no order"),
        ("x ~ u", json!({"nonnegative": "v"}), "not a term"),
        ("x ~ u", json!({"unpenalized": "u"}), "needs --lasso"),
        ("won ~ u | g", json!({"family": "binomial"}), "biased"),
        ("cbind(count, k) ~ u", json!({}), "binomial"),
        ("cbind(u, 9) ~ x", json!({"family": "binomial"}), "needs 0 or 1"),
        ("x ~ ns(won, 2)", json!({}), "more distinct values"),
        ("x ~ ns(pmax(u, 0), 4)", json!({}), "coincide"),
        ("x ~ ns(u, knots = 9)", json!({}), "must lie between"),
        ("x ~ ns(u)", json!({}), "degrees of freedom"),
        ("x ~ bs(u, 4)", json!({}), "use ns("),
        ("x ~ lag(u)", json!({}), "--time"),
        ("x ~ g %in% h", json!({}), "a/b"),
        ("x ~ cut(u, 3)", json!({}), "two or more"),
        ("x ~ log(tolower(g))", json!({}), "gives text"),
    ];
    for (formula, given, cause) in cases {
        let error = lineal::fit(formula, &open("outcomes.csv"), &options(given))
            .expect_err(formula)
            .to_string();
        assert!(error.contains(cause), "{formula}: {error}");
    }
}
