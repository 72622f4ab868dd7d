//! Descent, boosting and penalties, against the closed form, mboost and glmnet.

use lineal::results::TraceAxis;
use lineal::{ErrorKind, Fit, Interval, PredictOptions, Source, Table};
use serde_json::{Value, json};

use crate::reference::agree_with;
use crate::support::{
    Random, assert_close, assert_contains, json, mixed_table, note, open, options, reference_data,
};
use crate::traps::pass_within;

fn fit(formula: &str, data: &impl Source, settings: Value) -> Fit {
    lineal::fit(formula, data, &options(settings.clone()))
        .unwrap_or_else(|error| panic!("{formula}, {settings}: {error}"))
}

fn failure(formula: &str, data: &impl Source, settings: Value) -> lineal::Error {
    lineal::fit(formula, data, &options(settings)).unwrap_err()
}

/// Both iterative methods give every number that the closed form gives.
fn methods_agree(formula: &str, data: &impl Source, mut settings: Value) {
    let mut expected = json(&fit(formula, data, settings.clone()));
    for method in ["descent", "boost"] {
        (settings["method"], expected["method"]) = (json!(method), json!(method));
        let fit = fit(formula, data, settings.clone());
        assert_contains(&json(&fit), &expected, 1e-7, &format!("{formula} by {method}"));
        assert!(!fit.is_shrunken());
    }
}

/// Columns in which every pair has this correlation, on very different scales.
fn correlated(rows: usize, columns: usize, correlation: f64) -> Table<'static> {
    let mut random = Random::new(3);
    let (shared, mut y, mut table) = (random.normals(rows), random.normals(rows), Table::new());
    for column in 0..columns {
        let mixed = |shared: &f64| {
            correlation.sqrt() * shared + (1.0 - correlation).sqrt() * random.normal()
        };
        let x: Vec<f64> = shared.iter().map(mixed).collect();
        y.iter_mut().zip(&x).for_each(|(y, x)| *y += (column % 3) as f64 * x);
        let scaled: Vec<f64> =
            x.iter().map(|x| (x + 5.0) * 10f64.powi(column as i32 % 7)).collect();
        table = table.numbers(&format!("x{column}"), scaled);
    }
    table.numbers("y", y)
}

#[test]
fn the_three_methods_agree_on_real_data() {
    for (data, formula) in [
        ("sample:boston", "target ~ RM"),
        ("sample:boston", "target ~ ."),
        ("sample:houses", "price ~ area"),
        ("sample:houses", "price ~ ."),
        ("sample:houses", "log(price) ~ year_built + year_built^2"),
        ("sample:penguins", "body_mass_g ~ species * sex + flipper_length_mm"),
    ] {
        methods_agree(formula, &open(data), json!({}));
    }
}

#[test]
#[ignore = "needs LINEAL_REFERENCE_DATA"]
fn the_three_methods_agree_on_portland_houses() {
    let data = open(reference_data("real/portland.csv"));
    methods_agree("price ~ area + bedrooms", &data, json!({}));
}

#[test]
fn the_three_methods_agree_on_correlated_columns() {
    for columns in [2, 10, 30] {
        methods_agree("y ~ .", &correlated(300, columns, 0.99), json!({}));
    }
}

#[test]
fn the_three_methods_agree_on_any_design() {
    let data = mixed_table(900, 60);
    for formula in [
        "y ~ 1",
        "y ~ 0 + x + z",
        "y ~ 0 + g + x",
        "y ~ x + offset(z)",
        "y ~ x * g + big + region",
        "y ~ x + z + I(x + z) + I(0 * x) + I(0 * x + 3)",
        "I(y * 1e-150) ~ I(x * 1e140) + I(z + 1e9)",
        "I(2 * x + 1) ~ x + z",
        "I(0 * y + 7) ~ x",
    ] {
        methods_agree(formula, &data, json!({}));
        methods_agree(formula, &data, json!({"weights": "w"}));
    }
    methods_agree("y ~ x + g", &data, json!({"cv": 5, "level": 0.8}));
}

#[test]
fn boosting_agrees_with_mboost() {
    agree_with("mboost", 1e-9);
}

#[test]
fn penalties_agree_with_glmnet() {
    agree_with("glmnet", 1e-7);
}

