//! Hierarchical models against lme4, and against the closed forms of balanced designs.

use lineal::{Executor, Fit, Options, Table};
use serde_json::json;

use crate::invariance::Partitions;
use crate::support::{
    Random, assert_close, assert_contains, json, mixed_table, note, open, options, read_json,
    reference_data,
};
use crate::{absorbed, model_file, reference, traps};

#[test]
fn fits_and_predictions_agree_with_lme4() {
    reference::agree_with("hierarchical", 1e-4);
}

#[test]
fn the_criterion_agrees_with_lme4() {
    for case in read_json("fixtures/hierarchical.json")["cases"].as_array().unwrap() {
        let given = options(case["options"].clone());
        let fit = lineal::fit(case["formula"].as_str(), &open("panel.csv"), &given).unwrap();
        let expected = case["expected"]["log_likelihood"].as_f64().unwrap();
        assert_close(fit.log_likelihood.unwrap(), expected, 1e-10, &fit.formula);
    }
}

#[test]
fn a_known_group_is_predicted_with_its_effect() {
    let (fit, _) = traps::pass_within("mixed_predict", 1e-5);
    let expected = &traps::case("mixed_predict")["values"];
    let new = Table::new().numbers("x", vec![5.0]).text("g", ["never seen"]);
    let predictions = fit.predict(&new, &Default::default()).unwrap();
    let population = expected["predictions_fixed_only"][0].as_f64().unwrap();
    assert_close(predictions.values[0], population, 1e-6, "a new group");
    note(&predictions.notes, "new_groups");
}

#[test]
fn tests_and_residuals_follow_from_the_fit() {
    let (data, given) = (open("panel.csv"), options(json!({"anova": true, "test": "x = 0"})));
    let fit = lineal::fit("y ~ x + u + shift + (u | firm)", &data, &given).unwrap();
    let (x, test, anova) = (&fit.coefficients[1], fit.test.unwrap(), fit.anova.as_ref().unwrap());
    assert_close(test.value, x.statistic.unwrap().powi(2), 1e-10, "F");
    assert_eq!(test.df2, x.df);
    assert_eq!(anova[1].df2, fit.coefficients[2].df);
    let rows = lineal::source::map_rows(&data, &fit.influence(&data).unwrap(), 1).unwrap();
    let predicted = fit.predict(&data, &Default::default()).unwrap().values;
    assert_contains(&json!(rows[0]), &json!(predicted), 1e-10, "fitted");
    assert_close(rows[1].iter().map(|e| e * e / 400.0).sum(), fit.mse.unwrap(), 1e-10, "MSE");
}

#[test]
fn check_finds_what_was_planted_and_no_more() {
    for formula in ["clean ~ x + size + f + (1 | g)", "clean ~ x + (x | g)", "clean ~ (1 | g)"] {
        assert_eq!(absorbed::failures(formula), (vec![], vec![]), "{formula}");
    }
    let remedy = "bent ~ x + (1 | g) + I(x^2)".to_owned();
    assert_eq!(absorbed::failures("bent ~ x + (1 | g)"), (vec![0], vec![remedy]));
    assert!(absorbed::failures("fanned ~ x + (1 | g)").0.contains(&4));
}

#[test]
fn comparisons_use_the_whole_likelihood() {
    let (data, formulas) = (open("panel.csv"), ["y ~ x", "y ~ x + u + (u | firm)", "y ~ x | year"]);
    let compared = lineal::compare(&formulas, &data, &Options::default()).unwrap();
    let alone = lineal::fit(formulas[1], &data, &options(json!({"ml": true}))).unwrap();
    assert_eq!(compared.models[1].summary.aic, alone.aic);
    note(&compared.notes, "maximum_likelihood");
}

#[test]
#[ignore = "needs LINEAL_REFERENCE_DATA"]
fn the_sleep_study_gives_the_published_figures() {
    let path = reference_data("real/sleepstudy.csv");
    let formula = "Reaction ~ Days + (Days | Subject)";
    let fit = |given| lineal::fit(formula, &open(&path), &options(given)).unwrap();
    assert_close(fit(json!({"ml": true})).log_likelihood.unwrap(), -1751.93934 / 2.0, 1e-8, "ML");
    for coefficient in &fit(json!({})).coefficients {
        assert_close(coefficient.df.unwrap(), 17.0, 1e-4, "18 subjects");
    }
}

/// `groups` groups of 6 rows, whose means are exactly `spread` times some normal numbers.
fn one_way(groups: usize, spread: f64) -> (Table<'static>, [f64; 2]) {
    let mut random = Random::new(4);
    let (means, mut y, mut within) = (random.normals(groups), Vec::new(), 0.0);
    for mean in &means {
        let errors = random.normals(6);
        let centered = errors.iter().map(|error| error - errors.iter().sum::<f64>() / 6.0);
        within += centered.clone().map(|error| error * error).sum::<f64>();
        y.extend(centered.map(|error| 100.0 + spread * mean + error));
    }
    let center = means.iter().sum::<f64>() / groups as f64;
    let between: f64 = means.iter().map(|mean| 6.0 * (spread * (mean - center)).powi(2)).sum();
    let table =
        Table::new().numbers("y", y).text("g", (0..6 * groups).map(|row| (row / 6).to_string()));
    (table, [between / (groups - 1) as f64, within / (5 * groups) as f64])
}

