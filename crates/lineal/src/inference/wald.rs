//! Wald tests, which obey whichever covariance the fit has.

use std::ops::Range;

use faer::Mat;

use super::Covariance;
use crate::design::{Design, Term};
use crate::numeric::norm;
use crate::solve::Alias;
use crate::{FTest, TermTest};

/// Says that a combination of the coefficients, by design column, has some value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Restriction {
    pub combination: Vec<(usize, f64)>,
    pub value: f64,
}

pub(crate) struct Tester<'a> {
    covariance: &'a Covariance,
    root: Mat<f64>,
    /// By design column.
    estimates: &'a [f64],
    aliases: &'a [Alias],
    /// By design column, for a model whose coefficients have degrees of freedom of their own.
    pub own_dfs: Vec<Option<f64>>,
}

fn f_test(chi_square: f64, count: usize, df: Option<u64>) -> Option<FTest> {
    FTest::new(chi_square / count as f64, count as u64, df)
}

impl<'a> Tester<'a> {
    pub fn new(covariance: &'a Covariance, estimates: &'a [f64], aliases: &'a [Alias]) -> Self {
        let root = covariance.root.matrix_through_zero();
        Self { covariance, root, estimates, aliases, own_dfs: Vec::new() }
    }

    /// How far a restriction is from holding, and that gap's standard error, if it is known.
    /// `direction` gets the unit vector along which the gap varies.
    fn gap(
        &self,
        Restriction { combination, value }: &Restriction,
        direction: &mut [f64],
    ) -> Option<(f64, f64)> {
        let Covariance { std_errors, blind, scale, .. } = self.covariance;
        let is_unknown =
            |&(column, _): &(usize, f64)| std_errors[column].is_none() && !self.is_aliased(column);
        if blind.as_ref().map_or(combination.iter().all(is_unknown), |of| of.hides(combination)) {
            return None;
        }
        for &(column, weight) in combination {
            let entries = direction.iter_mut().zip(self.root.col_as_slice(column));
            entries.for_each(|(sum, entry)| *sum += weight * entry);
        }
        let length = norm(direction);
        direction.iter_mut().for_each(|entry| *entry /= length);
        let terms = combination.iter().map(|&(column, weight)| weight * self.estimates[column]);
        Some((terms.sum::<f64>() - value, scale * length))
    }

    /// A restriction's left side less its right, with the standard error.
    pub(super) fn difference(&self, restriction: &Restriction) -> Option<(f64, f64)> {
        self.gap(restriction, &mut vec![0.0; self.root.nrows()])
    }

    /// `None` if the covariance cannot tell the restrictions apart, as with too few clusters.
    fn chi_square(&self, restrictions: &[Restriction]) -> Option<f64> {
        const INDEPENDENT: f64 = 1e-11;
        let mut spread = Mat::<f64>::zeros(self.root.nrows(), restrictions.len());
        let mut gaps = Vec::new();
        for (index, restriction) in restrictions.iter().enumerate() {
            let (gap, std_error) = self.gap(restriction, spread.col_as_slice_mut(index))?;
            gaps.push(gap / std_error);
        }
        if restrictions.is_empty() {
            return Some(0.0);
        }
        if restrictions.len() > spread.nrows() || !gaps.iter().all(|gap| gap.is_finite()) {
            return None;
        }
        let factored = spread.qr();
        let triangle = factored.thin_R();
        for index in 0..gaps.len() {
            let explained: f64 =
                (0..index).map(|earlier| triangle[(earlier, index)] * gaps[earlier]).sum();
            gaps[index] = (gaps[index] - explained)
                / Some(triangle[(index, index)]).filter(|left| left.abs() > INDEPENDENT)?;
        }
        Some(gaps.iter().map(|gap| gap * gap).sum())
    }

    /// The changes to the coefficients that would leave every fitted value as it is.
    fn relations(&self) -> impl Iterator<Item = Vec<(usize, f64)>> {
        self.aliases.iter().map(|alias| [&alias.relation[..], &[(alias.column, -1.0)]].concat())
    }

    pub(super) fn is_estimable(&self, combination: &[(usize, f64)]) -> bool {
        self.relations().all(|relation| {
            let entry = |column| {
                relation.iter().find(|(other, _)| *other == column).map_or(0.0, |(_, entry)| *entry)
            };
            part_along(combination, entry).is_none()
        })
    }

