//! What a change of formula must show before it is offered: that it removes the failure, lowers the
//! validated error, and still does without the most influential rows.

use super::powers::{self, Power};
use super::trial::{Step, Trial, Tried};
use super::{Premise, Validation, Verdict};
use crate::base::Result;
use crate::design::Term;

use crate::source::RowId;

/// A change that mends the clearest patterns but leaves others must cut the error to this share, and
/// to `CONVINCING` for each piece that it adds.
/// Without such a bar, real data would draw three more terms in every round.
pub(super) const WORTHWHILE: f64 = 0.9;
/// A change for a pattern that is only in doubt must cut the error to this share, as the chance
/// that raised the doubt would validate it a little too.
pub(super) const CONVINCING: f64 = 0.95;
/// Each added coefficient after the second must cut the error to this share.
const TRIFLE: f64 = 0.99;
/// A power that the likelihood favours may raise the error in the response's units this many times,
/// or as many as it lowers its own.
const TOLERATED: f64 = 1.5;
/// How many of each model's most influential rows a change must survive without.
const INFLUENTIAL: usize = 3;

/// A formula that has proved itself.
pub(super) struct Reshaped {
    pub formula: String,
    pub validation: Validation,
    /// The assumptions that were in doubt, and no longer are or no longer fail.
    pub mended: Vec<Premise>,
    /// Whether the form still fails, for some lesser pattern.
    pub leaves_more: bool,
    /// If it takes a power of the response: the p-value of Box and Cox's test for that.
    pub power: Option<(Power, f64)>,
}

/// The share of the error that a change may leave, if it leaves a pattern too.
pub(super) fn earned(steps: [&Step; 2]) -> f64 {
    // What a reader must take in: each column of a curve, and each interaction.
    let pieces = |term: &Term| if term.parts.len() > 1 { 1 } else { term.columns.len() as i32 };
    let [old, new] = steps.map(|of| of.tried.fit.design.predictor_terms().map(pieces).sum::<i32>());
    WORTHWHILE.min(CONVINCING.powi(new - old))
}

fn mended(start: &Step, step: &Step) -> Vec<Premise> {
    let verdicts = |premise| [start, step].map(|of| of.diagnosis.of(premise).verdict);
    let is_mended = |&premise: &Premise| match verdicts(premise) {
        // Rows that move together do so under any formula.
        _ if start.diagnosis.of(premise).calls_for_clusters() => false,
        [Verdict::Fail, Verdict::Inconclusive] => true,
        _ => start.is_in_doubt(premise) && !step.is_in_doubt(premise),
    };
    Premise::ALL.into_iter().filter(is_mended).collect()
}

fn most_influential(start: &Step, step: &Step) -> Vec<RowId> {
    // A short table cannot spare so many.
    let spared = (start.tried.fit.df_residual as usize / 10).clamp(1, INFLUENTIAL);
    let each = [start, step].map(|of| of.diagnosis.leads.influential.iter().take(spared));
    let mut rows: Vec<_> = each.into_iter().flatten().copied().collect();
    rows.sort();
    rows.dedup();
    rows
}

/// Whether half of one step's gain on another remains without the most influential rows. Two far rows
/// can vouch for each other in the folds, and so buy a curve that only chases them.
pub(super) fn is_widely_based(trial: &Trial<'_>, steps: [&Step; 2]) -> Result<bool> {
    let fewer = trial.without(&most_influential(steps[0], steps[1]));
    let [old, new] = steps.map(|of| fewer.screen(&of.tried.fit.formula));
    let bar = steps[0].left_by(&steps[1].tried).min(1.0).sqrt();
    Ok(old?.zip(new?).is_some_and(|(old, new)| new.scaled < bar * old.scaled))
}

/// `is_favoured` says that the likelihood calls for the change, whatever it leaves.
pub(super) fn prove(
    trial: &Trial<'_>,
    [start, step]: [&Step; 2],
    is_favoured: bool,
) -> Result<Option<Reshaped>> {
    let (old, mended) = (&start.tried, mended(start, step));
    let Some(new) = &trial.validate(&step.tried)?.filter(|new| new.compares_with(old)) else {
        return Ok(None);
    };
    let leaves_more = step.misses_pattern() && !mended.contains(&Premise::FunctionalForm);
    let must_earn = (leaves_more || mended.is_empty()) && !is_favoured;
    let added = new.fit.coefficients.len().saturating_sub(old.fit.coefficients.len() + 2);
    let bar = match () {
        _ if must_earn => earned([start, step]),
        _ if let [only @ (Premise::FunctionalForm | Premise::Normality)] = mended[..]
            && start.diagnosis.of(only).verdict == Verdict::Inconclusive =>
        {
            CONVINCING
        }
        // A spline of many pieces is not worth a trifle.
        _ => TRIFLE.powi(added as i32),
    };
    let has_gain = new.has_units_of(old) && new.error < old.error * bar;
    // Where errors grow with the response, an RMSE is that of the few largest rows.
    let left = start.left_by(new);
    let is_likelier = new.power.is_some()
        && !must_earn
        && left <= if old.power.is_some() { CONVINCING } else { WORTHWHILE }
        && (!new.has_units_of(old) || new.error <= TOLERATED.max(left.recip()) * old.error);
    // Far less noise lays bare small patterns that were always there.
    let breaks_form = step.diagnosis.may_miss_pattern()
        && !start.is_in_doubt(Premise::FunctionalForm)
        && left > 0.5;
    if !has_gain && !is_likelier || breaks_form {
        return Ok(None);
    }
    let rows = most_influential(start, step);
    let fewer = trial.without(&rows);
    let [Some(before), Some(after)] = [fewer.run(&old.fit.formula)?, fewer.run(&new.fit.formula)?]
    else {
        return Ok(None);
    };
    let is_by_likelihood = !(has_gain && after.error < before.error);
    let (is_cross_validated, power) =
        (trial.folds.is_some() && !is_by_likelihood, new.power.filter(|_| old.power.is_none()));
    let figure = |of: &Tried| match power {
        _ if is_cross_validated => of.error,
        Some(_) => of.scaled,
        None => of.scaled / of.unit,
    };
    let [before, after, before_without, after_without] = [old, new, &before, &after].map(figure);
    let survives = !is_by_likelihood || is_likelier && after_without <= CONVINCING * before_without;
    Ok(survives.then(|| Reshaped {
        formula: new.fit.formula.clone(),
        validation: Validation {
            rows: old.fit.n,
            is_cross_validated,
            is_by_likelihood: power.is_some() && !is_cross_validated,
            before,
            after,
            influential: rows.len(),
            before_without,
            after_without,
        },
        mended,
        leaves_more,
        power: power.map(|power| (power, powers::p_value(left, old.fit.n))),
    }))
}
