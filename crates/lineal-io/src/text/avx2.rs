//! Reads the numbers that `words` leaves, one to a vector, with AVX2.
//!
//! The bytes that end at a field's separator are loaded, those before the field are cleared, the
//! point is shuffled out, and multiply-adds fold the digits into an integer. Below 2^53 that is
//! exact as a double, as is the power of ten, so one division rounds correctly.

use std::arch::x86_64::*;
use std::ops::Range;

use pulp::bytemuck::{Pod, cast_slice, pod_read_unaligned};
use pulp::cast;
use pulp::x86::V3;

use super::digits::{STRIPE_ROWS, Stripe, has_exponent, set_bits};
use super::words;

/// Builds a constant array from an expression of the index.
macro_rules! table {
    ($index:ident in $length:expr => $value:expr) => {{
        let mut $index = 0;
        let mut table = [$value; $length];
        while $index < $length {
            table[$index] = $value;
            $index += 1;
        }
        table
    }};
}

/// The powers of ten that a double holds exactly.
static POWERS: [f64; 23] = table!(power in 23 => 10_u128.pow(power as u32) as f64);

/// Any window on this is a mask of the last bytes of a vector.
static TAILS: [u8; 64] = table!(at in 64 => if at < 32 { 0 } else { 0xFF });

/// For each length, a mask of that many last bytes. No length keeps the separator, which fails.
static KEPT: [[u8; 16]; 16] = table!(length in 16 => table!(at in 16 => if length == 0 || at + length >= 16 { 0xFF } else { 0 }));

/// For each place of the point, 16 being none, the shuffle that moves the digits before it up.
/// A point in the last place stays, so that a field with no digits fails.
static CLOSERS: [[u8; 16]; 17] = table!(point in 17 => table!(at in 16 => {
    if point < 15 && at <= point { (at as u8).wrapping_sub(1) } else { at as u8 }
}));

/// For each place of the point, the divisor of a positive number and of a negative one.
static DIVISORS: [[f64; 2]; 17] = table!(point in 17 => {
    let power = POWERS[15_usize.saturating_sub(point)];
    [power, -power]
});

/// The vector whose bytes end at `end`.
#[inline(always)]
fn before<T: Pod>(bytes: &[u8], end: usize) -> T {
    pod_read_unaligned(&bytes[end.wrapping_sub(size_of::<T>())..end])
}

/// Goes on from the rows that are `read`, and returns those that are read then.
#[allow(unsafe_code)]
pub fn read(_: V3, stripe: Stripe<'_>, read: u64, out: &mut [f64]) -> u64 {
    // SAFETY: a `V3` exists only on a processor that has all these features.
    unsafe { read_stripe(stripe, read, out) }
}

#[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
fn read_stripe(stripe: Stripe<'_>, read: u64, out: &mut [f64]) -> u64 {
    let first = &stripe.text[stripe.span(stripe.lines[0])];
    let read = match first {
        _ if read != 0 || first.len() > 16 || has_exponent(first) => read,
        [b'"', ..] => short_fields::<b'"'>(stripe, out),
        [b' ', b'-' | b'0'..=b'9', ..] => short_fields::<b' '>(stripe, out),
        _ => short_fields::<0>(stripe, out),
    };
    if read == stripe.all() { read } else { read | any_fields(stripe, stripe.all() & !read, out) }
}

