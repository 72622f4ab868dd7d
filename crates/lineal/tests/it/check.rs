//! Verdicts on simulated data, where the truth is known.

use lineal::check::Premise;
use lineal::{Check, Table, Verdict};
use serde_json::{Value, json};

use crate::invariance::Partitions;
use crate::support::{Random, assert_contains, mixed_table, open, options};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Planted {
    Nothing,
    SkewedPredictors,
    SortedByResponse,
    Trivial,
    Curve,
    Interaction,
    Intercept,
    Confounder,
    Carryover,
    Clusters,
    Fan,
    BowTie,
    Duplicate,
    HeavyTails,
    Skew,
}

use Planted::*;

/// Checks `y ~ x1 + ... + g` on one simulated data set, whose violation is in the last predictors.
fn simulate(planted: Planted, rows: usize, predictors: usize, seed: u64) -> Check {
    let random = &mut Random::new(seed);
    let carryover = match planted {
        Carryover => 0.5,
        Trivial => 0.03,
        _ => 0.0,
    };
    let mut series = || {
        let mut values = random.normals(rows);
        (1..rows).for_each(|row| values[row] += carryover * values[row - 1]);
        values
    };
    let mut x: Vec<Vec<f64>> = (0..predictors).map(|_| series()).collect();
    let (mut e, instrument) = (series(), series());
    let (first, last) = (predictors - 3, predictors - 1);
    let shocks = random.normals(rows / 10);
    let mut y = Vec::new();
    for row in 0..rows {
        x[first + 1][row] = 0.5 * x[first][row] + 0.866 * x[first + 1][row];
        let (a, b) = (x[first][row], x[last][row]);
        let mut student =
            |df: usize| (df as f64 / random.normals(df).iter().map(|z| z * z).sum::<f64>()).sqrt();
        e[row] = match planted {
            Trivial => 0.03 * a * a + e[row] * student(20) * (0.03 * a).exp(),
            Curve => e[row] + 0.35 * a * a,
            Interaction => e[row] + 0.5 * a * b,
            Clusters => e[row] + 0.65 * shocks[row / 10],
            Fan => e[row] * (0.4 * a).exp(),
            BowTie => e[row] * (0.3 + 0.7 * b * b).sqrt(),
            HeavyTails => e[row] * student(3),
            Skew => student(2).powi(-2) - 1.0,
            _ => e[row],
        };
        match planted {
            SkewedPredictors => x.iter_mut().for_each(|column| column[row] = column[row].exp()),
            Confounder => x[last][row] = 0.7 * instrument[row] + 0.5 * e[row] + 0.866 * b,
            Duplicate => x[last][row] = 2.0 * a,
            _ => {}
        }
        let level = if planted == Intercept { 0.0 } else { (row % 4) as f64 / 2.0 };
        y.push(1.0 + level + x[first][row] + 0.5 * x[first + 1][row] - 0.5 * x[last][row] + e[row]);
    }
    let mut order: Vec<usize> = (0..rows).collect();
    if planted == SortedByResponse {
        order.sort_by(|&a, &b| y[a].total_cmp(&y[b]));
    }
    let ordered = |values: &[f64]| order.iter().map(|&row| values[row]).collect::<Vec<_>>();
    let table = x.iter().zip(0..).fold(Table::new(), |table, (column, index)| {
        table.numbers(&format!("x{index}"), ordered(column))
    });
    let table = table
        .numbers("y", ordered(&y))
        .numbers("z", instrument)
        .numbers("t", order.iter().map(|&row| row as f64).collect::<Vec<_>>())
        .text("g", order.iter().map(|row| (row % 4).to_string()))
        .text("group", order.iter().map(|row| (row / 10).to_string()));
    let terms = |count| (0..count).map(|index| format!("x{index}")).collect::<Vec<_>>().join(" + ");
    let formula = match planted {
        Intercept => format!("y ~ 0 + {}", terms(predictors)),
        Confounder => format!("y ~ g + {} | x{last} ~ z", terms(last)),
        _ => format!("y ~ g + {}", terms(predictors)),
    };
    let given = match planted {
        Clusters => json!({"cluster": ["group"]}),
        SortedByResponse => json!({}),
        _ => json!({"time": "t"}),
    };
    lineal::fit(&*formula, &table, &options(given)).unwrap().check(&table).unwrap()
}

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

#[test]
fn following_a_remedy_removes_the_failure() {
    let cases = [
        ("sample:houses", "price ~ area"),
        ("sample:boston", "target ~ LSTAT"),
        ("sample:boston", "target ~ 0 + RM + I(2 * RM)"),
    ];
    for (data, formula) in cases {
        let data = open(data);
        let check = |formula: &str, given| {
            lineal::fit(formula, &data, &options(given)).unwrap().check(&data).unwrap()
        };
        let before = check(formula, json!({}));
        let is_uneven =
            before.assumptions[Premise::ConstantVariance as usize].verdict == Verdict::Fail;
        assert!(
            if formula.contains("0 +") { before.has_failure() } else { is_uneven },
            "{formula}"
        );
        for failure in before.assumptions.iter().filter(|each| each.verdict == Verdict::Fail) {
            let remedy = failure.remedy.as_deref().unwrap();
            if remedy.starts_with("--rows") {
                // Errors that no transform makes normal can only be looked into.
                assert_eq!(failure.name, Premise::Normality);
                continue;
            }
            let after = match remedy.strip_prefix("--se ") {
                Some(kind) => check(formula, json!({"se": kind})),
                None => check(remedy, json!({})),
            };
            assert_ne!(after.assumptions[failure.name as usize].verdict, Verdict::Fail, "{remedy}");
        }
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
