//! Cross-products of columns to about 30 digits.
//!
//! A running sum of `a * b` starts at the anchor `4‖a‖‖b‖`. No partial sum can move it by more
//! than a quarter, so the difference of two successive sums is exact, and a second fused
//! multiply-add recovers just what the first rounded away. Whole numbers need only the first.

use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

use super::{Double, Doubles, Panel, vectorized};

/// How many columns stay in the first-level cache while the others stream past them.
const CACHED_COLUMNS: usize = 8;
/// How many stream past at a time: few enough for the second-level cache, with their totals.
const STREAMED_COLUMNS: usize = 64;

/// The lower triangle of a matrix of cross-products.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gram {
    size: usize,
    totals: Doubles,
}

fn packed(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

impl Gram {
    pub fn new(size: usize) -> Self {
        Self { size, totals: Doubles::zeros(packed(size, 0)) }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn get(&self, a: usize, b: usize) -> Double {
        self.totals.get(packed(a.max(b), a.min(b)))
    }

    /// Adds the cross-products of the panel's first columns.
    pub fn add(&mut self, panel: &Panel) {
        Arch::new().dispatch(Kernel { gram: self, panel });
    }

    /// The same in plain double-double: ten times slower, and one digit better.
    pub fn add_plainly(&mut self, panel: &Panel) {
        vectorized!(for (a, b) in (0..self.size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let mut lanes = [Double::ZERO; 4];
            let [left, right] = [a, b].map(|column| panel.columns[column].0.as_chunks::<4>().0);
            for (x, y) in left.iter().zip(right).take(panel.rows.div_ceil(4)) {
                for lane in 0..4 {
                    lanes[lane] += Double::product(x[lane], y[lane]);
                }
            }
            let total = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]) + self.get(a, b);
            self.totals.set(packed(a, b), total);
        });
    }

    pub fn merge(&mut self, other: &Self) {
        vectorized!(self.totals.add_range(0, &other.totals, 0, other.totals.len()));
    }
}

type Words = [f64; CACHED_COLUMNS];

/// One block's products of `A` columns with the cached ones, gathered to be recorded as vectors.
struct Strip<const A: usize> {
    high: [Words; A],
    low: [Words; A],
}

impl<const A: usize> Strip<A> {
    /// Returns how many cached columns the tile covered.
    #[inline(always)]
    fn put<const B: usize>(&mut self, start: usize, tile: [[Double; B]; A]) -> usize {
        for (i, sums) in tile.into_iter().enumerate() {
            for (j, sum) in (start..).zip(sums) {
                Double(self.high[i][j], self.low[i][j]) = sum;
            }
        }
        B
    }
}

struct Kernel<'a> {
    gram: &'a mut Gram,
    panel: &'a Panel,
}

impl WithSimd for Kernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let size = self.gram.size;
        for start in (0..size).step_by(STREAMED_COLUMNS) {
            let end = size.min(start + STREAMED_COLUMNS);
            for first in (0..end).step_by(CACHED_COLUMNS) {
                for a in (first.max(start)..end - 1).step_by(2) {
                    self.strip::<S, 2>(simd, a, first);
                }
                if end % 2 == 1 {
                    self.strip::<S, 1>(simd, end - 1, first);
                }
            }
        }
    }
}

