//! Dates and date-times in their usual spellings.

use jiff::civil::Date;

use crate::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date as it was written, whose parts may still be read in more than one order.
pub struct Written {
    parts: [Part; 3],
    /// The order, if the spelling shows it.
    order: Option<DateOrder>,
    /// Whether it may start with a two-digit year, which only `24-03-01` may do unasked.
    has_dashes: bool,
    /// Whole seconds from the day's start in UTC, and a fraction.
    pub time: Option<(i64, f64)>,
}

#[derive(Clone, Copy)]
struct Part {
    value: i16,
    /// How many digits it has: none for the name of a month.
    digits: usize,
}

impl Written {
    pub fn parse(text: &str) -> Option<Self> {
        let mut rest = Rest(text);
        let first = rest.part()?;
        let gap = rest.gap()?;
        let second = rest.part()?;
        let other_gap = rest.gap()?;
        let parts = [first, second, rest.part()?];
        let order = match parts.map(|part| part.digits) {
            [4, 0, 1 | 2] => Some(DateOrder::Ymd),
            [1 | 2, 0, 2 | 4] => Some(DateOrder::Dmy),
            [0, 1 | 2, 2 | 4] => Some(DateOrder::Mdy),
            _ if gap != other_gap || !["-", "/", "."].contains(&gap) => return None,
            [4, 1 | 2, 1 | 2] => Some(DateOrder::Ymd),
            // Version numbers such as 1.2.10 are not dates.
            [1, _, 2] | [_, 1, 2] if gap == "." => return None,
            [1 | 2, 1 | 2, 2 | 4] => None,
            _ => return None,
        };
        let time = if rest.0.is_empty() { None } else { Some(rest.time()?) };
        Some(Self { parts, order, has_dashes: gap == "-", time })
    }

    /// Whether the spelling shows the order.
    pub fn is_plain(&self) -> bool {
        self.order.is_some()
    }

    /// Days since 1970 in each order that could be meant: day, month or year first.
    pub fn readings(&self) -> [Option<i32>; 3] {
        let year_first = self.day(DateOrder::Ymd).filter(|_| self.has_dashes || self.is_plain());
        [self.day(DateOrder::Dmy), self.day(DateOrder::Mdy), year_first]
    }

    /// Days since 1970, taking the parts in `order` unless the spelling shows another.
    pub fn day(&self, order: DateOrder) -> Option<i32> {
        let [a, b, c] = self.parts;
        let (year, month, day) = match self.order.unwrap_or(order) {
            DateOrder::Dmy => (c, b, a),
            DateOrder::Mdy => (c, a, b),
            DateOrder::Ymd => (a, b, c),
        };
        let year = match (year.digits, year.value) {
            (4, year) => year,
            (2, year @ 69..) => 1900 + year,
            (2, year) => 2000 + year,
            _ => return None,
        };
        days(year, month.value, day.value)
    }

    /// Seconds since 1970. A time without a zone counts as UTC.
    pub fn seconds(&self, order: DateOrder) -> Option<f64> {
        let (seconds, fraction) = self.time.unwrap_or_default();
        Some((i64::from(self.day(order)?) * 86_400 + seconds) as f64 + fraction)
    }
}

fn days(year: i16, month: i16, day: i16) -> Option<i32> {
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some((date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24) as i32)
}

/// Seconds since 1970 of `2024-03-01` or `2024-03-01T12:00:00Z`, found faster than [`Written`] can.
pub fn iso_seconds(field: &[u8]) -> Option<f64> {
    let two = |tens: u8, ones: u8| {
        let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then_some(i16::from(tens) * 10 + i16::from(ones))
    };
    let (&[a, b, c, d, b'-', e, f, b'-', g, h], time) = field.split_first_chunk()? else {
        return None;
    };
    let day = days(two(a, b)? * 100 + two(c, d)?, two(e, f)?, two(g, h)?)?;
    let time = match *time.strip_suffix(b"Z").filter(|time| !time.is_empty()).unwrap_or(time) {
        [] => [0; 3],
        [b'T' | b' ', a, b, b':', c, d, b':', e, f] => [two(a, b)?, two(c, d)?, two(e, f)?],
        _ => return None,
    };
    let [hour @ ..24, minute @ ..60, second @ ..60] = time.map(i64::from) else { return None };
    Some((((i64::from(day) * 24 + hour) * 60 + minute) * 60 + second) as f64)
}

/// Days since 1970 of a date whose spelling shows its order, and that has no time.
pub fn iso_day(text: &str) -> Option<i32> {
    Written::parse(text).filter(|date| date.is_plain() && date.time.is_none())?.day(DateOrder::Ymd)
}

/// Text that is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn take(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(wanted).count());
        self.0 = rest;
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let split = self.0.split_at_checked(prefix.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(prefix));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn number(&mut self, limit: i64) -> Option<i64> {
        self.take(u8::is_ascii_digit).parse().ok().filter(|&number| number <= limit)
    }

    fn part(&mut self) -> Option<Part> {
        let digits = self.take(u8::is_ascii_digit);
        if !digits.is_empty() {
            return Some(Part { value: digits.parse().ok()?, digits: digits.len() });
        }
        let name = self.take(u8::is_ascii_alphabetic);
        let starts =
            |month: &&str| month.get(..name.len()).is_some_and(|s| s.eq_ignore_ascii_case(name));
        let month = MONTHS.iter().position(starts).filter(|_| name.len() >= 3)?;
        Some(Part { value: month as i16 + 1, digits: 0 })
    }

    /// What stands between two parts: nothing only in `01MAR2024`, as SAS and Stata write it.
    fn gap(&mut self) -> Option<&'a str> {
        Some(self.take(|byte| b"-/., ".contains(byte))).filter(|gap| gap.len() <= 2)
    }

    fn time(&mut self) -> Option<(i64, f64)> {
        self.take(|byte| b"Tt, ".contains(byte));
        let mut hour = self.number(23)?;
        let minute = self.eat(":").then(|| self.number(59))??;
        let second = if self.eat(":") { self.number(60)? } else { 0 };
        let mut fraction = 0.0;
        if self.eat(".") || self.eat(",") {
            let digits = self.take(u8::is_ascii_digit);
            let digits = &digits[..digits.len().min(9)];
            fraction =
                f64::from(digits.parse::<u32>().ok()?) / f64::from(10_u32.pow(digits.len() as u32));
        }
        self.0 = self.0.trim_start();
        if let Some(half) = ["am", "pm"].into_iter().position(|half| self.eat(half)) {
            hour = (hour <= 12).then_some(hour % 12 + 12 * half as i64)?;
        }
        let minutes = hour * 60 + minute - self.offset()?;
        self.0.is_empty().then_some((minutes * 60 + second, fraction))
    }

    /// Minutes east of UTC.
    fn offset(&mut self) -> Option<i64> {
        self.0 = self.0.trim_start();
        let _ = self.eat("z") || self.eat("utc") || self.eat("gmt");
        let Some(sign) = ["-", "+"].into_iter().position(|sign| self.eat(sign)) else {
            return Some(0);
        };
        let digits = self.take(u8::is_ascii_digit);
        let number = digits.parse::<i64>().ok()?;
        let minutes = match digits.len() {
            4 => number / 100 * 60 + number % 100,
            1 | 2 => number * 60 + if self.eat(":") { self.number(59)? } else { 0 },
            _ => return None,
        };
        Some((2 * sign as i64 - 1) * minutes)
    }
}
