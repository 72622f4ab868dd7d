//! The jackknife's quick paths against plain ones.

use lineal::{Fit, Options, Table};
use serde_json::json;

use crate::support::*;

/// Rows in no order, in clusters `g` and `h`, with a factor `f`. `lone` is 1 in part of one cluster.
fn table(rows: usize, clusters: usize, levels: usize) -> Table<'static> {
    let mut random = Random::new(9);
    let g: Vec<usize> = (0..rows).map(|_| random.below(clusters)).collect();
    let f: Vec<usize> = (0..rows).map(|_| random.below(levels)).collect();
    let shared = random.normals(2 * clusters);
    let mut column =
        |start: usize| g.iter().map(|&of| shared[start + of] + random.normal()).collect::<Vec<_>>();
    let (x, y) = (column(0), column(clusters));
    let mut table = Table::new()
        .numbers(
            "lone",
            x.iter().zip(&g).map(|(x, &of)| f64::from(of == 3) * x).collect::<Vec<_>>(),
        )
        .numbers("x", x)
        .numbers("y", y)
        .text("g", g.iter().map(|of| format!("g{of}")))
        .text("h", (0..rows).map(|row| format!("h{}", row % 40)))
        .text("f", f.iter().map(|of| format!("f{of:03}")));
    for level in 1..levels {
        table = table.numbers(
            &format!("d{level}"),
            f.iter().map(|&of| f64::from(of == level)).collect::<Vec<_>>(),
        );
    }
    table
}

fn fit(formula: &str, data: &Table<'_>, clusters: &[&str]) -> Fit {
    lineal::fit(formula, data, &options(json!({"cluster": clusters}))).unwrap()
}

fn slope(fit: &Fit) -> serde_json::Value {
    let x = fit.coefficient("x").unwrap();
    json!([x.std_error.unwrap(), x.df.unwrap()])
}

fn is_approximated(fit: &Fit) -> bool {
    fit.standard_errors.as_ref().unwrap().description.contains("approximated")
}

#[test]
fn levels_equal_their_indicators_as_numbers() {
    // Exact; exact with rows that wait; and approximated.
    for (rows, clusters, levels) in [(2_000, 30, 16), (70_000, 1_200, 16), (8_000, 2_000, 90)] {
        let data = table(rows, clusters, levels);
        for ways in [&["g"][..], &["g", "h"]] {
            let (factor, numbers) =
                (fit("y ~ x + lone + f", &data, ways), fit("y ~ . - h - f", &data, ways));
            assert_eq!(is_approximated(&factor), levels == 90);
            // The approximation's probes depend on the order of the columns.
            assert_contains(
                &slope(&factor),
                &slope(&numbers),
                if levels == 90 { 0.02 } else { 1e-9 },
                "x",
            );
            for found in [factor, numbers] {
                let withheld = found.coefficients.iter().filter(|each| each.std_error.is_none());
                assert_eq!(Vec::from_iter(withheld.map(|each| &each.term)), ["lone"]);
            }
        }
    }
}

#[test]
fn many_clusters_in_many_parts_give_the_closed_form_of_a_mean() {
    let (rows, clusters) = (300_000, 3_000);
    let y = Random::new(2).normals(rows);
    let mut means = vec![0.0; clusters];
    y.iter().enumerate().for_each(|(row, y)| means[row * 7 % clusters] += y / 100.0);
    let mean = means.iter().sum::<f64>() / 3e3;
    let variance = means.iter().map(|of| (of - mean).powi(2)).sum::<f64>() / 2_999.0 / 3e3;
    let data = Table::new()
        .numbers("y", y)
        .numbers("g", (0..rows).map(|row| (row * 7 % clusters) as f64).collect::<Vec<_>>());
    let [one, three] = [1, 3].map(|threads| {
        let given = Options { threads: Some(threads), ..options(json!({"cluster": ["g"]})) };
        json(&lineal::fit("y ~ 1", &data, &given).unwrap())
    });
    let expected = json!({"coefficients": [{"std_error": variance.sqrt(), "df": 2_999}]});
    assert_contains(&one, &expected, 1e-9, "the mean");
    assert_eq!(one, three);
}

#[test]
fn the_approximation_is_near_the_exact_method_and_errs_wide() {
    // In a balanced panel, a treatment's error is that of the means before it and after.
    let (mut random, times) = (Random::new(6), 400);
    let y = random.normals(30 * times);
    let means = y.chunks(times / 2).map(|half| half.iter().sum::<f64>() / 200.0).collect();
    let [long, short] = [(y, times), (means, 2)].map(|(y, times): (Vec<f64>, usize)| {
        let column = |value: &dyn Fn(usize) -> usize| {
            (0..30 * times).map(|row| value(row) as f64).collect::<Vec<_>>()
        };
        let data = Table::new()
            .numbers("y", y)
            .numbers("g", column(&|row| row / times))
            .numbers("t", column(&|row| row % times))
            .numbers("x", column(&|row| usize::from(row / times < 4 && row % times >= times / 2)));
        fit("y ~ x | g + t", &data, &["g"])
    });
    assert!(is_approximated(&long) && !is_approximated(&short));
    assert_contains(&slope(&long), &slope(&short), 0.06, "x");
    assert!(slope(&long)[0].as_f64() >= slope(&short)[0].as_f64());
}

#[test]
fn very_many_clusters_are_near_the_conventional_errors_but_for_a_lone_one() {
    let data = table(60_000, 12_000, 10);
    for formula in ["y ~ . - f - h - lone", "y ~ . - f - h", "y ~ . - f | g + h"] {
        let found = fit(formula, &data, &["g"]);
        let conventional =
            lineal::fit(formula, &data, &options(json!({"cluster": ["g"], "se": "cr1"})));
        let expected = conventional.unwrap().coefficient("x").unwrap().std_error.unwrap();
        assert_close(found.coefficient("x").unwrap().std_error.unwrap(), expected, 2e-3, formula);
        assert!(
            is_approximated(&found)
                && found.coefficient("lone").is_none_or(|of| of.std_error.is_none())
        );
    }
}

#[test]
fn a_column_that_is_far_from_zero_loses_no_digits() {
    let data = table(3_000, 25, 16);
    let [near, far] = ["y ~ x + f + f:I(x^2)", "y ~ x + f + f:I(x^2 + 1e6)"];
    assert_contains(&slope(&fit(far, &data, &["h"])), &slope(&fit(near, &data, &["h"])), 1e-7, "x");
}
