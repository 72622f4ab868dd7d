//! The steps in which a column of times moves.

use std::collections::BTreeSet;

use chrono::{Datelike, Days, Months, NaiveDate};
use serde::{Deserialize, Serialize};

use super::{Form, Kind};
use crate::base::words;

const DAY: f64 = 86_400.0;
/// Times are on no regular grid if the usual gap between them is more steps than this.
const MOST_USUAL_STEPS: f64 = 4.0;
/// How far a time may lie from its place, in steps, as years with rounded fractions do.
const SLACK: f64 = 0.1;

/// A longer run of weekdays that no row has is a hole in the data, and no holiday.
const MOST_HOLIDAYS: usize = 10;

/// Gives each time a place, which rises by one at each step. Model files hold it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Calendar {
    pub spelling: Spelling,
    pub counting: Counting,
    /// One of the times, and the step, in what is counted.
    pub origin: f64,
    pub size: f64,
    /// The step in words.
    pub step: String,
    /// Whether it counts the times of a column with a zone as its clocks show them.
    is_on_clock: bool,
}

/// How a value gives a number of days, of months, or of the column's own units.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Spelling {
    Plain,
    /// Seconds, about whole days from this moment.
    Daily(f64),
    /// 20240131.
    DayCode,
    /// 202401, or 20241 for a quarter: what the year is multiplied by, and its periods.
    PeriodCode(f64, f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Counting {
    AsSpelled,
    /// The month of the day that comes so many days later.
    Months(u64),
    /// The nearest week of this day's weekday.
    Weeks(f64),
    /// Weekdays, less these holidays, which are known between these days.
    Business(Vec<i32>, [i32; 2]),
}

/// Where some times lie, in whole steps from the first.
#[derive(Debug, PartialEq)]
pub(crate) struct TimeGrid {
    pub places: Vec<u64>,
    /// The step in words. `None` if the times lie on no regular grid, and are only ranked.
    pub step: Option<String>,
}

impl TimeGrid {
    /// For times that rise.
    pub fn new(times: &[f64], kind: Kind) -> Self {
        let Some(calendar) = Inference { times, is_regular: true }.of(kind) else {
            return Self { places: (0..times.len() as u64).collect(), step: None };
        };
        let later = times.array_windows().scan(0, |place, &[before, time]| {
            *place += (calendar.steps(time) - calendar.steps(before)).round() as u64;
            Some(*place)
        });
        Self { places: [0].into_iter().chain(later).collect(), step: Some(calendar.step) }
    }
}

fn date(day: f64) -> Option<NaiveDate> {
    NaiveDate::from_epoch_days(day as i32).filter(|_| day.is_finite())
}

/// How many weekdays lie between a Monday in 1969 and this one. NaN at a weekend.
fn weekdays(day: f64) -> f64 {
    let (weeks, within) = ((day + 3.0).div_euclid(7.0), (day + 3.0).rem_euclid(7.0));
    if within < 5.0 { 5.0 * weeks + within } else { f64::NAN }
}

impl Spelling {
    /// NaN for a value that is not spelled so.
    fn read(self, time: f64) -> f64 {
        let split = |code: f64, by: f64| ((code / by).floor(), code % by);
        let is_year = |year: f64| (1800.0..=2200.0).contains(&year) && time.fract() == 0.0;
        let value = match self {
            Self::Plain => Some(time),
            // A change of the clocks moves one time of day by an hour.
            Self::Daily(from) => Some((from / DAY).floor() + ((time - from) / DAY).round()),
            Self::DayCode => {
                let (year, (month, day)) = (split(time, 1e4).0, split(time % 1e4, 100.0));
                let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32);
                date.filter(|_| is_year(year)).map(|date| date.to_epoch_days().into())
            }
            Self::PeriodCode(base, periods) => {
                let (year, period) = split(time, base);
                let is_valid = is_year(year) && (1.0..=periods).contains(&period);
                is_valid.then_some(12.0 * year + 12.0 / periods * (period - 1.0))
            }
        };
        value.unwrap_or(f64::NAN)
    }

    /// The way back, at the same time of day as `like`.
    fn write(self, value: f64, like: f64) -> Option<f64> {
        Some(match self {
            Self::Plain => value,
            Self::Daily(_) => like + (value - self.read(like)) * DAY,
            Self::DayCode => {
                let date = date(value)?;
                f64::from(date.year()) * 1e4 + f64::from(date.month() * 100 + date.day())
            }
            Self::PeriodCode(base, periods) => {
                (value / 12.0).floor() * base + value % 12.0 * periods / 12.0 + 1.0
            }
        })
    }
}

