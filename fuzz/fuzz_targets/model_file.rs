//! A damaged model file gives an error, or a model that can predict and be saved.
//!
//! Random bytes are hardly ever JSON, so the input also serves as a list of edits to a real model.

#![no_main]

use std::sync::LazyLock;

use lineal::Fit;
use lineal_fuzz::{options, predictions, table};
use serde_json::{Value, json};

const FORMULAS: [&str; 4] = [
    "y ~ x",
    "log(y) ~ poly(x, 2) + scale(z) + g",
    "y ~ 0 + g * h + offset(x)",
    "y ~ x + I(2 * x) + g:z",
];

static MODELS: LazyLock<[Value; 4]> = LazyLock::new(|| {
    let saved = |formula| lineal::fit(formula, &table(), &options()).unwrap().to_json().unwrap();
    FORMULAS.map(|formula| serde_json::from_str(&saved(formula)).unwrap())
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    load(data);
    let Some((&choice, edits)) = data.split_first() else { return };
    let mut model = MODELS[usize::from(choice) % MODELS.len()].clone();
    for edit in edits.split(|&byte| byte == 0xFF).take(4) {
        if let [kind, amount, path @ ..] = edit {
            change(descend(&mut model, path), *kind, *amount);
        }
    }
    load(model.to_string().as_bytes());
});

fn load(text: &[u8]) {
    match Fit::from_json(text) {
        Ok(fit) => drop((predictions(&fit), fit.to_json())),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
}

fn descend<'a>(value: &'a mut Value, path: &[u8]) -> &'a mut Value {
    let Some((&step, rest)) = path.split_first() else { return value };
    let step = usize::from(step);
    let child = match &*value {
        Value::Array(items) if !items.is_empty() => {
            let index = step % items.len();
            &mut value[index]
        }
        Value::Object(members) if !members.is_empty() => {
            let key = members.keys().nth(step % members.len()).unwrap().clone();
            &mut value[key]
        }
        _ => return value,
    };
    descend(child, rest)
}

fn change(value: &mut Value, kind: u8, amount: u8) {
    let index = usize::from(amount);
    match (kind % 8, value) {
        (0, Value::Array(items)) if !items.is_empty() => drop(items.remove(index % items.len())),
        (1, Value::Array(items)) if !items.is_empty() => {
            items.push(items[index % items.len()].clone())
        }
        (2, Value::Array(items)) => items.clear(),
        (0, Value::Bool(truth)) => *truth = !*truth,
        (0 | 1, value) => *value = json!(amount),
        (2, value) => *value = json!(u64::MAX >> (amount % 64)),
        (3, value) => *value = json!([-1.0, 0.0, 1e-320, 1e308, -1e308, 0.5][index % 6]),
        (4, value) => *value = json!(FORMULAS[index % FORMULAS.len()]),
        (5, value) => *value = json!(["", "a", "x", "g", "y", "text", "number", "date"][index % 8]),
        (_, value) => *value = Value::Null,
    }
}
