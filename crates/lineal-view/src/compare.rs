//! Models side by side.

use lineal::compare::Compared;
use lineal::{Coefficient, Comparison, Note, NoteKind, words};

use crate::align;
use crate::document::{Block, Cell, Document, Table, number};
use crate::summary::{f_test, scheme};

/// One column for each model: estimates over their standard errors, then how well each fits.
pub fn compare(comparison: &Comparison) -> Document {
    let Comparison { models, units, .. } = comparison;
    let mut document = Document::default();
    let is_even = models.iter().all(|model| model.summary.n == comparison.n);
    let (count, rows) =
        (words::counted(models.len() as u64, "model"), words::counted(comparison.n, "row"));
    document.heading(format!("{count} on {} {rows}", if is_even { "the same" } else { "up to" }));
    let formulas = (1..).zip(models).map(|(label, of)| format!("({label}) {}", of.summary.formula));
    document.push(Block::Bullets(formulas.collect()));

    let row = |name: &str, cell: &dyn Fn(&Compared) -> Cell| {
        [Cell::text(name)].into_iter().chain(models.iter().map(cell)).collect::<Vec<_>>()
    };
    let summaries = Vec::from_iter(models.iter().map(|model| &model.summary));
    let blank = || Cell::Number(None, String::new());
    let (mut shown, mut data) = (Vec::new(), Vec::new());
    for positions in align::coefficients(&summaries) {
        let (model, position) = align::first(&positions);
        let term = &summaries[model].coefficients[position].term;
        let row = |name: &str, cell: &dyn Fn(&Coefficient) -> Cell| -> Vec<Cell> {
            let found = summaries.iter().zip(&positions);
            Cell::row(name, found.map(|(of, at)| at.map(|at| cell(&of.coefficients[at]))))
        };
        let estimates = row(term, &|found| Cell::number(found.estimate, 5));
        let bracketed = |error| Cell::Number(Some(error), format!("({})", number(error, 3)));
        let error = |found: &Coefficient| found.std_error.map_or_else(blank, bracketed);
        shown.extend([estimates.clone(), row("", &error)]);
        data.extend([estimates, row(&format!("{term} std_error"), &error)]);
    }
    for (name, levels) in align::absorbed(&summaries, str::to_owned) {
        let row = Cell::row(&name, levels.into_iter().map(|count| count.map(Cell::count)));
        data.push(row.clone());
        shown.push(row);
    }
    let mut quality = vec![
        row("rows", &|model| Cell::count(model.summary.n)),
        row("RMSE", &|model| Cell::number(model.comparable_rmse, 5)),
        row("cross-validated RMSE", &|model| Cell::number(model.cv_rmse, 5)),
        row("rows not scored", &|model| {
            let rows = model.summary.cv.as_ref().map(|cv| cv.n_dropped);
            rows.filter(|&rows| rows > 0).map_or_else(blank, Cell::count)
        }),
    ];
    if comparison.same_response {
        // R² about zero does not belong in one row with R² about the mean.
        let centered = |model: &Compared| model.summary.r_squared_centered;
        quality.extend([
            row("R²", &|model| Cell::number(centered(model).or(model.summary.r_squared), 4)),
            row("adjusted R²", &|model| {
                Cell::number(model.summary.adj_r_squared.filter(|_| centered(model).is_none()), 4)
            }),
            row("AIC", &|model| Cell::number(model.summary.aic, 6)),
            row("BIC", &|model| Cell::number(model.summary.bic, 6)),
        ]);
    }
    // R² is of the response less the offset.
    let same_offset = models.iter().all(|model| model.fit.offset() == models[0].fit.offset());
    quality.retain(|row| same_offset || !row[0].shown().ends_with("R²"));
    quality.retain(|row| row.iter().any(|cell| matches!(cell, Cell::Number(Some(_), _))));
    let header =
        ["term".to_owned()].into_iter().chain((1..=models.len()).map(|label| format!("({label})")));
    document.push(Block::Table(Table::new(header, [shown, quality.clone()].concat())));
    let header =
        ["term"].into_iter().chain(models.iter().map(|model| model.summary.formula.as_str()));
    document.data = Some(Table::new(header, [data, quality].concat()));

    let errors = models[0].summary.standard_errors.as_ref().map_or(String::new(), |errors| {
        format!("Standard errors in brackets: {}. ", errors.description)
    });
    let scored = (1..).zip(models).filter_map(|(label, model)| Some((label, model.cv_rmse?)));
    let folds = || models.iter().filter_map(|model| model.summary.cv.as_ref());
    // Errors on different rows rank nothing.
    let is_fair = models.iter().all(|model| model.cv_rmse.is_some())
        && folds().zip(folds().skip(1)).all(|(a, b)| a.n_dropped == b.n_dropped);
    let best = scored.min_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| is_fair);
    let best = best.map_or(String::new(), |(label, _)| {
        format!(" Model ({label}) does best on rows that it was not fitted to.")
    });
    let how = folds().next().map_or(String::new(), |cv| {
        format!(
            " There are {}{}.",
            words::counted(cv.folds as u64, "fold"),
            scheme(&models[0].fit, cv.scheme)
        )
    });
    document.paragraph(format!("{errors}RMSE is in units of {units}.{how}{best}"));
    let tests = comparison.tests.iter().map(|each| {
        let how = if each.is_likelihood_ratio { ", by the likelihood ratio" } else { "" };
        format!("({}) against ({}){how}: {}", each.larger + 1, each.smaller + 1, f_test(&each.test))
    });
    if !comparison.tests.is_empty() {
        document.paragraph("Does the larger of two nested models add anything?");
        document.push(Block::Bullets(tests.collect()));
    }
    let mut notes = comparison.notes.clone();
    for (label, model) in (1..).zip(models) {
        let is_own = |note: &&Note| comparison.notes.iter().all(|shared| shared.kind != note.kind);
        let own = model.summary.notes.iter().filter(is_own);
        notes.extend(own.map(|note| Note::new(note.kind, format!("({label}) {}", note.message))));
    }
    notes.retain(|note| note.kind != NoteKind::UncenteredRSquared);
    document.notes(&notes);
    document
}
