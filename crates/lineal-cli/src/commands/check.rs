//! `check`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use lineal::check::NextStep;
use lineal::{Error, Options, Result, parallel, words};
use lineal_io::Outputs;

use crate::arguments::{Fitted, Model, Printing, watched};
use crate::{Outcome, allow_closed_pipe};

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    model: Model,

    /// Exit with status 3 if an assumption fails, or outliers move the fit
    #[arg(long, help_heading = "Output")]
    strict: bool,

    /// Follow this coefficient under other errors, rows and models: would the conclusion survive?
    #[arg(long, value_name = "TERM", help_heading = "Output")]
    focus: Option<String>,

    /// Add each verdict's evidence, and the classic tests
    #[arg(long, help_heading = "Output")]
    verbose: bool,

    /// Write every row with its fitted value, residual and influence, as CSV or Parquet
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    rows: Option<PathBuf>,

    #[command(flatten)]
    printing: Printing,
}

impl Check {
    /// `arguments` are those typed after the program's name.
    pub fn run(self, arguments: &[OsString], outputs: &mut Outputs) -> Result<Outcome> {
        let refusal =
            || Err(Error::usage("--rows does not combine with --by or several responses"));
        if self.rows.is_some() && self.model.options.by.is_some() {
            return refusal();
        }
        let Fitted { fit: fits, input, output } =
            self.model.fit_few(self.rows.as_deref(), outputs)?;
        if self.rows.is_some() && fits.single().is_none() {
            return refusal();
        }
        let mut checks = watched(&input, |data| {
            fits.examine(data, |fit, rows| fit.check_with_focus(rows, self.focus.as_deref()))
        })?;
        if let [lineal::Check { next: Some(next), .. }] = &mut checks[..] {
            next.command = Some(command(&self.model, arguments, next));
        }
        if self.rows.is_some() {
            let influence = fits[0].influence(&input)?;
            let threads = fits[0].options().threads.unwrap_or_else(parallel::all_cores);
            allow_closed_pipe(lineal_io::annotate(&input, &influence, output, threads))?;
        }
        self.printing.print(&fits.arranged(&checks), &lineal_view::all_notes(&fits), || {
            lineal_view::checks(&fits, &checks, self.verbose)
        })?;
        let has_failed = self.strict && checks.iter().any(lineal::Check::has_failure);
        Ok(if has_failed { Outcome::AssumptionFailed } else { Outcome::Done })
    }
}

/// The options about this run's output, each with whether it takes a value.
const OUTPUTS: [(&str, bool); 8] = [
    ("--focus", true),
    ("--json", false),
    ("--strict", false),
    ("--verbose", false),
    ("--format", true),
    ("--rows", true),
    ("--save", true),
    ("--trace", true),
];

/// The command as it was typed, with the next step's formula and options, and none for output.
fn command(model: &Model, arguments: &[OsString], next: &NextStep) -> String {
    let (own, better) = (&model.options, &next.fit_options);
    let keeps_clusters = |of: &Options| own.cluster.iter().all(|name| of.cluster.contains(name));
    let changes = [
        ("--loss", own.loss != better.loss),
        ("--family", own.family != better.family),
        ("--link", own.link != better.link),
        ("--se", own.se != better.se),
        ("--lags", own.lags != better.lags),
        ("--cluster", !keeps_clusters(better)),
    ];
    let is_added = |flag| next.options.iter().any(|of| of.split(' ').any(|word| word == flag));
    let replaced =
        changes.into_iter().filter(|&(flag, is)| is || flag != "--cluster" && is_added(flag));
    let dropped: Vec<(&str, bool)> =
        replaced.map(|(flag, _)| (flag, true)).chain(OUTPUTS).collect();

    let (mut kept, mut has_formula) = (vec!["lineal".to_owned()], false);
    let mut typed = arguments.iter().map(|word| word.to_string_lossy());
    while let Some(word) = typed.next() {
        let (flag, value) = word.split_once('=').map_or((&*word, None), |of| (of.0, Some(of.1)));
        match dropped.iter().find(|of| of.0 == flag) {
            Some((_, true)) if value.is_none() => _ = typed.next(),
            Some(_) => {}
            None if model.formula.as_deref() == Some(&word) => {}
            None => kept.push(words::shell(&word)),
        }
        if !has_formula && word == model.data.data {
            kept.push(words::shell(&next.formula));
            has_formula = true;
        }
    }
    kept.extend(next.options.iter().map(|option| option.to_string()));
    kept.join(" ")
}