impl Counting {
    fn count(&self, value: f64) -> f64 {
        match self {
            Self::AsSpelled => value,
            Self::Months(shift) => {
                let later = date(value).and_then(|date| date.checked_add_days(Days::new(*shift)));
                later.map_or(f64::NAN, |date| f64::from(date.year() * 12 + date.month0() as i32))
            }
            Self::Weeks(day) => ((value - day) / 7.0).round(),
            Self::Business(holidays, _) => {
                weekdays(value) - holidays.partition_point(|&day| f64::from(day) < value) as f64
            }
        }
    }
}

impl Calendar {
    /// For times that rise. Whole numbers that are too sparse for any other step take their
    /// greatest common divisor.
    pub fn new(times: &[f64], kind: Kind) -> Option<Self> {
        [true, false].into_iter().find_map(|is_regular| Inference { times, is_regular }.of(kind))
    }

    /// A time's place, whole or not. The places of 1, 2, 3 are those numbers, and January's is a multiple of 12.
    pub fn steps(&self, time: f64) -> f64 {
        let count = self.counting.count(self.spelling.read(time));
        (self.origin / self.size).round() + (count - self.origin) / self.size
    }

    /// `None` for a time that lies between two places.
    pub fn place(&self, time: f64) -> Option<i64> {
        let steps = self.steps(time);
        ((steps - steps.round()).abs() < SLACK && steps.abs() < 1e18)
            .then_some(steps.round() as i64)
    }

    /// The time that comes so many steps after another. No holiday is foreseen.
    pub fn after(&self, time: f64, steps: u32) -> Option<f64> {
        let (value, reach) = (self.spelling.read(time), f64::from(steps) * self.size);
        let later = match self.counting {
            // A fraction of a year is not exact, and its error would show.
            Counting::AsSpelled if reach.fract() != 0.0 && value.abs() < 1e4 => {
                ((value + reach) * 1e9).round() / 1e9
            }
            Counting::AsSpelled => value + reach,
            Counting::Weeks(day) => day + 7.0 * (self.counting.count(value) + reach),
            Counting::Business(..) => {
                let count = weekdays(value) + reach;
                7.0 * count.div_euclid(5.0) + count.rem_euclid(5.0) - 3.0
            }
            Counting::Months(_) => {
                // The last day of a month is followed by last days.
                let past_end = f64::from(date(value + 1.0)?.day() == 1);
                let later =
                    date(value + past_end)?.checked_add_months(Months::new(reach as u32))?;
                f64::from(later.to_epoch_days()) - past_end
            }
        };
        self.spelling.write(later, time)
    }

    /// How many weekdays it takes for holidays.
    pub fn holidays(&self) -> usize {
        if let Counting::Business(holidays, _) = &self.counting { holidays.len() } else { 0 }
    }

    pub fn on_clock(self) -> Self {
        Self { is_on_clock: true, ..self }
    }

    /// The form in which it reads times.
    pub fn form(&self) -> Form {
        if self.is_on_clock { Form::Clock } else { Form::Numbers }
    }

    /// Whether a change of the clocks leaves its steps as they are on those clocks.
    pub fn follows_clocks(&self) -> bool {
        self.spelling != Spelling::Plain || self.size > 3_600.0
    }

