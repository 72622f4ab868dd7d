//! One small data set for each thing that a statistician would notice.

use lineal::check::{Assumption, Premise};
use lineal::{Check, Executor, Table, Verdict};
use serde_json::{Value, json};

use crate::invariance::Partitions;
use crate::support::{Random, assert_close, assert_contains, note, open, options};

pub fn column(rows: usize, value: impl FnMut(usize) -> f64) -> Vec<f64> {
    (0..rows).map(value).collect()
}

pub fn check<'a>(formula: &str, data: impl Into<Executor<'a>>, given: Value) -> Check {
    let data = data.into();
    lineal::fit(formula, &data, &options(given)).unwrap().check(&data).unwrap()
}

pub fn of(check: &Check, premise: Premise) -> &Assumption {
    &check.assumptions[premise as usize]
}

fn outlying_rows(check: &Check) -> Vec<u64> {
    let mut rows: Vec<u64> = check.outliers.rows.iter().filter_map(|of| of.row).collect();
    rows.sort_unstable();
    rows
}

fn only_outliers_fail(check: &Check) {
    assert_eq!(check.outliers.verdict, Verdict::Fail, "{}", check.outliers.message);
    assert!(check.has_failure());
    assert!(
        check.assumptions.iter().all(|of| of.verdict != Verdict::Fail),
        "{:#?}",
        check.assumptions
    );
}

/// `y = 2x + e` in `rows` rows, with a change to each row's `x` and `y`.
fn line(rows: usize, change: impl Fn(usize, &mut f64, &mut f64)) -> Table<'static> {
    let random = &mut Random::new(3);
    let mut x = column(rows, |_| 20.0 + 3.0 * random.normal());
    let mut y = column(rows, |row| 2.0 * x[row] + random.normal());
    (0..rows).for_each(|row| change(row, &mut x[row], &mut y[row]));
    Table::new().numbers("x", x).numbers("y", y).numbers("t", column(rows, |row| row as f64))
}

fn carried_over(random: &mut Random, rows: usize, correlation: f64) -> Vec<f64> {
    let mut last = 0.0;
    column(rows, |_| {
        last = correlation * last + random.normal();
        last
    })
}

#[test]
fn one_row_off_a_near_exact_line_fails_with_its_deleted_residual() {
    let x = column(11, |row| row as f64);
    let y =
        column(11, |row| x[row] + [0.01, -0.01, 0.0][row % 3] + if row == 8 { 4.0 } else { 0.0 });
    let found = check("y ~ x", &Table::new().numbers("x", x).numbers("y", y), json!({}));
    only_outliers_fail(&found);
    assert_eq!(outlying_rows(&found), [9]);
    // The search's updates must agree with the closed form for one row.
    let [searched, closed] =
        [found.outliers.rows[0].studentized_residual, found.influential[0].studentized_residual];
    assert_close(searched.unwrap(), closed.unwrap(), 1e-7, "studentised residual");
    assert_eq!(found.next.unwrap().options, ["--loss bisquare"]);
}

#[test]
fn a_row_that_alone_sets_a_slope_fails_but_one_alone_in_its_level_does_not() {
    let data = line(15, |row, x, y| (*x, *y) = if row == 11 { (30.0, 9.0) } else { (8.0, *y) });
    let found = check("y ~ x", &data, json!({}));
    only_outliers_fail(&found);
    assert_eq!((outlying_rows(&found), found.influential[0].row), (vec![12], Some(12)));
    assert!(found.next.is_none() && json!(found.influential[0])["cooks_distance"].is_null());
    for formula in ["y ~ I(x > 9)", "y ~ I(0 + (x > 9))"] {
        assert_eq!(check(formula, &data, json!({})).outliers.verdict, Verdict::Ok, "{formula}");
    }
}

#[test]
fn a_typing_error_draws_no_log_or_cubic() {
    let data = line(120, |row, _, y| *y *= if row == 11 { 10.0 } else { 1.0 });
    for formula in ["y ~ x", "x ~ y"] {
        let found = check(formula, &data, json!({}));
        only_outliers_fail(&found);
        assert_eq!(outlying_rows(&found), [12]);
        assert!(note(&found.summary.notes, "set_aside").contains("without row 12"));
        assert_eq!(found.next.unwrap().formula, formula);
        let resistant = check(formula, &data, json!({"loss": "bisquare"}));
        assert_eq!(resistant.outliers.verdict, Verdict::Handled);
        assert!(!resistant.has_failure() && resistant.next.is_none());
    }
}

