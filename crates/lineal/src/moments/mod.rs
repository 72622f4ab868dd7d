//! The cross-products of a design's columns, to about 30 digits.
//!
//! They are all that a linear model needs from its rows, and they add.

mod basis;
mod blocked;
mod by_group;
mod census;
mod cholesky;
mod level_sums;
mod measure;
mod null_space;
mod root;
mod rounding;
mod sparse;
mod sums;

pub(crate) use basis::{Alias, Basis, Regression};
pub(crate) use by_group::{ByGroupPass, GroupMoments, Scratch, check_groups, measure_by_group};
pub(crate) use census::{MOST_COUNTED, SizesPass, has_more_levels};
pub(crate) use level_sums::{Grouping, LevelSums};
pub(crate) use measure::{Measured, MomentsPass, RowSums, Summed, no_rows, r_squared, safe_shifts};
pub(crate) use null_space::{NullSpaceProbe, part_along};
pub(crate) use root::{Root, Whitening};
pub(crate) use rounding::{Solver, WORST_ERROR, may_round};
pub(crate) use sums::{Plan, Sums};

use crate::base::{Double, Doubles, Gram, Shared, Shift, Span};
use crate::design::{CONSTANT, Column, Design, LinearCombination};

/// `Σ w z[a] z[b]` for every pair of columns, where `z` is a column after its [`Shift`].
///
/// The rows of the triangle are stored with the blocks of a large factor first. Different blocks
/// share no rows of data, so such a factor costs a few numbers per level, here and when solving.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    /// How many rows.
    pub n: u64,
    pub shifts: Vec<Shift>,
    /// For each column without a level, its range if that was measured.
    spans: Vec<Option<Span>>,
    is_dense: Vec<bool>,
    /// Whether each column is of a level, even if it is spelled out as a number.
    is_level: Vec<bool>,
    /// The columns of levels that a formula names as references, in order.
    pub references: Vec<usize>,
    /// For each column that is what is left of a larger one, the size that its error is part of.
    pub whole_sizes: Vec<f64>,
    /// Each column's place among the stored rows.
    places: Vec<usize>,
    /// How many of those rows belong to blocks.
    blocked: usize,
    /// How many come before any responses that are apart. Such a response's row has that many
    /// entries and its square, and lines cannot be measured until one response is picked.
    shared: usize,
    rows: Vec<Shared<Row>>,
    /// For each column, the shifted length that its rounding is a share of. Empty for exact sums.
    rounded_lengths: Vec<f64>,
    /// How many threads may work on them, and on any moments made from them.
    pub threads: usize,
}

/// A row of the triangle from `start` to the diagonal. Earlier entries are zero.
#[derive(Clone, Debug)]
struct Row {
    start: usize,
    entries: Doubles,
}

impl Moments {
    fn zeros(design: &Design, n: u64) -> Self {
        let columns = &design.columns;
        let mut order: Vec<usize> = (0..columns.len()).collect();
        order.sort_by_key(|&column| columns[column].block.unwrap_or(u32::MAX));
        let (mut places, mut rows) = (vec![0; order.len()], Vec::<Shared<Row>>::new());
        let shared = match design.responses_apart() {
            0 => usize::MAX,
            apart => columns.len() - apart,
        };
        for (place, &column) in order.iter().enumerate() {
            places[column] = place;
            let start = match columns[column].block {
                None => 0,
                block if place > 0 && block == columns[order[place - 1]].block => {
                    rows[place - 1].start
                }
                Some(_) => place,
            };
            rows.push(Row { start, entries: Doubles::zeros(place.min(shared) + 1 - start) }.into());
        }
        let is_level = |column: &Column| {
            design.terms[column.term].parts.iter().any(|part| part.coding.factor().is_some())
        };
        let shift = |column: &Column| sums::shift_of(design, column.number, column.is_dense);
        Self {
            n,
            shifts: columns.iter().map(shift).collect(),
            spans: vec![None; columns.len()],
            is_dense: columns.iter().map(|column| column.is_dense).collect(),
            is_level: columns.iter().map(is_level).collect(),
            references: (0..columns.len()).filter(|&at| columns[at].is_reference).collect(),
            whole_sizes: Vec::new(),
            places,
            blocked: columns.iter().filter(|column| column.block.is_some()).count(),
            shared,
            rows,
            rounded_lengths: Vec::new(),
            threads: 1,
        }
    }

