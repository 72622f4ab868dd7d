//! Absorbed effects in the exact jackknife.
//!
//! Those nested in the clusters leave with their cluster, so they are swept out. The others, such as
//! years, are shared between clusters and must be estimated again, so they count as predictors.

use faer::{Mat, Side};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Clustering;
use crate::base::{Entry, Sparse, Symmetric};
use crate::design::{Block, Design};
use crate::source::MISSING;

/// A level, or a combination of levels, is redundant if less than this share of its weight is left.
const REDUNDANT: f64 = 1e-10;

/// Each set of effects with where its levels start in one series: the crossed ones, then the nested ones
/// from the smallest to the largest.
#[derive(Serialize, Deserialize)]
pub(super) struct Effects {
    pub crossed: Vec<(usize, usize)>,
    /// How many levels those have.
    pub count: usize,
    /// Left empty if none is crossed, as the columns have lost them already.
    nested: Vec<(usize, usize)>,
    end: usize,
}

/// How the nested levels meet all the others.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Nesting {
    /// The weight of each nested level with itself and with each earlier level.
    links: Sparse,
    /// Each nested level's cluster.
    homes: Vec<u32>,
}

/// About how many unknowns the effects add to each cluster's equations.
pub(super) fn unknowns(design: &Design, of: &Clustering) -> usize {
    let Effects { count, nested, .. } = Effects::new(design, of);
    count + nested.last().map_or(0, |(_, start)| (start - count) / of.count)
}

impl Effects {
    pub fn new(design: &Design, of: &Clustering) -> Self {
        let levels = |set: usize| design.frame.levels(design.absorbed.factor_of(set)).len();
        let mut sets: Vec<_> =
            design.absorbed.sets().map(|(position, _)| of.nested[position]).zip(0..).collect();
        sets.sort_by_key(|&(is_nested, set)| (is_nested, levels(set)));
        let mut effects = Self { crossed: Vec::new(), count: 0, nested: Vec::new(), end: 0 };
        for (is_nested, set) in sets.into_iter().filter(|_| of.nested.contains(&false)) {
            let list = if is_nested { &mut effects.nested } else { &mut effects.crossed };
            list.push((set, effects.end));
            effects.end += levels(set);
            effects.count = if is_nested { effects.count } else { effects.end };
        }
        effects
    }

    pub fn add(
        &self,
        to: &mut Nesting,
        (design, block): (&Design, &Block<'_>),
        information: &[f64],
        clusters: &[u32],
    ) {
        let entries = |&(set, start): &(usize, usize)| {
            let levels = block.factors[design.absorbed.factor_of(set)]
                .iter()
                .map(move |&code| start as u32 + code);
            levels.zip(design.absorbed.orthogonal(set, block))
        };
        for (index, own) in self.nested.iter().enumerate() {
            to.homes.resize(self.end, MISSING);
            entries(own)
                .zip(clusters)
                .for_each(|((level, _), &home)| to.homes[level as usize] = home);
            for other in self.crossed.iter().chain(&self.nested[..=index]) {
                let rows = entries(own).zip(entries(other)).zip(information);
                to.links.add(
                    rows.map(|(((a, of_a), (b, of_b)), weight)| {
                        (a, b, weight * of_a * of_b).into()
                    }),
                );
            }
        }
    }

    /// For each cluster, what its nested effects explain of the crossed indicators' cross-products.
    pub fn explained(
        &self,
        nesting: &Nesting,
        clusters: usize,
    ) -> impl Fn(usize) -> Symmetric + Sync {
        let mut by_cluster = vec![Vec::new(); clusters];
        for link in nesting.links.clone().into_rows() {
            by_cluster[nesting.homes[link.row as usize] as usize].push(link);
        }
        let (count, largest) = (self.count, self.nested.last().map_or(0, |of| of.1) as u32);
        move |cluster| eliminate(&by_cluster[cluster], count, largest)
    }
}

/// One over the root of an effect's weight. A slope on what does not vary in its level has none.
fn unit(weight: f64) -> f64 {
    if weight > 0.0 { weight.sqrt().recip() } else { 0.0 }
}

/// `links` are one cluster's, in order of row. Levels from `largest` on share no row with each other.
fn eliminate(links: &[Entry], crossed: usize, largest: u32) -> Symmetric {
    let (smaller, rest) = links.split_at(links.partition_point(|link| link.row < largest));
    let own = smaller.iter().filter(|link| link.row == link.column).zip(crossed..);
    let places: HashMap<_, _> = own.map(|(link, at)| (link.row, (at, unit(link.value)))).collect();
    // With a nested level in units of its weight's root, one tolerance suits all.
    let place = |level: u32| places.get(&level).copied().unwrap_or((level as usize, 1.0));
    let mut matrix = Symmetric::from_fn(crossed + places.len(), |_, _| 0.0);
    for link in smaller {
        let ((a, of_a), (b, of_b)) = (place(link.row), place(link.column));
        matrix.add(a, b, link.value * of_a * of_b);
    }
    for level in rest.chunk_by(|a, b| a.row == b.row) {
        let weight: f64 = level.iter().filter(|of| of.row == of.column).map(|of| of.value).sum();
        let weight = weight.max(f64::MIN_POSITIVE);
        let placed = |link: &Entry| (place(link.column).0, place(link.column).1 * link.value);
        let met: Vec<_> = level.iter().filter(|of| of.row != of.column).map(placed).collect();
        for (index, &(a, of_a)) in met.iter().enumerate() {
            met[..=index].iter().for_each(|&(b, of_b)| matrix.add(a, b, -of_a / weight * of_b));
        }
    }
    matrix.sweep(crossed..matrix.size, REDUNDANT);
    Symmetric::from_fn(crossed, |a, b| -matrix.row(a)[b])
}

/// The columns that turn the crossed indicators into orthonormal ones, given their weights and the
/// cross-products that the nested effects leave.
pub(super) fn whitener(weights: &[f64], left: &Symmetric) -> Option<Mat<f64>> {
    let (size, unit) = (left.size, |at: usize| unit(weights[at]));
    if size == 0 {
        return Some(Mat::new());
    }
    let scaled = Mat::from_fn(size, size, |a, b| left.row(a)[b] * unit(a) * unit(b));
    let eigen = scaled.self_adjoint_eigen(Side::Lower).ok()?;
    let kept: Vec<usize> = (0..size).filter(|&at| eigen.S()[at] > REDUNDANT).collect();
    let entry =
        |level, at: usize| eigen.U()[(level, kept[at])] * unit(level) / eigen.S()[kept[at]].sqrt();
    Some(Mat::from_fn(size, kept.len(), entry))
}

impl Nesting {
    pub fn merge(&mut self, later: Self, recode: impl Fn(u32) -> u32) {
        self.links.add(later.links.into_additions());
        self.homes.resize(self.homes.len().max(later.homes.len()), MISSING);
        let met = self.homes.iter_mut().zip(later.homes).filter(|(_, code)| *code != MISSING);
        met.for_each(|(home, code)| *home = recode(code));
    }
}
