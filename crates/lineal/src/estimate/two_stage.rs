//! Two-stage least squares, and the tests that say whether it was needed and can be trusted.
//!
//! The first stages' fitted values are appended to the moments as further columns. Whatever is
//! found in terms of those columns is then rewritten in terms of the design's own.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::least_squares::Solved;
use super::{
    Answer, Estimates, Estimator, Extras, Feature, Goodness, ModelKind, OverallTest, Prepared,
    Profile, Reading, Solution, Task,
};
use crate::base::{Double, Error, Note, Result, finite, note, words};
use crate::design::{Design, LinearCombination, Role};
use crate::infer::{Covariance, FTest, Inference, Sandwich, Scores};
use crate::moments::{Basis, Moments, Root};

/// Whether instruments are strong, and whether they were needed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Instruments {
    /// One for each instrumented column.
    pub first_stage: Vec<FirstStage>,
    /// The test that least squares would have done.
    pub wu_hausman: Option<FTest>,
}

/// How strongly the instruments move one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FirstStage {
    /// The column.
    pub term: String,
    /// The test that they do not. Under 10 they are weak.
    pub f: Option<FTest>,
}

impl FirstStage {
    pub(crate) fn is_weak(&self) -> bool {
        self.f.is_some_and(|test| test.value < 10.0)
    }
}

#[derive(Debug)]
pub(crate) struct TwoStage;

impl Estimator for TwoStage {
    fn profile(&self) -> Profile {
        let (name, kind) = ("instruments".to_owned(), ModelKind::Linear);
        Profile { name, kind, reading: Reading::Own, closed_form: Some(line) }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Instruments | Groups | Subset | Weights | Time | Holdout
            | Folds | Classical | Robust | LeverageCorrected | Hac | Cluster | Test | Anova
            | Check | MeanInterval | PredictionInterval => Answer::Yes,
            Absorbed | Random | Family | Penalty | Descent | Boost | Leverage | Explain
            | Surface => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let measured = data.measure(task)?;
        if measured.design.predictors().is_empty() && !measured.design.absorbs() {
            return Err(super::nothing_to_estimate());
        }
        let stages = Stages::new(&measured.design, &measured.moments);
        let (solved, instruments) = (stages.solve()?, stages.tests(&measured.design, task)?);
        let (notes, cv) =
            (Vec::from_iter(on_weakness(&instruments)), task.cross_validate(&measured, line)?);
        let extras = Extras { notes, cv, instruments: Some(instruments), ..Extras::default() };
        let estimates = solved.describe(measured, OverallTest::Wald, extras);
        // It maximises no likelihood.
        Ok(Estimates { goodness: Goodness { likelihood: None, ..estimates.goodness }, ..estimates })
    }
}

fn line(design: &Design, moments: &Moments) -> Result<LinearCombination> {
    Ok(Stages::new(design, moments).solve()?.solution.line)
}

fn on_weakness(instruments: &Instruments) -> Option<Note> {
    let weak = instruments.first_stage.iter().filter(|stage| stage.is_weak());
    let weak = Some(words::names(weak.map(|stage| &stage.term))).filter(|of| !of.is_empty())?;
    Some(note!(
        WeakInstruments,
        "The instruments for {weak} are weak (first-stage F under 10), so the estimates and intervals are unreliable."
    ))
}

struct Stages<'a> {
    design: &'a Design,
    moments: &'a Moments,
    response: usize,
    endogenous: Vec<usize>,
    /// The exogenous predictors and the instruments.
    first: Basis<'a>,
    /// Each endogenous column's regression on those.
    stages: Vec<LinearCombination>,
    /// The moments, with those fitted values appended.
    extended: Moments,
}

impl<'a> Stages<'a> {
    fn new(design: &'a Design, moments: &'a Moments) -> Self {
        let (endogenous, first) =
            (design.columns_with(Role::Endogenous), Basis::new(moments, design.exogenous()));
        let stages: Vec<LinearCombination> =
            endogenous.iter().map(|&column| first.regress(column).line).collect();
        let extended = moments.with_lines(&stages).sized_like(&endogenous);
        let response = design.response_column();
        Self { design, moments, response, endogenous, first, stages, extended }
    }

