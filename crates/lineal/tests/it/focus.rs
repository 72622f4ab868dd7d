//! One coefficient under other choices.

use lineal::check::Focus;
use lineal::{Source, Table};
use serde_json::{Value, json};

use crate::support::*;

fn focus(formula: &str, data: &impl Source, given: Value, term: &str) -> Focus {
    lineal::fit(formula, data, &options(given)).unwrap().focus(data, term).unwrap()
}

fn by_name(focus: &Focus) -> Value {
    focus.alternatives.iter().map(|each| (each.name.clone(), json!(each))).collect()
}

#[test]
fn alternatives_robustness_and_rows_to_flip_agree_with_r() {
    let (data, expected) = (open("outcomes.csv"), &read_json("fixtures/focus.json")["cases"]);
    for case in expected["sensitivity"].as_array().unwrap() {
        let term = case["term"].as_str().unwrap();
        assert_contains(
            &json!(focus("cost ~ u + x + m + g", &data, json!({}), term)),
            case,
            1e-9,
            term,
        );
    }
    assert_contains(
        &by_name(&focus("cost ~ u + x + m + g", &data, json!({}), "u")),
        &expected["plain"],
        1e-9,
        "plain",
    );
    let rows = json!({"cluster": ["firm"], "where": "!is.na(m)"});
    assert_contains(
        &by_name(&focus("cost ~ u + x | firm + year", &data, rows, "u")),
        &expected["panel"],
        1e-7,
        "panel",
    );
}

#[test]
fn the_sentence_names_what_changes_the_conclusion() {
    let mut random = Random::new(4);
    let (cause, noise) = (random.normals(300), random.normals(300));
    let x = Vec::from_iter(cause.iter().map(|cause| cause + 0.5 * random.normal()));
    let y = Vec::from_iter((0..300).map(|row| 4.0 * cause[row] - x[row] + noise[row]));
    let data = Table::new()
        .numbers("cause", cause)
        .numbers("x", x)
        .numbers("y", y)
        .numbers("idle", random.normals(300));
    let message = |formula, term| focus(formula, &data, json!({}), term).message;
    let reversed = message("y ~ x + cause", "x");
    assert!(
        reversed.starts_with("x is -")
            && reversed.contains("; +2")
            && reversed.ends_with(" without cause."),
        "{reversed}"
    );
    assert!(message("y ~ x + cause", "cause").contains("keeps its sign and stays significant"));
    assert!(
        message("y ~ idle + cause", "idle").ends_with("not significant under any alternative.")
    );
}

#[test]
fn every_kind_of_model_has_a_focus_and_only_least_squares_a_robustness_value() {
    let data = open("outcomes.csv");
    let models = [
        ("won ~ x + u + g", json!({"family": "binomial"}), false),
        ("count ~ x + u | firm", json!({"family": "poisson"}), false),
        ("cost ~ x + u + (1 | firm)", json!({}), false),
        ("cost ~ x + g | u ~ v", json!({}), false),
        ("cost ~ x + u", json!({"quantile": 0.5}), false),
        ("cost ~ x + u", json!({"loss": "huber"}), false),
        ("cost ~ x * g + u", json!({"weights": "w", "time": "t"}), true),
        ("cost ~ x + u", json!({"counts": "trials", "cluster": ["firm:h"]}), true),
    ];
    for (formula, given, has_value) in models {
        let found = focus(formula, &data, given, "x");
        assert!(found.alternatives.len() > 2, "{formula}: {found:?}");
        assert_eq!(found.robustness_value.is_some(), has_value, "{formula}");
    }
    let logistic = focus("sold ~ log(v) + u", &data, json!({"family": "binomial"}), "v");
    assert!(logistic.term == "log(v)" && by_name(&logistic)["with splines for u"].is_object());
    let summed = focus("cost ~ x + log(v + 1)", &data, json!({}), "x");
    assert!(by_name(&summed)["with splines for v"].is_object());
    let fit = lineal::fit("cost ~ x + g", &data, &Default::default()).unwrap();
    for (term, message) in [("z", "no coefficient"), ("g", "has several")] {
        assert!(fit.focus(&data, term).unwrap_err().to_string().contains(message));
    }
}

#[test]
fn among_many_rows_a_refit_confirms_the_rows_that_flip_the_sign() {
    let (mut random, rows) = (Random::new(6), 210_000);
    let (x, z) = (random.normals(rows), random.normals(rows));
    let y = Vec::from_iter((0..rows).map(|row| 0.01 * x[row] + z[row] + random.normal()));
    let data = Table::new().numbers("x", &x[..]).numbers("z", &z[..]).numbers("y", &y[..]);
    let (fit, found) = (
        lineal::fit("y ~ x + z", &data, &Default::default()).unwrap(),
        focus("y ~ x + z", &data, json!({}), "x"),
    );
    assert!(
        found.alternatives.iter().any(|each| each.is_sampled)
            && found.message.contains("keeps its sign"),
        "{found:?}"
    );
    // The columns are nearly orthogonal, so a row's pull is nearly its x times its residual.
    let [a, b, c] = ["(Intercept)", "x", "z"].map(|term| fit.estimate(term).unwrap());
    let mut pulls = Vec::from_iter(
        (0..rows).map(|row| x[row] * (y[row] - a - b * x[row] - c * z[row]) / rows as f64),
    );
    pulls.sort_by(|a, b| b.total_cmp(a));
    let needed = pulls.iter().scan(b, |left, pull| (*left > 0.0).then(|| *left -= pull)).count();
    assert_close(found.rows_to_flip.unwrap() as f64, needed as f64, 0.03, "rows");
}
