//! Predictions for new rows: one for each row, in order, and NaN where there can be none.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::Fit;
use super::scorer::Scorer;
use super::terms::Terms;
use crate::base::{BLOCK_ROWS, Note, NoteKind, Result, Span, note, parallel, words};
use crate::design::{Block, Evaluator, Frame, Label, Supply, Tally, Unseen};
use crate::source::{Batch, Mapper, Request, RowMap, Source, map_rows, until_settled};

/// What to predict.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(about = None, long_about = None))]
pub struct PredictOptions {
    /// Add the columns `lower` and `upper`
    #[cfg_attr(feature = "clap", arg(long, value_name = "KIND"))]
    pub interval: Option<Interval>,

    /// The coverage of the interval; the model's own by default
    #[cfg_attr(feature = "clap", arg(long, value_name = "P"))]
    pub level: Option<f64>,

    /// The units of the predictions
    #[cfg_attr(feature = "clap", arg(long, value_enum, default_value_t))]
    pub scale: Scale,

    /// Add each term's contribution, on the model's scale
    #[cfg_attr(feature = "clap", arg(long))]
    pub terms: bool,
}

/// The kinds of interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Interval {
    /// Where the prediction itself lies: the average of many such rows, or after log(y) their median
    Mean,
    /// Where one new row will fall
    Prediction,
}

/// The units of a prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Scale {
    /// The response column's own, undoing a transform; after log(y) that gives a median
    #[default]
    Response,
    /// The same, but a mean, by Duan's smearing
    Mean,
    /// The linear predictor's
    Model,
}

/// Predictions held in memory. A row that cannot be predicted has NaN, and a note says why.
#[derive(Clone, Debug)]
pub struct Predictions {
    /// One for each row.
    pub values: Vec<f64>,
    /// The lower and upper ends of the intervals, if they were asked for.
    pub interval: Option<(Vec<f64>, Vec<f64>)>,
    /// If they were asked for, the columns that add up to the linear predictor, with their names.
    pub terms: Vec<(String, Vec<f64>)>,
    /// What was met on the way.
    pub notes: Vec<Note>,
}

impl Fit {
    /// Predicts every row of `data`.
    pub fn predict(&self, data: &dyn Source, options: &PredictOptions) -> Result<Predictions> {
        let threads = self.options().threads.unwrap_or_else(parallel::all_cores);
        let predict = || {
            let predictor = self.predictor(data, options)?;
            let mut columns = map_rows(data, &predictor, threads)?.into_iter();
            let values = columns.next().unwrap_or_default();
            let interval = options.interval.and_then(|_| columns.next().zip(columns.next()));
            let names = predictor.terms.iter().flat_map(|terms| terms.names.clone());
            Ok(Predictions {
                values,
                interval,
                terms: names.zip(columns).collect(),
                notes: predictor.notes(),
            })
        };
        until_settled(|| data.revisions(), predict)
    }

    /// Prepares to predict the rows of `data` as they stream past.
    pub fn predictor<'a>(
        &self,
        data: &'a dyn Source,
        options: &PredictOptions,
    ) -> Result<Predictor<'a>> {
        let predictor = self.member_predictor(data, options)?;
        Ok(Predictor { supply: Some(Supply::new(predictor.frame(), data, &[])?), ..predictor })
    }

    /// The same for batches that will come with all the frame's inputs.
    pub(super) fn member_predictor<'a>(
        &self,
        data: &'a dyn Source,
        options: &PredictOptions,
    ) -> Result<Predictor<'a>> {
        let mut scorer = Scorer::new(self, options)?;
        scorer.weigh(self, data);
        scorer.design.frame.adapt_to(data)?;
        let (frame, inputs) = (&scorer.design.frame, self.design.predictor_inputs());
        let ranges: Vec<_> = inputs.zip(&self.model.ranges).map(|(of, at)| (of.0, at.1)).collect();
        let outside_by_column = vec![0; ranges.len()];
        let met = Mutex::new(Met { tally: Tally::new(frame), outside_by_column, ..Met::default() });
        let terms = options.terms.then(|| Terms::new(self, &scorer));
        let mut notes = scorer.notes(self, options);
        notes.extend(terms.as_ref().and_then(|terms| terms.note.clone()));
        Ok(Predictor { supply: None, scorer, terms, source: data, ranges, notes, met })
    }
}

