//! Comparisons, against the textbook formulas and against refitting.

use lineal::{Options, Table};
use serde_json::json;

use crate::support::{Random, assert_close, assert_contains, mixed_table, options};

#[test]
fn nested_models_get_the_f_test_on_the_same_rows() {
    let formulas = ["y ~ x", "y ~ poly(x, 2) + z + g", "y ~ region", "y ~ big"];
    let comparison = lineal::compare(&formulas, &mixed_table(400, 9), &Options::default()).unwrap();
    assert!(
        comparison.n < 400 && comparison.models.iter().all(|model| model.summary.n == comparison.n)
    );
    assert_eq!(
        comparison.tests.iter().map(|each| (each.smaller, each.larger)).collect::<Vec<_>>(),
        [(0, 1), (2, 3)]
    );
    for each in &comparison.tests {
        let [smaller, larger] =
            [each.smaller, each.larger].map(|index| &comparison.models[index].summary);
        let (added, df) =
            ((smaller.df_residual - larger.df_residual) as f64, larger.df_residual as f64);
        assert_close(
            each.test.value,
            (smaller.mse.unwrap() / larger.mse.unwrap() - 1.0) * df / added,
            1e-9,
            &larger.formula,
        );
    }
}

#[test]
fn the_order_within_a_term_does_not_hide_nesting() {
    let comparison = lineal::compare(
        &["y ~ x * g", "y ~ g * x + region"],
        &mixed_table(400, 9),
        &Options::default(),
    );
    assert_eq!(comparison.unwrap().tests[0].test.df1, 2);
}

#[test]
fn nested_tests_obey_the_standard_errors() {
    let data = mixed_table(400, 9);
    let comparison =
        lineal::compare(&["y ~ x", "y ~ x + g"], &data, &options(json!({"se": "hc3"}))).unwrap();
    let alone =
        lineal::fit("y ~ x + g", &data, &options(json!({"se": "hc3", "test": "g"}))).unwrap();
    assert_close(comparison.tests[0].test.value, alone.test.unwrap().value, 1e-12, "g");
}

#[test]
fn a_log_is_compared_in_the_response_s_units() {
    let mut random = Random::new(8);
    let x = random.normals(60);
    let y: Vec<f64> = x.iter().map(|x| (x + random.normal() / 4.0).exp()).collect();
    let table = |halves: &[usize]| {
        let pick = |values: &[f64]| {
            halves.iter().flat_map(|half| values[30 * half..][..30].to_vec()).collect::<Vec<_>>()
        };
        Table::new()
            .numbers("x", pick(&x))
            .numbers("y", pick(&y))
            .text("half", halves.iter().flat_map(|half| vec![half.to_string(); 30]))
    };
    let comparison = lineal::compare(
        &["y ~ x", "log(y) ~ x"],
        &table(&[0, 1]),
        &options(json!({"folds": "half"})),
    )
    .unwrap();
    assert!(
        comparison.tests.is_empty()
            && comparison.models.iter().all(|model| model.summary.aic.is_none())
    );
    for model in &comparison.models {
        let score = |train: &[usize], test: &[usize]| {
            lineal::fit(&*model.summary.formula, &table(train), &Options::default())
                .unwrap()
                .score(&table(test))
                .unwrap()
                .rmse
        };
        assert_close(model.comparable_rmse.unwrap(), score(&[0, 1], &[0, 1]), 1e-12, "fitted");
        assert_close(
            model.cv_rmse.unwrap(),
            score(&[0], &[1]).hypot(score(&[1], &[0])) / 2f64.sqrt(),
            1e-12,
            "left out",
        );
    }
    assert!(lineal::compare(&["y ~ x", "x ~ y"], &table(&[0]), &Options::default()).is_err());
}

#[test]
fn a_model_that_drops_singletons_stands_beside_one_that_does_not() {
    let formulas = ["y ~ x", "y ~ x | big"];
    let comparison =
        lineal::compare(&formulas, &mixed_table(200, 80), &Options::default()).unwrap();
    let [all, fewer] = [0, 1].map(|index| &comparison.models[index].summary);
    assert!(all.n == 200 && fewer.n < 200 && all.aic.is_none() && comparison.tests.is_empty());
}

#[test]
fn a_factor_without_an_intercept_lies_within_the_same_with_one() {
    let data = Table::new()
        .numbers("y", Random::new(1).normals(60))
        .numbers("x", Random::new(2).normals(60))
        .text("g", (0..60).map(|row| format!("g{}", row % 3)));
    let tests = |smaller: &str| {
        let comparison = lineal::compare(&[smaller, "y ~ x * g"], &data, &Options::default());
        comparison.unwrap().tests.iter().map(|nested| json!(nested.test)).collect::<Vec<_>>()
    };
    assert_eq!(tests("y ~ 0 + g").len(), 1);
    assert_contains(&tests("y ~ 0 + g")[0], &tests("y ~ g")[0], 1e-12, "the test");
}
