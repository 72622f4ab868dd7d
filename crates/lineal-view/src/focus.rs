//! One coefficient under every defensible alternative: a sentence, a table and a picture.

use lineal::check::{Alternative, Focus};
use lineal::{Fit, words};

use crate::document::{Block, Cell, Document, Table, percent, share};
use crate::figure::{Axis, Chart, Figure, Ink, Key, Pen, Scale};

pub(crate) fn title(focus: &Focus) -> String {
    format!("Would the conclusion on {} survive?", focus.term)
}

/// The sentence, the table and the figures, with a picture of this width.
pub(crate) fn add(document: &mut Document, fit: &Fit, focus: &Focus, width: f64) {
    document.paragraph(&focus.message);
    let row = |each: &Alternative| {
        let ends = [each.conf_low, each.conf_high].map(|end| Cell::number(end, 4));
        [Cell::text(&each.name), Cell::number(each.estimate, 4)]
            .into_iter()
            .chain(ends)
            .chain([Cell::p_value(each.p_value)])
            .collect()
    };
    let [low, high] = ["low", "high"].map(|end| format!("{}% {end}", percent(fit)));
    document.push(Block::Table(Table::new(
        ["alternative", "estimate", &low, &high, "p"],
        focus.alternatives.iter().map(row),
    )));
    let chart = chart(fit, focus);
    document
        .push(Block::Picture { svg: chart.svg(width), terminal: Figure::from(chart).terminal() });
    let facts = Vec::from_iter(confounding(fit, focus).into_iter().chain(flip(fit, focus)));
    if !facts.is_empty() {
        document.push(Block::Bullets(facts));
    }
}

fn confounding(
    fit: &Fit,
    Focus { term, robustness_value, strongest_control, .. }: &Focus,
) -> Option<String> {
    let control = strongest_control.as_ref().map(|of| {
        format!(
            " The strongest control, {}, explains {} and {}.",
            of.term,
            share(of.share_of_term),
            share(of.share_of_response)
        )
    });
    Some(format!(
        "To bring the estimate to zero, an unseen cause would have to explain {} of what the model leaves in both {term} and {} (the robustness value).{}",
        share((*robustness_value)?),
        fit.response,
        control.unwrap_or_default()
    ))
}

fn flip(fit: &Fit, focus: &Focus) -> Option<String> {
    let searched = focus.rows_searched.filter(|&rows| rows > 0)?;
    Some(match focus.rows_to_flip {
        Some(rows) if fit.options().counts.is_some() => {
            format!("Leaving out {} of the data changes its sign.", words::counted(rows, "line"))
        }
        Some(rows) => format!(
            "Leaving out {} ({}) changes its sign.",
            words::counted(rows, "row"),
            share(rows as f64 / fit.n as f64)
        ),
        None => format!(
            "Its sign holds without the {} that most support it.",
            words::counted(searched, "row")
        ),
    })
}

/// The estimates and their intervals, one above the other.
pub(crate) fn chart(fit: &Fit, Focus { term, alternatives, .. }: &Focus) -> Chart {
    let values =
        alternatives.iter().flat_map(|of| [of.conf_low, Some(of.estimate), of.conf_high]).flatten();
    let names = Scale::Levels(alternatives.iter().map(|of| of.name.clone()).collect());
    let mut chart = Chart::new(
        format!("{term} under each alternative"),
        Axis::linear("estimate", values.chain([0.0])),
        Axis::over("", names, []).reversed(),
    );
    chart.subtitle = format!("Bars are {}% intervals. The dashed line is at zero.", percent(fit));
    chart.upright(0.0);
    let conclusion =
        |of: &Alternative| of.is_significant().map(|is| is.then_some(of.estimate > 0.0));
    for (row, each) in (0..).map(f64::from).zip(alternatives) {
        let differs = !each.is_sampled
            && conclusion(each).is_some()
            && conclusion(each) != conclusion(&alternatives[0]);
        let ink = if differs { Ink::Model } else { Ink::Data };
        chart.line(
            [each.conf_low, each.conf_high].into_iter().flatten().map(|x| [x, row]).collect(),
            Pen::solid(ink, 2.0),
        );
        chart.marks([[each.estimate, row]], ink);
        if differs && chart.legend.is_empty() {
            chart.legend.push((Key::Mark(ink), "another conclusion".to_owned()));
        }
    }
    chart
}