/// A [`RowMap`] that adds `prediction`, and `lower` and `upper` for an interval, and then any terms.
pub struct Predictor<'a> {
    scorer: Scorer,
    terms: Option<Terms>,
    source: &'a dyn Source,
    supply: Option<Supply>,
    /// Numbers of the frame, with the range that each had in the fit.
    ranges: Vec<(usize, Span)>,
    notes: Vec<Note>,
    met: Mutex<Met>,
}

#[derive(Clone, Default)]
struct Met {
    tally: Tally,
    unestimable: u64,
    new_groups: u64,
    /// Rows with a prediction but no interval.
    unbounded: u64,
    outside: u64,
    outside_by_column: Vec<u64>,
}

impl Predictor<'_> {
    pub(super) fn frame(&self) -> &Frame {
        &self.scorer.design.frame
    }

    /// How many columns come before the terms.
    fn width(&self) -> usize {
        if self.scorer.has_interval() { 3 } else { 1 }
    }

    fn met(&self) -> std::sync::MutexGuard<'_, Met> {
        self.met.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count_outside(&self, block: &Block<'_>) {
        let mut is_outside = [false; BLOCK_ROWS];
        for (index, &(number, fitted)) in self.ranges.iter().enumerate() {
            let mut span = fitted;
            span.include(block.numbers[number]);
            if span != fitted {
                let rows = is_outside.iter_mut().zip(block.numbers[number]);
                let outside = rows.filter(|(_, value)| !(fitted.min..=fitted.max).contains(value));
                let count = outside.map(|(flag, _)| *flag = true).count();
                self.met().outside_by_column[index] += count as u64;
            }
        }
        if is_outside.contains(&true) {
            self.met().outside += is_outside.iter().filter(|flag| **flag).count() as u64;
        }
    }

    /// The notes of one formula's predictors for several groups, with their rows counted together.
    pub(super) fn joint_notes(all: &[&Self], strays: (u64, &[(u64, String)])) -> Vec<Note> {
        let (read, mut causes, mut notes) = (strays.0, strays.1.to_vec(), Vec::new());
        let add = |mut total: Met, more: Met| {
            total.tally.merge(&more.tally);
            total.unestimable += more.unestimable;
            total.unbounded += more.unbounded;
            total.outside += more.outside;
            total.new_groups += more.new_groups;
            total
        };
        let met = all.iter().map(|each| each.met().clone()).reduce(add);
        if let Some((first, met)) = all.first().zip(met.as_ref()) {
            notes.clone_from(&first.notes);
            causes.extend(first.causes(met));
        }
        notes.extend(not_predicted(read, causes));
        notes.extend(met.iter().flat_map(|met| met.caveats(read)));
        notes.extend(met.filter(|met| met.outside > 0).map(|met| {
            let (outside, rows) = (words::count(met.outside), words::counted(read, "row"));
            let message = format!(
                "Extrapolated for {outside} of {rows}, outside their group's fitted range."
            );
            Note::new(NoteKind::OutsideRange, message)
        }));
        notes
    }

    fn causes(&self, met: &Met) -> Vec<(u64, String)> {
        let (frame, tally) = (&self.scorer.design.frame, &met.tally);
        let gaps = format!("with a missing value ({})", tally.gaps_in_words(frame));
        let mut causes = vec![(tally.incomplete, gaps)];
        for (factor, unseen) in frame.factors.iter().zip(&tally.unseen) {
            let such_as = if unseen.examples.len() == Unseen::EXAMPLES { "such as " } else { "" };
            let levels = words::list(unseen.examples.iter().map(|level| format!("{level:?}")));
            let what = match factor.label {
                Label::Cross(..) => "not estimable, in a combination",
                _ => "with a level",
            };
            let cause =
                format!("{what} of `{}` that the fit never saw ({such_as}{levels})", factor.name);
            causes.push((unseen.rows, cause));
        }
        let undefined = "where a value is infinite or a transform undefined";
        let broken = "not estimable, breaking a relation between columns that held in the fit";
        causes.extend([(tally.undefined, undefined.into()), (met.unestimable, broken.into())]);
        causes
    }
}

