//! Figures: charts that are described once and drawn as SVG, as PNG or in a terminal.
//!
//! SVG and PNG share one layout, a scene of shapes. A terminal has too few cells for that layout,
//! so it has one of its own.

mod axis;
mod braille;
mod chart;
mod glyphs;
mod layout;
mod marks;
mod png;
mod scene;
mod svg;
mod text;

use lineal::{Note, NoteKind};

pub(crate) use axis::{Axis, Scale, round_up};
pub(crate) use chart::{Chart, Ink, Key, Layer, Pen, Point};
use scene::{Scene, Shape};
pub(crate) use svg::dark_rules;
use text::{Font, Ruler};

/// The width in pixels of a chart that stands alone.
pub(crate) const ALONE: f64 = 640.0;
/// The width of one among several.
const PANEL: f64 = 300.0;

/// A picture, ready to be drawn in any of three ways. The same figure always gives the same bytes.
#[derive(Clone, Debug, Default)]
pub struct Figure {
    pub(crate) title: String,
    pub(crate) subtitle: String,
    pub(crate) charts: Vec<Chart>,
}

impl From<Chart> for Figure {
    fn from(chart: Chart) -> Self {
        Self { charts: vec![chart], ..Self::default() }
    }
}

impl Chart {
    /// As an SVG element of this width.
    pub fn svg(&self, width: f64) -> String {
        svg::draw(&layout::chart(self, width), &self.description())
    }

    fn description(&self) -> String {
        let axes = [&self.y.title, &self.x.title].into_iter().filter(|title| !title.is_empty());
        let axes = axes.cloned().collect::<Vec<_>>().join(" against ");
        let parts = [self.title.as_str(), &axes, &self.subtitle];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

impl Figure {
    /// An SVG file, whose text stays text.
    pub fn svg(&self) -> String {
        match &self.charts[..] {
            [chart] if self.title.is_empty() => chart.svg(ALONE.max(layout::least_width(chart))),
            _ => svg::draw(&self.scene(), &self.title),
        }
    }

    /// A PNG file, at 192 dots to the inch. See also [`Self::png_notes`].
    pub fn png(&self) -> Vec<u8> {
        png::draw(&self.scene())
    }

    /// Says so if [`Self::png`] lacks a font for some of the text.
    pub fn png_notes(&self) -> Vec<Note> {
        let mut glyphs = glyphs::Glyphs::default();
        self.scene().texts().iter().for_each(|text| _ = glyphs.line(&text.content, 1.0));
        let missing = Some(glyphs.missing()).filter(|missing| !missing.is_empty());
        let message = |missing: String| {
            format!(
                "No font on this machine has {}, so the PNG shows boxes. Install one, or write SVG.",
                braille::Cells.shorten(&missing, 21.0)
            )
        };
        Vec::from_iter(missing.map(|missing| Note::new(NoteKind::MissingGlyphs, message(missing))))
    }

    /// Plain text in braille characters, 80 columns wide.
    pub fn terminal(&self) -> String {
        self.characters(false)
    }

    /// The same, with a terminal's colour codes.
    pub fn terminal_in_colour(&self) -> String {
        self.characters(true)
    }

    fn characters(&self, colour: bool) -> String {
        let (abreast, columns) = if self.charts.len() > 1 { (2, 38) } else { (1, 80) };
        let heading = [&self.title, &self.subtitle].map(|text| braille::Cells.wrap(text, 80.0, 6));
        let mut lines = heading.concat();
        for charts in self.charts.chunks(abreast) {
            lines.extend((!lines.is_empty()).then(String::new));
            let drawn: Vec<_> =
                charts.iter().map(|chart| braille::draw(chart, columns, colour)).collect();
            for row in 0..drawn.iter().map(Vec::len).max().unwrap_or(0) {
                let padded = |lines: &Vec<(String, usize)>| {
                    let (line, width) = lines.get(row).cloned().unwrap_or_default();
                    line + &" ".repeat((columns + 4).saturating_sub(width))
                };
                lines.push(drawn.iter().map(padded).collect::<String>().trim_end().to_owned());
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }

    fn scene(&self) -> Scene {
        let (abreast, width) = match self.charts.len() {
            0 | 1 => (1, self.charts.iter().map(layout::least_width).fold(ALONE, f64::max)),
            2 | 4 => (2, 1.2 * PANEL),
            3..=9 => (3, PANEL),
            10..=24 => (4, PANEL),
            _ => (6, PANEL),
        };
        let top = if self.title.is_empty() { 0.0 } else { layout::PAD };
        // A chart of many levels takes as many columns as it needs to name them all.
        let span = |chart: &Chart| ((layout::least_width(chart) / width).ceil() as usize).max(1);
        let abreast = self.charts.iter().map(span).fold(abreast, usize::max);
        let mut scene = Scene { size: [abreast as f64 * width, top], shapes: Vec::new() };
        scene.write(&self.title, layout::PAD, (Font::HEADING, Ink::Text), 3);
        scene.write(&self.subtitle, layout::PAD, (Font::AXIS, Ink::Faint), 6);
        let (mut column, mut top) = (0, scene.size[1]);
        for chart in &self.charts {
            if column + span(chart) > abreast {
                (column, top) = (0, scene.size[1]);
            }
            let panel = layout::chart(chart, span(chart) as f64 * width);
            scene.size[1] = scene.size[1].max(top + panel.size[1].ceil());
            scene.shapes.push(Shape::Moved([column as f64 * width, top], panel.shapes));
            column += span(chart);
        }
        scene
    }

    /// Panics if a text overlaps another or leaves the page, or a line is too long for a terminal.
    #[cfg(test)]
    pub(crate) fn assert_legible(&self, what: &str) {
        let narrow = self.charts.iter().map(|chart| layout::chart(chart, crate::report::WIDTH));
        for scene in narrow.chain([self.scene()]) {
            let (half, texts) = (scene.size.map(|length| length / 2.0), scene.texts());
            let page = scene::Rectangle::around(half, half);
            let bounds: Vec<_> = texts.iter().map(|text| (text.bounds(), &text.content)).collect();
            for (index, (place, text)) in bounds.iter().enumerate() {
                assert!(page.holds(place), "{what}: {text:?} leaves the page");
                let other = bounds[..index].iter().find(|(other, _)| other.overlaps(place));
                assert!(other.is_none(), "{what}: {text:?} overlaps {other:?}");
            }
        }
        for line in self.terminal().lines() {
            assert!(braille::width(line) <= 80, "{what}: too wide: {line}");
        }
    }
}
