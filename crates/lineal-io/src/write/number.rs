//! Numbers as text.

/// Appends the shortest digits that read back as `value`, or nothing for NaN.
#[inline]
pub fn push_number(value: f64, out: &mut Vec<u8>) {
    if !push_short(value, out) && !value.is_nan() {
        let mut buffer = zmij::Buffer::new();
        let digits = buffer.format(value);
        out.extend_from_slice(digits.strip_suffix(".0").unwrap_or(digits).as_bytes());
    }
}

/// Most data has a few decimals, which need no search: no two numbers of 15 digits are one double.
#[inline]
fn push_short(value: f64, out: &mut Vec<u8>) -> bool {
    const UNIT: i64 = 10_000_000;
    const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
    let scaled = (value.abs() * UNIT as f64 + 0.5) as i64;
    // Computed numbers always fail the first test, so that branch is well predicted.
    if scaled as f64 / UNIT as f64 != value.abs() || !(1e-4..1e8).contains(&value.abs()) {
        return false;
    }
    let whole = value.abs() as i64;
    let (whole, fraction) =
        (eight_digits(whole as u64), eight_digits((scaled - whole * UNIT) as u64));
    let zeros = (whole.trailing_zeros() / 8).min(7);
    // Writing whole words and taking some back is quicker than writing just enough.
    let start = out.len();
    out.extend_from_slice(&[b'-'; 17]);
    let (text, sign) = (&mut out[start..start + 17], usize::from(value < 0.0));
    let point = sign + 8 - zeros as usize;
    text[sign..sign + 8].copy_from_slice(&((whole | ZEROS) >> (8 * zeros)).to_le_bytes());
    // The fraction's first digit is always 0, and becomes the point.
    text[point..point + 8].copy_from_slice(&((fraction | ZEROS) - 2).to_le_bytes());
    out.truncate(start + point + 8 - fraction.leading_zeros() as usize / 8);
    true
}

/// A digit in each byte, the first in the lowest. Multiplying and shifting divides all the lanes.
#[inline]
fn eight_digits(number: u64) -> u64 {
    let upper = (number * 109_951_163) >> 40;
    let fours = upper | (number - 10_000 * upper) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | (twos - 10 * tens) << 8
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn short_numbers_are_written_as_the_standard_library_writes_them() {
        let (mut random, mut written) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
        for _ in 0..200_000 {
            let most = 10_i64.pow(random.random_range(0..17));
            let value =
                random.random_range(-most..=most) as f64 / 10_f64.powi(random.random_range(0..10));
            let mut text = Vec::new();
            if push_short(value, &mut text) {
                assert_eq!(str::from_utf8(&text), Ok(&*value.to_string()));
                written += 1;
            }
        }
        assert!(written > 50_000);
    }
}
