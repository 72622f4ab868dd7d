//! The fits of windows: all of them if they are few, and otherwise the first and the last.

use std::collections::VecDeque;

use lineal::results::{WindowFit, Windows};
use lineal::words;

use crate::document::{Block, Cell, Document, Table};

/// How many rows of the table are shown at each end.
const END_ROWS: usize = 12;

/// The ends of a table of windows, which may come a batch at a time.
#[derive(Default)]
pub struct WindowsTable {
    first: Vec<Vec<Vec<Cell>>>,
    last: VecDeque<Vec<Vec<Cell>>>,
}

fn rows(windows: &Windows, fit: &WindowFit<'_>) -> Vec<Vec<Cell>> {
    let response = (windows.responses.len() > 1).then_some(fit.response);
    let keys = || {
        fit.group
            .into_iter()
            .chain(response)
            .map(Cell::text)
            .chain([Cell::text(fit.window_end.to_string())])
    };
    let row = |each: &lineal::Coefficient| {
        let numbers = [
            Cell::number(each.estimate, 6),
            Cell::number(each.std_error, 4),
            Cell::p_value(each.p_value),
            Cell::count(fit.n),
        ];
        keys().chain([Cell::text(&each.term)]).chain(numbers).collect()
    };
    fit.coefficients.iter().map(row).collect()
}

impl WindowsTable {
    /// Takes in the next fits.
    pub fn add(&mut self, windows: &Windows) {
        let shown = (END_ROWS / windows.terms.len()).max(1);
        let early = (shown - self.first.len()).min(windows.len());
        let rows = |position| rows(windows, &windows.fit(position));
        self.first.extend((0..early).map(rows));
        self.last.extend((early.max(windows.len().saturating_sub(shown))..windows.len()).map(rows));
        self.last.drain(..self.last.len().saturating_sub(shown));
    }

    /// With what is true of them all.
    pub fn finish(self, windows: &Windows) -> Document {
        let mut document = Document::default();
        let by = windows.by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let fits = words::counted(windows.count, "fit");
        document.heading(format!("{}, fitted{by} in {}: {fits}", windows.formula, windows.window));
        let keys = windows
            .by
            .as_deref()
            .into_iter()
            .chain((windows.responses.len() > 1).then_some("response"));
        let header: Vec<&str> =
            keys.chain(["window end", "term", "estimate", "std. error", "p", "rows"]).collect();
        let hidden = windows.count - (self.first.len() + self.last.len()) as u64;
        let gap = (hidden > 0).then(|| {
            vec![(0..header.len()).map(|at| Cell::text(if at == 0 { "..." } else { "" })).collect()]
        });
        document.push(Block::Table(Table::new(
            header,
            self.first.into_iter().chain(gap).chain(self.last).flatten(),
        )));
        if hidden > 0 {
            document.paragraph(format!(
                "Not shown: {}. CSV and JSON have them all.",
                words::counted(hidden, "fit")
            ));
        }
        document.notes(&windows.notes);
        document
    }
}
