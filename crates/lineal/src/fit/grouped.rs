//! A model for each group.
//!
//! Plain least squares needs only each group's moments, which one pass gives. Anything else runs
//! unchanged on each group's own rows, which are kept in memory for that.

use std::ops::Range;
use std::sync::Arc;

use super::gather::{Gatherer, Outcome, Take};
use super::request::{fit_responses, solve_responses};
use super::{Fit, Fits, notes};
use crate::base::{BY, Error, Note, Result, parallel};
use crate::design::{Design, Frame, Names};
use crate::formula::Formula;
use crate::moments::{GroupMoments, Scratch, check_groups, has_more_levels, measure_by_group};
use crate::pass::{Executor, Progress};
use crate::source::{Form, Levels, Loading, Request, Split};
use crate::spec::Spec;

/// More fits than this are handed over in batches, if anybody takes them.
const MOST_HELD: usize = 50_000;
const FITS_PER_BATCH: usize = 10_000;

struct Grouper<'a> {
    executor: &'a Executor<'a>,
    formula: &'a Formula,
    design: &'a Design,
    spec: &'a Arc<Spec>,
    by: &'a str,
    /// The design's frame with the groups added, and their position among its factors.
    frame: Frame,
    factor: usize,
}

pub(super) fn fit(
    executor: &Executor<'_>,
    formula: &Formula,
    design: &Design,
    spec: &Arc<Spec>,
    (by, take): (&str, Take<'_>),
) -> Result<Fits> {
    let (frame, factor) = with_groups(executor, design, by)?;
    let by = &frame.factors[factor].name.clone();
    let grouper = Grouper { executor, formula, design, spec, by, frame, factor };
    let needs_only_moments = spec.needs_only_moments() && design.frame.learned.is_empty();
    if needs_only_moments { grouper.by_moments(take) } else { grouper.by_rows(take) }
}

/// The design's frame with the groups added, and their position among its factors.
pub(super) fn with_groups(
    executor: &Executor<'_>,
    design: &Design,
    by: &str,
) -> Result<(Frame, usize)> {
    let mut frame = design.frame.clone();
    frame.named_factor(by, executor.source()).map(|factor| (frame, factor))
}

/// Whether more than `most` groups have a usable row.
pub(super) fn has_more_groups(
    executor: &Executor<'_>,
    design: &Design,
    by: &str,
    most: usize,
) -> Result<bool> {
    let (frame, factor) = with_groups(executor, design, by)?;
    has_more_levels(executor, &frame, factor, most)
}

/// Divides the rows by some columns. The frame's inputs are read at the same time.
pub(super) fn with_split<T>(
    executor: &Executor<'_>,
    by: &str,
    frame: &Frame,
    work: impl FnOnce(&Split<'_>) -> Result<T>,
) -> Result<T> {
    if executor.is_remote() {
        let problem =
            format!("on a cluster, {BY} takes only plain least squares with classical errors");
        return Err(Error::usage(problem).help("filter the rows to one group at a time"));
    }
    let report = |fraction| executor.report(Progress { pass: 1, fraction });
    let source = &executor.lagged(frame, &report)?;
    let (by, requests) = (Names::new(source).find_parts(by)?, frame.requests(source)?);
    let by: Vec<_> = by.into_iter().map(|column| Request { column, form: Form::Labels }).collect();
    work(
        &source
            .in_any_order(|| Split::new(Loading { source, ..source.loading }, &by, &requests))?,
    )
}

impl Grouper<'_> {
    fn by_moments(&self, take: Take<'_>) -> Result<Fits> {
        let groups = measure_by_group(self.executor, self.design, (&self.frame, self.factor))?;
        let names = self.in_order(&groups.sizes.0)?;
        let notes = notes::on_rows(&Design::new(self.frame.clone()), &groups.tally).collect();
        self.in_batches(&names, (groups.tally.read, notes), take, |codes| {
            let mut outcomes =
                self.each((&names, codes.clone()), self.executor.threads(), || {
                    let (groups, mut scratch) = (&groups, groups.scratch());
                    move |name: &str| self.solve(groups, name, &mut scratch).transpose()
                })?;
            let own = || codes.clone().map(|code| names.name(code as u32));
            if own().zip(&outcomes).any(|(name, done)| done.is_none() && groups.has_rows(name)) {
                with_split(self.executor, self.by, &self.design.frame, |split| {
                    for (name, done) in own().zip(&mut outcomes) {
                        done.get_or_insert_with(|| self.fit_rows(split, name, 1));
                    }
                    Ok(())
                })?;
            }
            let no_rows = || Err(Error::model("none of its rows can be used"));
            Ok(outcomes.into_iter().map(|done| done.unwrap_or_else(no_rows)).collect())
        })
    }

    /// `fit` gives the outcomes of the groups of some codes. `whole` has the rows read, and any notes on them.
    fn in_batches(
        &self,
        names: &Levels,
        whole: (u64, Vec<Note>),
        take: Take<'_>,
        fit: impl Fn(Range<usize>) -> Result<Vec<Outcome>>,
    ) -> Result<Fits> {
        let (count, responses) = (names.len(), self.design.responses.len());
        let size = if take.is_some() && count * responses > MOST_HELD {
            FITS_PER_BATCH / responses
        } else {
            count
        };
        let mut gatherer = Gatherer::new((self.formula, self.by), &self.spec.options, take);
        for first in (0..count).step_by(size.max(1)) {
            let codes = first..count.min(first + size.max(1));
            gatherer.add(codes.clone().map(|code| names.name(code as u32)).zip(fit(codes)?))?;
        }
        gatherer.finish(names, whole)
    }

    fn solve(
        &self,
        groups: &GroupMoments,
        name: &str,
        scratch: &mut Scratch,
    ) -> Result<Option<Vec<Fit>>> {
        let Some(measured) = groups.measure(name, scratch)? else { return Ok(None) };
        let fits = solve_responses(None, self.formula, &measured.into(), self.spec)?;
        Ok(Some(self.named(fits, name)))
    }

    fn by_rows(&self, take: Take<'_>) -> Result<Fits> {
        with_split(self.executor, self.by, &self.design.frame, |split| {
            let (found, rows) = split.census()?;
            let (names, threads) = (self.in_order(&found)?, self.executor.threads());
            // A few large groups share the threads better one after another.
            let (outer, inner) =
                if names.len() / 4 < threads { (1, threads) } else { (threads, 1) };
            self.in_batches(&names, (rows, Vec::new()), take, |codes| {
                self.each((&names, codes), outer, || |name: &str| self.fit_rows(split, name, inner))
            })
        })
    }

    fn fit_rows(&self, split: &Split<'_>, name: &str, threads: usize) -> Outcome {
        let rows = split.group(name);
        let executor = self.executor.over(&rows).on_threads(Some(threads));
        let (fits, _) = fit_responses(&executor, self.formula, self.design.clone(), self.spec)?;
        Ok(self.named(fits, name))
    }

    fn named(&self, mut fits: Vec<Fit>, name: &str) -> Vec<Fit> {
        for fit in &mut fits {
            (fit.summary.group, fit.working.measured) = (Some(name.to_owned()), None);
        }
        fits
    }

    /// The groups, in the order of any factor's levels.
    fn in_order(&self, found: &Levels) -> Result<Arc<Levels>> {
        check_groups(self.by, found.len(), self.design.responses.len())?;
        self.frame.in_order(self.factor, found)
    }

    /// Runs a worker on the groups of some codes, and returns the results in order.
    fn each<T: Send, W: FnMut(&str) -> T>(
        &self,
        (names, all): (&Levels, Range<usize>),
        threads: usize,
        worker: impl Fn() -> W + Sync,
    ) -> Result<Vec<T>> {
        let (count, mut results) = (all.len(), Vec::with_capacity(all.len()));
        let share = (count / 16 / threads).clamp(1, 64);
        let worker = || {
            let mut work = worker();
            move |part: usize| {
                let codes = all.start + part * share..all.end.min(all.start + (part + 1) * share);
                let fraction = codes.end as f64 / names.len().max(1) as f64;
                let done: Vec<T> = codes.map(|code| work(names.name(code as u32))).collect();
                self.executor.report(Progress { pass: 2, fraction })?;
                Ok(Some(done).filter(|done| !done.is_empty()))
            }
        };
        parallel::in_order(threads.min(count.div_ceil(4)), worker, |done| {
            results.extend(done);
            Ok(())
        })?;
        Ok(results)
    }
}
