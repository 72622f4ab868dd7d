//! How one value is written, as far as that bears on the reading of its column.

use std::ops::Range;

use lineal::source::dates::{self, DateOrder, USUAL_CENTURY, Written};

use super::cell::{self, Spelled};

/// The unit of a time of day.
pub const CLOCK: &str = ":";
pub const ORDERS: [DateOrder; 3] = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd];
/// What may stand between the numbers of a date. Each has an order of its own.
pub const GAPS: [u8; 3] = *b"/.-";
/// The two-digit years that spreadsheets put in the 1900s, and POSIX in the 2000s.
pub const DISPUTED_YEARS: Range<i32> = 30..69;

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// A bare `NA`.
    Gap,
    /// Something else that marks a gap among numbers.
    Marker,
    /// A measure is a number with a unit, such as `12.5 kg`.
    Word {
        is_measure: bool,
    },
    /// A word like `2024-14`.
    Week,
    Truth,
    Number(Digits),
    Date(Dated),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Digits {
    /// The decimal mark, if only one gives it a value.
    pub point: Option<u8>,
    pub has_point: bool,
    pub has_comma: bool,
    /// A currency, `%`, [`CLOCK`] or nothing. A bare zero suits them all, and has `None`.
    pub unit: Option<&'static str>,
    /// Whether it has quotes that it does not need.
    pub is_code: bool,
    pub clock: Option<Clock>,
}

/// The spellings of a time that may mean something else.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// `1:20`, which may be a ratio.
    Ratio,
    /// `19:05`, which beside the next may be minutes and seconds.
    Short,
    /// `1:02:03`.
    Long,
}

