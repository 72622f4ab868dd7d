//! A scene as PNG.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use tiny_skia::{
    Color, FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Pixmap, Stroke, StrokeDash,
    Transform,
};

use super::glyphs::Glyphs;
use super::scene::{Scene, Shape, Text};
use super::{Ink, Point};

/// The image's pixels to one of the scene's: enough for print and for dense screens.
const SCALE: f32 = 2.0;

pub(super) fn draw(scene: &Scene) -> Vec<u8> {
    let [width, height] = scene.size.map(|length| (length.ceil() as f32 * SCALE).max(1.0) as u32);
    let pixels = Pixmap::new(width, height).expect("a figure's size is bounded");
    let mut canvas = Canvas { pixels, glyphs: Glyphs::default() };
    canvas.pixels.fill(Color::WHITE);
    canvas.shapes(&scene.shapes, Transform::from_scale(SCALE, SCALE));
    encode(&canvas.pixels).expect("writing to memory does not fail")
}

struct Canvas {
    pixels: Pixmap,
    glyphs: Glyphs,
}

fn paint(ink: Ink, opacity: f64) -> Paint<'static> {
    let ([_, red, green, blue], mut paint) = (ink.colours()[0].to_be_bytes(), Paint::default());
    paint.set_color_rgba8(red, green, blue, (255.0 * opacity).round() as u8);
    paint
}

fn outline(lines: &[Vec<Point>]) -> Option<Path> {
    let mut path = PathBuilder::new();
    for line in lines {
        for (index, [x, y]) in line.iter().map(|point| point.map(|at| at as f32)).enumerate() {
            if index == 0 { path.move_to(x, y) } else { path.line_to(x, y) }
        }
    }
    path.finish()
}

impl Canvas {
    fn fill(&mut self, path: Option<&Path>, paint: &Paint<'_>, place: Transform) {
        if let Some(path) = path {
            self.pixels.fill_path(path, paint, FillRule::Winding, place, None);
        }
    }

    fn stroke(&mut self, path: Option<&Path>, pen: super::Pen, place: Transform) {
        let stroke = Stroke {
            width: pen.width as f32,
            line_cap: LineCap::Round,
            line_join: LineJoin::Round,
            dash: pen.dash.and_then(|dash| StrokeDash::new(dash.map(|at| at as f32).into(), 0.0)),
            ..Stroke::default()
        };
        if let Some(path) = path {
            self.pixels.stroke_path(path, &paint(pen.ink, 1.0), &stroke, place, None);
        }
    }

    fn shapes(&mut self, shapes: &[Shape], place: Transform) {
        let moved = |[x, y]: Point| place.pre_translate(x as f32, y as f32);
        for shape in shapes {
            match shape {
                Shape::Lines(lines, pen) => self.stroke(outline(lines).as_ref(), *pen, place),
                Shape::Areas(areas, ink, opacity) => {
                    self.fill(outline(areas).as_ref(), &paint(*ink, *opacity), place)
                }
                Shape::Dots { centers, radius, ink, opacity } => {
                    let dot = PathBuilder::from_circle(0.0, 0.0, *radius as f32);
                    let paint = paint(*ink, *opacity);
                    centers.iter().for_each(|&at| self.fill(dot.as_ref(), &paint, moved(at)));
                }
                Shape::Text(text) => self.text(text, moved(text.at)),
                Shape::Moved(by, inner) => self.shapes(inner, moved(*by)),
                Shape::Step(..) => {}
            }
        }
    }

    fn text(&mut self, text: &Text, place: Transform) {
        let (size, is_bold) = (text.font.size as f32, text.font.is_bold);
        let (line, width) = self.glyphs.line(&text.content, if is_bold { 1.03 } else { 1.0 });
        let sized = Transform::from_scale(size, size)
            .pre_translate(-width * text.anchor as f32, Text::DROP as f32);
        let line = line.and_then(|line| line.transform(sized));
        let place = if text.is_turned { place.pre_rotate(-90.0) } else { place };
        if text.has_halo {
            self.stroke(line.as_ref(), super::Pen::solid(Ink::Paper, 3.0), place);
        }
        self.fill(line.as_ref(), &paint(text.ink, 1.0), place);
        if is_bold {
            self.stroke(line.as_ref(), super::Pen::solid(text.ink, 0.04 * text.font.size), place);
        }
    }
}

fn encode(pixels: &Pixmap) -> std::io::Result<Vec<u8>> {
    let mut compressed = ZlibEncoder::new(Vec::new(), Compression::new(4));
    let mut line = Vec::new();
    for row in pixels.data().chunks(4 * pixels.width() as usize) {
        // The first byte says that the line is not filtered.
        line.clear();
        line.push(0);
        row.as_chunks::<4>().0.iter().for_each(|pixel| line.extend_from_slice(&pixel[..3]));
        compressed.write_all(&line)?;
    }
    let (size, rgb) = ([pixels.width(), pixels.height()].map(u32::to_be_bytes), [8, 2, 0, 0, 0]);
    let per_metre = ((96.0 * SCALE / 0.0254) as u32).to_be_bytes();
    let chunks = [
        (b"IHDR", [size.as_flattened(), &rgb].concat()),
        (b"pHYs", [&per_metre[..], &per_metre, &[1]].concat()),
        (b"IDAT", compressed.finish()?),
        (b"IEND", Vec::new()),
    ];
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, data) in chunks {
        let (body, mut check) = ([&kind[..], &data].concat(), Crc::new());
        check.update(&body);
        file.extend((data.len() as u32).to_be_bytes());
        file.extend(body.into_iter().chain(check.sum().to_be_bytes()));
    }
    Ok(file)
}
