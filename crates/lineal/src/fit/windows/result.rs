//! The fits of windows, kept as a few numbers each. Tests and intervals are worked out when they are read.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use crate::base::{Note, finite, parallel};
use crate::design::Design;
use crate::fit::{Tidy, Time, TimeScale, Values};
use crate::formula::Formula;
use crate::infer::{Coefficient, Confidence, Contrast};
use crate::source::{Kind, Levels, Notation, uncross_level};
use crate::spec::{Options, Window};

/// How many fits one thread tests at a time.
const FITS_PER_PART: usize = 4096;

/// What [`fit_windows`](super::fit_windows) gives: a fit for each window, group and response.
///
/// They are in order of group and then of time, unless many rows came in order of time: then they follow those rows.
/// Serialised, it is what stands beside `fits` in the JSON.
#[derive(Debug, Serialize)]
pub struct Windows {
    /// The formula as typed.
    pub formula: String,
    /// The responses as typed.
    pub responses: Vec<String>,
    /// The column of the groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The column of the times.
    pub time: String,
    /// How many of those each window takes.
    pub window: Window,
    /// The names of each fit's coefficients.
    pub terms: Vec<String>,
    /// The coverage of the intervals.
    pub level: f64,
    /// How many fits have been made, kept or not.
    #[serde(rename = "n_fits")]
    pub count: u64,
    /// Whatever shaped the results.
    pub notes: Vec<Note>,
    #[serde(skip)]
    pub(super) groups: Arc<Levels>,
    /// The columns of which those are made.
    #[serde(skip)]
    keys: Vec<(String, Kind)>,
    #[serde(skip)]
    notations: Vec<(String, Notation)>,
    #[serde(skip)]
    scale: TimeScale,
    #[serde(skip)]
    confidence: Confidence,
    #[serde(skip)]
    threads: usize,
    #[serde(skip)]
    entries: Vec<Entry>,
    /// By entry and term, an estimate and its standard error. NaN where there is none.
    #[serde(skip)]
    estimates: Vec<[f64; 2]>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub group: u32,
    pub response: u32,
    pub end: f64,
    pub n: u64,
    pub df: u64,
    pub sigma: f64,
    pub r_squared: f64,
}

/// The fit of one window. Its fields mean what those of a [`Summary`](crate::Summary) do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "a summary describes them")]
pub struct WindowFit<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<&'a str>,
    pub response: &'a str,
    /// The last of the window's times.
    pub window_end: Time,
    pub n: u64,
    pub df_residual: u64,
    pub coefficients: Vec<Coefficient>,
    pub r_squared: Option<f64>,
    pub sigma: Option<f64>,
}

impl Windows {
    pub(super) fn new(
        formula: &Formula,
        design: &Design,
        (window, options): (Window, &Options),
        group: Option<usize>,
        groups: Arc<Levels>,
    ) -> Self {
        let time = design.time.expect("a window needs a time");
        let (frame, by) =
            (&design.frame, group.map(|factor| design.frame.factors[factor].name.clone()));
        let keys =
            group.iter().flat_map(|&factor| frame.inputs_of(factor)).map(|at| &frame.inputs[at]);
        let keys = keys.map(|input| (input.name.clone(), input.field.kind)).collect();
        Self {
            formula: formula.text().to_owned(),
            responses: design.responses.iter().map(|of| of.name.clone()).collect(),
            by,
            time: design.frame.numbers[time].name.clone(),
            window,
            terms: design.columns[design.predictors()].iter().map(|of| of.name.clone()).collect(),
            level: options.level(),
            count: 0,
            notes: Vec::new(),
            groups,
            keys,
            notations: design.notations(),
            scale: TimeScale::of(&frame.inputs[frame.numbers[time].expr.inputs()[0]].field),
            confidence: Confidence::new(options.level()),
            threads: options.threads.unwrap_or_else(parallel::all_cores),
            entries: Vec::new(),
            estimates: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, entry: Entry, estimates: impl Iterator<Item = [f64; 2]>) {
        self.entries.push(entry);
        self.estimates.extend(estimates);
        self.count += 1;
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.estimates.clear();
    }

    /// How many fits it holds.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether it holds none, as when they have all been handed on.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn reach(&self, df: u64) -> f64 {
        self.confidence.critical_value(Some(df as f64))
    }

    /// A fit's coefficients, given its critical value, with whatever names are given.
    fn coefficients(
        &self,
        (fit, reach): (usize, f64),
        name: impl Fn(&String) -> String,
    ) -> impl Iterator<Item = Coefficient> {
        let own = self.terms.iter().zip(&self.estimates[fit * self.terms.len()..]);
        own.map(move |(term, &[estimate, std_error])| match std_error.is_nan() {
            true => Coefficient {
                term: name(term),
                estimate: finite(estimate),
                ..Coefficient::default()
            },
            false => Contrast { estimate, std_error, df: Some(self.entries[fit].df as f64) }
                .row_within(name(term), reach),
        })
    }

