//! Square roots of covariance matrices.
//!
//! A variance taken as `‖R x‖²` is never negative, and loses half as many digits as `xᵀ V x`.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::base::{LARGE_MATRIX, add_scaled, dot, norm, vectorized};
use crate::design::{Block, CONSTANT, Design, LinearCombination};

/// A matrix `R`, applied to a design's row measured from `origin`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Root {
    /// By design column.
    pub origin: Vec<f64>,
    /// The design column that each position in a row refers to.
    pub columns: Vec<usize>,
    /// How many rows, and positions, belong to the blocks of a large factor. They come first.
    pub blocked: usize,
    pub rows: Vec<RootRow>,
}

/// The entries from position `start` on. The rest are zero.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RootRow {
    pub start: usize,
    pub entries: Vec<f64>,
}

impl Root {
    /// Whether it can be applied to a design of this many columns.
    pub fn fits(&self, width: usize) -> bool {
        let fits = |of: &RootRow| of.start.saturating_add(of.entries.len()) <= self.columns.len();
        self.origin.len() == width
            && self.columns.iter().all(|&column| column < width)
            && self.blocked <= self.rows.len().min(self.columns.len())
            && self.rows.iter().all(fits)
    }

    /// A root with these rows, each over all the design's first columns.
    pub fn dense(rows: MatRef<'_, f64>, origin: Vec<f64>) -> Self {
        let rows = rows.row_iter().map(|row| row.iter().copied().collect());
        let rows = rows.map(|entries| RootRow { start: 0, entries }).collect();
        Self { columns: (0..origin.len()).collect(), origin, blocked: 0, rows }
    }

    /// A root whose rows are these lines, which all have this origin.
    pub fn of_lines(lines: &[LinearCombination], origin: Vec<f64>) -> Self {
        let rows = Mat::from_fn(lines.len(), origin.len(), |row, column| lines[row].slopes[column]);
        Self::dense(rows.as_ref(), origin)
    }

    /// The root with `origin` whose rows outside the blocks are these, rewritten. The blocks'
    /// columns must keep their places and their origins.
    pub fn rewritten(
        &self,
        origin: Vec<f64>,
        rewrite: impl Fn(LinearCombination) -> LinearCombination,
    ) -> Self {
        let mut columns = self.columns[..self.blocked].to_vec();
        let in_blocks: HashSet<usize> = columns.iter().copied().collect();
        columns.extend((0..origin.len()).filter(|column| !in_blocks.contains(column)));
        let border = self.rows[self.blocked..].iter().map(|row| {
            let slopes = rewrite(self.sum([(row, &1.0)])).slopes;
            RootRow { start: 0, entries: columns.iter().map(|&column| slopes[column]).collect() }
        });
        let rows = self.rows[..self.blocked].iter().cloned().chain(border).collect();
        Self { origin, columns, blocked: self.blocked, rows }
    }

    /// The lengths of the columns of [`Self::matrix_through_zero`].
    pub fn lengths(&self) -> Vec<f64> {
        let (mut lengths, mut constant) =
            (vec![0.0; self.origin.len()], vec![0.0; self.rows.len()]);
        for row in &self.rows {
            let entries = self.columns[row.start..].iter().zip(&row.entries);
            entries.for_each(|(&column, entry)| lengths[column] = entry.hypot(lengths[column]));
        }
        self.add_column(CONSTANT, 1.0, &mut constant);
        lengths[CONSTANT] = norm(&constant);
        lengths
    }

    /// `R` with a column for each design column, to apply to values measured from the origin.
    pub fn matrix(&self) -> Mat<f64> {
        let mut matrix = Mat::zeros(self.rows.len(), self.origin.len());
        for (index, row) in self.rows.iter().enumerate() {
            let entries = self.columns[row.start..].iter().zip(&row.entries);
            entries.for_each(|(&column, &entry)| matrix[(index, column)] = entry);
        }
        matrix
    }

    /// The same for values measured from zero, as combinations of the coefficients are.
    pub fn matrix_through_zero(&self) -> Mat<f64> {
        let mut matrix = self.matrix();
        for (column, origin) in self.origin.iter().enumerate().filter(|(_, origin)| **origin != 0.0)
        {
            (0..matrix.nrows())
                .for_each(|row| matrix[(row, CONSTANT)] -= origin * matrix[(row, column)]);
        }
        matrix
    }

    /// Adds `weight` times one column of [`Self::matrix_through_zero`] to `out`, without the
    /// matrix, which a large factor would make far larger than the root.
    pub fn add_column(&self, column: usize, weight: f64, out: &mut [f64]) {
        let Some(position) = self.columns.iter().position(|&other| other == column) else { return };
        if column == CONSTANT {
            let entries =
                self.times_columns(|of| if of == CONSTANT { 1.0 } else { -self.origin[of] });
            out.iter_mut().zip(entries).for_each(|(sum, entry)| *sum += weight * entry);
            return;
        }
        for (sum, row) in out.iter_mut().zip(&self.rows) {
            let entry = position.checked_sub(row.start).and_then(|at| row.entries.get(at));
            *sum += entry.map_or(0.0, |entry| weight * entry);
        }
    }

    /// `R v`, for `v` given by design column and already measured from the origin.
    pub fn times_columns(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        self.times(&self.columns.iter().map(|&column| value(column)).collect::<Vec<_>>()).collect()
    }

    /// The sum of its rows with these weights.
    pub fn weighted_sum(&self, weights: &[f64]) -> LinearCombination {
        self.sum(self.rows.iter().zip(weights))
    }

