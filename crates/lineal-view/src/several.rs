//! Several fits: one for each response, or for each group.

use std::collections::HashMap;

use lineal::results::{Multivariate, Overview};
use lineal::{Check, Fit, Fits, Note, NoteKind, words};

use crate::document::{Block, Cell, Document, Table};
use crate::summary::{self, summary};
use crate::tidy::{Columns, Extra};

/// More different notes than this are counted, not printed.
const MOST_NOTES: usize = 20;
/// How many fits are shown, of so many that they come in batches.
const SHOWN: usize = 20;

/// What is shown of the batches of [`lineal::stream_groups`]: the first fits, and the notes of all.
#[derive(Default)]
pub struct GroupsDigest {
    firsts: Vec<Fit>,
    notes: SharedNotes,
}

impl GroupsDigest {
    /// Takes in a batch, the last included.
    pub fn add(&mut self, fits: &Fits) {
        self.firsts.extend(fits.iter().take(SHOWN - self.firsts.len()).cloned());
        self.notes.add(fits);
    }

    /// Whether it has had no batch.
    pub fn is_empty(&self) -> bool {
        self.firsts.is_empty()
    }

    /// As [`all_notes`], given the last batch.
    pub fn notes(&self, last: &Fits) -> Vec<Note> {
        [last.notes(), &self.notes.placed()].concat()
    }

    /// As [`fits`], given the last batch.
    pub fn document(&self, last: &Fits) -> Document {
        let mut document = Document::default();
        if let Some(overview @ Overview { by: Some(by), .. }) = last.overview() {
            tables(&mut document, (&self.firsts, self.notes.fits), overview, by);
        }
        document.paragraph(format!(
            "These are the first {SHOWN} fits. The CSV and the JSON have them all."
        ));
        document.notes(&self.notes(last));
        document
    }
}

/// A single fit's summary; or each response's, then their joint tests; or a table of all groups.
pub fn fits(fits: &Fits) -> Document {
    let Some(overview) = fits.overview() else { return summary(&fits[0]) };
    let mut document = tidy(fits);
    match &overview.by {
        Some(by) => groups(&mut document, fits, overview, by),
        None => responses(&mut document, fits, overview),
    }
    document
}

/// Only the table that [`crate::Format::Csv`] writes, which for many groups is much quicker.
pub fn tidy(fits: &Fits) -> Document {
    let Some(overview) = fits.overview() else { return summary(&fits[0]) };
    let columns = Columns::new(&fits[0], Extra::Rows);
    let header = key_names(overview, "group").chain(columns.header());
    let rows = fits.iter().flat_map(|fit| {
        columns
            .rows(fit)
            .into_iter()
            .map(move |row| keys(overview, fit, fit.group.clone()).chain(row).collect())
    });
    Document { data: Some(Table::new(header, rows)), ..Document::default() }
}

/// Each fit's check in turn.
pub fn checks(fits: &Fits, checks: &[Check], verbose: bool) -> Document {
    let mut each = fits.iter().zip(checks).map(|(fit, own)| (fit, crate::check(fit, own, verbose)));
    let Some(overview) = fits.overview() else {
        return each.next().map(|only| only.1).unwrap_or_default();
    };
    let (mut document, mut data) = (Document::default(), Table::default());
    for (fit, own) in each {
        document.heading(format!("{}: {}", fits.label(fit), words::counted(fit.n, "row")));
        document.blocks.extend(own.blocks.into_iter().skip(1));
        let Table { header, rows, .. } = own.data.unwrap_or_default();
        data.header = key_names(overview, "group").map(str::to_owned).chain(header).collect();
        data.rows.extend(
            rows.into_iter().map(|row| keys(overview, fit, fit.group.clone()).chain(row).collect()),
        );
    }
    document.notes(&overview.notes);
    Document { data: Some(data), ..document }
}

/// The columns that say which fit a row of a table belongs to.
fn key_names<'a>(overview: &Overview, group: &'a str) -> impl Iterator<Item = &'a str> {
    let response = (overview.responses.len() > 1).then_some("response");
    overview.by.as_ref().map(|_| group).into_iter().chain(response)
}

