//! A Stata variable as an Arrow column.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, TimeUnit};
use chrono::NaiveDate;
use dta::stata::dta::value::Value;
use dta::stata::dta::variable::Variable;
use dta::stata::dta::variable_type::VariableType;
use dta::stata::temporal::{TemporalKind, conversion};
use lineal::message::option::{NA, TEXT};
use lineal::source::{Dictionary, Levels, Missing};
use lineal::{Error, Result};

use crate::columnar::keyed;

pub struct Column {
    pub variable: Variable,
    /// The value labels that rows have, by their code.
    labels: BTreeMap<i32, String>,
    /// The labelled codes that the user has declared missing.
    gaps: Vec<f64>,
    has_bare_numbers: bool,
}

/// A number, unless it is one of Stata's 27 missing values.
pub fn number(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Byte(byte) => byte.present().map(f64::from),
        Value::Int(int) => int.present().map(f64::from),
        Value::Long(long) => long.present().map(f64::from),
        Value::Float(float) => float.present().map(f64::from),
        Value::Double(double) => double.present(),
        Value::String(_) | Value::LongStringRef(_) => None,
    }
}

fn whole(number: f64) -> Option<i32> {
    Some(number as i32).filter(|&whole| f64::from(whole) == number)
}

impl Column {
    pub fn new(variable: Variable) -> Self {
        Self { variable, labels: BTreeMap::new(), gaps: Vec::new(), has_bare_numbers: false }
    }

    /// Takes note of a value in a column that has these value labels.
    pub fn meet(&mut self, number: f64, labels: &BTreeMap<i32, &str>, declared: &Missing) {
        let is_declared = declared.numbers().contains(&number);
        match whole(number).and_then(|code| labels.get_key_value(&code)) {
            Some((_, label)) if is_declared || declared.is_spelled(label.trim()) => {
                self.gaps.extend((!self.gaps.contains(&number)).then_some(number));
            }
            Some((&code, &label)) => {
                _ = self.labels.entry(code).or_insert_with(|| label.to_owned())
            }
            None => self.has_bare_numbers |= !is_declared,
        }
    }

    /// Adds its code to a label that an earlier code has too.
    pub fn tell_labels_apart(&mut self) {
        let mut taken = Levels::default();
        for (code, label) in &mut self.labels {
            if taken.find(&Dictionary::canonical(label)).is_some() {
                *label = format!("{label} ({code})");
            }
            taken.intern(&Dictionary::canonical(label));
        }
    }

    /// Refuses a column in which only some values have labels: they may be gaps or categories.
    pub fn check(&self, text_columns: &[String]) -> Result<()> {
        let name = self.variable.name();
        let is_open = self.has_bare_numbers && !text_columns.iter().any(|column| column == name);
        let Some((code, label)) = self.labels.last_key_value().filter(|_| is_open) else {
            return Ok(());
        };
        let (na, text) = (NA.is(code), TEXT.is(name));
        let help = format!(
            "if that marks a gap, pass {na}; to read the column as categories, pass {text}"
        );
        let problem = format!("`{name}` holds numbers, but its {code} is labelled {label:?}");
        Err(Error::data(problem).help(help).in_column(name))
    }

    /// The kind of date that its format shows. Years stay numbers, as do times with leap seconds.
    fn period(&self) -> Option<TemporalKind> {
        TemporalKind::from_format(self.variable.format())
            .filter(|kind| !matches!(kind, TemporalKind::Year | TemporalKind::DateTimeLeap))
    }

    pub fn data_type(&self) -> DataType {
        match (self.variable.variable_type(), self.period()) {
            (VariableType::FixedString(_) | VariableType::LongString, _) => DataType::Utf8,
            _ if !self.labels.is_empty() && self.has_bare_numbers => DataType::Utf8,
            _ if !self.labels.is_empty() => keyed(DataType::Utf8),
            (_, Some(TemporalKind::DateTime)) => DataType::Timestamp(TimeUnit::Millisecond, None),
            (_, Some(_)) => DataType::Date32,
            (VariableType::Byte, _) => DataType::Int8,
            (VariableType::Int, _) => DataType::Int16,
            (VariableType::Long, _) => DataType::Int32,
            (VariableType::Float, _) => DataType::Float32,
            (VariableType::Double, _) => DataType::Float64,
        }
    }

    /// The array that some of its numbers stand for.
    pub fn array(&self, numbers: Vec<Option<f64>>) -> Result<ArrayRef, ArrowError> {
        let numbers = numbers.into_iter().map(|of| of.filter(|of| !self.gaps.contains(of)));
        match (self.data_type(), self.period()) {
            (DataType::Dictionary(..), _) => {
                let codes: Vec<i32> = self.labels.keys().copied().collect();
                let keys = numbers.map(|of| Some(codes.binary_search(&whole(of?)?).ok()? as i32));
                let labels = Arc::new(StringArray::from_iter_values(self.labels.values()));
                Ok(Arc::new(DictionaryArray::try_new(keys.collect::<Int32Array>(), labels)?))
            }
            (DataType::Utf8, _) => {
                let label = |number: f64| {
                    let label = whole(number).and_then(|code| self.labels.get(&code).cloned());
                    label.unwrap_or_else(|| number.to_string())
                };
                Ok(Arc::new(numbers.map(|of| of.map(label)).collect::<StringArray>()))
            }
            (instants @ DataType::Timestamp(..), _) => {
                let millis = numbers.map(|of| conversion::tc_millis_to_unix_millis(of?));
                cast(&millis.collect::<Int64Array>(), &instants)
            }
            (days, Some(period)) => cast(
                &numbers.map(|of| first_day(period, of?.floor() as i32)).collect::<Int32Array>(),
                &days,
            ),
            (other, None) => cast(&numbers.collect::<Float64Array>(), &other),
        }
    }
}

/// The day on which a period since 1960 starts, counted from 1970.
fn first_day(period: TemporalKind, count: i32) -> Option<i32> {
    let months = match period {
        TemporalKind::Month => 1,
        TemporalKind::Quarter => 3,
        TemporalKind::HalfYear => 6,
        TemporalKind::Week => {
            let (year, week) = conversion::tw_weeks_to_year_week(count);
            return Some(NaiveDate::from_yo_opt(year, 7 * u32::from(week) - 6)?.to_epoch_days());
        }
        _ => return conversion::td_days_to_unix_days(count),
    };
    let (year, month) = conversion::tm_months_to_year_month(count.checked_mul(months)?);
    Some(NaiveDate::from_ymd_opt(year, month.into(), 1)?.to_epoch_days())
}
