//! Small inputs on which the textbook's default gives a wrong conclusion. The expected values are R's.

use lineal::{Fit, Interval, PredictOptions, Scale, Table, Verdict};
use serde_json::{Value, json};

use crate::support::*;

fn data(name: &str) -> lineal_io::Input {
    open(format!("inference/{name}.csv"))
}

fn attempt(name: &str, formula: &str, given: Value) -> lineal::Result<Fit> {
    lineal::fit(formula, &data(name), &options(given))
}

fn fit(name: &str, formula: &str, given: Value) -> Fit {
    attempt(name, formula, given).unwrap()
}

fn withheld() -> Value {
    json!({"std_error": null, "p_value": null, "conf_low": null, "conf_high": null})
}

#[test]
fn one_treated_cluster_gives_no_error() {
    let given = json!({"cluster": ["state"], "test": "treated = 0"});
    let found = fit("one-treated-cluster", "y ~ treated + year | state", given);
    row_has(&found, "treated", withheld(), 0.0);
    assert!(found.coefficient("year").unwrap().std_error.is_some() && found.test.is_none());
    assert!(note(&found.notes, "no_test").contains("no standard error"));
    let found =
        fit("one-treated-cluster", "y ~ treated | state + year", json!({"cluster": ["state"]}));
    row_has(&found, "treated", withheld(), 0.0);
    assert!(note(&found.notes, "one_cluster").contains("`treated`"));
    let given = json!({"cluster": ["state"], "se": "cr1"});
    let conventional = fit("one-treated-cluster", "y ~ treated | state + year", given);
    row_has(&conventional, "treated", json!({"std_error": 0.063}), 0.01);
}

#[test]
fn a_level_of_one_row_gives_no_robust_error() {
    for se in ["hc0", "hc1", "hc2", "hc3"] {
        let found = fit("hc1-one-row-level", "y ~ g", json!({"se": se, "anova": true}));
        row_has(&found, "g[c]", withheld(), 0.0);
        assert!(found.coefficient("g[b]").unwrap().std_error.is_some());
        assert_eq!(found.anova.as_ref().unwrap()[0].p_value, None);
    }
    let data = open("mixed.csv");
    for (formula, se) in
        [("", "hac"), (" | firm", "hc1"), (" | firm + year", "hc1"), (" | firm", "driscoll-kraay")]
    {
        let given = options(json!({"se": se, "time": "t"}));
        let found = lineal::fit(&*format!("y ~ x + I(t == 7){formula}"), &data, &given).unwrap();
        row_has(&found, "I(t == 7)[true]", withheld(), 0.0);
        assert!(found.coefficient("x").unwrap().std_error.is_some(), "{formula} {se}");
    }
}

#[test]
fn many_slopes_of_noise_are_not_significant() {
    let found = fit("clustered-joint-test", "y ~ . - g", json!({"cluster": ["g"]}));
    assert!(found.f_statistic.unwrap().p_value > 0.05);
    let few = options(json!({"cluster": ["h"], "test": "x, u, v"}));
    let found = lineal::fit("y ~ x + u + v", &open("mixed.csv"), &few).unwrap();
    assert!(found.test.is_none() && note(&found.notes, "no_test").contains("degrees of freedom"));
}

#[test]
fn newey_west_refuses_a_panel_and_counts_gaps() {
    let error = attempt("hac-panel", "y ~ x", json!({"se": "hac", "time": "year"})).unwrap_err();
    assert!(error.help.as_ref().unwrap().contains("--se driscoll-kraay"));
    let found = fit("hac-gaps", "y ~ x", json!({"se": "hac", "time": "t", "lags": 4}));
    row_has(&found, "x", json!({"std_error": 0.1761}), 1e-3);
}

#[test]
fn absorbed_effects_count_their_rank() {
    let found = fit("absorbed-false-exact", "y ~ x | worker + firm", json!({}));
    has(&found, json!({"df_residual": 11, "coefficients": [{"std_error": 0.085355}]}), 1e-5);
    // Age, period and cohort; a gravity model; and factors within factors.
    let column =
        |value: fn(u32) -> u32| (0..1200).map(|row| f64::from(value(row))).collect::<Vec<_>>();
    let mut random = Random::new(1);
    let data = Table::new()
        .numbers("x", random.normals(1200))
        .numbers("y", random.normals(1200))
        .numbers("a", column(|row| row % 6))
        .numbers("b", column(|row| row / 6 % 5))
        .numbers("c", column(|row| row / 30 % 4))
        .numbers("sum", column(|row| row % 6 + row / 6 % 5))
        .numbers("half", column(|row| row % 6 / 3));
    for effects in ["a + b + sum", "a:b + b:c + a:c", "a + half + b + half:b", "a:b + a + c"] {
        let named = |name: &str| format!("C({name})");
        let term = |term: &str| term.split(':').map(named).collect::<Vec<_>>().join(":");
        let indicators = effects.split(" + ").map(term).collect::<Vec<_>>().join(" + ");
        let [absorbed, plain] = [format!("y ~ x | {effects}"), format!("y ~ x + {indicators}")]
            .map(|formula| lineal::fit(&*formula, &data, &Default::default()).unwrap());
        assert_eq!(absorbed.df_residual, plain.df_residual, "{effects}");
    }
}

