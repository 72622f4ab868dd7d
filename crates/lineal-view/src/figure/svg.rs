//! A scene as SVG.

use std::fmt::Write;

use super::scene::{Scene, Shape, Text};
use super::{Ink, Point};
use crate::document::html::{escape, isolated};

const FONTS: &str = "system-ui,'Segoe UI',Helvetica,Arial,'DejaVu Sans',sans-serif";
/// The dots of one path do not darken each other, so translucent ones are dealt among this many.
const SHEETS: usize = 12;

/// `description` is what a screen reader says.
pub(super) fn draw(scene: &Scene, description: &str) -> String {
    let ([width, height], description) = (scene.size.map(f64::ceil), escape(description));
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{description}\" \
         font-family=\"{FONTS}\" fill=\"none\" stroke-linecap=\"round\" stroke-linejoin=\"round\">\n\
         <rect width=\"{width}\" height=\"{height}\" fill=\"{}\"/>\n",
        colour(Ink::Paper),
    );
    shapes(&mut svg, &scene.shapes);
    svg + "</svg>\n"
}

/// The style rules that turn pictures in a page to their colours on dark paper.
pub(crate) fn dark_rules() -> String {
    let rules = |ink: Ink| {
        let (light, dark) = (colour(ink), ink.colours()[1]);
        ["fill", "stroke"]
            .map(|part| format!("[{part}=\"{light}\"]{{{part}:#{dark:06x}}}"))
            .concat()
    };
    Ink::NEUTRAL.into_iter().chain(Ink::SERIES).map(rules).collect()
}

fn colour(ink: Ink) -> String {
    format!("#{:06x}", ink.colours()[0])
}

/// To a tenth of a pixel.
fn short(value: f64) -> f32 {
    ((value * 10.0).round() / 10.0) as f32
}

fn outline(lines: &[Vec<Point>]) -> String {
    let mut path = String::new();
    for line in lines {
        let mut last = None;
        for [x, y] in line.iter().map(|point| point.map(short)) {
            _ = match last.replace((x, y)) {
                None => write!(path, "M{x} {y}"),
                Some((_, before)) if before == y => write!(path, "H{x}"),
                Some((before, _)) if before == x => write!(path, "V{y}"),
                Some(_) => write!(path, "L{x} {y}"),
            };
        }
    }
    path
}

fn shapes(svg: &mut String, all: &[Shape]) {
    let path = |svg: &mut String, style: &str, data: String| {
        if !data.is_empty() {
            _ = writeln!(svg, "<path {style} d=\"{data}\"/>");
        }
    };
    for shape in all {
        match shape {
            Shape::Lines(lines, pen) => {
                let mut style =
                    format!("stroke=\"{}\" stroke-width=\"{}\"", colour(pen.ink), pen.width);
                style.extend(pen.dash.map(|[on, off]| format!(" stroke-dasharray=\"{on} {off}\"")));
                path(svg, &style, outline(lines));
            }
            Shape::Areas(areas, ink, opacity) => {
                let style = format!("fill=\"{}\" opacity=\"{opacity:.2}\"", colour(*ink));
                path(svg, &style, outline(areas));
            }
            Shape::Dots { centers, radius, ink, opacity } => {
                let (ink, width) = (colour(*ink), short(2.0 * radius));
                let style = format!(
                    "stroke=\"{ink}\" stroke-width=\"{width}\" stroke-opacity=\"{opacity:.2}\""
                );
                let sheets = if *opacity < 1.0 { SHEETS } else { 1 };
                for sheet in 0..sheets {
                    let mut data = String::new();
                    for [x, y] in centers.iter().skip(sheet).step_by(sheets).map(|p| p.map(short)) {
                        _ = write!(data, "M{x} {y}h0");
                    }
                    path(svg, &style, data);
                }
            }
            Shape::Text(content) => text(svg, content),
            Shape::Moved([x, y], inner) => {
                group(svg, &format!("transform=\"translate({} {})\"", short(*x), short(*y)), inner)
            }
            Shape::Step(step, inner) => group(svg, &format!("data-step=\"{step}\""), inner),
        }
    }
}

fn group(svg: &mut String, attribute: &str, inner: &[Shape]) {
    _ = writeln!(svg, "<g {attribute}>");
    shapes(svg, inner);
    *svg += "</g>\n";
}

fn text(svg: &mut String, text: &Text) {
    let ([x, y], size) = (text.at.map(short), text.font.size);
    let baseline = short(text.at[1] + Text::DROP * size);
    let fill = colour(text.ink);
    _ = write!(svg, "<text x=\"{x}\" y=\"{baseline}\" font-size=\"{size}\" fill=\"{fill}\"");
    *svg += match text.anchor {
        0.0 => "",
        1.0 => " text-anchor=\"end\"",
        _ => " text-anchor=\"middle\"",
    };
    if text.font.is_bold {
        *svg += " font-weight=\"600\"";
    }
    if text.is_turned {
        _ = write!(svg, " transform=\"rotate(-90 {x} {y})\"");
    }
    if text.has_halo {
        let halo = colour(Ink::Paper);
        _ = write!(svg, " stroke=\"{halo}\" stroke-width=\"3\" paint-order=\"stroke\"");
    }
    _ = writeln!(
        svg,
        ">{}</text>",
        isolated(&text.content, ["<tspan unicode-bidi=\"isolate\">", "</tspan>"])
    );
}
