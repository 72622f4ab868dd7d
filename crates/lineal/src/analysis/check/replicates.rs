//! The test for lack of fit: rows with the same predictors show the noise whatever the true form is.

use foldhash::HashMap;

use super::Statistic;
use super::suspects::Point;
use crate::base::{Distribution, finite};

/// Coordinates are at most 1, and equal rows may round apart.
fn place(point: &Point) -> Vec<i64> {
    point.coordinates.iter().map(|of| (of * 1e10).round() as i64).collect()
}

/// The residuals of each distinct row.
fn cells(points: &[Point]) -> HashMap<Vec<i64>, Vec<f64>> {
    let mut cells: HashMap<_, Vec<f64>> = HashMap::default();
    points.iter().for_each(|point| cells.entry(place(point)).or_default().push(point.residual));
    cells
}

/// Whether some rows, three or more, are all those of one distinct row in a planned experiment.
pub(super) fn is_one_cell<'a>(some: impl Iterator<Item = &'a Point>, points: &[Point]) -> bool {
    let places = Vec::from_iter(some.map(place));
    places.len() >= 3
        && places.iter().all(|of| *of == places[0])
        && cells(points).get(&places[0]).is_some_and(|cell| cell.len() == places.len())
        && are_planned(points)
}

/// Whether rows repeat by design. Those that tie by chance are often alike in other ways too.
pub(super) fn are_planned(points: &[Point]) -> bool {
    let cells = cells(points);
    let repeated: usize = cells.values().map(Vec::len).filter(|&rows| rows > 1).sum();
    3 * cells.len() <= points.len() || points.len() < 50 && 4 * repeated >= 3 * points.len()
}

/// The F test of the model against one mean for each distinct row, from all the rows of a fit.
pub(super) fn lack_of_fit(points: &[Point], df: f64) -> Statistic {
    let cells = cells(points);
    let spread = |residuals: &Vec<f64>| {
        let mean = residuals.iter().sum::<f64>() / residuals.len() as f64;
        residuals.iter().map(|residual| (residual - mean).powi(2)).sum::<f64>()
    };
    // The map's order must not reach the last digit.
    let mut spreads = Vec::from_iter(cells.values().map(spread));
    spreads.sort_by(f64::total_cmp);
    let (pure, pure_df) = (spreads.iter().sum::<f64>(), (points.len() - cells.len()) as f64);
    let lack = points.iter().map(|of| of.residual * of.residual).sum::<f64>() - pure;
    // Rows that are only copies of each other show no noise.
    let is_testable = pure_df >= 3.0 && df > pure_df && pure > 1e-12 * lack;
    let statistic = finite(lack / (df - pure_df) / (pure / pure_df)).filter(|_| is_testable);
    let p_value = statistic.map(|of| Distribution::F(df - pure_df, pure_df).upper_tail(of));
    Statistic { statistic, p_value }
}