#[test]
fn rows_that_mask_each_other_are_found_with_or_without_time() {
    let data = line(48, |row, x, y| {
        if (20..26).contains(&row) {
            (*x, *y) = (40.0 + *x / 30.0, 30.0 + *y / 30.0);
        }
    });
    for given in [json!({}), json!({"time": "t"})] {
        let found = check("y ~ x", &data, given);
        only_outliers_fail(&found);
        assert_eq!(outlying_rows(&found), [21, 22, 23, 24, 25, 26]);
    }
}

#[test]
fn among_many_rows_outliers_fail_only_if_they_move_an_estimate() {
    let off_by =
        |size: f64| line(50_000, move |row, _, y| *y += if row == 33_333 { size } else { 0.0 });
    let harmless = check("y ~ x", &off_by(12.0), json!({}));
    assert_eq!((harmless.outliers.verdict, harmless.has_failure()), (Verdict::Minor, false));

    let whole = Partitions(off_by(1e5));
    let found = check("y ~ x", &whole.0, json!({}));
    only_outliers_fail(&found);
    assert_eq!(outlying_rows(&found), [33_334]);
    let verdicts = |check: Check| json!([check.outliers, check.assumptions]);
    let remote = check("y ~ x", Executor::on_cluster(&whole.0, &whole), json!({}));
    assert_contains(&verdicts(remote), &verdicts(found), 1e-5, "cluster");

    let group = line(50_000, |row, x, y| {
        (*x, *y) = if row % 10 == 0 { (*x + 40.0, 0.1 * *y) } else { (*x, *y) }
    });
    let found = check("y ~ x", &group, json!({}));
    only_outliers_fail(&found);
    assert!(found.outliers.count.abs_diff(5_000) < 500, "{}", found.outliers.message);
}

#[test]
fn rare_events_are_not_outliers() {
    let data = line(200, |row, _, y| *y = f64::from(row % 50 == 0));
    assert_eq!(check("y ~ x", &data, json!({})).outliers.verdict, Verdict::NotApplicable);
}

/// 40 units of 8 periods. `slow` is `x` plus errors that carry over within each unit.
fn panel() -> Table<'static> {
    let random = &mut Random::new(5);
    let mut series = || (0..40).flat_map(|_| carried_over(random, 8, 0.9)).collect::<Vec<_>>();
    let (x, e) = (series(), series());
    let (noise, slopes) = (random.normals(320), random.normals(40));
    let clean = column(320, |row| x[row] + noise[row]);
    Table::new()
        .numbers("id", column(320, |row| (row / 8) as f64))
        .numbers("period", column(320, |row| (row % 8) as f64))
        .numbers("post", column(320, |row| f64::from(row % 8 >= 4)))
        .numbers("treat", column(320, |row| f64::from(row >= 160)))
        .numbers("slow", column(320, |row| x[row] + e[row]))
        .numbers("fanning", column(320, |row| clean[row] + slopes[row / 8] * (1 + row % 8) as f64))
        .numbers("slip", column(320, |row| clean[row] + if row == 99 { 90.0 } else { 0.0 }))
        .numbers("clean", clean)
        .numbers("x", x)
}

#[test]
fn an_outlier_among_absorbed_effects_does_not_implicate_its_level() {
    for formula in ["slip ~ x | id", "slip ~ x | id + period", "slip ~ x + (1 | id)"] {
        let found = check(formula, &panel(), json!({}));
        only_outliers_fail(&found);
        assert_eq!(outlying_rows(&found), [100], "{formula}");
    }
}

/// The factor that a message gives as a bound, which must hold for every coefficient.
fn assert_bound<'a>(message: &str, formula: &str, data: impl Into<Executor<'a>>, better: Value) {
    let data = data.into();
    let [plain, better] =
        [json!({}), better].map(|of| lineal::fit(formula, &data, &options(of)).unwrap());
    let ratios = plain.coefficients.iter().zip(&better.coefficients).filter_map(|(a, b)| {
        let ratio = b.std_error? / a.std_error?;
        Some((ratio.max(ratio.recip()), &a.term))
    });
    let (worst, term) = ratios.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
    let stated = message.split_once("up to ").unwrap().1;
    let bound: f64 = stated.split(' ').next().unwrap().parse().unwrap();
    assert!(
        (worst..worst + 0.1).contains(&bound) && stated.contains(&format!("`{term}`")),
        "{message}"
    );
}

