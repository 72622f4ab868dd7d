//! Any text gives an error that can be shown, or a fit that predicts the same once it is saved.

#![no_main]

use lineal::Fit;
use lineal_fuzz::{options, predictions, table};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for formula in [text.to_owned(), format!("y ~ {text}")] {
        match lineal::fit(formula.as_str(), &table(), &options()) {
            Err(error) => assert!(!error.to_string().is_empty()),
            Ok(fit) => {
                let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
                assert_eq!(predictions(&loaded), predictions(&fit));
            }
        }
    }
});
