//! The marks of an OpenDocument sheet.

use std::ops::Range;

use calamine::Dimensions;
use quick_xml::events::{BytesStart, Event};

use super::{Marks, Outcome};
use crate::workbook::Archive;
use crate::workbook::xml::{attribute, events, number};

pub fn read(archive: &mut Archive, sheet: &str) -> Outcome<Marks> {
    let (mut marks, mut is_inside, mut rows, mut columns) = (Marks::default(), false, 0..0, 0..0);
    events(archive, "content.xml", |event| {
        let Event::Start(tag) = event else { return };
        let after = |before: &Range<u32>, repeats| {
            before.end..before.end.saturating_add(number(&tag, repeats).unwrap_or(1))
        };
        match tag.local_name().as_ref() {
            "table" => is_inside = attribute(&tag, "table:name").as_deref() == Some(sheet),
            "table-row" if is_inside => {
                (rows, columns) = (after(&rows, "table:number-rows-repeated"), 0..0);
                if attribute(&tag, "table:visibility").is_some_and(|is| is != "visible") {
                    marks.hidden_rows.push(rows.clone());
                }
            }
            "table-cell" | "covered-table-cell" if is_inside => {
                columns = after(&columns, "table:number-columns-repeated");
                add_cells(&mut marks, &tag, rows.clone(), columns.clone());
            }
            _ => {}
        }
    })?;
    Ok(marks)
}

/// Adds a cell and its repeats, of which the limit on a workbook's cells allows few enough.
fn add_cells(marks: &mut Marks, tag: &BytesStart<'_>, rows: Range<u32>, columns: Range<u32>) {
    let last = |first: u32, span| first.saturating_add(number(tag, span).unwrap_or(1).max(1) - 1);
    let start = (rows.start, columns.start);
    let end =
        (last(start.0, "table:number-rows-spanned"), last(start.1, "table:number-columns-spanned"));
    marks.merged.extend((end != start).then(|| Dimensions::new(start, end)));
    let count = rows.len() as u32;
    match attribute(tag, "office:value-type").as_deref() {
        _ if count == 0 || columns.is_empty() => {}
        Some(kind @ ("float" | "currency" | "percentage")) => {
            columns.for_each(|column| marks.count_numbers(column, count, kind == "percentage"));
        }
        None if attribute(tag, "table:formula").is_some() => {
            marks.uncomputed.extend(rows.flat_map(|row| columns.clone().map(move |at| (row, at))));
        }
        _ => {}
    }
}