#[test]
fn absorbed_factors_and_units_are_tried_as_clusters() {
    let (data, formula) = (panel(), "slow ~ x | id + period");
    let found = of(&check(formula, &data, json!({})), Premise::Independence).clone();
    assert_eq!((found.verdict, found.remedy.as_deref()), (Verdict::Fail, Some("--cluster id")));
    assert_bound(&found.message, formula, &data, json!({"cluster": ["id"]}));
    let verdict = |formula, given| of(&check(formula, &data, given), Premise::Independence).verdict;
    assert_eq!(verdict(formula, json!({"cluster": ["id"]})), Verdict::Handled);
    assert_eq!(verdict("clean ~ x | id + period", json!({})), Verdict::Ok);
    let by_unit = check("slow ~ x", &data, json!({"time": "period", "unit": "id"}));
    assert_eq!(of(&by_unit, Premise::Independence).remedy.as_deref(), Some("--cluster id"));
}

#[test]
fn a_slope_that_varies_by_group_is_made_random() {
    let found = check("fanning ~ x + period + (1 | id)", &panel(), json!({}));
    assert_eq!(of(&found, Premise::Independence).verdict, Verdict::Fail);
    let better = found.next.unwrap().formula;
    assert_eq!(better, "fanning ~ x + period + (1 + period | id)");
    assert!(!check(&better, &panel(), json!({})).has_failure());
}

#[test]
fn terms_that_the_effects_are_meant_to_absorb_are_no_failure() {
    let found = check("clean ~ x + post * treat | id + period", &panel(), json!({}));
    assert_eq!(of(&found, Premise::NoCollinearity).verdict, Verdict::Ok);
}

#[test]
fn a_stated_bound_holds_for_every_coefficient() {
    let (houses, formula) = (open("sample:houses"), "log(price) ~ .");
    let found = check(formula, &houses, json!({}));
    assert_bound(
        &of(&found, Premise::ConstantVariance).message,
        formula,
        &houses,
        json!({"se": "hc3"}),
    );
}

#[test]
fn wandering_series_are_differenced_and_the_correlation_is_the_fits_own() {
    let random = &mut Random::new(2);
    let mut drifting = || {
        let steps = carried_over(random, 200, 1.0);
        column(200, |row| steps[row] + 0.5 * row as f64)
    };
    let (x, y) = (drifting(), drifting());
    let data =
        Table::new().numbers("x", &x).numbers("y", &y).numbers("t", column(200, |row| row as f64));
    let found = check("y ~ x", &data, json!({"time": "t"}));
    let [intercept, slope] = ["(Intercept)", "x"].map(|term| found.summary.estimate(term).unwrap());
    let e = column(200, |row| y[row] - intercept - slope * x[row]);
    let own =
        e.windows(2).map(|of| of[0] * of[1]).sum::<f64>() / e.iter().map(|e| e * e).sum::<f64>();
    let independence = of(&found, Premise::Independence);
    assert!(
        independence.message.contains(&format!("correlation {}", lineal::words::number(own, 2)))
    );
    assert_eq!(independence.verdict, Verdict::Fail);
    assert_eq!(found.next.unwrap().formula, "diff(y) ~ diff(x)");
}

#[test]
fn a_season_is_found_and_added() {
    let data =
        line(96, |row, _, y| *y += if row % 12 == 11 { 2.0 } else { (row % 12) as f64 / 3.0 });
    let found = check("y ~ x", &data, json!({"time": "t"}));
    assert_eq!(of(&found, Premise::FunctionalForm).verdict, Verdict::Fail);
    assert_eq!(found.next.unwrap().formula, "y ~ x + fourier(t, 12, 6)");

    let sales = open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/data/sales.csv"));
    let found = check("log(sales) ~ date", &sales, json!({"time": "date"}));
    assert_eq!(found.next.unwrap().formula, "log(sales) ~ date + month(date)");
}

#[test]
fn a_classic_test_that_the_robust_one_does_not_confirm_is_inconclusive() {
    let (mut doubted, random) = (0, &mut Random::new(4));
    for _ in 0..30 {
        let [a, b, e] = [(); 3].map(|()| random.normals(35));
        let y = column(35, |row| (0.6 * a[row] + 0.6 * b[row] + 0.3 * e[row]).exp());
        let found = check(
            "y ~ a + b",
            &Table::new().numbers("a", a).numbers("b", b).numbers("y", y),
            json!({}),
        );
        let form = of(&found, Premise::FunctionalForm);
        if found.classic.as_ref().unwrap().reset.p_value.unwrap() < 0.001
            && !found.outliers.are_set_aside
        {
            assert_ne!(form.verdict, Verdict::Ok);
        }
        doubted += usize::from(form.message.starts_with("RESET"));
    }
    assert!(doubted > 0);
}

