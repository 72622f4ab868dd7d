//! Least squares with random effects, for any value of their covariance (Bates and others, 2015).
//!
//! The effects are `b = Λu`, where `u` has the errors' variance and `Λ` repeats one small lower
//! triangle for each level of a factor. Factoring the cross-products of `[ZΛ X y]`, with 1 added to
//! the diagonal for each `u`, gives the likelihood. Factors that are nested are eliminated level by
//! level, and those that cross them join `X` and `y` in a dense tail.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};

use crate::base::{Double, Entry, Sparse, vectorized};

/// A grouping factor. Its effects are numbered by level, then by the column that they multiply.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tier {
    pub levels: usize,
    /// How many effects each level has.
    pub size: usize,
    /// The number of its first effect.
    pub start: usize,
}

impl Tier {
    pub fn end(self) -> usize {
        self.start + self.levels * self.size
    }

    /// The first effect of each level.
    pub fn firsts(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.levels).map(move |level| self.start + level * self.size)
    }
}

/// The cross-products of a model in which `[X y]` is orthonormal.
pub(crate) struct MixedModelSystem {
    pub tiers: Vec<Tier>,
    /// How many columns `[X y]` has.
    pub width: usize,
    /// How many tiers are nested, and how many effects they have.
    nested: (usize, usize),
    /// One for each level of the nested tiers.
    nodes: Vec<Node>,
    /// For each of their effects, its node.
    owners: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
    /// `Z'Z` among the effects of the tail, which are numbered from 0.
    crossed: Vec<Entry>,
    /// `Z'[X y]`, by effect.
    border: Vec<f64>,
}

/// One level's rows of `Z'Z`.
struct Node {
    /// Its own effects, then the later ones that it meets now or during elimination.
    columns: Range<usize>,
    /// Where its rows start among the values.
    values: usize,
}

/// A factorisation, in buffers that the next one can reuse.
#[derive(Default)]
pub(crate) struct Factored {
    /// For each node, its diagonal block of the factor, then the rest of its rows.
    values: Vec<f64>,
    border: Vec<f64>,
    tail: Option<Mat<f64>>,
}

/// What the likelihood needs of a factorisation.
#[derive(Clone)]
pub(crate) struct Reduced {
    /// `ln |Λ'Z'ZΛ + I|`.
    pub log_determinant: f64,
    /// The factor's last rows and columns: those of `[X y]`.
    pub corner: Mat<f64>,
}

impl Reduced {
    /// The root of the penalised residual sum of squares.
    pub fn residual(&self) -> f64 {
        self.corner[(self.corner.nrows() - 1, self.corner.ncols() - 1)]
    }
}

pub(crate) struct Solution {
    pub coefficients: Vec<f64>,
    /// `b`.
    pub effects: Vec<f64>,
    /// `‖u‖²`.
    pub penalty: f64,
}

