//! What a model predicts along one variable: a curve, cell means or an interaction.

use lineal::picture::{Estimate, Findings, Response, Series};
use lineal::{Fit, words};

use super::cloud::{jitter, only_over, scale};
use super::percent;
use super::rows::{heights, intervals};
use crate::figure::{Axis, Chart, Ink, Key, Layer, Pen, Point, Scale};
use crate::units::subject;

/// More levels than this are listed down the side, where each has room for its name.
const MOST_ABREAST: usize = 6;
/// Lines are told apart by these as well as by colour.
const DASHES: [Option<[f64; 2]>; 3] = [None, Some([7.0, 5.0]), Some([1.0, 4.0])];

/// One chart, or one for each series if they are too many to tell apart.
pub(crate) fn response(fit: &Fit, response: &Response) -> Vec<Chart> {
    let together = if response.series.len() > Ink::SERIES.len() { 1 } else { Ink::SERIES.len() };
    response.series.chunks(together).map(|series| chart(fit, response, series)).collect()
}

/// How to read such charts.
pub(crate) fn response_caption(fit: &Fit, findings: &Findings) -> String {
    let interval =
        fit.standard_errors.as_ref().map(|_| format!(", with its {}% interval", percent(fit)));
    let is_log = findings.logarithm.is_some() && fit.generalized.is_none();
    let typical = if is_log { "typical" } else { "average" };
    let dots = match fit.generalized.is_some() {
        _ if fit.is_separated() => {
            return "Each dot is the mean outcome of some rows. A separated fit has no curve."
                .to_owned();
        }
        true => "Dots along a line pool some rows",
        false => "The dots are the rows",
    };
    let groups = if fit.hierarchy.is_some() || fit.absorption.is_some() {
        " and less the groups' own effects"
    } else {
        ""
    };
    let sample = findings
        .sampled
        .map(|rows| format!(" The averages are over a random {} of the rows.", words::count(rows)));
    format!(
        "Lines and marks show the {typical} prediction as one variable changes and the others stay as they are{}. {dots}, adjusted for the other variables{groups}.{}",
        interval.unwrap_or_default(),
        sample.unwrap_or_default()
    )
}

fn chart(fit: &Fit, response: &Response, shown: &[Series]) -> Chart {
    let (all, first) = (&response.series, &shown[0].cloud);
    let extents = || all.iter().flat_map(|series| series.cloud.extent()[0]);
    let mut values =
        Vec::from_iter(all.iter().flat_map(|of| &of.cloud.points).map(|point| point[1]));
    values.sort_by(f64::total_cmp);
    // The last few rows of a long tail would flatten the curve.
    let trim = values.len() / 400;
    let core = values.get(trim).into_iter().chain(values.iter().rev().nth(trim)).copied();
    let across = [extents().fold(f64::NAN, f64::min), extents().fold(f64::NAN, f64::max)];
    let across = if response.is_pooled { span(all) } else { across };
    let is_seen =
        |at: &&Estimate| !first.x.levels.is_empty() || (across[0]..=across[1]).contains(&at.x);
    let curves = Vec::from_iter(all.iter().flat_map(|of| &of.curve).filter(is_seen).copied());
    // Neither they nor an unusually wide interval may more than double the axis.
    let mut intervals = Vec::from_iter(curves.iter().filter_map(|at| at.confidence));
    intervals.sort_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    let usual =
        intervals[..(intervals.len() / 2 + 1).min(intervals.len())].iter().flatten().copied();
    let plain = Axis::linear("", core.chain(curves.iter().map(|at| at.value)).chain(usual)).range;
    let slack = (plain[1] - plain[0]) / 2.0;
    let reach = heights(&curves).map(|value| value.max(plain[0] - slack).min(plain[1] + slack));
    let own = values
        .iter()
        .copied()
        .filter(|value| (plain[0] - slack..=plain[1] + slack).contains(value));
    let name = subject(fit, &first.y.name);
    let y = Axis::over(
        name.strip_prefix("the ").filter(|_| name != first.y.name).unwrap_or(&name),
        scale(&first.y, [0.5; 2]),
        own.chain(reach),
    );
    let mut chart = Chart::new("", Axis::over(&first.x.name, scale(&first.x, across), across), y);

    let hidden = shown
        .iter()
        .flat_map(|of| &of.cloud.points)
        .filter(|point| !(0.0..=1.0).contains(&chart.y.place(point[1])));
    let hidden = hidden.count() as u64 + shown.iter().map(|of| of.cloud.n_far).sum::<u64>();
    chart
        .footnotes
        .extend((hidden > 0).then(|| format!("Off the axes: {}.", words::counted(hidden, "row"))));
    let rare = response.more_levels as u64;
    chart
        .footnotes
        .extend((rare > 0).then(|| format!("Left out: {}.", words::counted(rare, "rarer level"))));
    let label = |series: &Series| {
        response
            .within
            .as_ref()
            .zip(series.name.as_ref())
            .map(|(within, name)| format!("{within} = {name}"))
    };
    let inks = match shown {
        [only] => {
            chart.title = label(only).unwrap_or_default();
            vec![(Ink::Data, Pen::MODEL)]
        }
        _ => {
            let pen = |(ink, dash)| (ink, Pen { ink, width: 2.0, dash });
            let inks = Vec::from_iter(
                Ink::SERIES.into_iter().zip(DASHES.into_iter().cycle()).map(pen).take(shown.len()),
            );
            chart.legend.extend(
                inks.iter()
                    .zip(shown)
                    .filter_map(|((_, pen), of)| Some((Key::Line(*pen), label(of)?))),
            );
            inks
        }
    };
    match first.x.levels.is_empty() {
        true => curves_over_rows(&mut chart, response, shown, &inks),
        false => means(&mut chart, response, shown, &inks),
    }
    chart
}

