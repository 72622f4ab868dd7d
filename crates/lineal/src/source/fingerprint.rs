//! A few averages of a reading's columns, which tell whether another reading gave the same values.
//!
//! They are compared with some slack, where a hash would be exact. Two runs of a query add up its
//! sums in different orders, so their last digits differ although the data is the same.

use serde::{Deserialize, Serialize};

use super::{Batch, Column, Labels, MISSING};
use crate::base::{all_finite, irregular, scramble_text, vectorized};

const LANES: usize = 8;
const RUN: usize = 512;
/// Each row's place in its run.
static PLACES: [f64; RUN] = {
    let (mut places, mut row) = ([0.0; RUN], 0);
    while row < RUN {
        places[row] = row as f64;
        row += 1;
    }
    places
};

/// No order or division of the rows changes it, except in [`Self::with_place`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    rows: f64,
    place: Sums,
    columns: Vec<Sums>,
}

/// A column's mean, and sums of products of the deviations from it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sums {
    gaps: u64,
    mean: f64,
    squares: f64,
    with_previous: f64,
    with_place: f64,
}

/// A number, and how far rounding could move it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Figure {
    value: f64,
    slack: f64,
}

impl Figure {
    /// Figures that have overflowed tell nothing, and do not differ.
    pub fn differs_from(self, other: Self) -> bool {
        (self.value - other.value).abs() > self.slack + other.slack
    }
}

impl Fingerprint {
    pub fn merge(&mut self, other: &Self) {
        self.include(other.rows, other.place, &other.columns);
    }

    fn include(&mut self, rows: f64, place: Sums, columns: &[Sums]) {
        if rows == 0.0 {
            return;
        }
        self.columns.resize(columns.len(), Sums::default());
        let share = rows / (self.rows + rows);
        let (weight, of_place, mut of_previous) =
            (self.rows * share, place.mean - self.place.mean, 0.0);
        for (total, more) in self.columns.iter_mut().zip(columns).chain([(&mut self.place, &place)])
        {
            let step = more.mean - total.mean;
            total.gaps += more.gaps;
            total.mean += step * share;
            total.squares += more.squares + weight * step * step;
            total.with_previous += more.with_previous + weight * step * of_previous;
            total.with_place += more.with_place + weight * step * of_place;
            of_previous = step;
        }
        self.rows += rows;
    }

    /// How many columns it knows of: none, if there were no rows.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// What a column holds: its gaps, its mean and its standard deviation.
    pub fn values(&self, column: usize) -> [Figure; 3] {
        let sums = &self.columns[column];
        let spread = self.spread(sums);
        [
            Figure { value: sums.gaps as f64, slack: 0.0 },
            Figure { value: sums.mean, ..spread },
            spread,
        ]
    }

    /// How its values are paired with those of the column before it.
    pub fn with_previous(&self, column: usize) -> Figure {
        let [previous, own] = [column - 1, column].map(|at| &self.columns[at]);
        self.covariance(own.with_previous, own, previous)
    }

    /// What order they came in.
    pub fn with_place(&self, column: usize) -> Figure {
        self.covariance(self.columns[column].with_place, &self.columns[column], &self.place)
    }

    fn spread(&self, sums: &Sums) -> Figure {
        let value = (sums.squares / self.rows).max(0.0).sqrt();
        // The last term is for values whose squares underflow.
        Figure { value, slack: 1e-10 * value + 1e-13 * sums.mean.abs() + 1e-150 }
    }

    fn covariance(&self, products: f64, a: &Sums, b: &Sums) -> Figure {
        let [a, b] = [a, b].map(|sums| self.spread(sums));
        let slack = a.slack * (b.value + b.slack) + b.slack * a.value;
        Figure { value: products / self.rows, slack }
    }
}

/// One thread's means of taking a [`Fingerprint`].
#[derive(Default)]
pub(crate) struct Fingerprinter {
    so_far: Fingerprint,
    /// For each column of labels, its dictionary's id and a number for each level.
    levels: Vec<(u64, Vec<f64>)>,
    numbers: Vec<f64>,
    deviations: [Vec<f64>; 2],
    run: Vec<Sums>,
}

