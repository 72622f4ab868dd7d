//! Saved models.

use std::path::Path;

use lineal::source::Place;
use lineal::{Error, ErrorKind, Fits, Result};

/// Reads a model file, of one fit or of several.
pub fn load_model(path: &Path) -> Result<Fits> {
    let text = std::fs::read(path)
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot read the model: {error}")));
    text.and_then(Fits::from_json)
        .map_err(|error| error.at(Place::whole(path.display().to_string())))
}
