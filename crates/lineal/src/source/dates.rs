//! Dates and times in their usual spellings. The calendar itself is chrono's.

use chrono::{DateTime, NaiveDate};
use serde::{Deserialize, Serialize};

/// The first of the hundred years that two digits stand for in POSIX.
pub const USUAL_CENTURY: i32 = 1969;

const BILLION: i64 = 1_000_000_000;

/// Outside these years, `2000-01` is likelier to be a code than a month.
const YEARS_OF_PERIODS: std::ops::Range<i32> = 1500..2200;

/// The order of the three numbers in a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum DateOrder {
    /// Day, month, year
    Dmy,
    /// Month, day, year
    Mdy,
    /// Year, month, day
    Ymd,
}

/// A moment in UTC, to the nanosecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant {
    /// Whole seconds since 1970.
    pub seconds: i64,
    /// The rest, under a second.
    pub nanos: u32,
}

impl Instant {
    /// The moment that is so many ticks from 1970. A second is a whole number of ticks.
    #[inline]
    pub fn from_ticks(ticks: i64, per_second: i64) -> Self {
        let nanos = ticks.rem_euclid(per_second) * (BILLION / per_second);
        Self { seconds: ticks.div_euclid(per_second), nanos: nanos as u32 }
    }

    /// Whether a double tells it from every other such moment: it is a whole microsecond.
    pub fn suits_a_double(self) -> bool {
        self.nanos.is_multiple_of(1000)
    }

    /// Seconds since 1970. A moment between two microseconds never rounds to either of them, so
    /// that comparing it with one gives the right answer.
    #[inline]
    pub fn value(self) -> f64 {
        let at = |nanos: u32| self.seconds as f64 + f64::from(nanos) / 1e9;
        if self.suits_a_double() {
            return at(self.nanos);
        }
        let (value, before) = (at(self.nanos), self.nanos - self.nanos % 1000);
        match value {
            _ if value == at(before) => value.next_up(),
            _ if value == at(before + 1000) => value.next_down(),
            _ => value,
        }
    }

    /// Its label, such as `2024-03-01T12:00:00.000000020`, if the calendar reaches it.
    pub fn label(self) -> Option<String> {
        Some(format!("{:?}", DateTime::from_timestamp(self.seconds, self.nanos)?.naive_utc()))
    }
}

/// The stretch of time that a date names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// A day, or a moment in one.
    Day,
    /// A month, which counts as its first day.
    Month,
    /// A quarter, which counts as its first day.
    Quarter,
}

/// A date as it was written, whose parts may still be read in more than one order.
pub struct Written {
    parts: [Part; 3],
    /// The order, if the spelling shows it.
    order: Option<DateOrder>,
    /// The first byte of what stands between the parts.
    pub gap: u8,
    /// The stretch of time that it names.
    pub period: Period,
    /// The time from the day's start in UTC.
    pub time: Option<Instant>,
    /// Whether the time names its zone.
    pub has_zone: bool,
    /// How many seconds its clocks are ahead of UTC.
    pub offset: i64,
}

#[derive(Clone, Copy)]
struct Part {
    value: i32,
    /// How many digits it has: none for the name of a month.
    digits: usize,
}

impl Written {
    /// Takes a date apart, without asking yet whether the calendar has it.
    pub fn parse(text: &str) -> Option<Self> {
        Self::of_day(text).or_else(|| Self::of_period(text))
    }

    fn of_day(text: &str) -> Option<Self> {
        let mut rest = Rest(text);
        let first = rest.part()?;
        if first.digits == 8 {
            return Self::compact(first.value, rest);
        }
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
        let gap = gap.bytes().next().unwrap_or_default();
        let date =
            Self { parts, order, gap, period: Period::Day, time: None, has_zone: false, offset: 0 };
        if rest.0.is_empty() {
            return Some(date);
        }
        rest.take(|byte| b"Tt, ".contains(byte));
        date.at(rest.clock(23)?, rest)
    }

    /// ISO 8601's basic form, `20240301T123000`. Without its time it would be a number.
    fn compact(digits: i32, mut rest: Rest<'_>) -> Option<Self> {
        let time = rest.eat("t").then(|| rest.part())?.filter(|time| time.digits == 6)?.value;
        let [hour @ ..24, minute @ ..60, second @ ..=60] =
            [time / 10_000, time / 100 % 100, time % 100].map(i64::from)
        else {
            return None;
        };
        let time = Instant { seconds: (hour * 60 + minute) * 60 + second, nanos: rest.nanos()? };
        Self::plain([digits / 10_000, digits / 100 % 100, digits % 100], Period::Day).at(time, rest)
    }