#[test]
fn shrinkage_is_not_blamed_on_the_errors() {
    let clean = line(500, |_, _, _| {});
    let uneven = line(500, |_, x, y| *y = 2.0 * *x + (*y - 2.0 * *x) * (0.2 * (*x - 20.0)).exp());
    for (data, verdict) in [(clean, Verdict::Ok), (uneven, Verdict::Minor)] {
        let found = check("y ~ x", &data, json!({"ridge": 5.0}));
        assert_eq!(of(&found, Premise::ConstantVariance).verdict, verdict);
        assert!(!found.has_failure(), "{found:#?}");
    }
}

#[test]
fn near_collinearity_caps_and_codes_each_get_a_next_step() {
    // The response follows the little that sets `x` apart, so its effect is clear after all.
    let data = line(16, |row, x, _| *x = row as f64 + *x / 100.0);
    let found = check("y ~ x + t", &data, json!({}));
    assert_eq!(of(&found, Premise::NoCollinearity).verdict, Verdict::Ok);
    let data = line(16, |row, x, y| (*x, *y) = (row as f64 + *x / 100.0, *y - 2.0 * *x));
    let found = check("y ~ x + t", &data, json!({}));
    let collinearity = of(&found, Premise::NoCollinearity);
    assert!(
        collinearity.verdict == Verdict::Inconclusive
            && collinearity.message.contains("--ridge cv")
    );

    let capped = check("y ~ x", &line(400, |_, _, y| *y = y.min(50.0)), json!({}));
    assert!(note(&capped.summary.notes, "capped").contains("at its greatest value, 50,"));

    let coded = check(
        "y ~ x",
        &line(400, |row, x, _| *x = if row % 80 == 7 { -99.99 } else { *x }),
        json!({}),
    );
    assert!(note(&coded.summary.notes, "missing_code").starts_with("`x` is -99.99 in 5 rows"));
    assert_eq!(coded.next.unwrap().options, ["--na -99.99"]);
}

#[test]
fn a_row_of_great_leverage_needs_less_evidence_and_one_that_chance_explains_is_named() {
    // The others alternate about the line by 1, so the deleted residual is known.
    let with_far_row = |off: f64| {
        let x = column(41, |row| if row == 40 { 60.0 } else { (row / 2) as f64 });
        let e = |row: usize| if row == 40 { off } else { [1.0, -1.0][row % 2] };
        let y = column(41, |row| x[row] + e(row));
        check("y ~ x", &Table::new().numbers("x", x).numbers("y", y), json!({}))
    };
    // Its prediction has a standard error of 1.026 √(1 + 1/40 + 50.5²/1330) = 1.76.
    let found = with_far_row(6.0);
    assert_eq!(found.outliers.verdict, Verdict::Fail);
    assert_eq!(outlying_rows(&found), [41]);
    assert_close(
        found.outliers.rows[0].studentized_residual.unwrap(),
        6.0 / (40.0_f64 / 38.0 * (1.025 + 50.5 * 50.5 / 1330.0)).sqrt(),
        1e-9,
        "t",
    );
    let found = with_far_row(3.0);
    assert_eq!((found.outliers.verdict, found.outliers.count), (Verdict::Ok, 0));
    assert!(found.outliers.message.contains("row 41 moves `x`"), "{}", found.outliers.message);
}

#[test]
fn two_factors_are_probed_for_an_interaction() {
    let random = &mut Random::new(4);
    let y = column(120, |row| random.normal() + if row % 6 == 5 { 3.0 } else { 0.0 });
    let data = Table::new()
        .numbers("y", y)
        .text("a", (0..120).map(|row| ["p", "q"][row % 2]))
        .text("b", (0..120).map(|row| ["u", "v", "w"][row % 3]));
    let found = check("y ~ a + b", &data, json!({}));
    assert_eq!(of(&found, Premise::FunctionalForm).verdict, Verdict::Fail);
    assert_eq!(found.next.unwrap().formula, "y ~ a + b + a:b");
    assert!(!check("y ~ a * b", &data, json!({})).has_failure());
}

#[test]
fn slopes_of_few_groups_are_inconclusive_by_the_classic_test() {
    let random = &mut Random::new(9);
    let x = column(35, |row| (row % 7) as f64);
    let y = column(35, |row| (1.0 + 0.4 * (row / 7) as f64) * x[row] + 0.5 * random.normal());
    let id = column(35, |row| (row / 7) as f64);
    let data = Table::new().numbers("x", x).numbers("y", y).numbers("id", id);
    let found = check("y ~ x + (1 | id)", &data, json!({}));
    assert!(of(&found, Premise::Independence).remedy.is_some(), "{:#?}", found.assumptions);
    assert_eq!(found.next.unwrap().formula, "y ~ x + (1 + x | id)");
}

