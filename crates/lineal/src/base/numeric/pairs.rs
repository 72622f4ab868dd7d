//! Numbers the pairs of codes that occur.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

/// Pairs of codes below this are looked up in a table, the rest by hashing.
const SMALL: u32 = 128;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(u32, u32)>", into = "Vec<(u32, u32)>")]
pub(crate) struct Pairs {
    pairs: Vec<(u32, u32)>,
    /// Each pair's number plus one, or zero.
    small: Vec<u32>,
    large: HashMap<(u32, u32), u32>,
}

impl Pairs {
    /// The pairs, in order of arrival.
    pub fn list(&self) -> &[(u32, u32)] {
        &self.pairs
    }

    /// The position of a pair in the list, to which it is added if it is new.
    #[inline(always)]
    pub fn index(&mut self, a: u32, b: u32) -> usize {
        let entry = if a < SMALL && b < SMALL {
            let at = (a * SMALL + b) as usize;
            if at >= self.small.len() {
                self.small.resize(((a + 1) * SMALL) as usize, 0);
            }
            &mut self.small[at]
        } else {
            self.large.entry((a, b)).or_default()
        };
        if *entry == 0 {
            self.pairs.push((a, b));
            *entry = self.pairs.len() as u32;
        }
        *entry as usize - 1
    }
}

impl From<Vec<(u32, u32)>> for Pairs {
    fn from(list: Vec<(u32, u32)>) -> Self {
        let mut pairs = Self::default();
        for (a, b) in list {
            pairs.index(a, b);
        }
        pairs
    }
}

impl From<Pairs> for Vec<(u32, u32)> {
    fn from(pairs: Pairs) -> Self {
        pairs.pairs
    }
}
