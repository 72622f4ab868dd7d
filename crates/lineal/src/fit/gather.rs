//! Collects the outcomes of groups, and finds what is true of them all.

use super::{Fit, Fits, NotFitted, Overview, notes};
use crate::base::{Error, ErrorKind, Note, NoteKind, Result, words};
use crate::formula::Formula;
use crate::source::Levels;
use crate::spec::Options;

/// One group's fits, one for each response, or why it has none.
pub(super) type Outcome = Result<Vec<Fit>>;

/// Whoever takes all but the last batch of fits.
pub(super) type Take<'a> = Option<&'a mut dyn FnMut(&Fits) -> Result<()>>;

/// Whether other groups may fare better. A bad value, or a bad request, stops them all.
pub(super) fn concerns_one_group(error: &Error) -> bool {
    let is_whole = error.place.as_ref().is_some_and(|at| at.line.is_none() && at.row.is_none());
    matches!(error.kind, ErrorKind::Model | ErrorKind::Convergence)
        || error.kind == ErrorKind::Data && is_whole && error.column.is_none()
}

pub(super) struct Gatherer<'a, 't> {
    formula: &'a Formula,
    by: &'a str,
    options: &'a Options,
    take: Take<'t>,
    /// The latest batch that had any.
    fits: Vec<Fit>,
    /// The first group's.
    firsts: Vec<Fit>,
    not_fitted: Vec<NotFitted>,
    first_error: Option<Error>,
    /// How many rows were fitted, and how many more those groups had.
    rows: [u64; 2],
    /// The notes on levels that no group has met.
    unmet: Vec<Note>,
}

impl<'a, 't> Gatherer<'a, 't> {
    pub fn new(
        (formula, by): (&'a Formula, &'a str),
        options: &'a Options,
        take: Take<'t>,
    ) -> Self {
        let (fits, firsts, not_fitted, first_error, rows, unmet) = Default::default();
        Self { formula, by, options, take, fits, firsts, not_fitted, first_error, rows, unmet }
    }

    /// Takes in a batch, and hands over the one before. Without a taker there must be only one.
    pub fn add<'n>(
        &mut self,
        outcomes: impl ExactSizeIterator<Item = (&'n str, Outcome)>,
    ) -> Result<()> {
        let mut fits = Vec::with_capacity(outcomes.len());
        for (name, outcome) in outcomes {
            match outcome {
                Ok(mut own) => {
                    self.admit(&mut own)?;
                    fits.extend(own);
                }
                Err(error) if concerns_one_group(&error) => {
                    self.not_fitted
                        .push(NotFitted { group: name.to_owned(), reason: error.problem.clone() });
                    self.first_error.get_or_insert(error);
                }
                Err(error) => return Err(error),
            }
        }
        if fits.is_empty() {
            return Ok(());
        }
        let earlier = Fits {
            fits: std::mem::replace(&mut self.fits, fits),
            overview: Some(self.overview(0)),
        };
        self.take.as_mut().filter(|_| !earlier.is_empty()).map_or(Ok(()), |take| take(&earlier))
    }

    fn admit(&mut self, fits: &mut [Fit]) -> Result<()> {
        let is_unmet = |note: &Note| note.kind == NoteKind::UnmetLevel;
        if self.firsts.is_empty() {
            self.unmet = fits[0].notes.iter().filter(|note| is_unmet(note)).cloned().collect();
            self.firsts = fits.to_vec();
        }
        self.rows = [self.rows[0] + fits[0].n, self.rows[1] + fits[0].n_dropped];
        for (fit, first) in fits.iter_mut().zip(&self.firsts) {
            if fit.outcome().zip(first.outcome()).is_some_and(|(a, b)| a != b) {
                let problem =
                    format!("the groups do not share the same two values of `{}`", fit.response);
                return Err(Error::model(problem)
                    .help("name the outcome to model: I(column == \"value\") ~ ..."));
            }
            // A level that one group lacks may be in another.
            self.unmet.retain(|note| fit.notes.contains(note));
            fit.summary.notes.retain(|note| !is_unmet(note));
        }
        Ok(())
    }

    fn overview(&self, dropped: u64) -> Overview {
        let whole = Overview::new(self.formula, &self.firsts, self.rows[0], dropped);
        Overview { by: Some(self.by.to_owned()), ..whole }
    }

    /// The last batch, with the overview of all. So many rows were read, and these notes made on them.
    pub fn finish(self, names: &Levels, (rows, mut notes): (u64, Vec<Note>)) -> Result<Fits> {
        if self.fits.is_empty() {
            return Err(self.nothing_fitted());
        }
        notes.extend(self.on_failures(&self.not_fitted));
        // Rows outside a subset were never to be used, and those with counts stand for more.
        let (options, n) = (self.options, self.rows[0]);
        let is_subset =
            options.r#where.is_some() || options.holdout.is_some() || options.counts.is_some();
        let rows = if is_subset { n + self.rows[1] } else { rows };
        if notes.is_empty() && n < rows && !is_subset {
            let (dropped, rows) = (words::count(rows - n), words::counted(rows, "row"));
            let message = format!("Dropped {dropped} of {rows}, which no group could use.");
            notes.push(Note::new(NoteKind::RowsDropped, message));
        }
        let unmet = self.unmet.iter().filter(|_| self.not_fitted.is_empty()).cloned();
        notes.extend(unmet.chain(notes::on_spelling(self.by, names)));
        if self.firsts.len() > 1 {
            notes.push(super::multivariate::left_out());
        }
        let whole = self.overview(rows - n);
        Ok(Fits {
            fits: self.fits,
            overview: Some(Overview { not_fitted: self.not_fitted, notes, ..whole }),
        })
    }

    fn nothing_fitted(&self) -> Error {
        let Some((first, error)) = self.not_fitted.first().zip(self.first_error.as_ref()) else {
            return Error::data(format!("no row has a value of `{}`", self.by)).in_column(self.by);
        };
        let (by, name, why) = (self.by, &first.group, error.problem.unspelled());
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
