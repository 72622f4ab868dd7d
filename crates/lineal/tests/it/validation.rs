//! Errors on new rows, against fitting each fold's own rows.

use lineal::results::Scheme;
use lineal::{Fit, Options, PredictOptions, Scale, Table};
use serde_json::{Value, json};

use crate::support::*;

fn fit(name: &str, formula: &str, given: Value) -> Fit {
    lineal::fit(formula, &open(name), &options(given)).unwrap()
}

/// Twelve times `t` for each of ten firms. The level `c` of `g` is only in the last two times.
struct Rows(Vec<[f64; 4]>);

impl Rows {
    fn new() -> Self {
        let mut random = Random::new(5);
        let row = |row: u32| {
            let x = random.normal();
            [
                f64::from(row * 7 % 12),
                f64::from(row / 12),
                x,
                (2.0 + 0.3 * (x + random.normal())).exp(),
            ]
        };
        Self((0..120).map(row).collect())
    }

    fn table(&self, keep: impl Fn(f64, f64) -> bool) -> Table<'static> {
        let rows = || self.0.iter().filter(|row| keep(row[0], row[1]));
        let column = |at: usize| rows().map(|row| row[at]).collect::<Vec<_>>();
        let level = |row: &[f64; 4]| {
            if row[0] >= 10.0 && row[1] < 2.0 {
                "c"
            } else if row[2] > 0.0 {
                "d"
            } else {
                "e"
            }
        };
        let numbers = ["t", "firm", "x", "y"].into_iter().enumerate();
        numbers.fold(Table::new().text("g", rows().map(level)), |table, (at, name)| {
            table.numbers(name, column(at))
        })
    }
}

#[test]
fn folds_in_time_equal_fits_to_each_past() {
    let rows = Rows::new();
    let methods = [json!({}), json!({"ridge": 0.1}), json!({"method": "boost", "steps": 20})];
    for formula in
        ["y ~ x", "y ~ x + g", "log(y) ~ x + C(g, ref = 'd')", "sqrt(y) ~ x", "I(y / 10) ~ x"]
    {
        // A shrunken fit depends on its reference level, which the past alone would not have.
        for method in methods.clone().map(options).into_iter().take(if formula.ends_with('g') {
            1
        } else {
            3
        }) {
            let (mut squares, mut scored) = (0.0, 0);
            for first in [3.0, 6.0, 9.0] {
                let mut past =
                    lineal::fit(formula, &rows.table(|t, _| t < first), &method).unwrap();
                let found =
                    past.score(&rows.table(|t, _| (first..first + 3.0).contains(&t))).unwrap();
                (squares, scored) =
                    (squares + found.rmse.powi(2) * found.n as f64, scored + found.n);
            }
            let given = Options { time: Some("t".into()), cv: Some(3), ..method };
            let found = lineal::fit(formula, &rows.table(|_, _| true), &given).unwrap();
            let rmse = (squares / scored as f64).sqrt();
            let expected = json!({"scheme": "time", "units": "y", "folds": 3, "n_dropped": 90 - scored, "rmse": rmse});
            assert_contains(&json!(found.cv), &expected, 1e-7, formula);
            assert_eq!(scored < 90, formula.contains('+'));
        }
    }
}

#[test]
fn a_share_is_the_last_times_or_whole_clusters() {
    let rows = Rows::new();
    let held_out = |given| lineal::fit("y ~ x", &rows.table(|_, _| true), &options(given)).unwrap();
    let mut past = lineal::fit("y ~ x", &rows.table(|t, _| t < 9.0), &Options::default()).unwrap();
    let rmse = past.score(&rows.table(|t, _| t >= 9.0)).unwrap().rmse;
    let found = held_out(json!({"holdout": 0.25, "time": "t", "cluster": ["firm"]}));
    assert_contains(
        &json!(found.holdout),
        &json!({"scheme": "time", "n": 30, "rmse": rmse}),
        1e-12,
        "time",
    );

    let found = held_out(json!({"holdout": 0.1, "cluster": ["firm"]}));
    let without = |firm: u32| {
        lineal::fit("y ~ x", &rows.table(|_, of| of != f64::from(firm)), &Options::default())
    };
    assert!((0..10).any(|firm| without(firm).unwrap().estimate("x") == found.estimate("x")));
    assert_contains(&json!(found.holdout), &json!({"scheme": "cluster", "n": 12}), 0.0, "cluster");
    let found = held_out(json!({"holdout": 0.5, "cluster": ["firm", "t"]}));
    assert_eq!((found.n, found.holdout.as_ref().unwrap().n), (30, 30));
}

