//! Verdicts on simulated data, where the truth is known.

use lineal::check::Premise;
use lineal::{Check, Table, Verdict};
use serde_json::{Value, json};

use crate::invariance::Partitions;
use crate::support::{Random, assert_contains, mixed_table, options};

#[path = "../../examples/verdicts/planted.rs"]
mod planted;
#[path = "../../examples/verdicts/stories.rs"]
mod stories;

use planted::Planted::{self, *};
use planted::simulate;
use stories::Story;

/// For each assumption, in how many of some runs it is found breached.
fn breaches(planted: Planted, runs: u64) -> [u64; 7] {
    let mut counts = [0; 7];
    for run in 0..runs {
        let (rows, predictors) = [(500, 3), (500, 20), (2000, 8), (1000, 3)][run as usize % 4];
        let check = simulate(planted, rows, predictors, 1000 * planted as u64 + run);
        for (count, assumption) in counts.iter_mut().zip(&check.assumptions) {
            *count += u64::from(matches!(assumption.verdict, Verdict::Fail | Verdict::Handled));
        }
    }
    println!("{planted:?}: {counts:?} of {runs}");
    counts
}

#[test]
fn clean_data_fails_under_2_percent_of_the_time() {
    for planted in [Nothing, SkewedPredictors, SortedByResponse] {
        assert!(breaches(planted, 300).iter().sum::<u64>() < 6, "{planted:?}");
    }
}

#[test]
fn each_violation_is_found_and_no_other_check_is_blamed() {
    use Premise::*;
    let cases = [
        (Curve, FunctionalForm),
        (Interaction, FunctionalForm),
        (Intercept, ZeroMean),
        (Confounder, Exogeneity),
        (Carryover, Independence),
        (Clusters, Independence),
        (Fan, ConstantVariance),
        (BowTie, ConstantVariance),
        (Duplicate, NoCollinearity),
        (HeavyTails, Normality),
        (Skew, Normality),
    ];
    let is_missed = |&(planted, premise): &(Planted, Premise)| {
        let counts = breaches(planted, 100);
        counts[premise as usize] < 95 || counts.iter().sum::<u64>() - counts[premise as usize] >= 5
    };
    assert_eq!(cases.into_iter().filter(is_missed).collect::<Vec<_>>(), []);
}

#[test]
fn a_million_rows_fail_only_on_what_matters() {
    let trivial = simulate(Trivial, 1_000_000, 3, 1);
    assert!(!trivial.has_failure(), "{:#?}", trivial.assumptions);
    assert!(trivial.classic.unwrap().jarque_bera.p_value.unwrap() < 1e-10);
    let verdicts: Vec<_> = simulate(Curve, 200_000, 3, 2)
        .assumptions
        .iter()
        .map(|each| each.verdict == Verdict::Fail)
        .collect();
    assert_eq!(verdicts, [true, false, false, false, false, false, false]);
}

/// In how many of some runs a verdict is among these.
fn count(runs: u64, verdicts: impl Fn(u64) -> Vec<Verdict>, wanted: &[Verdict]) -> u64 {
    (0..runs).filter(|&seed| verdicts(seed).iter().any(|of| wanted.contains(of))).count() as u64
}

#[test]
fn clean_small_samples_rarely_fail_or_raise_doubt() {
    for rows in [30, 100] {
        let all = |check: Check| {
            check.assumptions.iter().map(|of| of.verdict).chain([check.outliers.verdict]).collect()
        };
        let mut total = [0, 0];
        for story in Story::CLEAN {
            let runs: Vec<Vec<Verdict>> =
                (0..150).map(|seed| all(story.check(rows, seed))).collect();
            let [failed, doubted] = [Verdict::Fail, Verdict::Inconclusive]
                .map(|of| count(150, |run| runs[run as usize].clone(), &[of]));
            // One design's false alarms must not hide among the others'.
            assert!(
                failed <= 9 && doubted <= 24,
                "{story:?} at {rows} rows: {failed} and {doubted}"
            );
            total = [total[0] + failed, total[1] + doubted];
        }
        assert!(total[0] <= 36 && total[1] <= 120, "{rows} rows: {total:?} of 1,200");
    }
}

