//! Runs one design many times.

use lineal::{Fit, Options, PredictOptions};
use serde_json::{Value, json};

use super::designs::{Design, Draw, Measure};

/// Counts over the runs. The conventional method's are second.
#[derive(Default)]
pub struct Outcome {
    runs: f64,
    given: [f64; 2],
    hits: [f64; 2],
    /// The widths of the intervals, where both methods give one.
    widths: Vec<f64>,
}

impl Design {
    fn fit(&self, draw: &Draw, more: &Value) -> Option<Fit> {
        let mut options = self.options.clone();
        more.as_object()?.iter().for_each(|(name, value)| options[name] = value.clone());
        options["threads"] = json!(1);
        let options: Options = serde_json::from_value(options).expect("these are options");
        lineal::fit(&*self.formula, &draw.table(), &options).ok()
    }

    /// Whether the interval covers or the test rejects, and the interval's width.
    fn judge(&self, fit: &Fit, draw: &Draw) -> Option<(bool, f64)> {
        if let Measure::Forecast { steps } = self.measure {
            let [_, low, high] =
                fit.forecast(&draw.table(), steps, &PredictOptions::default()).ok()?.series[0]
                    .ahead[steps - 1];
            return Some(((low..=high).contains(&draw.future[steps - 1]), high - low));
        }
        let x = fit.coefficient("x");
        if !matches!(self.measure, Measure::Coverage { .. }) {
            let p_value = match (fit.options().test.is_some(), x) {
                (true, _) => fit.test?.p_value,
                (false, Some(x)) => x.p_value?,
                (false, None) => fit.f_statistic?.p_value,
            };
            return Some((p_value < 0.05, 0.0));
        }
        let weak = fit.instruments.as_ref().filter(|instruments| !instruments.weak.is_empty());
        if let Some(set) = weak.and_then(|instruments| instruments.anderson_rubin.as_ref()) {
            let covers = |[low, high]: &[Option<f64>; 2]| {
                low.unwrap_or(0.0) <= 0.0 && high.unwrap_or(0.0) >= 0.0
            };
            return Some((set.iter().any(covers), f64::NAN));
        }
        let (low, high) = x?.conf_low.zip(x?.conf_high)?;
        Some((low <= 0.0 && 0.0 <= high, high - low))
    }

    pub fn study(&self, runs: u64) -> Outcome {
        let run = |seed: u64| {
            let mut draw = Draw::new(seed);
            (self.draw)(&mut draw);
            let fit = self.fit(&draw, &json!({}));
            let conventional = match self.measure {
                Measure::Power => fit.as_ref().map(|fit| (draw.oracle_rejects(fit), 0.0)),
                _ => self.fit(&draw, &self.conventional).and_then(|fit| self.judge(&fit, &draw)),
            };
            Ok((seed < runs).then(|| [fit.and_then(|fit| self.judge(&fit, &draw)), conventional]))
        };
        let mut outcome = Outcome { runs: runs as f64, ..Outcome::default() };
        let count = |both: [Option<(bool, f64)>; 2]| {
            for (at, (is_hit, _)) in (0..2).filter_map(|at| Some((at, both[at]?))) {
                outcome.given[at] += 1.0;
                outcome.hits[at] += f64::from(is_hit);
            }
            outcome
                .widths
                .extend(both[0].zip(both[1]).map(|(a, b)| a.1 / b.1).filter(|of| of.is_finite()));
            Ok(())
        };
        lineal::parallel::in_order(lineal::parallel::all_cores(), || |at| run(at as u64), count)
            .expect("no run fails");
        outcome.widths.sort_by(f64::total_cmp);
        outcome
    }
}

impl Outcome {
    fn percent(&self, at: usize) -> f64 {
        100.0 * self.hits[at] / self.given[at]
    }

    fn withheld(&self) -> f64 {
        100.0 * (1.0 - self.given[0] / self.runs)
    }

    /// The median, against the conventional interval.
    fn width(&self) -> f64 {
        self.widths.get(self.widths.len() / 2).copied().unwrap_or(f64::NAN)
    }

    /// Whether it meets its mark, allowing two errors of simulation.
    pub fn holds(&self, design: &Design) -> bool {
        let slack = |mark: f64| 2.0 * (mark * (100.0 - mark) / self.given[0]).sqrt();
        match design.measure {
            _ if design.is_withheld => self.given[0] == 0.0,
            _ if self.withheld() > design.may_withhold => false,
            Measure::Coverage { widest } => {
                self.percent(0) >= 93.0 - slack(93.0)
                    && widest.is_none_or(|most| self.width() <= most)
            }
            Measure::Forecast { .. } => {
                (92.0 - slack(92.0)..=97.0 + slack(97.0)).contains(&self.percent(0))
            }
            Measure::Size { .. } if self.given[0] == 0.0 => true,
            Measure::Size { most } => self.percent(0) <= most + slack(most),
            Measure::Power => self.percent(0) >= self.percent(1) - 15.0 - slack(50.0),
        }
    }

    pub fn cells(&self, design: &Design) -> String {
        let shown = |at| {
            if self.given[at] > 0.0 {
                format!("{:.1}", self.percent(at))
            } else {
                "none".to_owned()
            }
        };
        let last = match design.measure {
            Measure::Forecast { .. } => return shown(0),
            Measure::Coverage { .. } if self.widths.is_empty() => String::new(),
            Measure::Coverage { .. } => format!("{:.2}", self.width()),
            Measure::Size { .. } | Measure::Power => format!("{:.0}", self.withheld()),
        };
        format!("{} | {} | {last}", shown(0), shown(1))
    }
}
