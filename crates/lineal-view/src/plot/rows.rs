//! The pictures that show a fit's rows.

use lineal::check::Bin;
use lineal::picture::{Cloud, Estimate, Leverage, Picture, Pictures, Relation};
use lineal::{Fit, words};

use super::cloud::{TREND, axes, explain_shades, label, only_over, scatter, trend};
use super::percent;
use crate::figure::{Axis, Chart, Ink, Key, Layer, Pen, Scale, round_up};
use crate::summary::equation;

/// The opacities of the band for the mean and of the band for new rows.
const BANDS: [f64; 2] = [0.28, 0.1];

type Bounds = fn(&Estimate) -> Option<[f64; 2]>;

/// Adds an interval round a curve, and says whether it has one.
fn band(
    chart: &mut Chart,
    (curve, stretches): (&[Estimate], &[[f64; 2]]),
    bounds: Bounds,
    opacity: f64,
) -> bool {
    let edges =
        |at: &Estimate, x: f64| bounds(at).map_or([f64::NAN; 3], |[low, high]| [x, low, high]);
    let edges = match chart.x.has_levels() {
        true => curve
            .iter()
            .flat_map(|at| [-0.38, 0.38, f64::NAN].map(|dx| edges(at, at.x + dx)))
            .collect(),
        false => only_over(stretches, &Vec::from_iter(curve.iter().map(|at| edges(at, at.x)))),
    };
    chart.layers.push(Layer::Band(edges, Ink::Model, opacity));
    curve.iter().any(|at| bounds(at).is_some())
}

/// A curve's points, or a bar across each level.
pub(super) fn outline(chart: &Chart, points: impl Iterator<Item = [f64; 2]>) -> Vec<[f64; 2]> {
    match chart.x.has_levels() {
        true => points.flat_map(|[x, y]| [-0.38, 0.38, f64::NAN].map(|dx| [x + dx, y])).collect(),
        false => points.collect(),
    }
}

fn course(chart: &Chart, cloud: &Cloud, curve: &[Estimate]) -> Vec<[f64; 2]> {
    let line = outline(chart, curve.iter().map(|at| [at.x, at.value]));
    if chart.x.has_levels() { line } else { only_over(&cloud.stretches(), &line) }
}

pub(super) fn heights(curve: &[Estimate]) -> impl Iterator<Item = f64> {
    let each =
        |at: &Estimate| at.confidence.into_iter().chain(at.prediction).flatten().chain([at.value]);
    curve.iter().flat_map(each).filter(|value| value.is_finite())
}

/// The picture of a fit as a whole, if it was gathered.
pub(crate) fn whole(fit: &Fit, pictures: &Pictures) -> Option<Chart> {
    let relation = pictures.fit.as_ref()?;
    let is_calibration = relation.curve.is_empty() && pictures.calibration.len() > 1;
    Some(if is_calibration {
        calibration(fit, &pictures.calibration)
    } else {
        fit_chart(fit, relation)
    })
}

fn calibration(fit: &Fit, pools: &[Estimate]) -> Chart {
    let values = || heights(pools).chain(pools.iter().map(|pool| pool.x)).chain([0.0]);
    let [x, y] =
        ["predicted probability", "share observed"].map(|title| Axis::linear(title, values()));
    let mut chart = Chart::new("Calibration", x, y);
    chart.subtitle = format!(
        "Each point pools fitted rows with like predictions, with its {}% interval. Points on the diagonal happen as often as predicted.",
        percent(fit)
    );
    chart.line(chart.x.range.map(|x| [x, x]).into(), Pen::GUIDE);
    chart.line(pools.iter().map(|at| [at.x, at.value]).collect(), Pen::solid(Ink::Data, 1.0));
    intervals(&mut chart, pools, Ink::Data, |point| point);
    chart
}

/// Adds a mark for each estimate, on a bar that is its interval. `placed` moves each point.
pub(super) fn intervals(
    chart: &mut Chart,
    estimates: &[Estimate],
    ink: Ink,
    placed: impl Fn([f64; 2]) -> [f64; 2],
) {
    let bars = estimates.iter().filter_map(|at| {
        at.confidence.map(|[low, high]| [[at.x, low], [at.x, high], [f64::NAN; 2]])
    });
    chart.line(bars.flatten().map(&placed).collect(), Pen::solid(ink, 2.0));
    chart.marks(estimates.iter().map(|at| placed([at.x, at.value])), ink);
}

