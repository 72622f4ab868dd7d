//! What became of the rows.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::frame::Frame;
use crate::base::words;
use crate::source::Fingerprint;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub read: u64,
    /// As a pass met them: once each, unless it had them repeated by their counts.
    pub used: u64,
    /// How many rows those stand for, if they have counts.
    #[serde(default)]
    pub counted: u64,
    /// Rows outside the frame's subset, which count in nothing below.
    pub outside: u64,
    /// For each level that the subset's condition names, whether any row has it.
    pub met: Vec<bool>,
    /// Rows that lack any input.
    pub incomplete: u64,
    /// For each input, and then each value that the frame needs, the rows that lack it.
    pub missing: Vec<u64>,
    pub zero_weight: u64,
    /// Rows with an infinite or undefined value.
    pub undefined: u64,
    /// For each factor.
    pub unseen: Vec<Unseen>,
    /// Of the inputs as they were read, if the executor asked for it.
    #[serde(default)]
    pub fingerprint: Option<Box<Fingerprint>>,
}

/// The rows whose level was not among the known ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Unseen {
    pub rows: u64,
    /// The first few such levels in code-point order, which no order of arrival can change.
    pub examples: BTreeSet<String>,
}

impl Unseen {
    pub const EXAMPLES: usize = 5;

    pub fn add(&mut self, level: &str) {
        self.rows += 1;
        self.remember(level);
    }

    fn remember(&mut self, level: &str) {
        if !self.examples.contains(level) {
            self.examples.insert(level.to_owned());
        }
        if self.examples.len() > Self::EXAMPLES {
            self.examples.pop_last();
        }
    }
}

impl Tally {
    pub fn new(frame: &Frame) -> Self {
        Self {
            met: vec![false; frame.subset.levels().len()],
            missing: vec![0; frame.inputs.len() + frame.needed.len()],
            unseen: vec![Unseen::default(); frame.factors.len()],
            ..Self::default()
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.read += other.read;
        if let Some(more) = &other.fingerprint {
            self.fingerprint.get_or_insert_default().merge(more);
        }
        self.used += other.used;
        self.counted += other.counted;
        self.outside += other.outside;
        self.met.iter_mut().zip(&other.met).for_each(|(is_met, also)| *is_met |= also);
        self.incomplete += other.incomplete;
        self.zero_weight += other.zero_weight;
        self.undefined += other.undefined;
        self.missing.iter_mut().zip(&other.missing).for_each(|(total, more)| *total += more);
        for (total, more) in self.unseen.iter_mut().zip(&other.unseen) {
            total.rows += more.rows;
            more.examples.iter().for_each(|level| total.remember(level));
        }
    }

    /// The rows that were to be used.
    pub fn wanted(&self) -> u64 {
        self.read - self.outside
    }

    /// The rows that were dropped for their absorbed levels.
    pub fn ungrouped(&self) -> u64 {
        self.wanted() - self.used - self.incomplete - self.zero_weight
    }

    /// The levels that the subset's condition names and no row has, as ``"a" in `b` ``.
    pub fn unmet(&self, frame: &Frame) -> BTreeSet<String> {
        let named = frame.subset.levels().into_iter().zip(&self.met);
        let words = |((input, level), _): ((usize, _), _)| {
            format!("\"{level}\" in `{}`", frame.inputs[input].name)
        };
        named.filter(|(_, is_met)| !**is_met).map(words).collect()
    }

    /// The columns that had gaps, and how many each had.
    pub fn gaps<'a>(&self, frame: &'a Frame) -> Vec<(&'a str, u64)> {
        let mut gaps: Vec<(&str, u64)> = Vec::new();
        if self.incomplete == 0 {
            return gaps;
        }
        let names =
            frame.inputs.iter().map(|of| &of.name).chain(frame.needed.iter().map(|of| &of.name));
        for (name, &missing) in names.zip(&self.missing) {
            if missing > 0 && gaps.iter().all(|(other, _)| other != name) {
                gaps.push((name, missing));
            }
        }
        gaps
    }

    /// ``3 in `a` and 1 in `b` ``
    pub fn gaps_in_words(&self, frame: &Frame) -> String {
        let each = |(name, missing)| format!("{} in `{name}`", words::count(missing));
        words::list(self.gaps(frame).into_iter().map(each))
    }
}
