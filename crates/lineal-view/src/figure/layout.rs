//! Sets a chart on a page. Every text is measured first, and the axes make room for it.

use super::axis::{Scale, Tick};
use super::marks::Painter;
use super::scene::{Rectangle, Scene, Shape, Text};
use super::text::{Font, Ruler};
use super::{Axis, Chart, Ink, Key, Pen};

/// The margin round a chart.
pub(super) const PAD: f64 = 10.0;
/// Between an axis and its labels.
const GAP: f64 = 6.0;
const SMALL: Font = Font::SMALL;
/// The longest that a level's name may be when it has to be turned.
const TURNED_ROOM: f64 = 130.0;

/// The width at which every level along the foot has its name.
pub(super) fn least_width(chart: &Chart) -> f64 {
    let Scale::Levels(levels) = &chart.x.scale else { return 0.0 };
    (1.2 * SMALL.size * levels.len() as f64 + Side::new(&chart.y, super::PANEL).width() + 4.0 * PAD)
        .ceil()
}

/// A chart of this width, and of whatever height it then needs.
pub(super) fn chart(chart: &Chart, width: f64) -> Scene {
    let mut scene = Scene { size: [width, PAD], shapes: Vec::new() };
    scene.write(&chart.title, PAD, (Font::TITLE, Ink::Text), 4);
    scene.write(&chart.subtitle, PAD, (SMALL, Ink::Faint), 6);
    legend(&mut scene, &chart.legend);

    let side = Side::new(&chart.y, width);
    let ends = chart.ends.iter().map(|(_, name, _)| SMALL.width(name) + 3.0 * GAP);
    let top = scene.size[1] + 12.0;
    let right = width - PAD - ends.fold(GAP, f64::max).min(0.3 * width);
    let area = Rectangle { left: side.width(), right, top, bottom: top + side.height };
    side.draw(&mut scene, &chart.y, &area);
    scene.size[1] = area.bottom + GAP;
    foot(&mut scene, &chart.x, &area);
    scene.shapes.extend(Painter::new(chart, area).paint(&chart.layers));
    line_ends(&mut scene, chart, &area);

    scene.size[1] += if chart.footnotes.is_empty() { 0.0 } else { 4.0 };
    scene.write(&chart.footnotes.join(" "), PAD, (SMALL, Ink::Faint), 8);
    scene.size[1] += PAD;
    scene
}

fn legend(scene: &mut Scene, entries: &[(Key, String)]) {
    const KEY: f64 = 18.0;
    let (room, mut left) = (scene.size[0] - PAD, f64::INFINITY);
    for (key, name) in entries {
        let name = SMALL.shorten(name, room - PAD - KEY - GAP);
        let width = KEY + GAP + SMALL.width(&name);
        if left + width > room {
            (left, scene.size[1]) = (PAD, scene.size[1] + SMALL.leading() + 3.0);
        }
        let y = scene.size[1] - SMALL.leading() / 2.0;
        let center = [left + KEY / 2.0, y];
        scene.shapes.push(match *key {
            Key::Line(pen) => Shape::Lines(vec![vec![[left, y], [left + KEY, y]]], pen),
            Key::Band(opacity) => {
                let corners = Rectangle::around(center, [KEY / 2.0, 5.0]).corners();
                Shape::Areas(vec![corners], Ink::Model, opacity)
            }
            Key::Mark(ink) => Shape::Dots { centers: vec![center], radius: 3.5, ink, opacity: 1.0 },
        });
        scene.shapes.push(Shape::Text(Text::new(name, [left + KEY + GAP, y], SMALL, Ink::Faint)));
        left += width + 2.0 * GAP;
    }
}

/// The vertical axis, measured.
struct Side {
    height: f64,
    title: Vec<String>,
    /// Each label in one line or several.
    ticks: Vec<(f64, Vec<String>)>,
}

