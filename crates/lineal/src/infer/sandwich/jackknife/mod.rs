//! B. Hansen's adjusted jackknife: the spread of the estimates as each cluster is left out in turn,
//! with a scale and degrees of freedom for each contrast that make it exact for normal errors in
//! its first two moments.
//!
//! Everything is in whitened coordinates. There a cluster has the information `H` and the score
//! `s`, all the `H` sum to the identity, and leaving it out moves the estimates by `-(I - H)⁺s`.

mod effects;
mod exact;
mod information;
mod lone;
mod pass;
mod rows;
mod swept;

use std::sync::Arc;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use exact::Exact;
use information::Layout;
pub(crate) use pass::JackknifePass;
use pass::{Collected, Collector};
use rows::RowForm;

use super::{Inferred, Meat, Sandwich};
use crate::base::{
    LARGE_MATRIX, Result, add_scaled, congruent, irregular, norm, note, product, spectral,
};
use crate::design::{Frame, Label, ONE};
use crate::infer::SmallSample;
use crate::pass::Executor;
use crate::source::Levels;

/// A cluster alone determines a direction if the others hold less than this share of its information.
const ALONE: f64 = 1e-8;

/// From this many columns in a factor, two ways are combined only for the others.
const MANY_LEVELS: usize = 500;

/// One way of dividing the rows.
#[derive(Clone, Serialize, Deserialize)]
struct Clustering {
    /// The same factor twice, or for cells two.
    factors: [usize; 2],
    /// How many clusters it has; for cells, at most. The largest number if that is not known.
    count: usize,
    /// For each absorbed factor, whether each of its levels lies within one cluster.
    nested: Vec<bool>,
}

impl Clustering {
    /// Whether these are the intersections of two others, which are only taken off their sum.
    fn is_cells(&self) -> bool {
        self.factors[0] != self.factors[1]
    }
}

/// The jackknife of one clustering.
struct OneWay {
    /// The sum of the outer products of the moves.
    meat: Mat<f64>,
    /// See [`Meat::own`].
    own: Vec<(f64, f64)>,
    /// The directions that one cluster alone determines.
    lone: Vec<Vec<f64>>,
    /// `None` if it was approximated.
    exact: Option<Exact>,
}

pub(super) struct SummedScores {
    pub levels: Arc<Levels>,
    /// A column for each level: its score, then its leverage on each coefficient.
    pub scores: Mat<f64>,
    /// See [`Meat::unknown`].
    pub unknown: Option<Vec<f64>>,
}

/// What the jackknives of a model share.
struct Jackknife<'a> {
    sandwich: &'a Sandwich,
    executor: &'a Executor<'a>,
    frame: &'a Frame,
    /// See [`Sandwich::contrasts`].
    contrasts: Mat<f64>,
}

impl<'a> Jackknife<'a> {
    fn new(sandwich: &'a Sandwich, executor: &'a Executor<'a>, frame: &'a Frame) -> Self {
        Self { sandwich, executor, frame, contrasts: sandwich.contrasts() }
    }

    fn rank(&self) -> usize {
        self.contrasts.nrows()
    }

    fn is_estimated(&self, column: usize) -> bool {
        self.contrasts.col_as_slice(column).iter().any(|&entry| entry != 0.0)
    }

    fn threads(&self, work: usize) -> usize {
        if work < 200_000 { 1 } else { self.executor.threads() }
    }

    /// The clusters times the square and the cube of the unknowns: the exact method's memory and time.
    fn cost(&self, of: &Clustering) -> (f64, f64) {
        let size = (self.rank() + effects::unknowns(&self.sandwich.design, of)) as f64;
        (of.count as f64 * size * size, of.count as f64 * size * size * size)
    }

    /// Whether some absorbed levels each join a few of many clusters, as workers join firms. The exact
    /// scale is for independent errors, and then covers 89% where clusters have effects of their own.
    fn has_thin_levels(&self, of: &Clustering) -> bool {
        let (design, rows) = (&self.sandwich.design, self.sandwich.n as f64);
        let crossed =
            design.absorbed.factors.iter().zip(&of.nested).filter(|(_, nested)| !**nested);
        let mut sizes = crossed.map(|(&factor, _)| rows / design.frame.levels(factor).len() as f64);
        !of.is_cells() && sizes.any(|size| size < 5.0 && 2.0 * size < of.count as f64)
    }

