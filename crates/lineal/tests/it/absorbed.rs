//! Absorbed effects against fixest, and against explicit indicators.

use lineal::{Executor, Fit, Options, Table};
use serde_json::{Value, json};

use crate::invariance::Partitions;
use crate::support::{Random, assert_close, assert_contains, json, mixed_table, note, options};
use crate::{model_file, reference, traps};

fn fit(formula: &str, table: &Table<'_>) -> Fit {
    lineal::fit(formula, table, &Options::default()).unwrap()
}

fn predict(fit: &Fit, table: &Table<'_>) -> Value {
    json!(fit.predict(table, &Default::default()).unwrap().values)
}

fn numbers(rows: usize, value: impl FnMut(usize) -> f64) -> Vec<f64> {
    (0..rows).map(value).collect()
}

#[test]
fn estimates_and_predictions_agree_with_fixest() {
    reference::agree_with("absorbed", 1e-7);
}

#[test]
fn robust_errors_and_instruments_agree_with_fixest() {
    reference::agree_with("absorbed_robust", 1e-7);
    let (fit, _) = traps::pass("singleton_groups");
    assert!(note(&fit.notes, "singletons_dropped").contains("20 singletons"));
}

#[test]
fn residuals_and_influence_equal_those_of_indicators() {
    let table = mixed_table(600, 20);
    let influence = |formula| {
        let fit = lineal::fit(formula, &table, &options(json!({"weights": "w"}))).unwrap();
        let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
        json!(lineal::source::map_rows(&table, &loaded.influence(&table).unwrap(), 1).unwrap())
    };
    assert_contains(&influence("y ~ x + g | big"), &influence("y ~ x + g + big"), 1e-8, "one");
    let (two, explicit) = (influence("y ~ x | g + big"), influence("y ~ x + g + big"));
    assert_contains(&two[1], &explicit[1], 1e-8, "two");
    assert!(two[2].as_array().unwrap().iter().all(Value::is_null));
}

/// 300 groups of 5 rows, with a `size` each. `bent` has a curve, and `fanned` an uneven spread.
pub fn planted() -> Table<'static> {
    let mut random = Random::new(11);
    let [x, noise, effects, sizes] = [1500; 4].map(|rows| random.normals(rows));
    let line = |row: usize| x[row] + 3.0 * effects[row / 5];
    Table::new()
        .numbers("clean", numbers(1500, |row| line(row) + noise[row]))
        .numbers("bent", numbers(1500, |row| line(row) + 0.5 * x[row] * x[row] + noise[row]))
        .numbers("fanned", numbers(1500, |row| line(row) + noise[row] * (0.7 * x[row]).exp()))
        .numbers("size", numbers(1500, |row| sizes[row / 5]))
        .numbers("g", numbers(1500, |row| (row / 5) as f64))
        .text("f", (0..1500).map(|row| ["a", "b", "c"][row % 3]))
        .text("same", ["one"; 1500])
        .numbers("x", x)
}

/// The positions of the assumptions that fail, and all the remedies.
pub fn failures(formula: &str) -> (Vec<usize>, Vec<String>) {
    let table = planted();
    let found = fit(formula, &table).check(&table).unwrap().assumptions;
    let failed = (0..7).filter(|&at| found[at].verdict == lineal::Verdict::Fail).collect();
    (failed, found.into_iter().filter_map(|each| Some(each.remedy?.to_string())).collect())
}

#[test]
fn check_finds_what_was_planted_and_no_more() {
    for formula in ["clean ~ x + f + same | g", "clean ~ x | g + f", "clean ~ 1 | g"] {
        assert_eq!(failures(formula), (vec![], vec![]), "{formula}");
    }
    assert_eq!(failures("bent ~ x | g + f"), (vec![0], vec!["bent ~ x + I(x^2) | g + f".into()]));
    assert_eq!(failures("clean ~ x + size | g + f").0, [5]);
    assert!(failures("fanned ~ x | g").1.contains(&"--se hc1".to_owned()));
}

