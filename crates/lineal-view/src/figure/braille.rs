//! A chart in a terminal's characters, each of which holds two dots by four.

use unicode_width::UnicodeWidthChar;

use super::axis::Scale;
use super::chart::is_inside;
use super::text::Ruler;
use super::{Chart, Ink, Key, Layer, Pen, Point};

#[derive(Clone, Copy)]
pub(super) struct Cells;

impl Ruler for Cells {
    fn character(self, character: char) -> f64 {
        character.width().unwrap_or(0) as f64
    }
}

pub(super) fn width(text: &str) -> usize {
    Cells.width(text) as usize
}

/// A character has one colour, so it shows only the most important thing that touches it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Rank {
    #[default]
    Guide,
    Data,
    Line,
    Sign,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    dots: u8,
    sign: Option<char>,
    rank: Rank,
    ink: Option<Ink>,
}

struct Canvas<'a> {
    chart: &'a Chart,
    size: [usize; 2],
    cells: Vec<Cell>,
}

/// Lines of text, each with its width, which colour codes would hide.
pub(super) fn draw(chart: &Chart, columns: usize, colour: bool) -> Vec<(String, usize)> {
    let plain = |line: String| (width(&line), line);
    let wrapped = |text: &str, most| Cells.wrap(text, columns as f64, most).into_iter().map(plain);
    let mut lines: Vec<_> = wrapped(&chart.title, 3).chain(wrapped(&chart.subtitle, 4)).collect();
    lines.extend(wrapped(&chart.y.title, 2));

    let rows = match &chart.y.scale {
        Scale::Levels(levels) => levels.len().max(1),
        _ => (columns / 5 + 2).min(18),
    };
    let side = side(chart, rows, columns);
    let indent = side.iter().map(|label| width(label)).max().unwrap_or(0) + 1;
    let size = [columns.saturating_sub(indent + 1).max(4), rows];
    let mut canvas = Canvas { chart, size, cells: vec![Cell::default(); size[0] * rows] };
    chart.layers.iter().for_each(|layer| canvas.layer(layer));
    for (label, cells) in side.iter().zip(canvas.cells.chunks(size[0])) {
        let (padding, axis) =
            (" ".repeat(indent - 1 - width(label)), if label.is_empty() { '│' } else { '┤' });
        let (drawn, used) = row(cells, colour);
        lines.push((indent + 1 + used, format!("{padding}{label} {axis}{drawn}")));
    }
    lines.extend(foot(chart, indent, size[0]).map(plain));
    for line in Cells.wrap(&chart.x.title, size[0] as f64, 2) {
        lines.push(plain(
            " ".repeat(indent + 1 + (size[0] - width(&line).min(size[0])) / 2) + &line,
        ));
    }
    lines.extend(legend(chart, columns, colour));
    lines.extend(wrapped(&chart.footnotes.join(" "), 8));
    lines.into_iter().map(|(width, line)| (line, width)).collect()
}

fn slot(share: f64, slots: usize) -> usize {
    ((share * slots as f64) as usize).min(slots - 1)
}

fn side(chart: &Chart, rows: usize, columns: usize) -> Vec<String> {
    let room = if chart.y.has_levels() { 0.0 } else { 2.0 / rows as f64 };
    let mut labels = vec![String::new(); rows];
    let (places, names): (Vec<_>, Vec<_>) =
        chart.y.ticks((rows / 2).max(1), |_| room).into_iter().unzip();
    for (at, name) in places.into_iter().zip(Cells.wrap_apart(&names, 0.45 * columns as f64, 1)) {
        labels[slot(1.0 - chart.y.place(at), rows)] = name.concat();
    }
    labels
}

fn foot(chart: &Chart, indent: usize, columns: usize) -> [String; 2] {
    let longest = match &chart.x.scale {
        Scale::Levels(levels) => (columns / levels.len().max(1)).saturating_sub(2).max(8),
        _ => columns,
    };
    let room = |label: &str| (width(label).min(longest) + 2) as f64 / columns as f64;
    let (mut rule, mut labels) = (vec!['─'; columns], String::new());
    let (places, names): (Vec<_>, Vec<_>) = chart.x.ticks(columns / 8, room).into_iter().unzip();
    for (at, name) in places.into_iter().zip(Cells.wrap_apart(&names, longest as f64, 1)) {
        let (column, label) = (slot(chart.x.place(at), columns), name.concat());
        let start = (column + 1).saturating_sub(width(&label).div_ceil(2));
        let start = indent + 1 + start.min(columns - width(&label));
        if start > width(&labels) {
            rule[column] = '┬';
            labels = format!("{labels}{}{label}", " ".repeat(start - width(&labels)));
        }
    }
    [format!("{}└{}", " ".repeat(indent), String::from_iter(rule)), labels]
}

