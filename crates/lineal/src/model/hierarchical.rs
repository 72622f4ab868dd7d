//! Hierarchical linear models: `y ~ x + (1 + x | g)`.

use std::f64::consts::TAU;
use std::sync::Arc;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::{ErrorsUsed, Fit};
use crate::design::{CONSTANT, Design, Line};
use crate::inference::Covariance;
use crate::moments::{Arranged, Fixed, Grouped};
use crate::numeric::{finite, norm};
use crate::solve::{Likelihood, Optimum, Root, no_noise};
use crate::{Error, Executor, Formula, Options, Result, words};

/// What a fit reports of its random effects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hierarchy {
    /// Twice the negative restricted log-likelihood. `None` for a fit by maximum likelihood.
    pub reml_criterion: Option<f64>,
    /// The intraclass correlation: the groups' share of the variance that the fixed effects leave.
    /// Where slopes vary, the groups' variance is its average over the rows.
    pub icc: f64,
    /// The fixed effects' share of all the variance (Nakagawa and Schielzeth's).
    pub r_squared_marginal: Option<f64>,
    /// The share of the fixed and the random effects together.
    pub r_squared_conditional: Option<f64>,
    /// One for each grouping factor.
    pub random_effects: Vec<RandomEffects>,
}

/// The effects of one grouping factor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RandomEffects {
    /// The factor.
    pub group: String,
    /// Its part of [`Hierarchy::icc`].
    pub icc: f64,
    /// One for each coefficient that varies.
    pub components: Vec<VarianceComponent>,
    /// One for each level.
    pub effects: Vec<GroupEffect>,
}

/// How much one coefficient varies between groups.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VarianceComponent {
    /// The coefficient's name.
    pub term: String,
    /// The variance of its effects.
    pub variance: Option<f64>,
    /// Their standard deviation.
    pub std_dev: f64,
    /// With each earlier component. `None` if either is zero, or if the model has none.
    pub correlations: Vec<Option<f64>>,
}

/// How one group departs from the fixed effects: the best linear unbiased predictions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupEffect {
    /// The level.
    pub level: String,
    /// One for each component.
    pub estimates: Vec<f64>,
}

pub(super) fn fit(
    executor: &Executor<'_>,
    formula: &Formula,
    design: Design,
    options: &Options,
) -> Result<Fit> {
    let mut grouped = Grouped::measure(executor, design)?;
    let measured = Arc::new(grouped.measured.clone());
    let (design, n) = (&measured.design, measured.moments.n as f64);
    let basis = measured.basis();
    let plain = basis.regress(design.response_column());
    if plain.is_exact {
        return Err(no_noise());
    }
    let root = basis.whitener();
    let fixed = Fixed { root: &root, line: &plain.line, length: plain.residual.value() };
    let arranged = grouped.arrange(&fixed)?;
    let df = if options.ml { n } else { n - basis.rank() as f64 };
    let likelihood = Likelihood {
        executor,
        system: &arranged.system,
        parameters: arranged.parameters.clone(),
        df,
        is_restricted: !options.ml,
        buffers: Default::default(),
    };
    let optimum =
        likelihood.maximize(|tier| (n / arranged.system.tiers[tier].levels as f64).sqrt() / 2.0)?;
    if let Some(grouping) = arranged.tiers.iter().position(|&of| Some(of) == optimum.undetermined) {
        return Err(undetermined(grouped.name(grouping)));
    }

    let (estimates, line) = corrected(&fixed, &optimum.solution.coefficients);
    let mut fit = Fit::new(formula, &measured, options, (&estimates, line), &basis.aliases);
    let penalized = optimum.point.reduced.residual();
    let sigma = fixed.length * penalized / df.sqrt();
    let rmse = fixed.length * ((penalized * penalized - optimum.solution.penalty) / n).sqrt();
    let summary = &mut fit.summary;
    summary.method = if options.ml { "ml" } else { "reml" }.to_owned();
    (summary.sigma, summary.rmse, summary.mse) = (finite(sigma), finite(rmse), finite(rmse * rmse));
    let own_scales = root.rows.iter().filter_map(|row| row.entries.last()).filter(|_| !options.ml);
    let criterion = optimum.point.deviance - 2.0 * own_scales.map(|of| of.ln()).sum::<f64>()
        + df * (1.0 + (TAU / df).ln() + 2.0 * fixed.length.ln())
        - measured.log_weights;
    fit.set_likelihood(-criterion / 2.0, basis.rank() + arranged.parameters.len() + 1);
    infer(&mut fit, &root, &optimum, sigma);
    fit.add_tests(&estimates, &basis.aliases)?;
    let solved = Solved { grouped: &grouped, arranged: &arranged, optimum: &optimum, sigma };
    solved.report(&mut fit, fixed.length, (!options.ml).then_some(criterion))?;
    Ok(fit)
}