impl Clock {
    pub fn of(time: &str) -> Option<Self> {
        match (time.find(':')?, time.matches(':').count()) {
            _ if !time.ends_with(|last: char| last.is_ascii_digit()) => None,
            (1, 1) if time.starts_with('1') => Some(Self::Ratio),
            (_, 1) => Some(Self::Short),
            (digits, _) => (digits == 1).then_some(Self::Long),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Dated {
    /// Its place among [`GAPS`], unless the spelling shows the order.
    pub gap: Option<usize>,
    /// For each of [`ORDERS`], whether that makes it a date.
    pub fits: [bool; 3],
    /// Whether the order changes the day.
    pub is_doubtful: bool,
    pub has_short_year: bool,
    /// For each of [`ORDERS`], whether its year is then among the [`DISPUTED_YEARS`].
    pub is_disputed: [bool; 3],
    pub has_time: bool,
    pub has_zone: bool,
    pub may_be_season: bool,
}

impl Spelling {
    /// Of a trimmed value that is not blank. `is_quoted` says that quotes set it apart as text.
    pub fn of(text: &str, is_quoted: bool, scratch: &mut String) -> Self {
        let has_digits = text.bytes().any(|byte| byte.is_ascii_digit());
        if text == "NA" && !is_quoted {
            Self::Gap
        } else if cell::is_marker(text) {
            Self::Marker
        } else if cell::truth(text).is_some() {
            Self::Truth
        } else if let Some(digits) = Digits::of(text, has_digits, scratch) {
            Self::Number(Digits { is_code: is_quoted, ..digits })
        } else if let Some(dated) = has_digits.then(|| Dated::of(&Written::parse(text)?)).flatten()
        {
            Self::Date(dated)
        } else if let [b'0'..=b'9', _, _, b'0'..=b'9', b'-', b'1'..=b'5', b'0'..=b'9'] =
            text.as_bytes()
        {
            Self::Week
        } else {
            Self::Word { is_measure: has_digits && measure_unit(text).is_some() }
        }
    }

    pub fn is_value(self) -> bool {
        matches!(self, Self::Truth | Self::Number(_) | Self::Date(_))
    }
}

impl Digits {
    /// Of digits with at most a minus and one mark, which is most of any file.
    #[inline]
    pub fn of_plain(field: &[u8]) -> Option<Self> {
        let body = field.strip_prefix(b"-").unwrap_or(field);
        let whole = body.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (mark, decimals) = match body[whole..] {
            _ if whole == 0 => return None,
            [] => (None, &[][..]),
            [mark @ (b'.' | b','), ref rest @ ..] if rest.iter().all(u8::is_ascii_digit) => {
                (Some(mark), rest)
            }
            _ => return None,
        };
        let may_group = whole <= 3 && body[0] != b'0' && decimals.len() == 3;
        let is_zero = body.iter().all(|byte| !matches!(byte, b'1'..=b'9'));
        Some(Self {
            point: mark.filter(|_| !may_group),
            has_point: mark == Some(b'.'),
            has_comma: mark == Some(b','),
            unit: (!is_zero).then_some(""),
            ..Self::default()
        })
    }

    fn of(text: &str, has_digits: bool, scratch: &mut String) -> Option<Self> {
        Self::of_plain(text.as_bytes()).or_else(|| Self::of_any(text, has_digits, scratch))
    }

    fn of_any(text: &str, has_digits: bool, scratch: &mut String) -> Option<Self> {
        // Only infinity is a number without digits.
        if !has_digits && !text.ends_with(['f', 'F', 'y', 'Y']) {
            return None;
        }
        if dates::time_of_day(text).is_some() {
            return Some(Self { unit: Some(CLOCK), clock: Clock::of(text), ..Self::default() });
        }
        let spelled = Spelled::new(text);
        let (has_point, has_comma) = (spelled.has(b'.'), spelled.has(b','));
        let by_point = spelled.value(b'.', scratch);
        let by_comma = if has_point || has_comma { spelled.value(b',', scratch) } else { by_point };
        let (point, value) = match (by_point, by_comma) {
            (Some(value), Some(_)) => (None, value),
            (Some(value), None) => (Some(b'.'), value),
            (None, value) => (Some(b','), value?),
        };
        let unit = (value != 0.0 || !spelled.unit.is_empty()).then_some(spelled.unit);
        Some(Self { point, has_point, has_comma, unit, ..Self::default() })
    }

    /// Whether it is like `1.234`, whose mark may be for decimals or for thousands.
    pub fn is_doubtful(self) -> bool {
        self.point.is_none() && (self.has_point || self.has_comma)
    }
}

impl Dated {
    pub fn of(date: &Written) -> Option<Self> {
        let gap = GAPS.iter().position(|&gap| gap == date.gap).filter(|_| !date.is_plain());
        // Only `24-03-01` may start with a two-digit year unasked.
        let is_allowed = |order| order != DateOrder::Ymd || date.gap == b'-' || date.is_plain();
        let days = ORDERS.map(|order| date.day(order, USUAL_CENTURY).filter(|_| is_allowed(order)));
        let first = days.iter().flatten().next()?;
        let years = ORDERS.map(|order| date.short_year(order));
        Some(Self {
            gap,
            fits: days.map(|day| day.is_some()),
            is_doubtful: days.iter().flatten().any(|other| other != first),
            has_short_year: years[0].is_some(),
            is_disputed: years.map(|year| year.is_some_and(|year| DISPUTED_YEARS.contains(&year))),
            has_time: date.time.is_some(),
            has_zone: date.has_zone,
            may_be_season: date.may_be_season(),
        })
    }
}

/// Whether this is a number, a date or a truth value, under any convention.
pub fn is_value(text: &str) -> bool {
    !text.is_empty() && Spelling::of(text, false, &mut String::new()).is_value()
}

/// Whether this is neither a value nor a gap.
pub fn is_word(text: &str) -> bool {
    !text.is_empty() && !cell::is_marker(text) && !is_value(text)
}

/// The `kg` of `12.5 kg`.
pub fn measure_unit(text: &str) -> Option<&str> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic() || c == '°')?);
    let number = number.trim_end();
    let is_number = || Digits::of(number, true, &mut String::new()).is_some();
    (!number.is_empty() && unit.chars().count() <= 6 && is_number()).then_some(unit)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn plain_numbers_are_classed_as_any_others_are() {
        let (mut random, mut plain) = (Xoshiro256PlusPlus::seed_from_u64(1), 0);
        for _ in 0..50_000 {
            let length = random.random_range(1..9);
            let text: String = (0..length)
                .map(|_| char::from(*b"00127.,-".choose(&mut random).unwrap()))
                .collect();
            if let Some(digits) = Digits::of_plain(text.as_bytes()) {
                assert!(Some(digits) == Digits::of_any(&text, true, &mut String::new()), "{text}");
                plain += 1;
            }
        }
        assert!(plain > 5_000);
    }
}