impl Met {
    /// On predictions, of so many rows read, that lack something.
    fn caveats(&self, read: u64) -> impl Iterator<Item = Note> {
        let rows = words::counted(read, "row");
        let share = |count| (count > 0).then(|| format!("{} of {rows}", words::count(count)));
        let average = "a group that the fit never saw counts as an average one";
        let cause = "which lack a weight, or rest on a coefficient that has no standard error";
        let new = share(self.new_groups).map(|rows| note!(NewGroups, "For {rows}, {average}."));
        let unbounded = |rows| note!(NoInterval, "No interval for {rows}, {cause}.");
        new.into_iter().chain(share(self.unbounded).map(unbounded))
    }
}

/// The note on rows without a prediction, from how many there are for each cause.
pub(super) fn not_predicted(
    read: u64,
    causes: impl IntoIterator<Item = (u64, String)>,
) -> Option<Note> {
    let causes: Vec<_> = causes.into_iter().filter(|(rows, _)| *rows > 0).collect();
    let total = causes.iter().map(|(rows, _)| *rows).reduce(|a, b| a + b)?;
    let (total, rows) = (words::count(total), words::counted(read, "row"));
    let causes: Vec<_> =
        causes.iter().map(|(rows, cause)| format!("{} {cause}", words::count(*rows))).collect();
    Some(note!(NotPredicted, "No prediction for {total} of {rows}: {}.", causes.join("; ")))
}

impl RowMap for Predictor<'_> {
    fn requests(&self) -> &[Request] {
        self.supply.as_ref().map_or(&[], |supply| &supply.streamed)
    }

    fn outputs(&self) -> Vec<String> {
        let own =
            ["prediction", "lower", "upper"].map(str::to_owned).into_iter().take(self.width());
        own.chain(self.terms.iter().flat_map(|terms| terms.names.clone())).collect()
    }

    fn mapper(&self) -> Mapper<'_> {
        let mut evaluator = Evaluator::new(&self.scorer.design.frame, self.source);
        let mut predict = move |batch: &Batch<'_>, outputs: &mut [Vec<f64>]| {
            let (mut unestimable, mut infinite, mut new_groups, mut unbounded) = (0, 0, 0, 0);
            evaluator.map(batch, outputs, |block, values| {
                let (values, parts) = values.split_at_mut(self.width());
                let blanked = self.scorer.score(block, values);
                self.terms.iter().for_each(|of| of.fill(&self.scorer, block, &values[0], parts));
                unestimable += blanked;
                let lacking =
                    values[0][..block.len()].iter().filter(|value| !value.is_finite()).count();
                infinite += lacking.saturating_sub(blanked as usize);
                let pairs = values[0].iter().zip(&values[values.len() - 1][..block.len()]);
                unbounded +=
                    pairs.filter(|(value, upper)| !value.is_nan() && upper.is_nan()).count();
                new_groups += self.scorer.effects.count_new(block);
                self.count_outside(block);
            })?;
            let mut met = self.met();
            met.tally.merge(&evaluator.finish_part().1);
            met.unestimable += unestimable;
            met.tally.undefined += infinite as u64;
            met.new_groups += new_groups;
            met.unbounded += unbounded as u64;
            Ok(())
        };
        Box::new(move |batch, outputs| match &self.supply {
            Some(supply) => supply.complete(batch, &mut |batch| predict(batch, outputs)),
            None => predict(batch, outputs),
        })
    }

    fn notes(&self) -> Vec<Note> {
        let (met, mut notes) = (self.met(), self.notes.clone());
        let rows = words::counted(met.tally.read, "row");
        notes.extend(not_predicted(met.tally.read, self.causes(&met)));
        notes.extend(met.caveats(met.tally.read));
        if met.outside > 0 {
            let name = |number: usize| &self.scorer.design.frame.numbers[number].name;
            let columns =
                self.ranges.iter().zip(&met.outside_by_column).filter(|(_, rows)| **rows > 0);
            let columns = words::list(columns.map(|(&(number, span), _)| {
                let [min, max] = [span.min, span.max].map(|end| words::number(end, 6));
                format!("`{}` ({min} to {max})", name(number))
            }));
            let message = format!(
                "Extrapolated for {} of {rows}, outside the fitted range of {columns}.",
                words::count(met.outside)
            );
            notes.push(Note::new(NoteKind::OutsideRange, message));
        }
        notes
    }
}