#[test]
fn a_factor_that_spans_the_constant_is_tested_as_if_there_were_one() {
    let expected = json!({"anova": [
        {"term": "variety", "df1": 3, "p_value": 0.983},
        {"term": "block", "p_value": 0.996},
    ]});
    for formula in ["y ~ 0 + variety + block", "y ~ 0 + block + variety"] {
        has(&fit("anova-no-intercept", formula, json!({"anova": true})), expected.clone(), 1e-3);
    }
    for given in [json!({"family": "binomial"}), json!({"cluster": ["firm"]}), json!({"se": "hc1"})]
    {
        let given = lineal::Options { anova: true, ..options(given) };
        let [with, without] = ["won ~ g + h + x", "won ~ 0 + g + h + x"].map(|formula| {
            json!(lineal::fit(formula, &open("outcomes.csv"), &given).unwrap().anova)
        });
        assert_contains(&without, &with, 1e-7, "anova");
    }
}

#[test]
fn each_contrast_of_a_mixed_model_has_its_own_degrees_of_freedom() {
    let found = fit("mixed-test-df", "y ~ arm * when + (1 | subj)", json!({"anova": true}));
    let expected = json!({"term": "arm", "value": 4.362, "df2": 4, "p_value": 0.105});
    assert_contains(&json(&found)["anova"][0], &expected, 1e-3, "arm");
}

#[test]
fn generalised_and_mixed_models_are_tested_by_the_likelihood_ratio() {
    let found = fit("glm-anova-separation", "y ~ g", json!({"family": "binomial", "anova": true}));
    has(&found, json!({"anova": [{"df1": 2, "value": 15.7, "df2": null}]}), 2e-3);
    let binomial = options(json!({"family": "binomial"}));
    let compared = lineal::compare(&["y ~ 1", "y ~ x"], &data("glm-wald-hauck-donner"), &binomial);
    assert_close(compared.unwrap().tests[0].test.value, 22.7, 2e-3, "chi-square");

    // From anova() of lme4's fits by maximum likelihood. A variance at its boundary halves the first.
    let formulas =
        ["y ~ x", "y ~ x + (1 | shift)", "y ~ x + u + (1 | shift)", "y ~ x + u + (1 | year)"];
    let compared = lineal::compare(&formulas, &open("panel.csv"), &Default::default()).unwrap();
    let expected = json!([
        {"smaller": 0, "larger": 1, "df1": 1, "value": 4.9347433, "p_value": 0.013160986},
        {"smaller": 1, "larger": 2, "df1": 1, "value": 15.200533, "p_value": 9.6676138e-05},
        {"smaller": 0, "larger": 3, "df1": 2},
    ]);
    assert_contains(&json!(compared.tests), &expected, 1e-5, "tests");
}

#[test]
fn weak_instruments_give_no_usual_interval() {
    let found = fit("iv-jointly-weak", "y ~ 1 | p1 + p2 ~ z1 + z2", json!({}));
    ["p1", "p2"].into_iter().for_each(|term| row_has(&found, term, withheld(), 0.0));
    let conditional = &json(&found)["instruments"]["conditional_f"][0];
    assert_contains(conditional, &json!({"term": "p1", "f": {"value": 1.15, "df1": 1}}), 0.01, "F");
    assert_eq!(
        found.check(&data("iv-jointly-weak")).unwrap().assumptions[2].verdict,
        Verdict::NotTestable
    );

    // At each end of the set, the test that the instruments explain `y - bx` just rejects.
    let (data, given) = (open("mixed.csv"), json!({"cluster": ["firm"]}));
    let found =
        lineal::fit("y ~ x | d1 ~ I(z1 + 4 * u) + k", &data, &options(given.clone())).unwrap();
    let set = found.instruments.as_ref().unwrap().anderson_rubin.as_ref().unwrap();
    let ends: Vec<f64> = set.as_flattened().iter().flatten().copied().collect();
    assert_eq!((ends.len(), found.coefficient("d1").unwrap().std_error), (2, None));
    for end in ends {
        let formula = format!("I(y - ({end}) * d1) ~ x + I(z1 + 4 * u) + k");
        let reduced = lineal::fit(&*formula, &data, &options(given.clone())).unwrap();
        assert_close(
            reduced.hypothesis("I(z1 + 4 * u), k").unwrap().test.unwrap().p_value,
            0.05,
            1e-8,
            "p",
        );
    }
}

