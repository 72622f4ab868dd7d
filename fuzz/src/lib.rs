//! What the targets share.

use lineal::{Fit, Interval, Options, PredictOptions, Table};

/// A small table with numbers, categories and gaps.
pub fn table() -> Table<'static> {
    let column =
        |step: f64| (1..=12).map(|row| (f64::from(row) * step).sin() + 1.5).collect::<Vec<_>>();
    let mut gappy = column(2.9);
    gappy[3] = f64::NAN;
    Table::new()
        .numbers("x", column(0.7))
        .numbers("z", gappy)
        .text("g", ["a", "b", "c"].repeat(4))
        .text("h", ["u", "u", "v", "v"].repeat(3))
        .numbers("y", column(1.3))
}

/// The default options, on one thread.
pub fn options() -> Options {
    Options { threads: Some(1), ..Options::default() }
}

/// The bits of a fit's predictions for [`table`], if it makes any.
pub fn predictions(fit: &Fit) -> Option<Vec<u64>> {
    let with_interval =
        PredictOptions { interval: Some(Interval::Prediction), ..PredictOptions::default() };
    let _ = fit.predict(&table(), &with_interval);
    let values = fit.predict(&table(), &PredictOptions::default()).ok()?.values;
    Some(values.iter().map(|value| if value.is_nan() { 0 } else { value.to_bits() }).collect())
}
