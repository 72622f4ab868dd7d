//! How several responses vary together, and Pillai's test of each term on all of them at once.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use crate::base::{Double, Note, finite, note, words};
use crate::design::{Design, MOST_JOINT, Term};
use crate::infer::FTest;
use crate::moments::{Alias, Basis, Measured, Moments};

/// What least squares on several responses says beyond each fit. Matrices are by response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Multivariate {
    /// The residuals' cross-products over the residual degrees of freedom.
    pub residual_covariance: Vec<Vec<Option<f64>>>,
    /// The same as correlations.
    pub residual_correlation: Vec<Vec<Option<f64>>>,
    /// A test for each term, after every term that does not contain it (type II).
    pub tests: Vec<Pillai>,
}

/// Pillai's test that a term matters to none of the responses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pillai {
    /// The term.
    pub term: String,
    /// How many coefficients it has for each response.
    pub df: u64,
    /// `trace(H (H + E)⁻¹)`, for the cross-products `H` that the term explains and `E` that are left.
    pub pillai: f64,
    /// Its approximation by F.
    pub f_statistic: Option<FTest>,
}

/// `is_classical` says whether the errors are taken as independent and alike, as the tests assume.
pub(super) fn describe(measured: &Measured, is_classical: bool) -> (Multivariate, Option<Note>) {
    let Measured { design, moments, .. } = measured;
    let whole = Whole::new(measured);
    let size = whole.responses.len();
    let table = |entry: &dyn Fn(usize, usize) -> f64| {
        (0..size).map(|a| (0..size).map(|b| finite(entry(a, b))).collect()).collect()
    };
    let scale = |a: usize| moments.shifts[whole.responses[a]].scale;
    let left = |a: usize, b: usize| whole.left[a * size + b].value();
    let obstacle = match is_classical {
        true => whole.obstacle(),
        false => Some("it assumes classical standard errors".to_owned()),
    };
    let multivariate = Multivariate {
        residual_covariance: table(&|a, b| left(a, b) / scale(a) / scale(b) / whole.df),
        residual_correlation: table(&|a, b| match left(a, a) {
            own if a == b && own > 0.0 => 1.0,
            own => left(a, b) / own.sqrt() / left(b, b).sqrt(),
        }),
        tests: match obstacle {
            Some(_) => Vec::new(),
            None => design.predictor_terms().filter_map(|term| whole.test(term)).collect(),
        },
    };
    let note = |why| note!(NoJointTest, "Pillai's test is left out: {why}.");
    (multivariate, obstacle.map(note))
}

/// The responses on all the predictors. Sums are in the units of the shifted columns.
struct Whole<'a> {
    design: &'a Design,
    moments: &'a Moments,
    responses: Vec<usize>,
    basis: Basis<'a>,
    unit_errors: Vec<f64>,
    /// By response, by column.
    estimates: Vec<Vec<f64>>,
    /// The residuals' cross-products.
    left: Vec<Double>,
    df: f64,
}

/// The cross-products of what a basis leaves of some columns.
fn left_by(basis: &Basis<'_>, columns: &[usize]) -> Vec<Double> {
    let (left, size) = (basis.partialled(columns), columns.len());
    (0..size * size).map(|at| left(at / size, at % size)).collect()
}

impl<'a> Whole<'a> {
    fn new(measured: &'a Measured) -> Self {
        let Measured { design, moments, .. } = measured;
        let responses: Vec<_> =
            design.responses.iter().map(|response| design.column_of(response.term)).collect();
        let basis = measured.basis();
        let regressions: Vec<_> = responses.iter().map(|&column| basis.regress(column)).collect();
        let mut left = left_by(&basis, &responses);
        for (index, entry) in left.iter_mut().enumerate() {
            let (a, b) = (index / responses.len(), index % responses.len());
            if regressions[a].is_exact || regressions[b].is_exact {
                *entry = Double::ZERO;
            }
        }
        let (unit_errors, df) =
            (basis.unit_errors(), moments.n.saturating_sub(basis.rank() as u64) as f64);
        let estimates = regressions.into_iter().map(|regression| regression.estimates).collect();
        Self { design, moments, responses, unit_errors, estimates, left, df, basis }
    }

