//! Generalised linear models.

use lineal::source::map_rows;
use lineal::{
    Error, ErrorKind, Executor, Fit, Interval, PredictOptions, Scale, Source, Table, Verdict,
};
use rand::{RngExt, SeedableRng};
use rand_distr::Poisson;
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::{Value, json};

use crate::invariance::Partitions;
use crate::support::{Random, assert_close, assert_contains, json, note, open, options, read_json};

fn try_fit(formula: &str, data: &impl Source, family: &str) -> Result<Fit, Error> {
    lineal::fit(formula, data, &options(json!({"family": family})))
}

fn fit(formula: &str, data: &impl Source, family: &str) -> Fit {
    try_fit(formula, data, family).unwrap_or_else(|error| panic!("{formula}: {error}"))
}

#[test]
fn families_agree_with_glm() {
    crate::reference::agree_with("glm", 1e-8);
}

#[test]
fn saved_models_predict_and_weigh_rows_as_glm_does() {
    let (data, new) = (open("outcomes.csv"), open("mixed_new.csv"));
    let cases = read_json("fixtures/glm.json");
    for case in cases["cases"].as_array().unwrap().iter().filter(|case| case["rows"].is_object()) {
        let (name, given) = (case["name"].as_str().unwrap(), options(case["options"].clone()));
        let fit = lineal::fit(case["formula"].as_str(), &data, &given).unwrap();
        let fit = Fit::from_json(fit.to_json().unwrap()).unwrap();
        let predict = |scale| {
            let asked =
                PredictOptions { interval: Some(Interval::Mean), scale, ..Default::default() };
            fit.predict(&new, &asked).unwrap()
        };
        let (model, response) = (predict(Scale::Model).values, predict(Scale::Response));
        let (lower, upper) = response.interval.unwrap();
        let actual =
            json!({"model": model, "response": response.values, "lower": lower, "upper": upper});
        assert_contains(&actual, &case["predictions"], 1e-8, name);

        let influence = fit.influence(&data).unwrap();
        let names = lineal::source::RowMap::outputs(&influence).into_iter();
        let columns = names.zip(map_rows(&data, &influence, 1).unwrap());
        let actual: Value = columns.map(|(name, values)| (name, json!(values[..5]))).collect();
        assert_contains(&actual, &case["rows"], 1e-8, name);
    }
}

#[test]
fn a_saved_model_remembers_its_outcome() {
    let data = open("outcomes.csv");
    let fit = fit("sold ~ x + u", &data, "binomial");
    let mut loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
    assert_close(loaded.score(&data).unwrap().rmse, fit.rmse.unwrap(), 1e-12, "rmse");
    let predicted = loaded.predict(&data, &Default::default()).unwrap();
    assert!(note(&predicted.notes, "probability").contains("`sold` is yes"));
}

/// Responses of each kind. Level 59 of `g` has only zeros, and `edge` is positive only at ones.
fn outcomes(rows: usize, keep: impl Fn(&[f64; 7]) -> bool) -> Table<'static> {
    let mut random = Random::new(11);
    let row = |_| {
        let (x, u, g) = (random.normal(), random.normal(), random.below(60));
        let latent = x - 0.5 * u + 1.5 * random.normal();
        let won = f64::from(u8::from(latent > 0.0 && g != 59));
        let edge = if won == 1.0 && random.below(9) == 0 { random.normal().exp() } else { 0.0 };
        [x, u, g as f64, won, edge, won * (0.5 * latent).exp().round(), latent.exp()]
    };
    let rows: Vec<_> = (0..rows).map(row).filter(keep).collect();
    let names = ["x", "u", "g", "won", "edge", "count", "cost"].into_iter().enumerate();
    names.fold(Table::new(), |table, (column, name)| {
        table.numbers(name, rows.iter().map(|row| row[column]).collect::<Vec<_>>())
    })
}

