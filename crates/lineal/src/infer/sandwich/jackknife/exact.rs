//! The jackknife from each cluster's whole information.
//!
//! With `P = (I - H)⁺ - I` and `v = Pc`, a contrast's moves under errors of unit variance have the
//! covariance `L`, whose diagonal is `c·v` and whose other entries are `-v·v'`. Its trace gives the
//! scale, and the trace of its square the degrees of freedom. For several contrasts those are
//! Pustejovsky and Tipton's (2018).

use faer::{Mat, MatRef};

use super::information::Layout;
use super::pass::Collected;
use super::{ALONE, Jackknife, OneWay, effects};
use crate::base::{
    Symmetric, add_all, add_gram, add_scaled, congruent, dot, norm, parallel, product, spectral,
};

/// The most work for the terms of a joint test's degrees of freedom that pair different clusters.
const MOST_PAIRED: usize = 300_000_000;

pub(super) struct Exact {
    clusters: usize,
    /// The coefficients and the effects that count as predictors.
    size: usize,
    /// The coefficients' columns of each cluster's `P`, row after row.
    pulls: Vec<f64>,
    /// The sum of their top squares: what the meat is expected to be.
    expected: Mat<f64>,
}

/// What some clusters give.
#[derive(Default)]
struct Share {
    pulls: Vec<f64>,
    moves: Vec<f64>,
    lone: Vec<Vec<f64>>,
    /// The sum of their `H`.
    information: Vec<f64>,
}

impl Jackknife<'_> {
    /// `None` if sums that were whitened afterwards have lost too many digits.
    pub(super) fn exact(&self, layout: &Layout, collected: &Collected) -> Option<OneWay> {
        let (rank, columns, levels) = (self.rank(), layout.columns, layout.effects.count);
        let sums: Vec<&[f64]> = collected.sums.groups.groups().collect();
        let explained = layout
            .effects
            .explained(&collected.sums.nesting, if levels > 0 { sums.len() } else { 0 });
        let unpack = |cluster: usize| {
            let (score, mut information) = layout.unpack(sums[cluster]);
            let nested = if levels > 0 { explained(cluster) } else { Symmetric::default() };
            for level in 0..levels {
                let row = &mut information.entries[(columns + level) * layout.size() + columns..];
                add_scaled(row, -1.0, nested.row(level));
            }
            (score, information)
        };
        let lift =
            (layout.form.raw.is_some() || levels > 0).then(|| self.lift(layout, &sums, &unpack));
        let size = lift.as_ref().map_or(rank, Mat::ncols);
        let leave_out = |clusters: &&[usize]| {
            let mut share = Share { information: vec![0.0; size * size], ..Share::default() };
            for (score, information) in clusters.iter().map(|&cluster| unpack(cluster)) {
                let Some(lift) = &lift else {
                    share.add(rank, score, information);
                    continue;
                };
                let score: Vec<f64> =
                    (0..size).map(|at| dot(lift.col_as_slice(at), score, |a, b| a * b)).collect();
                share.add(rank, &score, (&congruent(information.as_ref(), lift.as_ref())).into());
            }
            share
        };
        let all: Vec<usize> = (0..sums.len()).collect();
        let chunks: Vec<&[usize]> = all.chunks(all.len().div_ceil(64)).collect();
        let threads = self.threads(all.len() * (size + 4).pow(3));
        let mut whole = Share { information: vec![0.0; size * size], ..Share::default() };
        for share in parallel::map(threads, &chunks, leave_out) {
            whole.pulls.extend(share.pulls);
            whole.moves.extend(share.moves);
            whole.lone.extend(share.lone);
            add_all(&mut whole.information, &share.information);
        }
        let error = |(at, entry): (usize, &f64)| (entry - f64::from(at % (size + 1) == 0)).abs();
        if layout.form.raw.is_some()
            && !whole.information.iter().enumerate().map(error).all(|of| of < 1e-11)
        {
            return None;
        }
        let (mut meat, mut expected) = (Mat::zeros(rank, rank), vec![0.0; rank * rank]);
        add_gram(&mut meat, MatRef::from_column_major_slice(&whole.moves, rank, sums.len()), 1.0);
        whole.pulls.chunks((size * rank).max(1)).for_each(|own| add_all(&mut expected, own));
        let expected = MatRef::from_row_major_slice(&expected, rank, rank).to_owned();
        let exact = Exact { clusters: sums.len(), size, pulls: whole.pulls, expected };
        let own = exact.each(&meat, &self.contrasts, threads);
        Some(OneWay { meat, own, lone: whole.lone, exact: Some(exact) })
    }

    /// The columns that take a cluster's sums to whitened coordinates.
    fn lift<'s>(
        &self,
        layout: &Layout,
        sums: &[&[f64]],
        unpack: &impl Fn(usize) -> (&'s [f64], Symmetric),
    ) -> Mat<f64> {
        let (rank, columns, levels) = (self.rank(), layout.columns, layout.effects.count);
        if layout.form.raw.is_some() {
            return layout.form.whitener(self).transpose().to_owned();
        }
        let (mut left, mut weights) = (Symmetric::from_fn(levels, |_, _| 0.0), vec![0.0; levels]);
        for (cluster, own) in sums.iter().enumerate() {
            let information = unpack(cluster).1;
            for (level, at) in (0..levels).zip(columns..) {
                add_all(&mut left.entries[level * levels..], &information.row(at)[columns..]);
                weights[level] += layout.diagonal(own, at);
            }
        }
        let effects = effects::whitener(&weights, &left).unwrap_or_else(|| Mat::zeros(levels, 0));
        Mat::from_fn(layout.size(), rank + effects.ncols(), |at, to| match (at < rank, to < rank) {
            (false, false) => effects[(at - rank, to - rank)],
            _ => f64::from(at == to && at < rank),
        })
    }
}

