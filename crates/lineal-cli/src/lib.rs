//! The `lineal` command, as a library so that the Python package can install it too.

mod arguments;
mod commands;
mod fits;
mod json_lines;
mod progress;
mod trace;
mod windows;

use std::ffi::OsString;
use std::io::Write;

use clap::{Parser, Subcommand};
use lineal::{Error, ErrorKind, Result};
use lineal_io::{Output, Outputs};

/// Linear regression that is fast, exact and not a black box
#[derive(Parser)]
#[command(name = "lineal", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  lineal fit sample:houses 'price ~ area'
  lineal fit sales.csv 'log(price) ~ area + district' --save model.json
  lineal predict model.json new.csv --interval prediction";

#[derive(Subcommand)]
enum Command {
    /// Fit a model: coefficients, intervals, RMSE and R²
    Fit(commands::Fit),
    /// Say what each variable does, through all its terms
    Effects(commands::Effects),
    /// Show the working, step by step, in this data's own numbers
    Explain(commands::Explain),
    /// Fit, then judge the seven assumptions and list the most influential rows
    Check(commands::Check),
    /// Put models side by side, on the same rows
    Compare(commands::Compare),
    /// Write the whole analysis, with pictures, as one HTML file
    Report(commands::Report),
    /// Draw one picture of a fit, in the terminal or as SVG or PNG
    Plot(commands::Plot),
    /// Describe every column, and draw it against the target
    Explore(commands::Explore),
    /// Predict new rows with a saved model
    Predict(commands::Predict),
    /// Print a saved model's summary or SQL, or several models as one table
    Show(commands::Show),
    /// Make data with known coefficients and, on request, a broken assumption
    Simulate(commands::Simulate),
    /// List the built-in data sets
    Samples(commands::Samples),
    /// Print a script that completes lineal's commands in a shell
    Completions(commands::Completions),
}

/// How a command that ran to its end came out.
enum Outcome {
    Done,
    /// `check --strict` found a failure.
    AssumptionFailed,
}

/// Runs a command line, the program's name first, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().collect();
    let command = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli.command,
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let mut outputs = Outputs::default();
    let outcome = match command {
        Command::Fit(command) => command.run(&mut outputs),
        Command::Effects(command) => command.run(&mut outputs),
        Command::Explain(command) => command.run(&mut outputs),
        Command::Check(command) => command.run(&arguments[1..], &mut outputs),
        Command::Compare(command) => command.run(),
        Command::Report(command) => command.run(&arguments[1..], &mut outputs),
        Command::Plot(command) => command.run(&mut outputs),
        Command::Explore(command) => command.run(&mut outputs),
        Command::Predict(command) => command.run(),
        Command::Show(command) => command.run(),
        Command::Simulate(command) => command.run(&mut outputs),
        Command::Samples(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    // No file changes until all the work has succeeded.
    match outcome.and_then(|outcome| outputs.publish().map(|()| outcome)) {
        Ok(Outcome::Done) => 0,
        Ok(Outcome::AssumptionFailed) => 3,
        Err(error) => fail(&error),
    }
}

fn fail(error: &Error) -> u8 {
    if error.kind == ErrorKind::Interrupted {
        return 0;
    }
    say(&format!("error: {error}"));
    if error.kind == ErrorKind::Usage { 2 } else { 1 }
}

/// A reader that has gone wants no more of this output. The others and the exit status still count.
fn allow_closed_pipe(written: Result<()>) -> Result<()> {
    written.or_else(|error| if error.kind == ErrorKind::Interrupted { Ok(()) } else { Err(error) })
}

/// Writes to standard output.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    allow_closed_pipe(Output::create(None, &[])?.write_whole(text))
}

/// Writes a message to standard error. Nobody can be told if that fails.
fn say(message: &str) {
    let lines: Vec<String> = message.lines().map(lineal_view::printable).collect();
    let _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct Readme;
