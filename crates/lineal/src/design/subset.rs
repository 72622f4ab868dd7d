//! The rows that a model is confined to: those that meet a condition, less any held out.

use serde::{Deserialize, Serialize};

use super::values::Binder;
use super::{Expr, Frame, Tally, starts};
use crate::base::{BLOCK_ROWS, Result, Shuffle};
use crate::formula::Formula;
use crate::source::{Column, RowId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Subset {
    pub condition: Option<Expr>,
    pub split: Option<Split>,
    /// Rows that a refit leaves out, in order.
    #[serde(default)]
    pub without: Vec<RowId>,
}

/// A division of the rows into those to fit and those held out.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Split {
    rule: Rule,
    /// Whether the held-out rows are the ones to use, and not the others.
    uses_held_out: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Rule {
    /// By the rows' places, so that no file format changes it. `starts` has each part's first.
    Shuffle { starts: Vec<u64>, shuffle: Shuffle, held_out: u64 },
    /// Rows are held out if each key has reached its cut, and fitted if none has.
    Cuts(Vec<(Expr, f64)>),
}

impl Split {
    pub fn shuffled(read_by_part: &[u64], share: f64, seed: u64) -> Self {
        let rows: u64 = read_by_part.iter().sum();
        // The folds of the same seed must not follow the split.
        let shuffle = Shuffle::new(rows, !seed);
        let held_out = (share * rows as f64).round() as u64;
        Self {
            rule: Rule::Shuffle { starts: starts(read_by_part), shuffle, held_out },
            uses_held_out: false,
        }
    }

    pub fn at(cuts: Vec<(Expr, f64)>) -> Self {
        Self { rule: Rule::Cuts(cuts), uses_held_out: false }
    }

    fn apply(&self, inputs: &[Column<'_>], first: RowId, keep: &mut [bool]) {
        match &self.rule {
            Rule::Shuffle { starts, shuffle, held_out } => {
                let first = starts.get(first.part as usize).unwrap_or(&0) + u64::from(first.row);
                for (keep, place) in keep.iter_mut().zip(first..) {
                    *keep &= (shuffle.of(place) < *held_out) == self.uses_held_out;
                }
            }
            Rule::Cuts(cuts) => {
                let values = &mut [0.0; BLOCK_ROWS][..keep.len()];
                for (key, cut) in cuts {
                    key.evaluate(inputs, &[], values);
                    let rows = keep.iter_mut().zip(&*values);
                    rows.for_each(|(keep, value)| *keep &= (value >= cut) == self.uses_held_out);
                }
            }
        }
    }
}

impl Subset {
    /// Whether rows are held out by their places.
    pub fn is_shuffled(&self) -> bool {
        matches!(self.split, Some(Split { rule: Rule::Shuffle { .. }, .. }))
    }

    /// The levels that the condition names, each with its input.
    pub fn levels(&self) -> Vec<(usize, &str)> {
        self.condition.as_ref().map_or_else(Vec::new, Expr::levels)
    }

    /// Unmarks the rows that lie outside it, and counts them.
    pub fn apply(&self, inputs: &[Column<'_>], first: RowId, keep: &mut [bool], tally: &mut Tally) {
        if let Some(condition) = &self.condition {
            if tally.met.contains(&false) {
                for (is_met, (input, level)) in tally.met.iter_mut().zip(self.levels()) {
                    let Column::Labels(labels) = inputs[input] else { continue };
                    let code = labels.dictionary.levels().find(level);
                    *is_met |= code.is_some_and(|code| labels.codes.contains(&code));
                }
            }
            let values = &mut [0.0; BLOCK_ROWS][..keep.len()];
            condition.evaluate(inputs, &[], values);
            keep.iter_mut().zip(values).for_each(|(keep, value)| *keep &= value.abs() > 0.0);
        }
        self.split.iter().for_each(|split| split.apply(inputs, first, keep));
        let later = &self.without[self.without.partition_point(|row| *row < first)..];
        let places = later.iter().take_while(|row| row.part == first.part);
        let rows = keep.len();
        for place in places.map(|of| (of.row - first.row) as usize).take_while(|&at| at < rows) {
            keep[place] = false;
        }
        if self.condition.is_some() || self.split.is_some() || !self.without.is_empty() {
            tally.outside += keep.iter().filter(|keep| !**keep).count() as u64;
        }
    }
}

impl Frame {
    /// Confines it to the rows that a fit on `fitted` held out.
    pub fn use_held_out_of(&mut self, fitted: &Self) {
        let Subset { condition, split, .. } = fitted.subset.clone();
        self.subset.split = split.map(|Split { mut rule, .. }| {
            if let Rule::Cuts(cuts) = &mut rule {
                cuts.iter_mut().for_each(|(key, _)| *key = self.adopt(key.clone(), fitted));
            }
            Split { rule, uses_held_out: true }
        });
        let before = [self.inputs.len(), self.numbers.len()];
        if let Some(condition) = condition.map(|condition| self.adopt(condition, fitted)) {
            self.confine(condition, before);
        }
    }

    /// Sets the condition, for which alone the inputs and numbers past these counts were added.
    fn confine(&mut self, condition: Expr, [inputs, numbers]: [usize; 2]) {
        self.inputs[inputs..].iter_mut().for_each(|input| input.is_optional = true);
        self.numbers.truncate(numbers);
        self.subset.condition = Some(condition);
    }
}

impl<'a> Binder<'a> {
    pub fn condition(&mut self, condition: &'a Formula) -> Result<()> {
        let (model, node) =
            (std::mem::replace(&mut self.formula, condition), &condition.predictors);
        let before = [self.design.frame.inputs.len(), self.design.frame.numbers.len()];
        let needed = self.design.frame.needed.len();
        let expr = self.number(node)?;
        self.design.frame.needed.truncate(needed);
        if !self.is_categorical(node)? || expr.inputs().is_empty() {
            let error = condition.error(&node.span, "expected a condition on the columns");
            return Err(error.help("compare them, as in 'age > 25 & side == \"east\"'"));
        }
        if expr.learned_depth() > 0 {
            return Err(condition.error(&node.span, "a condition cannot use center() or scale()"));
        }
        self.design.frame.confine(expr, before);
        self.formula = model;
        Ok(())
    }
}