/// From the first row to the last.
fn span(all: &[Series]) -> [f64; 2] {
    let ends = || all.iter().flat_map(|series| series.stretches.iter().flatten().copied());
    [ends().fold(f64::NAN, f64::min), ends().fold(f64::NAN, f64::max)]
}

fn crowd(shown: &[Series]) -> u64 {
    // Rows stand behind the model here, so even a few hundred are drawn small.
    4 * shown.iter().map(|series| series.cloud.points.len() as u64).sum::<u64>()
}

fn curves_over_rows(chart: &mut Chart, response: &Response, shown: &[Series], inks: &[(Ink, Pen)]) {
    for (series, &(ink, _)) in shown.iter().zip(inks).filter(|_| !response.is_pooled) {
        chart.layers.push(Layer::Rows(series.cloud.points.clone(), crowd(shown), ink));
    }
    for (Series { curve, stretches, .. }, &(_, pen)) in shown.iter().zip(inks) {
        let edges = curve.iter().map(|at| {
            at.confidence.map_or([at.x, f64::NAN, f64::NAN], |[low, high]| [at.x, low, high])
        });
        chart.layers.push(Layer::Band(only_over(stretches, &Vec::from_iter(edges)), pen.ink, 0.22));
    }
    for (Series { curve, stretches, cloud, .. }, &(ink, pen)) in shown.iter().zip(inks) {
        let line = only_over(stretches, &Vec::from_iter(curve.iter().map(|at| [at.x, at.value])));
        if !response.is_pooled {
            chart.line(line.clone(), Pen::solid(Ink::Paper, 4.0));
        }
        chart.line(line, pen);
        if response.is_pooled {
            chart.marks(cloud.points.clone(), ink);
        } else if curve.len() == 1 {
            intervals(chart, curve, pen.ink, |point| point);
        }
    }
}

fn means(chart: &mut Chart, response: &Response, shown: &[Series], inks: &[(Ink, Pen)]) {
    let levels = &shown[0].cloud.x.levels;
    let is_listed = levels.len() > MOST_ABREAST;
    let mut order = Vec::from_iter(0..levels.len());
    if is_listed && !response.is_ordered {
        let height = |level: usize| {
            let own =
                response.series.iter().flat_map(|of| &of.curve).filter(|at| at.x == level as f64);
            own.clone().map(|at| at.value).sum::<f64>() / own.count() as f64
        };
        order.sort_by(|&a, &b| height(b).total_cmp(&height(a)));
    }
    if is_listed {
        let names = Scale::Levels(order.iter().map(|&at| levels[at].clone()).collect());
        chart.x = std::mem::replace(
            &mut chart.y,
            Axis::over(&shown[0].cloud.x.name, names, []).reversed(),
        );
    }
    let width = 0.7 / shown.len() as f64;
    let placed = |series: usize, [x, y]: Point| {
        let position = order
            .iter()
            .position(|&level| level as f64 == x.round())
            .map_or(f64::NAN, |at| at as f64);
        let x =
            position + (x - x.round()) + width * (series as f64 - (shown.len() as f64 - 1.0) / 2.0);
        if is_listed { [y, x] } else { [x, y] }
    };
    for (index, (Series { cloud, curve, .. }, &(ink, _))) in shown.iter().zip(inks).enumerate() {
        let mut points = cloud.points.clone();
        if !response.is_pooled {
            jitter(&mut points, 0.7 * width);
            chart.layers.push(Layer::Rows(
                points.iter().map(|&at| placed(index, at)).collect(),
                crowd(shown),
                ink,
            ));
        } else if curve.is_empty() {
            chart.marks(points.iter().map(|&at| placed(index, at)), ink);
        }
    }
    for (index, (Series { curve, .. }, &(_, pen))) in shown.iter().zip(inks).enumerate() {
        // Lines that are not parallel show an interaction. None crosses an empty cell.
        for run in curve.chunk_by(|a, b| b.x - a.x == 1.0).filter(|_| shown.len() > 1 && !is_listed)
        {
            chart.line(
                run.iter().map(|at| placed(index, [at.x, at.value])).collect(),
                Pen { width: 1.4, ..pen },
            );
        }
        intervals(chart, curve, pen.ink, |point| placed(index, point));
    }
}
