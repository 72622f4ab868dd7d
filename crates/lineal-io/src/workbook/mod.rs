//! Workbooks. A sheet is written out as CSV, so that it is read by the same rules as text.
//!
//! `book` opens the file within its `limits`, `value` spells each cell, and `sheet` lays them out.
//! What a sheet shows besides its values is in its `marks`, by which `header` finds the names.

mod book;
mod header;
mod limits;
mod marks;
mod sheet;
mod value;
mod xml;

use std::io::BufReader;
use std::sync::Arc;

use lineal::message::option::SHEET;
use lineal::{Error, Result, words};

use self::book::Book;
use self::marks::Marks;
use self::sheet::Sheet;
use crate::store::{Handle, Store};
use crate::text::TextFile;
use crate::{Quotes, ReadOptions};

type Archive = zip::ZipArchive<BufReader<Handle>>;

pub fn open(store: &Store, options: &ReadOptions) -> Result<TextFile> {
    let too_large =
        || limits::too_large(store, format!("{} MiB of text in a sheet", limits::MOST_HELD >> 20));
    let mut book = Book::open(store)?;
    let visible = book.visible_sheets();
    let candidates = match &options.sheet {
        Some(wanted) => {
            vec![find(&book.sheets(), wanted).map_err(|error| error.at(store.place()))?]
        }
        None => visible.clone(),
    };
    // A sheet of notes may stand before the data.
    let mut chosen: Option<(String, Sheet, Result<Marks>)> = None;
    for name in candidates {
        let find_marks = store.decoding("workbook", || book.marks(&name))?;
        let (sheet, marks) = std::thread::scope(|scope| {
            let marks = scope.spawn(|| store.decoding("workbook", find_marks));
            let sheet = store.decoding("workbook", || book.sheet(&name, options.decimal));
            (sheet, marks.join().expect("decoding turns a panic into an error"))
        });
        let sheet = sheet?;
        if sheet.is_too_large() {
            return Err(too_large());
        }
        let is_table = sheet.rows_with_values > 1;
        if is_table || chosen.as_ref().is_none_or(|(_, best, _)| sheet.rows() > best.rows()) {
            chosen = Some((name, sheet, marks));
        }
        if is_table {
            break;
        }
    }
    let (name, sheet, marks) =
        chosen.ok_or_else(|| Error::data("the workbook has no sheets").at(store.place()))?;
    drop(book);
    let mut table = sheet.finish(marks?, options).ok_or_else(too_large)?;
    if options.sheet.is_none() && visible.len() > 1 {
        let others = words::names(visible.iter().filter(|other| **other != name));
        table.remarks.insert(0, format!("the sheet `{name}` ({SHEET} can choose {others})"));
    }

    let csv = Store::memory(&format!("{}, sheet {name}", store.name), table.csv.into());
    let (separator, quotes) = (Some(",".to_owned()), Some(Quotes::Double));
    let options = ReadOptions { separator, quotes, encoding: None, ..options.clone() };
    let mut file = TextFile::open(csv, Default::default(), &[], &options, None)?;
    file.trust_quotes();
    if let Some(layout) = Arc::get_mut(&mut file.layout) {
        layout.remarks.splice(0..0, table.remarks);
        layout.fractions = table.fractions;
    }
    Ok(file)
}

fn find(names: &[String], wanted: &str) -> Result<String> {
    let by_number = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    let by_name =
        names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
    by_name.or_else(by_number).cloned().ok_or_else(|| {
        Error::data(format!("there is no sheet `{wanted}`"))
            .help(format!("the sheets are {}", words::names(names)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_columns_shown_as_per_cent_are_listed() {
        for format in ["xlsx", "xls", "ods"] {
            let path = format!("{}/tests/data/sheets/kinds.{format}", env!("CARGO_MANIFEST_DIR"));
            let options = ReadOptions { sheet: Some("percent".into()), ..ReadOptions::default() };
            let file = open(&Store::at(path.as_ref()).unwrap(), &options).unwrap();
            assert_eq!(file.layout.fractions, [1], "{format}");
        }
    }
}