#[test]
fn small_samples_show_what_is_large() {
    use Story::*;
    let cases = [
        (Carryover, 30),
        (CarryoverOnTrend, 30),
        (Typo, 20),
        (MaskedGroup, 30),
        (MaskedGroup, 100),
        (Curve, 100),
        (Fan, 100),
        (Season, 100),
        (PersistentPanel, 500),
        (RandomSlopes, 500),
    ];
    assert!(Story::BROKEN.iter().all(|story| cases.iter().any(|case| case.0 == *story)));
    for (story, rows) in cases {
        let verdict = |seed| vec![story.verdict(&story.check(rows, seed))];
        let found = count(100, verdict, &[Verdict::Fail, Verdict::Inconclusive]);
        assert!(found >= 90, "{story:?} at {rows} rows: {found} of 100");
    }
}

#[test]
fn verdicts_do_not_depend_on_parts_or_machines() {
    let given = options(json!({"weights": "w", "cluster": ["big"]}));
    let checked = |data: lineal::Executor<'_>| -> Value {
        let fit = lineal::fit("y ~ x + z + g", &data, &given).unwrap();
        let check = lineal::Fit::from_json(fit.to_json().unwrap()).unwrap().check(&data).unwrap();
        json!([check.assumptions, check.vif, check.influential, check.classic.unwrap().reset])
    };
    let whole = Partitions(mixed_table(90_000, 70));
    let expected = checked((&whole.0).into());
    assert_contains(
        &checked((&mixed_table(90_000, 70).rows_per_part(999)).into()),
        &expected,
        1e-8,
        "parts",
    );
    assert_contains(
        &checked(lineal::Executor::on_cluster(&whole.0, &whole)),
        &expected,
        1e-8,
        "cluster",
    );
}

#[test]
fn remedies_work_on_timestamps_slopes_by_level_and_long_memory() {
    let random = &mut Random::new(9);
    let (mut x, mut e, noise) = (random.normals(4000), random.normals(4000), random.normals(4000));
    for row in 1..4000 {
        (x[row], e[row]) = (x[row] + 0.97 * x[row - 1], e[row] + 0.97 * e[row - 1]);
    }
    let column = |value: &dyn Fn(usize) -> f64| (0..4000).map(value).collect::<Vec<_>>();
    let data = Table::new()
        .numbers("t", column(&|row| 1.7e12 + row as f64))
        .numbers("curved", column(&|row| (row as f64 / 1e3).powi(2) + noise[row]))
        .numbers("crossed", column(&|row| x[row] * (row % 2) as f64 + noise[row]))
        .numbers("slow", column(&|row| x[row] + e[row]))
        .text("g", (0..4000).map(|row| ["a", "b"][row % 2]))
        .numbers("x", &x);
    let found = |formula: &str, given, premise: Premise| {
        let check = lineal::fit(formula, &data, &options(given)).unwrap().check(&data).unwrap();
        check.assumptions[premise as usize].clone()
    };
    for formula in ["curved ~ t", "crossed ~ x + g"] {
        let remedy = found(formula, json!({}), Premise::FunctionalForm).remedy.unwrap();
        assert_ne!(
            found(&remedy, json!({}), Premise::FunctionalForm).verdict,
            Verdict::Fail,
            "{remedy}"
        );
    }
    let remedy =
        found("slow ~ x", json!({"time": "t", "se": "hac"}), Premise::Independence).remedy.unwrap();
    let lags: usize = remedy.strip_prefix("--lags ").unwrap().parse().unwrap();
    assert_eq!(
        found("slow ~ x", json!({"time": "t", "se": "hac", "lags": lags}), Premise::Independence)
            .verdict,
        Verdict::Handled
    );
}
