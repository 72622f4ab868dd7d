//! Factors of hundreds of levels, which stay sparse, against the same columns spelled out as numbers.

use lineal::{Fit, Table};
use serde_json::{Value, json};

use crate::support::{Random, assert_close, options};
use crate::verdicts::column;

const ROWS: usize = 4_000;
const LEVELS: [usize; 2] = [230, 210];

struct Data {
    table: Table<'static>,
    /// The levels of `g` and `h`.
    codes: [Vec<usize>; 2],
    x: Vec<f64>,
    y: Vec<f64>,
}

/// With the indicators `g1`, `g2` and so on. `t` has gaps, and is not in order.
fn data() -> Data {
    let random = &mut Random::new(12);
    let codes = LEVELS.map(|levels| Vec::from_iter((0..ROWS).map(|_| random.below(levels))));
    let [g, h] = &codes;
    let (effects, x) = (random.normals(2 * LEVELS[0]), random.normals(ROWS));
    let mean = column(ROWS, |row| x[row] + effects[g[row]] + effects[LEVELS[0] + h[row]]);
    let y = column(ROWS, |row| mean[row] + random.normal());
    let mut table = Table::new()
        .numbers("x", x.clone())
        .numbers("far", column(ROWS, |_| 1e6 + random.normal()))
        .numbers("y", y.clone())
        .numbers("exact", column(ROWS, |row| (g[row] + 3 * h[row]) as f64))
        .numbers("count", column(ROWS, |row| (9.0 + mean[row] + random.normal()).round().max(0.0)))
        .numbers("trait", column(ROWS, |row| (h[row] % 7) as f64))
        .numbers("k", column(ROWS, |_| random.below(300) as f64))
        .numbers("t", column(ROWS, |row| (row * 7 % ROWS * 4 / 3) as f64));
    for ((name, codes), levels) in ["g", "h"].into_iter().zip(&codes).zip(LEVELS) {
        table = table.numbers(name, column(ROWS, |row| codes[row] as f64));
        for level in 1..levels {
            table = table.numbers(
                &format!("{name}{level}"),
                column(ROWS, |row| f64::from(codes[row] == level)),
            );
        }
    }
    Data { table, codes, x, y }
}

fn fit(formula: &str, data: &Data, given: &Value) -> Fit {
    lineal::fit(formula, &data.table, &options(given.clone())).unwrap()
}

fn spelled_out(formula: &str) -> String {
    let sum =
        |name, levels| Vec::from_iter((1..levels).map(|at| format!("{name}{at}"))).join(" + ");
    formula.replace("C(g)", &sum("g", LEVELS[0])).replace("C(h)", &sum("h", LEVELS[1]))
}

fn agree(formula: &str, given: Value, tolerance: f64) -> [Fit; 2] {
    let data = data();
    let [sparse, plain] = [formula, &spelled_out(formula)].map(|of| fit(of, &data, &given));
    assert_eq!(sparse.coefficients.len(), plain.coefficients.len());
    for (own, other) in sparse.coefficients.iter().zip(&plain.coefficients) {
        let what = format!("{formula} with {given}: {}", own.term);
        assert_eq!(own.std_error.is_some(), other.std_error.is_some(), "{what}");
        let Some(error) = other.std_error else { continue };
        assert_close(own.std_error.unwrap(), error, tolerance, &what);
        assert_close(own.df.unwrap_or(1.0), other.df.unwrap_or(1.0), 100.0 * tolerance, &what);
        let gap = own.estimate.unwrap() - other.estimate.unwrap();
        assert!(gap.abs() < tolerance * error, "{what}");
    }
    [sparse, plain]
}

#[test]
fn two_large_factors_keep_their_digits() {
    // A test asks for exact sums.
    let given = json!({"test": ["x = far"]});
    let [sparse, plain] = agree("y ~ C(h) + x + C(g) + far", given.clone(), 1e-11);
    assert_close(sparse.rmse.unwrap(), plain.rmse.unwrap(), 1e-15, "rmse");
    assert_close(sparse.estimate("far").unwrap(), plain.estimate("far").unwrap(), 1e-15, "far");
    agree("count ~ x + C(g) + C(h)", json!({"family": "poisson"}), 1e-8);
    let [aliased, _] = agree("y ~ x + far + C(g) + C(h) + trait", given, 1e-11);
    assert_eq!(aliased.estimate("trait"), None);
    assert_eq!(fit("exact ~ x + C(g) + C(h)", &data(), &json!({})).rmse, Some(0.0));
}

#[test]
fn leverages_of_sparse_rows_are_those_of_whole_ones() {
    agree("y ~ x + C(g) + C(h)", json!({"se": "hc3"}), 1e-9);
}

#[test]
fn sparse_scores_give_the_same_errors() {
    agree("y ~ x + far + C(g)", json!({"se": "hac", "time": "t"}), 1e-9);
    agree("y ~ x + C(g)", json!({"se": "hac", "time": "t", "lags": 3}), 1e-9);
    agree("y ~ x + C(g)", json!({"se": "cr1", "cluster": ["h", "k"]}), 1e-7);
}

