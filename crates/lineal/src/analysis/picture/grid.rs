//! Gathers a [`Cloud`] in a pass, in constant memory.
//!
//! A grid is laid before the rows are seen, from a guess at their mean and spread. Outliers spoil
//! such a guess, so the pass also keeps a sample, by which a bad grid is known and laid again.

use serde::{Deserialize, Serialize};

use super::cloud::{Cloud, Density, Point, Variable, core, distance};
use crate::base::{BLOCK_ROWS, Result, Span, scramble, vectorized};
use crate::design::Block;

/// Up to this many rows are drawn one by one.
const EVERY_POINT: u64 = 5_000;
/// About how many of more rows are sampled.
const SAMPLE: u64 = 2_000;
/// How many of the rows outside a grid are kept.
const KEPT: usize = 100;
/// How many standard deviations a grid reaches each way.
const REACH: f64 = 7.0;

/// Which rows are kept whole. It goes by their identity, so that no order of work changes it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Sampling {
    rows: u64,
}

impl Sampling {
    pub fn of(rows: u64) -> Self {
        Self { rows }
    }

    pub fn keeps_all(self) -> bool {
        self.rows <= EVERY_POINT
    }

    pub fn choose(self, block: &Block<'_>) -> Vec<usize> {
        let below = if self.keeps_all() { u64::MAX } else { u64::MAX / self.rows * SAMPLE };
        let is_chosen = |&row: &usize| {
            let id = block.id(row);
            scramble(u64::from(id.part) << 32 | u64::from(id.row)) <= below
        };
        (0..block.len()).filter(is_chosen).collect()
    }

    /// A grid that these rows can fill: of full size, or for a small panel.
    pub fn grid(self, x: Extent, y: Extent, is_small: bool) -> Grid {
        let across =
            (6.0 * (self.rows as f64).cbrt()).min(200.0) * if is_small { 0.5 } else { 1.0 };
        let cells = [x.levels.unwrap_or(across as usize), (0.65 * across) as usize];
        Grid { axes: [x, y], cells, is_used: !self.keeps_all() }
    }
}

/// What is known or guessed of the values along one axis.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Extent {
    window: [f64; 2],
    /// No value lies outside these.
    limits: [f64; 2],
    levels: Option<usize>,
}

impl Extent {
    pub fn around(mean: f64, spread: f64) -> Self {
        Self::between(mean - REACH * spread, mean + REACH * spread)
    }

    pub fn between(low: f64, high: f64) -> Self {
        Self { window: [low, high], limits: [f64::MIN, f64::MAX], levels: None }.tidied()
    }

    pub fn within(self, span: Span) -> Self {
        let mut extent = Self { limits: [span.min, span.max], ..self }.tidied();
        // A window that can hold every row at half the detail does so.
        let length = extent.window[1] - extent.window[0];
        if span.radius() <= length {
            extent.window = extent.limits;
        }
        extent.tidied()
    }

    pub fn levels(count: usize) -> Self {
        Self { levels: Some(count.max(1)), ..Self::between(-0.5, count.max(1) as f64 - 0.5) }
    }

    /// With a window that is within the limits and has a length.
    fn tidied(self) -> Self {
        let [low, high] = [self.window[0].max(self.limits[0]), self.window[1].min(self.limits[1])];
        let window = match high - low {
            length if length > 0.0 && length.is_finite() => [low, high],
            0.0 if low != 0.0 => [low - 0.1 * low.abs(), low + 0.1 * low.abs()],
            _ => [-1.0, 1.0],
        };
        Self { window, ..self }
    }

    /// Moves the window to the core of a sample, if it misses or dwarfs that core.
    fn refocus(&mut self, sample: Vec<f64>) -> bool {
        let Some([low, high]) = core(sample).filter(|_| self.levels.is_none()) else {
            return false;
        };
        let ([start, end], length) = (self.window, high - low);
        let is_bad = low < start || high > end || length < (end - start) / 8.0;
        if is_bad {
            *self = Self { window: [low - length, high + length], ..*self }.tidied();
        }
        is_bad
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Grid {
    axes: [Extent; 2],
    cells: [usize; 2],
    is_used: bool,
}

/// A grid's share of a pass's state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Gathered {
    sample: Vec<Point>,
    counts: Counts,
    n_outside: u64,
    outside: Vec<Point>,
}

/// A histogram. A part of a file has fewer rows than a grid has cells, so it lists its rows' cells
/// and leaves the counting to the merge.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Counts {
    listed: Vec<u16>,
    counted: Vec<u32>,
}

impl Counts {
    pub fn add(&mut self, cells: &[u16], size: usize) {
        if self.counted.is_empty() && self.listed.len() + cells.len() <= 4 * size {
            return self.listed.extend_from_slice(cells);
        }
        self.counted.resize(size, 0);
        for list in [&std::mem::take(&mut self.listed), cells] {
            for &cell in list {
                let count = &mut self.counted[usize::from(cell)];
                *count = count.saturating_add(1);
            }
        }
    }

