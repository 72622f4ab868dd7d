//! Sums over pairs of times under Bartlett's weights, at a cost that ignores their width.

use std::array::from_fn;
use std::collections::VecDeque;
use std::ops::Range;

use faer::{Mat, MatRef};

use super::CHUNK;
use super::sparse::SparseScores;
use crate::base::{add_gram, add_scaled, parallel, vectorized};

/// How many columns go through the times together, in registers.
const LANES: usize = 16;
type Lanes = [f64; LANES];

/// The times, in order, and the weights that pairs of them get.
pub(super) struct Bartlett {
    pub places: Vec<u64>,
    /// The distance at which the weights reach zero.
    pub width: f64,
    pub threads: usize,
}

impl Bartlett {
    /// Shows `visit` each time, its values, and the weighted sum of those before it.
    #[inline(always)]
    fn slide(&self, values: impl Fn(usize) -> Lanes, mut visit: impl FnMut(usize, &Lanes, &Lanes)) {
        let add = |sums: &mut Lanes, by: f64, more: &Lanes| {
            *sums = from_fn(|at| sums[at] + by * more[at])
        };
        let (mut window, unit) = (VecDeque::<(u64, Lanes)>::new(), self.width.recip());
        let (mut plain, mut weighted, mut last, mut steps) = ([0.0; LANES], [0.0; LANES], 0, 0);
        for (time, &place) in self.places.iter().enumerate() {
            let weight = |earlier: u64| 1.0 - (place - earlier) as f64 * unit;
            add(&mut weighted, weight(last) - 1.0, &plain);
            while let Some((earlier, old)) = window.pop_front_if(|of| weight(of.0) <= 0.0) {
                add(&mut weighted, -weight(earlier), &old);
                add(&mut plain, -1.0, &old);
            }
            // Summing afresh now and then keeps rounding from piling up.
            if steps >= 4 * window.len() {
                (plain, weighted, steps) = ([0.0; LANES], [0.0; LANES], 0);
                for (earlier, old) in &window {
                    add(&mut weighted, weight(*earlier), old);
                    add(&mut plain, 1.0, old);
                }
            }
            let own = values(time);
            visit(time, &own, &weighted);
            add(&mut weighted, 1.0, &own);
            add(&mut plain, 1.0, &own);
            window.push_back((place, own));
            (last, steps) = (place, steps + 1);
        }
    }

    /// `work` is given the first of each run of lanes.
    fn by_lanes<T: Send>(&self, columns: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        parallel::map(self.threads, &Vec::from_iter((0..columns).step_by(LANES)), |&first| {
            work(first)
        })
    }

    #[inline(always)]
    fn squares_of(&self, values: impl Fn(usize) -> Lanes) -> Lanes {
        let mut sums = [0.0; LANES];
        self.slide(
            values,
            #[inline(always)]
            |_, own, before| sums = from_fn(|at| sums[at] + own[at] * (own[at] + 2.0 * before[at])),
        );
        sums
    }

    /// The diagonal of [`Self::products`].
    pub fn squares(&self, rows: &[&[f64]], part: Range<usize>) -> Vec<f64> {
        let some = |first: usize| {
            let values = |time: usize| {
                from_fn(|at| *rows[time].get(part.start + first + at).unwrap_or(&0.0))
            };
            vectorized!(self.squares_of(values))
        };
        self.by_lanes(part.len(), some).as_flattened()[..part.len()].to_vec()
    }

    /// The same of each row's leverage on each coefficient, whose weights are the rows of `swept`.
    pub fn leverages(&self, (scores, order, stride): Sorted<'_>, swept: &Mat<f64>) -> Vec<f64> {
        let some = |first: usize| {
            let run =
                |column| from_fn(|at| *swept.col_as_slice(column).get(first + at).unwrap_or(&0.0));
            let table: Vec<Lanes> = (0..swept.ncols()).map(run).collect();
            vectorized!(self.squares_of(
                #[inline(always)]
                |time| {
                    let (row, mut sums) = (order[time], [0.0; LANES]);
                    for &(column, value) in scores.row(row, stride) {
                        let weights = &table[column as usize];
                        sums = from_fn(|at| sums[at] + value * weights[at]);
                    }
                    from_fn(|at| sums[at] * sums[at] * scores.multipliers[row][1])
                }
            ))
        };
        self.by_lanes(swept.nrows(), some).as_flattened()[..swept.nrows()].to_vec()
    }

