//! A source that gives other rows each time that it is read.

use std::sync::atomic::{AtomicUsize, Ordering};

use lineal::source::{Field, Place, Request, RowId, Scan};
use lineal::{Fit, Result, Source, Table};
use serde_json::{Value, json};

use crate::support::{Random, assert_close, options};

const ROWS: usize = 3000;

/// The first table, and then the second.
struct Changing([Table<'static>; 2], AtomicUsize);

impl Source for Changing {
    fn columns(&self) -> &[String] {
        self.0[0].columns()
    }

    fn field(&self, column: usize) -> Result<Field> {
        self.0[0].field(column)
    }

    fn scan<'a>(&'a self, requests: &[Request]) -> Result<Box<dyn Scan + 'a>> {
        self.0[self.1.fetch_add(1, Ordering::Relaxed).min(1)].scan(requests)
    }

    fn locate(&self, row: RowId) -> Place {
        self.0[0].locate(row)
    }

    fn can_vary(&self) -> bool {
        true
    }
}

/// Rows of `y`, `x` and the number of a level, with a few gaps.
fn rows(offset: f64, scale: f64) -> Vec<[f64; 3]> {
    let mut random = Random::new(1);
    let (x, noise) = (random.normals(ROWS), random.normals(ROWS));
    let row = |at: usize| {
        let gap = if at % 500 == 3 { f64::NAN } else { 0.0 };
        [offset + scale * (x[at] + noise[at]), x[at] + gap, (at % 7) as f64]
    };
    (0..ROWS).map(row).collect()
}

fn table(rows: &[[f64; 3]], rows_per_part: usize) -> Table<'static> {
    let column = |at: usize| Vec::from_iter(rows.iter().map(|row| row[at]));
    let levels = rows.iter().map(|row| ["a", "b", "c", "d", "e", "f", "g"][row[2] as usize]);
    let table = Table::new().numbers("y", column(0)).numbers("x", column(1)).text("g", levels);
    table.rows_per_part(rows_per_part)
}

fn fit(first: &[[f64; 3]], change: impl Fn(&mut [[f64; 3]]), given: Value) -> Result<Fit> {
    let mut second = first.to_vec();
    change(&mut second);
    let data = Changing([table(first, 700), table(&second, 1111)], 0.into());
    lineal::fit("y ~ x + g", &data, &options(given))
}

#[test]
fn one_changed_value_is_noticed() {
    let refusal = |offset, change: fn(&mut [[f64; 3]])| {
        fit(&rows(offset, 1.0), change, json!({"se": "hc1"})).unwrap_err().problem.clone()
    };
    assert!(refusal(0.0, |rows| rows[9][0] += 1e-3).ends_with("`y` has other values"));
    assert!(refusal(1e9, |rows| rows[9][0] += 5.0).ends_with("`y` has other values"));
    assert!(refusal(0.0, |rows| rows[3][1] = 0.0).ends_with("`x` has other values"));
    assert!(refusal(0.0, |rows| rows[0][2] = 1.0).ends_with("`g` has other values"));
    let swap = |rows: &mut [[f64; 3]]| (rows[0][1], rows[1][1]) = (rows[1][1], rows[0][1]);
    assert!(refusal(0.0, swap).ends_with("are paired in another way"));
}

#[test]
fn order_parts_and_the_last_digit_are_no_change() {
    for (offset, scale) in [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-200), (0.0, 1e200), (0.1, 0.0)] {
        let (rows, given) = (rows(offset, scale), json!({"se": "hc1"}));
        let rerun = |rows: &mut [[f64; 3]]| {
            rows.sort_by(|a, b| a[1].total_cmp(&b[1]));
            rows.iter_mut().for_each(|row| row[1] = row[1].next_up());
        };
        let found = fit(&rows, rerun, given.clone()).unwrap();
        let expected = lineal::fit("y ~ x + g", &table(&rows, 700), &options(given)).unwrap();
        let errors = [found, expected].map(|fit| fit.coefficients[1].std_error.unwrap_or(0.0));
        assert_close(errors[0], errors[1], 1e-9, "the standard error");
    }
}

#[test]
fn a_loaded_model_refuses_other_values() {
    let fitted = rows(0.0, 1.0);
    let other = Vec::from_iter(fitted.iter().map(|&[y, x, level]| [y, 2.0 * x, level]));
    let cases = [
        ("y ~ x + g", json!({})),
        ("y ~ x | g", json!({})),
        ("y ~ x", json!({"lasso": 0.1})),
        ("y ~ x", json!({"loss": "huber"})),
        ("y ~ x", json!({"quantile": 0.3})),
    ];
    for (formula, given) in cases {
        let fit = lineal::fit(formula, &table(&fitted, 700), &options(given)).unwrap();
        let loaded = Fit::from_json(fit.to_json().unwrap()).unwrap();
        let refusals = |data: &Table<'_>| {
            let effects = loaded.effects(data, &Default::default());
            [effects.err(), loaded.influence(data).err()]
                .map(|error| error.map(|error| error.problem.to_string()))
        };
        assert_eq!(refusals(&table(&fitted, 1111)), [None, None], "{formula}");
        for refusal in refusals(&table(&other, 700)) {
            assert!(refusal.is_some_and(|of| of.ends_with("their residuals differ")), "{formula}");
        }
    }
}