    fn is_aliased(&self, column: usize) -> bool {
        self.aliases.iter().any(|alias| alias.column == column)
    }

    /// The fewest degrees of freedom that any of these columns has.
    fn df(&self, columns: impl Iterator<Item = usize>) -> Option<u64> {
        let own = columns.filter_map(|column| *self.own_dfs.get(column)?).reduce(f64::min);
        own.or(self.covariance.df).map(|df| df.round() as u64)
    }

    pub fn test(&self, restrictions: &[Restriction]) -> Option<FTest> {
        let columns = restrictions.iter().flat_map(|of| &of.combination).map(|&(column, _)| column);
        f_test(self.chi_square(restrictions)?, restrictions.len(), self.df(columns))
    }

    /// The test that the model needs none of these columns. It may keep the combination `kept`.
    pub fn without(
        &self,
        columns: impl IntoIterator<Item = usize>,
        kept: Option<&[(usize, f64)]>,
    ) -> Option<FTest> {
        self.test(&self.dropping(columns, kept))
    }

    /// The restrictions that drop some columns. What the remaining columns could do in their
    /// place is not restricted, so the result does not depend on which alias was left out.
    pub(super) fn dropping(
        &self,
        columns: impl IntoIterator<Item = usize>,
        kept: Option<&[(usize, f64)]>,
    ) -> Vec<Restriction> {
        let mut combinations: Vec<Vec<(usize, f64)>> =
            columns.into_iter().map(|column| vec![(column, 1.0)]).collect();
        let mut free = vec![0.0; self.estimates.len()];
        for relation in self.relations().chain(kept.map(<[_]>::to_vec)) {
            free.fill(0.0);
            relation.into_iter().for_each(|(column, weight)| free[column] = weight);
            let along =
                |combination: &[(usize, f64)]| part_along(combination, |column| free[column]);
            let Some(last) =
                combinations.iter().rposition(|combination| along(combination).is_some())
            else {
                continue;
            };
            let pivot = combinations.remove(last);
            for combination in &mut combinations {
                if let Some((part, whole)) = along(combination).zip(along(&pivot)) {
                    combination.extend(
                        pivot.iter().map(|&(column, weight)| (column, -weight * part / whole)),
                    );
                }
            }
        }
        combinations
            .into_iter()
            .map(|combination| Restriction { combination, value: 0.0 })
            .collect()
    }

    /// Type II tests: each term after all the others but those that contain it. `variance` turns
    /// the statistics into sums of squares.
    pub fn anova(&self, design: &Design, variance: Option<f64>) -> Vec<TermTest> {
        let test = |term: &Term| {
            let higher: Vec<Range<usize>> = design
                .predictor_terms()
                .filter(|other| other.contains(term))
                .map(|other| other.columns.clone())
                .collect();
            let fewer = self.dropping(higher.iter().cloned().flatten(), None);
            let more =
                self.dropping(higher.into_iter().flatten().chain(term.columns.clone()), None);
            let gain = self
                .chi_square(&more)
                .zip(self.chi_square(&fewer))
                .map(|(more, fewer)| more - fewer);
            let df2 = self.df(term.columns.clone());
            let test = gain.and_then(|gain| f_test(gain, more.len() - fewer.len(), df2));
            TermTest {
                term: term.name.clone(),
                sum_of_squares: test
                    .and(gain)
                    .zip(variance)
                    .map(|(gain, variance)| gain * variance),
                value: test.map(|test| test.value),
                df1: (more.len() - fewer.len()) as u64,
                df2,
                p_value: test.map(|test| test.p_value),
            }
        };
        design.predictor_terms().map(test).collect()
    }
}

/// A combination's inner product with a direction, unless that cancels.
pub(super) fn part_along(
    combination: &[(usize, f64)],
    direction: impl Fn(usize) -> f64,
) -> Option<f64> {
    let terms = || combination.iter().map(|&(column, weight)| weight * direction(column));
    Some(terms().sum::<f64>())
        .filter(|sum| sum.abs() > super::Blind::CANCELLED * terms().map(f64::abs).sum::<f64>())
}
