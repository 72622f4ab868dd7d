//! Searches for the simplest change of formula that proves itself.
//!
//! Logs come first, then a square or a spline, then an interaction, then a column that the formula
//! leaves out. A change is offered if it removes the failure, lowers the validated error, and still
//! does without the most influential rows.

use super::diagnosis::{Depth, Diagnosis};
use super::judge::LogGain;
use super::probes::Probe;
use super::trial::{INFLUENTIAL, Trial, Tried};
use super::{Premise, Validation, Verdict};
use crate::base::Result;
use crate::design::{Expr, Term};
use crate::fit::Fit;
use crate::formula::Formula;

/// How many predictors may be changed or added.
const MOST_CHANGES: usize = 3;
/// How many of the clearest patterns are followed at each step.
const FOLLOWED: usize = 4;
/// A change that mends the clearest patterns but leaves others must cut the error to this share.
/// Without such a bar, real data would draw three more terms in every round.
const WORTHWHILE: f64 = 0.9;
/// A further change that does not end the failure must cut the error to this share.
const FURTHER: f64 = 0.97;
/// Each step down the order of preference discounts a change's gain by this much.
const PREFERENCE: f64 = 0.88;

/// A formula that has proved itself.
pub(super) struct Reshaped {
    pub formula: String,
    pub validation: Validation,
    /// The assumptions that were in doubt, and no longer are.
    pub mended: Vec<Premise>,
    /// Whether the form still fails, for some lesser pattern.
    pub leaves_more: bool,
}

pub(super) struct Search<'a> {
    pub trial: &'a Trial<'a>,
    pub start: &'a Step,
    /// The columns that can take a log in every row of the data, as a formula spells them.
    pub positive: &'a [String],
    /// The same of those that the formula leaves out.
    pub unused: &'a [String],
}

/// A formula on the way, with its verdicts.
pub(super) struct Step {
    pub tried: Tried,
    pub diagnosis: Diagnosis,
}

impl Step {
    fn formula(&self) -> Result<Formula> {
        self.tried.fit.formula.parse()
    }

    fn misses_pattern(&self) -> bool {
        self.diagnosis.misses_pattern()
    }
}

/// The predictors that are one column as it stands, and in no other term.
fn plain_terms(fit: &Fit) -> Vec<String> {
    let design = &fit.design;
    let inputs = |term: &Term| design.frame.numbers[term.numbers[0]].expr.inputs();
    let plain = design.predictor_terms().filter(|term| {
        let Expr::Input(input) = design.frame.numbers[term.numbers[0]].expr else { return false };
        let uses = design.predictor_terms().filter(|other| inputs(other).contains(&input));
        term.factor.is_none() && uses.count() == 1
    });
    plain.map(|term| design.typed(term)).collect()
}

