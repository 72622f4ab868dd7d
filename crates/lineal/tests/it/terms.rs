//! Predictions taken apart by term.

use lineal::{Fit, Fits, Interval, PredictOptions, Scale, Source, Table};
use serde_json::{Map, Value, json};

use crate::support::*;

fn by_term() -> PredictOptions {
    PredictOptions { terms: true, scale: Scale::Model, ..Default::default() }
}

/// Returns the names of the columns.
fn assert_adds_up(fits: &Fits, data: &dyn Source, options: &PredictOptions) -> Vec<String> {
    let columns = fits.predict(data, options).unwrap().columns;
    for own in columns.chunk_by(|_, (next, _)| !next.starts_with("prediction")) {
        assert!(own[0].1.iter().any(|value| value.is_finite()));
        for (row, &prediction) in own[0].1.iter().enumerate() {
            let terms = || own.iter().filter(|of| of.0.starts_with("term_")).map(|of| of.1[row]);
            let (sum, size) = (terms().sum::<f64>(), terms().map(f64::abs).sum::<f64>());
            let is_blank = prediction.is_nan() && terms().all(f64::is_nan);
            assert!(is_blank || (sum - prediction).abs() <= 1e-14 * size, "{}", fits[0].formula);
        }
    }
    columns.into_iter().map(|(name, _)| name).collect()
}

#[test]
fn each_term_agrees_with_r() {
    let data = open("outcomes.csv");
    for case in read_json("fixtures/terms.json")["cases"].as_array().unwrap() {
        let formula = case["formula"].as_str().unwrap();
        let fit = lineal::fit(formula, &data, &options(case["options"].clone())).unwrap();
        let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
        let terms = loaded.predict(&data, &by_term()).unwrap().terms.into_iter();
        let found: Map<_, _> = terms.map(|(name, values)| (name, json!(values[..6]))).collect();
        assert_contains(&Value::Object(found), &case["expected"], 1e-8, formula);
    }
}

#[test]
fn the_columns_add_up_to_the_linear_predictor() {
    let data = mixed_table(600, 12);
    for (formula, given, names) in [
        ("y ~ x * g + offset(z)", json!({"weights": "w"}), "(Intercept) x g x:g offset"),
        ("y ~ x | big[z] + g", json!({}), "(Intercept) x big g"),
        ("y ~ x + (1 + x || big) + (1 | g)", json!({}), "(Intercept) x big g"),
        ("y ~ g | x ~ z", json!({}), "(Intercept) g x"),
        ("y ~ x + g", json!({"by": "region", "lasso": 0.1}), "(Intercept) x g"),
        ("y + z ~ x", json!({}), "(Intercept)_y x_y (Intercept)_z x_z"),
    ] {
        let fits = lineal::fit_all(formula, &data, &options(given)).unwrap();
        let found = assert_adds_up(&fits, &data, &by_term());
        let found = Vec::from_iter(found.iter().filter_map(|name| name.strip_prefix("term_")));
        assert_eq!(found.join(" "), names);
    }
}

#[test]
fn a_group_without_intervals_keeps_its_terms_in_their_columns() {
    let data = Table::new()
        .numbers("x", vec![1.0, 2.0, 4.0, 1.0, 3.0])
        .numbers("y", vec![1.0, 3.0, 4.0, 2.0, 8.0])
        .text("g", ["a", "a", "a", "b", "b"]);
    let fits = lineal::fit_all("y ~ x", &data, &options(json!({"by": "g"}))).unwrap();
    let asked = PredictOptions { interval: Some(Interval::Mean), ..by_term() };
    let names = assert_adds_up(&fits, &data, &asked);
    assert_eq!(names, ["prediction", "lower", "upper", "term_(Intercept)", "term_x"]);
    let columns = fits.predict(&data, &asked).unwrap().columns;
    assert!(columns[1].1[3].is_nan() && columns[4].1[3..] == [-3.0, 3.0]);
}

#[test]
fn models_of_format_1_add_up_and_say_that_they_are_not_centred() {
    for name in ["plain", "absorbed", "hierarchical", "groups", "poisson", "responses"] {
        let path = tests_folder().join(format!("models/v1-{name}.json"));
        let fits = Fits::from_json(std::fs::read(&path).unwrap()).unwrap();
        let rows = open(path.with_extension("csv"));
        assert_adds_up(&fits, &rows, &by_term());
        note(&fits.predict(&rows, &by_term()).unwrap().notes, "not_centered");
    }
}

#[test]
fn a_forecast_has_no_terms() {
    let data = open("outcomes.csv");
    let fit = lineal::fit("cost ~ t", &data, &options(json!({"time": "t"}))).unwrap();
    assert!(fit.forecast(&data, 2, &by_term()).unwrap_err().problem.contains("--terms"));
}
