//! Gathers the remedies into one next step, trying each on the data first.

use std::collections::BTreeMap;

use super::diagnosis::{Depth, Diagnosis};
use super::excerpt::{self, Excerpt};
use super::judge::{CLASSIC, FEW};
use super::probes::{BENT, log_range};
use super::reshape::{Reshaped, Search, Step};
use super::trial::Trial;
use super::{Advice, Check, NextStep, Premise, Validation, Verdict, unless_stopped};
use crate::base::{Message, NA, Result, words};
use crate::design::Names;
use crate::estimate::ResistantLoss;
use crate::fit::{Fit, Variation};
use crate::formula::Formula;
use crate::moments::Measured;
use crate::pass::Executor;
use crate::source::{Form, Kind, Request};
use crate::spec::Options;

/// How many of the columns that a formula leaves out are tried.
const UNUSED: usize = 12;
/// With more columns outside a large factor, each trial would cost too much.
const WIDEST: usize = 150;
/// The failures whose own remedies are formulas, in the order that those are applied.
const REWRITTEN: [Premise; 3] = [Premise::NoCollinearity, Premise::ZeroMean, Premise::Independence];

fn is_option(remedy: &&Message) -> bool {
    remedy.starts_with("--")
}

/// What the trials came to.
#[derive(Default)]
struct Outcome {
    /// The better formula, and its verdicts on all the trial's rows.
    better: Option<(String, Diagnosis)>,
    reshaped: Option<Reshaped>,
    /// The assumptions whose own formulas did not work.
    refuted: Vec<Premise>,
    /// Whether the better formula is of changes.
    is_differenced: bool,
    /// Whether the trial had all the fitted rows.
    is_whole: bool,
}

pub(super) fn advise(executor: &Executor<'_>, fit: &Fit, mut found: Diagnosis) -> Result<Check> {
    if !found.leads.codes.is_empty() {
        // Any other advice would be fitted to the codes.
        let marks = found.leads.codes.iter().map(|code| NA.is(words::number(*code, 15)).into());
        let (formula, fit_options) = (fit.formula.clone(), fit.options().clone());
        found.check.next =
            Some(NextStep { formula, options: marks.collect(), fit_options, command: None });
        return Ok(found.check);
    }
    let has_formula = |premise| found.of(premise).remedy.as_ref().is_some_and(|of| !is_option(&of));
    let could_reshape = found.may_miss_pattern()
        || found.leads.suspects_log
        || found.calls_for_log()
        || found.leads.log_may_explain;
    let outcome = match could_reshape || REWRITTEN.into_iter().any(has_formula) {
        true => unless_stopped(on_few_rows(executor, fit, &found))?.unwrap_or_default(),
        false => Outcome::default(),
    };
    let Outcome { better, mut reshaped, refuted, is_differenced, is_whole } = outcome;
    // The next check may set other rows aside, and what it will say is what counts.
    let after_misses_pattern = better.as_ref().is_some_and(|(_, after)| after.misses_pattern());
    if let Some(reshaped) = reshaped.as_mut().filter(|_| after_misses_pattern) {
        reshaped.mended.retain(|premise| *premise != Premise::FunctionalForm);
        reshaped.leaves_more = true;
    }
    if let Some((_, after)) = better.as_ref().filter(|_| is_whole)
        && found.check.outliers.verdict.is_doubt()
        && (matches!(after.check.outliers.verdict, Verdict::Ok | Verdict::Minor)
            || after.check.outliers.names_none_of(&found.check.outliers))
    {
        found.restore_rows("With the better formula they no longer move the fit.");
    }
    let check = &mut found.check;
    if is_differenced {
        let form = &mut check.assumptions[Premise::FunctionalForm as usize];
        form.recheck("Series that wander make such patterns by chance.");
    }
    refuted.into_iter().for_each(|premise| check.assumptions[premise as usize].remedy = None);
    offer(check, reshaped, found.leads.is_cut_off);

    // What was measured on all the rows is worth more than the same from some of them.
    let after = better.as_ref().map_or(&*check, |(_, after)| &after.check);
    let remedy = |premise: Premise| {
        let [own, later] = [&*check, after].map(|of| &of.assumptions[premise as usize]);
        let [first, second] = [own, later].map(|of| of.remedy.as_ref().filter(is_option));
        match second {
            // Rows that move together do so under any formula.
            None => first.filter(|_| own.calls_for_clusters()),
            Some(_) if !is_whole && first.is_some() => first,
            Some(_) => second.filter(|_| later.verdict == Verdict::Fail || own.verdict.is_doubt()),
        }
    };
    let loss = if is_whole { after } else { &*check }.outliers.remedy.as_ref();
    // A few rows that fit almost exactly make outliers of their rounding.
    let is_new = check.outliers.rows.is_empty();
    let is_clear = after.outliers.verdict == Verdict::Fail || better.is_none();
    let loss = loss.filter(|_| is_clear && (!is_new || fit.n >= 30 && !after_misses_pattern));
    let loss = loss.filter(|_| fit.options().loss != Some(ResistantLoss::Bisquare));
    let has_errors =
        fit.has_serial_errors() || fit.has_robust_errors() && fit.options().se.is_none();
    let errors =
        remedy(Premise::Independence).or(remedy(Premise::ConstantVariance).filter(|_| !has_errors));
    let mut next = NextStep {
        formula: better.as_ref().map_or(&fit.formula, |(formula, _)| formula).clone(),
        options: Vec::new(),
        fit_options: fit.options().clone(),
        command: None,
    };
    for remedy in [loss, remedy(Premise::FunctionalForm), errors].into_iter().flatten() {
        if let Some(options) = with_remedy(&next.fit_options, remedy)
            && options != next.fit_options
        {
            next.fit_options = options;
            next.options.push(remedy.clone());
        }
    }
    if let Some(advice) = check.advice.as_mut().filter(|_| !next.options.is_empty()) {
        advice.message += " The options allow for what it leaves.";
    }
    check.next = (better.is_some() || !next.options.is_empty()).then_some(next);
    Ok(found.check)
}

