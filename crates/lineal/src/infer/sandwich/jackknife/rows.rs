//! Rows in the form in which they are summed by cluster.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::Jackknife;
use crate::base::{BLOCK_ROWS, add_scaled};
use crate::design::{Block, Design};
use crate::moments::{Root, Whitening};

/// A row is a dense run of numbers, then a few entries at later positions.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RowForm {
    whitening: Option<Whitening>,
    origin: Vec<f64>,
    pub dense: usize,
    /// The design column at each position, if rows are summed as they are and whitened afterwards.
    /// That is far quicker with many levels, but squares the condition.
    pub raw: Option<Vec<usize>>,
    /// The reverse of that.
    positions: Vec<usize>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rows {
    /// Each row's cluster, or for cells its two.
    pub keys: Vec<[u32; 2]>,
    /// The same number of each for every row: its multipliers, its dense run and its entries.
    multipliers: Vec<f64>,
    dense: Vec<f64>,
    entries: Vec<(u32, f64)>,
    /// How many of a row's entries are filled.
    counts: Vec<u32>,
}

pub(super) struct Row<'a> {
    pub multipliers: &'a [f64],
    pub dense: &'a [f64],
    /// By rising position.
    pub entries: &'a [(u32, f64)],
}

impl RowForm {
    /// Whitened rows, followed by what `more` makes of them.
    pub fn whitened(jackknife: &Jackknife<'_>, more: Option<&Mat<f64>>) -> Self {
        let whitener = jackknife.sandwich.whitener();
        let mut root = Root::dense(whitener.matrix().as_ref(), whitener.origin.clone());
        root.rows.extend(more.into_iter().flat_map(|of| Root::dense(of.as_ref(), Vec::new()).rows));
        Self {
            whitening: Some(Whitening::new(&root)),
            dense: root.rows.len(),
            origin: root.origin,
            raw: None,
            positions: Vec::new(),
        }
    }

    /// Rows as they are, if most of their columns are levels.
    pub fn raw(jackknife: &Jackknife<'_>) -> Option<Self> {
        let (design, origin) = (&jackknife.sandwich.design, &jackknife.sandwich.whitener().origin);
        let (width, dense) = (origin.len(), design.dense_columns(origin.len()).count());
        if width < 2 * dense + 8 {
            return None;
        }
        let (mut order, mut positions): (Vec<usize>, _) = ((0..width).collect(), vec![0; width]);
        order.sort_by_key(|&column| !design.columns[column].is_dense);
        order.iter().enumerate().for_each(|(at, &column)| positions[column] = at);
        Some(Self { whitening: None, origin: origin.clone(), dense, raw: Some(order), positions })
    }

    /// What takes sums of rows to whitened coordinates.
    pub fn whitener(&self, jackknife: &Jackknife<'_>) -> Mat<f64> {
        let Some(order) = &self.raw else {
            return Mat::identity(jackknife.rank(), jackknife.rank());
        };
        let whitener = jackknife.sandwich.whitener().matrix();
        Mat::from_fn(jackknife.rank(), order.len(), |row, at| whitener[(row, order[at])])
    }

    /// Appends a block, but for its keys. `levels` has the sets of effects that follow, each with its first position.
    pub fn write(
        &self,
        to: &mut Rows,
        (design, block): (&Design, &Block<'_>),
        multipliers: &[[f64; BLOCK_ROWS]],
        levels: &[(usize, usize)],
    ) {
        (0..block.len())
            .for_each(|row| to.multipliers.extend(multipliers.iter().map(|of| of[row])));
        match &self.whitening {
            Some(whitening) => whitening.append_by_row(design, block, &mut to.dense),
            None => {
                let columns: Vec<_> = design
                    .dense_columns(self.origin.len())
                    .map(|(at, of)| (block.numbers[of], self.origin[at]))
                    .collect();
                (0..block.len()).for_each(|row| {
                    to.dense.extend(columns.iter().map(|(values, origin)| values[row] - origin))
                });
            }
        }
        let most = self.raw.as_ref().map_or(0, |_| design.factor_columns.len()) + levels.len();
        let first = to.counts.len();
        to.counts.resize(first + block.len(), 0);
        to.entries.resize(to.counts.len() * most, (0, 0.0));
        let mut push = |row: usize, position: usize, value: f64| {
            let count = &mut to.counts[first + row];
            to.entries[(first + row) * most + *count as usize] = (position as u32, value);
            *count += 1;
        };
        if self.raw.is_some() {
            let place = |row, column: usize, value| push(row, self.positions[column], value);
            design.for_each_level(block, self.positions.len(), place);
        }
        for &(set, start) in levels {
            let rows = block.factors[design.absorbed.factor_of(set)]
                .iter()
                .zip(design.absorbed.orthogonal(set, block));
            rows.enumerate()
                .for_each(|(row, (&code, value))| push(row, start + code as usize, value));
        }
    }
}

impl Rows {
    #[inline(always)]
    pub fn getter<'a>(&'a self) -> impl Fn(usize) -> Row<'a> {
        let lengths = [self.multipliers.len(), self.dense.len(), self.entries.len()];
        let [multipliers, dense, most] = lengths.map(|length| length / self.counts.len().max(1));
        #[inline(always)]
        move |row| Row {
            multipliers: &self.multipliers[row * multipliers..][..multipliers],
            dense: &self.dense[row * dense..][..dense],
            entries: &self.entries[row * most..][..self.counts[row] as usize],
        }
    }

    /// How many numbers they take.
    pub fn size(&self) -> usize {
        self.multipliers.len() + self.dense.len() + 2 * self.entries.len()
    }

    /// After a first block, spares the copies of growing to the size of a usual part.
    pub fn reserve_for_part(&mut self) {
        self.multipliers.reserve((64 * self.multipliers.len()).min(1 << 21));
        self.dense.reserve((64 * self.dense.len()).min(1 << 21));
        self.entries.reserve((64 * self.entries.len()).min(1 << 20));
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.multipliers.clear();
        self.dense.clear();
        self.entries.clear();
        self.counts.clear();
    }
}

impl Row<'_> {
    /// Adds a multiple of its positions to some sums, which may end within the dense run.
    #[inline(always)]
    pub fn add_to(&self, sums: &mut [f64], multiple: f64) {
        add_scaled(sums, multiple, self.dense);
        self.entries.iter().for_each(|&(at, value)| sums[at as usize] += multiple * value);
    }
}
