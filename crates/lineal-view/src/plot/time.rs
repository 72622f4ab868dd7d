//! Pictures along time: a series with its forecast, and coefficients by window.

use std::collections::BTreeMap;

use lineal::results::{Forecast, SeriesAhead, Windows};
use lineal::source::{Kind, Levels};
use lineal::words;

use crate::document::number;
use crate::figure::{Axis, Chart, Figure, Ink, Key, Layer, Pen, Point, Scale};

const MOST_PANELS: usize = 12;
/// Longer lines are thinned to about so many points.
const MOST_POINTS: usize = 2_000;
const OPACITY: f64 = 0.2;

fn time_axis(title: &str, kind: Kind, times: impl Iterator<Item = f64> + Clone) -> Axis {
    let scale = match kind {
        Kind::Date => Scale::Days,
        Kind::DateTime => Scale::Seconds,
        _ if times.clone().all(|time| time.is_nan() || time.fract() == 0.0) => Scale::Count,
        _ => Scale::Linear,
    };
    Axis::over(title, scale, times)
}

/// One chart takes the figure's words, and several share them.
fn figure(title: String, subtitle: String, mut charts: Vec<Chart>) -> Figure {
    let [only] = &mut charts[..] else { return Figure { title, subtitle, charts } };
    (only.title, only.subtitle) = (title, subtitle);
    Figure { charts, ..Figure::default() }
}

fn not_drawn(all: usize, noun: &str) -> Option<String> {
    (all > MOST_PANELS).then(|| {
        format!("These are the first {MOST_PANELS} of {} {noun}.", words::count(all as u64))
    })
}

pub(super) fn forecast(forecast: &Forecast) -> Figure {
    let is_alone = forecast.series.len() == 1;
    let chart = |series: &SeriesAhead| {
        let ahead =
            || forecast.times.iter().map(|time| time.value).zip(series.ahead.iter().copied());
        let times = series.past.iter().map(|[time, _]| *time).chain(ahead().map(|(time, _)| time));
        let heights = series
            .past
            .iter()
            .map(|[_, value]| *value)
            .chain(series.ahead.iter().flatten().copied());
        let x = time_axis(&forecast.time, forecast.times[0].scale.kind, times);
        let mut chart =
            Chart::new(series.unit.join(", "), x, Axis::linear(&forecast.response, heights));
        // The forecast and its band grow out of the last value that is known.
        let last = series.past.last().copied().filter(|[_, value]| !value.is_nan());
        let edges = last
            .map(|[time, value]| [time, value, value])
            .into_iter()
            .chain(ahead().map(|(time, [_, low, high])| [time, low, high]));
        chart.layers.push(Layer::Band(edges.collect(), Ink::Model, OPACITY));
        chart.named_line("observed", series.past.clone(), Pen::solid(Ink::Data, 1.5));
        chart.named_line(
            "forecast",
            last.into_iter().chain(ahead().map(|(time, [value, ..])| [time, value])).collect(),
            Pen::MODEL,
        );
        chart.legend.extend(
            forecast.level.map(|level| {
                (Key::Band(OPACITY), format!("{}% interval", number(100.0 * level, 6)))
            }),
        );
        chart.legend.retain(|_| is_alone);
        chart
    };
    let band = forecast
        .level
        .filter(|_| !is_alone)
        .map(|level| format!("The bands are {}% intervals.", number(100.0 * level, 6)));
    let steps = words::counted(forecast.times.len() as u64, "step");
    let subtitle = band
        .into_iter()
        .chain(not_drawn(forecast.series.len(), "series"))
        .collect::<Vec<_>>()
        .join(" ");
    figure(
        format!("{}, {steps} ahead", forecast.response),
        subtitle,
        forecast.series.iter().take(MOST_PANELS).map(chart).collect(),
    )
}

/// A time, an estimate, and the ends of a band round it.
type Estimate = [f64; 4];

