//! Axes, and round numbers and dates to mark them with.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime};
use lineal::words;

const DAY: f64 = 86_400.0;
const YEAR: f64 = 365.25 * DAY;
/// The share of its length by which an axis reaches past the data at each end.
const MARGIN: f64 = 0.04;

#[derive(Clone, Debug, Default)]
pub(crate) struct Axis {
    pub title: String,
    /// The values at its two ends.
    pub range: [f64; 2],
    pub scale: Scale,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Scale {
    #[default]
    Linear,
    /// Marked at whole numbers only.
    Count,
    /// Its values are logarithms to base 10.
    Log,
    /// Its values are days since 1970.
    Days,
    /// Its values are seconds since 1970.
    Seconds,
    /// Its values are positions in this list.
    Levels(Vec<String>),
}

/// A value on an axis, and its label.
pub(super) type Tick = (f64, String);

impl Axis {
    /// An axis that holds all the finite values.
    pub fn over(
        title: impl Into<String>,
        scale: Scale,
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let extent = finite.map(|value| [value; 2]).reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]);
        let [low, high] = extent.unwrap_or_default();
        let size = low.abs().max(high.abs());
        let margin = match MARGIN * high - MARGIN * low {
            0.0 if size < f64::MIN_POSITIVE || scale != Scale::Linear => 1.0,
            0.0 => 0.1 * size,
            margin => margin.max(8.0 * f64::EPSILON * size),
        };
        let range = match &scale {
            Scale::Levels(levels) => [-0.5, levels.len().max(1) as f64 - 0.5],
            _ => [(low - margin).max(f64::MIN), (high + margin).min(f64::MAX)],
        };
        Self { title: title.into(), range, scale }
    }

    pub fn linear(title: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        Self::over(title, Scale::Linear, values)
    }

    pub fn reversed(self) -> Self {
        Self { range: [self.range[1], self.range[0]], ..self }
    }

    /// A value's share of the way along.
    pub fn place(&self, value: f64) -> f64 {
        let [start, end] = self.range.map(|end| end / 2.0);
        (value / 2.0 - start) / (end - start)
    }

    pub fn has_levels(&self) -> bool {
        matches!(self.scale, Scale::Levels(_))
    }

    /// A value as a reader would write it.
    pub fn show(&self, value: f64) -> String {
        match &self.scale {
            Scale::Linear | Scale::Count => words::number(value, 4),
            Scale::Log => words::number(10_f64.powf(value), 3),
            Scale::Days => lineal::source::Kind::Date.label(value.round()),
            Scale::Seconds => lineal::source::Kind::DateTime.label(value.round()),
            Scale::Levels(levels) => {
                levels.get(value.round() as usize).cloned().unwrap_or_default()
            }
        }
    }

    /// As many ticks as fit, up to about `wanted`. `room` gives the share of the axis that a label
    /// needs.
    pub(super) fn ticks(&self, wanted: usize, room: impl Fn(&str) -> f64) -> Vec<Tick> {
        let fit = |ticks: &Vec<Tick>| {
            ticks.windows(2).all(|pair| {
                let gap = (self.place(pair[1].0) - self.place(pair[0].0)).abs();
                gap >= room(&pair[0].1).midpoint(room(&pair[1].1))
            })
        };
        // Too few ticks say nothing of the scale, so rather ask for more and thin them out.
        let mut sets = (1..=wanted).rev().map(|count| self.candidates(count));
        if let Some(ticks) = sets.find(|ticks| ticks.len() >= 2 && fit(ticks)) {
            return ticks;
        }
        let many = self.candidates(wanted.max(6));
        let thinned = |stride| many.iter().step_by(stride).cloned().collect();
        (1..=many.len()).map(thinned).find(fit).unwrap_or_default()
    }

    fn candidates(&self, count: usize) -> Vec<Tick> {
        let [low, high] = [self.range[0].min(self.range[1]), self.range[0].max(self.range[1])];
        let step = high / count as f64 - low / count as f64;
        let special = match &self.scale {
            Scale::Linear => None,
            Scale::Count => Some(numbers(low, high, step.max(1.0))),
            Scale::Log => Some(powers(low, high, step)),
            Scale::Days => times(low * DAY, high * DAY, (step * DAY).max(DAY))
                .map(|ticks| ticks.into_iter().map(|(at, label)| (at / DAY, label)).collect()),
            Scale::Seconds => times(low, high, step),
            Scale::Levels(levels) => Some((0..).map(f64::from).zip(levels.clone()).collect()),
        };
        let mut ticks = special.unwrap_or_else(|| numbers(low, high, step));
        ticks.retain(|(at, _)| (low..=high).contains(at));
        ticks
    }
}

