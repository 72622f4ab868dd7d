//! Searches for the simplest change of formula that proves itself.
//!
//! A power of the response comes first, then a curve, then an interaction, then a column that the
//! formula leaves out.

use super::Premise;
use super::changes::{Change, Changes, plain_terms, turns_in_tail};
use super::diagnosis::Depth;
use super::judge::CLASSIC;
use super::powers::{self, Power};
use super::probes::{Probe, log_of};
use super::proof::{CONVINCING, Reshaped, WORTHWHILE, earned, is_widely_based, prove};
use super::result::EVIDENCE;
use super::trial::{Step, Trial, Tried};
use crate::base::{Result, parallel};
use crate::formula::Formula;
use crate::source::Form;

/// How many predictors may be changed or added.
const MOST_CHANGES: usize = 3;
/// How many may take a log together with the response.
const MOST_LOGGED: usize = 6;
/// A model of up to this many terms is small.
const SMALL: usize = 6;
/// How many of the clearest patterns are followed at each step.
const FOLLOWED: usize = 4;
/// How many of the likeliest changes go through the folds.
const VALIDATED: usize = 4;
/// A further change that does not end the failure must cut the error to this share.
const FURTHER: f64 = 0.97;

/// Each step down the order of preference discounts a change's gain by this much.
const PREFERENCE: f64 = 0.88;

pub(super) struct Search<'a> {
    pub trial: &'a Trial<'a>,
    pub start: &'a Step,
    /// The terms that can take a log in every row of the data, as a formula spells them.
    pub positive: &'a [String],
    /// The same of those that the formula leaves out, and how each is read.
    pub unused: &'a [(String, Form)],
}

