//! Models side by side, on the same rows.

mod errors;
mod nested;

use serde::Serialize;

use crate::base::{Error, Note, NoteKind, Result, finite, note};
use crate::design::{Design, Inverse};
use crate::fit::{Fit, Summary, fit_design};
use crate::formula::Formula;
use crate::infer::FTest;
use crate::pass::Executor;
use crate::prepare::CrossValidation;
use crate::spec::{Options, Spec};

/// Several models fitted to the rows that all of them can use.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// How many rows that is, before any model drops its singletons.
    pub n: u64,
    /// The column, or the expression, whose units the errors are in.
    pub units: String,
    /// Whether all have one response. If not, their R², AIC and BIC cannot be compared.
    pub same_response: bool,
    /// The models, in the order given.
    pub models: Vec<Compared>,
    /// A test for each model against the nearest earlier one that contains it or that it contains.
    pub tests: Vec<NestedTest>,
    /// What applies to the comparison as a whole.
    pub notes: Vec<Note>,
}

/// One model of a [`Comparison`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Compared {
    /// Its summary. With different responses this has no likelihood, AIC or BIC.
    #[serde(flatten)]
    pub summary: Summary,
    /// Its RMSE on the fitted rows, in the comparison's units.
    pub comparable_rmse: Option<f64>,
    /// Its cross-validated RMSE in those units. All models have the same folds.
    pub cv_rmse: Option<f64>,
    /// The fit itself.
    #[serde(skip)]
    pub fit: Fit,
}

/// The test that a larger model adds nothing to a smaller one: Wald's under the standard errors, or
/// the likelihood ratio for generalised models with classical errors and for hierarchical ones.
#[derive(Clone, Debug, Serialize)]
pub struct NestedTest {
    /// The smaller model's position, from 0.
    pub smaller: usize,
    /// The larger model's.
    pub larger: usize,
    /// The test.
    #[serde(flatten)]
    pub test: FTest,
    /// Whether it is the likelihood ratio.
    pub is_likelihood_ratio: bool,
}

/// Fits several formulas to the same rows, and compares them.
pub fn compare<'a>(
    formulas: &[impl AsRef<str>],
    data: impl Into<Executor<'a>>,
    options: &Options,
) -> Result<Comparison> {
    options.validate_comparison()?;
    if formulas.len() < 2 {
        return Err(Error::usage("a comparison needs two formulas or more"));
    }
    let executor = options.executor(data);
    let formulas: Vec<Formula> =
        formulas.iter().map(|formula| formula.as_ref().parse()).collect::<Result<_>>()?;
    if let Some(formula) = formulas.iter().find(|formula| formula.responses.len() > 1) {
        return Err(formula.error(&formula.responses[1].span, "a compared model has one response"));
    }
    executor.until_settled(|| side_by_side(&formulas, executor.clone(), options))
}