#[test]
fn units_do_not_matter() {
    pass_within("sgd_unscaled", 1e-9);
    pass_within("lasso_units", 1e-7);
}

#[test]
fn plain_descent_is_the_textbook_update() {
    let (x, y) = ([1.0, 2.0, 4.0, 5.0], [2.0, 3.0, 9.0, 10.0]);
    let data = Table::new().numbers("x", &x).numbers("y", &y);
    let plain = json!({"method": "descent", "plain": true, "rate": 0.01, "steps": 60, "seed": 4});
    let stopped = fit("y ~ x", &data, plain);
    let points = &stopped.trace().unwrap().points;
    let (mut a, mut b) = (points[0].estimates[0], points[0].estimates[1]);
    for point in points {
        let errors = [0, 1, 2, 3].map(|row| y[row] - a - b * x[row]);
        assert_close(point.estimates[0], a, 1e-11, "intercept");
        assert_close(point.estimates[1], b, 1e-11, "slope");
        assert_close(point.mse, errors.iter().map(|e| e * e).sum::<f64>() / 4.0, 1e-11, "loss");
        a += 0.01 * 2.0 * errors.iter().sum::<f64>() / 4.0;
        b += 0.01 * 2.0 * errors.iter().zip(x).map(|(e, x)| e * x).sum::<f64>() / 4.0;
    }
    assert_eq!((points.len(), stopped.estimate("x")), (61, Some(points[60].estimates[1])));
    for (formula, slope) in [("y ~ x", 2.2), ("I(y * 1e-20) ~ x", 2.2e-20)] {
        let converged = fit(formula, &data, json!({"method": "descent", "plain": true}));
        assert_close(converged.estimate("x").unwrap(), slope, 1e-9, formula);
    }
}

#[test]
fn the_seed_moves_the_start_but_not_the_end() {
    let boston = open("sample:boston");
    let run = |seed| fit("target ~ RM", &boston, json!({"method": "descent", "seed": seed}));
    let start = |fit: &Fit| fit.trace().unwrap().points[0].estimates.clone();
    assert_eq!(run(1).summary(), run(1).summary());
    assert_ne!(start(&run(1)), start(&run(2)));
    assert_close(run(2).estimate("RM").unwrap(), 9.102108981, 1e-9, "slope");
}

#[test]
fn a_diverging_rate_names_one_that_converges() {
    let boston = open("sample:boston");
    for (formula, plain) in [("target ~ RM", false), ("target ~ .", false), ("target ~ RM", true)] {
        let at = |rate: f64| json!({"method": "descent", "plain": plain, "rate": rate});
        let error = failure(formula, &boston, at(5.0));
        assert_eq!(error.kind, ErrorKind::Convergence);
        let stable: f64 = error.problem.rsplit(' ').next().unwrap().parse().unwrap();
        assert!(!fit(formula, &boston, at(stable)).is_shrunken());
        assert!(failure(formula, &boston, at(stable * 1.02)).problem.contains("diverges"));
    }
    // The larger eigenvalue of RM's raw moments, by R's eigen(), is 40.977.
    let plain = json!({"method": "descent", "plain": true, "rate": 1});
    assert!(failure("target ~ RM", &boston, plain).problem.ends_with("0.0244"));
    let boost = json!({"method": "boost", "rate": 2});
    assert!(failure("target ~ RM", &boston, boost).problem.ends_with("1.99"));
}

#[test]
fn running_out_of_steps_is_an_error() {
    let houses = open("sample:houses");
    for (formula, settings) in [
        ("price ~ area", json!({"method": "descent", "plain": true})),
        ("price ~ area + lot_area", json!({"method": "descent", "plain": true})),
        ("price ~ I(area * 1e200)", json!({"method": "descent", "plain": true})),
        ("price ~ area + I(area + 1e-4 * baths)", json!({"method": "descent"})),
        ("price ~ area + I(area + 1e-4 * baths)", json!({"method": "boost"})),
    ] {
        assert_eq!(failure(formula, &houses, settings).kind, ErrorKind::Convergence, "{formula}");
    }
}