#[test]
fn a_square_does_not_hide_slopes_that_vary_by_group() {
    let random = &mut Random::new(4);
    let (rates, x) = (random.normals(25), column(300, |row| (row % 12) as f64));
    let curve = |row: usize| (1.0 + 0.2 * rates[row / 12]) * x[row] + 0.1 * x[row] * x[row];
    let y = column(300, |row| curve(row) + 0.5 * random.normal() - 5.0);
    let id = column(300, |row| (row / 12) as f64);
    let data = Table::new().numbers("x", &x).numbers("y", y).numbers("id", id);
    let found = check("y ~ x + I(x^2) + (1 | id)", &data, json!({}));
    assert_eq!(of(&found, Premise::Independence).verdict, Verdict::Fail);
    assert_eq!(found.next.unwrap().formula, "y ~ x + I(x^2) + (1 + x | id)");
    let better = check("y ~ x + (1 | id)", &data, json!({})).next.unwrap().formula;
    assert_eq!(better, "y ~ x + (1 + x | id) + I(x^2)");
}

#[test]
fn a_split_plot_without_its_whole_plots_is_noticed() {
    let random = &mut Random::new(8);
    let (blocks, plots) = (random.normals(6), random.normals(24));
    let y = column(96, |row| blocks[row / 16] + 0.8 * plots[row / 4] + random.normal());
    let data = Table::new()
        .numbers("y", y)
        .numbers("block", column(96, |row| (row / 16) as f64))
        .text("variety", (0..96).map(|row| ["a", "b", "c", "d"][row / 4 % 4]));
    let found = check("y ~ variety + (1 | block)", &data, json!({}));
    assert_eq!(found.next.unwrap().formula, "y ~ variety + (1 | block) + (1 | block:variety)");
}

#[test]
fn replicates_show_a_zigzag_that_no_probe_can() {
    let random = &mut Random::new(2);
    let x = column(40, |row| (row / 4) as f64);
    let y = column(40, |row| x[row] + (row / 4 % 2) as f64 + 0.3 * random.normal() - 4.0);
    let found = check("y ~ x", &Table::new().numbers("x", x).numbers("y", y), json!({}));
    let form = of(&found, Premise::FunctionalForm);
    assert_eq!(form.verdict, Verdict::Inconclusive);
    assert!(form.message.contains("lack-of-fit"), "{}", form.message);
}

#[test]
fn a_spread_that_grows_over_time_fails() {
    let data = line(200, |row, x, y| *y = 2.0 * *x + (*y - 2.0 * *x) * (1.0 + row as f64 / 60.0));
    let verdict = |given| of(&check("y ~ x", &data, given), Premise::ConstantVariance).verdict;
    assert_eq!([json!({}), json!({"time": "t"})].map(verdict), [Verdict::Ok, Verdict::Fail]);
}

#[test]
fn errors_that_carry_over_beside_a_lagged_response_call_for_another_lag() {
    let (shocks, mut last) = (carried_over(&mut Random::new(3), 300, 0.7), 0.0);
    let y = column(300, |row| {
        last = 0.6 * last + shocks[row];
        last
    });
    let data = Table::new().numbers("y", y).numbers("t", column(300, |row| row as f64));
    let found = check("y ~ lag(y)", &data, json!({"time": "t", "se": "hac"}));
    assert_eq!(of(&found, Premise::Independence).verdict, Verdict::Fail);
    assert_eq!(found.next.unwrap().formula, "y ~ lag(y) + lag(y, 2)");
}

#[test]
fn shocks_that_a_panels_units_share_call_for_effects_of_the_times() {
    let random = &mut Random::new(5);
    let (shocks, x) = (random.normals(6), random.normals(240));
    let data = Table::new()
        .numbers("y", column(240, |row| x[row] + shocks[row % 6] + random.normal()))
        .numbers("x", &x)
        .numbers("id", column(240, |row| (row / 6) as f64))
        .numbers("t", column(240, |row| (row % 6) as f64));
    let better = check("y ~ x | id", &data, json!({"time": "t"})).next.unwrap().formula;
    assert_eq!(better, "y ~ x | id + t");
    assert!(!check(&better, &data, json!({"time": "t"})).has_failure());
    // Those effects would leave nothing of a predictor that all units share.
    let next = check(
        "y ~ x + shared | id",
        &data.numbers("shared", column(240, |row| (row % 2) as f64)),
        json!({"time": "t"}),
    )
    .next
    .unwrap();
    assert_eq!(next.formula, "y ~ x + shared | id");
    assert_eq!(
        next.options.iter().map(ToString::to_string).collect::<String>(),
        "--se driscoll-kraay"
    );
}

