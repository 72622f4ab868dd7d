//! How each error follows the last: in the data's own order, and in order of time.

use serde::{Deserialize, Serialize};

use super::classic::Lag;
use super::seasons::{AtTime, Echo, Season};
use super::stretches::{OWN, Stretches, total};
use crate::base::{Distribution, SE, dot};
use crate::infer::ByGroup;
use crate::source::Kind;

/// How alike neighbouring rows are, in the data's own order.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Neighbours {
    pub lag: Lag,
    /// How often the response rises and falls from one row to the next.
    rises: f64,
    falls: f64,
}

impl Neighbours {
    pub fn new(residuals: &[f64], response: &[f64]) -> Self {
        let rises = dot(&response[1..], response, |next, last| if next > last { 1.0 } else { 0.0 });
        let falls = dot(&response[1..], response, |next, last| if next < last { 1.0 } else { 0.0 });
        Self { lag: Lag::new(residuals), rises, falls }
    }

    /// Residuals are then alike whatever the errors are.
    pub fn are_sorted_by_response(&self) -> bool {
        self.rises.max(self.falls) >= 0.9 * (self.rises + self.falls)
    }

    pub fn merge(&mut self, later: Self) {
        self.lag.merge(later.lag);
        self.rises += later.rises;
        self.falls += later.falls;
    }
}

/// Lag sums in order of time.
pub(super) struct Ordered {
    pub cleaned: Lag,
    pub residuals: Lag,
    pub fitted: Lag,
    pub season: Option<Season>,
    pub echo: Option<Echo>,
    /// For each direction.
    pub scores: Vec<Lag>,
    /// If most rows share their time with another, as in a panel: their sums by time, as if times
    /// were clusters, and the lag sums of each direction's.
    pub by_time: Option<(ByGroup, Vec<Lag>)>,
    /// Whether any rows share their time.
    has_ties: bool,
    /// The share of the rows that these are from.
    pub share: f64,
    /// The statistic of all the rows, unless they are too many to sort.
    pub durbin_watson: Option<f64>,
}

impl Ordered {
    /// For `n` rows, whose residuals have the lag sums `as_read` in the data's own order.
    pub fn new(stretches: Stretches, kind: Kind, (n, as_read): (f64, Lag)) -> Self {
        let are_in_order = stretches.are_in_order();
        let (series, is_whole) = stretches.into_series();
        let (entries, times) = series.sorted();
        let mut own = lags(&Vec::from_iter(entries.iter().map(|entry| &entry[OWN..])));
        let (mut rest, mut totals) = (&entries[..], ByGroup::new(0, own.len()));
        let (mut at_times, mut squares) = (Vec::new(), 0.0);
        for (time, count) in times {
            let sums = total(rest.split_off(..count).unwrap_or_default());
            at_times.push(AtTime { time, rows: sums[0], sum: sums[OWN] });
            totals.sums.extend([sums[OWN], sums[1], sums[2]].iter().chain(&sums[OWN + 3..]));
            squares += sums[1];
        }
        let rows: f64 = at_times.iter().map(|at| at.rows).sum();
        let by_time = (2.0 * at_times.len() as f64 <= rows).then(|| {
            let carried = lags(&totals.groups().map(|sums| &sums[3..]).collect::<Vec<_>>());
            (totals, carried)
        });
        let exact = if is_whole { Some(own[1]) } else { are_in_order.then_some(as_read) };
        // No season repeats over whole years.
        let is_year = |at: &AtTime| at.time.fract() == 0.0 && (1500.0..2200.0).contains(&at.time);
        let has_seasons = kind != Kind::Number || !at_times.iter().all(is_year);
        Self {
            cleaned: own[0],
            residuals: own[1],
            fitted: own[2],
            season: has_seasons.then(|| Season::find(&at_times, kind, squares)).flatten(),
            echo: has_seasons.then(|| Echo::find(&at_times)).flatten(),
            scores: own.split_off(3),
            by_time,
            has_ties: (at_times.len() as f64) < rows,
            share: rows / n,
            durbin_watson: exact.map(|lag| lag.durbin_watson()),
        }
    }

    /// Driscoll and Kraay's errors are Newey and West's on each time's total.
    pub fn serial_errors(&self) -> String {
        SE.is(if self.has_ties { "driscoll-kraay" } else { "hac" })
    }

    /// The variance of a direction's summed scores, given what it would be with independent rows.
    pub fn variance(&self, direction: usize, independent: f64) -> f64 {
        match &self.by_time {
            Some((_, lags)) => {
                lags[direction].squares / self.share * carried_over(lags, direction).powi(2)
            }
            None => independent * widening(self.scores[direction].correlation().abs()).powi(2),
        }
    }
}

fn lags(rows: &[&[f64]]) -> Vec<Lag> {
    let mut lags = vec![Lag::default(); rows[0].len()];
    for run in rows.chunks(1024) {
        for (index, lag) in lags.iter_mut().enumerate() {
            lag.merge(Lag::new(&run.iter().map(|row| row[index]).collect::<Vec<_>>()));
        }
    }
    lags
}

/// How much a panel's errors widen for carrying over between times, if they clearly do.
pub(super) fn carried_over(totals: &[Lag], direction: usize) -> f64 {
    let lag = &totals[direction];
    let is_clear = lag.products > 0.0 && lag_p_value(lag) < 0.01 / totals.len() as f64;
    if is_clear { widening(lag.correlation()) } else { 1.0 }
}

/// How much a lag-1 correlation widens the standard error of a mean.
pub(super) fn widening(correlation: f64) -> f64 {
    ((1.0 + correlation) / (1.0 - correlation)).sqrt()
}

/// How much Bartlett weights over some lags widen it.
pub(super) fn bartlett_widening(correlation: f64, lags: usize) -> f64 {
    let (rho, span) = (correlation, (lags + 1) as f64);
    (widening(rho).powi(2) - 2.0 * rho * (1.0 - rho.powf(span)) / (span * (1.0 - rho).powi(2)))
        .sqrt()
}

pub(super) fn lag_p_value(lag: &Lag) -> f64 {
    Distribution::Normal.two_sided(lag.products / lag.squared_products.sqrt())
}
