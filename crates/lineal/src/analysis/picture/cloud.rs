//! Scatters of any number of rows.

use serde::Serialize;

use crate::source::{Kind, Place};

/// `[x, y]`
pub type Point = [f64; 2];

/// What runs along an axis.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Variable {
    /// Its name.
    pub name: String,
    /// Whether its values are plain numbers, days or seconds.
    pub kind: Kind,
    /// If it is categorical, its values are positions in this list.
    pub levels: Vec<String>,
}

/// The rows of one scatter: each of them if they are few, and otherwise their density.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cloud {
    /// The horizontal variable.
    pub x: Variable,
    /// The vertical variable.
    pub y: Variable,
    /// How many rows have both values.
    pub rows: u64,
    /// The rows that are neither in the density nor far out.
    pub points: Vec<Point>,
    /// The bulk of the rows, if there are many.
    pub density: Option<Density>,
    /// How many rows lie so far out that they would flatten the picture.
    pub n_far: u64,
    /// The farthest of them first.
    pub far: Vec<Point>,
    /// Rows worth a label, the most notable first. They are among the others too.
    pub notable: Vec<(Point, Place)>,
}

/// Counts of rows in equal cells.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Density {
    /// The least and the greatest `x`, then the same of `y`.
    pub window: [[f64; 2]; 2],
    /// How many cells there are across, and how many up.
    pub cells: [usize; 2],
    /// From left to right, and then from the bottom up.
    pub counts: Vec<u32>,
}

impl Variable {
    pub(crate) fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl Density {
    /// The point that is so many cells across and up.
    pub fn at(&self, cells: Point) -> Point {
        [0, 1].map(|axis| {
            let [low, high] = self.window[axis];
            low + (high - low) * (cells[axis] / self.cells[axis] as f64)
        })
    }

    /// The middle of the cell at this position in `counts`.
    pub fn center(&self, cell: usize) -> Point {
        self.at([cell % self.cells[0], cell / self.cells[0]].map(|index| index as f64 + 0.5))
    }

    fn filled(&self) -> impl Iterator<Item = (usize, f64)> {
        self.counts.iter().map(|&count| f64::from(count)).enumerate().filter(|(_, n)| *n > 0.0)
    }
}

/// The range of some values without the few most extreme at each end.
pub(super) fn core(mut values: Vec<f64>) -> Option<[f64; 2]> {
    let count = values.len();
    let trim = (count / 100).max((count / 10).min(5)).max(usize::from(count > 5));
    values.sort_unstable_by(f64::total_cmp);
    Some([*values.get(trim)?, values[count - 1 - trim]]).filter(|[low, high]| low < high)
}

/// How far a point lies outside a window, in the window's own lengths.
pub(super) fn distance(point: Point, window: [[f64; 2]; 2]) -> f64 {
    let along =
        |(value, [low, high]): (f64, [f64; 2])| (low - value).max(value - high) / (high - low);
    point.into_iter().zip(window).map(along).fold(0.0, f64::max)
}

impl Cloud {
    /// A point is far out if it lies this many lengths of the core outside the core.
    const REACH: f64 = 4.0;

    /// A cloud of all these points. `x` is not judged if it has levels.
    pub(crate) fn of_points(x: Variable, y: Variable, points: Vec<Point>) -> Self {
        let window = [0, 1].map(|axis| {
            let values = points.iter().map(|point| point[axis]).collect();
            core(values).filter(|_| axis == 1 || x.levels.is_empty()).unwrap_or([f64::NAN; 2])
        });
        let rows = points.len() as u64;
        let (mut far, points): (Vec<_>, _) =
            points.into_iter().partition(|&point| distance(point, window) > Self::REACH);
        far.sort_by(|&a, &b| distance(b, window).total_cmp(&distance(a, window)));
        let mut cloud = Self { x, y, rows, points, ..Self::default() };
        // The end of a long tail is near the rest of the tail, and costs little room.
        let extent = cloud.extent();
        cloud.points.extend(far.extract_if(.., |point| distance(*point, extent) <= 1.0));
        Self { n_far: far.len() as u64, far, ..cloud }
    }

    /// The least and the greatest `x`, then the same of `y`, of all that is not far out.
    pub fn extent(&self) -> [[f64; 2]; 2] {
        let cells = self.density.iter().flat_map(|d| d.filled().map(|(cell, _)| d.center(cell)));
        let widen = |extent: [[f64; 2]; 2], point: Point| {
            [0, 1].map(|axis| [extent[axis][0].min(point[axis]), extent[axis][1].max(point[axis])])
        };
        self.points.iter().copied().chain(cells).fold([[f64::NAN; 2]; 2], widen)
    }

