//! What a picture shows, in the data's own units and apart from how it will be drawn.

use lineal::picture::Density;

use super::Axis;

pub(crate) type Point = [f64; 2];

/// One pair of axes, and what lies between them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Chart {
    pub title: String,
    pub subtitle: String,
    pub x: Axis,
    pub y: Axis,
    /// From the back to the front.
    pub layers: Vec<Layer>,
    pub legend: Vec<(Key, String)>,
    /// Names in the right margin, each at the height where its line ends.
    pub ends: Vec<(f64, String, Ink)>,
    pub footnotes: Vec<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Layer {
    /// Some of so many rows of data: the more there are, the smaller and fainter.
    Rows(Vec<Point>, u64, Ink),
    /// Rows of data, counted in cells.
    Shades(Density),
    /// Points that stand out. One that lies beyond the axes is pinned to their edge, as an arrow.
    Marks(Vec<Point>, Ink),
    /// A circle round a point.
    Ring(Point),
    /// A point that is not finite breaks the line.
    Line(Vec<Point>, Pen),
    /// The lower and upper edges at each `x`, and the opacity between them.
    Band(Vec<[f64; 3]>, Ink, f64),
    /// Each goes beside its point, or is left out if there is no room.
    Labels(Vec<(Point, String)>),
    /// Seen only at this position of a report's slider.
    Step(usize, Vec<Layer>),
}

/// A sample of a layer, for the legend.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Key {
    Line(Pen),
    Band(f64),
    Mark(Ink),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pen {
    pub ink: Ink,
    pub width: f64,
    /// The lengths of a dash and of a gap.
    pub dash: Option<[f64; 2]>,
}

impl Pen {
    /// What the model says.
    pub const MODEL: Self = Self::solid(Ink::Model, 2.0);
    /// What a healthy picture would follow.
    pub const GUIDE: Self = Self::solid(Ink::Faint, 1.0).dashed(4.0, 4.0);

    pub const fn solid(ink: Ink, width: f64) -> Self {
        Self { ink, width, dash: None }
    }

    pub const fn dashed(self, dash: f64, gap: f64) -> Self {
        Self { dash: Some([dash, gap]), ..self }
    }
}

/// A colour, by its job. The hues are Okabe and Ito's, which colour-blind readers can tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ink {
    Paper,
    Text,
    Faint,
    Muted,
    Grid,
    Data,
    Model,
    Green,
    Pink,
    Amber,
    Sky,
}

impl Ink {
    /// For lines that are told apart by name.
    pub const SERIES: [Self; 6] =
        [Self::Data, Self::Model, Self::Green, Self::Pink, Self::Amber, Self::Sky];
    pub const NEUTRAL: [Self; 5] = [Self::Paper, Self::Text, Self::Faint, Self::Muted, Self::Grid];

    /// As `0xRRGGBB`, on light paper and on dark.
    pub fn colours(self) -> [u32; 2] {
        match self {
            Self::Paper => [0xffffff, 0x14171c],
            Self::Text => [0x1c2128, 0xe6e9ee],
            Self::Faint => [0x59626e, 0xa2abb8],
            Self::Muted => [0xb4bbc5, 0x566070],
            Self::Grid => [0xe9ecf0, 0x262c35],
            Self::Data => [0x0072b2, 0x56b4e9],
            Self::Model => [0xd55e00, 0xff9447],
            Self::Green => [0x009e73, 0x2fcf9f],
            Self::Pink => [0xcc79a7, 0xe79ac4],
            Self::Amber => [0xe69f00, 0xf0e442],
            Self::Sky => [0x56b4e9, 0x3f86d8],
        }
    }
}

impl Chart {
    pub fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self { title: title.into(), x, y, ..Self::default() }
    }

    pub fn line(&mut self, points: Vec<Point>, pen: Pen) {
        self.layers.push(Layer::Line(points, pen));
    }

    pub fn marks(&mut self, points: impl IntoIterator<Item = Point>, ink: Ink) {
        self.layers.push(Layer::Marks(points.into_iter().collect(), ink));
    }

    /// A line with an entry in the legend.
    pub fn named_line(&mut self, name: impl Into<String>, points: Vec<Point>, pen: Pen) {
        self.legend.push((Key::Line(pen), name.into()));
        self.line(points, pen);
    }

    /// A guide right across, at this height.
    pub fn level(&mut self, y: f64) {
        self.line(self.x.range.map(|x| [x, y]).into(), Pen::GUIDE);
    }

    /// A guide from top to bottom.
    pub fn upright(&mut self, x: f64) {
        self.line(self.y.range.map(|y| [x, y]).into(), Pen::GUIDE);
    }

    /// A point's place between the axes, from 0 to 1 each way.
    pub fn place(&self, [x, y]: Point) -> Point {
        [self.x.place(x), self.y.place(y)]
    }

    /// The parts of a line that lie between the axes, as places.
    pub fn visible(&self, line: &[Point]) -> Vec<Vec<Point>> {
        let mut parts: Vec<Vec<Point>> = Vec::new();
        for pair in line.windows(2) {
            let Some([from, to]) = clip(self.place(pair[0]), self.place(pair[1])) else { continue };
            match parts.last_mut() {
                Some(part) if part.last() == Some(&from) => part.push(to),
                _ => parts.push(vec![from, to]),
            }
        }
        parts
    }
}

pub(super) fn is_inside(place: Point) -> bool {
    place.iter().all(|share| (0.0..=1.0).contains(share))
}

/// The part of a segment within the unit square (Liang and Barsky).
fn clip(from: Point, to: Point) -> Option<[Point; 2]> {
    let (mut enter, mut leave) = (0.0_f64, 1.0_f64);
    for (start, end) in from.into_iter().zip(to) {
        let run = end - start;
        if !run.is_finite() || (run == 0.0 && !(0.0..=1.0).contains(&start)) {
            return None;
        }
        if run != 0.0 {
            let (low, high) = (-start / run, (1.0 - start) / run);
            (enter, leave) = (enter.max(low.min(high)), leave.min(low.max(high)));
        }
    }
    let at = |share: f64| match share {
        1.0 => to,
        _ => [0, 1].map(|axis| (from[axis] + share * (to[axis] - from[axis])).clamp(0.0, 1.0)),
    };
    (enter <= leave).then(|| [at(enter), at(leave)])
}