    fn collector(&self, of: &Clustering) -> Collector {
        let (memory, time) = self.cost(of);
        // Cells matter less, and over so many clusters the approximation is very close.
        let most = if of.is_cells() || of.count > 10_000 { 1e6 } else { 1.6e7 };
        if time <= 1e9 && memory <= most && !self.has_thin_levels(of) {
            Collector::Whole(Layout::new(self, of, true))
        } else if of.is_cells() {
            let form = RowForm::raw(self).unwrap_or_else(|| RowForm::whitened(self, None));
            let width = form.raw.as_ref().map_or(form.dense, Vec::len);
            Collector::Scores(form, width)
        } else {
            let (sweeping, size) =
                (self.sweeping(of, self.sandwich.design.has_levels()), time / memory);
            let is_light =
                of.count > 10_000 && 20.0 * size < of.count as f64 && sweeping.form.raw.is_none();
            Collector::Swept(if is_light { sweeping.without_probes() } else { sweeping })
        }
    }

    fn collect_one(&self, of: &Clustering, collector: Collector) -> Result<Collected> {
        Ok(self.collect(vec![(of.clone(), collector)])?.remove(0))
    }

    fn one_way(&self, of: &Clustering, collected: Collected) -> Result<OneWay> {
        let again = || {
            self.one_way(of, self.collect_one(of, Collector::Whole(Layout::new(self, of, false)))?)
        };
        match &collected.collector {
            Collector::Whole(layout) => self.exact(layout, &collected).map_or_else(again, Ok),
            Collector::Swept(sweeping) => {
                let Some((found, is_close)) = self.swept(of, sweeping, &collected)? else {
                    return self.one_way(
                        of,
                        self.collect_one(of, Collector::Swept(self.sweeping(of, false)))?,
                    );
                };
                let (memory, time) = self.cost(of);
                let is_too_costly = memory > 1e8 || time > 5e10;
                if is_close || is_too_costly || of.nested.contains(&false) {
                    Ok(found)
                } else {
                    again()
                }
            }
            Collector::Scores(form, _) => {
                Ok(self.of_cells(collected.sums.groups.gram(0, &form.whitener(self))))
            }
        }
    }

    /// From the products of the cells' scores. If this is a little small, what it is taken from errs wide.
    fn of_cells(&self, products: Mat<f64>) -> OneWay {
        let Sandwich { n, df_residual, .. } = *self.sandwich;
        let meat = products * (n as f64 / df_residual.max(1) as f64);
        let ratios = congruent(meat.as_ref(), self.contrasts.as_ref());
        let own = (0..ratios.nrows()).map(|at| (ratios[(at, at)], f64::INFINITY)).collect();
        OneWay { meat, own, lone: Vec::new(), exact: None }
    }

    /// The jackknife of each clustering. They share one pass, unless they are large.
    fn all(&self, ways: &[Clustering]) -> Result<Vec<OneWay>> {
        let mut found = Vec::new();
        for ways in ways.chunks(if self.rank() < LARGE_MATRIX { ways.len() } else { 1 }) {
            let collectors = Vec::from_iter(ways.iter().map(|of| (of.clone(), self.collector(of))));
            if let [(of, Collector::Scores(..))] = &collectors[..]
                && let Some(products) =
                    self.sandwich.by_cell(self.executor, self.frame, (of.factors, of.count))?
            {
                found.push(self.of_cells(products));
                continue;
            }
            for (of, sums) in ways.iter().zip(self.collect(collectors)?) {
                found.push(self.one_way(of, sums)?);
            }
        }
        Ok(found)
    }

    /// See [`Meat::unknown`]. The directions' rounding is well under what that counts as a part.
    fn mixture<'d>(&self, directions: impl Iterator<Item = &'d Vec<f64>>) -> Option<Vec<f64>> {
        let mut mixture = None;
        for (direction, index) in directions.zip(0..) {
            let mixture = mixture.get_or_insert_with(|| vec![0.0; self.rank()]);
            add_scaled(mixture, 0.01 * irregular(index) / norm(direction), direction);
        }
        mixture
    }
}