    /// Those of so many rows, from the sum for each column and each that is no later.
    pub fn from_fn(design: &Design, n: u64, sum: impl Fn(usize, usize) -> Double) -> Self {
        let mut moments = Self::zeros(design, n);
        (0..design.columns.len()).for_each(|a| (0..=a).for_each(|b| moments.set(a, b, sum(a, b))));
        moments
    }

    /// The moments of columns that belong to no design. The first must be the constant.
    pub fn of_gram(gram: &Gram, n: u64) -> Self {
        let size = gram.size();
        let row = |a| Row { start: 0, entries: gram.row(a) }.into();
        Self {
            n,
            shifts: vec![Shift::NONE; size],
            spans: vec![None; size],
            is_dense: vec![true; size],
            is_level: vec![false; size],
            references: Vec::new(),
            whole_sizes: Vec::new(),
            places: (0..size).collect(),
            blocked: 0,
            shared: if gram.shared() < size { gram.shared() } else { usize::MAX },
            rows: (0..size).map(row).collect(),
            rounded_lengths: (0..size).map_while(|column| gram.rounded_length(column)).collect(),
            threads: 1,
        }
    }

    pub fn on_threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// The moments of some of the columns, renumbered. Those left out must be in no block.
    pub fn only(&self, columns: &[usize]) -> Self {
        let mut order = columns.to_vec();
        order.sort_by_key(|&column| self.places[column].min(self.blocked));
        let mut places = vec![0; self.places.len()];
        order.iter().enumerate().for_each(|(place, &column)| places[column] = place);
        // Rows that keep their places are shared.
        let kept = (0..order.len().min(self.shared))
            .take_while(|&at| self.places[order[at]] == at)
            .count();
        let row = |(place, &a): (usize, &usize)| {
            if place < kept {
                return self.rows[place].clone();
            }
            let start = self.block_start(a).unwrap_or(0);
            let entries = order[start..=place].iter().map(|&b| self.get(a, b)).collect();
            Row { start, entries }.into()
        };
        self.selected(
            columns,
            &|column| places[column],
            order.iter().enumerate().map(row).collect(),
        )
    }

    /// The moments of the columns before `first`, whose rows are not copied, and of one later.
    pub fn before_and(&self, first: usize, later: usize) -> Self {
        let entries = self.rows[later].entries.slice(0..first).with(self.get(later, later));
        let rows = self.rows[..first].iter().cloned().chain([Row { start: 0, entries }.into()]);
        let columns = Vec::from_iter((0..first).chain([later]));
        self.selected(&columns, &|column| self.places[column].min(first), rows.collect())
    }

    fn selected(
        &self,
        columns: &[usize],
        place: &dyn Fn(usize) -> usize,
        rows: Vec<Shared<Row>>,
    ) -> Self {
        let pick = |all: &[f64]| columns.iter().flat_map(|&of| all.get(of)).copied().collect();
        Self {
            shifts: columns.iter().map(|&column| self.shifts[column]).collect(),
            spans: columns.iter().map(|&column| self.spans[column]).collect(),
            is_dense: columns.iter().map(|&column| self.is_dense[column]).collect(),
            is_level: columns.iter().map(|&column| self.is_level[column]).collect(),
            references: (0..columns.len())
                .filter(|&at| self.references.contains(&columns[at]))
                .collect(),
            places: columns.iter().map(|&column| place(column)).collect(),
            whole_sizes: pick(&self.whole_sizes),
            rounded_lengths: pick(&self.rounded_lengths),
            shared: usize::MAX,
            rows,
            ..*self
        }
    }

    /// The row of an entry and its position there, if it is stored.
    #[inline(always)]
    fn find(&self, a: usize, b: usize) -> Option<(usize, usize)> {
        let (a, b) = (self.places[a], self.places[b]);
        let (row, earlier) = (a.max(b), a.min(b));
        let index = earlier.min(self.shared).checked_sub(self.rows[row].start)?;
        (earlier < self.shared || a == b).then_some((row, index))
    }

    /// The cross-product of two shifted columns.
    pub fn get(&self, a: usize, b: usize) -> Double {
        self.find(a, b).map_or(Double::ZERO, |(row, index)| self.rows[row].entries.get(index))
    }

    /// Sets an entry, unless its columns are in different blocks, where it is always zero.
    pub fn set(&mut self, a: usize, b: usize, value: Double) {
        if let Some((row, index)) = self.find(a, b) {
            self.rows[row].entries.set(index, value);
        }
    }

