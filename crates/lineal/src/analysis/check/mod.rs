//! The seven assumptions of least squares, judged by the size of a breach and not by p alone.
//!
//! [`probes`] looks for curves that the model misses, and [`scan`] sums what the other checks need
//! in one pass. [`diagnosis`] turns those sums into verdicts, and does so again without any
//! [`outliers`]. [`advice`] then tries the remedies on the data.

mod advice;
mod binned;
mod changes;
mod classic;
mod deletion;
mod dependence;
mod diagnosis;
mod durbin_watson;
mod errors;
mod excerpt;
mod focus;
mod forward;
mod generalized;
mod group_sums;
mod groups;
mod influential;
mod judge;
mod ordered;
mod outliers;
mod piles;
mod powers;
mod probes;
mod proof;
mod replicates;
mod reshape;
mod result;
mod scan;
mod score_tests;
mod seasons;
mod spread;
mod stretches;
mod suspects;
mod trial;
mod trials;
mod vif;

pub use binned::Bin;
pub(crate) use binned::BinPass;
pub(crate) use excerpt::ExcerptPass;
pub(crate) use focus::PullsPass;
pub use focus::{Alternative, Control, Focus};
pub use result::*;
pub(crate) use scan::ScanPass;
pub(crate) use score_tests::ProbePass;

use diagnosis::{Depth, Diagnosis};

use super::picture::{Drawn, PicturePass};
use crate::base::{ErrorKind, Result, parallel};
use crate::fit::Fit;
use crate::pass::Executor;

impl Fit {
    /// Judges the outliers and the seven assumptions on the data that was fitted.
    ///
    /// ```
    /// # let x: Vec<f64> = (0..200).map(f64::from).collect();
    /// # let y: Vec<f64> = x.iter().map(|x| x * x + 90.0 * x.sin()).collect();
    /// # let data = lineal::Table::new().numbers("x", x).numbers("y", y);
    /// let check = lineal::fit("y ~ x", &data, &Default::default())?.check(&data)?;
    /// assert_eq!(check.assumptions[0].verdict, lineal::Verdict::Fail);
    /// assert_eq!(check.next.unwrap().formula, "y ~ x + I(x^2)");
    /// # Ok::<(), lineal::Error>(())
    /// ```
    pub fn check<'a>(&self, data: impl Into<Executor<'a>>) -> Result<Check> {
        self.judge(&self.options().executor(data), None)
    }

    /// The same with the [`focus`](Self::focus) on a term, if one is named.
    pub fn check_with_focus<'a>(
        &self,
        data: impl Into<Executor<'a>>,
        term: Option<&str>,
    ) -> Result<Check> {
        let executor = self.options().executor(data);
        let Some(term) = term else { return self.check(&executor) };
        self.column_in_focus(term)?;
        // A pass over few rows keeps only one thread busy. The cache reads for both, one at a time.
        let (executor, threads) = match excerpt::is_needed(&executor, &*self.measured(&executor)?) {
            true => (executor, 1),
            false => (executor.caching(), executor.threads()),
        };
        let (focus, check) =
            parallel::join(threads, || self.focus(&executor, term), || self.check(&executor));
        Ok(Check { focus: Some(focus?), ..check? })
    }

    /// If it reads the residuals, it also runs a pass for pictures and leaves its state.
    pub(crate) fn judge(
        &self,
        executor: &Executor<'_>,
        pictures: Option<(&PicturePass, &mut Option<Drawn>)>,
    ) -> Result<Check> {
        let found = Diagnosis::new(executor, (self, self), Depth::Figures, pictures)?;
        let mut check = advice::advise(executor, self, found)?;
        let is_curved = check.assumptions[Premise::FunctionalForm as usize].verdict.is_doubt();
        let outliers = &mut check.outliers;
        if outliers.verdict.is_doubt() && outliers.rows[0].studentized_residual.is_some() {
            let mut rows = Vec::from_iter(outliers.rows.iter().filter_map(|of| of.row));
            rows.sort_unstable();
            let is_run = rows.len() >= 3 && rows.array_windows().all(|[a, b]| a + 1 == *b);
            outliers.add(match is_curved {
                _ if is_run => "They follow each other, which suggests a break or an episode rather than slips: an indicator of those rows would model it.",
                true => "Look for a slip in the data, or for a pattern that the model misses.",
                false => "Look for a slip in the data.",
            });
        }
        if self.n <= errors::MOST_REFITTED {
            InfluentialRow::name_all(&mut check.influential, executor);
        }
        Ok(check)
    }
}

/// A variation that cannot be fitted is no error of the user's, but a request to stop still counts.
fn unless_stopped<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
        outcome => Ok(outcome.ok()),
    }
}