    /// The same for a file that has these times. Beyond the days that it knows, the weekdays that
    /// the file lacks are holidays, if it has most of the others.
    pub fn observing(&self, times: impl Iterator<Item = f64>) -> Self {
        let Counting::Business(known, [from, to]) = &self.counting else { return self.clone() };
        let days =
            times.filter_map(|time| date(self.spelling.read(time))).map(|of| of.to_epoch_days());
        let days = Vec::from_iter(BTreeSet::from_iter(days));
        let absent = |&[before, day]: &[i32; 2]| {
            let run = (before + 1..day).filter(|&day| !weekdays(day.into()).is_nan());
            Some(Vec::from_iter(run.take(MOST_HOLIDAYS + 1)))
                .filter(|run| run.len() <= MOST_HOLIDAYS)
        };
        let found = Vec::from_iter(days.array_windows().filter_map(absent).flatten());
        let is_dense = 3 * found.len() < 2 * days.len();
        let found = found.into_iter().filter(|day| is_dense && !(from..=to).contains(&day));
        let known = known.iter().copied().filter(|day| days.binary_search(day).is_err());
        let range = days.iter().fold([*from, *to], |[from, to], &day| [from.min(day), to.max(day)]);
        let holidays = Vec::from_iter(BTreeSet::from_iter(known.chain(found)));
        Self { counting: Counting::Business(holidays, range), ..self.clone() }
    }

    /// The same with every weekday a step.
    pub fn through_holidays(self) -> Self {
        let Counting::Business(_, range) = self.counting else { return self };
        Self {
            counting: Counting::Business(Vec::new(), range),
            step: "1 weekday".to_owned(),
            ..self
        }
    }
}

/// The search for a calendar. A regular one has mostly short gaps.
#[derive(Clone, Copy)]
struct Inference<'a> {
    times: &'a [f64],
    is_regular: bool,
}