    /// [`Self::products`] of sparse scores of so many columns.
    pub fn sparse_products(&self, (scores, order, stride): Sorted<'_>, columns: usize) -> Mat<f64> {
        let some = |first: usize| {
            let mut half = vec![[0.0; LANES]; columns];
            vectorized!(self.slide(
                #[inline(always)]
                |time| {
                    let (row, mut own) = (order[time], [0.0; LANES]);
                    for &(column, value) in scores.row(row, stride) {
                        if let Some(lane) = own.get_mut((column as usize).wrapping_sub(first)) {
                            *lane += value * scores.multipliers[row][0];
                        }
                    }
                    own
                },
                #[inline(always)]
                |time, own, before| {
                    let paired: Lanes = from_fn(|at| before[at] + 0.5 * own[at]);
                    for &(column, value) in scores.row(order[time], stride) {
                        let (sums, score) = (
                            &mut half[column as usize],
                            value * scores.multipliers[order[time]][0],
                        );
                        *sums = from_fn(|at| sums[at] + score * paired[at]);
                    }
                },
            ));
            half
        };
        let halves = self.by_lanes(columns, some);
        let half = |a: usize, b: usize| halves[a / LANES][b][a % LANES];
        Mat::from_fn(columns, columns, |a, b| half(a, b) + half(b, a))
    }

    /// The products of all pairs of scores.
    ///
    /// Two scores `j` steps apart share `L - j` of the windows of `L` steps, so it is enough to square each
    /// window's sum. Weights for a width between two whole ones are a mixture of theirs.
    pub fn products(&self, rows: &[&[f64]], part: Range<usize>) -> Mat<f64> {
        let Self { ref places, width, threads } = *self;
        let (size, whole, more) = (part.len(), width as u64, width.fract());
        let length = (8 * whole as usize).max(16 * CHUNK);
        let stretch = |&first: &usize| {
            let (from, end) = (
                places.partition_point(|&at| at + whole < places[first]),
                places.len().min(first + length),
            );
            let (mut held, mut matrix) =
                (Vec::with_capacity((end - from) * size), Mat::zeros(size, size));
            rows[from..end].iter().for_each(|row| held.extend_from_slice(&row[part.clone()]));
            let ends = places[first]..places.get(end).copied().unwrap_or(u64::MAX);
            for (steps, share) in
                [(whole, 1.0 - more), (whole + 1, more)].into_iter().filter(|of| of.1 > 0.0)
            {
                add_windows(
                    &mut matrix,
                    (&places[from..end], &held),
                    (steps, ends.clone()),
                    share / width,
                );
            }
            matrix
        };
        let firsts: Vec<usize> = (0..places.len()).step_by(length).collect();
        parallel::map(threads, &firsts, stretch)
            .into_iter()
            .fold(Mat::zeros(size, size), |sum, more| sum + more)
    }
}

/// Adds a multiple of the outer product of the sum over each window of so many steps that ends in a range.
fn add_windows(
    to: &mut Mat<f64>,
    (places, scores): (&[u64], &[f64]),
    (steps, ends): (u64, Range<u64>),
    multiple: f64,
) {
    let size = to.nrows();
    let (mut window, mut held) = (vec![0.0; size], Vec::new());
    let (mut entered, mut left, mut now) = (0, 0, ends.start);
    while left < places.len() {
        let (enters, leaves) =
            (places.get(entered).copied().unwrap_or(u64::MAX), places[left] + steps);
        let next = enters.min(leaves).clamp(now, ends.end);
        if next > now && entered > left {
            let repeats = ((next - now) as f64).sqrt();
            held.extend(window.iter().map(|sum| sum * repeats));
        }
        let (at, sign) = if enters < leaves { (&mut entered, 1.0) } else { (&mut left, -1.0) };
        add_scaled(&mut window, sign, &scores[*at * size..]);
        (*at, now) = (*at + 1, next);
        if held.len() >= CHUNK * size || left == places.len() {
            add_gram(
                &mut *to,
                MatRef::from_column_major_slice(&held, size, held.len() / size.max(1)),
                multiple,
            );
            held.clear();
        }
    }
}

/// Scores, the row of each time, and how many entries a row has.
pub(super) type Sorted<'a> = (&'a SparseScores, &'a [usize], usize);
