//! Text and tables, apart from how they will be written.

pub(crate) mod direction;
pub(crate) mod html;
mod latex;
mod markup;
mod terminal;

use lineal::source::distinct_names;
use lineal::{Fit, Note, words};
use serde::{Deserialize, Serialize};

/// The forms in which a [`Document`] can be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Format {
    /// Plain text, 80 columns wide
    #[default]
    Table,
    /// The main table alone, at full precision
    Csv,
    /// GitHub's Markdown
    Markdown,
    /// LaTeX, with booktabs tables
    Latex,
    /// A fragment of HTML
    Html,
}

/// A result as a series of paragraphs and tables. All its text is plain, and is escaped on output.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub(crate) blocks: Vec<Block>,
    /// What [`Format::Csv`] writes, if that is not the first table.
    pub(crate) data: Option<Table>,
}

#[derive(Clone, Debug)]
pub(crate) enum Block {
    Heading(String),
    Paragraph(String),
    /// Pieces of an equation or a command. A line may break between pieces.
    Code(Vec<String>),
    /// Several lines of code, with no gap between them.
    Lines(Vec<Vec<String>>),
    /// Short facts, several to a line.
    Facts(Vec<String>),
    Bullets(Vec<String>),
    /// A verdict, its reason, and something to paste.
    Finding {
        title: String,
        text: String,
        code: Option<String>,
    },
    Table(Table),
    /// A picture, for the formats that can hold one.
    Picture {
        terminal: String,
        svg: String,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// Whether its decimals and its lines are to stay as they are, however wide that makes it.
    pub is_laid_out: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    Text(String),
    /// A number, and how it is shown.
    Number(Option<f64>, String),
}

/// What one cell of a table holds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Content {
    /// A name or some words.
    Text(String),
    /// A number at full precision.
    Number(f64),
}

impl Block {
    /// Each of some lines, as `render` writes code.
    fn each_line(
        lines: &[Vec<String>],
        render: fn(&Self) -> String,
    ) -> impl Iterator<Item = String> {
        lines.iter().map(move |line| render(&Self::Code(line.clone())))
    }
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn number(value: impl Into<Option<f64>>, digits: usize) -> Self {
        let value = value.into();
        Self::Number(value, number(value, digits))
    }

    pub fn count(count: u64) -> Self {
        Self::Number(Some(count as f64), words::count(count))
    }

    pub fn p_value(value: impl Into<Option<f64>>) -> Self {
        let value = value.into();
        Self::Number(value, value.map_or(UNDEFINED.to_owned(), p_value))
    }

    /// A name and then some cells, of which those that are lacking are left blank.
    pub fn row(name: &str, cells: impl IntoIterator<Item = Option<Self>>) -> Vec<Self> {
        let cells = cells.into_iter().map(|cell| cell.unwrap_or(Self::Number(None, String::new())));
        [Self::text(name)].into_iter().chain(cells).collect()
    }

    fn is_starred(&self) -> bool {
        matches!(self, Self::Number(_, text) if text.ends_with('*'))
    }

    pub fn shown(&self) -> &str {
        let (Self::Text(text) | Self::Number(_, text)) = self;
        text
    }
}

const UNDEFINED: &str = "-";

pub(crate) fn number(value: impl Into<Option<f64>>, digits: usize) -> String {
    value.into().map_or(UNDEFINED.to_owned(), |value| words::number(value, digits))
}

/// A name with its value to so many digits, if it has one.
pub(crate) fn fact((name, value, digits): (&str, Option<f64>, usize)) -> Option<String> {
    Some(format!("{name} {}", number(value?, digits)))
}

/// The digits for a share such as R². Near 1, those that matter come after the nines.
pub(crate) fn share_digits(share: Option<f64>, usual: usize) -> usize {
    let is_all_nines = share.is_some_and(|share| 1.0 - share < 0.1_f64.powi(usual as i32));
    if is_all_nines { 2 * usual + 2 } else { usual }
}

/// A share in per cent, for a sentence.
pub(crate) fn share(share: f64) -> String {
    match share {
        ..0.001 => "under 0.1%".to_owned(),
        _ => number(100.0 * share, share_digits(Some(share), 2)) + "%",
    }
}

/// A fit's level of coverage, in per cent.
pub(crate) fn percent(fit: &Fit) -> String {
    number(100.0 * fit.level, 6)
}

pub(crate) fn p_value(p: f64) -> String {
    match p {
        ..1e-300 => "<1e-300".to_owned(),
        ..1e-3 => format!("{p:.1e}"),
        _ => format!("{p:.3}"),
    }
}

impl Table {
    /// A row that divides a table into parts.
    pub const RULE: Vec<Cell> = Vec::new();

    pub fn new<T: Into<String>>(
        header: impl IntoIterator<Item = T>,
        rows: impl IntoIterator<Item = Vec<Cell>>,
    ) -> Self {
        Self {
            header: header.into_iter().map(Into::into).collect(),
            rows: rows.into_iter().collect(),
            is_laid_out: false,
        }
    }

    fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| matches!(row.get(column), Some(Cell::Number(..))))
    }
}

impl Document {
    pub(crate) fn push(&mut self, block: Block) {
        self.blocks.push(block);
    }

    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.push(Block::Heading(text.into()));
    }

    pub(crate) fn paragraph(&mut self, text: impl Into<String>) {
        self.push(Block::Paragraph(text.into()));
    }

    pub(crate) fn notes(&mut self, notes: &[Note]) {
        if !notes.is_empty() {
            self.push(Block::Bullets(notes.iter().map(|note| note.message.to_string()).collect()));
        }
    }

    fn main_table(&self) -> Option<&Table> {
        let first = self
            .blocks
            .iter()
            .find_map(|block| if let Block::Table(table) = block { Some(table) } else { None });
        self.data.as_ref().or(first)
    }

    /// The columns of the table that [`Format::Csv`] writes, by name.
    pub fn columns(&self) -> Vec<(String, Vec<Option<Content>>)> {
        let Some(table) = self.main_table() else { return Vec::new() };
        let contents = |at: usize| {
            let rows = table.rows.iter().filter(|row| !row.is_empty());
            let cell = |row: &Vec<Cell>| match row.get(at) {
                Some(Cell::Text(text)) if !text.is_empty() => Some(Content::Text(text.clone())),
                Some(&Cell::Number(value, _)) => value.map(Content::Number),
                _ => None,
            };
            rows.map(cell).collect()
        };
        distinct_names(&table.header).into_iter().zip((0..).map(contents)).collect()
    }

    /// Writes it out.
    pub fn render(&self, format: Format) -> String {
        let render = match format {
            Format::Table => terminal::block,
            Format::Markdown => markup::markdown,
            Format::Latex => latex::block,
            Format::Html => return html::STYLE.to_owned() + &self.html(),
            Format::Csv => return self.main_table().map(markup::csv).unwrap_or_default(),
        };
        self.blocks.iter().map(render).collect::<Vec<_>>().join("\n")
    }
}

impl std::fmt::Display for Document {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.render(Format::Table))
    }
}

/// Text in which control characters are spelled out, so that they cannot act on a terminal or
/// break a table.
pub fn printable(text: &str) -> String {
    let is_hidden =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    text.chars()
        .for_each(|c| if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}
