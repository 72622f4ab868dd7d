//! Whether one model contains another, and whether it is better.

use foldhash::HashSet;

use crate::design::{CONSTANT, Role};
use crate::inference::Tester;
use crate::{Coefficient, FTest, Fit, Formula, Result};

/// `None` unless `larger` can fit whatever `smaller` can. `fit` fits a formula to the same rows.
pub(super) fn test(
    smaller: &Fit,
    larger: &Fit,
    formula: &Formula,
    fit: impl Fn(&Formula) -> Result<Fit>,
) -> Result<Option<FTest>> {
    let added = smaller.df_residual.saturating_sub(larger.df_residual);
    let sides = |fit: &Fit| {
        Result::<_>::Ok((
            fit.formula.parse::<Formula>()?.apart_from_predictors(),
            fit.offset().map(str::to_owned),
        ))
    };
    let has_random = smaller.hierarchy.is_some() || larger.hierarchy.is_some();
    if added == 0 || smaller.n != larger.n || has_random || sides(smaller)? != sides(larger)? {
        return Ok(None);
    }
    let [in_smaller, in_larger] = [smaller, larger].map(|fit| {
        fit.coefficients.iter().map(|each| Coefficient::key(&each.term)).collect::<HashSet<_>>()
    });
    let has = |keys: &HashSet<Vec<&str>>, name: &str| keys.contains(&Coefficient::key(name));
    let missing = smaller.design.terms.iter().filter(|term| term.role == Role::Predictor);
    let missing = missing.filter(|term| {
        term.columns.clone().any(|column| !has(&in_larger, &smaller.design.columns[column].name))
    });
    let mut more: String =
        missing.map(|term| format!(" + {}", smaller.design.typed(term))).collect();
    more += if smaller.design.intercept && !larger.design.intercept { " + 1" } else { "" };
    // `x` lies within `poly(x, 2)` under another name. If so, adding it changes nothing but the names.
    let both =
        if more.is_empty() { larger.clone() } else { fit(&formula.extended(&more).parse()?)? };
    let (Some(covariance), Some(measured), true) =
        (&both.model.covariance, &both.measured, both.df_residual == larger.df_residual)
    else {
        return Ok(None);
    };
    let columns = both.design.predictors();
    let estimates = both.coefficients.iter().map(|coefficient| coefficient.estimate.unwrap_or(0.0));
    let estimates: Vec<f64> = std::iter::repeat_n(0.0, columns.start).chain(estimates).collect();
    let aliases = measured.basis().aliases;
    // Without an intercept, a factor's indicators still add up to one.
    let has_constant = smaller.measured.as_ref().is_some_and(|of| of.has_constant());
    let own = columns.filter(|&column| match column {
        CONSTANT => !has_constant,
        _ => !has(&in_smaller, &both.design.columns[column].name),
    });
    Ok(Tester::new(covariance, &estimates, &aliases)
        .refitting(&both)
        .without(own, None)
        .filter(|test| test.df1 == added))
}
