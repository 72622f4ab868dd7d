//! Saved models.

use lineal::{Fit, Interval, PredictOptions};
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
    assert!(problem(&text.replace("\"version\":1", "\"version\":99")).contains("version 99"));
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

/// The files in `tests/models` are never rewritten: each later version must open them whole.
#[test]
fn files_of_every_format_version_open_whole() {
    let files = std::fs::read_dir(crate::support::tests_folder().join("models")).unwrap();
    let texts: Vec<String> =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    assert!(texts.len() >= 8);
    for text in texts {
        let [saved, again] =
            [text.clone(), lineal::Fits::from_json(&text).unwrap().to_json().unwrap()];
        let [saved, again] =
            [saved, again].map(|text| serde_json::from_str::<Value>(&text).unwrap());
        crate::support::assert_contains(&again, &saved, 0.0, "model");
    }
}
