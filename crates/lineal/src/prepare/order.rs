//! Exact quantiles of any number of rows, in bounded memory.
//!
//! A pass keeps the values themselves while they are few. Otherwise it counts them in bins of their
//! leading bits, and the next pass looks only in the bins that hold the ranks wanted. That takes
//! four passes at most, and no result depends on the order of the rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, Result};
use crate::design::{Block, Design, Frame, LinearCombination};
use crate::pass::{Executor, Pass, Recode};

const BIN_BITS: u32 = 16;
/// The most values that a pass keeps in all, here and on a cluster.
const MOST_KEPT: [usize; 2] = [1 << 22, 1 << 16];
/// Distinct values are counted up to this many.
const MOST_DISTINCT: usize = 64;

/// What is put in order.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Ranked {
    /// One of the frame's numbers.
    Number(usize),
    /// The size of a line's value, times the root of the row's weight.
    Size(Arc<Design>, LinearCombination),
}

pub(crate) struct Quantiles {
    pub values: Vec<f64>,
    /// How many distinct values there are, if they are few; otherwise at least 64.
    pub distinct: usize,
}

/// The keys of one ranked column that lie between two, inclusive.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Window {
    of: usize,
    low: u64,
    high: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct OrderPass {
    ranked: Vec<Ranked>,
    /// In order of their columns.
    windows: Vec<Window>,
    most_kept: usize,
}

/// What lies in a window: its keys, of which some may have been counted into bins.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sieve {
    keys: Vec<u64>,
    bins: Vec<u64>,
    distinct: Vec<u64>,
}

/// A whole number that sorts as the value does.
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 1 { !bits } else { bits | 1 << 63 }
}