#[test]
fn shrunken_fits_make_no_classical_claims() {
    let boston = open("sample:boston");
    for mut settings in [
        json!({"method": "descent", "steps": 5}),
        json!({"method": "boost", "steps": 50}),
        json!({"ridge": 0.1}),
        json!({"lasso": "cv"}),
    ] {
        settings["cv"] = json!(4);
        let fit = fit("target ~ .", &boston, settings.clone());
        assert!(fit.is_shrunken() && note(&fit.notes, "no_inference").contains("p-values"));
        assert!(fit.coefficients.iter().all(|each| each.std_error.or(each.p_value).is_none()));
        assert_eq!((fit.f_statistic, fit.aic, fit.sigma), (None, None, None));
        assert!(fit.cv.as_ref().unwrap().rmse > fit.rmse.unwrap());

        let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
        assert_eq!(loaded.summary(), fit.summary());
        let error = loaded.clone().score(&boston).unwrap().rmse;
        assert_close(error, fit.rmse.unwrap(), 1e-12, "RMSE by rows");
        let interval = PredictOptions { interval: Some(Interval::Mean), ..Default::default() };
        assert!(loaded.predict(&boston, &interval).is_err());
        settings["se"] = json!("hc3");
        assert_eq!(failure("target ~ .", &boston, settings).kind, ErrorKind::Usage);
    }
}

#[test]
fn enough_steps_or_no_penalty_is_least_squares() {
    let boston = open("sample:boston");
    let expected = json(&fit("target ~ RM + LSTAT", &boston, json!({})))["coefficients"].clone();
    for settings in [
        json!({"method": "descent", "steps": 100_000}),
        json!({"method": "boost", "steps": 100_000}),
        json!({"lasso": 0}),
    ] {
        let actual = json(&fit("target ~ RM + LSTAT", &boston, settings));
        assert_contains(&actual["coefficients"], &expected, 1e-8, "coefficients");
    }
}

#[test]
fn cross_validation_chooses_the_least_error_of_its_trace() {
    for data in [open("wide.csv"), open("mixed_small.csv")] {
        for (mut settings, key) in [
            (json!({"method": "boost", "steps": "cv"}), "steps"),
            (json!({"lasso": "cv"}), "lasso"),
            (json!({"ridge": "cv"}), "ridge"),
            (json!({"lasso": "cv", "l1_ratio": 0.5}), "lasso"),
        ] {
            settings["cv"] = json!(5);
            let tuned = fit("y ~ .", &data, settings.clone());
            let trace = tuned.trace().unwrap();
            let errors = trace.points.iter().map(|point| point.cv_rmse.unwrap());
            assert_eq!(errors.fold(f64::MAX, f64::min), tuned.cv.as_ref().unwrap().rmse);
            let at = trace.points[trace.chosen].at;
            if at > 0.0 {
                settings[key] = if key == "steps" { json!(at as u64) } else { json!(at) };
                let given = json(&fit("y ~ .", &data, settings));
                assert_contains(&json(&tuned), &given, 1e-9, key);
            }
        }
    }
}

#[test]
fn cross_validation_finds_a_light_penalty_for_quiet_data() {
    let data = mixed_table(300, 5);
    let formula = "I(x + z + 1e-6 * y) ~ x + z";
    let least = fit(formula, &data, json!({})).rmse.unwrap();
    for settings in [json!({"lasso": "cv"}), json!({"ridge": "cv"})] {
        assert_close(fit(formula, &data, settings).rmse.unwrap(), least, 0.01, "RMSE");
    }
}