/// Reads numbers of up to 15 bytes, and returns the rows read. Each is expected to start with
/// `WRAPPER`, unless that is 0, and to end with it if it is a quote.
///
/// Two short loops overlap their iterations better than one long one would.
#[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
fn short_fields<const WRAPPER: u8>(stripe: Stripe<'_>, out: &mut [f64]) -> u64 {
    let (mut digits, mut divisors) = ([_mm_setzero_si128(); STRIPE_ROWS], [1.0; STRIPE_ROWS]);
    let (text, point) = (stripe.text, _mm_set1_epi8((stripe.point ^ b'0') as i8));
    for ((&line, digits), divisor) in stripe.lines.iter().zip(&mut digits).zip(&mut divisors) {
        let Range { start, end } = stripe.span(line);
        let (first, last) = (start + usize::from(WRAPPER != 0), end - usize::from(WRAPPER == b'"'));
        let is_negative = usize::from(text[first] == b'-');
        let length = last.wrapping_sub(first + is_negative);
        let is_wrapped =
            (WRAPPER == 0 || text[start] == WRAPPER) && (last == end || text[last] == WRAPPER);
        if length > 15 || !is_wrapped {
            std::hint::cold_path();
            *digits = _mm_set1_epi8(10);
            continue;
        }
        let values = _mm_xor_si128(before(text, last), _mm_set1_epi8(b'0' as i8));
        let values = _mm_and_si128(values, before(&KEPT[length], 16));
        let place = (_mm_movemask_epi8(_mm_cmpeq_epi8(values, point)) | 1 << 16).trailing_zeros();
        *digits = _mm_shuffle_epi8(values, before(&CLOSERS[place as usize], 16));
        *divisor = DIVISORS[place as usize][is_negative];
    }

    // Each quotient takes its divisor's place.
    let (mut read, values) = (0, &mut divisors);
    let groups = digits.as_chunks().0.iter().zip(values.as_chunks_mut::<4>().0);
    for (&[a, b, c, d], values) in groups.take(out.len().div_ceil(4)).rev() {
        let (even, odd) = (_mm256_setr_m128i(a, c), _mm256_setr_m128i(b, d));
        let largest =
            _mm256_max_epu8(_mm256_unpacklo_epi64(even, odd), _mm256_unpackhi_epi64(even, odd));
        let excess = _mm256_subs_epu8(largest, _mm256_set1_epi8(9));
        let is_digits = _mm256_cmpeq_epi64(excess, _mm256_setzero_si256());
        read = read << 4 | _mm256_movemask_pd(cast(is_digits)) as u64;
        let eights = eights(_mm256_packus_epi32(fours(even), fours(odd)));
        *values = cast(_mm256_div_pd(sixteens(eights), cast(*values)));
    }
    out.copy_from_slice(&values[..out.len()]);
    read & stripe.all()
}

/// Reads those of `rows` that have up to 19 digits and a modest exponent, and returns them.
#[target_feature(enable = "avx2,bmi1,bmi2,fma,lzcnt,popcnt")]
fn any_fields(stripe: Stripe<'_>, rows: u64, out: &mut [f64]) -> u64 {
    // Each field as eight groups of four digits. A divisor of NaN marks one that is not read.
    let (mut groups, mut divisors) = ([_mm_setzero_si128(); STRIPE_ROWS], [f64::NAN; STRIPE_ROWS]);
    let mut factors = [1.0; STRIPE_ROWS];
    let (text, point) = (stripe.text, _mm256_set1_epi8(stripe.point as i8));
    for row in set_bits(rows) {
        let Range { start, end } = unwrapped(text, stripe.span(stripe.lines[row]));
        let is_negative = text[start] == b'-';
        let (exponent, end) = exponent(text, end);
        let length = end.wrapping_sub(start + usize::from(is_negative));
        if !(1..=32).contains(&length) {
            continue;
        }
        let window = &text[end.wrapping_sub(33)..end];
        let (bytes, shifted): (__m256i, __m256i) = (before(window, 33), before(window, 32));
        let after = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, point)).leading_zeros() as usize;
        let has_point = after < length;
        let count = length - usize::from(has_point);
        // What stands before the point moves up over it.
        let joined = _mm256_blendv_epi8(shifted, bytes, before(&TAILS, 32 + after));
        let values = _mm256_xor_si256(joined, _mm256_set1_epi8(b'0' as i8));
        let values = _mm256_and_si256(values, before(&TAILS, 32 + count));
        let excess = _mm256_subs_epu8(values, _mm256_set1_epi8(9));
        let decimals = (after & usize::from(has_point).wrapping_neg()) as isize - exponent;
        if _mm256_testz_si256(excess, excess) == 1 && count > 0 && (-8..=21).contains(&decimals) {
            let [first, second]: [__m128i; 2] = cast(fours(values));
            groups[row] = _mm_packus_epi32(first, second);
            divisors[row] = f64::from_bits(
                POWERS[decimals.max(0) as usize].to_bits() | u64::from(is_negative) << 63,
            );
            factors[row] = POWERS[(-decimals).max(0) as usize];
        }
    }

    let (mut read, mut values) = (0, [0.0; STRIPE_ROWS]);
    for at in (0..STRIPE_ROWS).step_by(4).filter(|at| rows >> at & 15 != 0) {
        let even = eights(_mm256_setr_m128i(groups[at], groups[at + 2]));
        let odd = eights(_mm256_setr_m128i(groups[at + 1], groups[at + 3]));
        let (upper, lower) = (_mm256_unpacklo_epi64(even, odd), _mm256_unpackhi_epi64(even, odd));
        let (value, is_sure) = quotient(
            upper,
            lower,
            before(cast_slice(&divisors), 8 * (at + 4)),
            before(cast_slice(&factors), 8 * (at + 4)),
        );
        values[at..at + 4].copy_from_slice(&cast::<_, [f64; 4]>(value));
        read |= (_mm256_movemask_pd(is_sure) as u64) << at;
    }
    set_bits(read).for_each(|row| out[row] = values[row]);
    read
}

