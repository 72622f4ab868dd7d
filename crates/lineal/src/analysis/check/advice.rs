//! Gathers the remedies into one next step, trying each on the data first.

use std::collections::BTreeMap;

use super::diagnosis::Diagnosis;
use super::judge::{CLASSIC, FEW};
use super::proof::Reshaped;
use super::trials::{self, Outcome, is_option};
use super::{Advice, Check, NextStep, Premise, Validation, Verdict};
use crate::base::{Message, NA, Result, SE, words};
use crate::estimate::ResistantLoss;
use crate::fit::Fit;
use crate::pass::Executor;
use crate::spec::Options;

pub(super) fn advise(executor: &Executor<'_>, fit: &Fit, mut found: Diagnosis) -> Result<Check> {
    if !found.leads.codes.is_empty() {
        // Any other advice would be fitted to the codes.
        let marks = found.leads.codes.iter().map(|code| NA.is(words::number(*code, 15)).into());
        let (formula, fit_options) = (fit.formula.clone(), fit.options().clone());
        found.check.next =
            Some(NextStep { formula, options: marks.collect(), fit_options, command: None });
        return Ok(found.check);
    }
    let Outcome { better, mut reshaped, refuted, is_differenced, is_whole } =
        trials::run(executor, fit, &found)?;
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
        found.restore_rows(match found.check.outliers.count {
            _ if after.check.outliers.verdict == Verdict::Minor => {
                "With the better formula no such row does much harm."
            }
            1 => "With the better formula it is no longer a clear outlier.",
            _ => "With the better formula they are no longer clear outliers.",
        });
    }
    let check = &mut found.check;
    if is_differenced {
        let form = &mut check.assumptions[Premise::FunctionalForm as usize];
        form.recheck("Series that wander make such patterns by chance.");
    }
    for premise in refuted {
        // Where effects of the times would absorb a predictor, the errors can allow for their shocks.
        let is_of_shocks = premise == Premise::Independence
            && fit.design.absorbs()
            && fit.standard_errors.is_some();
        check.assumptions[premise as usize].remedy =
            is_of_shocks.then(|| SE.is("driscoll-kraay").into());
    }
    offer(check, reshaped, found.leads.is_cut_off, better.as_ref().map(|of| &of.1));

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
    let is_new = check.outliers.rows.is_empty() || check.outliers.verdict == Verdict::Recheck;
    let is_clear = after.outliers.verdict == Verdict::Fail || better.is_none();
    // A large change in a series is more often news than a slip.
    let is_plain = fit.n >= 30 && !after_misses_pattern && !is_differenced;
    let loss = loss.filter(|_| is_clear && (!is_new || is_plain));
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
    let spread = Premise::ConstantVariance.noun();
    let remedies = [
        (loss, "outliers"),
        (remedy(Premise::FunctionalForm), "a bend"),
        (errors, remedy(Premise::Independence).map_or(spread, |_| Premise::Independence.noun())),
    ];
    let mut left = Vec::new();
    for (remedy, fault) in remedies {
        if let Some(remedy) = remedy
            && let Some(options) = with_remedy(&next.fit_options, remedy)
            && options != next.fit_options
        {
            next.fit_options = options;
            next.options.push(remedy.clone());
            left.push(fault);
        }
    }
    if let Some(advice) = check.advice.as_mut().filter(|_| !next.options.is_empty()) {
        advice.message += &format!(" The options allow for what it leaves: {}.", words::list(left));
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
fn offer(
    check: &mut Check,
    reshaped: Option<Reshaped>,
    is_cut_off: bool,
    after: Option<&Diagnosis>,
) {
    let Some(Reshaped { formula, validation, mut mended, leaves_more, power }) = reshaped else {
        let form = &mut check.assumptions[Premise::FunctionalForm as usize];
        if form.verdict == Verdict::Fail && form.remedy.is_none() && !is_cut_off {
            form.add("No simple change of formula both mends that and predicts clearly better.");
        }
        return;
    };
    // The trials are by least squares, which assumes more than some fits do.
    mended.retain(|&of| check.assumptions[of as usize].verdict != Verdict::NotApplicable);
    let form = &mut check.assumptions[Premise::FunctionalForm as usize];
    if let Some((power, p_value)) = power.filter(|of| of.1 < CLASSIC && mended.is_empty())
        && validation.rows < FEW
        && matches!(form.verdict, Verdict::Ok | Verdict::NotTestable)
        && check.outliers.verdict != Verdict::Recheck
    {
        let [power, cause] = power.described();
        let message = format!(
            "Box and Cox's test favours the {power} of the response (p = {}), as when {cause}. With so few rows, no curve or uneven spread shows clearly by itself.",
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
    let mended = mended.iter().map(|&premise| {
        match after.is_some_and(|after| after.of(premise).verdict.is_doubt()) {
            true => format!("most of {}", premise.noun()),
            false => premise.noun().to_owned(),
        }
    });
    let mends = words::list(mended.chain(leaves_more.then(|| "part of the form".to_owned())));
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
    let is_close = words::number(validation.before, 4) == words::number(validation.after, 4);
    let [before, after, before_without, after_without] =
        [validation.before, validation.after, validation.before_without, validation.after_without]
            .map(|error| words::number(error, if is_close { 6 } else { 4 }));
    let message = format!(
        "This formula {mends}. On {} its {how} is {after}, down from {before}; without the {influential}most influential, {after_without} against {before_without}.",
        words::counted(validation.rows, "row"),
    );
    check.advice = Some(Advice { message, remedy: formula, validation });
}
