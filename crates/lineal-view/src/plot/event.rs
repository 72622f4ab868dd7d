//! An event study's effects by period.

use lineal::Fit;
use lineal::picture::{Estimate, Event};

use super::percent;
use super::rows::{heights, intervals};
use crate::figure::{Axis, Chart, Ink, Key, Layer, Pen, Scale};

use crate::units::Units;

pub(crate) fn event(fit: &Fit, event: &Event) -> Chart {
    let units = Units::of_event(fit, event);
    // Periods that are numbers keep their distances.
    let numbers: Option<Vec<f64>> = event.periods.iter().map(|name| name.parse().ok()).collect();
    let (scale, places) = match numbers {
        Some(places) if places.iter().all(|x| x.fract() == 0.0) => (Scale::Count, places),
        Some(places) => (Scale::Linear, places),
        None => (
            Scale::Levels(event.periods.clone()),
            (0..event.periods.len()).map(|at| at as f64).collect(),
        ),
    };
    let step = places.array_windows().map(|[a, b]| (b - a).abs()).fold(f64::INFINITY, f64::min);
    let shown = |at: &Estimate| {
        let mut at = *at;
        (at.x, at.value) = (places[at.x as usize], units.size(at.value));
        at.confidence = at.confidence.map(|ends| ends.map(|end| units.size(end)));
        at
    };
    let series =
        Vec::from_iter(event.series.iter().map(|(_, all)| Vec::from_iter(all.iter().map(shown))));
    let unit = if event.logarithm.is_some() { ", %" } else { "" };
    let y = Axis::linear(
        format!("effect on {}{unit}", units.subject),
        series.iter().flat_map(|of| heights(of)).chain([0.0]),
    );
    let mut chart =
        Chart::new(&event.term, Axis::over(&event.period, scale, places.iter().copied()), y);
    let base = event.base.map(|at| {
        format!("Against {} = {}, which is zero by design. ", event.period, event.periods[at])
    });
    let bars =
        fit.standard_errors.as_ref().map(|_| format!("Bars are {}% intervals.", percent(fit)));
    chart.subtitle = base.into_iter().chain(bars).collect();
    chart.level(0.0);
    let zero = event.base.map(|at| [places[at], 0.0]);
    zero.iter().for_each(|[x, _]| chart.upright(*x));
    for (index, (own, ink)) in series.iter().zip(Ink::SERIES.into_iter().cycle()).enumerate() {
        let shift =
            0.4 * step * (index as f64 - (series.len() as f64 - 1.0) / 2.0) / series.len() as f64;
        let mut line = Vec::from_iter(own.iter().map(|at| [at.x + shift, at.value]).chain(zero));
        line.sort_by(|a, b| a[0].total_cmp(&b[0]));
        chart.line(line, Pen::solid(ink, 1.0));
        intervals(&mut chart, own, ink, |[x, y]| [x + shift, y]);
        if series.len() > 1 {
            chart.legend.push((Key::Mark(ink), event.series[index].0.clone()));
        }
    }
    chart.layers.push(Layer::Marks(zero.into_iter().collect(), Ink::Text));
    let is_drawn = |at: usize| {
        event.base == Some(at)
            || event.series.iter().flat_map(|of| &of.1).any(|of| of.x == at as f64)
    };
    let lacking = lineal::words::list(
        (0..places.len()).filter(|&at| !is_drawn(at)).map(|at| &event.periods[at]),
    );
    chart.footnotes.extend((!lacking.is_empty()).then(|| format!("No estimate: {lacking}.")));
    chart
}
