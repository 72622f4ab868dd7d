//! Double-double numbers: about 32 digits from a pair of `f64`.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};

/// The unevaluated sum of its high and low words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Double(pub f64, pub f64);

impl Double {
    pub const ZERO: Self = Self(0.0, 0.0);
    pub const ONE: Self = Self(1.0, 0.0);

    /// `a + b`, exactly.
    #[inline(always)]
    pub fn sum(a: f64, b: f64) -> Self {
        let sum = a + b;
        let from_b = sum - a;
        Self(sum, (a - (sum - from_b)) + (b - from_b))
    }

    /// `a * b`, exactly.
    #[inline(always)]
    pub fn product(a: f64, b: f64) -> Self {
        let product = a * b;
        Self(product, a.mul_add(b, -product))
    }

    /// Adds to a running total, whose low word is left to grow. That is quicker than `+`, and as
    /// good relative to the largest partial sum.
    #[inline(always)]
    pub fn accumulate(&mut self, other: Self) {
        let sum = Self::sum(self.0, other.0);
        *self = Self(sum.0, self.1 + (sum.1 + other.1));
    }

    /// The same value with the low word as small as it can be.
    #[inline(always)]
    pub fn normalized(self) -> Self {
        Self::sum(self.0, self.1)
    }

    /// The nearest `f64`.
    #[inline(always)]
    pub fn value(self) -> f64 {
        self.0 + self.1
    }

    /// The square root, or zero for a value that rounding made negative.
    pub fn sqrt(self) -> Self {
        if self.0 <= 0.0 {
            return Self::ZERO;
        }
        let root = self.0.sqrt();
        Self::sum(root, (self - Self::product(root, root)).0 / (2.0 * root))
    }

    #[inline(always)]
    pub fn powi(self, exponent: u32) -> Self {
        (1..exponent).fold(self, |power, _| power * self)
    }
}

impl From<f64> for Double {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

impl Neg for Double {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl<T: Into<Double>> Add<T> for Double {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: T) -> Self {
        let other = other.into();
        let (high, low) = (Self::sum(self.0, other.0), Self::sum(self.1, other.1));
        let sum = Self::sum(high.0, high.1 + low.0);
        Self::sum(sum.0, sum.1 + low.1)
    }
}

impl<T: Into<Double>> AddAssign<T> for Double {
    #[inline(always)]
    fn add_assign(&mut self, other: T) {
        *self = *self + other;
    }
}

impl<T: Into<Double>> Sub<T> for Double {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: T) -> Self {
        self.add(-other.into())
    }
}

impl<T: Into<Double>> Mul<T> for Double {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: T) -> Self {
        let other = other.into();
        let high = Self::product(self.0, other.0);
        Self::sum(high.0, self.0.mul_add(other.1, self.1.mul_add(other.0, high.1)))
    }
}

impl<T: Into<Double>> Div<T> for Double {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: T) -> Self {
        let other = other.into();
        let first = self.0 / other.0;
        Self::sum(first, (self - other * first).0 / other.0)
    }
}

impl std::iter::Sum for Double {
    fn sum<I: Iterator<Item = Self>>(values: I) -> Self {
        values.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotients_and_roots_fill_the_low_word() {
        // 1/3 = 6004799503160661 / 2^54 + (1/3) / 2^54
        assert_eq!(Double::ONE / 3.0, Double(1.0 / 3.0, (1.0 / 3.0) / 2f64.powi(54)));
        let root = Double::from(2.0).sqrt();
        assert!((root * root - 2.0).value().abs() < 1e-31);
    }

    #[test]
    fn cancellation_keeps_the_low_words() {
        assert_eq!(Double(1.0, 1e-20) - Double(1.0, -1e-40), Double(1e-20, 1e-40));
    }
}