impl Inference<'_> {
    fn of(self, kind: Kind) -> Option<Calendar> {
        const SECONDS: [(f64, &str); 3] = [(3_600.0, "hour"), (60.0, "minute"), (1.0, "second")];
        let &[first, _, ..] = self.times else { return None };
        let spells =
            |spelling: &Spelling| self.times.iter().all(|&time| !spelling.read(time).is_nan());
        let plain = |units| self.even(Spelling::Plain, Counting::AsSpelled, units);
        match kind {
            Kind::Date => self.of_days(Spelling::Plain),
            Kind::DateTime if self.times.array_windows().all(|[a, b]| b - a > DAY - 3_601.0) => {
                self.of_days(Spelling::Daily(first))
            }
            Kind::DateTime => plain(&SECONDS),
            _ if spells(&Spelling::DayCode) => {
                self.of_days(Spelling::DayCode).or_else(|| plain(&[]))
            }
            _ => [Spelling::PeriodCode(100.0, 12.0), Spelling::PeriodCode(10.0, 4.0)]
                .into_iter()
                .find(spells)
                .and_then(|spelling| self.of_months(spelling, Counting::AsSpelled))
                .or_else(|| plain(&[])),
        }
    }

    /// The grid whose step is the smallest gap, named in the first of the units that divides it.
    fn even(
        self,
        spelling: Spelling,
        counting: Counting,
        units: &[(f64, &str)],
    ) -> Option<Calendar> {
        let counts: Vec<f64> =
            self.times.iter().map(|&time| counting.count(spelling.read(time))).collect();
        let gaps = || counts.array_windows().map(|[a, b]| b - a);
        let least = gaps().reduce(f64::min).filter(|&least| least > 0.0)?;
        // Years with rounded fractions, such as 2000.083, make the smallest gap a little short.
        let singles = || gaps().filter(|&gap| gap < 1.05 * least);
        let step = match !self.is_regular && gaps().all(|gap| gap.fract() == 0.0) {
            true => gaps().fold(0.0, common_divisor),
            false => singles().sum::<f64>() / singles().count() as f64,
        };
        let usual = gaps().filter(|gap| gap / step < MOST_USUAL_STEPS + 0.5).count();
        let is_whole =
            |gap: f64| (gap / step - (gap / step).round()).abs() < 0.05 && gap / step < 1e9;
        // One stray date must not turn months into days.
        let is_sparse = if self.is_regular {
            2 * usual < gaps().len()
        } else {
            !units.is_empty() && 5 * usual < gaps().len()
        };
        if is_sparse || !gaps().all(is_whole) {
            return None;
        }
        let size = (counts[counts.len() - 1] - counts[0])
            / gaps().map(|gap| (gap / step).round()).sum::<f64>();
        let unit = units.iter().find(|(size, _)| step % size == 0.0);
        let plain = || words::number(step, 4) + units.last().map_or("", |_| " seconds");
        let step =
            unit.map_or_else(plain, |(size, name)| words::counted((step / size) as u64, name));
        Some(Calendar { spelling, counting, origin: counts[0], size, step, is_on_clock: false })
    }

    fn of_months(self, spelling: Spelling, counting: Counting) -> Option<Calendar> {
        self.even(spelling, counting, &[(12.0, "year"), (3.0, "quarter"), (1.0, "month")])
    }

    fn of_days(self, spelling: Spelling) -> Option<Calendar> {
        let days: Vec<f64> = self.times.iter().map(|&time| spelling.read(time)).collect();
        let (first, last) = (days[0], days[days.len() - 1]);
        date(first).and(date(last))?;
        let gaps = || days.array_windows().map(|[a, b]| b - a);
        let in_days = || self.even(spelling, Counting::AsSpelled, &[(7.0, "week"), (1.0, "day")]);
        if gaps().all(|gap| gap >= 25.0) && gaps().any(|gap| gap % 7.0 != 0.0) {
            // Counted from the nearest turn of a month, its first and its last day are alike.
            let monthly = [0, 10]
                .into_iter()
                .find_map(|shift| self.of_months(spelling, Counting::Months(shift)));
            return monthly.or_else(|| in_days().filter(|_| !self.is_regular));
        }
        // A holiday moves a weekly figure by a day or so.
        if gaps().any(|gap| gap % 7.0 != 0.0)
            && 3 * gaps().filter(|gap| gap % 7.0 == 0.0).count() > 2 * gaps().len()
            && let Some(&[usual, _]) = days.array_windows().rfind(|[a, b]| (b - a) % 7.0 == 0.0)
            && let Some(weekly) = self.even(spelling, Counting::Weeks(usual), &[(1.0, "week")])
        {
            return Some(weekly);
        }
        // A business day that no row has is a holiday, and no gap.
        let span = 5.0 / 7.0 * (last - first);
        if days.iter().any(|&day| weekdays(day).is_nan())
            || span <= 4.0
            || days.len() as f64 <= 0.6 * span
        {
            return in_days();
        }
        let (counting, step) =
            (Counting::Business(Vec::new(), [i32::MAX, i32::MIN]), "1 business day".to_owned());
        Some(
            Calendar { spelling, counting, origin: 0.0, size: 1.0, step, is_on_clock: false }
                .observing(self.times.iter().copied()),
        )
    }
}

