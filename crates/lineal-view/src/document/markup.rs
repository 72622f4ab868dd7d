//! Markdown and CSV, in which users' text stays text.

use lineal_io::csv_name;

use super::{Block, Cell, Table, printable};

fn escape_markdown(text: &str) -> String {
    let backslash = |character| "\\`*_[]<>|&~$#".contains(character).then_some('\\');
    printable(text).chars().flat_map(|next| backslash(next).into_iter().chain([next])).collect()
}

pub(super) fn markdown(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("### {}\n", escape_markdown(text)),
        Block::Paragraph(text) => escape_markdown(text) + "\n",
        Block::Code(pieces) => format!("    {}\n", printable(&pieces.join(" "))),
        Block::Lines(lines) => Block::each_line(lines, markdown).collect(),
        Block::Facts(facts) => escape_markdown(&facts.join("; ")) + "\n",
        Block::Bullets(items) => {
            items.iter().map(|item| format!("- {}\n", escape_markdown(item))).collect()
        }
        Block::Finding { title, text, code } => {
            let code: String =
                code.iter().map(|code| format!(" Try:\n\n    {}", printable(code))).collect();
            format!("**{}.** {}{code}\n", escape_markdown(title), escape_markdown(text))
        }
        Block::Picture { .. } => String::new(),
        Block::Table(table) => {
            let header = table.header.iter().map(|name| escape_markdown(name)).collect();
            let body = table.rows.iter().filter(|row| !row.is_empty());
            let body = body.map(|row| row.iter().map(|of| escape_markdown(of.shown())).collect());
            let mut rows: Vec<Vec<_>> = std::iter::once(header).chain(body).collect();
            let rule = |column| if table.is_numeric(column) { "---:" } else { "---" }.to_owned();
            rows.insert(1, (0..table.header.len()).map(rule).collect());
            rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect()
        }
    }
}

pub(super) fn csv(table: &Table) -> String {
    let cell = |cell: &Cell| match cell {
        Cell::Text(text) => csv_name(text),
        Cell::Number(Some(value), _) if value.fract() == 0.0 && value.abs() < 1e15 => {
            value.to_string()
        }
        Cell::Number(value, _) => value.map(|value| format!("{value:?}")).unwrap_or_default(),
    };
    let header = table.header.iter().map(|name| csv_name(name)).collect::<Vec<_>>();
    let rows = table.rows.iter().map(|row| row.iter().map(cell).collect());
    std::iter::once(header).chain(rows).map(|row| row.join(",") + "\n").collect()
}
