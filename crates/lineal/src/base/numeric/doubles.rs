//! Vectors of double-double numbers.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Double, vectorized};

/// High and low words are kept apart, so that loops over them vectorise.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Doubles {
    high: Vec<f64>,
    low: Vec<f64>,
}

/// The product without its last normalising step, for [`Double::accumulate`].
#[inline(always)]
fn product(a: Double, b: Double) -> Double {
    let high = Double::product(a.0, b.0);
    Double(high.0, a.0.mul_add(b.1, a.1.mul_add(b.0, high.1)))
}

#[inline(always)]
fn accumulate(high: &mut f64, low: &mut f64, value: Double) {
    let mut total = Double(*high, *low);
    total.accumulate(value);
    Double(*high, *low) = total;
}

#[inline(always)]
fn accumulate_lanes<const N: usize>(
    high: &mut [f64; N],
    low: &mut [f64; N],
    value: impl Fn(usize) -> Double,
) {
    // Working on copies shows the compiler that nothing overlaps.
    let (mut new_high, mut new_low) = (*high, *low);
    for lane in 0..N {
        accumulate(&mut new_high[lane], &mut new_low[lane], value(lane));
    }
    (*high, *low) = (new_high, new_low);
}

impl Doubles {
    pub fn zeros(length: usize) -> Self {
        Self { high: vec![0.0; length], low: vec![0.0; length] }
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self { high: Vec::with_capacity(capacity), low: Vec::with_capacity(capacity) }
    }

    pub fn len(&self) -> usize {
        self.high.len()
    }

    /// Lengthens it with zeros to at least `length`.
    pub fn grow(&mut self, length: usize) {
        self.high.resize(length.max(self.high.len()), 0.0);
        self.low.resize(self.high.len(), 0.0);
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Double {
        Double::sum(self.high[index], self.low[index])
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, value: Double) {
        Double(self.high[index], self.low[index]) = value;
    }

    pub fn iter(&self) -> impl Iterator<Item = Double> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// A copy of some entries.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let (mut high, mut low) = (self.high[range.clone()].to_vec(), self.low[range].to_vec());
        vectorized!(for (high, low) in high.iter_mut().zip(&mut low) {
            Double(*high, *low) = Double::sum(*high, *low);
        });
        Self { high, low }
    }

