//! Text as outlines, for PNG. What the bundled font lacks is looked for in the system's fonts.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use tiny_skia::{Path, PathBuilder, Transform};
use ttf_parser::{Face, OutlineBuilder};
use unicode_bidi::{Level, ParagraphBidiInfo};

use super::text::{FONT, advance};

static SYSTEM: LazyLock<fontdb::Database> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    fonts.load_system_fonts();
    fonts
});

/// An outline for type of size 1, with `y` downwards, and how far it moves the pen.
type Glyph = (Option<Path>, f32);

/// The glyphs that have been looked up. `None` is a character that no font has.
#[derive(Default)]
pub(super) struct Glyphs(BTreeMap<char, Option<Glyph>>);

impl Glyphs {
    /// A line of text in type of size 1, from the origin, and its width.
    pub fn line(&mut self, text: &str, tracking: f32) -> Glyph {
        let (mut line, mut width) = (PathBuilder::new(), 0.0);
        for character in in_visual_order(text).chars() {
            let found = self.0.entry(character).or_insert_with(|| find(character)).clone();
            let (outline, advance) = found.or_else(|| glyph(&FONT, '□')).unwrap_or_default();
            let moved =
                outline.and_then(|path| path.transform(Transform::from_translate(width, 0.0)));
            moved.iter().for_each(|path| line.push_path(path));
            width += advance * tracking;
        }
        (line.finish(), width)
    }

    /// The characters that could not be drawn.
    pub fn missing(&self) -> String {
        self.0.iter().filter(|(_, glyph)| glyph.is_none()).map(|(character, _)| character).collect()
    }
}

/// Joins Arabic letters, and turns round what is written from right to left.
fn in_visual_order(text: &str) -> String {
    let ordered = |(run, is_reversed): (&str, bool)| {
        if !is_reversed {
            return run.to_owned();
        }
        let joined = ar_reshaper::reshape_line(run);
        ParagraphBidiInfo::new(&joined, Some(Level::ltr()))
            .reorder_line(0..joined.len())
            .into_owned()
    };
    crate::document::direction::runs(text).into_iter().map(ordered).collect()
}

fn find(character: char) -> Option<Glyph> {
    glyph(&FONT, character).or_else(|| {
        let mut faces: Vec<_> = SYSTEM.faces().collect();
        faces.sort_by_key(|face| {
            let is_plain =
                face.weight == fontdb::Weight::NORMAL && face.style == fontdb::Style::Normal;
            (!is_plain, !face.post_script_name.contains("Sans"), &face.post_script_name)
        });
        let in_face = |data: &[u8], index| glyph(&Face::parse(data, index).ok()?, character);
        let (outline, width) =
            faces.iter().find_map(|face| SYSTEM.with_face_data(face.id, in_face).flatten())?;
        // It must stay within the room that the layout gave it.
        let squeeze = if width > 0.0 { (advance(character) as f32 / width).min(1.0) } else { 1.0 };
        let outline = outline.and_then(|path| path.transform(Transform::from_scale(squeeze, 1.0)));
        Some((outline, width * squeeze))
    })
}

fn glyph(face: &Face<'_>, character: char) -> Option<Glyph> {
    let (id, unit) = (face.glyph_index(character)?, 1.0 / f32::from(face.units_per_em()));
    let mut outline = Outline(PathBuilder::new());
    let advance = f32::from(face.glyph_hor_advance(id)?) * unit;
    if face.outline_glyph(id, &mut outline).is_none() && advance > 0.0 && !character.is_whitespace()
    {
        return None;
    }
    let path =
        outline.0.finish().and_then(|path| path.transform(Transform::from_scale(unit, -unit)));
    Some((path, advance))
}

struct Outline(PathBuilder);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}
