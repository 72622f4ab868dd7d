//! From options and a formula to a specification: the only table of what combines.

mod features;
mod options;
mod window;

use std::sync::Arc;

pub(crate) use options::check_level;
pub use options::{Method, Options, StandardErrors};
pub use window::Window;

use crate::base::{ANOVA, BY, Error, LASSO, ML, Result, TEST, WINDOW, say};
use crate::design::Design;
use crate::estimate::{
    Absorbing, Answer, Boost, Bounded, Estimator, Feature, Glm, GradientDescent, LeastSquares,
    MEstimator, Mixed, Penalized, Profile, QuantileRegression, Reading, Task, Tuned, TwoStage,
};
use crate::formula::Formula;
use crate::infer::{Confidence, Errors};
use crate::loss::FamilyLink;
use crate::moments::Solver;
use crate::pass::Executor;
use crate::prepare::FoldPlan;

/// One model to fit, in which everything that was asked for is known to combine.
#[derive(Debug)]
pub(crate) struct Spec {
    pub options: Options,
    pub estimator: Box<dyn Estimator>,
    pub profile: Profile,
    pub confidence: Confidence,
    asked: Vec<Feature>,
}

/// Where features call for several estimators the first wins, and then refuses the others.
fn estimator(options: &Options, asked: &[Feature], is_raw: bool) -> Result<Box<dyn Estimator>> {
    let Options { family, link, ml, method, rate, steps, plain, seed, .. } = *options;
    let (family, is_instrumented) =
        (FamilyLink::new(family.unwrap_or_default(), link)?, asked.contains(&Feature::Instruments));
    Ok(if asked.contains(&Feature::Random) {
        Box::new(Mixed { is_restricted: !ml })
    } else if let Some(of) = family {
        Box::new(Glm { of, absorbs: asked.contains(&Feature::Absorbed) })
    } else if let Some(loss) = options.loss {
        Box::new(MEstimator { loss, seed: seed.unwrap_or(0) })
    } else if let Some(share) = options.quantile {
        Box::new(QuantileRegression(share))
    } else if asked.contains(&Feature::Absorbed) {
        Box::new(Absorbing(if is_instrumented { &TwoStage } else { &LeastSquares }))
    } else if is_instrumented {
        Box::new(TwoStage)
    } else if let Some(penalized) = options.penalized(is_raw) {
        Box::new(penalized)
    } else {
        match method {
            Method::Exact if let Some(terms) = &options.nonnegative => {
                Box::new(Bounded(terms.clone()))
            }
            Method::Exact => Box::new(LeastSquares),
            Method::Boost => Box::new(Boost { rate, steps }),
            Method::Descent => {
                let steps = if let Some(Tuned::At(steps)) = steps { Some(steps) } else { None };
                Box::new(GradientDescent { rate, steps, is_plain: plain, seed: seed.unwrap_or(0) })
            }
        }
    })
}

impl Options {
    /// The estimator for any penalty that they ask for.
    pub(crate) fn penalized(&self, is_raw: bool) -> Option<Penalized> {
        let (option, strength) = self.penalty()?;
        let l1_ratio = self.l1_ratio.unwrap_or(if option == LASSO { 1.0 } else { 0.0 });
        let [nonnegative, unpenalized] = [&self.nonnegative, &self.unpenalized].map(Option::clone);
        Some(Penalized { option, strength, l1_ratio, is_raw, nonnegative, unpenalized })
    }

    /// Refuses values that are out of range and options that contradict each other.
    pub fn validate(&self) -> Result<()> {
        self.validate_with(&[])
    }

    /// The same for a model whose formula, or later use, asks for these features too.
    pub fn validate_with(&self, features: &[Feature]) -> Result<()> {
        Spec::resolve(self, features.to_vec(), false).map(drop)
    }

    /// The same for models that are to be compared.
    pub(crate) fn validate_comparison(&self) -> Result<()> {
        self.validate()?;
        let asks_tests = self.test.is_some() || self.anova;
        let (split, nested) = ("one split ranks models by chance", "nested models by itself");
        Error::first_of([
            (self.by.is_some(), say!("{BY} does not combine with `compare`")),
            (self.window.is_some(), say!("{WINDOW} does not combine with `compare`")),
            (self.holdout.is_some(), say!("a comparison cross-validates, as {split}")),
            (asks_tests, say!("{TEST} and {ANOVA} belong to `fit`; a comparison tests {nested}")),
        ])
    }
}