#[test]
fn quasi_separation_is_named() {
    let (fit, _) = crate::traps::pass_within("quasi_separation", 1e-8);
    let expected = json!({"rows": 6, "terms": [{"term": "flag", "direction": "+infinity"}]});
    assert_eq!(json(&fit)["generalized"]["separation"], expected);
    assert!(note(&fit.notes, "separation").contains("`flag`"));
    let new = Table::new().numbers("x", vec![0.0, 0.0]).numbers("flag", vec![0.0, 1.0]);
    let values = fit.predict(&new, &Default::default()).unwrap().values;
    assert!(values[0].is_finite() && values[1].is_nan());
}

#[test]
fn separated_rows_leave_the_fit_of_the_others() {
    type Keep = fn(&[f64; 7]) -> bool;
    let cases: [(&str, &str, Value, Keep, &[&str]); 5] = [
        ("won ~ x + factor(g)", "binomial", json!({}), |row| row[2] != 59.0, &["factor(g)[59]"]),
        ("won ~ x + edge", "binomial", json!({"link": "probit"}), |row| row[4] == 0.0, &["edge"]),
        // Neither column separates alone.
        (
            "won ~ x + u + I(u + edge)",
            "binomial",
            json!({}),
            |row| row[4] == 0.0,
            &["u", "I(u + edge)"],
        ),
        (
            "won ~ x + edge + I(g == 59)",
            "binomial",
            json!({"se": "hc3"}),
            |row| row[4] == 0.0 && row[2] != 59.0,
            &["edge", "I(g == 59)[true]"],
        ),
        ("count ~ x + factor(g)", "poisson", json!({}), |row| row[2] != 59.0, &["factor(g)[59]"]),
    ];
    for (formula, family, mut given, keep, terms) in cases {
        given["family"] = json!(family);
        let fit = |data| lineal::fit(formula, &data, &options(given.clone())).unwrap();
        let (whole, rest) = (fit(outcomes(3000, |_| true)), fit(outcomes(3000, keep)));
        let separation = whole.generalized.as_ref().unwrap().separation.as_ref().unwrap();
        assert_eq!(separation.terms.iter().map(|each| &each.term).collect::<Vec<_>>(), terms);
        assert_eq!(separation.rows, whole.n - rest.n, "{formula}");
        assert!(terms.iter().all(|term| whole.estimate(term).is_none()));
        let figures = |fit: &Fit| json!([fit.coefficient("x"), fit.deviance]);
        assert_contains(&figures(&whole), &figures(&rest), 1e-8, formula);
    }
}

