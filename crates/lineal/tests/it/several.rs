//! Several responses, and a model for each group.

use lineal::{ErrorKind, Executor, Fits, Interval, Options, PredictOptions, Source, Table};
use serde_json::{Value, json};

use crate::invariance::Partitions;
use crate::support::{Random, assert_contains, note, open, options, read_json};

fn all(formula: &str, data: &impl Source, given: Value) -> Fits {
    lineal::fit_all(formula, data, &options(given)).unwrap()
}

#[test]
fn several_fits_agree_with_lm_and_manova() {
    for case in read_json("fixtures/several.json")["cases"].as_array().unwrap() {
        let data = open(case["data"].as_str().unwrap());
        let fits = all(case["formula"].as_str().unwrap(), &data, case["options"].clone());
        assert_contains(&json!(fits), &case["expected"], 1e-9, case["name"].as_str().unwrap());
    }
}

/// The rows of one group, or of all. Groups differ greatly in size, and in their levels of `f`.
fn shops(groups: usize, only: Option<usize>) -> Table<'static> {
    let mut random = Random::new(3);
    let row = |_| {
        let shop = random.below(groups).min(random.below(groups));
        let (x, f) = (random.normal(), shop % 2 + random.below(3));
        let y = shop as f64 * x + f as f64 + random.normal();
        let z = if x > 2.0 { f64::NAN } else { y + random.normal() };
        // One shop's clock needs its origin moved.
        let t = random.normal() + if shop == 1 { 1e12 } else { 0.0 };
        [shop as f64, x, f as f64, y, z, t, 0.5 + random.below(4) as f64]
    };
    let mut rows: Vec<_> = (0..9000).map(row).collect();
    rows.retain(|row| only.is_none_or(|shop| row[0] == shop as f64));
    let names = ["shop", "x", "f", "y", "z", "t", "w"].into_iter().enumerate();
    names.fold(Table::new(), |table, (column, name)| {
        table.numbers(name, rows.iter().map(|row| row[column]).collect::<Vec<_>>())
    })
}

#[test]
fn each_group_equals_a_fit_of_its_own_rows() {
    let cases = [
        ("z ~ x * factor(f)", json!({"weights": "w"})),
        ("y ~ x + t", json!({})),
        ("y ~ scale(x)", json!({"cv": 3})),
    ];
    for (formula, alone) in cases {
        for (groups, rows_per_part) in [(3, 4000), (30, 500)] {
            let mut given = alone.clone();
            given["by"] = json!("shop");
            let fits = all(formula, &shops(groups, None).rows_per_part(rows_per_part), given);
            for shop in 0..3 {
                let mut expected = json!(all(formula, &shops(groups, Some(shop)), alone.clone()));
                expected
                    .as_object_mut()
                    .unwrap()
                    .retain(|key, _| key != "notes" && key != "missing");
                assert_contains(&json!(fits[shop].summary()), &expected, 1e-10, formula);
            }
        }
    }
}

#[test]
fn threads_and_clusters_change_nothing() {
    let cluster = Partitions(shops(20, None).rows_per_part(700));
    let by = |threads| json!({"by": "shop", "threads": threads});
    let formula = "y + z ~ x + factor(f)";
    let here = json!(all(formula, &cluster.0, by(1)));
    assert_eq!(json!(all(formula, &cluster.0, by(4))), here);
    let executor = Executor::on_cluster(&cluster.0, &cluster);
    let there = lineal::fit_all(formula, &executor, &options(by(1))).unwrap();
    assert_contains(&json!(there), &here, 1e-11, "remote");
    let error = lineal::fit_all("y ~ scale(x)", &executor, &options(by(1))).unwrap_err();
    assert!(error.problem.contains("--by"), "{error}");
}

fn uneven() -> Table<'static> {
    let nan = f64::NAN;
    Table::new()
        .text("site", ["a", "a", "a", "a", "lone", "flat", "flat", "flat", "blank", ""])
        .numbers("x", vec![1.0, 2.0, 3.0, 5.0, 1.0, 2.0, 2.0, 2.0, 1.0, 1.0])
        .numbers("y", vec![1.0, 3.0, 2.0, 6.0, 4.0, 1.0, 2.0, 6.0, nan, 1.0])
}

