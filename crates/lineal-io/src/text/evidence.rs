//! What the values of a column say about its kind and its conventions.

use lineal::source::Kind;
use lineal::source::dates::{USUAL_CENTURY, Written};

use super::cell::{self, Spelled};
use crate::DateOrder;

/// How many distinct values are told apart.
const VARIETY: usize = 16;

/// A value that can be read in two ways, and where it stands: its file, part and row.
#[derive(Clone)]
pub struct Doubt {
    pub text: String,
    pub at: (usize, usize, usize),
}

#[derive(Default)]
pub struct Evidence {
    numbers: Tally,
    dates: Tally,
    truths: Tally,
    words: Tally,
    /// How many numbers can be read only with a decimal point, and only with a decimal comma.
    pub points: u64,
    pub commas: u64,
    /// The first number like `1.234` and the first like `1,234`.
    pub doubtful_point: Option<Doubt>,
    pub doubtful_comma: Option<Doubt>,
    units: Vec<(&'static str, u64)>,
    has_times: bool,
    /// How many dates cannot be read day first, month first and year first.
    misfits: [u64; 3],
    /// Whether any date's order is not plain.
    pub has_numeric_dates: bool,
    /// The first date that the order would change.
    pub doubtful_date: Option<Doubt>,
}

#[derive(Default)]
struct Tally {
    count: u64,
    distinct: Vec<Box<str>>,
}

impl Tally {
    fn add(&mut self, text: &str) {
        self.count += 1;
        if self.distinct.len() < VARIETY && !self.distinct.iter().any(|seen| **seen == *text) {
            self.distinct.push(text.into());
        }
    }
}

/// Whether this is a number, a date or a truth value, under any convention.
pub fn is_value(text: &str) -> bool {
    let is_number = || {
        let spelled = Spelled::new(text);
        [b'.', b','].into_iter().any(|point| spelled.value(point, &mut String::new()).is_some())
    };
    fast_float2::parse::<f64, _>(text).is_ok_and(f64::is_finite)
        || is_number()
        || cell::truth(text).is_some()
        || Written::parse(text).is_some()
}

impl Evidence {
    /// Takes account of a trimmed value. `scratch` saves an allocation.
    pub fn add(&mut self, text: &str, at: (usize, usize, usize), scratch: &mut String) {
        let doubt = || Doubt { text: text.to_owned(), at };
        if text.is_empty() {
            return;
        }
        if self.add_number(text, doubt, scratch) {
            self.numbers.add(text);
        } else if cell::truth(text).is_some() {
            self.truths.add(text);
        } else if self.add_date(text, doubt) {
            self.dates.add(text);
        } else if !cell::is_marker(text) {
            self.words.add(text);
        }
    }

    fn add_number(&mut self, text: &str, doubt: impl Fn() -> Doubt, scratch: &mut String) -> bool {
        if text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit())
            && text != "-"
        {
            self.add_unit("");
            return true;
        }
        let spelled = Spelled::new(text);
        let (has_point, has_comma) = (spelled.has(b'.'), spelled.has(b','));
        let by_point = spelled.value(b'.', scratch).is_some();
        if has_point || has_comma {
            match (by_point, spelled.value(b',', scratch).is_some()) {
                (true, true) if has_point => _ = self.doubtful_point.get_or_insert_with(doubt),
                (true, true) => _ = self.doubtful_comma.get_or_insert_with(doubt),
                (true, false) => self.points += 1,
                (false, true) => self.commas += 1,
                (false, false) => return false,
            }
        } else if !by_point {
            return false;
        }
        self.add_unit(spelled.unit);
        true
    }

    fn add_unit(&mut self, unit: &'static str) {
        match self.units.iter_mut().find(|(other, _)| *other == unit) {
            Some((_, count)) => *count += 1,
            None => self.units.push((unit, 1)),
        }
    }

    fn add_date(&mut self, text: &str, doubt: impl Fn() -> Doubt) -> bool {
        let Some(date) = Written::parse(text) else { return false };
        let mut readings = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd]
            .map(|order| date.day(order, USUAL_CENTURY));
        readings[2] = readings[2].filter(|_| date.gap == b'-' || date.is_plain());
        let Some(first) = readings.iter().flatten().next() else { return false };
        self.has_times |= date.time.is_some();
        self.has_numeric_dates |= !date.is_plain();
        for (misfits, reading) in self.misfits.iter_mut().zip(readings) {
            *misfits += u64::from(reading.is_none());
        }
        if readings.iter().flatten().any(|other| other != first) {
            self.doubtful_date.get_or_insert_with(doubt);
        }
        true
    }

    /// The kind of the values so far, if there are any.
    ///
    /// Words make a column text only if they outnumber the other values and are no less varied.
    /// Otherwise they are mistakes, or markers of gaps, and reading them is an error.
    pub fn kind(&self) -> Option<Kind> {
        let dated = if self.has_times { Kind::DateTime } else { Kind::Date };
        let kinds =
            [(Kind::Boolean, &self.truths), (dated, &self.dates), (Kind::Number, &self.numbers)];
        let (kind, best) = kinds.into_iter().max_by_key(|(_, tally)| tally.count)?;
        if best.count < self.words.count && best.distinct.len() <= self.words.distinct.len() {
            return Some(Kind::Text);
        }
        (best.count > 0).then_some(kind)
    }

    /// Whether more values could hardly change the kind. One word alone may mark gaps in numbers.
    pub fn knows_kind(&self) -> bool {
        self.kind().is_some_and(|kind| kind != Kind::Text || self.words.distinct.len() > 1)
    }

    /// Whether enough numbers show a decimal mark that the rest of a tile need not be looked at.
    pub fn is_plainly_decimal(&self) -> bool {
        self.points.max(self.commas) >= 16 && self.numbers.count > 2 * self.words.count
    }

    /// The decimal mark, if the values show it.
    pub fn point(&self) -> Option<u8> {
        (self.points + self.commas > 0).then_some(if self.commas > self.points {
            b','
        } else {
            b'.'
        })
    }

    /// An example and its unit, if the words are many different numbers like `12.5 kg`.
    pub fn measure(&self) -> Option<(&str, &str)> {
        fn unit(text: &str) -> Option<&str> {
            let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic() || c == '°')?);
            let is_number =
                is_value(number.trim_end()) && Written::parse(number.trim_end()).is_none();
            (is_number && unit.chars().count() <= 6).then_some(unit)
        }
        let words = &self.words.distinct;
        let first = words.first().filter(|_| words.len() == VARIETY)?;
        let shared = unit(first)?;
        words.iter().all(|word| unit(word) == Some(shared)).then_some((first, shared))
    }

    /// The currency or percent sign that most values have, or nothing.
    pub fn unit(&self) -> &'static str {
        self.units.iter().rev().max_by_key(|(_, count)| count).map_or("", |(unit, _)| unit)
    }

    /// The order that suits the most dates, and whether no other suits as many.
    pub fn order(&self) -> (DateOrder, bool) {
        let orders = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].into_iter().zip(self.misfits);
        let (order, fewest) = orders.min_by_key(|&(_, misfits)| misfits).expect("there are three");
        (order, self.misfits.iter().filter(|&&misfits| misfits == fewest).count() == 1)
    }
}
