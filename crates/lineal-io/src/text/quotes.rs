//! What a quote means, and where records end.
//!
//! A quote opens a quoted field only at the start of a field, spaces aside; anywhere else outside
//! one it is text, as in `5" pipe`. Inside, two quotes stand for one, and one closes the field.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memrchr, memrchr2};

use super::is_line_end;

/// Whether `byte` separates fields. A `separator` of space stands for runs of spaces and tabs.
#[inline(always)]
pub fn separates(separator: u8, byte: u8) -> bool {
    byte == separator || (separator == b' ' && byte == b'\t')
}

/// Whether a quote that follows `before`, and is outside any quoted field, opens one.
pub fn opens_field(before: &[u8], separator: u8) -> bool {
    let last = before.iter().rfind(|&&byte| byte != b' ' || separator == b' ');
    last.is_none_or(|&byte| separates(separator, byte) || is_line_end(byte))
}

/// The end of the last record that ends in `text[range]`, which starts outside quotes. There are
/// no quotes from `quotes_end` on.
pub fn last_record_end(
    text: &[u8],
    range: Range<usize>,
    quotes_end: usize,
    separator: u8,
) -> Option<usize> {
    let quotes_end = quotes_end.min(range.end);
    let next_quote = |from: usize| Some(from + memchr(b'"', text.get(from..quotes_end)?)?);
    let (mut at, mut found) = (range.start, None);
    loop {
        let quote = next_quote(at);
        let outside = &text[at..quote.unwrap_or(range.end)];
        found = memrchr2(b'\n', b'\r', outside).map(|end| at + end + 1).or(found);
        let Some(quote) = quote else { return found };
        at = quote + 1;
        let mut is_inside = opens_field(&text[..quote], separator);
        while is_inside {
            let Some(closing) = next_quote(at) else { return found };
            is_inside = closing + 1 < range.end && text[closing + 1] == b'"';
            at = closing + 1 + usize::from(is_inside);
        }
    }
}

/// What can be said of some text without knowing whether it starts inside quotes.
pub enum Ending {
    /// Its last record ends here.
    At(usize),
    /// That depends on how it starts. It has no quotes at all if `has_quotes` is false.
    Unknown { has_quotes: bool },
}

/// Finds the last end of a record in `text[range]`, whatever came before.
///
/// An odd run of quotes that follows an ordinary byte either closes a field or is text, so what
/// comes after it is outside quotes either way.
pub fn ending(text: &[u8], range: Range<usize>, separator: u8) -> Ending {
    let (mut searched, mut end) = (range.end, range.end);
    while let Some(last) = memrchr(b'"', &text[range.start..searched]) {
        let last = range.start + last;
        let run = text[range.start..=last].iter().rev().take_while(|&&byte| byte == b'"').count();
        searched = last + 1 - run;
        let is_ordinary = |byte| byte != b' ' && !separates(separator, byte) && !is_line_end(byte);
        if run % 2 == 1 && searched > range.start && is_ordinary(text[searched - 1]) {
            if let Some(found) = last_record_end(text, last + 1..end, end, separator) {
                return Ending::At(found);
            }
            end = searched;
        }
    }
    Ending::Unknown { has_quotes: searched < range.end }
}

/// A quoted field's content, with its quotes still doubled, and what follows its closing quote.
pub fn split_quoted(field: &[u8]) -> Option<(&[u8], &[u8])> {
    let spaces = field.iter().take_while(|&&byte| byte == b' ').count();
    let inner = field[spaces..].strip_prefix(b"\"")?;
    let mut at = 0;
    while let Some(quote) = memchr(b'"', &inner[at..]) {
        at += quote + 1;
        if inner.get(at) != Some(&b'"') {
            return Some((&inner[..at - 1], &inner[at..]));
        }
        at += 1;
    }
    Some((inner, &[]))
}

/// The bytes that a field stands for.
pub fn unquote(field: &[u8]) -> Cow<'_, [u8]> {
    match split_quoted(field) {
        None => field.into(),
        Some((inner, [])) if !inner.contains(&b'"') => inner.into(),
        Some((inner, rest)) => {
            let mut is_second = true;
            let singles = inner.iter().filter(|&&byte| {
                is_second ^= byte == b'"';
                byte != b'"' || is_second
            });
            singles.chain(rest).copied().collect::<Vec<u8>>().into()
        }
    }
}
