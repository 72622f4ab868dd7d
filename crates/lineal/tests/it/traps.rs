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
    crate::support::options(
        arguments.as_array().unwrap().chunks(2).map(option).collect::<Map<_, _>>().into(),
    )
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

/// Fits a case and checks the values that any model reports. Returns the fit, and the notes of
/// its predictions.
pub fn pass_within(name: &str, tolerance: f64) -> (Fit, Vec<Note>) {
    let case = case(name);
    let file = |key: &str| case[key].as_str().map(|file| open(format!("traps/{file}")));
    let fit =
        lineal::fit(case["formula"].as_str(), &file("data").unwrap(), &options(&case["args"]))
            .unwrap();
    let mut actual = crate::support::json(&fit);
    for (plural, key) in
        [("coefficients", "estimate"), ("std_errors", "std_error"), ("p_values", "p_value")]
    {
        actual[plural] = by_term(&fit, key);
    }
    if let Some(test) = fit.f_statistic {
        actual["f_statistic"] = json!({"value": test.value, "numdf": test.df1, "dendf": test.df2});
    }
    if let Some(errors) = &fit.standard_errors {
        (actual["clusters"], actual["df_t"]) = (json!(errors.clusters.first()), json!(errors.df));
    }
    let predictions = file("newdata").map(|new| fit.predict(&new, &Default::default()).unwrap());
    actual["predictions"] = json!(predictions.as_ref().map(|predictions| &predictions.values));

    let mut expected = case["values"].as_object().unwrap().clone();
    expected.retain(|key, _| actual.get(key).is_some());
    assert!(expected.len() > 1);
    assert_contains(&actual, &expected.into(), tolerance, name);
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
