//! Least squares with random effects, for any value of their covariance (Bates and others, 2015).
//!
//! The effects are `b = Λu`, where `u` has the errors' variance and `Λ` repeats one small lower
//! triangle for each level of a factor. Factoring the cross-products of `[ZΛ X y]`, with 1 added to
//! the diagonal for each `u`, gives the likelihood. Factors that are nested are eliminated level by
//! level, and so are crossed levels that meet few others. The rest join `X` and `y` in a dense tail.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use faer::Mat;

use super::ordering::{Ordering, Run};
use super::tail::{Tail, subtract};
use super::tier::Tier;
use crate::base::{Double, Entry, Real, Sparse, solve_lower, sum_over, vectorized};

/// The equations, in whichever precision. `roots` holds each tier's triangle of `Λ`.
pub(crate) trait Equations: Sync {
    /// `None` if rounding leaves no residual.
    fn reduce(&self, roots: &[Mat<f64>]) -> Option<Reduced>;
    fn solve(&self, roots: &[Mat<f64>]) -> Option<Solution>;
    /// How many rows the dense tail has.
    fn tail_size(&self) -> usize;
    /// The relative error of one operation.
    fn rounding(&self) -> f64;
    /// A guide to the time that one factorisation takes, in about nanoseconds.
    fn cost(&self) -> f64;
}

/// The cross-products of a model in which `[X y]` is orthonormal, or nearly.
pub(super) struct MixedModelSystem<T> {
    ordering: Ordering,
    /// How many columns `[X y]` has.
    width: usize,
    /// How many effects come before the tail.
    end: usize,
    /// One for each of their levels.
    nodes: Vec<Node>,
    /// For each of their effects, its node.
    owners: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<T>,
    /// `Z'Z` among the effects of the tail, which are numbered from 0.
    crossed: Vec<Entry>,
    /// `Z'[X y]`, by effect.
    border: Vec<T>,
    /// `[X y]'[X y]`.
    corner: Vec<T>,
    buffers: Mutex<Vec<Factored<T>>>,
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
struct Factored<T> {
    /// For each node, its diagonal block of the factor, then the rest of its rows.
    values: Vec<T>,
    border: Vec<T>,
    tail: Tail<T>,
}

/// What the likelihood needs of a factorisation.
#[derive(Clone)]
pub(crate) struct Reduced {
    /// `ln |Λ'Z'ZΛ + I|`.
    pub log_determinant: f64,
    /// The factor's last rows and columns: those of `[X y]`.
    pub corner: Mat<f64>,
    /// For each tier, an average level's `Z'Z`, less what the earlier tiers explain of it.
    pub precisions: Vec<Mat<f64>>,
}

impl Reduced {
    /// The inverse of the factor of the coefficients' information, times some columns.
    pub fn solved(&self, columns: &Mat<f64>) -> Mat<f64> {
        let rank = columns.nrows();
        solve_lower(self.corner.submatrix(0, 0, rank, rank), columns.as_ref())
    }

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

impl<T: Real> MixedModelSystem<T> {
    /// `inner` holds `Z'Z`: each level's own block whole, and the rest above the diagonal.
    pub fn new(
        ordering: Ordering,
        mut inner: Vec<Entry>,
        [mut border, corner]: [Vec<T>; 2],
    ) -> Self {
        let Ordering { runs, sparse, places } = &ordering;
        let (end, width) = (runs[sparse - 1].levels.end(), border.len() / places.len());
        // No link joins two levels of one tier, so each stays above the diagonal.
        for Entry { row, column, .. } in &mut inner {
            (*row, *column) = (places[*row as usize], places[*column as usize]);
        }
        if !places.is_sorted() {
            for (row, &place) in border.clone().chunks_exact(width).zip(places) {
                border[place as usize * width..][..width].copy_from_slice(row);
            }
        }
        let inner = Sparse::from(inner);
        let mut entries = if T::IS_DOUBLE { inner.into_exact_rows() } else { inner.into_rows() };
        let mut crossed = entries.split_off(entries.partition_point(|at| (at.row as usize) < end));
        for entry in &mut crossed {
            (entry.row, entry.column) = (entry.row - end as u32, entry.column - end as u32);
        }
        let levels = || {
            runs[..*sparse].iter().flat_map(|of| of.levels.firsts().map(|at| (at, of.levels.size)))
        };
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
            values.resize(values.len() + size * met.len(), T::default());
            for entry in own {
                let row = node.values + (entry.row as usize - first) * met.len();
                let at = row + met.partition_point(|&column| column < entry.column);
                values[at] = values[at] + T::from(entry.value);
            }
            columns.extend(met);
            nodes.push(node);
        }

