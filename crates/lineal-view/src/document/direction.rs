//! Names that are written from right to left.

use unicode_bidi::{BidiClass, bidi_class};

/// Text in runs, each with whether it goes from right to left. Such a run keeps the spaces,
/// underscores and marks between its letters.
pub(crate) fn runs(mut text: &str) -> Vec<(&str, bool)> {
    let is_reversed = |letter: char| matches!(bidi_class(letter), BidiClass::R | BidiClass::AL);
    let is_letter = |letter: char| is_reversed(letter) || bidi_class(letter) == BidiClass::NSM;
    let mut runs = Vec::new();
    while let Some(start) = text.find(|letter: char| !letter.is_ascii() && is_reversed(letter)) {
        let rest = &text[start..];
        let reach = rest
            .find(|next| !is_letter(next) && !" _\u{200c}".contains(next))
            .unwrap_or(rest.len());
        let (run, after) =
            rest.split_at(rest[..reach].trim_end_matches(|next| !is_letter(next)).len());
        runs.extend([(&text[..start], false), (run, true)]);
        text = after;
    }
    runs.push((text, false));
    runs
}
