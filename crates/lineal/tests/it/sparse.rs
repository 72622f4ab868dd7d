//! Running fits of a sparse table, against those of the same table with its zeros filled in.

use lineal::source::{SparseRows, SparseTable};
use lineal::{Options, Running, SparseRidge, Table};
use serde_json::{Value, json};

use crate::support::{Random, assert_contains, options};

const WIDTH: usize = 40;

#[derive(Default)]
struct Rows {
    starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
    /// The weights and two responses.
    dense: [Vec<f64>; 3],
}

fn names() -> Vec<String> {
    (0..WIDTH).map(|at| format!("x{at}")).chain(["w", "y", "z"].map(String::from)).collect()
}

impl Rows {
    /// One cell in `rarity` is filled, but none of the first column. Some rows are empty.
    fn new(rows: usize, rarity: usize, value: fn(&mut Random) -> f64, is_weighted: bool) -> Self {
        let (random, mut new) =
            (&mut Random::new(rows as u64), Self { starts: vec![0], ..Self::default() });
        for _ in 0..rows {
            for column in 1..WIDTH as u32 {
                if random.below(rarity) == 0 {
                    new.columns.push(column);
                    new.values.push(value(random));
                }
            }
            new.starts.push(new.values.len());
            let weight = if is_weighted { random.below(4) as f64 * 0.7 } else { 1.0 };
            for (column, value) in
                new.dense.iter_mut().zip([weight, random.normal(), random.normal() + 9.0])
            {
                column.push(value);
            }
        }
        new
    }

    fn sparse(&self) -> lineal::Result<SparseTable<'_>> {
        let matrix =
            SparseRows { starts: &self.starts, columns: &self.columns, values: &self.values };
        SparseTable::new(&names(), matrix, self.dense.iter().map(Vec::as_slice).collect())
    }

    fn filled(&self) -> Table<'static> {
        let mut columns = vec![vec![0.0; self.dense[0].len()]; WIDTH];
        for (row, [start, end]) in self.starts.array_windows().enumerate() {
            (*start..*end).for_each(|at| columns[self.columns[at] as usize][row] = self.values[at]);
        }
        let all = names().into_iter().zip(columns.into_iter().chain(self.dense.clone()));
        all.fold(Table::new(), |table, (name, values)| table.numbers(&name, values))
    }
}

fn summaries(running: &Running, options: &Options) -> Value {
    running.fit_all(options).unwrap().iter().map(|fit| json!(fit.summary())).collect()
}

#[test]
fn sparse_sums_give_the_fits_of_dense_ones() {
    let values: [fn(&mut Random) -> f64; 5] = [
        |_| 1.0,
        |random| random.below(2_000) as f64 - 1_000.0,
        |random| random.normal(),
        |random| (random.normal() * 1e9).round(),
        |random| random.normal() * 1e-170,
    ];
    for (value, rarity) in values.into_iter().flat_map(|value| [(value, 12), (value, 2)]) {
        for (is_weighted, intercept) in [(false, true), (true, true), (true, false)] {
            let [first, more] = [700, 300].map(|rows| Rows::new(rows, rarity, value, is_weighted));
            let given = options(json!({"weights": "w"}));
            let mut sparse =
                Running::of_responses(&first.sparse().unwrap(), 2, intercept, &given).unwrap();
            let mut dense = Running::of_responses(&first.filled(), 2, intercept, &given).unwrap();
            assert_contains(
                &summaries(&sparse, &given),
                &summaries(&dense, &given),
                1e-12,
                "first",
            );
            sparse.add(&more.sparse().unwrap(), &given).unwrap();
            dense.add(&more.filled(), &given).unwrap();
            assert_contains(&summaries(&sparse, &given), &summaries(&dense, &given), 1e-12, "more");
        }
    }
}

/// Four factors of 150 levels, which are uneven if `skew` is over 1.
fn factors(rows: usize, skew: usize, value: fn(&mut Random) -> f64) -> Rows {
    let (random, mut new) = (&mut Random::new(3), Rows { starts: vec![0], ..Rows::default() });
    let effects = random.normals(600);
    for row in 0..rows {
        let mut response = 50.0 + random.normal();
        for factor in 0..4 {
            let column = 150 * factor + (0..skew).map(|_| random.below(150)).min().unwrap();
            new.columns.push(column as u32);
            new.values.push(value(random));
            response += effects[column];
        }
        new.starts.push(new.values.len());
        new.dense[0].push([1.0, 4.0, 0.0, 0.25][row % 4]);
        new.dense[1].push(response);
    }
    new
}

