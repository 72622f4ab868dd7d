//! Cross-products of columns to about 30 digits.
//!
//! A running sum of `a * b` starts at the anchor `4‖a‖‖b‖`. No partial sum can move it by more
//! than a quarter, so the difference of two successive sums is exact, and a second fused
//! multiply-add recovers just what the first rounded away. Whole numbers need only the first.
//!
//! So do *rounded* sums, which have the 16 digits of each block's total. Their columns are measured
//! from near their means, so that none of those digits is spent on an offset.

use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

use super::{Double, Doubles, LARGE_MATRIX, Panel, add_all, vectorized};

/// How many columns stay in the first-level cache while the others stream past them.
const CACHED_COLUMNS: usize = 8;
/// How many stream past at a time: few enough for the second-level cache, with their totals.
const STREAMED_COLUMNS: usize = 48;

/// The lower triangle of a matrix of cross-products.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Gram {
    size: usize,
    /// How many of the last columns are not multiplied with each other.
    #[serde(default)]
    apart: usize,
    totals: Doubles,
    /// The multiple of the first column that each is measured from. Empty for none.
    #[serde(default)]
    origins: Vec<f64>,
    /// Each column's sum of squares, from its origin, over the rows whose sums are rounded.
    #[serde(default)]
    rounded_squares: Vec<f64>,
}

