//! The arguments that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use lineal::source::Place;
use lineal::{Error, ErrorKind, Executor, Fit, Note, Options, Result};
use lineal_io::{Input, Output, ReadOptions};
use lineal_view::{Document, Format};
use serde::Serialize;

use crate::trace::TraceFile;
use crate::{Outcome, progress, say};

#[derive(Args)]
pub struct Data {
    /// A file, a folder, a quoted glob, - for standard input, or sample:NAME
    #[arg(value_hint = clap::ValueHint::AnyPath)]
    pub data: String,

    #[command(flatten, next_help_heading = "Reading")]
    pub read: ReadOptions,
}

impl Data {
    pub fn open(&self) -> Result<Input> {
        lineal_io::open(&self.data, &self.read)
    }
}

/// Runs `work` on the input, with a progress bar if it takes long.
pub fn watched<T>(input: &Input, work: impl FnOnce(&Executor<'_>) -> Result<T>) -> Result<T> {
    work(&Executor::new(input).watched_by(&progress::watcher()))
}

/// What every command that fits one model takes.
#[derive(Args)]
pub struct Model {
    #[command(flatten)]
    pub data: Data,

    /// As in R: 'price ~ area + district'. By default, the last column on the others
    #[arg(help_heading = None::<&str>)]
    pub formula: Option<String>,

    #[command(flatten)]
    pub options: Options,

    /// Measure the error on this other data
    #[arg(long, value_name = "DATA", help_heading = "Validation")]
    holdout: Option<String>,

    /// Save the model, for `predict` and `show`
    #[arg(long, value_name = "MODEL.json", help_heading = "Output")]
    save: Option<PathBuf>,

    /// Write the loss and the coefficients, by step or by penalty, to this CSV or Parquet file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    trace: Option<PathBuf>,
}

/// A fit, with the data that it came from.
pub struct Fitted {
    pub fit: Fit,
    pub input: Input,
    /// Every file that was read, none of which may be written over.
    pub paths: Vec<PathBuf>,
}

impl Model {
    /// Fits, scores and saves.
    pub fn fit(&self) -> Result<Fitted> {
        self.options.validate()?;
        let input = self.data.open()?;
        let holdout =
            self.holdout.as_ref().map(|data| lineal_io::open(data, &self.data.read)).transpose()?;
        let paths: Vec<PathBuf> =
            holdout.iter().chain([&input]).flat_map(|input| input.paths().to_vec()).collect();
        // A path that cannot be written should fail before the work, not after it.
        let saved =
            self.save.as_deref().map(|path| Output::create(Some(path), &paths)).transpose()?;
        let traced = TraceFile::create(self.trace.as_deref(), &self.options, &paths, &self.save)?;
        let mut fit =
            watched(&input, |data| lineal::fit(self.formula.as_deref(), data, &self.options))?;
        if let Some(holdout) = &holdout {
            watched(holdout, |data| fit.score(data).map(drop))?;
        }
        if let Some(saved) = saved {
            saved.write_whole(fit.to_json()? + "\n")?;
        }
        traced.map(|file| file.write(&fit)).transpose()?;
        Ok(Fitted { fit, input, paths })
    }
}

pub fn load(path: &Path) -> Result<Fit> {
    let place = Place::whole(path.display().to_string());
    let text = std::fs::read(path)
        .map_err(|error| Error::new(ErrorKind::Io, format!("cannot read the model: {error}")));
    text.and_then(Fit::from_json).map_err(|error| error.at(place))
}

/// How a result is printed.
#[derive(Args)]
pub struct Printing {
    /// Print JSON, at full precision
    #[arg(long, conflicts_with = "format", help_heading = "Output")]
    json: bool,

    /// Print in this form
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
}

impl Printing {
    pub fn print(
        &self,
        result: &impl Serialize,
        notes: &[Note],
        document: impl FnOnce() -> Document,
    ) -> Result<Outcome> {
        let text = match self.json {
            true => {
                serde_json::to_string_pretty(result)
                    .map_err(|error| Error::model(error.to_string()))?
                    + "\n"
            }
            false => document().render(self.format),
        };
        Output::create(None, &[])?.write_whole(text)?;
        if self.format == Format::Csv {
            say_notes(notes);
        }
        Ok(Outcome::Done)
    }
}

/// For output that has no room for notes.
pub fn say_notes(notes: &[Note]) {
    notes.iter().for_each(|note| say(&format!("note: {}", note.message)));
}