fn undetermined(name: &str) -> Error {
    Error::model(format!("the data cannot determine the variances of `{name}`"))
        .help("check whether it is also a fixed effect, repeats another grouping, or has a slope for a column that is constant in each group")
        .in_column(name)
}

/// The least-squares estimates and line, moved by coefficients of the orthonormal columns.
fn corrected(fixed: &Fixed<'_>, coefficients: &[f64]) -> (Vec<f64>, Line) {
    let mut line = fixed.line.clone();
    for (row, coefficient) in fixed.root.rows.iter().zip(coefficients) {
        for (&column, entry) in fixed.root.columns[row.start..].iter().zip(&row.entries) {
            line.slopes[column] += fixed.length * coefficient * entry;
        }
    }
    (line.coefficients(), line)
}

/// Standard errors, and tests and intervals on each coefficient's own degrees of freedom.
fn infer(fit: &mut Fit, whitener: &Root, optimum: &Optimum, sigma: f64) {
    let rank = whitener.rows.len();
    let corner = optimum.point.reduced.corner.submatrix(0, 0, rank, rank);
    let (mut rows, mut contrasts) = (whitener.matrix(), whitener.matrix_through_zero());
    corner.solve_lower_triangular_in_place(&mut rows);
    let root = Root::dense(rows.as_ref(), whitener.origin.clone());
    let dfs = optimum.surface.degrees_of_freedom(&contrasts);
    corner.solve_lower_triangular_in_place(&mut contrasts);
    let std_errors = contrasts.col_iter().map(|column| finite(sigma * column.norm_l2())).collect();
    let predictors = fit.design.predictors();
    for (coefficient, &df) in fit.summary.coefficients.iter_mut().zip(&dfs[predictors]) {
        coefficient.df = coefficient.estimate.and(finite(df));
    }
    let df = fit.coefficients.iter().filter_map(|each| each.df).reduce(f64::min);
    let used = ErrorsUsed {
        kind: "satterthwaite".into(),
        description: "from the model, with Satterthwaite's degrees of freedom".into(),
        df,
        clusters: Vec::new(),
    };
    fit.set_covariance(Covariance { scale: sigma, root, df, std_errors, blind: None }, used);
}

struct Solved<'a> {
    grouped: &'a Grouped,
    arranged: &'a Arranged,
    optimum: &'a Optimum,
    sigma: f64,
}

