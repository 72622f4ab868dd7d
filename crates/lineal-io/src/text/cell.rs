//! The ways in which people write numbers, truth values and gaps.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;
use lineal::source::SHEET_ERRORS;

use super::quotes::unquote;

/// What marks a gap among numbers, in any letter case.
const MARKERS: &[&str] = &["na", "n/a", "nan", "-nan", "null", ".", "?", "<na>", "nat", "\\n"];
const CURRENCIES: &[&str] = &[
    "$", "€", "£", "¥", "￥", "₹", "₩", "₽", "₺", "₪", "₫", "₱", "₦", "₴", "฿", "¢", "R$", "US$",
    "A$", "C$", "zł", "Kč", "kr", "CHF", "USD", "EUR", "GBP",
];
const MINUS_SIGNS: [char; 2] = ['-', '\u{2212}'];

/// The text that a field stands for: UTF-8 if it is valid, and otherwise Windows-1252.
pub fn text(field: &[u8]) -> Cow<'_, str> {
    fn decode(bytes: &[u8]) -> Cow<'_, str> {
        let legacy = |_| WINDOWS_1252.decode_without_bom_handling(bytes).0;
        str::from_utf8(bytes).map_or_else(legacy, Cow::from)
    }
    match unquote(field) {
        Cow::Borrowed(bytes) => decode(bytes),
        Cow::Owned(bytes) => decode(&bytes).into_owned().into(),
    }
}

/// Leaves out outer spaces, the NULs that pad fixed-width exports, and DOS's end-of-file mark.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\x1A'))
}

/// The trimmed text of a field.
pub fn trimmed(field: &[u8]) -> Cow<'_, str> {
    match text(field) {
        Cow::Borrowed(text) => trim(text).into(),
        Cow::Owned(text) => trim(&text).to_owned().into(),
    }
}

pub fn is_blank(field: &[u8]) -> bool {
    field.is_empty() || trimmed(field).is_empty()
}

pub fn is_quoted(field: &[u8]) -> bool {
    field.trim_ascii_start().starts_with(b"\"")
}

/// Whether a field has something in it, and no quotes.
pub fn is_bare(field: &[u8]) -> bool {
    !is_quoted(field) && !is_blank(field)
}

/// Whether this is the usual way to write a gap, which is not worth a note.
pub fn is_always_missing(text: &str) -> bool {
    text.is_empty() || text == "NA"
}

/// Whether this is missing in a column that is not text.
pub fn is_marker(text: &str) -> bool {
    !text.starts_with(|first: char| first.is_ascii_digit())
        && (MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text)) || is_sheet_error(text))
}

pub fn is_sheet_error(text: &str) -> bool {
    text.starts_with('#') && SHEET_ERRORS.iter().any(|error| error.eq_ignore_ascii_case(text))
}

/// 1 for `true` and 0 for `false`, in any letter case.
pub fn truth(text: impl AsRef<[u8]>) -> Option<f64> {
    let is_it = |word: &&[u8]| word.eq_ignore_ascii_case(text.as_ref());
    [&b"false"[..], b"true"].iter().position(is_it).map(|at| at as f64)
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits of a plain number, if its double would not do as its label: those of an integer other
/// than zero, whose first zeros count, or more than a double holds.
pub fn all_digits(plain: &str) -> Option<&str> {
    let unsigned = plain.strip_prefix('-').unwrap_or(plain);
    let (whole, decimals) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (is_integer, kept) = (whole.len() == unsigned.len(), decimals.trim_end_matches('0'));
    let is_long = whole.len() > 15 || (whole.len() > 1 && whole.len() + kept.len() > 17);
    let is_zero = whole.bytes().all(|digit| digit == b'0');
    let end =
        plain.len() - unsigned.len() + whole.len() + kept.len() + usize::from(!kept.is_empty());
    (is_digits(whole) && is_digits(decimals) && !is_zero && (is_integer || is_long))
        .then(|| &plain[..end])
}

/// Whether this is digits, with at most a minus before them and one `point` among them.
pub fn is_plain(field: &[u8], point: u8) -> bool {
    let body = &field[usize::from(field.first() == Some(&b'-'))..];
    let (mut digits, mut points) = (0, 0);
    for &byte in body {
        digits += usize::from(byte.is_ascii_digit());
        points += usize::from(byte == point);
    }
    digits > 0 && points <= 1 && digits + points == body.len()
}

/// A number as it was written, taken apart. Its digits depend on the decimal mark.
pub struct Spelled<'a> {
    is_negative: bool,
    body: &'a str,
    /// A currency sign, `%`, or nothing.
    pub unit: &'static str,
}

