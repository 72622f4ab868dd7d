//! The means, spreads and correlation of two columns, in a form that merges and cannot overflow.

use serde::{Deserialize, Serialize};

use crate::base::{BLOCK_ROWS, Span, all_finite, vectorized};

/// Over the rows in which both values are finite.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pair {
    pub rows: f64,
    pub means: [f64; 2],
    /// The roots of the sums of squares about the means.
    pub lengths: [f64; 2],
    /// Zero if either is constant.
    pub correlation: f64,
    /// The range of the first.
    pub span: Span,
}

/// A sum in eight lanes, which the compiler can vectorise.
#[inline(always)]
fn sum(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + term(a[lane], b[lane]));
    }
    lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum::<f64>()
}

/// A share that is zero where there is nothing to share.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

impl Pair {
    /// Of at most a block of rows.
    pub fn of(x: &[f64], y: &[f64]) -> Self {
        if all_finite(x) && all_finite(y) {
            return Self::of_finite(x, y);
        }
        let (mut kept, mut rows) = ([[0.0; BLOCK_ROWS]; 2], 0);
        for (&x, &y) in x.iter().zip(y).filter(|(x, y)| x.is_finite() && y.is_finite()) {
            (kept[0][rows], kept[1][rows], rows) = (x, y, rows + 1);
        }
        Self::of_finite(&kept[0][..rows], &kept[1][..rows])
    }

    fn of_finite(x: &[f64], y: &[f64]) -> Self {
        if x.is_empty() {
            return Self::default();
        }
        let (rows, mut spans) = (x.len() as f64, [Span::default(); 2]);
        spans.iter_mut().zip([x, y]).for_each(|(span, values)| span.include(values));
        // Measured from the middle of its range in radii, each value lies between -1 and 1.
        let (middles, radii) = (spans.map(Span::middle), spans.map(Span::radius));
        let units = radii.map(|radius| radius.max(f64::MIN_POSITIVE).recip());
        let ([a, b], [aa, bb, ab]) = vectorized!({
            let unit = |axis: usize, value: f64| (value - middles[axis]) * units[axis];
            let means = [sum(x, y, |x, _| unit(0, x)) / rows, sum(x, y, |_, y| unit(1, y)) / rows];
            let off = |axis: usize, value: f64| unit(axis, value) - means[axis];
            let squares = [
                sum(x, y, |x, _| off(0, x) * off(0, x)),
                sum(x, y, |_, y| off(1, y) * off(1, y)),
                sum(x, y, |x, y| off(0, x) * off(1, y)),
            ];
            (means, squares)
        });
        Self {
            rows,
            means: [middles[0] + a * radii[0], middles[1] + b * radii[1]],
            lengths: [aa.sqrt() * radii[0], bb.sqrt() * radii[1]],
            correlation: share(ab, (aa * bb).sqrt()),
            span: spans[0],
        }
    }

    pub fn merge(&mut self, other: Self) {
        if self.rows == 0.0 || other.rows == 0.0 {
            *self = if other.rows == 0.0 { *self } else { other };
            return;
        }
        let (before, rows) = (*self, self.rows + other.rows);
        let gaps = [0, 1].map(|axis| other.means[axis] - before.means[axis]);
        let between = gaps.map(|gap| gap * (before.rows * other.rows / rows).sqrt());
        for axis in [0, 1] {
            self.means[axis] += gaps[axis] * (other.rows / rows);
            self.lengths[axis] =
                before.lengths[axis].hypot(other.lengths[axis]).hypot(between[axis]);
        }
        let part = |of: [f64; 2]| share(of[0], self.lengths[0]) * share(of[1], self.lengths[1]);
        self.correlation = before.correlation * part(before.lengths)
            + other.correlation * part(other.lengths)
            + part(between);
        self.rows = rows;
        self.span.merge(other.span);
    }
}