#[test]
fn a_whole_setting_off_the_line_is_a_curve_and_not_outliers() {
    let (random, x) = (&mut Random::new(3), column(44, |row| (5 * (1 + row / 11)) as f64));
    let y = column(44, |row| 100.0 / (x[row] - 4.0) + 0.5 * random.normal() - 9.0);
    let found = check("y ~ x", &Table::new().numbers("y", y).numbers("x", x), json!({}));
    assert_eq!(of(&found, Premise::FunctionalForm).verdict, Verdict::Fail);
    assert!(matches!(found.outliers.verdict, Verdict::Ok | Verdict::Minor));
}

#[test]
fn weights_that_are_not_precisions_fail() {
    let random = &mut Random::new(4);
    let (x, noise) = (random.normals(500), random.normals(500));
    let w = column(500, |_| (1.5 * random.normal()).exp());
    let verdict = |power: f64| {
        let y = column(500, |row| x[row] + noise[row] * w[row].powf(power));
        let data = Table::new().numbers("y", y).numbers("x", &x).numbers("w", &w);
        of(&check("y ~ x", &data, json!({"weights": "w"})), Premise::ConstantVariance).verdict
    };
    assert_eq!([verdict(0.0), verdict(-0.5)], [Verdict::Fail, Verdict::Ok]);
}

#[test]
fn counts_that_carry_over_fail_and_others_rarely_do() {
    let verdict = |seed, correlation, given: Value| {
        let random = &mut Random::new(seed);
        let (latent, x) = (carried_over(random, 150, correlation), random.normals(150));
        let y = column(150, |row| (2.0 + 0.3 * x[row] + 0.4 * latent[row]).exp().round());
        let data = Table::new()
            .numbers("y", y)
            .numbers("x", x)
            .numbers("t", column(150, |row| row as f64));
        of(&check("y ~ x", &data, given), Premise::Independence).verdict
    };
    let plain = json!({"family": "poisson", "time": "t"});
    assert_eq!(verdict(1, 0.7, plain.clone()), Verdict::Fail);
    assert_eq!(
        verdict(1, 0.7, json!({"family": "poisson", "time": "t", "se": "hac"})),
        Verdict::Handled
    );
    assert!(
        (0..200).filter(|&seed| verdict(seed, 0.0, plain.clone()) == Verdict::Fail).count() <= 3
    );
}

#[test]
fn calm_and_stormy_spells_are_uneven_spread() {
    let found = |seed, persistence: f64| {
        let (random, mut last) = (&mut Random::new(seed), 0.0_f64);
        let y = column(2000, |_| {
            last = (1.0 + persistence * last * last).sqrt() * random.normal();
            last
        });
        let data = Table::new().numbers("y", y).numbers("t", column(2000, |row| row as f64));
        of(&check("y ~ 1", &data, json!({"time": "t"})), Premise::ConstantVariance).clone()
    };
    let stormy = found(1, 0.5);
    assert!(
        stormy.verdict == Verdict::Fail && stormy.message.contains("spells"),
        "{}",
        stormy.message
    );
    assert!((0..50).all(|seed| found(seed, 0.0).verdict != Verdict::Fail));
}

#[test]
fn rounded_responses_in_small_cells_are_not_outliers() {
    // Two of the three rows in each cell agree.
    let y = column(36, |row| {
        (row / 3 * 20 + row / 3 % 5) as f64 + [5.0, 0.0, 0.0][row % 3] * (1 + row / 3 % 2) as f64
    });
    let data = Table::new().numbers("y", y).numbers("cell", column(36, |row| (row / 3) as f64));
    assert_eq!(check("y ~ C(cell)", &data, json!({})).outliers.verdict, Verdict::Ok);
}