/// At each time, the median of many groups' estimates and the middle 80% of them.
fn across_groups(lines: Vec<Vec<Estimate>>) -> Vec<Estimate> {
    let mut all: Vec<Point> =
        lines.into_iter().flatten().filter(|at| !at[1].is_nan()).map(|at| [at[0], at[1]]).collect();
    all.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let summary = |same: &[Point]| {
        let [middle, low, high] = [0.5, 0.1, 0.9]
            .map(|share| same[(share * (same.len() - 1) as f64).round() as usize][1]);
        [same[0][0], middle, low, high]
    };
    all.chunk_by(|a, b| a[0] == b[0]).map(summary).collect()
}

/// A panel for each coefficient. The intercept has one only if it is alone.
pub fn plot_windows(windows: &Windows, title: Option<&str>) -> Figure {
    let first = usize::from(windows.terms.len() > 1 && windows.terms[0] == "(Intercept)");
    let (mut names, mut by_term) =
        (Levels::default(), BTreeMap::<usize, Vec<Vec<Estimate>>>::new());
    for fit in windows.iter() {
        let response = (windows.responses.len() > 1).then_some(fit.response);
        let line = names.intern(&Vec::from_iter(fit.group.into_iter().chain(response)).join(", "))
            as usize;
        for (term, each) in fit.coefficients.iter().enumerate().skip(first).take(MOST_PANELS) {
            let lines = by_term.entry(term).or_default();
            lines.resize(names.len(), Vec::new());
            lines[line].push(
                [Some(fit.window_end.value), each.estimate, each.conf_low, each.conf_high]
                    .map(|value| value.unwrap_or(f64::NAN)),
            );
        }
    }
    let are_many = names.len() > Ink::SERIES.len();
    let chart = |(term, lines): (usize, Vec<Vec<Estimate>>)| {
        let thinned = |line: Vec<Estimate>| {
            Vec::from_iter(line.iter().step_by(line.len().div_ceil(MOST_POINTS).max(1)).copied())
        };
        let lines: Vec<_> = if are_many { vec![across_groups(lines)] } else { lines }
            .into_iter()
            .map(thinned)
            .collect();
        let x = time_axis(
            &format!("{} at the window's end", windows.time),
            windows.fit(0).window_end.scale.kind,
            lines.iter().flatten().map(|at| at[0]),
        );
        // An expanding window's first intervals are so wide that they would flatten the rest.
        let settled =
            lines.iter().flat_map(|line| &line[line.len() / 20..]).flat_map(|at| &at[1..]).copied();
        let mut chart = Chart::new(
            &windows.terms[term],
            x,
            Axis::linear(format!("coefficient of {}", windows.terms[term]), settled),
        );
        chart.level(0.0);
        for ((line, name), ink) in lines.iter().zip(names.names()).zip(Ink::SERIES) {
            let [low, high] = chart.y.range;
            let edges = line
                .iter()
                .map(|&[time, _, from, to]| [time, from.clamp(low, high), to.clamp(low, high)]);
            chart.layers.insert(
                0,
                Layer::Band(
                    edges.collect(),
                    ink,
                    if lines.len() > 1 { OPACITY / 2.0 } else { OPACITY },
                ),
            );
            chart.legend.extend(
                (lines.len() > 1).then(|| (Key::Line(Pen::solid(ink, 2.0)), name.to_owned())),
            );
            chart.line(line.iter().map(|at| [at[0], at[1]]).collect(), Pen::solid(ink, 2.0));
        }
        chart
    };
    let bands = match are_many {
        true => format!(
            "The median of {} fits at each time, and the middle 80% of them.",
            words::count(names.len() as u64)
        ),
        false => format!("With {}% intervals.", number(100.0 * windows.level, 6)),
    };
    let subtitle = [bands]
        .into_iter()
        .chain(not_drawn(windows.terms.len() - first, "coefficients"))
        .collect::<Vec<_>>()
        .join(" ");
    let own = || format!("{}, in {}", windows.formula, windows.window);
    figure(
        title.map_or_else(own, str::to_owned),
        subtitle,
        by_term.into_iter().map(chart).collect(),
    )
}