#[test]
fn instrumented_formulas_that_cannot_be_meant_show_the_right_one() {
    let help = |formula| {
        attempt("iv-endogenous-interaction", formula, json!({})).unwrap_err().help.clone().unwrap()
    };
    assert_eq!(help("y ~ g + g:p | p ~ z"), "write y ~ g | p + g:p ~ z + g:z");
    assert_eq!(help("y ~ I(p^2) | g | p ~ z"), "write y ~ 1 | g | p + I(p^2) ~ z + I(z^2)");
    assert_eq!(help("y ~ I(p^2) | exp(p) ~ z"), "write y ~ 1 | exp(p) + I(p^2) ~ z + I(z^2)");
    assert_eq!(help("y ~ 1 | p ~ z + I(2 * p)"), "use others: y ~ 1 | p ~ z");
    assert_eq!(help("y ~ 1 | p ~ z + I(y^2)"), "use others: y ~ 1 | p ~ z");
    let found = fit("iv-endogenous-interaction", "y ~ g | p + g:p ~ z + g:z", json!({}));
    row_has(&found, "p", json!({"estimate": 0.965}), 1e-3);
}

#[test]
fn weights_that_cannot_be_trials_are_sampling_weights() {
    let found =
        fit("binomial-sampling-weights", "y ~ x", json!({"family": "binomial", "weights": "w"}));
    row_has(&found, "x", json!({"std_error": 0.133, "p_value": 0.107}), 5e-3);
    assert!(found.aic.is_none() && note(&found.notes, "sampling_weights").contains("robust"));
    assert_ne!(
        found.check(&data("binomial-sampling-weights")).unwrap().assumptions[0].verdict,
        Verdict::Fail
    );
}

#[test]
fn weights_that_could_be_counts_get_no_verdict_on_overdispersion() {
    let name = "poisson-count-table-overdispersed";
    let found = fit(name, "y ~ g", json!({"family": "poisson", "weights": "count"}));
    assert!(found.notes.len() == 1 && note(&found.notes, "ambiguous_weights").contains("is 1 and"));
    assert_eq!(found.check(&data(name)).unwrap().assumptions[4].verdict, Verdict::NotTestable);
}

#[test]
fn the_scale_of_the_weights_changes_no_score_and_no_choice() {
    let found = fit("weighted-rmse-units", "y ~ x", json!({"weights": "pop", "folds": "fold"}));
    has(&found, json!({"cv": {"rmse": 0.9429, "scheme": "column"}}), 1e-4);
    let mut random = Random::new(4);
    let weights: Vec<f64> = random.normals(200).iter().map(|draw| draw.exp()).collect();
    let data = Table::new()
        .numbers("x", random.normals(200))
        .numbers("y", random.normals(200).iter().map(|draw| draw.exp()).collect::<Vec<_>>())
        .text("g", (0..200).map(|row| format!("g{}", row % 9)))
        .numbers("big", weights.iter().map(|weight| weight * 1e3).collect::<Vec<_>>())
        .numbers("w", weights);
    let models = [
        ("y ~ x", json!({"family": "gamma", "link": "log"})),
        ("y ~ x | g", json!({})),
        ("y ~ x + (1 | g)", json!({})),
        ("log(y) ~ x", json!({"lasso": "cv"})),
    ];
    for (formula, given) in models {
        let [small, big] = ["w", "big"].map(|weights| {
            let given = lineal::Options { weights: Some(weights.into()), ..options(given.clone()) };
            let fit = lineal::fit(formula, &data, &given).unwrap();
            json!([fit.rmse, fit.mse, fit.aic, fit.cv.as_ref().map(|cv| cv.rmse)])
        });
        assert_contains(&big, &small, 1e-8, formula);
    }
}

