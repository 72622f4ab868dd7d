//! Hard problems against exact rational arithmetic.

use lineal::Table;
use num_rational::BigRational as Exact;
use num_traits::{One, ToPrimitive, Zero};

use crate::support::{Random, assert_close};

/// The number that an `f64` stands for.
type Reading = fn(f64) -> Exact;

/// The estimates and their squared standard errors, for `y` on a constant and `columns`.
fn solve_exactly(columns: &[Vec<f64>], y: &[f64], read: Reading) -> Vec<(Exact, Exact)> {
    let exact = |values: &[f64]| values.iter().copied().map(read).collect::<Vec<_>>();
    let all: Vec<_> = [exact(&vec![1.0; y.len()])]
        .into_iter()
        .chain(columns.iter().map(|column| exact(column)))
        .chain([exact(y)])
        .collect();
    let dot = |a: &Vec<Exact>, b: &Vec<Exact>| {
        a.iter().zip(b).fold(Exact::zero(), |sum, (a, b)| sum + a * b)
    };
    let mut matrix: Vec<Vec<Exact>> =
        all.iter().map(|a| all.iter().map(|b| dot(a, b)).collect()).collect();
    // Sweeping each predictor leaves the inverse, the estimates and the residual sum of squares.
    let last = all.len() - 1;
    for pivot in 0..last {
        let divisor = std::mem::replace(&mut matrix[pivot][pivot], Exact::one());
        matrix[pivot].iter_mut().for_each(|entry| *entry /= &divisor);
        let pivot_row = matrix[pivot].clone();
        for (_, row) in matrix.iter_mut().enumerate().filter(|(index, _)| *index != pivot) {
            let multiple = std::mem::replace(&mut row[pivot], Exact::zero());
            row.iter_mut().zip(&pivot_row).for_each(|(entry, above)| *entry -= &multiple * above);
        }
    }
    let variance = &matrix[last][last] / Exact::from_integer((y.len() - last).into());
    (0..last)
        .map(|index| (matrix[index][last].clone(), &matrix[index][index] * &variance))
        .collect()
}

fn agrees_with_exact_arithmetic(columns: &[Vec<f64>], y: &[f64], tolerance: f64, what: &str) {
    agrees_when_read_as(|value| Exact::from_float(value).unwrap(), columns, y, tolerance, what);
}

fn agrees_when_read_as(read: Reading, columns: &[Vec<f64>], y: &[f64], tolerance: f64, what: &str) {
    let table = columns
        .iter()
        .enumerate()
        .fold(Table::new(), |table, (index, column)| table.numbers(&format!("x{index}"), column));
    let fit = lineal::fit("y ~ .", &table.numbers("y", y), &Default::default()).unwrap();
    for (coefficient, (estimate, variance)) in
        fit.coefficients.iter().zip(solve_exactly(columns, y, read))
    {
        let what = format!("{what}, {}", coefficient.term);
        assert_close(
            coefficient.estimate.expect(&what),
            estimate.to_f64().unwrap(),
            tolerance,
            &what,
        );
        let error = Exact::from_float(coefficient.std_error.unwrap()).unwrap();
        assert_close((&error * &error / variance).to_f64().unwrap(), 1.0, 2.0 * tolerance, &what);
    }
}

/// Three columns whose own parts are `independence` times their common part, and a response.
fn problem(random: &mut Random, independence: f64) -> (Vec<Vec<f64>>, Vec<f64>) {
    let rows = 12 + random.below(300);
    let common = random.normals(rows);
    let columns: Vec<Vec<f64>> = (0..3)
        .map(|_| common.iter().map(|common| common + independence * random.normal()).collect())
        .collect();
    let y = (0..rows)
        .map(|row| 3.0 + columns[0][row] - 2.0 * columns[2][row] + random.normal())
        .collect();
    (columns, y)
}

#[test]
fn ill_conditioned_problems() {
    let mut random = Random::new(1);
    // The moments' 1e-29 is magnified by the square of the condition number.
    for (independence, tolerance) in [(1.0, 1e-14), (1e-3, 1e-14), (1e-6, 1e-14), (1e-8, 1e-11)] {
        for _ in 0..4 {
            let (columns, y) = problem(&mut random, independence);
            agrees_with_exact_arithmetic(
                &columns,
                &y,
                tolerance,
                &format!("independence {independence}"),
            );
        }
    }
}

#[test]
fn many_columns_of_short_decimals_are_solved_as_written() {
    let mut random = Random::new(5);
    let common: Vec<usize> = (0..300).map(|_| random.below(4_000_000)).collect();
    let mut column =
        || common.iter().map(|common| (common + random.below(9)) as f64 / 1e3).collect();
    let (columns, y): (Vec<Vec<f64>>, Vec<f64>) = ((0..15).map(|_| column()).collect(), column());
    let read = |value: f64| Exact::new(((value * 1e3).round() as i64).into(), 1000.into());
    agrees_when_read_as(read, &columns, &y, 1e-14, "columns that differ in the last decimal");
}

#[test]
fn offset_problems() {
    let mut random = Random::new(2);
    for offset in [1e3, 1e6, 1.7e9, -1e12] {
        for moved in 0..4 {
            let (mut columns, mut y) = problem(&mut random, 1.0);
            columns.get_mut(moved).unwrap_or(&mut y).iter_mut().for_each(|value| *value += offset);
            agrees_with_exact_arithmetic(
                &columns,
                &y,
                1e-14,
                &format!("offset {offset} in column {moved}"),
            );
        }
    }
}

#[test]
fn badly_scaled_problems() {
    let mut random = Random::new(3);
    for scales in
        [[1e-15, 1.0, 1e15, 1.0], [1e200, 1e180, 1e150, 1e170], [1e-200, 1e-170, 1.0, 1e-180]]
    {
        let (mut columns, mut y) = problem(&mut random, 1e-3);
        for (column, scale) in columns.iter_mut().chain([&mut y]).zip(scales) {
            column.iter_mut().for_each(|value| *value *= scale);
        }
        agrees_with_exact_arithmetic(&columns, &y, 1e-14, &format!("scales {scales:?}"));
    }
}

#[test]
fn a_difference_of_timestamps_is_aliased() {
    let mut random = Random::new(4);
    let start: Vec<f64> = (0..50).map(|_| 1.7e9 + random.below(1 << 20) as f64 / 10.0).collect();
    let duration: Vec<f64> = (0..50).map(|_| random.below(1000) as f64 / 10.0).collect();
    let end: Vec<f64> =
        start.iter().zip(&duration).map(|(start, duration)| start + duration).collect();
    let table =
        Table::new().numbers("start", start).numbers("end", end).numbers("duration", duration);
    let fit =
        lineal::fit("y ~ .", &table.numbers("y", random.normals(50)), &Default::default()).unwrap();
    assert_eq!(fit.estimate("duration"), None);
    assert!(fit.notes[0].message.contains("duration = -start + end"), "{:?}", fit.notes);
}
