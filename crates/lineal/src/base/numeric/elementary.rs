//! `exp` and `ln` without calls or branches, so that loops over them vectorise. They are within a
//! few last places of the truth. Call them inside [`vectorized`](super::vectorized).

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// What [`LN_2`] lacks.
const LN_2_LOW: f64 = 2.319_046_813_846_299_6e-17;
/// Adding this leaves a small number's nearest integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

const fn reciprocals<const N: usize>(is_factorial: bool) -> [f64; N] {
    let (mut terms, mut index) = ([1.0; N], 1);
    while index < N {
        let at = index as f64;
        terms[index] = if is_factorial { terms[index - 1] / at } else { 1.0 / (2.0 * at + 1.0) };
        index += 1;
    }
    terms
}

/// Taylor's series for `exp(x)`, and for `atanh(x) / x` in `x²`.
const EXP: [f64; 14] = reciprocals(true);
const ATANH: [f64; 11] = reciprocals(false);

#[inline(always)]
fn polynomial<const N: usize>(terms: &[f64; N], x: f64) -> f64 {
    let mut sum = terms[N - 1];
    for index in (0..N - 1).rev() {
        sum = sum.mul_add(x, terms[index]);
    }
    sum
}

/// Zero below -708, and infinite above 709.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let halvings = ROUNDER - rounded;
    let rest = halvings.mul_add(LN_2_LOW, halvings.mul_add(LN_2, x));
    let bits = polynomial(&EXP, rest).to_bits().wrapping_add(rounded.to_bits() << 52);
    let inside = if x < -708.0 { 0.0 } else { f64::from_bits(bits) };
    if x <= 709.0 { inside } else { x + f64::INFINITY }
}

/// NaN unless `x` is a positive normal number.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    // `x` is a power of two times a number between the roots of a half and of two.
    let moved = x.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let power = f64::from_bits(ROUNDER.to_bits() + (moved >> 52)) - (ROUNDER + 1023.0);
    let near_one = f64::from_bits((moved & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let value = power.mul_add(LN_2, 2.0 * ratio * polynomial(&ATANH, ratio * ratio));
    if (x >= f64::MIN_POSITIVE) & (x != f64::INFINITY) { value } else { f64::NAN }
}

/// `ln(above / below)` to all its digits, even near 0, given `above - below` to all of its own.
#[inline(always)]
pub(crate) fn ln_ratio(above: f64, below: f64, difference: f64) -> f64 {
    let (ratio, excess) = (above / below, difference / below);
    ln(ratio) + if excess.abs() < 0.5 { (excess - (ratio - 1.0)) / ratio } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::numeric::scramble;

    #[test]
    fn they_agree_with_the_standard_library() {
        for index in 0..100_000 {
            let x = scramble(index) as i64 as f64 / i64::MAX as f64
                * [1e-9, 1.0, 708.0][index as usize % 3];
            let y = x.exp();
            assert!((exp(x) - y).abs() <= 2.0 * f64::EPSILON * y, "exp({x})");
            assert!((ln(y) - y.ln()).abs() <= 3.0 * f64::EPSILON * y.ln().abs(), "ln({y})");
        }
        assert_eq!([0.0, -1e9, 1e9, f64::NEG_INFINITY].map(exp), [1.0, 0.0, f64::INFINITY, 0.0]);
        assert!(
            exp(f64::NAN).is_nan() && [0.0, -1.0, f64::INFINITY].map(ln).iter().all(|x| x.is_nan())
        );
    }
}
