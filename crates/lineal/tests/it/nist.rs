//! NIST's certified least-squares problems.

use crate::support::{open, read_json, reference_data};

/// How many digits agree, counted after the point where the certified value is zero.
fn correct_digits(actual: Option<f64>, certified: &serde_json::Value) -> f64 {
    let certified: f64 = certified.as_str().unwrap().parse().unwrap();
    -((actual.unwrap() - certified).abs() / if certified == 0.0 { 1.0 } else { certified.abs() })
        .log10()
}

#[test]
#[ignore = "needs LINEAL_REFERENCE_DATA"]
fn every_estimate_and_standard_error_has_13_digits() {
    let folder = reference_data("nist");
    let certified = read_json(folder.join("certified.json"));
    assert_eq!(certified.as_object().unwrap().len(), 11);
    for (name, set) in certified.as_object().unwrap() {
        let data = open(folder.join(format!("{name}.csv")));
        let fit = lineal::fit(set["formula"].as_str(), &data, &Default::default()).unwrap();
        let (mut estimates, mut errors) = (15f64, 15f64);
        for (index, coefficient) in fit.coefficients.iter().enumerate() {
            estimates =
                estimates.min(correct_digits(coefficient.estimate, &set["estimates"][index]));
            errors = errors.min(correct_digits(coefficient.std_error, &set["std_errors"][index]));
        }
        println!("{name:9} estimates {estimates:.1}, standard errors {errors:.1}");
        assert!(estimates.min(errors) >= 13.0, "{name}: {estimates:.1} and {errors:.1} digits");
        assert!(correct_digits(fit.r_squared, &set["r_squared"]) >= 13.0, "{name}: R²");
    }
}