impl Spec {
    pub fn new(options: &Options, formula: &Formula, design: &Design) -> Result<Arc<Self>> {
        if options.ml && design.random.is_empty() {
            return Err(Error::usage(format!("{ML} needs a random term, such as (1 | g)")));
        }
        // Where two parts of the formula are at odds, it is the formula that is at fault.
        let other = formula.absorbed.as_ref().or(formula.instrumented.as_ref().map(|of| &of.0));
        let other = other.filter(|_| !design.random.is_empty()).into_iter();
        let pointing =
            |error: Error| other.fold(error, |of, at| of.pointing(formula.text(), &at.span));
        Self::resolve(options, features::of_design(design), false).map(Arc::new).map_err(pointing)
    }

    /// For a fit that keeps only the moments of its rows, under the weights that it began with.
    pub fn running(options: &Options, weights: Option<&str>) -> Result<Arc<Self>> {
        let spec = Self::resolve(options, Vec::new(), true)?;
        if !spec.asks_only(&[Feature::Weights, Feature::Penalty])
            || options.ml
            || options.unpenalized.is_some()
            || options.weights.as_deref() != weights
        {
            let problem =
                "a running fit takes only a penalty, a level and the weights that it began with";
            return Err(Error::usage(problem).help("for other options, fit all the rows at once"));
        }
        Ok(spec.into())
    }

    fn resolve(options: &Options, mut asked: Vec<Feature>, is_running: bool) -> Result<Self> {
        options.check_values()?;
        asked.extend(features::of_options(options));
        if options.window.is_some() {
            use Feature::*;
            let (allowed, help) = (
                [Responses, Offset, Groups, Subset, Weights, Time, Classical],
                "windows are fitted by least squares, with classical errors",
            );
            for &feature in asked.iter().filter(|feature| !allowed.contains(feature)) {
                features::require(
                    Answer::Instead(help.to_owned()),
                    feature,
                    &WINDOW.to_string(),
                    options,
                )?;
            }
        }
        let (estimator, confidence) =
            (estimator(options, &asked, is_running)?, Confidence::new(options.level()));
        let (options, profile) = (options.clone(), estimator.profile());
        let spec = Self { options, profile, estimator, confidence, asked };
        spec.asked.iter().try_for_each(|&feature| spec.require(feature)).map(|()| spec)
    }

    fn asks_only(&self, features: &[Feature]) -> bool {
        self.asked.iter().all(|feature| features.contains(feature))
    }

    pub fn supports(&self, feature: Feature) -> bool {
        matches!(self.estimator.supports(feature), Answer::Yes)
    }

    pub fn require(&self, feature: Feature) -> Result<()> {
        let answer = self.estimator.supports(feature);
        features::require(answer, feature, &self.profile.name, &self.options)
    }

    /// Refuses the errors and tests that were asked for, once `option` has shrunk the estimates.
    pub fn refuse_inference(&self, option: &str) -> Result<()> {
        let refuse = |feature| features::require(Answer::Biased, feature, option, &self.options);
        features::of_inference(&self.options).try_for_each(refuse)
    }

    /// Whether several responses can be fitted from one set of moments.
    pub fn shares_moments(&self) -> bool {
        self.profile.reading == Reading::SharedMoments && !self.asked.contains(&Feature::Holdout)
    }

    /// Whether it can be fitted with no rows at hand, as each of many groups is.
    pub fn needs_only_moments(&self) -> bool {
        use Feature::*;
        self.shares_moments()
            && self.asks_only(&[Responses, Offset, Groups, Weights, Time, Classical, Test, Anova])
    }

    /// The solver, if all that is asked of it can do with rounded moments.
    pub fn rounding_solver(&self) -> Option<Solver> {
        use Feature::*;
        let solver = match self.options.penalty() {
            None => Solver::LeastSquares,
            Some((_, Tuned::At(_))) => Solver::Penalty,
            Some((_, Tuned::Cv)) => return None,
        };
        self.asks_only(&[Responses, Offset, Subset, Weights, Counts, Time, Classical, Penalty])
            .then_some(solver)
    }

    /// The share of the rows to hold out, and the seed that picks them.
    pub fn holdout(&self) -> Option<(f64, u64)> {
        self.options.holdout.map(|share| (share, self.options.seed.unwrap_or(0)))
    }

    pub fn task<'a>(&self, executor: Option<&'a Executor<'a>>) -> Task<'a> {
        let Options { lags, cv, seed, .. } = self.options;
        Task {
            executor,
            errors: Errors { kind: self.options.errors(), lags },
            folds: FoldPlan { count: cv, seed: seed.unwrap_or(0) },
            cross_validates: self.asked.contains(&Feature::Folds),
            tests_terms: self.options.anova,
            level: self.confidence.level,
        }
    }
}
