//! The way to the estimates: by step of descent or boosting, or by penalty.

use lineal::picture::{Relation, Surface};
use lineal::results::{Trace, TraceAxis};
use lineal::{Fit, Method, words};

use super::cloud::{axes, scatter};
use super::left_out;
use super::rows::outline;
use crate::figure::{Axis, Chart, Ink, Key, Layer, Pen, Point, Scale};

/// The most lines of a path that are drawn.
const MOST_LINES: usize = 60;

/// The horizontal axis, and where each point of the trace lies along it.
fn along(trace: &Trace) -> (Axis, Vec<f64>) {
    let last = trace.points.last().map_or(0.0, |point| point.at);
    let (title, scale) = match trace.axis {
        TraceAxis::Penalty => ("penalty", Scale::Log),
        // Most of a long run's progress comes in its first few steps.
        TraceAxis::Step if last > 200.0 => ("step", Scale::Log),
        TraceAxis::Step => ("step", Scale::Count),
    };
    let places = trace.points.iter().map(|point| point.at);
    let places = places.map(|at| if scale == Scale::Log { at.log10() } else { at });
    let places: Vec<f64> = places.collect();
    let axis = Axis::over(title, scale, places.iter().copied());
    (if trace.axis == TraceAxis::Penalty { axis.reversed() } else { axis }, places)
}

fn mark_chosen(chart: &mut Chart, trace: &Trace, places: &[f64]) {
    if trace.chosen + 1 < places.len() {
        let (name, at) = (&chart.x.title, words::number(trace.points[trace.chosen].at, 4));
        chart.legend.push((Key::Line(Pen::GUIDE), format!("this fit: {name} {at}")));
        chart.upright(places[trace.chosen]);
    }
}

/// The mean squared error along a trace.
pub(crate) fn loss(trace: &Trace) -> Chart {
    let (x, places) = along(trace);
    let fitted: Vec<f64> = trace.points.iter().map(|point| point.mse).collect();
    let held_out =
        trace.points.iter().map(|point| point.cv_rmse.map_or(f64::NAN, |rmse| rmse * rmse));
    let (least, most) =
        fitted.iter().fold((f64::MAX, 0.0_f64), |(a, b), &mse| (a.min(mse), b.max(mse)));
    let is_log = least > 0.0 && most > 20.0 * least;
    let point = |(&x, mse): (&f64, f64)| [x, if is_log { mse.log10() } else { mse }];
    let line = |values: Vec<f64>| -> Vec<Point> { places.iter().zip(values).map(point).collect() };
    let (fitted, held_out) = (line(fitted), line(held_out.collect()));
    let heights = fitted.iter().chain(&held_out).filter(|[x, _]| x.is_finite()).map(|[_, y]| *y);
    let y =
        Axis::over("mean squared error", if is_log { Scale::Log } else { Scale::Linear }, heights);
    let mut chart = Chart::new(format!("Loss by {}", x.title), x, y);
    chart.named_line("on the fitted rows", fitted.clone(), Pen::solid(Ink::Data, 2.0));
    if fitted.len() <= 40 {
        chart.layers.push(Layer::Rows(fitted, 1, Ink::Data));
    }
    if held_out.iter().any(|[_, y]| y.is_finite()) {
        chart.named_line("cross-validated", held_out, Pen::MODEL.dashed(6.0, 4.0));
    }
    mark_chosen(&mut chart, trace, &places);
    chart
}

/// The slopes along a trace. `scales` is from [`Fit::term_scales`].
pub(crate) fn path(trace: &Trace, scales: &[Option<f64>]) -> Chart {
    let (x, places) = along(trace);
    let line = |(term, scale): (usize, &Option<f64>)| {
        let scale = (*scale)?;
        let points =
            places.iter().zip(&trace.points).map(|(&x, at)| [x, at.estimates[term] * scale]);
        Some((&trace.terms[term], points.filter(|[x, _]| x.is_finite()).collect::<Vec<_>>()))
    };
    let mut lines: Vec<_> = scales.iter().enumerate().filter_map(line).collect();
    let end = |line: &[Point]| line.last().map_or(0.0, |[_, y]| *y);
    lines.sort_by(|a, b| end(&b.1).abs().total_cmp(&end(&a.1).abs()));
    let more = lines.len().saturating_sub(MOST_LINES);
    lines.truncate(MOST_LINES);

    let heights = lines.iter().flat_map(|(_, line)| line).map(|[_, y]| *y).chain([0.0]);
    let title = format!("Coefficients by {}", x.title);
    let mut chart = Chart::new(title, x, Axis::linear("scaled coefficient", heights));
    chart.subtitle =
        "For one standard deviation of each number, or against the reference for a level."
            .to_owned();
    mark_chosen(&mut chart, trace, &places);
    for (rank, (name, line)) in lines.into_iter().enumerate().rev() {
        let named = Ink::SERIES.get(rank).map(|&ink| Pen::solid(ink, 1.8));
        let pen = named.unwrap_or(Pen::solid(Ink::Muted, 1.0));
        if rank < 8 {
            chart.ends.insert(0, (end(&line), name.clone(), pen.ink));
        }
        chart.line(line, pen);
    }
    chart.footnotes.extend(left_out(more));
    chart
}

