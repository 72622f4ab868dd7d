//! Inputs on which well-known tools go wrong.

use lineal::{Fit, Note, Options};
use serde_json::{Map, Value, json};

use crate::support::{assert_contains, note, open, read_json};

/// The options that a case's command-line arguments stand for.
fn options(arguments: &Value) -> Options {
    let option = |pair: &[Value]| {
        let (name, value) =
            (pair[0].as_str().unwrap().trim_start_matches('-'), pair[1].as_str().unwrap());
        let value =
            if name == "cluster" { json!([value]) } else { value.parse().unwrap_or(json!(value)) };
        (name.to_owned(), value)
    };
    let mut given: Map<_, _> = arguments.as_array().unwrap().chunks(2).map(option).collect();
    // The cases' clustered errors are the conventional ones.
    given.extend(given.contains_key("cluster").then(|| ("se".to_owned(), json!("cr1"))));
    crate::support::options(given.into())
}

pub fn case(name: &str) -> Value {
    let cases = read_json("data/traps/cases.json");
    cases.as_array().unwrap().iter().find(|case| case["name"] == name).unwrap().clone()
}

/// One key of every coefficient, by term.
pub fn by_term(fit: &Fit, key: &str) -> Value {
    let coefficients = crate::support::json(fit)["coefficients"].as_array().unwrap().clone();
    coefficients
        .iter()
        .map(|each| (each["term"].as_str().unwrap().to_owned(), each[key].clone()))
        .collect()
}

/// Values that the test of their case asserts itself, as they need more than the one fit.
const ASSERTED_APART: [&str; 3] = ["std_errors_HC1", "std_errors_HC3", "predictions_fixed_only"];

/// Fits a case and checks its values. Returns the fit, and the notes of its predictions.
pub fn pass_within(name: &str, tolerance: f64) -> (Fit, Vec<Note>) {
    let case = case(name);
    let file = |key: &str| case[key].as_str().map(|file| open(format!("traps/{file}")));
    let data = file("data").unwrap();
    let fit_with = |options| lineal::fit(case["formula"].as_str(), &data, &options).unwrap();
    let fit = fit_with(options(&case["args"]));
    let predictions = file("newdata").map(|new| fit.predict(&new, &Default::default()).unwrap());

    let summary = crate::support::json(&fit);
    let at =
        |path: &str| summary.pointer(path).unwrap_or_else(|| panic!("{name}: no {path}")).clone();
    // The rows whose fitted value (column 0) or leverage (column 2) passes a test.
    let rows_where = |column: usize, test: fn(f64) -> bool| {
        let columns = lineal::source::map_rows(&data, &fit.influence(&data).unwrap(), 1).unwrap();
        (1..).zip(&columns[column]).filter(|(_, value)| test(**value)).map(|(row, _)| row).collect()
    };
    let actual = |key: &str| match key {
        "coefficients" => by_term(&fit, "estimate"),
        "std_errors" => by_term(&fit, "std_error"),
        "p_values" => by_term(&fit, "p_value"),
        "std_errors_classical" => by_term(&fit_with(Options::default()), "std_error"),
        "p_values_classical" => by_term(&fit_with(Options::default()), "p_value"),
        "predictions" => json!(predictions.as_ref().unwrap().values),
        "f_statistic" => {
            let test = fit.f_statistic.unwrap();
            json!({"value": test.value, "numdf": test.df1, "dendf": test.df2})
        }
        "clusters" => at("/standard_errors/clusters/0"),
        "df_t" => at("/standard_errors/df"),
        "separated_term" => at("/generalized/separation/terms/0/term"),
        "direction" => at("/generalized/separation/terms/0/direction"),
        "group_sd" => at("/random_effects/0/components/0/std_dev"),
        "dropped_rows_1based" => rows_where(0, f64::is_nan),
        "separated_rows_1based" => rows_where(0, |fitted| fitted == 1.0),
        "leverage_one_rows_1based" => rows_where(2, |leverage| leverage > 1.0 - 1e-9),
        _ => at(&format!("/{key}")),
    };
    for (key, expected) in case["values"].as_object().unwrap() {
        if !ASSERTED_APART.contains(&key.as_str()) {
            assert_contains(&actual(key), expected, tolerance, &format!("{name}.{key}"));
        }
    }
    (fit, predictions.map(|predictions| predictions.notes).unwrap_or_default())
}

