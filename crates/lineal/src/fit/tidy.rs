//! Results that are one long table, by column.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::source::{Kind, Levels};

/// Named columns of one length.
#[derive(Clone, Debug, Default)]
pub struct Tidy {
    /// In order.
    pub columns: Vec<(String, Values)>,
}

/// One column of a [`Tidy`] table.
#[derive(Clone, Debug)]
pub enum Values {
    /// Positions among some names, and the kind of column that had them.
    Labels(Vec<u32>, Arc<Levels>, Kind),
    /// Times, as the numbers that a column of this kind has.
    Times(Vec<f64>, Kind),
    /// NaN where there is none.
    Numbers(Vec<f64>),
}

impl Tidy {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, values)| match values {
            Values::Labels(codes, ..) => codes.len(),
            Values::Times(values, _) | Values::Numbers(values) => values.len(),
        })
    }
}

/// A value of a column of times. JSON has a number, or a date as text.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time {
    /// As a number.
    pub value: f64,
    /// What that counts.
    pub kind: Kind,
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind.label(self.value))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.kind {
            Kind::Date | Kind::DateTime => serializer.collect_str(self),
            _ if self.value == self.value as i64 as f64 => {
                serializer.serialize_i64(self.value as i64)
            }
            _ => serializer.serialize_f64(self.value),
        }
    }
}