fn keys(
    overview: &Overview,
    fit: &Fit,
    group: Option<String>,
) -> impl Iterator<Item = Cell> + use<> {
    let response = (overview.responses.len() > 1).then(|| fit.response.clone());
    group.into_iter().chain(response).map(Cell::text)
}

/// A fit's summary, less the notes that end it.
fn without_notes(fit: &Fit) -> Vec<Block> {
    let mut blocks = summary(fit).blocks;
    blocks.truncate(blocks.len() - usize::from(!fit.notes.is_empty()));
    blocks
}

fn responses(document: &mut Document, fits: &Fits, overview: &Overview) {
    let rows = words::counted(overview.n, "row");
    document.heading(format!("{}, fitted on {rows}", overview.formula));
    for fit in fits.iter() {
        document.heading(format!("Response {}", fit.response));
        document.blocks.extend(without_notes(fit).into_iter().skip(1));
    }
    if let Some(multivariate) = &overview.multivariate {
        together(document, multivariate, &overview.responses);
    }
    document.notes(&all_notes(fits));
}

fn together(document: &mut Document, multivariate: &Multivariate, responses: &[String]) {
    document.heading("Covariance of the residuals, with correlations above the diagonal");
    let row = |(a, response): (usize, &String)| {
        let entry = |b: usize| match b > a {
            true => Cell::number(multivariate.residual_correlation[a][b], 3),
            false => Cell::number(multivariate.residual_covariance[a][b], 6),
        };
        [Cell::text(response)].into_iter().chain((0..responses.len()).map(entry)).collect()
    };
    let header = ["response"].into_iter().chain(responses.iter().map(String::as_str));
    document.push(Block::Table(Table::new(header, responses.iter().enumerate().map(row))));
    if multivariate.tests.is_empty() {
        return;
    }
    document.heading("Pillai's test of each term on all the responses (type II)");
    let rows = multivariate.tests.iter().map(|test| {
        let f = test.f_statistic;
        let count = |count: Option<u64>| count.map_or(Cell::number(None, 1), Cell::count);
        vec![
            Cell::text(&test.term),
            Cell::count(test.df),
            Cell::number(test.pillai, 4),
            Cell::number(f.map(|f| f.value), 4),
            count(f.map(|f| f.df1)),
            count(f.and_then(|f| f.df2).map(|df| df as u64)),
            Cell::p_value(f.map(|f| f.p_value)),
        ]
    });
    document.push(Block::Table(Table::new(["term", "df", "Pillai", "F", "df1", "df2", "p"], rows)));
}

/// The heading for so many fits, and the tables of these.
fn tables(document: &mut Document, (fits, count): (&[Fit], usize), overview: &Overview, by: &str) {
    let groups = words::counted((count / overview.responses.len()) as u64, "group");
    let rows = words::counted(overview.n, "row");
    document.heading(format!("{}, fitted by {by}: {groups}, {rows}", overview.formula));
    document.push(Block::Table(coefficients(fits, overview, by)));
    document.push(Block::Table(quality(fits, overview, by)));
}

fn groups(document: &mut Document, fits: &Fits, overview: &Overview, by: &str) {
    tables(document, (fits, fits.len()), overview, by);
    let remainders: Vec<_> = fits.iter().map(|fit| summary::remainder(fit).blocks).collect();
    let text = |blocks: &Vec<Block>| Document { blocks: blocks.clone(), data: None }.to_string();
    let first = text(&remainders[0]);
    if remainders.iter().all(|blocks| text(blocks) == first) {
        document.blocks.extend(remainders.into_iter().next().unwrap_or_default());
    } else {
        for (fit, blocks) in fits.iter().zip(remainders).filter(|(_, blocks)| !blocks.is_empty()) {
            document.heading(fits.label(fit));
            document.blocks.extend(blocks);
        }
    }
    document.notes(&all_notes(fits));
}