    fn appended(&self) -> std::ops::Range<usize> {
        self.design.columns.len()..self.design.columns.len() + self.stages.len()
    }

    fn origin(&self, columns: usize) -> Vec<f64> {
        if self.design.intercept { self.moments.center(columns) } else { vec![0.0; columns] }
    }

    /// A root over the first `columns`, with each appended column replaced by a line.
    fn rewritten(&self, root: &Root, lines: &[LinearCombination], columns: usize) -> Root {
        let origin = self.origin(columns);
        root.rewritten(origin.clone(), |row| row.replacing(self.appended(), lines, &origin))
    }

    fn solve(&self) -> Result<Solved> {
        let (design, width) = (self.design, self.design.predictors().end);
        let exogenous = design.predictors().filter(|column| !self.endogenous.contains(column));
        let basis = Basis::new(&self.extended, exogenous.chain(self.appended()));
        if let Some(alias) =
            basis.aliases.iter().find(|alias| self.appended().contains(&alias.column))
        {
            let name = &design.columns[self.endogenous[alias.column - self.appended().start]].name;
            let help = format!(
                "each of the {} needs an instrument of its own, which moves it and is not among the predictors",
                words::counted(self.endogenous.len() as u64, "instrumented column"),
            );
            let problem = format!("the instruments do not identify `{name}`");
            return Err(Error::model(problem).help(help));
        }
        let mut regression = basis.regress(self.response);
        let themselves: Vec<LinearCombination> =
            self.endogenous.iter().map(|&column| LinearCombination::of_column(column)).collect();
        let line = regression.line.replacing(self.appended(), &themselves, &self.origin(width));
        self.endogenous.iter().zip(self.appended()).for_each(|(&column, stand_in)| {
            regression.estimates[column] = regression.estimates[stand_in]
        });
        regression.estimates.truncate(width);

        let whitener = basis.whitener();
        let root = self.rewritten(&whitener, &themselves, width);
        let is_exact =
            Basis::new(self.moments, design.predictors()).regress(self.response).is_exact;
        let residual = self.moments.length_of(&line.subtracted_from(self.response));
        let residual = if is_exact { Double::ZERO } else { residual };
        let whitener = Some(self.rewritten(&whitener, &self.stages, self.response));
        let solution =
            Solution { coefficients: regression.estimates, line, aliases: basis.aliases };
        Ok(Solved { solution, residual, unit_errors: root.lengths(), root, whitener })
    }

    /// Both tests obey the standard errors that were asked for.
    fn tests(&self, design: &Arc<Design>, task: Task<'_>) -> Result<Instruments> {
        let test = |basis: &Basis<'_>, response: usize, tested: Vec<usize>| {
            let (regression, n) = (basis.regress(response), self.moments.n);
            let df_residual = n.saturating_sub(basis.rank() as u64 + design.absorbed.parameters);
            let sigma = finite(regression.residual.value() / (df_residual as f64).sqrt());
            let Some(sigma) = sigma else { return Result::<_>::Ok(None) };
            let classical = Covariance::classical(basis, sigma, Some(df_residual as f64));
            let origin = self.origin(design.columns.len());
            let fitted = regression.line.replacing(self.appended(), &self.stages, &origin);
            let whitener = Some(self.rewritten(&classical.root, &self.stages, self.response));
            let (design, scores) =
                (design.clone(), Scores::Residual(fitted.subtracted_from(response)));
            let sandwich = Sandwich { design, classical, whitener, scores, n, df_residual };
            let Some(covariance) = task.infer(sandwich)?.covariance else { return Ok(None) };
            Ok(Inference::new(&covariance, &regression.estimates, &basis.aliases)
                .without(tested, None))
        };
        let first_stage = |&column: &usize| {
            let f = test(&self.first, column, design.columns_with(Role::Instrument))?;
            Ok(FirstStage { term: design.columns[column].name.clone(), f })
        };
        // If the predictors are exogenous, their fitted values add nothing to them.
        let augmented = Basis::new(&self.extended, design.predictors().chain(self.appended()));
        Ok(Instruments {
            first_stage: self.endogenous.iter().map(first_stage).collect::<Result<_>>()?,
            wu_hausman: test(&augmented, self.response, self.appended().collect())?,
        })
    }
}
