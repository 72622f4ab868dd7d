//! `show`: a saved model's summary or its SQL, or several models as one table.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};
use lineal::{Dialect, Error, Fits, Result, Scale};
use lineal_view::{Format, TableOptions};

use crate::arguments::Printing;
use crate::fits::FitsPrinter;
use crate::{Outcome, print, say};

#[derive(Args)]
pub struct Show {
    /// Files written by --save
    #[arg(required = true, value_name = "MODEL")]
    models: Vec<PathBuf>,

    #[command(flatten)]
    table: TableOptions,

    /// Print JSON, at full precision
    #[arg(long, conflicts_with = "format", help_heading = "Output")]
    json: bool,

    /// Print in this form
    #[arg(long, value_enum, default_value = "table", help_heading = "Output")]
    format: Form,

    /// The kind of SQL; duckdb by default
    #[arg(long, help_heading = "SQL")]
    dialect: Option<Dialect>,

    /// The units of its predictions; response by default
    #[arg(long, help_heading = "SQL")]
    scale: Option<Scale>,
}

/// The formats of every command, and one that only a model has.
#[derive(Clone, Copy)]
enum Form {
    Document(Format),
    Sql,
}

impl ValueEnum for Form {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Form>> = LazyLock::new(|| {
            Format::value_variants()
                .iter()
                .copied()
                .map(Form::Document)
                .chain([Form::Sql])
                .collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Document(format) => format.to_possible_value(),
            Self::Sql => Some(PossibleValue::new("sql").help("One expression that predicts")),
        }
    }
}

impl Show {
    pub fn run(self) -> Result<Outcome> {
        let is_table = self.models.len() > 1 || self.table != TableOptions::default();
        let load = || {
            self.models
                .iter()
                .map(|path| lineal_io::load_model(path))
                .collect::<Result<Vec<Fits>>>()
        };
        let printing = match self.format {
            Form::Sql if is_table => {
                return Err(Error::usage("--format sql takes one model, and no option of a table"));
            }
            Form::Sql => {
                let (dialect, scale) =
                    (self.dialect.unwrap_or_default(), self.scale.unwrap_or_default());
                return print(load()?[0].to_sql(dialect, scale)? + "\n").map(|()| Outcome::Done);
            }
            _ if self.dialect.is_some() || self.scale.is_some() => {
                return Err(Error::usage("--dialect and --scale need --format sql"));
            }
            Form::Document(format) => Printing { json: self.json, format },
        };
        let models = load()?;
        if !is_table {
            return FitsPrinter::new(&printing).finish(&models[0]);
        }
        let fits = Vec::from_iter(models.iter().flat_map(|fits| fits.iter()));
        let table = lineal_view::publication(&fits, &self.table)?;
        for (fit, column) in fits.iter().zip(1..) {
            for note in fit.notes.iter().filter(|note| note.kind.is_serious()) {
                say(&format!("note on model {column}: {}", note.message));
            }
        }
        printing.print(&table, &[], || table.document.clone())
    }
}