#[test]
fn effects_equal_explicit_indicators() {
    let table = mixed_table(3000, 60).numbers("round", numbers(3000, |row| (row % 7) as f64));
    for (slopes, groups) in [
        ("x + z", "big"),
        ("x * g + poly(z, 2) + offset(x / 3)", "big"),
        ("x + z^2 + I(x > 0) + C(round)", "big + g"),
        ("x + z", "g:region + round"),
        ("1", "g + big"),
    ] {
        let fit =
            |formula: String| lineal::fit(&*formula, &table, &options(json!({"weights": "w"})));
        let absorbed = fit(format!("y ~ {slopes} | {groups}")).unwrap();
        let explicit = fit(format!("y ~ {slopes} + {}", groups.replace("round", "C(round)")));
        let (explicit, actual) = (explicit.unwrap(), json(&absorbed));
        let mut expected = json(&explicit);
        let shared = |each: &Value| absorbed.coefficient(each["term"].as_str().unwrap()).is_some();
        expected["coefficients"].as_array_mut().unwrap().retain(shared);
        for key in ["coefficients", "df_residual", "r_squared", "adj_r_squared", "sigma", "aic"] {
            assert_contains(&actual[key], &expected[key], 1e-9, &format!("{groups}: {key}"));
        }
        assert_contains(&predict(&absorbed, &table), &predict(&explicit, &table), 1e-8, groups);
    }
}

#[test]
fn threads_parts_and_clusters_of_machines_change_nothing() {
    let formula = "y ~ poly(x, 6) + poly(z, 3) + I(x > z - 50) | big + g";
    let table = || mixed_table(1500, 500);
    let given = |threads| options(json!({"weights": "w", "threads": threads}));
    let whole = json(&lineal::fit(formula, &table(), &given(1)).unwrap());
    assert!(whole["singletons_dropped"].as_u64() > Some(50));
    let split =
        |threads| json(&lineal::fit(formula, &table().rows_per_part(70), &given(threads)).unwrap());
    assert_eq!(split(1), split(4));
    assert_contains(&split(4), &whole, 1e-9, "parts");
    let cluster = Partitions(table());
    let there = lineal::fit(formula, Executor::on_cluster(&cluster.0, &cluster), &given(1));
    assert_contains(&json(&there.unwrap()), &whole, 1e-9, "remote");
}

/// Level `i` of `a` meets only levels `i` and `i + 1` of `b`, which is the slowest case.
fn chain(levels: usize, rows_per_pair: usize) -> Table<'static> {
    let (mut random, rows) = (Random::new(3), 2 * levels * rows_per_pair);
    let pair = |row: usize| row / rows_per_pair;
    let (a, b) = (
        numbers(rows, |row| (pair(row) / 2) as f64),
        numbers(rows, |row| pair(row).div_ceil(2) as f64),
    );
    let x = random.normals(rows);
    let y = numbers(rows, |row| 2.0 * x[row] + a[row].sin() + b[row] + random.normal());
    Table::new()
        .numbers("pair", numbers(rows, |row| pair(row) as f64))
        .numbers("sum", numbers(rows, |row| 1e9 + a[row].sqrt() - b[row].cos()))
        .numbers("moved", numbers(rows, |row| 3.0 * x[row] + 100.0 * b[row].sqrt()))
        .numbers("a", a)
        .numbers("b", b)
        .numbers("x", x)
        .numbers("y", y)
}

#[test]
fn a_long_chain_is_solved_and_what_it_determines_is_aliased() {
    // In a chain each pair of levels has an effect of its own, so one factor gives the answer.
    let table = chain(1000, 3);
    let (both, pairs) = (fit("y ~ sum + x + moved | a + b", &table), fit("y ~ x | pair", &table));
    assert_contains(&json(&both)["coefficients"][1], &json(&pairs)["coefficients"][0], 1e-9, "x");
    assert_eq!((both.estimate("sum"), both.estimate("moved")), (None, None));
    assert!(both.notes[0].message.contains("the effects of `a` and `b` determine it"));
    assert!(both.notes[1].message.contains("moved = 3 × x, but for the absorbed effects"));
    assert_contains(&predict(&both, &table), &predict(&pairs, &table), 1e-6, "fitted");
}