fn value(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

impl Window {
    fn holds(self, key: u64) -> bool {
        (self.low..=self.high).contains(&key)
    }

    fn bin_of(self, key: u64) -> usize {
        ((key - self.low) >> self.shift()) as usize
    }

    /// A bin holds two to this power of keys.
    fn shift(self) -> u32 {
        (self.high - self.low).count_ones().saturating_sub(BIN_BITS)
    }
}

impl Sieve {
    fn note(&mut self, keys: &[u64]) {
        for key in keys {
            if self.distinct.len() == MOST_DISTINCT {
                return;
            } else if !self.distinct.contains(key) {
                self.distinct.push(*key);
            }
        }
    }

    fn bin(&mut self, window: Window) {
        self.bins.resize(1 << BIN_BITS, 0);
        self.keys.drain(..).for_each(|key| self.bins[window.bin_of(key)] += 1);
    }

    /// The narrower window that holds a rank, and the rank within that.
    fn narrow(&mut self, window: Window, mut rank: u64) -> (Window, u64) {
        let only = |key| (Window { low: key, high: key, ..window }, 0);
        if let [key] = self.distinct[..] {
            return only(key);
        } else if self.bins.is_empty() {
            return only(*self.keys.select_nth_unstable(rank as usize).1);
        }
        self.bin(window);
        let before = self
            .bins
            .iter()
            .take_while(|&&count| rank.checked_sub(count).map(|left| rank = left).is_some());
        let low = window.low + ((before.count() as u64) << window.shift());
        (Window { low, high: low + ((1 << window.shift()) - 1), ..window }, rank)
    }
}

impl Pass for OrderPass {
    type State = Vec<Sieve>;
    const WEIGHS_COUNTS: bool = true;

    fn start(&self) -> Vec<Sieve> {
        vec![Sieve::default(); self.windows.len()]
    }

    fn fold(&self, sieves: &mut Vec<Sieve>, block: &Block<'_>) -> Result<()> {
        let (mut sizes, mut sized) = ([0.0; BLOCK_ROWS], None);
        for (sieve, &window) in sieves.iter_mut().zip(&self.windows) {
            let values = match &self.ranked[window.of] {
                Ranked::Number(number) => block.numbers[*number],
                Ranked::Size(design, line) => {
                    if sized.replace(window.of) != Some(window.of) {
                        line.evaluate(design, block, &mut sizes);
                        sizes.iter_mut().for_each(|size| *size = size.abs());
                        if block.weights.is_some() {
                            sizes
                                .iter_mut()
                                .zip(block.own_weights())
                                .for_each(|(size, weight)| *size *= weight.sqrt());
                        }
                    }
                    &sizes[..block.len()]
                }
            };
            if let Some(counts) = block.counts {
                sieve.bin(window);
                for (key, &count) in
                    values.iter().map(|&of| key(of)).zip(counts).filter(|of| window.holds(of.0))
                {
                    sieve.note(&[key]);
                    sieve.bins[window.bin_of(key)] += count as u64;
                }
                continue;
            }
            let mut keys = std::mem::take(&mut sieve.keys);
            let before = keys.len();
            keys.extend(values.iter().map(|&of| key(of)).filter(|&key| window.holds(key)));
            sieve.note(&keys[before..]);
            sieve.keys = keys;
            if sieve.keys.len() > self.most_kept {
                sieve.bin(window);
            }
        }
        Ok(())
    }

    fn merge(&self, sieves: &mut Vec<Sieve>, later: Vec<Sieve>, _: &Recode<'_>) -> Result<()> {
        for ((sieve, more), &window) in sieves.iter_mut().zip(later).zip(&self.windows) {
            sieve.note(&more.distinct);
            sieve.keys.extend(more.keys);
            if sieve.keys.len() > self.most_kept || !sieve.bins.is_empty() || !more.bins.is_empty()
            {
                sieve.bin(window);
                sieve.bins.iter_mut().zip(more.bins).for_each(|(total, more)| *total += more);
            }
        }
        Ok(())
    }
}

/// The values at some shares of each column, interpolated as R's default does. `None` for no rows.
pub(crate) fn quantiles(
    executor: &Executor<'_>,
    frame: &Frame,
    wanted: Vec<(Ranked, Vec<f64>)>,
) -> Result<Option<Vec<Quantiles>>> {
    let (ranked, shares): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    let whole = |of| Window { of, low: 0, high: u64::MAX };
    let mut pass =
        OrderPass { windows: (0..ranked.len()).map(whole).collect(), ranked, most_kept: 0 };
    let run = |pass: &mut OrderPass| {
        pass.most_kept = MOST_KEPT[usize::from(executor.is_remote())] / pass.windows.len();
        executor.run(frame, pass)
    };
    let first = run(&mut pass)?;
    let (Some(last), mut sieves) =
        (first.tally.used.max(first.tally.counted).checked_sub(1), first.state)
    else {
        return Ok(None);
    };
    let distinct: Vec<usize> = sieves.iter().map(|sieve| sieve.distinct.len()).collect();
    let places = || {
        shares
            .iter()
            .enumerate()
            .flat_map(|(of, all)| all.iter().map(move |share| (of, share * last as f64)))
    };
    let either_side = |(of, place): (usize, f64)| {
        [place.floor(), place.ceil()].map(|rank| (whole(of), rank as u64))
    };
    let mut sought: Vec<(Window, u64)> = places().flat_map(either_side).collect();
    loop {
        let mut next = Vec::new();
        for (window, rank) in &mut sought {
            if let Some(at) = pass.windows.iter().position(|known| known == window) {
                (*window, *rank) = sieves[at].narrow(*window, *rank);
                next.extend(Some(*window).filter(|new| new.low < new.high && !next.contains(new)));
            }
        }
        if next.is_empty() {
            break;
        }
        pass.windows = next;
        sieves = run(&mut pass)?.state;
    }
    let mut found: Vec<_> =
        distinct.into_iter().map(|distinct| Quantiles { values: Vec::new(), distinct }).collect();
    for ((of, place), pair) in places().zip(sought.as_chunks::<2>().0) {
        let [below, above] = pair.map(|(window, _)| value(window.low));
        found[of].values.push(below + place.fract() * (above - below));
    }
    Ok(Some(found))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::irregular;
    use crate::design::{Design, Roles};
    use crate::source::Table;

    #[test]
    fn more_values_than_are_kept_give_the_quantiles_of_sorting() -> Result<()> {
        let rows = MOST_KEPT[0] as u64 / 16 + 1_001;
        let kinds: [fn(u64) -> f64; 3] =
            [|row| irregular(row).tan(), |row| (row % 3) as f64, |row| 2e3 + 1e-9 * irregular(row)];
        for kind in kinds {
            let mut values: Vec<f64> = (0..rows).map(kind).collect();
            let data = Table::new().numbers("y", values.clone());
            let design = Design::bind(&"y ~ 1".parse()?, &data, Roles::default())?;
            let wanted =
                vec![(Ranked::Number(design.responses[0].number), vec![0.0, 0.25, 0.5, 1.0]); 16];
            let found =
                quantiles(&Executor::new(&data), &design.frame, wanted)?.expect("there are rows");
            values.sort_by(f64::total_cmp);
            assert_eq!(
                found[15].values,
                [0, 1, 2, 4].map(|quarters| values[quarters * (values.len() - 1) / 4])
            );
        }
        Ok(())
    }
}
