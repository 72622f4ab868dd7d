//! What the dialects spell differently.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result};

/// The exponential of a greater number overflows, and that of a lesser one is zero.
pub(super) const EXP_RANGE: [&str; 2] = ["-745e0", "709.78e0"];

/// The kinds of SQL that a model can be written in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Dialect {
    /// DuckDB
    #[default]
    Duckdb,
    /// PostgreSQL
    Postgres,
    /// Spark SQL
    Spark,
    /// SQLite
    Sqlite,
}

use Dialect::*;

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Duckdb => "DuckDB",
            Postgres => "PostgreSQL",
            Spark => "Spark",
            Sqlite => "SQLite",
        })
    }
}

/// Items in brackets, with an operator between them. Parsers limit the depth of an expression, to
/// which each operator of a flat list adds one, so a long list is bracketed in runs.
pub(super) fn chain(items: &[String], operator: &str) -> String {
    const RUN: usize = 40;
    match items {
        [only] => only.clone(),
        _ if items.len() <= RUN => format!("({})", items.join(operator)),
        _ => chain(&Vec::from_iter(items.chunks(RUN).map(|run| chain(run, operator))), operator),
    }
}

/// A value that is NULL unless a condition holds.
pub(super) fn when(condition: &str, value: &str) -> String {
    format!("CASE WHEN {condition} THEN {value} END")
}

impl Dialect {
    pub(super) fn cannot(self, what: &str) -> Error {
        Error::model(format!("{self}'s SQL cannot express {what}"))
    }

    /// Without an exponent a literal would be a decimal, whose arithmetic differs.
    pub(super) fn number(self, value: f64) -> String {
        let (digits, sign) = (format!("{value:?}"), if value < 0.0 { "-" } else { "" });
        match self {
            _ if value.is_nan() => self.double("NULL"),
            Sqlite if value.is_infinite() => format!("{sign}9e999"),
            _ if value.is_infinite() => self.double(&format!("'{sign}Infinity'")),
            _ if digits.contains('e') => digits,
            _ => format!("{}e0", digits.trim_end_matches(".0")),
        }
    }

    pub(super) fn infinity(self) -> String {
        self.number(f64::INFINITY)
    }

    /// `value - origin`.
    pub(super) fn less(self, value: &str, origin: f64) -> String {
        match origin {
            0.0 => value.to_owned(),
            ..0.0 => format!("({value} + {})", self.number(-origin)),
            _ => format!("({value} - {})", self.number(origin)),
        }
    }

    pub(super) fn text(self, text: &str) -> String {
        let mut quoted = String::from("'");
        for letter in text.chars() {
            match (self, letter) {
                (Spark, '\'' | '\\') => quoted.extend(['\\', letter]),
                // Spark would put a setting's value in place of `${name}`.
                (Spark, '{') => quoted += r"\u007B",
                (_, '\'') => quoted += "''",
                _ if letter.is_control() => quoted += &format!("' || {} || '", self.letter(letter)),
                _ => quoted.push(letter),
            }
        }
        if text.contains(char::is_control) { format!("({quoted}')") } else { quoted + "'" }
    }

    fn letter(self, letter: char) -> String {
        format!("{}({})", if self == Sqlite { "CHAR" } else { "CHR" }, u32::from(letter))
    }

    pub(super) fn identifier(self, name: &str) -> Result<String> {
        if name.contains('\0') || (self == Spark && name.contains("${")) {
            let error = self.cannot(&format!("the name `{name}`")).in_column(name);
            return Err(error.help("rename the column, and fit again"));
        }
        Ok(match self {
            Duckdb | Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            // In double quotes, SQLite takes the name of a column that is not there for text.
            Spark | Sqlite => format!("`{}`", name.replace('`', "``")),
        })
    }

