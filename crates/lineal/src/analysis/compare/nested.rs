//! Whether one model contains another, and whether it is better.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::base::{Distribution, Result};
use crate::design::{CONSTANT, Role};
use crate::estimate::ModelKind;
use crate::fit::Fit;
use crate::formula::Formula;
use crate::infer::{Coefficient, FTest};
use crate::loss::{Family, FamilyLink};

/// A variance or a covariance of random effects: the grouping, and two columns in order.
type RandomParameter<'a> = [&'a str; 3];

fn random_parameters(fit: &Fit) -> BTreeSet<RandomParameter<'_>> {
    let (design, mut found) = (&fit.design, BTreeSet::new());
    for term in &design.random {
        let names: Vec<&str> =
            design.random_columns(term).map(|at| &*design.columns[at].name).collect();
        let pairs = names.iter().flat_map(|a| names.iter().map(move |b| (*a, *b)));
        let pairs = pairs.filter(|(a, b)| a == b || a < b && term.is_correlated);
        found.extend(pairs.map(|(a, b)| [&design.frame.factors[term.factor].name, a, b]));
    }
    found
}

/// How many coefficients, effects and variances a fit has.
pub(super) fn parameters(fit: &Fit) -> u64 {
    fit.n - fit.df_residual + random_parameters(fit).len() as u64
}

/// The test, and whether it is the likelihood ratio. `None` unless `larger` can fit whatever
/// `smaller` can. `fit` fits a formula to the same rows.
pub(super) fn test(
    smaller: &Fit,
    larger: &Fit,
    formula: &Formula,
    fit: impl Fn(&Formula) -> Result<Fit>,
) -> Result<Option<(FTest, bool)>> {
    let added = parameters(larger).saturating_sub(parameters(smaller));
    let sides = |fit: &Fit| {
        let formula = fit.formula.parse::<Formula>();
        formula.map(|whole| (whole.apart_from_predictors(), fit.offset().map(str::to_owned)))
    };
    let [fewer, more_random] = [smaller, larger].map(random_parameters);
    if added == 0
        || smaller.n != larger.n
        || !fewer.is_subset(&more_random)
        || sides(smaller)? != sides(larger)?
    {
        return Ok(None);
    }
    let missing = lacking(smaller, larger).map(|column| smaller.design.columns[column].term);
    let missing: BTreeSet<usize> = missing.collect();
    let missing = missing.iter().map(|&term| &smaller.design.terms[term]);
    let missing = missing.filter(|term| term.role == Role::Predictor);
    let mut more: String =
        missing.map(|term| format!(" + {}", smaller.design.typed(term))).collect();
    more += if smaller.design.intercept && !larger.design.intercept { " + 1" } else { "" };
    // `x` lies within `poly(x, 2)` under another name. If so, adding it changes nothing but the names.
    let both =
        if more.is_empty() { larger.clone() } else { fit(&formula.extended(&more).parse()?)? };
    if both.df_residual != larger.df_residual {
        return Ok(None);
    }
    let wald = || {
        // Without an intercept, a factor's indicators still add up to one.
        let has_constant = smaller.moments().is_some_and(|of| of.has_constant());
        let own = lacking(&both, smaller).filter(|&column| column != CONSTANT || !has_constant);
        let test = both.with_inference(|inference| inference?.without(own, None));
        test.filter(|test| test.df1 == added).map(|test| (test, false))
    };
    let (fit, gain) = (larger, |of: fn(&Fit) -> Option<f64>| Some(of(larger)? - of(smaller)?));
    let ratio = match fit.kind() {
        ModelKind::Linear => return Ok(wald()),
        ModelKind::Generalized(FamilyLink { family, .. }) => {
            if fit.has_robust_errors() {
                return Ok(wald());
            } else if family == Family::Negbin {
                // Each has its own theta, so their deviances are on different scales.
                let test = gain(|of| of.log_likelihood)
                    .and_then(|gain| FTest::new(2.0 * gain / added as f64, added, None));
                return Ok(test.map(|test| (test, true)));
            }
            let dispersion = fit.generalized.as_ref().and_then(|figures| figures.dispersion);
            let df = family.has_free_dispersion().then_some(fit.df_residual as f64);
            let mean = gain(|of| of.deviance)
                .zip(dispersion)
                .map(|(gain, unit)| -gain / unit / added as f64);
            mean.and_then(|mean| FTest::new(mean, added, df))
        }
        ModelKind::Mixed => {
            let variances = more_random.difference(&fewer).filter(|[_, a, b]| a == b).count();
            let test = gain(|of| of.log_likelihood)
                .and_then(|gain| FTest::new(2.0 * gain / added as f64, added, None));
            test.map(|test| if variances == 1 { at_boundary(test) } else { test })
        }
    };
    Ok(ratio.map(|test| (test, true)))
}

/// A variance cannot be negative, so half the time it takes no degree of freedom (Stram and Lee).
fn at_boundary(test: FTest) -> FTest {
    let fewer = match test.df1 - 1 {
        0 => f64::from(test.quoted() < 1e-8),
        df => Distribution::ChiSquared(df as f64).upper_tail(test.quoted()),
    };
    FTest { p_value: test.p_value.midpoint(fewer), ..test }
}

/// The design columns of one fit that have no coefficient in another.
fn lacking<'a>(fit: &'a Fit, other: &'a Fit) -> impl Iterator<Item = usize> {
    let known: HashSet<_> = other.coefficients.iter().map(Coefficient::id).collect();
    let columns = fit.design.predictors().zip(&fit.coefficients);
    columns.filter(move |(_, each)| !known.contains(&each.id())).map(|(column, _)| column)
}