/// The least of 1, 2 and 5 times a power of ten that is no less than `size`.
pub(crate) fn round_up(size: f64) -> f64 {
    let power = 10_f64.powf(size.log10().floor());
    let multiples = [1.0, 2.0, 5.0].map(|multiple| multiple * power);
    multiples.into_iter().find(|&round| round >= size * (1.0 - 1e-9)).unwrap_or(10.0 * power)
}

fn numbers(low: f64, high: f64, step: f64) -> Vec<Tick> {
    let step = round_up(step);
    let exponent = |size: f64| (size * (1.0 + 1e-9)).log10().floor() as i32;
    let (largest, smallest) = (exponent(low.abs().max(high.abs())), exponent(step));
    let digits = largest.saturating_sub(smallest).clamp(0, 16) as usize;
    let label = |value: f64| {
        if value == 0.0 {
            "0".to_owned()
        } else if !(-4..=15).contains(&largest) || (largest > 6 && digits < 4) {
            let text = format!("{value:.digits$e}");
            let (mantissa, power) = text.split_once('e').unwrap_or((&text, "0"));
            let zeros = mantissa.contains('.').then(|| mantissa.trim_end_matches('0'));
            format!("{}e{power}", zeros.unwrap_or(mantissa).trim_end_matches('.'))
        } else if largest > 3 && smallest >= 0 {
            let sign = if value < 0.0 { "-" } else { "" };
            format!("{sign}{}", words::count(value.abs().round() as u64))
        } else {
            format!("{value:.*}", (-smallest).max(0) as usize)
        }
    };
    let values = (0..64).map(|index| ((low / step).ceil() + f64::from(index)) * step);
    values.take_while(|&value| value <= high).map(|value| (value, label(value))).collect()
}

/// Ticks on an axis of logarithms.
fn powers(low: f64, high: f64, step: f64) -> Vec<Tick> {
    let tick = |value: f64| (value.log10(), words::number(value, 3));
    if high - low < 0.8 {
        let [least, most] = [low, high].map(|end| 10_f64.powf(end));
        let ticks = numbers(least, most, (most - least) * step / (high - low));
        return ticks.into_iter().map(|(value, label)| (value.log10(), label)).collect();
    }
    let multiples: &[f64] = match step {
        ..0.34 => &[1.0, 2.0, 5.0],
        ..0.6 => &[1.0, 3.0],
        _ => &[1.0],
    };
    let stride = round_up(step.max(1.0)) as i32;
    let decades = (low.floor() as i32..=high.ceil() as i32).filter(|power| power % stride == 0);
    decades
        .flat_map(|power| multiples.iter().map(move |times| tick(times * 10_f64.powi(power))))
        .collect()
}

