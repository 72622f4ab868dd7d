//! Quick single sweeps over a column.

use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

/// Evaluates an expression compiled for the best vector instructions that this processor has.
macro_rules! vectorized {
    ($work:expr) => {
        $crate::base::dispatch(
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use vectorized;

/// The bound makes the closure `FnOnce` only. Otherwise a shim, which is not inlined, would call it.
#[inline(always)]
pub(crate) fn dispatch<T>(work: impl FnOnce() -> T) -> T {
    Arch::new().dispatch(work)
}

pub(crate) fn all_finite(values: &[f64]) -> bool {
    vectorized!(values.iter().fold(true, |all, value| all & (value.abs() < f64::INFINITY)))
}

/// `Σ term(a, b)` over two columns, in an order that vectorises alike on every processor.
pub(crate) fn dot(left: &[f64], right: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    const LANES: usize = 8;
    let ((a, a_rest), (b, b_rest)) =
        (left.as_chunks::<LANES>(), right[..left.len()].as_chunks::<LANES>());
    vectorized!({
        let mut sums = [0.0; LANES];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..LANES {
                sums[lane] += term(a[lane], b[lane]);
            }
        }
        a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).chain(sums).sum()
    })
}

/// The Euclidean length, without overflow or underflow on the way.
pub(crate) fn norm(values: &[f64]) -> f64 {
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    if largest == 0.0 {
        return 0.0;
    }
    largest * values.iter().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt()
}

/// The least and greatest of some numbers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub min: f64,
    pub max: f64,
}

impl Default for Span {
    fn default() -> Self {
        Self { min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Span {
    /// Widens it to hold `values`, none of which is NaN.
    pub fn include(&mut self, values: &[f64]) {
        self.merge(Arch::new().dispatch(Extremes(values)));
    }

    pub fn merge(&mut self, other: Self) {
        *self = Self { min: self.min.min(other.min), max: self.max.max(other.max) };
    }

    pub fn magnitude(self) -> f64 {
        self.max.max(-self.min)
    }

    pub fn middle(self) -> f64 {
        self.min.midpoint(self.max)
    }

    pub fn radius(self) -> f64 {
        self.max.midpoint(-self.min)
    }
}

struct Extremes<'a>(&'a [f64]);

impl WithSimd for Extremes<'_> {
    type Output = Span;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Span {
        let (vectors, rest) = S::as_simd_f64s(self.0);
        let (mut min, mut max) =
            (simd.splat_f64s(f64::INFINITY), simd.splat_f64s(f64::NEG_INFINITY));
        for &vector in vectors {
            (min, max) = (simd.min_f64s(min, vector), simd.max_f64s(max, vector));
        }
        let mut span = Span { min: simd.reduce_min_f64s(min), max: simd.reduce_max_f64s(max) };
        rest.iter().for_each(|&value| span.merge(Span { min: value, max: value }));
        span
    }
}