    /// `2000-01`, `01/2000`, `Jan 2000`, `2000M1`, `1990Q1` or `Q1 1990`.
    fn of_period(text: &str) -> Option<Self> {
        let (mut rest, mut gaps) = (Rest(text), "");
        let mut next = || {
            let letter = ["q", "m"].into_iter().find(|letter| rest.eat_before_digit(letter));
            let part = rest.part()?;
            gaps = if rest.0.is_empty() { gaps } else { rest.gap()? };
            Some((letter, part))
        };
        let ((None, Part { value: year, digits: 4 }), (letter, within)) = (match (next()?, next()?)
        {
            (first, second) if first.1.digits == 4 => (first, second),
            (first, second) => (second, first),
        }) else {
            return None;
        };
        let (period, month) = match (letter, within.digits, gaps) {
            _ if !rest.0.is_empty() || !YEARS_OF_PERIODS.contains(&year) => return None,
            _ if !text.ends_with(|last: char| last.is_ascii_alphanumeric()) => return None,
            (Some("q"), 1, _) => (Period::Quarter, 3 * within.value - 2),
            (Some("m"), 1 | 2, _) | (None, 0, _) | (None, 2, "-" | "/") => {
                (Period::Month, within.value)
            }
            // One digit is a month only before its year, as in 1/2000.
            (None, 1, "/") if text.as_bytes()[1] == b'/' => (Period::Month, within.value),
            _ => return None,
        };
        Some(Self::plain([year, month, 1], period))
    }

    fn plain([year, month, day]: [i32; 3], period: Period) -> Self {
        let parts = [(year, 4), (month, 2), (day, 2)].map(|(value, digits)| Part { value, digits });
        Self {
            parts,
            order: Some(DateOrder::Ymd),
            gap: b'-',
            period,
            time: None,
            has_zone: false,
            offset: 0,
        }
    }

    /// Adds a time, which only its zone may follow.
    fn at(self, time: Instant, mut rest: Rest<'_>) -> Option<Self> {
        let has_zone = !rest.0.trim_start().is_empty();
        let offset = 60 * rest.offset()?;
        let time = Some(Instant { seconds: time.seconds - offset, ..time });
        rest.0.is_empty().then_some(Self { time, has_zone, offset, ..self })
    }

    /// Whether the spelling shows the order.
    pub fn is_plain(&self) -> bool {
        self.order.is_some()
    }

    /// Whether it is a month that could as well be a season, as `2001-02` could.
    pub fn may_be_season(&self) -> bool {
        self.period == Period::Month && (self.parts[0].value + 1) % 100 == self.parts[1].value
    }

    fn year_month_day(&self, order: DateOrder) -> [Part; 3] {
        let [a, b, c] = self.parts;
        match self.order.unwrap_or(order) {
            DateOrder::Dmy => [c, b, a],
            DateOrder::Mdy => [c, a, b],
            DateOrder::Ymd => [a, b, c],
        }
    }

    /// Its year, if that has two digits when the parts are taken in `order`.
    pub fn short_year(&self, order: DateOrder) -> Option<i32> {
        let [year, ..] = self.year_month_day(order);
        (year.digits == 2).then_some(year.value)
    }

    /// Days since 1970, taking the parts in `order` unless the spelling shows another. A year of
    /// two digits is among the hundred that start with `century`.
    pub fn day(&self, order: DateOrder, century: i32) -> Option<i32> {
        let [year, month, day] = self.year_month_day(order);
        let year = match year.digits {
            4 => year.value,
            2 => century + (year.value - century).rem_euclid(100),
            _ => return None,
        };
        days(year, month.value, day.value)
    }

    /// The moment, read as [`day`](Self::day) reads it. A time without a zone counts as UTC.
    pub fn instant(&self, order: DateOrder, century: i32) -> Option<Instant> {
        let time = self.time.unwrap_or_default();
        let seconds = i64::from(self.day(order, century)?) * 86_400 + time.seconds;
        Some(Instant { seconds, ..time })
    }

    /// The moment, if the spelling leaves nothing open.
    pub fn certain_instant(&self) -> Option<Instant> {
        let order = self.order.filter(|&order| self.short_year(order).is_none())?;
        self.instant(order, USUAL_CENTURY)
    }

    /// For a month or a quarter, its label: `2000-01` or `1990Q1`.
    pub fn period_label(&self) -> Option<String> {
        let [year, month, _] = self.parts.map(|part| part.value);
        match self.period {
            Period::Day => None,
            Period::Month => Some(format!("{year}-{month:02}")),
            Period::Quarter => Some(format!("{year}Q{}", (month + 2) / 3)),
        }
    }
}

fn days(year: i32, month: i32, day: i32) -> Option<i32> {
    let date = NaiveDate::from_ymd_opt(year, month.try_into().ok()?, day.try_into().ok()?)?;
    Some(date.to_epoch_days())
}

