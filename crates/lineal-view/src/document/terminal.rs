//! Plain text that fits 80 columns.

use unicode_width::UnicodeWidthStr;

use super::{Block, Cell, Table, printable};

const WIDTH: usize = 80;
const GAP: usize = 2;
/// The first column is never squeezed below this to make room for the others.
const LEAST_LABEL: usize = 11;

pub(super) fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) | Block::Paragraph(text) => fill(text.split(' '), ["", " ", ""]),
        Block::Code(pieces) => fill(pieces.iter().map(String::as_str), ["  ", " ", "      "]),
        Block::Lines(lines) => Block::each_line(lines, self::block).collect(),
        Block::Facts(facts) => fill(facts.iter().map(String::as_str), ["", "   ", ""]),
        Block::Bullets(items) => {
            items.iter().map(|item| fill(item.split(' '), ["- ", " ", "  "])).collect()
        }
        Block::Finding { title, text, code } => {
            // Breaking it would spoil it for pasting.
            let code: String =
                code.iter().map(|code| format!("   Try: {}\n", printable(code))).collect();
            fill(title.split(' '), ["", " ", "   "])
                + &fill(text.split(' '), ["   ", " ", "   "])
                + &code
        }
        Block::Picture { terminal, .. } => terminal.clone(),
        Block::Table(table) => self::table(table),
    }
}

/// Joins pieces into lines. The strings start the first line, join pieces, and start later lines.
fn fill<'a>(pieces: impl Iterator<Item = &'a str>, [first, between, later]: [&str; 3]) -> String {
    let (mut text, mut used) = (first.to_owned(), first.width());
    for (index, piece) in pieces.map(printable).enumerate() {
        if index > 0 && used + between.width() + piece.width() > WIDTH {
            text.extend(["\n", later]);
            used = later.width();
        } else if index > 0 {
            text += between;
            used += between.width();
        }
        // Only a piece that is too long for any line is cut.
        for character in piece.chars() {
            let width = unicode_width::UnicodeWidthChar::width(character).unwrap_or(0);
            if used + width > WIDTH {
                text.extend(["\n", later]);
                used = later.width();
            }
            text.push(character);
            used += width;
        }
    }
    text + "\n"
}

fn table(table: &Table) -> String {
    let width_of = |column: &Vec<String>| column.iter().map(|cell| cell.width()).max().unwrap_or(0);
    let columns = |on_points| {
        (0..table.header.len()).map(|index| column(table, index, on_points)).collect::<Vec<_>>()
    };
    let widths = |columns: &[Vec<String>]| columns.iter().map(width_of).collect::<Vec<_>>();
    let rest = |widths: &[usize]| widths[1..].iter().map(|width| width + GAP).sum::<usize>();

    let mut cells = columns(true);
    if !table.is_laid_out && widths(&cells)[0] + rest(&widths(&cells)) > WIDTH {
        cells = columns(false);
    }
    let mut widths = widths(&cells);
    // A last column of prose wraps; otherwise a long label gets a line to itself.
    let last = widths.len() - 1;
    let wraps = last > 0 && !table.is_numeric(last);
    let fixed =
        if wraps { rest(&widths[..last]) + GAP + widths[last].min(30) } else { rest(&widths) };
    if !table.is_laid_out {
        widths[0] = widths[0].min(WIDTH.saturating_sub(fixed).max(LEAST_LABEL));
    }

    let is_numeric: Vec<bool> = (0..=last).map(|index| table.is_numeric(index)).collect();
    let mut text = String::new();
    for row in 0..=table.rows.len() {
        let mut line = String::new();
        for (index, (column, &width)) in cells.iter().zip(&widths).enumerate() {
            let (cell, gap) = (&column[row], " ".repeat(if index == 0 { 0 } else { GAP }));
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if index == 0 && cell.width() > width {
                text += &fill(cell.split(' '), ["", " ", "  "]);
                line = " ".repeat(width);
            } else if index == last && wraps {
                line += &gap;
                line =
                    fill(cell.split(' '), [&line, " ", &" ".repeat(line.width().min(WIDTH - 20))]);
            } else if is_numeric[index] {
                line.extend([&*gap, &padding, cell]);
            } else {
                line.extend([&*gap, cell, &padding]);
            }
        }
        text.extend([line.trim_end(), "\n"]);
    }
    text
}

/// A column's header and cells. With `on_points`, numbers are padded so that their points line up.
fn column(table: &Table, index: usize, on_points: bool) -> Vec<String> {
    let cells = || table.rows.iter().map(|row| row.get(index));
    let marks = |text: &str| text.len() - text.trim_end_matches([')', '*']).len();
    let has_stars = cells().flatten().any(Cell::is_starred);
    let tail = |cell: &Cell| match cell {
        Cell::Number(Some(_), text) if on_points && !text.contains(['e', '<']) => {
            Some(text.find('.').map_or(marks(text), |point| text.len() - point))
        }
        Cell::Number(Some(_), text) if has_stars => Some(marks(text)),
        _ => None,
    };
    let longest = cells().flatten().filter_map(tail).max().unwrap_or(0);
    let padded = |cell: &Cell| {
        printable(cell.shown()) + &" ".repeat(tail(cell).map_or(0, |tail| longest - tail))
    };
    std::iter::once(printable(&table.header[index]))
        .chain(cells().map(|cell| cell.map(padded).unwrap_or_default()))
        .collect()
}