/// The loss's contours, and the path across them.
pub(crate) fn surface(fit: &Fit, surface: &Surface) -> Chart {
    let Surface { terms, best, contours, path, .. } = surface;
    let axis = |at: usize| {
        let title = match terms[at].as_str() {
            "(Intercept)" if surface.is_centered => format!("height at the mean of {}", terms[0]),
            "(Intercept)" => "intercept".to_owned(),
            term => format!("slope of {term}"),
        };
        // The whole path, and enough of the bowl to see its shape.
        let bowl = contours[if path.len() > 1 { 3 } else { 5 }].1.iter();
        Axis::linear(title, path.iter().chain(bowl).map(|point| point[at]))
    };
    let mut chart = Chart::new("The loss surface", axis(0), axis(1));
    chart.subtitle = "Each ring joins lines of equal mean squared error.".to_owned();
    if surface.is_slice {
        chart.subtitle += " The other slopes are held at least squares.";
    }
    let mut labels = Vec::new();
    for (index, (mse, ring)) in contours.iter().enumerate() {
        chart.line(ring.clone(), Pen::solid(Ink::Data, 1.2 - 0.08 * index as f64));
        let is_seen =
            |at: &&Point| chart.place(**at).iter().all(|share| (0.06..0.94).contains(share));
        let place = ring.iter().find(is_seen).filter(|_| index % 3 == 2 || index == 0);
        labels.extend(place.map(|&at| (at, words::number(*mse, 3))));
    }
    if let [start, .., _] = path[..] {
        let name = match fit.options().method {
            Method::Descent => "descent",
            Method::Boost => "boosting",
            Method::Exact => "as the penalty falls",
        };
        chart.named_line(name, path.clone(), Pen::solid(Ink::Model, 1.6));
        let dots = path.iter().take(if path.len() <= 40 { 40 } else { 1 });
        chart.marks(dots.copied(), Ink::Model);
        labels.insert(0, (start, "start".to_owned()));
    }
    chart.marks([*best], Ink::Text);
    chart.legend.push((Key::Mark(Ink::Text), "least squares".to_owned()));
    chart.layers.push(Layer::Labels(labels));
    chart
}

/// The rows with the line at each step, and the loss surface with the same step marked.
pub(crate) fn with_steps(fit: &Fit, relation: &Relation, bowl: &Surface) -> [Chart; 2] {
    let heights = relation.steps.iter().flatten().map(|[_, y]| *y).filter(|y| y.is_finite());
    let mut rows = axes("The line", &relation.cloud, heights);
    rows.subtitle = "A line that leaves the picture is still far from the rows.".to_owned();
    scatter(&mut rows, &relation.cloud);
    let last = outline(&rows, relation.curve.iter().map(|at| [at.x, at.value]));
    rows.named_line("where it ends", last, Pen::solid(Ink::Text, 1.2).dashed(4.0, 4.0));
    rows.legend.insert(0, (Key::Line(Pen::MODEL), "at this step".to_owned()));
    let mut contours = surface(fit, bowl);
    for (step, (curve, &point)) in relation.steps.iter().zip(&bowl.path).enumerate() {
        let stride = if rows.x.has_levels() { 1 } else { 4 };
        let line = outline(&rows, curve.iter().step_by(stride).copied());
        rows.layers.push(Layer::Step(step, vec![Layer::Line(line, Pen::solid(Ink::Model, 2.5))]));
        contours.layers.push(Layer::Step(step, vec![Layer::Ring(point)]));
    }
    [rows, contours]
}
