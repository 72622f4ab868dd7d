//! Simulated data has the line, the noise and the violation that were asked for.

use lineal::{ErrorKind, Simulation, Table};
use serde_json::{Value, json};

use crate::support::assert_close;

fn simulation(settings: Value) -> Simulation {
    serde_json::from_value(settings).unwrap()
}

fn columns(settings: Value) -> Vec<(String, Vec<f64>)> {
    lineal::simulate(&simulation(settings)).unwrap()
}

fn table(settings: Value) -> Table<'static> {
    columns(settings).into_iter().fold(Table::new(), |table, (name, x)| table.numbers(&name, x))
}

#[test]
fn a_fit_recovers_the_settings() {
    let (slopes, noise) = ([3.0, -2.0, 0.0], 1e-3);
    let data = table(json!({"rows": 50_000, "slopes": slopes, "intercept": -7, "noise": noise}));
    let fit = lineal::fit(None, &data, &Default::default()).unwrap();
    for (coefficient, truth) in fit.coefficients.iter().zip([-7.0, 3.0, -2.0, 0.0]) {
        assert!(
            (coefficient.estimate.unwrap() - truth).abs() < 4.0 * coefficient.std_error.unwrap()
        );
    }
    assert_eq!((fit.n, fit.coefficients[3].term.as_str()), (50_000, "x3"));
    assert_close(fit.sigma.unwrap(), noise, 0.02, "noise");
    let exact = lineal::fit(None, &table(json!({"noise": 0})), &Default::default()).unwrap();
    assert_eq!((exact.n, exact.rmse), (100, Some(0.0)));
    assert_close(exact.estimate("x").unwrap(), 30.0, 1e-14, "slope");
}

#[test]
fn more_rows_extend_the_same_data() {
    let (short, long) = (columns(json!({})), columns(json!({"rows": 70_000})));
    assert_eq!(short[1].1, long[1].1[..100]);
    assert_ne!(short[1].1, long[1].1[1 << 16..][..100]);
    assert_ne!(short, columns(json!({"seed": 1})));
    assert!(long[0].1.iter().all(|x| (0.0..=10.0).contains(x)));
}

#[test]
fn correlated_errors_carry_over_between_parts() {
    // So many columns leave 256 rows to a part.
    let settings = json!({"rows": 256 * 200, "slopes": vec![0; 256], "violate": "independence"});
    let errors = columns(settings).pop().unwrap().1;
    let products = (1..200).map(|part| errors[256 * part - 1] * errors[256 * part] / 400.0);
    assert_close(products.sum::<f64>() / 199.0, 0.8, 0.3, "correlation across edges");
}

#[test]
fn bad_settings_are_refused() {
    for settings in [
        json!({"rows": 0}),
        json!({"rows": u64::MAX}),
        json!({"slopes": []}),
        json!({"slopes": [1e308]}),
        json!({"noise": -1}),
        json!({"noise": 0, "violate": "normality"}),
    ] {
        assert_eq!(lineal::simulate(&simulation(settings)).unwrap_err().kind, ErrorKind::Usage);
    }
}