#[test]
fn a_degenerate_group_gets_a_note_and_stops_no_other() {
    for formula in ["y ~ x", "y ~ center(x)"] {
        let fits = all(formula, &uneven(), json!({"by": "site"}));
        let groups: Vec<_> = fits.iter().map(|fit| fit.group.as_deref().unwrap()).collect();
        assert_eq!(groups, ["a", "flat", "lone"]);
        assert_contains(&json!(fits[0].coefficients[1].estimate), &json!(8.0 / 7.0), 1e-14, "a");
        assert!(fits[1..].iter().all(|fit| fit.coefficients[1].estimate.is_none()));
        assert!(note(&fits[1].notes, "aliased").contains("not estimable"));
        assert!(note(&fits[2].notes, "too_few_rows").contains("1 row"));
        assert!(note(fits.notes(), "group_not_fitted").contains("site = blank"));
        assert_eq!(fits.overview().map(|all| (all.n, all.n_dropped)), Some((8, 2)));
    }
}

#[test]
fn a_bad_value_in_any_group_is_located() {
    let by = options(json!({"by": "site"}));
    for formula in ["y ~ log(abs(x - 5))", "y ~ log(abs(x - 5)) + center(x)"] {
        let error = lineal::fit_all(formula, &uneven(), &by).unwrap_err();
        assert_eq!(error.place.as_ref().and_then(|place| place.row), Some(4), "{error}");
    }
}

#[test]
fn each_row_is_predicted_by_its_own_groups_saved_model() {
    let fits = all("y + z ~ x + factor(f)", &shops(6, None), json!({"by": "shop"}));
    let loaded = Fits::from_json(fits.to_json().unwrap()).unwrap();
    assert_eq!(json!(loaded), json!(fits));
    let shop = [4.0, 0.0, 9.0, f64::NAN, 4.0, 1.0];
    let new = Table::new()
        .numbers("shop", shop.to_vec())
        .numbers("x", vec![0.1, -0.2, 0.3, 0.4, 0.5, 0.6])
        .numbers("f", vec![1.0, 2.0, 1.0, 1.0, 0.0, 0.0]);
    let asked = PredictOptions { interval: Some(Interval::Prediction), ..Default::default() };
    let predicted = loaded.predict(&new, &asked).unwrap();
    let names: Vec<_> = predicted.columns.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(names, ["prediction_y", "lower_y", "upper_y", "prediction_z", "lower_z", "upper_z"]);
    for (row, response) in [0, 1, 4].into_iter().flat_map(|row| [(row, 0), (row, 1)]) {
        let own = fits[2 * shop[row] as usize + response].predict(&new, &asked).unwrap();
        assert_eq!(predicted.columns[3 * response].1[row], own.values[row]);
        assert_eq!(predicted.columns[3 * response + 2].1[row], own.interval.unwrap().1[row]);
    }
    assert!(
        predicted.columns.iter().all(|(_, all)| [2, 3, 5].iter().all(|&row| all[row].is_nan()))
    );
    let message = note(&predicted.notes, "not_predicted");
    for words in ["3 of 6 rows", "no value of `shop`", "has no fit (\"9\")", "never saw (\"0\")"] {
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn each_fit_is_scored_and_examined_on_its_own_rows() {
    let mut fits = all("y ~ x", &shops(4, None), json!({"by": "shop"}));
    fits.score(&shops(4, None)).unwrap();
    let scored = |fit: &lineal::Fit, rows: &Executor<'_>| Ok(fit.clone().score(rows)?.rmse);
    for (fit, again) in fits.iter().zip(fits.examine(&shops(4, None), scored).unwrap()) {
        let rmse = [fit.holdout.as_ref().unwrap().rmse, again];
        assert_contains(&json!(rmse), &json!([fit.rmse, fit.rmse]), 1e-12, "rmse");
    }
    let many = shops(80, None);
    let error = all("y ~ x", &many, json!({"by": "shop"})).examine(&many, scored).unwrap_err();
    assert!(error.problem.contains("the limit is 50"), "{error}");
}

#[test]
fn one_fit_is_the_same_either_way_and_several_are_not_taken_for_one() {
    let (data, plain) = (uneven(), Options::default());
    let one = lineal::fit("y ~ x", &data, &plain).unwrap();
    assert_eq!(json!(all("y ~ x", &data, json!({}))), json!(one.summary()));
    assert!(Fits::from_json(one.to_json().unwrap()).unwrap().single().is_some());
    let errors = [
        lineal::fit("y + x ~ 1", &data, &plain).unwrap_err(),
        lineal::fit("y ~ x", &data, &options(json!({"by": "site"}))).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("fit_all")));
    assert_eq!(lineal::fit_all("y + y ~ x", &data, &plain).unwrap_err().kind, ErrorKind::Formula);
}

#[test]
fn dependent_responses_get_no_joint_test() {
    let fits = all("y + I(2 * y - x) ~ x", &uneven(), json!({}));
    assert!(fits.overview().unwrap().multivariate.as_ref().unwrap().tests.is_empty());
    assert!(note(fits.notes(), "no_joint_test").contains("`I(2 * y - x)`"));
}
