//! Several models as one table for publication, each with its own rows, family and errors.

mod decimals;
mod description;
mod labels;
mod layout;
mod references;

use std::collections::BTreeSet;

use lineal::message::OptionName;
use lineal::message::option::{DIGITS, KEEP};
use lineal::results::CoefficientName;
use lineal::{Coefficient, Error, Fit, Result, Summary, words};
use serde::{Deserialize, Serialize};

use crate::align;
use crate::document::Document;
use labels::Labels;

const MOST_MODELS: usize = 100;
const MOST_DECIMALS: usize = 15;

/// What a table of models shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Table"))]
pub struct TableOptions {
    /// Only these coefficients, terms or variables, in this order, with commas between them
    #[cfg_attr(feature = "clap", arg(long, value_name = "TERMS"))]
    pub keep: Vec<String>,

    /// Rename a coefficient, term or variable, as in 'area=Floor area'; again for another
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=TEXT"))]
    pub label: Vec<String>,

    /// How many decimals; by default 3, or enough for two digits of each error
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub digits: Option<usize>,

    /// Mark p-values under 0.05, 0.01 and 0.001 with stars
    #[cfg_attr(feature = "clap", arg(long))]
    pub stars: bool,
}

/// What [`publication`] gives. Serialised, it is the output of `--json`.
#[derive(Serialize)]
pub struct Publication<'a> {
    terms: Vec<Row<'a>>,
    models: Vec<&'a Summary>,
    /// The table itself.
    #[serde(skip)]
    pub document: Document,
}

#[derive(Serialize)]
struct Row<'a> {
    term: &'a str,
    label: String,
    /// For each model, if it has this one.
    coefficients: Vec<Option<&'a Coefficient>>,
    #[serde(skip)]
    name: CoefficientName<'a>,
}

/// One table with a column for each fit.
pub fn publication<'a>(fits: &[&'a Fit], options: &TableOptions) -> Result<Publication<'a>> {
    if !(1..=MOST_MODELS).contains(&fits.len()) {
        let count = words::count(fits.len() as u64);
        let problem = format!("a table takes from 1 to {MOST_MODELS} fits, and there are {count}");
        return Err(Error::usage(problem).help("a model's own CSV lists any number of groups"));
    }
    if options.digits.is_some_and(|digits| digits > MOST_DECIMALS) {
        return Err(Error::usage(format!("{DIGITS} must be from 0 to {MOST_DECIMALS}")));
    }
    let models = Vec::from_iter(fits.iter().map(|&fit| fit.summary()));
    let names = Vec::from_iter(fits.iter().map(|&fit| fit.coefficient_names()));
    let labels = Labels::new(&options.label, fits)?;
    let row = |positions: Vec<Option<usize>>| {
        let (model, position) = align::first(&positions);
        let (first, name) = (&models[model].coefficients[position], names[model][position].clone());
        let each = models.iter().zip(positions).map(|(&of, at)| Some(&of.coefficients[at?]));
        let label = labels.coefficient(first, &name);
        Row { term: &first.term, label, coefficients: each.collect(), name }
    };
    let rows = align::by_key(names.iter().map(|names| names.iter().map(references::meaning)));
    let terms = kept(references::arranged(rows.into_iter().map(row).collect()), &options.keep)?;
    let document = layout::document(fits, &terms, &labels, options);
    labels.check_used()?;
    Ok(Publication { terms, models, document })
}

/// A name without the spaces or the backticks round it.
fn bare(name: &str) -> &str {
    let inner = name.trim().strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    inner.filter(|inner| !inner.contains('`')).unwrap_or(name.trim())
}

/// An expression without the spaces that mean nothing: those outside quotes.
fn squeezed(typed: &str) -> String {
    let mut open = None;
    let matters = |&letter: &char| {
        match open {
            None if matches!(letter, '`' | '"' | '\'') => open = Some(letter),
            Some(quote) if quote == letter => open = None,
            _ => {}
        }
        open.is_some() || !letter.is_whitespace()
    };
    typed.chars().filter(matters).collect()
}

fn unknown(option: OptionName, name: &str, known: &BTreeSet<String>) -> Error {
    let error = Error::usage(format!("{option} names `{name}`, which is in none of the models"));
    error.help(match words::nearest(name, known.iter().map(String::as_str)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("they have {}", words::names(known)),
    })
}

/// The rows that some lists name, in their order. A name is a coefficient if it can be, or else a
/// term, or else a variable in any terms.
fn kept<'a>(rows: Vec<Row<'a>>, lists: &[String]) -> Result<Vec<Row<'a>>> {
    if lists.is_empty() {
        return Ok(rows);
    }
    let meanings: [fn(&Row<'_>, &str) -> bool; 3] = [
        |row, name| row.coefficients.iter().flatten().any(|of| of.id().is_spelled(name)),
        |row, name| row.name.is_of_term(name),
        |row, name| {
            row.name.columns.contains(&name) || row.name.parts.iter().any(|of| of.0 == name)
        },
    ];
    let named = |name: &str| {
        let each = meanings
            .map(|is| Vec::from_iter((0..rows.len()).filter(|&at| is(&rows[at], bare(name)))));
        each.into_iter().find(|found| !found.is_empty())
    };
    let mut order = Vec::new();
    for list in lists {
        let names = named(list).map_or_else(|| words::items(list).collect(), |_| vec![&**list]);
        for name in names {
            let known = || rows.iter().flat_map(|of| [of.term, of.name.term].map(str::to_owned));
            order.extend(named(name).ok_or_else(|| unknown(KEEP, name, &known().collect()))?);
        }
    }
    let mut rows = Vec::from_iter(rows.into_iter().map(Some));
    Ok(order.into_iter().filter_map(|at| rows[at].take()).collect())
}
