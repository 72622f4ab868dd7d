//! Sums that become moments. A factor is summed level by level, never as dense indicators.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Grouping, Moments};
use crate::base::{BLOCK_ROWS, Double, Doubles, Gram, Pairs, Panel, Shared, Shift, vectorized};
use crate::design::{Design, FactorColumns};
use crate::pass::Recode;
use crate::source::{Levels, MISSING};

/// From this many columns, looking for short decimals saves more than it costs.
const WIDE: usize = 16;

/// What to sum for a design. It does not depend on the levels, so it can run before they are known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// The numbers that are loaded for each block. The dense ones come first.
    pub(super) slots: Vec<(usize, Shift)>,
    dense: usize,
    /// How many of those, at their end, are not multiplied with each other.
    #[serde(default)]
    apart: usize,
    has_powers: bool,
    /// Whether the products of the dense ones are rounded.
    #[serde(default)]
    pub(super) is_rounded: bool,
    /// Each factor, with the slots that multiply its indicators.
    factors: Vec<(usize, Vec<usize>)>,
    /// How many of those belong to terms. The rest are groupings, summed by level alone.
    coded: usize,
    /// How many columns the design has, if the groupings are also summed against those with levels.
    #[serde(default)]
    linked: usize,
    /// How many of them have levels.
    #[serde(default)]
    linked_levels: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sums {
    pub rows: u64,
    pub(super) dense: Shared<Gram>,
    /// For each factor: by level, by multiplier, by slot.
    by_level: Vec<Doubles>,
    /// For each two factors: by pair of levels, by the multipliers of one and of the other.
    by_pair: Vec<(Pairs, Doubles)>,
    /// The last block that was added.
    #[serde(skip)]
    pub(super) panel: Panel,
    #[serde(skip)]
    by_row: Vec<[f64; 4]>,
}

impl Sums {
    /// Lets many sums that are added to in turn share one set of buffers.
    pub fn trade_buffers(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.panel, &mut other.panel);
        std::mem::swap(&mut self.by_row, &mut other.by_row);
    }
}

/// Only a column without a level can move its origin: the constant makes up for it.
pub(super) fn shift_of(design: &Design, number: usize, is_dense: bool) -> Shift {
    let shift = design.shift(number);
    if is_dense { shift } else { Shift { origin: 0.0, ..shift } }
}

/// The slots that add up to a dense column.
fn pieces(design: &Design, number: usize) -> impl Iterator<Item = (usize, Shift)> {
    let error = design.rounding_error(number).map(|error| (error, shift_of(design, number, false)));
    std::iter::once((number, design.shift(number))).chain(error)
}

impl Plan {
    pub fn new(design: &Design) -> Self {
        let mut plan = Self { has_powers: design.has_powers(), ..Self::default() };
        let mut is_loaded = vec![false; design.frame.numbers.len()];
        let shared = design.terms.len() - design.responses_apart();
        for (index, term) in design.terms.iter().enumerate().filter(|of| of.1.factor.is_none()) {
            for piece in term.numbers.iter().flat_map(|&number| pieces(design, number)) {
                let was_loaded = std::mem::replace(&mut is_loaded[piece.0], true);
                if !was_loaded || !plan.slots.contains(&piece) {
                    plan.slots.push(piece);
                    plan.apart += usize::from(index >= shared);
                }
            }
        }
        plan.dense = plan.slots.len();
        for (factor, term) in design.terms.iter().filter_map(|term| Some((term.factor?, term))) {
            if plan.factors.iter().all(|(known, _)| *known != factor) {
                plan.factors.push((factor, Vec::new()));
            }
            for &number in &term.numbers {
                let (slot, table) =
                    (plan.add_slot((number, shift_of(design, number, false))), plan.table(factor));
                if !plan.factors[table].1.contains(&slot) {
                    plan.factors[table].1.push(slot);
                }
            }
        }
        plan.coded = plan.factors.len();
        plan
    }

    /// Also sums every slot by the levels of a factor, times each of these numbers. Returns their
    /// slots.
    pub(super) fn add_grouping(&mut self, design: &Design, of: &Grouping) -> Vec<usize> {
        let slot = |&number: &usize| self.add_slot((number, shift_of(design, number, false)));
        let slots: Vec<usize> = of.multipliers.iter().map(slot).collect();
        self.factors.push((of.factor, slots.clone()));
        if design.has_many_levels() {
            (self.linked, self.linked_levels) =
                (design.columns.len(), design.columns.len() - design.dense_width());
        }
        slots
    }

