//! Two-stage least squares.
//!
//! The first stages' fitted values are appended to the moments as further columns. Whatever is
//! found in terms of those columns is then rewritten in terms of the design's own.

mod anderson_rubin;
mod formula;
mod strength;

pub use strength::{FirstStage, Instruments};

use super::least_squares::Solved;
use super::{
    Answer, Estimates, Estimator, Extras, Feature, Goodness, ModelKind, OverallTest, Prepared,
    Profile, Reading, Solution, Task,
};
use crate::base::{Double, Error, Result, words};
use crate::design::{Design, LinearCombination, Role};
use crate::moments::{Basis, Moments, Root};

#[derive(Debug)]
pub(crate) struct TwoStage;

impl Estimator for TwoStage {
    fn profile(&self) -> Profile {
        let (name, kind) = ("instruments".to_owned(), ModelKind::Linear);
        Profile { name, kind, reading: Reading::Own, closed_form: Some(solve) }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Instruments | Groups | Subset | Weights | Counts | Time
            | Holdout | Folds | Classical | Robust | LeverageCorrected | Hac | Cluster | Test
            | Anova | Check | MeanInterval | PredictionInterval => Answer::Yes,
            Absorbed | Random | Family | Penalty | Descent | Boost | Leverage | Explain
            | Surface | Resistant | Quantile | Nonnegative => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let measured = data.measure(task)?;
        formula::check(&measured.design)?;
        if measured.design.predictors().is_empty() && !measured.design.absorbs() {
            return Err(super::nothing_to_estimate());
        }
        let stages = Stages::new(&measured.design, &measured.moments);
        let solved = stages.solve()?;
        let (instruments, weak) =
            strength::Auxiliary { stages: &stages, measured: &measured, task }.tests(&solved)?;
        let weak = moving_with(&solved.root, &weak);
        let (notes, cv) =
            (Vec::from_iter(instruments.on_weakness()), task.validation(&measured, solve)?);
        let extras =
            Extras { notes, cv, weak, instruments: Some(instruments), ..Extras::default() };
        let estimates = solved.describe(measured, OverallTest::Wald, extras);
        // It maximises no likelihood.
        Ok(Estimates { goodness: Goodness { likelihood: None, ..estimates.goodness }, ..estimates })
    }
}

fn solve(design: &Design, moments: &Moments) -> Result<Solution> {
    Ok(Stages::new(design, moments).solve()?.solution)
}

/// These columns, and each whose coefficient owes a tenth of its variance to one of theirs.
fn moving_with(root: &Root, weak: &[usize]) -> Vec<usize> {
    let (lengths, mut moving) = (root.lengths(), Vec::new());
    for &column in weak {
        let mut direction = vec![0.0; root.rows.len()];
        root.add_column(column, lengths[column].recip(), &mut direction);
        let shared = root.weighted_sum(&direction).coefficients();
        moving.extend((0..lengths.len()).filter(|&at| (shared[at] / lengths[at]).powi(2) > 0.1));
    }
    moving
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
}