/// Some options with those that a remedy names, if they all combine.
fn with_remedy(options: &Options, remedy: &Message) -> Option<Options> {
    let named: BTreeMap<String, String> = remedy.options().into_iter().collect();
    let (mut options, word) = (options.clone(), |name| Some(serde_json::json!(named.get(name)?)));
    options.loss = word("loss").and_then(|of| serde_json::from_value(of).ok()).or(options.loss);
    options.family =
        word("family").and_then(|of| serde_json::from_value(of).ok()).or(options.family);
    options.link = word("link").and_then(|of| serde_json::from_value(of).ok()).or(options.link);
    if let Some(se) = word("se") {
        (options.se, options.lags, options.cluster) =
            (serde_json::from_value(se).ok(), None, Vec::new());
    }
    if let Some(cluster) = named.get("cluster") {
        (options.se, options.lags) = (options.se.filter(|_| !options.cluster.is_empty()), None);
        options.cluster.push(words::unquoted(cluster));
    }
    options.lags = named.get("lags").and_then(|lags| lags.parse().ok()).or(options.lags);
    options.validate().ok().map(|()| options)
}

/// Words a change of formula, and makes it the remedy of what it mends.
fn offer(check: &mut Check, reshaped: Option<Reshaped>, is_cut_off: bool) {
    let Some(Reshaped { formula, validation, mut mended, leaves_more, log_p_value }) = reshaped
    else {
        let form = &mut check.assumptions[Premise::FunctionalForm as usize];
        if form.verdict == Verdict::Fail && form.remedy.is_none() && !is_cut_off {
            form.add("No simple change of formula both mends that and predicts clearly better.");
        }
        return;
    };
    let form = &mut check.assumptions[Premise::FunctionalForm as usize];
    if let Some(p_value) = log_p_value.filter(|&p| p < CLASSIC && mended.is_empty())
        && validation.rows < FEW
        && matches!(form.verdict, Verdict::Ok | Verdict::NotTestable)
        && check.outliers.verdict != Verdict::Recheck
    {
        let message = format!(
            "Box and Cox's test favours the log of the response (p = {}), as when effects multiply. With so few rows, no curve or uneven spread shows clearly by itself.",
            words::number(p_value, 1)
        );
        *form = Premise::FunctionalForm.verdict(Verdict::Inconclusive, message);
        mended.push(Premise::FunctionalForm);
    }
    for each in &mut check.assumptions {
        let is_mended = mended.contains(&each.name) && each.name != Premise::ConstantVariance;
        if (is_mended || each.name == Premise::FunctionalForm) && each.verdict.is_doubt() {
            each.remedy = Some(formula.as_str().into());
        }
    }
    let mended = mended.iter().map(|premise| premise.noun());
    let mends = words::list(mended.chain(leaves_more.then_some("part of the form")));
    let mends = if mends.is_empty() { "fits better".to_owned() } else { format!("mends {mends}") };
    let how = match validation {
        Validation { is_by_likelihood: true, .. } => "adjusted error, on Box and Cox's scale,",
        Validation { is_cross_validated: true, .. } => "cross-validated RMSE",
        _ => "adjusted RMSE",
    };
    let influential = match validation.influential {
        1 => String::new(),
        count => format!("{count} "),
    };
    let [before, after, before_without, after_without] =
        [validation.before, validation.after, validation.before_without, validation.after_without]
            .map(|error| words::number(error, 4));
    let message = format!(
        "This formula {mends}. On {} its {how} is {after}, down from {before}; without the {influential}most influential, {after_without} against {before_without}.",
        words::counted(validation.rows, "row"),
    );
    check.advice = Some(Advice { message, remedy: formula, validation });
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
        let outcome = try_rows(&executor.caching(), variation, (found, &measured), &names)?;
        return Ok(Outcome { is_whole: true, ..outcome });
    }
    // A column that the model does not use may not be readable.
    let excerpt = Excerpt::new(executor, &measured, &unused)
        .or_else(|_| Excerpt::new(executor, &measured, &[]))?;
    variation.without = excerpt.find(&variation.without);
    (variation.options.r#where, variation.options.holdout) = (None, None);
    let rows = Executor::new(&excerpt).on_threads(Some(executor.threads()));
    let outcome = try_rows(&rows, variation, (found, &measured), &names)?;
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

/// Outliers come first, unless logs explain them, as they do the end of a skewed range.
fn try_rows(
    executor: &Executor<'_>,
    variation: Variation,
    (found, measured): (&Diagnosis, &Measured),
    unused: &[(String, Form)],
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
        plain: Trial { executor, variation, folds: None },
        positive: positive.map(|term| design.typed(term)).collect(),
        unused,
        takes_log: found.leads.takes_log,
        rows: (width <= WIDEST).then_some(measured.moments.n),
    };
    let with_all = Trial {
        variation: Variation { without: Vec::new(), ..trials.plain.variation.clone() },
        ..trials.plain
    };
    let judged = |formula: String| -> Result<_> {
        Ok(with_all.diagnose(&formula, Depth::Outliers)?.map(|after| (formula, after)))
    };
    if found.leads.log_may_explain
        && let Some(start) = with_all.diagnose(&with_all.variation.formula, Depth::Assumptions)?
        && let Some(reshaped) =
            trials.search(with_all.variation.clone(), start, |search| search.logs())?
        && trials.suits_the_rest(&reshaped.formula)?
        && let Some(better) = judged(reshaped.formula.clone())?
        && better.1.check.influential.iter().all(|row| row.cooks_distance < 1.0)
        && let after = &better.1.check.outliers
        && (!after.verdict.is_doubt()
            || after.verdict == Verdict::Inconclusive && after.names_none_of(&found.check.outliers))
    {
        return Ok(Outcome {
            better: Some(better),
            reshaped: Some(reshaped),
            ..Outcome::default()
        });
    }
    let (formula, mut outcome) = trials.run(!design.random.is_empty())?;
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
    /// Whether the response is positive in every row, and not just in the trials'.
    takes_log: bool,
    /// How many rows were fitted, unless the model is too wide for a search.
    rows: Option<u64>,
}