impl Side {
    fn new(axis: &Axis, width: f64) -> Self {
        let mut height = (0.58 * width).max((0.66 * width).min(220.0)).round();
        let ticks: Vec<_> = if let Scale::Levels(levels) = &axis.scale {
            // Every row is as tall as the tallest, which one long name among many is not worth.
            let long = levels.iter().filter(|level| SMALL.width(level) > 0.45 * width).count();
            let labels =
                SMALL.wrap_apart(levels, 0.45 * width, if 8 * long < levels.len() { 1 } else { 3 });
            let ticks: Vec<_> = (0..).map(f64::from).zip(labels).collect();
            let lines = ticks.iter().map(|(_, lines)| lines.len()).max().unwrap_or(1);
            height = ((lines as f64 * SMALL.leading() + GAP) * ticks.len() as f64).max(90.0);
            ticks
        } else {
            let ticks =
                axis.ticks((height / 36.0).max(6.0) as usize, |_| 1.4 * SMALL.leading() / height);
            ticks.into_iter().map(|(at, label)| (at, vec![label])).collect()
        };
        Self { height, title: Font::AXIS.wrap(&axis.title, height, 4), ticks }
    }

    fn width(&self) -> f64 {
        let labels = self.ticks.iter().flat_map(|(_, lines)| lines).map(|line| SMALL.width(line));
        let title = self.title.len() as f64 * Font::AXIS.leading();
        (PAD + title + title.min(GAP) + labels.fold(0.0, f64::max) + GAP).ceil()
    }

    fn draw(self, scene: &mut Scene, axis: &Axis, area: &Rectangle) {
        let rules =
            self.ticks.iter().map(|&(at, _)| [0.0, 1.0].map(|x| area.at([x, axis.place(at)])));
        scene.shapes.push(Shape::Lines(rules.map(Vec::from).collect(), Pen::solid(Ink::Grid, 1.0)));
        for (at, lines) in self.ticks {
            let first = area.at([0.0, axis.place(at)])[1]
                - (lines.len() as f64 - 1.0) * SMALL.leading() / 2.0;
            let ink = if axis.has_levels() { Ink::Text } else { Ink::Faint };
            for (index, line) in lines.into_iter().enumerate() {
                let at = [area.left - GAP, first + index as f64 * SMALL.leading()];
                let text = Text::new(line, at, SMALL, ink);
                scene.shapes.push(Shape::Text(Text { anchor: 1.0, ..text }));
            }
        }
        for (index, line) in self.title.into_iter().enumerate() {
            let at = [PAD + (index as f64 + 0.5) * Font::AXIS.leading(), area.at([0.0, 0.5])[1]];
            let text = Text::new(line, at, Font::AXIS, Ink::Text);
            scene.shapes.push(Shape::Text(Text { anchor: 0.5, is_turned: true, ..text }));
        }
    }
}

/// The horizontal axis.
fn foot(scene: &mut Scene, axis: &Axis, area: &Rectangle) {
    let (ticks, labels) = match &axis.scale {
        Scale::Levels(levels) => level_labels(axis, levels, area),
        _ => number_labels(axis, area, scene.size[0]),
    };
    let upright = |(at, _): &Tick| [0.0, 1.0].map(|y| area.at([axis.place(*at), y])).into();
    let rules = ticks.iter().map(upright).collect();
    scene.shapes.push(Shape::Lines(rules, Pen::solid(Ink::Grid, 1.0)));
    let base = vec![area.at([0.0, 0.0]), area.at([1.0, 0.0])];
    scene.shapes.push(Shape::Lines(vec![base], Pen::solid(Ink::Muted, 1.0)));
    let bottoms = labels.iter().map(|label| label.bounds().bottom);
    scene.size[1] = bottoms.fold(scene.size[1], f64::max) + 4.0;
    scene.shapes.extend(labels.into_iter().map(Shape::Text));
    for line in Font::AXIS.wrap(&axis.title, area.width(), 4) {
        let at = [area.at([0.5, 0.0])[0], scene.size[1] + Font::AXIS.leading() / 2.0];
        let text = Text::new(line, at, Font::AXIS, Ink::Text);
        scene.shapes.push(Shape::Text(Text { anchor: 0.5, ..text }));
        scene.size[1] += Font::AXIS.leading();
    }
}

