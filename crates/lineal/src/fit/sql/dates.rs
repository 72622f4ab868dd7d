//! The parts of a date, and the steps of a calendar. All these numbers fit a 64-bit integer.

use super::Dialect;
use super::dialect::when;
use crate::design::DatePart;
use crate::source::calendar::{Calendar, Counting, Spelling};

fn quotient(value: &str, by: f64) -> String {
    format!("FLOOR({value} / {by}e0)")
}

/// Never negative, unlike `%`.
fn remainder(value: &str, by: f64) -> String {
    format!("({value} - {by}e0 * {})", quotient(value, by))
}

/// As [`DatePart::of`].
pub(super) fn part(dialect: Dialect, part: DatePart, seconds: &str) -> String {
    let days = quotient(seconds, 86_400.0);
    let [year, month] = dialect.year_and_month(&days);
    match part {
        DatePart::Year => year,
        DatePart::Quarter => dialect.double(&quotient(&format!("({month} + 2)"), 3.0)),
        DatePart::Month => month,
        DatePart::Weekday => format!("({} + 1)", remainder(&format!("({days} + 3)"), 7.0)),
        DatePart::Hour => remainder(&quotient(seconds, 3_600.0), 24.0),
    }
}

/// As [`Calendar::steps`].
pub(super) fn steps(dialect: Dialect, calendar: &Calendar, time: &str) -> String {
    let Calendar { spelling, counting, origin, size, .. } = calendar;
    let count = count(dialect, counting, &read(dialect, *spelling, time));
    let [first, size] = [(origin / size).round(), *size].map(|of| dialect.number(of));
    format!("({first} + {} / {size})", dialect.less(&count, *origin))
}

/// The days from 1970 to the start of a month. Years that begin in March end with their leap day.
fn first_day(year: &str, month: &str) -> String {
    let year = format!("({year} - CAST({month} < 3 AS INTEGER))");
    let month = remainder(&format!("({month} + 9)"), 12.0);
    let [fourth, hundredth, kept] = [4.0, 100.0, 400.0].map(|by| quotient(&year, by));
    let within = quotient(&format!("(153 * {month} + 2)"), 5.0);
    format!("(365e0 * {year} + {fourth} - {hundredth} + {kept} + {within} - 719468)")
}

fn read(dialect: Dialect, spelling: Spelling, time: &str) -> String {
    let is_code = |year: &str, period: &str, periods: f64| {
        format!(
            "{time} = FLOOR({time}) AND {year} BETWEEN 1800 AND 2200 \
             AND {period} BETWEEN 1 AND {periods}"
        )
    };
    match spelling {
        Spelling::Plain => time.to_owned(),
        Spelling::Daily(from) => {
            let days = dialect.round(&format!("{} / 86400e0", dialect.less(time, from)));
            dialect.less(&days, -(from / 86_400.0).floor())
        }
        Spelling::DayCode => {
            let (year, day) = (quotient(time, 1e4), remainder(time, 100.0));
            let month = remainder(&quotient(time, 100.0), 100.0);
            let [first, next] = [&month, &format!("({month} + 1)")].map(|of| first_day(&year, of));
            let is_day = format!("{day} BETWEEN 1 AND {next} - {first}");
            when(&is_code(&year, &month, 12.0), &when(&is_day, &format!("{first} + {day} - 1")))
        }
        Spelling::PeriodCode(base, periods) => {
            let (year, period) = (quotient(time, base), remainder(time, base));
            let months = format!("12e0 * {year} + 12e0 / {periods} * ({period} - 1)");
            when(&is_code(&year, &period, periods), &months)
        }
    }
}

fn count(dialect: Dialect, counting: &Counting, value: &str) -> String {
    match counting {
        Counting::AsSpelled => value.to_owned(),
        Counting::Months(shift) => {
            let [year, month] = dialect.year_and_month(&format!("{value} + {shift}"));
            format!("(12 * {year} + {month} - 1)")
        }
        Counting::Weeks(day) => dialect.round(&format!("{} / 7e0", dialect.less(value, *day))),
        Counting::Business(holidays, _) => {
            let since_monday = format!("({value} + 3)");
            let (weeks, within) = (quotient(&since_monday, 7.0), remainder(&since_monday, 7.0));
            let before = |(passed, day)| format!("WHEN {value} <= {day} THEN {passed} ");
            let passed = match String::from_iter(holidays.iter().enumerate().map(before)) {
                none if none.is_empty() => none,
                arms => format!(" - CASE {arms}ELSE {} END", holidays.len()),
            };
            when(&format!("{within} < 5"), &format!("5 * {weeks} + {within}{passed}"))
        }
    }
}
