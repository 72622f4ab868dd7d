//! The seven assumptions of least squares, judged by the size of a breach and not by p alone.
//!
//! [`probes`] looks for curves that the model misses, [`scan`] sums what the other checks need in
//! one pass, and [`judge`] and [`dependence`] turn those sums into verdicts.

mod binned;
mod classic;
mod dependence;
mod generalized;
mod groups;
mod influential;
mod judge;
mod probes;
mod result;
mod scan;
mod spread;
mod vif;

pub use binned::Bin;
pub(crate) use binned::BinPass;
pub(crate) use generalized::ProbePass;
pub use result::*;
pub(crate) use scan::ScanPass;

use super::picture::{Drawn, PicturePass};
use crate::base::{Place, Result, note};
use crate::estimate::ModelKind;
use crate::fit::{Fit, Residuals};
use crate::pass::Executor;

impl Fit {
    /// Judges the seven assumptions on the data that was fitted.
    ///
    /// ```
    /// # let x: Vec<f64> = (0..200).map(f64::from).collect();
    /// # let y: Vec<f64> = x.iter().map(|x| x * x + 90.0 * x.sin()).collect();
    /// # let data = lineal::Table::new().numbers("x", x).numbers("y", y);
    /// let check = lineal::fit("y ~ x", &data, &Default::default())?.check(&data)?;
    /// assert_eq!(check.assumptions[0].verdict, lineal::Verdict::Fail);
    /// assert!(check.assumptions[0].remedy.as_ref().unwrap().contains("I(x^2)"));
    /// # Ok::<(), lineal::Error>(())
    /// ```
    pub fn check<'a>(&self, data: impl Into<Executor<'a>>) -> Result<Check> {
        self.judge(&self.options().executor(data), None)
    }

    /// If it reads the residuals, it also runs a pass for pictures and leaves its state.
    pub(crate) fn judge(
        &self,
        executor: &Executor<'_>,
        pictures: Option<(&PicturePass, &mut Option<Drawn>)>,
    ) -> Result<Check> {
        let measured = self.measured(executor)?;
        let residuals = Residuals::new(self, &measured);
        let (collinearity, vif) = vif::judge(self, &measured)?;
        let mut check = Check::new(self.summary().clone(), vif);
        let by_groups = match self.kind() {
            ModelKind::Generalized(_) => {
                let rows = (&*measured, residuals);
                return generalized::judge(executor, self, rows, collinearity, check);
            }
            ModelKind::Mixed => groups::random(self),
            ModelKind::Linear => groups::absorbed(self),
        };
        if residuals.sigma == 0.0 || residuals.df < 3.0 {
            let untestable =
                |name: Premise| name.untestable("The fit leaves too little error to judge by.");
            check.assumptions = Premise::ALL.map(untestable).into();
            check.assumptions[Premise::NoCollinearity as usize] = collinearity;
            return Ok(check);
        }

        let probed = probes::probe(executor, self, &measured, &residuals)?;
        let (pass, drawn) = pictures.unzip();
        let mut scanned = scan::scan(executor, &measured, residuals, &probed, pass)?;
        self.check_rows(executor, scanned.n as u64)?;
        self.check_residuals(
            executor,
            &measured,
            scanned.sigma * scanned.sums.classic.lag.squares.sqrt(),
        )?;
        if let Some(drawn) = drawn {
            *drawn = scanned.sums.pictures.take();
        }
        let (fit, has_order) = (self, !executor.is_remote());
        let (measured, probed, scanned) = (&*measured, &probed, &scanned);
        let evidence = judge::Evidence { fit, measured, probed, scanned, has_order };
        check.assumptions = vec![
            evidence.functional_form()?,
            evidence.zero_mean()?,
            evidence.exogeneity(),
            by_groups.clone().unwrap_or_else(|| evidence.independence()),
            evidence.constant_variance(),
            collinearity,
            evidence.normality(),
        ];
        check.advice = evidence.reconcile(&mut check.assumptions)?;
        check.classic = by_groups.is_none().then(|| classic::statistics(&evidence));
        if self.has_leverage() {
            check.influential.clone_from(&scanned.influential);
        } else {
            check.summary.notes.push(note!(NoLeverage, "No influential rows are listed, as this kind of fit leaves the rows' leverages unknown."));
        }
        if let Some(row) =
            check.influential.first().filter(|row| row.cooks_distance > 1.0 && self.n >= 30)
        {
            let place = Place { source: row.source.clone(), line: row.line, row: row.row };
            check.summary.notes.push(note!(DominantRow, "One row dominates the fit and may cause any failure here. Look at it first: {place}."));
        }
        Ok(check)
    }
}
