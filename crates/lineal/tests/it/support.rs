//! What the tests share.

use std::path::{Path, PathBuf};

use lineal::{Fit, Options, Table};
use lineal_io::Input;
use serde_json::Value;

pub use crate::random::Random;

pub fn tests_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")
}

/// Opens `sample:NAME`, or a path under `tests/data`.
pub fn open(data: impl AsRef<Path>) -> Input {
    let data = data.as_ref();
    let is_sample = data.to_string_lossy().starts_with("sample:");
    let path = if is_sample { data.to_owned() } else { tests_folder().join("data").join(data) };
    lineal_io::open(path.to_str().unwrap(), &Default::default()).unwrap()
}

pub fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(tests_folder().join(path)).unwrap()).unwrap()
}

/// A file of the reference data that is not ours to distribute. Tests that need it are `#[ignore]`.
pub fn reference_data(file: &str) -> PathBuf {
    let folder = std::env::var_os("LINEAL_REFERENCE_DATA");
    let path = Path::new(&folder.expect("LINEAL_REFERENCE_DATA is not set")).join(file);
    assert!(path.exists(), "LINEAL_REFERENCE_DATA has no {}", path.display());
    path
}

pub fn options(options: Value) -> Options {
    serde_json::from_value(options).unwrap()
}

pub fn json(fit: &Fit) -> Value {
    serde_json::to_value(fit.summary()).unwrap()
}

pub fn note<'a>(notes: &'a [lineal::Note], kind: &str) -> &'a str {
    let found = notes.iter().find(|note| serde_json::json!(note.kind) == kind);
    &found.unwrap_or_else(|| panic!("no note of kind {kind} in {notes:?}")).message
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, tolerance: f64, what: &str) {
    let error = (actual - expected).abs();
    assert!(error <= tolerance * expected.abs(), "{what}: {actual:e} is not {expected:e}");
}

/// Asserts that `actual` has everything in `expected`, numbers to a relative tolerance. Objects
/// in a list are matched by their `term`, if they have one. A null must be there too.
pub fn assert_contains(actual: &Value, expected: &Value, tolerance: f64, path: &str) {
    match (actual, expected) {
        (Value::Number(actual), Value::Number(expected)) => {
            let (actual, expected) = (actual.as_f64().unwrap(), expected.as_f64().unwrap());
            // A tail probability magnifies its statistic's error by about its own logarithm.
            let magnified =
                if path.ends_with("p_value") { (-2.0 * expected.ln()).max(1.0) } else { 1.0 };
            if actual != expected {
                assert_close(actual, expected, tolerance * magnified, path);
            }
        }
        (Value::Object(actual), Value::Object(expected)) => {
            for (key, expected) in expected {
                let path = format!("{path}.{key}");
                let actual = actual.get(key).unwrap_or_else(|| panic!("{path} is missing"));
                assert_contains(actual, expected, tolerance, &path);
            }
        }
        (Value::Array(actual), Value::Array(expected)) => {
            assert_eq!(actual.len(), expected.len(), "{path}: {actual:?}");
            for (index, expected) in expected.iter().enumerate() {
                let (actual, label) = match expected.get("term") {
                    Some(term) => {
                        (actual.iter().find(|actual| actual["term"] == *term), term.to_string())
                    }
                    None => (actual.get(index), index.to_string()),
                };
                assert_contains(
                    actual.unwrap_or(&Value::Null),
                    expected,
                    tolerance,
                    &format!("{path}[{label}]"),
                );
            }
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

#[track_caller]
pub fn has(fit: &Fit, expected: Value, tolerance: f64) {
    assert_contains(&json(fit), &expected, tolerance, &fit.formula);
}

#[track_caller]
pub fn row_has(fit: &Fit, term: &str, expected: Value, tolerance: f64) {
    assert_contains(&serde_json::json!(fit.coefficient(term).unwrap()), &expected, tolerance, term);
}

/// `y`, `x` and `z`, weights `w`, a factor `g` of 4 levels, and a factor `big` of `levels` levels
/// nested in `region`.
pub fn mixed_table(rows: usize, levels: usize) -> Table<'static> {
    let mut random = Random::new(7);
    let (x, z, noise) = (random.normals(rows), random.normals(rows), random.normals(rows));
    let g: Vec<usize> = (0..rows).map(|_| random.below(4)).collect();
    let big: Vec<usize> = (0..rows).map(|_| random.below(levels)).collect();
    let y = (0..rows)
        .map(|row| 2.0 + x[row] * g[row] as f64 - z[row] + (big[row] as f64).sin() + noise[row]);
    Table::new()
        .numbers("y", y.collect::<Vec<_>>())
        .numbers("x", x)
        .numbers(
            "z",
            z.iter().map(|&z| if z > 2.0 { f64::NAN } else { z + 50.0 }).collect::<Vec<_>>(),
        )
        .numbers("w", (0..rows).map(|_| random.below(9) as f64 / 3.0).collect::<Vec<_>>())
        .text("g", g.iter().map(|level| format!("g{level}")))
        .text("big", big.iter().map(|level| format!("b{level:04}")))
        .text("region", big.iter().map(|level| format!("r{}", level % 3)))
}
