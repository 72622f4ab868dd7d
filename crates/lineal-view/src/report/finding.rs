//! What was found, in plain words.

use lineal::check::{Assumption, Premise};
use lineal::explain::{Meaning, Per};
use lineal::{Check, Coefficient, Fit, NoteKind, Verdict, words};

use crate::document::{Block, Document, number, percent, share_digits};
use crate::explain::sentence;

/// How many terms get a sentence.
const LEADING: usize = 3;

/// The headline, and what follows it. `scales` is from [`Fit::term_scales`].
pub(super) fn finding(
    fit: &Fit,
    scales: &[Option<f64>],
    check: Option<&Check>,
) -> (String, Document) {
    let meanings = fit.meanings();
    let size = |term: usize| Some((fit.coefficients[term].estimate? * scales[term]?).abs());
    let slopes = || (0..meanings.len()).filter(|&term| !meanings[term].is_baseline);
    let mut clear: Vec<usize> =
        slopes().filter(|&term| is_clear(fit, &fit.coefficients[term])).collect();
    // A level with two rows can have the largest estimate.
    let strength =
        |term: usize| fit.coefficients[term].statistic.or(size(term)).unwrap_or(0.0).abs();
    clear.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
    // An interaction can confine an effect to where another variable is 0, which no row need be.
    clear.retain(|&term| meanings[term].only_at.iter().all(|at| at.value != "0"));
    // The columns of a curve mean nothing one by one.
    let is_plain = |&&term: &&usize| meanings[term].curve_in.is_none();
    let told = clear.iter().filter(is_plain).take(LEADING);
    let sentences: Vec<_> = told.map(|&term| with_interval(fit, term, &meanings)).collect();

    let mut document = Document::default();
    let has_aliases = fit.notes.iter().any(|note| note.kind == NoteKind::Aliased);
    if has_aliases && !sentences.is_empty() {
        document.paragraph("The strongest links. Some terms cannot be told apart from others, and a link may include their effects:");
    } else if slopes().count() > 1 && !sentences.is_empty() {
        document
            .paragraph("The strongest links, each between rows that are alike in the other terms:");
    }
    if !sentences.is_empty() {
        document.push(Block::Bullets(sentences));
    }
    let paragraphs = [quality(fit), check.map(|check| trust(fit, check))];
    paragraphs.into_iter().flatten().for_each(|text| document.paragraph(text));
    if !clear.is_empty() {
        document
            .paragraph("These are patterns in these rows, which do not by themselves show cause.");
    }
    let response = &fit.response;
    let is_joint = fit.f_statistic.is_some_and(|test| test.p_value < 1.0 - fit.level);
    let separation = fit.generalized.as_ref().and_then(|model| model.separation.as_ref());
    let is_measured =
        fit.is_shrunken() || slopes().any(|term| fit.coefficients[term].p_value.is_some());
    let headline = match clear.first() {
        Some(&term) => headline(&meanings[term]),
        None if slopes().count() == 0 && fit.quantile.is_some() => {
            format!("A quantile of {response}")
        }
        None if slopes().count() == 0 => format!("The average of {response}"),
        None if separation.is_some() => {
            format!("The predictors tell {response} perfectly in some rows")
        }
        None if !is_measured => {
            format!("These rows cannot measure the link between {response} and its predictors")
        }
        None if is_joint => {
            format!("{response} goes with its predictors together, but with no one of them clearly")
        }
        None => format!("These rows show no clear link between {response} and its predictors"),
    };
    // A name keeps its case, but a sentence that starts with a word of ours does not.
    let headline = headline
        .strip_prefix("the ")
        .filter(|_| !response.starts_with("the "))
        .map_or_else(|| headline.clone(), |rest| format!("The {rest}"));
    (headline, document)
}

/// Whether a coefficient's interval leaves out zero; or, where there is no doubt to weigh or the
/// method gives no intervals, whether it is not zero.
fn is_clear(fit: &Fit, coefficient: &Coefficient) -> bool {
    match coefficient.conf_low.zip(coefficient.conf_high) {
        Some((low, high)) => low > 0.0 || high < 0.0,
        None => fit.is_shrunken() && coefficient.estimate.is_some_and(|estimate| estimate != 0.0),
    }
}

fn headline(meaning: &Meaning) -> String {
    let Meaning { of, levels, .. } = meaning;
    let is_simple = levels.is_empty() && meaning.only_at.is_empty() && !meaning.is_interaction;
    match (&meaning.curve_in, &meaning.per, meaning.effect) {
        (Some(input), ..) => format!("{of} follows a curve in {input}"),
        (_, Some(Per::Unit(name) | Per::Percent(name)), Some(effect)) if is_simple => {
            match effect > 0.0 {
                true => format!("{of} rises with {name}"),
                false => format!("{of} falls as {name} rises"),
            }
        }
        (_, None, _) if !levels.is_empty() => {
            format!("{of} differs by {}", words::list(levels.iter().map(|level| &level.variable)))
        }
        _ => format!("{of} varies with {}", meaning.term),
    }
}

fn with_interval(fit: &Fit, term: usize, meanings: &[Meaning]) -> String {
    let (text, coefficient) = (sentence(&meanings[term], meanings), &fit.coefficients[term]);
    let text = text.strip_prefix(&format!("{}: ", coefficient.term)).unwrap_or(&text);
    match meanings[term].interval {
        Some([low, high]) => {
            let sign = if meanings[term].is_percent { "%" } else { "" };
            let ends = [low.abs().min(high.abs()), low.abs().max(high.abs())];
            let [near, far] = ends.map(|end| number(end, 4) + sign);
            let (text, percent) = (text.trim_end_matches('.'), percent(fit));
            format!("{text} ({percent}% interval: {near} to {far}).")
        }
        None => text.to_owned(),
    }
}

fn quality(fit: &Fit) -> Option<String> {
    if let Some(model) = &fit.generalized {
        let percent = number(100.0 * model.deviance_explained?, 2);
        return Some(format!(
            "The model accounts for {percent}% of the deviance, its measure of misfit."
        ));
    }
    let share = fit.r_squared_centered.or(fit.r_squared).filter(|share| *share >= 0.0)?;
    let percent = number(100.0 * share, share_digits(Some(share), 2));
    let miss =
        fit.rmse.map(|rmse| format!(", and typically misses it by about {}", number(rmse, 3)));
    let beyond = if fit.offset().is_some() { " beyond the offset" } else { "" };
    let (name, miss) = (&fit.response, miss.unwrap_or_default());
    Some(format!("The model accounts for {percent}% of the variation in {name}{beyond}{miss}."))
}

fn trust(fit: &Fit, check: &Check) -> String {
    // With instruments, that verdict is on least squares and not on this fit.
    let applies = |each: &&Assumption| {
        fit.instruments.is_none() || each.name != Premise::Exogeneity || each.remedy.is_none()
    };
    let with = |verdict: Verdict| {
        let found =
            check.assumptions.iter().filter(applies).filter(move |each| each.verdict == verdict);
        found.map(|each| each.name.title().to_lowercase()).collect::<Vec<_>>()
    };
    let (failed, untested) = (with(Verdict::Fail), with(Verdict::NotTestable).len());
    match failed.len() {
        0 if untested > 0 => format!(
            "No assumption is seen to fail, but these rows cannot test {untested} of the seven."
        ),
        0 => "No assumption is seen to fail.".to_owned(),
        1 => {
            format!("Take care: one assumption fails ({}). See below what that affects.", failed[0])
        }
        count => format!(
            "Take care: {count} assumptions fail ({}). See below what they affect.",
            failed.join("; ")
        ),
    }
}
