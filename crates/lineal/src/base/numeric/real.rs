//! What lets one piece of arithmetic run quickly in `f64`, or to 32 digits where that fails.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Double;

pub(crate) trait Real:
    Copy
    + Default
    + Send
    + Sync
    + From<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Mul<f64, Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    /// About the relative error of one operation.
    const ROUNDING: f64;
    const IS_DOUBLE: bool;

    fn nearest(value: Double) -> Self;
    fn exactly(self) -> Double;
    fn value(self) -> f64;
    fn sqrt(self) -> Self;
    /// The same numbers, if they are what a library of `f64` can take.
    fn as_f64s(values: &mut [Self]) -> Option<&mut [f64]>;

    #[inline(always)]
    fn recip(self) -> Self {
        Self::from(1.0) / self
    }
}

impl Real for f64 {
    const ROUNDING: f64 = f64::EPSILON;
    const IS_DOUBLE: bool = false;

    #[inline(always)]
    fn nearest(value: Double) -> Self {
        value.value()
    }

    fn exactly(self) -> Double {
        self.into()
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.sqrt()
    }

    fn as_f64s(values: &mut [Self]) -> Option<&mut [f64]> {
        Some(values)
    }
}

impl Real for Double {
    const ROUNDING: f64 = 1e-30;
    const IS_DOUBLE: bool = true;

    fn nearest(value: Double) -> Self {
        value.normalized()
    }

    fn exactly(self) -> Double {
        self
    }

    #[inline(always)]
    fn value(self) -> f64 {
        self.value()
    }

    fn sqrt(self) -> Self {
        self.sqrt()
    }

    fn as_f64s(_: &mut [Self]) -> Option<&mut [f64]> {
        None
    }
}

/// `Σ term(at)`. An iterator's `sum` would not be inlined into vectorised code.
#[inline(always)]
pub(crate) fn sum_over<T: Real>(range: std::ops::Range<usize>, term: impl Fn(usize) -> T) -> T {
    let mut sum = T::default();
    for at in range {
        sum = sum + term(at);
    }
    sum
}
