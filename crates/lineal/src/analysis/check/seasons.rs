//! A cycle in the residuals: by the calendar, or over a usual number of steps.

use crate::base::{Distribution, add_all, dot};
use crate::design::DatePart;
use crate::source::Kind;

const DAY: f64 = 86_400.0;
/// The periods tried on a time that is a plain number: quarters, days, months and hours.
const PERIODS: [usize; 4] = [4, 7, 12, 24];

/// The residuals of one time.
pub(super) struct AtTime {
    pub time: f64,
    pub rows: f64,
    pub sum: f64,
}

#[derive(Clone, Copy)]
enum Cycle {
    Calendar(DatePart),
    Steps(usize),
}

pub(super) struct Season {
    cycle: Cycle,
    statistic: f64,
    /// It allows for the number of cycles tried.
    pub p_value: f64,
    /// The standard deviation of the seasons' means, over that of what they leave.
    pub size: f64,
}

/// Errors that resemble those of a season before, beyond what the last step explains.
pub(super) struct Echo {
    pub steps: usize,
    pub correlation: f64,
    /// It allows for the number of periods tried.
    pub p_value: f64,
}

impl Echo {
    /// The clearest, by a test that allows for uneven spread, of what an AR(1) leaves.
    pub fn find(times: &[AtTime]) -> Option<Self> {
        let lagged = |of: &[f64], steps: usize| dot(&of[steps..], of, |a, b| a * b);
        let means = Vec::from_iter(times.iter().map(|at| at.sum / at.rows));
        let carried = lagged(&means, 1) / lagged(&means, 0);
        let left = Vec::from_iter(means.array_windows().map(|[last, next]| next - carried * last));
        let periods = PERIODS.into_iter().filter(|steps| 5 * steps <= left.len());
        let tried = periods.clone().count() as f64;
        let echo = |steps: usize| {
            let spread = dot(&left[steps..], &left, |a, b| (a * b) * (a * b)).sqrt();
            let products = lagged(&left, steps);
            let p_value = tried * Distribution::Normal.two_sided(products / spread);
            Self { steps, correlation: products / lagged(&left, 0), p_value }
        };
        let echoes = periods.map(echo).filter(|of| of.correlation > 0.0);
        echoes.max_by(|a, b| a.correlation.total_cmp(&b.correlation))
    }
}

impl Season {
    /// The clearest cycle. `squares` is the residuals' sum of squares.
    pub fn find(times: &[AtTime], kind: Kind, squares: f64) -> Option<Self> {
        let mut gaps: Vec<f64> = times.array_windows().map(|[a, b]| b.time - a.time).collect();
        let middle = gaps.len().checked_sub(1)? / 2;
        let median = *gaps.select_nth_unstable_by(middle, f64::total_cmp).1;
        // Times such as 1949.083 are rounded, which the mean of the single steps undoes.
        gaps.retain(|gap| (gap / median - 1.0).abs() < 0.2);
        let step = gaps.iter().sum::<f64>() / gaps.len() as f64;
        let seconds = if kind == Kind::Date { DAY } else { 1.0 };
        let cycles: Vec<Cycle> = match (kind, step * seconds / DAY) {
            (Kind::Date | Kind::DateTime, days) => {
                let yearly = if days > 60.0 { DatePart::Quarter } else { DatePart::Month };
                let parts = [(yearly, 200.0), (DatePart::Weekday, 2.0), (DatePart::Hour, 0.6)];
                parts.into_iter().filter(|of| days < of.1).map(|of| Cycle::Calendar(of.0)).collect()
            }
            _ => PERIODS.map(Cycle::Steps).into(),
        };
        let test = |&cycle: &Cycle| {
            let phase = |time: f64| match cycle {
                Cycle::Calendar(part) => part.of(time * seconds) as usize,
                Cycle::Steps(period) => ((time - times[0].time) / step).round() as usize % period,
            };
            Self::test(cycle, times, phase, squares)
        };
        let all: Vec<Self> = cycles.iter().filter_map(test).collect();
        let tried = all.len() as f64;
        let rank = |of: &Self| (of.p_value < 0.01 / tried, of.statistic.to_bits());
        all.into_iter().max_by_key(rank).map(|of| Self { p_value: of.p_value * tried, ..of })
    }

    /// An F test on the mean of each spell, such as one January, given that of the spell before.
    /// So neither rows that share a time nor errors that carry over pass for a season.
    fn test(
        cycle: Cycle,
        times: &[AtTime],
        phase: impl Fn(f64) -> usize,
        squares: f64,
    ) -> Option<Self> {
        let mut spells: Vec<(usize, [f64; 2])> = Vec::new();
        for at in times {
            match (phase(at.time).min(23), spells.last_mut()) {
                (phase, Some((last, sums))) if phase == *last => add_all(sums, &[at.rows, at.sum]),
                (phase, _) => spells.push((phase, [at.rows, at.sum])),
            }
        }
        // By phase: the count, then sums of the spell before, this one, and their products.
        let (mut by_phase, mut pooled, mut totals) = ([[0.0; 6]; 24], [0.0; 6], [[0.0; 2]; 24]);
        for [(_, before), (phase, own)] in spells.array_windows() {
            let (x, y) = (before[1] / before[0], own[1] / own[0]);
            let sums = [1.0, x, y, x * x, x * y, y * y];
            add_all(&mut by_phase[*phase], &sums);
            add_all(&mut pooled, &sums);
        }
        spells.iter().for_each(|(phase, sums)| add_all(&mut totals[*phase], sums));
        let left = |groups: &[[f64; 6]]| {
            let mut within = [0.0; 3];
            for &[n, x, y, xx, xy, yy] in groups.iter().filter(|sums| sums[0] > 0.0) {
                add_all(&mut within, &[xx - x * x / n, xy - x * y / n, yy - y * y / n]);
            }
            within[2] - within[1].powi(2) / within[0].max(f64::MIN_POSITIVE)
        };
        let phases = by_phase.iter().filter(|sums| sums[0] > 0.0).count() as f64;
        let (df, within) = (pooled[0] - phases - 1.0, left(&by_phase).max(1e-12 * pooled[5]));
        let statistic = (left(&[pooled]) - within).max(0.0) / (phases - 1.0) / (within / df);

        let seen = totals.iter().filter(|sums| sums[0] > 0.0);
        let (between, n) =
            seen.fold((0.0, 0.0), |a, [rows, sum]| (a.0 + sum * sum / rows, a.1 + rows));
        let noise = (squares - between).max(1e-12 * squares) / (n - phases);
        let size = ((between - (phases - 1.0) * noise).max(0.0) / n / noise).sqrt();
        let p_value = Distribution::F(phases - 1.0, df).upper_tail(statistic);
        (phases > 1.0 && df >= phases.max(8.0) - 2.0 && size > 0.01 && p_value.is_finite())
            .then_some(Self { cycle, statistic, p_value, size })
    }

    /// In words, and as a term. `time` is the column's name, and `typed` that in a formula.
    pub fn described(&self, time: &str, typed: &str) -> (String, String) {
        match self.cycle {
            Cycle::Calendar(part) => {
                let part = format!("{part:?}").to_lowercase();
                (format!("a season, by the {part} of `{time}`"), format!("{part}({typed})"))
            }
            Cycle::Steps(period) => (
                format!("a season that repeats every {period} steps of `{time}`"),
                format!("fourier({typed}, {period}, {})", (period / 2).min(6)),
            ),
        }
    }
}
