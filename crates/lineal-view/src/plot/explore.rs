//! An exploration, as a table and as a grid of pictures.

use lineal::explore::Description;
use lineal::message::option::TARGET;
use lineal::source::Kind;
use lineal::{Error, Executor, Exploration, Result, words};

use super::MOST_PANELS;
use super::cloud::{axes, scatter, trend};
use crate::document::{Block, Cell, Document, Table};
use crate::figure::{Figure, Pen};

fn kind(column: &Description) -> &'static str {
    match column.kind {
        Kind::Number => "number",
        Kind::Text => "text",
        Kind::Boolean => "true/false",
        Kind::Date => "date",
        Kind::DateTime => "time",
    }
}

fn range(column: &Description) -> String {
    let show = |value: f64, digits: usize| match column.kind {
        Kind::Number => words::number(value, digits),
        kind => kind.label(value),
    };
    match (column.min.zip(column.max), column.levels) {
        (Some((min, max)), _) if min == max => format!("always {}", show(min, 6)),
        (Some((min, max)), _) => {
            // Enough digits to tell the ends well apart.
            let digits =
                4 + (min.abs().max(max.abs()) / (max - min)).log10().clamp(0.0, 12.0) as usize;
            format!("{} to {}", show(min, digits), show(max, digits))
        }
        (None, None) if column.kind == Kind::Text => "over 1,000 levels".to_owned(),
        (None, None | Some(0)) => "empty".to_owned(),
        (None, Some(levels)) => words::counted(levels as u64, "level"),
    }
}

/// The table of columns.
pub fn exploration(found: &Exploration) -> Document {
    let (mut document, target) = (Document::default(), &found.target);
    let columns = words::counted(found.columns.len() as u64, "column");
    let rows = words::counted(found.n, "row");
    document.heading(format!("{columns} against {}, in {rows}", target.name));
    let row = |column: &Description| {
        let correlation = match column.correlation {
            _ if column.name == target.name => "target".to_owned(),
            Some(value) => format!("{value:.3}"),
            None => "-".to_owned(),
        };
        let (name, correlation) =
            (Cell::text(&column.name), Cell::Number(column.correlation, correlation));
        let (kind, range) = (Cell::text(kind(column)), Cell::text(range(column)));
        vec![name, correlation, kind, Cell::count(column.missing), range]
    };
    let all = || found.columns.iter().chain([target]);
    let header = ["column", "correlation", "type", "missing", "range"];
    document.push(Block::Table(Table::new(header, all().map(row))));
    if found.columns.iter().any(|column| column.kind == Kind::Text && column.correlation.is_some())
    {
        document.paragraph(
            "For text, the correlation is that of the target with its mean at each level.",
        );
    }
    document.notes(&found.notes);
    let full = |column: &Description| {
        let levels = column.levels.map(|levels| levels as f64);
        let Description { correlation, missing, min, max, mean, sd, .. } = *column;
        let numbers = [correlation, Some(missing as f64), min, max, mean, sd, levels];
        let text = [Cell::text(&column.name), Cell::text(kind(column))];
        text.into_iter().chain(numbers.map(|value| Cell::number(value, 6))).collect()
    };
    let header = ["column", "type", "correlation", "missing", "min", "max", "mean", "sd", "levels"];
    document.data = Some(Table::new(header, all().map(full)));
    document
}

/// The target against every column, from the data that was explored.
pub fn plot_exploration<'a>(found: &Exploration, data: impl Into<Executor<'a>>) -> Result<Figure> {
    let clouds = found.clouds(data, MOST_PANELS)?;
    if clouds.is_empty() {
        let error = Error::usage(format!("no column can be drawn against `{}`", found.target.name));
        return Err(error.help(format!("name a column of numbers with {TARGET}")));
    }
    let mut charts = Vec::new();
    for (column, cloud) in &clouds {
        let mut chart = axes(&column.name, cloud, []);
        chart.x.title.clear();
        chart.subtitle = column
            .correlation
            .map_or("no correlation can be given".to_owned(), |r| format!("correlation {r:.2}"));
        scatter(&mut chart, cloud);
        trend(&mut chart, cloud, Pen::MODEL);
        charts.push(chart);
    }
    let is_drawn =
        |column: &&Description| clouds.iter().any(|(other, _)| other.name == column.name);
    let rest = words::list(
        found.columns.iter().filter(|column| !is_drawn(column)).map(|column| &column.name),
    );
    let rest = if rest.is_empty() { rest } else { format!(" Not drawn: {rest}.") };
    let title = format!("{} against each column", found.target.name);
    Ok(Figure { title, subtitle: format!("The closest first, each with its trend.{rest}"), charts })
}