    /// How many sums each effect of a grouping ends with: its slots', then any for each column with a level.
    pub(super) fn whole_width(&self) -> usize {
        self.width() + self.linked
    }

    /// How many of those can be filled, which is what the limit counts.
    pub(super) fn breadth(&self) -> usize {
        (self.slots.len() + self.linked_levels).next_multiple_of(4)
    }

    /// Where a column is among them.
    pub(super) fn place_of(&self, design: &Design, column: usize) -> usize {
        match &design.columns[column] {
            of if self.linked > 0 && !of.is_dense => self.width() + column,
            of => self.slot((of.number, design.shift(of.number))),
        }
    }

    /// Takes the sums of each grouping: by level, by multiplier, by place.
    pub(super) fn take_groupings(
        &self,
        sums: &mut Sums,
        design: &Design,
        found: &[Arc<Levels>],
    ) -> Vec<Doubles> {
        let mut tables = sums.by_level.split_off(self.coded);
        if self.linked == 0 {
            return tables;
        }
        let (narrow, width) = (self.width(), self.whole_width());
        for table in &mut tables {
            let mut wider = Doubles::zeros(table.len() / narrow * width);
            (0..table.len() / narrow)
                .for_each(|at| wider.add_range(at * width, table, at * narrow, narrow));
            *table = wider;
        }
        for ((first, second), (pairs, sums)) in
            self.pairs().zip(&sums.by_pair).filter(|of| of.0.1 >= self.coded)
        {
            let (lefts, rights) = (self.factors[first].1.len(), self.factors[second].1.len());
            for set in self.factor_columns(first, design, found) {
                for (index, &(code, level)) in pairs.list().iter().enumerate() {
                    let Some(column) = set.columns[code as usize] else { continue };
                    for right in 0..rights {
                        let sum = sums.get((index * lefts + set.multiplier) * rights + right);
                        tables[second - self.coded]
                            .set((level as usize * rights + right) * width + narrow + column, sum);
                    }
                }
            }
        }
        tables
    }

    pub(super) fn slot(&self, piece: (usize, Shift)) -> usize {
        // Where the terms are just the data's columns, each slot has its number's position.
        if self.slots.get(piece.0) == Some(&piece) {
            return piece.0;
        }
        self.slots.iter().position(|slot| *slot == piece).unwrap_or(self.slots.len())
    }

    fn add_slot(&mut self, piece: (usize, Shift)) -> usize {
        let slot = self.slot(piece);
        if slot == self.slots.len() {
            self.slots.push(piece);
        }
        slot
    }

    fn table(&self, factor: usize) -> usize {
        self.factors.iter().take_while(|(known, _)| *known != factor).count()
    }

    /// The factors of the terms.
    pub fn factors(&self) -> impl Iterator<Item = usize> {
        self.factors[..self.coded].iter().map(|(factor, _)| *factor)
    }

    /// How many sums each level has for each multiplier.
    pub(super) fn width(&self) -> usize {
        self.slots.len().next_multiple_of(4)
    }

