//! Two-stage least squares, and the tests that say whether it was needed and can be trusted.
//!
//! The first stages' fitted values are appended to the moments as further columns. Whatever is
//! found in terms of those columns is then rewritten in terms of the design's own.

use super::linear::Solved;
use super::{FTest, FirstStage, Instruments};
use crate::design::{Design, Line, Role};
use crate::inference::{Covariance, Sandwich, Scores, Tester};
use crate::moments::Moments;
use crate::numeric::{Double, finite};
use crate::solve::{Basis, Root};
use crate::{Error, Executor, Options, Result, words};

pub(super) struct TwoStage<'a> {
    design: &'a Design,
    moments: &'a Moments,
    response: usize,
    endogenous: Vec<usize>,
    /// The exogenous predictors and the instruments.
    first: Basis<'a>,
    /// Each endogenous column's regression on those.
    stages: Vec<Line>,
    /// The moments, with those fitted values appended.
    extended: Moments,
}

impl<'a> TwoStage<'a> {
    pub fn new(design: &'a Design, moments: &'a Moments, response: usize) -> Self {
        let (endogenous, first) =
            (design.columns_with(Role::Endogenous), Basis::new(moments, design.exogenous()));
        let stages: Vec<Line> =
            endogenous.iter().map(|&column| first.regress(column).line).collect();
        let extended = moments.with_lines(&stages).sized_like(&endogenous);
        Self { design, moments, response, endogenous, first, stages, extended }
    }

    fn appended(&self) -> std::ops::Range<usize> {
        self.design.columns.len()..self.design.columns.len() + self.stages.len()
    }

    fn origin(&self, columns: usize) -> Vec<f64> {
        if self.design.intercept { self.moments.center(columns) } else { vec![0.0; columns] }
    }

    /// A root over the first `columns`, with each appended column replaced by a line.
    fn rewritten(&self, root: &Root, lines: &[Line], columns: usize) -> Root {
        let origin = self.origin(columns);
        root.rewritten(origin.clone(), |row| row.replacing(self.appended(), lines, &origin))
    }

    pub fn solve(&self) -> Result<Solved> {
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
            return Err(
                Error::model(format!("the instruments do not identify `{name}`")).help(help)
            );
        }
        let mut regression = basis.regress(self.response);
        let themselves: Vec<Line> =
            self.endogenous.iter().map(|&column| Line::of_column(column)).collect();
        let line = regression.line.replacing(self.appended(), &themselves, &self.origin(width));
        self.endogenous.iter().zip(self.appended()).for_each(|(&column, stand_in)| {
            regression.estimates[column] = regression.estimates[stand_in]
        });
        regression.estimates.truncate(width);

        let whitener = basis.whitener();
        let root = self.rewritten(&whitener, &themselves, width);
        let is_exact =
            Basis::new(self.moments, design.predictors()).regress(self.response).is_exact;
        Ok(Solved {
            residual: if is_exact {
                Double::ZERO
            } else {
                self.moments.length_of(&line.subtracted_from(self.response))
            },
            estimates: regression.estimates,
            line,
            unit_errors: root.lengths(),
            root,
            whitener: Some(self.rewritten(&whitener, &self.stages, self.response)),
            aliases: basis.aliases,
        })
    }

    /// Both tests obey the options' standard errors.
    pub fn tests(&self, executor: &Executor<'_>, options: &Options) -> Result<Instruments> {
        let design = self.design;
        let test =
            |basis: &Basis<'_>, response: usize, tested: Vec<usize>| -> Result<Option<FTest>> {
                let (regression, n) = (basis.regress(response), self.moments.n);
                let df_residual =
                    n.saturating_sub(basis.rank() as u64 + design.absorbed.parameters);
                let Some(sigma) = finite(regression.residual.value() / (df_residual as f64).sqrt())
                else {
                    return Ok(None);
                };
                let classical = Covariance::classical(basis, sigma, Some(df_residual as f64));
                let fitted = regression.line.replacing(
                    self.appended(),
                    &self.stages,
                    &self.origin(design.columns.len()),
                );
                let whitener = Some(self.rewritten(&classical.root, &self.stages, self.response));
                let scores = Scores::Residual(fitted.subtracted_from(response));
                let inferred = Sandwich { design, classical, whitener, scores, n, df_residual }
                    .infer(executor, options)?;
                let test = |covariance| {
                    Tester::new(&covariance, &regression.estimates, &basis.aliases)
                        .without(tested, None)
                };
                Ok(inferred.covariance.and_then(test))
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