    /// Each `x` with a mean of `y` and how many rows that stands for, in order of `x`.
    fn columns(&self) -> Vec<(Point, f64)> {
        let cells =
            self.density.iter().flat_map(|d| d.filled().map(|(cell, n)| (d.center(cell), n)));
        // Beside a density, single points are only the few outside it.
        let points = self.points.iter().filter(|_| self.density.is_none());
        let mut all: Vec<_> = points.map(|&point| (point, 1.0)).chain(cells).collect();
        all.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        let pooled = |same: &[(Point, f64)]| {
            let rows: f64 = same.iter().map(|(_, rows)| rows).sum();
            ([same[0].0[0], same.iter().map(|([_, y], n)| y * (n / rows)).sum()], rows)
        };
        all.chunk_by(|a, b| a.0[0] == b.0[0]).map(pooled).collect()
    }

    /// The ranges of `x` in which its rows lie. No line should be drawn between them.
    pub fn stretches(&self) -> Vec<[f64; 2]> {
        stretches(self.columns().into_iter().map(|([x, _], rows)| (x, rows)))
    }

    /// The trend of `y`, without the rows that are far out: a local linear fit (loess), or the mean
    /// at each `x` if there are only a few values of `x`.
    pub fn smooth(&self) -> Vec<Point> {
        const STEPS: u32 = 60;
        let columns = self.columns();
        if columns.len() <= 6 || !self.x.levels.is_empty() {
            return columns.into_iter().map(|(point, _)| point).collect();
        }
        let rows: f64 = columns.iter().map(|(_, rows)| rows).sum();
        let span = if self.density.is_some() { 0.25 } else { 0.75 };
        // Past the last few rows of a long tail, the line would be a guess.
        let trim = (rows / 500.0).floor().min(50.0);
        let end = |columns: &mut dyn Iterator<Item = &(Point, f64)>| {
            let mut passed = 0.0;
            let is_end = |(_, rows): &&(Point, f64)| {
                passed += rows;
                passed > trim
            };
            columns.filter(is_end).map(|([x, _], _)| *x).next().unwrap_or(f64::NAN)
        };
        let (low, high) = (end(&mut columns.iter()), end(&mut columns.iter().rev()));
        let places =
            (0..=STEPS).map(|step| low + (high - low) * f64::from(step) / f64::from(STEPS));
        places.map(|x| [x, local_fit(&columns, x, (span * rows).floor())]).collect()
    }
}

/// Splits rising values, each with its count of rows, at the gaps that are wide, far wider than
/// the usual one, and no accident of having few rows. A stray handful among many is left out.
pub(super) fn stretches(values: impl Iterator<Item = (f64, f64)>) -> Vec<[f64; 2]> {
    let values = Vec::from_iter(values);
    let rows = |run: &[(f64, f64)]| run.iter().map(|(_, rows)| rows).sum::<f64>();
    let mut gaps = Vec::from_iter(
        values.array_windows().map(|[low, high]| high.0 - low.0).filter(|gap| *gap > 0.0),
    );
    gaps.sort_by(f64::total_cmp);
    let (usual, all) = (gaps.get(gaps.len().saturating_sub(1) / 2).unwrap_or(&0.0), rows(&values));
    let widest = ((12.0 / all).max(0.1) * gaps.iter().sum::<f64>()).max(2.5 * usual);
    let runs = values.chunk_by(|low, high| high.0 - low.0 <= widest);
    runs.filter(|run| rows(run) > (all / 100.0).min(4.0))
        .map(|run| [run[0].0, run[run.len() - 1].0])
        .collect()
}

/// The height at `at` of a line through the `nearest` rows, with tricube weights.
fn local_fit(columns: &[(Point, f64)], at: f64, nearest: f64) -> f64 {
    let away =
        |index: usize| columns.get(index).map_or(f64::INFINITY, |([x, _], _)| (x - at).abs());
    let mut start = columns.partition_point(|([x, _], _)| *x < at);
    let (mut end, mut rows, mut reach) = (start, 0.0, 0.0);
    // Tied rows can fill the span alone, and a line needs other values of `x` with weight.
    while (rows < nearest || end - start < 4) && end - start < columns.len() {
        let next = if away(start.wrapping_sub(1)) < away(end) { start - 1 } else { end };
        (start, end) = (start.min(next), end.max(next + 1));
        (rows, reach) = (rows + columns[next].1, away(next));
    }
    let [mut sum, mut by_x, mut by_xx, mut by_y, mut by_xy] = [0.0; 5];
    let origin = columns[start].0[1];
    for &([x, y], rows) in &columns[start..end] {
        let (x, y) = ((x - at) / reach, y - origin);
        let weight = rows * (1.0 - x.abs().powi(3)).powi(3);
        (sum, by_x, by_xx) = (sum + weight, by_x + weight * x, by_xx + weight * x * x);
        (by_y, by_xy) = (by_y + weight * y, by_xy + weight * x * y);
    }
    origin + (by_xx * by_y - by_x * by_xy) / (sum * by_xx - by_x * by_x)
}