    fn double_type(self) -> &'static str {
        match self {
            Duckdb | Spark => "DOUBLE",
            Postgres => "DOUBLE PRECISION",
            Sqlite => "REAL",
        }
    }

    pub(super) fn double(self, value: &str) -> String {
        format!("CAST({value} AS {})", self.double_type())
    }

    /// Where the dialect allows, a value that has no such form is NULL, and no error.
    fn cast(self, column: &str, to: &str) -> String {
        let attempt = if matches!(self, Duckdb | Spark) { "TRY_" } else { "" };
        format!("{attempt}CAST({column} AS {to})")
    }

    pub(super) fn read_number(self, column: &str) -> String {
        self.cast(column, self.double_type())
    }

    /// Text as [`Dictionary::canonical`](crate::source::Dictionary::canonical) spaces it.
    pub(super) fn read_text(self, column: &str) -> String {
        let (trim, kind, spaces) = match self {
            Duckdb => ("TRIM", "TEXT", r"E' \t\n\r'"),
            Postgres => ("BTRIM", "TEXT", r"E' \t\n\r'"),
            Spark => ("BTRIM", "STRING", r"' \t\n\r'"),
            Sqlite => ("TRIM", "TEXT", "CHAR(32, 9, 10, 13)"),
        };
        format!(
            "{trim}(REPLACE(CAST({column} AS {kind}), {}, ' '), {spaces})",
            self.letter('\u{A0}')
        )
    }

    /// Days since 1970. A month in text, such as `2000-01`, counts from its first.
    pub(super) fn read_days(self, column: &str) -> String {
        let date = self.cast(column, "DATE");
        match self {
            Duckdb => {
                let month = self.cast(&format!("{column} || '-01'"), "DATE");
                self.double(&format!("COALESCE({date}, {month}) - DATE '1970-01-01'"))
            }
            Postgres => self.double(&format!("{date} - DATE '1970-01-01'")),
            Spark => self.double(&format!("UNIX_DATE({date})")),
            Sqlite => format!("(JULIANDAY(SUBSTR({column} || '-01', 1, 10)) - 2440587.5)"),
        }
    }

    /// Seconds since 1970, whatever the session's time zone.
    pub(super) fn read_seconds(self, column: &str, has_zone: bool) -> String {
        let cast = |to| self.cast(column, to);
        match self {
            Duckdb | Postgres => {
                let time = cast(if has_zone { "TIMESTAMPTZ" } else { "TIMESTAMP" });
                self.double(&format!("EXTRACT(EPOCH FROM {time})"))
            }
            Spark if has_zone => format!("(UNIX_MICROS({}) / 1e6)", cast("TIMESTAMP")),
            Spark => format!(
                "(TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01', {}) / 1e6)",
                cast("TIMESTAMP_NTZ")
            ),
            // Its own functions stop at milliseconds, so the fraction is read apart.
            Sqlite => {
                let rest = format!("SUBSTR({column}, 20)");
                let whole = format!("SUBSTR({column}, 1, 19) || LTRIM({rest}, '.0123456789')");
                format!("(STRFTIME('%s', {whole}) + CAST('0' || {rest} AS REAL))")
            }
        }
    }

    /// The same on the clocks of a named zone, if the dialect knows zones.
    pub(super) fn read_clock(self, column: &str, zone: &str) -> Option<String> {
        let zone = self.text(zone);
        Some(match self {
            Duckdb | Postgres => {
                let time = self.cast(column, "TIMESTAMPTZ");
                self.read_seconds(&format!("{time} AT TIME ZONE {zone}"), false)
            }
            Spark => self.read_seconds(&format!("FROM_UTC_TIMESTAMP({column}, {zone})"), true),
            Sqlite => return None,
        })
    }

    /// The year, and the month from 1, of a whole number of days since 1970.
    pub(super) fn year_and_month(self, days: &str) -> [String; 2] {
        [("YEAR", "%Y"), ("MONTH", "%m")].map(|(part, code)| {
            self.double(&match self {
                Sqlite => format!("STRFTIME('{code}', {days} + 2440587.5)"),
                _ => format!("EXTRACT({part} FROM DATE '1970-01-01' + CAST({days} AS INTEGER))"),
            })
        })
    }

    /// SQLite has no NaN. The others take it for the greatest number, and equal to itself.
    pub(super) fn unless_nan(self, value: &str) -> String {
        match self {
            Sqlite => value.to_owned(),
            _ => format!("NULLIF({value}, {})", self.double("'NaN'")),
        }
    }

    pub(super) fn is_finite(self, value: &str) -> String {
        format!("ABS({value}) < {}", self.infinity())
    }

    /// Spark's own gives a 64-bit integer, which not every double fits.
    pub(super) fn floor(self, value: &str) -> String {
        match self {
            Spark => format!("IF(ABS({value}) < 9e15, CAST(FLOOR({value}) AS DOUBLE), {value})"),
            _ => format!("FLOOR({value})"),
        }
    }

    /// Halves go away from zero.
    pub(super) fn round(self, value: &str) -> String {
        match self {
            Postgres => self.double(&format!("ROUND(CAST({value} AS NUMERIC))")),
            _ => format!("ROUND({value})"),
        }
    }

    /// Rounds to single precision.
    pub(super) fn single(self, value: &str) -> String {
        match self {
            // Veltkamp's splitting, at 2²⁹ + 1.
            Sqlite => format!("({value} * 536870913e0 - ({value} * 536870913e0 - {value}))"),
            _ => self.double(&self.cast(value, "REAL")),
        }
    }

    /// An overflow gives infinity if that is to be kept, and otherwise NULL.
    pub(super) fn exp(self, value: &str, keeps_infinity: bool) -> String {
        let [least, most] = EXP_RANGE;
        match self {
            Postgres => format!(
                "CASE WHEN {value} < {least} THEN 0e0 WHEN {value} > {most} THEN {} ELSE EXP({}) END",
                self.number(if keeps_infinity { f64::INFINITY } else { f64::NAN }),
                self.double(value)
            ),
            _ if keeps_infinity => format!("EXP({value})"),
            _ => format!("NULLIF(EXP({value}), {})", self.infinity()),
        }
    }

    /// Of two or more values, and NULL if any is.
    pub(super) fn greatest(self, values: &[String]) -> String {
        let are_known = Vec::from_iter(values.iter().map(|value| format!("{value} IS NOT NULL")));
        match self {
            Sqlite => format!("MAX({})", values.join(", ")),
            _ => when(&chain(&are_known, " AND "), &format!("GREATEST({})", values.join(", "))),
        }
    }
}