#[test]
fn conjugate_gradients_equal_the_ridge_on_exact_sums() {
    let values: [fn(&mut Random) -> f64; 2] = [|_| 1.0, |random| random.normal()];
    let names = Vec::from_iter((0..602).map(|at| format!("x{at}")));
    for (rows, skew, penalty) in [(90_000, 1, 30.0), (9_000, 2, 10.0), (300, 1, 2.0)] {
        for (value, intercept) in values.into_iter().flat_map(|of| [(of, true), (of, false)]) {
            let Rows { starts, columns, values, dense: [weights, response, _] } =
                &factors(rows, skew, value);
            let matrix = SparseRows { starts, columns, values };
            let ridge = SparseRidge { matrix, width: 600, response, weights, intercept };
            let found = ridge.solve(penalty, 1);
            assert_eq!(ridge.solve(penalty, 3), found);
            let Some(found) = found else {
                assert!(rows == 90_000 && !intercept, "{rows} rows were declined");
                continue;
            };
            let table = SparseTable::new(&names, matrix, vec![weights, response]).unwrap();
            let given =
                options(json!({"weights": "x600", "ridge": penalty / weights.iter().sum::<f64>()}));
            let exact = Running::new(&table, intercept, &given).unwrap().coefficients(&given);
            let exact = &exact.unwrap().estimates[0];
            let errors = found.iter().zip(exact).map(|(a, b)| (a - b).powi(2));
            let size: f64 = exact[intercept.into()..].iter().map(|of| of * of).sum();
            assert!(errors.sum::<f64>() <= 1e-22 * size, "{rows} rows, intercept {intercept}");
        }
    }
}

#[test]
fn conjugate_gradients_decline_what_they_cannot_solve() {
    let Rows { starts, columns, values, dense: [weights, response, _] } = &factors(4, 1, |_| 1.0);
    let matrix = SparseRows { starts, columns, values };
    let ridge = SparseRidge { matrix, width: 600, response, weights, intercept: true };
    let flat = SparseRidge { response: &[2.0; 4], weights: &[1.0; 4], ..ridge }.solve(1.0, 1);
    assert_eq!(flat, Some([&[2.0][..], &[0.0; 600]].concat()));
    assert!(ridge.solve(1.0, 1).is_some());
    assert_eq!([0.0, 1e-9, f64::NAN].map(|penalty| ridge.solve(penalty, 1)), [None, None, None]);
    let spoiled = [
        SparseRidge { width: 450, ..ridge },
        SparseRidge { weights: &[1.0, -1.0, 1.0, 1.0], ..ridge },
        SparseRidge { weights: &[0.0; 4], ..ridge },
        SparseRidge { weights: &[1.0; 3], ..ridge },
        SparseRidge { response: &[1.0, f64::NAN, 1.0, 1.0], ..ridge },
        SparseRidge { matrix: SparseRows { starts: &[], ..matrix }, ..ridge },
        SparseRidge { matrix: SparseRows { values: &[1e200; 16], ..matrix }, ..ridge },
    ];
    assert!(spoiled.iter().all(|ridge| ridge.solve(1.0, 1).is_none()));
}

#[test]
fn threads_change_no_bit_of_sparse_sums() {
    let rows = Rows::new(40_000, 6, |random| random.normal(), true);
    let sums = |threads: usize| {
        let given = options(json!({"weights": "w", "threads": threads}));
        json!(Running::of_responses(&rows.sparse().unwrap(), 2, true, &given).unwrap()).to_string()
    };
    assert!(sums(1) == sums(4));
}

#[test]
fn bad_sparse_rows_are_refused() {
    let error = |spoil: fn(&mut Rows)| {
        let (mut rows, given) =
            (Rows::new(100, 8, |_| 1.0, false), options(json!({"weights": "w"})));
        spoil(&mut rows);
        rows.sparse()
            .and_then(|table| Running::new(&table, true, &given))
            .err()
            .unwrap()
            .to_string()
    };
    assert!(error(|rows| rows.columns.fill(3)).contains("not well formed"));
    assert!(error(|rows| *rows.columns.last_mut().unwrap() = 40).contains("not well formed"));
    assert!(error(|rows| rows.starts[5] = 1_000_000).contains("not well formed"));
    assert!(error(|rows| rows.starts.clear()).contains("not well formed"));
    assert!(error(|rows| _ = rows.dense[1].pop()).contains("a value for each row"));
    assert!(error(|rows| rows.dense[0][4] = -1.0).contains("weights must be zero or more"));
    assert!(error(|rows| rows.dense[0].fill(0.0)).contains("a weight above zero"));
    assert!(error(|rows| rows.values[9] = f64::INFINITY).contains("is infinite"));
}
