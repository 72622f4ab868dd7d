//! `plot`, `explore` and `report`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::Args;
use lineal::{ExploreOptions, Result};
use lineal_io::{Output, Outputs};
use lineal_view::{Figure, PlotOptions};

use crate::arguments::{Data, Fitted, Model, Printing, say_notes, watched};
use crate::{Outcome, allow_closed_pipe, print};

/// Where a figure goes.
#[derive(Args)]
struct Drawing {
    /// Draw to this .svg or .png file, not in the terminal
    #[arg(short, long, value_name = "FILE", value_parser = picture_path, help_heading = "Output")]
    output: Option<PathBuf>,
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn picture_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_picture = |path: &PathBuf| has_extension(path, "svg") || has_extension(path, "png");
    Some(text.into()).filter(is_picture).ok_or("the name must end in .svg or .png")
}

impl Drawing {
    fn draw(&self, output: Output, figure: Figure) -> Result<()> {
        let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let bytes = match &self.output {
            Some(path) if has_extension(path, "png") => {
                say_notes(&figure.png_notes());
                figure.png()
            }
            Some(_) => figure.svg().into(),
            None if wants_colour && std::io::stdout().is_terminal() => {
                figure.terminal_in_colour().into()
            }
            None => figure.terminal().into(),
        };
        allow_closed_pipe(output.write_whole(bytes))
    }
}

#[derive(Args)]
pub struct Plot {
    #[command(flatten)]
    options: PlotOptions,

    #[command(flatten)]
    drawing: Drawing,

    #[command(flatten)]
    model: Model,
}

impl Plot {
    pub fn run(self, outputs: &mut Outputs) -> Result<Outcome> {
        if self.model.options.window.is_some() {
            self.options.validate_for_windows()?;
            let ((input, options), formula) =
                (self.model.for_windows()?, self.model.formula.as_deref());
            let output = outputs.create(self.drawing.output.as_deref(), input.paths())?;
            let windows = watched(&input, |data| lineal::fit_windows(formula, data, &options))?;
            self.drawing
                .draw(output, lineal_view::plot_windows(&windows, self.options.title.as_deref()))?;
            say_notes(&windows.notes);
            return Ok(Outcome::Done);
        }
        self.options.validate()?;
        let Fitted { fit, input, output } =
            self.model.fit(self.drawing.output.as_deref(), outputs)?;
        self.drawing
            .draw(output, watched(&input, |data| lineal_view::plot(&fit, data, &self.options))?)?;
        say_notes(&fit.notes);
        Ok(Outcome::Done)
    }
}

#[derive(Args)]
pub struct Explore {
    #[command(flatten)]
    options: ExploreOptions,

    #[command(flatten)]
    drawing: Drawing,

    #[command(flatten)]
    printing: Printing,

    #[command(flatten)]
    data: Data,
}

impl Explore {
    pub fn run(self, outputs: &mut Outputs) -> Result<Outcome> {
        let input = self.data.open()?;
        let output = outputs.create(self.drawing.output.as_deref(), input.paths())?;
        let found = watched(&input, |data| lineal::explore(data, &self.options))?;
        self.printing.print(&found, &found.notes, || lineal_view::exploration(&found))?;
        let is_asked = self.drawing.output.is_some();
        if is_asked || (self.printing.is_for_terminal() && found.drawable().next().is_some()) {
            if !is_asked {
                print("\n")?;
            }
            let figure = watched(&input, |data| lineal_view::plot_exploration(&found, data))?;
            self.drawing.draw(output, figure)?;
        }
        Ok(Outcome::Done)
    }
}

#[derive(Args)]
pub struct Report {
    /// The HTML file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", help_heading = "Output")]
    output: PathBuf,

    /// Also follow this coefficient under other errors, rows and models
    #[arg(long, value_name = "TERM", help_heading = "Output")]
    focus: Option<String>,

    #[command(flatten)]
    model: Model,
}

impl Report {
    /// `arguments` are those typed after the program's name.
    pub fn run(self, arguments: &[std::ffi::OsString], outputs: &mut Outputs) -> Result<Outcome> {
        lineal_view::check_report_path(&self.output)?;
        let Fitted { fit, input, output } = self.model.fit_few(Some(&self.output), outputs)?;
        let words = arguments.iter().map(|word| lineal::words::shell(&word.to_string_lossy()));
        let command =
            std::iter::once("lineal".to_owned()).chain(words).collect::<Vec<_>>().join(" ");
        let page = watched(&input, |data| {
            lineal_view::report_with_focus(&fit, data, &command, self.focus.as_deref())
        })?;
        allow_closed_pipe(output.write_whole(page))?;
        Ok(Outcome::Done)
    }
}