    /// Hands `take` the positions of every two of some predictors, once, with their cross-product
    /// as [`Self::centered`] has it. It is many times faster than asking for each.
    pub fn each_centered(&self, columns: &[usize], mut take: impl FnMut(usize, usize, f64)) {
        let mut placed = Vec::from_iter(columns.iter().map(|&of| self.places[of]).zip(0..));
        placed.sort_unstable();
        let mut sums = Doubles::zeros(placed.last().map_or(0, |last| last.0 + 1));
        placed.iter().for_each(|&(place, at)| sums.set(place, self.get(columns[at], CONSTANT)));
        for (index, &(place, a)) in placed.iter().enumerate() {
            let (row, mut centered) = (&self.rows[place], Doubles::zeros(place + 1));
            centered.add_multiple(row.start, Double::ONE, &row.entries);
            centered.add_multiple(0, -sums.get(place) / self.get(CONSTANT, CONSTANT), &sums);
            placed[..=index].iter().for_each(|&(other, b)| take(a, b, centered.get(other).0));
        }
    }

    /// Where a column comes in the order that keeps a factorisation sparse.
    pub fn place(&self, column: usize) -> usize {
        self.places[column]
    }

    /// The first place of a column's block, or `None` if it is in none.
    pub fn block_start(&self, column: usize) -> Option<usize> {
        (self.places[column] < self.blocked).then(|| self.rows[self.places[column]].start)
    }

    /// How many cross-products are stored.
    pub fn entries(&self) -> usize {
        self.rows.iter().map(|row| row.entries.len()).sum()
    }

    /// The sum of the weights: `n` if there are none.
    pub fn weight(&self) -> f64 {
        self.length(CONSTANT).powi(2)
    }

    /// Its root, to all digits.
    pub fn root_weight(&self) -> Double {
        self.get(CONSTANT, CONSTANT).sqrt() * self.shifts[CONSTANT].scale.recip()
    }

    /// The weighted mean of a column.
    pub fn mean(&self, column: usize) -> f64 {
        let Shift { origin, scale } = self.shifts[column];
        let shifted = self.get(column, CONSTANT) / self.get(CONSTANT, CONSTANT);
        (shifted * (self.shifts[CONSTANT].scale / scale) + origin).value()
    }

    /// The cross-product of two shifted columns about their means.
    pub fn centered(&self, a: usize, b: usize) -> Double {
        self.get(a, b)
            - self.get(a, CONSTANT) / self.get(CONSTANT, CONSTANT) * self.get(b, CONSTANT)
    }

    /// The root of a column's weighted sum of squares about its mean.
    pub fn centered_length(&self, column: usize) -> Double {
        self.centered(column, column).sqrt() * self.shifts[column].scale.recip()
    }

    /// The same, but exactly zero for a constant column.
    pub fn variation(&self, column: usize) -> Double {
        if self.is_constant(column) { Double::ZERO } else { self.centered_length(column) }
    }

    /// The root of a column's weighted sum of squares about zero.
    pub fn length(&self, column: usize) -> f64 {
        let Shift { origin, scale } = self.shifts[column];
        match origin {
            0.0 => self.get(column, column).value().sqrt() / scale,
            _ => self
                .centered_length(column)
                .value()
                .hypot(self.mean(column) * self.length(CONSTANT)),
        }
    }

    /// The length against which a column's rounding is judged.
    pub fn size(&self, column: usize) -> f64 {
        self.whole_sizes.get(column).copied().unwrap_or_else(|| self.length(column))
    }

    /// Makes the columns that were appended as uncertain as these, from which they came.
    pub fn sized_like(mut self, columns: &[usize]) -> Self {
        for &column in columns {
            self.whole_sizes.extend(self.whole_sizes.get(column).copied());
        }
        self
    }

    /// The weighted standard deviation of a column, with the sum of the weights as divisor.
    pub fn spread(&self, column: usize) -> f64 {
        self.centered_length(column).value() / self.length(CONSTANT)
    }

    /// The weighted correlation of two columns that vary.
    pub fn correlation(&self, a: usize, b: usize) -> f64 {
        (self.centered(a, b) / self.centered(a, a).sqrt() / self.centered(b, b).sqrt()).value()
    }

    /// Whether a column has one value in every row.
    pub fn is_constant(&self, column: usize) -> bool {
        match self.spans[column] {
            Some(span) => span.min == span.max,
            None => {
                self.centered(column, column).value() <= 1e-26 * self.get(column, column).value()
            }
        }
    }

