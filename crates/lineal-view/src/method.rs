//! How a fit was found, if not by the closed form.

use lineal::results::{Entry, Iterations, Penalty};
use lineal::{Fit, Method, ResistantLoss, Tuned, words};

use crate::document::number;

/// How many terms are listed in their order of entry.
const ENTRIES: usize = 20;

/// Sentences on the steps or the penalty, for a summary.
pub(crate) fn sentences(fit: &Fit) -> impl Iterator<Item = String> {
    let run = fit.iterations.iter().flat_map(|run| [Some(steps(fit, run)), entries(run)]);
    let resistance = fit.resistance.as_ref().map(|of| match of.loss {
        ResistantLoss::Huber => {
            "Huber's loss; the residual SD is from the median residual.".to_owned()
        }
        ResistantLoss::Bisquare => {
            "MM estimation, with Tukey's bisquare; the residual SD is a resistant one.".to_owned()
        }
    });
    let quantile = fit
        .quantile
        .as_ref()
        .map(|of| format!("Quantile regression; the least total loss is {}.", number(of.loss, 7)));
    let terms = [
        ("Kept at 0 or more", &fit.options().nonnegative),
        ("Not penalised", &fit.options().unpenalized),
    ];
    let terms = terms.into_iter().filter_map(|(what, terms)| {
        terms.as_deref().map(|terms| {
            format!("{what}: {}.", if terms.trim() == "." { "every term" } else { terms })
        })
    });
    run.flatten()
        .chain(fit.penalty.iter().map(|penalty| self::penalty(fit, penalty)))
        .chain(resistance)
        .chain(quantile)
        .chain(terms)
}

pub(crate) fn steps(fit: &Fit, run: &Iterations) -> String {
    let options = fit.options();
    let name = match options.method {
        Method::Boost => "Boosting",
        Method::Descent if options.plain => "Plain gradient descent",
        Method::Descent => "Gradient descent",
        Method::Exact => "The closed form",
    };
    let (steps, rate) = (words::counted(run.steps, "step"), number(run.rate, 3));
    match options.steps {
        _ if run.converged => format!("{name} reached least squares in {steps} at rate {rate}."),
        Some(Tuned::Cv) => {
            format!("{name} took {steps} at rate {rate}, chosen by cross-validation.")
        }
        _ => format!("{name} took {steps} at rate {rate}."),
    }
}

pub(crate) fn entries(run: &Iterations) -> Option<String> {
    let entry = |entry: &Entry| format!("{} ({})", entry.term, words::count(entry.step));
    let mut entries: Vec<String> = run.entered.iter().take(ENTRIES).map(entry).collect();
    if run.entered.len() > ENTRIES {
        entries.push(format!("and {} more", run.entered.len() - ENTRIES));
    }
    (!entries.is_empty()).then(|| format!("Order of entry (and step): {}.", entries.join(", ")))
}

pub(crate) fn penalty(fit: &Fit, penalty: &Penalty) -> String {
    let name = match penalty.l1_ratio {
        0.0 => "Ridge".to_owned(),
        1.0 => "Lasso".to_owned(),
        ratio => format!("Elastic net (L1 ratio {})", number(ratio, 4)),
    };
    let is_tuned = fit.options().lasso.or(fit.options().ridge) == Some(Tuned::Cv);
    let how = if is_tuned { ", chosen by cross-validation" } else { "" };
    let slopes = fit.coefficients.iter().filter(|each| each.term != "(Intercept)").count();
    let kept = match penalty.l1_ratio {
        0.0 => String::new(),
        _ => format!(" It keeps {} of {}.", penalty.nonzero, words::counted(slopes as u64, "term")),
    };
    format!("{name} with penalty {}{how}.{kept}", number(penalty.strength, 6))
}