#[test]
fn prediction_intervals_use_the_new_rows_weights() {
    let found = fit("prediction-interval-weights", "y ~ x", json!({"weights": "w"}));
    let wanted = PredictOptions { interval: Some(Interval::Prediction), ..Default::default() };
    let new = Table::new().numbers("x", vec![1.0; 3]);
    let without = found.predict(&new, &wanted).unwrap();
    assert!(
        without.interval.unwrap().0[0].is_nan()
            && note(&without.notes, "unit_weight").contains("`w`")
    );
    let with = found.predict(&new.numbers("w", vec![0.01, 4.0, f64::NAN]), &wanted).unwrap();
    // From predict.lm with those weights.
    let expected = json!([15.2659918542, 6.89693870923, null]);
    assert_contains(&json!(with.interval.unwrap().1), &expected, 1e-9, "upper");
    assert_eq!(with.values[2], with.values[0]);
}

#[test]
fn a_named_reference_is_the_level_that_goes() {
    let found = fit("reference-overridden", "y ~ C(period, ref=3):treat | id + period", json!({}));
    let estimates: Vec<_> =
        found.coefficients.iter().map(|of| of.estimate.map(f64::round)).collect();
    assert_eq!(estimates, [None, Some(0.0), Some(0.0), Some(2.0), Some(4.0), Some(6.0)]);
}

#[test]
fn one_model_has_one_row_for_each_coefficient_whatever_its_levels_hold() {
    let [first, second] = ["y ~ a * b", "y ~ b * a"].map(|of| fit("colon-in-level", of, json!({})));
    for own in &first.coefficients {
        let same = second.coefficients.iter().find(|other| other.id() == own.id()).unwrap();
        assert_close(same.estimate.unwrap(), own.estimate.unwrap(), 1e-12, &own.term);
    }
}

#[test]
fn tests_can_be_several() {
    let given = options(json!({"test": ["x = u, v", "x / u"]}));
    let found = lineal::fit("y ~ x + u + v", &open("mixed.csv"), &given).unwrap();
    assert_eq!(found.tests, ["x = u, v", "x / u"].map(|text| found.hypothesis(text).unwrap()));
    assert_eq!((found.test, &found.difference), (found.tests[0].test, &None));
    assert_eq!(Fit::from_json(found.to_json().unwrap()).unwrap().tests, found.tests);
    for bad in ["x / 0", "x / (u - u)", "(x", "x;", &"(".repeat(9999)] {
        assert!(found.hypothesis(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_generalised_model_undoes_its_responses_transform() {
    let (houses, gamma) =
        (open("sample:houses"), options(json!({"family": "gamma", "link": "log"})));
    let new = Table::new().numbers("area", vec![1500.0]);
    let [scaled, plain] = ["I(price / 1000) ~ area", "price ~ area"].map(|formula| {
        let found = lineal::fit(formula, &houses, &gamma).unwrap();
        found
            .predict(&new, &PredictOptions { scale: Scale::Mean, ..Default::default() })
            .unwrap()
            .values[0]
    });
    assert_close(scaled, plain, 1e-9, "price");
}

#[test]
fn extreme_and_undefined_values_are_no_false_numbers() {
    let data = Table::new()
        .numbers("x", vec![-0.3, -0.1, 0.1, 0.3])
        .numbers("y", vec![0.7, 0.1, 0.1, 0.7]);
    assert_eq!(lineal::fit("y ~ x", &data, &Default::default()).unwrap().estimate("x"), Some(0.0));
    let found = lineal::fit("exp(x) ~ y + I(x + y^2)", &data, &Default::default()).unwrap();
    let far = Table::new().numbers("x", vec![-50.0]).numbers("y", vec![0.0]);
    let predicted = found.predict(&far, &Default::default()).unwrap();
    assert!(
        predicted.values[0].is_nan()
            && note(&predicted.notes, "not_predicted").contains("undefined")
    );
    let huge = Table::new()
        .numbers("x", vec![1.0, 2.0, 3.0, 4.0])
        .numbers("y", vec![2e200, 4.5e200, 5.5e200, 8e200]);
    let mut found = lineal::fit("y ~ x", &huge, &Default::default()).unwrap();
    assert_close(found.score(&huge).unwrap().rmse, 0.1125f64.sqrt() * 1e200, 1e-12, "RMSE");
}

#[test]
fn other_rows_of_the_same_count_are_not_checked() {
    let table = |seed| {
        let mut random = Random::new(seed);
        let y: Vec<f64> = random.normals(80).iter().map(|draw| draw.exp()).collect();
        Table::new().numbers("x", random.normals(80)).numbers("y", y)
    };
    for given in [json!({}), json!({"family": "gamma"})] {
        let found = lineal::fit("y ~ x", &table(1), &options(given)).unwrap();
        for fit in [Fit::from_json(found.to_json().unwrap()).unwrap(), found] {
            assert!(fit.check(&table(2)).unwrap_err().problem.contains("not the rows"));
            assert!(fit.check(&table(1)).is_ok());
        }
    }
}
