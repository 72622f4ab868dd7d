//! The estimates and their intervals, on a scale that lets them be compared.

use lineal::check::Vif;
use lineal::{Fit, words};

use super::{left_out, percent};
use crate::figure::{Axis, Chart, Ink, Pen, Scale};
use crate::generalized::left_side;

/// `scales` is from [`Fit::term_scales`]. If there are more than `most`, the largest are shown.
pub(crate) fn coefficients(fit: &Fit, scales: &[Option<f64>], most: usize) -> Chart {
    let all = || fit.coefficients.iter().zip(scales).enumerate();
    let slopes = scales.iter().flatten().count();
    // A lone slope has nothing to be compared with, so it keeps its own units.
    let is_scaled = slopes > 1 && scales.iter().flatten().any(|scale| *scale != 1.0);
    let shown = all().filter(|(_, (_, scale))| slopes == 0 || scale.is_some());
    let scaled = |(index, (each, scale)): (usize, (&lineal::Coefficient, &Option<f64>))| {
        let scale = scale.filter(|_| is_scaled).unwrap_or(1.0);
        let values = [each.conf_low, each.estimate, each.conf_high];
        (index, values.map(|value| value.map_or(f64::NAN, |value| value * scale)))
    };
    let (mut rows, unknown): (Vec<_>, Vec<_>) =
        shown.map(scaled).partition(|(_, [_, value, _])| !value.is_nan());
    let more = rows.len().saturating_sub(most);
    rows.sort_by(|a, b| b.1[1].abs().total_cmp(&a.1[1].abs()));
    rows.truncate(most);
    rows.sort_by_key(|(index, _)| *index);

    let name = |(index, _): &(usize, [f64; 3])| fit.coefficients[*index].term.clone();
    let values = rows.iter().flat_map(|(_, values)| *values).chain([0.0]);
    let title =
        if is_scaled { format!("difference in {}", left_side(fit)) } else { "estimate".to_owned() };
    let terms = Axis::over("", Scale::Levels(rows.iter().map(name).collect()), []).reversed();
    let mut chart = Chart::new("Coefficients", Axis::linear(title, values), terms);
    let sentences = [
        is_scaled.then(|| {
            "For one standard deviation of each number, or against the reference for a level."
                .to_owned()
        }),
        fit.standard_errors.as_ref().map(|_| format!("Bars are {}% intervals.", percent(fit))),
    ];
    chart.subtitle = sentences.into_iter().flatten().collect::<Vec<_>>().join(" ");
    chart.upright(0.0);
    let rows = || (0..).map(f64::from).zip(rows.iter().map(|(_, values)| *values));
    let bars = rows().flat_map(|(y, [low, _, high])| [[low, y], [high, y], [f64::NAN; 2]]);
    chart.line(bars.collect(), Pen::solid(Ink::Data, 2.0));
    chart.marks(rows().map(|(y, [_, value, _])| [value, y]), Ink::Data);
    chart.footnotes.extend(left_out(more));
    let footnote = format!("No estimate: {}.", words::list(unknown.iter().map(name)));
    chart.footnotes.extend((!unknown.is_empty()).then_some(footnote));
    chart
}

/// The largest variance inflation factors, if there are terms to compare.
pub(crate) fn inflation(factors: &[Vif]) -> Option<Chart> {
    const MOST: usize = 12;
    let size = |factor: &Vif| factor.vif.map_or(f64::INFINITY, f64::log10);
    let mut shown: Vec<&Vif> = factors.iter().collect();
    shown.sort_by(|a, b| size(b).total_cmp(&size(a)));
    shown.truncate(MOST);
    let sizes = shown.iter().map(|factor| size(factor));
    let x = Axis::over("variance inflation factor", Scale::Log, sizes.clone().chain([0.0, 1.0]));
    let names = shown.iter().map(|factor| factor.term.clone()).collect();
    let mut chart =
        Chart::new("Overlap between terms", x, Axis::over("", Scale::Levels(names), []).reversed());
    chart.subtitle = "At 1 a term is unrelated to the others. Past 10 they nearly repeat it, and its estimate is imprecise.".to_owned();
    chart.upright(1.0);
    chart.marks(sizes.zip(0..).map(|(x, row)| [x, f64::from(row)]), Ink::Data);
    chart.footnotes.extend(left_out(factors.len() - shown.len()));
    (factors.len() > 1).then_some(chart)
}