pub fn pass(name: &str) -> (Fit, Vec<Note>) {
    pass_within(name, 1e-9)
}

#[test]
fn values_alone() {
    for name in [
        "timestamp_offset",
        "r2_implicit_intercept",
        "zero_weights",
        "stateful_predict",
        "scale_with_na",
    ] {
        pass(name);
    }
}

#[test]
fn each_oddity_is_said() {
    let cases = [
        ("exact_collinear", "aliased", "total = a + b"),
        ("empty_cell", "aliased", "f[r]:h[v]"),
        ("r2_no_intercept", "uncentered_r_squared", "about zero"),
        ("constant_response", "constant_response", "does not vary"),
        ("perfect_fit", "exact_fit", "exact"),
        ("n_le_p", "too_few_rows", "4 rows cannot determine 6 coefficients"),
    ];
    for (name, kind, words) in cases {
        let (fit, _) = pass(name);
        assert!(note(&fit.notes, kind).contains(words), "{name}: {:?}", fit.notes);
    }
    assert_eq!(pass("r2_no_intercept").0.r_squared_centered.map(f64::round), Some(-182.0));
}

#[test]
fn rounding_noise_is_not_tested() {
    for name in ["constant_response", "perfect_fit"] {
        let (fit, _) = pass(name);
        assert!(
            fit.coefficients.iter().all(|each| each.statistic.is_none() && each.p_value.is_none())
        );
        assert_eq!((fit.f_statistic, fit.log_likelihood), (None, None));
    }
}

#[test]
fn rows_that_cannot_be_predicted_are_explained() {
    assert!(note(&pass("empty_cell").1, "not_predicted").contains("not estimable"));
    let notes = pass("unseen_level").1;
    assert!(
        ["`site`", "\"south\""].iter().all(|word| note(&notes, "not_predicted").contains(word))
    );
}

#[test]
fn robust_errors_ignore_rows_of_weight_zero() {
    for (kind, key) in [("hc1", "std_errors_HC1"), ("hc3", "std_errors_HC3")] {
        let options = options(&json!(["--weights", "w", "--se", kind]));
        let fit = lineal::fit("y ~ x", &open("traps/zero_weights.csv"), &options).unwrap();
        assert_contains(
            &by_term(&fit, "std_error"),
            &case("zero_weights")["values"][key],
            1e-9,
            kind,
        );
    }
}

#[test]
fn robust_errors_that_mean_nothing_are_not_given() {
    assert_eq!(pass("na_alignment").0.n_dropped, 4);
    assert!(note(&pass("hc3_leverage_one").0.notes, "leverage_one").contains("row 17 (line 18)"));
    let (fit, _) = pass("two_clusters");
    assert!(note(&fit.notes, "variance_vanished").contains("`arm`") && fit.f_statistic.is_none());
}

#[test]
fn only_what_is_estimable_is_tested() {
    let test = |formula, hypothesis| {
        let fit = lineal::fit(
            formula,
            &open("traps/exact_collinear.csv"),
            &options(&json!(["--test", hypothesis])),
        );
        fit.map(|fit| fit.test.unwrap().value)
    };
    assert!(test("y ~ a + b + total", "a = 0").unwrap_err().problem.contains("cannot determine"));
    let (aliased, plain) =
        (test("y ~ a + b + total", "a + total = 0.5"), test("y ~ a + b", "a = 0.5"));
    crate::support::assert_close(aliased.unwrap(), plain.unwrap(), 1e-9, "a + total");
}