/// The conditions that define the minimum, checked on the rows themselves.
#[test]
fn every_point_of_a_path_is_a_minimum() {
    let (rows, mut random) = (25, Random::new(11));
    let shared = random.normals(rows);
    let near = |_| shared.iter().map(|value| value + 0.05 * random.normal()).collect();
    let mut columns: Vec<Vec<f64>> = (0..80).map(near).collect();
    columns.push(columns[0].iter().map(|value| 3.0 - 2.0 * value).collect());
    let y: Vec<f64> = (0..rows).map(|row| 40.0 * (columns[0][row] - columns[1][row])).collect();
    let data = (columns.iter().enumerate())
        .fold(Table::new(), |data, (index, x)| data.numbers(&format!("x{index}"), x))
        .numbers("y", &y);
    let mean = |values: &mut dyn Iterator<Item = f64>| values.sum::<f64>() / rows as f64;
    for ratio in [1.0, 0.7, 0.0] {
        let fit = fit("y ~ .", &data, json!({"lasso": 1e-4, "l1_ratio": ratio}));
        let trace = fit.trace().unwrap();
        assert!(trace.axis == TraceAxis::Penalty && trace.points.len() >= 100);
        for point in &trace.points {
            let slopes = || columns.iter().zip(&point.estimates[1..]);
            let fitted = |row: usize| slopes().map(|(x, slope)| slope * x[row]).sum::<f64>();
            let errors: Vec<f64> =
                (0..rows).map(|row| y[row] - point.estimates[0] - fitted(row)).collect();
            for (x, slope) in slopes() {
                let center = mean(&mut x.iter().copied());
                let spread = mean(&mut x.iter().map(|x| (x - center).powi(2))).sqrt();
                let pull = mean(&mut x.iter().zip(&errors).map(|(x, e)| x * e)) / spread
                    - point.at * (1.0 - ratio) * slope * spread;
                let excess = match *slope {
                    0.0 => pull.abs() - point.at * ratio,
                    _ => (pull - (point.at * ratio).copysign(*slope)).abs(),
                };
                assert!(excess < 1e-10, "ratio {ratio}, penalty {}: {excess:e}", point.at);
            }
        }
    }
}

#[test]
fn columns_that_add_nothing_are_held_at_zero() {
    let data = mixed_table(200, 5);
    for settings in [json!({"lasso": 0.1}), json!({"method": "boost", "steps": 30})] {
        let padded = fit("y ~ x + I(0 * x + 4) + I(2.54 * x) + z", &data, settings.clone());
        assert!(note(&padded.notes, "constant_column").contains("I(0 * x + 4)"));
        assert!(note(&padded.notes, "repeated_column").contains("I(2.54 * x)"));
        assert_eq!(padded.estimate("I(2.54 * x)"), Some(0.0));
        assert_eq!(padded.estimate("x"), fit("y ~ x + z", &data, settings).estimate("x"));
    }
    for formula in ["y ~ 1", "I(0 * y + 2) ~ x", "y ~ 0 + I(0 * x)"] {
        for settings in [json!({"ridge": "cv"}), json!({"lasso": "cv"})] {
            assert_eq!(fit(formula, &data, settings).penalty.as_ref().unwrap().nonzero, 0);
        }
    }
}

#[test]
fn a_long_trace_is_thinned_and_ends_at_the_fit() {
    let fit = fit("y ~ .", &correlated(100, 5, 0.99), json!({"method": "boost"}));
    let (trace, steps) = (fit.trace().unwrap(), fit.iterations.as_ref().unwrap().steps);
    assert!(steps > 50_000 && trace.points.len() < 600);
    let last = &trace.points[trace.chosen];
    assert_eq!((last.at, Some(last.estimates[1])), (steps as f64, fit.estimate("x0")));
    assert_close(last.mse, fit.mse.unwrap(), 1e-10, "loss");
    assert_eq!(trace.columns().0[..4], ["step", "mse", "(Intercept)", "x0"]);
}

#[test]
fn options_that_do_not_combine_are_refused_by_name() {
    for (settings, name) in [
        (json!({"rate": 0.1}), "--rate"),
        (json!({"steps": 10}), "--steps"),
        (json!({"method": "boost", "plain": true}), "--plain"),
        (json!({"method": "boost", "rate": -1}), "--rate"),
        (json!({"method": "boost", "steps": 0}), "--steps"),
        (json!({"method": "descent", "steps": "cv"}), "--steps cv"),
        (json!({"method": "descent", "lasso": 1}), "--method"),
        (json!({"ridge": 1, "lasso": 1}), "--l1-ratio"),
        (json!({"ridge": -1}), "--ridge"),
        (json!({"l1_ratio": 0.5}), "--l1-ratio"),
        (json!({"lasso": 1, "l1_ratio": 2}), "--l1-ratio"),
        (json!({"lasso": 1, "anova": true}), "--anova"),
        (json!({"ridge": "cv", "cluster": ["g"], "se": "cr1"}), "--se cr1"),
    ] {
        let error = options(settings).validate().unwrap_err();
        assert!(error.kind == ErrorKind::Usage && error.problem.contains(name), "{error}");
    }
}