/// The rows with the line and its bands, or else observed against fitted.
pub(super) fn fit_chart(fit: &Fit, Relation { cloud, curve, .. }: &Relation) -> Chart {
    let mut chart = axes(&fit.formula, cloud, heights(curve));
    let digits = crate::document::share_digits(fit.r_squared, 4);
    let facts =
        [("R²", fit.r_squared, digits), ("RMSE", fit.rmse, 4)].map(|(name, value, digits)| {
            value.map(|value| format!(", {name} {}", words::number(value, digits)))
        });
    let facts: String = facts.into_iter().flatten().collect();
    let equation = equation(fit);
    // The picture has room for a short equation only.
    let equation = (equation.len() <= 7).then(|| format!("{};  ", equation.join(" ")));
    chart.subtitle =
        format!("{}{}{facts}", equation.unwrap_or_default(), words::counted(fit.n, "row"));
    let has_new = band(&mut chart, (curve, &cloud.stretches()), |at| at.prediction, BANDS[1]);
    scatter(&mut chart, cloud);
    explain_shades(&mut chart, cloud);
    if curve.is_empty() {
        let diagonal = chart.x.range.map(|x| [x, x]).into();
        chart.named_line("observed = fitted", diagonal, Pen::MODEL);
    } else {
        let has_mean = band(&mut chart, (curve, &cloud.stretches()), |at| at.confidence, BANDS[0]);
        // A band that fills the picture goes behind the rows.
        let is_wide = |[low, high]: [f64; 2]| chart.y.place(high) - chart.y.place(low) > 0.5;
        if curve.iter().filter_map(|at| at.confidence).all(is_wide) {
            chart.layers.rotate_right(1);
        }
        let line = course(&chart, cloud, curve);
        chart.named_line("fit", line, Pen::MODEL);
        let keys = [(has_mean, BANDS[0], "confidence"), (has_new, BANDS[1], "prediction")];
        for (_, opacity, name) in keys.into_iter().filter(|key| key.0) {
            chart.legend.push((Key::Band(opacity), format!("{}% {name}", percent(fit))));
        }
    }
    // Among few rows each is plain to see; in a density the influential ones would be lost.
    if cloud.density.is_some() && !cloud.notable.is_empty() {
        chart.marks(cloud.notable.iter().map(|(at, _)| *at), Ink::Text);
        chart.legend.push((Key::Mark(Ink::Text), "most influential".to_owned()));
    }
    chart
}

/// One predictor's partial residuals.
pub(crate) fn effect(Relation { name, cloud, curve, .. }: &Relation) -> Chart {
    let mut chart = axes(name, cloud, heights(curve));
    if chart.x.title == chart.title {
        chart.x.title.clear();
    }
    scatter(&mut chart, cloud);
    band(&mut chart, (curve, &cloud.stretches()), |at| at.confidence, BANDS[0]);
    chart.line(course(&chart, cloud, curve), Pen::MODEL);
    if cloud.x.levels.is_empty() {
        trend(&mut chart, cloud, TREND);
    }
    chart
}

/// One of the pictures of the residuals, if it was gathered.
pub(crate) fn diagnostic(kind: Picture, pictures: &Pictures) -> Option<Chart> {
    match kind {
        Picture::Residuals => pictures.residuals.as_ref().map(residuals),
        Picture::Scale => pictures.scale.as_ref().map(scale),
        Picture::Order => pictures.order.as_ref().map(order),
        Picture::Histogram => pictures.histogram.as_deref().map(histogram),
        Picture::Qq => pictures.qq.as_ref().map(qq),
        Picture::Leverage => pictures.leverage.as_ref().map(leverage),
        _ => None,
    }
}

fn smoothed(title: &str, reading: &str, cloud: &Cloud, guide: f64) -> Chart {
    let mut chart = Chart { subtitle: reading.to_owned(), ..axes(title, cloud, [guide]) };
    scatter(&mut chart, cloud);
    explain_shades(&mut chart, cloud);
    chart.level(guide);
    trend(&mut chart, cloud, Pen::MODEL);
    label(&mut chart, cloud);
    chart
}

fn residuals(cloud: &Cloud) -> Chart {
    let reading =
        "The solid trend should stay near zero. A bend is a pattern that the model misses.";
    smoothed("Residuals", reading, cloud, 0.0)
}