impl Share {
    /// Leaves out one more cluster. The coefficients are the first `rank` coordinates.
    fn add(&mut self, rank: usize, score: &[f64], mut matrix: Symmetric) {
        add_all(&mut self.information, &matrix.entries);
        let size = matrix.size;
        matrix.entries.iter_mut().for_each(|entry| *entry = -*entry);
        matrix.entries.iter_mut().step_by(size + 1).for_each(|entry| *entry += 1.0);
        for mut direction in matrix.invert(ALONE) {
            let whole = norm(&direction);
            direction.truncate(rank);
            self.lone.extend((norm(&direction) > 1e-6 * whole).then_some(direction));
        }
        let product = |at| matrix.row(at).iter().zip(score).map(|(a, b)| a * b).sum::<f64>();
        self.moves.extend((0..rank).map(product));
        matrix.entries.iter_mut().step_by(size + 1).for_each(|entry| *entry -= 1.0);
        (0..size).for_each(|at| self.pulls.extend(&matrix.row(at)[..rank]));
    }
}

impl Exact {
    /// For each contrast a column of every cluster's `v`.
    fn pulled(&self, contrasts: MatRef<'_, f64>) -> Mat<f64> {
        let shape = (self.clusters * self.size, contrasts.nrows());
        product(MatRef::from_row_major_slice(&self.pulls, shape.0, shape.1), contrasts)
    }

