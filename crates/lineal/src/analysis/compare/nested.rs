//! Whether one model contains another, and whether it is better.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::base::Result;
use crate::design::{CONSTANT, Role};
use crate::estimate::ModelKind;
use crate::fit::Fit;
use crate::formula::Formula;
use crate::infer::{Coefficient, FTest};

/// `None` unless `larger` can fit whatever `smaller` can. `fit` fits a formula to the same rows.
pub(super) fn test(
    smaller: &Fit,
    larger: &Fit,
    formula: &Formula,
    fit: impl Fn(&Formula) -> Result<Fit>,
) -> Result<Option<FTest>> {
    let added = smaller.df_residual.saturating_sub(larger.df_residual);
    let sides = |fit: &Fit| {
        let formula = fit.formula.parse::<Formula>();
        formula.map(|whole| (whole.apart_from_predictors(), fit.offset().map(str::to_owned)))
    };
    // Wald's test of the added columns says nothing of any difference in the random terms.
    let is_testable = [smaller, larger].iter().all(|fit| match fit.kind() {
        ModelKind::Linear | ModelKind::Generalized(_) => true,
        ModelKind::Mixed => false,
    });
    if added == 0 || smaller.n != larger.n || !is_testable || sides(smaller)? != sides(larger)? {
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
    // Without an intercept, a factor's indicators still add up to one.
    let has_constant = smaller.moments().is_some_and(|of| of.has_constant());
    let own = lacking(&both, smaller).filter(|&column| column != CONSTANT || !has_constant);
    let test = both.with_inference(|inference| inference?.without(own, None));
    Ok(test.filter(|test| test.df1 == added && both.df_residual == larger.df_residual))
}

/// The design columns of one fit that have no coefficient in another.
fn lacking<'a>(fit: &'a Fit, other: &'a Fit) -> impl Iterator<Item = usize> {
    let known: HashSet<_> = other.coefficients.iter().map(Coefficient::id).collect();
    let columns = fit.design.predictors().zip(&fit.coefficients);
    columns.filter(move |(_, each)| !known.contains(&each.id())).map(|(column, _)| column)
}
