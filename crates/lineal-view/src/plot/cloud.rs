//! What every scatter has: axes that suit the rows, the rows, and word of any that lie far out.

use lineal::picture::{Cloud, Variable};
use lineal::source::{Kind, Place};
use lineal::words;

use crate::figure::{Axis, Chart, Ink, Layer, Pen, Point, Scale};

/// A trend that the rows themselves show.
pub(super) const TREND: Pen = Pen::solid(Ink::Text, 1.5).dashed(5.0, 4.0);
/// How many of the rows that lie far out get an arrow.
const ARROWS: usize = 12;

pub(super) fn scale(variable: &Variable, [low, high]: Point) -> Scale {
    match variable.kind {
        _ if !variable.levels.is_empty() => Scale::Levels(variable.levels.clone()),
        Kind::Date => Scale::Days,
        Kind::DateTime => Scale::Seconds,
        _ if low.fract() == 0.0 && high.fract() == 0.0 && high - low > 2.0 => Scale::Count,
        _ => Scale::Linear,
    }
}

/// Axes for a cloud. The vertical one stretches to hold `also`, though not to twice its length.
pub(super) fn axes(
    title: impl Into<String>,
    cloud: &Cloud,
    also: impl IntoIterator<Item = f64>,
) -> Chart {
    let [across, [low, high]] = cloud.extent();
    let slack = if high > low { 0.4 * (high - low) } else { f64::INFINITY };
    let also = also.into_iter().map(|value| value.min(high + slack).max(low - slack));
    let x = Axis::over(&cloud.x.name, scale(&cloud.x, across), across);
    let y = Axis::over(&cloud.y.name, scale(&cloud.y, [low, high]), also.chain([low, high]));
    Chart::new(title, x, y)
}

/// Spreads each level's rows over a width. Multiples of the golden ratio do so evenly, and the same way each time.
pub(super) fn jitter(points: &mut [Point], width: f64) {
    for (point, index) in points.iter_mut().zip(1..) {
        point[0] += width * ((f64::from(index) * 0.618_033_988_75).fract() - 0.5);
    }
}

/// A line or a band, broken where there are no rows. A value that stands alone gets a short dash.
pub(super) fn only_over<const N: usize>(
    stretches: &[[f64; 2]],
    line: &[[f64; N]],
) -> Vec<[f64; N]> {
    let (Some((first, last)), [start, .., end]) = (stretches.first().zip(stretches.last()), line)
    else {
        return line.to_vec();
    };
    let at = |x: f64| {
        let next = line.partition_point(|point| point[0] < x).min(line.len() - 1);
        let (from, to) = (line[next.saturating_sub(1)], line[next]);
        let share = (x - from[0]) / (to[0] - from[0]);
        if share < 1.0 {
            std::array::from_fn(|axis| from[axis] + share * (to[axis] - from[axis]))
        } else {
            to
        }
    };
    let (mut pieces, dash) = (Vec::new(), 0.012 * (last[1] - first[0]));
    for [low, high] in stretches.iter().map(|[low, high]| [low.max(start[0]), high.min(end[0])]) {
        if low <= high {
            let (mut left, mut right, short) =
                (at(low), at(high), (dash - (high - low) / 2.0).max(0.0));
            (left[0], right[0]) = (left[0] - short, right[0] + short);
            let inner = line.iter().copied().filter(|point| low < point[0] && point[0] < high);
            pieces.extend([left].into_iter().chain(inner).chain([right, [f64::NAN; N]]));
        }
    }
    pieces
}

/// Adds the rows.
pub(super) fn scatter(chart: &mut Chart, cloud: &Cloud) {
    chart.layers.extend(cloud.density.clone().map(Layer::Shades));
    let mut points = cloud.points.clone();
    if !cloud.x.levels.is_empty() {
        jitter(&mut points, 0.56);
    }
    chart.layers.push(Layer::Rows(points, cloud.rows, Ink::Data));
    let far = &cloud.far[..cloud.far.len().min(ARROWS)];
    chart.marks(far.to_vec(), Ink::Data);
    if let Some(&[x, y]) = far.first() {
        let (count, at) =
            (words::count(cloud.n_far), format!("({}, {})", chart.x.show(x), chart.y.show(y)));
        chart.footnotes.push(match cloud.n_far {
            1 => format!("1 row lies off the axes, at {at}."),
            _ => format!("{count} rows lie off the axes, the farthest at {at}."),
        });
    }
}

/// Says what the shading is, on a chart that has room to.
pub(super) fn explain_shades(chart: &mut Chart, cloud: &Cloud) {
    let how =
        if cloud.x.levels.is_empty() { "the deeper the colour" } else { "the wider the shape" };
    let note = format!("{}: {how}, the more there are.", words::counted(cloud.rows, "row"));
    chart.footnotes.splice(0..0, cloud.density.as_ref().map(|_| note));
}

/// Adds a line through the rows, or a mark at each level's mean.
pub(super) fn trend(chart: &mut Chart, cloud: &Cloud, pen: Pen) {
    chart.layers.push(match cloud.x.levels.is_empty() {
        true => Layer::Line(only_over(&cloud.stretches(), &cloud.smooth()), pen),
        false => Layer::Marks(cloud.smooth(), pen.ink),
    });
}

/// Marks and names the notable rows.
pub(super) fn label(chart: &mut Chart, cloud: &Cloud) {
    let name = |place: &Place| match (place.line, place.row) {
        (Some(line), _) => format!("line {line}"),
        (None, Some(row)) => format!("row {row}"),
        (None, None) => String::new(),
    };
    chart.marks(cloud.notable.iter().map(|(at, _)| *at), Ink::Text);
    let labels = cloud.notable.iter().map(|(at, place)| (*at, name(place)));
    chart.layers.push(Layer::Labels(labels.filter(|(_, name)| !name.is_empty()).collect()));
}