/// By Euclid's algorithm, for whole numbers.
fn common_divisor(a: f64, b: f64) -> f64 {
    if b == 0.0 { a } else { common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days(dates: &str) -> Vec<f64> {
        let day = |text: &str| f64::from(text.parse::<NaiveDate>().unwrap().to_epoch_days());
        dates.split(' ').map(day).collect()
    }

    #[test]
    fn times_find_their_own_step() {
        let cases: [(_, _, _, &[u64]); 14] = [
            (
                days(
                    "2024-03-01 2024-03-08 2024-03-15 2024-03-22 2024-03-28 2024-04-05 2024-04-12 2024-04-19 2024-05-03",
                ),
                Kind::Date,
                Some("1 week"),
                &[0, 1, 2, 3, 4, 5, 6, 7, 9],
            ),
            (
                days("2024-01-04 2024-01-05 2024-01-08 2024-01-10")
                    .iter()
                    .map(|day| DAY * (day + 0.7))
                    .collect(),
                Kind::DateTime,
                Some("1 business day"),
                &[0, 1, 2, 3],
            ),
            (days("2024-01-01 2024-02-01 2024-02-13 2024-03-01"), Kind::Date, None, &[0, 1, 2, 3]),
            (vec![5.0, 10.0, 20.0, 25.0], Kind::Number, Some("5"), &[0, 1, 3, 4]),
            (
                vec![2000.0, 2000.083, 2000.167, 2000.333],
                Kind::Number,
                Some("0.0835"),
                &[0, 1, 2, 4],
            ),
            (vec![0.0, 1.0, 2.7, 3.9], Kind::Number, None, &[0, 1, 2, 3]),
            (vec![0.0, 1.0, 900.0, 1700.0], Kind::Number, None, &[0, 1, 2, 3]),
            (vec![202011.0, 202012.0, 202102.0], Kind::Number, Some("1 month"), &[0, 1, 3]),
            (vec![20203.0, 20204.0, 20211.0], Kind::Number, Some("1 quarter"), &[0, 1, 2]),
            (days("2024-01-31 2024-02-29 2024-04-30"), Kind::Date, Some("1 month"), &[0, 1, 3]),
            (days("2019-01-01 2020-01-01 2022-01-01"), Kind::Date, Some("1 year"), &[0, 1, 3]),
            (days("2024-01-01 2024-01-08 2024-01-22"), Kind::Date, Some("1 week"), &[0, 1, 3]),
            (
                days("2024-01-04 2024-01-05 2024-01-09 2024-01-10"),
                Kind::Date,
                Some("1 business day"),
                &[0, 1, 2, 3],
            ),
            (vec![0.0, 900.0, 2700.0], Kind::DateTime, Some("15 minutes"), &[0, 1, 3]),
        ];
        for (times, kind, step, places) in cases {
            let found = TimeGrid::new(&times, kind);
            assert_eq!((found.step.as_deref(), &found.places[..]), (step, places), "{times:?}");
        }
    }

    #[test]
    fn a_hole_is_no_holiday_and_nor_are_the_days_that_new_rows_skip() {
        let weekdays = |range: std::ops::Range<i32>| {
            range.map(f64::from).filter(|&day| !weekdays(day).is_nan())
        };
        let times =
            Vec::from_iter(weekdays(4..60).chain(weekdays(81..200)).filter(|&day| day != 12.0));
        let fitted = Calendar::new(&times, Kind::Date).unwrap();
        let steps = |of: &Calendar, from, to| of.steps(to) - of.steps(from);
        assert_eq!([steps(&fitted, 11.0, 13.0), steps(&fitted, 57.0, 81.0)], [1.0, 16.0]);
        let sparse = fitted.observing([11.0, 13.0, 15.0, 214.0, 221.0].into_iter());
        assert_eq!(
            [(11.0, 13.0), (13.0, 15.0), (214.0, 221.0)].map(|(from, to)| steps(&sparse, from, to)),
            [1.0, 2.0, 5.0]
        );
    }

    #[test]
    fn each_step_leads_to_the_next_time() {
        for (times, kind) in [
            (days("2023-11-30 2023-12-31 2024-01-31 2024-02-29 2024-03-31"), Kind::Date),
            (days("2023-04-01 2023-07-01 2023-10-01 2024-01-01 2024-04-01"), Kind::Date),
            (
                days(
                    "2024-01-02 2024-01-05 2024-01-08 2024-01-09 2024-01-10 2024-01-11 2024-01-12 2024-01-15",
                ),
                Kind::Date,
            ),
            (vec![202009.0, 202010.0, 202011.0, 202012.0, 202101.0], Kind::Number),
            (vec![20201.0, 20202.0, 20203.0, 20204.0, 20211.0], Kind::Number),
            (vec![20240207.0, 20240214.0, 20240221.0, 20240228.0, 20240306.0], Kind::Number),
            (vec![0.0, 900.0, 906.0, 909.0, 912.0], Kind::Number),
            ((0..5).map(|day| 3_600.0 + DAY * f64::from(day)).collect(), Kind::DateTime),
        ] {
            let (past, next) = times.split_at(times.len() - 1);
            let (calendar, last) = (Calendar::new(past, kind).unwrap(), past[past.len() - 1]);
            assert_eq!(calendar.after(last, 1), Some(next[0]), "{times:?}");
            assert_eq!(calendar.place(next[0]), calendar.place(last).map(|place| place + 1));
        }
    }
}
