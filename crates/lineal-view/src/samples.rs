//! The list of built-in data sets.

use lineal::words;
use lineal_io::Sample;

use crate::document::{Block, Cell, Document, Table};

/// Each sample with its credit and a command to try.
pub fn samples(samples: &[Sample]) -> Document {
    let mut document = Document::default();
    for Sample { name, rows, description, formula, credit, .. } in samples {
        document.heading(format!("sample:{name}, {}", words::counted(*rows, "row")));
        document.push(Block::Bullets(vec![description.to_string(), credit.to_string()]));
        document
            .push(Block::Code(vec![format!("lineal fit sample:{name}"), format!("'{formula}'")]));
    }
    let row = |sample: &Sample| {
        let [name, description, credit] =
            [sample.name, sample.description, sample.credit].map(Cell::text);
        vec![name, Cell::count(sample.rows), description, credit]
    };
    document.data =
        Some(Table::new(["name", "rows", "description", "credit"], samples.iter().map(row)));
    document
}
