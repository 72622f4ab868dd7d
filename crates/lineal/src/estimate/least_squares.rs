//! Ordinary least squares, in closed form.

use std::f64::consts::TAU;
use std::sync::Arc;

use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, Goodness, ModelKind, OverallTest,
    Prepared, Profile, Reading, Solution, Task, Uncertainty,
};
use crate::base::{Double, Note, NoteKind, Result, finite, note};
use crate::design::Design;
use crate::infer::{Covariance, FTest, Sandwich, Scores};
use crate::moments::{Basis, Measured, Moments, Regression, Root};

#[derive(Debug)]
pub(crate) struct LeastSquares;

impl Estimator for LeastSquares {
    fn profile(&self) -> Profile {
        let (name, kind) = ("least squares".to_owned(), ModelKind::Linear);
        Profile { name, kind, reading: Reading::SharedMoments, closed_form: Some(solve) }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Groups | Subset | Weights | Counts | Time | Holdout | Folds
            | Classical | Robust | LeverageCorrected | Hac | Cluster | Test | Anova | Check
            | Leverage | Explain | Surface | MeanInterval | PredictionInterval => Answer::Yes,
            Instruments | Absorbed | Random | Family | Penalty | Descent | Boost | Resistant
            | Quantile | Nonnegative => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let measured = data.measure(task)?;
        if measured.design.predictors().is_empty() && !measured.design.absorbs() {
            return Err(super::nothing_to_estimate());
        }
        let basis = measured.basis();
        let Regression { estimates, line, residual, .. } =
            basis.regress(measured.design.response_column());
        let (root, unit_errors) = (basis.whitener(), basis.unit_errors());
        let solution = Solution { coefficients: estimates, line, aliases: basis.aliases };
        let solved = Solved { solution, residual, root, unit_errors, whitener: None };
        let extras = Extras { cv: task.validation(&measured, solve)?, ..Extras::default() };
        Ok(solved.describe(measured, OverallTest::Squares, extras))
    }
}

pub(super) fn solve(design: &Design, moments: &Moments) -> Result<Solution> {
    let basis = Basis::new(moments, design.predictors());
    let Regression { estimates, line, .. } = basis.regress(design.response_column());
    Ok(Solution { coefficients: estimates, line, aliases: basis.aliases })
}

/// What least squares finds in the moments, in one stage or two.
pub(super) struct Solved {
    pub solution: Solution,
    /// The root of the residual sum of squares.
    pub residual: Double,
    /// The root of the covariance, and the standard errors, for errors of unit variance.
    pub root: Root,
    pub unit_errors: Vec<f64>,
    /// See [`Sandwich::whitener`].
    pub whitener: Option<Root>,
}

impl Solved {
    /// Adds what follows from the residual sum of squares.
    pub fn describe(
        self,
        measured: Arc<Measured>,
        overall: fn(Option<FTest>) -> OverallTest,
        extras: Extras,
    ) -> Estimates {
        let Self { solution, residual, root, unit_errors, whitener } = self;
        let (design, n) = (&measured.design, measured.moments.n);
        let (response, df_residual) =
            (design.response_column(), measured.df_residual(solution.aliases.len()));
        let (rank, df, total) = (n - df_residual, df_residual as f64, measured.total(response));
        let has_constant = measured.basis().constant().is_some();
        let df_model = rank.saturating_sub(u64::from(has_constant) + design.absorbed.parameters);
        // With only a constant the two are one number, found in two ways.
        let residual = if df_model == 0 { total } else { residual };

        let (errors, mut notes) = Goodness::of_line(&measured, residual);
        notes.extend(on_exactness(design, total, residual, df));
        let unexplained = (residual / total).powi(2);
        let log_variance = 2.0 * residual.value().ln() - (n as f64).ln();
        let likelihood = (measured.log_weights - n as f64 * (TAU.ln() + 1.0 + log_variance)) / 2.0;
        let adjusted = Double::ONE - unexplained * (df + df_model as f64) / df;
        let (adj_r_squared, likelihood) =
            (finite(adjusted.value()), Some((likelihood, rank as usize + 1)));
        let sigma = finite((residual / Double::from(df).sqrt()).value());
        let goodness = Goodness { adj_r_squared, sigma, likelihood, ..errors };
        let uncertainty = goodness.sigma.map_or(Uncertainty::Unknown, |sigma| {
            let classical = Covariance::of_root(root, &unit_errors, sigma, Some(df));
            let scores = Scores::Residual(solution.line.subtracted_from(response));
            let f = ((Double::ONE - unexplained) / unexplained).value() * df / df_model as f64;
            let sandwich = Sandwich::new(
                &measured,
                classical,
                scores,
                design.predictors().len() - solution.aliases.len(),
            )
            .whitened_by(whitener);
            Uncertainty::Sandwich(sandwich, overall(FTest::new(f, df_model, Some(df))))
        });
        let method = FitMethod::Exact;
        Estimates { method, measured, solution, goodness, uncertainty, extras, notes }
    }
}

fn on_exactness(design: &Design, total: Double, residual: Double, df: f64) -> Option<Note> {
    if total == Double::ZERO {
        let apart = if design.absorbs() { " apart from the absorbed effects" } else { "" };
        let name = &design.responses[0].name;
        let message =
            format!("`{name}` does not vary{apart}, so there is nothing to explain or test.");
        Some(Note::new(NoteKind::ConstantResponse, message))
    } else if df == 0.0 {
        Some(note!(
            NoResidualDf,
            "With as many coefficients as rows the fit is exact, and there are no standard errors."
        ))
    } else {
        let message = "The fit is exact: the residuals are only rounding, so nothing is tested.";
        (residual == Double::ZERO).then(|| Note::new(NoteKind::ExactFit, message))
    }
}