#[test]
fn noise_does_not_look_predictable() {
    let noise =
        |given| fit("inference/cv-ignores-cluster.csv", "y ~ . - g", given).cv.clone().unwrap();
    assert!(noise(json!({"cv": 10})).r_squared.unwrap() > 0.3);
    for given in [json!({"cluster": ["g"], "cv": 10}), json!({"cluster": ["g"], "lasso": "cv"})] {
        let found = noise(given);
        assert!(found.r_squared.unwrap() < 0.05 && found.scheme == Some(Scheme::Cluster));
    }
    let each = noise(json!({"cluster": ["g"], "cv": 1000}));
    assert_close(each.rmse, noise(json!({"folds": "g"})).rmse, 1e-12, "a fold for each cluster");

    let walks = open("inference/cv-ignores-time.csv");
    let compared =
        lineal::compare(&["y ~ 1", "y ~ x + poly(t, 10)"], &walks, &options(json!({"time": "t"})));
    let models = compared.unwrap().models;
    assert!(models[1].cv_rmse.unwrap() > 2.0 * models[0].cv_rmse.unwrap());
}

#[test]
fn two_way_folds_share_neither_cluster() {
    // A fit that has seen a row's firm or its time could predict it from them.
    let rows = Rows::new().table(|_, _| true);
    let given = options(json!({"cluster": ["firm", "t"], "cv": 4}));
    for formula in ["y ~ C(firm)", "y ~ C(t)"] {
        assert!(lineal::fit(formula, &rows, &given).unwrap_err().problem.contains("no row"));
    }
    assert_eq!(lineal::fit("y ~ x", &rows, &given).unwrap().cv.as_ref().unwrap().folds, 4);
}

#[test]
fn a_level_that_the_training_rows_lack_is_never_scored_as_the_reference() {
    let rows = Rows::new().table(|_, _| true);
    for method in [json!({}), json!({"lasso": 0.01})].map(options) {
        let by = |folds: &str, formula: &str| {
            lineal::fit(formula, &rows, &Options { folds: Some(folds.into()), ..method.clone() })
        };
        for reference in ["c", "d", "e"] {
            let formula = format!("y ~ x + C(g, ref = '{reference}')");
            assert!(by("g", &formula).unwrap_err().problem.contains("no row"));
        }
    }
}

#[test]
fn means_after_a_transform_are_smeared_over_the_residuals() {
    let rows = Rows::new();
    let (data, new) = (rows.table(|_, _| true), Table::new().numbers("x", vec![0.7]));
    type Back = fn(f64) -> f64;
    let transforms: [(&str, Back, Back); 4] = [
        ("log(y)", f64::ln, f64::exp),
        ("log10(y + 2)", |y| (y + 2.0).log10(), |z| 10f64.powf(z) - 2.0),
        ("sqrt(y)", f64::sqrt, |z| z * z),
        ("I(y^(1/3))", f64::cbrt, |z| z.powi(3)),
    ];
    for (response, there, back) in transforms {
        let found = lineal::fit(&*format!("{response} ~ x"), &data, &Options::default()).unwrap();
        let line =
            |x: f64| found.estimate("(Intercept)").unwrap() + found.estimate("x").unwrap() * x;
        let each = rows.0.iter().map(|row| back(line(0.7) + there(row[3]) - line(row[2])));
        let wanted = PredictOptions { scale: Scale::Mean, ..Default::default() };
        let predicted =
            Fit::from_json(found.to_json().unwrap()).unwrap().predict(&new, &wanted).unwrap();
        assert_close(predicted.values[0], each.sum::<f64>() / 120.0, 1e-12, response);
        assert!(predicted.notes.is_empty());
    }
    let data = open("inference/log-median-in-compare.csv");
    let models =
        lineal::compare(&["y ~ x", "log(y) ~ x"], &data, &Options::default()).unwrap().models;
    assert_close(models[1].comparable_rmse.unwrap(), 26.97, 3e-3, "RMSE");
    assert!(models[1].cv_rmse < models[0].cv_rmse);
}

#[test]
fn intervals_for_a_smeared_mean_cover_it() {
    let (mut random, new) = (Random::new(11), Table::new().numbers("x", vec![0.0]));
    let wanted = PredictOptions {
        scale: Scale::Mean,
        interval: Some(lineal::Interval::Mean),
        ..Default::default()
    };
    let covers = |_: &u32| {
        let y: Vec<f64> = random.normals(500).iter().map(|e| e.exp()).collect();
        let data = Table::new().numbers("x", random.normals(500)).numbers("y", y);
        let found = lineal::fit("log(y) ~ x", &data, &Options::default()).unwrap();
        let (low, high) = found.predict(&new, &wanted).unwrap().interval.unwrap();
        (low[0]..high[0]).contains(&0.5f64.exp())
    };
    assert!((0..500).filter(covers).count() >= 460);
}

#[test]
fn compared_models_are_scored_on_the_rows_that_all_can_predict() {
    let rows = Rows::new();
    let given = options(json!({"time": "t", "cv": 3}));
    for response in ["y", "log(y)"] {
        let formulas = ["x", "x + g"].map(|terms| format!("{response} ~ {terms}"));
        let [all, common] = [false, true].map(|is_common| {
            let data = rows.table(|t, firm| !is_common || t < 10.0 || firm >= 2.0);
            lineal::compare(&formulas, &data, &given).unwrap().models
        });
        for (all, common) in all.iter().zip(common) {
            assert_close(all.cv_rmse.unwrap(), common.cv_rmse.unwrap(), 1e-12, response);
            assert_eq!(all.summary.cv.as_ref().unwrap().n_dropped, 4);
        }
    }
}
