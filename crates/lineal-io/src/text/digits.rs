//! Plain numbers, read quickly and rounded correctly.

use super::index::{Line, Records};

/// Reads field `column` of each record as a number whose decimal mark is `point`.
///
/// An empty field is NaN. The rows that hold anything but a plain, finite number are added to
/// `others`, and so may some that do.
pub fn read_column(
    text: &[u8],
    records: &Records,
    lines: &[Line],
    column: usize,
    point: u8,
    out: &mut [f64],
    others: &mut Vec<usize>,
) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(
            #[inline(always)]
            || {
                let parser = avx2::Parser { simd, text, point };
                for (row, (&line, out)) in lines.iter().zip(out).enumerate() {
                    match parser.number(records.span(line, column..column + 1)) {
                        Some(value) => *out = value,
                        None => others.push(row),
                    }
                }
            },
        );
    }
    for (row, (&line, out)) in lines.iter().zip(out).enumerate() {
        match by_library(&text[records.span(line, column..column + 1)], point) {
            Some(value) => *out = value,
            None => others.push(row),
        }
    }
}

fn by_library(field: &[u8], point: u8) -> Option<f64> {
    if field.is_empty() {
        return Some(f64::NAN);
    }
    let mut copy = [0; 40];
    let field = if point == b'.' {
        field
    } else {
        let copy = copy.get_mut(..field.len())?;
        for (to, &byte) in copy.iter_mut().zip(field) {
            *to = if byte == point {
                b'.'
            } else if byte == b'.' {
                b'!'
            } else {
                byte
            };
        }
        copy
    };
    fast_float2::parse(field).ok().filter(|value: &f64| value.is_finite())
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{__m128i, __m256i};
    use std::ops::Range;

    use pulp::cast;
    use pulp::x86::V3;

    /// The powers of ten that a double holds exactly.
    static POWERS: [f64; 23] = {
        let (mut powers, mut exponent) = ([1.0; 23], 1);
        while exponent < 23 {
            powers[exponent] = powers[exponent - 1] * 10.0;
            exponent += 1;
        }
        powers
    };

    /// Any window on this is a mask of the last bytes of a vector.
    static TAILS: [u8; 64] = {
        let (mut tails, mut index) = ([0; 64], 32);
        while index < 64 {
            tails[index] = 0xFF;
            index += 1;
        }
        tails
    };

    /// The `N` bytes that end at `end`.
    #[inline(always)]
    fn before<const N: usize>(bytes: &[u8], end: usize) -> [u8; N] {
        *bytes[..end].last_chunk().expect("text is padded")
    }

    #[derive(Clone, Copy)]
    pub struct Parser<'a> {
        pub simd: V3,
        pub text: &'a [u8],
        pub point: u8,
    }

    impl Parser<'_> {
        #[inline(always)]
        pub fn number(self, field: Range<usize>) -> Option<f64> {
            let Range { mut start, mut end } = field;
            if start == end {
                return Some(f64::NAN);
            }
            if matches!(self.text[start], b' ' | b'"') {
                (start, end) = self.unwrap(start, end);
            }
            let is_negative = self.text[start] == b'-';
            let length = end.checked_sub(start + usize::from(is_negative))?;
            let size = match self.digits(end, length) {
                Some((digits, decimals)) if length <= 16 => {
                    Some(digits as i64 as f64 / POWERS[decimals & 15])
                }
                Some((digits, decimals)) => scaled(digits, -(decimals as i32)),
                None => self.with_exponent(end, length),
            };
            match size {
                Some(size) => Some(f64::from_bits(size.to_bits() | u64::from(is_negative) << 63)),
                None => super::by_library(&self.text[start..end], self.point),
            }
        }

        /// Leaves out leading spaces, and quotes on both sides.
        #[inline(always)]
        fn unwrap(self, mut start: usize, end: usize) -> (usize, usize) {
            while start < end && self.text[start] == b' ' {
                start += 1;
            }
            let is_quoted =
                start + 2 <= end && self.text[start] == b'"' && self.text[end - 1] == b'"';
            (start + usize::from(is_quoted), end - usize::from(is_quoted))
        }

        /// A number that ends like `e-05`, which is how nearly every program writes an exponent.
        #[inline(always)]
        fn with_exponent(self, end: usize, length: usize) -> Option<f64> {
            let [b'e' | b'E', sign @ (b'+' | b'-'), tens @ b'0'..=b'9', ones @ b'0'..=b'9'] =
                before(self.text, end)
            else {
                return None;
            };
            let exponent = i32::from(tens - b'0') * 10 + i32::from(ones - b'0');
            let (digits, decimals) = self.digits(end - 4, length.checked_sub(4)?)?;
            // In ASCII the comma lies between plus and minus.
            scaled(digits, (i32::from(b',') - i32::from(sign)) * exponent - decimals as i32)
        }

        /// The `length` bytes before `end` as an integer, and how many of them follow the point.
        #[inline(always)]
        fn digits(self, end: usize, length: usize) -> Option<(u64, usize)> {
            match length {
                1..=16 => self.sixteen(end, length),
                17..=32 => self.thirty_two(end, length),
                _ => None,
            }
        }

        #[inline(always)]
        fn sixteen(self, end: usize, length: usize) -> Option<(u64, usize)> {
            let V3 { sse2, ssse3, sse4_1, .. } = self.simd;
            let window: [u8; 17] = before(self.text, end);
            let (bytes, shifted): (__m128i, __m128i) =
                (cast(before::<16>(&window, 17)), cast(before::<16>(&window, 16)));
            let points = sse2._mm_cmpeq_epi8(bytes, sse2._mm_set1_epi8(self.point as i8));
            let after = (sse2._mm_movemask_epi8(points) as u16).leading_zeros() as usize;
            let has_point = after < length;
            let count = length - usize::from(has_point);
            // What stands before the point moves up over it.
            let joined =
                sse4_1._mm_blendv_epi8(shifted, bytes, cast(before::<16>(&TAILS, 32 + after)));
            let values = sse2._mm_sub_epi8(joined, sse2._mm_set1_epi8(b'0' as i8));
            let values = sse2._mm_and_si128(values, cast(before::<16>(&TAILS, 32 + count)));
            let over_nine = sse2._mm_adds_epu8(values, sse2._mm_set1_epi8(127 - 9));
            if sse2._mm_movemask_epi8(over_nine) != 0 || count == 0 {
                return None;
            }
            let twos = ssse3._mm_maddubs_epi16(values, sse2._mm_set1_epi16(1 << 8 | 10));
            let fours = sse2._mm_madd_epi16(twos, sse2._mm_set1_epi32(1 << 16 | 100));
            let [high, low, ..] = self.eights(fours, fours);
            Some((high * 100_000_000 + low, if has_point { after } else { 0 }))
        }

        #[inline(always)]
        fn thirty_two(self, end: usize, length: usize) -> Option<(u64, usize)> {
            let V3 { avx, avx2, .. } = self.simd;
            let window: [u8; 33] = before(self.text, end);
            let (bytes, shifted): (__m256i, __m256i) =
                (cast(before::<32>(&window, 33)), cast(before::<32>(&window, 32)));
            let points = avx2._mm256_cmpeq_epi8(bytes, avx._mm256_set1_epi8(self.point as i8));
            let after = avx2._mm256_movemask_epi8(points).leading_zeros() as usize;
            let has_point = after < length;
            let count = length - usize::from(has_point);
            let joined =
                avx2._mm256_blendv_epi8(shifted, bytes, cast(before::<32>(&TAILS, 32 + after)));
            let values = avx2._mm256_sub_epi8(joined, avx._mm256_set1_epi8(b'0' as i8));
            let values = avx2._mm256_and_si256(values, cast(before::<32>(&TAILS, 32 + count)));
            let over_nine = avx2._mm256_adds_epu8(values, avx._mm256_set1_epi8(127 - 9));
            let twos = avx2._mm256_maddubs_epi16(values, avx._mm256_set1_epi16(1 << 8 | 10));
            let fours = avx2._mm256_madd_epi16(twos, avx._mm256_set1_epi32(1 << 16 | 100));
            let [first, second]: [__m128i; 2] = cast(fours);
            let [excess, top, high, low] = self.eights(first, second);
            if avx2._mm256_movemask_epi8(over_nine) != 0 || excess != 0 || top >= 1000 {
                return None;
            }
            let digits = (top * 100_000_000 + high) * 100_000_000 + low;
            Some((digits, if has_point { after } else { 0 }))
        }

        /// Joins eight groups of four digits in pairs.
        #[inline(always)]
        fn eights(self, first: __m128i, second: __m128i) -> [u64; 4] {
            let V3 { sse2, sse4_1, .. } = self.simd;
            let fours = sse4_1._mm_packus_epi32(first, second);
            let eights = sse2._mm_madd_epi16(fours, sse2._mm_set1_epi32(1 << 16 | 10_000));
            let [a, b, c, d]: [u32; 4] = cast(eights);
            [a.into(), b.into(), c.into(), d.into()]
        }
    }

    /// `digits * 10^exponent`, correctly rounded, where that is cheap.
    ///
    /// The remainder of the first division is exact, so the correction is wrong by at most 2^-53
    /// of the quotient's last place. A quotient by 10^21 or less that is not halfway between two
    /// doubles is at least 1 / (4 * 5^21), or 2^-51, of a last place from being so.
    #[inline(always)]
    fn scaled(digits: u64, exponent: i32) -> Option<f64> {
        if !(-21..=0).contains(&exponent) {
            let power = POWERS.get(exponent as usize).filter(|_| digits < 1 << 53)?;
            return Some(digits as i64 as f64 * power);
        }
        let power = POWERS[-exponent as usize];
        let (upper, lower) = ((digits >> 11) as i64 as f64 * 2048.0, (digits & 2047) as i64 as f64);
        let rounded = upper + lower;
        let lost = lower - (rounded - upper);
        let quotient = rounded / power;
        Some(quotient + ((-quotient).mul_add(power, rounded) + lost) / power)
    }
}
