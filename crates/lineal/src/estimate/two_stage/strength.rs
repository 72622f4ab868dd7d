//! The tests that say whether instruments were needed and can be trusted. Each is a regression of
//! its own, under the standard errors that were asked for.

use serde::{Deserialize, Serialize};

use super::Stages;
use crate::base::{Note, Result, finite, note, words};
use crate::design::{LinearCombination, Role};
use crate::estimate::Task;
use crate::estimate::least_squares::Solved;
use crate::infer::{
    Coefficient, Covariance, Errors, ErrorsKind, FTest, Inference, Sandwich, Scores,
};
use crate::moments::{Basis, Measured};

/// Instruments are weak if a column's conditional F is under this.
const WEAK: f64 = 10.0;

/// Whether instruments are strong, valid and needed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Instruments {
    /// One for each instrumented column.
    pub first_stage: Vec<FirstStage>,
    /// The same for what the other instrumented columns leave of each: Sanderson and Windmeijer's.
    #[serde(default)]
    pub conditional_f: Vec<FirstStage>,
    /// The columns whose instruments are weak, with a conditional F under 10.
    #[serde(default)]
    pub weak: Vec<String>,
    /// The test that least squares would have done.
    pub wu_hausman: Option<FTest>,
    /// The test that the instruments agree, if there are more than are needed.
    pub overidentification: Option<FTest>,
    /// For a single instrumented column, the values of its coefficient that Anderson and Rubin's
    /// test does not reject, as intervals with `None` for no bound. It holds however weak the
    /// instruments are. Under robust errors it is found only if they are weak.
    pub anderson_rubin: Option<Vec<[Option<f64>; 2]>>,
    /// Their test that the coefficient is zero.
    pub anderson_rubin_test: Option<FTest>,
}

/// How strongly the instruments move one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FirstStage {
    /// The column.
    pub term: String,
    /// The test that they do not.
    pub f: Option<FTest>,
}

impl Instruments {
    pub(crate) fn are_weak(&self) -> bool {
        let is_weak = |stage: &FirstStage| stage.f.is_some_and(|test| test.value < WEAK);
        !self.weak.is_empty() || self.first_stage.iter().any(is_weak)
    }

    /// Gives a weakly instrumented coefficient Anderson and Rubin's p-value and interval.
    pub(crate) fn amend(&self, table: &mut [Coefficient]) {
        let Some(set) = self.anderson_rubin.as_ref() else { return };
        for row in table.iter_mut().filter(|row| self.weak.contains(&row.term)) {
            row.p_value = self.anderson_rubin_test.map(|test| test.p_value);
            if let [[low, high]] = set[..] {
                (row.conf_low, row.conf_high) = (low, high);
            }
        }
    }

