//! What the values under each key have in common.

use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, NullArray};
use arrow_json::reader::{ArrayDecoder, DecoderContext, DecoderFactory, Tape, TapeElement};
use arrow_schema::{ArrowError, DataType, FieldRef, TimeUnit};
use lineal::source::{Levels, Missing, RowId};

use super::values::{moment, text};
use crate::input::lock;
use crate::text::cell;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Number,
    Truth,
    Date,
    Word,
    /// A list or an object.
    Nested,
    /// A number in quotes: a number among numbers, and otherwise text.
    Numeral,
    /// A string such as `"NA"`: text among text, and otherwise a gap.
    Marker,
}

/// The values of one class under one key.
#[derive(Clone, Debug)]
pub struct Found {
    pub class: Class,
    count: u64,
    pub first: RowId,
    /// The start of the first.
    pub example: String,
}

/// What a column's type must be able to hold.
#[derive(Clone, Copy, Debug, Default)]
struct Needs {
    fraction: bool,
    /// The digits of the longest integer that 64 bits cannot hold.
    digits: usize,
    time: bool,
    zone: bool,
    /// Whether any zone is not UTC.
    offset: bool,
    nanoseconds: bool,
    /// A moment that 64 bits of nanoseconds cannot reach.
    distance: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    found: Vec<Found>,
    needs: Needs,
}

impl Evidence {
    fn add(&mut self, tape: &Tape<'_>, at: u32, row: RowId, declared: &Missing) {
        let class = match tape.get(at) {
            TapeElement::Null => return,
            TapeElement::True | TapeElement::False => Class::Truth,
            TapeElement::Number(index) if self.add_number(tape.get_string(index)) => Class::Number,
            TapeElement::Number(index) | TapeElement::String(index) => {
                self.add_string(cell::trim(tape.get_string(index)), declared)
            }
            _ => Class::Nested,
        };
        match self.found.iter_mut().find(|found| found.class == class) {
            Some(found) => found.count += 1,
            None => {
                let example = text(tape, at).unwrap_or_default().chars().take(40).collect();
                self.found.push(Found { class, count: 1, first: row, example });
            }
        }
    }