impl Search<'_> {
    /// Logs alone, if they mend something.
    pub fn logs(&self) -> Result<Option<Reshaped>> {
        Ok(self.with_logs()?.map(|step| self.prove(&step, true)).transpose()?.flatten())
    }

    pub fn run(&self) -> Result<Option<Reshaped>> {
        let (start, mut fallback) = (self.start, None);
        if let Some(gain) = start.diagnosis.calls_for_log()
            && let Some(logged) = self.with_logs()?
        {
            let curved =
                gain.is_favoured().then(|| self.follow_leads(&logged)).transpose()?.flatten();
            // No curve can even out the spread.
            let is_uneven = self.is_in_doubt(start, Premise::ConstantVariance);
            let is_first = gain.beats_curves() || gain.is_favoured() && is_uneven;
            match self.prove(curved.as_ref().unwrap_or(&logged), is_first)? {
                Some(found) if is_first || curved.is_none() && !found.leaves_more => {
                    return Ok(Some(found));
                }
                found => fallback = found,
            }
        }
        if !start.misses_pattern() {
            return Ok(fallback);
        }
        let curved =
            self.follow_leads(start)?.map(|step| self.prove(&step, false)).transpose()?.flatten();
        // Of two that both mend the form, the first is the simpler.
        let rank = |found: &Reshaped| found.leaves_more.then_some(found.validation.after.to_bits());
        let best = curved.into_iter().chain(fallback).min_by_key(rank);
        let is_needed = |column: &Reshaped| {
            best.as_ref().is_none_or(|best| {
                best.leaves_more || column.validation.after < WORTHWHILE * best.validation.after
            })
        };
        Ok(self.with_column()?.filter(is_needed).or(best))
    }

    fn is_in_doubt(&self, step: &Step, premise: Premise) -> bool {
        let verdict = step.diagnosis.of(premise).verdict;
        verdict.is_doubt() || matches!(verdict, Verdict::Handled | Verdict::Recheck)
    }

    /// The candidate that gains most on the error `under`, each with its place in the order of preference.
    fn best(&self, candidates: Vec<(String, i32)>, under: f64) -> Result<Option<Step>> {
        let mut best: Option<(Tried, f64)> = None;
        for (formula, place) in candidates {
            let Some(tried) = self.trial.run(&formula)? else { continue };
            let score = ((tried.error / under).powi(2) - 1.0) * PREFERENCE.powi(place);
            let is_better = best.as_ref().is_none_or(|best| score < best.1) && tried.error < under;
            if is_better && tried.compares_with(&self.start.tried) {
                best = Some((tried, score));
            }
        }
        let Some((tried, _)) = best else { return Ok(None) };
        let diagnosis = self.trial.diagnose(&tried.fit.formula, Depth::Assumptions)?;
        Ok(diagnosis.map(|diagnosis| Step { tried, diagnosis }))
    }

    /// The log of the response, alone or with those of a few predictors, as in a power law.
    fn with_logs(&self) -> Result<Option<Step>> {
        let formula = self.start.formula()?;
        if formula.responses.len() > 1 || self.start.diagnosis.leads.log.is_none() {
            return Ok(None);
        }
        let logged = formula.with_response(|response| format!("log({response})"));
        let mut terms = plain_terms(&self.start.tried.fit);
        terms.retain(|term| self.positive.contains(term));
        let both = terms.iter().try_fold(logged.clone(), |formula, term| {
            formula.parse::<Formula>().ok()?.replacing(term, &format!("log({term})"))
        });
        let both = both.filter(|_| (1..=MOST_CHANGES).contains(&terms.len()));
        // Curves may yet make up for a log that predicts worse at first.
        self.best(
            [logged].into_iter().chain(both).map(|of| (of, 0)).collect(),
            10.0 * self.start.tried.error,
        )
    }

    /// Takes the best change for the clearest patterns, until none is missed.
    fn follow_leads(&self, from: &Step) -> Result<Option<Step>> {
        let mut last: Option<Step> = None;
        for _ in 0..MOST_CHANGES {
            let step = last.as_ref().unwrap_or(from);
            if !step.misses_pattern() {
                break;
            }
            let (formula, plain) = (step.formula()?, plain_terms(&step.tried.fit));
            let (mut patterns, mut candidates) = (Vec::new(), Vec::new());
            for probe in &step.diagnosis.leads.probes {
                if !patterns.contains(&&probe.pattern) {
                    patterns.push(&probe.pattern);
                }
                if patterns.len() > FOLLOWED {
                    break;
                }
                for change in self.changes(probe, (&formula, &step.tried.fit), &plain) {
                    if !candidates.contains(&change) {
                        candidates.push(change);
                    }
                }
            }
            let is_first = std::ptr::eq(step, self.start);
            let earns_place = |next: &Step| {
                is_first || !next.misses_pattern() || next.tried.error <= FURTHER * step.tried.error
            };
            match self.best(candidates, step.tried.error)?.filter(earns_place) {
                Some(next) => last = Some(next),
                None => break,
            }
        }
        Ok(last)
    }

    /// The formulas that could catch a pattern, each with its place in the order of preference.
    fn changes(
        &self,
        probe: &Probe,
        (formula, fit): (&Formula, &Fit),
        plain: &[String],
    ) -> Vec<(String, i32)> {
        let lacks =
            |term: &&String| fit.coefficients.iter().all(|of| of.term.replace(' ', "") != **term);
        let adding = |terms: &[String]| {
            let more: String =
                terms.iter().filter(lacks).map(|term| format!(" + {term}")).collect();
            formula.extended(&more)
        };
        let Some(curve) = &probe.curve else { return vec![(adding(&probe.terms), 3)] };
        let (typed, mut changes) = (&curve.typed, Vec::new());
        // A term that others are built on must stay.
        let is_free = plain.contains(typed) || curve.term != *typed;
        let replacing = |new: String, place| {
            Some((formula.replacing(&curve.term, &new).filter(|_| is_free)?, place))
        };
        if plain.contains(typed) && self.positive.contains(typed) {
            changes.extend(replacing(format!("log({typed})"), 0));
        }
        match curve.columns {
            1 if lacks(&&curve.square) => {
                changes.push((adding(std::slice::from_ref(&curve.square)), 1));
                changes.extend([(3, 2), (5, 4)].into_iter().flat_map(|(columns, place)| {
                    replacing(format!("ns({typed}, {columns})"), place)
                }));
            }
            1 => changes.push((adding(&probe.terms), 2)),
            // Each piece of a spline should have a few rows.
            columns if 10 * columns as u64 > fit.n => {}
            columns => changes.extend(replacing(format!("ns({typed}, {})", 2 * columns), 2)),
        }
        changes
    }

    /// Any column lowers the error if it is related to the response, so it must remove the failure too.
    fn with_column(&self) -> Result<Option<Reshaped>> {
        let formula = self.start.formula()?;
        let candidates =
            self.unused.iter().map(|name| (formula.extended(&format!(" + {name}")), 0));
        let step = self.best(candidates.collect(), self.start.tried.error)?;
        let found = step.map(|step| self.prove(&step, false)).transpose()?.flatten();
        Ok(found.filter(|found| !found.leaves_more))
    }

    /// `is_favoured` says that the likelihood calls for the change, whatever it leaves.
    fn prove(&self, step: &Step, is_favoured: bool) -> Result<Option<Reshaped>> {
        let start = self.start;
        let verdicts = |premise| [start, step].map(|of| of.diagnosis.of(premise).verdict);
        let is_mended = |&premise: &Premise| match verdicts(premise) {
            // Rows that move together do so under any formula.
            _ if start.diagnosis.of(premise).calls_for_clusters() => false,
            [Verdict::Fail, Verdict::Inconclusive] => true,
            _ => self.is_in_doubt(start, premise) && !self.is_in_doubt(step, premise),
        };
        let mended: Vec<Premise> = Premise::ALL.into_iter().filter(is_mended).collect();
        let leaves_more = step.misses_pattern() && !mended.contains(&Premise::FunctionalForm);
        let (before, after) = (start.tried.error, step.tried.error);
        let must_earn = (leaves_more || mended.is_empty()) && !is_favoured;
        let has_gain = if must_earn { after <= WORTHWHILE * before } else { after < before };
        if !has_gain {
            return Ok(None);
        }
        let influential =
            [start, step].map(|of| of.diagnosis.leads.influential.iter().take(INFLUENTIAL));
        // A short table cannot spare so many.
        let spared = (start.tried.fit.df_residual as usize / 10).clamp(1, INFLUENTIAL);
        let mut rows: Vec<_> =
            influential.into_iter().flat_map(|of| of.take(spared)).copied().collect();
        rows.sort();
        rows.dedup();
        let formulas = [start, step].map(|of| of.tried.fit.formula.as_str());
        let fewer = self.trial.without(&rows);
        let [before_without, after_without] = formulas.map(|formula| fewer.run(formula));
        let errors =
            before_without?.zip(after_without?).map(|(before, after)| [before.error, after.error]);
        let mut survives = errors.is_some_and(|[before, after]| after < before);
        if !survives && is_favoured {
            // Where errors grow with the response, an RMSE is that of the few largest rows.
            let again = fewer.diagnose(formulas[0], Depth::Assumptions)?;
            survives = again.and_then(|again| again.leads.log).is_some_and(LogGain::is_favoured);
        }
        let errors = errors.filter(|_| survives);
        Ok(errors.map(|[before_without, after_without]| Reshaped {
            formula: step.tried.fit.formula.clone(),
            validation: Validation {
                rows: start.tried.fit.n,
                is_cross_validated: self.trial.folds.is_some(),
                before,
                after,
                influential: rows.len(),
                before_without,
                after_without,
            },
            mended,
            leaves_more,
        }))
    }
}