        let buffers = Mutex::default();
        Self {
            ordering,
            width,
            end,
            nodes,
            owners,
            columns,
            values,
            crossed,
            border,
            corner,
            buffers,
        }
    }

    fn factor(&self, roots: &[Mat<f64>], into: &mut Factored<T>) -> Option<Reduced> {
        let (size, width) = (self.tail_size(), self.width);
        into.values.clone_from(&self.values);
        into.border.clone_from(&self.border);
        into.tail.clear(size);
        let (mut log_determinant, mut first_node) = (Double::ZERO, 0);
        let mut precisions =
            Vec::from_iter(roots.iter().map(|root| Mat::zeros(root.nrows(), root.nrows())));
        let (sparse, dense) = self.ordering.runs.split_at(self.ordering.sparse);
        for run @ Run { levels: tier, .. } in sparse {
            let (nodes, root) = (&self.nodes[first_node..][..tier.levels], &roots[run.tier]);
            first_node += tier.levels;
            precisions[run.tier] += average(run, |level, row, column| {
                let Node { columns, values } = &nodes[level];
                into.values[values + row * columns.len() + column]
            });
            // Knowing the common sizes lets the compiler unroll every loop over them.
            log_determinant += vectorized!(match tier.size {
                1 if !T::IS_DOUBLE => self.eliminate(1, nodes, root, into),
                2 if !T::IS_DOUBLE => self.eliminate(2, nodes, root, into),
                size => self.eliminate(size, nodes, root, into),
            });
        }
        let (tail, effects) = (&mut into.tail, size - width);
        self.assemble(&mut into.border, tail);
        for run in dense {
            let tier = Tier { start: run.levels.start - self.end, ..run.levels };
            precisions[run.tier] += average(run, |level, row, column| {
                let first = tier.start + level * tier.size;
                tail.column(first + column)[first + row]
            });
            tail.scale(tier, &roots[run.tier]);
        }
        (0..effects).for_each(|at| tail.add(at, at, T::from(1.0)));
        tail.factor()?;
        let entry = |row: usize, column: usize| tail.column(column)[row].value();
        (0..effects).for_each(|at| log_determinant += 2.0 * entry(at, at).ln());
        let mut corner = Mat::zeros(width, width);
        for at in 0..width {
            let entries = corner.col_as_slice_mut(at)[at..]
                .iter_mut()
                .zip(&tail.column(effects + at)[effects + at..]);
            entries.for_each(|(entry, value)| *entry = value.value());
        }
        Some(Reduced { log_determinant: log_determinant.value(), corner, precisions })
    }

