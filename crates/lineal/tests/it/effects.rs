//! Average effects and adjusted means.

use lineal::{Result, Source, Table};
use serde_json::{Value, json};

use crate::support::*;

fn effects(formula: &str, data: &impl Source, given: &Value, asked: &Value) -> Result<Value> {
    let fit = lineal::fit(formula, data, &options(given.clone()))?;
    fit.effects(data, &serde_json::from_value(asked.clone()).unwrap()).map(|found| json!(found))
}

/// Each effect's estimate and standard error.
fn figures(found: &Value) -> Value {
    found["effects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|of| json!([of["estimate"], of["std_error"]]))
        .collect()
}

#[test]
fn each_agrees_with_marginaleffects_or_emmeans() {
    let data = open("outcomes.csv");
    for case in read_json("fixtures/effects.json")["cases"].as_array().unwrap() {
        let formula = case["formula"].as_str().unwrap();
        let what = format!("{formula} {} {}", case["options"], case["asked"]);
        let found = effects(formula, &data, &case["options"], &case["asked"]).expect(&what);
        assert_contains(&found, &case["expected"], case["tolerance"].as_f64().unwrap(), &what);
    }
}

#[test]
fn a_plain_term_has_its_coefficient_whatever_the_errors() {
    let data = open("outcomes.csv");
    for (formula, given) in [
        ("cost ~ x + g", json!({"cluster": ["firm"]})),
        ("cost ~ x + g | firm", json!({"se": "hc1"})),
        ("cost ~ x + g + (1 | firm)", json!({})),
        ("cost ~ x + g", json!({"quantile": 0.7})),
        ("cost ~ x + g", json!({"loss": "huber", "holdout": 0.2})),
        ("cost ~ x + g", json!({"ridge": 0.3, "where": "u > 0"})),
        ("cost ~ x + g | u ~ v + m", json!({"counts": "trials"})),
        ("cost ~ lag(x) + g", json!({"time": "t", "se": "hac"})),
    ] {
        let fit = lineal::fit(formula, &data, &options(given.clone())).unwrap();
        for effect in fit.effects(&data, &Default::default()).unwrap().effects {
            let term = effect.level.map_or(effect.variable, |level| format!("g[{level}]"));
            let own = json!({"estimate": effect.estimate, "std_error": effect.std_error, "conf_low": effect.conf_low});
            row_has(&fit, &term, own, 1e-9);
        }
    }
}

#[test]
fn neither_the_coding_nor_the_parts_change_an_effect() {
    let table = mixed_table(3000, 5);
    let (given, asked) =
        (json!({"weights": "w"}), json!({"within": "region", "of": ["x", "g", "z"]}));
    let plain = figures(&effects("y ~ (x + I(x^2)) * g + z", &table, &given, &asked).unwrap());
    for formula in ["y ~ poly(x, 2) * g + scale(z)", "y ~ 0 + (center(x) + x^2):g + g + I(z - 1e6)"]
    {
        let found =
            effects(formula, &mixed_table(3000, 5).rows_per_part(170), &given, &asked).unwrap();
        assert_contains(&figures(&found), &plain, 1e-8, formula);
    }
}

#[test]
fn what_rests_on_an_empty_cell_is_withheld() {
    let table = Table::new()
        .text("a", ["p", "p", "q", "q", "p", "p", "q", "q", "p", "p"])
        .text("b", ["r", "r", "r", "r", "s", "s", "s", "s", "t", "t"])
        .numbers("y", vec![1.0, 2.0, 4.0, 5.0, 1.0, 3.0, 7.0, 9.0, 2.0, 4.0]);
    let estimates = |asked: Value| {
        let found = effects("y ~ a * b", &table, &json!({}), &asked).unwrap();
        Value::from_iter(
            found["effects"].as_array().unwrap().iter().map(|of| of["estimate"].clone()),
        )
    };
    assert_contains(
        &estimates(json!({"of": ["a"], "within": "b"})),
        &json!([3.0, 6.0, null]),
        1e-12,
        "within",
    );
    assert_contains(&estimates(json!({})), &json!([null, 1.7, null]), 1e-12, "over all");
}

#[test]
fn lift_after_a_logarithm_is_the_same_in_any_base() {
    let (data, given) = (open("outcomes.csv"), json!({}));
    let slope =
        lineal::fit("log(cost) ~ x", &data, &Default::default()).unwrap().coefficients[1].clone();
    let expected = json!({"estimate": slope.estimate.map(f64::exp_m1), "conf_high": slope.conf_high.map(f64::exp_m1), "p_value": slope.p_value});
    for formula in ["log(cost) ~ x", "log10(cost) ~ x", "log2(cost * v / v) ~ x"] {
        let found = effects(formula, &data, &given, &json!({"relative": true})).unwrap();
        assert_contains(&found["effects"][0], &expected, 1e-10, formula);
    }
}

#[test]
fn what_has_no_effect_to_give_says_why() {
    for (formula, given, asked, cause) in [
        ("cost ~ x", json!({}), json!({"of": ["u"]}), "its variables are `x`"),
        ("cost ~ I(x > 1)", json!({}), json!({"of": ["x"]}), "no slope"),
        ("cost ~ x:g | g", json!({}), json!({"of": ["g"]}), "absorbed"),
        ("cost ~ won:u + x | firm", json!({}), json!({"of": ["won"]}), "absorbed"),
        (
            "cost ~ i(year, won, ref = 2012) | firm + year",
            json!({}),
            json!({"of": ["won"]}),
            "absorbed",
        ),
        ("cost ~ x + g", json!({}), json!({"at": ["g = z"]}), "its levels are"),
        ("cost ~ x", json!({}), json!({"at": ["x"]}), "age = 40"),
        ("cost ~ x", json!({}), json!({"within": "u"}), "--at"),
        ("cost ~ 1", json!({}), json!({}), "no variable"),
        ("count ~ x | g", json!({"family": "poisson"}), json!({}), "as ratios"),
    ] {
        let error =
            effects(formula, &open("outcomes.csv"), &given, &asked).unwrap_err().to_string();
        assert!(error.contains(cause), "{formula}: {error}");
    }
}

#[test]
fn aliases_and_shares_of_a_negative_mean_have_no_estimate() {
    let data = open("outcomes.csv");
    let found = effects("I(cost - 99) ~ x", &data, &json!({}), &json!({"relative": true})).unwrap();
    assert_eq!(figures(&found), json!([[null, null]]));
    let x = Random::new(1).normals(12);
    let table = Table::new()
        .numbers("y", Random::new(2).normals(12))
        .numbers("copy", x.clone())
        .numbers("x", x);
    for given in [json!({}), json!({"quantile": 0.9})] {
        let found = effects("y ~ x + copy", &table, &given, &json!({})).unwrap();
        assert_eq!(figures(&found), json!([[null, null], [null, null]]), "{given}");
    }
}

#[test]
fn a_slope_is_of_the_rows_that_have_the_variable() {
    let (data, formula) = (open("outcomes.csv"), "cost ~ ifelse(is.na(m), 0, m) + is.na(m)");
    let slope = lineal::fit(formula, &data, &Default::default()).unwrap().coefficients[1].clone();
    let found = effects(formula, &data, &json!({}), &json!({})).unwrap();
    assert_contains(&figures(&found), &json!([[slope.estimate, slope.std_error]]), 1e-12, formula);
}

#[test]
fn an_exposure_can_be_set() {
    let (data, given) = (open("outcomes.csv"), json!({"family": "poisson"}));
    let found =
        effects("count ~ x + offset(log(v))", &data, &given, &json!({"at": ["v = 2, 6"]})).unwrap();
    let [low, high] = [0, 1].map(|at| found["effects"][at]["estimate"].as_f64().unwrap());
    assert_close(high, 3.0 * low, 1e-12, "three times the exposure");
}
