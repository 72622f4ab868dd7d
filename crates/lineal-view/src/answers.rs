//! What a finished fit is asked: a hypothesis, and its error on other data.

use lineal::Fit;
use lineal::results::{Holdout, Hypothesis};

use crate::document::{Cell, Document, Table};
use crate::{summary, tidy};

/// The outcome of [`Fit::hypothesis`].
pub fn hypothesis(fit: &Fit, found: &Hypothesis) -> Document {
    let mut document = Document { data: Some(tidy::hypothesis(found)), ..Document::default() };
    let sentences = summary::tested(fit, &found.hypothesis, &found.test, &found.difference);
    document.paragraph(sentences.join(" "));
    document.notes(found.note.as_slice());
    document
}

/// The outcome of [`Fit::score`].
pub fn score(fit: &Fit, found: &Holdout) -> Document {
    let figures = [Some(found.rmse), Some(found.mae), found.r_squared];
    let counts = [found.n, found.n_dropped].map(Cell::count);
    let row = counts.into_iter().chain(figures.map(|of| Cell::number(of, 6))).collect();
    let table = Table::new(["n", "n_dropped", "rmse", "mae", "r_squared"], [row]);
    let mut document = Document { data: Some(table), ..Document::default() };
    document.paragraph(summary::held_out(fit, found));
    document
}
