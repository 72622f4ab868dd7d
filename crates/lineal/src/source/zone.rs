//! Times as the clocks of a zone show them.

use arrow_array::timezone::Tz;
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};

/// Moves seconds since 1970 from UTC to a zone such as `Europe/Oslo` or `+05:30`. `None` if there is no such zone.
pub(crate) fn to_clock(zone: &str, times: &mut [f64]) -> Option<()> {
    let zone: Tz = zone.parse().ok()?;
    for time in times {
        if let Some(moment) = DateTime::from_timestamp(time.floor() as i64, 0) {
            *time += f64::from(
                zone.offset_from_utc_datetime(&moment.naive_utc()).fix().local_minus_utc(),
            );
        }
    }
    Some(())
}

/// The label of a time in UTC as the clocks of a zone show it, with their offset.
pub(crate) fn on_clock(zone: &str, label: &str) -> Option<String> {
    let (zone, time): (Tz, NaiveDateTime) = (zone.parse().ok()?, label.parse().ok()?);
    let offset = zone.offset_from_utc_datetime(&time).fix();
    Some(format!("{:?}{offset}", time.checked_add_offset(offset)?))
}

/// The way back. A time that the clocks show twice is the first, and one that they skip is an hour later.
pub(crate) fn from_clock(zone: &str, clock: f64) -> Option<f64> {
    let zone: Tz = zone.parse().ok()?;
    let offset = |before: f64| {
        let shown = DateTime::from_timestamp((clock - before).floor() as i64, 0)?.naive_utc();
        zone.offset_from_local_datetime(&shown).earliest()
    };
    Some(clock - f64::from(offset(0.0).or_else(|| offset(3_600.0))?.fix().local_minus_utc()))
}