    /// Why the residuals' covariance cannot be inverted, if it cannot.
    fn obstacle(&self) -> Option<String> {
        if self.df < self.responses.len() as f64 {
            return Some("there are fewer residual degrees of freedom than responses".to_owned());
        }
        let all = Basis::new(self.moments, self.basis.columns().chain(self.responses.clone()));
        let names = all.aliases.iter().map(|alias| &self.design.columns[alias.column].name);
        (!all.aliases.is_empty())
            .then(|| format!("the other columns determine {} exactly", words::names(names)))
    }

    /// The term's degrees of freedom, and the cross-products that it explains.
    fn explained(&self, term: &Term) -> (usize, Vec<f64>) {
        let contains = |other: &&Term| std::ptr::eq(*other, term) || other.contains(term);
        let is_tied =
            |alias: &Alias| alias.direction().iter().any(|of| term.columns.contains(&of.0));
        let family: Vec<&Term> = self.design.predictor_terms().filter(contains).collect();
        if family.len() == 1 && term.columns.len() == 1 && !self.basis.aliases.iter().any(is_tied) {
            // The common case needs no new factorisation.
            let column = term.columns.start;
            let (error, scale) =
                (self.unit_errors[column], |at: usize| self.moments.shifts[at].scale);
            let each = self.estimates.iter().zip(&self.responses);
            let along: Vec<f64> = each.map(|(of, &at)| of[column] / error * scale(at)).collect();
            return (1, along.iter().flat_map(|a| along.iter().map(move |b| a * b)).collect());
        }
        let is_other = |column: &usize| family.iter().all(|term| !term.columns.contains(column));
        let others = || self.design.predictors().filter(is_other);
        let without = Basis::new(self.moments, others());
        let with = Basis::new(self.moments, others().chain(term.columns.clone()));
        let [before, after] = [&without, &with].map(|b| left_by(b, &self.responses));
        let explained = before.into_iter().zip(after).map(|(a, b)| (a - b).value());
        (with.rank().saturating_sub(without.rank()), explained.collect())
    }

    fn test(&self, term: &Term) -> Option<Pillai> {
        let ((df, explained), size) = (self.explained(term), self.responses.len());
        let left = Mat::from_fn(size, size, |a, b| self.left[a * size + b].value());
        let explained = Mat::from_fn(size, size, |a, b| explained[a * size + b]);
        let factor = (&left + &explained).llt(Side::Lower).ok().filter(|_| df > 0)?;
        let trace = |of: &Mat<f64>| factor.solve(of).diagonal().column_vector().sum();
        let (pillai, smaller) = (trace(&explained), size.min(df));
        // Where it can be, what the trace lacks of its greatest value is found without cancelling.
        let lacking = if smaller == size { trace(&left) } else { smaller as f64 - pillai };
        let (df1, df2) = (size * df, smaller * (self.df as usize + smaller - size));
        let value = pillai / lacking * df2 as f64 / df1 as f64;
        let f_statistic = FTest::new(value, df1 as u64, Some(df2 as f64)).filter(|_| lacking > 0.0);
        Some(Pillai { term: term.name.clone(), df: df as u64, pillai, f_statistic })
    }
}

/// The note for more responses than are multiplied with each other.
pub(super) fn too_many() -> Note {
    note!(
        NoJointTest,
        "With over {MOST_JOINT} responses there is no residual covariance or Pillai's test."
    )
}

/// The note for fits that share no one set of moments.
pub(super) fn left_out() -> Note {
    note!(
        FittedSeparately,
        "Each response is fitted by itself, so there is no residual covariance or Pillai's test."
    )
}
