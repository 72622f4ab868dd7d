//! Reads the commonest numbers by arithmetic on 64-bit words, eight characters to a word.
//!
//! No step branches on a field, so the compiler puts four or eight fields in each vector, for
//! whichever instructions [`Stripe::read`] finds. A word's first character is its lowest byte.

use std::ops::Range;

use pulp::bytemuck::{cast_ref, cast_slice_mut};

use super::digits::{STRIPE_ROWS, Stripe};

/// One in each byte.
const ONES: u64 = u64::MAX / 255;
const SIGN: u64 = 1 << 63;

type Words = [u64; STRIPE_ROWS];

/// The top bit of the first byte that is over 9, and perhaps of later ones.
#[inline(always)]
fn strays(values: u64) -> u64 {
    (values.wrapping_add(0x76 * ONES) | values) & (0x80 * ONES)
}

/// The values of a word's first characters as digits, moved to its end. Zeros come before them.
#[inline(always)]
fn first(word: u64, count: u64) -> u64 {
    // One shift could not clear a whole word.
    let half = 32_u64.wrapping_sub(count << 2) & 63;
    (word ^ (u64::from(b'0') * ONES)) << half << half
}

/// The numbers that words of eight digits spell. Each step joins neighbours, in lanes of their own width.
#[inline(always)]
fn joined(digits: &mut Words) -> &[f64; STRIPE_ROWS] {
    // Below 2^52, an integer is the mantissa of 2^52 plus itself.
    const OFFSET: f64 = (1_u64 << 52) as f64;
    for two in cast_slice_mut::<_, u16>(digits) {
        *two = two.wrapping_mul(10 << 8 | 1) >> 8;
    }
    for four in cast_slice_mut::<_, u32>(digits) {
        *four = four.wrapping_mul(100 << 16 | 1) >> 16;
    }
    for fours in &mut *digits {
        let eight = (*fours & 0xFFFF_FFFF) * 10_000 + (*fours >> 32);
        *fours = (f64::from_bits(eight | OFFSET.to_bits()) - OFFSET).to_bits();
    }
    cast_ref(digits)
}

/// `(high * shift + low) / divisor`, for whole numbers and a power of ten, and whether the dividend
/// was a double. It is rounded correctly for up to 19 digits over 10^21 or less.
///
/// Those digits are the exact sum of two doubles. The remainder of the first division is exact too,
/// so the correction is wrong by at most 2^-52 of the quotient's last place. Such a quotient that
/// is not halfway between two doubles is at least 1 / (4 * 5^21), which is over 2^-51, of a last
/// place from being so.
#[inline(always)]
pub fn quotient([high, shift, low]: [f64; 3], divisor: f64) -> (f64, bool) {
    let rounded = high.mul_add(shift, low);
    let lost = high.mul_add(shift, -rounded) + low;
    let first = rounded / divisor;
    let remainder = (-first).mul_add(divisor, rounded) + lost;
    (first + remainder / divisor, lost == 0.0)
}

/// The start of each field, after any minus sign.
struct Fields<const N: usize> {
    words: [Words; N],
    lengths: Words,
    /// The sign bit. Any other bit marks a field that is not read.
    flags: Words,
}

impl<const N: usize> Fields<N> {
    const EMPTY: Self =
        Self { words: [[0; STRIPE_ROWS]; N], lengths: [0; STRIPE_ROWS], flags: [0; STRIPE_ROWS] };

    /// Returns whether nearly all have a length in `usual`.
    #[inline(always)]
    fn gather(&mut self, stripe: Stripe<'_>, usual: Range<u64>) -> bool {
        for (row, &line) in (0..STRIPE_ROWS).zip(stripe.lines) {
            let span = stripe.span(line);
            let text = &stripe.text[span.start..][..8 * N + 1];
            let minus = usize::from(text[0] == b'-');
            let bytes = text[minus..][..8 * N].as_chunks().0;
            (0..N).for_each(|at| self.words[at][row] = u64::from_le_bytes(bytes[at]));
            self.lengths[row] = span.end.wrapping_sub(span.start + minus) as u64;
            self.flags[row] = (minus as u64) << 63;
        }
        let lengths = &self.lengths[..stripe.lines.len()];
        8 * lengths.iter().filter(|length| !usual.contains(length)).count() <= lengths.len()
    }

