//! Markdown, LaTeX and CSV, in which users' text stays text.

use lineal_io::csv_name;

use super::{Block, Cell, Table, printable};

fn rows(table: &Table, escape: fn(&str) -> String) -> impl Iterator<Item = Vec<String>> {
    let header = table.header.iter().map(|name| escape(name)).collect();
    std::iter::once(header).chain(
        table.rows.iter().map(move |row| row.iter().map(|cell| escape(cell.shown())).collect()),
    )
}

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
        Block::Table(table) => {
            let mut rows: Vec<_> = rows(table, escape_markdown).collect();
            let rule = |column| if table.is_numeric(column) { "---:" } else { "---" }.to_owned();
            rows.insert(1, (0..table.header.len()).map(rule).collect());
            rows.iter().map(|row| format!("| {} |\n", row.join(" | "))).collect()
        }
    }
}

fn escape_latex(text: &str) -> String {
    let escape = |character| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        // At the start of a row these would be read as part of the `\\` before it.
        '[' | ']' | '*' => format!("{{{character}}}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        '`' => r"\textasciigrave{}".to_owned(),
        '²' => r"\textsuperscript{2}".to_owned(),
        'ŷ' => r"$\hat{y}$".to_owned(),
        'β' => r"$\beta$".to_owned(),
        'Σ' => r"$\Sigma$".to_owned(),
        '√' => r"$\surd$".to_owned(),
        'ᵀ' => r"\textsuperscript{T}".to_owned(),
        '×' => r"$\times$".to_owned(),
        _ => character.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

pub(super) fn latex(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("\\subsection*{{{}}}\n", escape_latex(text)),
        Block::Paragraph(text) => escape_latex(text) + "\n",
        Block::Code(pieces) => format!("\\texttt{{{}}}\n", escape_latex(&pieces.join(" "))),
        Block::Lines(lines) => Block::each_line(lines, latex).collect::<Vec<_>>().join("\n"),
        Block::Facts(facts) => escape_latex(&facts.join("; ")) + "\n",
        Block::Bullets(items) => {
            let items: String =
                items.iter().map(|item| format!("\\item {}\n", escape_latex(item))).collect();
            format!("\\begin{{itemize}}\n{items}\\end{{itemize}}\n")
        }
        Block::Finding { title, text, code } => {
            let code = code
                .as_ref()
                .map_or(String::new(), |code| format!(" Try: \\texttt{{{}}}", escape_latex(code)));
            format!("\\textbf{{{}.}} {}{code}\n", escape_latex(title), escape_latex(text))
        }
        Block::Table(table) => {
            let alignment: String = (0..table.header.len())
                .map(|column| if table.is_numeric(column) { 'r' } else { 'l' })
                .collect();
            let mut rows: Vec<_> =
                rows(table, escape_latex).map(|row| row.join(" & ") + " \\\\\n").collect();
            rows.insert(1, "\\midrule\n".to_owned());
            format!(
                "\\begin{{tabular}}{{{alignment}}}\n\\toprule\n{}\\bottomrule\n\\end{{tabular}}\n",
                rows.concat()
            )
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
