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
}

impl Page {
    /// Markup that has been escaped already.
    pub fn markup(&mut self, markup: &str) {
        self.body += markup;
    }

    pub fn section(&mut self, title: &str) {
        self.body += &format!("<h2>{}</h2>\n", escape(title));
    }

    pub fn block(&mut self, content: &Block) {
        self.body += &block(content);
    }

    /// A remark in small type.
    pub fn aside(&mut self, text: &str) {
        self.body += &format!("<p class=\"aside\">{}</p>\n", prose(text));
    }

    /// What `text` writes, with a chart beside it or, on a narrow page, below it.
    pub fn beside(&mut self, class: &str, chart: Option<&Chart>, text: impl FnOnce(&mut Self)) {
        let layout = if chart.is_some() { "beside " } else { "" };
        self.body += &format!("<section class=\"{layout}{class}\">\n<div>\n");
        text(self);
        self.body += "</div>\n";
        self.body.extend(chart.map(|chart| figure(chart, WIDTH)));
        self.body += "</section>\n";
    }

    pub fn paragraph(&mut self, text: impl Into<String>) {
        self.block(&Block::Paragraph(text.into()));
    }

    pub fn document(&mut self, document: &Document) {
        self.body.extend(document.blocks.iter().map(block));
    }

    /// Side by side, as many as there is room for.
    pub fn pictures(&mut self, charts: &[Chart], width: f64) {
        let class = if width < WIDTH { "pictures small" } else { "pictures" };
        let figures: String = charts.iter().map(|chart| figure(chart, width)).collect();
        self.body += &format!("<div class=\"{class}\">\n{figures}</div>\n");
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
        self.pictures(charts, WIDTH);
        self.body += "</div>\n";
        self.has_slider = true;
    }

    pub fn reproduce(&mut self, command: &str) {
        if !command.is_empty() {
            self.section("To make this report again");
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

fn figure(chart: &Chart, width: f64) -> String {
    format!("<figure>{}</figure>\n", chart.svg(width))
}
