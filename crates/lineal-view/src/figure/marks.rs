//! A chart's layers as shapes.

use lineal::picture::Density;

use super::chart::is_inside;
use super::scene::{Rectangle, Shape, Text};
use super::text::{Font, Ruler};
use super::{Chart, Ink, Layer, Point};

/// How many tones a density has.
const TONES: u32 = 9;

pub(super) struct Painter<'a> {
    chart: &'a Chart,
    area: Rectangle,
    /// What labels must keep off.
    taken: Vec<Rectangle>,
}

impl<'a> Painter<'a> {
    pub fn new(chart: &'a Chart, area: Rectangle) -> Self {
        Self { chart, area, taken: Vec::new() }
    }

    pub fn paint(&mut self, layers: &[Layer]) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for layer in layers {
            match layer {
                Layer::Rows(points, rows, ink) => shapes.push(self.rows(points, *rows, *ink)),
                Layer::Ring(point) => {
                    let (center, ink) = (self.pinned(*point), Ink::Model);
                    let dot = |radius, opacity| Shape::Dots {
                        centers: vec![center],
                        radius,
                        ink,
                        opacity,
                    };
                    shapes.extend([dot(11.0, 0.3), dot(5.0, 1.0)]);
                }
                Layer::Shades(density) => shapes.extend(self.shades(density)),
                Layer::Marks(points, ink) => shapes.extend(self.marks(points, *ink)),
                Layer::Line(points, pen) => {
                    let on_page =
                        |part: Vec<Point>| part.iter().map(|&p| self.area.at(p)).collect();
                    let parts = self.chart.visible(points).into_iter().map(on_page);
                    shapes.push(Shape::Lines(parts.collect(), *pen));
                }
                Layer::Band(edges, ink, opacity) => shapes.push(self.band(edges, *ink, *opacity)),
                Layer::Labels(labels) => {
                    shapes.extend(labels.iter().filter_map(|(at, text)| self.label(*at, text)))
                }
                Layer::Step(step, layers) => {
                    shapes.push(Shape::Step(*step, Self::new(self.chart, self.area).paint(layers)))
                }
            }
        }
        shapes
    }

    /// A point on the page, or the nearest one between the axes.
    fn pinned(&self, point: Point) -> Point {
        self.area.at(self.chart.place(point).map(|share| share.clamp(0.0, 1.0)))
    }

    fn visible(&self, points: impl Iterator<Item = Point>) -> Vec<Point> {
        let places = points.map(|point| self.chart.place(point)).filter(|&place| is_inside(place));
        places.map(|place| self.area.at(place)).collect()
    }

    fn rows(&self, points: &[Point], rows: u64, ink: Ink) -> Shape {
        // From 0 for a handful of points to 1 for a crowd.
        let per_pixel = rows as f64 / (self.area.width() * self.area.height());
        let crowding = ((per_pixel / 2e-4).log10() / 2.5).clamp(0.0, 1.0);
        let opacity = if rows > 2 * points.len() as u64 { 0.6 } else { 0.85 - 0.55 * crowding };
        let centers = self.visible(points.iter().copied());
        Shape::Dots { centers, radius: 3.5 - 2.3 * crowding, ink, opacity }
    }

    fn marks(&mut self, points: &[Point], ink: Ink) -> [Shape; 3] {
        let mut arrows = Vec::new();
        for &point in points.iter().filter(|point| !point.iter().any(|value| value.is_nan())) {
            let (place, [x, y]) = (self.chart.place(point), self.pinned(point));
            self.taken.push(Rectangle::around([x, y], [3.5, 3.5]));
            if !is_inside(place) {
                let [across, up] =
                    place.map(|share| f64::from(i8::from(share > 1.0) - i8::from(share < 0.0)));
                let [dx, dy] = [across, -up].map(|step| 5.0 * step / across.hypot(up));
                let barbs = [[x - dx - dy, y - dy + dx], [x - dx + dy, y - dy - dx]];
                arrows.push(vec![[x + dx, y + dy], barbs[0], barbs[1]]);
            }
        }
        let centers = self.visible(points.iter().copied());
        [
            Shape::Dots { centers: centers.clone(), radius: 4.4, ink: Ink::Paper, opacity: 1.0 },
            Shape::Dots { centers, radius: 3.4, ink, opacity: 1.0 },
            Shape::Areas(arrows, ink, 1.0),
        ]
    }

    fn band(&self, edges: &[[f64; 3]], ink: Ink, opacity: f64) -> Shape {
        let outline = |run: &[[f64; 3]]| {
            let lower = run.iter().map(|&[x, low, _]| self.pinned([x, low]));
            lower.chain(run.iter().rev().map(|&[x, _, high]| self.pinned([x, high]))).collect()
        };
        let runs = edges.split(|edge| edge.iter().any(|value| value.is_nan()));
        Shape::Areas(runs.filter(|run| run.len() > 1).map(outline).collect(), ink, opacity)
    }

    /// Translucent sheets, each over the cells that reach its count, and a dot for each stray row.
    fn shades(&self, density: &Density) -> Vec<Shape> {
        let [columns, rows] = density.cells;
        let mut counts = density.counts.clone();
        let mut strays = Vec::new();
        for (cell, count) in counts.iter_mut().enumerate() {
            if *count > 0 && is_stray(density, cell, self.chart.x.has_levels()) {
                *count = 0;
                strays.push(density.center(cell));
            }
        }
        let corner = |column: f64, row: usize| self.pinned(density.at([column, row as f64]));
        let outline = |[left, right]: Point, row: usize| {
            let ([left, bottom], [right, top]) = (corner(left, row), corner(right, row + 1));
            Rectangle { left, right, top, bottom }.corners()
        };
        let mut shapes = Vec::new();
        if self.chart.x.has_levels() {
            let mut bars = Vec::new();
            for column in 0..columns {
                let counts = || counts[column..].iter().step_by(columns).map(|&n| f64::from(n));
                let (most, middle) = (counts().fold(0.0, f64::max), column as f64 + 0.5);
                for (row, count) in counts().enumerate().filter(|(_, count)| *count > 0.0) {
                    let half = 0.015 + 0.4 * count / most;
                    bars.push(outline([middle - half, middle + half], row));
                }
            }
            shapes.push(Shape::Areas(bars, Ink::Data, 0.55));
        } else {
            let most = f64::from(counts.iter().copied().max().unwrap_or(0));
            for tone in 0..TONES {
                // Steps even in the cube root show both the core and the fringe.
                let least = (most * (f64::from(tone) / f64::from(TONES)).powi(3)) as u32;
                let mut runs = Vec::new();
                for (row, counts) in counts.chunks(columns).enumerate().take(rows) {
                    let mut start = 0.0;
                    for run in counts.chunk_by(|a, b| (*a > least) == (*b > least)) {
                        let end = start + run.len() as f64;
                        runs.extend((run[0] > least).then(|| outline([start, end], row)));
                        start = end;
                    }
                }
                shapes.push(Shape::Areas(runs, Ink::Data, if tone == 0 { 0.22 } else { 0.17 }));
            }
        }
        let centers = self.visible(strays.into_iter());
        shapes.push(Shape::Dots { centers, radius: 1.4, ink: Ink::Data, opacity: 0.6 });
        shapes
    }

    /// In the first free place round its point.
    fn label(&mut self, point: Point, text: &str) -> Option<Shape> {
        const PLACES: [(Point, f64); 8] = [
            ([7.0, 0.0], 0.0),
            ([-7.0, 0.0], 1.0),
            ([0.0, -12.0], 0.5),
            ([0.0, 12.0], 0.5),
            ([5.0, -11.0], 0.0),
            ([-5.0, -11.0], 1.0),
            ([5.0, 11.0], 0.0),
            ([-5.0, 11.0], 1.0),
        ];
        let (content, [x, y]) =
            (Font::SMALL.shorten(text, self.area.width() / 2.0), self.pinned(point));
        let placed = |([dx, dy], anchor): (Point, f64)| Text {
            anchor,
            has_halo: true,
            ..Text::new(content.clone(), [x + dx, y + dy], Font::SMALL, Ink::Text)
        };
        let is_free = |text: &Text| {
            let bounds = text.bounds();
            self.area.holds(&bounds) && !self.taken.iter().any(|other| other.overlaps(&bounds))
        };
        let text = PLACES.into_iter().map(placed).find(is_free)?;
        self.taken.push(text.bounds());
        Some(Shape::Text(text))
    }
}

/// Whether a cell and those round it hold so few rows that it should be drawn as a point.
fn is_stray(density: &Density, cell: usize, has_levels: bool) -> bool {
    let [columns, rows] = density.cells;
    let near =
        |at: usize, reach: usize, end: usize| at.saturating_sub(reach)..end.min(at + reach + 1);
    let across = near(cell % columns, usize::from(!has_levels), columns);
    let around = near(cell / columns, 1, rows)
        .flat_map(|row| &density.counts[row * columns..][across.clone()]);
    around.map(|&count| u64::from(count)).sum::<u64>() <= 4
}
