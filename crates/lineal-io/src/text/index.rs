//! Finds the fields of records, 64 bytes at a time.

use std::ops::Range;

use super::is_line_end;
use super::quotes::{opens_field, separates};

/// How many blocks of 64 bytes are indexed together.
const RUN: usize = 16;

/// The fields of some consecutive records. Empty lines are not among them.
#[derive(Default)]
pub struct Records {
    /// The positions of the separators and line ends that are outside quotes. A field lies
    /// between two neighbours. The vector is longer than the part in use.
    pub marks: Vec<u32>,
    pub lines: Vec<Line>,
    /// Whether empty lines were passed over.
    pub has_gaps: bool,
    /// Whether a quoted field may hold a line break.
    pub has_breaks: bool,
    /// Whether a quote may stand where RFC 4180 has none.
    pub has_odd_quotes: bool,
}

/// One record: the marks before its first field and after its last.
#[derive(Clone, Copy)]
pub struct Line {
    pub first: u32,
    pub last: u32,
}

impl Line {
    pub fn width(self) -> usize {
        (self.last - self.first) as usize
    }
}

impl Records {
    /// Where some consecutive fields of a record lie.
    #[inline(always)]
    pub fn span(&self, line: Line, fields: Range<usize>) -> Range<usize> {
        let mark = |field| self.marks[line.first as usize + field] as usize;
        mark(fields.start) + 1..mark(fields.end)
    }

    pub fn fields<'a>(&'a self, text: &'a [u8], line: Line) -> impl Iterator<Item = &'a [u8]> {
        (0..line.width()).map(move |field| &text[self.span(line, field..field + 1)])
    }

    /// Indexes up to `limit` records of `text[range]`, and returns where the next one starts.
    ///
    /// A line end precedes `range`, and `text` goes on for 65 bytes beyond it.
    pub fn index(
        &mut self,
        text: &[u8],
        range: Range<usize>,
        separator: u8,
        limit: usize,
    ) -> usize {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V4::try_new() {
            return simd.vectorize(
                #[inline(always)]
                || self.index_with(simd, text, range, separator, limit),
            );
        } else if let Some(simd) = pulp::x86::V3::try_new() {
            return simd.vectorize(
                #[inline(always)]
                || self.index_with(simd, text, range, separator, limit),
            );
        }
        self.index_with(Portable, text, range, separator, limit)
    }

    #[inline(always)]
    fn index_with(
        &mut self,
        lanes: impl Lanes,
        text: &[u8],
        range: Range<usize>,
        separator: u8,
        limit: usize,
    ) -> usize {
        self.lines.clear();
        self.has_gaps = false;
        self.marks.resize(self.marks.len().max(1), 0);
        self.marks[0] = range.start as u32 - 1;
        let mut quotes = Quotes::new(separator);
        let (mut count, mut first, mut next) = (1, 0, range.end);
        // Each loop over a run of blocks is simple enough to keep what it needs in registers.
        'runs: for start in range.clone().step_by(64 * RUN) {
            let mut masks = [(0, 0); RUN];
            let masks = &mut masks[..RUN.min((range.end - start).div_ceil(64))];
            quotes.find_marks(lanes, text, start..range.end, masks);
            if self.marks.len() < count + 64 * (RUN + 1) {
                self.marks.resize(2 * count + 64 * (RUN + 1), 0);
            }
            let (positions, mut ends) = (&mut self.marks[..], [(0, 0, 0); RUN]);
            let mut with_ends = 0;
            for (block, &(marks, line_ends)) in masks.iter().enumerate() {
                let places = &mut positions[count..count + 64];
                write_positions(marks, (start + 64 * block) as u32, places);
                ends[with_ends % RUN] = (marks, line_ends, count as u32);
                with_ends += usize::from(line_ends != 0);
                count += marks.count_ones() as usize;
            }
            for &(marks, mut line_ends, before) in &ends[..with_ends] {
                while line_ends != 0 {
                    let last = before + (marks & !line_ends & (line_ends - 1)).count_ones();
                    let end = positions[last as usize] as usize;
                    line_ends &= line_ends - 1;
                    if !is_line_end(text[end - 1]) {
                        self.lines.push(Line { first, last });
                        if self.lines.len() == limit {
                            next = end + 1;
                            break 'runs;
                        }
                    } else if text[end - 1..=end] != *b"\r\n" {
                        self.has_gaps = true;
                    }
                    first = last;
                }
            }
        }
        (self.has_breaks, self.has_odd_quotes) = (quotes.has_breaks, quotes.has_odd);
        next
    }
}

