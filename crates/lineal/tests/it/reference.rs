//! Agreement with R, from the fixtures that `scripts/fixtures` writes.

use lineal::{Fit, Interval, PredictOptions, Scale};
use serde_json::{Value, json};

use crate::support::{assert_close, assert_contains, open, options, read_json};

fn predictions(fit: &Fit, data: &Value) -> Value {
    let new = open(data.as_str().unwrap());
    let predict = |interval| {
        fit.predict(
            &new,
            &PredictOptions { interval: Some(interval), scale: Scale::Model, ..Default::default() },
        )
        .unwrap()
    };
    let (mean, row) = (predict(Interval::Mean), predict(Interval::Prediction));
    let ((mean_lower, mean_upper), (lower, upper)) =
        (mean.interval.unwrap(), row.interval.unwrap());
    json!({"data": data, "prediction": mean.values, "mean_lower": mean_lower, "mean_upper": mean_upper, "lower": lower, "upper": upper})
}

/// Fits every case of a fixture file, and compares whatever the case expects.
pub fn agree_with(fixture: &str, tolerance: f64) {
    for case in read_json(format!("fixtures/{fixture}.json"))["cases"].as_array().unwrap() {
        let (name, data) = (case["name"].as_str().unwrap(), open(case["data"].as_str().unwrap()));
        let fit = lineal::fit(case["formula"].as_str(), &data, &options(case["options"].clone()));
        let fit = fit.unwrap_or_else(|error| panic!("{name}: {error}"));
        let mut actual = crate::support::json(&fit);
        if ["classic", "vif"].iter().any(|key| case["expected"].get(key).is_some()) {
            actual = json!(fit.check(&data).unwrap());
        }
        if let Some(expected) = case["expected"].get("predictions") {
            let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
            actual["predictions"] = predictions(&loaded, &expected["data"]);
        }
        if let Some(expected) = case["expected"].get("point_predictions") {
            let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
            let new = open(expected["data"].as_str().unwrap());
            let values = loaded.predict(&new, &Default::default()).unwrap().values;
            actual["point_predictions"] = json!({"data": expected["data"], "values": values});
        }
        assert_contains(&actual, &case["expected"], tolerance, name);
    }
}

#[test]
fn formulas_agree_with_lm() {
    agree_with("lm", 1e-9);
}

#[test]
fn errors_instruments_and_tests_agree_with_sandwich_fixest_and_car() {
    agree_with("robust", 1e-8);
}

#[test]
fn the_jackknife_agrees_with_refitting_and_its_definition() {
    agree_with("jackknife", 1e-8);
}

#[test]
fn instruments_ratios_and_errors_over_time_agree_with_aer_car_and_their_definitions() {
    agree_with("contrasts", 1e-8);
}

/// Both find the degrees of freedom by finite differences.
#[test]
fn tests_of_mixed_models_agree_with_lmertest() {
    agree_with("satterthwaite", 1e-4);
}

#[test]
fn diagnostics_agree_with_lmtest_and_car() {
    agree_with("check", 1e-8);
}

#[test]
fn boston_gives_the_published_figures() {
    let boston = open("sample:boston");
    let fit = lineal::fit("target ~ RM", &boston, &Default::default()).unwrap();
    let actual = [fit.estimate("(Intercept)"), fit.estimate("RM"), fit.rmse, fit.r_squared];
    for (actual, expected) in
        actual.into_iter().zip([-34.670620776, 9.102108981, 6.603071389, 0.483525456])
    {
        assert_close(actual.unwrap(), expected, 1e-9, "target ~ RM");
    }
    let fit = lineal::fit(None, &boston, &Default::default()).unwrap();
    assert_eq!(fit.formula, "target ~ .");
    assert_close(fit.rmse.unwrap(), 4.6791912957, 1e-10, "target ~ .");
}
