//! Prints one fit or several. Those of very many groups are printed as they are made.

use std::io::Write;

use lineal::{Fit, Fits, Result, parallel};
use lineal_io::Output;
use lineal_view::{Format, GroupsDigest};

use crate::arguments::{Printing, say_notes};
use crate::{Outcome, allow_closed_pipe, json_lines, print, say};

/// How many fits one thread writes out at a time.
const FITS_PER_PART: usize = 128;

pub struct FitsPrinter<'a> {
    printing: &'a Printing,
    /// Of the batches so far.
    digest: GroupsDigest,
}

impl<'a> FitsPrinter<'a> {
    pub fn new(printing: &'a Printing) -> Self {
        Self { printing, digest: GroupsDigest::default() }
    }

    /// Takes a batch of groups.
    pub fn add(&mut self, fits: &Fits) -> Result<()> {
        let is_first = self.digest.is_empty();
        self.digest.add(fits);
        if self.printing.json {
            return print_lines(fits, is_first);
        } else if self.printing.format != Format::Csv {
            return Ok(());
        }
        let text = lineal_view::tidy(fits).render(Format::Csv);
        let rows = text.split_once('\n').filter(|_| !is_first).map_or(&*text, |(_, rows)| rows);
        Output::create(None, &[])?.write_whole(rows)
    }

    /// Takes the last batch, or the only one.
    pub fn finish(mut self, fits: &Fits) -> Result<Outcome> {
        let Printing { json, format } = *self.printing;
        let is_scored = |fit: &Fit| fit.cv.is_some() || fit.holdout.is_some();
        if format == Format::Csv && fits.iter().any(is_scored) {
            say("note: CSV lacks the errors on new rows. --json and the other formats have them.");
        }
        let is_grouped = fits.overview().is_some_and(|overview| overview.by.is_some());
        if !is_grouped || self.digest.is_empty() && !json && format != Format::Csv {
            return self
                .printing
                .print(fits, &lineal_view::all_notes(fits), || lineal_view::fits(fits));
        }
        allow_closed_pipe(self.add(fits))?;
        if json {
            print(json_lines::closing(&fits.overview())?)?;
        } else if format == Format::Csv {
            say_notes(&self.digest.notes(fits));
        } else {
            print(self.digest.document(fits).render(format))?;
        }
        Ok(Outcome::Done)
    }
}

/// A line of JSON for each fit, written on all cores.
fn print_lines(fits: &Fits, is_first: bool) -> Result<()> {
    let lines = |part: usize| {
        let Some(some) = fits.chunks(FITS_PER_PART).nth(part) else { return Ok(None) };
        let mut text = Vec::new();
        for (index, fit) in some.iter().enumerate() {
            json_lines::push(&mut text, fit.summary(), is_first && part == 0 && index == 0)?;
        }
        Ok(Some(text))
    };
    let mut output = Output::create(None, &[])?;
    let threads = fits[0].options().threads.unwrap_or_else(parallel::all_cores);
    let write = |text: Vec<u8>| output.write_all(&text).map_err(|error| output.error(error));
    parallel::in_order(threads.min(fits.len().div_ceil(FITS_PER_PART)), || lines, write)?;
    output.write_whole("")
}
