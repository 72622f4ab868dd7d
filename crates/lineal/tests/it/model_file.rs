//! Saved models.

use std::path::PathBuf;

use lineal::source::{Batch, Column, Form, Request};
use lineal::{Fit, Fits, Interval, PredictOptions, Source};
use serde_json::{Value, json};

use crate::support::{mixed_table, options};

fn saved() -> (Fit, String) {
    let formula = "exp(y / 9) ~ . - big + g:scale(x) + poly(z, 3) + offset(x / 7)";
    let fit =
        lineal::fit(formula, &mixed_table(400, 5), &options(json!({"weights": "w"}))).unwrap();
    let text = fit.to_json().unwrap();
    (fit, text)
}

fn predicted_bits(fit: &Fit) -> lineal::Result<Vec<u64>> {
    let options = PredictOptions { interval: Some(Interval::Prediction), ..Default::default() };
    let predictions = fit.predict(&mixed_table(50, 5), &options)?;
    let (lower, upper) = predictions.interval.unwrap();
    Ok([predictions.values, lower, upper].concat().into_iter().map(f64::to_bits).collect())
}

#[test]
fn a_loaded_model_predicts_bit_for_bit() {
    let (fit, text) = saved();
    let loaded = Fit::from_json(&text).unwrap();
    assert_eq!(loaded.summary(), fit.summary());
    assert_eq!(predicted_bits(&loaded).unwrap(), predicted_bits(&fit).unwrap());
    assert_eq!(loaded.to_json().unwrap(), text);
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let text = saved().1;
    let problem = |text: &str| Fit::from_json(text).unwrap_err().problem.clone();
    assert!(problem(&text[..text.len() / 2]).contains("not a whole lineal model"));
    assert!(problem("x,y\n1,2\n").contains("not a whole lineal model"));
    assert!(problem(&text.replace("\"version\":2", "\"version\":99")).contains("version 99"));
}

fn pointers(value: &Value, path: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| pointers(value, format!("{path}/{key}"), found))
        }
        Value::Array(items) => items
            .iter()
            .take(2)
            .zip(0..)
            .for_each(|(item, at)| pointers(item, format!("{path}/{at}"), found)),
        _ => {}
    }
    found.push(path);
}

#[test]
fn no_damaged_field_causes_a_panic() {
    damage_each_field(&saved().1, |fit| predicted_bits(fit).map(drop));
}

pub fn damage_each_field(text: &str, try_out: impl Fn(&Fit) -> lineal::Result<()>) {
    let whole: Value = serde_json::from_str(text).unwrap();
    let (mut paths, mut refused) = (Vec::new(), 0);
    pointers(&whole, String::new(), &mut paths);
    for path in &paths {
        for damage in [json!(null), json!([]), json!(0), json!(u64::MAX), json!("x")] {
            let mut damaged = whole.clone();
            *damaged.pointer_mut(path).unwrap() = damage;
            refused += usize::from(
                Fit::from_json(damaged.to_string()).and_then(|fit| try_out(&fit)).is_err(),
            );
        }
    }
    assert!(refused > 2 * paths.len());
}

#[test]
fn a_file_holds_each_slope_once_and_may_have_a_byte_order_mark() {
    let (fit, text) = saved();
    let slopes = fit.coefficients[1..].iter().filter_map(|coefficient| coefficient.estimate);
    assert!(slopes.clone().count() > 5);
    for slope in slopes {
        assert_eq!(text.matches(&json!(slope).to_string()).count(), 1, "{slope}");
    }
    assert_eq!(Fit::from_json(format!("\u{FEFF}{text}")).unwrap().summary(), fit.summary());
}

