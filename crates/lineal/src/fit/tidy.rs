//! Results that are one long table, by column.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::source::{Field, Kind, Levels, Notation};

/// Named columns of one length.
#[derive(Clone, Debug, Default)]
pub struct Tidy {
    /// In order.
    pub columns: Vec<(String, Values)>,
    /// How the data writes some columns, by name: keys need their zone or precision to join back.
    pub notations: Vec<(String, Notation)>,
}

/// One column of a [`Tidy`] table.
#[derive(Clone, Debug)]
pub enum Values {
    /// Positions among some names, and the kind of column that had them.
    Labels(Vec<u32>, Arc<Levels>, Kind),
    /// Times, as the numbers that their column has.
    Times(Vec<f64>, TimeScale),
    /// Whole numbers.
    Counts(Vec<u64>),
    /// NaN where there is none.
    Numbers(Vec<f64>),
}

impl Tidy {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, values)| match values {
            Values::Labels(codes, ..) => codes.len(),
            Values::Counts(counts) => counts.len(),
            Values::Times(values, _) | Values::Numbers(values) => values.len(),
        })
    }
}

/// What the numbers of a column of times count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeScale {
    /// Days, seconds, or the column's own units.
    pub kind: Kind,
    /// Whether the column has a zone, so that they are moments in UTC.
    pub is_utc: bool,
}

impl TimeScale {
    pub(super) fn of(field: &Field) -> Self {
        Self {
            kind: field.kind,
            is_utc: field.kind == Kind::DateTime && field.notation.has_zone == Some(true),
        }
    }
}

/// A value of a column of times. JSON has a number, or a date as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time {
    /// As a number.
    pub value: f64,
    /// What that counts.
    pub scale: TimeScale,
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            self.scale.kind.label(self.value),
            if self.scale.is_utc { "Z" } else { "" }
        )
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.scale.kind {
            Kind::Date | Kind::DateTime => serializer.collect_str(self),
            _ if self.value == self.value as i64 as f64 => {
                serializer.serialize_i64(self.value as i64)
            }
            _ => serializer.serialize_f64(self.value),
        }
    }
}