/// Where an entry is in a lower triangle stored row by row, with `row >= column`.
#[inline]
pub(crate) fn packed(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

impl Gram {
    pub fn new(size: usize) -> Self {
        Self::with_apart(size, 0)
    }

    /// Each of the last `apart` columns is multiplied only with the other columns and itself.
    pub fn with_apart(size: usize, apart: usize) -> Self {
        let gram = Self { size, apart, ..Self::default() };
        Self { totals: Doubles::zeros(gram.start(size)), ..gram }
    }

    /// How many columns are multiplied with all.
    pub fn shared(&self) -> usize {
        self.size - self.apart
    }

    /// Where a row starts among the totals. Its last entry is its square.
    #[inline(always)]
    fn start(&self, row: usize) -> usize {
        let shared = self.shared();
        packed(row.min(shared), 0) + row.saturating_sub(shared) * (shared + 1)
    }

    #[inline(always)]
    fn index(&self, a: usize, b: usize) -> usize {
        debug_assert!(a == b || a.min(b) < self.shared());
        self.start(a.max(b)) + a.min(b).min(self.shared())
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn get(&self, a: usize, b: usize) -> Double {
        self.totals.get(self.index(a, b))
    }

    /// A column's products with the earlier ones that it is multiplied with, and then its square.
    pub fn row(&self, column: usize) -> Doubles {
        self.totals.slice(self.start(column)..self.start(column + 1))
    }

    /// Adds to one cross-product.
    pub fn accumulate(&mut self, a: usize, b: usize, value: Double) {
        self.totals.accumulate(self.index(a, b), value);
    }

    /// Adds `count` of the `values`, starting at `from`, to the first entries of a row.
    pub fn add_to_row(&mut self, row: usize, values: &Doubles, from: usize, count: usize) {
        let start = self.start(row);
        vectorized!(self.totals.add_range(start, values, from, count));
    }

    /// Adds the cross-products of the panel's first columns.
    pub fn add(&mut self, panel: &Panel) {
        Arch::new().dispatch(Kernel { gram: self, panel });
    }

    /// The same row by row, if the columns are many and mostly zero, as a factor's are when it is
    /// spelled out. Otherwise it adds nothing, and says so.
    pub fn add_if_sparse(&mut self, panel: &Panel) -> bool {
        let applies = self.size >= LARGE_MATRIX && self.apart == 0 && self.origins.is_empty();
        let Some(rows) = applies.then(|| panel.sparse_rows(self.size)).flatten() else {
            return false;
        };
        vectorized!(for row in &rows {
            for (at, &(a, of_a)) in row.iter().enumerate() {
                for &(b, of_b) in &row[..=at] {
                    self.totals.accumulate(packed(a, b), Double::product(of_a, of_b));
                }
            }
        });
        true
    }

    /// As [`Self::add`] in a quarter of the operations, as rounded sums. The first column must be the
    /// constant. It changes the panel, and the sums can be read only after [`Self::move_to_zero`].
    pub fn add_rounded(&mut self, panel: &mut Panel) {
        if self.origins.is_empty() {
            self.move_origins(panel.centers(self.size));
        }
        panel.center(&self.origins);
        self.rounded_squares.resize(self.size, 0.0);
        let squares = self.rounded_squares.iter_mut().zip(&panel.norms);
        squares.for_each(|(total, norm)| *total += norm * norm);
        self.add(panel);
    }

    /// The length that a column's rounding is a share of, or `None` if no sum is rounded.
    pub fn rounded_length(&self, column: usize) -> Option<f64> {
        self.rounded_squares.get(column).map(|squares| squares.sqrt())
    }

    /// Measures the columns from zero again.
    pub fn move_to_zero(&mut self) {
        self.move_origins(Vec::new());
    }

    /// With each column moved by `d`, an entry gains `d[a] sum'[b] + sum[a] d[b]`, where `sum` and
    /// `sum'` are the products with the constant before and after.
    fn move_origins(&mut self, origins: Vec<f64>) {
        let before = std::mem::replace(&mut self.origins, origins);
        let at = |origins: &[f64], column: usize| origins.get(column).copied().unwrap_or(0.0);
        let distance = |column| Double::sum(at(&before, column), -at(&self.origins, column));
        if before == self.origins || self.get(0, 0) == Double::ZERO {
            return;
        }
        let moves: Doubles = (0..self.size).map(distance).collect();
        let mut sums: Doubles = (0..self.size).map(|column| self.get(column, 0)).collect();
        sums.add_multiple(0, self.get(0, 0), &moves);
        for a in 0..self.size {
            let (sum, start, earlier) = (self.get(a, 0), self.start(a), a.min(self.shared()));
            self.totals.add_multiple_within(start..start + earlier, moves.get(a), &sums);
            self.totals.add_multiple_within(start..start + earlier, sum, &moves);
            self.totals.accumulate(start + earlier, moves.get(a) * (sums.get(a) + sum));
        }
    }

    /// Adds them in plain double-double, with no column apart: ten times slower, and one digit better.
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
        self.move_origins(other.origins.clone());
        let rounded = self.rounded_squares.len().max(other.rounded_squares.len());
        self.rounded_squares.resize(rounded, 0.0);
        add_all(&mut self.rounded_squares, &other.rounded_squares);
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
        let (size, shared) = (self.gram.size, self.gram.shared());
        let is_plain = self.panel.is_plain(0..size);
        for start in (0..size).step_by(STREAMED_COLUMNS) {
            let end = size.min(start + STREAMED_COLUMNS);
            for first in (0..end.min(shared)).step_by(CACHED_COLUMNS) {
                let mut a = first.max(start);
                while a < end {
                    a += match end - a {
                        // Three by four plain sums, with their operands, fill sixteen registers.
                        3.. if is_plain => self.strip::<S, 3>(simd, a, first),
                        2.. => self.strip::<S, 2>(simd, a, first),
                        _ => self.strip::<S, 1>(simd, a, first),
                    };
                }
            }
        }
        for a in shared..size {
            let [[square]] = self.anchored::<S, 1, 1>(simd, a, a);
            let ten = self.panel.tens.get(a).map_or(1.0, |ten| ten * ten);
            self.gram.accumulate(a, a, square.normalized() / ten);
        }
    }
}

impl Kernel<'_> {
    /// The `A` columns from `a` against those cached columns, from `first`, that are no later.
    /// Returns `A`.
    #[inline(always)]
    fn strip<S: Simd, const A: usize>(&mut self, simd: S, a: usize, first: usize) -> usize {
        let end = (a + A).min(first + CACHED_COLUMNS).min(self.gram.shared());
        let is_plain = self.panel.is_plain(a..a + A);
        let mut strip = Strip { high: [[0.0; CACHED_COLUMNS]; A], low: [[0.0; CACHED_COLUMNS]; A] };
        // A wide model's totals outgrow the caches, and the processor cannot foresee this order.
        for row in a..a + A {
            self.gram.totals.prefetch(self.gram.start(row) + first + 2 * CACHED_COLUMNS - 1);
        }
        let mut b = first;
        while b < end {
            let plain = |count| is_plain && b + count <= end && self.panel.is_plain(b..b + count);
            // Each anchored product needs two registers for its sums.
            let has_registers = 4 * A * 2 + A + 2 <= S::REGISTER_COUNT;
            b += if plain(4) {
                strip.put(b - first, self.plain::<S, A, 4>(simd, a, b))
            } else if plain(2) {
                strip.put(b - first, self.plain::<S, A, 2>(simd, a, b))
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
        A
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
        let (start, end) = (self.gram.start(a), self.gram.shared().min(a + 1));
        if from + CACHED_COLUMNS <= end {
            self.gram.totals.accumulate_all(start + from, high, low);
        } else {
            for b in from..end {
                self.gram.totals.accumulate(start + b, Double(high[b - from], low[b - from]));
            }
        }
    }

    /// The products of `A` columns from `a` with `B` from `b`, in plain `f64`.
    #[inline(always)]
    fn plain<S: Simd, const A: usize, const B: usize>(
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
            for j in 0..B {
                let y = S::as_simd_f64s(&right[j].0).0[step];
                for i in 0..A {
                    let x = S::as_simd_f64s(&left[i].0).0[step];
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

    /// The same to 30 digits.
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
    use crate::base::numeric::{Shift, irregular, scramble};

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
    fn sparse_rows_give_the_sums_of_whole_columns() {
        let (size, rows, mut panel) = (LARGE_MATRIX, 100, Panel::default());
        for (period, is_sparse) in [(20, true), (10, false)] {
            panel.reset(size, rows);
            for column in 0..size {
                let value =
                    |at: u64| if scramble(at).is_multiple_of(period) { irregular(at) } else { 0.0 };
                let values =
                    Vec::from_iter((0..rows).map(|row| value((column * rows + row) as u64)));
                panel.load(column, &values, Shift::NONE, None);
            }
            let (mut sparse, mut plain) = (Gram::new(size), Gram::new(size));
            assert_eq!(sparse.add_if_sparse(&panel), is_sparse);
            if is_sparse {
                plain.add_plainly(&panel);
            }
            for (a, b) in (0..size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                assert!((sparse.get(a, b) - plain.get(a, b)).value().abs() < 1e-29, "({a}, {b})");
            }
        }
    }

    #[test]
    fn rounded_sums_are_good_to_their_last_digit_about_the_means() {
        let (size, apart, rows) = (23, 5, 200);
        let mut grams = [Gram::new(size), Gram::with_apart(size, apart)];
        for block in 0..3 {
            let mut panel = Panel::default();
            panel.reset(size, rows);
            for column in 0..size {
                let value = |row: usize| match column {
                    0 => 1.0,
                    _ => {
                        1e5 + block as f64
                            + irregular((block * 1_000_000 + column * 1000 + row) as u64)
                    }
                };
                panel.load(column, &Vec::from_iter((0..rows).map(value)), Shift::NONE, None);
            }
            grams[0].add_plainly(&panel);
            let mut part = Gram::with_apart(size, apart);
            part.add_rounded(&mut panel);
            grams[1].merge(&part);
        }
        grams[1].move_to_zero();
        for (a, b) in
            (1..size).flat_map(|a| (1..a.min(size - apart)).chain([a]).map(move |b| (a, b)))
        {
            let [exact, rounded] = grams
                .each_ref()
                .map(|of| of.get(a, b) - of.get(a, 0) * of.get(b, 0) / of.get(0, 0));
            let lengths: f64 = [a, b].iter().flat_map(|&of| grams[1].rounded_length(of)).product();
            assert!((rounded - exact).value().abs() < 1e-15 * lengths, "({a}, {b})");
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
        assert!((0..size).all(|column| panel.is_plain(column..column + 1) == (column < 24)));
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