#[test]
fn complete_separation_is_an_error_that_names_its_cause() {
    for (rows, link) in [(12, "logit"), (300, "probit"), (20_000, "logit")] {
        let (data, given) = (outcomes(rows, |_| true), json!({"family": "binomial", "link": link}));
        let error = lineal::fit("I(x > 0.2) ~ x + u", &data, &options(given)).unwrap_err();
        assert_eq!(error.kind, ErrorKind::Model, "{error}");
        assert!(error.problem.contains("separation") && error.problem.contains("`x`"), "{error}");
    }
    let tied = Table::new()
        .numbers("x", vec![1.0, 2.0, 3.0, 3.0, 4.0, 5.0])
        .numbers("y", vec![0.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
    let error = try_fit("y ~ x", &tied, "binomial").unwrap_err();
    assert!(error.problem.contains("perfectly in 4 rows by `x`"), "{error}");
}

#[test]
fn a_far_outlier_is_not_separation() {
    // The rows that are moved far out are fitted exactly, and so say nothing.
    let rest = fit("won ~ x", &outcomes(500, |row| row[3] * row[0] <= 2.0), "binomial");
    assert!(rest.n < 500);
    for far in [1e3, 1e9] {
        let formula = format!("won ~ I(x + {far} * won * (x > 2))");
        let fit = fit(&formula, &outcomes(500, |_| true), "binomial");
        assert_eq!(fit.generalized.as_ref().unwrap().separation, None);
        let slope =
            |fit: &Fit| json!([fit.coefficients[1].estimate, fit.coefficients[1].std_error]);
        assert_contains(&slope(&fit), &slope(&rest), 1e-8, "slope");
    }
}

#[test]
fn units_and_origins_change_no_test() {
    let data = outcomes(2000, |_| true);
    let cases = [
        ("binomial", "won ~ x", "won ~ I(1e9 + 1e4 * x)"),
        ("binomial", "won ~ x", "won ~ I(1e-150 * x)"),
        ("gamma", "cost ~ u", "I(1e30 * cost) ~ u"),
        ("gamma", "cost ~ u", "I(1e-30 * cost) ~ u"),
        ("poisson", "count ~ x", "count ~ x + offset(0 * u - 300)"),
    ];
    for (family, plain, moved) in cases {
        let z = |formula| fit(formula, &data, family).coefficients[1].statistic.unwrap();
        assert_close(z(moved), z(plain), 1e-9, moved);
    }
    let slope = |formula| fit(formula, &data, "poisson").coefficients[1].estimate.unwrap();
    assert_close(slope("I(1e13 * count) ~ x"), slope("count ~ x"), 1e-10, "huge counts");
}

#[test]
fn threads_parts_and_clusters_change_nothing() {
    let given =
        |threads| options(json!({"family": "binomial", "cluster": ["g"], "threads": threads}));
    let (formula, cluster) =
        ("won ~ x + edge", Partitions(outcomes(2000, |_| true).rows_per_part(90)));
    let here = json(&lineal::fit(formula, &cluster.0, &given(1)).unwrap());
    assert_eq!(json(&lineal::fit(formula, &cluster.0, &given(4)).unwrap()), here);
    let there =
        lineal::fit(formula, Executor::on_cluster(&cluster.0, &cluster), &given(1)).unwrap();
    assert_contains(&json(&there), &here, 1e-10, "remote");
}

#[test]
fn exact_fits_converge_and_test_nothing_without_noise() {
    let data = Table::new().numbers("x", vec![0.0, 1.0, 2.0]).numbers("y", vec![3.0, 6.0, 12.0]);
    let counts = fit("y ~ x", &data, "poisson");
    assert_close(counts.estimate("x").unwrap(), 2f64.ln(), 1e-13, "doubling");
    assert_eq!(counts.deviance, Some(0.0));
    let given = options(json!({"family": "gamma", "link": "log"}));
    let amounts = lineal::fit("y ~ x", &data, &given).unwrap();
    assert_eq!((amounts.coefficients[1].p_value, amounts.aic), (None, None));
}

#[test]
fn a_response_that_the_family_cannot_model_is_refused() {
    let data = open("outcomes.csv");
    let cases = [
        ("count ~ x", "binomial", "needs 0 or 1"),
        ("g ~ x", "binomial", "has 4 levels"),
        ("u ~ x", "poisson", "needs 0 or more"),
        ("count ~ x", "gamma", "`count` is 0"),
        ("I(0 * won) ~ x", "binomial", "is 0 in every row"),
        ("won ~ x | u ~ v", "binomial", "instruments"),
    ];
    for (formula, family, words) in cases {
        let error = try_fit(formula, &data, family).unwrap_err();
        assert!(error.problem.contains(words), "{error}");
        assert!(!error.problem.contains("but --family") || error.to_string().contains(", line "));
    }
    let error = options(json!({"family": "poisson", "link": "logit"})).validate().unwrap_err();
    assert!(error.problem.contains("--link logit"), "{error}");
}

#[test]
fn counts_that_are_not_poisson_are_noted() {
    let data = open("outcomes.csv");
    let fractional = fit("cost ~ x", &data, "poisson");
    assert!(note(&fractional.notes, "not_counts").contains("--se hc1") && fractional.aic.is_none());
    assert!(note(&fit("count ~ 1", &data, "poisson").notes, "overdispersed").contains("too small"));
}

/// Responses drawn at a linear predictor, and counts whose rate has noise of its own.
fn drawn(seed: u64, rows: usize, eta: fn(f64, f64) -> f64) -> Table<'static> {
    let (mut random, mut rng) = (Random::new(seed), Xoshiro256PlusPlus::seed_from_u64(!seed));
    let (x, u) = (random.normals(rows), random.normals(rows));
    let etas: Vec<f64> = x.iter().zip(&u).map(|(&x, &u)| eta(x, u)).collect();
    let mut column = |draw: &mut dyn FnMut(f64, &mut Xoshiro256PlusPlus) -> f64| {
        etas.iter().map(|&eta| draw(eta, &mut rng)).collect::<Vec<_>>()
    };
    let count =
        |eta: f64, rng: &mut Xoshiro256PlusPlus| rng.sample(Poisson::new(eta.exp()).unwrap());
    Table::new()
        .numbers("won", column(&mut |eta, rng| rng.random_bool(1.0 / (1.0 + (-eta).exp())).into()))
        .numbers("count", column(&mut |eta, rng| count(eta, rng)))
        .numbers("noisy", column(&mut |eta, rng| count(eta + 0.8 * random.normal(), rng)))
        .numbers("x", x)
        .numbers("u", u)
}

#[test]
fn checks_rarely_fail_a_true_model() {
    let mut failures = 0;
    for (seed, rows) in (0..24).zip([150, 2000].into_iter().cycle()) {
        let data = drawn(seed, rows, |x, u| 0.2 + 0.6 * x - 0.3 * u);
        for (formula, family) in [("won ~ x + u", "binomial"), ("count ~ x + u", "poisson")] {
            let check = fit(formula, &data, family).check(&data).unwrap();
            assert_eq!(check.binned_residuals.iter().map(|bin| bin.rows).sum::<u64>(), rows as u64);
            assert_eq!(check.assumptions[6].verdict, Verdict::NotApplicable);
            failures += usize::from(check.has_failure());
        }
    }
    assert!(failures <= 2, "{failures} of 48");
}

#[test]
fn checks_find_a_curve_overdispersion_and_separation() {
    let data = drawn(1, 3000, |x, u| x - 0.4 * x * x + 0.3 * u);
    let found = |formula: &str, given: Value, index: usize| {
        let check = lineal::fit(formula, &data, &options(given)).unwrap().check(&data).unwrap();
        (
            check.assumptions[index].verdict,
            check.assumptions[index].remedy.as_deref().unwrap_or_default().to_owned(),
        )
    };
    let (binomial, poisson) = (|| json!({"family": "binomial"}), || json!({"family": "poisson"}));
    let curved = (Verdict::Fail, "won ~ x + u + I(x^2)".to_owned());
    assert_eq!(found("won ~ x + u", binomial(), 0), curved);
    assert_eq!(found(&curved.1, binomial(), 0).0, Verdict::Ok);
    assert_eq!(found("noisy ~ x + x^2 + u", poisson(), 4), (Verdict::Fail, "--se hc1".to_owned()));
    let robust = json!({"family": "poisson", "se": "hc1"});
    assert_eq!(found("noisy ~ x + x^2 + u", robust, 4).0, Verdict::Handled);
    assert_eq!(found("won ~ x + I(won * (u > 1))", binomial(), 5).0, Verdict::Fail);
}

#[test]
fn perfectly_predicted_rows_do_not_hide_overdispersion() {
    let dispersion = |formula, rows: usize| {
        let counts: Vec<f64> =
            (0..rows).map(|row| if row < 40 { (row * row % 11) as f64 } else { 0.0 }).collect();
        let data = lineal::Table::new()
            .numbers("y", counts)
            .text("g", (0..rows).map(|row| if row < 40 { "a" } else { "b" }));
        let fit = lineal::fit(
            formula,
            &data,
            &crate::support::options(serde_json::json!({"family": "poisson"})),
        );
        fit.unwrap().generalized.as_ref().unwrap().pearson_dispersion.unwrap()
    };
    crate::support::assert_close(
        dispersion("y ~ g", 100),
        dispersion("y ~ 1", 40),
        1e-6,
        "dispersion",
    );
}