fn side_by_side(formulas: &[Formula], data: Executor<'_>, options: &Options) -> Result<Comparison> {
    let bind = |formula: &Formula| Design::bind(formula, data.source(), options.roles());
    let designs: Vec<Design> = formulas.iter().map(bind).collect::<Result<_>>()?;
    let (units, same_response) = common_units(&designs)?;
    let has_random = designs.iter().any(|design| !design.random.is_empty());
    let fit = |formula: &Formula| {
        let mut design = Design::bind(formula, data.source(), options.roles())?;
        designs.iter().for_each(|other| design.frame.need_all_of(&other.frame));
        // Restricted likelihoods cannot be compared between different fixed effects.
        let ml = !design.random.is_empty() || options.ml && !has_random;
        let spec = Spec::new(&Options { ml, ..options.clone() }, formula, &design)?;
        fit_design(&data, formula, design, &spec)
    };
    let fits: Vec<Fit> = formulas.iter().map(fit).collect::<Result<_>>()?;
    let same_rows = fits.iter().all(|fit| fit.n == fits[0].n);

    let mut tests = Vec::new();
    for later in 1..fits.len() {
        for earlier in
            (0..later).rev().filter(|&at| response_of(&designs[at]) == response_of(&designs[later]))
        {
            let has_grown = nested::parameters(&fits[earlier]) < nested::parameters(&fits[later]);
            let (smaller, larger) = if has_grown { (earlier, later) } else { (later, earlier) };
            let test = nested::test(&fits[smaller], &fits[larger], &formulas[larger], fit)?;
            if let Some((test, is_likelihood_ratio)) = test {
                tests.push(NestedTest { smaller, larger, test, is_likelihood_ratio });
                break;
            }
        }
    }
    let is_alike = |a: &Note, b: &Note| a == b || [a.kind, b.kind] == [NoteKind::RowsDropped; 2];
    let is_shared =
        |note: &&Note| fits.iter().all(|fit| fit.notes.iter().any(|own| is_alike(own, note)));
    let mut notes: Vec<Note> = fits[0].notes.iter().filter(is_shared).cloned().collect();
    if has_random && !options.ml {
        notes.push(note!(MaximumLikelihood, "Random effects are fitted by maximum likelihood here, so that AIC and BIC can be compared."));
    }
    if !same_response {
        notes.push(note!(DifferentResponses, "The responses differ, so only errors in units of `{units}` are compared: R², AIC and BIC would mislead."));
    }
    if !same_rows {
        notes.push(note!(
            DifferentRows,
            "Absorbing drops singletons, so the models' rows differ, and AIC and BIC are left out."
        ));
    }
    let validated = errors::validated(&data, &fits, &mut notes)?;
    let compared = |(fit, cv): (Fit, Option<CrossValidation>)| {
        let comparable_rmse = errors::fitted(&data, &fit)?;
        let cv_rmse = cv.as_ref().and_then(|cv| finite(cv.rmse));
        let mut summary = fit.summary().clone();
        summary.cv = cv;
        if !same_response || !same_rows {
            (summary.log_likelihood, summary.aic, summary.bic) = (None, None, None);
        }
        Ok(Compared { summary, comparable_rmse, cv_rmse, fit })
    };
    let n = fits.iter().map(|fit| fit.n).max().unwrap_or(0);
    let models = fits.into_iter().zip(validated).map(compared).collect::<Result<_>>()?;
    Ok(Comparison { n, units, same_response, models, tests, notes })
}

/// What the errors can all be measured in, and whether that is every model's own response.
fn common_units(designs: &[Design]) -> Result<(String, bool)> {
    let column = |design: &Design| {
        Inverse::of_response(design).map(|inverse| design.frame.inputs[inverse.input].name.clone())
    };
    let first = column(&designs[0]);
    if designs.iter().all(|design| response_of(design) == response_of(&designs[0])) {
        return Ok((first.unwrap_or_else(|| designs[0].responses[0].name.clone()), true));
    }
    match designs[1..].iter().find(|design| first.is_none() || column(design) != first) {
        None => Ok((first.unwrap_or_default(), false)),
        Some(other) => {
            let [one, other] = [&designs[0], other].map(|design| &design.responses[0].name);
            Err(Error::model(format!("`{one}` and `{other}` have no units in common"))
                .help("compare models of one column, or of transforms of it such as its log"))
        }
    }
}

/// What tells responses apart. Letter case does so only in levels, and in columns that need it.
fn response_of(design: &Design) -> (String, Vec<String>) {
    let (response, frame) = (&design.responses[0], &design.frame);
    let columns =
        frame.numbers[response.number].expr.inputs().into_iter().map(|at| &*frame.inputs[at].name);
    let levels = response.name.split(['"', '\'']).skip(1).step_by(2);
    let exact: Vec<String> = columns.chain(levels).map(str::to_owned).collect();
    (response.name.split_whitespace().collect::<String>().to_lowercase(), exact)
}
