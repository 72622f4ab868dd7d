//! The order in which random effects are eliminated, so that their factor stays sparse.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::tier::Tier;

/// With fewer levels, a dense factorisation is quick.
const FEW_LEVELS: usize = 600;
/// A level that meets more than so many others waits for the dense tail.
const MOST_NEIGHBOURS: usize = 400;
/// So does one that meets over one in so many of those that are left: blocked products are then quicker.
const DENSE: usize = 10;

/// Some consecutive levels of one tier.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub levels: Tier,
    pub tier: usize,
    /// Of that tier's levels.
    pub share: f64,
}

pub(super) struct Ordering {
    pub runs: Vec<Run>,
    /// How many of the runs are eliminated level by level. The rest make the dense tail.
    pub sparse: usize,
    /// Each effect's place in the runs.
    pub places: Vec<u32>,
}

impl Ordering {
    /// The `nested` tiers come first, and then these levels of the next.
    pub fn new(tiers: &[Tier], nested: usize, first: &[u32]) -> Self {
        let whole = |(tier, &levels)| Run { levels, tier, share: 1.0 };
        let mut runs = Vec::from_iter(tiers.iter().enumerate().map(whole));
        let mut places = Vec::from_iter(0..tiers[tiers.len() - 1].end() as u32);
        if first.is_empty() {
            return Self { runs, sparse: nested, places };
        }
        let Tier { levels, size, start } = tiers[nested];
        let mut is_first = vec![false; levels];
        first.iter().for_each(|&level| is_first[level as usize] = true);
        let order = first
            .iter()
            .map(|&level| level as usize)
            .chain((0..levels).filter(|&level| !is_first[level]));
        for (place, level) in order.enumerate() {
            (0..size).for_each(|at| {
                places[start + level * size + at] = (start + place * size + at) as u32
            });
        }
        let run = |from: usize, count: usize| Run {
            levels: Tier { levels: count, size, start: start + from * size },
            tier: nested,
            share: count as f64 / levels as f64,
        };
        runs.splice(nested..=nested, [run(0, first.len()), run(first.len(), levels - first.len())]);
        Self { runs, sparse: nested + 1, places }
    }
}

/// Those of so many levels that are worth eliminating one by one, each when it meets the fewest
/// others (Tinney and Walker's minimum degree). Levels meet if they are in one of the `cliques`.
/// At least one is always left.
pub(super) fn minimum_degree(levels: usize, cliques: impl FnOnce() -> Vec<Vec<u32>>) -> Vec<u32> {
    if levels < FEW_LEVELS {
        return Vec::new();
    }
    // Each list is sorted, and holds its own level. It is `None` once that is eliminated or too long.
    let mut neighbours = Vec::from_iter((0..levels as u32).map(|level| Some(vec![level])));
    let most = MOST_NEIGHBOURS.min(2 * levels / DENSE);
    let join = |list: &mut Option<Vec<u32>>, more: &[u32], gone: Option<u32>| {
        list.take_if(|_| more.len() > most);
        list.take_if(|list| {
            list.extend_from_slice(more);
            // The stable sort merges two sorted runs in one sweep.
            list.sort();
            list.dedup();
            list.retain(|&level| Some(level) != gone);
            list.len() > most
        });
    };
    for mut clique in cliques() {
        clique.sort_unstable();
        clique.dedup();
        for &level in clique.iter().filter(|_| clique.len() > 1) {
            join(&mut neighbours[level as usize], &clique, None);
        }
    }
    let entry = |level: u32, list: &Option<Vec<u32>>| Some(Reverse((list.as_ref()?.len(), level)));
    let mut queue = BinaryHeap::from_iter(
        (0..).zip(&neighbours).filter_map(|(level, list)| entry(level, list)),
    );
    let mut order = Vec::new();
    while let Some(Reverse((degree, level))) = queue.pop() {
        let Some(own) = neighbours[level as usize].take_if(|list| list.len() == degree) else {
            continue;
        };
        if DENSE * degree > levels - order.len() {
            break;
        }
        order.push(level);
        for &other in &own {
            join(&mut neighbours[other as usize], &own, Some(level));
            queue.extend(entry(other, &neighbours[other as usize]));
        }
    }
    // A few would save little, and slow the elimination of the levels before them.
    if 4 * order.len() < levels { Vec::new() } else { order }
}

#[cfg(test)]
mod tests {
    use faer::Mat;

    use super::super::system::{Equations, MixedModelSystem};
    use super::*;
    use crate::base::{Entry, irregular, scramble};

    #[test]
    fn a_sparse_order_gives_the_dense_ones_solution() {
        // Workers with a slope each, firms with one too, and three years. Workers move to nearby firms.
        let tiers = [(1800, 2, 0), (600, 2, 3600), (3, 1, 4800)]
            .map(|(levels, size, start)| Tier { levels, size, start });
        let (mut inner, mut border, mut cliques) =
            (Vec::<Entry>::new(), vec![0.0; 2 * 4803], vec![Vec::new(); 1800]);
        let mut corner = vec![0.0; 4];
        for row in 0..7200 {
            let (worker, draw) = (row / 4, |of: u64| irregular(4 * row as u64 + of) - 1.5);
            let firm = (worker / 3 + scramble(row as u64) as usize % 4) * 7 % 600;
            cliques[worker].push(firm as u32);
            let z = [
                (2 * worker, 1.0),
                (2 * worker + 1, draw(0)),
                (3600 + 2 * firm, 1.0),
                (3601 + 2 * firm, draw(1)),
                (4800 + row % 3, 1.0),
            ];
            let fixed = [draw(2), draw(3)];
            for (a, left) in z {
                let kept = z.iter().filter(|of| of.0 >= a || a < 4800 && of.0 / 2 == a / 2);
                inner.extend(
                    kept.map(|&(b, right)| Entry::from((a as u32, b as u32, left * right))),
                );
                (0..2).for_each(|at| border[2 * a + at] += left * fixed[at]);
            }
            (0..4).for_each(|at| corner[at] += fixed[at / 2] * fixed[at % 2]);
        }
        let roots = tiers.map(|of| {
            Mat::from_fn(
                of.size,
                of.size,
                |a, b| if a < b { 0.0 } else { 0.7 - 0.4 * (a - b) as f64 },
            )
        });
        let order = minimum_degree(600, || cliques);
        assert!(order.len() > 400, "{}", order.len());
        let [sparse, dense] = [&order[..], &[]].map(|first| {
            let system = MixedModelSystem::new(
                Ordering::new(&tiers, 1, first),
                inner.clone(),
                [border.clone(), corner.clone()],
            );
            let (reduced, solution) =
                (system.reduce(&roots).unwrap(), system.solve(&roots).unwrap());
            [
                vec![reduced.log_determinant / 1e3, reduced.residual()],
                solution.coefficients,
                solution.effects,
            ]
            .concat()
        });
        assert!(sparse.iter().zip(&dense).all(|(a, b)| (a - b).abs() < 1e-11));
    }
}
