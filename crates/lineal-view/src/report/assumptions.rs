//! Each verdict, beside the picture that bears on it.

use lineal::check::{Outliers, Premise};
use lineal::message::Message;
use lineal::picture::{Picture, Pictures};
use lineal::{Check, Fit, NoteKind, Verdict};

use super::page::Page;
use crate::check::{influential, next_step, pasteable};
use crate::document::html::escape;
use crate::document::{Block, Document};
use crate::figure::Chart;
use crate::plot;

pub(super) fn write(page: &mut Page, fit: &Fit, check: &Check, pictures: &Pictures) {
    page.section("trust", "Can it be trusted?");
    let Outliers { verdict: own, message, remedy, .. } = &check.outliers;
    verdict(page, Outliers::TITLE, *own, message, remedy.as_ref());
    let notes = check.summary.notes.get(fit.notes.len()..).unwrap_or_default();
    for note in notes.iter().filter(|note| note.kind != NoteKind::NoLeverage) {
        page.paragraph(note.message.to_string());
    }
    if let Some(next) = &check.next {
        check.advice.iter().for_each(|advice| page.paragraph(&advice.message));
        page.paragraph("All the advice in one:");
        page.block(&Block::Code(vec![next_step(next)]));
    }
    for (number, assumption) in (1..).zip(&check.assumptions) {
        let chart = picture(assumption.name, fit, check, pictures);
        let is_moot = assumption.verdict == Verdict::NotApplicable;
        page.beside(
            &format!("{:?}", assumption.name),
            chart.as_ref().ok().filter(|_| !is_moot),
            |page| {
                let (title, remedy) = (assumption.name.title(), assumption.remedy.as_ref());
                verdict(
                    page,
                    &format!("{number}. {title}"),
                    assumption.verdict,
                    &assumption.message,
                    remedy,
                );
                if let Some(reason) = chart.as_ref().err().filter(|_| !is_moot) {
                    page.aside(&format!("There is no picture: {reason}."));
                }
            },
        );
    }
}

fn picture(premise: Premise, fit: &Fit, check: &Check, drawn: &Pictures) -> Result<Chart, Message> {
    let kind = match premise {
        Premise::ZeroMean if fit.generalized.is_some() => {
            return Err("the binned residuals above show it".into());
        }
        Premise::FunctionalForm if check.binned_residuals.len() > 1 => {
            return Ok(plot::binned(&check.binned_residuals));
        }
        Premise::FunctionalForm => Picture::Residuals,
        Premise::ZeroMean => Picture::Histogram,
        Premise::Exogeneity => {
            return Err("residuals look the same whether or not this holds".into());
        }
        Premise::Independence => Picture::Order,
        Premise::ConstantVariance => Picture::Scale,
        Premise::NoCollinearity => {
            return plot::inflation(&check.vif).ok_or("there are no terms to compare".into());
        }
        Premise::Normality => Picture::Qq,
    };
    plot::diagnostic(kind, drawn)
        .ok_or_else(|| kind.why_not(fit).unwrap_or("the rows are in no order".into()))
}

fn verdict(
    page: &mut Page,
    title: &str,
    verdict: Verdict,
    message: &Message,
    remedy: Option<&Message>,
) {
    // A sign and a word say it, so that nothing rests on the colour.
    let (class, sign) = match verdict {
        Verdict::Ok | Verdict::Minor | Verdict::Handled => ("good", "✓ "),
        Verdict::Fail => ("bad", "✕ "),
        Verdict::Inconclusive => ("", "? "),
        _ => ("", ""),
    };
    let [title, label] = [title, verdict.label()].map(escape);
    page.markup(&format!(
        "<h3>{title} <span class=\"verdict {class}\">{sign}{label}</span></h3>\n"
    ));
    page.paragraph(message.to_string());
    if let Some(remedy) = remedy {
        page.paragraph(if remedy.starts_with("--") { "Try adding:" } else { "Try this formula:" });
        page.block(&Block::Code(vec![pasteable(remedy)]));
    }
}

/// The rows that move the fit most.
pub(super) fn influence(page: &mut Page, fit: &Fit, check: Option<&Check>, pictures: &Pictures) {
    page.section("rows", "Influential rows");
    page.beside("influence", plot::diagnostic(Picture::Leverage, pictures).as_ref(), |page| {
        if let Some(reason) = Picture::Leverage.why_not(fit) {
            return page.aside(&format!("Left out: {reason}."));
        }
        let document = Document { blocks: Vec::from_iter(check.and_then(influential)), data: None };
        page.paragraph("Leaving out one of these rows would change the fit most. Look them up: a slip in the data often shows here.");
        page.document(&document);
    });
}
