//! Data with a factor and several predictors, in which one assumption may be broken.

use lineal::{Check, Table};
use serde_json::json;

use super::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Planted {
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
pub fn simulate(planted: Planted, rows: usize, predictors: usize, seed: u64) -> Check {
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
    lineal::fit(&*formula, &table, &serde_json::from_value(given).unwrap())
        .unwrap()
        .check(&table)
        .unwrap()
}
