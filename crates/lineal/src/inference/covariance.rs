//! The covariance of the estimates, whichever way it was found.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use crate::design::{Block, Design, Line};
use crate::distribution::Distribution;
use crate::numeric::{BLOCK_ROWS, scramble};
use crate::solve::{Alias, Basis, Root};

/// `scale² RᵀR`, where `R` is the root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Covariance {
    pub scale: f64,
    pub root: Root,
    /// The degrees of freedom of t statistics, or `None` for the normal distribution.
    pub df: Option<f64>,
    /// By design column. `None` where the data cannot tell.
    pub std_errors: Vec<Option<f64>>,
    /// The combinations whose variance the data cannot tell.
    pub blind: Option<Blind>,
}

impl Covariance {
    /// For independent errors of standard deviation `sigma`.
    pub fn classical(basis: &Basis<'_>, sigma: f64, df: Option<f64>) -> Self {
        Self::of_root(basis.whitener(), &basis.unit_errors(), sigma, df)
    }

    /// The same from a root, and the standard errors that it gives when `sigma` is 1.
    pub fn of_root(root: Root, unit_errors: &[f64], sigma: f64, df: Option<f64>) -> Self {
        let std_errors = unit_errors.iter().map(|error| Some(sigma * error)).collect();
        Self { scale: sigma, root, df, std_errors, blind: None }
    }

    /// The distribution of an estimate over its standard error.
    pub fn distribution(&self) -> Distribution {
        self.df.map_or(Distribution::Normal, Distribution::T)
    }

    /// How many standard errors an interval of this coverage reaches each way.
    pub fn reach(&self, level: f64) -> f64 {
        // Thousands of groups share a few degrees of freedom, and a quantile is slow to find.
        type Known = Cell<(Option<f64>, f64, f64)>;
        thread_local!(static KNOWN: [Known; 128] = const { [const { Cell::new((None, 0.0, 0.0)) }; 128] });
        KNOWN.with(|known| {
            let slot = &known[self.df.unwrap_or(0.0) as usize % known.len()];
            if (slot.get().0, slot.get().1) != (self.df, level) {
                slot.set((self.df, level, self.distribution().upper_quantile((1.0 - level) / 2.0)));
            }
            slot.get().2
        })
    }
}

/// Directions in which the data says nothing, mixed into one with irregular weights. A row or a
/// combination that has a part along any of them has a part along the mixture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Blind(pub Line);

impl Blind {
    /// The share of its terms that a sum may keep and still count as zero.
    pub(super) const CANCELLED: f64 = 1e-9;

    /// Each direction lists columns with their entries, and is of size about 1 on a typical row.
    pub fn new<D: IntoIterator<Item = (usize, f64)>>(
        width: usize,
        directions: impl IntoIterator<Item = D>,
    ) -> Option<Self> {
        let mut mixture = None;
        for (direction, index) in directions.into_iter().zip(0..) {
            let (mixture, weight) = (
                mixture.get_or_insert_with(|| vec![0.0; width]),
                1.0 + scramble(index) as f64 / u64::MAX as f64,
            );
            direction.into_iter().for_each(|(column, entry)| mixture[column] += weight * entry);
        }
        mixture.map(Line::through_zero).map(Self)
    }

    /// A row that breaks a relation that held in the fitted rows has no determined prediction.
    pub fn of_aliases(width: usize, aliases: &[Alias]) -> Option<Self> {
        Self::new(
            width,
            aliases.iter().map(|alias| {
                let size = if alias.size > 0.0 { alias.size } else { 1.0 };
                alias
                    .relation
                    .iter()
                    .copied()
                    .chain([(alias.column, -1.0)])
                    .map(move |(column, entry)| (column, entry / size))
            }),
        )
    }

    /// Whether a combination of the coefficients has a part along the directions.
    pub fn hides(&self, combination: &[(usize, f64)]) -> bool {
        super::wald::part_along(combination, |column| self.0.slopes[column]).is_some()
    }

    /// Puts NaN in `values` for each row that has a part along the directions, and counts them.
    pub fn blank(&self, design: &Design, block: &Block<'_>, values: &mut [f64]) -> u64 {
        let (mut parts, mut sizes) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        self.0.evaluate(design, block, &mut parts);
        self.0.size(design, block, &mut sizes);
        let hidden =
            (0..block.len()).filter(|&row| parts[row].abs() > Self::CANCELLED * sizes[row]);
        hidden.map(|row| values[row] = f64::NAN).count() as u64
    }
}
