//! The one place where estimates become a [`Fit`].

use std::sync::Arc;

use super::{Fit, Missing, Model, ReferenceLevel, Summary, Working, notes, terms};
use crate::base::{Note, NoteKind, Result, finite, note, words};
use crate::design::{Coding, Column, Design};
use crate::estimate::{Estimates, OverallTest, Prepared, Solution, Uncertainty};
use crate::formula::Formula;
use crate::infer::{Coefficient, Confidence, Estimand, FTest, Inference, Inferred, TermTest};
use crate::moments::{Alias, Measured, NullSpaceProbe};
use crate::pass::Executor;
use crate::spec::Spec;

/// Estimates a model, finds the errors and the tests that were asked for, and reports it all.
pub(super) fn assemble(
    formula: &Formula,
    spec: &Arc<Spec>,
    data: Prepared,
    executor: Option<&Executor<'_>>,
) -> Result<Fit> {
    let task = spec.task(executor);
    let Estimates { method, measured, solution, goodness, uncertainty, extras, notes } =
        spec.estimator.estimate(data, task)?;
    let Solution { coefficients, line, aliases } = solution;
    let Measured { design, moments, tally, spans, .. } = &*measured;
    let (inferred, overall) = match uncertainty {
        Uncertainty::Unknown => (None, None),
        Uncertainty::Biased(option) => spec.refuse_inference(&option).map(|()| (None, None))?,
        Uncertainty::Given(inferred) => (Some(inferred), None),
        Uncertainty::Sandwich(sandwich, overall) => (Some(task.infer(sandwich)?), Some(overall)),
    };
    let (covariance, standard_errors, on_errors) = match inferred {
        Some(Inferred { covariance, used, notes }) => (covariance, Some(used), notes),
        None => Default::default(),
    };
    let mut covariance = covariance.map(|known| known.where_finite(&coefficients));
    covariance.iter_mut().for_each(|known| extras.weak.iter().for_each(|&at| known.withhold(at)));
    let is_robust = standard_errors.as_ref().is_some_and(|errors| errors.kind.is_robust());
    let is_ordinary = matches!(overall, Some(OverallTest::Squares(_))) && !is_robust;

    let own = covariance.as_ref().map(|known| Inference::new(known, &coefficients, &aliases));
    let mut table = table(design, (&coefficients, &aliases), own, &spec.confidence);
    extras.instruments.iter().for_each(|instruments| instruments.amend(&mut table));
    let joint = own.map(|own| Inference {
        estimates: extras.limit.as_deref().unwrap_or(&coefficients),
        ordinary: is_ordinary.then_some(&measured),
        ..own
    });
    let is_separated = extras.separated.is_some();
    let testable = || super::testing::testable(joint, is_separated);
    let tests = |text: &String| testable()?.hypotheses(text, design, &spec.confidence);
    let tests = spec.options.test.as_ref().map(tests).transpose()?.unwrap_or_default();
    let anova = || extras.anova.map_or_else(|| testable()?.anova(&measured), Ok);
    let anova = spec.options.anova.then(anova).transpose()?;
    let wald = || {
        let joint = joint.filter(|_| !is_separated)?;
        Some(joint.without(design.predictors(), measured.basis().constant().as_deref()))
    };
    let (f_statistic, on_overall) = overall_test(overall, is_robust, wald);

    // A source knows what it inferred only once it has been read.
    let notes = (executor.into_iter().flat_map(|rows| rows.source().notes()))
        .chain(notes::on_data(spec.options.roles().condition, &measured, spec.holdout().is_some()))
        .chain(notes::on_aliases(design, moments.n, &aliases))
        .chain([notes, on_errors].into_iter().flatten().chain(on_overall).chain(extras.notes))
        .chain(
            tests.iter().filter_map(|test| test.note.clone()).chain(on_untested(anova.as_deref())),
        )
        .collect();
    let missing = |(column, rows): (&str, u64)| Missing { column: column.to_owned(), rows };
    let (likelihood, parameters) = goodness.likelihood.unwrap_or((f64::NAN, 0));
    let criterion = |penalty: f64| finite(penalty * parameters as f64 - 2.0 * likelihood);
    let slopes = table.get(usize::from(design.intercept)..).unwrap_or_default();
    let (absorption, absorbed, for_new_rows) = match extras.absorbed {
        Some((absorption, effects, plain)) => (Some(absorption), Some(effects), plain.into()),
        None => (None, None, design.clone()),
    };
    let summary = Summary {
        formula: formula.text().to_owned(),
        response: design.responses[0].name.clone(),
        group: None,
        method,
        iterations: extras.iterations,
        penalty: extras.penalty,
        n: moments.n,
        n_dropped: tally.wanted() - tally.used,
        df_residual: measured.df_residual(aliases.len()),
        generalized: extras.generalized.map(|figures| figures.with_ratios(slopes).into()),
        resistance: extras.resistance,
        quantile: extras.quantile,
        coefficients: table,
        r_squared: goodness.r_squared,
        adj_r_squared: goodness.adj_r_squared,
        r_squared_centered: goodness.r_squared_centered,
        mse: goodness.mse,
        rmse: goodness.rmse,
        sigma: goodness.sigma,
        deviance: goodness.deviance,
        f_statistic,
        log_likelihood: finite(likelihood),
        aic: criterion(2.0),
        bic: criterion((moments.n as f64).ln()),
        level: spec.confidence.level,
        standard_errors,
        reference_levels: reference_levels(design),
        missing: tally.gaps(&design.frame).into_iter().map(missing).collect(),
        instruments: extras.instruments,
        test: tests.first().and_then(|of| of.test),
        difference: tests.first().and_then(|of| of.difference.clone()),
        tests,
        anova,
        cv: extras.cv,
        holdout: None,
        absorption,
        hierarchy: extras.hierarchy,
        notes,
    };
    let of_aliases = || NullSpaceProbe::of_aliases(design.predictors().end, &aliases);
    let (unestimable, whitener) = (extras.separated.or_else(of_aliases), extras.whitener);
    let ranges = design.predictor_inputs().map(|(at, name)| (name.to_owned(), spans[at])).collect();
    let means = Some(terms::means(&measured, &line));
    let (smearing, term_means) = (None, means.filter(|all| all.iter().all(|of| of.is_finite())));
    let model =
        Model { line, covariance, unestimable, whitener, ranges, absorbed, smearing, term_means };
    let trace = extras.trace.map(Arc::new);
    let working = Working {
        measured: Some(measured),
        aliases: Some(aliases),
        is_ordinary,
        trace,
        ..Working::default()
    };
    let mut fit = Fit { summary, spec: spec.clone(), design: for_new_rows, model, working };
    if let Some(executor) = executor.filter(|executor| executor.smears) {
        fit.model.smearing = fit.smear(executor)?;
    }
    Ok(fit)
}

