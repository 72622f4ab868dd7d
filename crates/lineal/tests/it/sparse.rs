//! Running fits of a sparse table, against those of the same table with its zeros filled in.

use lineal::source::{SparseRows, SparseTable};
use lineal::{Options, Running, Table};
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
