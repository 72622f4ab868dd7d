//! How random effects are numbered, and which of them may be correlated.

use std::ops::Range;

/// A grouping factor. Its effects are numbered by level, then by the column that they multiply.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tier {
    pub levels: usize,
    /// How many effects each level has.
    pub size: usize,
    /// The number of its first effect.
    pub start: usize,
}

impl Tier {
    pub fn end(self) -> usize {
        self.start + self.levels * self.size
    }

    /// The first effect of each level.
    pub fn firsts(self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.levels).map(move |level| self.start + level * self.size)
    }
}

/// The rows and columns of a tier's `Λ` that belong to one set of correlated effects.
#[derive(Clone, Debug)]
pub(crate) struct Correlated {
    pub tier: usize,
    pub rows: Range<usize>,
}

/// A free entry of `Λ`: its set of correlated effects, and its row and column within that.
pub(crate) type Parameter = (usize, usize, usize);
