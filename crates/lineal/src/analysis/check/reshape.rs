//! Searches for the simplest change of formula that proves itself.
//!
//! Logs come first, then a square or a spline, then an interaction, then a column that the formula
//! leaves out. A change is offered if it removes the failure, lowers the validated error, and still
//! does without the most influential rows.

use super::diagnosis::{Depth, Diagnosis};

use super::judge::CLASSIC;
use super::probes::{Probe, log_of};
use super::trial::{INFLUENTIAL, Trial, Tried};
use super::{Premise, Validation, Verdict};
use crate::base::{Distribution, Result, parallel};
use crate::design::{Expr, Term};
use crate::fit::Fit;
use crate::formula::Formula;
use crate::source::Form;

/// How many predictors may be changed or added.
const MOST_CHANGES: usize = 3;
/// How many may take a log together with the response.
const MOST_LOGGED: usize = 6;
/// How many of the clearest patterns are followed at each step.
const FOLLOWED: usize = 4;
/// A change that mends the clearest patterns but leaves others must cut the error to this share, and
/// to `CONVINCING` for each coefficient that it adds.
/// Without such a bar, real data would draw three more terms in every round.
const WORTHWHILE: f64 = 0.9;
/// A further change that does not end the failure must cut the error to this share.
const FURTHER: f64 = 0.97;
/// A change for a pattern that is only in doubt must cut the error to this share, as the chance
/// that raised the doubt would validate it a little too.
const CONVINCING: f64 = 0.95;
/// A log that the likelihood favours may raise the error in the response's units this many times,
/// or as many as it lowers its own.
const TOLERATED: f64 = 1.5;
/// Each added coefficient after the second must cut the error to this share.
const TRIFLE: f64 = 0.99;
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
    /// If it takes the response's log: the p-value of Box and Cox's test for that.
    pub log_p_value: Option<f64>,
}

pub(super) struct Search<'a> {
    pub trial: &'a Trial<'a>,
    pub start: &'a Step,
    /// The terms that can take a log in every row of the data, as a formula spells them.
    pub positive: &'a [String],
    /// The same of those that the formula leaves out, and how each is read.
    pub unused: &'a [(String, Form)],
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
        let expr = &design.frame.numbers[term.numbers[0]].expr;
        let is_simple = matches!(expr, Expr::Input(_))
            || term.parts.len() == 1
                && term.name.starts_with("I(")
                && !matches!(expr, Expr::Power(..));
        let own = expr.inputs();
        let uses = design
            .predictor_terms()
            .filter(|other| inputs(other).iter().any(|at| own.contains(at)));
        is_simple && term.factor.is_none() && uses.count() == 1
    });
    plain.map(|term| design.typed(term)).collect()
}

/// The likelihood ratio test of a response as it stands, given the share of the error that its log
/// leaves. The best power would do better still, so this errs on the safe side.
fn log_p_value(gain: f64, rows: u64) -> f64 {
    Distribution::ChiSquared(1.0).upper_tail(-2.0 * rows as f64 * gain.min(1.0).ln())
}