impl Trials<'_> {
    /// Applies the formulas that verdicts give, then searches for a better shape.
    fn run(&self, is_hierarchical: bool) -> Result<(String, Outcome)> {
        let (plain, mut outcome) = (&self.plain, Outcome::default());
        let mut formula = plain.variation.formula.clone();
        let Some(mut diagnosis) = plain.diagnose(&formula, Depth::Assumptions)? else {
            return Ok((formula, outcome));
        };
        // Random slopes would hide how a slope depends on the groups' own traits, so shapes go first.
        if is_hierarchical
            && diagnosis.misses_pattern()
            && let Some(start) = plain.diagnose(&formula, Depth::Assumptions)?
            && let Some(found) = self.search(plain.variation.clone(), start, |of| of.run())?
        {
            return Ok((found.formula.clone(), Outcome { reshaped: Some(found), ..outcome }));
        }
        for premise in REWRITTEN {
            let remedy = diagnosis.of(premise).remedy.as_ref().filter(|of| !is_option(of));
            let Some(remedy) = remedy.map(|of| of.to_string()) else { continue };
            let is_cure = |after: &Diagnosis| {
                let after = after.of(premise);
                after.verdict != Verdict::Fail || after.remedy.is_some()
            };
            match plain.diagnose(&remedy, Depth::Assumptions)?.filter(is_cure) {
                // Curves in the levels of wandering series say nothing about their changes.
                Some(_) if premise == Premise::Independence && !is_hierarchical => {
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

    /// Whether the rows that are not outliers favour a formula too, if it takes the response's log.
    fn suits_the_rest(&self, formula: &str) -> Result<bool> {
        let (own, other) =
            (self.plain.run(&self.plain.variation.formula)?, self.plain.run(formula)?);
        Ok(own.zip(other).is_some_and(|(own, other)| {
            other.scaled < own.scaled || own.is_logged == other.is_logged
        }))
    }

    fn search(
        &self,
        variation: Variation,
        mut diagnosis: Diagnosis,
        how: impl Fn(&Search<'_>) -> Result<Option<Reshaped>>,
    ) -> Result<Option<Reshaped>> {
        let trial = self.rows.map(|rows| Trial::new(self.plain.executor, variation, rows));
        let Some((trial, tried)) = trial.transpose()?.flatten() else { return Ok(None) };
        diagnosis.leads.takes_log &= self.takes_log;
        let (start, positive, unused) =
            (&Step { tried, diagnosis }, &self.positive[..], self.unused);
        how(&Search { trial: &trial, start, positive, unused })
    }
}
