//! What every scatter has: axes that suit the rows, the rows, and word of any that lie far out.

use lineal::picture::{Cloud, Variable};
use lineal::source::{Kind, Place};
use lineal::words;

use crate::figure::{Axis, Chart, Ink, Layer, Pen, Point, Scale};

/// A trend that the rows themselves show.
pub(super) const TREND: Pen = Pen::solid(Ink::Text, 1.5).dashed(5.0, 4.0);
/// How many of the rows that lie far out get an arrow.
const ARROWS: usize = 12;

fn scale(variable: &Variable, [low, high]: Point) -> Scale {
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

/// Adds the rows.
pub(super) fn scatter(chart: &mut Chart, cloud: &Cloud) {
    chart.layers.extend(cloud.density.clone().map(Layer::Shades));
    let mut points = cloud.points.clone();
    if !cloud.x.levels.is_empty() {
        // Multiples of the golden ratio spread the rows of a level evenly, and the same way each time.
        for (point, index) in points.iter_mut().zip(1..) {
            point[0] += 0.56 * ((f64::from(index) * 0.618_033_988_75).fract() - 0.5);
        }
    }
    chart.layers.push(Layer::Rows(points, cloud.rows));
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
        true => Layer::Line(cloud.smooth(), pen),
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
