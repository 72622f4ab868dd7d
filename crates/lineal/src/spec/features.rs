//! The features that a model asks for, and what refusals call them.

use super::{Method, Options};
use crate::base::{
    ANOVA, BY, CLUSTER, COUNTS, CV, Error, FAMILY, FOLDS, HOLDOUT, INTERVAL, LASSO, LOSS, METHOD,
    NONNEGATIVE, QUANTILE, RIDGE, Result, TEST, TIME, WEIGHTS, WHERE,
};
use crate::design::Design;
use crate::estimate::{Answer, Feature};
use crate::infer::ErrorsKind;
use crate::loss::Family;

/// Those that a formula asks for.
pub(super) fn of_design(design: &Design) -> Vec<Feature> {
    let asked = [
        (design.absorbs(), Feature::Absorbed),
        (design.is_instrumented(), Feature::Instruments),
        (!design.random.is_empty(), Feature::Random),
        (design.responses.len() > 1, Feature::Responses),
        (design.offset.is_some(), Feature::Offset),
    ];
    asked.into_iter().filter_map(|(is_asked, feature)| is_asked.then_some(feature)).collect()
}

pub(super) fn of_options(options: &Options) -> impl Iterator<Item = Feature> {
    // Every field is named, so that a new option cannot be ignored. Those with `_` are read below
    // through a method, or only adjust a feature that another asks for.
    #[rustfmt::skip]
    let Options {
        r#where, weights, family, by, method, time, cluster, cv, folds, holdout,
        counts, loss, quantile, nonnegative, unpenalized: _, unit: _, window: _,
        ridge: _, lasso: _, se: _, test: _, anova: _,
        link: _, ml: _, rate: _, steps: _, plain: _, l1_ratio: _, lags: _, level: _, seed: _, threads: _,
    } = options;
    let method = match method {
        Method::Exact => options.penalty().and(Some(Feature::Penalty)),
        Method::Descent => Some(Feature::Descent),
        Method::Boost => Some(Feature::Boost),
    };
    let asked = [
        (family.unwrap_or_default() != Family::Gaussian, Feature::Family),
        (loss.is_some(), Feature::Resistant),
        (quantile.is_some(), Feature::Quantile),
        (nonnegative.is_some(), Feature::Nonnegative),
        (counts.is_some(), Feature::Counts),
        (r#where.is_some(), Feature::Subset),
        (weights.is_some(), Feature::Weights),
        (by.is_some(), Feature::Groups),
        (time.is_some(), Feature::Time),
        (!cluster.is_empty(), Feature::Cluster),
        (cv.is_some() || folds.is_some(), Feature::Folds),
        (holdout.is_some(), Feature::Holdout),
    ];
    let asked = asked.into_iter().map(|(is_asked, feature)| is_asked.then_some(feature));
    [method].into_iter().chain(asked).flatten().chain(of_inference(options))
}

/// The errors and tests, none of which holds for shrunken estimates.
pub(super) fn of_inference(options: &Options) -> impl Iterator<Item = Feature> {
    // Clusters alone ask for no errors: a shrunken fit takes them for its folds.
    let errors = options.se.and(options.errors()).map(|kind| match kind {
        ErrorsKind::Classical | ErrorsKind::Satterthwaite => Feature::Classical,
        ErrorsKind::Hc0 | ErrorsKind::Hc1 => Feature::Robust,
        ErrorsKind::Hc2 | ErrorsKind::Hc3 => Feature::LeverageCorrected,
        ErrorsKind::Hac | ErrorsKind::DriscollKraay => Feature::Hac,
        ErrorsKind::Cluster | ErrorsKind::Jackknife => Feature::Robust,
    });
    let test = options.test.as_ref().map(|_| Feature::Test);
    [errors, test, options.anova.then_some(Feature::Anova)].into_iter().flatten()
}

fn name(feature: Feature, options: &Options) -> String {
    match feature {
        Feature::Responses => "several responses".to_owned(),
        Feature::Absorbed | Feature::Random => format!("{feature:?} effects").to_lowercase(),
        Feature::Offset
        | Feature::Instruments
        | Feature::Check
        | Feature::Leverage
        | Feature::Explain
        | Feature::Surface => format!("{feature:?}").to_lowercase(),
        Feature::Groups => BY.to_string(),
        Feature::Subset => WHERE.to_string(),
        Feature::Weights => WEIGHTS.to_string(),
        Feature::Counts => COUNTS.to_string(),
        Feature::Resistant => options.loss.map_or(LOSS.to_string(), |loss| LOSS.is(loss)),
        Feature::Quantile => QUANTILE.to_string(),
        Feature::Nonnegative => NONNEGATIVE.to_string(),
        Feature::Time => TIME.to_string(),
        Feature::Holdout => HOLDOUT.to_string(),
        Feature::Folds => options.cv.map_or(FOLDS, |_| CV).to_string(),
        Feature::Family => FAMILY.is(options.family.unwrap_or_default()),
        Feature::Penalty => options.lasso.map_or(RIDGE, |_| LASSO).to_string(),
        Feature::Descent => METHOD.is("descent"),
        Feature::Boost => METHOD.is("boost"),
        Feature::Classical | Feature::Robust | Feature::LeverageCorrected | Feature::Hac => {
            options.se_in_words()
        }
        Feature::Cluster => CLUSTER.to_string(),
        Feature::Test => TEST.to_string(),
        Feature::Anova => ANOVA.to_string(),
        Feature::MeanInterval => INTERVAL.is("mean"),
        Feature::PredictionInterval => INTERVAL.is("prediction"),
    }
}

/// Turns what an estimator, which is called `by`, has answered about a feature into a result.
pub(super) fn require(answer: Answer, feature: Feature, by: &str, options: &Options) -> Result<()> {
    let help = match answer {
        Answer::Yes => return Ok(()),
        Answer::No => None,
        Answer::Instead(help) => Some(help),
        Answer::Biased => {
            let name = name(feature, options);
            let problem = format!("{name} needs least squares, and {by} biases the estimates");
            let help = format!("leave out {name} or {by}; {CV} measures the error of any fit");
            return Err(Error::usage(problem).help(help));
        }
    };
    // An option is one thing, and leads. Whatever a formula asks for is named in the plural.
    let (name, is_option) =
        (name(feature, options), |name: &str| !name.starts_with(char::is_alphabetic));
    let problem = match (is_option(&name), is_option(by)) {
        (true, _) => format!("{name} does not combine with {by}"),
        (false, true) => format!("{by} does not combine with {name}"),
        (false, false) => format!("{by} do not combine with {name}"),
    };
    Err(help.into_iter().fold(Error::usage(problem), Error::help))
}