impl Fingerprinter {
    /// That of the rows since this was last called.
    pub fn finish(&mut self) -> Fingerprint {
        std::mem::take(&mut self.so_far)
    }

    pub fn add(&mut self, batch: &Batch<'_>) {
        let Self { so_far, levels, numbers, deviations: [own, previous], run } = self;
        levels.resize(batch.columns.len(), Default::default());
        for start in (0..batch.rows).step_by(RUN) {
            let rows = start..batch.rows.min(start + RUN);
            let (count, mut previous_mean) = (rows.len() as f64, 0.0);
            let middle = (count - 1.0) / 2.0;
            // The padding is zeros, which add nothing.
            for buffer in [&mut *own, &mut *previous] {
                buffer.clear();
                buffer.resize(rows.len().next_multiple_of(LANES), 0.0);
            }
            run.clear();
            for (column, levels) in batch.columns.iter().zip(&mut *levels) {
                let (values, gaps) = match column {
                    Column::Numbers(values) if all_finite(&values[rows.clone()]) => {
                        (&values[rows.clone()], 0)
                    }
                    Column::Numbers(values) => {
                        filled(numbers, values[rows.clone()].iter().copied())
                    }
                    Column::Labels(labels) => {
                        let levels = numbered(labels, levels);
                        let number = |&code: &u32| match code {
                            MISSING => f64::NAN,
                            _ => levels[code as usize],
                        };
                        filled(numbers, labels.codes[rows.clone()].iter().map(number))
                    }
                };
                let [sum, squares, with_previous, with_place] = sums(values, own, previous);
                let mean = sum / count;
                run.push(Sums {
                    gaps,
                    mean: values[0] + mean,
                    squares: squares - sum * mean,
                    with_previous: with_previous - sum * previous_mean,
                    with_place: with_place - sum * middle,
                });
                previous_mean = mean;
                std::mem::swap(own, previous);
            }
            let first = 1e5 * f64::from(batch.first.part) + f64::from(batch.first.row);
            let (mean, squares) =
                (first + start as f64 + middle, count * (count * count - 1.0) / 12.0);
            so_far.include(count, Sums { mean, squares, ..Sums::default() }, run);
        }
    }
}

/// A number for each level that depends on its name alone.
fn numbered<'a>(labels: &Labels<'_>, (id, numbers): &'a mut (u64, Vec<f64>)) -> &'a [f64] {
    if std::mem::replace(id, labels.dictionary.id()) != labels.dictionary.id() {
        numbers.clear();
    }
    let levels = labels.dictionary.levels();
    let new = numbers.len() as u32..levels.len() as u32;
    numbers.extend(new.map(|code| irregular(scramble_text(0, levels.name(code)))));
    numbers
}

/// The values with zero for each that is not finite, and how many those are.
fn filled(buffer: &mut Vec<f64>, values: impl Iterator<Item = f64>) -> (&[f64], u64) {
    let mut gaps = 0;
    buffer.clear();
    buffer.extend(values.map(|value| {
        gaps += u64::from(!value.is_finite());
        if value.is_finite() { value } else { 0.0 }
    }));
    (buffer, gaps)
}

/// Measures the values from the first, and sums them times 1, themselves, `previous` and their places.
fn sums(values: &[f64], own: &mut [f64], previous: &[f64]) -> [f64; 4] {
    vectorized!({
        let first = values[0];
        own.iter_mut().zip(values).for_each(|(deviation, value)| *deviation = value - first);
        let mut sums = [[0.0; LANES]; 4];
        let others = previous.as_chunks::<LANES>().0.iter().zip(PLACES.as_chunks::<LANES>().0);
        for (own, (previous, places)) in own.as_chunks::<LANES>().0.iter().zip(others) {
            for (sums, other) in sums.iter_mut().zip([&[1.0; LANES], own, previous, places]) {
                for lane in 0..LANES {
                    sums[lane] += own[lane] * other[lane];
                }
            }
        }
        sums.map(|lanes| lanes.iter().sum())
    })
}
