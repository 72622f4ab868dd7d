//! Type II tests by the likelihood ratio. Wald's lose all power as an effect grows (Hauck and
//! Donner), and there are none under separation.

use foldhash::HashMap;

use super::Likelihood;
use crate::base::Result;
use crate::design::CONSTANT;
use crate::estimate::reweight::{Minimum, Reweighting};
use crate::infer::{FTest, TermTest};
use crate::loss::GlmPredictor;
use crate::moments::Basis;

impl Likelihood<'_> {
    /// `null` is the constant and the deviance of the model without predictors.
    pub(super) fn term_tests(
        &self,
        null: (f64, f64),
        whole: &Minimum,
        (dispersion, df): (f64, Option<f64>),
    ) -> Result<Vec<TermTest>> {
        let design = &self.measured.design;
        let mut known =
            HashMap::from_iter([(Vec::new(), (whole.totals.deviance, self.basis.rank()))]);
        let mut without = |mut columns: Vec<usize>| -> Result<(f64, usize)> {
            columns.sort_unstable();
            if !known.contains_key(&columns) {
                known.insert(columns.clone(), self.without(&columns, null)?);
            }
            Ok(known[&columns])
        };
        let mut tests = Vec::new();
        for term in design.predictor_terms() {
            let higher = design.columns_above(term);
            let (lacking, fewer) =
                without([higher.clone(), term.columns.clone().collect()].concat())?;
            let (deviance, rank) = without(higher)?;
            let count = rank - fewer;
            let test =
                FTest::new((lacking - deviance) / dispersion / count as f64, count as u64, df);
            tests.push(TermTest::new(&term.name, count, test, None));
        }
        Ok(tests)
    }

    /// The deviance and the rank without some columns, which are in order. A constant is kept.
    fn without(&self, dropped: &[usize], (level, deviance): (f64, f64)) -> Result<(f64, usize)> {
        let (predictors, loss) = (self.measured.design.predictors(), self.of.loss);
        let first = if self.constant.is_some() { CONSTANT } else { predictors.start };
        let columns: Vec<usize> =
            (first..predictors.end).filter(|at| dropped.binary_search(at).is_err()).collect();
        let rank = Basis::new(&self.measured.moments, columns.clone()).rank();
        if rank == usize::from(self.constant.is_some()) {
            return Ok((deviance, rank));
        }
        let reweighting =
            Reweighting::new(self.executor, self.measured, (columns, predictors.end), rank)?;
        let mut start = self.flat(level).zeroed();
        let guess = reweighting.guess(&GlmPredictor::new(loss, start.clone()))?;
        start.slopes[CONSTANT] = level;
        Ok((
            reweighting.minimize(GlmPredictor::new(loss, start), deviance, &guess)?.totals.deviance,
            rank,
        ))
    }
}