    /// Asks for an entry to be brought into the cache, without waiting. It may lie past the end.
    #[inline(always)]
    #[allow(unsafe_code, unused_variables)]
    pub fn prefetch(&self, index: usize) {
        #[cfg(target_arch = "x86_64")]
        for words in [&self.high, &self.low] {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every x86-64 processor has this hint, which reads nothing and cannot fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(words.as_ptr().wrapping_add(index).cast()) }
        }
    }

    /// The high words alone.
    pub fn highs(&self) -> &[f64] {
        &self.high
    }

    /// The same, to be added to where that is known to round nothing.
    pub fn highs_mut(&mut self) -> &mut [f64] {
        &mut self.high
    }

    #[inline(always)]
    pub fn accumulate(&mut self, index: usize, value: Double) {
        accumulate(&mut self.high[index], &mut self.low[index], value);
    }

    /// Adds a run of values from `start` on, given as their high words and their low words.
    #[inline(always)]
    pub fn accumulate_all<const N: usize>(&mut self, start: usize, more: [f64; N], less: [f64; N]) {
        let (high, low) = (&mut self.high[start..start + N], &mut self.low[start..start + N]);
        let (high, low) = (&mut high.as_chunks_mut::<N>().0[0], &mut low.as_chunks_mut().0[0]);
        accumulate_lanes(high, low, |lane| Double(more[lane], less[lane]));
    }

    /// Adds `factor * values` from `start` on, four at a time. Call it inside [`vectorized`].
    #[inline(always)]
    pub fn add_products(&mut self, start: usize, factor: f64, values: &[[f64; 4]]) {
        let (high, low) =
            (self.high[start..].as_chunks_mut::<4>().0, self.low[start..].as_chunks_mut::<4>().0);
        for ((high, low), values) in high.iter_mut().zip(low).zip(values) {
            let values = *values;
            accumulate_lanes(high, low, |lane| Double::product(factor, values[lane]));
        }
    }

    /// Adds `other[from..from + length]` from `start` on, keeping full precision.
    #[inline(always)]
    pub fn add_range(&mut self, start: usize, other: &Self, from: usize, length: usize) {
        let totals = self.high[start..start + length].iter_mut().zip(&mut self.low[start..]);
        for ((high, low), (&more, &less)) in
            totals.zip(other.high[from..].iter().zip(&other.low[from..]))
        {
            Double(*high, *low) = Double(*high, *low) + Double(more, less);
        }
    }

    /// Each entry times `factor`.
    pub fn times(mut self, factor: Double) -> Self {
        vectorized!(for (high, low) in self.high.iter_mut().zip(&mut self.low) {
            Double(*high, *low) = Double::sum(*high, *low) * factor;
        });
        self
    }

    /// The same with one more entry.
    pub fn with(mut self, last: Double) -> Self {
        self.high.push(last.0);
        self.low.push(last.1);
        self
    }

    /// Adds `factor * other` from `start` on.
    pub fn add_multiple(&mut self, start: usize, factor: Double, other: &Self) {
        self.add_multiple_within(start..self.len(), factor, other);
    }

    /// The same for plain numbers.
    pub fn add_scaled(&mut self, start: usize, factor: Double, values: &[f64]) {
        let totals = self.high[start..].iter_mut().zip(&mut self.low[start..]);
        vectorized!(for ((high, low), &value) in totals.zip(values) {
            accumulate(high, low, product(factor, value.into()));
        });
    }

    /// As [`Self::add_multiple`], but no further than the end of a range.
    pub fn add_multiple_within(&mut self, range: Range<usize>, factor: Double, other: &Self) {
        // A large factor's blocks are mostly this short.
        if let ([high], [low]) = (&other.high[..], &other.low[..])
            && !range.is_empty()
        {
            return self.accumulate(range.start, product(factor, Double(*high, *low)));
        }
        let totals = self.high[range.clone()].iter_mut().zip(&mut self.low[range]);
        vectorized!(for ((high, low), (&more, &less)) in
            totals.zip(other.high.iter().zip(&other.low))
        {
            accumulate(high, low, product(factor, Double(more, less)));
        });
    }

    /// The inner product of `self[start..]` and `other[from..]` over `length` entries.
    pub fn dot(&self, start: usize, other: &Self, from: usize, length: usize) -> Double {
        // A fixed number of lanes gives the same bits on every instruction set.
        const LANES: usize = 8;
        if length == 0 {
            return Double::ZERO;
        }
        let words =
            [&self.high[start..], &self.low[start..], &other.high[from..], &other.low[from..]];
        let [(a, a_rest), (b, b_rest), (c, c_rest), (d, d_rest)] =
            words.map(|word| word[..length].as_chunks::<LANES>());
        vectorized!({
            let (mut high, mut low) = ([0.0; LANES], [0.0; LANES]);
            for (((a, b), c), d) in a.iter().zip(b).zip(c).zip(d) {
                for lane in 0..LANES {
                    let term = product(Double(a[lane], b[lane]), Double(c[lane], d[lane]));
                    accumulate(&mut high[lane], &mut low[lane], term);
                }
            }
            let mut total = Double::ZERO;
            if !a.is_empty() {
                (0..LANES).for_each(|lane| total.accumulate(Double(high[lane], low[lane])));
            }
            for (((&a, &b), &c), &d) in a_rest.iter().zip(b_rest).zip(c_rest).zip(d_rest) {
                total.accumulate(product(Double(a, b), Double(c, d)));
            }
            total.normalized()
        })
    }
}

impl From<Vec<f64>> for Doubles {
    fn from(high: Vec<f64>) -> Self {
        Self { low: vec![0.0; high.len()], high }
    }
}

impl FromIterator<Double> for Doubles {
    fn from_iter<I: IntoIterator<Item = Double>>(values: I) -> Self {
        let (high, low) = values.into_iter().map(|value| (value.0, value.1)).unzip();
        Self { high, low }
    }
}
