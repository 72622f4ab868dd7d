//! The JSON of several fits, one to a line, so that they can be printed as they are made.

use lineal::{Error, Result};
use serde::Serialize;

fn failed(error: serde_json::Error) -> Error {
    Error::model(error.to_string())
}

/// Appends a fit, after what opens the document if it is the very first.
pub fn push(text: &mut Vec<u8>, fit: &impl Serialize, is_first: bool) -> Result<()> {
    text.extend(if is_first { "{\n  \"fits\": [\n    " } else { ",\n    " }.as_bytes());
    serde_json::to_writer(text, fit).map_err(failed)
}

/// What follows the last fit.
pub fn closing(overview: &impl Serialize) -> Result<String> {
    let rest = serde_json::to_string_pretty(overview).map_err(failed)?;
    Ok(format!("\n  ],{}\n", rest.trim_start_matches('{')))
}