    /// The fit at a position, which must be under [`len`](Self::len).
    pub fn fit(&self, position: usize) -> WindowFit<'_> {
        let Entry { group, response, end, n, df, sigma, r_squared } = self.entries[position];
        WindowFit {
            group: self.by.as_ref().map(|_| self.groups.name(group)),
            response: &self.responses[response as usize],
            window_end: Time { value: end, scale: self.scale },
            n,
            df_residual: df,
            coefficients: self.coefficients((position, self.reach(df)), String::clone).collect(),
            r_squared: finite(r_squared),
            sigma: finite(sigma),
        }
    }

    /// Each fit in turn.
    pub fn iter(&self) -> impl Iterator<Item = WindowFit<'_>> {
        (0..self.len()).map(|position| self.fit(position))
    }

    /// A row for each coefficient of the fits at some positions, with `group` and `window_end`.
    pub fn table(&self, positions: Range<usize>) -> Tidy {
        let groups = self.by.iter().map(|_| ("group", self.groups.clone(), Kind::Text, None));
        self.tidy(positions, groups, "window_end")
    }

    /// The same for all, with the data's own columns in place of those two, so that it joins back.
    pub fn keyed_table(&self) -> Tidy {
        let parts = |name: &str| {
            if self.keys.len() > 1 { uncross_level(name) } else { vec![name.to_owned()] }
        };
        let parts = Vec::from_iter(self.groups.names().map(parts));
        let groups = self.keys.iter().enumerate().map(|(at, (name, kind))| {
            let mut levels = Levels::default();
            let codes = parts.iter().map(|of| levels.intern(&of[at])).collect();
            (name.as_str(), Arc::new(levels), *kind, Some(codes))
        });
        self.tidy(0..self.len(), groups, &self.time)
    }

    /// The estimates, errors, statistics, p-values and ends of intervals of some fits.
    fn numbers(&self, positions: Range<usize>) -> [Vec<f64>; 6] {
        let mut numbers = [(); 6].map(|()| Vec::with_capacity(positions.len() * self.terms.len()));
        // Neighbours mostly have one size, and so one critical value.
        let runs = self.entries[positions.clone()].chunk_by(|a, b| a.df == b.df);
        let reaches = runs.flat_map(|run| std::iter::repeat_n(self.reach(run[0].df), run.len()));
        for each in positions.zip(reaches).flat_map(|fit| self.coefficients(fit, |_| String::new()))
        {
            let Coefficient {
                estimate, std_error, statistic, p_value, conf_low, conf_high, ..
            } = each;
            let values = [estimate, std_error, statistic, p_value, conf_low, conf_high];
            numbers
                .iter_mut()
                .zip(values)
                .for_each(|(column, value)| column.push(value.unwrap_or(f64::NAN)));
        }
        numbers
    }

    /// Each column of `groups` has a name, levels, a kind, and perhaps other codes than the groups' own.
    fn tidy<'a>(
        &self,
        positions: Range<usize>,
        groups: impl Iterator<Item = (&'a str, Arc<Levels>, Kind, Option<Vec<u32>>)>,
        time: &'a str,
    ) -> Tidy {
        let (entries, terms) = (&self.entries[positions.clone()], self.terms.len());
        let rows = || entries.iter().flat_map(|entry| std::iter::repeat_n(entry, terms));
        let parts = Vec::from_iter(positions.clone().step_by(FITS_PER_PART));
        let parts = parallel::map(self.threads, &parts, |&first| {
            self.numbers(first..positions.end.min(first + FITS_PER_PART))
        });
        let numbers =
            (0..6).map(|at| Vec::from_iter(parts.iter().map(|part| &part[at][..])).concat());
        let labels = |codes, names: &[String]| {
            Values::Labels(codes, Arc::new(names.iter().collect()), Kind::Text)
        };
        let groups = groups.map(|(name, levels, kind, codes)| {
            let code =
                |of: &Entry| codes.as_ref().map_or(of.group, |codes| codes[of.group as usize]);
            (name, Values::Labels(rows().map(code).collect(), levels, kind))
        });
        let keys = [
            (self.responses.len() > 1).then(|| {
                ("response", labels(rows().map(|of| of.response).collect(), &self.responses))
            }),
            Some((time, Values::Times(rows().map(|of| of.end).collect(), self.scale))),
            Some((
                "term",
                labels(entries.iter().flat_map(|_| 0..terms as u32).collect(), &self.terms),
            )),
        ];
        let numbers =
            numbers.map(Values::Numbers).chain([Values::Counts(rows().map(|of| of.n).collect())]);
        let numbers =
            ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high", "n"]
                .into_iter()
                .zip(numbers);
        Tidy {
            columns: groups
                .chain(keys.into_iter().flatten())
                .chain(numbers)
                .map(|(name, values)| (name.to_owned(), values))
                .collect(),
            notations: self.notations.clone(),
        }
    }
}
