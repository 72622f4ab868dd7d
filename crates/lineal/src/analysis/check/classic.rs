//! RESET, Breusch-Pagan, Durbin-Watson, Jarque-Bera and lack of fit.

use serde::{Deserialize, Serialize};

use super::judge::Evidence;
use super::replicates::lack_of_fit;
use super::scan::{add_powers, shape};
use super::{Classic, Statistic};
use crate::base::{Distribution, add_all, dot, finite};
use crate::design::{Block, Design};

/// The products of each value with the one before. Runs of values merge in order.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Lag {
    pub squares: f64,
    pub products: f64,
    pub squared_products: f64,
    ends: Option<(f64, f64)>,
}

impl Lag {
    pub fn new(values: &[f64]) -> Self {
        Self {
            squares: dot(values, values, |a, b| a * b),
            products: dot(&values[1..], values, |a, b| a * b),
            squared_products: dot(&values[1..], values, |a, b| (a * b) * (a * b)),
            ends: Some((values[0], values[values.len() - 1])),
        }
    }

    pub fn of_one(value: f64) -> Self {
        Self { squares: value * value, ends: Some((value, value)), ..Self::default() }
    }

    pub fn merge(&mut self, later: Self) {
        let (Some((first, last)), Some((next, end))) = (self.ends, later.ends) else {
            return *self = if self.ends.is_some() { *self } else { later };
        };
        self.squares += later.squares;
        self.products += later.products + last * next;
        self.squared_products += later.squared_products + (last * next).powi(2);
        self.ends = Some((first, end));
    }

    pub fn correlation(&self) -> f64 {
        self.products / self.squares
    }

    pub fn durbin_watson(&self) -> f64 {
        let (first, last) = self.ends.unwrap_or_default();
        2.0 - (first * first + last * last + 2.0 * self.products) / self.squares
    }
}

/// Sums over the weighted residuals `e` and three further columns: the square and the cube of the
/// fitted values, and `e²` less its mean of about 1.
#[derive(Serialize, Deserialize)]
pub(super) struct ClassicSums {
    powers: [f64; 5],
    pub lag: Lag,
    /// Each further column against the model's columns, then against the three and `e`.
    products: [Vec<f64>; 4],
}

impl ClassicSums {
    pub fn new(width: usize) -> Self {
        let products = std::array::from_fn(|_| vec![0.0; width + 5]);
        Self { powers: [0.0; 5], lag: Lag::default(), products }
    }

    pub fn add(
        &mut self,
        design: &Design,
        block: &Block<'_>,
        origin: &[f64],
        [fitted, e, roots]: [&[f64]; 3],
    ) {
        add_powers(&mut self.powers, e);
        let column = |value: &dyn Fn(usize) -> f64| {
            (0..block.len()).map(|row| roots[row] * value(row)).collect::<Vec<_>>()
        };
        let (square, cube) =
            (column(&|row| fitted[row].powi(2)), column(&|row| fitted[row].powi(3)));
        let (noise, one) = (column(&|row| e[row] * e[row]), &roots[..block.len()]);
        let columns = [&square[..], &cube, &noise, one];
        for (products, values) in self.products.iter_mut().zip(columns) {
            let (with_model, with_others) = products.split_at_mut(origin.len());
            let weighted: Vec<f64> =
                values.iter().zip(roots).map(|(value, root)| value * root).collect();
            design.add_rows(block, origin, &weighted, with_model);
            for (total, other) in with_others.iter_mut().zip(columns.into_iter().chain([e])) {
                *total += dot(values, other, |a, b| a * b);
            }
        }
    }

    pub fn merge(&mut self, later: Self) {
        add_all(&mut self.powers, &later.powers);
        self.lag.merge(later.lag);
        self.products.iter_mut().zip(&later.products).for_each(|(own, more)| add_all(own, more));
    }
}

pub(super) fn statistics(evidence: &Evidence<'_>) -> Classic {
    let (scanned, df) = (evidence.scanned, evidence.fit.df_residual as f64);
    let ClassicSums { powers, lag, products } = &scanned.sums.classic;
    let (whitener, n) = (&scanned.whitener, scanned.n);
    let along = products.each_ref().map(|sums| whitener.times_columns(|column| sums[column]));
    let total = |a: usize, b: usize| products[a][whitener.origin.len() + b];
    let explained = |a: usize, b: usize| dot(&along[a], &along[b], |a, b| a * b);
    let test = |distribution: Distribution, value: f64| Statistic {
        statistic: finite(value),
        p_value: finite(distribution.upper_tail(value)),
    };

    // The square first, then what it leaves of the cube. With few distinct fitted values, nothing is left.
    let left = |a: usize, b: usize| total(a, b) - explained(a, b);
    let ratio = left(0, 1) / left(0, 0);
    let cube_left = left(1, 1) - ratio * left(0, 1);
    let gain =
        total(0, 4).powi(2) / left(0, 0) + (total(1, 4) - ratio * total(0, 4)).powi(2) / cube_left;
    let has_curves = left(0, 0) > 1e-10 * total(0, 0)
        && cube_left > 1e-10 * total(1, 1)
        && !evidence.measured.design.is_instrumented()
        && evidence.fit.standard_errors.is_some();
    let reset = if has_curves { gain / 2.0 / ((powers[2] - gain) / (df - 2.0)) } else { f64::NAN };

    let mean = total(2, 3) / total(3, 3);
    let about_mean = |sum: &dyn Fn(usize, usize) -> f64| {
        sum(2, 2) - 2.0 * mean * sum(2, 3) + mean * mean * sum(3, 3)
    };
    let slopes = whitener.rows.len() as f64 - 1.0;
    let breusch_pagan =
        if slopes > 0.0 { n * about_mean(&explained) / about_mean(&total) } else { f64::NAN };

    let (skewness, kurtosis) = shape(*powers);
    let statistic =
        scanned.ordered.as_ref().map_or(Some(lag.durbin_watson()), |of| of.durbin_watson);
    let statistic = statistic.and_then(finite).filter(|_| evidence.has_order);
    let jarque_bera = n / 6.0 * (skewness.powi(2) + (kurtosis - 3.0).powi(2) / 4.0);
    let design = &evidence.measured.design;
    let has_all_rows = scanned.points.len() as f64 == n
        && scanned.points.iter().all(|of| !of.coordinates.is_empty())
        && design.frame.weights.is_none();
    Classic {
        lack_of_fit: if has_all_rows {
            lack_of_fit(&scanned.points, df)
        } else {
            Statistic::default()
        },
        reset: test(Distribution::F(2.0, df - 2.0), reset),
        breusch_pagan: test(Distribution::ChiSquared(slopes), breusch_pagan),
        durbin_watson: Statistic { statistic, p_value: None },
        jarque_bera: test(Distribution::ChiSquared(2.0), jarque_bera),
    }
}
