//! The report: one HTML page that needs no network.

mod assumptions;
mod finding;
mod opening;
mod page;
mod trust;

use std::path::Path;

use lineal::picture::{Picture, Pictures, Wanted};
use lineal::{Check, Error, ErrorKind, Executor, Fit, Fits, Result, words};

use crate::document::html::prose;
use crate::document::{Block, Document};

use crate::figure::Chart;
use crate::plot;
use finding::Teller;
use page::Page;

/// The width of a picture. It is under that of a phone, so that its text stays large enough there.
pub(crate) const WIDTH: f64 = 325.0;
/// The most variables that get a finding, and how many of those are on the first screen.
const MOST_FINDINGS: usize = 20;
const LEADING: usize = 3;

/// The whole analysis of a fit, from the data that it was fitted on. `command` is shown as the way
/// to make the report again, unless it is empty.
pub fn report<'a>(fit: &Fit, data: impl Into<Executor<'a>>, command: &str) -> Result<String> {
    report_all(&fit.clone().into(), data, command)
}

/// The same for whatever [`lineal::fit_all`] gives: an overview of several fits, then each in turn.
pub fn report_all<'a>(fits: &Fits, data: impl Into<Executor<'a>>, command: &str) -> Result<String> {
    report_with_focus(fits, data, command, None)
}

/// The same with the [`focus`](Fit::focus) on a term, if one is named.
pub fn report_with_focus<'a>(
    fits: &Fits,
    data: impl Into<Executor<'a>>,
    command: &str,
    term: Option<&str>,
) -> Result<String> {
    let mut page = Page::default();
    let Some(overview) = fits.overview() else {
        Analysis::new(&fits[0], &data.into(), term)?.write(&mut page)?;
        page.reproduce(command);
        return Ok(page.finish(&fits[0].formula));
    };
    let count = words::counted(fits.len() as u64, "fit");
    page.markup(&format!("<h1>{count} of {}</h1>\n", prose(&overview.formula)));
    let (position, mut table) = (page.position(), crate::fits(fits));
    table.blocks.remove(0);
    page.markup("<h2>Side by side</h2>\n");
    page.document(&table);
    let contents = fits.examine(data, |fit, data| {
        let (link, analysis) = (page.part(&fits.label(fit)), Analysis::new(fit, data, term)?);
        analysis.write(&mut page)?;
        Ok(format!("<li>{link}: {}</li>\n", prose(&analysis.teller().headline())))
    })?;
    page.insert(
        position,
        &format!(
            "<nav aria-label=\"Contents\"><h2>Contents</h2>\n<ol>\n{}</ol></nav>\n",
            contents.concat()
        ),
    );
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
    focus: Option<lineal::check::Focus>,
}

impl<'a> Analysis<'a> {
    fn new(fit: &'a Fit, data: &'a Executor<'a>, term: Option<&str>) -> Result<Self> {
        use Picture::*;
        let focus = term.map(|term| fit.focus(data, term)).transpose()?;
        // A descent's steps are drawn on its strongest partial residuals.
        let stepped = fit.trace().is_some_and(|trace| trace.is_descent()).then_some(Effects);
        let kinds = &Vec::from_iter(
            [Fit, Residuals, Qq, Scale, Leverage, Order, Histogram, Response]
                .into_iter()
                .chain(stepped),
        );
        let wanted = Wanted { kinds, most_effects: MOST_FINDINGS, term: None };
        let (pictures, check) = fit.pictures_and_check(data, wanted)?;
        Ok(Self { fit, data, check: optional(check)?, pictures, focus })
    }