/// Line `line` of the label under `at`.
fn label(axis: &Axis, area: &Rectangle, at: f64, line: usize, content: String) -> Text {
    let y = area.bottom + GAP + (line as f64 + 0.5) * SMALL.leading();
    let at = [area.at([axis.place(at), 0.0])[0], y];
    Text { anchor: 0.5, ..Text::new(content, at, SMALL, Ink::Faint) }
}

fn number_labels(axis: &Axis, area: &Rectangle, width: f64) -> (Vec<Tick>, Vec<Text>) {
    // A time has its date under it.
    let widest = |text: &str| text.split(' ').map(|line| SMALL.width(line)).fold(0.0, f64::max);
    let wanted = (area.width() / 48.0).max(6.0) as usize;
    let ticks = axis.ticks(wanted, |text| (widest(text) + 3.0 * GAP) / area.width());
    let mut labels = Vec::new();
    for (at, text) in &ticks {
        let half = widest(text) / 2.0 + 1.0;
        for (line, content) in text.rsplit(' ').enumerate() {
            let mut label = label(axis, area, *at, line, content.to_owned());
            let inside = label.at[0].min(width - half).max(half);
            if (inside - label.at[0]).abs() <= 2.0 * GAP {
                label.at[0] = inside;
                labels.push(label);
            }
        }
    }
    (ticks, labels)
}

/// Names side by side if they fit, else turned, and as many as there is room for.
fn level_labels(axis: &Axis, levels: &[String], area: &Rectangle) -> (Vec<Tick>, Vec<Text>) {
    let room = area.width() / levels.len() as f64 - GAP;
    let mut labels = Vec::new();
    if room > 60.0 || levels.iter().all(|level| SMALL.width(level) <= room) {
        for (at, lines) in (0..).map(f64::from).zip(SMALL.wrap_apart(levels, room, 4)) {
            let lines = lines.into_iter().enumerate();
            labels.extend(lines.map(|(line, content)| label(axis, area, at, line, content)));
        }
        return (Vec::new(), labels);
    }
    let ticks = axis.ticks(1, |_| 1.17 * SMALL.size / area.width());
    let most = ((room / SMALL.leading()) as usize).clamp(1, 3);
    let wrapped = SMALL.wrap_apart(levels, TURNED_ROOM, most);
    for (at, _) in &ticks {
        let lines = wrapped[*at as usize].clone();
        let first = -(lines.len() as f64 - 1.0) / 2.0;
        for (index, line) in lines.into_iter().enumerate() {
            let label = label(axis, area, *at, 0, line);
            let at = [label.at[0] + (first + index as f64) * SMALL.leading(), area.bottom + GAP];
            labels.push(Text { at, anchor: 1.0, is_turned: true, ..label });
        }
    }
    (ticks, labels)
}

/// Names the lines where they end, moved apart just enough to be read.
fn line_ends(scene: &mut Scene, chart: &Chart, area: &Rectangle) {
    let height = |value: f64| area.at([1.0, chart.y.place(value).clamp(0.0, 1.0)])[1];
    let mut ends: Vec<_> =
        chart.ends.iter().map(|(y, name, ink)| (height(*y), name, *ink)).collect();
    ends.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut above, leading) = (f64::NEG_INFINITY, SMALL.leading());
    let (left, names) =
        (area.right + 2.5 * GAP, Vec::from_iter(ends.iter().map(|end| end.1.clone())));
    let names = SMALL.wrap_apart(&names, scene.size[0] - left - 2.0, 1);
    for (index, (&(wanted, _, ink), name)) in ends.iter().zip(names).enumerate() {
        let lowest = area.bottom - GAP - (ends.len() - 1 - index) as f64 * leading;
        above = wanted.max(above + leading).min(lowest);
        let tie = vec![[area.right, wanted], [left - 3.0, above]];
        scene.shapes.push(Shape::Lines(vec![tie], Pen::solid(ink, 1.0)));
        scene.shapes.push(Shape::Text(Text::new(name.concat(), [left, above], SMALL, Ink::Text)));
    }
}