impl MixedModelSystem {
    /// Each of the first `nested` tiers is nested in the next. `inner` holds `Z'Z`: each level's
    /// own block whole, and the rest above the diagonal.
    pub fn new(tiers: Vec<Tier>, nested: usize, inner: Vec<Entry>, border: Vec<f64>) -> Self {
        let (end, effects) = (tiers[nested - 1].end(), tiers[tiers.len() - 1].end());
        let mut entries = Sparse::from(inner).into_rows();
        let mut crossed = entries.split_off(entries.partition_point(|at| (at.row as usize) < end));
        for entry in &mut crossed {
            (entry.row, entry.column) = (entry.row - end as u32, entry.column - end as u32);
        }
        let levels = || tiers[..nested].iter().flat_map(|of| of.firsts().map(|at| (at, of.size)));
        let owners: Vec<u32> =
            levels().zip(0..).flat_map(|((_, size), node)| (0..size).map(move |_| node)).collect();
        let (mut nodes, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (mut inherited, mut rest) = (vec![Vec::new(); levels().count()], &entries[..]);
        for (first, size) in levels() {
            let own;
            (own, rest) =
                rest.split_at(rest.partition_point(|at| (at.row as usize) < first + size));
            let mut met: Vec<u32> = std::mem::take(&mut inherited[nodes.len()]);
            met.extend(own.iter().map(|entry| entry.column));
            met.sort_unstable();
            met.dedup();
            if let Some(&parent) = met.get(size).and_then(|&next| owners.get(next as usize)) {
                inherited[parent as usize].extend_from_slice(&met[size..]);
            }
            let node =
                Node { columns: columns.len()..columns.len() + met.len(), values: values.len() };
            values.resize(values.len() + size * met.len(), 0.0);
            for entry in own {
                let row = node.values + (entry.row as usize - first) * met.len();
                values[row + met.partition_point(|&column| column < entry.column)] = entry.value;
            }
            columns.extend(met);
            nodes.push(node);
        }
        let (width, nested) = (border.len() / effects, (nested, end));
        Self { tiers, width, nested, nodes, owners, columns, values, crossed, border }
    }

    /// How many rows the dense tail has.
    pub fn tail_size(&self) -> usize {
        self.border.len() / self.width - self.nested.1 + self.width
    }

    /// `roots` holds each tier's triangle of `Λ`. `None` if rounding leaves no residual.
    pub fn factor(&self, roots: &[Mat<f64>], into: &mut Factored) -> Option<Reduced> {
        let (size, width) = (self.tail_size(), self.width);
        into.values.clone_from(&self.values);
        into.border.clone_from(&self.border);
        into.tail = None;
        let mut tail = Mat::zeros(size, size);
        let (mut log_determinant, mut first_node) = (Double::ZERO, 0);
        for (tier, root) in self.tiers[..self.nested.0].iter().zip(roots) {
            let nodes = &self.nodes[first_node..][..tier.levels];
            first_node += tier.levels;
            // Knowing the common sizes lets the compiler unroll every loop over them.
            log_determinant += vectorized!(match tier.size {
                1 => self.eliminate(1, nodes, root, into, &mut tail),
                2 => self.eliminate(2, nodes, root, into, &mut tail),
                size => self.eliminate(size, nodes, root, into, &mut tail),
            });
        }
        self.assemble(&into.border, &mut tail);
        for (tier, root) in self.tiers.iter().zip(roots).skip(self.nested.0) {
            scale_tier(&mut tail, Tier { start: tier.start - self.nested.1, ..*tier }, root);
        }
        (0..size).for_each(|index| tail[(index, index)] += 1.0);
        let tail = into.tail.insert(tail.llt(Side::Lower).ok()?.L().to_owned());
        let effects = size - width;
        log_determinant +=
            (0..effects).map(|at| Double::from(2.0 * tail[(at, at)].ln())).sum::<Double>();
        let corner = tail.submatrix(effects, effects, width, width).to_owned();
        Some(Reduced { log_determinant: log_determinant.value(), corner })
    }

    /// Factors the nodes of one tier, and returns their share of the log-determinant.
    #[inline(always)]
    fn eliminate(
        &self,
        size: usize,
        nodes: &[Node],
        root: &Mat<f64>,
        Factored { values, border, .. }: &mut Factored,
        tail: &mut Mat<f64>,
    ) -> Double {
        let root: Vec<f64> = (0..size * size).map(|at| root[(at / size, at % size)]).collect();
        let (root, width) = (&root[..size * size], self.width);
        let (mut total, mut met) = (Double::ZERO, Vec::new());
        for node in nodes {
            let columns = &self.columns[node.columns.clone()];
            let (first, length) = (columns[0] as usize, columns.len());
            let (done, later) = values.split_at_mut(node.values + size * length);
            let (rows, later_start) = (&mut done[node.values..], node.values + size * length);
            let (own_border, later_border) = border[first * width..].split_at_mut(size * width);

            scale_rows(size, root, rows, length);
            scale_rows(size, root, own_border, width);
            total.accumulate((2.0 * factor_block(size, root, rows, length).ln()).into());
            for row in 0..size {
                let (above, this) = rows.split_at_mut(row * length);
                let (factor, this) = this[..length].split_at_mut(size);
                let (border_above, this_border) = own_border.split_at_mut(row * width);
                let this_border = &mut this_border[..width];
                for (earlier, &entry) in factor[..row].iter().enumerate() {
                    subtract(this, entry, &above[earlier * length + size..]);
                    subtract(this_border, entry, &border_above[earlier * width..]);
                }
                let scale = factor[row].recip();
                this.iter_mut().for_each(|value| *value *= scale);
                this_border.iter_mut().for_each(|value| *value *= scale);
            }

            for (at, &effect) in columns.iter().enumerate().skip(size) {
                let effect = effect as usize;
                let target = &mut later_border[(effect - first - size) * width..][..width];
                for row in 0..size {
                    subtract(target, rows[row * length + at], &own_border[row * width..]);
                }
                let product = |other: usize| cross_product(size, rows, length, [at, other]);
                let Some(&owner) = self.owners.get(effect) else {
                    let target = tail.col_as_slice_mut(effect - self.nested.1);
                    for other in at..length {
                        target[columns[other] as usize - self.nested.1] -= product(other);
                    }
                    continue;
                };
                let parent = &self.nodes[owner as usize];
                let theirs = &self.columns[parent.columns.clone()];
                let row =
                    parent.values - later_start + (effect - theirs[0] as usize) * theirs.len();
                met.clear();
                met.extend((size..length).filter(|&other| columns[other] >= theirs[0]));
                for &other in &met {
                    later[row + theirs.partition_point(|&of| of < columns[other])] -=
                        product(other);
                }
            }
        }
        total
    }

    /// Adds to the lower triangle of the tail all but what the nodes took from its effects.
    fn assemble(&self, border: &[f64], tail: &mut Mat<f64>) {
        let (width, effects) = (self.width, self.tail_size() - self.width);
        for entry in self.crossed.iter().filter(|entry| entry.column >= entry.row) {
            tail[(entry.column as usize, entry.row as usize)] += entry.value;
        }
        let (eliminated, rest) = border.split_at(self.nested.1 * width);
        for (effect, row) in rest.chunks_exact(width).enumerate() {
            tail.col_as_slice_mut(effect)[effects..].copy_from_slice(row);
        }
        let taken = MatRef::from_column_major_slice(eliminated, width, self.nested.1);
        let corner = tail.submatrix_mut(effects, effects, width, width);
        matmul(corner, Accum::Replace, taken, taken.transpose(), -1.0, Par::Seq);
    }

    /// The estimates, from a factorisation that succeeded.
    pub fn solve(&self, roots: &[Mat<f64>], factored: &Factored) -> Solution {
        let tail = factored.tail.as_ref().expect("the factorisation succeeded");
        let (end, width, last) = (self.nested.1, self.width, tail.nrows() - 1);
        let mut known: Vec<f64> = (0..last).map(|at| tail[(last, at)]).collect();
        back_substitute(&mut known, |row, column| tail[(row, column)]);
        let mut coefficients = known.split_off(last + 1 - width);
        let mut penalty: f64 = known.iter().map(|unit| unit * unit).sum();
        let mut effects = [vec![0.0; end], known].concat();
        coefficients.push(-1.0);
        let mut nodes = self.nodes.iter().rev();
        for (tier, root) in self.tiers.iter().zip(roots).rev() {
            for first in tier.firsts().rev() {
                let (own, later) = effects[first..].split_at_mut(tier.size);
                if let Some(node) = (first < end).then(|| nodes.next()).flatten() {
                    let columns = &self.columns[node.columns.clone()];
                    let row = |row| &factored.values[node.values + row * columns.len()..];
                    for (index, unit) in own.iter_mut().enumerate() {
                        let met = columns.iter().zip(row(index)).skip(tier.size);
                        let met =
                            met.map(|(&of, value)| value * later[of as usize - first - tier.size]);
                        let border = factored.border[(first + index) * width..].iter();
                        *unit =
                            -met.chain(border.zip(&coefficients).map(|(a, b)| a * b)).sum::<f64>();
                    }
                    back_substitute(own, |at, column| row(at)[column]);
                    penalty += own.iter().map(|unit| unit * unit).sum::<f64>();
                }
                for row in (0..tier.size).rev() {
                    own[row] = (0..=row).map(|column| root[(row, column)] * own[column]).sum();
                }
            }
        }
        coefficients.pop();
        Solution { coefficients, effects, penalty }
    }
}

/// Of two columns of `size` rows. An iterator's `sum` would not be inlined here.
#[inline(always)]
fn cross_product(size: usize, rows: &[f64], length: usize, [a, b]: [usize; 2]) -> f64 {
    let mut sum = 0.0;
    for row in 0..size {
        sum += rows[row * length + a] * rows[row * length + b];
    }
    sum
}

#[inline(always)]
fn subtract(target: &mut [f64], factor: f64, values: &[f64]) {
    target.iter_mut().zip(values).for_each(|(target, value)| *target -= factor * value);
}

/// Multiplies `size` rows by `Λ'` from the left.
#[inline(always)]
fn scale_rows(size: usize, root: &[f64], rows: &mut [f64], length: usize) {
    for row in 0..size {
        let (this, below) = rows[row * length..].split_at_mut(length);
        this.iter_mut().for_each(|value| *value *= root[row * size + row]);
        for later in row + 1..size {
            subtract(this, -root[later * size + row], &below[(later - row - 1) * length..]);
        }
    }
}

/// Turns the block `Λ'A`, with which the rows start, into the Cholesky factor of `Λ'AΛ + I`.
/// Returns its determinant.
#[inline(always)]
fn factor_block(size: usize, root: &[f64], rows: &mut [f64], length: usize) -> f64 {
    let mut determinant = 1.0;
    for row in 0..size {
        for column in 0..=row {
            let (this, other) = (row * length, column * length);
            let scaled: f64 =
                (column..size).map(|at| rows[this + at] * root[at * size + column]).sum();
            let left =
                scaled - (0..column).map(|at| rows[this + at] * rows[other + at]).sum::<f64>();
            rows[this + column] =
                if column < row { left / rows[other + column] } else { (left + 1.0).sqrt() };
        }
        determinant *= rows[row * length + row];
    }
    determinant
}

/// Multiplies a tier's rows and columns of a lower triangle by `Λ'` and `Λ`.
fn scale_tier(tail: &mut Mat<f64>, tier: Tier, root: &Mat<f64>) {
    let size = tier.size;
    for first in tier.firsts() {
        for (row, column) in (0..size).flat_map(|row| (0..row).map(move |column| (row, column))) {
            tail[(first + column, first + row)] = tail[(first + row, first + column)];
        }
        let mut block = tail.submatrix_mut(first, first, tail.nrows() - first, size);
        let scaled = &block * root;
        block.copy_from(scaled);
    }
    for column in 0..tier.end() {
        let values = &mut tail.col_as_slice_mut(column)[tier.start..tier.end()];
        for level in values.chunks_exact_mut(size).skip(column.saturating_sub(tier.start) / size) {
            for row in 0..size {
                level[row] = (row..size).map(|later| root[(later, row)] * level[later]).sum();
            }
        }
    }
}

/// Solves `L'x = values` in place.
fn back_substitute(values: &mut [f64], factor: impl Fn(usize, usize) -> f64) {
    for column in (0..values.len()).rev() {
        let known: f64 =
            (column + 1..values.len()).map(|row| factor(row, column) * values[row]).sum();
        values[column] = (values[column] - known) / factor(column, column);
    }
}
