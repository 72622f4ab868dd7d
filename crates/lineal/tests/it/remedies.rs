//! Advice that has proved itself, and where following it leads.

use lineal::check::Premise;
use lineal::{Executor, Fit, Options, Source, Table, Verdict};
use serde_json::json;

use crate::invariance::Partitions;
use crate::support::{Random, open};
use crate::verdicts::{check, column, of};

/// The fit at which the advice stops, which must take two rounds at most.
fn settle(formula: &str, data: &impl Source) -> Fit {
    let mut fit = lineal::fit(formula, data, &Options::default()).unwrap();
    for _ in 0..3 {
        let Some(next) = fit.check(data).unwrap().next else { return fit };
        fit = lineal::fit(&*next.formula, data, &next.fit_options).unwrap();
    }
    panic!("the advice goes on, to {}", fit.formula);
}

#[test]
fn the_advice_on_real_data_settles_at_a_better_model() {
    for (data, formula, range) in
        [("sample:houses", "price ~ .", 1e4..2e6), ("sample:boston", "target ~ .", 0.0..60.0)]
    {
        let data = open(data);
        let last = settle(formula, &data);
        let error = |formula: &str, options: &Options| {
            let options = Options { cv: Some(10), ..options.clone() };
            lineal::fit(formula, &data, &options).unwrap().cv.as_ref().unwrap().rmse
        };
        let (before, after) =
            (error(formula, &Options::default()), error(&last.formula, last.options()));
        assert!(after < before, "{}: {after} against {before}", last.formula);
        let predictions = last.predict(&data, &Default::default()).unwrap().values;
        assert!(predictions.iter().all(|value| range.contains(value)), "{}", last.formula);
    }
}

fn shapes(rows: usize) -> Table<'static> {
    let random = &mut Random::new(8);
    let [a, b, e] = [(); 3].map(|()| random.normals(rows));
    let size = column(rows, |row| (0.8 * a[row]).exp());
    let is_high = |row: usize| a[row] + 0.2 * b[row] > 0.5;
    Table::new()
        .numbers("power", column(rows, |row| size[row].powi(2) * (0.2 * e[row]).exp()))
        .numbers("logged", column(rows, |row| 2.0 * a[row] + e[row]))
        .numbers("squared", column(rows, |row| a[row] * a[row] + e[row]))
        .numbers("waved", column(rows, |row| 3.0 * (1.5 * a[row]).tanh() + 0.5 * e[row]))
        .numbers("crossed", column(rows, |row| a[row] * b[row] + e[row]))
        .numbers("size", size)
        .text("kind", (0..rows).map(|row| if is_high(row) { "high" } else { "low" }))
        .numbers("a", a)
        .numbers("b", b)
}

#[test]
fn the_simplest_change_that_works_is_offered() {
    let data = shapes(400);
    for (formula, better) in [
        ("power ~ size", "log(power) ~ log(size)"),
        ("logged ~ size + b", "logged ~ log(size) + b"),
        ("squared ~ a + b", "squared ~ a + b + I(a^2)"),
        ("crossed ~ a + b", "crossed ~ a + b + a:b"),
    ] {
        let found = check(formula, &data, json!({}));
        let advice = found.advice.as_ref().expect(formula);
        assert_eq!((&*advice.remedy, &*found.next.as_ref().unwrap().formula), (better, better));
        assert_ne!(
            of(&check(better, &data, json!({})), Premise::FunctionalForm).verdict,
            Verdict::Fail
        );
        if !found.outliers.are_set_aside && found.outliers.rows.is_empty() {
            // The figures are those that `--cv 10` gives.
            let error = |formula| check(formula, &data, json!({"cv": 10})).summary.cv.unwrap().rmse;
            let figures = &advice.validation;
            assert_eq!([figures.before, figures.after], [formula, better].map(error));
        }
    }
    let waved = check("waved ~ a", &data, json!({})).next.unwrap().formula;
    assert!(waved.starts_with("waved ~ ns(a, ") && !waved.contains('+'), "{waved}");
}