impl Sandwich {
    pub(super) fn jackknife(&self, data: &Executor<'_>, inferred: &mut Inferred) -> Result<Meat> {
        let (mut frame, design) = (self.design.frame.clone(), &self.design);
        // With known levels no part's codes need translating, but every part that sums has all of them.
        for (&factor, levels) in
            design.clusters.iter().zip(&self.clusters).filter(|_| !data.is_remote())
        {
            frame.factors[factor].levels.get_or_insert_with(|| levels.clone());
        }
        let mut factors = design.clusters.clone();
        // A column that is absorbed too has its codes already.
        if let [only] = &mut factors[..]
            && !design.has_levels()
            && !data.is_remote()
            && let Some(&same) = design
                .absorbed
                .factors
                .iter()
                .find(|&&of| frame.factors[of].label == frame.factors[*only].label)
        {
            (frame.factors[*only].label, frame.factors[*only].levels) = (Label::Truth(ONE), None);
            *only = same;
        }
        let clustering = |at: usize| Clustering {
            factors: [factors[at]; 2],
            count: self.clusters[at].len(),
            nested: design.absorbed.nested_in.get(at).cloned().unwrap_or_default(),
        };
        let mut ways: Vec<Clustering> = (0..design.clusters.len()).map(clustering).collect();
        ways.dedup_by_key(|way| way.factors);
        if let [first, second] = &ways[..] {
            let count = first.count.saturating_mul(second.count).min(self.n as usize);
            let nested = first.nested.iter().zip(&second.nested).map(|(a, b)| a & b).collect();
            ways.push(Clustering { factors: [first.factors[0], second.factors[0]], count, nested });
        }
        let jackknife = Jackknife::new(self, data, &frame);
        let found = jackknife.all(&ways)?;

        let given = &found[..found.len().min(2)];
        let is_exact = given.iter().all(|way| way.exact.is_some());
        let counts: Vec<u64> = self.clusters.iter().map(|levels| levels.len() as u64).collect();
        let how = if is_exact { "" } else { " (approximated)" };
        inferred.used.description =
            format!("{}, by the adjusted jackknife{how}", self.clustered_by(&counts));
        inferred.used.df = counts.iter().min().map(|&count| count as f64 - 1.0);
        inferred.used.clusters = counts;

        let unknown = jackknife.mixture(given.iter().flat_map(|way| &way.lone));
        let own = |column: usize| {
            let ratio = |way: &OneWay| way.own[column].0;
            let ratios = found.iter().map(|way| Mat::from_fn(1, 1, |_, _| ratio(way))).collect();
            let df = given.iter().map(|way| way.own[column].1).fold(f64::INFINITY, f64::min);
            let is_known = given.iter().all(|way| ratio(way).is_finite());
            (if is_known { combined(ratios)[(0, 0)] } else { f64::NAN }, df)
        };
        let own: Vec<(f64, f64)> = (0..jackknife.contrasts.ncols()).map(own).collect();
        let is_lost = |&at: &usize| own[at].0.is_nan() && jackknife.is_estimated(at);
        let lone = unknown.as_ref().map_or(Vec::new(), |mixture| self.moved_by(mixture));
        let crowded: Vec<usize> =
            (0..own.len()).filter(is_lost).filter(|at| !lone.contains(at)).collect();
        self.note_lone(&lone, "cluster", inferred);
        if !crowded.is_empty() {
            let names = self.names(&crowded);
            inferred.notes.push(note!(OneCluster, "No standard error for {names}: the other terms leave too few clusters to measure it by."));
        }
        let matrix = match &found[..] {
            [first, second, cells]
                if (MANY_LEVELS..jackknife.rank()).contains(&self.whitener().blocked) =>
            {
                combined_beside_levels(
                    [first, second, cells].map(|of| &of.meat),
                    self.whitener().blocked,
                )
            }
            _ => combined(found.iter().map(|way| way.meat.clone()).collect()),
        };
        let small_sample = is_exact.then(|| Arc::new(Ways(found)) as _);
        Ok(Meat { matrix, unknown, is_wishart: true, own, small_sample })
    }

    fn note_lone(&self, columns: &[usize], unit: &str, inferred: &mut Inferred) {
        if !columns.is_empty() {
            let names = self.names(columns);
            inferred.notes.push(note!(OneCluster, "No standard error for {names}: such a coefficient cannot be estimated without one particular {unit}, so no comparison of {unit}s can show its error."));
        }
    }