#[test]
fn a_level_that_is_one_cluster_has_no_error_and_the_other_columns_do() {
    let data = data();
    for clusters in [json!(["g"]), json!(["g", "k"])] {
        let given = json!({"cluster": clusters});
        let [levels, absorbed] = ["y ~ x + C(g)", "y ~ x | g"].map(|of| fit(of, &data, &given));
        let known = levels.coefficients.iter().filter(|of| of.std_error.is_some());
        assert_eq!(Vec::from_iter(known.map(|of| &of.term)), ["x"]);
        let [own, other] =
            [levels, absorbed].map(|of| of.coefficient("x").unwrap().std_error.unwrap());
        // Both are approximated.
        assert_close(own, other, 0.03, "error");
    }
    // What is alone in a cluster need not be one level.
    let crossed = fit("y ~ x + C(g) + I(k == 5)", &data, &json!({"cluster": ["k"]}));
    let unknown = crossed.coefficients.iter().filter(|of| of.std_error.is_none());
    assert_eq!(Vec::from_iter(unknown.map(|of| of.term.contains("k == 5"))), [true]);
}

#[test]
fn a_fixed_factor_beside_random_effects_is_the_same_spelled_out() {
    agree("y ~ x + C(g) + (1 | h)", json!({}), 1e-6);
}

#[test]
fn a_factor_beside_absorbed_effects_is_the_same_as_with_both_written_out() {
    let data = data();
    let [absorbed, both] =
        ["y ~ x + C(g) | k", "y ~ x + C(g) + C(k)"].map(|of| fit(of, &data, &json!({})));
    for (own, other) in absorbed.coefficients.iter().zip(&both.coefficients[1..]) {
        assert_close(own.estimate.unwrap(), other.estimate.unwrap(), 1e-10, &own.term);
        assert_close(own.std_error.unwrap(), other.std_error.unwrap(), 1e-11, &own.term);
    }
}

#[test]
fn a_level_as_empty_as_the_reference_has_no_direction() {
    let y = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0];
    let g = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 3.0, 3.0, 3.0, 3.0];
    let table = Table::new()
        .numbers("y", y.to_vec())
        .numbers("g", g.to_vec())
        .numbers("x", column(14, |row| (row * row % 5) as f64));
    let fit = lineal::fit("y ~ x + C(g)", &table, &options(json!({"family": "binomial"}))).unwrap();
    let terms = &fit.generalized.as_ref().unwrap().separation.as_ref().unwrap().terms;
    let directions = Vec::from_iter(terms.iter().map(|of| of.direction.as_deref()));
    assert_eq!(directions, [Some("-infinity"), None, Some("+infinity"), Some("+infinity")]);
    assert!(fit.notes.iter().any(|note| note.message.contains("reference level")));
}

#[test]
fn a_lasso_on_sparse_products_meets_its_conditions() {
    let (data, penalty) = (data(), 1e-3);
    let found = fit("y ~ x + C(g) + C(h)", &data, &json!({"lasso": penalty}));
    let fitted = found.predict(&data.table, &Default::default()).unwrap().values;
    let indicators = data.codes.iter().zip(LEVELS).flat_map(|(codes, levels)| {
        (1..levels).map(move |level| column(ROWS, |row| f64::from(codes[row] == level)))
    });
    let mut zeros = 0;
    for (values, own) in
        [data.x.clone()].into_iter().chain(indicators).zip(&found.coefficients[1..])
    {
        let average = |of: &dyn Fn(usize) -> f64| (0..ROWS).map(of).sum::<f64>() / ROWS as f64;
        let mean = average(&|row| values[row]);
        let spread = average(&|row| (values[row] - mean).powi(2)).sqrt();
        let pull = average(&|row| values[row] * (data.y[row] - fitted[row])) / spread;
        match own.estimate.unwrap() {
            0.0 => zeros += usize::from(pull.abs() <= penalty),
            estimate => assert_close(pull, penalty.copysign(estimate), 1e-8, &own.term),
        }
    }
    let expected = found.coefficients.iter().filter(|of| of.estimate == Some(0.0)).count();
    assert!(zeros == expected && zeros > 0);
}

#[test]
fn many_levels_beside_effects_are_summed_as_their_columns_would_be() {
    for effects in ["| h", "| h + k", "+ (1 | h)", "+ (1 + x | h)"] {
        agree(&format!("y ~ x + C(g) {effects}"), json!({}), 1e-6);
    }
    agree("y ~ x + C(g) | h", json!({"weights": "t"}), 1e-11);
    agree("I(y + 1e9) ~ far + C(g) | h", json!({}), 1e-11);
    agree("y ~ x + C(g) | h + k", json!({"se": "hc1"}), 1e-10);
    agree("count ~ x + C(g) | trait", json!({"family": "poisson"}), 1e-8);
    // The effects determine some of these, which takes the other way.
    let [sparse, _] = agree("y ~ x + C(h) | trait", json!({}), 1e-10);
    assert_eq!(sparse.coefficients.iter().filter(|of| of.estimate.is_none()).count(), 6);
}
