//! Hierarchical linear models: `y ~ x + (1 + x | g)`.

mod arrange;
mod likelihood;
mod report;
mod system;

use std::f64::consts::TAU;
use std::sync::Arc;

pub(crate) use arrange::Varying;
use arrange::{Fixed, Grouped};
use likelihood::{Likelihood, Optimum, no_noise};
use report::Solved;
pub use report::{GroupEffect, Hierarchy, RandomEffects, VarianceComponent};

use super::{
    Answer, Estimates, Estimator, Extras, Feature, FitMethod, Goodness, ModelKind, Prepared,
    Profile, Reading, Solution, Task, Uncertainty,
};
use crate::base::{Error, Result, finite};
use crate::design::LinearCombination;
use crate::infer::{Covariance, ErrorsKind, ErrorsUsed, Inferred};
use crate::moments::Root;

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
            Responses | Offset | Random | Groups | Subset | Weights | Time | Holdout
            | Classical | Test | Anova | Check => Answer::Yes,
            MeanInterval | PredictionInterval => Answer::as_predictor(),
            Instruments | Absorbed | Folds | Family | Penalty | Descent | Boost | Robust
            | LeverageCorrected | Hac | Cluster | Leverage | Explain | Surface => Answer::No,
        }
    }

    fn estimate(&self, data: Prepared, task: Task<'_>) -> Result<Estimates> {
        let (executor, is_restricted) = (task.rows()?, self.is_restricted);
        let mut grouped = Grouped::measure(executor, data.into_design())?;
        let measured = Arc::new(grouped.measured.clone());
        let (basis, n) = (measured.basis(), measured.moments.n as f64);
        let plain = basis.regress(measured.design.response_column());
        if plain.is_exact {
            return Err(no_noise());
        }
        let (root, length) = (basis.whitener(), plain.residual.value());
        let fixed = Fixed { root: &root, line: &plain.line, length };
        let arranged = grouped.arrange(&fixed)?;
        let df = if is_restricted { n - basis.rank() as f64 } else { n };
        let (system, parameters) = (&arranged.system, &arranged.parameters[..]);
        let buffers = Default::default();
        let optimum = Likelihood { executor, system, parameters, df, is_restricted, buffers }
            .maximize(|tier| (n / system.tiers[tier].levels as f64).sqrt() / 2.0)?;
        if let Some(of) = arranged.tiers.iter().position(|&of| Some(of) == optimum.undetermined) {
            return Err(undetermined(grouped.name(of)));
        }

        let line = corrected(&fixed, &optimum.solution.coefficients);
        let penalized = optimum.point.reduced.residual();
        let sigma = length * penalized / df.sqrt();
        let rmse = length * ((penalized * penalized - optimum.solution.penalty) / n).sqrt();
        let scales =
            root.rows.iter().filter_map(|row| row.entries.last()).filter(|_| is_restricted);
        let criterion = optimum.point.deviance - 2.0 * scales.map(|of| of.ln()).sum::<f64>()
            + df * (1.0 + (TAU / df).ln() + 2.0 * length.ln())
            - measured.log_weights;
        let solved = Solved { grouped: &grouped, arranged: &arranged, optimum: &optimum, sigma };
        let hierarchy = solved.hierarchy(&line, length, is_restricted.then_some(criterion))?;
        let [sigma_given, rmse, mse] = [sigma, rmse, rmse * rmse].map(finite);
        let likelihood = Some((-criterion / 2.0, basis.rank() + parameters.len() + 1));
        Ok(Estimates {
            method: if is_restricted { FitMethod::Reml } else { FitMethod::Ml },
            solution: Solution { coefficients: line.coefficients(), line, aliases: basis.aliases },
            goodness: Goodness { sigma: sigma_given, rmse, mse, likelihood, ..Goodness::default() },
            uncertainty: Uncertainty::Given(satterthwaite(&root, &optimum, sigma)),
            extras: Extras { hierarchy: Some(hierarchy), ..Extras::default() },
            notes: Vec::from_iter(solved.on_singularity()),
            measured,
        })
    }
}

fn undetermined(name: &str) -> Error {
    Error::model(format!("the data cannot determine the variances of `{name}`"))
        .help("check whether it is also a fixed effect, repeats another grouping, or has a slope for a column that is constant in each group")
        .in_column(name)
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

/// The covariance, with each coefficient's own degrees of freedom.
fn satterthwaite(whitener: &Root, optimum: &Optimum, sigma: f64) -> Inferred {
    let rank = whitener.rows.len();
    let corner = optimum.point.reduced.corner.submatrix(0, 0, rank, rank);
    let (mut rows, mut contrasts) = (whitener.matrix(), whitener.matrix_through_zero());
    corner.solve_lower_triangular_in_place(&mut rows);
    let root = Root::dense(rows.as_ref(), whitener.origin.clone());
    let dfs = optimum.surface.degrees_of_freedom(&contrasts);
    corner.solve_lower_triangular_in_place(&mut contrasts);
    let std_errors = contrasts.col_iter().map(|column| finite(sigma * column.norm_l2())).collect();
    let mut own_dfs = vec![None; dfs.len()];
    whitener.columns.iter().for_each(|&column| own_dfs[column] = finite(dfs[column]));
    let df = own_dfs.iter().flatten().copied().reduce(f64::min);
    let description = "from the model, with Satterthwaite's degrees of freedom".to_owned();
    let used =
        ErrorsUsed { kind: ErrorsKind::Satterthwaite, description, df, clusters: Vec::new() };
    let covariance = Covariance { scale: sigma, root, df, std_errors, unknown: None, own_dfs };
    Inferred { covariance: Some(covariance), used, notes: Vec::new() }
}
