//! Separation: a direction in which the likelihood rises for ever, so that no estimate is finite.
//!
//! Large estimates prove nothing. The proof is a combination of the columns that is exactly zero
//! on some rows and takes all the others toward the bounds at which their responses lie. Newton's
//! steps come to point that way, and the 30-digit moments of the other rows make it exact.

use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::newton::Problem;
use super::step::{Totals, Weighting};
use crate::design::{CONSTANT, Design, Line};
use crate::inference::Blind;
use crate::moments::Moments;
use crate::solve::{Alias, Basis};
use crate::{Error, Result, words};

/// Rows whose response some terms predict perfectly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Separation {
    /// How many such rows there are. The finite estimates are those of the other rows.
    pub rows: u64,
    /// The coefficients that have no finite estimate.
    pub terms: Vec<SeparatedTerm>,
}

/// A coefficient that has no finite estimate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeparatedTerm {
    /// Its name.
    pub term: String,
    /// `+infinity` or `-infinity`; `None` if the separated rows leave it free.
    pub direction: Option<String>,
}

pub(super) struct Separated {
    pub rows: Blind,
    /// The relations among the columns that hold on the other rows.
    pub aliases: Vec<Alias>,
    /// By column, which way the coefficients run.
    direction: Vec<f64>,
}

/// Whether the last step shows rows to be separated, besides those that are known to be. It is an
/// error if all of them are.
pub(super) fn find(
    problem: &Problem<'_>,
    curve: &Curve,
    step: &Line,
    totals: &Totals,
    known: Option<&Separated>,
) -> Result<Option<Separated>> {
    let (stepper, reach) = (&problem.stepper, totals.toward.min(1.0));
    if reach < 0.01 || totals.against > 1e-3 * reach {
        return Ok(None);
    }
    let (rest, moments) = stepper.run(curve, Weighting::Unmoved(0.01 * reach), Some(step))?;
    if rest.moved + rest.certain == moments.n {
        let whole = Curve { certain: None, ..curve.clone() };
        let (_, all) = stepper.run(&whole, Weighting::Unmoved(f64::MAX), None)?;
        return Err(complete(&stepper.design, &all, &curve.line));
    }
    let basis = Basis::new(&moments, problem.columns.clone());
    let before = known.map_or(problem.columns.len() - problem.rank, |known| known.aliases.len());
    let width = problem.columns.end;
    let Some(rows) =
        Blind::of_aliases(width, &basis.aliases).filter(|_| basis.aliases.len() > before)
    else {
        return Ok(None);
    };
    let (rough, mut exact) = (step.coefficients(), vec![0.0; width]);
    for Alias { column, relation, .. } in &basis.aliases {
        exact[*column] += rough[*column];
        relation.iter().for_each(|&(other, times)| exact[other] -= rough[*column] * times);
    }
    let along = Line::through_zero(exact);
    let (proof, _) = stepper.run(curve, Weighting::Unmoved(1e-6 * reach), Some(&along))?;
    let without = Curve { certain: Some(rows.clone()), ..curve.clone() };
    let (picked, _) = stepper.run(&without, Weighting::Unmoved(f64::MAX), None)?;
    if proof.against > 1e-8 * reach || proof.moved + proof.certain != picked.certain {
        return Ok(None);
    }
    let mut direction = along.slopes;
    // An earlier direction outruns a later one.
    for (new, old) in direction.iter_mut().zip(known.iter().flat_map(|known| &known.direction)) {
        *new += 1e6 * old;
    }
    Ok(Some(Separated { rows, aliases: basis.aliases, direction }))
}

/// The error for a response that is predicted perfectly in every row.
fn complete(design: &Design, moments: &Moments, line: &Line) -> Error {
    let mut shares: Vec<(f64, &str)> = (CONSTANT + 1..line.slopes.len())
        .map(|at| (line.slopes[at].abs() * moments.spread(at), design.columns[at].name.as_str()))
        .collect();
    shares.sort_by(|a, b| b.0.total_cmp(&a.0));
    let chief = shares.iter().take_while(|(share, _)| *share > 0.2 * shares[0].0);
    no_estimate(design, "every row", chief.map(|(_, name)| *name))
}

fn no_estimate<'a>(design: &Design, rows: &str, terms: impl Iterator<Item = &'a str>) -> Error {
    let (response, terms) = (&design.responses[0].name, words::names(terms));
    Error::model(format!(
        "separation: `{response}` is predicted perfectly in {rows} by {terms}, so no estimate is finite"
    ))
    .help("remove or merge the terms that give the answer away, or add rows that they get wrong")
}

impl Separated {
    /// Blanks the estimates that are not finite, and describes them. `original` holds the aliases
    /// and `moments` the sums of all the rows.
    pub fn describe(
        &self,
        (design, moments): (&Design, &Moments),
        original: &[Alias],
        rows: u64,
        estimates: &mut [f64],
    ) -> Result<Separation> {
        let is_aliased = |column: usize| original.iter().any(|alias| alias.column == column);
        for alias in self.aliases.iter().filter(|alias| !is_aliased(alias.column)) {
            estimates[alias.column] = f64::NAN;
            alias.relation.iter().for_each(|&(column, _)| estimates[column] = f64::NAN);
        }
        let pace = |column: usize| self.direction[column] * moments.length(column);
        let unbounded = || design.predictors().filter(|&column| estimates[column].is_nan());
        let fastest = unbounded().map(|column| pace(column).abs()).fold(0.0, f64::max);
        let term = |column: usize| SeparatedTerm {
            term: design.columns[column].name.clone(),
            direction: (pace(column).abs() > 1e-9 * fastest)
                .then(|| if pace(column) > 0.0 { "+infinity" } else { "-infinity" }.to_owned()),
        };
        if design.predictors().all(|column| estimates[column].is_nan() || is_aliased(column)) {
            let names = unbounded().filter(|&column| column != CONSTANT);
            let names = names.map(|column| design.columns[column].name.as_str());
            return Err(no_estimate(design, &words::counted(rows, "row"), names));
        }
        Ok(Separation { rows, terms: unbounded().map(term).collect() })
    }
}

impl Separation {
    pub(super) fn message(&self, response: &str) -> String {
        let term = |SeparatedTerm { term, direction }: &SeparatedTerm| match direction {
            Some(direction) => format!("`{term}` ({direction})"),
            None => format!("`{term}`"),
        };
        format!(
            "Separation: `{response}` is predicted perfectly in {}, so there is no finite estimate for {}. The other estimates are those of the remaining rows.",
            words::counted(self.rows, "row"),
            words::list(self.terms.iter().map(term)),
        )
    }
}
