//! Chooses the rows to try remedies on, and the order in which to try them.

use super::diagnosis::{Depth, Diagnosis};
use super::excerpt::{self, Excerpt};
use super::powers::{Power, own_lags};
use super::probes::{BENT, log_range};
use super::proof::Reshaped;
use super::reshape::Search;
use super::trial::{Step, Trial};
use super::{Check, Premise, Verdict, unless_stopped};
use crate::base::{Message, Result};
use crate::design::{Design, Names};
use crate::fit::{Fit, Variation};
use crate::formula::Formula;
use crate::moments::Measured;
use crate::pass::Executor;
use crate::source::{Form, Kind, Request};

/// How many of the columns that a formula leaves out are tried.
const UNUSED: usize = 12;
/// With more columns outside a large factor, each trial would cost too much.
const WIDEST: usize = 150;
/// The failures whose own remedies are formulas, in the order that those are applied.
const REWRITTEN: [Premise; 3] = [Premise::NoCollinearity, Premise::ZeroMean, Premise::Independence];

pub(super) fn is_option(remedy: &&Message) -> bool {
    remedy.starts_with("--")
}

/// What the trials came to.
#[derive(Default)]
pub(super) struct Outcome {
    /// The better formula, and its verdicts on all the trial's rows.
    pub better: Option<(String, Diagnosis)>,
    pub reshaped: Option<Reshaped>,
    /// The assumptions whose own formulas did not work.
    pub refuted: Vec<Premise>,
    /// Whether the better formula is of changes.
    pub is_differenced: bool,
    /// Whether the trial had all the fitted rows.
    pub is_whole: bool,
}

/// Tries whatever formulas a diagnosis gives cause for.
pub(super) fn run(executor: &Executor<'_>, fit: &Fit, found: &Diagnosis) -> Result<Outcome> {
    let has_formula = |premise| found.of(premise).remedy.as_ref().is_some_and(|of| !is_option(&of));
    let could_reshape = found.may_miss_pattern()
        || found.leads.suspects_power
        || found.calls_for_power()
        || found.leads.scale_may_explain;
    Ok(match could_reshape || REWRITTEN.into_iter().any(has_formula) {
        true => unless_stopped(on_few_rows(executor, fit, found))?.unwrap_or_default(),
        false => Outcome::default(),
    })
}

/// Runs the trials on the data itself if it is small and here, and otherwise on an excerpt.
fn on_few_rows(executor: &Executor<'_>, fit: &Fit, found: &Diagnosis) -> Result<Outcome> {
    let (measured, source) = (fit.measured(executor)?, executor.source());
    let unused = unused_columns(executor, fit, &measured, found.misses_pattern());
    let named = |of: &Request| (Formula::quote(&source.columns()[of.column]), of.form);
    let names = Vec::from_iter(unused.iter().map(named));
    let (mut variation, set_aside) =
        (Variation::of(fit)?.by_least_squares(), found.set_aside.as_ref());
    variation.without = set_aside.map_or_else(Vec::new, |of| of.0.clone());
    if !excerpt::is_needed(executor, &measured) {
        let is_plain = variation.options == *fit.options();
        let outcome =
            try_rows(&executor.caching(), variation, (found, &measured), &names, is_plain)?;
        return Ok(Outcome { is_whole: true, ..outcome });
    }
    // A column that the model does not use may not be readable.
    let excerpt = Excerpt::new(executor, &measured, &unused)
        .or_else(|_| Excerpt::new(executor, &measured, &[]))?;
    variation.without = excerpt.find(&variation.without);
    (variation.options.r#where, variation.options.holdout) = (None, None);
    let rows = Executor::new(&excerpt).on_threads(Some(executor.threads()));
    let outcome = try_rows(&rows, variation, (found, &measured), &names, false)?;
    Ok(Outcome { is_whole: excerpt.len() == measured.tally.used, ..outcome })
}

fn unused_columns(
    executor: &Executor<'_>,
    fit: &Fit,
    measured: &Measured,
    are_wanted: bool,
) -> Vec<Request> {
    let (source, names) = (executor.source(), Names::new(executor.source()));
    let mut taken = fit.options().roles().columns(&names);
    taken.extend(measured.design.frame.inputs.iter().filter_map(|of| names.find(of.column()).ok()));
    // A formula with `.` has left out only what it means to.
    let has_dot = fit.formula.parse().is_ok_and(|formula: Formula| formula.has_dot());
    let free = (0..source.columns().len())
        .filter(|column| are_wanted && !has_dot && !taken.contains(column));
    let request = |column| {
        let field = source.field(column).ok().filter(|field| !field.is_row_name)?;
        let is_label = matches!(field.kind, Kind::Text | Kind::Boolean);
        Some(Request { column, form: if is_label { Form::Labels } else { Form::Numbers } })
    };
    free.take(UNUSED).filter_map(request).collect()
}

/// Outliers come first, unless another scale explains them, as logs do the end of a skewed range.
/// `is_diagnosed` says that `found` is of this very variation and these rows.
fn try_rows(
    executor: &Executor<'_>,
    variation: Variation,
    (found, measured): (&Diagnosis, &Measured),
    unused: &[(String, Form)],
    is_diagnosed: bool,
) -> Result<Outcome> {
    let design = &measured.design;
    // A time has no natural zero.
    let time = design.time.map(|time| &design.frame.numbers[time].expr);
    let positive = design.predictor_terms().filter(|term| {
        let expr = &design.frame.numbers[term.numbers[0]].expr;
        Some(expr) != time && log_range(measured, expr) >= BENT
    });
    let width =
        design.predictors().filter(|&column| design.columns[column].block.is_none()).count();
    let trials = Trials {
        plain: Trial::new(executor, variation),
        positive: positive.map(|term| design.typed(term)).collect(),
        unused,
        powers: &found.leads.powers,
        rows: (width <= WIDEST).then_some(measured.moments.n),
    };
    let with_all = Trial {
        variation: Variation { without: Vec::new(), ..trials.plain.variation.clone() },
        ..trials.plain
    };
    let judged = |formula: String| -> Result<_> {
        Ok(with_all.diagnose(&formula, Depth::Outliers)?.map(|after| (formula, after)))
    };
    let is_calm = |(_, after): &(String, Diagnosis)| {
        let Check { influential, outliers, .. } = &after.check;
        influential.iter().all(|row| row.cooks_distance < 1.0)
            && (!outliers.verdict.is_doubt()
                || outliers.verdict == Verdict::Inconclusive
                    && outliers.names_none_of(&found.check.outliers))
    };
    let explains = |formula: &str| match trials.suits_the_rest(formula)? {
        true => Ok(judged(formula.to_owned())?.filter(is_calm)),
        false => Ok(None),
    };
    if found.leads.scale_may_explain
        && let Some(start) = with_all.diagnose(&with_all.variation.formula, Depth::Assumptions)?
        && let Some((reshaped, calm)) =
            trials.search(with_all.variation.clone(), start, |search| search.scales(explains))?
    {
        let better = match calm {
            None => judged(reshaped.formula.clone())?,
            known => known,
        };
        return Ok(Outcome { better, reshaped: Some(reshaped), ..Outcome::default() });
    }
    let start = match is_diagnosed {
        true => Some(found.clone()),
        false => trials.plain.diagnose(&with_all.variation.formula, Depth::Assumptions)?,
    };
    let Some(start) = start else { return Ok(Outcome::default()) };
    let (formula, mut outcome) = trials.run(start, design)?;
    if formula != with_all.variation.formula {
        outcome.better = judged(formula)?;
    }
    Ok(outcome)
}

/// What the trials may use.
struct Trials<'a> {
    /// It does not cross-validate.
    plain: Trial<'a>,
    positive: Vec<String>,
    unused: &'a [(String, Form)],
    /// The powers that the response can take in every row, and not just in the trials'.
    powers: &'a [Power],
    /// How many rows were fitted, unless the model is too wide for a search.
    rows: Option<u64>,
}