/// The mean residual of rows with like fitted values, for outcomes too coarse to show one by one.
pub(crate) fn binned(bins: &[Bin]) -> Chart {
    let edges: Vec<_> =
        bins.iter().map(|bin| [bin.fitted, -2.0 * bin.std_error, 2.0 * bin.std_error]).collect();
    let points: Vec<_> = bins.iter().map(|bin| [bin.fitted, bin.residual]).collect();
    let heights =
        edges.iter().flat_map(|edge| [edge[1], edge[2]]).chain(points.iter().map(|point| point[1]));
    let x = Axis::linear("mean fitted value", points.iter().map(|point| point[0]));
    let mut chart = Chart::new("Binned residuals", x, Axis::linear("mean residual", heights));
    chart.subtitle = "Each point pools rows with like fitted values. Most should lie in the band, with no pattern.".to_owned();
    chart.layers.push(Layer::Band(edges, Ink::Model, 0.16));
    chart.level(0.0);
    chart.marks(points, Ink::Data);
    chart
}

fn order(cloud: &Cloud) -> Chart {
    let reading =
        "There should be no runs, waves or drift. They mean that neighbouring rows are alike.";
    smoothed("Residuals in order", reading, cloud, 0.0)
}

fn histogram(bars: &[[f64; 2]]) -> Chart {
    let half = 4.0 / bars.len() as f64;
    let bell = (-80..=80).map(|step| f64::from(step) / 20.0);
    let bell: Vec<_> =
        bell.map(|z| [z, (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt()]).collect();
    let heights = bars.iter().chain(&bell).map(|[_, height]| *height);
    let x = Axis::linear("standardised residual", [-4.0, 4.0]);
    let mut chart = Chart::new("The residuals' shape", x, Axis::linear("density", heights));
    chart.y.range[0] = 0.0;
    chart.subtitle =
        "The bars should balance about zero. Normal errors would follow the curve.".to_owned();
    let edges = bars.iter().flat_map(|&[x, height]| {
        [-0.92, 0.92, f64::NAN].map(|side| [x + side * half, 0.0, height])
    });
    chart.layers.push(Layer::Band(edges.collect(), Ink::Data, 0.5));
    chart.upright(0.0);
    chart.line(bell, Pen::MODEL);
    chart
}

fn scale(cloud: &Cloud) -> Chart {
    /// The mean of `√|z|` for a standard normal `z`.
    const EXPECTED: f64 = 0.8222;
    let reading = "The solid trend should be level. Where it is higher, the errors are wider.";
    smoothed("Spread of the residuals", reading, cloud, EXPECTED)
}

fn qq(Relation { cloud, curve, .. }: &Relation) -> Chart {
    let mut chart = axes("Normal quantiles", cloud, heights(curve));
    chart.subtitle = "Normal errors follow the line, mostly within the band. Ends that peel away are skew or heavy tails.".to_owned();
    band(&mut chart, (curve, &[]), |at| at.confidence, 0.16);
    chart.line(chart.x.range.map(|x| [x, x]).into(), Pen::solid(Ink::Model, 1.5));
    scatter(&mut chart, cloud);
    label(&mut chart, cloud);
    chart
}

fn leverage(picture: &Leverage) -> Chart {
    let (cloud, is_log) = (&picture.cloud, picture.cloud.density.is_some());
    let mut chart = axes("Influence", cloud, [0.0, -2.0, 2.0]);
    chart.subtitle = "Rows far to the right and far from zero pull hardest. Dashes join rows of equal Cook's distance; over 0.5 deserves a look.".to_owned();
    if is_log {
        chart.x.scale = Scale::Log;
    }
    scatter(&mut chart, cloud);
    explain_shades(&mut chart, cloud);
    chart.level(0.0);
    // With many rows no distance nears 0.5, and that contour would be out of sight.
    let near = round_up(picture.worst / 2.5);
    let distances = if picture.worst < 0.3 { [round_up(near / 5.0), near] } else { [0.5, 1.0] };
    let [left, right] = chart.x.range;
    let mut labels = Vec::new();
    for (distance, side) in
        distances.into_iter().flat_map(|distance| [(distance, -1.0), (distance, 1.0)])
    {
        let point = |step: u32| {
            let x = left + (right - left) * f64::from(step) / 200.0;
            [x, side * picture.contour(distance, if is_log { 10_f64.powf(x) } else { x })]
        };
        let line: Vec<_> = (0..=200).map(point).collect();
        let is_seen =
            |at: &&[f64; 2]| chart.place(**at).iter().all(|share| (0.04..0.96).contains(share));
        labels.extend(line.iter().rfind(is_seen).map(|&at| (at, words::number(distance, 2))));
        chart.line(line, Pen::solid(Ink::Model, 1.2).dashed(5.0, 4.0));
    }
    label(&mut chart, cloud);
    chart.layers.push(Layer::Labels(labels));
    if picture.pinned > 0 {
        let rows = words::counted(picture.pinned, "row");
        let note = format!("Not drawn: {rows} of leverage 1, through which the fit must pass.");
        chart.footnotes.push(note);
    }
    chart
}
