//! Predictions from several fits: a column for each response, each row by its own group's model.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Fits, PredictOptions, Predictor};
use crate::base::{Note, NoteKind, Result, parallel, words};
use crate::design::{Supply, Unseen};
use crate::source::dates::seconds_label;
use crate::source::{
    Batch, Column, Form, Gathered, Labels, Levels, Mapper, Request, RowMap, Source, group_name,
    map_rows, until_settled,
};

/// New columns held in memory. A row that cannot be predicted has NaN, and a note says why.
#[derive(Clone, Debug)]
pub struct PredictedColumns {
    /// `prediction`, with `lower` and `upper` for an interval, and any terms. With several responses each name is
    /// followed by `_` and the response.
    pub columns: Vec<(String, Vec<f64>)>,
    /// What was met on the way.
    pub notes: Vec<Note>,
}

impl Fits {
    /// Predicts every row of `data`.
    pub fn predict(&self, data: &dyn Source, options: &PredictOptions) -> Result<PredictedColumns> {
        let threads = self[0].options().threads.unwrap_or_else(parallel::all_cores);
        let predict = || {
            let predictor = self.predictor(data, options)?;
            let columns =
                predictor.outputs().into_iter().zip(map_rows(data, &*predictor, threads)?);
            Ok(PredictedColumns { columns: columns.collect(), notes: predictor.notes() })
        };
        until_settled(|| data.revisions(), predict)
    }

    /// Prepares to predict the rows of `data` as they stream past.
    pub fn predictor<'a>(
        &'a self,
        data: &'a dyn Source,
        options: &PredictOptions,
    ) -> Result<Box<dyn RowMap + 'a>> {
        if let Some(fit) = self.single() {
            return Ok(Box::new(fit.predictor(data, options)?));
        }
        let able = self.iter().find(|fit| fit.model.covariance.is_some()).unwrap_or(&self[0]);
        let sample = able.member_predictor(data, options)?;
        let groups: Vec<_> = self
            .groups_in(data)?
            .into_iter()
            .map(|column| Request { column, form: Form::Labels })
            .collect();
        let supply = Supply::new(sample.frame(), data, &groups)?;
        Ok(Box::new(Router {
            fits: self,
            source: data,
            options: options.clone(),
            inputs: supply.all.len() - groups.len(),
            supply,
            outputs: sample.outputs(),
            groups: self.iter().filter_map(|fit| fit.group.as_ref()).collect(),
            predictors: self.iter().map(|_| OnceLock::new()).collect(),
            strays: Mutex::default(),
        }))
    }
}

/// Sends each row to its group's predictors.
struct Router<'a> {
    fits: &'a Fits,
    source: &'a dyn Source,
    options: PredictOptions,
    /// What any one predictor reads, which is so many inputs, and then any columns of groups.
    supply: Supply,
    inputs: usize,
    /// What any one predictor adds.
    outputs: Vec<String>,
    groups: Levels,
    /// One for each fit, made when a row first needs it.
    predictors: Vec<OnceLock<Result<Box<Predictor<'a>>>>>,
    strays: Mutex<Strays>,
}

#[derive(Default)]
struct Strays {
    read: u64,
    without_group: u64,
    without_fit: Unseen,
}