#[test]
fn a_column_that_the_formula_leaves_out_counts() {
    let random = &mut Random::new(6);
    let x = column(400, |row| row as f64 / 40.0);
    let is_on = |row: usize| (row / 25).is_multiple_of(3) || row > 330;
    let y = column(400, |row| x[row] + 8.0 * f64::from(is_on(row)) + random.normal());
    let data = Table::new().numbers("x", x).numbers("y", y).numbers("noise", random.normals(400));
    let data = data.text("state", (0..400).map(|row| if is_on(row) { "on" } else { "off" }));
    let formula = check("y ~ x", &data, json!({})).next.unwrap().formula;
    assert_eq!(formula, "y ~ x + state");
}

#[test]
fn large_or_remote_data_is_tried_on_an_excerpt() {
    let whole = Partitions(shapes(100_000));
    for data in [Executor::new(&whole.0), Executor::on_cluster(&whole.0, &whole)] {
        let advice = check("squared ~ a", data, json!({"where": "b > -1"})).advice.unwrap();
        assert_eq!(advice.remedy, "squared ~ a + I(a^2)");
        assert!((8_000..20_000).contains(&advice.validation.rows));
    }
}

#[test]
fn a_missing_intercept_and_an_aliased_term_are_mended_together() {
    let data = open("sample:boston");
    let next = check("target ~ 0 + RM + I(2 * RM)", &data, json!({})).next.unwrap();
    let after =
        lineal::fit(&*next.formula, &data, &next.fit_options).unwrap().check(&data).unwrap();
    for premise in [Premise::ZeroMean, Premise::NoCollinearity, Premise::ConstantVariance] {
        assert_ne!(of(&after, premise).verdict, Verdict::Fail, "{}", next.formula);
    }
}

#[test]
fn another_number_does_not_displace_a_curve_that_works() {
    let random = &mut Random::new(2);
    let x = column(300, |_| random.normal().exp());
    let y = column(300, |row| 2.0 * x[row].ln() + random.normal());
    let half = column(300, |row| 0.5 * y[row] + 0.05 * random.normal());
    let data = Table::new().numbers("x", x).numbers("y", y).numbers("half", half);
    assert_eq!(check("y ~ x", &data, json!({})).next.unwrap().formula, "y ~ log(x)");
}

#[test]
fn growth_curves_get_their_shape_and_their_random_slopes_in_one_round() {
    let random = &mut Random::new(7);
    let (rates, bends) = (random.normals(40), random.normals(40));
    let t = column(400, |row| (row % 10) as f64 - 4.5);
    let y = column(400, |row| {
        let (id, time) = (row / 10, t[row]);
        let rate = 2.0 + 3.0 * (id % 2) as f64 + 0.5 * rates[id];
        rate * time + (0.5 + 0.1 * bends[id]) * time * time + 0.5 * random.normal()
    });
    let data = Table::new()
        .numbers("t", t)
        .numbers("y", y)
        .numbers("id", column(400, |row| (row / 10) as f64))
        .text("diet", (0..400).map(|row| ["a", "b"][row / 10 % 2]));
    let next = check("y ~ t + diet + (1 | id)", &data, json!({})).next.unwrap().formula;
    assert_eq!(next, "y ~ t + diet + (1 + t + I(t^2) | id) + I(t^2) + t:diet");
    assert!(check(&next, &data, json!({})).next.is_none());
}

#[test]
fn a_power_law_gets_its_logs_though_its_largest_rows_look_like_outliers() {
    for seed in 0..10 {
        let random = &mut Random::new(seed);
        let x = column(60, |_| (2.0 * random.normal()).exp());
        let y = column(60, |row| x[row].powf(0.8) * (0.6 * random.normal()).exp());
        let data = Table::new().numbers("x", x).numbers("y", y);
        let found = check("y ~ x", &data, json!({}));
        assert_eq!(found.next.unwrap().formula, "log(y) ~ log(x)", "seed {seed}");
        let figures = found.advice.unwrap().validation;
        assert!(figures.after < figures.before && figures.after_without < figures.before_without);
    }
}