/// Writes the position of each set bit. Writing four at a time, needed or not, saves branches.
#[inline(always)]
fn write_positions(mut bits: u64, base: u32, out: &mut [u32]) {
    for four in out.as_chunks_mut::<4>().0 {
        for position in four {
            *position = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
        }
        if bits == 0 {
            break;
        }
    }
}

/// What carries over from one block to the next.
struct Quotes {
    separator: u8,
    /// For each byte, whether it ends a field.
    edges: [bool; 256],
    is_inside: bool,
    /// The position after the last quote that closed a field, where another reopens it.
    reopens_at: usize,
    has_breaks: bool,
    has_odd: bool,
}

impl Quotes {
    #[inline(always)]
    fn new(separator: u8) -> Self {
        let edges =
            std::array::from_fn(|at| separates(separator, at as u8) | is_line_end(at as u8));
        Self {
            separator,
            edges,
            is_inside: false,
            reopens_at: 0,
            has_breaks: false,
            has_odd: false,
        }
    }

    /// For each block from the start of `range`, its marks and the line ends among them.
    #[inline(always)]
    fn find_marks(
        &mut self,
        lanes: impl Lanes,
        text: &[u8],
        range: Range<usize>,
        masks: &mut [(u64, u64)],
    ) {
        let separators =
            [self.separator, if self.separator == b' ' { b'\t' } else { self.separator }];
        let blocks = text[range.start..].as_chunks().0;
        let mut quotes = [0; RUN];
        for ((block, masks), quotes) in blocks.iter().zip(&mut *masks).zip(&mut quotes) {
            let ends = lanes.find(block, *b"\n\r");
            *masks = (lanes.find(block, separators) | ends, ends);
            *quotes = lanes.find(block, *b"\"");
        }
        if range.len() < 64 * masks.len() {
            let (last, valid) = (masks.len() - 1, (1 << (range.len() % 64)) - 1);
            masks[last] = (masks[last].0 & valid, masks[last].1 & valid);
            quotes[last] &= valid;
        }
        if self.separator != b' '
            && !self.is_inside
            && quotes.iter().fold(0, |all, some| all | some) == 0
        {
            return;
        }
        let parities = quotes.map(running_parity);
        for (block, (at, (marks, ends))) in range.step_by(64).zip(masks).enumerate() {
            let inside = self.inside(text, at, (quotes[block], parities[block]), *marks);
            if self.separator == b' ' {
                *marks = *marks & !(*marks << 1 | u64::from(self.is_edge(text[at - 1]))) | *ends;
            }
            self.has_breaks |= *ends & inside != 0;
            (*marks, *ends) = (*marks & !inside, *ends & !inside);
        }
    }

    #[inline(always)]
    fn is_edge(&self, byte: u8) -> bool {
        self.edges[usize::from(byte)]
    }

    /// The bytes of a block that are inside quotes.
    #[inline(always)]
    fn inside(
        &mut self,
        text: &[u8],
        at: usize,
        (mut quotes, parity): (u64, u64),
        edges: u64,
    ) -> u64 {
        let carried = u64::from(self.is_inside).wrapping_neg();
        let mut inside = parity ^ carried;
        let before = self.is_edge(text[at - 1]) | (self.reopens_at == at);
        let after = self.is_edge(text[at + 64]) | (text[at + 64] == b'"');
        let may_open = (edges | quotes) << 1 | u64::from(before);
        let may_close = (edges | quotes) >> 1 | u64::from(after) << 63;
        if quotes & (inside & !may_open | !inside & !may_close) != 0 {
            self.has_odd = true;
            quotes = self.without_strays(text, at, quotes);
            inside = running_parity(quotes) ^ carried;
        }
        self.is_inside = inside >> 63 == 1;
        self.reopens_at = if (quotes & !inside) >> 63 == 1 { at + 64 } else { 0 };
        inside
    }

