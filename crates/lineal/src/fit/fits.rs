//! Several fits from one formula: one for each response, or for each group, or for each of both.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize, Serializer};

use super::{Fit, Multivariate, Summary, fit_design, grouped, multivariate};
use crate::base::{Error, Message, Note, NoteKind, Result, WHERE, words};
use crate::design::{Design, MOST_JOINT, Names};
use crate::formula::Formula;
use crate::moments::Measured;
use crate::pass::Executor;
use crate::prepare::learn;
use crate::source::Source;
use crate::spec::Options;

/// The most fits that [`Fits::examine`] will go through.
const MOST_EXAMINED: usize = 50;
/// So many groups may be tried in the hope that few enough of them have a fit.
const MOST_TRIED: usize = 10_000;

/// What [`fit_all`](super::fit_all) gives. It dereferences to a slice of at least one [`Fit`], in
/// order of group and then of response.
///
/// Serialised, it is the output of `--json`: `{"fits": [...]}` with the [`Overview`] beside it, or
/// just the [`Summary`] where only one fit was asked for.
#[derive(Clone, Debug)]
pub struct Fits {
    pub(super) fits: Vec<Fit>,
    pub(super) overview: Option<Overview>,
}

/// What is true of several fits together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// The formula as typed.
    pub formula: String,
    /// The responses as typed.
    pub responses: Vec<String>,
    /// The column whose levels are the groups, or `a:b` for the combinations of several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// How many rows were fitted.
    pub n: u64,
    /// How many were not.
    pub n_dropped: u64,
    /// The groups that have no fit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_fitted: Vec<NotFitted>,
    /// How the responses vary together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub multivariate: Option<Multivariate>,
    /// Whatever shaped all the results. Each fit has its own notes too.
    pub notes: Vec<Note>,
}

/// A group whose rows could not support the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotFitted {
    /// The group.
    pub group: String,
    /// Why.
    pub reason: Message,
}

impl Overview {
    pub(super) fn new(formula: &Formula, responses: &[Fit], n: u64, n_dropped: u64) -> Self {
        let responses = responses.iter().map(|fit| fit.response.clone()).collect();
        Self { formula: formula.text().to_owned(), responses, n, n_dropped, ..Self::default() }
    }
}

impl Deref for Fits {
    type Target = [Fit];

    fn deref(&self) -> &[Fit] {
        &self.fits
    }
}

impl From<Fit> for Fits {
    fn from(fit: Fit) -> Self {
        Self { fits: vec![fit], overview: None }
    }
}

impl IntoIterator for Fits {
    type Item = Fit;
    type IntoIter = std::vec::IntoIter<Fit>;

    fn into_iter(self) -> Self::IntoIter {
        self.fits.into_iter()
    }
}

impl Serialize for Fits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let summaries: Vec<&Summary> = self.iter().map(Fit::summary).collect();
        self.arranged(&summaries).serialize(serializer)
    }
}

#[derive(Serialize)]
#[serde(untagged)]
enum Arranged<'a, T> {
    One(Option<&'a T>),
    Several {
        fits: &'a [T],
        #[serde(flatten)]
        overview: &'a Overview,
    },
}

impl Fits {
    /// A fit for each response, with the moments that they share, if they do.
    pub(super) fn of_responses(fits: Vec<Fit>, formula: &Formula, all: Option<&Measured>) -> Self {
        if fits.len() == 1 {
            return Self { fits, overview: None };
        }
        let mut overview = Overview::new(formula, &fits, fits[0].n, fits[0].n_dropped);
        let errors = fits.iter().find_map(|fit| fit.standard_errors.as_ref());
        if all.is_some() && errors.is_some() && fits.len() > MOST_JOINT {
            overview.notes.push(multivariate::too_many());
        } else if let Some((measured, errors)) = all.zip(errors) {
            let (multivariate, note) = multivariate::describe(measured, !errors.kind.is_robust());
            overview.multivariate = Some(multivariate);
            overview.notes.extend(note);
        } else if all.is_none() {
            overview.notes.push(multivariate::left_out());
        }
        Self { fits, overview: Some(overview) }
    }

    /// The fit, unless several responses or groups were asked for.
    pub fn single(&self) -> Option<&Fit> {
        self.fits.first().filter(|_| self.overview.is_none())
    }

    /// What is true of them all. `None` for a [`single`](Self::single) fit.
    pub fn overview(&self) -> Option<&Overview> {
        self.overview.as_ref()
    }

    /// The notes of the overview, or of a single fit.
    pub fn notes(&self) -> &[Note] {
        self.overview.as_ref().map_or(&self[0].notes, |overview| &overview.notes)
    }

    pub(super) fn notes_mut(&mut self) -> &mut Vec<Note> {
        match &mut self.overview {
            Some(overview) => &mut overview.notes,
            None => &mut self.fits[0].summary.notes,
        }
    }

    /// A result for each fit, such as its check, to be serialised in the shape that these fits are.
    pub fn arranged<'a, T: Serialize>(&'a self, results: &'a [T]) -> impl Serialize + 'a {
        match &self.overview {
            Some(overview) => Arranged::Several { fits: results, overview },
            None => Arranged::One(results.first()),
        }
    }