impl Kernel<'_> {
    /// The `A` columns from `a` against those cached columns, from `first`, that are no later.
    #[inline(always)]
    fn strip<S: Simd, const A: usize>(&mut self, simd: S, a: usize, first: usize) {
        let end = (a + A).min(first + CACHED_COLUMNS);
        let is_whole = self.panel.is_whole(a..a + A);
        let mut strip = Strip { high: [[0.0; CACHED_COLUMNS]; A], low: [[0.0; CACHED_COLUMNS]; A] };
        let mut b = first;
        while b < end {
            let whole = |count| is_whole && b + count <= end && self.panel.is_whole(b..b + count);
            // Each anchored product needs two registers for its sums.
            let has_registers = 4 * A * 2 + A + 2 <= S::REGISTER_COUNT;
            b += if whole(4) {
                strip.put(b - first, self.whole::<S, A, 4>(simd, a, b))
            } else if whole(2) {
                strip.put(b - first, self.whole::<S, A, 2>(simd, a, b))
            } else if b + 4 <= end && has_registers {
                strip.put(b - first, self.anchored::<S, A, 4>(simd, a, b))
            } else if b + 2 <= end {
                strip.put(b - first, self.anchored::<S, A, 2>(simd, a, b))
            } else {
                strip.put(b - first, self.anchored::<S, A, 1>(simd, a, b))
            };
        }
        for i in 0..A {
            self.record(simd, a + i, first, strip.high[i], strip.low[i]);
        }
    }

    /// Adds the products of column `a` with the cached columns to the totals.
    #[inline(always)]
    fn record<S: Simd>(&mut self, simd: S, a: usize, from: usize, mut high: Words, mut low: Words) {
        if let Some(tens) = self.panel.tens.get(from..from + CACHED_COLUMNS) {
            let (highs, lows) = (S::as_mut_simd_f64s(&mut high).0, S::as_mut_simd_f64s(&mut low).0);
            for ((high, low), &tens) in highs.iter_mut().zip(lows).zip(S::as_simd_f64s(tens).0) {
                let ten = simd.mul_f64s(tens, simd.splat_f64s(self.panel.tens[a]));
                let quotient = simd.div_f64s(*high, ten);
                let remainder = simd.mul_add_f64s(simd.neg_f64s(quotient), ten, *high);
                (*high, *low) = (quotient, simd.div_f64s(simd.add_f64s(remainder, *low), ten));
            }
        }
        if from + CACHED_COLUMNS <= a + 1 {
            self.gram.totals.accumulate_all(packed(a, from), high, low);
        } else {
            for b in from..=a {
                self.gram.totals.accumulate(packed(a, b), Double(high[b - from], low[b - from]));
            }
        }
    }

    /// The products of `A` whole columns from `a` with `B` from `b`.
    #[inline(always)]
    fn whole<S: Simd, const A: usize, const B: usize>(
        &self,
        simd: S,
        a: usize,
        b: usize,
    ) -> [[Double; B]; A] {
        let columns = &self.panel.columns;
        let steps = self.panel.padded_rows() / S::F64_LANES;
        let (left, right) = (&columns[a..a + A], &columns[b..b + B]);
        let mut sums = [[simd.splat_f64s(0.0); B]; A];
        for step in 0..steps {
            for i in 0..A {
                let x = S::as_simd_f64s(&left[i].0).0[step];
                for j in 0..B {
                    let y = S::as_simd_f64s(&right[j].0).0[step];
                    sums[i][j] = simd.mul_add_f64s(x, y, sums[i][j]);
                }
            }
        }
        let mut tile = [[Double::ZERO; B]; A];
        for i in 0..A {
            for j in 0..B {
                tile[i][j].0 = simd.reduce_sum_f64s(sums[i][j]);
            }
        }
        tile
    }

    /// The same for any columns.
    #[inline(always)]
    fn anchored<S: Simd, const A: usize, const B: usize>(
        &self,
        simd: S,
        a: usize,
        b: usize,
    ) -> [[Double; B]; A] {
        let Panel { columns, norms, .. } = self.panel;
        let steps = self.panel.padded_rows() / S::F64_LANES;
        let (left, right) = (&columns[a..a + A], &columns[b..b + B]);
        let mut anchors = [[simd.splat_f64s(0.0); B]; A];
        let mut lows = anchors;
        for (i, anchors) in anchors.iter_mut().enumerate() {
            for (j, anchor) in anchors.iter_mut().enumerate() {
                *anchor = simd.splat_f64s(4.0 * norms[a + i] * norms[b + j]);
            }
        }
        let mut sums = anchors;
        // Over two steps a sum returns to its own register, which saves a copy for each product.
        for pair in 0..steps / 2 {
            for step in [2 * pair, 2 * pair + 1] {
                for i in 0..A {
                    let x = S::as_simd_f64s(&left[i].0).0[step];
                    for j in 0..B {
                        let y = S::as_simd_f64s(&right[j].0).0[step];
                        let next = simd.mul_add_f64s(x, y, sums[i][j]);
                        let lost = simd.mul_add_f64s(x, y, simd.sub_f64s(sums[i][j], next));
                        (sums[i][j], lows[i][j]) = (next, simd.add_f64s(lows[i][j], lost));
                    }
                }
            }
        }
        let mut tile = [[Double::ZERO; B]; A];
        for i in 0..A {
            for j in 0..B {
                // The lanes are small multiples of the anchor's last place, so they add exactly.
                let high = simd.reduce_sum_f64s(simd.sub_f64s(sums[i][j], anchors[i][j]));
                tile[i][j] = Double(high, simd.reduce_sum_f64s(lows[i][j]));
            }
        }
        tile
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::numeric::{Shift, scramble};

    /// Every instruction set that this processor has, and plain code at each vector width.
    fn on_each_instruction_set(panel: &Panel, size: usize) -> Vec<Gram> {
        let mut grams = Vec::new();
        let mut run = |dispatch: &dyn Fn(Kernel<'_>)| {
            let mut gram = Gram::new(size);
            dispatch(Kernel { gram: &mut gram, panel });
            grams.push(gram);
        };
        run(&|kernel| Arch::new().dispatch(kernel));
        run(&|kernel| pulp::Scalar.vectorize(kernel));
        run(&|kernel| pulp::Scalar128b.vectorize(kernel));
        run(&|kernel| pulp::Scalar512b.vectorize(kernel));
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            run(&|kernel| Simd::vectorize(avx2, kernel));
        }
        grams
    }

    #[test]
    fn the_kernel_equals_plain_double_double_sums() {
        for (size, rows) in [(1, 1), (2, 7), (3, 256), (9, 100), (22, 255)] {
            let mut panel = Panel::default();
            panel.reset(size, rows);
            for column in 0..size {
                let value = |row| {
                    scramble((column * 1000 + row) as u64) as i64 as f64
                        * 0.3f64.powi(column as i32)
                };
                panel.load(column, &(0..rows).map(value).collect::<Vec<_>>(), Shift::NONE, None);
            }
            let mut plain = Gram::new(size);
            plain.add_plainly(&panel);
            for gram in on_each_instruction_set(&panel, size) {
                for (a, b) in (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                    let error = (gram.get(a, b) - plain.get(a, b)).value()
                        / (panel.norms[a] * panel.norms[b]);
                    assert!(error.abs() < 1e-28, "{size} x {rows} at ({a}, {b}): {error:e}");
                }
            }
        }
    }

    #[test]
    fn short_decimals_give_the_sums_of_their_digits() {
        // Each column has its own count of decimals and of digits; the last ones are too long.
        let (size, rows) = (27, 250);
        let ten = |column: usize| 10f64.powi(column as i32 % 7);
        let digits = |column: usize, row: usize| {
            let limit = [2, 1000, 9_000_000][column % 3] << (30 * (column / 24));
            scramble((column * 1000 + row) as u64) as i64 % limit
        };
        let mut panel = Panel::default();
        panel.reset(size, rows);
        for column in 0..size {
            let divisor = if column < 24 { ten(column) } else { 1.0 };
            let values: Vec<_> = (0..rows).map(|at| digits(column, at) as f64 / divisor).collect();
            panel.load(column, &values, Shift::NONE, None);
        }
        let norms = panel.norms.clone();
        panel.make_whole();
        assert!((0..size).all(|column| panel.is_whole(column..column + 1) == (column < 24)));
        for gram in on_each_instruction_set(&panel, size) {
            for (a, b) in (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                let value = |column, row| digits(column, row) as f64 as i128;
                let sum: i128 = (0..rows).map(|row| value(a, row) * value(b, row)).sum();
                let whole = Double(sum as f64, (sum - sum as f64 as i128) as f64);
                let tens: f64 = [a, b].into_iter().filter(|&at| at < 24).map(ten).product();
                let error = (gram.get(a, b) - whole / tens).value() / (norms[a] * norms[b]);
                assert!(error.abs() < 1e-28, "({a}, {b}): {error:e}");
            }
        }
    }
}