    pub(super) fn on_weakness(&self) -> Option<Note> {
        let weak = (!self.weak.is_empty()).then(|| words::names(&self.weak))?;
        let (kind, instead) = match (self.first_stage.len(), &self.anderson_rubin) {
            (1, Some(_)) => (
                "first-stage",
                "Its own p-value and interval in `fit` are Anderson and Rubin's, which do hold.",
            ),
            (1, None) => ("first-stage", "There is no test or interval."),
            _ => (
                "conditional",
                "There is no test or interval: find stronger instruments, or instrument fewer columns.",
            ),
        };
        Some(note!(
            WeakInstruments,
            "The instruments for {weak} are weak ({kind} F under 10), so no standard error holds for it, or for a coefficient that moves with it. {instead}"
        ))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Auxiliary<'a> {
    pub stages: &'a Stages<'a>,
    pub measured: &'a Measured,
    pub task: Task<'a>,
}

impl Auxiliary<'_> {
    /// Regresses a combination of the design's columns on some of the extended ones. `None` if that
    /// leaves no errors to work with.
    pub fn regress<T>(
        &self,
        response: &LinearCombination,
        columns: impl IntoIterator<Item = usize>,
        work: impl FnOnce(Inference<'_>) -> Option<T>,
    ) -> Result<Option<T>> {
        let Self { stages, measured, task } = *self;
        let moments = stages.extended.with_lines(std::slice::from_ref(response));
        let basis = Basis::new(&moments, columns);
        let regression = basis.regress(stages.appended().end);
        let df = moments.n.saturating_sub(basis.rank() as u64 + stages.design.absorbed.parameters)
            as f64;
        let Some(sigma) = finite(regression.residual.value() / df.sqrt()) else { return Ok(None) };
        let classical = Covariance::classical(&basis, sigma, Some(df));
        let origin = stages.origin(stages.design.columns.len());
        let fitted = regression.line.replacing(stages.appended(), &stages.stages, &origin);
        let scores = Scores::Residual(fitted.zeroed().plus(1.0, response).plus(-1.0, &fitted));
        let whitener = stages.rewritten(&classical.root, &stages.stages, stages.response);
        let sandwich =
            Sandwich::new(measured, classical, scores, basis.rank()).whitened_by(Some(whitener));
        let covariance = task.infer(sandwich)?.covariance;
        Ok(covariance
            .and_then(|of| work(Inference::new(&of, &regression.estimates, &basis.aliases))))
    }

    fn is_robust(&self) -> bool {
        self.task.errors.kind.is_some_and(ErrorsKind::is_robust)
    }

    /// The test that the instruments add nothing to the exogenous columns and some fitted values.
    fn instruments_add(
        &self,
        response: &LinearCombination,
        fitted: Vec<usize>,
    ) -> Result<Option<FTest>> {
        let design = self.stages.design;
        let columns = design.exogenous().into_iter().chain(fitted);
        self.regress(response, columns, |of| {
            of.without(design.columns_with(Role::Instrument), None)
        })
    }

    /// What the instruments explain of one instrumented column's residual on the others.
    fn conditional(&self, at: usize) -> Result<Option<FTest>> {
        let Stages { design, endogenous, extended, .. } = self.stages;
        let appended = self.stages.appended();
        let others: Vec<usize> = appended.clone().filter(|&of| of != appended.start + at).collect();
        let exogenous = design.predictors().filter(|column| !endogenous.contains(column));
        let found = Basis::new(extended, exogenous.chain(others.clone())).regress(endogenous[at]);
        let mut slopes = vec![0.0; design.columns.len()];
        others
            .iter()
            .for_each(|&of| slopes[endogenous[of - appended.start]] = -found.estimates[of]);
        slopes[endogenous[at]] = 1.0;
        self.instruments_add(&LinearCombination::through_zero(slopes), others)
    }

    /// Sargan's test, or under robust errors Wald's on the same regression.
    fn overidentification(&self, solved: &Solved) -> Result<Option<FTest>> {
        let Stages { design, moments, first, response, .. } = self.stages;
        let rank = design.predictors().len() - solved.solution.aliases.len();
        let (count, residual) =
            (first.rank().saturating_sub(rank), solved.solution.line.subtracted_from(*response));
        if count == 0 || solved.residual.value() == 0.0 {
            return Ok(None);
        }
        let test = self.instruments_add(&residual, self.stages.appended().collect())?;
        let sargan = |FTest { value, df2, .. }| {
            let rows = (moments.n - design.absorbed.parameters) as f64;
            FTest::new(rows * value / (df2? + value * count as f64), count as u64, None)
        };
        Ok(if self.is_robust() { test } else { test.and_then(sargan) })
    }

    /// Also returns the columns whose instruments are weak.
    pub fn tests(&self, solved: &Solved) -> Result<(Instruments, Vec<usize>)> {
        let Stages { design, endogenous, response, .. } = self.stages;
        let errors = Errors { kind: None, lags: None };
        let classical = Self { task: Task { errors, ..self.task }, ..*self };
        let (mut first_stage, mut conditional_f, mut weak) = (Vec::new(), Vec::new(), Vec::new());
        for (at, &column) in endogenous.iter().enumerate() {
            let f = self.instruments_add(&LinearCombination::of_column(column), Vec::new())?;
            let conditional = if endogenous.len() == 1 { f } else { self.conditional(at)? };
            // Too few clusters for a test are no proof of strength.
            let judged =
                if conditional.is_none() { classical.conditional(at)? } else { conditional };
            weak.extend(
                judged
                    .filter(|test| test.value < WEAK && solved.residual.value() > 0.0)
                    .map(|_| column),
            );
            let term = &design.columns[column].name;
            first_stage.push(FirstStage { term: term.clone(), f });
            conditional_f.push(FirstStage { term: term.clone(), f: conditional });
        }
        // If the predictors are exogenous, their fitted values add nothing to them.
        let (response, fitted) = (LinearCombination::of_column(*response), self.stages.appended());
        let augmented = design.predictors().chain(fitted.clone());
        let is_cheap = !self.is_robust() && design.columns_with(Role::Instrument).len() <= 50;
        let is_wanted = endogenous.len() == 1 && (is_cheap || !weak.is_empty());
        let found = is_wanted.then(|| self.anderson_rubin(solved)).transpose()?.flatten();
        let (anderson_rubin, anderson_rubin_test) = found.unzip();
        let instruments = Instruments {
            first_stage,
            conditional_f,
            weak: weak.iter().map(|&column| design.columns[column].name.clone()).collect(),
            wu_hausman: self.regress(&response, augmented, |of| of.without(fitted, None))?,
            overidentification: self.overidentification(solved)?,
            anderson_rubin,
            anderson_rubin_test,
        };
        Ok((instruments, weak))
    }
}