    /// Sums the scores by a factor of times.
    pub(super) fn summed_scores(
        &self,
        executor: &Executor<'_>,
        frame: &Frame,
        factor: usize,
        inferred: &mut Inferred,
    ) -> Result<SummedScores> {
        let jackknife = Jackknife::new(self, executor, frame);
        let nested = vec![false; self.design.absorbed.factors.len()];
        let of = Clustering { factors: [factor; 2], count: usize::MAX, nested };
        let sweeping = jackknife.sweeping(&of, self.design.has_levels());
        let collected = jackknife.collect_one(&of, Collector::Swept(sweeping.clone()))?;
        let lone = jackknife
            .swept(&of, &sweeping, &collected)?
            .map_or(Vec::new(), |(found, _)| found.lone);
        let (unknown, rows) = (jackknife.mixture(lone.iter()), sweeping.form.whitener(&jackknife));
        unknown.iter().for_each(|of| self.note_lone(&self.moved_by(of), "time", inferred));
        let scores = collected.sums.groups.matrix().subrows(sweeping.scores_start(), rows.ncols());
        let (scores, leverages) = (product(rows.as_ref(), scores), collected.sums.groups.matrix());
        let entry = |at: usize, level| {
            at.checked_sub(scores.nrows())
                .map_or_else(|| scores[(at, level)], |at| leverages[(at, level)])
        };
        let scores = Mat::from_fn(scores.nrows() + sweeping.scores_start(), scores.ncols(), entry);
        let levels = collected.levels[factor].clone();
        Ok(SummedScores { levels, scores, unknown })
    }
}

/// One covariance, or for two ways `max(G + H - cells, G, H)`, as MacKinnon, Nielsen and Webb advise.
fn combined(mut ways: Vec<Mat<f64>>) -> Mat<f64> {
    let [first, second, cells] = &ways[..] else { return ways.remove(0) };
    let raised = |low: Mat<f64>, to: &Mat<f64>| spectral(&(to - &low), |gap| gap.max(0.0)) + low;
    let sum = if cells.is_all_finite() { first + second - cells } else { first.clone() };
    // Matrices have no one maximum, and the order of the columns must not matter.
    (raised(raised(sum.clone(), first), second) + raised(raised(sum, second), first)) * 0.5
}

/// The same from some coordinate on, which is all that contrasts outside a large factor use. The rest
/// is `G + H`, which errs wide and needs no eigenvectors of so large a matrix.
fn combined_beside_levels(ways: [&Mat<f64>; 3], first: usize) -> Mat<f64> {
    let (mut sum, size) = (ways[0] + ways[1], ways[0].nrows() - first);
    let corner = |of: &Mat<f64>| of.submatrix(first, first, size, size).to_owned();
    let floor = 1e-12 * corner(&sum).norm_max();
    let from = spectral(&corner(&sum), |of| if of > floor { of.sqrt().recip() } else { 0.0 });
    let scale = from * spectral(&combined(ways.map(corner).into()), |of| of.max(0.0).sqrt());
    let columns = product(sum.subcols(first, size), scale.as_ref());
    sum.subcols_mut(first, size).copy_from(columns);
    let rows = product(scale.transpose(), sum.subrows(first, size));
    sum.subrows_mut(first, size).copy_from(rows);
    sum
}

struct Ways(Vec<OneWay>);

impl SmallSample for Ways {
    fn adjust(&self, basis: MatRef<'_, f64>, _: MatRef<'_, f64>) -> (Mat<f64>, f64) {
        let adjusted = |way: &OneWay| {
            let plain = congruent(way.meat.as_ref(), basis);
            match &way.exact {
                Some(exact) => exact.adjust(&plain, basis),
                None => (plain, f64::INFINITY),
            }
        };
        let (ways, dfs): (Vec<_>, Vec<f64>) = self.0.iter().map(adjusted).unzip();
        (combined(ways), dfs.into_iter().take(2).fold(f64::INFINITY, f64::min))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_ways_beside_levels_are_combined_for_the_other_columns() {
        let square = |seed: u64| {
            let root = Mat::from_fn(9, 7, |a, b| irregular(seed + 10 * a as u64 + b as u64) - 1.5);
            product(root.transpose(), root.as_ref())
        };
        let ways = [0, 100, 200].map(square);
        let (found, corner) = (combined_beside_levels(ways.each_ref(), 4), |of: &Mat<f64>| {
            of.submatrix(4, 4, 3, 3).to_owned()
        });
        assert!((corner(&found) - combined(ways.iter().map(corner).collect())).norm_max() < 1e-12);
        assert!((&found - &ways[0] - &ways[1]).submatrix(0, 0, 4, 4).norm_max() < 1e-12);
        assert!(crate::base::semidefinite_root(&found).is_some());
    }
}
