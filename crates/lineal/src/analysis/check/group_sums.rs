//! Tests of whether a group's errors move together, from sums for a bounded number of groups.
//!
//! Residuals may sum to zero in each group whatever the errors are. So one test is of their
//! products with each estimate's weights, and the other of how each follows the group's last.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::classic::Lag;
use crate::base::{Distribution, add_all};

/// Of more groups, those of least hash are kept.
const KEPT: usize = 2_000;
/// How many slopes are followed, beside the mean.
const FOLLOWED: usize = 8;

#[derive(Serialize, Deserialize)]
pub(super) struct GroupSums {
    groups: HashMap<u64, Group>,
    cutoff: u64,
    /// Whether the groups have random effects, whose means the leverages do not allow for.
    are_random: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Group {
    rows: f64,
    /// Of the residuals, in the data's order.
    sum: f64,
    lag: Lag,
    /// For each followed estimate: the sum of the scores, that of their squares as in HC2, and the
    /// same two of the estimate's weights.
    scores: Vec<[f64; 4]>,
    /// With random effects: the products of each estimate's weights with those of each earlier one.
    crossed: Vec<f64>,
}

impl Group {
    /// The residuals' sum of squares about their mean.
    fn spread(&self) -> f64 {
        self.lag.squares - self.sum * self.sum / self.rows
    }

    /// The squares that slopes of its own on some estimates' weights explain, and how many it takes.
    fn explained_by(&self, set: &[usize]) -> (f64, f64) {
        let sum = |at: usize| set.get(at).map_or(self.sum, |&of| self.scores[of][2]);
        let product = |late: usize, early: usize| match (set.get(late), set.get(early)) {
            (Some(&own), _) if late == early => self.scores[own][3],
            (Some(&late), Some(&early)) => self.crossed[late * (late - 1) / 2 + early],
            (None, Some(&early)) => self.scores[early][0],
            _ => self.lag.squares,
        };
        // Cholesky's factor of the centred products, with the residuals last.
        let (mut factor, mut explained) = (Vec::<Vec<f64>>::new(), 0.0);
        for at in 0..set.len() {
            let left = |late: usize| {
                let earlier = factor.iter().map(|column| column[late] * column[at]).sum::<f64>();
                product(late.max(at), late.min(at)) - sum(late) * sum(at) / self.rows - earlier
            };
            if left(at) > 1e-9 * product(at, at) {
                let column = Vec::from_iter((0..=set.len()).map(|of| left(of) / left(at).sqrt()));
                explained += column[set.len()].powi(2);
                factor.push(column);
            }
        }
        (explained, factor.len() as f64)
    }

    /// Its lagged products, less their mean over all orders of its rows.
    fn excess(&self) -> f64 {
        self.lag.products - (self.sum * self.sum - self.lag.squares) / self.rows
    }
}

/// What one estimate's scores show.
pub(super) struct Tested {
    /// Its position among the watched estimates.
    pub estimate: usize,
    pub p_value: f64,
    /// The factor by which clustering widens its error.
    pub ratio: f64,
    /// The F test for each group's having its own slopes for the term, which takes the spread to be even.
    pub classic: f64,
    /// Whether the estimate compares rows within groups, and not groups with each other.
    pub is_within: bool,
}

/// Positions among `count` watched estimates, of which the mean is the last.
fn followed(count: usize) -> impl Iterator<Item = usize> + Clone {
    (0..count).filter(move |&at| at < FOLLOWED || at + 1 == count)
}

/// The p-value for the residuals' having no slope, in any group, on some followed estimates' weights.
fn own_slopes(groups: &[&Group], set: &[usize]) -> f64 {
    let (mut explained, mut total, mut slopes, mut df) = (0.0, 0.0, -(set.len() as f64), 0.0);
    for group in groups {
        if let (squares, count @ 1.0..) = group.explained_by(set) {
            (explained, total) = (explained + squares, total + group.spread());
            (slopes, df) = (slopes + count, df + group.rows - 1.0 - count);
        }
    }
    let statistic = explained / slopes / ((total - explained) / df);
    if slopes > 0.0 && df > 0.0 { Distribution::F(slopes, df).upper_tail(statistic) } else { 1.0 }
}

/// Whether nearly all the variation of a followed estimate's weights is within groups.
fn is_within(groups: &[&Group], at: usize) -> bool {
    let between = groups.iter().map(|group| group.scores[at][2].powi(2) / group.rows).sum::<f64>();
    between < 0.1 * groups.iter().map(|group| group.scores[at][3]).sum::<f64>()
}

impl GroupSums {
    pub fn new(are_random: bool) -> Self {
        Self { groups: HashMap::default(), cutoff: u64::MAX, are_random }
    }

