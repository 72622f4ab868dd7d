//! The page round the content. All text reaches it through `escape`, and none reaches its script.

use lineal::results::Trace;
use lineal::words;

use super::WIDTH;
use crate::document::html::{block, escape, prose};
use crate::document::{Block, Document};
use crate::figure::{Chart, dark_rules};

/// A browser refuses every request that the page could make.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

#[derive(Default)]
pub(super) struct Page {
    body: String,
    has_slider: bool,
    /// Which of several fits is being written. It keeps their anchors apart.
    part: usize,
    /// The links to this fit's sections.
    contents: Vec<String>,
}

impl Page {
    /// Markup that has been escaped already.
    pub fn markup(&mut self, markup: &str) {
        self.body += markup;
    }

    fn anchor(&self, name: &str) -> String {
        format!("{}-{}", name.to_lowercase(), self.part)
    }

    /// The markup of a link within this fit's part of the page.
    pub fn link(&self, name: &str, text: &str) -> String {
        format!("<a href=\"#{}\">{}</a>", self.anchor(name), prose(text))
    }

    /// Starts the next of several fits, and gives the markup of a link to it.
    pub fn part(&mut self, label: &str) -> String {
        self.part += 1;
        self.body +=
            &format!("<p class=\"part\" id=\"{}\">{}</p>\n", self.anchor("part"), prose(label));
        self.link("part", label)
    }

    pub fn section(&mut self, name: &str, title: &str) {
        self.contents.push(self.link(name, title));
        self.body += &format!("<h2 id=\"{}\">{}</h2>\n", self.anchor(name), prose(title));
    }

    /// Where the page has got to, for [`Self::insert`].
    pub fn position(&self) -> usize {
        self.body.len()
    }

    pub fn insert(&mut self, position: usize, markup: &str) {
        self.body.insert_str(position, markup);
    }

    /// Writes some sections, after a list of them.
    pub fn with_contents<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let (position, outcome) = (self.position(), write(self));
        let links = std::mem::take(&mut self.contents).join("\n");
        self.insert(
            position,
            &format!("<nav aria-label=\"Contents\"><span>Contents:</span>\n{links}</nav>\n"),
        );
        outcome
    }

    /// Items that have been escaped already.
    pub fn list(&mut self, items: &[String]) {
        if !items.is_empty() {
            self.body += &format!("<ul><li>{}</li></ul>\n", items.join("</li>\n<li>"));
        }
    }

    pub fn block(&mut self, content: &Block) {
        self.body += &block(content);
    }

    /// A remark in small type.
    pub fn aside(&mut self, text: &str) {
        self.body += &format!("<p class=\"aside\">{}</p>\n", prose(text));
    }

    /// What `text` writes, with a chart beside it or, on a narrow page, below it.
    pub fn beside(&mut self, name: &str, chart: Option<&Chart>, text: impl FnOnce(&mut Self)) {
        let class = if chart.is_some() { " class=\"beside\"" } else { "" };
        self.body += &format!("<section id=\"{}\"{class}>\n<div>\n", self.anchor(name));
        text(self);
        self.body += "</div>\n";
        self.body.extend(chart.map(figure));
        self.body += "</section>\n";
    }

    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.block(&Block::Paragraph(text.into()));
    }

    pub fn document(&mut self, document: &Document) {
        self.body.extend(document.blocks.iter().map(block));
    }

    /// Side by side, as many as there is room for.
    pub fn pictures(&mut self, charts: &[Chart]) {
        let figures: String = charts.iter().map(figure).collect();
        self.body += &format!("<div class=\"pictures\">\n{figures}</div>\n");
    }

    /// Charts with a layer for each point of a trace, and the slider that picks one.
    pub fn slider(&mut self, trace: &Trace, charts: &[Chart]) {
        let caption = |(index, point): (usize, &lineal::results::TracePoint)| {
            let (step, mse) = (words::count(point.at as u64), words::number(point.mse, 6));
            format!("<span data-step=\"{index}\">Step {step}: mean squared error {mse}</span>")
        };
        let captions: String = trace.points.iter().enumerate().map(caption).collect();
        let last = trace.points.len().saturating_sub(1);
        self.body += &format!(
            "<div class=\"steps\">\n<label><input type=\"range\" min=\"0\" max=\"{last}\" value=\"0\" \
             aria-label=\"Step of the descent\" autocomplete=\"off\"><output>{captions}</output></label>\n"
        );
        self.pictures(charts);
        self.body += "</div>\n";
        self.has_slider = true;
    }

    pub fn reproduce(&mut self, command: &str) {
        if !command.is_empty() {
            self.section("command", "To make this report again");
            let lines = command.lines().map(escape).collect::<Vec<_>>().join("\n");
            self.body += &format!("<pre><code>{lines}</code></pre>\n");
        }
    }

    pub fn finish(self, title: &str) -> String {
        let script = concat!("<script>\n", include_str!("slider.js"), "</script>\n");
        let script = if self.has_slider { script } else { "" };
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n\
             <style>\n{style}@media screen and (prefers-color-scheme: dark) {{ {dark} }}\n</style>\n</head>\n\
             <body>\n<main>\n{body}<footer>Made with lineal {version}.</footer>\n</main>\n{script}</body>\n</html>\n",
            title = escape(title),
            style = include_str!("style.css"),
            dark = dark_rules(),
            body = self.body,
            version = env!("CARGO_PKG_VERSION"),
        )
    }
}

fn figure(chart: &Chart) -> String {
    format!("<figure>{}</figure>\n", chart.svg(WIDTH))
}