impl Search<'_> {
    /// Logs alone, if they mend something: of the response, or else of one predictor.
    pub fn logs(&self) -> Result<Option<Reshaped>> {
        let mut logs = self.with_logs()?;
        logs.sort_by(|a, b| a.scaled.total_cmp(&b.scaled));
        for tried in logs.into_iter().filter(|of| self.gain(of) <= WORTHWHILE) {
            if let Some(step) = self.step(Some(tried))?
                && let Some(found) = self.prove(&step, true)?
            {
                return Ok(Some(found));
            }
        }
        let formula = self.start.formula()?;
        let logged = |term: &String| Some((formula.replacing(term, &log_of(term))?, 0));
        let candidates = Vec::from_iter(self.positive_terms().iter().filter_map(logged));
        self.mending(&candidates)
    }

    /// The best of some changes, if it ends the failure.
    fn mending(&self, candidates: &[(String, i32)]) -> Result<Option<Reshaped>> {
        let step = self.best(candidates, self.start.tried.score())?;
        let found = step.map(|step| self.prove(&step, false)).transpose()?.flatten();
        Ok(found.filter(|found| !found.leaves_more))
    }

    /// The share of the error that a model leaves, by its likelihood.
    fn gain(&self, tried: &Tried) -> f64 {
        tried.scaled / self.start.tried.scaled
    }

    fn positive_terms(&self) -> Vec<String> {
        let mut terms = plain_terms(&self.start.tried.fit);
        terms.retain(|term| self.positive.contains(term));
        terms
    }

    pub fn run(&self) -> Result<Option<Reshaped>> {
        let (start, mut fallback) = (self.start, None);
        let (is_called_for, leads) = (start.diagnosis.calls_for_log(), &start.diagnosis.leads);
        let mut logs = Vec::new();
        if is_called_for || leads.suspects_log {
            logs = self.with_logs()?;
        }
        let is_evident =
            |gain: f64| gain <= WORTHWHILE && log_p_value(gain, start.tried.fit.n) < CLASSIC;
        logs.retain(|tried| is_called_for || is_evident(self.gain(tried)));
        if let Some(gain) = logs.first().map(|best| self.gain(best)) {
            // No curve can even out the spread.
            let is_uneven = self.is_in_doubt(start, Premise::ConstantVariance);
            let missed = start.diagnosis.of(Premise::FunctionalForm).effect.unwrap_or(0.0);
            let is_first = gain * if is_uneven { 1.0 } else { missed.hypot(1.0) } <= WORTHWHILE;
            let (mut steps, mut proven) = (Vec::new(), Vec::new());
            for tried in logs {
                steps.extend(self.step(Some(tried))?);
            }
            steps.sort_by_key(Step::misses_pattern);
            for logged in steps {
                let curved = (gain <= WORTHWHILE).then(|| self.follow_leads(&logged));
                let curved = curved.transpose()?.flatten();
                match self.prove(curved.as_ref().unwrap_or(&logged), is_first)? {
                    Some(found) if !found.leaves_more && (is_first || curved.is_none()) => {
                        return Ok(Some(found));
                    }
                    found => proven.extend(found),
                }
            }
            fallback = proven.into_iter().next();
            if is_first && fallback.is_some() {
                return Ok(fallback);
            }
        }
        if !start.diagnosis.may_miss_pattern() || start.diagnosis.leads.is_cut_off {
            return Ok(fallback);
        }
        let curved =
            self.follow_leads(start)?.map(|step| self.prove(&step, false)).transpose()?.flatten();
        // Of two that both mend the form, the first is the simpler.
        let rank = |found: &Reshaped| found.leaves_more.then_some(found.validation.after.to_bits());
        let best = curved.into_iter().chain(fallback).min_by_key(rank);
        // Another number may be a second outcome, and would change what the coefficients mean. So
        // only hidden groups can displace a curve that works.
        let mends = best.as_ref().filter(|best| !best.leaves_more);
        let column = self.with_column(mends.is_some())?.filter(|column| {
            mends.is_none_or(|best| column.validation.after < WORTHWHILE * best.validation.after)
        });
        Ok(column.or(best))
    }

    fn is_in_doubt(&self, step: &Step, premise: Premise) -> bool {
        let verdict = step.diagnosis.of(premise).verdict;
        verdict.is_doubt() || matches!(verdict, Verdict::Handled | Verdict::Recheck)
    }

    /// The candidates that gain on the score `under`, from the best. Each comes with its place in
    /// the order of preference.
    fn ranked(&self, candidates: &[(String, i32)], under: f64) -> Result<Vec<Tried>> {
        let run = |(formula, _): &(String, i32)| self.trial.run(formula);
        let all = parallel::map(self.trial.executor.threads(), candidates, run);
        let all = all.into_iter().collect::<Result<Vec<_>>>()?;
        let scored = all.into_iter().zip(candidates).filter_map(|(tried, (_, place))| {
            let tried =
                tried.filter(|of| of.score() < under && of.compares_with(&self.start.tried))?;
            Some((((tried.score() / under).powi(2) - 1.0) * PREFERENCE.powi(*place), tried))
        });
        let mut scored = Vec::from_iter(scored);
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(scored.into_iter().map(|(_, tried)| tried).collect())
    }

    fn best(&self, candidates: &[(String, i32)], under: f64) -> Result<Option<Step>> {
        self.step(self.ranked(candidates, under)?.into_iter().next())
    }

    fn step(&self, tried: Option<Tried>) -> Result<Option<Step>> {
        let Some(tried) = tried else { return Ok(None) };
        let diagnosis = self.trial.diagnose(&tried.fit.formula, Depth::Assumptions)?;
        Ok(diagnosis.map(|diagnosis| Step { tried, diagnosis }))
    }

    /// The log of the response, alone or with those of a few predictors, as in a power law.
    fn with_logs(&self) -> Result<Vec<Tried>> {
        let formula = self.start.formula()?;
        if formula.responses.len() > 1 || !self.start.diagnosis.leads.takes_log {
            return Ok(Vec::new());
        }
        let (terms, under) = (self.positive_terms(), self.start.tried.scaled);
        let with_log = |formula: &Formula| formula.with_response(|of| format!("log({of})"));
        let mut logs = self.ranked(&[(with_log(&formula), 0)], under)?;
        let replace =
            |formula: Formula, term: &String| formula.replacing(term, &log_of(term))?.parse().ok();
        let right = terms.iter().try_fold(self.start.formula()?, replace);
        if let Some(right) = right.filter(|_| (1..=MOST_LOGGED).contains(&terms.len())) {
            // The response's log must add something to those of the predictors.
            let alone =
                self.trial.run(&right.extended(""))?.map_or(under, |of| of.scaled * FURTHER);
            let both = self.ranked(&[(with_log(&right), 0)], under.min(alone))?;
            let earned = FURTHER.powi(terms.len() as i32);
            let is_first =
                both.iter().zip(&logs).all(|(both, one)| both.scaled < earned * one.scaled);
            let place = if is_first { 0 } else { logs.len() };
            logs.splice(place..place, both);
        }
        Ok(logs)
    }

    /// Takes the best change for the clearest patterns, until none is missed.
    fn follow_leads(&self, from: &Step) -> Result<Option<Step>> {
        let mut last: Option<Step> = None;
        for _ in 0..MOST_CHANGES {
            let step = last.as_ref().unwrap_or(from);
            let is_first = std::ptr::eq(step, self.start);
            if !(step.misses_pattern() || is_first && step.diagnosis.may_miss_pattern()) {
                break;
            }
            let (formula, plain) = (step.formula()?, plain_terms(&step.tried.fit));
            let (mut patterns, mut candidates) = (Vec::new(), Vec::new());
            let leads = step.diagnosis.leads.probes.iter();
            for probe in leads.filter(|probe| probe.curve.is_some() || !probe.is_entangled) {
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
            // A log that needs more than a square to fit what was a straight line has only bent it.
            let was_bent = self.is_in_doubt(self.start, Premise::FunctionalForm);
            candidates.retain(|(_, place)| was_bent || *place <= 1);
            let earns_place = |next: &Step| {
                is_first
                    || !next.misses_pattern()
                    || next.tried.score() <= FURTHER * step.tried.score()
            };
            let bar = if step.misses_pattern() { 1.0 } else { CONVINCING };
            match self.best(&candidates, bar * step.tried.score())?.filter(earns_place) {
                Some(next) => last = Some(next),
                None => break,
            }
        }
        // A term that is added may vary by group too.
        while let Some(sloped) = last.as_ref().and_then(|of| of.diagnosis.with_random_slope())
            && let Some(next) = self.best(&[(sloped.to_owned(), 0)], from.tried.score())?
        {
            last = Some(next);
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
            changes.extend(replacing(log_of(typed), 0));
        }
        if plain.contains(typed) && curve.is_amount {
            changes.extend(replacing(format!("log1p({typed})"), 1));
        }
        match curve.columns {
            1 if lacks(&&curve.square) => {
                changes.push((adding(std::slice::from_ref(&curve.square)), 1));
                changes.extend([(3, 2), (5, 4)].into_iter().flat_map(|(columns, place)| {
                    replacing(format!("ns({typed}, {columns})"), place)
                }));
            }
            // With no folds to check it, a model with groups would gain one power after another.
            1 if self.trial.folds.is_none() && !self.start.diagnosis.is_far_off() => {}
            1 => changes.push((adding(&probe.terms), 2)),
            // Each piece of a spline should have a few rows.
            columns if 10 * columns as u64 > fit.n => {}
            columns => changes.extend(replacing(format!("ns({typed}, {})", 2 * columns), 2)),
        }
        changes
    }

    /// Any column lowers the error if it is related to the response, so it must remove the failure too.
    fn with_column(&self, only_groups: bool) -> Result<Option<Reshaped>> {
        let formula = self.start.formula()?;
        let unused = self.unused.iter().filter(|(_, form)| !only_groups || *form == Form::Labels);
        let candidates = unused.map(|(name, _)| (formula.extended(&format!(" + {name}")), 0));
        self.mending(&Vec::from_iter(candidates))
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
        let added =
            step.tried.fit.coefficients.len().saturating_sub(start.tried.fit.coefficients.len());
        let earned = WORTHWHILE.min(CONVINCING.powi(added as i32));
        // A spline of many pieces is not worth a trifle.
        let least = TRIFLE.powi(added.saturating_sub(2) as i32);
        let has_gain = after < before * if must_earn { earned } else { least };
        // Where errors grow with the response, an RMSE is that of the few largest rows.
        let bar = if start.tried.is_logged { CONVINCING } else { WORTHWHILE };
        let is_likelier = step.tried.is_logged
            && !must_earn
            && self.gain(&step.tried) <= bar
            && after <= TOLERATED.max(self.gain(&step.tried).recip()) * before;
        let breaks_form =
            step.diagnosis.may_miss_pattern() && !self.is_in_doubt(start, Premise::FunctionalForm);
        if !has_gain && !is_likelier || breaks_form {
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
        let [Some(before), Some(after)] = [fewer.run(formulas[0])?, fewer.run(formulas[1])?] else {
            return Ok(None);
        };
        let is_by_likelihood = !(has_gain && after.error < before.error);
        let figures = [&start.tried, &step.tried, &before, &after];
        let [before, after, before_without, after_without] =
            figures.map(|of| if is_by_likelihood { of.scaled } else { of.error });
        let survives =
            !is_by_likelihood || is_likelier && after_without <= CONVINCING * before_without;
        Ok(survives.then(|| Reshaped {
            formula: step.tried.fit.formula.clone(),
            validation: Validation {
                rows: start.tried.fit.n,
                is_cross_validated: self.trial.folds.is_some() && !is_by_likelihood,
                is_by_likelihood: is_by_likelihood
                    || step.tried.is_logged && self.trial.folds.is_none(),
                before,
                after,
                influential: rows.len(),
                before_without,
                after_without,
            },
            mended,
            leaves_more,
            log_p_value: (step.tried.is_logged && !start.tried.is_logged)
                .then(|| log_p_value(self.gain(&step.tried), start.tried.fit.n)),
        }))
    }
}