    /// The quotes of a block that open or close a field, found one by one.
    #[cold]
    fn without_strays(&self, text: &[u8], at: usize, mut quotes: u64) -> u64 {
        let (mut kept, mut is_inside, mut reopens_at) = (0, self.is_inside, self.reopens_at);
        while quotes != 0 {
            let position = at + quotes.trailing_zeros() as usize;
            if is_inside || position == reopens_at || opens_field(&text[..position], self.separator)
            {
                kept |= 1 << (position - at);
                is_inside = !is_inside;
                reopens_at = position + 1;
            }
            quotes &= quotes - 1;
        }
        kept
    }
}

/// Each bit becomes the parity of itself and all the bits below it.
#[inline(always)]
fn running_parity(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

/// A way to compare 64 bytes at once.
trait Lanes: Copy {
    /// One bit for each byte of `block`, set where it is among `wanted`.
    fn find<const N: usize>(self, block: &[u8; 64], wanted: [u8; N]) -> u64;
}

/// Written so that compilers vectorise it on any target.
#[derive(Clone, Copy)]
struct Portable;

impl Lanes for Portable {
    #[inline(always)]
    fn find<const N: usize>(self, block: &[u8; 64], wanted: [u8; N]) -> u64 {
        let mut flags = [0; 64];
        for (flag, byte) in flags.iter_mut().zip(block) {
            *flag = wanted.iter().fold(0, |flag, other| flag | u8::from(byte == other));
        }
        // The product gathers the low bits of eight bytes in its top byte.
        let gather = |eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rfold(0, |bits, &eight| bits << 8 | gather(eight))
    }
}

#[cfg(target_arch = "x86_64")]
impl Lanes for pulp::x86::V3 {
    #[inline(always)]
    fn find<const N: usize>(self, block: &[u8; 64], wanted: [u8; N]) -> u64 {
        let (avx, avx2) = (self.avx, self.avx2);
        let mut bits = 0;
        for shift in [0, 32] {
            let half = pulp::bytemuck::pod_read_unaligned(&block[shift..shift + 32]);
            let mut found = avx._mm256_setzero_si256();
            for byte in wanted {
                let equal = avx2._mm256_cmpeq_epi8(half, avx._mm256_set1_epi8(byte as i8));
                found = avx2._mm256_or_si256(found, equal);
            }
            bits |= u64::from(avx2._mm256_movemask_epi8(found) as u32) << shift;
        }
        bits
    }
}

#[cfg(target_arch = "x86_64")]
impl Lanes for pulp::x86::V4 {
    #[inline(always)]
    fn find<const N: usize>(self, block: &[u8; 64], wanted: [u8; N]) -> u64 {
        let mut bits = 0;
        for byte in wanted {
            bits |=
                self.avx512bw._mm512_cmpeq_epi8_mask(pulp::cast(*block), pulp::cast([byte; 64]));
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn every_instruction_set_finds_the_same_fields() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        for separator in b", ".repeat(200) {
            let mut text = vec![b'\n'];
            text.extend((0..400).map(|_| b"ab,, \t\"\n\r".choose(&mut random).unwrap()));
            let (mut chosen, mut portable) = (Records::default(), Records::default());
            chosen.index(&text, 1..300, separator, 256);
            portable.index_with(Portable, &text, 1..300, separator, 256);
            let fields = |records: &Records| -> Vec<Vec<Vec<u8>>> {
                let of = |&line| records.fields(&text, line).map(<[u8]>::to_vec).collect();
                records.lines.iter().map(of).collect()
            };
            assert_eq!(fields(&chosen), fields(&portable));
        }
    }
}