impl Solved<'_> {
    fn root(&self, grouping: usize) -> &Mat<f64> {
        &self.optimum.point.roots[self.arranged.tiers[grouping]]
    }

    /// A grouping's variance in an average row, over the errors'.
    fn variance_ratio(&self, grouping: usize) -> f64 {
        let levels = self.grouped.survey.levels(grouping).len() as f64;
        self.root(grouping).squared_norm_l2() * levels / self.grouped.measured.moments.n as f64
    }

    fn components(&self, grouping: usize) -> Vec<VarianceComponent> {
        let varying = &self.grouped.varying[grouping];
        let root = &self.arranged.bases[grouping] * self.root(grouping);
        let rows: Vec<Vec<f64>> =
            root.row_iter().map(|row| row.iter().copied().collect()).collect();
        let correlation = |a: &[f64], b: &[f64]| {
            let (left, right) = (norm(a), norm(b));
            finite(
                a.iter().zip(b).map(|(a, b)| a / left * (b / right)).sum::<f64>().clamp(-1.0, 1.0),
            )
        };
        let component = |(at, row): (usize, &Vec<f64>)| VarianceComponent {
            term: self.grouped.measured.design.columns[varying.columns[at]].name.clone(),
            variance: finite((self.sigma * norm(row)).powi(2)),
            std_dev: self.sigma * norm(row),
            correlations: (0..at)
                .map(|of| correlation(row, &rows[of]).filter(|_| of >= varying.block_starts[at]))
                .collect(),
        };
        rows.iter().enumerate().map(component).collect()
    }

    /// `unit` is the length by which the response was divided.
    fn effects(&self, grouping: usize, unit: f64) -> Result<Vec<GroupEffect>> {
        let (found, factor) =
            (self.grouped.survey.levels(grouping), self.grouped.varying[grouping].factor);
        let mut frame = self.grouped.measured.design.frame.clone();
        frame.settle(factor, found)?;
        let tier = self.arranged.system.tiers[self.arranged.tiers[grouping]];
        let effect = |level: &str| {
            let first = tier.start + found.find(level)? as usize * tier.size;
            let whitened = &self.optimum.solution.effects[first..];
            let rows = self.arranged.bases[grouping].row_iter();
            let estimates = rows
                .map(|row| row.iter().zip(whitened).map(|(a, b)| a * b * unit).sum::<f64>() + 0.0);
            Some(GroupEffect { level: level.to_owned(), estimates: estimates.collect() })
        };
        Ok(frame.levels(factor).names().filter_map(effect).collect())
    }

    fn report(&self, fit: &mut Fit, unit: f64, reml_criterion: Option<f64>) -> Result<()> {
        let groupings = 0..self.grouped.varying.len();
        let between: f64 = groupings.clone().map(|of| self.variance_ratio(of)).sum();
        let random_effects = groupings.clone().map(|grouping| {
            Ok(RandomEffects {
                group: self.grouped.name(grouping).to_owned(),
                icc: self.variance_ratio(grouping) / (between + 1.0),
                components: self.components(grouping),
                effects: self.effects(grouping, unit)?,
            })
        });
        let explained = self.explained(&fit.model.line);
        fit.summary.hierarchy = Some(Hierarchy {
            reml_criterion,
            icc: between / (between + 1.0),
            r_squared_marginal: finite(explained / (explained + between + 1.0)),
            r_squared_conditional: finite(1.0 - (explained + between + 1.0).recip()),
            random_effects: random_effects.collect::<Result<_>>()?,
        });
        let is_singular =
            |&of: &usize| self.root(of).diagonal().column_vector().iter().any(|at| *at == 0.0);
        let singular: Vec<_> =
            groupings.filter(is_singular).map(|of| self.grouped.name(of)).collect();
        if !singular.is_empty() {
            let message = format!(
                "The fit is singular: the effects of {} have a variance of zero or are perfectly correlated. A simpler random term fits as well.",
                words::names(singular)
            );
            fit.note("singular_fit", message);
        }
        Ok(())
    }

    /// The variance of the fixed part, over the errors'.
    fn explained(&self, line: &Line) -> f64 {
        let moments = &self.grouped.measured.moments;
        let mut centered = line.clone();
        let columns = 1..line.slopes.len();
        centered.slopes[CONSTANT] =
            -columns.map(|of| line.slopes[of] * (moments.mean(of) - line.origin[of])).sum::<f64>();
        (moments.length_of(&centered).value() / self.sigma).powi(2) / (moments.n as f64 - 1.0)
    }
}
