//! The steps in which a column of times moves.

use chrono::{Datelike, NaiveDate};

use super::{Expr, Frame};
use crate::base::words;
use crate::source::Kind;

const DAY: f64 = 86_400.0;
/// Times are on no grid if the usual gap between them is more steps than this.
const MOST_USUAL_STEPS: f64 = 4.0;

/// Where some times lie, in whole steps from the first.
#[derive(Debug, PartialEq)]
pub(crate) struct TimeGrid {
    pub places: Vec<u64>,
    /// The step in words. `None` if the times lie on no grid, and are only ranked.
    pub step: Option<String>,
}

impl Frame {
    /// What kind of column a number is.
    pub fn kind_of(&self, number: usize) -> Kind {
        match self.numbers[number].expr {
            Expr::Input(input) => self.inputs[input].field.kind,
            _ => Kind::Number,
        }
    }
}

impl TimeGrid {
    /// For times that rise. Dates count in days, and times of day in seconds.
    pub fn new(times: &[f64], kind: Kind) -> Self {
        let found = match kind {
            Kind::Date => Self::of_days(times),
            // A change of the clocks moves one time of day by an hour.
            Kind::DateTime if times.windows(2).all(|pair| pair[1] - pair[0] > DAY - 3_601.0) => {
                let first = (times[0] / DAY).round();
                let days = times.iter().map(|time| first + ((time - times[0]) / DAY).round());
                Self::of_days(&days.collect::<Vec<_>>())
            }
            Kind::DateTime => {
                Self::even(times, &[(3_600.0, "hour"), (60.0, "minute"), (1.0, "second")])
            }
            _ => Self::of_codes(times).or_else(|| Self::even(times, &[])),
        };
        found.unwrap_or_else(|| Self { places: (0..times.len() as u64).collect(), step: None })
    }

    /// The grid whose step is the smallest gap, named in the first of the units that divides it.
    fn even(times: &[f64], units: &[(f64, &str)]) -> Option<Self> {
        let gaps = || times.windows(2).map(|pair| pair[1] - pair[0]);
        let least = gaps().reduce(f64::min).filter(|&least| least > 0.0)?;
        // Years with rounded fractions, such as 2000.083, make the smallest gap a little short.
        let singles = || gaps().filter(|&gap| gap < 1.05 * least);
        let step = singles().sum::<f64>() / singles().count() as f64;
        let usual = gaps().filter(|gap| gap / step < MOST_USUAL_STEPS + 0.5).count();
        let is_whole =
            |gap: f64| (gap / step - (gap / step).round()).abs() < 0.05 && gap / step < 1e9;
        if 2 * usual < gaps().len() || !gaps().all(is_whole) {
            return None;
        }
        let later = gaps().scan(0, |place, gap| {
            *place += (gap / step).round() as u64;
            Some(*place)
        });
        let unit = units.iter().find(|(size, _)| step % size == 0.0);
        let plain = || words::number(step, 4) + units.last().map_or("", |_| " seconds");
        let step =
            unit.map_or_else(plain, |(size, name)| words::counted((step / size) as u64, name));
        Some(Self { places: [0].into_iter().chain(later).collect(), step: Some(step) })
    }

    fn of_months(months: &[f64]) -> Option<Self> {
        Self::even(months, &[(12.0, "year"), (3.0, "quarter"), (1.0, "month")])
    }

    fn of_days(days: &[f64]) -> Option<Self> {
        let date = |&day: &f64| NaiveDate::from_epoch_days(day as i32);
        let dates: Vec<NaiveDate> = days.iter().map(date).collect::<Option<_>>()?;
        let gaps = || days.windows(2).map(|pair| pair[1] - pair[0]);
        if gaps().all(|gap| gap >= 25.0) && gaps().any(|gap| gap % 7.0 != 0.0) {
            // Counted from the nearest turn of a month, its first and its last day are alike.
            let month = |shift: u64| {
                let dates =
                    dates.iter().filter_map(|date| date.checked_add_days(chrono::Days::new(shift)));
                dates
                    .map(|date| f64::from(date.year() * 12 + date.month0() as i32))
                    .collect::<Vec<_>>()
            };
            return [0, 10].into_iter().find_map(|shift| Self::of_months(&month(shift)));
        }
        // A business day that no row has is a holiday, and no gap.
        let weekdays = 5.0 / 7.0 * (days[days.len() - 1] - days[0]);
        let are_business = dates.iter().all(|date| date.weekday().number_from_monday() <= 5)
            && weekdays > 4.0
            && days.len() as f64 > 0.6 * weekdays;
        let step = Some("1 business day".to_owned());
        let business = || Self { places: (0..days.len() as u64).collect(), step };
        are_business.then(business).or_else(|| Self::even(days, &[(7.0, "week"), (1.0, "day")]))
    }

    /// Numbers that spell dates: 20240131, 202401, or 20241 for a quarter.
    fn of_codes(codes: &[f64]) -> Option<Self> {
        let split = |code: f64, by: f64| ((code / by).floor(), code % by);
        let is_year = |year: f64| (1800.0..=2200.0).contains(&year);
        let all = |read: &dyn Fn(f64) -> Option<f64>| -> Option<Vec<f64>> {
            codes.iter().map(|&code| read(code).filter(|_| code.fract() == 0.0)).collect()
        };
        let months = |by: f64, periods: f64| {
            all(&|code| {
                let (year, period) = split(code, by);
                let is_valid = is_year(year) && (1.0..=periods).contains(&period);
                is_valid.then_some(12.0 * year + 12.0 / periods * period)
            })
        };
        let days = all(&|code| {
            let (year, (month, day)) = (split(code, 1e4).0, split(code % 1e4, 100.0));
            let date = NaiveDate::from_ymd_opt(year as i32, month as u32, day as u32)?;
            is_year(year).then_some(f64::from(date.to_epoch_days()))
        });
        let monthly = || Self::of_months(&months(100.0, 12.0).or_else(|| months(10.0, 4.0))?);
        days.map_or_else(monthly, |days| Self::of_days(&days))
    }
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
        let cases: [(_, _, _, &[u64]); 11] = [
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
}