impl<'a> Router<'a> {
    fn strays(&self) -> MutexGuard<'_, Strays> {
        self.strays.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn predictor(&self, index: usize) -> Result<&Predictor<'a>> {
        let fit = &self.fits[index];
        let make = || {
            let without_interval = PredictOptions { interval: None, level: None, ..self.options };
            let options =
                fit.model.covariance.as_ref().map_or(&without_interval, |_| &self.options);
            fit.member_predictor(self.source, options).map(Box::new)
        };
        self.predictors[index].get_or_init(make).as_deref().map_err(Clone::clone)
    }

    fn fits_of(&self, group: usize) -> Range<usize> {
        group * self.fits.responses()..(group + 1) * self.fits.responses()
    }

    /// Appends one group's predictions. A fit without standard errors leaves its intervals empty.
    fn apply(&self, group: usize, batch: &Batch<'_>, outputs: &mut [Vec<f64>]) -> Result<()> {
        for (index, outputs) in self.fits_of(group).zip(outputs.chunks_mut(self.outputs.len())) {
            let is_lacking = self.fits[index].model.covariance.is_none();
            let lacking = if is_lacking && self.options.interval.is_some() { 2 } else { 0 };
            // The interval's columns stand between the prediction and the terms.
            outputs[1..].rotate_left(lacking);
            let (filled, empty) = outputs.split_at_mut(outputs.len() - lacking);
            self.predictor(index)?.mapper()(batch, filled)?;
            empty.iter_mut().for_each(|output| output.resize(filled[0].len(), f64::NAN));
            outputs[1..].rotate_right(lacking);
        }
        Ok(())
    }

    /// Each row that has a fit, after its group, in order of group.
    fn sorted(&self, by: &[Labels<'_>], rows: usize) -> Vec<(u32, u32)> {
        let group = |row: usize| {
            let name = group_name(by, row)?;
            self.groups.find(&name).or_else(|| self.groups.find(&seconds_label(&name)?))
        };
        let groups: Vec<Option<u32>> = (0..rows).map(group).collect();
        let mut strays = self.strays();
        strays.read += rows as u64;
        for row in (0..rows).filter(|&row| groups[row].is_none()) {
            match group_name(by, row) {
                None => strays.without_group += 1,
                Some(name) => strays.without_fit.add(&name),
            }
        }
        drop(strays);
        let mut rows: Vec<_> =
            groups.iter().zip(0..).filter_map(|(&group, row)| Some((group?, row))).collect();
        rows.sort_unstable();
        rows
    }

    fn route(
        &self,
        batch: &Batch<'_>,
        buffers: &mut [Gathered],
        outputs: &mut [Vec<f64>],
    ) -> Result<()> {
        let groups = batch.columns[self.inputs..].iter().map(|column| match *column {
            Column::Labels(labels) => labels,
            Column::Numbers(_) => unreachable!("the groups are requested as labels"),
        });
        let (start, mut values) = (outputs[0].len(), vec![Vec::new(); outputs.len()]);
        outputs.iter_mut().for_each(|output| output.resize(start + batch.rows, f64::NAN));
        for members in self.sorted(&Vec::from_iter(groups), batch.rows).chunk_by(|a, b| a.0 == b.0)
        {
            let rows = || members.iter().map(|&(_, row)| row as usize);
            let columns: Vec<_> = (batch.columns.iter().zip(&mut *buffers))
                .map(|(column, buffer)| match column {
                    Column::Numbers(all) => buffer.numbers(rows().map(|row| all[row])),
                    Column::Labels(all) => {
                        buffer.labels(rows().map(|row| all.codes[row]), all.dictionary)
                    }
                })
                .collect();
            let theirs = Batch { first: batch.first, rows: members.len(), columns: &columns };
            self.apply(members[0].0 as usize, &theirs, &mut values)?;
            for (output, values) in outputs.iter_mut().zip(&mut values) {
                rows().zip(values.drain(..)).for_each(|(row, value)| output[start + row] = value);
            }
        }
        Ok(())
    }

    fn notes_by_group(&self, by: &str, used: &[&Predictor<'_>]) -> Vec<Note> {
        let Strays { read, without_group, without_fit } = &*self.strays();
        let such_as = if without_fit.examples.len() == Unseen::EXAMPLES { "such as " } else { "" };
        let groups = words::list(without_fit.examples.iter().map(|group| format!("{group:?}")));
        let causes = [
            (*without_group, format!("with no value of `{by}`")),
            (without_fit.rows, format!("in a group of `{by}` that has no fit ({such_as}{groups})")),
        ];
        Predictor::joint_notes(used, (*read, &causes))
    }
}

impl RowMap for Router<'_> {
    fn requests(&self) -> &[Request] {
        &self.supply.streamed
    }

    fn outputs(&self) -> Vec<String> {
        match &self.fits[self.fits_of(0)] {
            [_] => self.outputs.clone(),
            fits => (fits.iter())
                .flat_map(|fit| self.outputs.iter().map(|name| format!("{name}_{}", fit.response)))
                .collect(),
        }
    }

    fn mapper(&self) -> Mapper<'_> {
        let mut buffers: Vec<_> = (0..self.inputs).map(|_| Gathered::default()).collect();
        Box::new(move |batch, outputs| {
            self.supply.complete(batch, &mut |batch| match self.fits.by() {
                Some(_) => self.route(batch, &mut buffers, outputs),
                None => self.apply(0, batch, outputs),
            })
        })
    }

    fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for response in self.fits_of(0) {
            let all = self.predictors.iter().skip(response).step_by(self.fits.responses());
            let used: Vec<_> = all.filter_map(|made| made.get()?.as_deref().ok()).collect();
            let own = match self.fits.by() {
                Some(by) => self.notes_by_group(by, &used),
                None => used.iter().flat_map(|predictor| predictor.notes()).collect(),
            };
            for note in own {
                if !notes.contains(&note) {
                    notes.push(note);
                }
            }
        }
        let lacking = (self.fits.iter().zip(&self.predictors))
            .filter(|(fit, made)| made.get().is_some() && fit.model.covariance.is_none());
        let lacking = words::list(lacking.map(|(fit, _)| self.fits.label(fit)));
        if self.options.interval.is_some() && !lacking.is_empty() {
            let message = format!("With no standard errors, there are no intervals for {lacking}.");
            notes.push(Note::new(NoteKind::NoInterval, message));
        }
        notes
    }
}
