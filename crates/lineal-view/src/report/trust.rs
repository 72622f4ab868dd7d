//! Whether to trust a fit, in plain words that link to the evidence.

use lineal::check::{Assumption, Premise};
use lineal::{Check, Fit, Verdict};

use super::page::Page;

const OUTLIERS: (&str, &str) =
    ("Some unusual rows pull the fit", "so it may not describe the rest");

/// What is wrong if it fails, and what that spoils.
fn in_plain_words(premise: Premise) -> (&'static str, &'static str) {
    match premise {
        Premise::FunctionalForm => {
            ("The model misses a pattern in the data", "so its effects are rough averages")
        }
        Premise::ZeroMean => ("The predictions are off to one side", "which can bias every effect"),
        Premise::Exogeneity => {
            ("A predictor moves with something that the model lacks", "so its effect is biased")
        }
        Premise::Independence => {
            ("Related rows miss in the same way", "so the intervals may be too narrow")
        }
        Premise::ConstantVariance => (
            "The model misses by more for some rows than for others",
            "so the intervals may be off",
        ),
        Premise::NoCollinearity => {
            ("Some predictors nearly repeat each other", "so their effects are hard to tell apart")
        }
        Premise::Normality => (
            "The misses are lopsided, or now and then very large",
            "so ranges for single rows may mislead",
        ),
    }
}

pub(super) fn write(page: &mut Page, fit: &Fit, check: &Check) {
    // With instruments, that verdict is on least squares and not on this fit.
    let applies = |each: &&Assumption| {
        fit.instruments.is_none() || each.name != Premise::Exogeneity || each.remedy.is_none()
    };
    let with = |verdict: Verdict| {
        check.assumptions.iter().filter(applies).filter(move |each| each.verdict == verdict)
    };
    let mut is_clear = true;
    for (verdict, opening) in [
        (Verdict::Fail, "<strong>Take care.</strong>"),
        (Verdict::Inconclusive, "There are signs of this, but no proof:"),
    ] {
        let own = with(verdict).map(|each| (format!("{:?}", each.name), in_plain_words(each.name)));
        let outliers = (check.outliers.verdict == verdict).then(|| ("trust".to_owned(), OUTLIERS));
        let item = |(anchor, (fault, harm)): (String, (&str, &str))| {
            format!("{}, {harm}.", page.link(&anchor, fault))
        };
        let items = Vec::from_iter(outliers.into_iter().chain(own).map(item));
        if !items.is_empty() {
            page.markup(&format!("<p>{opening}</p>\n"));
            page.list(&items);
            is_clear = false;
        }
    }
    if is_clear {
        let untested = match with(Verdict::NotTestable).count() {
            0 => String::new(),
            count => format!(", but these rows cannot test {count} of them"),
        };
        let link = page.link("trust", "No assumption is seen to fail");
        page.markup(&format!("<p>{link}{untested}.</p>\n"));
    }
}