    /// What tells one of the fits from the others: `y1`, `site = east` or `y1, site = east`.
    pub fn label(&self, fit: &Fit) -> String {
        let group =
            self.by().zip(fit.group_on_clock()).map(|(by, group)| format!("{by} = {group}"));
        match group {
            Some(group) if self.responses() > 1 => format!("{}, {group}", fit.response),
            Some(group) => group,
            None => fit.response.clone(),
        }
    }

    pub(super) fn by(&self) -> Option<&str> {
        self.overview.as_ref()?.by.as_deref()
    }

    /// The columns of groups in new rows, which from now on are read as the fitted ones were.
    pub(super) fn groups_in(&self, source: &dyn Source) -> Result<Vec<usize>> {
        let Some(by) = self.by() else { return Ok(Vec::new()) };
        let columns = Names::new(source).find_parts(by)?;
        for &column in &columns {
            self[0]
                .design
                .field(&source.columns()[column])
                .map(|fitted| source.field_like(column, fitted))
                .transpose()?;
        }
        Ok(columns)
    }

    /// How many fits each group has.
    pub(super) fn responses(&self) -> usize {
        self.overview.as_ref().map_or(1, |overview| overview.responses.len())
    }

    /// As [`fit_all`](super::fit_all), but far more groups than [`examine`](Self::examine) takes
    /// are refused before any is fitted.
    pub fn to_examine<'a, 'f>(
        formula: impl Into<Option<&'f str>>,
        data: impl Into<Executor<'a>>,
        options: &Options,
    ) -> Result<Self> {
        let (executor, text) = (options.executor(data), formula.into());
        if let Some(by) = &options.by {
            let has_too_many = executor.until_settled(|| {
                let formula = super::request::parse(text, &executor, options)?;
                let mut design = Design::bind(&formula, executor.source(), options.roles())?;
                learn(&executor, &mut design)?;
                grouped::has_more_groups(&executor, &design, by, MOST_TRIED)
            })?;
            if has_too_many {
                return Err(too_many(&format!("the groups of `{by}`")));
            }
        }
        super::fit_all(text, executor, options)
    }

    /// Calls `work` with each fit and the rows of `data` that belong to it, as checks and reports
    /// need. More than 50 fits are refused.
    pub fn examine<'a, T>(
        &self,
        data: impl Into<Executor<'a>>,
        work: impl FnMut(&Fit, &Executor<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        if self.len() > MOST_EXAMINED {
            return Err(too_many(&words::counted(self.len() as u64, "fit")));
        }
        self.examine_some(0..self.len(), data, work)
    }

    /// The same for the fits at some positions, however many others there are.
    pub fn examine_some<'a, T>(
        &self,
        positions: Range<usize>,
        data: impl Into<Executor<'a>>,
        mut work: impl FnMut(&Fit, &Executor<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (executor, first) = (self[0].options().executor(data), &self[0]);
        let Some(by) = self.by() else {
            return self[positions].iter().map(|fit| work(fit, &executor)).collect();
        };
        let (formula, options) = (first.formula.parse()?, first.options());
        let (design, _) = super::request::bind(&formula, &executor, options)?;
        grouped::with_split(&executor, by, &design.frame, |split| {
            let examine = |position: usize| {
                let rows = split.group(self[position].group.as_deref().unwrap_or_default());
                let (rows, design) =
                    (executor.over(&rows), design.of_response(position % self.responses()));
                // The moments of many groups are too large to keep, so they are found again.
                let again = fit_design(&rows, &formula, design, &first.spec)?;
                work(&Fit { summary: self[position].summary.clone(), ..again }, &rows)
            };
            positions.map(examine).collect()
        })
    }

    /// Gives each fit its error on the rows of other data that belong to it, as [`Fit::score`].
    pub fn score<'a>(&mut self, data: impl Into<Executor<'a>>) -> Result<()> {
        let executor = self[0].options().executor(data);
        let Some(by) = self.by().map(str::to_owned) else {
            return self.fits.iter_mut().try_for_each(|fit| fit.score(&executor).map(drop));
        };
        executor.until_settled(|| self.score_groups(&executor, &by))
    }

    fn score_groups(&mut self, executor: &Executor<'_>, by: &str) -> Result<()> {
        let mut frame = self[0].design.for_prediction().frame;
        frame.adapt_to(executor.source())?;
        self.groups_in(executor.source())?;
        grouped::with_split(executor, by, &frame, |split| {
            for fit in &mut self.fits {
                let group = fit.group.clone().unwrap_or_default();
                match fit.score(executor.over(&split.group(&group))) {
                    Err(error) if super::gather::concerns_one_group(&error) => {
                        let message = "No held-out row could be scored.";
                        fit.summary.notes.push(Note::new(NoteKind::NotScored, message));
                    }
                    outcome => _ = outcome?,
                }
            }
            Ok(())
        })
    }
}

fn too_many(what: &str) -> Error {
    Error::usage(format!("{what} are too many to examine; the limit is {MOST_EXAMINED} fits"))
        .help(format!("choose fewer groups with {WHERE}"))
}
