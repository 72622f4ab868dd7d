//! Plain numbers, read quickly and rounded correctly.

use std::ops::Range;

use pulp::Arch;

use super::index::Line;
use super::words;

/// The most rows in a [`Stripe`]: one for each bit of a mask.
pub const STRIPE_ROWS: usize = 64;

/// One field of some consecutive records.
#[derive(Clone, Copy)]
pub struct Stripe<'a> {
    pub text: &'a [u8],
    /// The marks of the records, less as many as there are fields before this one.
    pub marks: &'a [u32],
    pub lines: &'a [Line],
    /// The decimal mark.
    pub point: u8,
}

impl Stripe<'_> {
    #[inline(always)]
    pub fn span(&self, line: Line) -> Range<usize> {
        let marks = &self.marks[line.first as usize..line.first as usize + 2];
        marks[0] as usize + 1..marks[1] as usize
    }

    /// Reads each field as a number, and an empty one as NaN.
    ///
    /// Returns a mask of the rows that are left unread: those that hold anything but a plain,
    /// finite number, and perhaps some that do.
    pub fn read(self, out: &mut [f64]) -> u64 {
        // The first field shows what the others are likely to be, which affects only the speed.
        let first = &self.text[self.span(self.lines[0])];
        let read = match first {
            [b'"' | b' ', ..] => 0,
            _ if has_exponent(first) => 0,
            _ if first.len() <= 8 + usize::from(first.starts_with(b"-")) => vectorized(
                #[inline(always)]
                || words::short(self, out),
            ),
            _ if first.len() >= 16 => vectorized(
                #[inline(always)]
                || words::long(self, out),
            ),
            _ => 0,
        };
        #[cfg(target_arch = "x86_64")]
        let read = match pulp::x86::V3::try_new() {
            Some(simd) if read != self.all() => super::avx2::read(simd, self, read, out),
            _ => read,
        };
        self.read_by_library(self.all() & !read, out)
    }

    pub fn all(&self) -> u64 {
        u64::MAX >> (STRIPE_ROWS - self.lines.len())
    }

    pub fn read_by_library(self, rows: u64, out: &mut [f64]) -> u64 {
        self.read_each(rows, out, |field| by_library(field, self.point))
    }

    /// Reads the fields in the mask `rows` one by one, and returns those that `parse` leaves.
    pub fn read_each(
        self,
        rows: u64,
        out: &mut [f64],
        parse: impl Fn(&[u8]) -> Option<f64>,
    ) -> u64 {
        let mut left = 0;
        for row in set_bits(rows) {
            let value = match self.text[self.span(self.lines[row])].trim_ascii() {
                b"" | b"NA" => Some(f64::NAN),
                [b'"', inner @ .., b'"'] => parse(inner),
                bare => parse(bare),
            };
            match value {
                Some(value) => out[row] = value,
                None => left |= 1 << row,
            }
        }
        left
    }
}

/// The bound makes the closure `FnOnce` only. Otherwise a shim, which is not inlined, would call it.
#[inline(always)]
fn vectorized(read: impl FnOnce() -> u64) -> u64 {
    Arch::new().dispatch(read)
}

pub fn has_exponent(field: &[u8]) -> bool {
    matches!(field, [.., b'e' | b'E', _] | [.., b'e' | b'E', _, _] | [.., b'e' | b'E', _, _, _])
}

/// The positions of the set bits, in increasing order.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Reads a number by the Eisel-Lemire method.
fn by_library(field: &[u8], point: u8) -> Option<f64> {
    let (mut field, mut copy) = (field, [0; 40]);
    if point != b'.' {
        let copy = copy.get_mut(..field.len()).filter(|_| !field.contains(&b'.'))?;
        for (to, &byte) in copy.iter_mut().zip(field) {
            *to = if byte == point { b'.' } else { byte };
        }
        field = copy;
    }
    fast_float2::parse(field).ok().filter(|value: &f64| value.is_finite())
}
