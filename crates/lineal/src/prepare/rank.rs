//! How many degrees of freedom the indicators of several factors take.
//!
//! Two factors share one constant in each connected set of their levels (Abowd, Creecy and Kramarz).
//! That gives the rank if at most two factors add anything and none has slopes, and otherwise a bound.

use foldhash::HashMap;

use super::indicators::Indicators;

/// The most levels, outside the largest factor, whose rank is found by elimination.
const MOST_ELIMINATED: usize = 1_500;

/// The rank, or an upper bound on it, and whether it is the rank.
pub(super) fn of(indicators: &Indicators) -> (u64, bool) {
    let sizes = indicators.levels();
    let mut links: HashMap<[usize; 2], Vec<[u32; 2]>> = HashMap::default();
    for [(first, a), (second, b)] in indicators.links() {
        links.entry([first, second]).or_default().push([a as u32, b as u32]);
    }
    let sets = |factors: &[usize]| connected_sets(factors, sizes, &links);
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&factor| std::cmp::Reverse(sizes[factor]));
    let (mut rank, mut adding) = (0, Vec::new());
    for factor in order {
        let mut shared: Vec<(usize, usize)> =
            adding.iter().map(|&of| (sets(&[factor, of]), of)).collect();
        shared.sort_unstable();
        // What it shares with two others overlaps only in what all three share.
        let repeated = match shared[..] {
            [] => 0,
            [(only, _)] => only,
            [.., (next, b), (most, a)] => most + next - sets(&[factor, a, b]),
        };
        rank += sizes[factor] - repeated;
        adding.extend((repeated < sizes[factor]).then_some(factor));
    }
    let (all, rest) = indicators.counts();
    let slopes = all - sizes.iter().sum::<usize>();
    let is_exact = adding.len() <= 2 && slopes == 0;
    if is_exact || rest > MOST_ELIMINATED {
        return ((rank + slopes) as u64, is_exact);
    }
    let redundant = indicators.schur_complement().sweep(0..rest, 1e-10).len();
    ((rank + slopes).min(all - redundant) as u64, true)
}

/// By union and find.
fn connected_sets(
    factors: &[usize],
    sizes: &[usize],
    links: &HashMap<[usize; 2], Vec<[u32; 2]>>,
) -> usize {
    let start = |at: usize| factors[..at].iter().map(|&of| sizes[of]).sum::<usize>();
    let mut parents: Vec<usize> = (0..start(factors.len())).collect();
    let mut sets = parents.len();
    for (first, second) in (0..factors.len()).flat_map(|a| (0..factors.len()).map(move |b| (a, b)))
    {
        let starts = [start(first), start(second)];
        for pair in links.get(&[factors[first], factors[second]]).into_iter().flatten() {
            let [a, b] = [0, 1].map(|side| {
                let mut level = starts[side] + pair[side] as usize;
                while parents[level] != level {
                    parents[level] = parents[parents[level]];
                    level = parents[level];
                }
                level
            });
            parents[a.max(b)] = a.min(b);
            sets -= usize::from(a != b);
        }
    }
    sets
}
