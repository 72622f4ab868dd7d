//! Wald tests, which obey whichever covariance the fit has.

use faer::Mat;
use foldhash::HashSet;

use super::Covariance;
use crate::design::{Design, Term};
use crate::moments::Measured;
use crate::numeric::{finite, norm};
use crate::solve::{Alias, Basis};
use crate::{FTest, Fit, TermTest};

/// How many restrictions may be tested together, as the work grows with the cube.
pub(super) const MOST_RESTRICTIONS: usize = 5_000;
/// From this many, fitting again without the columns is quicker than testing them.
const MANY_RESTRICTIONS: usize = 200;

/// Says that a combination of the coefficients, by design column, has some value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Restriction {
    pub combination: Vec<(usize, f64)>,
    pub value: f64,
}

pub(crate) struct Tester<'a> {
    covariance: &'a Covariance,
    /// The rows' moments, if the fit is ordinary least squares with classical errors.
    ordinary: Option<&'a Measured>,
    /// By design column.
    estimates: &'a [f64],
    aliases: &'a [Alias],
    /// By design column, for a model whose coefficients have degrees of freedom of their own.
    pub own_dfs: Vec<Option<f64>>,
}

/// What dropping some columns costs a model, and how many restrictions that makes.
struct Loss {
    chi_square: Option<f64>,
    count: usize,
}

fn f_test(chi_square: f64, count: usize, df: Option<u64>) -> Option<FTest> {
    FTest::new(chi_square / count as f64, count as u64, df)
}

impl<'a> Tester<'a> {
    pub fn new(covariance: &'a Covariance, estimates: &'a [f64], aliases: &'a [Alias]) -> Self {
        Self { covariance, ordinary: None, estimates, aliases, own_dfs: Vec::new() }
    }

    /// Lets it test a large factor by fitting again, if that gives this fit's own statistic.
    pub fn refitting(self, fit: &'a Fit) -> Self {
        Self { ordinary: fit.measured.as_deref().filter(|_| fit.is_ordinary), ..self }
    }

    /// How far a restriction is from holding, and that gap's standard error, if it is known.
    /// `direction` gets the unit vector along which the gap varies.
    fn gap(
        &self,
        Restriction { combination, value }: &Restriction,
        direction: &mut [f64],
    ) -> Option<(f64, f64)> {
        let Covariance { std_errors, blind, scale, root, .. } = self.covariance;
        let is_unknown =
            |&(column, _): &(usize, f64)| std_errors[column].is_none() && !self.is_aliased(column);
        if blind.as_ref().map_or(combination.iter().all(is_unknown), |of| of.hides(combination)) {
            return None;
        }
        combination.iter().for_each(|&(column, weight)| root.add_column(column, weight, direction));
        let length = norm(direction);
        direction.iter_mut().for_each(|entry| *entry /= length);
        let terms = combination.iter().map(|&(column, weight)| weight * self.estimates[column]);
        Some((terms.sum::<f64>() - value, scale * length))
    }

    /// A restriction's left side less its right, with the standard error.
    pub(super) fn difference(&self, restriction: &Restriction) -> Option<(f64, f64)> {
        self.gap(restriction, &mut vec![0.0; self.covariance.root.rows.len()])
    }

    /// `None` if the covariance cannot tell the restrictions apart, as with too few clusters.
    fn chi_square(&self, restrictions: &[Restriction]) -> Option<f64> {
        const INDEPENDENT: f64 = 1e-11;
        if restrictions.len() > MOST_RESTRICTIONS {
            return None;
        }
        let mut spread = Mat::<f64>::zeros(self.covariance.root.rows.len(), restrictions.len());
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
        let columns: Vec<usize> = columns.into_iter().collect();
        if kept.is_some() {
            return self.test(&self.dropping(columns, kept));
        }
        let Loss { chi_square, count } = self.loss(&columns);
        f_test(chi_square?, count, self.df(columns.into_iter()))
    }

    fn loss(&self, columns: &[usize]) -> Loss {
        let Some(measured) = self.ordinary.filter(|_| columns.len() >= MANY_RESTRICTIONS) else {
            let restrictions = self.dropping(columns.iter().copied(), None);
            return Loss { chi_square: self.chi_square(&restrictions), count: restrictions.len() };
        };
        let dropped: HashSet<usize> = columns.iter().copied().collect();
        let rest = measured.design.predictors().filter(|column| !dropped.contains(column));
        let bases = [measured.basis(), Basis::new(&measured.moments, rest)];
        let [with, without] =
            bases.each_ref().map(|basis| basis.regress(measured.design.response_column()).residual);
        let scale = self.covariance.scale;
        let gain = (without - with).value().max(0.0) / scale * ((without + with).value() / scale);
        Loss { chi_square: finite(gain), count: bases[0].rank().saturating_sub(bases[1].rank()) }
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
            let higher = design.predictor_terms().filter(|other| other.contains(term));
            let mut columns: Vec<usize> = higher.flat_map(|other| other.columns.clone()).collect();
            let fewer = self.loss(&columns);
            columns.extend(term.columns.clone());
            let more = self.loss(&columns);
            let gain = more.chi_square.zip(fewer.chi_square).map(|(more, fewer)| more - fewer);
            let count = more.count.saturating_sub(fewer.count);
            let df2 = self.df(term.columns.clone());
            let test = gain.and_then(|gain| f_test(gain, count, df2));
            TermTest {
                term: term.name.clone(),
                sum_of_squares: test
                    .and(gain)
                    .zip(variance)
                    .map(|(gain, variance)| gain * variance),
                value: test.map(|test| test.value),
                df1: count as u64,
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
