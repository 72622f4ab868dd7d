//! One cell as a field of CSV that the rules for text read as what it is.

use std::io::{self, Write};

use calamine::{CellErrorType, Data, ExcelDateTime};
use jiff::civil::{DateTime, Time, date};
use jiff::{SignedDuration, Span, SpanRelativeTo};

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
                Some(duration) => write_clock(duration, csv),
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
        let duration = SignedDuration::from_millis((days * 86_400_000.0).round() as i64);
        if serial.is_duration() || days.abs() < 1.0 {
            return write_clock(duration, csv);
        }
        let epoch = match days {
            _ if self.is_1904 => date(1904, 1, 1),
            // Excel counts a 29 February in 1900.
            1.0..60.0 => date(1899, 12, 31),
            _ => date(1899, 12, 30),
        };
        match DateTime::from(epoch).checked_add(duration) {
            Ok(moment) if moment.time() == Time::midnight() => write!(csv, "{}", moment.date()),
            Ok(moment) => write!(csv, "{moment}"),
            Err(_) => self.write_number(days, csv),
        }
    }
}

/// OpenDocument's `PT08H30M00S`.
fn iso_duration(text: &str) -> Option<SignedDuration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

fn write_clock(duration: SignedDuration, csv: &mut Vec<u8>) -> io::Result<()> {
    let sign = if duration.is_negative() { "-" } else { "" };
    let (seconds, nanos) = (duration.unsigned_abs().as_secs(), duration.subsec_nanos().abs());
    let decimals = format!(".{nanos:09}");
    let decimals = decimals.trim_end_matches('0').trim_end_matches('.');
    write!(
        csv,
        "{sign}{:02}:{:02}:{:02}{decimals}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}