    fn sum<'a>(&self, rows: impl IntoIterator<Item = (&'a RootRow, &'a f64)>) -> LinearCombination {
        let (mut sums, mut slopes) = (vec![0.0; self.columns.len()], vec![0.0; self.origin.len()]);
        for (row, &weight) in rows {
            add_scaled(&mut sums[row.start..], weight, &row.entries);
        }
        self.columns.iter().zip(sums).for_each(|(&column, sum)| slopes[column] = sum);
        LinearCombination { origin: self.origin.clone(), slopes }
    }

    /// `R v`, for `v` given by position and already measured from the origin.
    pub fn times(&self, values: &[f64]) -> impl Iterator<Item = f64> {
        self.rows.iter().map(|row| dot(&row.entries, &values[row.start..], |a, b| a * b))
    }
}

/// A [`Root`] arranged for blocks of rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Whitening {
    /// How many rows of the root are in no block.
    height: usize,
    /// Those rows, one design column after another.
    border: Vec<f64>,
    /// For each design column, its entries in its block's rows, counted from the block's first.
    blocks: Vec<Vec<(usize, f64)>>,
    block_height: usize,
    origin: Vec<f64>,
}

impl Whitening {
    pub fn new(root: &Root) -> Self {
        let (width, height) = (root.origin.len(), root.rows.len() - root.blocked);
        let (mut border, mut blocks) = (vec![0.0; width * height], vec![Vec::new(); width]);
        let mut block_height = 0;
        for (index, row) in root.rows.iter().enumerate() {
            for (&column, &entry) in root.columns[row.start..].iter().zip(&row.entries) {
                if let Some(index) = index.checked_sub(root.blocked) {
                    border[column * height + index] = entry;
                } else {
                    block_height = block_height.max(row.entries.len());
                    blocks[column].push((row.entries.len() - 1, entry));
                }
            }
        }
        Self { height, border, blocks, block_height, origin: root.origin.clone() }
    }

    /// `R x` for each row of a block, one coordinate after another. The first coordinates are
    /// those of the root's rows that are in no block; the rest are those of each row's own block.
    pub fn apply(&self, design: &Design, block: &Block<'_>) -> Vec<f64> {
        let (rows, height, width) = (block.len(), self.height, self.origin.len());
        let mut out = vec![0.0; rows * (height + self.block_height)];
        let border = MatMut::from_column_major_slice_mut(&mut out[..rows * height], rows, height);
        self.apply_to_dense(design, block, border);
        design.for_each_level(block, width, |row, column, value| {
            for (index, entry) in self.border[column * height..][..height].iter().enumerate() {
                out[index * rows + row] += entry * value;
            }
            self.blocks[column]
                .iter()
                .for_each(|(index, entry)| out[(height + index) * rows + row] += entry * value);
        });
        out
    }

    /// Appends the same one row after another, for a root without blocks.
    pub fn append_by_row(&self, design: &Design, block: &Block<'_>, to: &mut Vec<f64>) {
        let (height, start) = (self.height, to.len());
        to.resize(start + block.len() * height, 0.0);
        let out = &mut to[start..];
        self.apply_to_dense(
            design,
            block,
            MatMut::from_row_major_slice_mut(out, block.len(), height),
        );
        design.for_each_level(block, self.origin.len(), |row, column, value| {
            add_scaled(&mut out[row * height..][..height], value, &self.border[column * height..])
        });
    }

    /// What the columns without a level give to the coordinates that are in no block.
    fn apply_to_dense(&self, design: &Design, block: &Block<'_>, out: MatMut<'_, f64>) {
        let (rows, height, width) = (block.len(), self.height, self.origin.len());
        let dense: Vec<(usize, usize)> = design.dense_columns(width).collect();
        let mut centered = Vec::with_capacity(rows * dense.len());
        for &(column, number) in &dense {
            let origin = self.origin[column];
            centered.extend(block.numbers[number].iter().map(|value| value - origin));
        }
        let gathered;
        let entries = if dense.len() == width {
            MatRef::from_row_major_slice(&self.border, width, height)
        } else {
            gathered = Mat::from_fn(dense.len(), height, |at, index| {
                self.border[dense[at].0 * height + index]
            });
            gathered.as_ref()
        };
        let centered = MatRef::from_column_major_slice(&centered, rows, dense.len());
        matmul(out, Accum::Replace, centered, entries, 1.0, Par::Seq);
    }

    /// `‖R x‖²` for each row of a block.
    pub fn squares(&self, design: &Design, block: &Block<'_>, out: &mut [f64]) {
        let stride = design.entries_per_row(self.origin.len());
        if self.height >= LARGE_MATRIX.max(16 * stride) {
            let entries = design.sparse_rows(block, &self.origin);
            return self.squares_by_row(entries.chunks_exact(stride), out);
        }
        let coordinates = self.apply(design, block);
        out.fill(0.0);
        vectorized!(for coordinate in coordinates.chunks_exact(block.len()) {
            out.iter_mut().zip(coordinate).for_each(|(sum, value)| *sum += value * value);
        });
    }

    /// The same for rows of few entries, whose coordinates then stay in the cache.
    fn squares_by_row<'a>(&self, rows: impl Iterator<Item = &'a [(u32, f64)]>, out: &mut [f64]) {
        let mut coordinates = vec![0.0; self.height + self.block_height];
        out.fill(0.0);
        for (entries, out) in rows.zip(out) {
            coordinates.fill(0.0);
            let (border, own) = coordinates.split_at_mut(self.height);
            vectorized!(for &(column, value) in entries {
                add_scaled(border, value, &self.border[column as usize * self.height..]);
                self.blocks[column as usize]
                    .iter()
                    .for_each(|&(at, entry)| own[at] += entry * value);
            });
            *out = dot(&coordinates, &coordinates, |a, b| a * b);
        }
    }
}
