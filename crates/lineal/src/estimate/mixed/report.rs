//! What a hierarchical model reports besides its coefficients.

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::arrange::{Arranged, Grouped};
use super::optimum::Optimum;
use crate::base::{Note, NoteKind, Result, finite, norm, words};
use crate::design::{CONSTANT, LinearCombination};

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

pub(super) struct Solved<'a> {
    pub grouped: &'a Grouped,
    pub arranged: &'a Arranged,
    pub optimum: &'a Optimum,
    pub sigma: f64,
}

impl Solved<'_> {
    fn root(&self, grouping: usize) -> &Mat<f64> {
        &self.optimum.point.roots[self.arranged.places[grouping]]
    }

    /// A grouping's variance in an average row, over the errors'.
    fn variance_ratio(&self, grouping: usize) -> f64 {
        let levels = self.grouped.sums.levels(grouping).len() as f64;
        self.root(grouping).squared_norm_l2() * levels / self.grouped.measured.moments.n as f64
    }

    fn components(&self, grouping: usize) -> Vec<VarianceComponent> {
        let varying = &self.grouped.varying[grouping];
        let root = &self.arranged.bases[grouping] * self.root(grouping);
        let rows: Vec<Vec<f64>> =
            root.row_iter().map(|row| row.iter().copied().collect()).collect();
        let correlation = |a: &[f64], b: &[f64]| {
            let (left, right) = (norm(a), norm(b));
            let cosine: f64 = a.iter().zip(b).map(|(a, b)| a / left * (b / right)).sum();
            finite(cosine.clamp(-1.0, 1.0))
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
            (self.grouped.sums.levels(grouping), self.grouped.varying[grouping].factor);
        let mut frame = self.grouped.measured.design.frame.clone();
        frame.settle(factor, found)?;
        let tier = self.arranged.tiers[self.arranged.places[grouping]];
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

    pub fn hierarchy(
        &self,
        line: &LinearCombination,
        unit: f64,
        reml_criterion: Option<f64>,
    ) -> Result<Hierarchy> {
        let groupings = 0..self.grouped.varying.len();
        let between: f64 = groupings.clone().map(|of| self.variance_ratio(of)).sum();
        let random_effects = groupings.map(|grouping| {
            Ok(RandomEffects {
                group: self.grouped.name(grouping).to_owned(),
                icc: self.variance_ratio(grouping) / (between + 1.0),
                components: self.components(grouping),
                effects: self.effects(grouping, unit)?,
            })
        });
        let explained = self.explained(line);
        Ok(Hierarchy {
            reml_criterion,
            icc: between / (between + 1.0),
            r_squared_marginal: finite(explained / (explained + between + 1.0)),
            r_squared_conditional: finite(1.0 - (explained + between + 1.0).recip()),
            random_effects: random_effects.collect::<Result<_>>()?,
        })
    }

    pub fn on_singularity(&self) -> Option<Note> {
        let is_singular =
            |&of: &usize| self.root(of).diagonal().column_vector().iter().any(|at| *at == 0.0);
        let singular = (0..self.grouped.varying.len()).filter(is_singular);
        let names = words::names(singular.map(|of| self.grouped.name(of)));
        let message = format!(
            "The fit is singular: the effects of {names} have a variance of zero or are perfectly correlated. A simpler random term fits as well."
        );
        (!names.is_empty()).then(|| Note::new(NoteKind::SingularFit, message))
    }

    pub fn on_errors(&self) -> Option<Note> {
        let message = "The residual variance is estimated as about zero: with an effect for every row, these data barely tell errors from effects.";
        self.optimum.has_no_errors.then(|| Note::new(NoteKind::SingularFit, message))
    }

    /// The variance of the fixed part, over the errors'.
    fn explained(&self, line: &LinearCombination) -> f64 {
        let moments = &self.grouped.measured.moments;
        let mut centered = line.clone();
        let columns = 1..line.slopes.len();
        centered.slopes[CONSTANT] =
            -columns.map(|of| line.slopes[of] * (moments.mean(of) - line.origin[of])).sum::<f64>();
        (moments.length_of(&centered).value() / self.sigma).powi(2) / (moments.n as f64 - 1.0)
    }
}
