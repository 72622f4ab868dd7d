//! An absorbed factor's effects and slopes, made orthogonal within each level (Gram and Schmidt).
//!
//! The factor's own equations are then diagonal, as they are without slopes, and a slope on years
//! near 2000 is as well conditioned as any. The solver numbers the orthogonal effects set by set.

use crate::base::{Double, Entry, Sparse, irregular};
use crate::moments::LevelSums;

/// A multiplier does not vary in a level if the earlier ones leave less than this share of it.
const CONSTANT_SHARE: f64 = 1e-10;
/// The drift of a slope that a level does not determine, for a multiplier of its usual size.
const DRIFT: f64 = 100.0;

pub(super) struct Orthogonalized {
    /// How many sets the factor has, and so how many multipliers.
    pub size: usize,
    /// Of each level, in the scale of the sums.
    pub weights: Vec<f64>,
    /// What each multiplier was scaled by when it was summed, over what the constant was.
    units: Vec<f64>,
    /// By level, by orthogonal effect, by multiplier. Empty if there is no slope.
    triangles: Vec<Double>,
    /// Each slope that a level does not determine: the level, and a combination that is zero in it.
    pub undetermined: Vec<(usize, Vec<f64>)>,
}

impl Orthogonalized {
    /// For the absorbed factor at a position.
    pub fn new(found: &LevelSums, position: usize) -> Self {
        let design = &found.measured.design;
        let scales: Vec<f64> = design
            .absorbed
            .sets_of(position)
            .map(|(_, number)| design.shift(number).scale)
            .collect();
        let (size, levels) = (scales.len(), 0..found.levels(position).len());
        let mut own = Self {
            size,
            weights: levels
                .clone()
                .map(|level| found.inner(position, level * size, 0).value())
                .collect(),
            units: scales.iter().map(|scale| scale / scales[0]).collect(),
            triangles: Vec::new(),
            undetermined: Vec::new(),
        };
        for level in levels.filter(|_| size > 1) {
            own.add_level(level, |a, b| found.inner(position, level * size + a, b));
        }
        own
    }

    fn add_level(&mut self, level: usize, inner: impl Fn(usize, usize) -> Double) {
        let (size, start, weight) = (self.size, self.triangles.len(), inner(0, 0));
        let with = |row: &[Double], other: usize| -> Double {
            (0..size).map(|at| row[at] * inner(at, other)).sum()
        };
        for own in 0..size {
            let mut row: Vec<Double> = (0..size).map(|at| f64::from(at == own).into()).collect();
            for earlier in self.triangles[start..].chunks(size).filter(|_| weight.value() > 0.0) {
                let along = with(earlier, own) / weight;
                row.iter_mut().zip(earlier).for_each(|(entry, &of)| *entry = *entry - along * of);
            }
            let (left, whole) = (with(&row, own), inner(own, own).value());
            let varies = left.value() > CONSTANT_SHARE * CONSTANT_SHARE * whole;
            if !varies && own > 0 {
                let usual = if whole > 0.0 { (whole / weight.value()).sqrt() } else { 1.0 };
                let drift = DRIFT * irregular((level * size + own) as u64) / usual;
                self.undetermined.push((
                    level,
                    row.iter()
                        .zip(&self.units)
                        .map(|(of, unit)| of.value() * unit * drift)
                        .collect(),
                ));
            }
            let scale = if varies { (weight / left).sqrt() } else { Double::ZERO };
            self.triangles.extend(row.into_iter().map(|entry| entry * scale));
        }
    }

    /// What each multiplier has in one of a level's orthogonal effects.
    fn row(&self, level: usize, set: usize) -> &[Double] {
        match self.size {
            1 => &[Double::ONE],
            size => &self.triangles[(level * size + set) * size..][..size],
        }
    }

    /// The sum for an orthogonal effect, given those for its level's multipliers.
    pub fn sum(&self, effect: usize, plain: impl Fn(usize) -> Double) -> Double {
        if self.size == 1 {
            return plain(effect);
        }
        let (set, level) = (effect / self.weights.len(), effect % self.weights.len());
        self.row(level, set)
            .iter()
            .enumerate()
            .map(|(at, &by)| by * plain(level * self.size + at))
            .sum()
    }

    /// Links from this factor to another, as links between their orthogonal effects.
    pub fn links(&self, other: &Self, plain: Vec<Entry>) -> Vec<Entry> {
        if self.size * other.size == 1 {
            return plain;
        }
        let mut links = Sparse::default();
        for Entry { row, column, value } in Sparse::from(plain).into_exact_rows() {
            for (row, left) in self.effects_with(row) {
                links.add(other.effects_with(column).flat_map(|(column, right)| {
                    let Double(high, low) = left * right * value;
                    [high, low]
                        .into_iter()
                        .filter(|part| *part != 0.0)
                        .map(move |part| (row, column, part).into())
                }));
            }
        }
        links.into_additions()
    }

    /// The orthogonal effects that one multiplier of one level is in, each with its share.
    fn effects_with(&self, plain: u32) -> impl Iterator<Item = (u32, Double)> {
        let (level, at) = (plain as usize / self.size, plain as usize % self.size);
        (at..self.size)
            .map(move |set| ((set * self.weights.len() + level) as u32, self.row(level, set)[at]))
    }

    /// By level, the combination of the multipliers, as they are in the rows, that a set stands for.
    pub fn combinations(&self, set: usize) -> Vec<f64> {
        let rows =
            (0..self.weights.len()).flat_map(|level| self.row(level, set).iter().zip(&self.units));
        rows.map(|(entry, unit)| entry.value() * unit).collect()
    }

    /// From a table of orthogonal effects on `width` columns, a table for each of the multipliers.
    pub fn plain_tables(&self, orthogonal: Vec<f64>, width: usize) -> Vec<Vec<f64>> {
        if self.size == 1 {
            return vec![orthogonal];
        }
        let levels = self.weights.len();
        let entry = |multiplier: usize, at: usize| {
            let share = |set: usize| {
                self.row(at / width, set)[multiplier] * orthogonal[set * levels * width + at]
            };
            (multiplier..self.size).map(share).sum::<Double>().value() * self.units[multiplier]
        };
        (0..self.size)
            .map(|multiplier| (0..levels * width).map(|at| entry(multiplier, at)).collect())
            .collect()
    }
}
