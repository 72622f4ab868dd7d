//! Hierarchical linear models: `y ~ x + (1 + x | g)`.

mod arrange;
mod chart;
mod likelihood;
mod newton;
mod optimum;
mod ordering;
mod report;
mod satterthwaite;
mod search;
mod surface;
mod system;
mod tail;
mod tier;

use std::f64::consts::TAU;
use std::sync::Arc;

pub(crate) use arrange::Varying;
use arrange::{Fixed, Grouped};
use optimum::{Optimum, no_noise};
use report::Solved;
pub use report::{GroupEffect, Hierarchy, RandomEffects, VarianceComponent};

use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, Goodness, ModelKind, Prepared,
    Profile, Reading, Solution, Task, Uncertainty,
};
use crate::base::{Result, finite};
use crate::design::{CONSTANT, LinearCombination};

#[derive(Debug)]
pub(crate) struct Mixed {
    /// REML, and not maximum likelihood.
    pub is_restricted: bool,
}

impl Estimator for Mixed {
    fn profile(&self) -> Profile {
        let (name, kind) = ("random effects".to_owned(), ModelKind::Mixed);
        Profile { name, kind, reading: Reading::Own, closed_form: None }
    }

    fn supports(&self, feature: Feature) -> Answer {
        use Feature::*;
        match feature {
            Responses | Offset | Random | Groups | Subset | Weights | Counts | Time | Holdout
            | Classical | Test | Anova | Check => Answer::Yes,
            MeanInterval | PredictionInterval => Answer::as_predictor(),
            Instruments | Absorbed | Folds | Family | Penalty | Descent | Boost | Robust
            | LeverageCorrected | Hac | Cluster | Leverage | Explain | Surface | Resistant
            | Quantile | Nonnegative => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let (executor, is_restricted) = (task.rows()?, self.is_restricted);
        let grouped = Grouped::measure(executor, data.into_design())?;
        let measured = Arc::new(grouped.measured.clone());
        let (basis, n) = (measured.basis(), measured.moments.n as f64);
        let plain = basis.regress(measured.design.response_column());
        if plain.is_exact {
            return Err(no_noise());
        }
        let (root, length) = (basis.whitener(), plain.residual.value());
        let fixed = Fixed { root: &root, line: &plain.line, length };

        let df = if is_restricted { n - basis.rank() as f64 } else { n };
        let optimum = Optimum::find(executor, &grouped, &fixed, (df, is_restricted))?;

        let line = corrected(&fixed, &optimum.solution.coefficients);
        let penalized = optimum.point.reduced.residual();
        let sigma = length * penalized / df.sqrt();
        let rmse = length / measured.moments.length(CONSTANT)
            * (penalized * penalized - optimum.solution.penalty).sqrt();
        let scales =
            root.rows.iter().filter_map(|row| row.entries.last()).filter(|_| is_restricted);
        let criterion = optimum.point.deviance - 2.0 * scales.map(|of| of.ln()).sum::<f64>()
            + df * (1.0 + (TAU / df).ln() + 2.0 * length.ln())
            - measured.log_weights;
        let solved =
            Solved { grouped: &grouped, arranged: &optimum.arranged, optimum: &optimum, sigma };
        let hierarchy = solved.hierarchy(&line, length, is_restricted.then_some(criterion))?;
        let [sigma_given, rmse, mse] = [sigma, rmse, rmse * rmse].map(finite);
        let likelihood =
            Some((-criterion / 2.0, basis.rank() + optimum.arranged.parameters.len() + 1));
        let notes = solved.on_singularity().into_iter().chain(solved.on_errors()).collect();
        Ok(Estimates {
            method: if is_restricted { FitMethod::Reml } else { FitMethod::Ml },
            solution: Solution { coefficients: line.coefficients(), line, aliases: basis.aliases },
            goodness: Goodness { sigma: sigma_given, rmse, mse, likelihood, ..Goodness::default() },
            uncertainty: Uncertainty::Given(satterthwaite::errors(root, optimum, sigma)),
            extras: Extras { hierarchy: Some(hierarchy), ..Extras::default() },
            notes,
            measured,
        })
    }
}

/// The least-squares line, moved by coefficients of the orthonormal columns.
fn corrected(fixed: &Fixed<'_>, coefficients: &[f64]) -> LinearCombination {
    let mut line = fixed.line.clone();
    for (row, coefficient) in fixed.root.rows.iter().zip(coefficients) {
        for (&column, entry) in fixed.root.columns[row.start..].iter().zip(&row.entries) {
            line.slopes[column] += fixed.length * coefficient * entry;
        }
    }
    line
}