/// Seconds since 1970 of `2024-03-01` or `2024-03-01T12:00:00`, found faster than [`Written`] can.
#[inline]
pub fn iso_seconds(field: &[u8]) -> Option<f64> {
    let two = |tens: u8, ones: u8| {
        let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then_some(i32::from(tens) * 10 + i32::from(ones))
    };
    let (&[a, b, c, d, b'-', e, f, b'-', g, h], time) = field.split_first_chunk()? else {
        return None;
    };
    let day = days(two(a, b)? * 100 + two(c, d)?, two(e, f)?, two(g, h)?)?;
    let time = match *time {
        [] => [0; 3],
        [b'T' | b' ', a, b, b':', c, d, b':', e, f] => [two(a, b)?, two(c, d)?, two(e, f)?],
        _ => return None,
    };
    let [hour @ ..24, minute @ ..60, second @ ..60] = time.map(i64::from) else { return None };
    Some((((i64::from(day) * 24 + hour) * 60 + minute) * 60 + second) as f64)
}

/// Days since 1970 of a day whose spelling leaves nothing open, and that has no time.
pub fn iso_day(text: &str) -> Option<i32> {
    let date = Written::parse(text).filter(|of| of.time.is_none() && of.period == Period::Day)?;
    Some((date.certain_instant()?.seconds / 86_400) as i32)
}

/// The time since midnight of `08:30` or `2:30:15 PM`. With seconds it may be any duration, as
/// `36:00:00` and `-01:30:00` are.
pub fn time_of_day(text: &str) -> Option<Instant> {
    let mut rest = Rest(text);
    let is_negative = rest.eat("-");
    let Instant { seconds, nanos } = rest.clock(999_999).filter(|_| rest.0.is_empty())?;
    // Scores and ratios such as 2:1 have no two digits after their colon.
    let has_two_digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count() == 2;
    let sixtieths = text.split(':').skip(1);
    let is_in_range = (seconds <= 86_400 && !is_negative) || sixtieths.clone().count() == 2;
    let ticks = (seconds * BILLION + i64::from(nanos)) * if is_negative { -1 } else { 1 };
    (is_in_range && sixtieths.clone().all(has_two_digits))
        .then(|| Instant::from_ticks(ticks, BILLION))
}

/// The label of a time of day: `08:30`, with seconds only if it needs them.
pub fn time_label(time: Instant) -> String {
    let billion = i128::from(BILLION);
    let ticks = i128::from(time.seconds) * billion + i128::from(time.nanos);
    let (sign, seconds, nanos) =
        (if ticks < 0 { "-" } else { "" }, ticks.abs() / billion, ticks.abs() % billion);
    let short = format!("{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
    match (seconds % 60, nanos) {
        (0, 0) if (0..=86_400).contains(&time.seconds) => short,
        (second, 0) => format!("{short}:{second:02}"),
        (second, _) => format!("{short}:{second:02}.{nanos:09}").trim_end_matches('0').to_owned(),
    }
}

/// The label of a month, a quarter or a time of day, however it is spelled.
pub(crate) fn canonical_label(text: &str) -> Option<String> {
    time_of_day(text).map(time_label).or_else(|| Written::parse(text)?.period_label())
}

/// The label that models of format 1 have for a time of day: its seconds.
pub(crate) fn seconds_label(label: &str) -> Option<String> {
    Some(time_of_day(label)?.value().to_string())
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

    fn eat_before_digit(&mut self, prefix: &str) -> bool {
        self.0.as_bytes().get(prefix.len()).is_some_and(u8::is_ascii_digit) && self.eat(prefix)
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
        let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
        let month: chrono::Month = name.parse().ok()?;
        Some(Part { value: month.number_from_month() as i32, digits: 0 })
    }

    /// What stands between two parts: nothing only in `01MAR2024`, as SAS and Stata write it.
    fn gap(&mut self) -> Option<&'a str> {
        Some(self.take(|byte| b"-/., ".contains(byte))).filter(|gap| gap.len() <= 2)
    }

    /// `14:30`, `14:30:00.250` or `2:30 PM`.
    fn clock(&mut self, last_hour: i64) -> Option<Instant> {
        let mut hour = self.number(last_hour)?;
        let minute = self.eat(":").then(|| self.number(59))??;
        let (second, nanos) =
            if self.eat(":") { (self.number(60)?, self.nanos()?) } else { (0, 0) };
        self.0 = self.0.trim_start();
        if let Some(half) = ["am", "pm"].into_iter().position(|half| self.eat(half)) {
            hour = (hour <= 12).then_some(hour % 12 + 12 * half as i64)?;
        }
        Some(Instant { seconds: (hour * 60 + minute) * 60 + second, nanos })
    }

    /// The fraction of a second, if one follows.
    fn nanos(&mut self) -> Option<u32> {
        if !self.eat(".") && !self.eat(",") {
            return Some(0);
        }
        let digits = self.take(u8::is_ascii_digit);
        let digits = &digits[..digits.len().min(9)];
        Some(digits.parse::<u32>().ok()? * 10_u32.pow(9 - digits.len() as u32))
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
