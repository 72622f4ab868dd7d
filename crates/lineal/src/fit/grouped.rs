//! A model for each group.
//!
//! Plain least squares needs only each group's moments, which one pass gives. Anything else runs
//! unchanged on each group's own rows, which are kept in memory for that.

use std::sync::Arc;

use super::request::{fit_responses, solve_responses};
use super::{Fit, Fits, NotFitted, Overview, notes};
use crate::base::{BY, Error, ErrorKind, Note, NoteKind, Result, parallel, words};
use crate::design::{Design, Frame, Names};
use crate::formula::Formula;
use crate::moments::{GroupMoments, Scratch, check_groups, has_more_levels, measure_by_group};
use crate::pass::{Executor, Progress};
use crate::source::{Form, Levels, Loading, Request, Split};
use crate::spec::Spec;

/// One group's fits, one for each response, or why it has none.
type Outcome = Result<Vec<Fit>>;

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
    by: &str,
) -> Result<Fits> {
    let (frame, factor) = with_groups(executor, design, by)?;
    let by = &frame.factors[factor].name.clone();
    let grouper = Grouper { executor, formula, design, spec, by, frame, factor };
    let needs_only_moments = spec.needs_only_moments() && design.frame.learned.is_empty();
    if needs_only_moments { grouper.by_moments() } else { grouper.by_rows() }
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

/// Whether other groups may fare better. A bad value, or a bad request, stops them all.
pub(super) fn concerns_one_group(error: &Error) -> bool {
    let is_whole = error.place.as_ref().is_some_and(|at| at.line.is_none() && at.row.is_none());
    matches!(error.kind, ErrorKind::Model | ErrorKind::Convergence)
        || error.kind == ErrorKind::Data && is_whole && error.column.is_none()
}

impl Grouper<'_> {
    fn by_moments(&self) -> Result<Fits> {
        let groups = measure_by_group(self.executor, self.design, (&self.frame, self.factor))?;
        let names = self.in_order(&groups.sizes.0)?;
        let mut outcomes = self.each(&names, self.executor.threads(), || {
            let (groups, mut scratch) = (&groups, groups.scratch());
            move |name: &str| self.solve(groups, name, &mut scratch).transpose()
        })?;
        if names.names().zip(&outcomes).any(|(name, done)| done.is_none() && groups.has_rows(name))
        {
            with_split(self.executor, self.by, &self.design.frame, |split| {
                for (name, done) in names.names().zip(&mut outcomes) {
                    done.get_or_insert_with(|| self.fit_rows(split, name, 1));
                }
                Ok(())
            })?;
        }
        let no_rows = || Err(Error::model("none of its rows can be used"));
        let outcomes = outcomes.into_iter().map(|done| done.unwrap_or_else(no_rows));
        let notes = notes::on_rows(&Design::new(self.frame.clone()), &groups.tally).collect();
        self.gather(&names, outcomes, groups.tally.read, notes)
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

    fn by_rows(&self) -> Result<Fits> {
        with_split(self.executor, self.by, &self.design.frame, |split| {
            let (found, rows) = split.census()?;
            let (names, threads) = (self.in_order(&found)?, self.executor.threads());
            // A few large groups share the threads better one after another.
            let (outer, inner) =
                if names.len() / 4 < threads { (1, threads) } else { (threads, 1) };
            let outcomes =
                self.each(&names, outer, || |name: &str| self.fit_rows(split, name, inner))?;
            self.gather(&names, outcomes.into_iter(), rows, Vec::new())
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

    /// Runs a worker on every group, and returns the results in order.
    fn each<T: Send, W: FnMut(&str) -> T>(
        &self,
        names: &Levels,
        threads: usize,
        worker: impl Fn() -> W + Sync,
    ) -> Result<Vec<T>> {
        let (count, mut results) = (names.len(), Vec::with_capacity(names.len()));
        let share = (count / 16 / threads).clamp(1, 64);
        let worker = || {
            let mut work = worker();
            move |part: usize| {
                let codes = part * share..count.min((part + 1) * share);
                let fraction = codes.end as f64 / count.max(1) as f64;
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

    fn gather(
        &self,
        names: &Levels,
        outcomes: impl Iterator<Item = Outcome>,
        rows: u64,
        mut notes: Vec<Note>,
    ) -> Result<Fits> {
        let mut fits = Vec::with_capacity(names.len());
        let (mut failures, mut n) = (Vec::new(), 0);
        for (name, outcome) in names.names().zip(outcomes) {
            match outcome {
                Ok(more) => {
                    n += more[0].n;
                    fits.extend(more);
                }
                Err(error) if concerns_one_group(&error) => failures.push((name, error)),
                Err(error) => return Err(error),
            }
        }
        if fits.is_empty() {
            return Err(self.nothing_fitted(failures));
        }
        let firsts = fits.iter().take(self.design.responses.len());
        let mut pairs = fits.iter().zip(firsts.cycle());
        let differs =
            |(a, b): &(&Fit, &Fit)| a.outcome().zip(b.outcome()).is_some_and(|(a, b)| a != b);
        if let Some((other, _)) = pairs.find(differs) {
            let name = &other.response;
            let error =
                Error::model(format!("the groups do not share the same two values of `{name}`"));
            return Err(error.help("name the outcome to model: I(column == \"value\") ~ ..."));
        }
        let reason = |(name, error): (&str, Error)| NotFitted {
            group: name.to_owned(),
            reason: error.problem.clone(),
        };
        let not_fitted: Vec<_> = failures.into_iter().map(reason).collect();
        notes.extend(self.on_failures(&not_fitted));
        // A level that one group lacks may be in another.
        let is_shared = |note: &&Note| fits.iter().all(|fit| fit.notes.contains(note));
        let unmet = fits[0].notes.iter().filter(|note| note.kind == NoteKind::UnmetLevel);
        let unmet: Vec<Note> =
            unmet.filter(is_shared).filter(|_| not_fitted.is_empty()).cloned().collect();
        fits.iter_mut()
            .for_each(|fit| fit.summary.notes.retain(|note| note.kind != NoteKind::UnmetLevel));
        // Rows outside a subset were never to be used, and those with counts stand for more.
        let options = &self.spec.options;
        let is_subset =
            options.r#where.is_some() || options.holdout.is_some() || options.counts.is_some();
        let firsts = fits.iter().step_by(self.design.responses.len());
        let rows = if is_subset { firsts.map(|fit| fit.n + fit.n_dropped).sum() } else { rows };
        if notes.is_empty() && n < rows && !is_subset {
            let (dropped, rows) = (words::count(rows - n), words::counted(rows, "row"));
            let message = format!("Dropped {dropped} of {rows}, which no group could use.");
            notes.push(Note::new(NoteKind::RowsDropped, message));
        }
        notes.extend(unmet.into_iter().chain(notes::on_spelling(self.by, names)));
        if self.design.responses.len() > 1 {
            notes.push(super::multivariate::left_out());
        }
        let whole = Overview::new(self.formula, &fits[..self.design.responses.len()], n, rows - n);
        let overview = Overview { by: Some(self.by.to_owned()), not_fitted, notes, ..whole };
        Ok(Fits { fits, overview: Some(overview) })
    }

    fn nothing_fitted(&self, failures: Vec<(&str, Error)>) -> Error {
        let Some((name, error)) = failures.into_iter().next() else {
            return Error::data(format!("no row has a value of `{}`", self.by)).in_column(self.by);
        };
        let (by, why) = (self.by, error.problem.unspelled());
        let problem = format!("no group can be fitted; for {by} = {name}, {why}");
        error.help.iter().cloned().fold(Error::new(error.kind, problem), Error::help)
    }

    fn on_failures(&self, failures: &[NotFitted]) -> Vec<Note> {
        const SPELLED_OUT: usize = 5;
        let (first, rest) = failures.split_at(failures.len().min(SPELLED_OUT));
        let spelled = first.iter().map(|NotFitted { group, reason }| {
            format!("There is no fit for {} = {group}: {}.", self.by, reason.unspelled())
        });
        let rest = (!rest.is_empty()).then(|| {
            format!("Nor is there one for {}.", words::list(rest.iter().map(|each| &each.group)))
        });
        spelled.chain(rest).map(|message| Note::new(NoteKind::GroupNotFitted, message)).collect()
    }
}
