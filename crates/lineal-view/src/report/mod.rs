//! The report: one HTML page that needs no network.

mod assumptions;
mod finding;
mod page;

use std::path::Path;

use lineal::picture::{Picture, Pictures, Wanted};
use lineal::{Check, Error, ErrorKind, Executor, Fit, Fits, Result, words};

use crate::document::html::escape;
use crate::document::{Block, Document};
use crate::figure::PANEL;
use crate::plot;
use page::Page;

/// The width of a picture. It is near that of a phone, so that its text stays large enough there.
pub(crate) const WIDTH: f64 = 430.0;
/// The most effects that are drawn, and the most coefficients.
const MOST_EFFECTS: usize = 20;

/// The whole analysis of a fit, from the data that it was fitted on. `command` is shown as the way
/// to make the report again, unless it is empty.
pub fn report<'a>(fit: &Fit, data: impl Into<Executor<'a>>, command: &str) -> Result<String> {
    let data = data.into();
    let mut page = Page::default();
    Analysis::new(fit, &data)?.write(&mut page)?;
    page.reproduce(command);
    Ok(page.finish(&fit.formula))
}

/// The same for whatever [`lineal::fit_all`] gives: an overview of several fits, then each in turn.
pub fn report_all<'a>(fits: &Fits, data: impl Into<Executor<'a>>, command: &str) -> Result<String> {
    let Some(overview) = fits.overview() else { return report(&fits[0], data, command) };
    let mut page = Page::default();
    let count = words::counted(fits.len() as u64, "fit");
    page.markup(&format!("<h1>{count} of {}</h1>\n", escape(&overview.formula)));
    let mut table = crate::fits(fits);
    table.blocks.remove(0);
    page.document(&table);
    fits.examine(data, |fit, data| {
        page.markup(&format!("<p class=\"part\">{}</p>\n", escape(&fits.label(fit))));
        Analysis::new(fit, data)?.write(&mut page)
    })?;
    page.reproduce(command);
    Ok(page.finish(&overview.formula))
}

/// Refuses a name for a report that asks for a picture.
pub fn check_report_path(path: &Path) -> Result<()> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("svg" | "png" | "pdf") => Err(Error::usage("a report is an HTML file")
            .help("name it report.html; `plot` draws single pictures")),
        _ => Ok(()),
    }
}

/// Separates a part that this model does not have, with the reason, from a real failure.
fn optional<T>(part: Result<T>) -> Result<Result<T, String>> {
    match part {
        Err(error) if matches!(error.kind, ErrorKind::Model | ErrorKind::Usage) => {
            Ok(Err(error.problem.to_string()))
        }
        other => other.map(Ok),
    }
}

struct Analysis<'a> {
    fit: &'a Fit,
    data: &'a Executor<'a>,
    check: Result<Check, String>,
    pictures: Pictures,
    scales: Vec<Option<f64>>,
}

impl<'a> Analysis<'a> {
    fn new(fit: &'a Fit, data: &'a Executor<'a>) -> Result<Self> {
        use Picture::*;
        let kinds = &[Fit, Residuals, Qq, Scale, Leverage, Order, Histogram, Effects];
        let (pictures, check) =
            fit.pictures_and_check(data, Wanted { kinds, term: None, most_effects: MOST_EFFECTS })?;
        Ok(Self { fit, data, check: optional(check)?, pictures, scales: fit.term_scales(data)? })
    }

    fn write(&self, page: &mut Page) -> Result<()> {
        self.opening(page);
        self.coefficients(page);
        self.effects(page);
        match &self.check {
            Ok(check) => assumptions::write(page, self.fit, check, &self.pictures),
            Err(reason) => page.aside(&format!("The assumptions are left out: {reason}.")),
        }
        assumptions::influence(page, self.fit, self.check.as_ref().ok(), &self.pictures);
        self.steps(page)?;
        page.section("The working");
        match optional(self.fit.explain(self.data))? {
            Ok(working) => page.document(&body_of(crate::explain(self.fit, &working))),
            Err(reason) => page.aside(&format!("Left out: {reason}.")),
        }
        Ok(())
    }

    fn opening(&self, page: &mut Page) {
        let fit = self.fit;
        let (headline, finding) = finding::finding(fit, &self.scales, self.check.as_ref().ok());
        let (rows, source) = (words::counted(fit.n, "row"), self.data.source().name());
        page.markup(&format!("<h1>{}</h1>\n", escape(&headline)));
        page.aside(&format!("A regression on {rows} of {source}"));
        let chart = self.pictures.fit.as_ref().map(|relation| plot::fit_chart(fit, relation));
        page.beside("finding", chart.as_ref(), |page| page.document(&finding));
    }

    fn coefficients(&self, page: &mut Page) {
        page.section("The equation");
        let mut summary = crate::summary(self.fit);
        summary.blocks.remove(0);
        page.document(&summary);
        if self.scales.iter().flatten().count() > 1 {
            let chart = plot::coefficients(self.fit, &self.scales, 2 * MOST_EFFECTS);
            page.pictures(&[chart], WIDTH);
        }
    }

    fn effects(&self, page: &mut Page) {
        let Pictures { effects, more_effects, fit, .. } = &self.pictures;
        if let Some(reason) = Picture::Effects.why_not(self.fit) {
            page.aside(&format!("The effects are left out: {reason}."));
        }
        // With one predictor, the first picture has shown its effect already.
        if !effects.is_empty() && fit.as_ref().is_none_or(|whole| whole.curve.is_empty()) {
            page.section("Each term's effect");
            page.paragraph(plot::effects_caption(self.fit, *more_effects));
            page.pictures(&effects.iter().map(plot::effect).collect::<Vec<_>>(), PANEL);
        }
    }

    fn steps(&self, page: &mut Page) -> Result<()> {
        let (fit, Some(trace)) = (self.fit, self.fit.trace()) else { return Ok(()) };
        page.section(if fit.penalty.is_some() { "The penalty's path" } else { "Step by step" });
        let mut relations = self.pictures.fit.iter().chain(&self.pictures.effects);
        let stepped = relations.find(|relation| !relation.steps.is_empty());
        if let (Some(relation), None) = (stepped, Picture::Surface.why_not(fit)) {
            page.paragraph("Descent starts from a random line and goes downhill on the loss. Move the slider to follow it.");
            page.slider(trace, &plot::with_steps(fit, relation, &fit.surface(self.data)?));
        } else if trace.is_descent() {
            page.paragraph("There is no slider, which needs an intercept and a predictor to draw the line against.");
        }
        let path = Picture::Path.why_not(fit).is_none().then(|| plot::path(trace, &self.scales));
        page.pictures(&[plot::loss(trace)].into_iter().chain(path).collect::<Vec<_>>(), WIDTH);
        Ok(())
    }
}

/// A document without its title, and without the fit's notes, which stand under the equation.
fn body_of(mut document: Document) -> Document {
    document.blocks.remove(0);
    let is_notes = |block: &Block| matches!(block, Block::Heading(title) if title == "Notes");
    document.blocks.truncate(document.blocks.iter().position(is_notes).unwrap_or(usize::MAX));
    document
}
