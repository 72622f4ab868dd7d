//! The four formats of workbook, behind one type.

use std::io::BufReader;

use calamine::{Reader, SheetType, SheetVisible, Sheets, Xls, XlsError, XlsOptions};
use lineal::{Error, Result, words};

use super::Archive;
use super::limits::{exceeded_limit, most_xls_cells, too_large};
use super::marks::{self, Marks};
use super::sheet::Sheet;
use super::value::Spelling;
use crate::store::{Handle, Store};

type FindMarks = Box<dyn FnOnce() -> marks::Outcome<Marks> + Send>;

pub struct Book {
    sheets: Sheets<BufReader<Handle>>,
    file: Handle,
}

impl Book {
    /// Opens a workbook, once it is known not to expand without bound.
    pub fn open(store: &Store) -> Result<Self> {
        let (file, mut magic) = (store.open()?, [0]);
        file.read_at(&mut magic, 0)?;
        let sheets = if magic == *b"P" { open_zip(store, &file) } else { open_xls(store, &file) }?;
        Ok(Self { sheets, file })
    }

    pub fn sheets(&self) -> Vec<String> {
        self.sheets.sheet_names()
    }

    pub fn visible_sheets(&self) -> Vec<String> {
        let visible = self.sheets.sheets_metadata().iter().filter(|sheet| {
            sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet
        });
        visible.map(|sheet| sheet.name.clone()).collect()
    }

    /// A sheet's values, or enough of them to show that it is too large.
    pub fn sheet(&mut self, name: &str, decimal: Option<char>) -> Result<Sheet, calamine::Error> {
        let is_1904 = match &self.sheets {
            Sheets::Xlsx(book) => book.has_1904_epoch(),
            Sheets::Xlsb(book) => book.has_1904_epoch(),
            Sheets::Xls(book) => book.has_1904_epoch(),
            Sheets::Ods(_) => false,
        };
        let mut sheet = Sheet::new(Spelling { has_comma: decimal == Some(','), is_1904 });
        match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(name)?;
                while let Some(cell) = cells.next_cell()?.filter(|_| !sheet.is_too_large()) {
                    sheet.add(cell.get_position(), &cell.get_value().clone().into())?;
                }
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(name)?;
                while let Some(cell) = cells.next_cell()?.filter(|_| !sheet.is_too_large()) {
                    sheet.add(cell.get_position(), &cell.get_value().clone().into())?;
                }
            }
            book => {
                let range = book.worksheet_range(name)?;
                let (top, left) = range.start().unwrap_or_default();
                for (row, column, value) in range.used_cells() {
                    if !sheet.is_too_large() {
                        sheet.add((top + row as u32, left + column as u32), value)?;
                    }
                }
            }
        }
        Ok(sheet)
    }

    /// What finds a sheet's marks. That is a second reading, which another thread can do.
    pub fn marks(&mut self, name: &str) -> Result<FindMarks, calamine::Error> {
        let position = self.sheets().iter().take_while(|other| *other != name).count();
        let (file, sheet) = (self.file.from(0), name.to_owned());
        let archive = |file| Archive::new(BufReader::new(file));
        Ok(match &mut self.sheets {
            Sheets::Xlsx(book) => {
                let styles = book.worksheet_cells_reader(name)?.styles().to_vec();
                Box::new(move || marks::xlsx::read(&mut archive(file)?, position, &styles))
            }
            Sheets::Xlsb(book) => {
                let merged = book.merge_cells_by_sheet_name(name)?;
                Box::new(|| Ok(Marks { merged, ..Marks::default() }))
            }
            Sheets::Xls(book) => {
                let merged = book.merge_cells_by_sheet_name(name)?;
                Box::new(move || Ok(Marks { merged, ..marks::xls::read(file, position)? }))
            }
            Sheets::Ods(_) => Box::new(move || marks::ods::read(&mut archive(file)?, &sheet)),
        })
    }
}

fn open_xls(store: &Store, file: &Handle) -> Result<Sheets<BufReader<Handle>>> {
    let (most, mut options) = (most_xls_cells(store), XlsOptions::default());
    options.max_cells = most as usize;
    let open = || match Xls::new_with_options(BufReader::new(file.clone()), options) {
        Err(XlsError::CellLimitExceeded { .. }) => Ok(None),
        outcome => outcome.map(Sheets::Xls).map(Some),
    };
    let limit = || format!("{} cells, empty ones included, for its size", words::count(most));
    store.decoding("workbook", open)?.ok_or_else(|| too_large(store, limit()))
}

fn open_zip(store: &Store, file: &Handle) -> Result<Sheets<BufReader<Handle>>> {
    let reader = || BufReader::new(file.clone());
    let mut archive = store.decoding("workbook", || Archive::new(reader()))?;
    if let Some(limit) = store.decoding("workbook", || exceeded_limit(&mut archive))? {
        return Err(too_large(store, limit));
    }
    let has = |name| archive.index_for_name(name).is_some();
    if has("content.xml") {
        store.decoding("workbook", || calamine::Ods::new(reader()).map(Sheets::Ods))
    } else if has("xl/workbook.bin") {
        store.decoding("workbook", || calamine::Xlsb::new(reader()).map(Sheets::Xlsb))
    } else if has("[Content_Types].xml") || has("xl/workbook.xml") {
        store.decoding("workbook", || calamine::Xlsx::new(reader()).map(Sheets::Xlsx))
    } else {
        Err(Error::data("this is a zip archive, not a workbook")
            .help("unzip it first")
            .at(store.place()))
    }
}