/// Leaves out leading spaces, and quotes on both sides.
#[inline(always)]
fn unwrapped(text: &[u8], Range { mut start, end }: Range<usize>) -> Range<usize> {
    if text[start] <= b'"' {
        while start < end && text[start] == b' ' {
            start += 1;
        }
        if let [b'"', _, .., b'"'] = text[start..end] {
            return start + 1..end - 1;
        }
    }
    start..end
}

/// The exponent of one or two digits that ends at `end`, if any, and where it starts.
#[inline(always)]
fn exponent(text: &[u8], end: usize) -> (isize, usize) {
    let tail: [u8; 4] = before(text, end);
    // Of a number's bytes, only a letter has this bit.
    if u32::from_ne_bytes(tail) & 0x4040_4040 == 0 {
        return (0, end);
    }
    let digit = |byte: u8| isize::from(byte - b'0');
    // In ASCII the comma lies between plus and minus.
    let sign = |byte: u8| isize::from(b',') - isize::from(byte);
    match tail {
        [b'e' | b'E', s @ (b'+' | b'-'), a @ b'0'..=b'9', b @ b'0'..=b'9'] => {
            (sign(s) * (10 * digit(a) + digit(b)), end - 4)
        }
        [_, _, b'e' | b'E', a @ b'0'..=b'9'] => (digit(a), end - 2),
        [_, b'e' | b'E', s @ (b'+' | b'-'), a @ b'0'..=b'9'] => (sign(s) * digit(a), end - 3),
        _ => (0, end),
    }
}

/// Joins the values of digits in fours.
#[target_feature(enable = "avx2")]
fn fours(values: __m256i) -> __m256i {
    let twos = _mm256_maddubs_epi16(values, _mm256_set1_epi16(1 << 8 | 10));
    _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100))
}

/// Joins groups of four digits, of 16 bits each, in pairs.
#[target_feature(enable = "avx2")]
fn eights(fours: __m256i) -> __m256i {
    _mm256_madd_epi16(fours, _mm256_set1_epi32(1 << 16 | 10_000))
}

/// Joins groups of eight digits in pairs, whose values must be below 2^52.
#[target_feature(enable = "avx2")]
fn sixteens(eights: __m256i) -> __m256d {
    let high = _mm256_mul_epu32(eights, _mm256_set1_epi64x(100_000_000));
    doubles(_mm256_add_epi64(high, _mm256_srli_epi64::<32>(eights)))
}

/// Below 2^52, an integer is the mantissa of 2^52 plus itself.
#[target_feature(enable = "avx2")]
fn doubles(integers: __m256i) -> __m256d {
    let offset = _mm256_set1_pd((1_u64 << 52) as f64);
    _mm256_sub_pd(_mm256_or_pd(cast(integers), offset), offset)
}

/// Four numbers, each four groups of eight digits, times a factor and over a divisor, of which
/// one is 1; and which of them are sure to be rounded correctly.
#[target_feature(enable = "avx2,fma")]
fn quotient(
    upper: __m256i,
    lower: __m256i,
    divisor: __m256d,
    factor: __m256d,
) -> (__m256d, __m256d) {
    let (top, shift) = (sixteens(upper), _mm256_set1_pd(1e8));
    let middle = doubles(_mm256_blend_epi32::<0xAA>(lower, _mm256_setzero_si256()));
    let (high, low) =
        (_mm256_fmadd_pd(top, shift, middle), doubles(_mm256_srli_epi64::<32>(lower)));
    let [high, low, divisor, factor]: [[f64; 4]; 4] = cast([high, low, divisor, factor]);
    let (mut values, mut are_sure) = ([0.0; 4], [0_i64; 4]);
    for at in 0..4 {
        let (value, is_double) = words::quotient([high[at], 1e8, low[at]], divisor[at]);
        values[at] = value * factor[at];
        are_sure[at] = -i64::from((is_double | (factor[at] == 1.0)) & !value.is_nan());
    }
    let fits =
        _mm256_cmpgt_epi64(_mm256_set1_epi64x(1000), _mm256_shuffle_epi32::<0b10_11_00_01>(upper));
    (cast(values), cast(_mm256_and_si256(fits, cast(are_sure))))
}