#[test]
fn singletons_are_dropped_until_none_remain() {
    // The last row is alone in `b`, and dropping it leaves the one before alone in `a`, and so on.
    let table = Table::new()
        .numbers("a", vec![1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 3.0, 3.0])
        .numbers("b", vec![1.0, 2.0, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0])
        .text("f", ["q", "r", "r", "q", "r", "p", "q", "q"])
        .numbers("y", vec![1.0, 4.0, 2.0, 8.0, 5.0, 7.0, 1.0, 3.0]);
    let fit = fit("y ~ f | a + b", &table);
    assert_eq!((fit.n, fit.n_dropped, fit.df_residual), (5, 3, 1));
    assert_eq!((fit.coefficients.len(), &*fit.reference_levels[0].level), (1, "q"));
    assert!(note(&fit.notes, "singletons_dropped").contains("3 singletons"));
    let error = lineal::fit("y ~ x | a + b", &chain(50, 1), &Options::default()).unwrap_err();
    assert!(error.problem.contains("each is a singleton"), "{error}");
}

#[test]
fn only_what_the_fit_determines_is_predicted() {
    // Levels 0 and 1 of both factors never meet levels 2 and 3.
    let (mut random, a, b) = (Random::new(1), |row| row % 4, |row| row % 4 / 2 * 2 + row / 4 % 2);
    let table = Table::new()
        .numbers("a", numbers(40, |row| a(row) as f64))
        .numbers("b", numbers(40, |row| b(row) as f64))
        .numbers("size", numbers(40, |row| (a(row) % 2) as f64))
        .numbers("x", random.normals(40))
        .numbers("y", random.normals(40));
    let new = Table::new()
        .numbers("a", vec![0.0, 0.0, 9.0, 3.0, 3.0])
        .numbers("b", vec![1.0, 2.0, 1.0, 2.0, 2.0])
        .numbers("size", vec![0.0, 0.0, 0.0, 1.0, 1.01])
        .numbers("x", vec![1.0; 5]);
    let absorbed = Fit::from_json(fit("y ~ x + size | a + b", &table).to_json().unwrap()).unwrap();
    let expected = predict(&fit("y ~ x + C(a) + C(b) + size", &table), &new);
    assert_eq!([1, 2, 4].map(|row| expected[row].is_null()), [true; 3]);
    assert_contains(&predict(&absorbed, &new), &expected, 1e-9, "predictions");
    assert_eq!(absorbed.df_residual, 40 - 7);
    model_file::damage_each_field(&absorbed.to_json().unwrap(), |fit| {
        fit.predict(&new, &Default::default()).map(drop)
    });
}

#[test]
fn units_and_origins_do_not_matter() {
    let table = mixed_table(500, 20);
    let t = |formula| fit(formula, &table).coefficients[0].statistic.unwrap();
    for formula in [
        "I(y * 1e180) ~ I(x * 1e170) | big + g",
        "I(y * 1e-180) ~ I(x * 1e-170) | big + g",
        "I(y + 1e7) ~ I(x + 1e7) | big + g",
    ] {
        assert_close(t(formula), t("y ~ x | big + g"), 1e-8, formula);
    }
}

#[test]
fn what_does_not_combine_is_refused_by_name() {
    for (formula, given, words) in [
        ("y ~ x | big", json!({"cv": 5}), "--cv does not combine with absorbed"),
        ("y ~ x | big", json!({"se": "hc3"}), "--se hc3 does not combine"),
        ("y ~ x | big", json!({"ml": true}), "--ml needs a random term"),
        ("y ~ x + (1 | g) | big", json!({}), "random effects do not combine with absorbed"),
        ("y ~ x | big", json!({"lasso": 0.1}), "--lasso does not combine"),
        ("y ~ 1 | big + g | I(region == \"r1\") ~ x", json!({}), "do not identify"),
        ("y ~ 1 | big", json!({"cluster": ["g"], "anova": true}), "no standard errors"),
        ("y ~ x | 0", json!({}), "expected columns"),
    ] {
        let error = lineal::fit(formula, &mixed_table(50, 5), &options(given)).unwrap_err();
        assert!(error.problem.contains(words), "{error}");
    }
}