#[test]
fn a_long_series_is_judged_on_stretches_in_any_order() {
    let (rows, random) = (300_000, &mut Random::new(5));
    let (x, e) = (random.normals(rows), carried_over(random, rows, 0.6));
    let judge = |order: &dyn Fn(usize) -> usize, per_time: usize| {
        let data = Table::new()
            .numbers("x", column(rows, |row| x[order(row)]))
            .numbers("y", column(rows, |row| x[order(row)] + e[order(row)]))
            .numbers("t", column(rows, |row| (order(row) / per_time) as f64));
        check("y ~ x", &data, json!({"time": "t"}))
    };
    let (sorted, shuffled) = (judge(&|row| row, 1), judge(&|row| row * 7_919 % rows, 1));
    // The mean of such errors has √((1 + 0.6) / (1 - 0.6)) = 2 times the usual standard error.
    let effect = |found: &Check| of(found, Premise::Independence).effect.unwrap();
    assert_close(effect(&sorted), 2.0, 0.03, "effect");
    assert_close(effect(&shuffled), effect(&sorted), 1e-9, "effect");

    let [intercept, slope] = ["(Intercept)", "x"].map(|of| sorted.summary.estimate(of).unwrap());
    let residuals = column(rows, |row| x[row] + e[row] - intercept - slope * x[row]);
    let steps: f64 = residuals.array_windows().map(|[a, b]| (b - a).powi(2)).sum();
    let expected = steps / residuals.iter().map(|of| of * of).sum::<f64>();
    let statistic = |found: &Check| found.classic.as_ref().unwrap().durbin_watson.statistic;
    assert_close(statistic(&sorted).unwrap(), expected, 1e-9, "Durbin-Watson");
    assert_eq!(statistic(&shuffled), None);

    // Summed by time: in threes there are too many times to keep, and in hundreds there are not.
    for per_time in [3, 100] {
        let panel = judge(&|row| row, per_time);
        assert_eq!(of(&panel, Premise::Independence).verdict, Verdict::Fail);
        assert_close(effect(&panel), 2.0, 0.1, "effect");
    }
}

#[test]
fn a_series_with_a_few_repeated_times_is_given_errors_that_it_can_have() {
    let random = &mut Random::new(1);
    let (x, e) = (random.normals(400), carried_over(random, 400, 0.6));
    let y = column(400, |row| x[row] + e[row]);
    let t = column(400, |row| (row - row / 50) as f64);
    let data = Table::new().numbers("x", x).numbers("y", y).numbers("t", t);
    let next = check("y ~ x", &data, json!({"time": "t"})).next.unwrap();
    let again = lineal::fit(&*next.formula, &data, &next.fit_options).unwrap().check(&data);
    assert_eq!(of(&again.unwrap(), Premise::Independence).verdict, Verdict::Handled);
}

#[test]
fn a_few_long_growing_series_fail_for_what_carries_over() {
    let random = &mut Random::new(2);
    let (wiggle, e) = (carried_over(random, 180, 0.8), carried_over(random, 180, 0.8));
    let t = column(180, |row| (row % 30) as f64);
    let y = column(180, |row| 10.0 * t[row] + wiggle[row] + e[row]);
    let id = column(180, |row| (row / 30) as f64);
    let data = Table::new().numbers("x", wiggle).numbers("y", y).numbers("t", t).numbers("id", id);
    let found = check("y ~ x + t | id", &data, json!({"time": "t"}));
    assert_eq!(of(&found, Premise::Independence).remedy.as_deref(), Some("--cluster id"));
}

#[test]
fn a_trait_of_the_groups_is_not_given_a_random_slope() {
    let random = &mut Random::new(6);
    let (rates, t) = (random.normals(20), column(200, |row| (row % 10) as f64));
    // Only the second diet's rates vary.
    let rate = |id: usize| (id % 2) as f64 * (1.0 + 0.5 * rates[id]);
    let y = column(200, |row| rate(row / 10) * t[row] + 0.5 * random.normal());
    let data = Table::new()
        .numbers("t", t)
        .numbers("y", y)
        .numbers("id", column(200, |row| (row / 10) as f64))
        .text("diet", (0..200).map(|row| ["a", "b"][row / 10 % 2]));
    let fit = lineal::fit("y ~ t * diet + (1 | id)", &data, &Default::default()).unwrap();
    let found = fit.check_with_focus(&data, Some("t:diet[b]")).unwrap();
    assert_eq!(found.next.unwrap().formula, "y ~ t * diet + (1 + t | id)");
    let alternatives = found.focus.unwrap().alternatives;
    assert!(alternatives.iter().any(|of| of.name == "with a slope of t for each id"));
}

#[test]
fn errors_that_repeat_after_a_season_fail_until_the_lags_reach_them() {
    let random = &mut Random::new(5);
    let quarters = [(); 4].map(|()| carried_over(random, 100, 0.7));
    let y = column(400, |row| quarters[row % 4][row / 4]);
    let data = Table::new().numbers("t", column(400, |row| row as f64)).numbers("y", y);
    let formula = "y ~ t + fourier(t, 4, 2)";
    let found = check(formula, &data, json!({"time": "t"}));
    let errors = of(&found, Premise::Independence);
    assert_eq!(errors.verdict, Verdict::Fail);
    assert!(errors.message.contains("4 steps of `t` before"), "{}", errors.message);
    let again = lineal::fit(formula, &data, &found.next.unwrap().fit_options).unwrap();
    assert_eq!(of(&again.check(&data).unwrap(), Premise::Independence).verdict, Verdict::Handled);
}