/// Ticks at round times, in seconds since 1970. `None` where no calendar helps.
fn times(low: f64, high: f64, step: f64) -> Option<Vec<Tick>> {
    const MINUTES: [f64; 14] =
        [1., 2., 5., 10., 15., 30., 60., 120., 180., 360., 720., 1440., 2880., 10080.];
    let (start, _) = (civil(low)?, civil(high)?);
    let steps = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0].into_iter().chain(MINUTES.map(|m| m * 60.0));
    let Some(step) = steps.chain([14.0 * DAY]).find(|&round| round >= step) else {
        return Some(months(start.year(), step));
    };
    let mut day = None;
    let tick = |seconds: f64| {
        let date = civil(seconds)?.date();
        // The date is written once, and again when it changes.
        let is_new_day = day.replace(date) != Some(date);
        let format = match step {
            DAY.. => "%Y-%m-%d",
            60.0.. if is_new_day => "%Y-%m-%d %H:%M",
            60.0.. => "%H:%M",
            _ if is_new_day => "%Y-%m-%d %H:%M:%S",
            _ => "%H:%M:%S",
        };
        time_tick(seconds, format)
    };
    let values = (0..64).map(|index| ((low / step).ceil() + f64::from(index)) * step);
    values.take_while(|&seconds| seconds <= high).map(tick).collect()
}

/// The time so many seconds after 1970 began, within the years -9999 to 9999.
fn civil(seconds: f64) -> Option<NaiveDateTime> {
    let time = DateTime::from_timestamp(seconds.floor() as i64, 0)?.naive_utc();
    (time.year().abs() <= 9999).then_some(time)
}

fn time_tick(seconds: f64, format: &str) -> Option<Tick> {
    let label = civil(seconds)?.format(format).to_string();
    Some((seconds, label.strip_prefix("-0").map(|rest| format!("-{rest}")).unwrap_or(label)))
}

fn months(year: i32, step: f64) -> Vec<Tick> {
    let within_year =
        [1, 2, 3, 6].into_iter().find(|&months| f64::from(months) * YEAR / 12.0 >= step);
    let years = round_up((step / YEAR).max(1.0)).min(5000.0) as u32;
    let (months, format) = within_year.map_or((12 * years, "%Y"), |months| (months, "%Y-%m"));
    let first = NaiveDate::from_ymd_opt(year - year.rem_euclid(years as i32), 1, 1);
    let tick = |index: u32| {
        let date = first?.checked_add_months(Months::new(index * months))?;
        time_tick(date.and_time(NaiveTime::MIN).and_utc().timestamp() as f64, format)
    };
    (0..40).map_while(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(scale: Scale, low: f64, high: f64) -> String {
        let ticks = Axis::over("", scale, [low, high]).ticks(4, |_| 0.0);
        ticks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn numbers_are_round_and_distinct_at_any_size() {
        assert_eq!(labels(Scale::Linear, 0.0, 7e5), "0 | 200,000 | 400,000 | 600,000");
        assert_eq!(labels(Scale::Linear, -0.3, 0.3), "-0.2 | 0 | 0.2");
        assert_eq!(labels(Scale::Linear, 1e-15, 2.5e-15), "1e-15 | 1.5e-15 | 2e-15 | 2.5e-15");
        let large = labels(Scale::Linear, 1.7e9, 1.7e9 + 60.0);
        assert_eq!(large.split(" | ").last(), Some("1,700,000,060"));
        assert_eq!(labels(Scale::Linear, -1e308, 1e308), "-1e308 | 0 | 1e308");
        assert_eq!(labels(Scale::Linear, 5.0, 5.0), "4.5 | 5.0 | 5.5");
        assert_eq!(labels(Scale::Log, -3.0, 0.0), "0.001 | 0.01 | 0.1 | 1");
    }

    #[test]
    fn times_fall_on_the_calendar() {
        assert_eq!(labels(Scale::Days, 18_262.0, 19_358.0), "2020 | 2021 | 2022 | 2023");
        let quarters = labels(Scale::Days, 19_723.0, 19_997.0);
        assert_eq!(quarters, "2024-01 | 2024-04 | 2024-07 | 2024-10");
        let noon = 1_709_294_400.0;
        let times = labels(Scale::Seconds, noon, noon + 5400.0);
        assert_eq!(times, "2024-03-01 12:00 | 12:30 | 13:00 | 13:30");
    }
}
