//! Tells what a line is, if it is not plainly a row.

use std::collections::BTreeSet;

use super::layout::Layout;
use super::pattern::Record;
use super::spelling::{is_value, is_word};
use super::totals::Claim;

#[derive(Clone, Copy, PartialEq)]
pub enum Aside {
    /// The header again.
    Header,
    /// Another of the lines above the table again.
    Repeat,
    Note,
    /// The title of what follows. If nothing does, it is a row that has only its label.
    Title,
    /// The header of another table, if rows follow, and otherwise a note.
    Names,
}

/// What stands between a line and the last row.
#[derive(Clone, Copy)]
pub struct Setting {
    pub has_gap: bool,
    pub has_asides: bool,
    pub has_totals: bool,
}

impl Aside {
    /// What a record with these `cells` is, unless it is more like a row than anything else.
    pub fn of(
        record: Record<'_>,
        cells: &[String],
        layout: &Layout,
        setting: Setting,
    ) -> Option<Self> {
        let pattern = &layout.pattern;
        if pattern.header.as_deref() == Some(cells) {
            return Some(Self::Header);
        } else if pattern.above.iter().any(|line| line == cells) {
            return Some(Self::Repeat);
        } else if record.starts_as_note() {
            return Some(Self::Note);
        }
        let count = |is: fn(&str) -> bool| cells.iter().filter(|text| is(text)).count();
        let (values, words, filled) = (count(is_value), count(is_word), count(|of| !of.is_empty()));
        let (is_ragged, misplaced) = (!record.has_width(pattern.width), pattern.words(record));
        let distinct = cells.iter().filter(|of| !of.is_empty()).collect::<BTreeSet<_>>().len();
        if setting.has_gap
            && (values, distinct) == (0, filled)
            && filled > 1
            && (is_ragged || misplaced > usize::from(!setting.has_asides))
        {
            return Some(Self::Names);
        }
        let is_under_others = setting.has_asides || setting.has_totals;
        let is_apart = setting.has_gap || is_under_others;
        // Two words may be a name, and three are taken for a sentence.
        let spaces = record.label().iter().filter(|&&byte| byte == b' ').count();
        let is_note = match cells.len() {
            _ if Claim::of(record.label()).is_some() => cells.len() == 1 && is_apart,
            _ if is_ragged && layout.separator == b' ' => words > values && (is_apart || words > 2),
            _ if values > 0 => false,
            1 if is_ragged => words > 0 && (is_apart || spaces > 1 || cells[0].ends_with(')')),
            1 if pattern.width == 1 => false,
            1 if misplaced > 0 => is_apart || spaces > 0,
            1 if is_apart && spaces < 2 && !setting.has_totals => return Some(Self::Title),
            1 => is_apart,
            _ => is_ragged && (is_under_others || (setting.has_gap && spaces > 0 && words > 0)),
        };
        is_note.then_some(Self::Note)
    }
}