    /// `hashes` names each row's group. `weights` has those of one watched estimate after another.
    pub fn add(
        &mut self,
        hashes: impl Iterator<Item = Option<u64>>,
        [residuals, weights, leverage]: [&[f64]; 3],
    ) {
        let (rows, estimates) = (residuals.len(), followed(weights.len() / residuals.len()));
        let slopes = if self.are_random { estimates.clone().count() - 1 } else { 0 };
        let pairs = (0..slopes).flat_map(|late| (0..late).map(move |early| (late, early)));
        for (row, hash) in hashes.enumerate() {
            let Some(hash) = hash.filter(|&hash| hash <= self.cutoff) else { continue };
            let group = self.groups.entry(hash).or_insert_with(|| Group {
                scores: vec![[0.0; 4]; estimates.clone().count()],
                crossed: vec![0.0; pairs.clone().count()],
                ..Group::default()
            });
            group.rows += 1.0;
            group.sum += residuals[row];
            group.lag.merge(Lag::of_one(residuals[row]));
            let inflation = (1.0 - leverage[row]).max(1e-9).recip();
            for (sums, estimate) in group.scores.iter_mut().zip(estimates.clone()) {
                let weight = weights[estimate * rows + row];
                let score = weight * residuals[row];
                add_all(sums, &[score, score * score * inflation, weight, weight * weight]);
            }
            for (sum, (late, early)) in group.crossed.iter_mut().zip(pairs.clone()) {
                *sum += weights[late * rows + row] * weights[early * rows + row];
            }
        }
        self.bound();
    }

    fn bound(&mut self) {
        if self.groups.len() > 2 * KEPT {
            self.cutoff = self.least()[KEPT - 1];
            self.groups.retain(|hash, _| *hash <= self.cutoff);
        }
    }

    fn least(&self) -> Vec<u64> {
        let mut hashes: Vec<u64> = self.groups.keys().copied().collect();
        hashes.sort_unstable();
        hashes.truncate(KEPT);
        hashes
    }

    fn kept(&self) -> Vec<&Group> {
        self.least()
            .iter()
            .map(|hash| &self.groups[hash])
            .filter(|group| group.rows > 1.0)
            .collect()
    }

    pub fn merge(&mut self, later: Self) {
        self.cutoff = self.cutoff.min(later.cutoff);
        self.groups.retain(|hash, _| *hash <= self.cutoff);
        for (hash, more) in later.groups.into_iter().filter(|(hash, _)| *hash <= self.cutoff) {
            let group = self.groups.entry(hash).or_default();
            group.rows += more.rows;
            group.sum += more.sum;
            group.lag.merge(more.lag);
            group.scores.resize(more.scores.len(), [0.0; 4]);
            add_all(group.scores.as_flattened_mut(), more.scores.as_flattened());
            group.crossed.resize(more.crossed.len(), 0.0);
            add_all(&mut group.crossed, &more.crossed);
        }
        self.bound();
    }

    /// A test for each followed estimate. `terms` has the term of each watched one that is a level's.
    ///
    /// A group's squared sum over its sum of squares has mean 1 however the spread varies, and the
    /// groups' total is no wider than a chi-square.
    pub fn tests(&self, terms: &[Option<usize>]) -> Vec<Tested> {
        let groups = self.kept();
        let test = |(at, estimate): (usize, usize)| {
            let each = groups.iter().map(|group| {
                let lost = if self.are_random { group.rows / (group.rows - 1.0) } else { 1.0 };
                (group.scores[at][0].powi(2), group.scores[at][1] * lost)
            });
            let (between, within) = each.clone().fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            let ratios = each.filter(|of| of.1 > 1e-12 * within).map(|of| of.0 / of.1);
            let df = ratios.clone().count() as f64;
            let p_value = Distribution::ChiSquared(df).upper_tail(ratios.sum());
            let ratio = (between / within).sqrt();
            let is_sibling = |&of: &usize| terms[of] == terms[estimate];
            let set = match terms[estimate] {
                Some(_) => Vec::from_iter((0..terms.len().min(FOLLOWED)).filter(is_sibling)),
                None => vec![at],
            };
            let classic = if self.are_random { own_slopes(&groups, &set) } else { 1.0 };
            let tested =
                Tested { estimate, p_value, ratio, classic, is_within: is_within(&groups, at) };
            (df >= 3.0 && within > 1e-18).then_some(tested)
        };
        followed(terms.len()).enumerate().filter_map(test).collect()
    }

    /// The correlation of a group's neighbouring residuals, beyond that of its others.
    pub fn serial_correlation(&self) -> f64 {
        let total = |of: fn(&Group) -> f64| self.kept().into_iter().map(of).sum::<f64>();
        total(Group::excess) / total(Group::spread)
    }

    /// The p-value for a group's residuals being no more like their neighbours than like its others.
    ///
    /// Over all orders of a group's rows, the mean of its lagged products is known. This is a t test
    /// of the groups' departures from that, each over its own sum of squares.
    pub fn serial_p_value(&self) -> Option<f64> {
        let groups = self.kept();
        let total = |of: &dyn Fn(&Group) -> f64| groups.iter().map(|group| of(group)).sum::<f64>();
        // A few long series say more by their rows than by their number.
        if groups.len() < 30 && total(&|group| group.rows) >= 8.0 * groups.len() as f64 {
            let z = total(&Group::excess) / total(&|group| group.lag.squared_products).sqrt();
            return z.is_finite().then(|| Distribution::Normal.upper_tail(z));
        }
        let departure = |group: &Group| {
            let (rows, spread) = (group.rows, group.spread());
            (rows > 3.0 && spread > 0.0).then(|| group.excess() / spread * rows.sqrt())
        };
        let departures: Vec<f64> = groups.iter().copied().filter_map(departure).collect();
        let count = departures.len() as f64;
        let mean = departures.iter().sum::<f64>() / count;
        let variance = departures.iter().map(|of| (of - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let t = mean / (variance / count).sqrt();
        (count >= 4.0 && t.is_finite()).then(|| Distribution::T(count - 1.0).upper_tail(t))
    }
}
