//! One cell as a field of CSV that the rules for text read as what it is.

use std::io::{self, Write};

use calamine::{CellErrorType, Data, ExcelDateTime};
use chrono::{DateTime, Datelike};
use lineal::source::dates::{Instant, time_label};

/// What a sheet's cells are spelled by.
#[derive(Clone, Copy)]
pub struct Spelling {
    /// Whether the text is to be read with decimal commas. Real numbers then need them too.
    pub has_comma: bool,
    /// Whether the workbook counts its days from 1904.
    pub is_1904: bool,
}

impl Spelling {
    pub fn write(self, value: &Data, csv: &mut Vec<u8>) -> io::Result<()> {
        use CellErrorType::{Div0, Name, Null, Num, Ref, Value};
        match value {
            Data::String(text) if text.trim() == "NA" || text.parse::<CellErrorType>().is_ok() => {
                write!(csv, "{text}")
            }
            // Quotes keep codes such as 1.1 and 1.10 apart.
            Data::String(text) => write!(csv, "\"{}\"", text.replace('"', "\"\"")),
            Data::Float(number) => self.write_number(*number, csv),
            Data::DateTime(serial) => self.write_serial(serial, csv),
            Data::DurationIso(text) => match iso_duration(text) {
                Some(duration) => write!(csv, "{}", clock(duration)),
                None => self.write(&Data::String(text.clone()), csv),
            },
            Data::DateTimeIso(text) if text.contains([',', '"', '\n', '\r']) => {
                self.write(&Data::String(text.clone()), csv)
            }
            Data::Error(error) if !matches!(error, Div0 | Name | Null | Num | Ref | Value) => {
                write!(csv, "#N/A")
            }
            other => write!(csv, "{other}"),
        }
    }

    fn write_number(self, number: f64, csv: &mut Vec<u8>) -> io::Result<()> {
        let digits = number.to_string();
        match digits.split_once('.') {
            Some((whole, decimals)) if self.has_comma => write!(csv, "\"{whole},{decimals}\""),
            // A fourth decimal keeps 1.234 from being mistaken for thousands.
            Some((_, decimals)) if decimals.len() == 3 => write!(csv, "{digits}0"),
            _ => write!(csv, "{digits}"),
        }
    }

    /// A number of days: a duration, a time of day if there is less than one, and else a date.
    fn write_serial(self, serial: &ExcelDateTime, csv: &mut Vec<u8>) -> io::Result<()> {
        let days = serial.as_f64();
        let time = Instant::from_ticks((days * 86_400_000.0).round() as i64, 1000);
        if serial.is_duration() || days.abs() < 1.0 {
            return write!(csv, "{}", clock(time));
        }
        let days_to_1970 = match days {
            _ if self.is_1904 => 24_107,
            // Excel counts a 29 February in 1900.
            1.0..60.0 => 25_568,
            _ => 25_569,
        };
        let date = DateTime::from_timestamp(time.seconds - days_to_1970 * 86_400, 0);
        let Some(date) = date.filter(|date| date.year().abs() <= 9999) else {
            return self.write_number(days, csv);
        };
        let width = if date.year() < 0 { 7 } else { 4 };
        write!(csv, "{:0width$}-{:02}-{:02}", date.year(), date.month(), date.day())?;
        let time = Instant { seconds: time.seconds.rem_euclid(86_400), ..time };
        if time == Instant::default() { Ok(()) } else { write!(csv, "T{}", clock(time)) }
    }
}

/// OpenDocument's `PT08H30M00S`. Years and months have no fixed length, so they must be zero.
fn iso_duration(text: &str) -> Option<Instant> {
    let text = text.to_ascii_uppercase();
    let (sign @ ("" | "+" | "-"), rest) = text.split_once('P')? else { return None };
    let (date, time) = rest.split_once('T').unwrap_or((rest, ""));
    let nanos = nanoseconds(date, &[('Y', 0), ('M', 0), ('W', 604_800), ('D', 86_400)])?
        + nanoseconds(time, &[('H', 3600), ('M', 60), ('S', 1)])?;
    let nanos = if sign == "-" { -nanos } else { nanos };
    let seconds = nanos.div_euclid(1_000_000_000).try_into().ok()?;
    let duration = Instant { seconds, nanos: nanos.rem_euclid(1_000_000_000) as u32 };
    (!rest.is_empty() && !rest.ends_with('T')).then_some(duration)
}

/// The sum of counts such as `8H30.5M`, given each unit's letter and seconds, in order.
fn nanoseconds(mut text: &str, units: &[(char, i128)]) -> Option<i128> {
    let mut sum = 0;
    for &(letter, seconds) in units {
        let Some((count, rest)) = text.split_once(letter) else { continue };
        let (whole, decimals) = count.split_once(['.', ',']).unwrap_or((count, "0"));
        let decimals =
            format!("{decimals:0<9}").parse::<u32>().ok().filter(|_| decimals.len() <= 9)?;
        let count = i128::from(whole.parse::<u64>().ok()?) * 1_000_000_000 + i128::from(decimals);
        (sum, text) = (sum + (seconds > 0 || count == 0).then_some(count * seconds)?, rest);
    }
    text.is_empty().then_some(sum)
}

/// A duration with its seconds always written, as in `36:00:00`.
fn clock(duration: Instant) -> String {
    let label = time_label(duration);
    if label.len() == "hh:mm".len() { label + ":00" } else { label }
}
