//! HTML, in which users' text stays text.

use super::{Block, Document, Table, printable};

/// What sets a fragment's tables as a journal would, outside a notebook or a report.
pub(super) const STYLE: &str = "<style>.lineal table { border-collapse: collapse; border-block: 2px solid }
.lineal tbody { border-top: 1px solid } .lineal :is(th, td) { padding: 0.1em 0.7em } .lineal .n { text-align: right }</style>
";

impl Document {
    /// A fragment of HTML with no script and no style of its own, for a page or a notebook.
    pub fn html(&self) -> String {
        // Notebooks typeset whatever lies between two dollar signs, except under these classes.
        let blocks: String = self.blocks.iter().map(block).collect();
        format!("<div class=\"lineal tex2jax_ignore mathjax_ignore\">\n{blocks}</div>\n")
    }
}

/// Text that is safe in an element or a quoted attribute, of HTML or of SVG.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in printable(text).chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\'' => escaped += "&#39;",
            // XML has no way to write these two.
            '\u{fffe}' | '\u{ffff}' => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// Text for an element. Each run that goes from right to left is set apart between these tags, so
/// that it cannot reorder the numbers and names round it.
pub(crate) fn isolated(text: &str, [open, close]: [&str; 2]) -> String {
    let run = |(run, is_reversed)| {
        if is_reversed { [open, &escape(run), close].concat() } else { escape(run) }
    };
    super::direction::runs(text).into_iter().map(run).collect()
}

/// Text for an element of HTML. None of it is markup, as any sign may be part of a name.
pub(crate) fn prose(text: &str) -> String {
    isolated(text, ["<bdi>", "</bdi>"])
}

pub(crate) fn block(block: &Block) -> String {
    let each = |items: &[String], tag: &str| {
        items.iter().map(|item| format!("<{tag}>{}</{tag}>", prose(item))).collect::<Vec<_>>()
    };
    match block {
        Block::Heading(text) => format!("<h3>{}</h3>\n", prose(text)),
        Block::Paragraph(text) => format!("<p>{}</p>\n", prose(text)),
        Block::Code(pieces) => {
            let pieces = each(pieces, "span").join(" ");
            format!("<p class=\"code\"><code>{pieces}</code></p>\n")
        }
        Block::Lines(lines) => Block::each_line(lines, self::block).collect(),
        Block::Facts(facts) => {
            format!("<p class=\"facts\">{}</p>\n", each(facts, "span").join(" · "))
        }
        Block::Bullets(items) => format!("<ul>{}</ul>\n", each(items, "li").concat()),
        Block::Finding { title, text, code } => {
            let code: String =
                code.iter().map(|code| format!(" Try: <code>{}</code>", prose(code))).collect();
            format!("<p><strong>{}.</strong> {}{code}</p>\n", prose(title), prose(text))
        }
        Block::Picture { svg, .. } => format!("<figure>{svg}</figure>\n"),
        Block::Table(table) => self::table(table),
    }
}

fn table(table: &Table) -> String {
    let sides: Vec<_> = (0..table.header.len())
        .map(|column| if table.is_numeric(column) { "class=\"n\"" } else { LEFT })
        .collect();
    let row = |tag: &str, cells: &mut dyn Iterator<Item = &str>| {
        let cell = |(text, side)| format!("<{tag} {side}>{}</{tag}>", prose(text));
        format!("<tr>{}</tr>\n", cells.zip(&sides).map(cell).collect::<String>())
    };
    let header = row("th", &mut table.header.iter().map(String::as_str));
    let rows = table.rows.iter().map(|cells| match cells.is_empty() {
        true => "</tbody><tbody>\n".to_owned(),
        false => row("td", &mut cells.iter().map(|cell| cell.shown())),
    });
    let rows: String = rows.collect();
    format!(
        "<div class=\"table\"><table>\n<thead>{header}</thead>\n<tbody>{rows}</tbody></table></div>\n"
    )
}

/// Notebooks set every cell to the right.
const LEFT: &str = "style=\"text-align:left\"";

#[cfg(test)]
mod tests {
    use super::super::Cell;
    use super::*;

    #[test]
    fn text_stays_text() {
        let name = "<script>\"a\" & 'b'\u{7}";
        let mut document = Document::default();
        document.heading(name);
        document.paragraph(format!("`{name}` and {name}"));
        document.push(Block::Code(vec![name.into()]));
        document.push(Block::Facts(vec![name.into()]));
        document.push(Block::Bullets(vec![name.into()]));
        document.push(Block::Table(Table::new([name], [vec![Cell::text(name)]])));
        let escaped = r"&lt;script&gt;&quot;a&quot; &amp; &#39;b&#39;\u{7}";
        assert_eq!(document.html().matches(escaped).count(), 8);
    }
}