impl Search<'_> {
    /// A new scale under which `explains` finds something: for the response, or else logs of
    /// predictors. That finding comes with it, unless a still better formula does.
    pub fn scales<T>(
        &self,
        explains: impl Fn(&str) -> Result<Option<T>>,
    ) -> Result<Option<(Reshaped, Option<T>)>> {
        let (start, powers) = (self.start, self.with_powers()?);
        // A reciprocal or a curve can draw in any row, so the plainest power must do it alone.
        let plainest = start.diagnosis.leads.powers.first().copied();
        let mut plain = Vec::from_iter(powers.iter().flatten().filter(|of| of.power == plainest));
        plain.sort_by(|a, b| a.scaled.total_cmp(&b.scaled));
        for tried in plain.into_iter().filter(|of| start.left_by(of) <= WORTHWHILE) {
            if let Some(found) = self.proven(self.step(Some(tried.clone()))?.as_ref(), true)?
                && let finding @ Some(_) = explains(&found.formula)?
            {
                // A larger model has so many curves to try that they are left for the next round.
                let is_small = start.tried.fit.design.predictor_terms().count() <= SMALL;
                let best = if is_small { self.best_power(powers)?.0 } else { None };
                let best = best.filter(|best| best.formula != found.formula);
                return Ok(Some(best.map_or((found, finding), |best| (best, None))));
            }
        }
        let mut last: Option<Tried> = None;
        for _ in 0..MOST_CHANGES {
            let (from, bar) = last.as_ref().map_or((&start.tried, 1.0), |of| (of, CONVINCING));
            let (formula, terms): (Formula, _) = (from.fit.formula.parse()?, self.loggable(from));
            let logged = |term: &String| Some((formula.replacing(term, &log_of(term))?, 0));
            let candidates = Vec::from_iter(terms.iter().filter_map(logged));
            let Some(next) = self.best(&candidates, from, bar)? else { break };
            last = Some(next);
        }
        match self.proven(self.step(last)?.as_ref(), false)? {
            Some(found)
                if !found.leaves_more
                    && let finding @ Some(_) = explains(&found.formula)? =>
            {
                Ok(Some((found, finding)))
            }
            _ => Ok(None),
        }
    }

    pub fn run(&self) -> Result<Option<Reshaped>> {
        let (start, is_called_for) = (self.start, self.start.diagnosis.calls_for_power());
        let is_evident =
            |left: f64| left <= WORTHWHILE && powers::p_value(left, start.tried.fit.n) < CLASSIC;
        let is_wanted = is_called_for || start.diagnosis.leads.suspects_power;
        let mut powers = if is_wanted { self.with_powers()? } else { Vec::new() };
        for rivals in &mut powers {
            rivals.retain(|tried| is_called_for || is_evident(start.left_by(tried)));
        }
        let (fallback, is_settled) = self.best_power(powers)?;
        if is_settled || !start.diagnosis.may_miss_pattern() || start.diagnosis.leads.is_cut_off {
            return Ok(fallback);
        }
        let curved = self.proven(self.follow_leads(start)?.as_ref(), false)?;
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

    /// The first power that settles the matter, or else the first that proves itself; and which.
    fn best_power(&self, powers: Vec<Vec<Tried>>) -> Result<(Option<Reshaped>, bool)> {
        let mut first = None;
        for rivals in powers {
            match self.best_of(rivals)? {
                Some((found, true)) => return Ok((Some(found), true)),
                found => first = first.or(found.map(|of| of.0)),
            }
        }
        Ok((first, false))
    }

    /// The best of some formulas with one power of the response, and whether it settles the matter.
    fn best_of(&self, rivals: Vec<Tried>) -> Result<Option<(Reshaped, bool)>> {
        let (start, Some(first)) = (self.start, rivals.first()) else { return Ok(None) };
        // No curve can even out the spread, but random slopes can.
        let is_uneven =
            start.is_in_doubt(Premise::ConstantVariance) && start.tried.fit.hierarchy.is_none();
        let missed = start.diagnosis.of(Premise::FunctionalForm).effect.unwrap_or(0.0);
        let by_curves = if is_uneven { 1.0 } else { missed.hypot(1.0) };
        let is_favoured = start.left_by(first) * by_curves <= WORTHWHILE;
        let (is_log, mut steps, mut lesser) = (first.power == Some(Power::Log), Vec::new(), None);
        for tried in rivals {
            steps.extend(self.step(Some(tried))?);
        }
        steps.sort_by_key(Step::misses_pattern);
        for step in steps {
            match self.complete(&step, is_favoured)? {
                Some((found, is_alone))
                    if !found.leaves_more && (is_favoured || is_log && is_alone) =>
                {
                    return Ok(Some((found, true)));
                }
                found => lesser = lesser.or(found),
            }
        }
        Ok(lesser.map(|(found, _)| (found, is_favoured)))
    }

    /// Proves a power with any curves that it still needs, and says whether it went without.
    fn complete(&self, step: &Step, is_favoured: bool) -> Result<Option<(Reshaped, bool)>> {
        // A reciprocal that needs curves as well is beyond reading.
        if step.tried.power == Some(Power::Reciprocal) && step.misses_pattern() {
            return Ok(None);
        }
        // The curves must earn their place, as they would have to in the next round.
        if self.start.left_by(&step.tried) <= WORTHWHILE
            && let Some(curved) = self.follow_leads(step)?
            && (!curved.misses_pattern()
                || curved.tried.score() <= earned([step, &curved]) * step.tried.score())
            && let Some(found) = self.proven(Some(&curved), is_favoured)?
        {
            return Ok(Some((found, false)));
        }
        Ok(self.proven(Some(step), is_favoured)?.map(|found| (found, true)))
    }

    fn proven(&self, step: Option<&Step>, is_favoured: bool) -> Result<Option<Reshaped>> {
        step.map_or(Ok(None), |step| prove(self.trial, [self.start, step], is_favoured))
    }

    /// The plain predictors that can take a log, if they are few.
    fn loggable(&self, tried: &Tried) -> Vec<String> {
        let mut terms = plain_terms(&tried.fit);
        terms.retain(|term| self.positive.contains(term));
        if terms.len() <= MOST_LOGGED { terms } else { Vec::new() }
    }

    /// A formula's fit without folds, if its likelihood is better than `under`.
    fn screened(&self, formula: &str, under: f64) -> Result<Option<Tried>> {
        let tried = self.trial.screen(formula)?;
        Ok(tried.filter(|of| of.scaled < under && of.compares_with(&self.start.tried)))
    }

    /// The best of the candidates that cut a model's error to the share `bar`.
    fn best(&self, candidates: &[Change], from: &Tried, bar: f64) -> Result<Option<Tried>> {
        let threads = self.trial.executor.threads();
        let turns = |of: &Tried| {
            of.fit.formula.contains('^')
                && of
                    .fit
                    .measured(self.trial.executor)
                    .is_ok_and(|own| turns_in_tail(&of.fit, &own))
        };
        let screen = |(formula, _): &Change| self.screened(formula, f64::MAX);
        let mut all = Vec::new();
        for (tried, (_, place)) in
            parallel::map(threads, candidates, screen).into_iter().zip(candidates)
        {
            let place = |tried: &Tried| place + if turns(tried) && !turns(from) { 4 } else { 0 };
            all.extend(tried?.map(|tried| {
                let weight = PREFERENCE.powi(place(&tried));
                (tried, weight)
            }));
        }
        let loss = |share: f64, weight: f64| ((share / bar).powi(2) - 1.0) * weight;
        // A power is judged by its likelihood, and anything else by the folds.
        if from.power.is_none() {
            let screened =
                |(tried, weight): &(Tried, f64)| loss(tried.scaled / from.scaled, *weight);
            all.sort_by(|a, b| screened(a).total_cmp(&screened(b)));
            all.truncate(VALIDATED);
            let validated = parallel::map(threads, &all, |of| self.trial.validate(&of.0));
            for (tried, (_, weight)) in validated.into_iter().zip(std::mem::take(&mut all)) {
                let tried = tried?.filter(|of| of.compares_with(&self.start.tried));
                all.extend(tried.map(|tried| (tried, weight)));
            }
        }

        let losses =
            all.into_iter().map(|(of, weight)| (loss(of.score() / from.score(), weight), of));
        let best = losses.filter(|of| of.0 < 0.0).min_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best.map(|of| of.1))
    }

    fn step(&self, tried: Option<Tried>) -> Result<Option<Step>> {
        let Some(tried) = tried else { return Ok(None) };
        let diagnosis = self.trial.diagnose(&tried.fit.formula, Depth::Assumptions)?;
        Ok(diagnosis.map(|diagnosis| Step { tried, diagnosis }))
    }

    /// For each power that gains, its formulas. A log is the easiest to read, so another power goes
    /// before it only if that is clearly likelier.
    fn with_powers(&self) -> Result<Vec<Vec<Tried>>> {
        let (formula, start) = (self.start.formula()?, &self.start.tried);
        let open = &self.start.diagnosis.leads.powers;
        if formula.responses.len() > 1 {
            return Ok(Vec::new());
        }

        let alone = |power: Power| match open.contains(&power) {
            true => self.screened(&power.applied(&formula), start.scaled).map(Vec::from_iter),
            false => Ok(Vec::new()),
        };
        let least = |of: &[Tried]| of.iter().map(|of| of.scaled).fold(start.scaled, f64::min);
        let (mut logs, roots) = (alone(Power::Log)?, alone(Power::Root)?);
        // The likelihood has one peak over the powers.
        let goes_on = least(&logs) < least(&roots);
        let reciprocals = if goes_on { alone(Power::Reciprocal)? } else { Vec::new() };
        if open.contains(&Power::Log) {
            self.add_power_law(&mut logs)?;
        }
        let is_likelier = |other: &[Tried]| {
            let left = least(other) / least(&logs);
            left <= CONVINCING && powers::p_value(left, start.fit.n) < EVIDENCE
        };
        Ok(match () {
            _ if is_likelier(&reciprocals) => vec![reciprocals, logs],
            _ if is_likelier(&roots) => vec![roots, logs],
            _ => vec![logs, roots],
        })
    }

    /// Beside the log of the response alone, puts that with the logs of a few predictors.
    fn add_power_law(&self, logs: &mut Vec<Tried>) -> Result<()> {
        let (terms, under) = (self.loggable(&self.start.tried), self.start.tried.scaled);
        let replace =
            |formula: Formula, term: &String| formula.replacing(term, &log_of(term))?.parse().ok();
        let right = terms.iter().try_fold(self.start.formula()?, replace);
        if let Some(right) = right.filter(|_| !terms.is_empty()) {
            // The response's log must add something to those of the predictors.
            let alone =
                self.trial.screen(&right.extended(""))?.map_or(under, |of| of.scaled * FURTHER);
            let both = self.screened(&Power::Log.applied(&right), under.min(alone))?;
            let earned = FURTHER.powi(terms.len() as i32);
            let is_first =
                both.iter().zip(&*logs).all(|(both, one)| both.scaled < earned * one.scaled);
            let place = if is_first { 0 } else { logs.len() };
            logs.splice(place..place, both);
        }
        Ok(())
    }

    /// Takes the best change for the clearest patterns, until none is missed.
    fn follow_leads(&self, from: &Step) -> Result<Option<Step>> {
        let (mut path, mut kept) = (Vec::<Step>::new(), 0);
        while path.len() < MOST_CHANGES
            && let step = path.last().unwrap_or(from)
            && step.diagnosis.may_miss_pattern()
            && let bar = if step.misses_pattern() { 1.0 } else { CONVINCING }
            && let Some(next) =
                self.step(self.best(&self.candidates(step)?, &step.tried, bar)?)?
        {
            // A change that gains little may open the way for one that gains more, as a square does.
            let to_beat = path[..kept].last().unwrap_or(from);
            let gains = !next.misses_pattern()
                || next.tried.score()
                    <= FURTHER.powi((path.len() + 1 - kept) as i32) * to_beat.tried.score();
            if std::ptr::eq(step, self.start)
                || gains && is_widely_based(self.trial, [to_beat, &next])?
            {
                kept = path.len() + 1;
            }
            path.push(next);
        }
        let mut last = path.into_iter().take(kept).next_back();
        // A term that is added may vary by group too.
        while let Some(sloped) = last.as_ref().and_then(|of| of.diagnosis.with_random_slope())
            && let Some(next) =
                self.step(self.best(&[(sloped.to_owned(), 0)], &from.tried, 1.0)?)?
        {
            last = Some(next);
        }
        Ok(last)
    }

    /// The changes that could catch a step's clearest patterns.
    fn candidates(&self, step: &Step) -> Result<Vec<Change>> {
        let changes = Changes {
            fit: &step.tried.fit,
            formula: &step.formula()?,
            positive: self.positive,
            // With no folds to check it, a model with groups would gain one power after another.
            takes_cubes: self.trial.folds.is_some() || self.start.diagnosis.is_far_off(),
        };
        let (mut patterns, mut candidates) = (Vec::new(), Vec::new());
        let leads = step.diagnosis.leads.probes.iter();
        let is_cut_off = self.start.diagnosis.leads.is_cut_off;
        let is_safe = |of: &&Probe| if of.curve.is_some() { !is_cut_off } else { !of.is_entangled };
        for probe in leads.filter(is_safe) {
            if !patterns.contains(&&probe.pattern) && patterns.len() < FOLLOWED {
                patterns.push(&probe.pattern);
                candidates.extend(changes.catching(probe));
            }
        }
        // A log that needs more than a square to fit what was a straight line has only bent it.
        let was_bent = self.start.is_in_doubt(Premise::FunctionalForm);
        candidates.retain(|(_, place)| was_bent || *place <= 1);
        Ok(candidates)
    }

    /// Any column lowers the error if it is related to the response, so it must remove the failure too.
    fn with_column(&self, only_groups: bool) -> Result<Option<Reshaped>> {
        let formula = self.start.formula()?;
        let unused = self.unused.iter().filter(|(_, form)| !only_groups || *form == Form::Labels);
        let candidates = unused.map(|(name, _)| (formula.extended(&format!(" + {name}")), 0));
        let step = self.step(self.best(&Vec::from_iter(candidates), &self.start.tried, 1.0)?)?;
        Ok(self.proven(step.as_ref(), false)?.filter(|found| !found.leaves_more))
    }
}