    /// One such column, with a column for each cluster.
    fn by_cluster<'v>(&self, pulled: &'v [f64]) -> MatRef<'v, f64> {
        MatRef::from_column_major_slice(pulled, self.size, self.clusters)
    }

    /// The variance over the classical one, and the degrees of freedom, of each contrast alone.
    fn each(&self, meat: &Mat<f64>, contrasts: &Mat<f64>, threads: usize) -> Vec<(f64, f64)> {
        let together = contrasts.ncols().div_ceil(4).min(16);
        let some = |&first: &usize| {
            let contrasts = contrasts.subcols(first, together.min(contrasts.ncols() - first));
            let (pulled, variances) = (self.pulled(contrasts), congruent(meat.as_ref(), contrasts));
            let expected = congruent(self.expected.as_ref(), contrasts);
            let one = |at: usize| {
                let (pulled, scale) = ([pulled.col_as_slice(at)], expected[(at, at)]);
                let squares =
                    self.within(&pulled, contrasts.subcols(at, 1)) + self.between(&pulled);
                (variances[(at, at)] / scale, (2.0 * scale * scale / squares).max(1.0))
            };
            (0..contrasts.ncols()).map(one).collect::<Vec<_>>()
        };
        let firsts: Vec<usize> = (0..contrasts.ncols()).step_by(together).collect();
        parallel::map(threads, &firsts, some).concat()
    }

    /// The covariance of orthonormal contrasts, scaled to be unbiased, and its degrees of freedom.
    pub fn adjust(&self, plain: &Mat<f64>, basis: MatRef<'_, f64>) -> (Mat<f64>, f64) {
        let count = basis.ncols();
        let scale = spectral(&congruent(self.expected.as_ref(), basis), |of| of.sqrt().recip());
        let covariance = congruent(plain.as_ref(), scale.as_ref());
        if count >= self.clusters {
            return (covariance, 0.0);
        }
        let contrasts = product(basis, scale.as_ref());
        let pulled = self.pulled(contrasts.as_ref());
        let pulled: Vec<&[f64]> = (0..count).map(|at| pulled.col_as_slice(at)).collect();
        let within = self.within(&pulled, contrasts.as_ref());
        let work = self.clusters * self.size * self.clusters.min(self.size) * count * count;
        // Otherwise their share, which is small, is taken from a few of the contrasts alone.
        let between = if work <= MOST_PAIRED {
            self.between(&pulled)
        } else {
            let few = || (0..count).step_by(count.div_ceil(8));
            let alone = few().map(|at| self.within(&pulled[at..=at], contrasts.subcols(at, 1)));
            within * few().map(|at| self.between(&pulled[at..=at])).sum::<f64>()
                / alone.sum::<f64>()
        };
        (covariance, ((count * (count + 1)) as f64 / (within + between)).max(1.0))
    }

    /// `Σ tr(B²) + tr(B)²` over the diagonal blocks `B` of `L`.
    fn within(&self, pulled: &[&[f64]], contrasts: MatRef<'_, f64>) -> f64 {
        let (mut squares, mut traces) = (0.0, vec![0.0; self.clusters]);
        for (at, own) in pulled.iter().enumerate() {
            let blocks =
                product(contrasts.transpose(), self.by_cluster(own).subrows(0, contrasts.nrows()));
            squares += blocks.squared_norm_l2();
            traces.iter_mut().zip(blocks.row(at).iter()).for_each(|(trace, entry)| *trace += entry);
        }
        squares + dot(&traces, &traces, |a, b| a * b)
    }

    /// The same over the other blocks: all pairs of clusters, less each with itself.
    fn between(&self, pulled: &[&[f64]]) -> f64 {
        let (size, is_tall) = (self.size, self.size > self.clusters);
        let (mut total, mut traces) = (0.0, vec![0.0; self.clusters]);
        let mut summed = Mat::<f64>::zeros(size.min(self.clusters), size.min(self.clusters));
        for (a, b) in (0..pulled.len()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let (left, right) = (self.by_cluster(pulled[a]), self.by_cluster(pulled[b]));
            // Either order of the product has the same traces, and one is the smaller.
            let cross = if is_tall {
                product(left.transpose(), right)
            } else {
                product(left, right.transpose())
            };
            let entries = (0..cross.nrows()).flat_map(|i| (0..cross.nrows()).map(move |j| (i, j)));
            let mut sum: f64 = entries.map(|(i, j)| cross[(i, j)] * cross[(j, i)]).sum();
            sum += if is_tall { 0.0 } else { cross.squared_norm_l2() };
            for ((left, right), trace) in
                pulled[a].chunks(size).zip(pulled[b].chunks(size)).zip(&mut traces)
            {
                let own: f64 = left.iter().zip(right).map(|(a, b)| a * b).sum();
                sum -= own * own;
                *trace += if a == b { own } else { 0.0 };
            }
            total += if a == b { sum } else { 2.0 * sum };
            if is_tall && a == b {
                summed += cross;
            }
        }
        (total + summed.squared_norm_l2() - dot(&traces, &traces, |a, b| a * b)).max(0.0)
    }
}