    /// The positions of every two factors, in the order of [`Sums::by_pair`].
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let end = if self.linked > 0 { self.factors.len() } else { self.coded };
        (0..end).flat_map(|second| (0..second.min(self.coded)).map(move |first| (first, second)))
    }

    pub fn start(&self) -> Sums {
        Sums {
            rows: 0,
            dense: Gram::with_apart(self.dense, self.apart).into(),
            by_level: vec![Doubles::default(); self.factors.len()],
            by_pair: self.pairs().map(|_| Default::default()).collect(),
            panel: Panel::default(),
            by_row: Vec::new(),
        }
    }

    /// Adds a block's numbers and codes. Rows are multiplied by the roots of their weights:
    /// rounding a weighted column on one side only would square the condition number.
    pub fn add(
        &self,
        sums: &mut Sums,
        numbers: &[&[f64]],
        codes: &[&[u32]],
        root_weights: Option<&[f64]>,
    ) {
        let rows = numbers[0].len();
        sums.rows += rows as u64;
        sums.panel.reset(self.slots.len(), rows);
        for (slot, &(number, shift)) in self.slots.iter().enumerate() {
            sums.panel.load(slot, numbers[number], shift, root_weights);
        }
        if !self.factors.is_empty() {
            self.add_levels(sums, codes, rows);
            self.add_pairs(sums, codes);
        }
        if self.is_rounded {
            return sums.dense.add_rounded(&mut sums.panel);
        } else if sums.dense.add_if_sparse(&sums.panel) {
            return;
        }
        // Sums by level, and the rounding errors of powers, are of the values as they are in `f64`.
        if self.dense >= WIDE && self.factors.is_empty() && !self.has_powers {
            sums.panel.make_whole();
        }
        // Powers are so nearly collinear that the last digit of a moment shows in the estimates,
        // unless there are many blocks for the kernel's rounding to average out over.
        if self.has_powers && sums.rows <= BLOCK_ROWS as u64 {
            sums.dense.add_plainly(&sums.panel);
        } else {
            sums.dense.add(&sums.panel);
        }
    }

    fn add_levels(&self, sums: &mut Sums, codes: &[&[u32]], rows: usize) {
        let Sums { by_level, panel, by_row, .. } = sums;
        let width = self.width();
        by_row.resize(rows * width / 4, [0.0; 4]);
        for slot in 0..self.slots.len() {
            for (row, &value) in
                by_row.as_flattened_mut().chunks_exact_mut(width).zip(panel.column(slot))
            {
                row[slot] = value;
            }
        }
        for ((factor, multipliers), table) in self.factors.iter().zip(by_level) {
            let (codes, stride) = (codes[*factor], multipliers.len() * width);
            table.grow(codes.iter().max().map_or(0, |&code| code as usize + 1) * stride);
            vectorized!(for (index, &slot) in multipliers.iter().enumerate() {
                for ((&code, &value), row) in
                    codes.iter().zip(panel.column(slot)).zip(by_row.chunks_exact(width / 4))
                {
                    table.add_products(code as usize * stride + index * width, value, row);
                }
            });
        }
    }

    fn add_pairs(&self, sums: &mut Sums, codes: &[&[u32]]) {
        let mut places = Vec::new();
        for ((first, second), (pairs, table)) in self.pairs().zip(&mut sums.by_pair) {
            let ((first, left), (second, right)) = (&self.factors[first], &self.factors[second]);
            let stride = left.len() * right.len();
            places.clear();
            places.extend(
                codes[*first].iter().zip(codes[*second]).map(|(&a, &b)| pairs.index(a, b) * stride),
            );
            table.grow(pairs.list().len() * stride);
            for index in 0..stride {
                let a = sums.panel.column(left[index / right.len()]);
                let b = sums.panel.column(right[index % right.len()]);
                vectorized!(for ((place, &a), &b) in places.iter().zip(a).zip(b) {
                    table.accumulate(place + index, Double::product(a, b));
                });
            }
        }
    }

    pub fn merge(&self, sums: &mut Sums, later: &Sums, recode: &Recode<'_>) {
        sums.rows += later.rows;
        sums.dense.merge(&later.dense);
        let add = |table: &mut Doubles, to: usize, more: &Doubles, from: usize, stride: usize| {
            table.grow((to + 1) * stride);
            vectorized!(table.add_range(to * stride, more, from * stride, stride));
        };
        for (((factor, multipliers), table), more) in
            self.factors.iter().zip(&mut sums.by_level).zip(&later.by_level)
        {
            let stride = multipliers.len() * self.width();
            for code in 0..more.len() / stride {
                add(table, recode.code(*factor, code as u32) as usize, more, code, stride);
            }
        }
        for (((first, second), (pairs, table)), (more_pairs, more)) in
            self.pairs().zip(&mut sums.by_pair).zip(&later.by_pair)
        {
            let ((first, left), (second, right)) = (&self.factors[first], &self.factors[second]);
            for (from, &(a, b)) in more_pairs.list().iter().enumerate() {
                let to = pairs.index(recode.code(*first, a), recode.code(*second, b));
                add(table, to, more, from, left.len() * right.len());
            }
        }
    }

    /// Arranges the sums as the moments of a design whose columns are laid out. `found` holds the
    /// levels that the pass's codes refer to.
    pub fn moments(&self, sums: &Sums, design: &Design, found: &[Arc<Levels>]) -> Moments {
        let mut moments = Moments::zeros(design, sums.rows);
        let slots_of =
            |number| pieces(design, number).map(|piece| self.slot(piece)).collect::<Vec<_>>();
        let dense = design.dense_columns(usize::MAX);
        let dense: Vec<_> = dense.map(|(column, number)| (column, slots_of(number))).collect();
        let are_slots =
            self.factors.is_empty() && dense.iter().all(|(column, slots)| slots[..] == [*column]);
        let shared = dense.len() - design.responses_apart();
        for (index, own @ (a, left)) in dense.iter().enumerate() {
            if let Some(length) = sums.dense.rounded_length(left[0]) {
                moments.rounded_lengths.resize(design.columns.len(), 0.0);
                moments.rounded_lengths[*a] = length;
            }
            if are_slots {
                moments.rows[*a].entries = sums.dense.row(*a);
                continue;
            }
            for (b, right) in dense[..index.min(shared)].iter().chain([own]) {
                let with = |&i: &usize| right.iter().map(move |&j| sums.dense.get(i, j));
                let entry = match (&left[..], &right[..]) {
                    (&[i], &[j]) => sums.dense.get(i, j),
                    _ => left.iter().flat_map(with).sum(),
                };
                moments.set(*a, *b, entry);
            }
        }

        let factor_columns: Vec<Vec<Placed>> =
            (0..self.coded).map(|table| self.factor_columns(table, design, found)).collect();
        for ((table, factor_columns), (_, multipliers)) in
            sums.by_level.iter().zip(&factor_columns).zip(&self.factors)
        {
            let stride = multipliers.len() * self.width();
            for (code, set) in (0..table.len() / stride)
                .flat_map(|code| factor_columns.iter().map(move |set| (code, set)))
            {
                let Some(a) = set.columns[code] else { continue };
                let sum =
                    |slot: usize| table.get(code * stride + set.multiplier * self.width() + slot);
                dense.iter().for_each(|(b, slots)| {
                    moments.set(a, *b, slots.iter().map(|&slot| sum(slot)).sum())
                });
                for (other, b) in
                    factor_columns.iter().filter_map(|other| Some((other, other.columns[code]?)))
                {
                    moments.set(a, b, sum(multipliers[other.multiplier]));
                }
            }
        }
        for ((first, second), (pairs, table)) in
            self.pairs().take_while(|of| of.1 < self.coded).zip(&sums.by_pair)
        {
            let (lefts, rights) = (self.factors[first].1.len(), self.factors[second].1.len());
            for (index, &(left_code, right_code)) in pairs.list().iter().enumerate() {
                for (left, right) in factor_columns[first]
                    .iter()
                    .flat_map(|left| factor_columns[second].iter().map(move |right| (left, right)))
                {
                    let at = (index * lefts + left.multiplier) * rights + right.multiplier;
                    let columns =
                        left.columns[left_code as usize].zip(right.columns[right_code as usize]);
                    columns.into_iter().for_each(|(a, b)| moments.set(a, b, table.get(at)));
                }
            }
        }
        moments
    }

    fn factor_columns(&self, table: usize, design: &Design, found: &[Arc<Levels>]) -> Vec<Placed> {
        let (factor, multipliers) = &self.factors[table];
        let levels: Vec<_> =
            found[*factor].names().map(|name| design.frame.levels(*factor).find(name)).collect();
        let place = |set: &FactorColumns| {
            let slot = self.slot((set.number, shift_of(design, set.number, false)));
            let known = |at: u32| (at != MISSING).then_some(at as usize);
            let column = |level: &Option<u32>| known(set.columns[(*level)? as usize]);
            let multiplier = multipliers.iter().take_while(|&&other| other != slot).count();
            Placed { multiplier, columns: levels.iter().map(column).collect() }
        };
        design.factor_columns.iter().filter(|set| set.factor == *factor).map(place).collect()
    }
}

/// A set as the sums see it: its place among its factor's multipliers, and each code's column.
struct Placed {
    multiplier: usize,
    columns: Vec<Option<usize>>,
}