    fn teller(&self) -> Teller<'_> {
        Teller::new(self.fit, &self.pictures.findings)
    }

    fn write(&self, page: &mut Page) -> Result<()> {
        self.opening(page);
        page.with_contents(|page| {
            self.findings(page);
            if let Some(focus) = &self.focus {
                let mut document = Document::default();
                crate::focus::add(&mut document, self.fit, focus, WIDTH);
                page.section("focus", &crate::focus::title(focus));
                page.document(&document);
            }
            match &self.check {
                Ok(check) => assumptions::write(page, self.fit, check, &self.pictures),
                Err(reason) => page.aside(&format!("The assumptions are left out: {reason}.")),
            }
            assumptions::influence(page, self.fit, self.check.as_ref().ok(), &self.pictures);
            page.section("equation", "The equation");
            let mut summary = crate::summary(self.fit);
            summary.blocks.remove(0);
            page.document(&summary);
            self.steps(page)?;
            page.section("working", "The working");
            match optional(self.fit.explain(self.data))? {
                Ok(mut working) => {
                    // The findings have said this, and better.
                    working.meanings.clear();
                    page.document(&body_of(crate::explain(self.fit, &working)))
                }
                Err(reason) => page.aside(&format!("Left out: {reason}.")),
            }
            Ok(())
        })
    }

    /// Whether the first screen has room for all that was found.
    fn is_short(&self) -> bool {
        let findings = &self.pictures.findings;
        findings.variables.len() + usize::from(findings.event.is_some()) < 2
    }

    fn opening(&self, page: &mut Page) {
        let (fit, teller, findings) = (self.fit, self.teller(), &self.pictures.findings);
        let (rows, source) = (words::counted(fit.n, "row"), self.data.source().name());
        page.markup(&format!("<h1>{}</h1>\n", prose(&teller.headline())));
        page.aside(&format!("{}, on {rows} of {source}", fit.formula));
        let is_line = self
            .pictures
            .fit
            .as_ref()
            .is_some_and(|of| !of.curve.is_empty() && of.cloud.x.levels.is_empty());
        let own = findings
            .variables
            .first()
            .and_then(|of| of.response.as_ref())
            .filter(|_| self.is_short() && (!is_line || fit.generalized.is_some()));
        let chart = match (&findings.event, own) {
            (Some(event), _) => Some(plot::event(fit, event)),
            (_, Some(own)) => plot::response(fit, own).pop().map(|chart| Chart {
                footnotes: [chart.footnotes.clone(), vec![plot::response_caption(fit, findings)]]
                    .concat(),
                ..chart
            }),
            // The formula stands above it already.
            _ => plot::whole(fit, &self.pictures).map(|chart| match chart.title == fit.formula {
                true => Chart { title: "The fit".to_owned(), ..chart },
                false => chart,
            }),
        };
        page.beside("opening", chart.as_ref(), |page| {
            let mut items = Vec::from_iter(
                findings.event.iter().flat_map(|of| teller.event(of).1).map(|text| prose(&text)),
            );
            let stated = match self.is_short() && teller.disclaimer().is_none() {
                true => Vec::from_iter(findings.variables.iter().enumerate()),
                false => teller.leading().take(LEADING).collect(),
            };
            for (index, finding) in stated {
                let mut text = prose(&teller.lead(finding));
                let is_qualified = teller.group_slopes(finding).is_some()
                    || finding.interaction.iter().any(|of| teller.is_clear(of.test));
                if self.is_short() || is_qualified {
                    text.extend(
                        teller.details(finding).iter().map(|detail| format!(" {}", prose(detail))),
                    );
                }
                let link = (!self.is_short() && finding.response.is_some())
                    .then(|| page.link(&format!("variable-{index}"), "Picture"));
                items.push(Vec::from_iter([text].into_iter().chain(link)).join(" "));
            }
            page.list(&items);
            teller.disclaimer().into_iter().for_each(|(_, reason)| page.paragraph(reason));
            if !items.is_empty() {
                page.aside(&teller.preamble());
            }
            teller.quality().into_iter().for_each(|quality| page.paragraph(quality));
            if let Some(focus) = &self.focus {
                page.markup(&format!(
                    "<p>{} {}</p>\n",
                    page.link("focus", "Would it survive?"),
                    prose(&focus.message)
                ));
            }
            teller.caveats().for_each(|caveat| page.aside(&caveat));
            self.check.iter().for_each(|check| trust::write(page, fit, check));
        });
    }

    fn findings(&self, page: &mut Page) {
        let (fit, teller, findings) = (self.fit, self.teller(), &self.pictures.findings);
        if self.is_short() || teller.disclaimer().is_some() {
            return;
        }
        page.section("variables", "What each variable does");
        page.aside(&format!(
            "The clearest and largest come first. {}",
            plot::response_caption(fit, findings)
        ));
        for (index, finding) in findings.variables.iter().enumerate() {
            let chart =
                finding.response.as_ref().and_then(|response| plot::response(fit, response).pop());
            page.beside(&format!("variable-{index}"), chart.as_ref(), |page| {
                page.block(&Block::Heading(finding.variable.clone()));
                page.paragraph(teller.lead(finding));
                teller.details(finding).into_iter().for_each(|detail| page.paragraph(detail));
            });
        }
        if findings.more > 0 {
            page.aside(&format!(
                "Left out: {}. The equation has them all.",
                words::counted(findings.more as u64, "smaller variable")
            ));
        }
    }

    fn steps(&self, page: &mut Page) -> Result<()> {
        let (fit, Some(trace)) = (self.fit, self.fit.trace()) else { return Ok(()) };
        page.section(
            "steps",
            if fit.penalty.is_some() { "The penalty's path" } else { "Step by step" },
        );
        let mut relations = self.pictures.fit.iter().chain(&self.pictures.effects);
        let stepped = relations.find(|relation| !relation.steps.is_empty());
        if let (Some(relation), None) = (stepped, Picture::Surface.why_not(fit)) {
            page.paragraph("Descent starts from a random line and goes downhill on the loss. Move the slider to follow it.");
            page.slider(trace, &plot::with_steps(fit, relation, &fit.surface(self.data)?));
        } else if trace.is_descent() {
            page.paragraph("There is no slider, which needs an intercept and a predictor to draw the line against.");
        }
        let scales = fit.term_scales(self.data)?;
        let path = Picture::Path.why_not(fit).is_none().then(|| plot::path(trace, &scales));
        page.pictures(&[plot::loss(trace)].into_iter().chain(path).collect::<Vec<_>>());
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