fn legend(chart: &Chart, columns: usize, colour: bool) -> Vec<(usize, String)> {
    let keys = chart.legend.iter().map(|(key, name)| match *key {
        Key::Line(Pen { dash: None, ink, .. }) => ("⠒⠒", ink, name.clone()),
        Key::Line(Pen { ink, .. }) => ("⠂⠂", ink, name.clone()),
        Key::Band(_) => ("⠂⠂", Ink::Faint, name.clone()),
        Key::Mark(ink) => ("●", ink, name.clone()),
    });
    let end = |y: f64, name| format!("{name} ends at {}", chart.y.show(y));
    let ends = chart.ends.iter().map(|(y, name, ink)| ("⠒⠒", *ink, end(*y, name)));
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (sample, ink, name) in keys.chain(ends) {
        let name = Cells.shorten(&name, columns as f64 - 3.0);
        let (needs, entry) =
            (width(sample) + 1 + width(&name), format!("{} {name}", tinted(sample, ink, colour)));
        match lines.last_mut() {
            Some((used, line)) if *used + 3 + needs <= columns => {
                *used += 3 + needs;
                *line += &format!("   {entry}");
            }
            _ => lines.push((needs, entry)),
        }
    }
    lines
}

/// In the terminal's own colours, which suit its background.
fn tinted(text: &str, ink: Ink, colour: bool) -> String {
    let code = match ink {
        Ink::Data => 34,
        Ink::Model => 31,
        Ink::Green => 32,
        Ink::Pink => 35,
        Ink::Amber => 33,
        Ink::Sky => 36,
        Ink::Faint | Ink::Muted | Ink::Grid => 2,
        Ink::Text | Ink::Paper => 0,
    };
    if colour && code != 0 { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
}

fn row(cells: &[Cell], colour: bool) -> (String, usize) {
    let used = cells.iter().rposition(|cell| cell.ink.is_some()).map_or(0, |last| last + 1);
    let character = |cell: &Cell| match cell.dots {
        0 => cell.sign.unwrap_or(' '),
        dots => char::from_u32(0x2800 + u32::from(dots)).unwrap_or(' '),
    };
    let text = |run: &[Cell]| run.iter().map(character).collect::<String>();
    let run = |run: &[Cell]| tinted(&text(run), run[0].ink.unwrap_or(Ink::Text), colour);
    (cells[..used].chunk_by(|a, b| a.ink == b.ink).map(run).collect(), used)
}

impl Canvas<'_> {
    fn layer(&mut self, layer: &Layer) {
        let chart = self.chart;
        match layer {
            // It only sets a line off from the rows under it.
            Layer::Line(_, Pen { ink: Ink::Paper, .. }) => {}
            Layer::Rows(points, ..=30, ink) => {
                let places = points.iter().map(|&point| chart.place(point));
                places
                    .filter(|&place| is_inside(place))
                    .for_each(|place| self.sign(place, '•', *ink))
            }
            Layer::Rows(points, _, ink) => {
                points.iter().for_each(|&point| self.dot(chart.place(point), *ink, Rank::Data))
            }
            Layer::Shades(density) => {
                // The fuller a cell, the likelier its dot. Lone rows are always drawn.
                let most = f64::from(density.counts.iter().copied().max().unwrap_or(0));
                for (cell, &count) in density.counts.iter().enumerate().filter(|(_, n)| **n > 0) {
                    let chance = (cell as f64 * 0.754_877_666).fract();
                    if count <= 2 || chance < (f64::from(count) / most).powf(0.4) {
                        self.dot(chart.place(density.center(cell)), Ink::Data, Rank::Data);
                    }
                }
            }
            Layer::Marks(points, ink) => {
                for place in points.iter().map(|&point| chart.place(point)) {
                    let beyond = [
                        (place[1] > 1.0, '▲'),
                        (place[1] < 0.0, '▼'),
                        (place[0] > 1.0, '►'),
                        (place[0] < 0.0, '◄'),
                    ];
                    let sign = beyond.iter().find(|way| way.0).map_or('●', |way| way.1);
                    self.sign(place, sign, *ink);
                }
            }
            Layer::Line(points, pen) => self.line(points, *pen),
            Layer::Band(edges, Ink::Data, _) => {
                let upright = |&[x, low, high]: &[f64; 3]| [[x, low], [x, high], [f64::NAN; 2]];
                let sides: Vec<Point> = edges.iter().flat_map(upright).collect();
                let tops: Vec<Point> = edges.iter().map(|at| [at[0], at[2]]).collect();
                [sides, tops].iter().for_each(|line| self.line(line, Pen::solid(Ink::Faint, 1.0)));
            }
            Layer::Band(edges, ..) => {
                for edge in [1, 2] {
                    let points: Vec<Point> = edges.iter().map(|at| [at[0], at[edge]]).collect();
                    self.line(&points, Pen::GUIDE);
                }
            }
            Layer::Labels(labels) => {
                labels.iter().for_each(|(at, text)| self.label(chart.place(*at), text))
            }
            Layer::Step(..) | Layer::Ring(_) => {}
        }
    }

    fn cell(&self, [x, y]: Point) -> usize {
        slot(1.0 - y, self.size[1]) * self.size[0] + slot(x, self.size[0])
    }

    fn dot(&mut self, place: Point, ink: Ink, rank: Rank) {
        const BITS: [[u8; 4]; 2] = [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]];
        let at = self.cell(place);
        let cell = &mut self.cells[at];
        if is_inside(place) && rank >= cell.rank {
            let (x, y) = (slot(place[0], 2 * self.size[0]), slot(1.0 - place[1], 4 * self.size[1]));
            let dots = BITS[x % 2][y % 4] | if rank > cell.rank { 0 } else { cell.dots };
            *cell = Cell { dots, sign: None, rank, ink: Some(ink) };
        }
    }

    fn sign(&mut self, place: Point, sign: char, ink: Ink) {
        let at = self.cell(place);
        self.cells[at] = Cell { dots: 0, sign: Some(sign), rank: Rank::Sign, ink: Some(ink) };
    }

    fn line(&mut self, points: &[Point], pen: Pen) {
        let rank =
            if matches!(pen.ink, Ink::Faint | Ink::Muted) { Rank::Guide } else { Rank::Line };
        let stride = if pen.dash.is_some() { 3.0 } else { 0.7 };
        let dots = [2.0 * self.size[0] as f64, 4.0 * self.size[1] as f64];
        for part in self.chart.visible(points) {
            let mut along = 0.0;
            for pair in part.windows(2) {
                let run = [0, 1].map(|axis| pair[1][axis] - pair[0][axis]);
                let length = (run[0] * dots[0]).hypot(run[1] * dots[1]);
                while along < length {
                    let place = [0, 1].map(|axis| pair[0][axis] + run[axis] * along / length);
                    self.dot(place, pen.ink, rank);
                    along += stride;
                }
                along -= length;
            }
        }
    }

    /// To the right of its point or else to the left, if that hides no other sign.
    fn label(&mut self, place: Point, text: &str) {
        let (at, columns, length) = (self.cell(place), self.size[0], text.len());
        let right = (at % columns + 2 + length <= columns).then(|| at + 1..at + 2 + length);
        let left = (at % columns > length).then(|| at - 1 - length..at);
        let is_free = |span: &std::ops::Range<usize>| {
            self.cells[span.clone()].iter().all(|cell| cell.sign.is_none())
        };
        let is_plain = text.chars().all(|character| (' '..='~').contains(&character));
        if let Some(span) = right.into_iter().chain(left).find(is_free).filter(|_| is_plain) {
            let padded = if span.start > at { format!(" {text}") } else { format!("{text} ") };
            for (cell, sign) in self.cells[span].iter_mut().zip(padded.chars()) {
                *cell = Cell { dots: 0, sign: Some(sign), rank: Rank::Sign, ink: Some(Ink::Text) };
            }
        }
    }
}