impl Trials<'_> {
    /// Applies the formulas that verdicts give, then searches for a better shape.
    fn run(&self, mut diagnosis: Diagnosis, design: &Design) -> Result<(String, Outcome)> {
        let is_hierarchical = !design.random.is_empty();
        let (plain, mut outcome) = (&self.plain, Outcome::default());
        let mut formula = plain.variation.formula.clone();

        // Random slopes would hide how a slope depends on the groups' own traits, so shapes go first.
        if is_hierarchical
            && diagnosis.misses_pattern()
            && let Some(found) =
                self.search(plain.variation.clone(), diagnosis.clone(), |of| of.run())?
        {
            return Ok((found.formula.clone(), Outcome { reshaped: Some(found), ..outcome }));
        }
        for premise in REWRITTEN {
            let remedy = diagnosis.of(premise).remedy.as_ref().filter(|of| !is_option(of));
            let Some(remedy) = remedy.map(|of| of.to_string()) else { continue };
            let is_aliased =
                |of: &Diagnosis| of.of(Premise::NoCollinearity).verdict == Verdict::Fail;
            let is_cure = |after: &Diagnosis| {
                if is_aliased(after) && !is_aliased(&diagnosis) {
                    return false;
                }
                let after = after.of(premise);
                // A random slope is needed whatever else then ties a group's rows together.
                after.verdict != Verdict::Fail
                    || after.remedy.is_some()
                    || is_hierarchical && premise == Premise::Independence
            };
            match plain.diagnose(&remedy, Depth::Assumptions)?.filter(is_cure) {
                // Curves in the levels of wandering series say nothing about their changes.
                Some(_)
                    if premise == Premise::Independence
                        && !design.has_groups()
                        && own_lags(design).is_none() =>
                {
                    return Ok((remedy, Outcome { is_differenced: true, ..outcome }));
                }
                Some(after) => (formula, diagnosis) = (remedy, after),
                None => outcome.refuted.push(premise),
            }
        }
        let variation = plain.variation.with_formula(formula.clone());
        outcome.reshaped = self.search(variation, diagnosis, |search| search.run())?;
        Ok((outcome.reshaped.as_ref().map_or(formula, |of| of.formula.clone()), outcome))
    }

    /// Whether the rows that are not outliers favour a formula too, if it takes a power of the response.
    fn suits_the_rest(&self, formula: &str) -> Result<bool> {
        let (own, other) =
            (self.plain.run(&self.plain.variation.formula)?, self.plain.run(formula)?);
        Ok(own
            .zip(other)
            .is_some_and(|(own, other)| other.scaled < own.scaled || own.power == other.power))
    }

    fn search<T>(
        &self,
        variation: Variation,
        mut diagnosis: Diagnosis,
        how: impl Fn(&Search<'_>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let trial = self.rows.map(|rows| Trial::new(self.plain.executor, variation).in_folds(rows));
        let Some((trial, tried)) = trial.transpose()?.flatten() else { return Ok(None) };
        diagnosis.leads.powers.retain(|power| self.powers.contains(power));
        let (start, positive, unused) =
            (&Step { tried, diagnosis }, &self.positive[..], self.unused);
        how(&Search { trial: &trial, start, positive, unused })
    }
}