    /// Takes the point out of so many characters of the first word, and leaves their digits there.
    /// `units` gets those of ten to the number of decimals.
    #[inline(always)]
    fn close_up(
        &mut self,
        units: &mut Words,
        count: impl Fn(u64) -> u64,
        (point, needs_point): (u8, bool),
    ) {
        for (row, units) in units.iter_mut().enumerate() {
            let count = count(self.lengths[row]);
            let values = first(self.words[0][row], count);
            let mark = strays(values) >> 7;
            let points = mark.wrapping_neg() >> 63;
            let (before, through) = (mark.wrapping_sub(points), (mark << 8).wrapping_sub(points));
            self.words[0][row] = values & !through | (values & before) << 8;
            *units = mark | (1 - points) << 56;
            let other = (values ^ (u64::from(point ^ b'0') * ONES)) & through & !before;
            let misfit = count.wrapping_sub(points + 1) | 8_u64.wrapping_sub(count);
            let lacks_point = u64::from(needs_point) & !points;
            self.flags[row] |=
                (other | other >> 1) & !SIGN | mark & before | misfit >> 63 | lacks_point;
        }
    }

    #[inline(always)]
    fn rows_read(&self, stripe: Stripe<'_>) -> u64 {
        let mut read = 0;
        for (row, flags) in self.flags.iter().enumerate() {
            read |= u64::from(flags & !SIGN == 0) << row;
        }
        read & stripe.all()
    }
}

#[inline(always)]
fn signed(value: f64, flags: u64) -> f64 {
    f64::from_bits(value.to_bits() | flags & SIGN)
}

/// Reads the numbers of up to 8 bytes and a sign, if nearly all are, and returns their rows. One
/// division rounds them correctly.
#[inline(always)]
pub fn short(stripe: Stripe<'_>, out: &mut [f64]) -> u64 {
    let (mut fields, mut units) = (Fields::<1>::EMPTY, [0; STRIPE_ROWS]);
    if !fields.gather(stripe, 0..9) {
        return 0;
    }
    fields.close_up(&mut units, |length| length, (stripe.point, false));
    let (digits, units) = (joined(&mut fields.words[0]), joined(&mut units));
    for (row, out) in (0..STRIPE_ROWS).zip(out) {
        *out = signed(digits[row] / units[row], fields.flags[row]);
    }
    fields.rows_read(stripe)
}

/// The same for those of 16 to 23 bytes whose point is among the first 8, as doubles are written in full.
#[inline(always)]
pub fn long(stripe: Stripe<'_>, out: &mut [f64]) -> u64 {
    let (mut fields, mut units) = (Fields::<3>::EMPTY, [0; STRIPE_ROWS]);
    if !fields.gather(stripe, 16..24) {
        return 0;
    }
    fields.close_up(&mut units, |_| 8, (stripe.point, true));
    let Fields { words: [heads, middles, tails], lengths, flags } = &mut fields;
    for (row, length) in lengths.iter_mut().enumerate() {
        let count = length.wrapping_sub(16);
        (middles[row], tails[row]) = (first(middles[row], 8), first(tails[row], count));
        flags[row] |= (strays(middles[row]) | strays(tails[row])) >> 1 | count >> 3;
        // The digits of ten to the tail's length.
        *length = (1 << 56) >> (8 * (count & 7));
    }
    let (heads, middles, tails) = (joined(heads), joined(middles), joined(tails));
    let (units, shifts) = (joined(&mut units), joined(lengths));
    for (row, out) in (0..STRIPE_ROWS).zip(out) {
        let (high, divisor) =
            (heads[row].mul_add(1e8, middles[row]), units[row] * 1e8 * shifts[row]);
        flags[row] |= u64::from((high * shifts[row] >= 1e19) | (divisor > 1e21));
        *out = signed(quotient([high, shifts[row], tails[row]], divisor).0, flags[row]);
    }
    fields.rows_read(stripe)
}
