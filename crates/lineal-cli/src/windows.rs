//! Prints the fits of windows as they are made.

use std::io::Write;

use lineal::results::Windows;
use lineal::{Result, parallel};
use lineal_io::{Output, tidy_csv};
use lineal_view::{Format, WindowsTable};

use crate::arguments::{Model, Printing, say_notes, watched};
use crate::{Outcome, json_lines, print};

/// How many fits one thread writes out at a time.
const FITS_PER_PART: usize = 1024;

pub fn print_windows(model: &Model, printing: &Printing) -> Result<Outcome> {
    let ((input, options), formula) = (model.for_windows()?, model.formula.as_deref());
    if !printing.json && printing.format != Format::Csv {
        let mut table = WindowsTable::default();
        let add = |windows: &Windows| {
            table.add(windows);
            Ok(())
        };
        let all = watched(&input, |data| lineal::stream_windows(formula, data, &options, add))?;
        return print(table.finish(&all).render(printing.format)).map(|()| Outcome::Done);
    }
    let (mut output, mut is_first) = (Output::create(None, &[])?, true);
    let threads = options.threads.unwrap_or_else(parallel::all_cores);
    let write = |windows: &Windows| {
        let starts = std::mem::take(&mut is_first);
        let encode = |part: usize| {
            let fits = part * FITS_PER_PART..windows.len().min((part + 1) * FITS_PER_PART);
            (!fits.is_empty())
                .then(|| text(windows, fits, starts && part == 0, printing.json))
                .transpose()
        };
        let write = |text: Vec<u8>| output.write_all(&text).map_err(|error| output.error(error));
        parallel::in_order(threads.min(windows.len().div_ceil(FITS_PER_PART)), || encode, write)
    };
    let all = watched(&input, |data| lineal::stream_windows(formula, data, &options, write))?;
    if printing.json {
        output.write_whole(json_lines::closing(&all)?)?;
    } else {
        output.write_whole("")?;
        say_notes(&all.notes);
    }
    Ok(Outcome::Done)
}

/// Some fits as lines of JSON or as rows of CSV, with what comes before the very first.
fn text(
    windows: &Windows,
    fits: std::ops::Range<usize>,
    is_first: bool,
    is_json: bool,
) -> Result<Vec<u8>> {
    if !is_json {
        return Ok(tidy_csv(&windows.table(fits), is_first));
    }
    let mut text = Vec::with_capacity(fits.len() * 256 * (1 + windows.terms.len()));
    for position in fits {
        let opens = is_first && text.is_empty();
        json_lines::push(&mut text, &windows.fit(position), opens)?;
    }
    Ok(text)
}