impl<'a> Spelled<'a> {
    /// Takes off the sign and the unit, in either order.
    pub fn new(text: &'a str) -> Self {
        let mut spelled = Self { is_negative: false, body: text, unit: "" };
        let is_bare = text.starts_with(|c: char| c.is_ascii_digit())
            && text.ends_with(|c: char| c.is_ascii_digit());
        if !is_bare {
            let has_sign = spelled.take_sign();
            spelled.take_unit();
            if !has_sign {
                spelled.take_sign();
            }
        }
        spelled
    }

    fn take_sign(&mut self) -> bool {
        let body = self.body;
        let negative = (body.strip_prefix(MINUS_SIGNS))
            .or_else(|| body.strip_suffix('-'))
            .or_else(|| body.strip_prefix('(')?.strip_suffix(')'));
        self.is_negative = negative.is_some();
        self.body = negative.or_else(|| body.strip_prefix('+')).unwrap_or(body);
        self.body.len() < body.len()
    }

    fn take_unit(&mut self) {
        let is_numeric = |c: char| c.is_ascii_digit() || ".,+-()\u{2212}".contains(c);
        let body = self.body.trim_matches(|c| !is_numeric(c));
        let Some(start) = self.body.find(is_numeric) else { return };
        let written = match (self.body[..start].trim(), self.body[start + body.len()..].trim()) {
            ("", written) | (written, "") => written,
            _ => return,
        };
        if let Some(unit) = CURRENCIES.iter().chain(&["%"]).find(|&&unit| unit == written) {
            (self.unit, self.body) = (unit, body);
        }
    }

    /// Whether it has this point or comma.
    pub fn has(&self, mark: u8) -> bool {
        self.body.as_bytes().contains(&mark)
    }

    /// Its value if `point` is the decimal mark. `plain` is left as a program would write it.
    pub fn value(&self, point: u8, plain: &mut String) -> Option<f64> {
        plain.clear();
        plain.push_str(if self.is_negative { "-" } else { "" });
        if ["inf", "infinity"].iter().any(|word| word.eq_ignore_ascii_case(self.body)) {
            plain.push_str("inf");
            return plain.parse().ok();
        }
        let split = |text: &'a str, at: Option<usize>| text.split_at(at.unwrap_or(text.len()));
        let (mantissa, exponent) = split(self.body, self.body.bytes().position(|b| b | 32 == b'e'));
        let (whole, fraction) = split(mantissa, mantissa.bytes().position(|byte| byte == point));
        if is_digits(whole) {
            plain.push_str(whole);
        } else {
            ungroup(whole, plain)?;
        }
        if let Some(decimals) = fraction.get(1..) {
            plain.push('.');
            plain.push_str(decimals);
        }
        plain.push_str(exponent);
        fast_float2::parse(&*plain).ok()
    }
}

/// Appends the digits of `1,234,567`, or of India's `12,34,567`, whatever mark groups them.
fn ungroup(whole: &str, plain: &mut String) -> Option<()> {
    let mark = whole.chars().find(|c| !c.is_ascii_digit())?;
    let mut groups = whole.split(mark);
    let (first, last) = (groups.next()?, groups.next_back()?);
    let size = groups.clone().next().map_or(3, str::len);
    let is_grouped = ",.'\u{2019} \u{A0}\u{202F}\u{2009}".contains(mark)
        && (size == 3 || (size == 2 && mark == ','))
        && (1..=size).contains(&first.len())
        && !first.starts_with('0')
        && last.len() == 3
        && groups.all(|group| group.len() == size)
        && whole.split(mark).all(is_digits);
    is_grouped.then(|| plain.extend(whole.split(mark)))
}