    pub fn merge(&mut self, later: Self, size: usize) {
        self.counted.resize(size, 0);
        self.add(&later.listed, size);
        for (count, more) in self.counted.iter_mut().zip(later.counted) {
            *count = count.saturating_add(more);
        }
    }

    pub fn finish(mut self, size: usize) -> Vec<u32> {
        self.merge(Self::default(), size);
        self.counted
    }
}

impl Grid {
    fn window(&self) -> [[f64; 2]; 2] {
        self.axes.map(|axis| axis.window)
    }

    /// The cells, and one more for the rows that are in none.
    fn size(&self) -> usize {
        self.cells[0] * self.cells[1] + 1
    }

    /// Adds rows, of which those at `chosen` join the sample. A row that is not finite is skipped.
    pub fn add(&self, state: &mut Gathered, [x, y]: [&[f64]; 2], chosen: &[usize]) {
        let is_finite = |point: &Point| point.iter().all(|value| value.is_finite());
        state.sample.extend(chosen.iter().map(|&row| [x[row], y[row]]).filter(is_finite));
        if !self.is_used {
            return;
        }
        let (cells, none) = (&mut [0; BLOCK_ROWS][..x.len()], (self.size() - 1) as u16);
        self.locate([x, y], cells, none);
        state.counts.add(cells, self.size());
        if cells.contains(&none) {
            let outside =
                (0..x.len()).filter(|&row| cells[row] == none).map(|row| [x[row], y[row]]);
            for point in outside.filter(is_finite) {
                state.n_outside += 1;
                state.outside.push(point);
            }
            self.keep_farthest(&mut state.outside, 2 * KEPT);
        }
    }

    fn locate(&self, [x, y]: [&[f64]; 2], cells: &mut [u16], none: u16) {
        let [[left, right], [bottom, top]] = self.window();
        let [across, up] = self.cells.map(|cells| cells as f64);
        // A shade short, so that the greatest value falls in the last cell.
        let per_unit =
            [across / (right - left), up / (top - bottom)].map(|cells| cells * (1.0 - 1e-9));
        vectorized!(for ((cell, x), y) in cells.iter_mut().zip(x).zip(y) {
            let column = ((x - left) * per_unit[0]).floor();
            let row = ((y - bottom) * per_unit[1]).floor();
            let is_inside = (column >= 0.0) & (column < across) & (row >= 0.0) & (row < up);
            let index = if is_inside { row * across + column } else { f64::from(none) };
            // Adding 2^52 leaves a whole number in the low bits. A cast would not vectorise.
            *cell = (index + 4_503_599_627_370_496.0).to_bits() as u16;
        });
    }

    fn keep_farthest(&self, points: &mut Vec<Point>, when_over: usize) {
        if points.len() > when_over {
            let key = |point: &Point| (distance(*point, self.window()), *point);
            points.sort_by(|a, b| key(b).partial_cmp(&key(a)).unwrap_or(std::cmp::Ordering::Equal));
            points.truncate(KEPT);
        }
    }

    pub fn merge(&self, state: &mut Gathered, later: Gathered) {
        state.sample.extend(later.sample);
        if self.is_used {
            state.counts.merge(later.counts, self.size());
            state.n_outside += later.n_outside;
            state.outside.extend(later.outside);
            self.keep_farthest(&mut state.outside, 2 * KEPT);
        }
    }

    fn refocus(&mut self, state: &Gathered) -> bool {
        let values = |axis: usize| state.sample.iter().map(|point| point[axis]).collect();
        self.is_used && self.axes[0].refocus(values(0)) | self.axes[1].refocus(values(1))
    }

    pub fn cloud(&self, state: Gathered, x: Variable, y: Variable) -> Cloud {
        let Gathered { sample, counts, n_outside, mut outside } = state;
        if !self.is_used {
            return Cloud::of_points(x, y, sample);
        }
        let mut counts = counts.finish(self.size());
        counts.pop();
        self.keep_farthest(&mut outside, 0);
        // The picture can widen to near rows only if all the rows on the way to them are known.
        let is_far =
            |&point: &Point| n_outside > KEPT as u64 || distance(point, self.window()) > 1.0;
        let (far, points): (Vec<_>, Vec<_>) = outside.into_iter().partition(is_far);
        let rows = n_outside + counts.iter().map(|&count| u64::from(count)).sum::<u64>();
        let density = Some(Density { window: self.window(), cells: self.cells, counts });
        let n_far = n_outside - points.len() as u64;
        Cloud { x, y, rows, density, n_far, points, far, notable: Vec::new() }
    }
}

/// Runs a pass over the grids, and once more if any of them turns out to be badly laid.
pub(crate) fn gather<S: AsRef<[Gathered]>>(
    grids: &mut [Grid],
    mut run: impl FnMut(&[Grid]) -> Result<S>,
) -> Result<S> {
    let state = run(grids)?;
    let moved = grids.iter_mut().zip(state.as_ref()).map(|(grid, state)| grid.refocus(state));
    if moved.filter(|&moved| moved).count() == 0 { Ok(state) } else { run(grids) }
}
