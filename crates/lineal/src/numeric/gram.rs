//! Cross-products of columns to about 30 digits.
//!
//! A running sum of `a * b` starts at the anchor `4‖a‖‖b‖`. No partial sum can move it by more
//! than a quarter, so the difference of two successive sums is exact, and a second fused
//! multiply-add recovers just what the first rounded away.

use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

use super::{BLOCK_ROWS, Double, Doubles, vectorized};

/// Columns are padded with zeros to a multiple of two of the widest vectors.
const PADDING: usize = 16;
/// How many columns stay in the first-level cache while the others stream past them.
const CACHED_COLUMNS: usize = 8;

/// Maps `x` to `(x - origin) * scale`. The scale is a power of two, so it rounds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Shift {
    pub origin: f64,
    pub scale: f64,
}

impl Shift {
    pub const NONE: Self = Self { origin: 0.0, scale: 1.0 };

    /// The power of two that brings `magnitude` near 1, if its square would be unsafe.
    pub fn scale_for(magnitude: f64) -> f64 {
        match magnitude.log2().floor() {
            exponent if exponent.abs() < 100.0 || magnitude == 0.0 => 1.0,
            exponent => 2f64.powi(-exponent.clamp(-1000.0, 1000.0) as i32),
        }
    }
}

#[derive(Clone, Debug)]
#[repr(align(64))]
struct Aligned([f64; BLOCK_ROWS]);

/// One block of rows, laid out for the kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Panel {
    columns: Vec<Aligned>,
    norms: Vec<f64>,
    rows: usize,
}

impl Panel {
    /// Prepares for a block of this size, whose columns must then all be loaded.
    pub fn reset(&mut self, columns: usize, rows: usize) {
        self.columns.resize(columns, Aligned([0.0; BLOCK_ROWS]));
        self.norms.resize(columns, 0.0);
        self.rows = rows;
    }

    /// Sets a column to the shifted `values`, each times its row's `multiplier`.
    pub fn load(
        &mut self,
        column: usize,
        values: &[f64],
        shift: Shift,
        multipliers: Option<&[f64]>,
    ) {
        let padded = &mut self.columns[column].0[..self.rows.next_multiple_of(PADDING)];
        self.norms[column] = vectorized(
            #[inline(always)]
            || {
                let (target, padding) = padded.split_at_mut(self.rows);
                if !padding.is_empty() {
                    padding.fill(0.0);
                }
                for (target, value) in target.iter_mut().zip(values) {
                    *target = (value - shift.origin) * shift.scale;
                }
                for (target, multiplier) in target.iter_mut().zip(multipliers.unwrap_or_default()) {
                    *target *= multiplier;
                }
                let mut squares = [0.0; PADDING];
                for chunk in padded.as_chunks::<PADDING>().0 {
                    squares = std::array::from_fn(|lane| squares[lane] + chunk[lane] * chunk[lane]);
                }
                squares.iter().sum::<f64>().sqrt()
            },
        );
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.columns[column].0[..self.rows]
    }
}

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
        vectorized(
            #[inline(always)]
            || {
                for (a, b) in (0..self.size).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                    let mut lanes = [Double::ZERO; 4];
                    let [left, right] =
                        [a, b].map(|column| panel.columns[column].0.as_chunks::<4>().0);
                    for (x, y) in left.iter().zip(right).take(panel.rows.div_ceil(4)) {
                        for lane in 0..4 {
                            lanes[lane] += Double::product(x[lane], y[lane]);
                        }
                    }
                    let total = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]) + self.get(a, b);
                    self.totals.set(packed(a, b), total);
                }
            },
        );
    }

    pub fn merge(&mut self, other: &Self) {
        vectorized(
            #[inline(always)]
            || self.totals.add_range(0, &other.totals, 0, other.totals.len()),
        );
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
        for first in (0..size).step_by(CACHED_COLUMNS) {
            for a in (first..size - 1).step_by(2) {
                self.strip::<S, 2>(simd, a, first);
            }
            if size % 2 == 1 {
                self.strip::<S, 1>(simd, size - 1, first);
            }
        }
    }
}

impl Kernel<'_> {
    /// The `A` columns from `a` against those cached columns, from `first`, that are no later.
    #[inline(always)]
    fn strip<S: Simd, const A: usize>(&mut self, simd: S, a: usize, first: usize) {
        let end = (a + A).min(first + CACHED_COLUMNS);
        let mut b = first;
        // Each product needs two registers for its sums.
        while b + 4 <= end && 4 * A * 2 + A + 2 <= S::REGISTER_COUNT {
            self.tile::<S, A, 4>(simd, a, b);
            b += 4;
        }
        while b + 2 <= end {
            self.tile::<S, A, 2>(simd, a, b);
            b += 2;
        }
        if b < end {
            self.tile::<S, A, 1>(simd, a, b);
        }
    }

    #[inline(always)]
    fn tile<S: Simd, const A: usize, const B: usize>(&mut self, simd: S, a: usize, b: usize) {
        let Panel { columns, norms, rows } = self.panel;
        let steps = rows.next_multiple_of(PADDING).min(BLOCK_ROWS) / S::F64_LANES;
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
        for i in 0..A {
            for j in 0..B {
                // The lanes are small multiples of the anchor's last place, so they add exactly.
                let high = simd.reduce_sum_f64s(simd.sub_f64s(sums[i][j], anchors[i][j]));
                let total = Double(high, simd.reduce_sum_f64s(lows[i][j]));
                if b + j <= a + i {
                    self.gram.totals.accumulate(packed(a + i, b + j), total);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::scramble;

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
}
