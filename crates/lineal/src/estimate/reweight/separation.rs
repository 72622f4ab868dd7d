//! Separation: a direction in which the likelihood rises for ever, so that no estimate is finite.
//!
//! Large estimates prove nothing. The proof is a combination of the columns that is exactly zero
//! on some rows and takes all the others toward the bounds at which their responses lie. Newton's
//! steps come to point that way, and the 30-digit moments of the other rows make it exact.

use serde::{Deserialize, Serialize};

use super::Reweighting;
use super::step::{Totals, Weighted, Weighting};
use crate::base::{Error, Result, words};
use crate::design::{CONSTANT, Design, LinearCombination};
use crate::loss::{Coefficients, GlmPredictor};
use crate::moments::{Alias, Basis, Measured, Moments, NullSpaceProbe};

/// Rows whose response some terms predict perfectly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Separation {
    /// How many such rows there are. The finite estimates are those of the other rows.
    pub rows: u64,
    /// The coefficients that have no finite estimate.
    pub terms: Vec<SeparatedTerm>,
    /// Whether some of those are only too far in the link's tails for the likelihood to place them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_flat: bool,
}

/// A coefficient that has no finite estimate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeparatedTerm {
    /// Its name.
    pub term: String,
    /// `+infinity` or `-infinity`; `None` if the separated rows leave it free.
    pub direction: Option<String>,
}

const REFERENCE: &str = "if a reference level has only one outcome, every comparison with it is infinite: choose another, as in C(g, ref = \"b\")";

pub(crate) struct Separated {
    pub rows: NullSpaceProbe,
    /// The relations among the columns that hold on the other rows.
    pub aliases: Vec<Alias>,
    /// By column, which way the coefficients run.
    pub(super) direction: Vec<f64>,
    pub(super) is_flat: bool,
}

impl Reweighting<'_> {
    /// How many columns are already known to have no estimate of their own.
    pub(super) fn aliased(&self, known: Option<&Separated>) -> usize {
        known.map_or(self.columns.len() - self.rank, |known| known.aliases.len())
    }

    /// Whether the last step shows rows to be separated, besides those that are known to be. It is
    /// an error if all of them are.
    pub(super) fn separation(
        &self,
        at: &GlmPredictor,
        step: &Coefficients,
        totals: &Totals,
        known: Option<&Separated>,
    ) -> Result<Option<Separated>> {
        let (stepper, furthest) = (&self.stepper, totals.toward.min(1.0));
        if stepper.design.absorbs() || furthest < 0.01 || totals.against > 1e-3 * furthest {
            return Ok(None);
        }
        let own = Weighting::Unmoved(f64::MAX);
        let without = |separated| stepper.run(&GlmPredictor { separated, ..at.clone() }, own, None);
        let Weighted { totals: rest, moments, .. } =
            stepper.run(at, Weighting::Unmoved(0.01 * furthest), Some(step))?;
        if rest.moved + rest.separated == moments.n {
            return Err(complete(&stepper.design, &without(None)?.moments, &at.coefficients.line));
        }
        let (aliases, width) =
            (Basis::new(&moments, self.columns.clone()).aliases, stepper.residual);
        let before = self.aliased(known);
        let rows = NullSpaceProbe::of_aliases(width, &aliases).filter(|_| aliases.len() > before);
        let Some(rows) = rows else { return Ok(None) };
        let (rough, mut direction) = (step.line.coefficients(), vec![0.0; width]);
        for Alias { column, relation, .. } in &aliases {
            direction[*column] += rough[*column];
            relation.iter().for_each(|&(other, times)| direction[other] -= rough[*column] * times);
        }
        let along = LinearCombination::through_zero(direction.clone()).into();
        let proof = stepper.run(at, Weighting::Unmoved(1e-6 * furthest), Some(&along))?.totals;
        let picked = without(Some(rows.clone()))?.totals.separated;
        if proof.against > 1e-8 * furthest || proof.moved + proof.separated != picked {
            return Ok(None);
        }
        // An earlier direction outruns a later one.
        for (new, old) in direction.iter_mut().zip(known.iter().flat_map(|of| &of.direction)) {
            *new += 1e6 * old;
        }
        Ok(Some(Separated { rows, aliases, direction, is_flat: false }))
    }
}

/// The error for a response that is predicted perfectly in every row.
fn complete(design: &Design, moments: &Moments, line: &LinearCombination) -> Error {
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
    /// among all the rows.
    pub fn describe(
        &self,
        Measured { design, moments, .. }: &Measured,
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
        // A level that runs off the same way as the reference could do so faster or slower.
        let is_free = |column: usize| {
            let (own, reference) = (self.direction[column], self.direction[CONSTANT]);
            let alias = self.aliases.binary_search_by_key(&column, |alias| alias.column);
            !design.columns[column].is_dense
                && alias.is_ok_and(|at| self.aliases[at].relation.is_empty())
                && estimates[CONSTANT].is_nan()
                && reference * (reference + own) > 0.0
        };
        let term = |column: usize| SeparatedTerm {
            term: design.columns[column].name.clone(),
            direction: (pace(column).abs() > 1e-9 * fastest && !is_free(column))
                .then(|| if pace(column) > 0.0 { "+infinity" } else { "-infinity" }.to_owned()),
        };
        if design.predictors().all(|column| estimates[column].is_nan() || is_aliased(column)) {
            let names = unbounded().filter(|&column| column != CONSTANT);
            let names = names.map(|column| design.columns[column].name.as_str());
            let error = no_estimate(design, &words::counted(rows, "row"), names);
            return Err(if design.has_levels() { error.help(REFERENCE) } else { error });
        }
        Ok(Separation { rows, terms: unbounded().map(term).collect(), is_flat: self.is_flat })
    }
}

impl Separation {
    pub(crate) fn message(&self, response: &str) -> String {
        let term = |SeparatedTerm { term, direction }: &SeparatedTerm| match direction {
            Some(direction) => format!("`{term}` ({direction})"),
            None => format!("`{term}`"),
        };
        let (rows, terms) =
            (words::counted(self.rows, "row"), words::list(self.terms.iter().map(term)));
        let advice = match self.terms.len() > 2 && self.terms[0].term == "(Intercept)" {
            true => format!(" {}{}.", REFERENCE[..1].to_uppercase(), &REFERENCE[1..]),
            false => String::new(),
        };
        match self.is_flat {
            true => format!(
                "The likelihood is flat in {terms}, so there is no estimate: only {rows} could give one, and there the fitted mean of `{response}` is within 1e-9 of a bound."
            ),
            false => format!(
                "Separation: `{response}` is predicted perfectly in {rows}, so there is no finite estimate for {terms}. The other estimates are those of the remaining rows.{advice}"
            ),
        }
    }
}