#[test]
fn a_balanced_design_gives_the_analysis_of_variance() {
    for (groups, spread) in [(3, 2.0), (12, 0.7), (12, 3000.0), (4000, 0.45)] {
        let (table, [between, within]) = one_way(groups, spread);
        let fit = lineal::fit("y ~ (1 | g)", &table, &Options::default()).unwrap();
        let variance = (between - within) / 6.0;
        let expected = json!({
            "sigma": within.sqrt(),
            "icc": variance / (variance + within),
            "random_effects": [{"components": [{"variance": variance}]}],
            "coefficients": [{"std_error": (between / fit.n as f64).sqrt()}],
        });
        assert_contains(
            &json(&fit),
            &expected,
            if spread > 1e3 { 1e-3 } else { 1e-5 },
            &format!("spread {spread}"),
        );
        assert_close(fit.coefficients[0].df.unwrap(), (groups - 1) as f64, 1e-2, "df");
    }
}

#[test]
fn groups_that_do_not_differ_give_a_singular_fit() {
    let table = one_way(12, 0.1).0;
    let fit = |formula| lineal::fit(formula, &table, &Options::default()).unwrap();
    let (mixed, plain) = (fit("y ~ 1 + (1 | g)"), fit("y ~ 1"));
    assert!(note(&mixed.notes, "singular_fit").contains("`g`"));
    assert_eq!(mixed.hierarchy.as_ref().unwrap().icc, 0.0);
    assert_contains(&json(&mixed)["coefficients"], &json(&plain)["coefficients"], 1e-7, "plain");
}

#[test]
fn the_origin_and_units_of_a_slope_do_not_matter() {
    let fit = |formula| lineal::fit(formula, &open("panel.csv"), &options(json!({"ml": true})));
    let plain = fit("y ~ u + (u | firm)").unwrap();
    let moved = fit("I(y + 1e6) ~ I(1.7e9 + u * 100) + (I(1.7e9 + u * 100) | firm)").unwrap();
    assert_close(moved.log_likelihood.unwrap(), plain.log_likelihood.unwrap(), 1e-9, "likelihood");
    let t = |fit: &Fit| fit.coefficients[1].statistic.unwrap();
    assert_close(t(&moved), t(&plain), 1e-5, "t");
}

#[test]
fn threads_parts_files_and_clusters_of_machines_change_nothing() {
    let formula = "y ~ . - big + (1 | big) + (x | g)";
    let table = || mixed_table(2000, 300);
    let given = |threads| options(json!({"weights": "w", "threads": threads}));
    let split =
        |threads| lineal::fit(formula, &table().rows_per_part(70), &given(threads)).unwrap();
    let (fit, cluster) = (split(1), Partitions(table()));
    assert_eq!(json(&split(4)), json(&fit));
    assert!(fit.coefficients.iter().all(|each| !each.term.starts_with("g[")));
    let there =
        lineal::fit(formula, Executor::on_cluster(&cluster.0, &cluster), &given(1)).unwrap();
    assert_close(there.aic.unwrap(), fit.aic.unwrap(), 1e-11, "remote");
    assert_eq!(Fit::from_json(fit.to_json().unwrap()).unwrap().summary(), fit.summary());
}

#[test]
fn no_damaged_field_causes_a_panic() {
    let table = mixed_table(100, 5);
    let fit = lineal::fit("y ~ x + (x | g)", &table, &Options::default()).unwrap();
    model_file::damage_each_field(&fit.to_json().unwrap(), |fit| {
        fit.predict(&table, &Default::default()).map(drop)
    });
}

#[test]
fn what_cannot_be_fitted_is_refused_by_name() {
    for (formula, given, words) in [
        ("y ~ x", json!({"ml": true}), "--ml needs a random term"),
        ("y ~ x + (1 | firm)", json!({"cluster": ["firm"]}), "--cluster does not combine"),
        ("y ~ x + (1 | firm)", json!({"se": "hc1"}), "--se hc1 does not combine"),
        ("y ~ (1 | firm) | d ~ z1", json!({}), "do not combine with instruments"),
        ("y ~ x + (0 | firm)", json!({}), "expected what varies"),
        ("y ~ x + (1 | I(x > 99))", json!({}), "only one level"),
        ("y ~ x + (1 | x:u)", json!({}), "400 rows cannot tell the 400 effects"),
        ("y ~ x + (x + I(2 * x) | firm)", json!({}), "`I(2 * x)` adds nothing"),
        ("y ~ region + (1 | region)", json!({}), "cannot determine the variances of `region`"),
        ("y ~ (1 | firm) + (1 | firm:region)", json!({}), "cannot determine the variances"),
        ("I(year^2) ~ x + (1 | year)", json!({}), "fits the rows exactly"),
    ] {
        let error = lineal::fit(formula, &open("panel.csv"), &options(given)).unwrap_err();
        assert!(error.problem.contains(words), "{formula}: {error}");
    }
}