    /// Factors the nodes of one tier, and returns their share of the log-determinant.
    #[inline(always)]
    fn eliminate(
        &self,
        size: usize,
        nodes: &[Node],
        root: &Mat<f64>,
        Factored { values, border, tail }: &mut Factored<T>,
    ) -> Double {
        let root: Vec<f64> = (0..size * size).map(|at| root[(at / size, at % size)]).collect();
        let (root, width, end) = (&root[..size * size], self.width, self.end);
        let (mut total, mut product, mut met) = (Double::ZERO, 1.0, Vec::new());
        for node in nodes {
            let columns = &self.columns[node.columns.clone()];
            let (first, length) = (columns[0] as usize, columns.len());
            let (done, later) = values.split_at_mut(node.values + size * length);
            let (rows, later_start) = (&mut done[node.values..], node.values + size * length);
            let (own_border, later_border) = border[first * width..].split_at_mut(size * width);

            scale_rows(size, root, rows, length);
            scale_rows(size, root, own_border, width);
            factor_block(size, root, rows, length);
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
                this.iter_mut().for_each(|value| *value = *value * scale);
                this_border.iter_mut().for_each(|value| *value = *value * scale);
                // Logarithms are slow, so one serves many pivots.
                product *= factor[row].value();
                if product > 1e100 {
                    total.accumulate(f64::ln(std::mem::replace(&mut product, 1.0)).into());
                }
            }

            for (at, &effect) in columns.iter().enumerate().skip(size) {
                let effect = effect as usize;
                let target = &mut later_border[(effect - first - size) * width..][..width];
                for row in 0..size {
                    subtract(target, rows[row * length + at], &own_border[row * width..]);
                }
                let Some(&owner) = self.owners.get(effect) else {
                    let target = tail.column_mut(effect - end);
                    for row in rows.chunks_exact(length) {
                        let factor = row[at];
                        for (&other, &value) in columns[at..].iter().zip(&row[at..]) {
                            let entry = &mut target[other as usize - end];
                            *entry = *entry - factor * value;
                        }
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
                    let entry = &mut later[row + theirs.partition_point(|&of| of < columns[other])];
                    *entry = *entry - cross_product(size, rows, length, [at, other]);
                }
            }
        }
        (total + product.ln()) * 2.0
    }

    /// Adds to the tail all but what the nodes took from its effects.
    fn assemble(&self, border: &mut [T], tail: &mut Tail<T>) {
        let (width, effects) = (self.width, self.tail_size() - self.width);
        for entry in self.crossed.iter().filter(|entry| entry.column >= entry.row) {
            tail.add(entry.column as usize, entry.row as usize, entry.value.into());
        }
        let (eliminated, rest) = border.split_at_mut(self.end * width);
        let rows = rest.chunks_exact(width).chain(self.corner.chunks_exact(width));
        rows.enumerate().for_each(|(at, row)| tail.column_mut(at)[effects..].copy_from_slice(row));
        tail.subtract_from_corner(eliminated, width);
    }
}

impl<T: Real> Equations for MixedModelSystem<T> {
    fn reduce(&self, roots: &[Mat<f64>]) -> Option<Reduced> {
        let buffers = || self.buffers.lock().unwrap_or_else(PoisonError::into_inner);
        let mut factored = buffers().pop().unwrap_or_default();
        let reduced = self.factor(roots, &mut factored);
        buffers().push(factored);
        reduced
    }

    fn solve(&self, roots: &[Mat<f64>]) -> Option<Solution> {
        let mut factored = self.buffers.lock().ok()?.pop().unwrap_or_default();
        self.factor(roots, &mut factored)?;
        let (end, width, last) = (self.end, self.width, self.tail_size() - 1);
        let mut known: Vec<T> = (0..last).map(|at| factored.tail.column(at)[last]).collect();
        back_substitute(&mut known, |row, column| factored.tail.column(column)[row]);
        let mut coefficients = known.split_off(last + 1 - width);
        let mut units = [vec![T::default(); end], known].concat();
        coefficients.push(T::from(-1.0));
        let (mut nodes, mut penalty) = (self.nodes.iter().rev(), 0.0);
        for (tier, root) in
            self.ordering.runs.iter().map(|run| (run.levels, &roots[run.tier])).rev()
        {
            for first in tier.firsts().rev() {
                // The later ones have already been turned from `u` into `b`.
                let (own, later) = units[first..].split_at_mut(tier.size);
                if let Some(node) = (first < end).then(|| nodes.next()).flatten() {
                    let columns = &self.columns[node.columns.clone()];
                    let row = |row| &factored.values[node.values + row * columns.len()..];
                    for (index, unit) in own.iter_mut().enumerate() {
                        let met =
                            |at| row(index)[at] * later[columns[at] as usize - first - tier.size];
                        let border = &factored.border[(first + index) * width..];
                        *unit = -sum_over(tier.size..columns.len(), met)
                            - sum_over(0..width, |at| border[at] * coefficients[at]);
                    }
                    back_substitute(own, |at, column| row(at)[column]);
                }
                penalty += own.iter().map(|unit| unit.value().powi(2)).sum::<f64>();
                for row in (0..tier.size).rev() {
                    own[row] = sum_over(0..row + 1, |column| own[column] * root[(row, column)]);
                }
            }
        }
        coefficients.pop();
        let coefficients = coefficients.into_iter().map(T::value).collect();
        let effects = self.ordering.places.iter().map(|&at| units[at as usize].value()).collect();
        Some(Solution { coefficients, effects, penalty })
    }

