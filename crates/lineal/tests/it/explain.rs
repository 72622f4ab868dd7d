//! The working of a fit, against R and against arithmetic on the rows.

use lineal::explain::Derivation;
use lineal::{Explanation, Fit, Source, Table};
use serde_json::{Value, json};

use crate::support::{assert_close, assert_contains, mixed_table, open, options};

fn explained(formula: &str, data: &impl Source, settings: Value) -> (Fit, Explanation) {
    let fit = lineal::fit(formula, data, &options(settings)).unwrap();
    let working = fit.explain(data).unwrap();
    (fit, working)
}

fn has(formula: &str, data: &impl Source, settings: Value, expected: Value) {
    let working = explained(formula, data, settings).1;
    assert_contains(&json!(working), &expected, 1e-9, formula);
}

fn small() -> Table<'static> {
    Table::new()
        .numbers("x", vec![1.0, f64::NAN, 2.0, 4.0, 5.0])
        .numbers("u", vec![0.0, 0.0, 3.0, 1.0, 1.0])
        .numbers("w", vec![2.0, 1.0, 1.0, 1.0, 4.0])
        .numbers("y", vec![2.0, 7.0, 3.0, 9.0, 10.0])
        .rows_per_part(2)
}

#[test]
fn one_predictor_is_worked_by_hand() {
    let row = |x: f64, y: f64| {
        let fitted = 2.2 * x - 0.6;
        json!({"values": [1.0, x], "observed": y, "fitted": fitted, "residual": y - fitted})
    };
    // Σx² = 46, Σxy = 94 and Σy² = 194.
    let expected = json!({
        "derivation": {"simple": {"means": [3, 6], "variances": [2.5, 12.5], "covariance": 5.5}},
        "rows": [row(1.0, 2.0), row(2.0, 3.0), row(4.0, 9.0), row(5.0, 10.0)],
        "squares": {"total": 50, "residual": 1.6, "explained": 48.4},
        "without_intercept": {
            "slope": 94.0 / 46.0,
            "rmse": ((194.0 - 94.0 * 94.0 / 46.0) / 4.0f64).sqrt(),
        },
    });
    has("y ~ x", &small(), json!({}), expected);
}

#[test]
fn the_normal_equations_are_weighted_sums_over_the_rows() {
    let equations = json!([[8, 28, 8, 56], [28, 122, 30, 246], [8, 30, 14, 58]]);
    let expected = json!({"derivation": {"normal_equations": equations}});
    has("y ~ x + u", &small(), json!({"weights": "w"}), expected);

    let moved = json!([[4, 4e9 + 12.0, 5, 24], [4e9 + 12.0, 4e18 + 24e9, 5e9 + 15.0, 24e9 + 94.0]]);
    let (_, working) = explained("y ~ I(x + 1e9) + u", &small(), json!({}));
    let Derivation::NormalEquations(rows) = working.derivation else { panic!() };
    assert_contains(&json!(rows[..2]), &moved, 1e-15, "far from zero");
}

#[test]
fn squares_out_of_range_are_not_numbers() {
    for (formula, slope) in [("I(y * 1e200) ~ I(x * 1e200)", 1.0), ("I(y * 1e-200) ~ x", 1e-200)] {
        let expected = json!({
            "squares": {"total": null, "residual": null},
            "without_intercept": {"slope": slope * 94.0 / 46.0},
        });
        has(formula, &small(), json!({}), expected);
    }
}

#[test]
fn logarithms_are_read_in_per_cent() {
    let houses = open("sample:houses");
    let (fit, working) =
        explained("log2(price) ~ log10(area) + baths + central_air", &houses, json!({}));
    let predict = |area: f64, baths: f64, air: &str| {
        let house = Table::new().numbers("area", vec![area]).numbers("baths", vec![baths]);
        fit.predict(&house.text("central_air", [air]), &Default::default()).unwrap().values[0]
    };
    let base = predict(1.0, 0.0, "N");
    let changed = [predict(1.01, 0.0, "N"), predict(1.0, 1.0, "N"), predict(1.0, 0.0, "Y")];
    let [area, baths, air] = changed.map(|price| 100.0 * (price / base - 1.0));
    let expected = json!([
        {"term": "(Intercept)", "of": "price", "effect": base, "is_percent": false},
        {"term": "log10(area)", "effect": area, "is_percent": true, "per": {"percent": "area"}},
        {"term": "baths", "effect": baths, "per": {"unit": "baths"}},
        {"term": "central_air[Y]", "effect": air, "reference": "N"},
    ]);
    assert_contains(&json!(working.meanings), &expected, 1e-9, "meanings");
}