#[test]
fn a_floor_is_not_chased_with_curves() {
    let random = &mut Random::new(3);
    let x = random.normals(400);
    let y = column(400, |row| (1.0 + 2.0 * x[row] + 0.3 * random.normal()).max(0.0));
    let found = check("y ~ x", &Table::new().numbers("x", x).numbers("y", y), json!({}));
    assert!(of(&found, Premise::FunctionalForm).message.contains("cut off at a limit"));
    assert!(found.advice.is_none());
}

#[test]
fn few_overdispersed_counts_are_scaled_and_many_get_robust_errors() {
    for (rows, option) in [(30, "--family quasipoisson"), (600, "--se hc1")] {
        let random = &mut Random::new(1);
        let y = column(rows, |_| (3.0 + 0.6 * random.normal()).exp().round());
        let data = Table::new().numbers("x", random.normals(rows)).numbers("y", y);
        let next = check("y ~ x", &data, json!({"family": "poisson"})).next.unwrap();
        assert_eq!(Vec::from_iter(next.options.iter().map(|of| of.to_string())), [option]);
        let again = lineal::fit("y ~ x", &data, &next.fit_options).unwrap().check(&data).unwrap();
        assert!(!again.has_failure());
    }
}

#[test]
fn effects_that_multiply_get_their_log_from_few_rows() {
    let offered = |seed: &u64| {
        let random = &mut Random::new(*seed);
        let x = random.normals(30);
        let y = column(30, |row| (0.8 * x[row] + 0.7 * random.normal()).exp());
        let found = check("y ~ x", &Table::new().numbers("x", x).numbers("y", y), json!({}));
        found.next.is_some_and(|next| next.formula == "log(y) ~ x")
    };
    let count = (0..40).filter(offered).count();
    assert!(count >= 32, "{count} of 40");
}

/// In how many of 20 seeded tables of `x` and `y` the advice on `y ~ x` is this formula.
fn times_offered(better: &str, rows: usize, y: impl Fn(f64, f64) -> f64) -> usize {
    let offered = |seed: &u64| {
        let random = &mut Random::new(*seed);
        let x = column(rows, |row| 1.0 + 9.0 * row as f64 / rows as f64);
        let y = column(rows, |row| y(x[row], random.normal()));
        let found = check("y ~ x", &Table::new().numbers("x", x).numbers("y", y), json!({}));
        found.next.is_some_and(|next| next.formula == better)
    };
    (0..20).filter(offered).count()
}

#[test]
fn the_power_that_made_the_data_is_the_one_offered() {
    let counts = [
        times_offered("sqrt(y) ~ x", 200, |x, e| (x + 0.5 * e).powi(2).round()),
        times_offered("log(y) ~ x", 200, |x, e| (0.3 * x + 0.2 * e).exp()),
        times_offered("I(1 / y) ~ x", 200, |x, e| (4.0 + x + 0.7 * e).recip()),
        times_offered("y ~ x + I(x^2)", 200, |x, e| 30.0 + (x - 3.0).powi(2) + 3.0 * e),
        times_offered("y ~ I(1 / x)", 200, |x, e| 20.0 / x + e - 5.0),
    ];
    assert!(counts.iter().all(|&count| count >= 16), "{counts:?} of 20");
}

#[test]
fn no_power_is_used_to_excuse_a_run_of_wrong_rows() {
    let random = &mut Random::new(4);
    let slip = |row: usize| if (14..20).contains(&row) { 8.0 } else { 1.0 };
    let y = column(24, |row| (4.0 + row as f64 + random.normal()) * slip(row));
    let data = Table::new().numbers("x", column(24, |row| 50.0 + row as f64)).numbers("y", y);
    let found = check("y ~ x", &data, json!({}));
    assert_eq!(found.outliers.verdict, Verdict::Fail);
    assert_eq!(found.next.unwrap().formula, "y ~ x");
}

#[test]
fn robust_errors_settle_though_a_level_has_one_row() {
    let random = &mut Random::new(1);
    let y = column(301, |row| random.normal() * (1 + 4 * (row % 3)) as f64);
    let level = |row: usize| if row == 300 { "d" } else { ["a", "b", "c"][row % 3] };
    let data = Table::new().numbers("y", y).text("g", (0..301).map(level));
    assert_eq!(settle("y ~ g", &data).options().se, Some(lineal::StandardErrors::Hc3));
}
