//! Small designs, each of which is clean or has one thing wrong that a verdict should name.

use lineal::check::Premise;
use lineal::{Check, Table, Verdict};
use serde_json::json;

use super::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Story {
    OnePredictor,
    FivePredictors,
    SkewedPredictor,
    Series,
    Panel,
    RandomIntercepts,
    /// Errors that are AR(1) with a correlation of 0.8, beside an unrelated predictor or a trend.
    Carryover,
    CarryoverOnTrend,
    /// One response is 1.5 √n deviations off, and at least 8.
    Typo,
    /// A tenth of the rows lie together, far from the others and off their line.
    MaskedGroup,
    Curve,
    Fan,
    /// A yearly wave in monthly rows, of the size of the noise.
    Season,
    /// A predictor and errors that both carry over within each unit of a panel.
    PersistentPanel,
    RandomSlopes,
    /// A clean factorial with two rows in each cell, and a clean panel of two periods.
    Replicated,
    TwoPeriods,
}

use Story::*;

impl Story {
    pub const CLEAN: [Self; 8] = [
        OnePredictor,
        FivePredictors,
        SkewedPredictor,
        Series,
        Panel,
        RandomIntercepts,
        Replicated,
        TwoPeriods,
    ];
    pub const BROKEN: [Self; 9] = [
        Carryover,
        CarryoverOnTrend,
        Typo,
        MaskedGroup,
        Curve,
        Fan,
        Season,
        PersistentPanel,
        RandomSlopes,
    ];

    /// The verdict that should name what is wrong.
    pub fn verdict(self, check: &Check) -> Verdict {
        let premise = match self {
            Typo | MaskedGroup => return check.outliers.verdict,
            Curve | Season => Premise::FunctionalForm,
            Fan => Premise::ConstantVariance,
            _ => Premise::Independence,
        };
        check.assumptions[premise as usize].verdict
    }

    pub fn check(self, rows: usize, seed: u64) -> Check {
        let random = &mut Random::new(seed ^ ((self as u64) << 32));
        let (mut x, mut e) = (random.normals(rows), random.normals(rows));
        let (size, groups) = (if rows < 100 { 5 } else { 10 }, random.normals(2 * rows));
        let others: Vec<Vec<f64>> = (0..4).map(|_| random.normals(rows)).collect();
        let mut y = Vec::new();
        for row in 0..rows {
            let starts = row == 0 || self == PersistentPanel && row % size == 0;
            let carried = |values: &[f64]| match starts {
                true => values[row] / 0.6,
                false => values[row] + 0.8 * values[row - 1],
            };
            match self {
                SkewedPredictor => x[row] = x[row].exp(),
                Carryover | CarryoverOnTrend => e[row] = carried(&e),
                PersistentPanel => (x[row], e[row]) = (carried(&x), carried(&e)),
                Typo if row == 7 => e[row] += (1.5 * (rows as f64).sqrt()).max(8.0),
                MaskedGroup if row % 10 == 3 => {
                    (x[row], e[row]) = (6.0 + 0.2 * x[row], 0.3 * e[row] - 15.0);
                }
                Curve => e[row] += 0.5 * x[row] * x[row],
                Fan => e[row] *= (0.5 * x[row]).exp(),
                Season => e[row] += 1.414 * (row as f64 * std::f64::consts::TAU / 12.0).sin(),
                RandomSlopes => e[row] += 0.7 * groups[rows + row / size] * x[row],
                _ => {}
            }
            let has_groups =
                matches!(self, Panel | PersistentPanel | RandomIntercepts | RandomSlopes);
            let mean = match self {
                CarryoverOnTrend => 0.1 * row as f64,
                Replicated => groups[row / 2 % 50],
                TwoPeriods => x[row] + groups[row / 2],
                _ => x[row],
            };
            y.push(10.0 + mean + e[row] + if has_groups { groups[row / size] } else { 0.0 });
        }
        let column = |value: &dyn Fn(usize) -> usize| -> Vec<f64> {
            (0..rows).map(|row| value(row) as f64).collect()
        };
        let table = Table::new().numbers("y", y).numbers("x", x).numbers("t", column(&|row| row));
        let table =
            table.numbers("id", column(&|row| row / size)).numbers("pair", column(&|row| row / 2));
        let table = table
            .numbers("p", column(&|row| row / 2 % 5))
            .numbers("q", column(&|row| row / 10 % 10));
        let table = ["a", "b", "c", "d"]
            .iter()
            .zip(others)
            .fold(table, |table, (name, values)| table.numbers(name, values));
        let formula = match self {
            FivePredictors => "y ~ x + a + b + c + d",
            CarryoverOnTrend => "y ~ t",
            Replicated => "y ~ C(p) * C(q)",
            TwoPeriods => "y ~ x | pair",
            Panel | PersistentPanel => "y ~ x | id",
            RandomIntercepts | RandomSlopes => "y ~ x + (1 | id)",
            _ => "y ~ x",
        };
        let has_time = matches!(self, Series | Carryover | CarryoverOnTrend | Season);
        let options =
            serde_json::from_value(json!({"time": has_time.then_some("t"), "threads": 1}));
        lineal::fit(formula, &table, &options.unwrap()).unwrap().check(&table).unwrap()
    }
}