#[test]
fn a_coefficient_is_not_read_alone_where_it_cannot_be() {
    let formula = "y ~ x * g + z + z^2 + I(0 * w)";
    let (_, working) = explained(formula, &mixed_table(200, 5), json!({}));
    let meaning = |term: &str| json!(working.meanings.iter().find(|each| each.term == term));
    assert_eq!(meaning("x")["only_at"], json!([{"variable": "g", "value": "g0"}]));
    assert_eq!(meaning("g[g2]")["only_at"], json!([{"variable": "x", "value": "0"}]));
    assert_eq!(meaning("x:g[g2]")["levels"], json!([{"variable": "g", "value": "g2"}]));
    assert_eq!(meaning("x:g[g2]")["is_interaction"], true);
    assert_eq!((&meaning("z")["curve_in"], &meaning("x")["curve_in"]), (&json!("z"), &json!(null)));
    assert_eq!(meaning("I(0 * w)")["is_estimable"], false);
}

#[test]
fn the_steps_shown_are_the_steps_taken() {
    let (fit, working) = explained("y ~ x + u", &small(), json!({"method": "descent"}));
    let (Derivation::Descent(steps), Some(run)) = (working.derivation, &fit.iterations) else {
        panic!()
    };
    for (first, second) in steps[0].iter().zip(&steps[1]) {
        assert_close(first.change, -run.rate * first.gradient, 1e-12, "first move");
        let change = run.momentum * first.change - run.rate * second.gradient;
        assert_close(second.after, first.after + change, 1e-12, "second move");
    }
    let slope = steps[1][1].after * (12.5f64 / 2.5).sqrt();
    assert_close(fit.trace().unwrap().points[2].estimates[1], slope, 1e-12, "in own units");

    let steps = json!([
        {"slope": 2.2, "change": 1.1, "estimate": 1.1, "mse": 0.4 + 12.1 / 4.0},
        {"slope": 1.1, "change": 0.55, "estimate": 1.65, "mse": 0.4 + 12.1 / 16.0},
    ]);
    let settings = json!({"method": "boost", "rate": 0.5, "steps": 2});
    has("y ~ x", &small(), settings, json!({"derivation": {"boost": steps}}));

    let scaled = 5.5 / 2.5f64.sqrt() - 0.5;
    let balance = json!([{"term": "x", "pull": 0.5, "scaled": scaled, "deviation": 2.5f64.sqrt()}]);
    has("y ~ x", &small(), json!({"lasso": 0.5}), json!({"derivation": {"penalty": balance}}));
}

#[test]
fn the_pulls_of_other_losses_cancel_and_their_losses_add_up() {
    let data = open("outcomes.csv");
    for (formula, settings) in [
        ("won ~ x + g", json!({"family": "binomial", "link": "probit"})),
        (
            "count ~ x + u + offset(v / 9) | g[m] + year",
            json!({"family": "poisson", "weights": "w"}),
        ),
        ("trials ~ x + g", json!({"family": "negbin"})),
        ("cost ~ x + u", json!({"loss": "huber", "weights": "w"})),
        ("cost ~ x + u", json!({"loss": "bisquare", "counts": "trials"})),
        ("cost ~ x + u + offset(v) | g + year", json!({})),
    ] {
        let (fit, working) = explained(formula, &data, settings);
        let Derivation::Balance(balance) = working.derivation else { panic!("{formula}") };
        assert_eq!(balance.pulls.len(), fit.coefficients.len().min(5));
        for [up, down] in balance.pulls {
            assert_close(up.unwrap(), -down.unwrap(), 1e-6, formula);
        }
        let squares = fit.absorption.as_ref().map(|_| fit.mse.unwrap() * fit.n as f64);
        fit.deviance
            .or(squares)
            .into_iter()
            .for_each(|loss| assert_close(balance.loss.unwrap(), loss, 1e-9, formula));
    }
}

#[test]
fn a_median_and_a_bound_leave_the_pull_that_they_should() {
    let table = Table::new()
        .numbers("y", vec![1.0, 2.0, 4.0, 9.0, 30.0])
        .numbers("x", vec![2.0, 1.0, 0.0, -1.0, -2.0]);
    let balance = json!({"loss": 18, "pulls": [[1, -1]]});
    has("y ~ 1", &table, json!({"quantile": 0.5}), json!({"derivation": {"balance": balance}}));
    // About their mean of 9.2, only the last row lies above.
    let balance = json!({"loss": 578.8, "pulls": [[20.8, -20.8], [-41.6, -23.4]]});
    has("y ~ x", &table, json!({"nonnegative": "x"}), json!({"derivation": {"balance": balance}}));
}

#[test]
fn what_cannot_be_derived_is_refused() {
    let data = open("mixed.csv");
    let refusal = |fit: Fit| fit.explain(&data).unwrap_err().problem.clone();
    let fit = |formula, settings| lineal::fit(formula, &data, &options(settings)).unwrap();
    let saved = Fit::from_json(fit("y ~ x", json!({})).to_json().unwrap()).unwrap();
    assert!(refusal(saved).contains("saved"));
    assert!(refusal(fit("y ~ x | d1 ~ z1", json!({}))).contains("instruments"));
}
