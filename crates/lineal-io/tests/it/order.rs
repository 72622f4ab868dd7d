//! What is read does not depend on where the evidence stands, nor on how the file is cut.

use lineal::source::{Form, Request, until_settled};
use lineal::{Options, Source};
use lineal_io::ReadOptions;
use rand::prelude::*;
use rand_xoshiro::Xoshiro256PlusPlus as Random;

use crate::common::*;

/// Values that fill a column, and values that change how it must be read.
const COLUMNS: &[(&[&str], &[&str])] = &[
    (
        &["1", "25", "0", ""],
        &["2.5", "2,5", "1.125", "1,125", "5%", "?", "oops", "\"1.10\"", "1.234,5"],
    ),
    (&["1.125", "22.250"], &["2,5", "2.5", "1.234.567", "1,125", "N/A"]),
    (&["1,125", "22,250"], &["2,5", "2.5", "1,234,567", "."]),
    (&["1,5", "2,25"], &["1.125", "2.5", "null"]),
    (&["0", ""], &["$5", "5%", "7"]),
    (&["low", "high", "mid"], &["?", "N/A", "NA", "\"NA\"", "7", "#N/A", "true"]),
    (&["1", "2", "3"], &["V10", "V11", "E20", "E21"]),
    (
        &["2024-01-02", "2023-05-06"],
        &["01/02/2024", "13/02/2024", "02/13/2024", "2024-01-02 10:30", "Jan 2024"],
    ),
    (&["01/02/2024", "03/04/2023"], &["13/02/2024", "02/13/2024", "02.01.2024"]),
    (&["1/15/70", "1/15/80", "1/15/75"], &["1/15/65", "1/15/25", "1/15/35"]),
    (&["2024-01-02 10:30:00"], &["2024-01-02T10:30:00Z", "2024-01-02"]),
    (&["2001-02", "2002-03"], &["2001-05", "2012-13"]),
    (&["08:30", "9:15"], &["45:10", "12", "2:30 PM"]),
];

/// A column, with the rows of its rare values. One time in five they are the majority.
fn column(random: &mut Random, rows: usize, separator: char) -> Vec<String> {
    let (usual, rare) = COLUMNS.choose(random).unwrap();
    let kinds = random.random_range(0..=rare.len().min(4));
    let rare: Vec<&str> = rare.sample(random, kinds).copied().collect();
    let count = if random.random_bool(0.2) { rows - 270 } else { rare.len() };
    let cell = |row: usize| match rare.get(row % rare.len().max(1)).filter(|_| row >= rows - count)
    {
        Some(rare) => *rare,
        None => usual[row % usual.len()],
    };
    let quoted =
        |cell: &str| if cell.contains(separator) { format!("\"{cell}\"") } else { cell.to_owned() };
    (0..rows).map(cell).map(quoted).collect()
}

/// One column by the rows' ids with the notes, or the refusal without its example and line.
fn outcome(
    text: &str,
    options: &ReadOptions,
    column: usize,
) -> Result<(Vec<Vec<String>>, String), String> {
    let data = input(text, options).unwrap();
    let read = || {
        let is_text = data.field(column)?.kind == lineal::source::Kind::Text;
        let forms = [Form::Labels, Form::Numbers];
        let mut requests = vec![Request { column: 0, form: Form::Labels }];
        requests
            .extend(forms[..2 - usize::from(is_text)].iter().map(|&form| Request { column, form }));
        Ok(scan(&data, &requests, 2)?.0)
    };
    let columns = until_settled(|| data.revisions(), read).map_err(|error| {
        assert_eq!(error.column.as_ref(), Some(&data.columns()[column]), "{error}");
        let is_stray = error.problem.contains("among");
        if is_stray { "a stray value".to_owned() } else { error.help.as_ref().unwrap().to_string() }
    })?;
    let row = |row: usize| columns.iter().map(|(_, values)| values[row].clone()).collect();
    let mut rows: Vec<Vec<String>> = (0..columns[0].1.len()).map(row).collect();
    rows.sort();
    Ok((rows, notes(&data)))
}

#[test]
fn moving_rows_and_cutting_parts_gives_the_same_result_or_the_same_refusal() {
    let (mut random, mut refused) = (Random::seed_from_u64(13), 0);
    for _ in 0..400 {
        let (count, separator) =
            (random.random_range(600..700), *[',', ';', '\t'].choose(&mut random).unwrap());
        let [a, b] = [(); 2].map(|()| column(&mut random, count, separator));
        let cells = |row: usize| {
            [&row.to_string(), &a[row], &b[row]].map(String::as_str).join(&separator.to_string())
        };
        let mut rows: Vec<String> = (0..count).map(cells).collect();
        let text = |rows: &[String]| format!("id{separator}a{separator}b\n{}\n", rows.join("\n"));
        let last = outcome(&text(&rows), &ReadOptions::default(), 1);
        refused += usize::from(last.is_err());
        for shuffles in [false, true] {
            if shuffles {
                rows.shuffle(&mut random)
            } else {
                rows.reverse()
            }
            let moved = outcome(&text(&rows), &parts_of(random.random_range(20..9000)), 1);
            let shown =
                |of: &Result<(_, String), String>| of.clone().map(|(_, notes): (Vec<_>, _)| notes);
            assert!(
                moved == last,
                "{:?}, not {:?}, for {:?} beside {:?}",
                shown(&moved),
                shown(&last),
                &a[count - 5..],
                &b[count - 5..]
            );
        }
    }
    assert!((60..300).contains(&refused), "{refused}");
}

#[test]
fn every_analysis_starts_again_when_late_rows_change_a_column() {
    // `x` is in thousands, as only its last row shows, and `y` is twice `x`.
    let rows: String =
        (1..400).map(|row| format!("{row}.125\t{}\t{}\n", 2000 * row + 250, row % 2)).collect();
    let data = || input(format!("x\ty\tg\n{rows}2,5\t5\t0\n"), &parts_of(500)).unwrap();
    let is_two = |slope: Option<f64>| (slope.unwrap() - 2.0).abs() < 1e-9;
    assert!(is_two(lineal::fit("y ~ x", &data(), &Default::default()).unwrap().estimate("x")));
    let by = Options { by: Some("g".into()), cv: Some(3), ..Default::default() };
    assert!(
        lineal::fit_all("y ~ x", &data(), &by).unwrap().iter().all(|fit| is_two(fit.estimate("x")))
    );
    assert!(lineal::compare(&["y ~ x", "y ~ g"], &data(), &Default::default()).is_ok());
    let explored = lineal::explore(&data(), &Default::default()).unwrap();
    assert_eq!(
        explored.columns.iter().find(|column| column.name == "x").unwrap().max,
        Some(399_125.0)
    );
}
