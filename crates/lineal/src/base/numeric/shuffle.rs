//! Seeded permutations that take no memory.

use serde::{Deserialize, Serialize};

/// Well-mixed bits from any bits (SplitMix64's finaliser).
pub(crate) fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The same from some text too, alike on every machine.
pub(crate) fn scramble_text(bits: u64, text: &str) -> u64 {
    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let start = scramble(bits) ^ text.len() as u64;
    text.as_bytes().chunks(8).fold(start, |bits, bytes| scramble(bits ^ word(bytes)))
}

/// A weight from 1 to 2 that stands in no simple ratio to that of other bits.
pub(crate) fn irregular(bits: u64) -> f64 {
    1.0 + scramble(bits) as f64 / u64::MAX as f64
}

/// A permutation of `0..count`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shuffle {
    count: u64,
    keys: [u64; 4],
}

impl Shuffle {
    pub fn new(count: u64, seed: u64) -> Self {
        let keys = [0, 1, 2, 3].map(|round| scramble(scramble(seed).wrapping_add(round)));
        Self { count: count.max(1), keys }
    }

    /// Where a place goes. Each round permutes the numbers of the same bit length, and one that
    /// lands past the end goes round again.
    pub fn of(&self, place: u64) -> u64 {
        let bits = self.count.next_power_of_two().trailing_zeros().max(6);
        let mut place = place.min(self.count - 1);
        loop {
            for key in self.keys {
                place = place.wrapping_mul(key | 1).wrapping_add(key >> 32) & ((1 << bits) - 1);
                place ^= place >> (bits / 2);
            }
            if place < self.count {
                return place;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shuffling_is_a_permutation() {
        for count in [2, 5, 64, 1000] {
            let shuffle = Shuffle::new(count, 1);
            let mut places: Vec<u64> = (0..count).map(|place| shuffle.of(place)).collect();
            places.sort_unstable();
            assert_eq!(places, (0..count).collect::<Vec<_>>());
        }
    }
}