    fn tail_size(&self) -> usize {
        self.border.len() / self.width - self.end + self.width
    }

    fn rounding(&self) -> f64 {
        T::ROUNDING
    }

    fn cost(&self) -> f64 {
        let node = |node: &Node| 20 + node.columns.len() * (node.columns.len() + self.width);
        let nodes = self.nodes.iter().map(node).sum::<usize>() + self.border.len() * self.width / 8;
        let (tail, slowness) = (self.tail_size() as f64, if T::IS_DOUBLE { 8.0 } else { 1.0 });
        1500.0 + slowness * (nodes as f64 + tail * tail * (1.0 + tail / 100.0))
    }
}

/// A run's part of the average over its tier's levels of a symmetric block, from the lower triangle of each.
fn average<T: Real>(run: &Run, entry: impl Fn(usize, usize, usize) -> T) -> Mat<f64> {
    let Tier { levels, size, .. } = run.levels;
    Mat::from_fn(size, size, |a, b| {
        sum_over(0..levels, |level| entry(level, a.max(b), a.min(b)).value()) / levels as f64
            * run.share
    })
}

/// Of two columns of `size` rows.
#[inline(always)]
fn cross_product<T: Real>(size: usize, rows: &[T], length: usize, [a, b]: [usize; 2]) -> T {
    sum_over(
        0..size,
        #[inline(always)]
        |row| rows[row * length + a] * rows[row * length + b],
    )
}

/// Multiplies `size` rows by `Λ'` from the left.
#[inline(always)]
fn scale_rows<T: Real>(size: usize, root: &[f64], rows: &mut [T], length: usize) {
    for row in 0..size {
        let (this, below) = rows[row * length..].split_at_mut(length);
        this.iter_mut().for_each(|value| *value = *value * root[row * size + row]);
        for later in row + 1..size {
            subtract(
                this,
                T::from(-root[later * size + row]),
                &below[(later - row - 1) * length..],
            );
        }
    }
}

/// Turns the block `Λ'A`, with which the rows start, into the Cholesky factor of `Λ'AΛ + I`.
#[inline(always)]
fn factor_block<T: Real>(size: usize, root: &[f64], rows: &mut [T], length: usize) {
    for row in 0..size {
        for column in 0..=row {
            let (this, other) = (row * length, column * length);
            let left = sum_over(column..size, |at| rows[this + at] * root[at * size + column])
                - sum_over(0..column, |at| rows[this + at] * rows[other + at]);
            rows[this + column] = if column < row {
                left / rows[other + column]
            } else {
                (left + T::from(1.0)).sqrt()
            };
        }
    }
}

/// Solves `L'x = values` in place.
fn back_substitute<T: Real>(values: &mut [T], factor: impl Fn(usize, usize) -> T) {
    for column in (0..values.len()).rev() {
        let known = sum_over(column + 1..values.len(), |row| factor(row, column) * values[row]);
        values[column] = (values[column] - known) / factor(column, column);
    }
}