#[test]
fn counts_that_share_their_cluster_show_no_curve_that_is_not_there() {
    let fails = |seed: &u64| {
        let random = &mut Random::new(*seed);
        let (traits, shocks) = (random.normals(40), random.normals(40));
        let mean = |row: usize| 3.0 + 0.3 * traits[row / 10] + 0.3 * shocks[row / 10];
        let data = Table::new()
            .numbers("y", column(400, |row| (mean(row) + 0.1 * random.normal()).exp().round()))
            .numbers("x", column(400, |row| traits[row / 10]))
            .numbers("id", column(400, |row| (row / 10) as f64));
        let found = check("y ~ x", &data, json!({"family": "poisson", "cluster": ["id"]}));
        of(&found, Premise::FunctionalForm).verdict == Verdict::Fail
    };
    let count = (0..60).filter(fails).count();
    assert!(count <= 3, "{count} of 60");
}

#[test]
fn the_ends_of_a_sharp_curve_are_not_set_aside() {
    let random = &mut Random::new(2);
    let x = column(160, |row| 2f64.powi(row as i32 % 8));
    let y = column(160, |row| x[row] / (20.0 + x[row]) - 0.3 + 0.005 * random.normal());
    let found = check("y ~ x", &Table::new().numbers("x", x).numbers("y", y), json!({}));
    assert!(!found.outliers.are_set_aside, "{}", found.outliers.message);
    assert_eq!(of(&found, Premise::FunctionalForm).verdict, Verdict::Fail);
}

#[test]
fn errors_that_carry_over_within_random_groups_fail_given_a_time() {
    for (correlation, verdict) in [(0.6, Verdict::Fail), (0.0, Verdict::NotApplicable)] {
        let random = &mut Random::new(9);
        let (levels, errors) = (random.normals(20), carried_over(random, 600, correlation));
        let data = Table::new()
            .numbers("y", column(600, |row| levels[row / 30] + errors[row]))
            .numbers("x", random.normals(600))
            .numbers("t", column(600, |row| (row % 30) as f64))
            .numbers("id", column(600, |row| (row / 30) as f64));
        let found = check("y ~ x + (1 | id)", &data, json!({"time": "t"}));
        assert_eq!(of(&found, Premise::Independence).verdict, verdict);
    }
}

#[test]
fn a_small_season_does_not_excuse_errors_that_carry_over() {
    let errors = carried_over(&mut Random::new(3), 480, 0.9);
    let y = column(480, |row| errors[row] + if row % 12 == 0 { 3.0 } else { 0.0 });
    let data = Table::new().numbers("t", column(480, |row| row as f64)).numbers("y", y);
    let found = check("y ~ t", &data, json!({"time": "t"}));
    assert!(of(&found, Premise::FunctionalForm).message.contains("season"));
    assert_eq!(of(&found, Premise::Independence).verdict, Verdict::Fail);
}

#[test]
fn a_long_tail_is_named_though_no_row_stands_apart() {
    let misses = [7.0, -6.5, 6.0, -5.5, 5.0, -4.5, 4.0, -3.5, 3.0];
    let data = line(400, |row, x, y| {
        if let Some(miss) = misses.get(row) {
            (*x, *y) = (20.0, 40.0 + miss);
        }
    });
    let outliers = check("y ~ x", &data, json!({})).outliers;
    assert_eq!(outliers.verdict, Verdict::Minor);
    assert!(outliers.message.contains("long tail"), "{}", outliers.message);
}

#[test]
fn one_count_that_makes_its_own_overdispersion_is_in_doubt() {
    let y = column(24, |row| if row == 23 { 45.0 } else { 18.0 + 4.0 * (row % 3) as f64 - 4.0 });
    let data = Table::new().numbers("x", column(24, |row| row as f64)).numbers("y", y);
    let found = check("y ~ x", &data, json!({"family": "poisson"}));
    assert!(matches!(found.outliers.verdict, Verdict::Inconclusive | Verdict::Fail));
    assert_eq!(outlying_rows(&found), [24]);
}

#[test]
fn a_wide_model_of_few_rows_is_not_trimmed_to_an_exact_fit() {
    let fails = |seed: &u64| {
        let random = &mut Random::new(*seed);
        // A tenth of the rows come twice.
        let mut repeated = || {
            let values = random.normals(150);
            column(165, |row| values[row % 150])
        };
        let data = Table::new().numbers("y", repeated());
        let data = (0..100).fold(data, |data, at| data.numbers(&format!("x{at}"), repeated()));
        check("y ~ .", &data, json!({})).outliers.count > 10
    };
    assert_eq!((0..8).filter(fails).count(), 0);
}