    fn add_number(&mut self, text: &str) -> bool {
        let digits = text.strip_prefix('-').unwrap_or(text);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let is_number = fast_float2::parse::<f64, _>(text).is_ok();
            self.needs.fraction |= is_number;
            return is_number;
        }
        if text.parse::<i64>().is_err() {
            self.needs.digits = self.needs.digits.max(digits.len());
        }
        true
    }

    fn add_string(&mut self, text: &str, declared: &Missing) -> Class {
        let is_code = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        if text.is_empty() || cell::is_marker(text) || declared.is_spelled(text) {
            Class::Marker
        } else if !is_code && self.add_number(text) {
            Class::Numeral
        } else if let Some((instant, written)) = moment(text) {
            self.needs.time |= written.time.is_some();
            self.needs.zone |= written.has_zone;
            self.needs.offset |= written.offset != 0;
            self.needs.nanoseconds |= !instant.suits_a_double();
            self.needs.distance |= instant.seconds.abs() >= i64::MAX / 1_000_000_000;
            Class::Date
        } else {
            Class::Word
        }
    }

    /// Takes in the evidence of later rows.
    fn merge(&mut self, later: Self) {
        for more in later.found {
            match self.found.iter_mut().find(|found| found.class == more.class) {
                Some(found) => found.count += more.count,
                None => self.found.push(more),
            }
        }
        let (needs, more) = (&mut self.needs, later.needs);
        needs.digits = needs.digits.max(more.digits);
        needs.fraction |= more.fraction;
        needs.time |= more.time;
        needs.zone |= more.zone;
        needs.offset |= more.offset;
        needs.nanoseconds |= more.nanoseconds;
        needs.distance |= more.distance;
    }

    pub fn has_offsets(&self) -> bool {
        self.needs.offset
    }

    /// The type that holds every value, or else a value that is unlike the others.
    pub fn data_type(&self) -> Result<DataType, &Found> {
        let of = |class| self.found.iter().find(|found| found.class == class);
        let count = |class| of(class).map_or(0, |found| found.count);
        if let Some(nested) = of(Class::Nested) {
            return Err(nested);
        }
        let (class, fellow) = match [Class::Number, Class::Truth].map(count) {
            [0, 0] if count(Class::Date) > count(Class::Word) + count(Class::Numeral) => {
                (Class::Date, Class::Date)
            }
            [0, 0] if self.found.is_empty() => return Ok(DataType::Null),
            [0, 0] => return Ok(DataType::Utf8),
            [numbers, truths] if truths > numbers => (Class::Truth, Class::Truth),
            _ => (Class::Number, Class::Numeral),
        };
        let is_odd = |found: &&Found| ![class, fellow, Class::Marker].contains(&found.class);
        if let Some(odd) = self.found.iter().find(is_odd) {
            return Err(odd);
        }
        let needs = self.needs;
        let zone = needs.zone.then(|| "UTC".into());
        Ok(match (class, needs.digits) {
            (Class::Truth, _) => DataType::Boolean,
            (Class::Date, _) if !needs.time => DataType::Date32,
            (Class::Date, _) if !needs.nanoseconds => {
                DataType::Timestamp(TimeUnit::Microsecond, zone)
            }
            (Class::Date, _) if !needs.distance => DataType::Timestamp(TimeUnit::Nanosecond, zone),
            (Class::Date, _) => DataType::Utf8,
            _ if needs.fraction => DataType::Float64,
            (_, 0) => DataType::Int64,
            (_, ..=38) => DataType::Decimal128(38, 0),
            (_, ..=76) => DataType::Decimal256(76, 0),
            _ => DataType::Float64,
        })
    }
}

/// The keys of some rows in order of arrival, and the evidence on each.
#[derive(Debug, Default)]
pub struct KeysFound {
    pub keys: Levels,
    pub columns: Vec<Evidence>,
    /// The row that comes next.
    pub next: RowId,
}

impl KeysFound {
    /// The position of a key, which is likely to be `expected`.
    fn column(&mut self, key: &str, expected: usize) -> usize {
        if expected < self.keys.len() && self.keys.name(expected as u32) == key {
            return expected;
        }
        let column = self.keys.intern(key) as usize;
        self.columns.resize_with(self.keys.len(), Evidence::default);
        column
    }

    /// Takes in the survey of later rows.
    pub fn merge(&mut self, later: Self) {
        for (expected, (key, evidence)) in later.keys.names().zip(later.columns).enumerate() {
            let column = self.column(key, expected);
            self.columns[column].merge(evidence);
        }
    }
}

/// Stands in for the decoder of whole rows, and only looks at them.
#[derive(Clone, Debug)]
pub struct Surveyor {
    pub survey: Arc<Mutex<KeysFound>>,
    pub declared: Missing,
}

impl DecoderFactory for Surveyor {
    fn make_default_decoder(
        &self,
        _: &DecoderContext,
        _: &FieldRef,
        _: bool,
    ) -> Result<Option<Box<dyn ArrayDecoder>>, ArrowError> {
        Ok(Some(Box::new(self.clone())))
    }
}

impl ArrayDecoder for Surveyor {
    fn decode(&mut self, tape: &Tape<'_>, rows: &[u32]) -> Result<ArrayRef, ArrowError> {
        let survey = &mut *lock(&self.survey);
        for &start in rows {
            let (mut at, mut expected) = (start + 1, 0);
            while let TapeElement::String(key) = tape.get(at) {
                let column = survey.column(tape.get_string(key), expected);
                survey.columns[column].add(tape, at + 1, survey.next, &self.declared);
                (at, expected) = (tape.next(at + 1, "a value")?, column + 1);
            }
            survey.next.row += 1;
        }
        Ok(Arc::new(NullArray::new(rows.len())))
    }
}
