//! How wide text is, and how it is broken into lines.

use std::sync::LazyLock;

use ttf_parser::Face;
use unicode_width::UnicodeWidthChar;

use crate::printable;

/// DejaVu Sans. It is wider than the fonts in which an SVG may be shown, so what fits in it fits.
pub(super) static FONT: LazyLock<Face<'static>> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the bundled font is sound"));

/// A character's width, in units of the font's size.
pub(super) fn advance(character: char) -> f64 {
    match FONT.glyph_index(character).and_then(|glyph| FONT.glyph_hor_advance(glyph)) {
        Some(advance) => f64::from(advance) / f64::from(FONT.units_per_em()),
        None => [0.0, 0.85, 1.05][character.width().unwrap_or(0).min(2)],
    }
}

/// Measures characters, in pixels or in a terminal's cells.
pub(super) trait Ruler: Copy {
    fn character(self, character: char) -> f64;

    fn width(self, text: &str) -> f64 {
        text.chars().map(|character| self.character(character)).sum()
    }

    /// One line no wider than `room`. Names differ at their ends, so it is the middle that goes.
    fn shorten(self, text: &str, room: f64) -> String {
        let text = printable(text);
        if self.width(&text) <= room {
            return text;
        }
        let half = (room - self.character('…')) / 2.0;
        let take = |characters: &mut dyn Iterator<Item = char>| {
            let mut used = 0.0;
            let fits = |&character: &char| {
                used += self.character(character);
                used <= half
            };
            characters.take_while(fits).collect::<Vec<_>>()
        };
        let (head, tail) = (take(&mut text.chars()), take(&mut text.chars().rev()));
        head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
    }

    /// At most `most` lines no wider than `room`, broken between words where that can be done.
    fn wrap(self, text: &str, room: f64, most: usize) -> Vec<String> {
        let (text, mut lines) = (printable(text), Vec::new());
        let mut rest = text.trim();
        while lines.len() + 1 < most && self.width(rest) > room {
            let mut used = 0.0;
            let overflows = |&(at, character): &(usize, char)| {
                used += self.character(character);
                at > 0 && used > room
            };
            let Some((end, _)) = rest.char_indices().find(overflows) else { break };
            let late = |at: &usize| *at > end / 2;
            let after = |marks: &[char]| rest[..end].rfind(marks).map(|at| at + 1).filter(late);
            let before_level = || rest[..end].rfind('[').filter(|at| *at > end / 4);
            let cut = after(&[' ']).or_else(before_level).or_else(|| after(&['_', ':', '.', '-']));
            let (line, later) = rest.split_at(cut.unwrap_or(end));
            lines.push(line.trim_end().to_owned());
            rest = later.trim_start();
        }
        lines.extend((!rest.is_empty()).then(|| self.shorten(rest, room)));
        lines
    }

    /// Wraps each name. Those that would then read alike lose the ends that they share instead.
    fn wrap_apart(self, names: &[String], room: f64, most: usize) -> Vec<Vec<String>> {
        let wrapped = Vec::from_iter(names.iter().map(|name| self.wrap(name, room, most)));
        let apart = |(name, lines): (&String, &Vec<String>)| {
            let alike =
                || names.iter().zip(&wrapped).filter(|&(other, own)| own == lines && other != name);
            let shared = |a: &mut dyn Iterator<Item = char>, b: &mut dyn Iterator<Item = char>| {
                a.zip(b).take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum::<usize>()
            };
            let Some(head) =
                alike().map(|(other, _)| shared(&mut name.chars(), &mut other.chars())).min()
            else {
                return lines.clone();
            };
            let tail = alike()
                .map(|(other, _)| shared(&mut name.chars().rev(), &mut other.chars().rev()))
                .min();
            let is_joint = |letter: char| !letter.is_alphanumeric();
            let end = (name.len() - tail.unwrap_or(0)).max(head);
            let start = name[..head]
                .trim_end_matches(|letter| !is_joint(letter))
                .len()
                .max(name.floor_char_boundary(head.saturating_sub(4)));
            let end = name[end..]
                .find(is_joint)
                .map_or(name.len(), |more| end + more)
                .min(name.ceil_char_boundary(end + 4));
            let dots = |is_cut: bool| if is_cut { "…" } else { "" };
            self.wrap(
                &[dots(start > 0), &name[start..end], dots(end < name.len())].concat(),
                room,
                most,
            )
        };
        names.iter().zip(&wrapped).map(apart).collect()
    }
}

/// A size and weight of type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Font {
    pub size: f64,
    pub is_bold: bool,
}

impl Font {
    pub const HEADING: Self = Self { size: 16.0, is_bold: true };
    pub const TITLE: Self = Self { size: 13.5, is_bold: true };
    pub const AXIS: Self = Self { size: 12.0, is_bold: false };
    pub const SMALL: Self = Self { size: 11.0, is_bold: false };

    /// From one line to the next.
    pub fn leading(self) -> f64 {
        (1.3 * self.size).ceil()
    }
}

impl Ruler for Font {
    fn character(self, character: char) -> f64 {
        advance(character) * self.size * if self.is_bold { 1.14 } else { 1.0 }
    }
}
