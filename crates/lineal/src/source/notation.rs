//! How a column's values were written. A model keeps this, so that it reads new rows alike.

use serde::{Deserialize, Serialize};

use super::dates::DateOrder;

/// The conventions by which one column was read. Whatever never arose is left unset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notation {
    /// What its numbers count.
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Unit,
    /// What the user says that a bare number means beside per cent.
    #[serde(skip_serializing_if = "is_default")]
    pub percent: Option<Percent>,
    /// The decimal mark.
    #[serde(skip_serializing_if = "is_default")]
    pub decimal: Option<char>,
    /// The order of the numbers in dates such as `01/02/2024`.
    #[serde(skip_serializing_if = "is_default")]
    pub dates: Option<DateOrder>,
    /// The first of the hundred years that two digits stand for.
    #[serde(skip_serializing_if = "is_default")]
    pub century: Option<i32>,
    /// For dates with times, whether they name their zone.
    #[serde(skip_serializing_if = "is_default")]
    pub has_zone: Option<bool>,
    /// That zone, if the format gives the whole column one.
    #[serde(skip_serializing_if = "is_default")]
    pub zone: Option<String>,
    /// Whether its times had offsets that are not kept, so that its own clocks are unknown.
    #[serde(skip)]
    pub is_zone_lost: bool,
    /// The values that mark a gap, besides those that always do.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: Vec<String>,
    /// Whether its numbers are codes, so that `1.1` and `1.10` are two labels.
    #[serde(skip_serializing_if = "is_default")]
    pub is_codes: bool,
    /// Whether its numbers have single precision, and so are compared in it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_single: bool,
}

/// What the numbers of a column count.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// They are bare numbers.
    #[default]
    Bare,
    /// They are written with `%`, and `5%` is 5.
    Percent,
    /// A sheet shows them as per cent, and what it shows as `5%` is 0.05.
    Fraction,
    /// They are written with this currency sign.
    Currency(String),
    /// They are times of day, in seconds.
    Clock,
    /// A model file of format 1 does not say.
    Unknown,
}

/// What a number without a sign means, where the model or the new rows have per cent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Percent {
    /// 5 means 5%
    Points,
    /// 0.05 means 5%
    Fraction,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