fn on_untested(anova: Option<&[TermTest]>) -> Option<Note> {
    let untested = anova?.iter().filter(|test| test.df1 > 0 && test.p_value.is_none());
    let terms = Some(words::names(untested.map(|test| &test.term))).filter(|of| !of.is_empty())?;
    Some(note!(
        NoTest,
        "There is no test of {terms}: these standard errors cannot test all of such a term's coefficients."
    ))
}

/// A row for each coefficient, with whatever the data can determine.
fn table(
    design: &Design,
    (estimates, aliases): (&[f64], &[Alias]),
    inference: Option<Inference<'_>>,
    confidence: &Confidence,
) -> Vec<Coefficient> {
    let row = |column: usize| {
        let Column { name, joints, .. } = &design.columns[column];
        let is_aliased = aliases.binary_search_by_key(&column, |alias| alias.column).is_ok();
        let estimate = finite(estimates[column]).filter(|_| !is_aliased);
        let inference = estimate.and(inference);
        let row = match inference.and_then(|of| of.contrast(Estimand::Coefficient(column))) {
            Some(contrast) => contrast.row(name.clone(), confidence),
            None => Coefficient { term: name.clone(), estimate, ..Coefficient::default() },
        };
        Coefficient { joints: joints.clone(), ..row }
    };
    design.predictors().map(row).collect()
}

/// `wald` gives `None` if there is no covariance to test by.
fn overall_test(
    overall: Option<OverallTest>,
    is_robust: bool,
    wald: impl FnOnce() -> Option<Option<FTest>>,
) -> (Option<FTest>, Option<Note>) {
    match (overall, is_robust) {
        (None, _) => (None, None),
        (Some(OverallTest::Squares(test) | OverallTest::Deviance(test)), false) => (test, None),
        (Some(OverallTest::Deviance(_)), true) => (wald().flatten(), None),
        (Some(OverallTest::Squares(squares)), true) | (Some(OverallTest::Wald(squares)), _) => {
            let message = "There is no overall F: these standard errors cannot test every coefficient at once.";
            let test = wald();
            let is_lost = test == Some(None) && squares.is_some();
            (test.flatten(), is_lost.then(|| Note::new(NoteKind::NoOverallTest, message)))
        }
    }
}

fn reference_levels(design: &Design) -> Vec<ReferenceLevel> {
    let mut references: Vec<ReferenceLevel> = Vec::new();
    for part in design.predictor_terms().flat_map(|term| &term.parts) {
        if let Coding::Contrasts(factor) = part.coding
            && references.iter().all(|reference| reference.factor != part.name)
        {
            let level = design.frame.levels(factor).name(0).to_owned();
            references.push(ReferenceLevel { factor: part.name.clone(), level });
        }
    }
    references
}
