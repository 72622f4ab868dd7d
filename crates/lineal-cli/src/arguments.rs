//! The arguments that several commands share.

use std::path::{Path, PathBuf};

use clap::Args;
use lineal::{Error, Executor, Fit, Fits, Note, Options, Result};
use lineal_io::{Input, Output, Outputs, ReadOptions};
use lineal_view::{Document, Format};
use serde::Serialize;

use crate::trace::TraceFile;
use crate::{Outcome, allow_closed_pipe, print, progress, say};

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

const FORMULAS: &str = "Formulas:
  y ~ a + b         y ~ . - id      y ~ 0 + a     terms; all columns but one; no intercept
  a:b               a * b           a^2           a product; with its parts; a square
  log(a)            I(a / b)        I(a > 3)      also sqrt, exp, abs, center, scale, poly, offset
  factor(a)         C(a, ref=\"x\")   `a b`         categories; their reference level; any name
  lag(a, 12)        diff(a)         month(date)   by --time; also lead, year, weekday, fourier
  y ~ a | firm + year                             absorbed effects
  y ~ a | p ~ z                                   p instrumented by z
  y ~ a + (1 + a | group)                         random effects
  y1 + y2 ~ a                                     several responses";

/// What every command that fits one model takes.
#[derive(Args)]
#[command(after_help = FORMULAS)]
pub struct Model {
    #[command(flatten)]
    pub data: Data,

    /// As in R: 'price ~ area + district'. By default, the last column on the others
    #[arg(help_heading = None::<&str>)]
    pub formula: Option<String>,

    #[command(flatten)]
    pub options: Options,

    /// Fit a separate model for each value of this column; again for combinations
    #[arg(long, value_name = "COL", help_heading = "Model")]
    by: Vec<String>,

    /// Test hypotheses jointly, as in 'a = b, c = 0', or a ratio, 'a / b = 2'; again for another test
    #[arg(long, value_name = "HYPOTHESES", allow_hyphen_values = true, help_heading = "Inference")]
    test: Vec<String>,

    /// Measure the error on this other data, or on this share: the last times, whole clusters, or rows
    #[arg(long, value_name = "DATA|SHARE", help_heading = "Validation")]
    holdout: Option<String>,

    /// Save the model, for `predict` and `show`
    #[arg(long, value_name = "MODEL.json", help_heading = "Output")]
    save: Option<PathBuf>,

    /// Write the loss and the coefficients, by step or by penalty, to this CSV or Parquet file
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    trace: Option<PathBuf>,
}

/// A fit, or several, with the data that it came from.
pub struct Fitted<F = Fit> {
    pub fit: F,
    pub input: Input,
    /// Where the command's own result goes.
    pub output: Output,
}

impl Model {
    /// With those that only the shell spells in several words.
    pub fn options(&self) -> Options {
        let share = self.holdout.as_ref().filter(|text| !Path::new(text).exists());
        let joined = |words: &[String], joint| (!words.is_empty()).then(|| words.join(joint));
        let (test, by) = (joined(&self.test, "; "), joined(&self.by, ":"));
        Options {
            holdout: share.and_then(|text| text.parse().ok()),
            test,
            by,
            ..self.options.clone()
        }
    }

    /// The data and the options of windows, which leave no model to save or score.
    pub fn for_windows(&self) -> Result<(Input, Options)> {
        let options = self.options();
        options.validate()?;
        let given = [
            ("--save", self.save.is_some()),
            ("--trace", self.trace.is_some()),
            ("--holdout", self.holdout.is_some()),
        ];
        if let Some((flag, _)) = given.into_iter().find(|(_, is_given)| *is_given) {
            return Err(Error::usage(format!("{flag} does not combine with --window"))
                .help("--format csv gives all the windows' coefficients"));
        }
        Ok((self.data.open()?, options))
    }

    /// Fits, scores and saves one model. `output` is the command's own, if it is a file.
    pub fn fit(&self, output: Option<&Path>, outputs: &mut Outputs) -> Result<Fitted> {
        let formula = self.formula.as_deref();
        let Fitted { fit, input, output } = self.run(output, outputs, |data, options| {
            lineal::fit(formula, data, options).map(Fits::from)
        })?;
        Ok(Fitted { fit: fit.into_iter().next().expect("there is one fit"), input, output })
    }

    /// The same for one model or several.
    pub fn fit_all(&self, outputs: &mut Outputs) -> Result<Fitted<Fits>> {
        let formula = self.formula.as_deref();
        self.run(None, outputs, |data, options| lineal::fit_all(formula, data, options))
    }

    /// The same, but `take` gets all but the last batch of very many groups, unless all are needed.
    pub fn stream(
        &self,
        outputs: &mut Outputs,
        take: impl FnMut(&Fits) -> Result<()>,
    ) -> Result<Fits> {
        let formula = self.formula.as_deref();
        let fitted = match self.save.is_some() || self.holdout.is_some() || self.trace.is_some() {
            true => self.fit_all(outputs),
            false => self.run(None, outputs, |data, options| {
                lineal::stream_groups(formula, data, options, take)
            }),
        };
        Ok(fitted?.fit)
    }

    /// The same for as many as can be examined one by one.
    pub fn fit_few(&self, output: Option<&Path>, outputs: &mut Outputs) -> Result<Fitted<Fits>> {
        let formula = self.formula.as_deref();
        self.run(output, outputs, |data, options| Fits::to_examine(formula, data, options))
    }

    fn run(
        &self,
        output: Option<&Path>,
        outputs: &mut Outputs,
        fit: impl FnOnce(&Executor<'_>, &Options) -> Result<Fits>,
    ) -> Result<Fitted<Fits>> {
        let options = self.options();
        let share = options.holdout;
        options.validate()?;
        let input = self.data.open()?;
        let holdout = self.holdout.as_ref().filter(|_| share.is_none());
        let holdout = holdout.map(|data| lineal_io::open(data, &self.data.read)).transpose()?;
        let paths: Vec<PathBuf> =
            holdout.iter().chain([&input]).flat_map(|input| input.paths().to_vec()).collect();
        // A path that cannot be written should fail before the work, not after it.
        let output = outputs.create(output, &paths)?;
        let saved =
            self.save.as_deref().map(|path| outputs.create(Some(path), &paths)).transpose()?;
        let traced = TraceFile::create(self.trace.as_deref(), &self.options, &paths, outputs)?;
        let mut fit = watched(&input, |data| match saved.is_some() || self.holdout.is_some() {
            true => fit(data, &options),
            false => fit(&data.clone().without_smearing(), &options),
        })?;
        if traced.is_some() && fit.single().is_none() {
            return Err(Error::usage("--trace does not combine with --by or several responses"));
        }
        if let Some(holdout) = &holdout {
            watched(holdout, |data| fit.score(data))?;
        }
        if let Some(saved) = saved {
            allow_closed_pipe(saved.write_whole(fit.to_json()? + "\n"))?;
        }
        traced.map(|file| file.write(&fit[0])).transpose()?;
        Ok(Fitted { fit, input, output })
    }
}

/// How a result is printed.
#[derive(Args)]
pub struct Printing {
    /// Print JSON, at full precision
    #[arg(long, conflicts_with = "format", help_heading = "Output")]
    pub json: bool,

    /// Print in this form
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    pub format: Format,
}

impl Printing {
    /// Whether the output is for people to read in a terminal, and not for a program.
    pub fn is_for_terminal(&self) -> bool {
        !self.json && self.format == Format::Table
    }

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
        print(text)?;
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