/// The coefficients of all the fits. The statistic gives up its column to the group.
fn coefficients(fits: &[Fit], overview: &Overview, by: &str) -> Table {
    fn without_statistic<T>(row: Vec<T>) -> impl Iterator<Item = T> {
        row.into_iter().enumerate().filter(|(column, _)| *column != 3).map(|(_, cell)| cell)
    }
    let fullest = fits.iter().find(|fit| fit.standard_errors.is_some()).unwrap_or(&fits[0]);
    let has_dfs = fits.iter().any(|fit| fit.has_own_dfs());
    let header = summary::coefficients_with(fullest, has_dfs).header;
    let width = header.len();
    let rows = fits.iter().flat_map(|fit| {
        summary::coefficients_with(fit, has_dfs).rows.into_iter().map(move |mut row| {
            row.resize(width, Cell::number(None, 1));
            keys(overview, fit, fit.group_on_clock()).chain(without_statistic(row)).collect()
        })
    });
    Table::new(key_names(overview, by).map(str::to_owned).chain(without_statistic(header)), rows)
}

fn quality(fits: &[Fit], overview: &Overview, by: &str) -> Table {
    type Measure = (&'static str, fn(&Fit) -> Option<f64>, usize);
    let mut measures: Vec<Measure> = vec![
        ("R²", |fit| fit.r_squared, 4),
        ("deviance", |fit| fit.deviance, 7),
        ("RMSE", |fit| fit.rmse, 6),
        ("residual SD", |fit| fit.sigma, 6),
        ("AIC", |fit| fit.aic, 7),
    ];
    measures.retain(|(_, value, _)| fits.iter().any(|fit| value(fit).is_some()));
    let row = |fit: &Fit| {
        let values = measures.iter().map(|(_, value, digits)| Cell::number(value(fit), *digits));
        keys(overview, fit, fit.group_on_clock())
            .chain([Cell::count(fit.n)])
            .chain(values)
            .collect()
    };
    let names = measures.iter().map(|(name, ..)| *name);
    Table::new(key_names(overview, by).chain(["rows"]).chain(names), fits.iter().map(row))
}

/// Each different note once, with the fits that have it.
#[derive(Default)]
struct SharedNotes {
    fits: usize,
    places: HashMap<String, usize>,
    /// The first few, each with how many fits have it and the labels of the first of those.
    notes: Vec<(Note, usize, Vec<String>)>,
}

impl SharedNotes {
    fn add(&mut self, fits: &Fits) {
        self.fits += fits.len();
        for (fit, note) in fits.iter().flat_map(|fit| fit.notes.iter().map(move |note| (fit, note)))
        {
            let next = self.places.len();
            let place = *self.places.entry(note.message.to_string()).or_insert(next);
            self.notes.extend(
                (place == next && next < MOST_NOTES).then(|| (note.clone(), 0, Vec::new())),
            );
            if let Some((_, count, labels)) = self.notes.get_mut(place) {
                *count += 1;
                labels.extend((labels.len() < SHOWN).then(|| fits.label(fit)));
            }
        }
    }

    fn placed(&self) -> Vec<Note> {
        let placed = |(note, count, labels): &(Note, usize, Vec<String>)| {
            // A list spells out only its first few.
            let labels = words::list(labels.iter().cycle().take(*count));
            match *count == self.fits {
                true => note.clone(),
                false => Note::new(note.kind, format!("For {labels}: {}", note.message)),
            }
        };
        let more = Some((self.places.len() - self.notes.len()) as u64).filter(|&more| more > 0);
        let more = more.map(|more| format!("The JSON has {}.", words::counted(more, "more note")));
        self.notes
            .iter()
            .map(placed)
            .chain(more.map(|more| Note::new(NoteKind::More, more)))
            .collect()
    }
}

/// The notes on several fits together, then those on each.
pub fn all_notes(fits: &Fits) -> Vec<Note> {
    let mut own = SharedNotes::default();
    if fits.single().is_none() {
        own.add(fits);
    }
    [fits.notes(), &own.placed()].concat()
}
