//! Each fast path against a plain one.

use lineal::remote::{self, Cluster};
use lineal::{Executor, Interval, Options, PredictOptions, Table};
use serde_json::json;

use crate::support::{Random, assert_close, assert_contains, json, mixed_table, note, options};

const FORMULA: &str = "y ~ g * x + poly(z, 2) + big";

#[test]
fn threads_change_no_bit_and_part_sizes_no_answer() {
    let fit = |rows_per_part, threads| {
        let options = options(json!({"weights": "w", "cv": 5, "threads": threads}));
        json(
            &lineal::fit(FORMULA, &mixed_table(3000, 60).rows_per_part(rows_per_part), &options)
                .unwrap(),
        )
    };
    let whole = fit(3000, 1);
    for rows_per_part in [1, 7, 1000] {
        let alone = fit(rows_per_part, 1);
        assert_eq!(fit(rows_per_part, 5), alone);
        assert_contains(&alone, &whole, 1e-12, "parts");
    }
}

/// `y` and `x`, a factor `big` nested in `region`, and both factors as columns of zeros and ones.
fn with_indicators(levels: usize) -> Table<'static> {
    let mut random = Random::new(5);
    let (y, x) = (random.normals(900), random.normals(900));
    let big: Vec<usize> = (0..900).map(|_| random.below(levels)).collect();
    let indicator = |is: &dyn Fn(usize) -> bool| {
        big.iter().map(|&level| f64::from(u8::from(is(level)))).collect::<Vec<_>>()
    };
    let table = Table::new()
        .numbers("y", y)
        .numbers("x", x)
        .numbers("r1", indicator(&|level| level % 2 == 1));
    let table = (1..levels)
        .fold(table, |table, at| table.numbers(&format!("b{at}"), indicator(&|level| level == at)));
    table
        .text("big", big.iter().map(usize::to_string))
        .text("region", big.iter().map(|level| (level % 2).to_string()))
}

#[test]
fn a_large_factor_equals_its_indicators() {
    let table = with_indicators(70);
    let all =
        format!("({})", (1..70).map(|level| format!("b{level}")).collect::<Vec<_>>().join(" + "));
    for formula in ["y ~ x + big", "y ~ big * x", "y ~ region + x + big", "y ~ big + region + x"] {
        let fit = |formula: &str| lineal::fit(formula, &table, &Options::default()).unwrap();
        let (blocked, plain) =
            (fit(formula), fit(&formula.replace("big", &all).replace("region", "r1")));
        let values = |fit: &lineal::Fit| {
            let interval = PredictOptions { interval: Some(Interval::Mean), ..Default::default() };
            let coefficients: Vec<_> =
                fit.coefficients.iter().map(|each| [each.estimate, each.std_error]).collect();
            json!([coefficients, fit.aic, fit.predict(&table, &interval).unwrap().interval])
        };
        assert_contains(&values(&blocked), &values(&plain), 1e-10, formula);
    }
}

#[test]
fn thousands_of_levels_stay_small_and_an_id_is_refused() {
    let fit = lineal::fit("y ~ x + big", &mixed_table(30_000, 3000), &Options::default()).unwrap();
    assert!(fit.coefficients.len() > 2990 && fit.to_json().unwrap().len() < 2_000_000);
    let error =
        lineal::fit("y ~ x + big", &mixed_table(60_000, 100_000), &Options::default()).unwrap_err();
    assert!(error.to_string().contains("`big` has more than 20,000 levels"), "{error}");
}

#[test]
fn cross_validation_equals_refitting() {
    let mut random = Random::new(6);
    let (x, y) = (random.normals(90), random.normals(90));
    let table = |keep: &dyn Fn(usize) -> bool| {
        let pick = |values: &[f64]| {
            (0..90).filter(|&row| keep(row)).map(|row| values[row]).collect::<Vec<_>>()
        };
        let folds = (0..90).filter(|&row| keep(row)).map(|row| (row % 3).to_string());
        Table::new().numbers("x", pick(&x)).numbers("y", pick(&y)).text("fold", folds)
    };
    let refitted = |is_held: &dyn Fn(usize) -> bool| {
        let mut fit =
            lineal::fit("y ~ x", &table(&|row| !is_held(row)), &Options::default()).unwrap();
        fit.score(&table(is_held)).unwrap().rmse
    };
    let cv = |given| {
        lineal::fit("y ~ x", &table(&|_| true), &options(given)).unwrap().cv.clone().unwrap()
    };
    for (fold, rmse) in cv(json!({"folds": "fold"})).fold_rmse.into_iter().enumerate() {
        assert_close(rmse, refitted(&|row| row % 3 == fold), 1e-12, "a fold");
    }
    let left_out: f64 = (0..90).map(|held| refitted(&|row| row == held).powi(2)).sum();
    assert_close(
        cv(json!({"cv": 90})).rmse,
        (left_out / 90.0).sqrt(),
        1e-12,
        "one row in each fold",
    );
    assert_ne!(cv(json!({"cv": 5, "seed": 1})), cv(json!({"cv": 5, "seed": 2})));
}

