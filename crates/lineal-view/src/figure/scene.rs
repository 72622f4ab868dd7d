//! Shapes on a page, in pixels from its top left corner. SVG and PNG draw the same scene.

use super::text::{Font, Ruler};
use super::{Ink, Pen, Point};

#[derive(Clone, Debug, Default)]
pub(super) struct Scene {
    pub size: Point,
    pub shapes: Vec<Shape>,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    Lines(Vec<Vec<Point>>, Pen),
    /// Polygons, and their opacity.
    Areas(Vec<Vec<Point>>, Ink, f64),
    Dots {
        centers: Vec<Point>,
        radius: f64,
        ink: Ink,
        opacity: f64,
    },
    Text(Text),
    Moved(Point, Vec<Shape>),
    /// Seen only at this position of a report's slider.
    Step(usize, Vec<Shape>),
}

#[derive(Clone, Debug)]
pub(super) struct Text {
    pub content: String,
    /// A point halfway up the line.
    pub at: Point,
    /// The share of its length that lies before that point: 0, a half or 1.
    pub anchor: f64,
    pub font: Font,
    pub ink: Ink,
    /// Whether it reads from the bottom up.
    pub is_turned: bool,
    /// Whether it is edged with the paper's colour, to stand out from what is behind it.
    pub has_halo: bool,
}

impl Text {
    /// How far the baseline lies below the middle of a line, in units of the font's size.
    pub const DROP: f64 = 0.35;

    pub fn new(content: String, at: Point, font: Font, ink: Ink) -> Self {
        Self { content, at, anchor: 0.0, font, ink, is_turned: false, has_halo: false }
    }

    pub fn bounds(&self) -> Rectangle {
        let (length, half) = (self.font.width(&self.content), 0.58 * self.font.size);
        let (before, after) = (self.anchor * length, (1.0 - self.anchor) * length);
        let [x, y] = self.at;
        match self.is_turned {
            false => {
                Rectangle { left: x - before, right: x + after, top: y - half, bottom: y + half }
            }
            true => {
                Rectangle { left: x - half, right: x + half, top: y - after, bottom: y + before }
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rectangle {
    pub left: f64,
    pub right: f64,
    pub top: f64,
    pub bottom: f64,
}

impl Rectangle {
    pub fn around([x, y]: Point, [across, down]: Point) -> Self {
        Self { left: x - across, right: x + across, top: y - down, bottom: y + down }
    }

    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    /// The point at these shares of the way across and up.
    pub fn at(&self, [across, up]: Point) -> Point {
        [self.left + across * self.width(), self.bottom - up * self.height()]
    }

    pub fn corners(&self) -> Vec<Point> {
        let Self { left, right, top, bottom } = *self;
        vec![[left, top], [right, top], [right, bottom], [left, bottom]]
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.left < other.right
            && other.left < self.right
            && self.top < other.bottom
            && other.top < self.bottom
    }

    pub fn holds(&self, other: &Self) -> bool {
        self.left <= other.left
            && other.right <= self.right
            && self.top <= other.top
            && other.bottom <= self.bottom
    }
}

impl Scene {
    /// Writes wrapped lines below all that is there, from `left` to as far from the other edge.
    pub fn write(&mut self, text: &str, left: f64, (font, ink): (Font, Ink), most: usize) {
        for line in font.wrap(text, self.size[0] - 2.0 * left, most) {
            let at = [left, self.size[1] + font.leading() / 2.0];
            self.shapes.push(Shape::Text(Text::new(line, at, font, ink)));
            self.size[1] += font.leading();
        }
    }

    /// Every text, with its place on the page.
    pub fn texts(&self) -> Vec<Text> {
        fn gather(shapes: &[Shape], [x, y]: Point, texts: &mut Vec<Text>) {
            for shape in shapes {
                match shape {
                    Shape::Text(text) => {
                        texts.push(Text { at: [text.at[0] + x, text.at[1] + y], ..text.clone() })
                    }
                    Shape::Moved(by, shapes) => gather(shapes, [x + by[0], y + by[1]], texts),
                    _ => {}
                }
            }
        }
        let mut texts = Vec::new();
        gather(&self.shapes, [0.0; 2], &mut texts);
        texts
    }
}