    /// Whether it varies by no more than rounding, so that a basis with the constant would alias it.
    pub fn is_constant_but_for_rounding(&self, column: usize) -> bool {
        self.variation(column).value() <= 2.0 * basis::ALIASED * self.size(column)
    }

    /// The origin for a [`LinearCombination`] that has an intercept, over the first `columns`.
    pub fn center(&self, columns: usize) -> Vec<f64> {
        let is_moved = |column: usize| column != CONSTANT && self.is_dense[column];
        (0..columns).map(|column| if is_moved(column) { self.mean(column) } else { 0.0 }).collect()
    }

    /// A line as weights on the shifted columns, by place, and the safe scale that they include.
    fn weights_of(&self, line: &LinearCombination) -> (Doubles, f64) {
        let columns = || (0..line.slopes.len()).filter(|&column| line.slopes[column] != 0.0);
        let moved = |column: usize| {
            Double::sum(self.shifts[column].origin, -line.origin[column]) * line.slopes[column]
        };
        let constant = columns().map(moved).sum::<Double>() + line.slopes[CONSTANT];
        let largest = columns()
            .map(|column| (line.slopes[column] * self.length(column)).abs())
            .fold(0.0, f64::max);
        let unit = Shift::scale_for(largest);
        let mut weights = Doubles::zeros(self.rows.len());
        for column in columns().chain([CONSTANT]) {
            let slope = if column == CONSTANT { constant } else { line.slopes[column].into() };
            weights.set(self.places[column], slope * (unit / self.shifts[column].scale));
        }
        (weights, unit)
    }

    /// The product of the first stored rows and a vector, both by place.
    fn times(&self, weights: &Doubles) -> Doubles {
        let mut entries = Doubles::zeros(weights.len());
        for (place, row) in self.rows[..weights.len()].iter().enumerate() {
            entries.add_multiple(row.start, weights.get(place), &row.entries);
            entries.accumulate(place, row.entries.dot(0, weights, row.start, place - row.start));
        }
        entries
    }

    /// The moments with the values of some lines appended as further columns.
    pub fn with_lines(&self, lines: &[LinearCombination]) -> Self {
        let mut extended = self.clone();
        for line in lines {
            let ((weights, scale), size) = (extended.weights_of(line), extended.rows.len());
            let entries = extended.times(&weights);
            let square = entries.dot(0, &weights, 0, size);
            let entries = entries.with(square);
            extended.rows.push(Row { start: 0, entries }.into());
            extended.shifts.push(Shift { origin: 0.0, scale });
            extended.spans.push(None);
            extended.is_dense.push(true);
            extended.is_level.push(false);
            extended.places.push(size);
        }
        extended
    }

    /// The root of the weighted sum of squares of a line's values.
    pub fn length_of(&self, line: &LinearCombination) -> Double {
        let (weights, unit) = self.weights_of(line);
        let mut total = Double::ZERO;
        for (place, row) in
            self.rows.iter().enumerate().filter(|&(place, _)| weights.get(place) != Double::ZERO)
        {
            let (weight, earlier) = (weights.get(place), place - row.start);
            total += weight
                * (row.entries.dot(0, &weights, row.start, earlier) * 2.0
                    + weight * row.entries.get(earlier));
        }
        total.sqrt() * unit.recip()
    }

    /// The moments of the rows of several parts together. These only lend their shape.
    pub fn summed_from<'a>(&self, parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = Self { n: 0, spans: vec![None; self.spans.len()], ..self.clone() };
        total.rows.iter_mut().for_each(|row| row.entries = Doubles::zeros(row.entries.len()));
        for part in parts {
            total.n += part.n;
            for (row, more) in total.rows.iter_mut().zip(&part.rows) {
                row.entries.add_range(0, &more.entries, 0, more.entries.len());
            }
        }
        total
    }

    /// The moments of these rows without some of them.
    pub fn without(&self, some: &Self) -> Self {
        let mut rest =
            Self { n: self.n - some.n, spans: vec![None; self.spans.len()], ..self.clone() };
        for (row, less) in rest.rows.iter_mut().zip(&some.rows) {
            row.entries =
                row.entries.iter().zip(less.entries.iter()).map(|(all, less)| all - less).collect();
        }
        // What is left of a column that only those rows had is rounding, not data.
        for column in 0..self.places.len() {
            if rest.get(column, column).value() <= 1e-26 * self.get(column, column).value() {
                (0..self.places.len()).for_each(|other| rest.set(column, other, Double::ZERO));
            }
        }
        rest
    }
}