#[test]
fn an_edited_coefficient_is_never_shown_with_another_line() {
    let data = lineal::Table::new()
        .numbers("x", vec![1.0, 2.0, 3.0, 6.0])
        .text("g", ["a", "b", "a", "b"])
        .numbers("y", vec![2.0, 4.5, 5.5, 8.0]);
    let now = lineal::fit("y ~ x + g", &data, &Default::default()).unwrap().to_json().unwrap();
    let edited = |text: &str, coefficient: usize| {
        let mut file: Value = serde_json::from_str(text).unwrap();
        file["summary"]["coefficients"][coefficient]["estimate"] = json!(7.0);
        Fit::from_json(file.to_string())
    };
    let released = std::fs::read_to_string(models().join("v1-lasso.json")).unwrap();
    for (text, coefficient) in [(&now, 0), (&now, 1), (&released, 1), (&released, 2)] {
        assert!(edited(text, coefficient).unwrap_err().problem.contains("edited"));
    }
    // A level's coefficient is the only copy, and nothing else depends on it.
    let new = lineal::Table::new().numbers("x", vec![0.0; 2]).text("g", ["a", "b"]);
    let predicted = edited(&now, 2).unwrap().predict(&new, &Default::default()).unwrap().values;
    assert!((predicted[1] - predicted[0] - 7.0).abs() < 1e-12);
}

#[test]
fn exact_fits_open_whatever_their_size() {
    let x = vec![-0.3, -0.1, 0.1, 0.30000000000000004];
    let y = x.iter().map(|x| 0.7 * x).collect::<Vec<_>>();
    let data = lineal::Table::new().numbers("x", x).numbers("y", y);
    for (formula, intercept) in [("y ~ x", 0.0), ("1e308 - y ~ 1", 1e308)] {
        let text = lineal::fit(formula, &data, &Default::default()).unwrap().to_json().unwrap();
        assert_eq!(Fit::from_json(text).unwrap().coefficients[0].estimate, Some(intercept));
    }
}

fn models() -> PathBuf {
    crate::support::tests_folder().join("models")
}

/// The files in `tests/models` are never rewritten. Each `.csv` holds some new rows, with what the
/// version that saved the model predicted for them.
#[test]
fn files_of_every_format_version_open_whole_and_predict_as_they_did() {
    let mut paths: Vec<PathBuf> =
        std::fs::read_dir(models()).unwrap().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().unwrap() == "json");
    assert!(paths.len() >= 20);
    for path in paths {
        let (text, name) = (std::fs::read_to_string(&path).unwrap(), path.display().to_string());
        let loaded = Fits::from_json(&text).unwrap();
        let again = loaded.to_json().unwrap();
        let mut saved: Value = serde_json::from_str(&text).unwrap();
        drop_migrated(&mut saved);
        crate::support::assert_contains(&serde_json::from_str(&again).unwrap(), &saved, 0.0, &name);

        let rows = path.with_extension("csv");
        let rows = lineal_io::open(rows.to_str().unwrap(), &Default::default()).unwrap();
        let interval = rows.columns().iter().any(|name| name.starts_with("lower"));
        let options =
            PredictOptions { interval: interval.then_some(Interval::Mean), ..Default::default() };
        for fits in [loaded, Fits::from_json(again).unwrap()] {
            for (column, values) in fits.predict(&rows, &options).unwrap().columns {
                let expected = numbers(&rows, &column);
                assert!(expected.iter().any(|value| value.is_finite()), "{name}");
                let is_same = |(a, b): (&f64, &f64)| {
                    (a - b).abs() <= 1e-13 * b.abs() || (a.is_nan() && b.is_nan())
                };
                assert!(
                    values.iter().zip(&expected).all(is_same),
                    "{name}: {values:?}, not {expected:?}"
                );
            }
        }
    }
}

/// Takes out what a later format holds in another way. The predictions vouch for that.
fn drop_migrated(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields
                .retain(|key, _| !["version", "line", "columns", "kinds"].contains(&key.as_str()));
            fields.values_mut().for_each(drop_migrated);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_migrated),
        _ => {}
    }
}

fn numbers(rows: &dyn Source, name: &str) -> Vec<f64> {
    let column = rows.columns().iter().position(|other| other == name).unwrap();
    let (scan, mut values) =
        (rows.scan(&[Request { column, form: Form::Numbers }]).unwrap(), Vec::new());
    let mut take = |batch: &Batch<'_>| {
        let Column::Numbers(numbers) = batch.columns[0] else { panic!("numbers were asked for") };
        values.extend_from_slice(numbers);
        Ok(())
    };
    assert!(scan.reader().read(0, &mut take).unwrap());
    values
}