#[test]
fn a_fold_of_short_decimals_leaves_nothing_behind() {
    // What rounding would leave is as often negative, which hides it.
    (0..8).for_each(validates_short_decimals);
}

fn validates_short_decimals(seed: u64) {
    let mut random = Random::new(seed);
    let mut columns: Vec<Vec<f64>> =
        (0..18).map(|_| (0..600).map(|_| random.below(2000) as f64 / 100.0).collect()).collect();
    // Outside the first fold `x3` is the sum of two others, and in one row they are long.
    for row in (0..600).filter(|row| row % 3 > 0) {
        columns[3][row] = ((columns[1][row] + columns[2][row]) * 100.0).round() / 100.0;
    }
    (columns[1][1], columns[3][1]) = (1.0 / 3.0, 1.0 / 3.0 + columns[2][1]);
    let table = |keep: &dyn Fn(usize) -> bool| {
        let rows = || (0..600).filter(|&row| keep(row));
        let table = Table::new().text("fold", rows().map(|row| (row % 3).to_string()));
        columns.iter().zip(0..).fold(table, |table, (column, at)| {
            table.numbers(&format!("x{at}"), rows().map(|row| column[row]).collect::<Vec<_>>())
        })
    };
    let fit = |formula, keep, given| lineal::fit(formula, &table(keep), &options(given)).unwrap();
    let validated = fit("x0 ~ .", &|_| true, json!({"folds": "fold"}));
    // So the other folds cannot tell its coefficient, and the first is not scored.
    let found = validated.cv.as_ref().unwrap();
    assert_eq!((found.folds, found.n_dropped), (2, 200));
    let mut refitted = fit("x0 ~ . - fold", &|row| row % 3 != 1, json!({}));
    let expected = refitted.score(&table(&|row| row % 3 == 1)).unwrap().rmse;
    assert_close(found.fold_rmse[0], expected, 1e-12, "the second fold");
}

/// A cluster in which the first and last partitions are empty.
pub struct Partitions(pub Table<'static>);

impl Cluster for Partitions {
    fn run(&self, job: &[u8], columns: &[&str]) -> lineal::Result<Vec<u8>> {
        let empty =
            columns.iter().fold(Table::new(), |table, name| table.numbers(name, Vec::new()));
        let states = [
            remote::fold(job, 0, &empty)?,
            remote::fold(job, 1, &self.0)?,
            remote::fold(job, 2, &empty)?,
        ];
        remote::merge(job, &[&states[0], &remote::merge(job, &[&states[1], &states[2]])?])
    }
}

#[test]
fn passes_survive_serialisation() {
    let cluster = Partitions(mixed_table(2000, 60).rows_per_part(300));
    let options = options(json!({"weights": "w", "cv": 4}));
    let there = lineal::fit(FORMULA, Executor::on_cluster(&cluster.0, &cluster), &options).unwrap();
    assert_contains(
        &json(&there),
        &json(&lineal::fit(FORMULA, &cluster.0, &options).unwrap()),
        1e-12,
        "remote",
    );
    assert!(note(&there.notes, "rows_dropped").contains("in `z`"));
}

#[test]
fn hundreds_of_columns_give_the_same_bits_on_any_number_of_threads() {
    let mut random = crate::support::Random::new(5);
    let columns: Vec<_> = (0..330).map(|_| random.normals(400)).collect();
    let y: Vec<f64> = (0..400).map(|row| 3.0 * columns[7][row] - columns[329][row]).collect();
    let named = columns.iter().enumerate();
    let data =
        named.fold(lineal::Table::new(), |data, (at, x)| data.numbers(&format!("x{at}"), &x[..]));
    let data = data.numbers("copy", &columns[300][..]).numbers("y", y);
    let [one, several] = [1, 3].map(|threads| {
        let options = lineal::Options { threads: Some(threads), ..Default::default() };
        lineal::fit("y ~ .", &data, &options).unwrap()
    });
    assert_eq!(one.summary(), several.summary());
    crate::support::assert_close(one.estimate("x7").unwrap(), 3.0, 1e-14, "x7");
    assert_eq!(one.estimate("copy"), None);
}
